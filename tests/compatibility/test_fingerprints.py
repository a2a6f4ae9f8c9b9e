"""Pin the near-duplicate fingerprints that store format 0003 holds.

A failure means that existing stores would no longer recognize withdrawn or training texts: fix the code, never the
expected value.
"""

import hashlib

from hyperpersona_dgl.core.near_duplicates import HashedTexts, compute_fingerprints

TEXTS = ["tired but rather glad today", " ".join(f"word{index}" for index in range(150)), "the last train left 今日"]


def hash_fingerprints():
    texts = HashedTexts.from_words([text.split() for text in TEXTS])
    digests = compute_fingerprints(texts, "0123456789abcdef")["digest"]
    return hashlib.sha256(repr(sorted(digests.tolist())).encode()).hexdigest()[:16]


def test_compute_fingerprints_matches_stored_format():
    assert hash_fingerprints() == "57160bc51f09d8a7"
