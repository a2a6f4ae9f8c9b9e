"""Cluster sentence vectors into topics, without labels, and find the words that characterize each topic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.features.items import normalize_rows
from hyperpersona_dgl.features.tokenizer import tokenize_texts
from hyperpersona_dgl.parallel.faiss_process import FaissHost
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.sparse import build_group_sum_matrix

MIN_AUTHORS_PER_TOPIC = 3  # the centroid of a topic of one or two people would describe those people
_MAX_TOPICS = 500  # far more than anyone interprets
_MIN_SENTENCES_PER_TOPIC = 5  # on average
_MAX_TRAINING_SENTENCES = 40_000  # more do not move the centroids
_MAX_AUTHOR_SHARE = 4  # times the median author's number of sentences
_COMPONENT_COUNT = 64  # principal components, which contain the themes and make the search fast
_POSITION_KNOTS = (0, 8, 24, 48, 80, 112, 144, 176, 208, 254)  # in tokens
_TYPICAL_SENTENCE_TOKENS = 40  # nine sentences in ten are no longer
_POSITION_PENALTY = 5  # in sentences: a position that few sentences have is hardly corrected
_INITIALIZATION_COUNT = 4  # k-means can converge to a poor solution
_REFIT_COUNT = 5  # for the stability
_WORDS_PER_TOPIC = 8


class TopicAssignment(NamedTuple):
    """Each sentence's topic index, and its similarity to that topic minus that to the next nearest."""

    topic_indices: Array
    margins: Array


@dataclass(frozen=True)
class Topics:
    """A fitted topic model.

    Attributes
    ----------
    position_weights : array of shape (knots, width)
        Predicts a sentence's unit vector from its position in the encoder's window alone.
    centroids : array of shape (topics, width)
        The residual of that prediction belongs to the topic with whose centroid it has the largest product.
    """

    position_weights: Array
    centroids: Array

    def assign(self, vectors: Array, positions: Array) -> TopicAssignment:
        """Assign sentences, given their `vectors` (sentences, width) and `positions` (sentences, 2), to topics."""
        residuals = normalize_rows(vectors) - _build_position_basis(positions) @ self.position_weights
        similarities = normalize_rows(residuals) @ self.centroids.T
        top_two = np.sort(similarities, axis=1)[:, -2:]
        return TopicAssignment(similarities.argmax(axis=1), top_two[:, -1] - top_two[:, 0])


class TopicFit(NamedTuple):
    """Fitted topics, the largest first, and their stability of shape (topics,)."""

    topics: Topics
    stability: Array


def compute_window_positions(document_indices: Array, token_counts: Array, window_size: int) -> Array:
    """Return the number of tokens before and after each sentence in its encoder window, of shape (sentences, 2).

    A window takes as many of a document's whole sentences as fit in `window_size` tokens. A very long sentence, such
    as a text without periods, is represented by its middle.
    """
    window_indices = []
    window_index = 0
    used_tokens = 0
    previous_document = -1
    for document, token_count in zip(document_indices.tolist(), token_counts.tolist(), strict=True):
        if document != previous_document or used_tokens + token_count > window_size:
            window_index += 1
            used_tokens = 0
            previous_document = document
        used_tokens += token_count
        window_indices.append(window_index)
    by_window = pd.Series(token_counts).groupby(np.array(window_indices))
    end_offsets = by_window.cumsum()
    positions = np.column_stack([end_offsets - token_counts, by_window.transform("sum") - end_offsets])
    excess_tokens = np.maximum(token_counts - _TYPICAL_SENTENCE_TOKENS, 0)
    return positions + excess_tokens[:, None] / 2


def _build_position_basis(positions: Array) -> Array:
    """Return a constant and a piecewise linear basis for each of the two positions, of shape (sentences, knots)."""
    columns = [np.ones(len(positions))]
    for position in positions.T:
        columns += [np.interp(position, _POSITION_KNOTS, indicator) for indicator in np.eye(len(_POSITION_KNOTS))]
    return np.column_stack(columns).astype(np.float32)


def compute_max_topic_count(texts: pd.Series) -> int:
    """Return the largest number of topics that these sentences support."""
    return min(_MAX_TOPICS, len(texts) // _MIN_SENTENCES_PER_TOPIC, texts.str.lower().nunique())


def choose_topic_count(sentence_count: int, max_topic_count: int) -> int:
    """Return the default number of topics: about 20 for 10,000 sentences, and no more than a reader will review."""
    preferred_count = int(np.clip(np.sqrt(sentence_count / 25), 4, 30).round())
    return max(2, min(max_topic_count, preferred_count))


def sample_sentences(author_indices: Array, seed: int) -> Array:
    """Return the sorted rows to fit on. Each author's share is capped, so that no author gets a topic alone."""
    shuffled_rows = np.random.default_rng(seed).permutation(len(author_indices))
    shuffled_authors = author_indices[shuffled_rows]
    rank_within_author = pd.Series(shuffled_authors).groupby(shuffled_authors).cumcount().to_numpy()
    median_sentence_count = np.median(np.unique_counts(author_indices).counts)
    eligible = np.flatnonzero(rank_within_author < _MAX_AUTHOR_SHARE * median_sentence_count)
    selected = eligible[np.argsort(rank_within_author[eligible], kind="stable")[:_MAX_TRAINING_SENTENCES]]
    return np.sort(shuffled_rows[selected])


def fit_topics(vectors: Array, positions: Array, author_indices: Array, topic_count: int, seed: int) -> TopicFit:
    """Fit at most `topic_count` topics to `vectors` (sentences, width). Topics of too few authors are dropped."""
    # A sentence's position in the encoder's window moves its vector more than any theme does. Unless it is removed,
    # there are topics of first sentences and of last sentences.
    unit_vectors = normalize_rows(vectors)
    basis = _build_position_basis(positions)
    penalty = np.diag([0] + [_POSITION_PENALTY] * (basis.shape[1] - 1))
    position_weights = np.linalg.solve(basis.T @ basis + penalty, basis.T @ unit_vectors).astype(np.float32)
    residuals = normalize_rows(unit_vectors - basis @ position_weights)
    projection = _fit_projection(residuals)
    points = np.ascontiguousarray(normalize_rows(residuals @ projection), np.float32)

    clusterer = _Clusterer(topic_count, seed)
    centroids = _select_shared_centroids(clusterer.fit_centroids(points), points, author_indices)
    stability = clusterer.estimate_stability(points, centroids, author_indices)
    topics = Topics(position_weights, (centroids @ projection.T).astype(np.float32))
    return TopicFit(topics, stability)


def _fit_projection(residuals: Array) -> Array:
    """Return the half-whitened principal axes, of shape (width, components).

    The first few components are mostly grammar and tone. Half whitening gives themes a comparable weight, whereas
    full whitening lets noise dominate.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals)
    variances = eigenvalues[::-1][:_COMPONENT_COUNT]
    axes = eigenvectors[:, ::-1][:, :_COMPONENT_COUNT]
    relative_variances = np.maximum(variances / max(variances[0], 1e-12), 1e-3)
    return axes * relative_variances**-0.25


def _assign_clusters(points: Array, centroids: Array) -> Array:
    return (points @ centroids.T).argmax(axis=1)


def _select_shared_centroids(centroids: Array, points: Array, author_indices: Array) -> Array:
    """Return the centroids of the clusters that have enough authors, the largest cluster first."""
    clusters = _assign_clusters(points, centroids)
    author_counts = pd.Series(author_indices).groupby(clusters).nunique()
    min_authors = min(MIN_AUTHORS_PER_TOPIC, author_counts.max())
    shared_clusters = author_counts.index[author_counts >= min_authors].to_numpy()
    size_order = np.argsort(-np.bincount(clusters)[shared_clusters], kind="stable")
    return centroids[shared_clusters[size_order]]


class _Clusterer:
    """Seeded spherical k-means, run in the FAISS process."""

    def __init__(self, cluster_count: int, seed: int) -> None:
        self.cluster_count = cluster_count
        self.rng = np.random.default_rng(seed)
        self.host = FaissHost("hyperpersona_dgl.features.faiss_kmeans:KMeans")

    def fit_centroids(self, points: Array) -> Array:
        """Return the unit centroids (clusters, components) of the best of several runs."""
        from sklearn.cluster import kmeans_plusplus

        seeds = self.rng.integers(2**31, size=_INITIALIZATION_COUNT).tolist()
        return self.host(points, [kmeans_plusplus(points, self.cluster_count, random_state=seed)[0] for seed in seeds])

    def estimate_stability(self, points: Array, centroids: Array, author_indices: Array) -> Array:
        """Return each cluster's stability (Hennig, 2007), of shape (clusters,).

        The clusters are refitted on half of the authors several times, and each gets its mean Jaccard index with the
        most similar refitted cluster.
        """
        clusters = _assign_clusters(points, centroids)
        best_overlaps = []
        for _ in range(_REFIT_COUNT):
            in_half = self.rng.permutation(author_indices.max() + 1)[author_indices] % 2 == 0
            if not self.cluster_count * 2 <= in_half.sum() < len(in_half):  # too few authors, so halve the sentences
                in_half = self.rng.permutation(len(points)) % 2 == 0
            refitted_clusters = _assign_clusters(points, self.fit_centroids(points[in_half]))
            pair_codes = clusters * self.cluster_count + refitted_clusters
            pair_counts = np.bincount(pair_codes, minlength=len(centroids) * self.cluster_count)
            intersections = pair_counts.reshape(-1, self.cluster_count)
            unions = intersections.sum(axis=1)[:, None] + intersections.sum(axis=0) - intersections
            best_overlaps.append((intersections / np.maximum(unions, 1)).max(axis=1))
        return np.mean(best_overlaps, axis=0)


def find_distinctive_words(
    texts: Sequence[str], topic_indices: Array, author_indices: Array, topic_count: int, min_authors: int
) -> list[list[str]]:
    """Return, for each topic, the words that are frequent in it and much more frequent there than elsewhere.

    A word counts once for each author in each topic, and needs `min_authors` authors in that topic.
    """
    tokens = tokenize_texts(texts)
    pair_indices, pair_codes = pd.factorize(author_indices.astype(np.int64) * topic_count + topic_indices)
    is_used_by_pair = build_group_sum_matrix(pair_indices) @ tokens.counts != 0  # (author-topic pairs, vocabulary)
    author_counts = build_group_sum_matrix(pair_codes % topic_count) @ is_used_by_pair.astype(np.int32)
    author_counts.resize((topic_count, len(tokens.vocabulary)))
    overall_shares = author_counts.sum(axis=0) / max(author_counts.sum(), 1)
    is_nonnumeric_word = tokens.is_word & np.array([not token.isdigit() for token in tokens.vocabulary], bool)

    words_by_topic = []
    for topic_index in range(topic_count):
        row = author_counts[[topic_index]]
        token_ids = row.indices
        shares = row.data / row.sum()
        lifts = shares / overall_shares[token_ids]
        is_eligible = is_nonnumeric_word[token_ids] & (row.data >= min_authors)
        weights = np.where(is_eligible, np.sqrt(shares) * np.log(lifts), 0)
        top_entries = np.lexsort([token_ids, -weights])[:_WORDS_PER_TOPIC]
        words_by_topic.append([tokens.vocabulary[token_ids[entry]] for entry in top_entries if weights[entry] > 0])
    return words_by_topic
