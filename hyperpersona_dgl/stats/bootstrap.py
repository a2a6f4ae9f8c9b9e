"""Compute 95% intervals by a Bayesian bootstrap of authors, widened for small samples and for cross-validation.

Each author gets a gamma-distributed weight in each resample. No weight is zero, so no resample loses a rare class,
and the gamma's shape parameter sets the variance of the resamples without leaving a metric's range.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from hyperpersona_dgl.utils.arrays import Array

RESAMPLE_COUNT = 1000  # puts 25 resamples beyond each end of an interval
# In cross-validation each pair of authors in different folds enters a metric twice: A's label affects B's score,
# and B's label affects A's. That makes the metric's variance up to twice that of independent scores.
CROSS_VALIDATION_VARIANCE_FACTOR = 2.0
_PSEUDO_OBSERVATION_Z_SCORE = 2.0  # about one person in twenty is more extreme
_MAX_WEIGHTS_PER_BLOCK = 4_000_000  # 32 MB
_MIN_GAMMA_SHAPE = 0.05  # reached below about six authors, where one author already takes nearly all the weight


class Observations(NamedTuple):
    """Labels and scores, each [rows, columns]."""

    y_true: Array
    y_score: Array


class WeightedObservations(NamedTuple):
    """Labels and scores, each [rows, columns], with their `weights` [resamples, rows]."""

    y_true: Array
    y_score: Array
    weights: Array


@dataclass(frozen=True)
class ResampleBlock:
    """The resamples that are held in memory together.

    Attributes
    ----------
    weights : array [resamples, units]
    groups : array [units]
        The units of one group share their weight.
    gamma_shape : float
        The shape parameter of the weights' distribution, which is also their mean.
    is_cross_validated : bool
        Whether the scores to be resampled come from cross-validation.
    prior_seed : int or None
        Seeds the weights of pseudo-observations. None marks the original sample, in which every weight is 1.
    """

    weights: Array
    groups: Array
    gamma_shape: float
    is_cross_validated: bool
    prior_seed: int | None

    def select_weights(self, mask: Array) -> Array:
        """Return the weights [resamples, selected units] of the units where `mask` is true.

        One more author's weight is distributed evenly over them, so that labels which differ in only one person
        keep some variance in every resample.
        """
        weights = self.weights if mask.all() else self.weights[:, mask]
        if self.prior_seed is None:
            return weights
        return weights + self.gamma_shape / len(np.unique(self.groups[mask]))

    def append_prior(self, observed: WeightedObservations, prior: Observations) -> WeightedObservations:
        """Append the pseudo-observations in `prior`, which together have the weight of one author.

        A small sample often lacks the rare cases that decide a metric, and resampling cannot supply them: twenty
        correct predictions would give the accuracy an interval of 1 to 1. The original sample gets no prior.
        """
        if self.prior_seed is None:
            return observed
        prior_count = len(prior.y_true)
        rng = np.random.default_rng(self.prior_seed)
        prior_weights = rng.gamma(1 / prior_count, size=(len(observed.weights), prior_count))
        return WeightedObservations(
            y_true=np.vstack([observed.y_true, prior.y_true]),
            y_score=np.vstack([observed.y_score, prior.y_score]),
            weights=np.hstack([observed.weights, prior_weights]),
        )


def make_class_prior(column_count: int) -> Observations:
    """Return a confidently correct and a confidently wrong pseudo-observation of each class.

    A yes/no trait has a `column_count` of 1. For accuracy this is Jeffreys' prior.
    """
    classes = np.eye(column_count) if column_count > 1 else np.array([[0.0], [1.0]])
    wrong_classes = np.roll(classes, 1, axis=0)
    return Observations(np.vstack([classes, classes]), np.vstack([classes, wrong_classes]))


def make_continuous_prior(y_true: Array, y_score: Array, *, same_scale: bool) -> Observations:
    """Return four extreme pseudo-observations on the axes of the sample's scatter: two concordant, two discordant.

    `y_true` and `y_score` have the shape [rows, 1]. With `same_scale`, which says that the scores were fitted to
    these labels' scale, the concordant scores equal their labels. A small sample can shrink a good model's scores to
    nearly a constant, and the scatter alone would then rule out what the model can do.
    """
    scale = max(np.abs(y_true).max(), np.abs(y_score).max()) or 1.0  # so that no square overflows
    pairs = np.hstack([y_true, y_score]) / scale
    means = pairs.mean(axis=0)
    stds = pairs.std(axis=0)
    correlation = np.clip((pairs - means).prod(axis=1).mean() / (stds.prod() or 1.0), -1, 1)
    axis_lengths = np.sqrt([[1 + correlation], [1 - correlation]])
    axes = _PSEUDO_OBSERVATION_Z_SCORE * stds * axis_lengths * [[1, 1], [1, -1]]
    points = scale * (means + np.vstack([axes, -axes]))
    if same_scale:
        points[::2, 1] = points[::2, 0]
    return Observations(points[:, :1], points[:, 1:])


def make_original_block(groups: Array, *, is_cross_validated: bool) -> ResampleBlock:
    """Return the original sample as a block of one resample."""
    return ResampleBlock(np.ones((1, len(groups))), groups, 1.0, is_cross_validated, prior_seed=None)


def iter_resample_blocks(
    groups: Array, author_count: int, seed: int, *, is_cross_validated: bool
) -> Iterator[ResampleBlock]:
    """Yield `RESAMPLE_COUNT` resamples of `groups` [units], in blocks of bounded size.

    `author_count` is the smallest number of groups on which any metric is computed.
    """
    rng = np.random.default_rng(seed)
    group_indices = np.unique(groups, return_inverse=True)[1]
    variance_factor = CROSS_VALIDATION_VARIANCE_FACTOR if is_cross_validated else 1.0
    gamma_shape = _compute_gamma_shape(max(author_count, 2), variance_factor)
    block_size = max(1, _MAX_WEIGHTS_PER_BLOCK // len(groups))
    for start in range(0, RESAMPLE_COUNT, block_size):
        resample_count = min(block_size, RESAMPLE_COUNT - start)
        group_weights = rng.standard_gamma(gamma_shape, size=(resample_count, group_indices.max() + 1))
        prior_seed = int(rng.integers(2**32))
        yield ResampleBlock(group_weights[:, group_indices], group_indices, gamma_shape, is_cross_validated, prior_seed)


def compute_interval(value: float, resampled_values: Array) -> tuple[float, float]:
    """Return the central 95% of `resampled_values`, extended to contain the original sample's `value`."""
    valid_values = resampled_values[~np.isnan(resampled_values)]
    if np.isnan(value) or not len(valid_values):
        return np.nan, np.nan
    low, high = np.quantile(valid_values, [0.025, 0.975])
    return float(min(low, value)), float(max(high, value))


def remove_pooling_bias(scores: Array, labels: Array, folds: Array | None) -> Array:
    """Subtract from each score the shift in the mean label that leaving out its fold caused.

    The shapes are `scores` [repeats, units, columns], `labels` [units, columns] and `folds` [repeats, units].
    """
    if folds is None:
        return scores
    label_table = pd.DataFrame(labels)
    shifts = []
    for repeat_folds in folds:
        by_fold = label_table.groupby(repeat_folds)
        training_sums = label_table.sum() - by_fold.transform("sum")
        training_counts = label_table.count() - by_fold.transform("count")
        shifts.append((training_sums / training_counts - label_table.mean()).to_numpy())
    return scores - np.nan_to_num(shifts, posinf=0, neginf=0)


def _compute_gamma_shape(author_count: int, variance_factor: float) -> float:
    """Return the shape at which a mean's interval is as wide as Student's for `variance_factor` times the variance.

    With n weights of shape a, the variance of a weighted mean is the data's variance over (n a + 1). The evenly
    distributed weight of `ResampleBlock.select_weights` narrows the interval by n / (n + 1).
    """
    widening = variance_factor * (stdtrit(author_count - 1, 0.975) / ndtri(0.975)) ** 2
    narrowing = (author_count / (author_count + 1)) ** 2
    return max(((author_count - 1) / widening * narrowing - 1) / author_count, _MIN_GAMMA_SHAPE)
