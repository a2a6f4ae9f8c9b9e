"""Stored documents as heterographs, hypergraphs and HIF files."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from hyperpersona_dgl.graph.backend import dgl

EDGE_LEVEL = 0  # HyperNetX's `level` argument
NODE_LEVEL = 1


def count_stored_words(study):
    return study.sql("select count(*) from words").iloc[0, 0]


@pytest.mark.parametrize(
    ("levels", "expected_relations"),
    [("doc,sent,word", [("sent", "doc"), ("word", "sent")]), ("doc,word", [("word", "doc")])],
)
def test_graph_edges_point_up_with_cosine_weights(ingested, levels, expected_relations):
    graph = ingested.graph("sample-001", levels)
    assert [(child, parent) for child, _, parent in graph.canonical_etypes] == expected_relations
    for child, name, parent in graph.canonical_etypes:
        child_ids, parent_ids = graph.edges(etype=name)
        child_vectors = graph.nodes[child].data["vector"][child_ids]
        parent_vectors = graph.nodes[parent].data["vector"][parent_ids]
        expected_weights = torch.cosine_similarity(child_vectors, parent_vectors).clamp_min(0)
        torch.testing.assert_close(graph.edges[name].data["weight"], expected_weights)


def test_hypergraph_is_equivalent_to_heterograph(ingested):
    hypergraph = ingested.hypergraph("sample-003")
    graph = ingested.graph("sample-003")
    sentence_ids = [f"s{index}" for index in range(len(hypergraph.edges) - 1)]
    sentence_by_word = {}
    for index, sentence_id in enumerate(sentence_ids):
        for word_id in sorted(hypergraph.edges[sentence_id], key=lambda name: int(name.split(".")[1])):
            sentence_by_word[word_id] = index
    assert set(hypergraph.edges["doc"]) == set(hypergraph.nodes) == set(sentence_by_word)
    assert sum(len(hypergraph.edges[sentence_id]) for sentence_id in sentence_ids) == len(sentence_by_word)
    assert graph.edges(etype="word_to_sent")[1].tolist() == list(sentence_by_word.values())

    for level, names, hypergraph_level in (
        ("doc", ["doc"], EDGE_LEVEL),
        ("sent", sentence_ids, EDGE_LEVEL),
        ("word", sentence_by_word, NODE_LEVEL),
    ):
        vectors = [hypergraph.get_properties(name, hypergraph_level, "vector") for name in names]
        np.testing.assert_allclose(vectors, graph.nodes[level].data["vector"], atol=1e-6)
    word_weights = [
        hypergraph.get_cell_properties(f"s{index}", word, "weight") for word, index in sentence_by_word.items()
    ]
    np.testing.assert_allclose(word_weights, graph.edges["word_to_sent"].data["weight"], atol=1e-6)
    sentence_weights = [hypergraph.get_properties(name, EDGE_LEVEL, "weight") for name in sentence_ids]
    np.testing.assert_allclose(sentence_weights, graph.edges["sent_to_doc"].data["weight"], atol=1e-6)


def test_dataset_yields_labeled_graphs(ingested):
    dataset = ingested.dataset("N")
    graphs, labels = zip(*dataset, strict=True)
    assert dgl.batch(graphs).num_nodes("word") == count_stored_words(ingested)
    assert torch.cat(labels).tolist() == ingested.sql("from labels where trait = 'N' order by doc_id")["value"].tolist()
    assert dataset[-1][0].num_nodes() == graphs[99].num_nodes()


def test_export_hypergraphs_writes_incidences(hp, ingested):
    hp("export", "hypergraphs", "--doc", "sample-003", "-o", "graph.json")
    incidences = json.loads(Path("graph.json").read_text())["incidences"]
    hypergraph = ingested.hypergraph("sample-003")
    expected = {(edge, node) for edge in hypergraph.edges for node in hypergraph.edges[edge]}
    assert {(incidence["edge"], incidence["node"]) for incidence in incidences} == expected


def test_export_hypergraphs_node_ids_are_unique(hp, ingested):
    hp("export", "hypergraphs", "-o", "graphs.json")
    nodes = json.loads(Path("graphs.json").read_text())["nodes"]
    assert len({node["node"] for node in nodes}) == count_stored_words(ingested)
