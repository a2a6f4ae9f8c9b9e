"""Ridge regression in closed form, with the penalty evaluated by leave-one-group-out cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hyperpersona_dgl.model.calibration import calibrate_columns
from hyperpersona_dgl.utils.arrays import Array

# Multiples of the features' total variance, from a nearly exact fit to a nearly constant one.
_RELATIVE_PENALTIES = 2.0 ** np.arange(-7, 8.5, 0.5)
# The normal prior on the base-2 logarithm of the relative penalty. A penalty of 4 is optimal where the features can
# explain a fifth of the labels' variance, which is typical of language.
_LOG_PENALTY_PRIOR_MEAN = 2.0
_LOG_PENALTY_PRIOR_STD = 1.5
# Left-out errors share their training rows, so they carry less evidence than independent errors would.
_LIKELIHOOD_EXPONENT = 0.5


class LinearSolution(NamedTuple):
    """An uncalibrated linear model of some columns.

    Attributes
    ----------
    weights : Array of shape [features, columns]
        The coefficients of the centered features.
    feature_mean : Array of shape [features]
        The mean that the features were centered by.
    left_out : Array of shape [rows, columns]
        Each row's estimate of `label - mean`, computed without its group.
    """

    weights: Array
    feature_mean: Array
    left_out: Array


class CalibratedLinearModel(NamedTuple):
    """A linear model whose logits are `features @ weights + intercepts`.

    Attributes
    ----------
    weights : Array of shape [features, columns]
        The coefficients.
    intercepts : Array of shape [columns]
        The intercepts.
    left_out : Array of shape [cases, columns]
        Each labeled case's logit, computed without its group, and NaN for the other cases.
    """

    weights: Array
    intercepts: Array
    left_out: Array


# Fits the given columns on the given rows, which have a label in every one of those columns.
type Solver = Callable[[Array, Array], LinearSolution]


@dataclass(frozen=True)
class RidgeEigenSolver:
    """The eigendecomposition of the Gram matrix of centered features, which solves ridge for every penalty at once.

    Attributes
    ----------
    eigenvectors : Array of shape [rows, rank]
        The left singular vectors of the features.
    eigenvalues : Array of shape [rank]
        The squared singular values, in ascending order.
    """

    eigenvectors: Array
    eigenvalues: Array

    @classmethod
    def from_gram(cls, gram: Array) -> RidgeEigenSolver:
        """Decompose a centered Gram matrix, and drop the eigenvalues that are within rounding error of zero."""
        eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(float))
        keep_mask = eigenvalues > eigenvalues[-1] * 10 * np.finfo(gram.dtype).eps
        return cls(eigenvectors[:, keep_mask], eigenvalues[keep_mask])

    @classmethod
    def from_features(cls, features: Array) -> RidgeEigenSolver:
        """Decompose centered `features` [rows, features], through the smaller of their two Gram matrices."""
        row_count, feature_count = features.shape
        if row_count <= feature_count:
            return cls.from_gram(features @ features.T)
        transposed = cls.from_gram(features.T @ features)
        projection = (transposed.eigenvectors / np.sqrt(transposed.eigenvalues)).astype(features.dtype)
        return cls(features @ projection, transposed.eigenvalues)

    def predict_left_out(self, targets: Array, groups: Array, penalties: Array) -> Array:
        """Predict each row from a model that is fitted without the row's group.

        With the hat matrix H, the errors of a left-out group g are (I - H_gg)^-1 times its in-sample residuals.

        Parameters
        ----------
        targets : Array of shape [rows, columns]
            The labels.
        groups : Array of shape [rows]
            Rows with the same value are left out together.
        penalties : Array of shape [penalties]
            The ridge penalties to evaluate.

        Returns
        -------
        Array of shape [penalties, rows, columns]
            Each prediction minus the mean target of the other groups.
        """
        row_count = len(targets)
        shrinkage = self.eigenvalues / (self.eigenvalues + penalties[:, None])  # [penalties, rank]
        centered = _center_columns(targets)
        residuals = centered - self.eigenvectors @ (shrinkage[:, :, None] * (self.eigenvectors.T @ centered))

        # Treat every row as a group of one, and then correct the larger groups, all of one size at a time.
        residual_fractions = 1 - 1 / row_count - shrinkage @ (self.eigenvectors**2).T  # the diagonal of I - H
        errors = residuals / np.maximum(residual_fractions, 1e-9)[:, :, None]
        mean_of_others = -centered / max(row_count - 1, 1)
        _, group_indices, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
        sorted_rows = np.argsort(group_indices, kind="stable")
        for group_size in np.unique(group_sizes[group_sizes > 1]):
            has_size = group_sizes[group_indices[sorted_rows]] == group_size
            rows = sorted_rows[has_size].reshape(-1, group_size)  # [groups, group_size]
            group_vectors = self.eigenvectors[rows]
            identity = np.eye(group_size) * (1 + 1e-9)
            for penalty_index, factors in enumerate(shrinkage):
                hat_blocks = (group_vectors * factors) @ group_vectors.mT + 1 / row_count
                errors[penalty_index, rows] = np.linalg.solve(identity - hat_blocks, residuals[penalty_index, rows])
            mean_of_others[rows] = -centered[rows].sum(axis=1, keepdims=True) / max(row_count - group_size, 1)
        # The mean of the other groups is anticorrelated with the row's label, which is no error of the features.
        return centered - errors - mean_of_others

    def compute_dual_weights(self, targets: Array, penalties: Array) -> Array:
        """Return the weights [rows, columns] of the training rows, for one penalty for each column."""
        projected = self.eigenvectors.T @ _center_columns(targets)
        return self.eigenvectors @ (projected / (self.eigenvalues[:, None] + penalties))

    def solve(self, targets: Array, groups: Array) -> tuple[Array, Array]:
        """Return the dual weights and the left-out predictions, both [rows, columns], at each column's best penalty."""
        penalties = _RELATIVE_PENALTIES * self.eigenvalues.sum() / len(targets)
        predictions = self.predict_left_out(targets, groups, penalties)
        mean_squared_errors = ((predictions - _center_columns(targets)) ** 2).mean(axis=1)
        best_indices = mean_squared_errors.argmin(axis=0)
        best_predictions = predictions[best_indices, :, np.arange(len(best_indices))].T
        return self.compute_dual_weights(targets, penalties[best_indices]), best_predictions


def fit_averaged_ridge(
    features: Array, feature_scales: Sequence[Array], targets: Array, groups: Array
) -> tuple[Array, Array]:
    """Average ridge regressions over a grid of penalties and several scalings of the features.

    Each regression is weighted by the likelihood of its left-out errors times the prior of its penalty. In a small
    study, selecting the best one would fit noise; in a large study, the best one gets all the weight.

    Parameters
    ----------
    features : Array of shape [rows, features]
        The centered features.
    feature_scales : sequence of Array of shape [features]
        The candidate scalings. A scale of zero excludes a feature.
    targets : Array of shape [rows, columns]
        The labels.
    groups : Array of shape [rows]
        Rows with the same value are left out together.

    Returns
    -------
    weights : Array of shape [features, columns]
        The coefficients of the unscaled features.
    left_out : Array of shape [rows, columns]
        The left-out estimates of `target - mean`.
    """
    relative_penalties = _RELATIVE_PENALTIES[::2]
    centered = _center_columns(targets)
    solvers = [RidgeEigenSolver.from_features(features[:, scale > 0] * scale[scale > 0]) for scale in feature_scales]
    penalty_grids = [relative_penalties * solver.eigenvalues.sum() / len(targets) for solver in solvers]
    predictions = np.array(
        [solver.predict_left_out(targets, groups, grid) for solver, grid in zip(solvers, penalty_grids, strict=True)]
    )
    mean_squared_errors = ((predictions - centered) ** 2).mean(axis=2)  # [scalings, penalties, columns]
    prior_z_scores = (np.log2(relative_penalties) - _LOG_PENALTY_PRIOR_MEAN) / _LOG_PENALTY_PRIOR_STD
    log_prior = -(prior_z_scores**2)[:, None] / 2
    log_likelihoods = -len(targets) / 2 * np.log(mean_squared_errors + 1e-12)
    posterior = softmax(log_prior + _LIKELIHOOD_EXPONENT * log_likelihoods, axis=(0, 1))

    weights = np.zeros((features.shape[1], targets.shape[1]))
    for index, solver in enumerate(solvers):
        inverse_eigenvalues = (1 / (solver.eigenvalues[:, None] + penalty_grids[index])) @ posterior[index]
        dual_weights = solver.eigenvectors @ (inverse_eigenvalues * (solver.eigenvectors.T @ centered))
        weights += features.T @ dual_weights * feature_scales[index][:, None] ** 2
    return weights, (predictions * posterior[:, :, None]).sum(axis=(0, 1))


def group_columns_by_labeled_rows(labels: Array) -> list[tuple[Array, Array]]:
    """Return `(rows, columns)` for each set of columns of `labels` that are not NaN in exactly the same rows."""
    row_masks, mask_indices = np.unique(~np.isnan(labels.T), axis=0, return_inverse=True)
    return [(np.flatnonzero(mask), np.flatnonzero(mask_indices == index)) for index, mask in enumerate(row_masks)]


def compute_mean_and_std(vectors: Array) -> tuple[Array, Array]:
    """Return the mean and the (strictly positive) standard deviation of each column of `vectors`."""
    return vectors.mean(axis=0, dtype=float), np.maximum(vectors.std(axis=0, dtype=float), 1e-6)


def fit_calibrated_model(solver: Solver, labels: Array, binary: Array) -> CalibratedLinearModel:
    """Fit every column of `labels` [cases, columns] with `solver`, and calibrate it on its left-out estimates."""
    column_count = labels.shape[1]
    weights_by_column: dict[int, Array] = {}
    offsets = np.zeros(column_count)
    left_out = np.full(labels.shape, np.nan)
    for rows, columns in group_columns_by_labeled_rows(labels):
        solution = solver(rows, columns)
        weights_by_column |= dict(zip(columns, solution.weights.T, strict=True))
        offsets[columns] = -solution.feature_mean @ solution.weights
        left_out[np.ix_(rows, columns)] = solution.left_out
    intercepts, slopes = calibrate_columns(left_out, labels, binary)
    weights = np.column_stack([weights_by_column[column] for column in range(column_count)])
    return CalibratedLinearModel(weights * slopes, intercepts + slopes * offsets, intercepts + slopes * left_out)


def make_standardized_ridge_solver(features: Array, labels: Array, groups: Array) -> Solver:
    """Return a solver that fits ridge on the z-scores of `features` [cases, features], at the best penalty."""

    def solve_columns(rows: Array, columns: Array) -> LinearSolution:
        mean, std = compute_mean_and_std(features[rows])
        z_scores = (features[rows] - mean) / std
        targets = labels[np.ix_(rows, columns)]
        dual_weights, left_out = RidgeEigenSolver.from_features(z_scores).solve(targets, groups[rows])
        return LinearSolution(z_scores.T @ dual_weights / std[:, None], mean, left_out)

    return solve_columns


def _center_columns(values: Array) -> Array:
    return values - values.mean(axis=0)
