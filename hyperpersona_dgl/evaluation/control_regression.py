"""Regress targets on control variables, with as much nonlinearity as the training rows support."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from hyperpersona_dgl.model.linear.ridge import RidgeEigenSolver
from hyperpersona_dgl.utils.arrays import Array

# From an exact fit to nearly none. They are multiplied by the number of rows, and features have about unit variance.
_PENALTIES = 10.0 ** np.arange(-7, 2.5, 0.5)
_MAX_STEPS_PER_CONTROL = 100  # one step for each year of age
_MAX_STEP_INTERACTIONS = 400  # enough for age by gender, and still quick to solve
_MIN_STEP_CHI_SQUARED = 10  # the best of many steps reaches it by chance about one time in twenty
_MAX_COLUMNS_FOR_PRODUCTS = 12  # they have 78 products
_MAX_ERROR_RATIO = 0.98  # a more flexible model must cut the left-out squared error by 2%, or noise would select it
_EPSILON = 1e-9  # avoids division by zero for a step or target with no residual variance


class ControlPredictions(NamedTuple):
    """Predictions of the training rows, each with its author left out, and of the test rows: [rows, columns]."""

    left_out: Array
    test: Array


def regress_on_controls(train_design: Array, targets: Array, groups: Array, test_design: Array) -> ControlPredictions:
    """Fit ridge regression, selecting each column's features and penalty by leaving out one author at a time.

    Parameters
    ----------
    train_design : array [training rows, controls]
    targets : array [training rows, columns]
        Centered.
    groups : array [training rows]
        The rows that are left out together.
    test_design : array [test rows, controls]
    """
    train_count, column_count = targets.shape
    left_out = np.zeros(targets.shape)
    test_predictions = np.zeros((len(test_design), column_count))
    best_errors = np.full(column_count, np.inf)
    penalties = _PENALTIES * train_count
    for features in _iter_feature_sets(train_design, test_design, targets):
        train_features, test_features = np.split(features - features[:train_count].mean(axis=0), [train_count])
        solver = RidgeEigenSolver.from_features(train_features)
        candidates = solver.predict_left_out(targets, groups, penalties)  # [penalties, rows, columns]
        errors = ((candidates - targets) ** 2).mean(axis=1)
        penalty_indices = errors.argmin(axis=0)
        is_improved = errors.min(axis=0) < _MAX_ERROR_RATIO * best_errors

        weights = train_features.T @ solver.compute_dual_weights(targets, penalties[penalty_indices])
        best_candidates = candidates[penalty_indices, :, np.arange(column_count)].T
        left_out[:, is_improved] = best_candidates[:, is_improved]
        test_predictions[:, is_improved] = (test_features @ weights)[:, is_improved]
        best_errors[is_improved] = errors.min(axis=0)[is_improved]
    return ControlPredictions(left_out, test_predictions)


def compute_column_scales(values: Array) -> Array:
    """Return each column's standard deviation, or 1 if it is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)


def _iter_feature_sets(train_design: Array, test_design: Array, targets: Array) -> Iterator[Array]:
    """Yield increasingly flexible features [training rows + test rows, features].

    They are linear terms, quadratic terms, step functions, and step functions within groups. A test value outside the
    training range is clipped to it, so that an age of 999 cannot produce an extreme score.
    """
    is_varying = np.ptp(train_design, axis=0) > 0
    if not is_varying.any():
        return
    train_design = train_design[:, is_varying]
    train_count, control_count = train_design.shape
    test_design = test_design[:, is_varying].clip(train_design.min(axis=0), train_design.max(axis=0))
    design = np.vstack([train_design, test_design])
    linear_terms = (design - train_design.mean(axis=0)) / compute_column_scales(train_design)
    yield linear_terms

    numeric_columns = [column for column in range(control_count) if len(np.unique(train_design[:, column])) > 2]
    polynomial_terms = _append_quadratic_terms(linear_terms, numeric_columns)
    yield polynomial_terms

    if not numeric_columns:
        return
    steps = np.hstack([design[:, [column]] > _find_thresholds(train_design[:, column]) for column in numeric_columns])
    significant_steps = _select_significant_steps(linear_terms[:train_count], steps[:train_count], targets)
    if significant_steps.size:
        yield np.hstack([linear_terms, steps[:, significant_steps]])
    yield np.hstack([polynomial_terms, steps])

    indicators = np.delete(linear_terms, numeric_columns, axis=1) > 0
    if 0 < indicators.shape[1] * steps.shape[1] <= _MAX_STEP_INTERACTIONS:
        interactions = [steps & indicator[:, None] for indicator in indicators.T]
        yield np.hstack([polynomial_terms, *interactions, steps])


def _append_quadratic_terms(linear_terms: Array, numeric_columns: list[int]) -> Array:
    """Append all pairwise products or, if there are too many columns, only the squares of `numeric_columns`."""
    column_count = linear_terms.shape[1]
    if column_count <= _MAX_COLUMNS_FOR_PRODUCTS:
        pairs = list(combinations_with_replacement(range(column_count), 2))
    else:
        pairs = [(column, column) for column in numeric_columns]
    products = [linear_terms[:, first] * linear_terms[:, second] / 2 for first, second in pairs]
    return np.column_stack([linear_terms, *products])


def _select_significant_steps(linear_terms: Array, steps: Array, targets: Array) -> Array:
    """Return the index of each target's best step, if it clearly improves on the linear terms.

    Ridge regression on all steps would smooth such a step.
    """
    row_count = len(linear_terms)
    predictors = np.column_stack([np.ones(row_count), linear_terms])
    responses = np.hstack([steps, targets])
    residuals = responses - predictors @ np.linalg.lstsq(predictors, responses)[0]
    step_residuals, target_residuals = np.split(residuals, [steps.shape[1]], axis=1)
    variance_products = np.outer((step_residuals**2).sum(axis=0), (target_residuals**2).sum(axis=0))
    partial_r2 = (step_residuals.T @ target_residuals) ** 2 / (variance_products + _EPSILON)  # [steps, targets]
    is_significant = partial_r2.max(axis=0) * row_count > _MIN_STEP_CHI_SQUARED
    return np.unique(partial_r2.argmax(axis=0)[is_significant])


def _find_thresholds(values: Array) -> Array:
    """Return the midpoints between adjacent distinct values, subsampled evenly if there are many."""
    distinct_values = np.unique(values)
    midpoints = (distinct_values[1:] + distinct_values[:-1]) / 2
    indices = np.linspace(0, len(midpoints) - 1, _MAX_STEPS_PER_CONTROL).round().astype(int)
    return midpoints[np.unique(indices)]
