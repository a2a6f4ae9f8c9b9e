"""Test cross-validated scores against chance, and apply Holm's correction.

Pooled out-of-fold scores are biased, because leaving a fold out moves the training mean away from that fold. So
labels and scores are compared only within folds. The null variance is that of permuting authors within folds, in
closed form, and is doubled because each fold's labels also affect the other folds' scores. No model is refitted.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtri, stdtr

from hyperpersona_dgl.stats.bootstrap import CROSS_VALIDATION_VARIANCE_FACTOR
from hyperpersona_dgl.utils.arrays import Array

_TOLERANCE = 1e-12  # a difference below this share of the largest value is rounding error


class _TStatistic(NamedTuple):
    """Student's t with its degrees of freedom."""

    value: float
    degrees_of_freedom: float


def compute_chance_p_value(labels: Array, scores: Array, groups: Array, folds: Array | None) -> float:
    """Test the null hypothesis that scores are unrelated to labels, against a positive association.

    The repeats' statistics are averaged, and their mean cannot vary more than one of them does.

    Parameters
    ----------
    labels : array [units, columns]
        One outcome's labels, with NaN where missing.
    scores : array [repeats, units, columns]
        NaN where a unit was not tested.
    groups : array [units]
        The units of one author have the same value.
    folds : array [repeats, units] or None
        None if no tested label affected any score.

    Returns
    -------
    float
        The one-sided p-value.
    """
    statistics = []
    is_tested = np.zeros(len(labels), bool)
    for repeat, repeat_scores in enumerate(scores):
        mask = ~np.isnan(labels + repeat_scores).any(axis=1)
        if not mask.any():
            continue
        strata = np.zeros(mask.sum(), int) if folds is None else _assign_strata(folds[repeat][mask], groups[mask])
        statistics.append(_compute_t_statistic(labels[mask], repeat_scores[mask], groups[mask], strata))
        is_tested |= mask
    if not statistics:
        return 1.0

    t_value, degrees_of_freedom = np.mean(statistics, axis=0)
    if degrees_of_freedom <= 0:
        return 1.0
    variance_factor = 1.0 if folds is None else CROSS_VALIDATION_VARIANCE_FACTOR
    p_value = stdtr(degrees_of_freedom / variance_factor, -t_value / np.sqrt(variance_factor))
    return float(max(p_value, _compute_min_p_value(labels[is_tested])))


def adjust_holm(p_values: Array) -> Array:
    """Apply Holm's correction. A NaN stays NaN, and does not count as a test."""
    # statsmodels has this, but takes a second to import, and runs the garbage collector in each call.
    adjusted = np.array(p_values, float)
    is_tested = ~np.isnan(adjusted)
    order = np.flatnonzero(is_tested)[np.argsort(adjusted[is_tested])]
    multipliers = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(adjusted[order] * multipliers).clip(max=1)
    return adjusted


def _assign_strata(folds: Array, groups: Array) -> Array:
    """Return the folds numbered from 0, merging those with only one author, which allow no comparison.

    The pooling bias of the merged folds remains, and can only count against the model.
    """
    has_single_author = pd.Series(groups).groupby(folds).transform("nunique").to_numpy() == 1
    return pd.factorize(np.where(has_single_author, folds.min() - 1, folds))[0]


def _compute_t_statistic(labels: Array, scores: Array, groups: Array, strata: Array) -> _TStatistic:
    """Compute Student's t from the covariance of labels and scores within strata, summed over the columns.

    With one column and one row for each author, it is the t of regressing the scores' ranks on labels and strata.
    """
    labels = _center_within_strata(labels, strata)
    normal_scores = _compute_normal_scores(_center_within_strata(scores, strata))
    scores = _center_within_strata(normal_scores, strata)
    group_indices = np.unique(groups, return_inverse=True)[1]
    group_count = group_indices.max() + 1
    residual_group_count = group_count - (strata.max() + 1)
    if residual_group_count < 2 or not labels.any() or not scores.any():
        return _TStatistic(0.0, 0.0)

    null_variance = _compute_null_variance(labels, scores, group_indices)
    null_variance *= group_count / residual_group_count  # centering removed one author's variation from each stratum
    max_covariance = np.linalg.norm(labels) * np.linalg.norm(scores)
    correlation = np.sum(labels * scores) / max_covariance
    degrees_of_freedom = max(max_covariance**2 / null_variance - 1, 0)
    t_value = correlation * np.sqrt(degrees_of_freedom / max(1 - correlation**2, _TOLERANCE))
    return _TStatistic(t_value, min(degrees_of_freedom, residual_group_count - 1))


def _compute_null_variance(labels: Array, scores: Array, group_indices: Array) -> float:
    """Return the variance of `sum(labels * scores)` under permutation of authors. Both inputs are centered."""
    label_products = labels.T @ labels
    score_products = scores.T @ scores
    variance = np.sum(label_products * score_products) / len(labels)

    group_sizes = np.bincount(group_indices)
    pair_count = np.sum(group_sizes * (group_sizes - 1))
    if pair_count:  # the rows of one author are correlated, in labels and in scores
        label_sums = _sum_groups(labels, group_indices)
        score_sums = _sum_groups(scores, group_indices)
        label_pair_products = label_sums.T @ label_sums - label_products
        score_pair_products = score_sums.T @ score_sums - score_products
        variance += max(np.sum(label_pair_products * score_pair_products) / pair_count, 0)
    return variance


def _compute_normal_scores(scores: Array) -> Array:
    """Replace each column's ranks with normal quantiles, so that one outlier cannot produce a significant result."""
    return ndtri(pd.DataFrame(scores).rank().to_numpy() / (len(scores) + 1))


def _center_within_strata(values: Array, strata: Array) -> Array:
    """Divide `values` [rows, columns] by their largest magnitude, and subtract each stratum's mean."""
    values = values / (np.abs(values).max() or 1.0)
    stratum_means = _sum_groups(values, strata) / np.bincount(strata)[:, None]
    centered = values - stratum_means[strata]
    return np.where(np.abs(centered) > _TOLERANCE, centered, 0)


def _sum_groups(values: Array, group_indices: Array) -> Array:
    """Sum `values` [rows, columns] to [groups, columns]."""
    return np.column_stack([np.bincount(group_indices, column) for column in values.T])


def _compute_min_p_value(labels: Array) -> float:
    """Return one over the number of distinct permutations of `labels`. No permutation test can give less."""
    counts = np.unique(labels, axis=0, return_counts=True)[1]
    return float(np.exp(gammaln(counts + 1).sum() - gammaln(len(labels) + 1)))
