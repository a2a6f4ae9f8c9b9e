"""The `similar` command: find the nearest neighbors of a text or of a stored document."""

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.levels import resolve_level
from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.options.inference import SimilarOptions
from hyperpersona_dgl.parallel.faiss_process import FaissHost
from hyperpersona_dgl.readers.limits import validate_text
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.neighbor_query import NeighborQuery
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option

MAX_NEIGHBORS = 10_000
_MAX_SPECIFIC_QUERY_WORDS = 8  # the mean of more words than this is near no word in particular


class SimilaritySearch:
    """Searches a store, and keeps each level's index in memory between searches."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._indexes = FaissHost("hyperpersona_dgl.storage.vector_index:StoreIndexes", store.path)

    def find_neighbors(self, options: SimilarOptions) -> pd.DataFrame:
        """Return the nearest nodes, with the columns doc_id, sentence_no, word_no, text and similarity."""
        if (options.text is None) == (options.doc is None):
            raise OptionError(f"Give a text to search from, or {format_option('doc', 'ID')}, but not both.")
        if not 1 <= options.k <= MAX_NEIGHBORS:
            raise OptionError(
                f"{format_option('k', options.k)} is out of range: it must be from 1 to {MAX_NEIGHBORS:,}."
            )
        level = resolve_level(options.level)
        self.store.require_level(level)
        if options.text is None:
            query = self._build_document_query(str(options.doc), level, options.k)
        else:
            query = self._build_text_query(options.text, level, options.k, options.device)
        return self._indexes(level, query)

    def _build_document_query(self, doc_id: str, level: str, k: int) -> NeighborQuery:
        row = documents.read_document_row(self.store, doc_id)
        if not row["n_sentences"]:
            raise InputError(f'The document "{doc_id}" has no words to search from.')
        node_counts = {"doc": 1, "sent": row["n_sentences"], "word": row["n_words"]}
        return NeighborQuery(
            np.array(row["vector"]),
            k,
            is_diffuse=level == "word",
            excluded_doc_key=row["doc_key"],
            excluded_node_count=node_counts[level],
        )

    def _build_text_query(self, text: str, level: str, k: int, device: str) -> NeighborQuery:
        from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

        validate_text(text, "The text")
        pipeline = EncodingPipeline(self.store.read_settings().encoder, device=device, words=level == "word")
        encoded = pipeline.encode([text])
        if not encoded.docs.n_words[0]:
            raise InputError("The text has no words to search from.")
        if encoded.words is None:
            return NeighborQuery(encoded.docs.vectors[0], k, is_diffuse=False)
        is_diffuse = len(text.split()) > _MAX_SPECIFIC_QUERY_WORDS
        return NeighborQuery(encoded.words.vectors.mean(axis=0), k, is_diffuse)
