"""Measure how well scores agree with their labels, in the whole sample and in each group, and test the groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import stdtr, stdtrit

from hyperpersona_dgl.analysis.validation.result import DIFFERENCE_SUFFIX, MetricRow
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.stats.bootstrap import (
    ResampleBlock,
    WeightedObservations,
    make_class_prior,
    make_continuous_prior,
    make_original_block,
    remove_pooling_bias,
)
from hyperpersona_dgl.stats.psychometrics import (
    MIN_AUTHORS,
    Interval,
    compute_correlation,
    correct_attenuation,
    resample_statistics,
)
from hyperpersona_dgl.stats.robust_ols import fit_robust_ols
from hyperpersona_dgl.stats.weighted_metrics import (
    compute_agreement,
    compute_binary_metrics,
    compute_categorical_metrics,
    compute_continuous_metrics,
)
from hyperpersona_dgl.utils.arrays import Array

# Pooling folds distorts the order of scores, so the intervals of these metrics also span that bias.
_RANKING_RANGES = {"r": (-1, 1), "auc": (0, 1)}
# R² is left out, since it differs between groups whose labels merely vary by different amounts.
_RESAMPLED_DIFFERENCES = ("r", "auc", "kappa", "rmse")


def estimate_accuracy(sample: ValidationSample, seed: int, label_reliability: float | None = None) -> list[MetricRow]:
    """Return the metrics of the labeled units, with `r_disattenuated` if the label's reliability is known."""
    sample = sample.labeled
    if sample.author_count < MIN_AUTHORS:
        return []
    intervals = estimate_intervals(sample, seed)
    if label_reliability is not None and "r" in intervals:
        intervals["r_disattenuated"] = correct_attenuation(intervals["r"], label_reliability)
    return [MetricRow(sample.name, metric, None, *interval, len(sample)) for metric, interval in intervals.items()]


def compare_groups(sample: ValidationSample, groups: list[str], seed: int) -> list[MetricRow]:
    """Return each group's metrics, and their differences from those of the first of `groups`.

    `sample` is labeled, and each of its `units` has one of `groups` in the column `group`.
    """
    unit_groups = sample.units["group"].to_numpy()
    rows = []
    for group in groups:
        mask = unit_groups == group
        intervals = estimate_intervals(sample, seed, mask)
        rows += [MetricRow(sample.name, metric, group, *interval, mask.sum()) for metric, interval in intervals.items()]

    reference, *other_groups = groups
    for group in other_groups:
        pair = sample.take(np.isin(unit_groups, [group, reference]))
        is_in_group = pair.units["group"].to_numpy() == group
        for metric, interval, p_value in [
            *_test_resampled_differences(pair, is_in_group, seed),
            *_test_regression_differences(pair, is_in_group),
        ]:
            contrast = f"{group} vs {reference}"
            rows.append(MetricRow(sample.name, metric + DIFFERENCE_SUFFIX, contrast, *interval, len(pair), p_value))
    return rows


def estimate_intervals(sample: ValidationSample, seed: int, mask: Array | None = None) -> dict[str, Interval]:
    """Return the metrics of a labeled sample's units, or of those where `mask` is true."""
    folds = sample.folds[None] if sample.is_cross_validated else None
    debiased = replace(sample, scores=remove_pooling_bias(sample.scores[None], sample.labels, folds)[0])
    if mask is not None:
        sample = sample.take(mask)
        debiased = debiased.take(mask)

    values = resample_statistics(
        lambda block: compute_metrics(block, sample), sample.authors, seed, is_cross_validated=folds is not None
    )
    intervals = {metric: Interval.from_resamples(metric_values) for metric, metric_values in values.items()}
    debiased_values = compute_metrics(make_original_block(sample.authors, is_cross_validated=False), debiased)
    for metric in intervals.keys() & _RANKING_RANGES.keys():
        value, low, high = intervals[metric]
        shift = debiased_values[metric][0] - value
        low, high = np.clip([low + min(shift, 0), high + max(shift, 0)], *_RANKING_RANGES[metric])
        intervals[metric] = Interval(value, low, high)
    return intervals


def compute_metrics(block: ResampleBlock, sample: ValidationSample, mask: Array | None = None) -> dict[str, Array]:
    """Compute the metrics [resamples] that suit a labeled sample, on all of its units or where `mask` is true."""
    mask = np.ones(len(sample), bool) if mask is None else mask
    observed = WeightedObservations(sample.labels[mask], sample.scores[mask], block.select_weights(mask))
    metrics = {}
    if sample.kind != "continuous":
        metrics["auc"] = _compute_auc(block, observed)
        if not sample.target.is_measure:
            metrics["kappa"] = _compute_kappa(block, observed._replace(y_score=sample.predicted[mask]))
    if sample.kind == "categorical":
        return metrics

    if sample.kind == "binary" or sample.target.is_measure:
        metrics["r"] = compute_correlation(block, np.where(mask, sample.labels[:, 0], np.nan), sample.scores[:, 0])
    if sample.target.is_measure:
        return metrics

    prior = make_class_prior(1)
    if sample.kind == "continuous":
        prior = make_continuous_prior(observed.y_true, observed.y_score, same_scale=block.is_cross_validated)
    y_true, y_score, weights = block.append_prior(observed, prior)
    fit_metrics = compute_continuous_metrics(y_true[:, 0], y_score[:, 0], weights)
    if sample.kind == "continuous":
        metrics |= {"r": fit_metrics["r"], "r2": fit_metrics["r2"]}
    return metrics | {"rmse": fit_metrics["rmse"], "bias": weights @ (y_score - y_true)[:, 0] / weights.sum(axis=1)}


def _compute_auc(block: ResampleBlock, observed: WeightedObservations) -> Array:
    prior = make_class_prior(observed.y_true.shape[1])
    if observed.y_true.shape[1] > 1:
        return compute_categorical_metrics(*block.append_prior(observed, prior))["auc"]
    # A measure's scores are not probabilities, so the prior's scores of 0 and 1 must lie beyond both of their ends.
    score_range = np.ptp(observed.y_score) or 1.0
    prior = prior._replace(y_score=observed.y_score.min() + score_range * (3 * prior.y_score - 1))
    y_true, y_score, weights = block.append_prior(observed, prior)
    return compute_binary_metrics(y_true[:, 0], y_score[:, 0], weights)["auc"]


def _compute_kappa(block: ResampleBlock, observed: WeightedObservations) -> Array:
    """Return Cohen's kappa from the predicted classes in `y_score`."""
    actual, predicted, weights = block.append_prior(observed, make_class_prior(observed.y_true.shape[1]))
    return compute_agreement(actual == 1, predicted == 1, weights)["kappa"]


def _test_resampled_differences(
    pair: ValidationSample, is_in_group: Array, seed: int
) -> Iterator[tuple[str, Interval, float]]:
    """Yield each metric's difference between two groups, with a t test on the bootstrap's standard error.

    The groups are resampled together, since an author may be in both. What cross-validation adds to each group's
    variance is shared with the other group, and cancels in their difference.
    """

    def compute_differences(block: ResampleBlock) -> dict[str, Array]:
        group_metrics = compute_metrics(block, pair, is_in_group)
        reference_metrics = compute_metrics(block, pair, ~is_in_group)
        metrics = [metric for metric in group_metrics if metric in _RESAMPLED_DIFFERENCES]
        return {metric: group_metrics[metric] - reference_metrics[metric] for metric in metrics}

    author_count = min(pair.take(is_in_group).author_count, pair.take(~is_in_group).author_count)
    differences = resample_statistics(compute_differences, pair.authors, seed, author_count=author_count)
    for metric, values in differences.items():
        if np.isnan(values[0]):
            continue
        standard_error = np.nanstd(values[1:])
        margin = stdtrit(author_count - 1, 0.975) * standard_error
        p_value = 2 * stdtr(author_count - 1, -abs(values[0]) / standard_error) if standard_error else np.nan
        yield metric, Interval(values[0], values[0] - margin, values[0] + margin), p_value


def _test_regression_differences(pair: ValidationSample, is_in_group: Array) -> Iterator[tuple[str, Interval, float]]:
    """Yield the groups' differences in bias, and in the intercept and slope of the label's regression on the score.

    The last two are Cleary's test of differential prediction. The intercepts are compared at the mean score.
    """
    if pair.kind == "categorical":
        return
    indicator = is_in_group.astype(float)[:, None]
    centered_scores = pair.scores - pair.scores.mean()
    regressions = {
        ("bias",): (pair.scores - pair.labels, indicator, np.empty((len(pair), 0))),
        ("intercept", "slope"): (pair.labels, np.hstack([indicator, indicator * centered_scores]), centered_scores),
    }
    if pair.target.is_measure:
        del regressions["bias",]
    for metrics, (response, terms, controls) in regressions.items():
        fit = fit_robust_ols(response[:, 0], terms, controls, pair.authors, within_authors=False)
        if fit is None:
            continue
        for index, metric in enumerate(metrics):
            yield metric, Interval(fit.estimate[index], fit.low[index], fit.high[index]), fit.p_value[index]
