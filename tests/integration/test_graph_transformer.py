"""The graph transformer against PyTorch Geometric's `TransformerConv`, on encoded text."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
import torch

from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.model.kinds.paper import PaperNetwork
from hyperpersona_dgl.model.nn.graph_transformer import GraphTransformerLayer, build_relations
from tests.support.factories import TINY_ENCODER
from tests.support.vectors import assert_close_with_gradients

# On import PyTorch Geometric calls torch.jit.script, which torch no longer has. TransformerConv does not need it.
with patch("torch.jit.script", lambda function: function, create=True):
    from torch_geometric.nn import TransformerConv

LEVEL_SUBSETS = [levels for size in (1, 2, 3) for levels in combinations(NODE_LEVELS, size)]
TEXTS = ["Word", "Two words. ?!\n\n...\n\nAnd then a much longer sentence follows them.", "Hi", "I am. You are."]


def flatten_graph(graph, levels):
    """Return the edge index and edge weights for PyTorch Geometric, with the levels' nodes concatenated."""
    level_offsets = dict(zip(levels, np.cumsum([0, *map(graph.num_nodes, levels)]).tolist(), strict=False))
    edges = []
    weights = []
    for relation in graph.canonical_etypes:
        child, _, parent = relation
        offsets = torch.tensor([[level_offsets[child]], [level_offsets[parent]]])
        edges.append(torch.stack(graph.edges(etype=relation)) + offsets)
        weights.append(graph.edges[relation].data["weight"])
    return torch.cat(edges, 1), torch.cat(weights)[:, None]


def build_transformer_conv(layer):
    """Return a `TransformerConv` that shares the parameters of `layer`."""
    head_width = layer.skip.out_features // layer.head_count
    convolution = TransformerConv(layer.skip.in_features, head_width, heads=layer.head_count, edge_dim=1)
    convolution.lin_skip = layer.skip
    convolution.lin_query = layer.query
    convolution.lin_value = layer.value
    convolution.lin_key.weight = layer.key.weight
    convolution.lin_edge.weight = layer.edge.weight
    return convolution


@pytest.fixture(scope="module")
def encoded():
    return EncodingPipeline(resolve_encoder_spec(None, encoder=TINY_ENCODER)).encode(TEXTS)


@pytest.mark.parametrize("levels", LEVEL_SUBSETS, ids=",".join)
@pytest.mark.parametrize("rows", [[0], [0, 1, 2, 3]], ids=["one word", "batch"])
@pytest.mark.parametrize("head_count", [1, 4])
def test_layer_matches_transformer_conv(encoded, levels, rows, head_count):
    torch.manual_seed(0)
    graph = build_heterograph(encoded.take(np.array(rows)), levels)
    layer = GraphTransformerLayer(128, 24, head_count)
    inputs = {level: graph.nodes[level].data["vector"].clone().requires_grad_() for level in levels}
    means = {level: torch.randn(128) for level in levels}
    scales = {level: torch.rand(128, requires_grad=True) for level in levels}
    scaling = {level: (means[level], scales[level]) for level in levels}
    actual = torch.cat(list(layer(inputs, build_relations(graph), scaling).values()))
    scaled_inputs = torch.cat([(inputs[level] - means[level]) * scales[level] for level in levels])
    expected = build_transformer_conv(layer)(scaled_inputs, *flatten_graph(graph, levels))
    expected = expected + layer.residual(scaled_inputs)
    assert_close_with_gradients(actual, expected, [*layer.parameters(), *inputs.values(), *scales.values()])


@pytest.mark.parametrize("levels", LEVEL_SUBSETS, ids=",".join)
def test_paper_network_matches_equations(encoded, levels):
    torch.manual_seed(0)
    graph = build_heterograph(encoded, levels)
    network = PaperNetwork(128, levels).eval()
    network.mask.logits.data.normal_()
    hidden = torch.cat([graph.nodes[level].data["vector"] for level in levels]) * (network.mask.logits >= 0)
    for layer, norm in zip(network.layers, network.norms, strict=True):
        messages = build_transformer_conv(layer)(hidden, *flatten_graph(graph, levels))
        hidden = torch.sigmoid(norm(layer.residual(hidden) + messages))
    graph_ids = torch.cat([torch.arange(4).repeat_interleave(graph.batch_num_nodes(level)) for level in levels])
    pooled = torch.zeros(4, 64).index_add(0, graph_ids, hidden)
    expected = network.output(torch.sigmoid(network.latent(pooled)))
    assert_close_with_gradients(network(graph), expected, list(network.parameters()))
