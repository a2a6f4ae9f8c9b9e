"""Gradient descent for one network."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_swa_multi_avg_fn

from hyperpersona_dgl.graph.loader import Chunk, select_chunk_rows
from hyperpersona_dgl.model.interface import Task
from hyperpersona_dgl.model.nn.base import Network, get_stored_key
from hyperpersona_dgl.model.nn.optimizer import AdamW
from hyperpersona_dgl.utils.arrays import Array

_PREDICTION_BATCH_SIZE = 16  # cases, whose graphs then roughly fit the CPU cache
_MIN_BATCH_SIZE = 2  # one case has no standard deviation to normalize by
_MAX_GRAD_NORM = 1.0  # as in the paper's code
_MAX_SEED = 2**62  # within the signed 64-bit range that torch accepts


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters for training a network with AdamW.

    Attributes
    ----------
    epochs : int
        The number of passes over the training cases.
    batch_size : int
        The number of cases in a step.
    learning_rate, weight_decay : float
        The arguments of AdamW.
    keep : {"best", "average"}
        The final weights: those of the epoch with the lowest validation loss, or the average over all steps after
        the first epoch.
    rates : mapping of str to float
        Overrides `learning_rate` for the parameters whose stored keys start with each prefix.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    keep: Literal["best", "average"]
    rates: Mapping[str, float] = field(default_factory=dict)

    def with_epochs(self, epochs: int | None) -> TrainingConfig:
        """Return a copy with the given number of epochs, or an unchanged copy if `epochs` is None."""
        return replace(self, epochs=epochs or self.epochs)

    def get_learning_rate(self, stored_key: str) -> float:
        """Return the learning rate of the parameter with this stored key."""
        for prefix, learning_rate in self.rates.items():
            if stored_key.startswith(prefix):
                return learning_rate
        return self.learning_rate


class Trainer:
    """The training state of one network on one task. Pass it to `train_networks`.

    Parameters
    ----------
    build_network : callable
        Creates the network. It is called with torch's generator seeded from `task.seed`.
    config : TrainingConfig
        The hyperparameters.
    task : Task
        The labels and the data split.
    binary : Array of shape [columns]
        Whether each column of `task.labels` is binary.
    columns : sequence of int, optional
        The columns to learn. By default, all of them.

    Attributes
    ----------
    network : Network
        The network that the optimizer updates.
    final_network : Network
        The network that `config.keep` selects.
    validation_outputs : Array of shape [cases, columns]
        The outputs of `final_network` for the validation cases, and NaN for the others.
    history : dict of str to list of float
        The `training_loss` and `validation_loss` of each epoch.
    """

    def __init__(
        self,
        build_network: Callable[[], Network],
        config: TrainingConfig,
        task: Task,
        binary: Array,
        columns: Sequence[int] = (),
    ) -> None:
        columns = list(columns or range(len(binary)))
        labels = task.labels[:, columns]
        has_label = ~np.isnan(labels[task.train]).all(axis=1)
        self.config = config
        self.train_rows = task.train[has_label]
        self.validation_rows = task.validation
        self._targets = torch.tensor(labels, dtype=torch.float32)
        self._is_binary = torch.tensor(binary[columns])

        self._rng = np.random.default_rng([*task.seed, columns[0]])
        self._generator = torch.Generator().manual_seed(int(self._rng.integers(_MAX_SEED)))
        # torch's layers initialize themselves from the global generator, so it is seeded here and then restored.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._rng.integers(_MAX_SEED)))
            self.network = build_network()
        self._optimizer = _create_optimizer(self.network, config)
        self._averaged_network: AveragedModel | None = None

        self.final_network = self.network
        self.validation_outputs = np.full(labels.shape, np.nan)
        self.history: dict[str, list[float]] = {"training_loss": [], "validation_loss": []}
        self._epoch_outputs = self.validation_outputs.copy()
        self._step_losses: list[float] = []

    def train_on_chunk(self, chunk: Chunk, epoch: int) -> int:
        """Make one pass over the training cases in `chunk`, and return their number."""
        rows = self._rng.permutation(select_chunk_rows(chunk, self.train_rows))
        if len(rows) < _MIN_BATCH_SIZE:
            return len(rows)
        self.network.train().begin_pass(_get_cases(chunk, rows), epoch, self._rng)
        batch_count = min(math.ceil(len(rows) / self.config.batch_size), len(rows) // _MIN_BATCH_SIZE)
        is_past_warmup = epoch >= 1 or self.config.epochs == 1
        for batch_rows in np.array_split(rows, batch_count):
            self._run_step(chunk, batch_rows)
            if self.config.keep == "average" and is_past_warmup:
                self._update_average()
        return len(rows)

    def validate_on_chunk(self, chunk: Chunk, *, subsample: bool = False) -> None:
        """Score the validation cases in `chunk`. With `subsample`, each is subsampled as in a training step."""
        self.predict(chunk, self.validation_rows, self._epoch_outputs, self._rng if subsample else None)

    @torch.no_grad()
    def predict(self, chunk: Chunk, rows: Array, outputs: Array, rng: np.random.Generator | None = None) -> None:
        """Write the current network's outputs into `outputs` [cases, columns], for those of `rows` in `chunk`."""
        network = self._get_current_network().eval()
        chunk_rows = select_chunk_rows(chunk, rows)
        for start in range(0, len(chunk_rows), _PREDICTION_BATCH_SIZE):
            batch_rows = chunk_rows[start : start + _PREDICTION_BATCH_SIZE]
            inputs = network.collate(_get_cases(chunk, batch_rows), rng)
            outputs[batch_rows] = network(inputs).numpy()

    def finish_epoch(self) -> None:
        """Record the epoch's losses, and update `final_network` according to `config.keep`."""
        outputs = torch.tensor(self._epoch_outputs[self.validation_rows], dtype=torch.float32)
        validation_loss = float(self._compute_loss(outputs, self.validation_rows))
        is_best_epoch = validation_loss <= min(self.history["validation_loss"], default=np.inf)
        if self.config.keep == "average" or is_best_epoch:
            self.final_network = copy.deepcopy(self._get_current_network())
            self.validation_outputs = self._epoch_outputs.copy()
        self.history["training_loss"].append(float(np.mean(self._step_losses or [0])))
        self.history["validation_loss"].append(validation_loss)
        self._step_losses = []

    def _run_step(self, chunk: Chunk, rows: Array) -> None:
        inputs = self.network.collate(_get_cases(chunk, rows), self._rng)
        loss = self._compute_loss(self.network(inputs, self._generator), rows)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRAD_NORM)
        self._optimizer.step()
        self._step_losses.append(loss.item())

    def _update_average(self) -> None:
        if self._averaged_network is None:
            self._averaged_network = AveragedModel(self.network, multi_avg_fn=get_swa_multi_avg_fn())
        self._averaged_network.update_parameters(self.network)

    def _get_current_network(self) -> Network:
        if self._averaged_network is None:
            return self.network
        return cast("Network", self._averaged_network.module)

    def _compute_loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """Return the mean loss: the paper's Eq. 12 and 13 for binary labels, and squared error for continuous ones."""
        is_labeled = ~self._targets[rows].isnan()
        targets = self._targets[rows].nan_to_num()
        cross_entropy = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
        losses = torch.where(self._is_binary, cross_entropy, (outputs - targets) ** 2 / 2)
        return (losses * is_labeled).sum() / is_labeled.sum().clamp_min(1)


def _create_optimizer(network: Network, config: TrainingConfig) -> AdamW:
    parameters_by_rate: dict[float, list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        learning_rate = config.get_learning_rate(get_stored_key(network, name))
        parameters_by_rate.setdefault(learning_rate, []).append(parameter)
    return AdamW(parameters_by_rate, config.weight_decay)


def _get_cases(chunk: Chunk, rows: Array) -> list[object]:
    return [chunk[row] for row in rows.tolist()]
