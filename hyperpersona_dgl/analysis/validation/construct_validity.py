"""Estimate convergent and discriminant validity: the multitrait-multimethod matrix of scores and labels."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.result import MEAN_TRAIT, MetricRow
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.evaluation.estimates import CROSS_TRAIT_PREFIX
from hyperpersona_dgl.stats.bootstrap import ResampleBlock
from hyperpersona_dgl.stats.psychometrics import MIN_AUTHORS, Interval, compute_correlation, resample_statistics
from hyperpersona_dgl.utils.arrays import Array


def correlate_other_labels(sample: ValidationSample, numeric_labels: pd.DataFrame, seed: int) -> list[MetricRow]:
    """Correlate the scores with each column of `numeric_labels`, which is indexed by doc_id, except their own label."""
    own_label = sample.target.label.name if sample.target.label else None
    labels = {name: sample.aggregate_values(numeric_labels[name]) for name in numeric_labels if name != own_label}
    author_counts = {name: sample.take(~np.isnan(values)).author_count for name, values in labels.items()}
    names = [name for name in labels if author_counts[name] >= MIN_AUTHORS]
    if sample.kind == "categorical" or not names:
        return []

    correlations = resample_statistics(
        lambda block: {name: compute_correlation(block, labels[name], sample.scores[:, 0]) for name in names},
        sample.authors,
        seed,
        is_cross_validated=sample.is_cross_validated,
        author_count=min(author_counts[name] for name in names),
    )
    rows = []
    for name, values in correlations.items():
        unit_count = int(np.count_nonzero(~np.isnan(labels[name])))
        rows.append(
            MetricRow(sample.name, CROSS_TRAIT_PREFIX + name, None, *Interval.from_resamples(values), unit_count)
        )
    return rows


def estimate_discriminant_gaps(samples: Sequence[ValidationSample], seed: int) -> list[MetricRow]:
    """Compare how strongly the traits' scores intercorrelate with how strongly their labels do.

    Each trait gets the mean absolute correlation with the other traits, for scores and for labels, and the gap between
    the two. `samples` share a level, and a pair of traits is correlated in the units that have both labels.
    """
    samples = [sample.labeled for sample in samples if sample.kind != "categorical" and len(sample.labeled)]
    if len(samples) < 2:
        return []
    authors = pd.concat([sample.units["author_id"] for sample in samples]).groupby(level=0, sort=False).first()
    scores = {sample.name: _align_values(sample, sample.scores, authors.index) for sample in samples}
    labels = {sample.name: _align_values(sample, sample.labels, authors.index) for sample in samples}
    pairs = [
        (first.name, second.name)
        for first, second in combinations(samples, 2)
        if first.target.label != second.target.label and first.target.score_name != second.target.score_name
    ]

    def compute_intercorrelations(block: ResampleBlock) -> dict[tuple[str, str], Array]:
        return {
            pair: np.column_stack(
                [compute_correlation(block, table[pair[0]], table[pair[1]]) for table in (scores, labels)]
            )
            for pair in pairs
        }

    is_cross_validated = any(sample.is_cross_validated for sample in samples)
    values = resample_statistics(
        compute_intercorrelations, authors.to_numpy(), seed, is_cross_validated=is_cross_validated
    )
    # The signs are those of the original sample, since folding each resample would bias a correlation near zero.
    magnitudes = {pair: pair_values * np.where(pair_values[0] < 0, -1, 1) for pair, pair_values in values.items()}
    magnitudes = {pair: pair_values for pair, pair_values in magnitudes.items() if not np.isnan(pair_values[0]).any()}

    unit_counts = {sample.name: len(sample) for sample in samples}
    if len(samples) > 2:
        unit_counts[MEAN_TRAIT] = len(authors)
    rows = []
    for trait, unit_count in unit_counts.items():
        trait_magnitudes = [magnitudes[pair] for pair in magnitudes if trait in (*pair, MEAN_TRAIT)]
        if not trait_magnitudes:
            continue
        score_values, label_values = np.mean(trait_magnitudes, axis=0).T
        for metric, metric_values in [
            ("score_intercorrelation", score_values),
            ("label_intercorrelation", label_values),
            ("discriminant_gap", score_values - label_values),
        ]:
            rows.append(MetricRow(trait, metric, None, *Interval.from_resamples(metric_values), unit_count))
    return rows


def _align_values(sample: ValidationSample, values: Array, ids: pd.Index) -> Array:
    return pd.Series(values[:, 0], sample.units.index).reindex(ids).to_numpy()
