"""Calibration of left-out scores: Platt scaling for binary labels, and linear regression for continuous ones."""

import numpy as np
from scipy.special import expit, logit

from hyperpersona_dgl.utils.arrays import Array

_MAX_NEWTON_STEPS = 50  # the method converges in about ten
_TOLERANCE = 1e-8  # of a step and of the loss; far below the precision of float32 scores
_INTERCEPT_PRIOR_PRECISION = 0.1  # weak: it only keeps the intercept finite when the classes are separable
_MIN_SLOPE = 0.05  # scores that correlate negatively with the labels are shrunk, and never reversed


def calibrate_columns(scores: Array, labels: Array, binary: Array) -> tuple[Array, Array]:
    """Fit an intercept and a slope for each column, so that `intercepts + slopes * scores` are calibrated logits.

    Each column is fitted on the cases that have both a score and a label.

    Parameters
    ----------
    scores : Array of shape [cases, columns]
        Estimates of `label - mean`, each computed without that case's label. NaN marks a missing score.
    labels : Array of shape [cases, columns]
        The labels, as in `Task.labels`. NaN marks a missing label.
    binary : Array of shape [columns]
        Whether each column is binary, as in `problem.signature.outcomes.binary`.

    Returns
    -------
    intercepts : Array of shape [columns]
        The logit of a case whose score is zero.
    slopes : Array of shape [columns]
        The change in the logit for each unit of score. It is always positive.

    Examples
    --------
    >>> scores = np.array([[-1.0], [0.0], [1.0], [np.nan]])
    >>> labels = np.array([[1.0], [2.0], [3.0], [9.0]])
    >>> intercepts, slopes = calibrate_columns(scores, labels, binary=np.array([False]))
    >>> intercepts.round(2).tolist(), slopes.round(2).tolist()
    ([2.0], [1.0])
    """
    is_complete = ~np.isnan(scores + labels)
    coefficients = [
        fit_calibration(scores[row_mask, column], labels[row_mask, column], binary[column])
        for column, row_mask in enumerate(is_complete.T)
    ]
    intercepts, slopes = np.array(coefficients).T
    return intercepts, slopes


def fit_calibration(scores: Array, labels: Array, binary: bool) -> tuple[float, float]:
    """Return the intercept and slope that calibrate `scores` [cases], which estimate `labels - mean`.

    A standard normal prior centers the slope on that of scores which are already calibrated, so that a few dozen
    cases do not determine it alone. scikit-learn's penalty can only shrink toward zero, hence the solvers here.
    """
    base_logit = _compute_base_logit(labels, binary)
    calibrated_slope = 1 / (expit(base_logit) * expit(-base_logit)) if binary else 1.0
    design = np.column_stack([np.ones(len(scores)), scores * calibrated_slope])
    fit_coefficients = _fit_logistic_regression if binary else _fit_linear_regression
    intercept, relative_slope = fit_coefficients(design, labels, base_logit)
    if relative_slope > _MIN_SLOPE:
        return float(intercept), float(relative_slope * calibrated_slope)
    return base_logit, float(_MIN_SLOPE * calibrated_slope)


def _compute_base_logit(labels: Array, binary: bool) -> float:
    """Return the prediction for an uninformative text. Half a pseudo-case of each class keeps it finite."""
    if binary:
        return float(logit((labels.sum() + 0.5) / (len(labels) + 1)))
    return float(labels.mean())


def _fit_linear_regression(design: Array, labels: Array, base_logit: float) -> Array:
    """Return the posterior mode of the intercept and slope. The loss is quadratic, so one Newton step is exact."""
    prior_mean = np.array([base_logit, 1.0])
    prior_precision = np.diag([0.0, 1.0])
    noise_variance = max(labels.var(), 1e-12)
    coefficients = np.array([base_logit, 0.0])
    residuals = labels - design @ coefficients
    gradient = design.T @ residuals / noise_variance - prior_precision @ (coefficients - prior_mean)
    hessian = design.T * (1 / noise_variance) @ design + prior_precision
    return coefficients + np.linalg.solve(hessian, gradient)


def _fit_logistic_regression(design: Array, labels: Array, base_logit: float) -> Array:
    """Return the posterior mode of the intercept and slope, by Newton's method with step halving."""
    prior_mean = np.array([base_logit, 1.0])
    prior_precision = np.diag([_INTERCEPT_PRIOR_PRECISION, 1.0])

    def compute_loss(candidate: Array) -> float:
        logits = design @ candidate
        penalty = (candidate - prior_mean) ** 2 @ prior_precision.diagonal() / 2
        return np.logaddexp(0, logits).sum() - labels @ logits + penalty

    coefficients = np.array([base_logit, 0.0])
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(design @ coefficients)
        gradient = design.T @ (labels - probabilities) - prior_precision @ (coefficients - prior_mean)
        hessian = design.T * (probabilities * (1 - probabilities)) @ design + prior_precision
        step = np.linalg.solve(hessian, gradient)
        # A full step overshoots when one class is rare.
        while compute_loss(coefficients + step) > compute_loss(coefficients) + _TOLERANCE:
            step /= 2
        coefficients += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coefficients
