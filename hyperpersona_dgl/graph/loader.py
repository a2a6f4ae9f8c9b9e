"""Feed any number of documents to a network within a fixed amount of memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hyperpersona_dgl.encoded import Documents, Encoded
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, split_by_budget

_BLOCK_BYTES = 96 << 20  # one read from the store
_CHUNK_BYTES = 768 << 20  # the blocks that are shuffled together when streaming
_CACHE_BYTES = 1800 << 20  # a corpus up to this size is read once and kept in memory
_MAX_CACHED_GRAPH_COST = 6_000  # the vectors of this many words fit in the CPU's cache
_SENTENCE_COST = 4  # in words; unlike a word, a sentence also has an attention query

type Chunk = dict[int, Any]  # the documents that are in memory together, by row


class DocumentLoader:
    """Documents indexed by row. A small corpus stays in memory, and a large one is streamed.

    Parameters
    ----------
    read : callable
        Returns the `Encoded` documents at an array of rows.
    sizes : ndarray of shape (documents,)
        The memory that each document takes, in bytes.
    """

    def __init__(self, read: Callable[[Array], Encoded], sizes: Array) -> None:
        self._read = read
        self._sizes = sizes
        self._blocks = [np.arange(rows.start, rows.stop) for rows in split_by_budget(sizes, _BLOCK_BYTES)]
        self._cache: Chunk | None = {} if sizes.sum() <= _CACHE_BYTES else None

    def iter_chunks(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Chunk]:
        """Yield chunks that together hold all of `rows`, and possibly other rows.

        When streaming, `rng` shuffles the blocks, and each chunk is emptied before the next is read.
        """
        is_requested = np.zeros(len(self._sizes), bool)
        is_requested[rows] = True
        blocks = [block for block in self._blocks if is_requested[block].any()]
        if self._cache is None:
            yield from self._stream_chunks(blocks, rng)
            return
        for block in blocks:
            if block[0] not in self._cache:
                self._cache.update(self._read_block(block))
        yield self._cache

    def to_memory(self) -> DocumentLoader:
        """Read all documents, and return a loader of them that can be sent to another machine."""
        documents = Encoded.concatenate([self._read(block) for block in self._blocks])
        return DocumentLoader(partial(_take_documents, documents), np.zeros(len(self._sizes), np.int64))

    def _stream_chunks(self, blocks: list[Array], rng: np.random.Generator | None) -> Iterator[Chunk]:
        if rng:
            blocks = [blocks[index] for index in rng.permutation(len(blocks))]
        block_sizes = np.array([self._sizes[block].sum() for block in blocks])
        for block_range in split_by_budget(block_sizes, _CHUNK_BYTES):
            chunk = {row: document for block in blocks[block_range] for row, document in self._read_block(block)}
            yield chunk
            chunk.clear()

    def _read_block(self, block: Array) -> Iterator[tuple[int, Encoded]]:
        return zip(block.tolist(), self._read(block).split(), strict=True)


def _take_documents(documents: Encoded, rows: Array) -> Encoded:
    """Return the documents at `rows`, without a copy if those are all of them."""
    return documents if len(rows) == len(documents) else documents.take(rows)


def select_chunk_rows(chunk: Chunk, rows: Array) -> Array:
    """Return those of `rows` that `chunk` holds."""
    return rows[np.fromiter((row in chunk for row in rows.tolist()), bool, len(rows))]


def estimate_graph_costs(documents: Documents, *, words: bool) -> Array:
    """Return the computation that each document's graph needs, in units of one word node."""
    sentence_costs = _SENTENCE_COST * documents.n_sentences
    return sentence_costs + documents.n_words if words else sentence_costs


def split_by_cache_size(documents: Documents, *, words: bool) -> list[slice]:
    """Split documents into consecutive ranges whose graphs fit in the CPU's cache."""
    return split_by_budget(estimate_graph_costs(documents, words=words), _MAX_CACHED_GRAPH_COST)


def subsample_document(document: Encoded, max_sentences: int, max_words: int, rng: np.random.Generator) -> Encoded:
    """Return one document with a random subset of its sentences, and a random subset of their words."""
    sentence_rows = np.sort(rng.permutation(len(document.sents))[:max_sentences])
    sentences = document.sents.take(sentence_rows)
    words = None
    if document.words is not None:
        is_sampled = np.bincount(sentence_rows, minlength=len(document.sents)) > 0
        candidate_rows = is_sampled.repeat(document.sents.n_words).nonzero()[0]
        word_sample = np.sort(rng.permutation(len(candidate_rows))[:max_words])
        words = document.words.take(candidate_rows[word_sample])
        word_counts = np.bincount(get_segment_ids(sentences.n_words)[word_sample], minlength=len(sentences))
        sentences = replace(sentences, n_words=word_counts)
    documents = replace(
        document.docs, n_sentences=np.array([len(sentences)]), n_words=sentences.n_words.sum(keepdims=True)
    )
    return Encoded(documents, sentences, words)
