"""Define when two texts are the same text, for splits, training records and withdrawals alike.

Phrases that many authors wrote, such as a prompt, are removed first. The remaining words give three kinds of
fingerprint, and two texts are near-duplicates if they share enough of one kind:

- MinHash bands, which survive scattered edits to a text of a few sentences
- sampled shingles, which survive editing, cutting and extending a longer text
- the whole of a short answer, which is also looked up without each one of its words

No fingerprint can be extended word by word into its text. Stores keep fingerprints, so what this module computes is
part of the store format. No step compares all pairs of texts.
"""

import re
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.digests import SHINGLE_SAMPLING_INTERVAL, SHINGLE_SIZE, hash_values, hash_windows, mix_hashes
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, get_segment_positions, get_segment_starts

MIN_INFORMATIVE_WORDS = 4  # a shorter answer may be anyone's, even if it is identical
MIN_DISTINCTIVE_WORDS = 8  # two people may both answer "I feel fine", but seldom write the same eight words
MIN_CONCLUSIVE_WORDS = 20  # a shared text of this length outweighs other evidence, such as different ids
MIN_COPIED_FRACTION = 0.5  # of a text's shingles, for it to be another text that was cut, joined or edited
MIN_MATCHING_SHINGLES = 3  # about fifteen words

MAX_PHRASE_AUTHORS = 5  # a phrase that more authors wrote, amid words of their own, is a stock phrase
_MAX_PHRASE_AUTHOR_SHARE = 0.1  # a phrase that more of all authors wrote is one too, even if they added only a word
_MAX_BANDED_WORDS = 100  # a longer text has enough sampled shingles
# Texts whose words and word pairs have a Jaccard index of J share a band with probability J**4. They match with
# probability 0.999 at J = 0.8 (a word added to eight), 0.05 at J = 0.5, and 0.001 at J = 0.4.
_BAND_COUNT = 32
_HASHES_PER_BAND = 4
_MIN_MATCHING_BANDS = 5
_MAX_OWNERS_PER_DIGEST = 8  # a query is paired with no more owners of one digest, which keeps the cost linear
_BAND_KIND, _SHINGLE_KIND, _ANSWER_KIND = range(3)
# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words, so each character counts as one.
_UNSPACED_CHARACTER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class HashedTexts:
    """The hash of each word [words] of several texts, and each text's number of words [texts]."""

    word_hashes: Array
    word_counts: Array

    @classmethod
    def from_words(cls, word_lists: Sequence[Sequence[str]]) -> HashedTexts:
        """Hash the results of `split_normalized_words`."""
        word_hashes: list[int] = []
        word_counts = []
        for words in word_lists:
            text = " ".join(words)
            spaced_text = text if text.isascii() else _UNSPACED_CHARACTER.sub(r" \g<0> ", text)
            tokens = spaced_text.encode(errors="replace").split()
            word_hashes += map(zlib.crc32, tokens)
            word_counts.append(len(tokens))
        return cls(np.array(word_hashes, np.uint64), np.array(word_counts, np.int64))

    @cached_property
    def text_indices(self) -> Array:
        """The index of each word's text, with shape [words]."""
        return get_segment_ids(self.word_counts)

    @cached_property
    def shingles(self) -> tuple[Array, Array]:
        """The index of each shingle's first word, and its hash, both with shape [shingles]."""
        hashes = hash_windows(self.word_hashes)
        starts = np.flatnonzero(self.text_indices[: len(hashes)] == self.text_indices[SHINGLE_SIZE - 1 :])
        return starts, hashes[starts]

    def select_words(self, mask: Array) -> HashedTexts:
        """Keep the words where `mask` [words] is true. Every text keeps its index."""
        word_counts = np.bincount(self.text_indices[mask], minlength=len(self.word_counts))
        return HashedTexts(self.word_hashes[mask], word_counts)

    def remove_phrases(self, phrase_digests: Array, salt: str) -> HashedTexts:
        """Remove the words that lie in any of the shingles that `find_stock_phrases` returned for `salt`."""
        starts, _ = self.shingles
        phrase_starts = starts[pd.Index(self.hash_phrases(salt)).isin(phrase_digests)]
        mask = np.ones(len(self.word_hashes), bool)
        for offset in range(SHINGLE_SIZE):
            mask[phrase_starts + offset] = False
        return self.select_words(mask)

    def hash_whole_texts(self) -> Array:
        """Return an unsalted hash of each text's sequence of words, with shape [texts]."""
        position_bits = get_segment_positions(self.word_counts).astype(np.uint64) << np.uint64(32)
        word_hashes = mix_hashes(mix_hashes(self.word_hashes, position_bits), self.word_hashes)
        hashes = np.zeros(len(self.word_counts), np.uint64)
        np.add.at(hashes, self.text_indices, word_hashes)
        return hashes

    def hash_phrases(self, salt: str) -> Array:
        """Return the salted digest of every shingle, with shape [shingles]."""
        return _apply_salt(self.shingles[1], "stock phrase", salt)


def find_stock_phrases(texts: HashedTexts, author_ids: Sequence[Hashable], salt: str) -> Array:
    """Return the digests of the shingles that so many authors wrote that they identify none of them.

    Copies of one text do not make its shingles stock phrases: identical copies count as one author's, and copies with
    hardly a word of their own count only if a large share of all authors sent one.
    """
    digests = texts.hash_phrases(salt)
    distinct_digests, counts = np.unique(digests, return_counts=True)
    is_repeated = pd.Index(digests).isin(distinct_digests[counts > MAX_PHRASE_AUTHORS])
    author_indices = pd.Series(pd.factorize(pd.Series(author_ids, dtype=object))[0])
    first_authors = author_indices.groupby(texts.hash_whole_texts()).transform("first").to_numpy()
    text_indices = texts.text_indices[texts.shingles[0][is_repeated]]
    uses = pd.DataFrame({"digest": digests[is_repeated], "author": first_authors[text_indices]})

    author_counts = uses.groupby("digest")["author"].nunique()
    candidates = author_counts[author_counts > MAX_PHRASE_AUTHORS]
    has_own_words = texts.remove_phrases(candidates.index.to_numpy(), salt).word_counts >= MIN_INFORMATIVE_WORDS
    independent_counts = uses[has_own_words[text_indices]].groupby("digest")["author"].nunique()
    is_stock = independent_counts.reindex(candidates.index) > MAX_PHRASE_AUTHORS
    is_stock |= candidates > _MAX_PHRASE_AUTHOR_SHARE * author_indices.nunique()
    return candidates.index[is_stock].to_numpy(np.int64)


def compute_fingerprints(texts: HashedTexts, salt: str, *, with_shingles: bool = True) -> pd.DataFrame:
    """Return the fingerprints of `texts`, whose stock phrases have been removed.

    Returns
    -------
    DataFrame
        For each fingerprint: the index of its `text`, its salted `digest`, its `kind`, the `min_matches` of that kind
        that make the text a near-duplicate, and `is_indexed`, which is false if it is looked up but never stored.
    """
    tables = [_compute_bands(texts), _compute_answer_keys(texts)]
    if with_shingles:
        tables.append(_sample_shingles(texts))
    fingerprints = pd.concat(tables, ignore_index=True)
    return fingerprints.assign(digest=_apply_salt(fingerprints["digest"].to_numpy(), "fingerprint", salt))


def match_fingerprints(fingerprints: pd.DataFrame, indexed_digests: Array, owners: Array) -> pd.DataFrame:
    """Return the distinct pairs of a `text` and an `owner` that has a near-duplicate of it.

    Parameters
    ----------
    fingerprints : DataFrame
        The result of `compute_fingerprints`.
    indexed_digests : array [entries]
        The digests of other texts' fingerprints, in ascending order.
    owners : array [entries]
        The text, fold or the like that each of them belongs to.
    """
    queries = fingerprints.sort_values("digest")  # a search for ordered keys stays in the processor's cache
    starts = np.searchsorted(indexed_digests, queries["digest"], "left")
    ends = np.searchsorted(indexed_digests, queries["digest"], "right")
    counts = np.minimum(ends - starts, _MAX_OWNERS_PER_DIGEST)
    query_indices = get_segment_ids(counts)
    matches = queries[["text", "kind", "min_matches"]].iloc[query_indices]
    matches = matches.assign(owner=owners[starts[query_indices] + get_segment_positions(counts)])
    totals = matches.groupby(["text", "owner", "kind"], as_index=False, sort=False)["min_matches"].agg(["size", "max"])
    return totals.loc[totals["size"] >= totals["max"], ["text", "owner"]].drop_duplicates()


def find_near_duplicate_pairs(texts: HashedTexts) -> Array:
    """Return the indices [2, pairs] of texts that are near-duplicates. Their stock phrases have been removed."""
    fingerprints = compute_fingerprints(texts, salt="")
    fingerprints = fingerprints[fingerprints["digest"].duplicated(keep=False)]
    index = fingerprints[fingerprints["is_indexed"]].sort_values("digest", kind="stable")
    pairs = match_fingerprints(fingerprints, index["digest"].to_numpy(), index["text"].to_numpy())
    return pairs[pairs["text"] != pairs["owner"]].to_numpy(np.int64).T


def _compute_bands(texts: HashedTexts) -> pd.DataFrame:
    """Return the MinHash bands of the words and word pairs of each text of medium length."""
    is_selected = (texts.word_counts >= MIN_DISTINCTIVE_WORDS) & (texts.word_counts <= _MAX_BANDED_WORDS)
    word_hashes = texts.word_hashes[is_selected[texts.text_indices]]
    word_counts = texts.word_counts[is_selected]
    starts = get_segment_starts(word_counts)
    word_features = mix_hashes(word_hashes, np.zeros(1, np.uint64))
    previous_features = np.roll(word_features, 1)
    previous_features[starts] = 1
    features = np.column_stack([word_features, mix_hashes(previous_features, word_hashes)]).astype(np.uint32).ravel()

    multipliers = hash_values(map(str, range(_BAND_COUNT * _HASHES_PER_BAND)), "").astype(np.uint32) | np.uint32(1)
    bands = np.repeat(np.arange(_BAND_COUNT, dtype=np.uint64)[:, None], len(starts), axis=1)  # [bands, texts]
    for index, multiplier in enumerate(multipliers):
        band_index = index // _HASHES_PER_BAND
        bands[band_index] = mix_hashes(bands[band_index], np.minimum.reduceat(features * multiplier, 2 * starts))
    text_indices = np.tile(np.flatnonzero(is_selected), _BAND_COUNT)
    return _make_table(text_indices, bands.ravel(), _BAND_KIND, _MIN_MATCHING_BANDS)


def _sample_shingles(texts: HashedTexts) -> pd.DataFrame:
    """Return each text's distinct sampled shingles. Their content alone decides which are sampled."""
    starts, hashes = texts.shingles
    is_sampled = hashes % SHINGLE_SAMPLING_INTERVAL == 0
    table = _make_table(texts.text_indices[starts[is_sampled]], hashes[is_sampled], _SHINGLE_KIND, 0)
    table = table.drop_duplicates(["text", "digest"])
    shingle_counts = np.bincount(table["text"])[table["text"]]
    min_matches = np.maximum(np.ceil(MIN_COPIED_FRACTION * shingle_counts), MIN_MATCHING_SHINGLES)
    return table.assign(min_matches=min_matches.astype(np.int32))


def _compute_answer_keys(texts: HashedTexts) -> pd.DataFrame:
    """Return a key for each short answer and, for lookup only, for the answer without each one of its words.

    An answer therefore matches one with a word added, but not one with a word changed, which may be its opposite.
    """
    is_short = (texts.word_counts >= MIN_INFORMATIVE_WORDS) & (texts.word_counts <= MIN_DISTINCTIVE_WORDS)
    answers = texts.select_words(is_short[texts.text_indices])
    tables = [_make_table(np.flatnonzero(is_short), answers.hash_whole_texts()[is_short], _ANSWER_KIND, 1)]
    word_positions = get_segment_positions(answers.word_counts)
    for position in range(MIN_DISTINCTIVE_WORDS):
        hashes = answers.select_words(word_positions != position).hash_whole_texts()
        text_indices = np.flatnonzero(answers.word_counts > max(position, MIN_INFORMATIVE_WORDS))
        tables.append(_make_table(text_indices, hashes[text_indices], _ANSWER_KIND, 1).assign(is_indexed=False))
    return pd.concat(tables)


def _make_table(text_indices: Array, hashes: Array, kind: int, min_matches: int) -> pd.DataFrame:
    columns = {"text": text_indices, "digest": hashes, "kind": np.int8(kind), "min_matches": np.int32(min_matches)}
    return pd.DataFrame(columns | {"is_indexed": True})


def _apply_salt(hashes: Array, tag: str, salt: str) -> Array:
    return mix_hashes(hashes, hash_values([tag], salt).view(np.uint64)).view(np.int64)
