"""Encoded documents as flat arrays: what the encoder produces, the store keeps and graphs are built from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, get_segment_rows, sum_segments

__all__ = [
    "Array",
    "Documents",
    "Encoded",
    "NodeArrays",
    "Sentences",
    "Words",
    "average_by_token_count",
    "compute_edge_weights",
    "quantize_int8",
]

_COSINE_BLOCK_SIZE = 1024  # rows per step, which bounds the size of the temporary float32 copies
_EPSILON = 1e-12  # avoids dividing by zero for an all-zero vector
_INT8_MAX = np.float32(127)


@dataclass(frozen=True)
class NodeArrays:
    """Base class for one level of the hierarchy. Every field is an array with one row per node."""

    def __len__(self) -> int:
        first_array = next(iter(vars(self).values()))
        return len(first_array)

    def take(self, rows: Array | slice) -> Self:
        """Return the nodes that `rows` selects. A slice gives views, and an index array gives copies."""
        return type(self)(*(array[rows] for array in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the nodes of all `parts`, in order."""
        arrays = [np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)]
        return cls(*arrays)


@dataclass(frozen=True)
class Documents(NodeArrays):
    """The document nodes.

    Attributes
    ----------
    vectors : ndarray of shape (n_documents, width)
        The mean of each document's token vectors.
    n_sentences, n_words, n_tokens : ndarray of shape (n_documents,)
        The number of sentences, words and encoder tokens in each document.
    """

    vectors: Array
    n_sentences: Array
    n_words: Array
    n_tokens: Array

    def pool(self, sizes: Array) -> Documents:
        """Merge consecutive documents into groups, where `sizes` of shape (n_groups,) counts each group's documents.

        A document's weight is the square root of its length. Equal weights let a two-word post count as much as an
        essay, and weights by length let one paragraph dominate a survey's short answers. Both predict less well.
        """
        weights = np.sqrt(self.n_tokens, dtype=np.float32)
        weights /= np.repeat(sum_segments(weights, sizes), sizes).clip(1)
        return Documents(
            vectors=sum_segments(self.vectors * weights[:, None], sizes),
            n_sentences=sum_segments(self.n_sentences, sizes),
            n_words=sum_segments(self.n_words, sizes),
            n_tokens=sum_segments(self.n_tokens, sizes),
        )


@dataclass(frozen=True)
class Sentences(NodeArrays):
    """The sentence nodes.

    Attributes
    ----------
    vectors : ndarray of shape (n_sentences, width)
        The mean of each sentence's token vectors.
    spans : ndarray of shape (n_sentences, 2)
        The start and end character of each sentence in its document's text.
    n_words, n_tokens : ndarray of shape (n_sentences,)
        The number of words and encoder tokens in each sentence.
    weights : ndarray of shape (n_sentences,)
        The weight of the edge from each sentence to its document.
    """

    vectors: Array
    spans: Array
    n_words: Array
    n_tokens: Array
    weights: Array


@dataclass(frozen=True)
class Words(NodeArrays):
    """The word nodes, whose vectors are quantized to 8 bits.

    Attributes
    ----------
    codes : ndarray of shape (n_words, width)
        The int8 components of each vector.
    scales : ndarray of shape (n_words,)
        The factor that converts a word's codes to its vector.
    spans : ndarray of shape (n_words, 2)
        The start and end character of each word in its document's text.
    weights : ndarray of shape (n_words,)
        The weight of the edge from each word to its sentence.
    """

    codes: Array
    scales: Array
    spans: Array
    weights: Array

    @property
    def vectors(self) -> Array:
        """The dequantized vectors, with shape (n_words, width)."""
        return self.codes * self.scales[:, None]


@dataclass(frozen=True)
class Encoded:
    """Documents with their sentences and words, each level in reading order. `len` gives the document count.

    Parameters
    ----------
    docs : Documents
        The document nodes. Their counts say which sentences and words belong to each.
    sents : Sentences
        The sentence nodes of all documents.
    words : Words or None
        The word nodes of all documents, or None if word vectors are not kept.

    Examples
    --------
    Two documents, of two sentences and of one:

    >>> docs = Documents(np.eye(2), n_sentences=np.array([2, 1]), n_words=np.array([8, 4]), n_tokens=np.array([8, 4]))
    >>> spans = np.array([[0, 20], [21, 40], [0, 18]])
    >>> sents = Sentences(np.eye(2)[[0, 0, 1]], spans, np.full(3, 4), np.full(3, 4), weights=np.ones(3))
    >>> encoded = Encoded(docs, sents, words=None)
    >>> [len(document.sents) for document in encoded.split()]
    [2, 1]
    >>> encoded.take(np.array([1])).sents.spans.tolist()
    [[0, 18]]
    >>> encoded.pool(np.array([2])).docs.n_words.tolist()
    [12]
    """

    docs: Documents
    sents: Sentences
    words: Words | None

    def __len__(self) -> int:
        return len(self.docs)

    def take(self, document_indices: Array) -> Encoded:
        """Select documents, with their sentences and words.

        Parameters
        ----------
        document_indices : ndarray of shape (n_selected,)
            The documents to select, in the order of the result.

        Returns
        -------
        Encoded
            A copy of those documents.
        """
        sents = self.sents.take(get_segment_rows(self.docs.n_sentences, document_indices))
        words = None
        if self.words is not None:
            words = self.words.take(get_segment_rows(self.docs.n_words, document_indices))
        return Encoded(self.docs.take(document_indices), sents, words)

    def drop_words(self) -> Encoded:
        """Return the same documents and sentences, with `words` set to None."""
        return Encoded(self.docs, self.sents, None)

    def pool(self, sizes: Array) -> Encoded:
        """Merge consecutive documents, such as one author's, into one document node above all of their sentences.

        Parameters
        ----------
        sizes : ndarray of shape (n_groups,)
            The number of documents in each group.

        Returns
        -------
        Encoded
            One document per group, with recomputed sentence weights. Spans still refer to the original texts.
        """
        if len(sizes) == len(self):
            return self
        docs = self.docs.pool(sizes)
        weights = compute_edge_weights(self.sents.vectors, docs.vectors, get_segment_ids(docs.n_sentences))
        return Encoded(docs, replace(self.sents, weights=weights), self.words)

    def split(self) -> Iterator[Encoded]:
        """Iterate over the documents.

        Yields
        ------
        Encoded
            One document, as views of these arrays.
        """
        sentence_offsets = np.append(0, np.cumsum(self.docs.n_sentences))
        word_offsets = np.append(0, np.cumsum(self.docs.n_words))
        for index in range(len(self)):
            sents = self.sents.take(slice(sentence_offsets[index], sentence_offsets[index + 1]))
            words = None
            if self.words is not None:
                words = self.words.take(slice(word_offsets[index], word_offsets[index + 1]))
            yield Encoded(self.docs.take(slice(index, index + 1)), sents, words)

    @staticmethod
    def concatenate(parts: Sequence[Encoded]) -> Encoded:
        """Join encoded documents.

        Parameters
        ----------
        parts : sequence of Encoded
            One or more parts, of which all or none have words.

        Returns
        -------
        Encoded
            The documents of all parts, in order. A single part is returned without copying.
        """
        if len(parts) == 1:
            return parts[0]
        word_parts = [part.words for part in parts if part.words is not None]
        return Encoded(
            Documents.concatenate([part.docs for part in parts]),
            Sentences.concatenate([part.sents for part in parts]),
            Words.concatenate(word_parts) if word_parts else None,
        )


def average_by_token_count(vectors: Array, n_tokens: Array, counts: Array) -> Array:
    """Return the token-weighted mean vector of each segment, or zeros for a segment without tokens.

    Parameters
    ----------
    vectors : ndarray of shape (n_rows, width)
        The vectors to average.
    n_tokens : ndarray of shape (n_rows,)
        The token count of each row.
    counts : ndarray of shape (n_segments,)
        The number of consecutive rows in each segment.

    Returns
    -------
    ndarray of shape (n_segments, width)
    """
    weights = n_tokens.astype(np.float32)[:, None]
    return sum_segments(vectors * weights, counts) / np.maximum(sum_segments(weights, counts), 1)


def compute_edge_weights(child_vectors: Array, parent_vectors: Array, parent_indices: Array) -> Array:
    """Return max(0, cosine similarity) between each child and its parent, which is the paper's Eq. 3.

    Parameters
    ----------
    child_vectors : ndarray of shape (n_children, width)
        The vectors of the words or sentences.
    parent_vectors : ndarray of shape (n_parents, width)
        The vectors of the level above.
    parent_indices : ndarray of shape (n_children,)
        The row of each child's parent.

    Returns
    -------
    ndarray of shape (n_children,)
    """
    cosines = np.empty(len(child_vectors), np.float32)
    for start in range(0, len(child_vectors), _COSINE_BLOCK_SIZE):
        block = slice(start, start + _COSINE_BLOCK_SIZE)
        children = child_vectors[block].astype(np.float32)
        parents = parent_vectors[parent_indices[block]]
        norm_products = np.sqrt(np.vecdot(children, children) * np.vecdot(parents, parents))
        cosines[block] = np.vecdot(children, parents) / np.maximum(norm_products, _EPSILON)
    return cosines.clip(0, 1)


def quantize_int8(vectors: Array) -> tuple[Array, Array]:
    """Quantize `vectors` of shape (n_rows, width) symmetrically, with one scale per row.

    Returns
    -------
    codes : ndarray of shape (n_rows, width)
        The int8 components.
    scales : ndarray of shape (n_rows,)
        The factor that converts each row's codes back to its vector.
    """
    max_magnitudes = np.abs(vectors).max(axis=1, initial=0)
    scales = np.maximum(max_magnitudes, _EPSILON) / _INT8_MAX
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales
