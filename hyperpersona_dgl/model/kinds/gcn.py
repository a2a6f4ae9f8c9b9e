"""Graph convolution over authors and words, after Wang and colleagues (2020).

Their training graph includes the test authors. Here authors receive messages and never send any, so a new author can
be attached to the trained words without taking part in training.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.linear.tfidf import SparseMatrix, Vocabulary, count_terms, fit_vocabulary
from hyperpersona_dgl.model.nn.base import Network, StoredParts
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.arrays import Array

TRAINING_CONFIG = TrainingConfig(epochs=20, batch_size=64, learning_rate=2e-3, weight_decay=1e-2, keep="best")
_MAX_WORDS = 5_000  # their co-occurrences are counted in a dense square matrix
_NEIGHBOR_COUNT = 10  # for each word: those with the highest pointwise mutual information (PMI)
_MIN_COOCCURRENCES = 5  # cases that use both words; rarer pairs have a high PMI by chance
_HIDDEN_WIDTH = 64
_DROPOUT_RATE = 0.5
_CASES_PER_SECOND = 4_000  # estimated from runs on Essays

# Keys in model files, which must not change.
_NEIGHBORS_KEY = "neighbours"
_EDGE_WEIGHTS_KEY = "weights"
_NETWORK_PREFIX = "network."


class GcnNetwork(Network):
    """Two graph convolutions, from words to words and from words to authors.

    With E the word embeddings, W the weighted edges between words, and A the TF-IDF edges from words to authors::

        words = relu(W E),    authors = relu(A E),    logits = (A words + authors) V

    `neighbors` and `edge_weights` are [words, edges per word], where each word's first edge is its self-loop.
    """

    def __init__(self, neighbors: Array, edge_weights: Array, output_width: int) -> None:
        super().__init__()
        word_count, edges_per_word = neighbors.shape
        sources = torch.tensor(neighbors).long().flatten()
        destinations = torch.arange(word_count).repeat_interleave(edges_per_word)
        self.word_graph = dgl.graph((sources, destinations), num_nodes=word_count)
        self.edge_weights = torch.tensor(edge_weights).view(-1, 1)
        self.embeddings = nn.Parameter(torch.randn(word_count, _HIDDEN_WIDTH) / _HIDDEN_WIDTH)
        self.output = nn.Linear(_HIDDEN_WIDTH, output_width)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules and tensors, by their keys in model files."""
        return {"embeddings": self.embeddings, "output": self.output}

    def collate(self, cases: Sequence[SparseMatrix], rng: np.random.Generator | None = None) -> dgl.DGLGraph:
        """Build the graph from words to authors, out of the authors' rows of TF-IDF."""
        tfidf = sparse.vstack(cases).tocoo()
        author_count, word_count = tfidf.shape
        edges = {("word", "used_by", "author"): (torch.tensor(tfidf.col).long(), torch.tensor(tfidf.row).long())}
        graph = dgl.heterograph(edges, {"word": word_count, "author": author_count})
        graph.edata["weight"] = torch.tensor(tfidf.data)[:, None]
        return graph

    def forward(self, author_graph: dgl.DGLGraph, generator: torch.Generator | None = None) -> Tensor:
        """Return the logits [authors, columns]."""
        tfidf_weights = author_graph.edata["weight"]
        words = dgl.ops.u_mul_e_sum(self.word_graph, self.embeddings, self.edge_weights).relu()
        authors = dgl.ops.u_mul_e_sum(author_graph, self.embeddings, tfidf_weights).relu()
        hidden = dgl.ops.u_mul_e_sum(author_graph, words, tfidf_weights) + authors
        return self.output(self.dropout(hidden, _DROPOUT_RATE, generator))


class GcnModel(Member):
    """One `GcnNetwork` for all columns, at its best epoch."""

    name = "gcn"
    description = "a two-layer graph convolutional network over authors and their words"
    needs = "text"
    holds_words = True

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the training time from the number of cases."""
        return TRAINING_CONFIG.with_epochs(problem.settings.epochs).epochs * len(problem.cases) / _CASES_PER_SECOND

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Count the terms of every case."""
        problem.shared(count_terms)

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Build the word graph from the labeled cases, and train the network on it."""
        outcomes = problem.signature.outcomes
        vocabulary, tfidf = fit_vocabulary(problem, task.known, _MAX_WORDS, include_bigrams=False)
        neighbors, edge_weights = _build_word_edges(tfidf[task.known] > 0)
        build_network = partial(GcnNetwork, neighbors, edge_weights, outcomes.width)
        trainer = Trainer(build_network, TRAINING_CONFIG.with_epochs(problem.settings.epochs), task, outcomes.binary)
        chunk = {row: tfidf[row : row + 1] for row in task.known.tolist()}
        train_networks([trainer], lambda rows, rng: [chunk])

        arrays = vocabulary.to_arrays() | {_NEIGHBORS_KEY: neighbors, _EDGE_WEIGHTS_KEY: edge_weights}
        arrays |= trainer.final_network.saved(_NETWORK_PREFIX)
        member = cls(problem.signature, vocabulary.to_header(), arrays)
        return Fit(member, trainer.validation_outputs, trainer.history)

    @cached_property
    def network(self) -> GcnNetwork:
        """The network, with the stored weights."""
        neighbors = self.arrays[_NEIGHBORS_KEY]
        edge_weights = self.arrays[_EDGE_WEIGHTS_KEY]
        return GcnNetwork.restored(self.arrays, _NETWORK_PREFIX, neighbors, edge_weights, self.signature.outcomes.width)

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        tfidf = Vocabulary.from_member(self).transform_texts(batch.texts)
        return self.network(self.network.collate([tfidf])).numpy()


def _build_word_edges(occurrences: SparseMatrix) -> tuple[Array, Array]:
    """Return each word's neighbors and edge weights, from `occurrences` [cases, words]. The self-loop weighs 1/2."""
    case_count, word_count = occurrences.shape
    cooccurrences = (occurrences.T.astype(np.float32) @ occurrences).toarray()
    frequencies = cooccurrences.diagonal().copy()
    positive_pmi = np.log(np.maximum(cooccurrences * case_count / np.outer(frequencies, frequencies), 1))
    positive_pmi *= cooccurrences >= _MIN_COOCCURRENCES
    np.fill_diagonal(positive_pmi, 0)

    top_neighbors = np.argsort(-positive_pmi, axis=1, kind="stable")[:, :_NEIGHBOR_COUNT]
    top_pmi = np.take_along_axis(positive_pmi, top_neighbors, axis=1)
    normalized_pmi = top_pmi / top_pmi.sum(axis=1, keepdims=True).clip(1e-9)
    neighbors = np.column_stack([np.arange(word_count), top_neighbors])
    edge_weights = np.column_stack([np.ones(word_count), normalized_pmi]) / 2
    return neighbors.astype(np.int32), edge_weights.astype(np.float32)
