"""Compute salted digests of authors and texts, which recognize them without naming or quoting them.

Stores keep these digests, so every value computed here is part of the store format and must never change.
"""

import hashlib
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from hyperpersona_dgl.utils.arrays import Array

SHINGLE_SIZE = 6  # in words: two writers seldom share so many, and a typo changes few shingles
SHINGLE_SAMPLING_INTERVAL = 4  # one shingle in four is kept, so that a text cannot be reassembled from them
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio, which mixes bits evenly
# Combining accents, apostrophes, zero-width characters and the byte-order mark.
_IGNORED_CHARACTERS = re.compile("[\u0300-\u036f'\u2019\u200b-\u200d\ufeff]")
_WORD_PATTERN = re.compile(r"[^\W_]+")
_INTEGRAL_DECIMAL_PATTERN = re.compile(r"(\d+)\.0+")

# The stored names of a training record's arrays. Each table has the arrays TABLE.digests and TABLE.folds.
SALT_KEY = "salt"
AUTHOR_TABLE = "author"
TEXT_TABLE = "text"
SHINGLE_TABLE = "passage"
FINGERPRINT_TABLE = "fingerprint"  # absent, like the next array, from records made before store format 0003
STOCK_PHRASES_KEY = "stock_phrases"
INCOMPLETE_KEY = "incomplete"  # present if training documents were deleted before the record was derived
DIGESTS_SUFFIX = ".digests"
FOLDS_SUFFIX = ".folds"


def normalize_id(identifier: str) -> str:
    """Return an id without the variation that a spreadsheet or a typist introduces.

    Examples
    --------
    >>> normalize_id("P01 "), normalize_id("1.0")
    ('p01', '1')
    """
    normalized_id = unicodedata.normalize("NFKC", identifier).strip().casefold()
    match = _INTEGRAL_DECIMAL_PATTERN.fullmatch(normalized_id)
    return match[1] if match else normalized_id


def split_normalized_words(text: str) -> list[str]:
    """Split a text into words without letter case, accents or punctuation. A text of only symbols keeps those."""
    normalized_text = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD_PATTERN.findall(normalized_text) or normalized_text.split()


def normalize_text(text: str) -> str:
    """Return a form that is equal for texts that differ only in letter case, accents, punctuation and spacing."""
    return "".join(split_normalized_words(text))


def hash_values(values: Iterable[str], salt: str) -> Array:
    """Return the salted 64-bit digest of each value, with shape [values]."""
    key = salt.encode()
    digests = (hashlib.blake2b(value.encode(errors="replace"), digest_size=8, key=key).digest() for value in values)
    return np.frombuffer(b"".join(digests), "<i8")


def hash_shingles(words: Sequence[str], salt: str) -> Array:
    """Return the distinct salted digests of a sample of the shingles, which are runs of `SHINGLE_SIZE` words.

    An excerpt or an edited text keeps most of them. A shingle's content alone decides whether it is sampled, so it is
    sampled in every text that contains it, and no score depends on the salt.
    """
    if len(words) < SHINGLE_SIZE:
        return np.zeros(0, np.int64)
    word_hashes = np.fromiter(map(zlib.crc32, " ".join(words).encode(errors="replace").split()), np.uint64)
    hashes = hash_windows(word_hashes)
    sampled_hashes = np.unique(hashes[hashes % SHINGLE_SAMPLING_INTERVAL == 0])
    salt_hash = hash_values([""], salt).view(np.uint64)
    return mix_hashes(sampled_hashes, salt_hash).view(np.int64)


def hash_windows(word_hashes: Array) -> Array:
    """Return the unsalted hash of each run of `SHINGLE_SIZE` words in `word_hashes` [words]."""
    shingle_count = max(len(word_hashes) - SHINGLE_SIZE + 1, 0)
    hashes = np.zeros(shingle_count, np.uint64)
    for offset in range(SHINGLE_SIZE):
        hashes = mix_hashes(hashes, word_hashes[offset : offset + shingle_count])
    return hashes


def build_record_arrays(
    author_ids: Sequence[str], texts: Sequence[str], folds: Sequence[int], salt: str
) -> dict[str, Array]:
    """Return the arrays of a training record, given each document's author, text and fold.

    The tables of authors, texts and shingles each hold their distinct (digest, fold) pairs, in sorted order.
    """
    word_lists = [split_normalized_words(text) for text in texts]
    words_by_author: dict[tuple[str, int], list[str]] = {}
    for author_id, fold, words in zip(author_ids, folds, word_lists, strict=True):
        words_by_author.setdefault((author_id, fold), []).extend(words)
    author_shingles = [hash_shingles(words, salt) for words in words_by_author.values()]
    shingle_digests = np.concatenate([np.zeros(0, np.int64), *author_shingles])
    shingle_folds = np.repeat([fold for _, fold in words_by_author], [len(shingles) for shingles in author_shingles])
    return {
        SALT_KEY: np.frombuffer(salt.encode(), np.uint8),
        **build_digest_table(AUTHOR_TABLE, hash_values(map(normalize_id, author_ids), salt), np.asarray(folds)),
        **build_digest_table(TEXT_TABLE, hash_values(map("".join, word_lists), salt), np.asarray(folds)),
        **build_digest_table(SHINGLE_TABLE, shingle_digests, shingle_folds),
    }


def build_digest_table(table_name: str, digests: Array, folds: Array) -> dict[str, Array]:
    """Sort the (digest, fold) pairs, drop duplicates, and return the two arrays under their stored names."""
    order = np.lexsort([folds, digests])
    sorted_digests = digests[order]
    sorted_folds = folds.astype(np.int8)[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (sorted_digests[1:] != sorted_digests[:-1]) | (sorted_folds[1:] != sorted_folds[:-1])
    return {table_name + DIGESTS_SUFFIX: sorted_digests[is_first], table_name + FOLDS_SUFFIX: sorted_folds[is_first]}


def mix_hashes(hashes: Array, values: Array) -> Array:
    """Combine unsigned 64-bit `hashes` with `values`, element by element."""
    product = (hashes ^ values) * _HASH_MULTIPLIER
    return product ^ (product >> np.uint64(32))
