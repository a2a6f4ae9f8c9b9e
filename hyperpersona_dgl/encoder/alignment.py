"""Align the encoder's tokens with sentences and words, and pack them into windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from hyperpersona_dgl.utils.arrays import Array, sum_segments


@dataclass(frozen=True)
class Segments:
    """Several documents joined into one text, with their sentences and words.

    Documents are aligned together because, for a short text, numpy's call overhead exceeds its work.

    Attributes
    ----------
    text : str
        The joined documents.
    document_spans, sentence_spans, word_spans : ndarray of shape (n, 2)
        Start and end character offsets in `text`.
    """

    text: str
    document_spans: Array
    sentence_spans: Array
    word_spans: Array


@dataclass(frozen=True)
class Alignment:
    """The tokens of several documents, and which of them make up each sentence, word and window.

    Attributes
    ----------
    tokens : ndarray of shape (tokens,)
        Token ids, without special tokens.
    sentence_counts, window_counts : ndarray of shape (documents,)
        The number of sentences and of windows in each document.
    sentence_spans, word_spans : ndarray of shape (n, 2)
        Character offsets from the start of the document.
    sentence_token_counts, sentence_word_counts : ndarray of shape (sentences,)
        The number of tokens and of words in each sentence.
    word_first_tokens, word_token_counts : ndarray of shape (words,)
        Each word's range in `tokens`. The ranges of adjacent words may overlap.
    window_lengths : ndarray of shape (windows,)
        The number of tokens in each window.
    """

    tokens: Array
    sentence_counts: Array
    window_counts: Array
    sentence_spans: Array
    sentence_token_counts: Array
    sentence_word_counts: Array
    word_spans: Array
    word_first_tokens: Array
    word_token_counts: Array
    window_lengths: Array


class _Tokens(NamedTuple):
    """Token ids, with character offsets in the joined text."""

    ids: Array
    starts: Array
    ends: Array


class _Words(NamedTuple):
    """The words that have tokens, with each one's token range."""

    spans: Array
    first_tokens: Array
    token_counts: Array


class _Sentences(NamedTuple):
    """The sentences that have tokens. Sentence i holds those from `token_offsets[i]` to `token_offsets[i + 1]`."""

    spans: Array
    document_ids: Array
    token_offsets: Array


def align_tokens(segments: Segments, tokenizer: Tokenizer, max_tokens: int, context: str) -> Alignment:
    """Tokenize `segments`, and pack the tokens into windows of at most `max_tokens`, each within one document.

    Sentences and words for which the tokenizer gives no token, such as a control character, are dropped.
    """
    document_starts = segments.document_spans[:, 0]
    sentence_document_ids = np.searchsorted(document_starts, segments.sentence_spans[:, 0], side="right") - 1
    if context == "sentence":
        input_spans = segments.sentence_spans
    else:
        input_spans = segments.document_spans[np.unique(sentence_document_ids)]  # omits blank documents
    tokens = _tokenize_spans(segments.text, input_spans.tolist(), tokenizer)
    words = _align_words(segments.word_spans, tokens)
    is_word_boundary = _find_word_boundaries(words, len(tokens.ids))
    sentences = _align_sentences(segments, sentence_document_ids, tokens, is_word_boundary)

    sentence_token_counts = np.diff(sentences.token_offsets)
    sentence_word_counts = np.diff(np.searchsorted(words.first_tokens, sentences.token_offsets))
    sentence_counts = np.bincount(sentences.document_ids, minlength=len(document_starts))
    sentence_origins = document_starts[sentences.document_ids]

    can_join_next = (np.diff(sentences.document_ids, append=-1) == 0) & (context == "window")
    window_ends = _find_window_ends(
        sentences.token_offsets[1:], can_join_next, np.flatnonzero(is_word_boundary), max_tokens
    )
    document_ends = np.cumsum(sum_segments(sentence_token_counts, sentence_counts))
    word_window_ends = window_ends[np.searchsorted(window_ends, words.first_tokens, side="right")]
    return Alignment(
        tokens=tokens.ids,
        sentence_counts=sentence_counts,
        window_counts=np.diff(np.searchsorted(window_ends, document_ends, side="right"), prepend=0),
        sentence_spans=sentences.spans - sentence_origins[:, None],
        sentence_token_counts=sentence_token_counts,
        sentence_word_counts=sentence_word_counts,
        word_spans=words.spans - np.repeat(sentence_origins, sentence_word_counts)[:, None],
        word_first_tokens=words.first_tokens,
        word_token_counts=np.minimum(words.token_counts, word_window_ends - words.first_tokens),
        window_lengths=np.diff(window_ends, prepend=0),
    )


def _tokenize_spans(text: str, spans: Sequence[Sequence[int]], tokenizer: Tokenizer) -> _Tokens:
    """Tokenize each (start, end) span of `text`, and concatenate the results."""
    # A batch call releases the GIL for all spans at once.
    encodings = tokenizer.encode_batch([text[start:end] for start, end in spans], add_special_tokens=False)
    token_ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
    offset_pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
    local_offsets = np.fromiter(chain.from_iterable(offset_pairs), np.int64).reshape(-1, 2)
    span_starts = np.array([start for start, _ in spans], np.int64)
    starts, ends = local_offsets.T + np.repeat(span_starts, [len(encoding) for encoding in encodings])

    # Some tokenizers include the space before a word in its token, which would start it in the previous sentence.
    characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<U1")
    visible_offsets = np.append(np.flatnonzero(~np.strings.isspace(characters)), len(text))
    visible_starts = visible_offsets[np.searchsorted(visible_offsets, starts)]
    return _Tokens(token_ids, np.where(visible_starts < ends, visible_starts, starts), ends)


def _align_words(word_spans: Array, tokens: _Tokens) -> _Words:
    """Give each word every token that it overlaps, as spaCy and the tokenizer split differently ("do|nt", "don|t")."""
    first_tokens = np.searchsorted(np.maximum.accumulate(tokens.ends), word_spans[:, 0], side="right")
    token_counts = np.searchsorted(tokens.starts, word_spans[:, 1]) - first_tokens
    has_tokens = token_counts > 0
    return _Words(word_spans[has_tokens], first_tokens[has_tokens], token_counts[has_tokens])


def _find_word_boundaries(words: _Words, token_count: int) -> Array:
    """Return a mask of shape (token_count + 1,) that is True at i unless a word holds both tokens i - 1 and i."""
    coverage_changes = np.zeros(token_count + 1, np.int64)
    np.add.at(coverage_changes, words.first_tokens + 1, 1)
    np.add.at(coverage_changes, words.first_tokens + words.token_counts, -1)
    return np.cumsum(coverage_changes) == 0


def _align_sentences(segments: Segments, document_ids: Array, tokens: _Tokens, is_word_boundary: Array) -> _Sentences:
    """Give each sentence its tokens. One that has none, or that starts inside a word, joins the previous one."""
    spans = segments.sentence_spans
    token_count = len(tokens.ids)
    token_offsets = np.append(np.searchsorted(tokens.starts, spans[:, 0]), token_count)
    # A document's first sentence also takes any tokens that precede it.
    nonblank_documents, first_sentences = np.unique(document_ids, return_index=True)
    token_offsets[first_sentences] = np.searchsorted(tokens.starts, segments.document_spans[nonblank_documents, 0])

    # Each merged sentence runs from a first index to a last index of the original sentences.
    first_indices = np.flatnonzero((np.diff(token_offsets) > 0) & is_word_boundary[token_offsets[:-1]])
    merged_document_ids = document_ids[first_indices]
    next_first_indices = np.append(first_indices[1:], len(document_ids))
    document_stops = np.searchsorted(document_ids, merged_document_ids, side="right")
    last_indices = np.minimum(next_first_indices, document_stops) - 1
    return _Sentences(
        spans=np.column_stack([spans[first_indices, 0], spans[last_indices, 1]]),
        document_ids=merged_document_ids,
        token_offsets=np.append(token_offsets[first_indices], token_count),
    )


def _find_window_ends(sentence_ends: Array, can_join_next: Array, word_boundaries: Array, max_tokens: int) -> Array:
    """Return the token offset at which each window ends.

    A window also takes the next sentence if `can_join_next` allows it and it fits. A sentence longer than
    `max_tokens` is split into near-equal parts, at word boundaries where possible.
    """
    offsets = [0]
    ends = sentence_ends.tolist()
    for index, (sentence_end, can_join) in enumerate(zip(ends, can_join_next.tolist(), strict=True)):
        if can_join and ends[index + 1] - offsets[-1] <= max_tokens:
            continue
        while (remaining_tokens := sentence_end - offsets[-1]) > max_tokens:
            part_count = math.ceil(remaining_tokens / max_tokens)
            target_offset = offsets[-1] + remaining_tokens // part_count
            boundary = word_boundaries[np.searchsorted(word_boundaries, target_offset, side="right") - 1]
            offsets.append(boundary if boundary > offsets[-1] else target_offset)
        offsets.append(sentence_end)
    return np.array(offsets[1:], np.int64)
