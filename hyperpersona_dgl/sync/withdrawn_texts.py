"""Recognize near-duplicates of withdrawn authors' texts, by tombstones that are the texts' fingerprints."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.digests import split_normalized_words
from hyperpersona_dgl.core.near_duplicates import (
    MAX_PHRASE_AUTHORS,
    MIN_CONCLUSIVE_WORDS,
    MIN_DISTINCTIVE_WORDS,
    HashedTexts,
    compute_fingerprints,
    find_near_duplicate_pairs,
    find_stock_phrases,
    match_fingerprints,
)
from hyperpersona_dgl.sync.responses import ResponseRow
from hyperpersona_dgl.utils.arrays import Array


def fingerprint_withdrawn_texts(documents: pd.DataFrame, is_withdrawn: Array, salt: str) -> tuple[set[int], list[str]]:
    """Fingerprint the withdrawn texts among all stored `documents` (doc_id, author_id, text).

    Returns
    -------
    tombstones : set of int
        The fingerprints, and the stock phrases that a later text must lose to be comparable with them.
    near_duplicate_ids : list of str
        The other documents that are near-duplicates of a withdrawn text.
    """
    texts = HashedTexts.from_words([split_normalized_words(text) for text in documents["text"]])
    stock_phrases = find_stock_phrases(texts, documents["author_id"].tolist(), salt)
    own_words = _drop_short_texts(texts.remove_phrases(stock_phrases, salt))
    pairs = find_near_duplicate_pairs(own_words)
    linked_indices = np.unique(pairs[:, is_withdrawn[pairs].any(axis=0)])
    near_duplicate_ids = documents["doc_id"].iloc[linked_indices[~is_withdrawn[linked_indices]]].tolist()

    # An answer that many authors gave, such as an unedited template, would exclude everyone who gives it later.
    authors = documents["author_id"].groupby(own_words.hash_whole_texts())
    is_own_text = is_withdrawn & (authors.transform("nunique").to_numpy() <= MAX_PHRASE_AUTHORS)
    withdrawn_words = own_words.select_words(is_own_text[own_words.text_indices])
    fingerprints = compute_fingerprints(withdrawn_words, salt).query("is_indexed")
    withdrawn_phrases = texts.select_words(is_withdrawn[texts.text_indices]).hash_phrases(salt)
    tombstones = {*fingerprints["digest"].tolist(), *np.intersect1d(stock_phrases, withdrawn_phrases).tolist()}
    return tombstones, near_duplicate_ids


class WithdrawnTextMatcher:
    """Compares the answers of `rows` with the stored `tombstones`, all at once."""

    def __init__(self, rows: Sequence[ResponseRow], tombstones: Collection[int], salt: str) -> None:
        answer_rows = [row for row in rows for _ in row.answers]
        texts = HashedTexts.from_words([split_normalized_words(answer.text) for row in rows for answer in row.answers])
        stored_digests = np.sort(np.fromiter(tombstones, np.int64))
        stock_phrases = find_stock_phrases(texts, [row.author_id for row in answer_rows], salt)
        own_words = _drop_short_texts(texts.remove_phrases(np.concatenate([stock_phrases, stored_digests]), salt))
        fingerprints = compute_fingerprints(own_words, salt)
        matches = match_fingerprints(fingerprints, stored_digests, np.zeros(len(stored_digests), np.int8))

        self._digests_by_row: dict[ResponseRow, list[int]] = {}
        self._conclusive_rows: set[ResponseRow] = set()
        matched_fingerprints = fingerprints[fingerprints["text"].isin(matches["text"])]
        for text_index, digest in zip(matched_fingerprints["text"], matched_fingerprints["digest"], strict=True):
            self._digests_by_row.setdefault(answer_rows[text_index], []).append(digest)
            if own_words.word_counts[text_index] >= MIN_CONCLUSIVE_WORDS:
                self._conclusive_rows.add(answer_rows[text_index])

    def is_withdrawn(self, row: ResponseRow, *, ignore_ids: bool) -> bool:
        """Return whether `row` has a withdrawn text. Unless `ignore_ids`, only a long text outweighs another id."""
        return row in (self._digests_by_row if ignore_ids else self._conclusive_rows)

    def get_digests(self, row: ResponseRow) -> list[int]:
        """Return the fingerprints of the withdrawn texts in `row`."""
        return self._digests_by_row.get(row, [])


def _drop_short_texts(texts: HashedTexts) -> HashedTexts:
    """Empty the texts that are too short to exclude anyone."""
    return texts.select_words((texts.word_counts >= MIN_DISTINCTIVE_WORDS)[texts.text_indices])
