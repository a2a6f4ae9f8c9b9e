"""Find nearest neighbors with FAISS indexes, which are derived from the store and saved beside it."""

import logging
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pandas as pd

from hyperpersona_dgl.storage.columnar import NODE_INDEX_BITS, convert_to_arrays, find_key_ranges, select_rows
from hyperpersona_dgl.storage.neighbor_query import NeighborQuery
from hyperpersona_dgl.storage.settings import fetch_settings
from hyperpersona_dgl.storage.store import FileSignature, Store
from hyperpersona_dgl.utils.arrays import Array, split_by_budget
from hyperpersona_dgl.utils.atomic_write import write_atomically
from hyperpersona_dgl.utils.progress import track_progress

logger = logging.getLogger(__name__)

MAX_EXACT_VECTORS = 20_000  # comparing a query with this many takes a few milliseconds
_VECTORS_PER_LIST = 40  # FAISS needs about this many training vectors for each inverted list
_TRAINING_VECTOR_COUNT = 1_000 * _VECTORS_PER_LIST
_MAX_TRAINING_VECTORS = 4 * _TRAINING_VECTOR_COUNT  # whole documents are sampled, and the last may be very long
_MAX_VECTORS_PER_READ = 60_000  # under 200 MB at BERT's width
# The list count should follow the square root of the size, so after this much growth it is a quarter of the ideal.
_MAX_GROWTH_FACTOR = 16
_MIN_SCANNED_CODES = 60_000  # codes are so cheap to compare that a small index can scan most of them
_MIN_SCANNED_CODES_PER_CANDIDATE = 50
_REFERENCE_WIDTH = 384  # a narrower vector has a shorter code, which ranks less reliably and needs more candidates
_EXTRA_CANDIDATES = 20  # protects the recall when k is small


@dataclass(frozen=True)
class _SearchEffort:
    """How widely a compressed index is searched."""

    candidates_per_neighbor: int
    min_scanned_fraction: float


_NORMAL_EFFORT = _SearchEffort(candidates_per_neighbor=2, min_scanned_fraction=0.15)
_DIFFUSE_EFFORT = _SearchEffort(candidates_per_neighbor=7, min_scanned_fraction=0.5)


@dataclass(frozen=True)
class _LevelSchema:
    """Where the nodes of one level are stored.

    `node_count` is the SQL for a document's number of nodes, `position_columns` that for a node's sentence_no and
    word_no, and `key_shift` the number of bits between a node's key and its document's key.
    """

    table_name: str
    key_column: str
    vector_column: str
    node_count: str
    position_columns: str
    key_shift: int = NODE_INDEX_BITS


_NO_WORD = "null::integer as word_no"
_LEVEL_SCHEMAS = {
    "doc": _LevelSchema("_documents", "doc_key", "vector", "1", f"null::integer as sentence_no, {_NO_WORD}", 0),
    "sent": _LevelSchema("_sentences", "node_key", "vector", "n_sentences", f"sentence_no, {_NO_WORD}"),
    "word": _LevelSchema("_words", "node_key", "codes", "n_words", "sentence_no, word_no"),
}


@dataclass
class _IndexState:
    """A FAISS index and what it contains.

    Attributes
    ----------
    index : faiss.Index
        The index, whose ids are node keys.
    store_id : str
        The id of the store from which it was built.
    size_at_training : int
        The store's number of vectors when the index was trained, or 0 for an exact index.
    doc_keys : ndarray of shape [documents]
        The keys of the indexed documents.
    digests : ndarray of shape [documents]
        A hash of each document's key and text. The key alone is not enough, because a store that is restored from a
        backup assigns the same keys to other texts.
    """

    index: Any
    store_id: str
    size_at_training: int
    doc_keys: Array
    digests: Array


class StoreIndexes:
    """The indexes of a store's levels, kept in memory between searches. Access it through a `FaissHost`."""

    def __init__(self, path: Path) -> None:
        store = Store(path)
        self._indexes = {level: VectorIndex(store, level) for level in _LEVEL_SCHEMAS}

    def __call__(self, level: str, query: NeighborQuery) -> pd.DataFrame:
        """Return the result of `VectorIndex.search` at `level`."""
        return self._indexes[level].search(query)


class VectorIndex:
    """The index of one level.

    A small index is exact. A large one holds inverted lists of 2-bit codes, and its candidates are ranked by their
    stored vectors.
    """

    def __init__(self, store: Store, level: str) -> None:
        self._store = store
        self._schema = _LEVEL_SCHEMAS[level]
        self._path = store.index_directory / f"{level}.npz"
        self._state: _IndexState | None = None
        self._synced_signature: FileSignature | None = None

    def search(self, query: NeighborQuery) -> pd.DataFrame:
        """Return the nearest nodes by cosine, with the columns doc_id, sentence_no, word_no, text and similarity."""
        signature = self._store.get_file_signature()
        if self._state is None or self._synced_signature != signature:
            self._state = self._sync_with_store()
            self._synced_signature = signature
        query_vector = _normalize_vectors(query.vector[None])[0]
        node_keys = self._find_candidates(self._state.index, query, query_vector)
        return self._rank_candidates(node_keys, query_vector, query.k)

    def _find_candidates(self, index: Any, query: NeighborQuery, query_vector: Array) -> Array:
        """Return the keys of the nodes that the index ranks first, outside the excluded document."""
        candidate_count = query.k
        if isinstance(index, faiss.IndexIVF):
            effort = _DIFFUSE_EFFORT if query.is_diffuse else _NORMAL_EFFORT
            candidate_count = effort.candidates_per_neighbor * query.k + _EXTRA_CANDIDATES
            candidate_count *= max(1, _REFERENCE_WIDTH // index.d)
            scanned_count = max(_MIN_SCANNED_CODES, _MIN_SCANNED_CODES_PER_CANDIDATE * candidate_count)
            scanned_fraction = max(effort.min_scanned_fraction, scanned_count / max(index.ntotal, 1))
            index.nprobe = min(index.nlist, int(index.nlist * scanned_fraction) + 1)
        search_count = max(1, min(candidate_count + query.excluded_node_count, index.ntotal))
        _, (node_keys,) = index.search(query_vector[None], search_count)
        is_candidate = (node_keys >= 0) & (node_keys >> self._schema.key_shift != query.excluded_doc_key)
        return node_keys[is_candidate][:candidate_count]

    def _rank_candidates(self, node_keys: Array, query_vector: Array, k: int) -> pd.DataFrame:
        """Return the `k` candidates whose stored vectors are nearest to `query_vector`."""
        schema = self._schema
        key_list = ", ".join(map(str, node_keys.tolist())) or "0"  # no node has key 0
        with self._store.open() as session:
            candidates = session.fetch_arrow(
                f"select doc_id, {schema.position_columns}, text, {schema.vector_column} as vector "
                f"from {schema.table_name} where {schema.key_column} in ({key_list})"
            )
        vectors = convert_to_arrays(candidates.select(["vector"]))["vector"]
        similarities = _normalize_vectors(vectors) @ query_vector
        top_indices = np.argsort(-similarities, kind="stable")[:k]
        columns = candidates.drop_columns("vector").take(top_indices).to_pydict()
        for name in ("sentence_no", "word_no"):
            columns[name] = pd.array(columns[name], "Int64")
        columns["similarity"] = similarities[top_indices].clip(-1, 1).astype(float)
        return pd.DataFrame(columns)

    def _sync_with_store(self) -> _IndexState:
        """Return the index, updated for the store's changes. It is rebuilt only if absent, damaged or outgrown."""
        with self._store.open() as session:
            settings = fetch_settings(session)
            table = session.fetch_arrow(
                f"select doc_key, {self._schema.node_count} as node_count, hash(doc_key, text_hash) as digest "
                "from _documents order by doc_key"
            )
        columns = convert_to_arrays(table)
        doc_keys = columns["doc_key"]
        node_counts = columns["node_count"]
        digests = columns["digest"]

        state = self._state or self._load_state()
        self._state = None  # an interruption must not leave a partly updated index in memory
        vector_count = int(node_counts.sum())
        if state is None or state.store_id != settings.store_id or _is_outgrown(state, vector_count):
            index = self._create_index(settings.encoder.width, doc_keys, node_counts)
            size_at_training = vector_count if isinstance(index, faiss.IndexIVF) else 0
            state = _IndexState(index, settings.store_id, size_at_training, doc_keys[:0], digests[:0])

        stale_keys = state.doc_keys[~np.isin(state.digests, digests)]
        is_new = ~np.isin(digests, state.digests)
        if len(stale_keys) or is_new.any():
            self._remove_documents(state.index, stale_keys)
            self._add_documents(state.index, doc_keys[is_new], node_counts[is_new])
            state.doc_keys = doc_keys
            state.digests = digests
            self._save_state(state)
        return state

    def _create_index(self, width: int, doc_keys: Array, node_counts: Array) -> Any:
        """Create an empty index. A compressed one is trained on a random sample of the documents."""
        vector_count = int(node_counts.sum())
        if vector_count <= MAX_EXACT_VECTORS:
            return faiss.index_factory(width, "IDMap,Flat")
        logger.info(f"Building the index of {vector_count:,} vectors. Later searches only add what is new.")
        shuffled_indices = np.random.default_rng(0).permutation(len(doc_keys))
        sample_size = np.searchsorted(np.cumsum(node_counts[shuffled_indices]), _TRAINING_VECTOR_COUNT) + 1
        sample_indices = np.sort(shuffled_indices[:sample_size])
        batches = self._iter_vectors(doc_keys[sample_indices], node_counts[sample_indices])
        vectors = np.concatenate([batch_vectors for _, batch_vectors in batches])
        list_count = int(min(vector_count**0.5 / 2, len(vectors) / _VECTORS_PER_LIST))
        subquantizer_count = width if width % 2 else width // 2  # 4 bits for each pair of dimensions
        index: Any = faiss.index_factory(width, f"IVF{list_count},PQ{subquantizer_count}x4fsr")
        index.pq.cp.max_points_per_centroid = 64  # a quarter of FAISS's default, which shortens training
        index.train(vectors[:_MAX_TRAINING_VECTORS])
        return index

    def _remove_documents(self, index: Any, doc_keys: Array) -> None:
        shift = self._schema.key_shift
        for first_key, last_key in find_key_ranges(doc_keys).tolist():
            index.remove_ids(faiss.IDSelectorRange(first_key << shift, (last_key + 1) << shift))

    def _add_documents(self, index: Any, doc_keys: Array, node_counts: Array) -> None:
        with track_progress("Indexing", node_counts.sum()) as advance:
            for node_keys, vectors in self._iter_vectors(doc_keys, node_counts):
                index.add_with_ids(vectors, node_keys)
                advance(len(node_keys))

    def _iter_vectors(self, doc_keys: Array, node_counts: Array) -> Iterator[tuple[Array, Array]]:
        """Yield batches of node keys, with their unit vectors of shape [nodes, width]."""
        column_list = f"{self._schema.key_column} as node_key, {self._schema.vector_column} as vector"
        for documents in split_by_budget(node_counts, _MAX_VECTORS_PER_READ):
            with self._store.open() as session:
                columns = select_rows(session, column_list, self._schema.table_name, doc_keys[documents])
            for start in range(0, len(columns["node_key"]), _MAX_VECTORS_PER_READ):
                batch = slice(start, start + _MAX_VECTORS_PER_READ)
                yield columns["node_key"][batch], _normalize_vectors(columns["vector"][batch])

    def _load_state(self) -> _IndexState | None:
        """Return the saved index, or None if it is absent or unreadable."""
        try:
            with np.load(self._path) as archive:  # a zip file, so its checksums are verified
                return _IndexState(
                    index=faiss.deserialize_index(archive["index"]),
                    store_id=str(archive["store_id"]),
                    size_at_training=int(archive["trained_on"]),
                    doc_keys=archive["covered"],
                    digests=archive["digests"],
                )
        except FileNotFoundError:
            return None
        except OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile:
            logger.warning("The search index is damaged or from another release, and is being rebuilt.")
            return None

    def _save_state(self, state: _IndexState) -> None:
        """Save the index for later searches, unless another command is changing the store."""
        try:
            with self._store.acquire_write_lock("similar", wait=False) as is_acquired:
                if not is_acquired or self._store.read_settings().store_id != state.store_id:
                    return
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                with write_atomically(self._path) as temp_path:
                    np.savez(
                        temp_path,
                        index=faiss.serialize_index(state.index),
                        store_id=state.store_id,
                        trained_on=state.size_at_training,
                        covered=state.doc_keys,
                        digests=state.digests,
                    )
        except OSError as error:
            logger.warning(f"The search index could not be saved ({error.strerror}), so the next search rebuilds it.")


def _is_outgrown(state: _IndexState, vector_count: int) -> bool:
    return vector_count > max(MAX_EXACT_VECTORS, _MAX_GROWTH_FACTOR * state.size_at_training)


def _normalize_vectors(vectors: Array) -> Array:
    """Return a float32 copy of `vectors`, of shape [rows, width], with rows of unit length."""
    unit_vectors = np.array(vectors, np.float32)
    faiss.normalize_L2(unit_vectors)
    return unit_vectors
