"""The store's encoder, fine-tuned on whole texts, after Jiang et al. (2020) and El-Demerdash et al. (2022).

As in ULMFiT (Howard and Ruder, 2018), the head is fitted first, the layers are unfrozen from the top down, and each
layer has a lower learning rate than the one above it. The head is fitted by ridge regression, so it takes no epoch.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch

from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.encoder.backends.int8.architectures import FAMILIES
from hyperpersona_dgl.encoder.backends.transformers import is_out_of_memory
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.exceptions import ModelError
from hyperpersona_dgl.graph.loader import Chunk
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.kinds.fine_tuned.activations import Window, compute_activations
from hyperpersona_dgl.model.kinds.fine_tuned.network import MAX_STEP_ELEMENTS, FineTuningNetwork
from hyperpersona_dgl.model.linear.ridge import (
    compute_mean_and_std,
    fit_calibrated_model,
    make_standardized_ridge_solver,
)
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.arrays import Array, split_by_budget
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.progress import track_progress

logger = logging.getLogger(__name__)

TRAINING_CONFIG = TrainingConfig(epochs=3, batch_size=16, learning_rate=2e-5, weight_decay=1e-2, keep="average")
# The ratio of the top layer's learning rate to the lowest trained layer's. ULMFiT uses it between each of its three.
_LEARNING_RATE_DECAY = 2.6
_TRAINED_LAYERS_ON_CPU = 2  # the time grows with each layer; a GPU trains all of them
_MAX_CACHE_BYTES = 1200 << 20  # of activations; those of the remaining cases are recomputed in each epoch
_MAX_CHUNK_BYTES = 200 << 20  # of recomputed activations that are in memory together
_FLOPS = 1.0e11  # what two laptop cores reach in these layers
_MIN_STEP_ELEMENTS = MAX_STEP_ELEMENTS // TRAINING_CONFIG.batch_size  # one case's part of a full step

# Keys in model files, which must not change.
_FROZEN_LAYER_COUNT_KEY = "frozen"
_NETWORK_PREFIX = ""


class _Placement(NamedTuple):
    """The device that trains the network, and the number of lower layers that stay frozen on it."""

    device: str
    frozen_layer_count: int


class _FrozenActivations:
    """The outputs of the frozen layers for every case, cached up to `_MAX_CACHE_BYTES`.

    Attributes
    ----------
    initial_vectors : Array of shape [cases, width]
        Each case's vector before any fine-tuning.
    """

    def __init__(self, problem: Problem) -> None:
        signature = problem.signature
        placement = problem.shared(_choose_placement)
        self._texts = problem.cases.texts
        self._pipeline = EncodingPipeline(signature.spec, signature.precision, problem.settings.device)
        self._layer = placement.frozen_layer_count
        self._byte_counts = problem.cases.pooled.n_tokens.astype(np.int64) * signature.spec.width  # as int8
        self._cached_count = int(np.searchsorted(np.cumsum(self._byte_counts), _MAX_CACHE_BYTES, side="right"))
        self._cache: Chunk = {}

        with torch.random.fork_rng(devices=[]):  # initializing the unused head would advance the global generator
            network = FineTuningNetwork(signature.spec, self._layer, 1).to(placement.device).train()
        vector_batches = []
        with track_progress("Encoding", int(self._byte_counts.sum())) as advance, torch.no_grad():
            for batch_slice in split_by_budget(self._byte_counts, MAX_STEP_ELEMENTS):
                chunk = self._compute_chunk(range(batch_slice.start, batch_slice.stop))
                self._cache |= {row: case for row, case in chunk.items() if row < self._cached_count}
                vector_batches.append(network.compute_vectors(list(chunk.values())).cpu().numpy())
                advance(int(self._byte_counts[batch_slice].sum()))
        self.initial_vectors = np.concatenate(vector_batches)

    def iter_chunks(self, rows: Array, rng: np.random.Generator | None) -> Iterator[Chunk]:
        """Yield the cached cases, and then recompute the rest of `rows`, shuffled if `rng` is not None."""
        yield self._cache
        uncached_rows = np.unique(rows[rows >= self._cached_count])
        if rng is not None:
            uncached_rows = rng.permutation(uncached_rows)
        for chunk_slice in split_by_budget(self._byte_counts[uncached_rows], _MAX_CHUNK_BYTES):
            yield self._compute_chunk(uncached_rows[chunk_slice].tolist())

    def _compute_chunk(self, rows: Sequence[int]) -> Chunk:
        cases = compute_activations(self._pipeline, self._layer, [self._texts[row] for row in rows])
        return dict(zip(rows, cases, strict=True))


class FineTunedModel(Member):
    """One `FineTuningNetwork` for all columns, with averaged weights."""

    name = "fine-tuned"
    description = "the encoder itself, fine-tuned with gradual unfreezing and a learning rate for each layer"
    needs = "text"

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the time on a CPU. A layer takes 24 * width^2 operations per token, and training triples that."""
        placement = problem.shared(_choose_placement)
        if placement.device != "cpu":
            return 0
        spec = problem.signature.spec
        trained_layer_count = spec.layer_range[-1] - placement.frozen_layer_count
        forward_operations = 24 * spec.width**2 * trained_layer_count * float(problem.cases.pooled.n_tokens.sum())
        return 3 * TRAINING_CONFIG.with_epochs(problem.settings.epochs).epochs * forward_operations / _FLOPS

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Check the encoder's architecture, and run the frozen layers on every case."""
        problem.shared(_FrozenActivations)

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fine-tune the network, and restart with half the step size whenever the device runs out of memory."""
        placement = problem.shared(_choose_placement)
        max_step_elements = MAX_STEP_ELEMENTS
        while (trainer := _try_training(problem, task, max_step_elements)) is None:
            max_step_elements //= 2
            if max_step_elements < _MIN_STEP_ELEMENTS:
                raise ModelError(
                    f"The {placement.device} device has too little free memory to fine-tune this encoder. "
                    f"Close other programs that use it, or pass {format_option('device', 'cpu')}."
                )
            logger.warning("The GPU ran out of memory, so training restarts with steps of half the size.")
        header = {_FROZEN_LAYER_COUNT_KEY: placement.frozen_layer_count}
        member = cls(problem.signature, header, trainer.final_network.cpu().saved(_NETWORK_PREFIX))
        return Fit(member, trainer.validation_outputs, trainer.history)

    @property
    def frozen_layer_count(self) -> int:
        """The number of lower layers that were not trained."""
        return self.header[_FROZEN_LAYER_COUNT_KEY]

    @cached_property
    def network(self) -> FineTuningNetwork:
        """The network, with the stored weights."""
        signature = self.signature
        return FineTuningNetwork.restored(
            self.arrays, _NETWORK_PREFIX, signature.spec, self.frozen_layer_count, signature.outcomes.width
        )

    def logits(self, batch: Batch) -> Array:
        """Encode the texts on the CPU, and return their logits [cases, columns]."""
        pipeline = EncodingPipeline(self.signature.spec, self.signature.precision, "cpu")
        character_counts = np.array([len(text) for text in batch.texts])
        chunk_logits = []
        for chunk_slice in pipeline.split_chunks(character_counts, 1):
            cases = _compute_cached_activations(pipeline, self.frozen_layer_count, tuple(batch.texts[chunk_slice]))
            chunk_logits.append(self.network(cases).numpy())
        return np.concatenate(chunk_logits)


@lru_cache(maxsize=16)
def _compute_cached_activations(pipeline: EncodingPipeline, layer: int, texts: tuple[str, ...]) -> list[list[Window]]:
    """Call `compute_activations` once for all members, each of which scores every new text."""
    return compute_activations(pipeline, layer, texts)


def _choose_placement(problem: Problem) -> _Placement:
    """Check that the encoder can be fine-tuned, and choose the device and the frozen layers."""
    spec = problem.signature.spec
    family = hub.load_config(spec.name, spec.revision).model_type
    if family not in FAMILIES:
        raise ModelError(
            f"The fine-tuned model trains encoders of the families {', '.join(FAMILIES)}, but the store's encoder is a "
            f"{family} model. Copy the store with `hp reencode --encoder default`."
        )
    pipeline = EncodingPipeline(spec, device=problem.settings.device)
    # Loading the encoder verifies a GPU's results against the CPU's, and may fall back to the CPU.
    device = pipeline.load_encoder().model.device if pipeline.uses_gpu else "cpu"
    if device == "cpu":
        return _Placement(device, max(0, spec.layer_range[-1] - _TRAINED_LAYERS_ON_CPU))
    return _Placement(device, 0)


def _try_training(problem: Problem, task: Task, max_step_elements: int) -> Trainer | None:
    """Train one network. Return None if the device runs out of memory."""
    placement = problem.shared(_choose_placement)
    activations = problem.shared(_FrozenActivations)
    spec = problem.signature.spec
    outcomes = problem.signature.outcomes

    def build_network() -> FineTuningNetwork:
        network = FineTuningNetwork(spec, placement.frozen_layer_count, outcomes.width, max_step_elements)
        _fit_head(network, activations.initial_vectors, problem, task)
        return network.to(placement.device)

    decays = np.geomspace(1, _LEARNING_RATE_DECAY, spec.layer_range[-1] - placement.frozen_layer_count).tolist()
    rates = {f"blocks.{index}.": TRAINING_CONFIG.learning_rate / decay for index, decay in enumerate(decays)}
    config = replace(TRAINING_CONFIG.with_epochs(problem.settings.epochs), rates=rates)
    try:
        trainer = Trainer(build_network, config, task, outcomes.binary)
        train_networks([trainer], activations.iter_chunks)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        return None
    return trainer


@torch.no_grad()
def _fit_head(network: FineTuningNetwork, vectors: Array, problem: Problem, task: Task) -> None:
    """Initialize the network's standardizer and head by ridge regression on `vectors` [cases, width]."""
    # The validation labels are withheld, since the `control` option needs unbiased outputs for those cases.
    labels = np.full(task.labels.shape, np.nan)
    labels[task.train] = task.labels[task.train]
    solver = make_standardized_ridge_solver(vectors, labels, problem.groups)
    model = fit_calibrated_model(solver, labels, problem.signature.outcomes.binary)
    mean, std = compute_mean_and_std(vectors[task.train])
    network.standardizer.mean.copy_(torch.tensor(mean))
    network.standardizer.std.copy_(torch.tensor(std))
    network.output.weight.copy_(torch.tensor(model.weights.T * std))
    network.output.bias.copy_(torch.tensor(model.intercepts + mean @ model.weights))
