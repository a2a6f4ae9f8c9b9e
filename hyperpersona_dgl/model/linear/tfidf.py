"""TF-IDF of unigrams and bigrams, and ridge regression on those sparse features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import KernelCenterer, normalize

from hyperpersona_dgl.model.interface import Member, Problem
from hyperpersona_dgl.model.linear.ridge import LinearSolution, RidgeEigenSolver, Solver
from hyperpersona_dgl.utils.arrays import Array

MIN_AUTHORS_PER_TERM = 3  # a shared model must not contain a name or phrase that identifies one participant
MAX_TERMS = 200_000  # rarer terms add size and no accuracy
_MAX_EXACT_CASES = 5_000  # the exact solution takes cubic time in the number of cases
_SVD_COMPONENT_COUNT = 400  # the rank of the approximation for more cases than that
_CJK_CHARACTERS = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, where each character counts as a word
_VECTORIZER_OPTIONS = {
    "ngram_range": (1, 2),
    "token_pattern": rf"[{_CJK_CHARACTERS}]|[^\W{_CJK_CHARACTERS}]+",
    "dtype": np.float32,
}

# Keys in model files, which must not change.
_TERMS_KEY = "terms"
_IDF_KEY = "idf"

type SparseMatrix = Any  # SciPy has no type annotations


@dataclass(frozen=True)
class Vocabulary:
    """A list of `terms`, and the inverse document frequency `idf` [terms] of each."""

    terms: list[str]
    idf: Array

    @classmethod
    def from_member(cls, member: Member) -> Vocabulary:
        """Read the vocabulary that `to_header` and `to_arrays` stored in a member."""
        return cls(member.header[_TERMS_KEY], member.arrays[_IDF_KEY])

    def to_header(self) -> dict[str, Any]:
        """Return the entries for `Member.header`."""
        return {_TERMS_KEY: self.terms}

    def to_arrays(self) -> dict[str, Array]:
        """Return the entries for `Member.arrays`."""
        return {_IDF_KEY: self.idf}

    def transform_texts(self, texts: Sequence[str]) -> SparseMatrix:
        """Return the TF-IDF matrix [texts, terms]."""
        if not self.terms:
            return sparse.csr_array((len(texts), 0), dtype=np.float32)
        counts = CountVectorizer(vocabulary=self.terms, **_VECTORIZER_OPTIONS).transform(texts)
        return self.transform_counts(counts)

    def transform_counts(self, counts: SparseMatrix) -> SparseMatrix:
        """Return (1 + log(count)) * idf for `counts` [texts, terms], with each row scaled to unit length."""
        weights = sparse.csr_array(counts, copy=True)
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        return normalize(weights) if self.terms else weights


def fit_vocabulary(
    problem: Problem, rows: Array, max_terms: int, *, include_bigrams: bool = True
) -> tuple[Vocabulary, SparseMatrix]:
    """Select the `max_terms` terms that the most authors of `rows` use.

    Returns
    -------
    vocabulary : Vocabulary
        The terms, with their frequencies in `rows`.
    tfidf : sparse matrix of shape [cases, terms]
        The TF-IDF of all cases of `problem`.
    """
    terms, counts = problem.shared(count_terms)
    occurrences = counts[rows] > 0
    authorship = sparse.csr_array((np.ones(len(rows)), (problem.groups[rows], np.arange(len(rows)))))
    author_counts = np.bincount((authorship @ occurrences).indices, minlength=len(terms))
    is_eligible = author_counts >= MIN_AUTHORS_PER_TERM
    if not include_bigrams:
        is_eligible &= np.strings.find(terms, " ") < 0
    eligible_indices = np.flatnonzero(is_eligible)
    ranking = np.argsort(-author_counts[eligible_indices], kind="stable")
    term_indices = np.sort(eligible_indices[ranking[:max_terms]])

    document_frequencies = np.bincount(occurrences.indices, minlength=len(terms))[term_indices]
    idf = np.log((1 + len(rows)) / (1 + document_frequencies)).astype(np.float32) + 1
    vocabulary = Vocabulary(terms[term_indices].tolist(), idf)
    return vocabulary, vocabulary.transform_counts(counts[:, term_indices])


def count_terms(problem: Problem) -> tuple[Array, SparseMatrix]:
    """Return every term that a fold could select, and the count matrix [cases, terms]."""
    vectorizer = CountVectorizer(min_df=MIN_AUTHORS_PER_TERM, **_VECTORIZER_OPTIONS)
    try:
        counts = vectorizer.fit_transform(problem.cases.texts)
    except ValueError:  # no term occurs in enough cases
        return np.zeros(0, "T"), sparse.csr_array((len(problem.cases), 0), dtype=np.float32)
    return vectorizer.get_feature_names_out().astype("T"), sparse.csr_array(counts)


def make_sparse_ridge_solver(features: SparseMatrix, labels: Array, groups: Array) -> Solver:
    """Return a ridge solver for sparse `features` [cases, terms], which it centers without making them dense."""

    def solve_columns(rows: Array, columns: Array) -> LinearSolution:
        train_features = features[rows]
        targets = labels[np.ix_(rows, columns)]
        if len(rows) > _MAX_EXACT_CASES and train_features.shape[1] > _SVD_COMPONENT_COUNT:
            basis = TruncatedSVD(_SVD_COMPONENT_COUNT, n_iter=2, random_state=0).fit(train_features).components_.T
            components = (train_features @ basis).astype(float)
            components -= components.mean(axis=0)
            dual_weights, left_out = RidgeEigenSolver.from_features(components).solve(targets, groups[rows])
            weights = basis @ (components.T @ dual_weights)
        else:
            gram = KernelCenterer().fit_transform((train_features @ train_features.T).toarray().astype(float))
            dual_weights, left_out = RidgeEigenSolver.from_gram(gram).solve(targets, groups[rows])
            weights = train_features.T @ (dual_weights - dual_weights.mean(axis=0))
        return LinearSolution(weights, train_features.mean(axis=0), left_out)

    return solve_columns
