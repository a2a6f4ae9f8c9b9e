"""The graph transformer that the default model trains from random weights, on a few hundred labels."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.loader import subsample_document
from hyperpersona_dgl.model.interface import Signature
from hyperpersona_dgl.model.nn.base import LAYER_WIDTHS, MIN_FEATURE_STD, GraphMember, StoredParts, get_node_vectors
from hyperpersona_dgl.model.nn.graph_transformer import GraphTransformer
from hyperpersona_dgl.utils.arrays import Array

NETWORK_PREFIX = "network."  # of its keys in model files
# A training step subsamples each case to this size, which both regularizes and saves most of the time.
_MAX_SENTENCES_PER_STEP = 8
_MAX_WORDS_PER_STEP = 48
_SCALING_SAMPLE_SIZE = 128  # cases, which still have thousands of nodes after subsampling
_DROPOUT_RATE = 0.2  # as in the paper


class PooledNetwork(GraphTransformer):
    """One network for all columns, on standardized vectors, with a linear head on the mean of each level.

    The means differ little between cases, so they are standardized too. The head is initialized to zero, and so adds
    no noise before it has learned. The mask initially keeps every feature.
    """

    def __init__(self, width: int, levels: Sequence[str], output_width: int) -> None:
        super().__init__(width, levels, initial_mask_logit=1.0)
        pooled_width = LAYER_WIDTHS[-1] * len(levels)
        self.pooled_norm = nn.BatchNorm1d(pooled_width, momentum=None, affine=False)
        self.output = nn.Linear(pooled_width, output_width)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self._has_input_scaling = False

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules and tensors, by their keys in model files."""
        return super().stored_parts | {"latent": self.pooled_norm, "output": self.output}

    def collate(self, cases: Sequence[Encoded], rng: np.random.Generator | None = None) -> dgl.DGLGraph:
        """Build one graph of `cases`, each of which is subsampled if `rng` is not None."""
        if rng is not None:
            cases = [subsample_document(case, _MAX_SENTENCES_PER_STEP, _MAX_WORDS_PER_STEP, rng) for case in cases]
        return super().collate(cases)

    def begin_pass(self, cases: Sequence[Encoded], epoch: int, rng: np.random.Generator) -> None:
        """Reset the batch statistics, and fit the input standardization before the first pass."""
        self.pooled_norm.reset_running_stats()
        if self._has_input_scaling:
            return
        sample = get_node_vectors(self.collate(cases[:_SCALING_SAMPLE_SIZE], rng))
        for index, level in enumerate(self.levels):
            if len(sample[level]) > 1:
                self.input_mean[index] = sample[level].mean(0)
                self.input_std[index] = sample[level].std(0).clamp_min(MIN_FEATURE_STD)
        self._has_input_scaling = True

    def forward(
        self, graph: dgl.DGLGraph, generator: torch.Generator | None = None, vectors: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """Return the outputs [cases, columns]. Mean pooling and a linear head replace the paper's Eq. 10 and 11."""
        nodes = self.encode_nodes(graph, generator, vectors)
        pooled = torch.cat([self.pool(graph.batch_num_nodes(level), nodes[level]) for level in self.levels], dim=1)
        return self.output(self.dropout(self.pooled_norm(pooled), _DROPOUT_RATE, generator))

    def pool(self, node_counts: Tensor, nodes: Tensor) -> Tensor:
        """Reduce one level's `nodes` [nodes, 64] to [cases, 64], given the `node_counts` of the cases."""
        return dgl.ops.segment_reduce(node_counts, nodes, "mean")


class PooledNetworkMember(GraphMember):
    """Base class of the default models of earlier file formats, which always have a `PooledNetwork`."""

    @cached_property
    def network(self) -> PooledNetwork:
        """The graph transformer, with the stored weights."""
        return restore_pooled_network(self.arrays, self.signature)

    def features_kept(self, column: int) -> int:
        """Count the dimensions that the feature mask keeps, which all columns share."""
        return int(self.network.mask().sum())


def restore_pooled_network(arrays: Mapping[str, Array], signature: Signature) -> PooledNetwork:
    """Return the network whose weights a member's `arrays` hold."""
    return PooledNetwork.restored(
        arrays, NETWORK_PREFIX, signature.spec.width, signature.levels, signature.outcomes.width
    )
