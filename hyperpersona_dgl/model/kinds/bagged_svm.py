"""Bagged support-vector machines with an RBF kernel, after Kazameini and colleagues (2020).

An exact SVM stores its support vectors, which are participants' documents. The kernel is therefore approximated by
random Fourier features (Rahimi and Recht, 2007), in which each SVM is one weight vector.
"""

from functools import cache

import numpy as np
from sklearn.svm import SVC, SVR

from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.linear.ridge import LinearSolution, compute_mean_and_std, fit_calibrated_model
from hyperpersona_dgl.utils.arrays import Array

_ESTIMATOR_COUNT = 10  # the description states this number
_MAX_GROUPS_PER_BAG = 3_000  # an SVM takes quadratic time in the number of cases
_FREQUENCY_COUNT = 4_096  # the kernel's error falls with the square root of this, and is then about 0.01

# Keys in model files, which must not change.
_MEAN_KEY = "centre"
_STD_KEY = "spread"
_WEIGHTS_KEY = "weights"
_INTERCEPTS_KEY = "intercepts"


class BaggedSvmModel(Member):
    """The mean of SVMs that are fitted on bootstrap samples of the authors."""

    name = "bagged-svm"
    description = "ten RBF support-vector machines on bootstrap samples of the document vectors"
    needs = "vectors"

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit the SVMs, and calibrate their mean on the out-of-bag scores."""
        vectors = problem.cases.pooled.vectors
        binary = problem.signature.outcomes.binary
        mean, std = compute_mean_and_std(vectors[task.known])
        rng = np.random.default_rng(task.seed)

        def solve_columns(rows: Array, columns: Array) -> LinearSolution:
            features = _compute_fourier_features((vectors[rows] - mean) / std)
            labels = task.labels[np.ix_(rows, columns)]
            return _fit_bagged_svms(features, labels, binary[columns], problem.groups[rows], rng)

        model = fit_calibrated_model(solve_columns, task.labels, binary)
        arrays = {_MEAN_KEY: mean, _STD_KEY: std, _WEIGHTS_KEY: model.weights, _INTERCEPTS_KEY: model.intercepts}
        return Fit(cls(problem.signature, {}, arrays), model.left_out)

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        z_scores = (batch.pooled.vectors - self.arrays[_MEAN_KEY]) / self.arrays[_STD_KEY]
        return _compute_fourier_features(z_scores) @ self.arrays[_WEIGHTS_KEY] + self.arrays[_INTERCEPTS_KEY]


@cache
def _draw_frequencies(width: int) -> Array:
    """Draw the frequencies [width, frequencies] of the kernel exp(-|x - y|^2 / width).

    Model files do not store them. `RandomState` gives the same numbers in every release of NumPy.
    """
    return np.random.RandomState(0).normal(0, np.sqrt(2 / width), (width, _FREQUENCY_COUNT)).astype(np.float32)


def _compute_fourier_features(z_scores: Array) -> Array:
    """Map `z_scores` [cases, width] to features [cases, 2 * frequencies] whose dot products approximate the kernel."""
    angles = z_scores.astype(np.float32) @ _draw_frequencies(z_scores.shape[1])
    return np.hstack([np.cos(angles), np.sin(angles)]) / _FREQUENCY_COUNT**0.5


def _fit_bagged_svms(
    features: Array, labels: Array, binary: Array, groups: Array, rng: np.random.Generator
) -> LinearSolution:
    """Return the SVMs' mean weights, and each row's mean score from the SVMs that were not fitted on it."""
    _, group_indices = np.unique(groups, return_inverse=True)
    group_count = int(group_indices.max()) + 1
    feature_mean = features.mean(axis=0)
    centered = features - feature_mean
    full_kernel = centered @ centered.T if len(labels) <= _MAX_GROUPS_PER_BAG else None

    mean_weights = np.zeros((features.shape[1], len(binary)))
    out_of_bag_sums = np.zeros(labels.shape)
    out_of_bag_counts = np.zeros(len(labels))
    for _ in range(_ESTIMATOR_COUNT):
        sampled_groups = rng.integers(group_count, size=min(group_count, _MAX_GROUPS_PER_BAG))
        sample_weights = np.bincount(sampled_groups, minlength=group_count)[group_indices]
        bag_rows = np.flatnonzero(sample_weights)
        if full_kernel is None:
            kernel = centered[bag_rows] @ centered[bag_rows].T
        else:
            kernel = full_kernel[np.ix_(bag_rows, bag_rows)]
        weights = centered[bag_rows].T @ _fit_dual_weights(kernel, labels[bag_rows], binary, sample_weights[bag_rows])
        mean_weights += weights / _ESTIMATOR_COUNT
        is_out_of_bag = sample_weights == 0
        out_of_bag_sums[is_out_of_bag] += centered[is_out_of_bag] @ weights
        out_of_bag_counts += is_out_of_bag
    return LinearSolution(mean_weights, feature_mean, out_of_bag_sums / np.maximum(out_of_bag_counts, 1)[:, None])


def _fit_dual_weights(kernel: Array, labels: Array, binary: Array, sample_weights: Array) -> Array:
    """Fit one SVM for each column that is not constant, and return the dual weights [rows, columns]."""
    dual_weights = np.zeros(labels.shape, np.float32)
    for column in np.flatnonzero(np.ptp(labels, axis=0) > 0):
        if binary[column]:
            estimator = SVC(kernel="precomputed", class_weight="balanced")
            margin_width = 2  # a classifier's margins lie at -1 and 1, twice as far apart as its labels
        else:
            estimator = SVR(kernel="precomputed")
            margin_width = 1
        estimator.fit(kernel, labels[:, column], sample_weights)
        dual_weights[estimator.support_, column] = estimator.dual_coef_[0] / margin_width
    return dual_weights
