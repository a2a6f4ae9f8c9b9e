"""Split texts into lowercase tokens, by the conventions of word-counting tools.

The stored words come from spaCy, which splits "don't" in two. Dictionaries are written for whole contractions, and a
store need not contain words at all, so every count starts from the text.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy import sparse

from hyperpersona_dgl.utils.arrays import Array, get_segment_rows, split_by_budget
from hyperpersona_dgl.utils.sparse import build_group_sum_matrix

_APOSTROPHE_TRANSLATION = str.maketrans(dict.fromkeys("’‘ʼ´`", "'"))
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # written without spaces, so a character is a token
_EMOTICON = r"(?:[:;=]['-]?[()dp]|<3)(?!\w)"
_URL = r"(?:https?://|www\.)\S+"
_NUMBER_WITH_SEPARATORS = r"\d++(?:[.,]\d++)+"
_BLOCK_BYTES = 4_000_000  # of text that is tokenized at a time, which bounds the memory of intermediate arrays


def compile_token_pattern(extra_letters: str = "") -> regex.Pattern[str]:
    """Compile a pattern for a URL, an emoticon, a number, a word with inner apostrophes, or one other character."""
    first_letter = rf"[[\p{{L}}\p{{N}}{extra_letters}]--[{_UNSPACED_SCRIPTS}]]"
    other_letter = rf"[[\p{{L}}\p{{N}}\p{{M}}{extra_letters}]--[{_UNSPACED_SCRIPTS}]]"
    letters = f"{first_letter}{other_letter}*"
    word = f"{letters}(?:'{letters})*"
    return regex.compile("|".join([_URL, _EMOTICON, _NUMBER_WITH_SEPARATORS, word, r"\X"]), regex.VERSION1)


_TOKEN_PATTERN = compile_token_pattern()
_WORD_PATTERN = regex.compile(r"[\p{L}\p{N}]")
_SYMBOL_PATTERN = regex.compile(rf"{_EMOTICON}|[\p{{Extended_Pictographic}}--[©®™]]", regex.VERSION1)
_UNSPACED_PATTERN = regex.compile(rf"[{_UNSPACED_SCRIPTS}ー々]")
# A French or Italian word that loses its vowel before another. The English "all's" and "d'you" do not match.
_ELISION_PATTERN = regex.compile(
    r"([cdjlmnstv]|(?:jus|lors|puis|quoi)?qu|un|(?:a|da|de|ne|su|co|be|que)ll|quest|nessun|anch|senz|com|dov|cos|tutt)"
    r"'(?=[aeiouhàâäèéêëìîïòôöùûœæ*]|y$|yeux)"
)


def is_unspaced_character(token: str) -> bool:
    """Return whether `token` is a character of a script that is written without spaces."""
    return bool(_UNSPACED_PATTERN.match(token))


def split_elision(token: str) -> list[str]:
    """Split French and Italian elided words, and their apostrophes, from the start of a lowercase token.

    Examples
    --------
    >>> split_elision("l'angoisse"), split_elision("aujourd'hui"), split_elision("don't")
    (['l', "'", 'angoisse'], ["aujourd'hui"], ["don't"])
    """
    parts = []
    start = 0
    while match := _ELISION_PATTERN.match(token, start):
        parts += [match[1], "'"]
        start = match.end()
    return [*parts, token[start:]]


def normalize_text(text: str) -> str:
    """Lowercase a text, compose its accented letters (NFC) and replace every kind of apostrophe with `'`."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.lower()).translate(_APOSTROPHE_TRANSLATION)


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts.

    Attributes
    ----------
    vocabulary : list of str
        The distinct tokens, sorted.
    ids : array of shape (tokens,)
        Each token's index in `vocabulary`, in reading order.
    lengths : array of shape (texts,)
        The number of tokens in each text.
    """

    vocabulary: list[str]
    ids: Array
    lengths: Array

    @cached_property
    def text_indices(self) -> Array:
        """The index of each token's text, of shape (tokens,)."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    @cached_property
    def is_word(self) -> Array:
        """Whether each vocabulary entry is a word or a number, and so counts toward a text's length."""
        return np.array([bool(_WORD_PATTERN.match(token)) for token in self.vocabulary], bool)

    @cached_property
    def is_symbol(self) -> Array:
        """Whether each vocabulary entry is an emoji or an emoticon."""
        return np.array([bool(_SYMBOL_PATTERN.match(token)) for token in self.vocabulary], bool)

    @cached_property
    def counts(self) -> sparse.csr_array:
        """The occurrences of each token in each text, of shape (texts, vocabulary)."""
        return count_pairs(self.text_indices, self.ids, (len(self.lengths), len(self.vocabulary)))

    @cached_property
    def word_counts(self) -> Array:
        """The number of words in each text, of shape (texts,)."""
        return self.counts @ self.is_word.astype(np.int64)

    @cached_property
    def with_split_elisions(self) -> Tokens:
        """The tokens after `split_elision`, by which "l'eau" is two words."""
        parts_by_entry = [split_elision(token) if "'" in token else [token] for token in self.vocabulary]
        part_counts = np.array(list(map(len, parts_by_entry)), np.int64)
        if (part_counts == 1).all():
            return self
        vocabulary = sorted(set(chain.from_iterable(parts_by_entry)))
        id_by_token = {token: token_id for token_id, token in enumerate(vocabulary)}
        part_ids = np.array([id_by_token[part] for part in chain.from_iterable(parts_by_entry)], np.int32)
        lengths = np.bincount(self.text_indices, part_counts[self.ids], len(self.lengths)).astype(np.int64)
        return Tokens(vocabulary, part_ids[get_segment_rows(part_counts, self.ids)], lengths)


def tokenize_texts(texts: Sequence[str] | pa.Array) -> Tokens:
    """Tokenize texts. Arrow splits them into chunks at whitespace, so the regex runs once for each distinct chunk."""
    text_array = pa.array(texts, pa.large_string())
    id_by_token: dict[str, int] = {}
    ids_by_chunk: dict[str, list[int]] = {}

    def encode_chunk(chunk: str) -> list[int]:
        if chunk not in ids_by_chunk:
            is_ascii_word = chunk.isascii() and chunk.isalpha()
            tokens = [chunk.lower()] if is_ascii_word else _TOKEN_PATTERN.findall(normalize_text(chunk))
            ids_by_chunk[chunk] = [id_by_token.setdefault(token, len(id_by_token)) for token in tokens]
        return ids_by_chunk[chunk]

    id_blocks = [np.zeros(0, np.int32)]
    length_blocks = [np.zeros(0, np.int64)]
    for block in split_by_budget(pc.binary_length(text_array).to_numpy(), _BLOCK_BYTES):
        chunks_by_text = pc.utf8_split_whitespace(text_array[block])
        chunks = chunks_by_text.flatten().dictionary_encode()
        chunk_indices = chunks.indices.to_numpy()
        encoded_chunks = [encode_chunk(chunk) for chunk in chunks.dictionary.to_pylist()]
        chunk_lengths = np.array([len(ids) for ids in encoded_chunks], np.int64)
        flat_ids = np.fromiter(chain.from_iterable(encoded_chunks), np.int32)
        id_blocks.append(flat_ids[get_segment_rows(chunk_lengths, chunk_indices)])
        chunk_offsets = np.append(0, np.cumsum(chunk_lengths[chunk_indices]))
        length_blocks.append(np.diff(chunk_offsets[chunks_by_text.offsets.to_numpy()]))

    vocabulary = sorted(id_by_token)
    sorted_ids = np.empty(len(vocabulary), np.int32)
    sorted_ids[[id_by_token[token] for token in vocabulary]] = np.arange(len(vocabulary))
    return Tokens(vocabulary, sorted_ids[np.concatenate(id_blocks)], np.concatenate(length_blocks))


def count_pairs(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix of the number of times that each (row, column) pair occurs."""
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)


def count_authors(counts: sparse.csr_array, author_indices: Array) -> Array:
    """Count, for each column of `counts` (rows, features), the authors who have a nonzero value in any row."""
    counts_by_author = build_group_sum_matrix(author_indices) @ (counts != 0)
    return np.bincount(counts_by_author.indices, minlength=counts.shape[1])
