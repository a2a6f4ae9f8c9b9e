"""Count the categories of a dictionary, or apply a weighted lexicon, in tokenized texts."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hyperpersona_dgl.features.tokenizer import Tokens, count_pairs
from hyperpersona_dgl.utils.arrays import Array, get_segment_positions
from hyperpersona_dgl.utils.sparse import build_group_sum_matrix

# Keys of a serialized dictionary. Stores and model files contain them, so their values must never change.
CATEGORIES_KEY = "categories"
TERMS_KEY = "terms"  # each term is the list [tokens, before, after]
WEIGHTS_KEY = "weights"
INTERCEPTS_KEY = "intercepts"
AGGREGATE_KEY = "aggregate"  # releases up to 0.2.0 wrote neither of these two
ELISIONS_KEY = "splits_elisions"

_NO_TERM = -1


class Term(NamedTuple):
    """The tokens to count, in which `*` matches any letters, and the context that must surround them.

    An integer in `before` or `after` matches any word of the category with that index.
    """

    tokens: tuple[str, ...]
    before: tuple[str | int, ...] = ()
    after: tuple[str | int, ...] = ()

    @property
    def is_single_token(self) -> bool:
        """Whether the term is one token with no context."""
        return len(self.tokens) == 1 and not self.before and not self.after

    @property
    def specificity(self) -> tuple[int, int, bool, int]:
        """The priority among matching terms: most tokens, then most context, no wildcard, and most letters."""
        characters = "".join(self.tokens)
        context_length = len(self.before) + len(self.after)
        return len(self.tokens), context_length, "*" not in characters, len(characters.replace("*", ""))


@dataclass(frozen=True)
class Dictionary:
    """A dictionary of categories, or a weighted lexicon.

    Attributes
    ----------
    categories : list of str
        The names of the categories.
    terms : list of Term
        The terms to match.
    weights : list of list of (int, float)
        For each term, pairs of a category index and a weight.
    intercepts : list of float, optional
        If None, counting follows LIWC: a word counts toward one term only, a phrase counts as all of its words, and
        a score is a percentage of the words. Otherwise this is a weighted lexicon: every occurrence of every term
        adds its weight, the sum is divided by the number of words, and the category's intercept is added.
    aggregate : {"rate", "mean"}
        With "mean", a weighted lexicon's sum is divided by the number of matches that have a weight in the category.
    splits_elisions : bool
        Whether the terms were tokenized with `split_elision`, as the texts then must be.
    """

    categories: list[str]
    terms: list[Term]
    weights: list[list[tuple[int, float]]]
    intercepts: list[float] | None = None
    aggregate: Literal["rate", "mean"] = "rate"
    splits_elisions: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable form that stores and model files contain."""
        return {
            CATEGORIES_KEY: self.categories,
            TERMS_KEY: [[term.tokens, term.before, term.after] for term in self.terms],
            WEIGHTS_KEY: self.weights,
            INTERCEPTS_KEY: self.intercepts,
            AGGREGATE_KEY: self.aggregate,
            ELISIONS_KEY: self.splits_elisions,
        }

    @classmethod
    def from_dict(cls, serialized: dict[str, Any]) -> Dictionary:
        """Rebuild a dictionary from the result of `to_dict`."""
        terms = [
            Term(tokens=tuple(tokens), before=tuple(before), after=tuple(after))
            for tokens, before, after in serialized[TERMS_KEY]
        ]
        return cls(
            categories=serialized[CATEGORIES_KEY],
            terms=terms,
            weights=serialized[WEIGHTS_KEY],
            intercepts=serialized[INTERCEPTS_KEY],
            aggregate=serialized.get(AGGREGATE_KEY, "rate"),
            splits_elisions=serialized.get(ELISIONS_KEY, False),
        )

    def count_words(self, tokens: Tokens) -> Array:
        """Return the number of words in each text, as this dictionary separates them."""
        return self._retokenize(tokens).word_counts

    def compute_scores(self, tokens: Tokens, group_indices: Array | None = None) -> Array:
        """Return the scores, of shape (texts, categories). A text without words, or a mean without matches, has NaN.

        With `group_indices`, of shape (texts,), return each group's scores, as if its texts were one.
        """
        term_counts = self._count_terms(tokens)
        word_counts = self.count_words(tokens)
        if group_indices is not None:
            pooling = build_group_sum_matrix(group_indices)
            term_counts = pooling @ term_counts
            word_counts = pooling @ word_counts
        weight_matrix = _build_weight_matrix(self)
        denominators = word_counts[:, None]
        if self.aggregate == "mean":
            denominators = (term_counts @ _mark_entries(weight_matrix)).toarray()
        rates = (term_counts @ weight_matrix).toarray() / np.where(denominators > 0, denominators, np.nan)
        if self.intercepts is None:
            return 100 * rates
        return rates + self.intercepts

    def sum_weights(self, tokens: Tokens) -> sparse.csr_array:
        """Return the total weight of the matched terms, of shape (texts, categories)."""
        return self._count_terms(tokens) @ _build_weight_matrix(self)

    def count_matches(self, tokens: Tokens) -> sparse.csr_array:
        """Return the number of matches that have a weight, even one of zero, of shape (texts, categories)."""
        return self._count_terms(tokens) @ _mark_entries(_build_weight_matrix(self))

    def _retokenize(self, tokens: Tokens) -> Tokens:
        return tokens.with_split_elisions if self.splits_elisions else tokens

    def _count_terms(self, tokens: Tokens) -> sparse.csr_array:
        """Return the number of matches of each term, of shape (texts, terms)."""
        tokens = self._retokenize(tokens)
        matcher = _TermMatcher(self, tokens)
        phrase_matches = matcher.match_phrases()
        if self.intercepts is None:
            matches = matcher.match_exclusively(phrase_matches)
        else:
            matches = matcher.match_cumulatively(phrase_matches)
        shape = (len(tokens.lengths), len(self.terms))
        return count_pairs(tokens.text_indices[matches.positions], matches.term_indices, shape)


class _Matches(NamedTuple):
    """Token positions, and the term that matches at each. Both have shape (matches,)."""

    positions: Array
    term_indices: Array


class _TermMatcher:
    """Match a dictionary's terms against tokenized texts."""

    def __init__(self, dictionary: Dictionary, tokens: Tokens) -> None:
        self.terms = dictionary.terms
        self.tokens = tokens
        self.arrow_vocabulary = pa.array(tokens.vocabulary, pa.string())
        self.dictionary = dictionary
        self.find_token_ids = cache(self._find_token_ids)
        self.terms_by_priority = sorted(
            range(len(self.terms)), key=lambda term_index: self.terms[term_index].specificity, reverse=True
        )
        # The single-token term that each vocabulary entry counts as. The term of highest priority is written last.
        self.term_by_token_id = np.full(len(tokens.vocabulary), _NO_TERM, np.int32)
        for term_index in reversed(self.terms_by_priority):
            term = self.terms[term_index]
            if term.is_single_token:
                self.term_by_token_id[self.find_token_ids(term.tokens[0])] = term_index

    def _find_token_ids(self, pattern: str | int) -> Array:
        """Return the vocabulary indices that match a token with wildcards, or that belong to a category."""
        if isinstance(pattern, int):
            category_terms = _build_weight_matrix(self.dictionary)[:, [pattern]].nonzero()[0]
            return np.flatnonzero(np.isin(self.term_by_token_id, category_terms))
        literals = ["*"] if pattern == "*" else pattern.split("*")
        prefix, *later_literals = literals
        upper_bound = prefix + ("\U0010ffff" if later_literals else "\0")
        start = bisect_left(self.tokens.vocabulary, prefix)
        stop = bisect_left(self.tokens.vocabulary, upper_bound)
        if not any(later_literals):
            return np.arange(start, stop)
        expression = "^" + ".*".join(map(re.escape, literals)) + "$"  # Arrow's regex engine takes linear time
        return start + np.flatnonzero(pc.match_substring_regex(self.arrow_vocabulary[start:stop], expression))

    def match_phrases(self) -> _Matches:
        """Find where each term of several tokens, or with a context, starts. Terms of higher priority come first."""
        positions = [np.zeros(0, np.int64)]
        term_indices = [np.zeros(0, np.int64)]
        phrase_terms = [index for index in self.terms_by_priority if not self.terms[index].is_single_token]
        if phrase_terms:
            index = _InvertedIndex(self.tokens)
            for term_index in phrase_terms:
                term = self.terms[term_index]
                slots = [self.find_token_ids(pattern) for pattern in (*term.before, *term.tokens, *term.after)]
                starts = index.find_sequence(slots)
                positions.append(starts + len(term.before))
                term_indices.append(np.full(len(starts), term_index))
        return _Matches(np.concatenate(positions), np.concatenate(term_indices))

    def match_cumulatively(self, phrase_matches: _Matches) -> _Matches:
        """Return the single-token matches together with every phrase match, as a weighted lexicon counts them."""
        term_by_position = self.term_by_token_id[self.tokens.ids]
        positions = np.flatnonzero(term_by_position != _NO_TERM)
        return _Matches(
            np.append(positions, phrase_matches.positions),
            np.append(term_by_position[positions], phrase_matches.term_indices),
        )

    def match_exclusively(self, phrase_matches: _Matches) -> _Matches:
        """Assign each word to at most one term, as LIWC does. A phrase takes all of its words."""
        term_by_position = self.term_by_token_id[self.tokens.ids]
        for span, term_index in self._iter_disjoint_spans(phrase_matches):
            is_word = self.tokens.is_word[self.tokens.ids[span]]
            term_by_position[span] = np.where(is_word, term_index, _NO_TERM)
            if not is_word.any():  # a term without words, such as an emoticon, counts once
                term_by_position[span.start] = term_index
        positions = np.flatnonzero(term_by_position != _NO_TERM)
        return _Matches(positions, term_by_position[positions])

    def _iter_disjoint_spans(self, matches: _Matches) -> Iterator[tuple[slice, int]]:
        """Yield, from left to right, the span and term of the first match that overlaps no earlier one."""
        order = np.argsort(matches.positions, kind="stable")
        stop = 0
        for start, term_index in zip(
            matches.positions[order].tolist(), matches.term_indices[order].tolist(), strict=True
        ):
            if start >= stop:
                stop = start + len(self.terms[term_index].tokens)
                yield slice(start, stop), term_index


class _InvertedIndex:
    """The positions at which each vocabulary entry occurs."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.positions = np.argsort(tokens.ids)
        self.frequencies = np.bincount(tokens.ids, minlength=len(tokens.vocabulary))
        self.offsets = np.cumsum(self.frequencies) - self.frequencies

    def find_sequence(self, slots: list[Array]) -> Array:
        """Return the start of each token sequence, within one text, whose i-th id is in `slots[i]`."""
        ids = self.tokens.ids
        text_indices = self.tokens.text_indices
        rarest_slot = min(range(len(slots)), key=lambda slot: self.frequencies[slots[slot]].sum())
        rarest_ids = slots[rarest_slot]
        frequencies = self.frequencies[rarest_ids]
        entries = np.repeat(self.offsets[rarest_ids], frequencies) + get_segment_positions(frequencies)
        starts = self.positions[entries] - rarest_slot
        starts = starts[(starts >= 0) & (starts + len(slots) <= len(ids))]
        starts = starts[text_indices[starts] == text_indices[starts + len(slots) - 1]]
        for offset, allowed_ids in enumerate(slots):
            starts = starts[np.isin(ids[starts + offset], allowed_ids)]
        return starts


def _build_weight_matrix(dictionary: Dictionary) -> sparse.csr_array:
    """Return the weights as a matrix of shape (terms, categories)."""
    entries = [
        (term_index, category_index, weight)
        for term_index, pairs in enumerate(dictionary.weights)
        for category_index, weight in pairs
    ]
    rows, columns, weights = np.array(entries).reshape(-1, 3).T
    shape = (len(dictionary.terms), len(dictionary.categories))
    return sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), shape=shape)


def _mark_entries(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return a matrix with 1 for each stored entry of `matrix`, including its explicit zeros."""
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)
