"""Estimate a label's share of a finite population by prediction-powered inference.

The estimator is the regression estimator of survey sampling, known as PPI++ when the covariate is a model's score::

    prevalence = mean(labels) + slope * (mean(all scores) - mean(scores of the labeled sample))

It needs no assumption about the model. Scores that are unrelated to the labels get a slope near 0, which leaves the
sample's own share.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hyperpersona_dgl.utils.arrays import Array

MIN_SAMPLE_SIZE = 10  # fewer labels do not determine the slope and the residual variance
# A small sample can lack a model's rare errors, so one maximal error is added to the residual sum of squares.
_PRIOR_SQUARED_ERROR = 1.0
_MAX_SLOPE = 2.0  # calibrated scores have a slope of 1, and a much greater one extrapolates from noise


class Prevalence(NamedTuple):
    """A share and its 95% interval."""

    value: float
    low: float
    high: float


def estimate_prevalence(labels: Array, scores: Array) -> Prevalence:
    """Estimate the share of all units that have the label 1.

    Parameters
    ----------
    labels : array [units]
        0 or 1 for a simple random sample of at least `MIN_SAMPLE_SIZE` units, and NaN for the others.
    scores : array [units]
        Each unit's probability, from a model that was not fitted on that unit's label. NaN marks a missing score.

    Returns
    -------
    Prevalence
        The interval is Wilson's, at the sample size that would give the same variance without a model.
    """
    is_sampled = ~np.isnan(labels)
    sample_labels = labels[is_sampled]
    sample_size = len(sample_labels)
    sample_share = float(sample_labels.mean())
    if is_sampled.all():
        return Prevalence(sample_share, sample_share, sample_share)

    has_score = ~np.isnan(scores)
    scores = np.where(has_score, scores, scores[has_score].mean() if has_score.any() else 0)
    label_deviations = sample_labels - sample_share
    score_deviations = scores[is_sampled] - scores[is_sampled].mean()
    slope = np.clip(
        label_deviations @ score_deviations / max(float(score_deviations @ score_deviations), 1e-12), 0, _MAX_SLOPE
    )
    value = float(np.clip(sample_share + slope * (scores.mean() - scores[is_sampled].mean()), 0, 1))

    residual_squares = float(np.sum((label_deviations - slope * score_deviations) ** 2)) + _PRIOR_SQUARED_ERROR
    variance_ratio = residual_squares / max(float(label_deviations @ label_deviations), residual_squares)
    effective_size = sample_size / variance_ratio / (1 - is_sampled.mean())
    return Prevalence(value, *_compute_wilson_interval(value, effective_size, stdtrit(sample_size - 2, 0.975)))


def _compute_wilson_interval(share: float, size: float, critical_value: float) -> tuple[float, float]:
    pseudo_count = critical_value**2
    center = (size * share + pseudo_count / 2) / (size + pseudo_count)
    half_width = critical_value * np.sqrt(size * share * (1 - share) + pseudo_count / 4) / (size + pseudo_count)
    return float(np.clip(center - half_width, 0, share)), float(np.clip(center + half_width, share, 1))
