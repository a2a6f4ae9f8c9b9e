"""The network of Heydari and Ramezani (2026) as the paper trains it: one for each trait, at its best epoch."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from hyperpersona_dgl.encoder.backends.selection import supports_bfloat16
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.loader import estimate_graph_costs
from hyperpersona_dgl.model.interface import Batch, Fit, Problem, Task
from hyperpersona_dgl.model.nn.base import LAYER_WIDTHS, GraphMember, StoredParts
from hyperpersona_dgl.model.nn.graph_transformer import GraphTransformer
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.arrays import Array

# These values are from section 4.2 of the paper.
TRAINING_CONFIG = TrainingConfig(epochs=30, batch_size=8, learning_rate=3e-4, weight_decay=3e-4, keep="best")
_HEAD_WIDTH = 16
_DROPOUT_RATE = 0.2

_ELEMENTS_PER_SECOND = 1.2e8  # of word vectors, estimated from runs on Essays
_NETWORK_PREFIX = "{column}."  # of keys in model files, which must not change


class PaperNetwork(GraphTransformer):
    """The graph transformer, with additive pooling and a small head that has one output."""

    def __init__(self, width: int, levels: Sequence[str]) -> None:
        super().__init__(width, levels, initial_mask_logit=0.0)
        self.latent = nn.Sequential(nn.Linear(LAYER_WIDTHS[-1], _HEAD_WIDTH), nn.LayerNorm(_HEAD_WIDTH))
        self.output = nn.Linear(_HEAD_WIDTH, 1)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules and tensors, by their keys in model files."""
        return super().stored_parts | {"latent": self.latent, "output": self.output}

    def forward(
        self, graph: dgl.DGLGraph, generator: torch.Generator | None = None, vectors: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """Sum all nodes (the paper's Eq. 10), and apply the head (Eq. 11) to give logits [cases, 1]."""
        # In training, the mask's noise far exceeds the rounding error of bfloat16. Scoring uses float32.
        nodes = self.encode_nodes(graph, generator, vectors, bfloat16=self.training and supports_bfloat16("cpu"))
        pooled = sum(dgl.ops.segment_reduce(graph.batch_num_nodes(level), nodes[level]) for level in self.levels)
        latent = self.dropout(self.latent(pooled), _DROPOUT_RATE, generator)
        return self.output(torch.sigmoid(latent))


class PaperModel(GraphMember):
    """One `PaperNetwork` for each column, trained on a single train, validation and test split."""

    name = "paper"
    reported_as = "hyperpersona"
    description = "a two-layer graph transformer for each trait, at the epoch that did best on a validation part"
    cross_fitted = False

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the training time from the size of the graphs and the number of columns."""
        signature = problem.signature
        node_count = float(estimate_graph_costs(problem.cases.pooled, words="word" in signature.levels).sum())
        element_count = node_count * signature.spec.width * signature.outcomes.width
        return TRAINING_CONFIG.with_epochs(problem.settings.epochs).epochs * element_count / _ELEMENTS_PER_SECOND

    @classmethod
    def create_trainers(cls, problem: Problem, task: Task) -> list[Trainer]:
        """Create one trainer for each column."""
        signature = problem.signature
        config = TRAINING_CONFIG.with_epochs(problem.settings.epochs)
        build_network = partial(PaperNetwork, signature.spec.width, signature.levels)
        binary = signature.outcomes.binary
        return [Trainer(build_network, config, task, binary, [column]) for column in range(len(binary))]

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Train the networks of all columns together. The history is the mean of their losses."""
        trainers = cls.create_trainers(problem, task)
        train_networks(trainers, problem.loader.iter_chunks)
        arrays: dict[str, Array] = {}
        for column, trainer in enumerate(trainers):
            arrays |= trainer.final_network.saved(_NETWORK_PREFIX.format(column=column))
        history = {}
        for loss_name in trainers[0].history:
            history[loss_name] = np.mean([trainer.history[loss_name] for trainer in trainers], axis=0).tolist()
        left_out = np.hstack([trainer.validation_outputs for trainer in trainers])
        return Fit(cls(problem.signature, {}, arrays), left_out, history)

    @cached_property
    def networks(self) -> list[PaperNetwork]:
        """The network of each column, with the stored weights."""
        signature = self.signature
        prefixes = [_NETWORK_PREFIX.format(column=column) for column in range(signature.outcomes.width)]
        return [
            PaperNetwork.restored(self.arrays, prefix, signature.spec.width, signature.levels) for prefix in prefixes
        ]

    def features_kept(self, column: int) -> int:
        """Count the dimensions that the feature mask of this column's network keeps."""
        return int(self.networks[column].mask().sum())

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns]."""
        return torch.cat([network(graph, None, vectors) for network in self.networks], dim=1)
