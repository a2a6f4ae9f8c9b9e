"""Ridge regression on the TF-IDF of unigrams and bigrams."""

import numpy as np

from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.linear.ridge import fit_calibrated_model
from hyperpersona_dgl.model.linear.tfidf import (
    MAX_TERMS,
    Vocabulary,
    count_terms,
    fit_vocabulary,
    make_sparse_ridge_solver,
)
from hyperpersona_dgl.utils.arrays import Array

# Keys in model files, which must not change.
_WEIGHTS_KEY = "weights"
_INTERCEPTS_KEY = "intercepts"


class TfidfModel(Member):
    """Ridge regression on the TF-IDF of the terms that several training authors use."""

    name = "tfidf"
    description = "ridge regression on the TF-IDF of words and pairs of words"
    needs = "text"
    holds_words = True

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Count the terms of every case."""
        problem.shared(count_terms)

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Select a vocabulary, and fit and calibrate ridge regression on it."""
        vocabulary, tfidf = fit_vocabulary(problem, task.known, MAX_TERMS)
        solver = make_sparse_ridge_solver(tfidf, task.labels, problem.groups)
        model = fit_calibrated_model(solver, task.labels, problem.signature.outcomes.binary)
        arrays = {_WEIGHTS_KEY: model.weights.astype(np.float32), _INTERCEPTS_KEY: model.intercepts}
        return Fit(cls(problem.signature, vocabulary.to_header(), vocabulary.to_arrays() | arrays), model.left_out)

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        tfidf = Vocabulary.from_member(self).transform_texts(batch.texts)
        return tfidf @ self.arrays[_WEIGHTS_KEY] + self.arrays[_INTERCEPTS_KEY]
