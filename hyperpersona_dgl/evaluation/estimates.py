"""Compute each model's metrics on each trait, for one block of bootstrap resamples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcome, Outcomes
from hyperpersona_dgl.stats.bootstrap import (
    ResampleBlock,
    WeightedObservations,
    make_class_prior,
    make_continuous_prior,
)
from hyperpersona_dgl.stats.weighted_metrics import (
    compute_binary_metrics,
    compute_categorical_metrics,
    compute_continuous_metrics,
)
from hyperpersona_dgl.utils.arrays import Array

CONTROLS_MODEL = "controls"  # the model of the covariates alone
CONTROLS_SUFFIX = "+controls"  # follows the name of a model that is combined with the covariates
MAJORITY_MODEL = "majority"
CROSS_TRAIT_PREFIX = "r_with_"
CHANCE_VALUES = {"auc": 0.5, "r": 0.0}  # the metrics that are tested against chance
_GAIN_DECIMALS = 12  # a smaller difference between two models is rounding error


class MetricKey(NamedTuple):
    """The identity of one row of the metrics table."""

    model: str
    trait: str
    metric: str


@dataclass(frozen=True)
class Estimate:
    """A metric's `values` [resamples], and the `unit_mask` [units] of the units that it was computed on."""

    values: Array
    unit_mask: Array


# Takes an outcome, a block, its weights [resamples, rows], labels [rows, columns], and one or more models' scores.
type _MetricFunction = Callable[..., dict[str, Array]]


def compute_estimates(
    scores: Mapping[str, Array],
    labels: Array,
    outcomes: Outcomes,
    block: ResampleBlock,
    *,
    thresholds: Mapping[str, Array],
    cross_trait: bool,
) -> dict[MetricKey, Estimate]:
    """Compute every metric that is a direct function of scores and labels.

    Parameters
    ----------
    scores : mapping of str to array [repeats, units, columns]
        Each model's scores, with NaN where a unit was not tested.
    labels : array [units, columns]
    outcomes : Outcomes
    block : ResampleBlock
    thresholds : mapping of str to array [repeats, units, columns]
        The decision thresholds that go with each model's scores.
    cross_trait : bool
        Whether to correlate the first model's scores of each trait with the labels of every trait.
    """
    primary_model = next(iter(scores))
    scalar_outcomes = [outcome for outcome in outcomes if outcome.kind != "categorical"]
    estimates = {}
    for outcome in outcomes:
        columns = outcomes.get_column_slice(outcome.name)
        trait_scores = {model: model_scores[:, :, columns] for model, model_scores in scores.items()}
        for model in scores:
            model_estimates = _estimate_model(
                model, outcome, block, labels[:, columns], trait_scores, thresholds=thresholds[model][:, :, columns]
            )
            for metric, estimate in model_estimates.items():
                estimates[MetricKey(model, outcome.name, metric)] = estimate

        if cross_trait and len(scalar_outcomes) > 1 and outcome in scalar_outcomes:
            for other in scalar_outcomes:
                y_true = labels[:, outcomes.get_column_slice(other.name)]
                correlation = _average_repeats(
                    _compute_correlation, other, block, y_true, [trait_scores[primary_model]]
                )
                if correlation:
                    key = MetricKey(primary_model, outcome.name, CROSS_TRAIT_PREFIX + other.name)
                    estimates[key] = correlation["r"]
    return estimates


def _estimate_model(
    model: str,
    outcome: Outcome,
    block: ResampleBlock,
    y_true: Array,
    trait_scores: Mapping[str, Array],
    *,
    thresholds: Array,
) -> dict[str, Estimate]:
    """Return one model's estimates for one trait, by metric."""
    estimates = _average_repeats(_compute_metrics, outcome, block, y_true, [trait_scores[model], thresholds])
    if model == MAJORITY_MODEL:
        # It ranks nobody above anybody. Its scores differ only between folds, and inversely to their labels.
        for metric in estimates.keys() & CHANCE_VALUES.keys():
            chance_values = np.full(len(block.weights), CHANCE_VALUES[metric])
            estimates[metric] = Estimate(chance_values, estimates[metric].unit_mask)

    if model.endswith(CONTROLS_SUFFIX) and CONTROLS_MODEL in trait_scores:
        compared_scores = [trait_scores[CONTROLS_MODEL], trait_scores[model]]
        estimates |= _average_repeats(_compute_gain, outcome, block, y_true, compared_scores)
    return estimates


def _average_repeats(
    metric_function: _MetricFunction, outcome: Outcome, block: ResampleBlock, y_true: Array, scores: Sequence[Array]
) -> dict[str, Estimate]:
    """Apply `metric_function` to each repeat's units that have a label and all of `scores`, and average the results.

    Each array in `scores` has the shape [repeats, units, columns].
    """
    repeat_metrics = []
    unit_mask = np.zeros(len(y_true), bool)
    for repeat_scores in zip(*scores, strict=True):
        mask = ~np.isnan(y_true + sum(repeat_scores)).any(axis=1)
        if mask.any():
            y_scores = [y_score[mask] for y_score in repeat_scores]
            repeat_metrics.append(metric_function(outcome, block, block.select_weights(mask), y_true[mask], *y_scores))
            unit_mask |= mask
    if not repeat_metrics:
        return {}
    return {
        metric: Estimate(np.mean([metrics[metric] for metrics in repeat_metrics], axis=0), unit_mask)
        for metric in repeat_metrics[0]
    }


def _compute_metrics(
    outcome: Outcome, block: ResampleBlock, weights: Array, y_true: Array, *scores_and_thresholds: Array
) -> dict[str, Array]:
    """Compute the metrics for the outcome's kind, with the bootstrap's prior.

    `scores_and_thresholds` holds the scores [rows, columns] and, optionally, thresholds of the same shape.
    """
    y_score = scores_and_thresholds[0]
    is_predicted = outcome.to_decisions(*scores_and_thresholds)
    if outcome.kind == "continuous":
        prior = make_continuous_prior(y_true, y_score, same_scale=block.is_cross_validated)
    else:
        prior = make_class_prior(outcome.width)
    y_true, y_score, weights = block.append_prior(WeightedObservations(y_true, y_score, weights), prior)
    if outcome.kind == "continuous":
        return compute_continuous_metrics(y_true[:, 0], y_score[:, 0], weights)
    is_predicted = np.vstack([is_predicted, outcome.to_decisions(y_score[len(is_predicted) :], DEFAULT_THRESHOLD)])
    if outcome.kind == "binary":
        return compute_binary_metrics(y_true[:, 0], y_score[:, 0], weights, is_predicted[:, 0])
    return compute_categorical_metrics(y_true, y_score, weights, is_predicted)


def _compute_correlation(
    outcome: Outcome, block: ResampleBlock, weights: Array, y_true: Array, y_score: Array
) -> dict[str, Array]:
    """Compute `r` between labels and scores that need not share a scale."""
    prior = make_continuous_prior(y_true, y_score, same_scale=False)
    y_true, y_score, weights = block.append_prior(WeightedObservations(y_true, y_score, weights), prior)
    return {"r": compute_continuous_metrics(y_true[:, 0], y_score[:, 0], weights)["r"]}


def _compute_gain(
    outcome: Outcome, block: ResampleBlock, weights: Array, y_true: Array, *scores: Array
) -> dict[str, Array]:
    """Compute what the text adds to the controls, from their `scores` [rows, columns] without and with the text."""
    control_scores, combined_scores = scores
    metric = "r2" if outcome.kind == "continuous" else "auc"
    combined_values = _compute_metrics(outcome, block, weights, y_true, combined_scores)[metric]
    control_values = _compute_metrics(outcome, block, weights, y_true, control_scores)[metric]
    # Controls that do worse than chance add nothing, so the gain counts from chance.
    chance_value = 0.0 if metric == "r2" else CHANCE_VALUES[metric]
    baseline_values = np.maximum(control_values, np.minimum(combined_values, chance_value))
    gain = (combined_values - baseline_values).round(_GAIN_DECIMALS) + 0.0  # -0.0 would print as a loss
    return {f"{metric}_minus_{CONTROLS_MODEL}": gain}
