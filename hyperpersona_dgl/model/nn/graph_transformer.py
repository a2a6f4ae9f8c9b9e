"""The graph transformer of Heydari and Ramezani (2026), on DGL's sparse operations."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.nn.base import LAYER_WIDTHS, Network, StoredParts, get_node_vectors
from hyperpersona_dgl.model.nn.feature_mask import FeatureMask
from hyperpersona_dgl.model.nn.ops import SegmentIndex, apply_linear

# Each level's mean and scale [width], which transform its inputs into (input - mean) * scale.
type InputScaling = Mapping[str, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Architecture:
    """The sizes of a graph transformer. The defaults are the paper's.

    Attributes
    ----------
    layer_widths : tuple of int
        The output width of each layer.
    head_count : int
        The number of attention heads, which must divide each width.
    activation : callable
        The function that follows each layer's normalization.
    """

    layer_widths: tuple[int, ...] = LAYER_WIDTHS
    head_count: int = 1
    activation: Callable[[Tensor], Tensor] = torch.sigmoid


PAPER_ARCHITECTURE = Architecture()


@dataclass(frozen=True)
class Relation:
    """The edges from the nodes of one level to their parents.

    Attributes
    ----------
    child_level, parent_level : str
        The levels that the edges start and end at.
    graph : dgl.DGLGraph
        The bipartite graph of these edges.
    edge_weights : Tensor of shape [children, 1]
        The weight of each child's edge.
    has_children : Tensor of shape [parents, 1]
        1 for a parent with at least one child, and otherwise 0.
    segments : SegmentIndex
        The range of children of each parent.
    """

    child_level: str
    parent_level: str
    graph: dgl.DGLGraph
    edge_weights: Tensor
    has_children: Tensor
    segments: SegmentIndex


def build_relations(graph: dgl.DGLGraph) -> list[Relation]:
    """Return a relation for each edge type between two levels.

    Edge j must start at child j, and the children must be sorted by parent, as `build_heterograph` guarantees.
    """
    relations = []
    for child_level, edge_type, parent_level in graph.canonical_etypes:
        if child_level == parent_level:
            continue
        subgraph = graph[edge_type]
        child_counts = subgraph.in_degrees()
        _, parent_indices = subgraph.edges()
        relation = Relation(
            child_level=child_level,
            parent_level=parent_level,
            graph=subgraph,
            edge_weights=subgraph.edata["weight"][:, None],
            has_children=(child_counts > 0).float()[:, None],
            segments=SegmentIndex(parent_indices, child_counts.cumsum(0) - child_counts),
        )
        relations.append(relation)
    return relations


class GraphTransformerLayer(nn.Module):
    """The paper's Eq. 8 and 9 (a TransformerConv), plus the residual projection of its Eq. 7.

    For each node i::

        out_i   = W_res x_i + W_1 x_i + sum_j alpha_ij (W_2 x_j + W_e w_ij)
        alpha_i = softmax_j((W_3 x_i) . (W_4 x_j + W_e w_ij) / sqrt(d))

    Here j runs over the children of i, w_ij is the edge's weight, and x = (input - mean) * scale applies the mask
    and any standardization. W_1 to W_4 are `skip`, `value`, `query` and `key`. With several heads, each has its
    own alpha and its own d rows of W_2, W_3, W_4 and W_e, and their messages are concatenated.

    Most nodes are words, so the equations are rearranged, exactly, to leave one wide product for each word: words
    have no children and need no query; W_res, W_1 and the scale fold into one matrix; the score is (W_4^T q_i) . x_j;
    and the message is W_2 (sum_j alpha_ij x_j). A bias of W_4 would cancel in the softmax.
    """

    def __init__(self, input_width: int, output_width: int, head_count: int = 1) -> None:
        super().__init__()
        self.head_count = head_count
        self.residual = nn.Linear(input_width, output_width)
        self.skip = nn.Linear(input_width, output_width)
        self.value = nn.Linear(input_width, output_width)
        self.query = nn.Linear(input_width, output_width)
        self.key = nn.Linear(input_width, output_width, bias=False)
        self.edge = nn.Linear(1, output_width, bias=False)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules, by their keys in model files."""
        return {
            "residual": self.residual,
            "own": self.skip,
            "value": self.value,
            "query": self.query,
            "key": self.key,
            "edge": self.edge,
        }

    def forward(
        self,
        inputs: Mapping[str, Tensor],
        relations: list[Relation],
        scaling: InputScaling | None = None,
        *,
        bfloat16: bool = False,
        skipped_levels: Collection[str] = (),
    ) -> dict[str, Tensor]:
        """Map each level's `inputs` [nodes, input_width] to [nodes, output_width] (the paper's Eq. 8 and 9).

        The `skipped_levels`, which must have no children, send messages but get no output.
        """
        multiply = partial(apply_linear, bfloat16=bfloat16)

        def project_level(level: str, weight: Tensor, bias: Tensor) -> Tensor:
            if scaling:
                mean, scale = scaling[level]
                weight = weight * scale
                bias = bias - weight @ mean
            return multiply(inputs[level], weight, bias)

        root_weight = self.skip.weight + self.residual.weight
        root_bias = self.skip.bias + self.residual.bias
        output_levels = [level for level in inputs if level not in skipped_levels]
        outputs = {level: project_level(level, root_weight, root_bias) for level in output_levels}
        head_width = self.query.out_features // self.head_count
        key_weights = self.key.weight.split(head_width)
        value_weights = self.value.weight.split(head_width)
        edge_weight = self.edge.weight.view(self.head_count, head_width)
        for relation in relations:
            children = inputs[relation.child_level]
            mean, scale = scaling[relation.child_level] if scaling else (0.0, 1.0)

            # Eq. 9: each child's attention weight in each head.
            queries = project_level(relation.parent_level, self.query.weight, self.query.bias) * head_width**-0.5
            head_scores = [
                relation.segments.compute_dots(children, multiply(head_queries, key_weight.T) * scale)
                for head_queries, key_weight in zip(queries.split(head_width, dim=1), key_weights, strict=True)
            ]
            edge_queries = (queries.unflatten(1, edge_weight.shape) * edge_weight).sum(2)
            edge_scores = dgl.ops.e_mul_v(relation.graph, relation.edge_weights, edge_queries)
            attention = dgl.ops.edge_softmax(relation.graph, torch.cat(head_scores, dim=1) + edge_scores)

            # Eq. 8: each parent's sum of messages.
            head_messages = []
            for head_attention, value_weight in zip(attention.split(1, dim=1), value_weights, strict=True):
                pooled_children = (relation.segments.compute_weighted_sums(children, head_attention) - mean) * scale
                head_messages.append(multiply(pooled_children, value_weight))
            pooled_edge_weights = dgl.ops.copy_e_sum(relation.graph, attention * relation.edge_weights)
            edge_messages = (pooled_edge_weights[:, :, None] * edge_weight).flatten(1)
            messages = torch.cat(head_messages, dim=1) + self.value.bias + edge_messages
            outputs[relation.parent_level] = outputs[relation.parent_level] + relation.has_children * messages
        return outputs


class GraphTransformer(Network):
    """The paper's Eq. 4 to 9: a feature mask, and two layers that pass messages up the hierarchy.

    Each level's vectors are standardized by `input_mean` and `input_std` [levels, width], which are the identity
    transform until a subclass sets them.
    """

    input_mean: Tensor
    input_std: Tensor

    def __init__(
        self,
        width: int,
        levels: Sequence[str],
        initial_mask_logit: float,
        architecture: Architecture = PAPER_ARCHITECTURE,
    ) -> None:
        super().__init__()
        self.activation = architecture.activation
        self.levels = tuple(levels)
        self.register_buffer("input_mean", torch.zeros(len(levels), width))
        self.register_buffer("input_std", torch.ones(len(levels), width))
        self.mask = FeatureMask(width, initial_mask_logit)
        self.layers = nn.ModuleList(
            GraphTransformerLayer(input_width, output_width, architecture.head_count)
            for input_width, output_width in pairwise((width, *architecture.layer_widths))
        )
        self.norms = nn.ModuleList(nn.LayerNorm(layer_width) for layer_width in architecture.layer_widths)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules and tensors, by their keys in model files."""
        return {
            "centre": self.input_mean,
            "spread": self.input_std,
            "mask": self.mask,
            "layers": self.layers,
            "norms": self.norms,
        }

    def encode_nodes(
        self,
        graph: dgl.DGLGraph,
        generator: torch.Generator | None,
        vectors: Mapping[str, Tensor] | None,
        *,
        bfloat16: bool = False,
        skipped_levels: Collection[str] = (),
    ) -> dict[str, Tensor]:
        """Mask the inputs (the paper's Eq. 5) and apply the layers (Eq. 7), giving [nodes, last width] for each level.

        `vectors`, if not None, replace the node vectors of `graph`. The last layer omits the `skipped_levels`.
        """
        hidden = dict(vectors or get_node_vectors(graph))
        relations = build_relations(graph)
        mask = self.mask(generator)
        scaling: InputScaling | None = {
            level: (self.input_mean[index], mask / self.input_std[index]) for index, level in enumerate(self.levels)
        }
        for layer, norm in zip(self.layers, self.norms, strict=True):
            layer_skipped_levels = skipped_levels if layer is self.layers[-1] else ()
            outputs = layer(hidden, relations, scaling, bfloat16=bfloat16, skipped_levels=layer_skipped_levels)
            hidden = {level: self.activation(norm(output)) for level, output in outputs.items()}
            scaling = None  # it applies to the first layer only
        return hidden
