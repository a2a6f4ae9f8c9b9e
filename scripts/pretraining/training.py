"""Train the graph transformer on all corpora at once, over frozen vectors."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.model.nn.base import MIN_FEATURE_STD, get_node_vectors
from hyperpersona_dgl.model.pretrained.network import PretrainedNetwork
from hyperpersona_dgl.utils.arrays import Array, sum_segments

logger = logging.getLogger(__name__)

_BATCH_SIZE = 128  # texts
_LEARNING_RATE = 0.002
_MASK_LEARNING_RATE = 0.03  # a logit must be able to move by several units in a few hundred steps
_WEIGHT_DECAY = 0.1
_WARMUP_FRACTION = 0.05
_MAX_GRAD_NORM = 1.0
_INPUT_DROPOUT_RATE = 0.2
_NOISE_ROW_COUNT = 20_000  # dropout masks are windows of one table, since drawing them would take a fifth of a step
_SCALING_SAMPLE_SIZE = 4_000  # texts
# Users' texts are paragraphs, and most training texts are sentences. In this share of a batch's short texts, each
# group of `_JOINED_TEXT_COUNT` from one corpus becomes one document with their mean label.
_JOINED_FRACTION = 0.25
_JOINED_TEXT_COUNT = 3
_MAX_JOINED_WORDS = 40
# The mask learns during this share of the steps, under a penalty on the difference between its expected and its
# target density. It is then fixed, so that the other weights adapt to exactly the features that are kept.
_MASK_TRAINING_FRACTION = 0.3
_MASK_PENALTY = 20.0


@dataclass(frozen=True)
class TrainingSet:
    """The texts of all corpora.

    Attributes
    ----------
    encoded : Encoded
        The texts' vectors.
    labels : Array of shape [texts, outputs]
        The standardized labels, with NaN where a corpus lacks an output.
    corpus_rows : sequence of Array
        The rows of each corpus.
    epoch_sizes : sequence of int
        The number of texts that an epoch draws from each corpus.
    """

    encoded: Encoded
    labels: Array
    corpus_rows: Sequence[Array]
    epoch_sizes: Sequence[int]


def train_network(data: TrainingSet, epoch_count: int, mask_density: float, checkpoint_path: Path) -> PretrainedNetwork:
    """Train a network whose mask keeps about `mask_density` of the features, and resume from `checkpoint_path`."""
    torch.manual_seed(0)
    network = PretrainedNetwork(data.encoded.docs.vectors.shape[1], data.labels.shape[1])
    _fit_input_scaling(network, data)
    optimizer = _create_optimizer(network)
    first_epoch = 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path)
        network.load_state_dict(checkpoint["network"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        first_epoch = checkpoint["epoch_count"]
    noise = torch.empty(_NOISE_ROW_COUNT, network.input_mean.shape[1]).bernoulli_(1 - _INPUT_DROPOUT_RATE)
    noise /= 1 - _INPUT_DROPOUT_RATE
    if mask_density == 1:
        network.mask.requires_grad_(False)

    for epoch in range(first_epoch, epoch_count):
        rng = np.random.default_rng(epoch)
        generator = torch.Generator().manual_seed(epoch)
        losses = []
        for epoch_progress, encoded, labels, weights in _iter_batches(data, rng):
            progress = (epoch + epoch_progress) / epoch_count
            _set_learning_rates(optimizer, progress)
            is_mask_learning = mask_density < 1 and progress < _MASK_TRAINING_FRACTION
            network.mask.train(is_mask_learning)

            graph = build_heterograph(encoded)
            outputs = network(graph, generator, _drop_inputs(network, get_node_vectors(graph), noise, rng))
            loss = ((outputs - labels).square() * weights).sum() / _BATCH_SIZE
            losses.append(loss.item())
            if is_mask_learning:
                loss = loss + _MASK_PENALTY * (_estimate_mask_density(network) - mask_density).square()
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRAD_NORM)
            optimizer.step()

        checkpoint = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "epoch_count": epoch + 1}
        torch.save(checkpoint, checkpoint_path.with_suffix(".partial"))
        checkpoint_path.with_suffix(".partial").replace(checkpoint_path)
        kept_count = int((network.mask.logits >= 0).sum())
        logger.info(f"Epoch {epoch + 1} of {epoch_count}: loss {np.mean(losses):.3f}, {kept_count} features kept")
    return network.eval()


def _fit_input_scaling(network: PretrainedNetwork, data: TrainingSet) -> None:
    rows = np.random.default_rng(0).permutation(len(data.encoded))[:_SCALING_SAMPLE_SIZE]
    vectors = get_node_vectors(build_heterograph(data.encoded.take(rows)))
    for index, level in enumerate(network.levels):
        network.input_mean[index] = vectors[level].mean(0)
        network.input_std[index] = vectors[level].std(0).clamp_min(MIN_FEATURE_STD)


def _create_optimizer(network: PretrainedNetwork) -> torch.optim.AdamW:
    matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    vectors = [value for value in network.parameters() if value.ndim == 1 and value is not network.mask.logits]
    groups = [
        {"params": matrices, "peak_lr": _LEARNING_RATE, "weight_decay": _WEIGHT_DECAY},
        {"params": vectors, "peak_lr": _LEARNING_RATE, "weight_decay": 0.0},
        {"params": [network.mask.logits], "peak_lr": _MASK_LEARNING_RATE, "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def _set_learning_rates(optimizer: torch.optim.AdamW, progress: float) -> None:
    """Apply a linear warm-up, and then a linear decay to zero at a `progress` of 1."""
    factor = min(progress / _WARMUP_FRACTION, (1 - progress) / (1 - _WARMUP_FRACTION))
    for group in optimizer.param_groups:
        group["lr"] = factor * group["peak_lr"]


def _estimate_mask_density(network: PretrainedNetwork) -> Tensor:
    """Return a differentiable estimate of the share of features that the mask keeps in evaluation mode."""
    logits = network.mask.logits
    soft_density = torch.sigmoid(logits).mean()
    return (logits >= 0).float().mean() + soft_density - soft_density.detach()


def _drop_inputs(
    network: PretrainedNetwork, vectors: dict[str, Tensor], noise: Tensor, rng: np.random.Generator
) -> dict[str, Tensor]:
    """Apply dropout to each vector's difference from its level's mean."""
    dropped = {}
    for index, level in enumerate(network.levels):
        noise_rows = (rng.integers(len(noise)) + torch.arange(len(vectors[level]))) % len(noise)
        dropped[level] = torch.lerp(network.input_mean[index], vectors[level], noise[noise_rows])
    return dropped


def _iter_batches(data: TrainingSet, rng: np.random.Generator) -> Iterator[tuple[float, Encoded, Tensor, Tensor]]:
    """Yield the progress through the epoch, the documents, their labels and the labels' weights in the loss."""
    batch_count = math.ceil(sum(data.epoch_sizes) / _BATCH_SIZE)
    groups = [
        group
        for rows, epoch_size in zip(data.corpus_rows, data.epoch_sizes, strict=True)
        for group in _group_rows(np.resize(rng.permutation(rows), epoch_size), data.encoded.docs.n_words, rng)
    ]
    for batch_index, group_indices in enumerate(np.array_split(rng.permutation(len(groups)), batch_count)):
        sizes = np.array([len(groups[index]) for index in group_indices])
        rows = np.concatenate([groups[index] for index in group_indices])
        is_labeled = ~np.isnan(data.labels[rows])
        label_counts = sum_segments(is_labeled.astype(np.float32), sizes)
        labels = sum_segments(np.nan_to_num(data.labels[rows]), sizes) / label_counts.clip(1)
        # A text with k labels has a total weight of sqrt(k), so that 27 emotions do not outweigh one valence 27 times.
        weights = (label_counts == sizes[:, None]) / np.sqrt((label_counts > 0).sum(axis=1, keepdims=True).clip(1))
        weights *= sizes[:, None]  # the noise in a mean of n labels has 1/n of the variance
        encoded = data.encoded.take(rows).pool(sizes)
        yield (batch_index + 0.5) / batch_count, encoded, torch.tensor(labels), torch.tensor(weights).float()


def _group_rows(rows: Array, word_counts: Array, rng: np.random.Generator) -> list[Array]:
    """Split one corpus's `rows` into documents: most hold one text, and some hold several short ones."""
    is_joined = (rng.random(len(rows)) < _JOINED_FRACTION) & (word_counts[rows] <= _MAX_JOINED_WORDS)
    joined_rows = rows[is_joined]
    starts = range(0, len(joined_rows), _JOINED_TEXT_COUNT)
    return [*rows[~is_joined, None], *(joined_rows[start : start + _JOINED_TEXT_COUNT] for start in starts)]
