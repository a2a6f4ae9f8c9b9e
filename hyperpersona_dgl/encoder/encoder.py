"""Pool one pass of token vectors into document, sentence and word vectors. This needs neither spaCy nor DGL."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn.functional import embedding_bag

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoded import (
    Documents,
    Encoded,
    Sentences,
    Words,
    average_by_token_count,
    compute_edge_weights,
    quantize_int8,
)
from hyperpersona_dgl.encoder.alignment import Alignment, Segments, align_tokens
from hyperpersona_dgl.encoder.backends.interface import TokenModel
from hyperpersona_dgl.encoder.backends.selection import load_token_model
from hyperpersona_dgl.utils.arrays import (
    Array,
    get_segment_ids,
    get_segment_positions,
    get_segment_starts,
    split_by_budget,
    sum_segments,
)

_MAX_CACHED_WORDS = 200_000  # about 100 MB


class _TokenBatch(NamedTuple):
    """The vectors, of shape (tokens, width), of consecutive windows, without their special tokens."""

    first_token: int
    window_lengths: Array
    vectors: torch.Tensor

    def select_offsets(self, token_offsets: Array) -> slice:
        """Return the range of the sorted `token_offsets` that lies in this batch."""
        return slice(*np.searchsorted(token_offsets, [self.first_token, self.first_token + len(self.vectors)]))


@lru_cache(maxsize=2)
def load_encoder(spec: EncoderSpec, precision: str = "auto", device: str = "auto") -> Encoder:
    """Load an encoder, or return a recently loaded one."""
    model, tokenizer = load_token_model(spec, precision, device)
    return Encoder(spec, model, tokenizer)


class Encoder:
    """A token model and its tokenizer, which encode segmented text as `spec` prescribes."""

    def __init__(self, spec: EncoderSpec, model: TokenModel, tokenizer: Tokenizer) -> None:
        self.spec = spec
        self.model = model
        self.tokenizer = tokenizer
        tokenizer.encode_special_tokens = True  # a literal "[SEP]" in a text is ordinary text
        probe = tokenizer.encode("a")
        prefix_length = probe.special_tokens_mask.index(0)
        suffix_start = prefix_length + probe.special_tokens_mask.count(0)
        self._prefix_ids = np.array(probe.ids[:prefix_length], np.int64)
        self._suffix_ids = np.array(probe.ids[suffix_start:], np.int64)
        self._special_token_count = len(self._prefix_ids) + len(self._suffix_ids)
        # At least two positions are reserved for special tokens, whether or not the model has them.
        self._max_text_tokens = min(spec.window, model.max_window_tokens) - max(2, self._special_token_count)
        self._word_cache: dict[str, tuple[Array, Array]] = {}

    def align(self, segments: Segments) -> Alignment:
        """Tokenize `segments`, and pack the tokens into windows that fit the model."""
        return align_tokens(segments, self.tokenizer, self._max_text_tokens, self.spec.context)

    def frame_windows(self, tokens: Array, window_lengths: Array) -> list[Array]:
        """Split `tokens` into windows, and surround each with the model's special tokens."""
        windows = np.split(tokens, np.cumsum(window_lengths))[:-1]
        return [np.concatenate([self._prefix_ids, window, self._suffix_ids]) for window in windows]

    def encode(self, segments: Segments, *, words: bool = True) -> Encoded:
        """Return the vectors and edge weights of the documents, their sentences and, if `words`, their words."""
        alignment = self.align(segments)
        sentence_starts = get_segment_starts(alignment.sentence_token_counts)
        sentence_sums = np.zeros((len(sentence_starts), self.spec.width), np.float64)
        word_count = len(alignment.word_spans) if words else 0
        codes = np.empty((word_count, self.spec.width), np.int8)
        scales = np.empty(word_count, np.float32)
        is_isolated = self.spec.context == "isolated"

        for batch in self._iter_token_batches(alignment.tokens, alignment.window_lengths):
            _accumulate_sentences(sentence_sums, sentence_starts, batch)
            if word_count and not is_isolated:
                rows = batch.select_offsets(alignment.word_first_tokens)  # a word never spans two windows
                word_starts = alignment.word_first_tokens[rows] - batch.first_token
                word_vectors = _pool_ranges(batch.vectors, word_starts, alignment.word_token_counts[rows])
                codes[rows], scales[rows] = quantize_int8(word_vectors)
        if word_count and is_isolated:
            codes, scales = self._encode_isolated_words(_extract_words(segments, alignment))

        documents, sentences = _build_upper_levels(alignment, sentence_sums)
        if not words:
            return Encoded(documents, sentences, None)
        weights = compute_edge_weights(codes, sentences.vectors, get_segment_ids(alignment.sentence_word_counts))
        return Encoded(documents, sentences, Words(codes, scales, alignment.word_spans, weights))

    def _iter_token_batches(self, tokens: Array, window_lengths: Array) -> Iterator[_TokenBatch]:
        """Run the model on as many windows at a time as its `batch_tokens` allows."""
        first_token = 0
        for window_range in split_by_budget(window_lengths + self._special_token_count, self.model.batch_tokens):
            lengths = window_lengths[window_range]
            stop_token = first_token + int(lengths.sum())
            vectors = self.model(self.frame_windows(tokens[first_token:stop_token], lengths))
            text_starts = get_segment_starts(lengths + self._special_token_count) + len(self._prefix_ids)
            text_rows = np.repeat(text_starts, lengths) + get_segment_positions(lengths)
            yield _TokenBatch(first_token, lengths, vectors[torch.as_tensor(text_rows, device=vectors.device)])
            first_token = stop_token

    def _encode_isolated_words(self, words: list[str]) -> tuple[Array, Array]:
        """Return the codes and scales of each word as a separate text. Each distinct word is encoded once."""
        if self.spec.lowercase:
            words = [word.lower() for word in words]
        if len(self._word_cache) > _MAX_CACHED_WORDS:
            self._word_cache = {}
        word_cache = self._word_cache  # another thread may replace the attribute meanwhile
        new_words = [word for word in dict.fromkeys(words) if word not in word_cache]
        if new_words:
            token_ids = [self._tokenize_word(word) for word in new_words]
            batches = self._iter_token_batches(np.concatenate(token_ids), np.array([len(ids) for ids in token_ids]))
            means = [
                _pool_ranges(batch.vectors, get_segment_starts(batch.window_lengths), batch.window_lengths)
                for batch in batches
            ]
            new_codes, new_scales = quantize_int8(np.concatenate(means))
            word_cache.update(zip(new_words, zip(new_codes, new_scales, strict=True), strict=True))
        codes, scales = zip(*(word_cache[word] for word in words), strict=True)
        return np.stack(codes), np.array(scales)

    def _tokenize_word(self, word: str) -> list[int]:
        """Return a word's token ids. Out of context a word can have none, as a lone accent does; "?" replaces it."""
        token_ids = self.tokenizer.encode(word, add_special_tokens=False).ids[: self._max_text_tokens]
        return token_ids or self.tokenizer.encode("?", add_special_tokens=False).ids


def _accumulate_sentences(sentence_sums: Array, sentence_starts: Array, batch: _TokenBatch) -> None:
    """Add a batch's token vectors to `sentence_sums`. A sentence may span windows, so each piece is added in turn."""
    window_offsets = np.append(0, np.cumsum(batch.window_lengths))
    sentence_offsets = sentence_starts[batch.select_offsets(sentence_starts)] - batch.first_token
    piece_offsets = np.union1d(window_offsets, sentence_offsets)
    sentence_ids = np.searchsorted(sentence_starts, piece_offsets[:-1] + batch.first_token, side="right") - 1
    piece_sums = _pool_ranges(batch.vectors, piece_offsets[:-1], np.diff(piece_offsets), "sum")
    np.add.at(sentence_sums, sentence_ids, piece_sums.astype(np.float64))


def _build_upper_levels(alignment: Alignment, sentence_sums: Array) -> tuple[Documents, Sentences]:
    """Return the documents and sentences, whose vectors are the means of their tokens."""
    sentence_counts = alignment.sentence_counts
    token_counts = alignment.sentence_token_counts
    word_counts = alignment.sentence_word_counts
    sentence_vectors = (sentence_sums / token_counts[:, None]).astype(np.float32)
    documents = Documents(
        average_by_token_count(sentence_vectors, token_counts, sentence_counts),
        sentence_counts,
        sum_segments(word_counts, sentence_counts),
        sum_segments(token_counts, sentence_counts),
    )
    weights = compute_edge_weights(sentence_vectors, documents.vectors, get_segment_ids(sentence_counts))
    return documents, Sentences(sentence_vectors, alignment.sentence_spans, word_counts, token_counts, weights)


def _extract_words(segments: Segments, alignment: Alignment) -> list[str]:
    """Return the text of each aligned word."""
    word_counts = sum_segments(alignment.sentence_word_counts, alignment.sentence_counts)
    spans = alignment.word_spans + np.repeat(segments.document_spans[:, :1], word_counts, axis=0)
    return [segments.text[start:end] for start, end in spans.tolist()]


def _pool_ranges(vectors: torch.Tensor, starts: Array, lengths: Array, mode: str = "mean") -> Array:
    """Return the "mean" or "sum" of each range of rows, of shape (ranges, width). Ranges may overlap."""
    rows = torch.as_tensor(np.repeat(starts, lengths) + get_segment_positions(lengths), device=vectors.device)
    offsets = torch.as_tensor(get_segment_starts(lengths), device=vectors.device)
    return embedding_bag(rows, vectors, offsets, mode=mode).cpu().numpy()
