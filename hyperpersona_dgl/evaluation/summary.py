"""Build the metrics table of `train` and `evaluate`: values, 95% intervals, paired differences and p-values."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcome, Outcomes
from hyperpersona_dgl.evaluation.estimates import (
    CHANCE_VALUES,
    CONTROLS_MODEL,
    CONTROLS_SUFFIX,
    CROSS_TRAIT_PREFIX,
    MAJORITY_MODEL,
    Estimate,
    MetricKey,
    compute_estimates,
)
from hyperpersona_dgl.stats.bootstrap import (
    compute_interval,
    iter_resample_blocks,
    make_original_block,
    remove_pooling_bias,
)
from hyperpersona_dgl.stats.significance import adjust_holm, compute_chance_p_value
from hyperpersona_dgl.utils.arrays import Array

_MEAN_TRAIT = "mean"  # the `trait` of a row that averages over traits
_BIG_FIVE_TRAITS = frozenset("OCEAN")
_MIN_AUTHORS_FOR_INTERVAL = 3  # resampling two authors says nothing about a population
# The layout of `Estimate.values` in this module.
_ORIGINAL_INDEX = 0
_DEBIASED_INDEX = 1  # the original sample, without the bias of pooling folds
_FIRST_RESAMPLE_INDEX = 2


class _MetricRow(NamedTuple):
    """One row of the metrics table. The fields are its public column names."""

    model: str
    trait: str
    metric: str
    value: float
    low: float
    high: float
    n: int


def summarize_metrics(
    scores: Mapping[str, Array],
    labels: Array,
    groups: Array,
    outcomes: Outcomes,
    *,
    seed: int,
    folds: Array | None = None,
    thresholds: Mapping[str, Array] | None = None,
    compare: bool = False,
) -> pd.DataFrame:
    """Measure each model on each trait. A metric is computed on each repeat's pooled scores, and then averaged.

    Parameters
    ----------
    scores : mapping of str to array [repeats, units, columns]
        Each model's scores, with NaN where a unit was not tested. The first model is the primary one. If `controls`
        and `MODEL+controls` are among them, the latter also gets its gain over the controls.
    labels : array [units, columns]
        NaN where a label is missing.
    groups : array [units]
        Units that share an author or a text, and so are resampled together, have the same group.
    outcomes : Outcomes
        The traits and their columns.
    seed : int
        Seeds the resamples.
    folds : array [repeats, units], optional
        The folds of cross-validated scores. Omit it if no tested label affected any score, as with a frozen model or a
        single split.
    thresholds : mapping of str to array [repeats, units, columns], optional
        The decision thresholds that go with `scores`. A model without any predicts the most probable class.
    compare : bool, default False
        Whether to add each model's p-values against chance. The primary model also gets its paired difference from
        the best of the others, and the correlation of each predicted trait with each observed one.

    Returns
    -------
    DataFrame
        The columns `model`, `trait`, `metric`, `value`, `low`, `high` and `n`.
    """
    labels = np.asarray(labels, float)
    groups = np.asarray(groups)
    scores = {model: np.asarray(model_scores, float) for model, model_scores in scores.items()}
    models = list(scores)

    all_thresholds = {model: np.full(scores[model].shape, DEFAULT_THRESHOLD) for model in models}
    all_thresholds.update(thresholds or {})

    estimates = _bootstrap_estimates(
        scores, labels, groups, outcomes, seed=seed, folds=folds, thresholds=all_thresholds, cross_trait=compare
    )
    if compare:
        estimates |= _compute_paired_differences(estimates, models)
    estimates |= _compute_trait_means(estimates, outcomes)
    rows = [_build_row(key, estimate, groups) for key, estimate in estimates.items()]

    tested_models = [model for model in models if compare and model != MAJORITY_MODEL]
    for model in tested_models:
        rows += _build_p_value_rows(model, scores[model], labels, groups, outcomes, folds=folds, estimates=estimates)

    traits = [*outcomes.names, _MEAN_TRAIT]
    rows.sort(key=lambda row: (models.index(row.model), traits.index(row.trait)))
    return pd.DataFrame(rows, columns=list(_MetricRow._fields))


def compute_confusion_matrix(actual: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> pd.DataFrame:
    """Count units by their actual class (the rows) and their predicted class (the columns).

    Both axes hold all of `classes`, in that order. A unit that lacks either class is not counted.

    Examples
    --------
    >>> compute_confusion_matrix(["fear", "anger"], ["fear", "fear"], ["anger", "fear"]).to_numpy().tolist()
    [[0, 1], [0, 1]]
    """
    # scikit-learn's version rejects missing classes, and importing it would slow every report.
    axis = pd.Index(classes)
    rows = axis.get_indexer(list(actual))
    columns = axis.get_indexer(list(predicted))
    is_valid = (rows >= 0) & (columns >= 0)
    counts = np.zeros((len(axis), len(axis)), np.int64)
    np.add.at(counts, (rows[is_valid], columns[is_valid]), 1)
    return pd.DataFrame(counts, axis.rename("actual"), axis.rename("predicted"))


def compute_calibration_bins(y_true: Array, y_score: Array, bin_count: int = 10) -> pd.DataFrame:
    """Return the mean `score`, the mean label `truth` and the count `n` of each nonempty, equal-width bin of [0, 1]."""
    pairs = pd.DataFrame({"score": y_score, "truth": y_true}).dropna()
    bin_indices = np.minimum((pairs["score"] * bin_count).astype(int), bin_count - 1)
    bins = pairs.groupby(bin_indices.to_numpy())
    return bins.mean().assign(n=bins.size())


def compute_calibration_error(y_true: Array, y_score: Array) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    bins = compute_calibration_bins(y_true, y_score)
    return float(np.average((bins["score"] - bins["truth"]).abs(), weights=bins["n"]))


def _bootstrap_estimates(
    scores: Mapping[str, Array],
    labels: Array,
    groups: Array,
    outcomes: Outcomes,
    *,
    seed: int,
    folds: Array | None,
    thresholds: Mapping[str, Array],
    cross_trait: bool,
) -> dict[MetricKey, Estimate]:
    """Compute each metric on the original sample, on the debiased sample, and on every resample, in that order."""
    primary_scores = next(iter(scores.values()))
    is_tested = ~np.isnan(labels + primary_scores).all(axis=0)  # [units, columns]
    min_author_count = min((len(np.unique(groups[mask])) for mask in is_tested.T if mask.any()), default=0)
    is_cross_validated = folds is not None
    original_block = make_original_block(groups, is_cross_validated=is_cross_validated)
    debiased_scores = {model: remove_pooling_bias(values, labels, folds) for model, values in scores.items()}

    estimate_block = partial(compute_estimates, thresholds=thresholds, cross_trait=cross_trait)
    block_estimates = [
        estimate_block(scores, labels, outcomes, original_block),
        estimate_block(debiased_scores, labels, outcomes, original_block),
    ]
    for block in iter_resample_blocks(groups, min_author_count, seed, is_cross_validated=is_cross_validated):
        block_estimates.append(estimate_block(scores, labels, outcomes, block))

    estimates = {}
    for key, original in block_estimates[0].items():
        values = np.concatenate([block_estimate[key].values for block_estimate in block_estimates])
        estimates[key] = Estimate(values, original.unit_mask)
    return estimates


def _compute_paired_differences(
    estimates: Mapping[MetricKey, Estimate], models: Sequence[str]
) -> dict[MetricKey, Estimate]:
    """Subtract from the primary model the other text model that does best over all traits."""
    text_models = [model for model in models if model != CONTROLS_MODEL and not model.endswith(CONTROLS_SUFFIX)]
    primary_model, *baselines = text_models
    differences = {}
    for metric in ("accuracy", "r"):
        keys = [key for key in estimates if key.model == primary_model and key.metric == metric]
        best_baseline = _find_best_baseline(estimates, keys, baselines)
        if best_baseline is None:
            continue
        for key in keys:
            values = estimates[key].values - estimates[key._replace(model=best_baseline)].values
            difference_key = key._replace(metric=f"{metric}_minus_{best_baseline}")
            differences[difference_key] = Estimate(values, estimates[key].unit_mask)
    return differences


def _find_best_baseline(
    estimates: Mapping[MetricKey, Estimate], primary_keys: Sequence[MetricKey], baselines: Sequence[str]
) -> str | None:
    """Return the baseline with the highest total over the traits of `primary_keys`, among those that have them all."""
    totals = {}
    for model in baselines:
        keys = [key._replace(model=model) for key in primary_keys]
        if all(key in estimates for key in keys):
            totals[model] = np.nansum([estimates[key].values[_ORIGINAL_INDEX] for key in keys])
    return max(totals, key=totals.__getitem__, default=None)


def _compute_trait_means(estimates: Mapping[MetricKey, Estimate], outcomes: Outcomes) -> dict[MetricKey, Estimate]:
    """Average each model's metrics over the traits that have them, where the traits are comparable."""
    mean_keys = [key._replace(trait=_MEAN_TRAIT) for key in estimates if not key.metric.startswith(CROSS_TRAIT_PREFIX)]
    means = {}
    for mean_key in dict.fromkeys(mean_keys):
        averaged_outcomes = [outcome for outcome in outcomes if mean_key._replace(trait=outcome.name) in estimates]
        if not _is_comparable(mean_key.metric, averaged_outcomes):
            continue
        parts = [estimates[mean_key._replace(trait=outcome.name)] for outcome in averaged_outcomes]
        means[mean_key] = Estimate(
            values=np.mean([part.values for part in parts], axis=0),
            unit_mask=np.any([part.unit_mask for part in parts], axis=0),
        )
    return means


def _is_comparable(metric: str, outcomes: Sequence[Outcome]) -> bool:
    """Return whether `metric` has the same meaning for all of `outcomes`."""
    if metric == "rmse":  # it is in the label's units, and only the Big Five are known to share a scale
        return len(outcomes) == 1 or {outcome.name for outcome in outcomes} <= _BIG_FIVE_TRAITS
    if metric.startswith(
        ("accuracy", "balanced_accuracy", "macro_f1")
    ):  # their chance level depends on the number of classes
        return len({max(outcome.width, 2) for outcome in outcomes}) == 1
    return True


def _build_row(key: MetricKey, estimate: Estimate, groups: Array) -> _MetricRow:
    """Return an estimate's row, with an interval if it has enough authors."""
    low = high = np.nan
    if len(np.unique(groups[estimate.unit_mask])) >= _MIN_AUTHORS_FOR_INTERVAL:
        low, high = _compute_metric_interval(key.metric, estimate.values)
    return _MetricRow(*key, estimate.values[_ORIGINAL_INDEX], low, high, estimate.unit_mask.sum())


def _compute_metric_interval(metric: str, values: Array) -> tuple[float, float]:
    """Return a 95% interval. Pooling folds distorts the scores' order, so that of r or AUC also spans that bias."""
    value = values[_ORIGINAL_INDEX]
    low, high = compute_interval(value, values[_FIRST_RESAMPLE_INDEX:])
    if metric.split("_", maxsplit=1)[0] not in {"r", "auc"}:
        return low, high
    bias_correction = values[_DEBIASED_INDEX] - value
    min_value, max_value = _get_metric_range(metric)
    return max(low + min(bias_correction, 0), min_value), min(high + max(bias_correction, 0), max_value)


def _get_metric_range(metric: str) -> tuple[float, float]:
    """Return the possible range of a correlation, an AUC, or a difference between two."""
    if "_minus_" in metric:
        return -2, 2
    if metric == "auc":
        return 0, 1
    return -1, 1


def _build_p_value_rows(
    model: str,
    scores: Array,
    labels: Array,
    groups: Array,
    outcomes: Outcomes,
    *,
    folds: Array | None,
    estimates: Mapping[MetricKey, Estimate],
) -> list[_MetricRow]:
    """Test one model's `scores` [repeats, units, columns] against chance, with Holm's correction over the traits."""
    candidates = [MetricKey(model, trait, metric) for trait in outcomes.names for metric in CHANCE_VALUES]
    keys = [key for key in candidates if key in estimates]
    p_values = []
    for key in keys:
        columns = outcomes.get_column_slice(key.trait)
        p_values.append(compute_chance_p_value(labels[:, columns], scores[:, :, columns], groups, folds))
    return [
        _MetricRow(model, key.trait, "p_holm", p_value, np.nan, np.nan, estimates[key].unit_mask.sum())
        for key, p_value in zip(keys, adjust_holm(np.array(p_values)), strict=True)
    ]
