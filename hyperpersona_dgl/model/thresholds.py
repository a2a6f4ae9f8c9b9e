"""Choose decision thresholds within the training data, so that a label is predicted about as often as it occurs.

The most probable label maximizes accuracy, but a model that is fitted on few examples then almost never predicts a
rare code. `Outcome.to_decisions` applies the thresholds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, softmax

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcomes, is_balanced
from hyperpersona_dgl.utils.arrays import Array

_MIN_SCORE_COUNT = 5  # fewer left-out scores do not locate a quantile
_MIN_PROBABILITY = 1e-12  # keeps logarithms finite
_MIN_LOG_SCORE_STD = 1e-9  # below it, the scores are constant except for rounding error
# The softmax temperature, in standard deviations of the log scores. It is low enough to approximate the argmax.
_RELATIVE_TEMPERATURE = 0.1
_SINKHORN_ITERATIONS = 300  # the predicted class shares are then within about 0.1% of their targets


def fit_thresholds(outcomes: Outcomes, scores: Array, labels: Array) -> Array:
    """Return the thresholds [columns] at which each class is predicted as often as `labels` has it.

    A balanced or continuous trait, and one whose scores are constant, gets `DEFAULT_THRESHOLD`.

    Parameters
    ----------
    outcomes : Outcomes
        The traits and their columns.
    scores : Array of shape [cases, columns]
        Each case's score, computed without its label. NaN marks a case that has none.
    labels : Array of shape [cases, columns]
        The training labels, with NaN for every other case.
    """
    thresholds = np.full(outcomes.width, DEFAULT_THRESHOLD)
    for outcome in outcomes:
        columns = outcomes.get_column_slice(outcome.name)
        is_labeled = ~np.isnan(labels[:, columns.start])
        trait_scores = scores[is_labeled & ~np.isnan(scores[:, columns.start]), columns]
        if outcome.kind == "continuous" or len(trait_scores) < _MIN_SCORE_COUNT:
            continue
        shares = labels[is_labeled, columns].mean(axis=0)
        if is_balanced(shares):
            continue
        if outcome.kind == "binary":
            thresholds[columns] = _fit_binary_threshold(trait_scores[:, 0], shares[0])
        else:
            thresholds[columns] = _fit_class_thresholds(trait_scores, shares)
    return thresholds


def average_thresholds(thresholds: Sequence[Array]) -> Array:
    """Average several members' thresholds, each [columns], on the logit scale, as their scores are averaged."""
    return expit(np.mean(logit(np.asarray(thresholds)), axis=0))


def _fit_binary_threshold(scores: Array, share: float) -> float:
    """Return the midpoint between two distinct `scores` [cases] that has the nearest to `share` of them above it."""
    distinct_scores, counts = np.unique(scores, return_counts=True)
    if len(distinct_scores) == 1:
        return DEFAULT_THRESHOLD
    shares_above = 1 - np.cumsum(counts[:-1]) / len(scores)
    index = np.abs(shares_above - share).argmin()
    return float(distinct_scores[index : index + 2].mean().clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))


def _fit_class_thresholds(scores: Array, shares: Array) -> Array:
    """Return thresholds [classes], which sum to 1, at which the argmax of `scores / thresholds` has these `shares`.

    This is Sinkhorn's algorithm for transporting the cases of `scores` [cases, classes] to the classes.
    """
    log_scores = np.log(scores.clip(_MIN_PROBABILITY))
    score_std = np.sqrt(log_scores.var(axis=0).mean())
    thresholds = np.full(len(shares), DEFAULT_THRESHOLD)
    if score_std < _MIN_LOG_SCORE_STD:
        return thresholds
    temperature = _RELATIVE_TEMPERATURE * score_std
    target_shares = shares.clip(_MIN_PROBABILITY)
    log_thresholds = log_scores.mean(axis=0)
    for _ in range(_SINKHORN_ITERATIONS):
        predicted_shares = softmax((log_scores - log_thresholds) / temperature, axis=1).mean(axis=0)
        log_thresholds += temperature * np.log(predicted_shares.clip(_MIN_PROBABILITY) / target_shares)
    return softmax(log_thresholds).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
