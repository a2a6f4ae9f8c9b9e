"""Compute reliability, and correlations within and between authors, for each resample of the author bootstrap.

Each statistic takes a `ResampleBlock` over the rows of its arrays, ignores rows with NaN, and returns [resamples].
"""

from collections.abc import Callable, Mapping
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.stats.bootstrap import (
    ResampleBlock,
    WeightedObservations,
    compute_interval,
    iter_resample_blocks,
    make_continuous_prior,
    make_original_block,
)
from hyperpersona_dgl.stats.weighted_metrics import compute_continuous_metrics
from hyperpersona_dgl.utils.arrays import Array

MIN_AUTHORS = 5  # with fewer, one author takes nearly all the weight of a resample
_TOLERANCE = 1e-9  # a deviation below this share of the largest value is rounding error


class Interval(NamedTuple):
    """An estimate's `value`, and its 95% interval from `low` to `high`."""

    value: float
    low: float
    high: float

    @classmethod
    def from_resamples(cls, values: Array) -> Interval:
        """Summarize one array of `resample_statistics`."""
        return cls(float(values[0]), *compute_interval(values[0], values[1:]))


def resample_statistics[Key](
    compute: Callable[[ResampleBlock], Mapping[Key, Array]],
    authors: Array,
    seed: int,
    *,
    is_cross_validated: bool = False,
    author_count: int | None = None,
) -> dict[Key, Array]:
    """Apply `compute` to the original sample and to every resample of `authors` [rows].

    `author_count` is the smallest number of authors on which a statistic is computed, if that is not all of them.
    Each returned array has the original sample's value at index 0, followed by the resamples' values.
    """
    author_indices, unique_authors = pd.factorize(authors)
    author_count = author_count or len(unique_authors)
    blocks = chain(
        [make_original_block(author_indices, is_cross_validated=is_cross_validated)],
        iter_resample_blocks(author_indices, author_count, seed, is_cross_validated=is_cross_validated),
    )
    results = [compute(block) for block in blocks]
    return {key: np.concatenate([result[key] for result in results]) for key in results[0]}


def compute_correlation(block: ResampleBlock, first: Array, second: Array) -> Array:
    """Return Pearson's correlation of `first` [rows] and `second` [rows], or NaN if too few authors have both."""
    mask = ~np.isnan(first + second)
    if len(np.unique(block.groups[mask])) < MIN_AUTHORS:
        return np.full(len(block.weights), np.nan)
    observed = WeightedObservations(first[mask, None], second[mask, None], block.select_weights(mask))
    prior = make_continuous_prior(observed.y_true, observed.y_score, same_scale=False)
    first, second, weights = block.append_prior(observed, prior)
    return compute_continuous_metrics(first[:, 0], second[:, 0], weights)["r"]


def compute_within_correlation(block: ResampleBlock, first: Array, second: Array) -> Array:
    """Return the repeated-measures correlation: that of each row's deviations from its author's means."""
    pairs = _mask_incomplete_rows(np.column_stack([first, second]))
    deviations = subtract_group_means(pairs, block.groups)
    deviations[pd.Series(pairs[:, 0]).groupby(block.groups).transform("count") < 2] = np.nan
    return compute_correlation(block, *deviations.T)


def compute_between_correlation(block: ResampleBlock, first: Array, second: Array) -> Array:
    """Return the correlation of the authors' means, in which each author counts once."""
    pairs = _mask_incomplete_rows(np.column_stack([first, second]))
    means = pd.DataFrame(pairs).groupby(block.groups).transform("mean").to_numpy(copy=True)
    means[pd.Series(block.groups).duplicated()] = np.nan
    return compute_correlation(block, *means.T)


def compute_reliability(block: ResampleBlock, part_scores: Array) -> Array:
    """Step up the mean correlation between the columns of `part_scores` [rows, parts] by Spearman-Brown.

    With complete rows this is the standardized Cronbach's alpha. Otherwise each pair of parts has the weight of the
    rows that have both, and the correlation is stepped up to the mean number of parts in a row.
    """
    is_present = ~np.isnan(part_scores)
    pairs = list(combinations(range(part_scores.shape[1]), 2))
    correlations = np.array([compute_correlation(block, *part_scores[:, pair].T) for pair in pairs])
    row_counts = [is_present[:, pair].all(axis=1).sum() for pair in pairs]
    mean_correlation = np.ma.filled(
        np.ma.average(np.ma.masked_invalid(correlations), axis=0, weights=row_counts), np.nan
    )
    part_count = is_present.sum() / is_present.any(axis=1).sum()
    mean_correlation = mean_correlation.clip(min=0)  # the formula has a pole below zero, where nothing is measured
    return part_count * mean_correlation / (1 + (part_count - 1) * mean_correlation)


def compute_icc(block: ResampleBlock, values: Array, mean_count: int = 1) -> Array:
    """Return ICC(1), the share of the variance of `values` [rows] that is between authors, by one-way ANOVA.

    Authors may have different numbers of rows. `mean_count` is the number of means that were estimated and subtracted
    from `values`, each of which costs one degree of freedom between authors.
    """
    is_present = ~np.isnan(values)
    values = values / (np.abs(values[is_present]).max() or 1.0)
    by_author = pd.Series(values - values[is_present].mean())[is_present].groupby(block.groups[is_present])
    row_counts = by_author.size().to_numpy()
    means = by_author.mean().to_numpy()
    within_squares = by_author.var(ddof=0).to_numpy() * row_counts
    author_count = len(row_counts)

    first_rows = np.unique(block.groups, return_index=True)[1][by_author.size().index]
    weights = block.weights[:, first_rows]
    weights = weights / weights.mean(axis=1, keepdims=True)
    total_count = weights @ row_counts
    grand_mean = weights @ (row_counts * means) / total_count
    between_squares = weights @ (row_counts * means**2) - total_count * grand_mean**2
    # Unequal weights leave fewer effective authors, and so a smaller sum of squares around their own mean.
    between_mean_square = between_squares / (author_count - (weights**2).mean(axis=1))
    between_mean_square *= (author_count - 1) / max(author_count - mean_count, 1)
    within_mean_square = weights @ within_squares / (total_count - author_count)
    typical_count = (row_counts.sum() - (row_counts**2).sum() / row_counts.sum()) / (author_count - 1)

    total = between_mean_square + (typical_count - 1) * within_mean_square
    return (between_mean_square - within_mean_square) / np.where(total > 0, total, np.nan)


def correct_attenuation(correlation: Interval, reliability: float) -> Interval:
    """Apply Spearman's correction for the `reliability` of one of the two variables, which is taken as known.

    Examples
    --------
    >>> correct_attenuation(Interval(0.4, 0.2, 0.9), reliability=0.64)
    Interval(value=0.5, low=0.25, high=1.0)
    """
    return Interval(*np.clip(np.array(correlation) / np.sqrt(reliability), -1, 1).tolist())


def subtract_group_means(values: Array, groups: Array) -> Array:
    """Center each column of `values` [rows, columns] within `groups` [rows]. NaN is ignored and kept."""
    deviations = values - pd.DataFrame(values).groupby(groups).transform("mean").to_numpy(float)
    magnitudes = np.abs(np.nan_to_num(values)).max(axis=0)
    return np.where(np.abs(deviations) <= _TOLERANCE * magnitudes, 0.0, deviations)


def _mask_incomplete_rows(values: Array) -> Array:
    return np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
