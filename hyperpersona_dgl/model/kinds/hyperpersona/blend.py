"""The network that the default model trains on a study where no pretrained one applies, and its weight in the blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.interface import Problem, Signature, Task
from hyperpersona_dgl.model.kinds.hyperpersona.network import NETWORK_PREFIX, PooledNetwork, restore_pooled_network
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.arrays import Array

# The head starts at zero and the mask changes only past a threshold, so both need a higher rate than the layers.
_TRAINING_CONFIG = TrainingConfig(
    epochs=6, batch_size=32, learning_rate=1e-4, weight_decay=1e-2, keep="average", rates={"output": 4e-4, "mask": 3e-2}
)
_TARGET_CASE_PASSES = 10_000  # the network overfits after a few hundred steps, so a large corpus gets fewer epochs
_MIN_EPOCHS = 2  # weight averaging starts after the first
# The normal prior on the share. On the corpora measured, the best share for the network is small.
_PRIOR_MEAN = 0.1
_PRIOR_STD = 0.15
# Both components keep a nonzero weight, so that an explanation covers both.
_MIN_SHARE = 0.02
_MAX_SHARE = 0.98

# Keys in model files, which must not change.
_SHARE_KEY = "share"
_SCALE_KEY = "unit"
_MEAN_KEY = "middle"


@dataclass(frozen=True)
class NetworkBlend:
    """Blends a linear estimate of `label - mean` with that of a network.

    Attributes
    ----------
    network : PooledNetwork
        The network that was trained on the study.
    share : float
        Its weight.
    output_mean, output_scale : Array of shape [columns]
        The network's estimate is `output_scale * (outputs - output_mean)`.
    """

    network: PooledNetwork
    share: float
    output_mean: Array
    output_scale: Array

    def to_arrays(self) -> dict[str, Array]:
        """Return the fields by their keys in model files."""
        arrays = {_SHARE_KEY: np.array([self.share]), _MEAN_KEY: self.output_mean, _SCALE_KEY: self.output_scale}
        return arrays | self.network.saved(NETWORK_PREFIX)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], signature: Signature) -> NetworkBlend | None:
        """Invert `to_arrays`, or return None if `arrays` hold no blend."""
        if _SHARE_KEY not in arrays:
            return None
        network = restore_pooled_network(arrays, signature)
        return cls(network, arrays[_SHARE_KEY].item(), arrays[_MEAN_KEY], arrays[_SCALE_KEY])

    def mix_estimates(self, linear_estimates: Tensor, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the weighted mean [cases, columns] of `linear_estimates` and the network's estimates."""
        centered_outputs = self.network(graph, None, vectors) - torch.tensor(self.output_mean).float()
        network_estimates = torch.tensor(self.output_scale).float() * centered_outputs
        return (1 - self.share) * linear_estimates + self.share * network_estimates


def train_study_networks(problem: Problem, tasks: Sequence[Task]) -> list[Trainer]:
    """Train one network for each task from random weights, and return their trainers."""
    signature = problem.signature
    default_epochs = np.clip(round(_TARGET_CASE_PASSES / len(problem.cases)), _MIN_EPOCHS, _TRAINING_CONFIG.epochs)
    config = _TRAINING_CONFIG.with_epochs(problem.settings.epochs or int(default_epochs))
    build_network = partial(PooledNetwork, signature.spec.width, signature.levels, signature.outcomes.width)
    trainers = [Trainer(build_network, config, task, signature.outcomes.binary) for task in tasks]
    train_networks(trainers, problem.loader.iter_chunks)
    return trainers


def fit_network_blend(
    trainer: Trainer, rows: Array, linear_estimates: Array, labels: Array, binary: Array
) -> NetworkBlend:
    """Weight the trained network against left-out `linear_estimates` of `labels`, which are both [rows, columns]."""
    label_mean = np.nanmean(labels, axis=0)
    label_std = np.nanstd(labels, axis=0).clip(1e-9)
    # To first order, a unit change in a logit changes the probability by the variance of the label.
    output_scale = np.where(binary, label_std**2, 1)
    output_mean = np.nanmean(trainer.validation_outputs, axis=0)
    network_estimates = output_scale * (trainer.validation_outputs[rows] - output_mean)
    share = estimate_network_share(
        linear_estimates / label_std, network_estimates / label_std, (labels - label_mean) / label_std
    )
    assert isinstance(trainer.final_network, PooledNetwork)
    return NetworkBlend(trainer.final_network, share, output_mean, output_scale)


def estimate_network_share(linear: Array, network: Array, targets: Array) -> float:
    """Estimate s in `estimate = (1 - s) * linear + s * network`, by Bayesian regression on held-out cases.

    With difference = network - linear and residual = targets - linear, the model and its posterior mean are::

        residual = s * difference + noise,      s ~ Normal(m, d^2)
        s = (sum(difference * residual) + m * k) / (sum(difference^2) + k),     k = var(noise) / d^2

    All three arrays are [cases, columns], hold `label - mean` or its estimate in standard deviations of the label, and
    may contain NaN. All columns share one s, since a small study has few held-out cases.
    """
    is_complete = ~np.isnan(linear + network + targets)
    differences = (network - linear)[is_complete]
    residuals = (targets - linear)[is_complete]
    noise_variance = np.sum(residuals**2) / max(len(residuals), 1)
    prior_weight = noise_variance / _PRIOR_STD**2 + 1e-9
    share = (differences @ residuals + _PRIOR_MEAN * prior_weight) / (differences @ differences + prior_weight)
    return float(np.clip(share, _MIN_SHARE, _MAX_SHARE))
