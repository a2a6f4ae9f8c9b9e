"""The graph transformer that is pretrained on the open corpora."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.graph.loader import split_by_cache_size
from hyperpersona_dgl.model.nn.base import StoredParts
from hyperpersona_dgl.model.nn.graph_transformer import Architecture, GraphTransformer
from hyperpersona_dgl.utils.arrays import Array

# Model files hold copies of these weights, so another architecture needs another model file format.
ARCHITECTURE = Architecture(layer_widths=(256, 256), head_count=4, activation=functional.gelu)
_INITIAL_MASK_LOGIT = 0.5  # a training step then keeps a feature with probability 0.8
_DROPOUT_RATE = 0.2  # as in the paper


class PretrainedNetwork(GraphTransformer):
    """A graph transformer over all three levels, with a linear output for each label of the open corpora.

    A document's state is its own node followed by the mean of its sentence nodes. Words reach both by attention, so
    each word costs one matrix product.

    Parameters
    ----------
    width : int
        The width of the encoder's vectors.
    output_count : int
        The number of outputs.
    """

    state_width = 2 * ARCHITECTURE.layer_widths[-1]

    def __init__(self, width: int, output_count: int) -> None:
        super().__init__(width, NODE_LEVELS, _INITIAL_MASK_LOGIT, ARCHITECTURE)
        self.output = nn.Linear(self.state_width, output_count)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules and tensors, by their keys in model files."""
        return super().stored_parts | {"output": self.output}

    def compute_state(
        self,
        graph: dgl.DGLGraph,
        vectors: Mapping[str, Tensor] | None = None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Return the state [cases, state_width]. `vectors`, if not None, replace the node vectors of `graph`."""
        nodes = self.encode_nodes(graph, generator, vectors, skipped_levels=("word",))
        sentence_means = dgl.ops.segment_reduce(graph.batch_num_nodes("sent"), nodes["sent"], "mean")
        return torch.cat([nodes["doc"], sentence_means], dim=1)

    def forward(
        self, graph: dgl.DGLGraph, generator: torch.Generator | None = None, vectors: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """Return the outputs [cases, output_count], each an estimate of a standardized label."""
        return self.output(self.dropout(self.compute_state(graph, vectors, generator), _DROPOUT_RATE, generator))

    @torch.no_grad()
    def compute_states(self, encoded: Encoded) -> Array:
        """Return the states [documents, state_width] of any number of documents, in graphs that fit the CPU cache."""
        states = np.empty((len(encoded), self.state_width), np.float32)
        for chunk in split_by_cache_size(encoded.docs, words=True):
            graph = build_heterograph(encoded.take(np.arange(chunk.start, chunk.stop)))
            states[chunk] = self.compute_state(graph).numpy()
        return states

    @torch.no_grad()
    def compute_outputs(self, encoded: Encoded) -> Array:
        """Return the outputs [documents, output_count] of any number of documents."""
        return self.output(torch.from_numpy(self.compute_states(encoded))).numpy()
