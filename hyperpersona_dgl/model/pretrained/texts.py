"""Recognize the texts that the pretrained networks learned from, by their digests. This module imports no torch."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from hyperpersona_dgl.core.digests import hash_values, split_normalized_words
from hyperpersona_dgl.utils.arrays import Array

PRETRAINED_DIRECTORY = Path(__file__).parents[2] / "data" / "pretrained"
DIGESTS_FILE_NAME = "digests.bin"
_SALT = "pretraining"
_DIGEST_BYTES = 6  # a new text then matches one of 130,000 digests with a probability of 5e-10
# As in a model's training record, a text of this length belongs to one author, and a shorter one may be anyone's.
_MIN_DISTINCTIVE_WORDS = 8
_MIN_DISTINCTIVE_CHARACTERS = 12  # the same for Chinese, in which a run of characters is not a word
# Shorter texts count only in bulk. Below this length ("fine", "I feel good") even most answers may match by chance.
_MIN_INFORMATIVE_WORDS = 4
_MIN_COPIED_COUNT = 10
_MIN_COPIED_FRACTION = 0.25


def find_pretraining_texts(texts: Sequence[str]) -> Array:
    """Return a mask [texts] of the pretraining texts, ignoring letter case, accents, punctuation and spacing.

    A common short phrase may match by chance, so it is marked only if `texts` are evidently from a pretraining corpus:
    a quarter of those with four or more words match.
    """
    word_lists = [split_normalized_words(text) for text in texts]
    is_match = np.isin(_hash_words(word_lists), _load_digests())
    word_counts = np.array([len(words) for words in word_lists], np.int64)
    is_distinctive = (word_counts >= _MIN_DISTINCTIVE_WORDS) | _is_long_unspaced(word_lists)
    informative_matches = is_match[is_distinctive | (word_counts >= _MIN_INFORMATIVE_WORDS)]
    min_match_count = max(_MIN_COPIED_COUNT, _MIN_COPIED_FRACTION * len(informative_matches))
    return is_match if informative_matches.sum() >= min_match_count else is_match & is_distinctive


def contains_pretraining_texts(texts: Sequence[str]) -> bool:
    """Return whether a study with these documents must be evaluated without the pretrained weights."""
    return bool(find_pretraining_texts(texts).any())


def write_digests(path: Path, texts: Sequence[str]) -> None:
    """Write the sorted, distinct digests of `texts`, as `_DIGEST_BYTES` little-endian bytes each."""
    digests = np.unique(_hash_words([split_normalized_words(text) for text in texts]))
    path.write_bytes(digests.view(np.uint8).reshape(-1, digests.itemsize)[:, :_DIGEST_BYTES].tobytes())


@cache
def _load_digests() -> Array:
    digest_bytes = np.fromfile(PRETRAINED_DIRECTORY / DIGESTS_FILE_NAME, np.uint8).reshape(-1, _DIGEST_BYTES)
    return np.pad(digest_bytes, [(0, 0), (0, np.int64().itemsize - _DIGEST_BYTES)]).view("<i8").ravel()


def _hash_words(word_lists: Sequence[list[str]]) -> Array:
    return hash_values(map("".join, word_lists), _SALT) & (256**_DIGEST_BYTES - 1)


def _is_long_unspaced(word_lists: Sequence[list[str]]) -> Array:
    han_counts = [
        sum("\u4e00" <= character <= "\u9fff" for word in words if not word.isascii() for character in word)
        for words in word_lists
    ]
    return np.array(han_counts, np.int64) >= _MIN_DISTINCTIVE_CHARACTERS
