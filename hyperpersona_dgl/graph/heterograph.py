"""Build the paper's hierarchical graph as a DGL heterograph, from arrays and without a loop over words."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.encoded import Encoded, compute_edge_weights
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids


class _Edges(NamedTuple):
    """One edge for each child node: the index of its parent, and its weight."""

    parent_ids: Array
    weights: Array


def build_heterograph(encoded: Encoded, levels: Sequence[str] = NODE_LEVELS) -> dgl.DGLGraph:
    """Return a DGL batch with one graph for each document.

    Parameters
    ----------
    encoded : Encoded
        The documents. They must have word vectors if `levels` includes "word".
    levels : sequence of str
        The node types, from the top of the hierarchy down.

    Returns
    -------
    dgl.DGLGraph
        Nodes have a "vector". Edges, of types such as "word_to_sent", point from child to parent and have a "weight".
    """
    vectors = {level: _get_node_vectors(encoded, level) for level in levels}
    edges = {(child, parent): _build_edges(encoded, child, parent) for parent, child in pairwise(levels)}
    graph = assemble_heterograph(vectors, edges)

    documents = encoded.docs
    node_counts = {"doc": np.ones(len(documents), np.int64), "sent": documents.n_sentences, "word": documents.n_words}
    edge_counts = {}
    for relation in graph.canonical_etypes:
        child, _, parent = relation
        counts = np.zeros(len(documents), np.int64) if child == parent else node_counts[child]
        edge_counts[relation] = torch.tensor(counts)
    graph.set_batch_num_nodes({level: torch.as_tensor(node_counts[level]) for level in levels})
    graph.set_batch_num_edges(edge_counts)
    return graph


def assemble_heterograph(
    vectors: Mapping[str, torch.Tensor], edges: Mapping[tuple[str, str], tuple[Array, Array]]
) -> dgl.DGLGraph:
    """Return one graph from each level's `vectors` and each (child level, parent level)'s parent ids and weights."""
    if not edges:  # DGL needs a relation, so a single level gets one without edges
        (level,) = vectors
        edges = {(level, level): _Edges(np.zeros(0, np.int64), np.zeros(0, np.float32))}
    relations = {(child, f"{child}_to_{parent}", parent): arrays for (child, parent), arrays in edges.items()}
    endpoints = {
        relation: (torch.arange(len(parent_ids)), torch.from_numpy(parent_ids))
        for relation, (parent_ids, _) in relations.items()
    }
    graph = dgl.heterograph(endpoints, {level: len(level_vectors) for level, level_vectors in vectors.items()})
    for level, level_vectors in vectors.items():
        graph.nodes[level].data["vector"] = level_vectors
    for relation, (_, weights) in relations.items():
        graph.edges[relation].data["weight"] = torch.from_numpy(weights)
    return graph


def _get_node_vectors(encoded: Encoded, level: str) -> torch.Tensor:
    """Return a level's float32 vectors, of shape (nodes, width)."""
    if level == "doc":
        return torch.from_numpy(encoded.docs.vectors)
    if level == "sent":
        return torch.from_numpy(encoded.sents.vectors)
    assert encoded.words is not None
    return torch.from_numpy(encoded.words.codes).float().mul_(torch.from_numpy(encoded.words.scales)[:, None])


def _build_edges(encoded: Encoded, child_level: str, parent_level: str) -> _Edges:
    """Return the edges between two levels. Only the weights from words to documents are not stored."""
    if child_level == "sent":
        return _Edges(get_segment_ids(encoded.docs.n_sentences), encoded.sents.weights)
    assert encoded.words is not None
    if parent_level == "sent":
        return _Edges(get_segment_ids(encoded.sents.n_words), encoded.words.weights)
    document_ids = get_segment_ids(encoded.docs.n_words)
    return _Edges(document_ids, compute_edge_weights(encoded.words.codes, encoded.docs.vectors, document_ids))
