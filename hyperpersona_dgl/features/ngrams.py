"""Count the words, and the phrases of two and three words, that enough authors use."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hyperpersona_dgl.features.tokenizer import Tokens, count_authors, count_pairs
from hyperpersona_dgl.utils.arrays import Array

# A phrase is a collocation if, at every split point, its two parts co-occur this many times as often as by chance (a
# pointwise mutual information of 3 bits). "My friends" and "of course" pass; "and the" does not.
MIN_COLLOCATION_LIFT = 8


class NgramCounts(NamedTuple):
    """The names of n-grams, and their counts of shape (texts, n-grams)."""

    names: list[str]
    counts: sparse.csr_array


class _FrequentNgrams(NamedTuple):
    """The n-grams of one length that enough authors use."""

    index_by_position: Array  # (tokens,): the n-gram that starts at each token, or -1
    codes: Array  # (n-grams,)
    counts: sparse.csr_array  # (texts, n-grams)


def count_words(tokens: Tokens, author_indices: Array, min_authors: int) -> NgramCounts:
    """Count the words, emoji and emoticons of at least `min_authors` authors. `author_indices` has shape (texts,)."""
    is_frequent = count_authors(tokens.counts, author_indices) >= min_authors
    token_ids = np.flatnonzero((tokens.is_word | tokens.is_symbol) & is_frequent)
    return NgramCounts([tokens.vocabulary[token_id] for token_id in token_ids], tokens.counts[:, token_ids])


def count_phrases(tokens: Tokens, author_indices: Array, min_authors: int) -> NgramCounts:
    """Count the collocations of at least `min_authors` authors. No phrase crosses punctuation."""
    ids = tokens.ids
    vocabulary_size = len(tokens.vocabulary)
    token_frequency = np.bincount(ids, minlength=vocabulary_size).astype(float)
    total_word_count = float(tokens.word_counts.sum())

    # A phrase has no more authors than any of its parts, so each length is built from the frequent shorter n-grams.
    is_frequent_word = (tokens.is_word & (count_authors(tokens.counts, author_indices) >= min_authors))[ids]
    is_same_text = tokens.text_indices[:-1] == tokens.text_indices[1:]
    starts = np.flatnonzero(is_frequent_word[:-1] & is_frequent_word[1:] & is_same_text)
    codes = ids[starts].astype(np.int64) * vocabulary_size + ids[starts + 1]
    bigrams = _select_frequent_ngrams(tokens, starts, codes, author_indices, min_authors)
    first_ids, second_ids = np.divmod(bigrams.codes, vocabulary_size)
    bigram_frequency = bigrams.counts.sum(axis=0).astype(float)
    bigram_baseline = token_frequency[first_ids] * token_frequency[second_ids]
    bigram_mask = bigram_frequency * total_word_count >= MIN_COLLOCATION_LIFT * bigram_baseline

    # A trigram is two overlapping bigrams.
    bigram_indices = bigrams.index_by_position
    starts = np.flatnonzero((bigram_indices[:-1] >= 0) & (bigram_indices[1:] >= 0))
    codes = bigram_indices[starts].astype(np.int64) * len(first_ids) + bigram_indices[starts + 1]
    trigrams = _select_frequent_ngrams(tokens, starts, codes, author_indices, min_authors)
    left_bigrams, right_bigrams = np.divmod(trigrams.codes, max(len(first_ids), 1))
    trigram_baseline = np.maximum(
        bigram_frequency[left_bigrams] * token_frequency[second_ids[right_bigrams]],
        token_frequency[first_ids[left_bigrams]] * bigram_frequency[right_bigrams],
    )
    trigram_mask = trigrams.counts.sum(axis=0) * total_word_count >= MIN_COLLOCATION_LIFT * trigram_baseline

    bigram_ids = np.column_stack([first_ids, second_ids])
    trigram_ids = np.column_stack([bigram_ids[left_bigrams], second_ids[right_bigrams]])
    phrases = [*bigram_ids[bigram_mask], *trigram_ids[trigram_mask]]
    names = [" ".join(tokens.vocabulary[token_id] for token_id in phrase) for phrase in phrases]
    counts = sparse.hstack([bigrams.counts[:, bigram_mask], trigrams.counts[:, trigram_mask]], format="csr")
    return NgramCounts(names, counts)


def _select_frequent_ngrams(
    tokens: Tokens, starts: Array, codes: Array, author_indices: Array, min_authors: int
) -> _FrequentNgrams:
    """Select the n-grams of enough authors. Each occurrence has a position in `starts` and an identifying code."""
    ngram_indices, distinct_codes = pd.factorize(codes)
    shape = (len(tokens.lengths), len(distinct_codes))
    counts = count_pairs(tokens.text_indices[starts], ngram_indices.astype(np.int32), shape)
    is_frequent = count_authors(counts, author_indices) >= min_authors
    new_indices = np.where(is_frequent, np.cumsum(is_frequent) - 1, -1).astype(np.int32)
    index_by_position = np.full(len(tokens.ids), -1, np.int32)
    index_by_position[starts] = new_indices[ngram_indices]
    return _FrequentNgrams(index_by_position, distinct_codes[is_frequent], counts[:, is_frequent])
