"""Split texts into sentences and words with spaCy."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from hyperpersona_dgl.encoder.alignment import Segments
from hyperpersona_dgl.utils.arrays import Array, get_segment_positions, get_segment_starts

_MAX_WORD_LENGTH = 100  # characters; a word of this length always fits in one window
_BLANK_LINE_PATTERN = re.compile(r"\n[ \t\r]*\n")
_DOCUMENT_SEPARATOR = "\n\n"  # a blank line, so that no sentence spans two documents
_TOKEN_ATTRIBUTES = ["IDX", "LENGTH", "SENT_START", "IS_SPACE", "IS_PUNCT"]
_SPACY_LOCK = threading.Lock()  # spaCy's vocabulary is not thread-safe

# Chinese and Japanese have no spaces, and their dictionaries are large separate packages. A word is therefore
# a Han character, as in spaCy's default for Chinese, or a run of hiragana or of katakana.
_HAN_CHARACTERS = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA_RUN = "[\u3041-\u309f][\u3041-\u309f\u30fc]*|[\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f]+"
_FULL_STOPS = "[。！？]"
_UNSPACED_WORD_PATTERN = re.compile(f"[{_HAN_CHARACTERS}]|{_KANA_RUN}|{_FULL_STOPS}")
# In Japanese, kana separate the Han words, so a run of Han characters is one word.
_JAPANESE_WORD_PATTERN = re.compile(f"[{_HAN_CHARACTERS}]+|{_KANA_RUN}|{_FULL_STOPS}")


def segment_texts(texts: Sequence[str], language: str = "en") -> Segments:
    """Find the sentences and words of `texts`.

    A sentence ends at sentence punctuation or a blank line. Punctuation and whitespace are not words.
    """
    joined_text = _DOCUMENT_SEPARATOR.join(texts)
    text_lengths = np.array([len(text) for text in texts])
    text_starts = get_segment_starts(text_lengths + len(_DOCUMENT_SEPARATOR))
    with _SPACY_LOCK:
        tokens_by_text = [_tokenize_text(text, language) for text in texts]
    local_starts, token_lengths, starts_sentence, is_space, is_punctuation = np.concatenate(tokens_by_text).T
    token_starts = local_starts + np.repeat(text_starts, [len(tokens) for tokens in tokens_by_text])
    token_spans = np.column_stack([token_starts, token_starts + token_lengths])

    blank_line_starts = [match.start() for match in _BLANK_LINE_PATTERN.finditer(joined_text)]
    paragraph_ids = np.searchsorted(blank_line_starts, token_starts)
    sentence_ids = np.cumsum(starts_sentence == 1) + paragraph_ids
    is_visible = is_space == 0
    return Segments(
        text=joined_text,
        document_spans=np.column_stack([text_starts, text_starts + text_lengths]),
        sentence_spans=_merge_spans(token_spans[is_visible], sentence_ids[is_visible]),
        word_spans=_split_long_words(token_spans[is_visible & (is_punctuation == 0)]),
    )


def count_words(text: str, language: str) -> int:
    """Return the number of words that `segment_texts` finds in `text`."""
    return len(segment_texts([text], language).word_spans)


@cache
def _load_spacy_pipeline(language: str) -> Any:
    """Build a rule-based tokenizer and sentence splitter."""
    import spacy

    # The generic tokenizer is named, because the default one of some languages needs another package.
    nlp: Any = spacy.blank(language, config={"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}})
    nlp.add_pipe("sentencizer")
    nlp.max_length = 2**30
    # spaCy's rules take quadratic time in a run without spaces, so a very long run is kept as one token.
    match_long_run = re.compile(f".{{{_MAX_WORD_LENGTH}}}").match
    match_token = nlp.tokenizer.token_match
    if match_token:
        nlp.tokenizer.token_match = lambda run: match_long_run(run) or match_token(run)
    else:
        nlp.tokenizer.token_match = match_long_run
    return nlp


def _tokenize_text(text: str, language: str) -> Array:
    """Return the `_TOKEN_ATTRIBUTES` of each spaCy token, of shape (tokens, 5).

    spaCy receives the text with a space on each side of each Chinese or Japanese word. Offsets index `text`.
    """
    boundaries = _find_unspaced_boundaries(text, language)
    spaced_text = " ".join(text[start:end] for start, end in pairwise([0, *boundaries, len(text)]))
    tokens = _load_spacy_pipeline(language)(spaced_text).to_array(_TOKEN_ATTRIBUTES)
    tokens = tokens.astype(np.int64).reshape(-1, len(_TOKEN_ATTRIBUTES))
    if boundaries:
        inserted_space_offsets = boundaries + np.arange(len(boundaries))
        tokens[:, 0] -= np.searchsorted(inserted_space_offsets, tokens[:, 0])
    return tokens


def _find_unspaced_boundaries(text: str, language: str) -> list[int]:
    """Return the sorted offsets at which a Chinese or Japanese word starts or ends."""
    if text.isascii():
        return []
    pattern = _JAPANESE_WORD_PATTERN if language == "ja" else _UNSPACED_WORD_PATTERN
    return sorted({offset for match in pattern.finditer(text) for offset in match.span()})


def _merge_spans(spans: Array, group_ids: Array) -> Array:
    """Return one span, of shape (groups, 2), for each run of equal values in the ascending `group_ids`."""
    is_first = np.diff(group_ids, prepend=-1) > 0
    is_last = np.roll(is_first, -1)
    return np.column_stack([spans[is_first, 0], spans[is_last, 1]])


def _split_long_words(word_spans: Array) -> Array:
    """Split each span into pieces of at most `_MAX_WORD_LENGTH` characters."""
    word_starts, word_ends = word_spans.T
    piece_counts = (word_ends - word_starts + _MAX_WORD_LENGTH - 1) // _MAX_WORD_LENGTH
    piece_starts = np.repeat(word_starts, piece_counts) + get_segment_positions(piece_counts) * _MAX_WORD_LENGTH
    piece_ends = np.minimum(piece_starts + _MAX_WORD_LENGTH, np.repeat(word_ends, piece_counts))
    return np.column_stack([piece_starts, piece_ends])
