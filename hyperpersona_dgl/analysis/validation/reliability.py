"""Estimate how consistent scores are between the parts of a person's writing, and between their occasions.

Scores are first centered within folds. All of an author's scores come from one member, so the differences between
members would otherwise look like stable differences between authors, above all in a model that learned nothing.
"""

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.result import MetricRow
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.evaluation.repeated_measures import estimate_within_between
from hyperpersona_dgl.stats.psychometrics import (
    MIN_AUTHORS,
    Interval,
    compute_icc,
    compute_reliability,
    resample_statistics,
    subtract_group_means,
)
from hyperpersona_dgl.utils.arrays import Array


def estimate_reliability(sample: ValidationSample, part_scores: Array, seed: int) -> list[MetricRow]:
    """Return `reliability` from `part_scores` [units, columns, parts]. For classes it is the mean over the columns."""
    mask = (~np.isnan(part_scores[:, 0])).sum(axis=1) >= 2
    sample = sample.take(mask)
    if sample.author_count < MIN_AUTHORS:
        return []
    columns = [subtract_group_means(scores, sample.folds) for scores in part_scores[mask].transpose(1, 0, 2)]
    values = resample_statistics(
        lambda block: {index: compute_reliability(block, scores) for index, scores in enumerate(columns)},
        sample.authors,
        seed,
    )
    interval = Interval.from_resamples(np.mean(list(values.values()), axis=0))
    return [MetricRow(sample.name, "reliability", None, *interval, len(sample))]


def estimate_stability(row_sample: ValidationSample, seed: int) -> list[MetricRow]:
    """Return `icc` where authors have several rows, and `icc_label`, `r_within` and `r_between` if labels vary too."""
    if row_sample.kind == "categorical":
        return []
    scores = subtract_group_means(row_sample.scores, row_sample.folds)[:, 0]
    rows = _estimate_icc(row_sample, "icc", scores, len(np.unique(row_sample.folds)), seed)
    if row_sample.target.level != "row":
        return rows
    sample = row_sample.labeled
    labels = sample.labels[:, 0]
    rows += _estimate_icc(sample, "icc_label", labels, 1, seed)
    correlations = estimate_within_between(
        labels, sample.scores[:, 0], sample.authors, seed, is_cross_validated=sample.is_cross_validated
    )
    return rows + [MetricRow(sample.name, metric, None, *interval, n) for metric, (interval, n) in correlations.items()]


def _estimate_icc(sample: ValidationSample, metric: str, values: Array, mean_count: int, seed: int) -> list[MetricRow]:
    repeated_count = int((pd.Series(sample.authors).value_counts() > 1).sum())
    if repeated_count < MIN_AUTHORS:
        return []
    resampled = resample_statistics(
        lambda block: {metric: compute_icc(block, values, mean_count)},
        sample.authors,
        seed,
        author_count=repeated_count,
    )
    return [MetricRow(sample.name, metric, None, *Interval.from_resamples(resampled[metric]), len(sample))]
