"""The default model's head: ridge regression on blocks of features, shrunk toward each trait's prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.model.kinds.hyperpersona.prior import TraitPrior
from hyperpersona_dgl.model.linear.ridge import fit_averaged_ridge, group_columns_by_labeled_rows
from hyperpersona_dgl.utils.arrays import Array

# Hypotheses about which feature blocks carry the signal, as each block's total variance. The data weight them.
_STYLE_VARIANCES = {"vector": 1.0, "constructs": 0.1, "length": 0.005}  # topic and style, as for age
_AFFECT_VARIANCES = {"vector": 0.5, "constructs": 0.4, "sent": 0.15, "word": 0.25, "length": 0.015}  # and attitudes
_NETWORK_VARIANCES = _AFFECT_VARIANCES | {"word": 0.5, "state": 0.7, "outputs": 0.5}  # the same, with pretraining
_TOPIC_VARIANCES = {"topic": 1.0, "vector": 0.2}  # the subject of an open answer
_QUESTION_SHARE = 0.7  # relative to all other blocks; some survey questions are more informative than others

_SHARED_PRIOR_FACTOR = 0.6  # for each of two correlated directions, so that their sum has about the weight of one
_MAX_Z_SCORE = 5  # a feature that barely varied in training then has little effect on a new text
_MIN_LOG_LENGTH_STD = 0.3  # so that texts of nearly equal length do not amplify the noise in that feature


@dataclass(frozen=True)
class RidgeHead:
    """A linear estimate of `label - mean`.

    It is::

        clip(features - feature_mean, +-max_deviation) @ weights + intercepts

    Attributes
    ----------
    feature_mean, max_deviation : Array of shape [features]
        The training mean of each feature, and the limit on deviations from it.
    weights : Array of shape [features, columns]
        The coefficients.
    intercepts : Array of shape [columns]
        The intercepts.
    """

    feature_mean: Array
    max_deviation: Array
    weights: Array
    intercepts: Array

    def to_arrays(self) -> dict[str, Array]:
        """Return the fields by their keys in model files, which must not change."""
        return {
            "path.centre": self.feature_mean,
            "path.reach": self.max_deviation,
            "path.weights": self.weights,
            "path.offset": self.intercepts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> RidgeHead:
        """Invert `to_arrays`."""
        return cls(
            feature_mean=arrays["path.centre"],
            max_deviation=arrays["path.reach"],
            weights=arrays["path.weights"],
            intercepts=arrays["path.offset"],
        )

    def predict(self, features: Tensor) -> Tensor:
        """Map `features` [cases, features] to estimates [cases, columns]."""
        deviations = self.compute_deviations(features)
        return deviations @ _convert_to_tensor(self.weights) + _convert_to_tensor(self.intercepts)

    def compute_deviations(self, features: Tensor) -> Tensor:
        """Center and clip `features` [cases, features]. A missing feature (NaN) becomes zero."""
        centered = (features - _convert_to_tensor(self.feature_mean)).nan_to_num()
        max_deviation = _convert_to_tensor(self.max_deviation)
        return centered.clamp(-max_deviation, max_deviation)

    def select_features(self, block: slice) -> RidgeHead:
        """Return the part of the head that reads the features in `block`, with intercepts of zero."""
        zeros = np.zeros_like(self.intercepts)
        return RidgeHead(self.feature_mean[block], self.max_deviation[block], self.weights[block], zeros)

    def compute_variance_share(self, features: Tensor, blocks: Sequence[slice]) -> float:
        """Return the fraction of the estimates' variance that `blocks` account for, as the mean over the columns."""
        estimates = self.predict(features)
        estimates -= estimates.mean(dim=0)
        block_estimates = sum(self.select_features(block).predict(features[:, block]) for block in blocks)
        shares = (block_estimates * estimates).sum(dim=0) / estimates.square().sum(dim=0).clamp_min(1e-12)
        return shares.clamp(0, 1).mean().item()


def fit_ridge_head(
    features: Array,
    blocks: Mapping[str, slice],
    labels: Array,
    groups: Array,
    trait_priors: Sequence[TraitPrior | None],
) -> tuple[RidgeHead, Array]:
    """Fit the head on training cases.

    Parameters
    ----------
    features : Array of shape [rows, features]
        The features of each case.
    blocks : mapping of str to slice
        The position of each block within `features`.
    labels : Array of shape [rows, columns]
        The labels, with NaN where one is missing.
    groups : Array of shape [rows]
        The group that each case is left out with.
    trait_priors : sequence of TraitPrior or None
        For each column, the prior that its weights are shrunk toward. With None, they are shrunk toward zero.

    Returns
    -------
    head : RidgeHead
        The fitted head.
    left_out : Array of shape [rows, columns]
        Each row's estimate, computed without its group.
    """
    masked_features = np.ma.masked_invalid(features)
    feature_count = features.shape[1]
    head = RidgeHead(
        feature_mean=masked_features.mean(axis=0).filled(0),
        max_deviation=_MAX_Z_SCORE * masked_features.std(axis=0).filled(0),
        weights=np.zeros((feature_count, labels.shape[1])),
        intercepts=np.zeros(labels.shape[1]),
    )
    deviations = head.compute_deviations(torch.tensor(features)).numpy()
    variances = deviations.var(axis=0)
    feature_scales = [_compute_feature_scales(hypothesis, blocks, variances) for hypothesis in _list_hypotheses(blocks)]

    left_out = np.full(labels.shape, np.nan)
    for rows, columns in group_columns_by_labeled_rows(labels):
        mean = deviations[rows].mean(axis=0)
        centered = deviations[rows] - mean
        targets = labels[np.ix_(rows, columns)]
        column_priors = [trait_priors[column] for column in columns]
        prior_weights = _compute_prior_weights(centered, blocks, targets, column_priors)
        prior_estimates = centered @ prior_weights
        residual_weights, residual_estimates = fit_averaged_ridge(
            centered, feature_scales, targets - prior_estimates, groups[rows]
        )
        head.weights[:, columns] = prior_weights + residual_weights
        head.intercepts[columns] = -mean @ head.weights[:, columns]
        left_out[np.ix_(rows, columns)] = prior_estimates + residual_estimates
    return head, left_out


def _list_hypotheses(blocks: Mapping[str, slice]) -> list[dict[str, float]]:
    """Return the weightings of the blocks to average over. The first ignores the network, so the data can reject it."""
    affect_variances = _NETWORK_VARIANCES if "state" in blocks else _AFFECT_VARIANCES
    hypotheses = [_STYLE_VARIANCES, affect_variances]
    if "questions" in blocks:
        hypotheses.append(affect_variances | {"questions": _QUESTION_SHARE * sum(affect_variances.values())})
    if "topic" in blocks:
        hypotheses.append(_TOPIC_VARIANCES)
    return hypotheses


def _compute_prior_weights(
    features: Array, blocks: Mapping[str, slice], targets: Array, trait_priors: Sequence[TraitPrior | None]
) -> Array:
    """Return the weights [features, columns] that each prior's correlation along its direction implies."""
    weights = np.zeros((features.shape[1], len(trait_priors)))
    for column, prior in enumerate(trait_priors):
        if prior is None:
            continue
        directions = {"vector": prior.direction}
        effect = prior.correlation * targets[:, column].std()
        if prior.topic_direction is not None and "topic" in blocks:
            directions["topic"] = prior.topic_direction
            effect *= _SHARED_PRIOR_FACTOR
        for name, direction in directions.items():
            projection_std = max((features[:, blocks[name]] @ direction).std(), 1e-6)
            weights[blocks[name], column] = direction * effect / projection_std
    return weights


def _compute_feature_scales(
    block_variances: Mapping[str, float], blocks: Mapping[str, slice], variances: Array
) -> Array:
    """Return the scales [features] that give each block its total variance. A block's features share one scale."""
    scales = np.zeros(len(variances), np.float32)
    for name, block in blocks.items():
        min_variance = _MIN_LOG_LENGTH_STD**2 if name == "length" else 1e-6
        scales[block] = np.sqrt(block_variances.get(name, 0) / max(variances[block].sum(), min_variance))
    return scales


def _convert_to_tensor(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
