"""A linear model on the principal components of a dictionary's categories, after Tighe and colleagues (2016)."""

from functools import cached_property

import numpy as np

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.features.lexicon import Dictionary
from hyperpersona_dgl.features.tokenizer import tokenize_texts
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.linear.ridge import (
    LinearSolution,
    RidgeEigenSolver,
    compute_mean_and_std,
    fit_calibrated_model,
)
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

_EXPLAINED_VARIANCE = 0.95  # of the principal components that are kept; the conventional cutoff
_MAX_Z_SCORE = 5  # one word of a rare category is a large fraction of a short text

# Keys in model files, which must not change.
DICTIONARY_KEY = "dictionary"
_MEAN_KEY = "centre"
_STD_KEY = "spread"
_WEIGHTS_KEY = "weights"
_INTERCEPTS_KEY = "intercepts"


class DictionaryModel(Member):
    """Ridge regression on the principal components of the category scores and the log word count."""

    name = "dictionary"
    description = "ridge regression on the principal components of a dictionary's categories and the text's length"
    needs = "text"

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Check that there is a dictionary, and score every case with it."""
        problem.shared(_compute_problem_features)

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit and calibrate ridge regression on the leading principal components."""
        features = problem.shared(_compute_problem_features)
        mean, std = compute_mean_and_std(features[task.known])
        z_scores = _compute_clipped_z_scores(features, mean, std)

        def solve_columns(rows: Array, columns: Array) -> LinearSolution:
            z_score_mean = z_scores[rows].mean(axis=0)
            centered = z_scores[rows] - z_score_mean
            solver = _select_leading_components(RidgeEigenSolver.from_features(centered))
            dual_weights, left_out = solver.solve(task.labels[np.ix_(rows, columns)], problem.groups[rows])
            return LinearSolution(centered.T @ dual_weights, z_score_mean, left_out)

        model = fit_calibrated_model(solve_columns, task.labels, problem.signature.outcomes.binary)
        assert problem.settings.dictionary is not None
        header = {DICTIONARY_KEY: problem.settings.dictionary.to_dict()}
        arrays = {_MEAN_KEY: mean, _STD_KEY: std, _WEIGHTS_KEY: model.weights, _INTERCEPTS_KEY: model.intercepts}
        return Fit(cls(problem.signature, header, arrays), model.left_out)

    @cached_property
    def dictionary(self) -> Dictionary:
        """The dictionary that the member was fitted with."""
        return Dictionary.from_dict(self.header[DICTIONARY_KEY])

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        features = _compute_features(self.dictionary, batch)
        z_scores = _compute_clipped_z_scores(features, self.arrays[_MEAN_KEY], self.arrays[_STD_KEY])
        return z_scores @ self.arrays[_WEIGHTS_KEY] + self.arrays[_INTERCEPTS_KEY]


def _compute_problem_features(problem: Problem) -> Array:
    if problem.settings.dictionary is None:
        raise OptionError(
            f"The dictionary model needs {format_option('dictionary', 'FILE')}, such as your own copy of LIWC's."
        )
    return _compute_features(problem.settings.dictionary, problem.cases)


def _compute_features(dictionary: Dictionary, batch: Batch) -> Array:
    """Return the category scores and the log word count [cases, categories + 1]. LIWC also reports the word count."""
    category_scores = np.nan_to_num(dictionary.compute_scores(tokenize_texts(batch.texts)))
    return np.column_stack([category_scores, np.log1p(batch.pooled.n_words)])


def _compute_clipped_z_scores(features: Array, mean: Array, std: Array) -> Array:
    return np.clip((features - mean) / std, -_MAX_Z_SCORE, _MAX_Z_SCORE)


def _select_leading_components(solver: RidgeEigenSolver) -> RidgeEigenSolver:
    """Drop the smallest components, which come first, while the rest retain `_EXPLAINED_VARIANCE`."""
    keep_mask = np.cumsum(solver.eigenvalues) >= (1 - _EXPLAINED_VARIANCE) * solver.eigenvalues.sum()
    return RidgeEigenSolver(solver.eigenvectors[:, keep_mask], solver.eigenvalues[keep_mask])
