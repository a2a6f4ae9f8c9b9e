"""Store the definitions of dictionaries, topics and measures, and their values for the `features` view."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import load, save
from sqlalchemy import delete, insert, select

from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.columnar import convert_to_arrays
from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, split_by_budget

type FeatureKind = Literal["dictionary", "topics", "measure"]

_SENTENCE_COLUMNS = ["doc_key", "sentence_no", "text", "n_words", "n_tokens"]
_MAX_SENTENCES_PER_BLOCK = 30_000  # 120 MB of vectors for the widest encoder
_MAX_VALUES_PER_INSERT = 1_000_000  # about 50 MB with their ids and names


@dataclass(frozen=True)
class FeatureDefinition:
    """Everything needed to compute a feature's values for a new document. It holds no participant's words.

    Attributes
    ----------
    kind : {"dictionary", "topics", "measure"}
        The kind of feature.
    name : str
        The name, which is unique within the kind.
    settings : dict
        The parameters that are stored as JSON.
    arrays : dict of str to ndarray
        The parameters that are stored as safetensors.
    """

    kind: FeatureKind
    name: str
    settings: dict[str, Any]
    arrays: dict[str, Array] = field(default_factory=dict)

    @property
    def source(self) -> str:
        """The `source` of this feature's rows in the `features` view."""
        return f"dictionary:{self.name}" if self.kind == "dictionary" else self.kind


def read_definitions(store: Store, kind: FeatureKind | None = None) -> list[FeatureDefinition]:
    """Return the stored definitions of one kind, or of all kinds, ordered by kind and name."""
    columns = tables.feature_definitions.c
    query = select(tables.feature_definitions).order_by(columns.source, columns.name)
    if kind:
        query = query.where(columns.source == kind)
    with store.open() as session:
        rows = session.connection.execute(query).all()
    # The driver has already decoded the JSON.
    return [FeatureDefinition(row.source, row.name, row.definition, load(row.arrays)) for row in rows]


def save_definition(session: Session, definition: FeatureDefinition) -> None:
    """Store a definition. One of the same kind and name is deleted, with its values."""
    delete_definition(session, definition)
    arrays = {name: np.ascontiguousarray(array) for name, array in definition.arrays.items()}
    statement = insert(tables.feature_definitions).values(
        source=definition.kind, name=definition.name, definition=json.dumps(definition.settings), arrays=save(arrays)
    )
    session.connection.execute(statement)


def delete_definition(session: Session, definition: FeatureDefinition) -> None:
    """Delete the stored definition of this kind and name, and its values."""
    statement = delete(tables.feature_definitions).filter_by(source=definition.kind, name=definition.name)
    session.connection.execute(statement)
    condition, parameters = _build_value_filter(definition)
    session.execute(f"delete from _features where {condition}", *parameters)


def insert_values(session: Session, definition: FeatureDefinition, values: pd.DataFrame) -> None:
    """Store `values`, which is indexed by doc_id and has one column per feature name. NaN is stored as null."""
    names = pa.array(values.columns.astype(str), pa.string())
    for rows in split_by_budget(np.full(len(values), len(names)), _MAX_VALUES_PER_INSERT):
        batch = values.iloc[rows]
        row_indices, column_indices = np.divmod(np.arange(batch.size), len(names))
        columns = {
            "doc_id": pa.array(batch.index, pa.string()).take(row_indices),
            "source": pa.repeat(definition.source, batch.size),
            "name": names.take(column_indices),
            "value": pa.array(batch.to_numpy(float).ravel(), from_pandas=True),
        }
        session.insert_rows("_features", columns)


def read_measure_values(store: Store, definition: FeatureDefinition) -> pd.Series:
    """Return a measure's stored values, indexed by doc_id. Null becomes NaN."""
    condition, parameters = _build_value_filter(definition)
    with store.open() as session:
        table = session.fetch_dataframe(f"select doc_id, value from _features where {condition}", *parameters)
    return table.set_index("doc_id")["value"].astype(float)


def find_keys_without_values(store: Store, definition: FeatureDefinition) -> Array:
    """Return the keys of the documents that have no values for `definition` yet."""
    condition, parameters = _build_value_filter(definition)
    query = f"select doc_key from _documents anti join (from _features where {condition}) using (doc_id)"
    with store.open() as session:
        return session.fetch_dataframe(query, *parameters)["doc_key"].to_numpy()


def iter_sentence_blocks(store: Store, catalog: pd.DataFrame, *, vectors: bool) -> Iterator[tuple[pd.DataFrame, Array]]:
    """Yield the sentences of the catalog's documents in order, one block of documents at a time.

    Yields
    ------
    sentences : DataFrame
        The columns sentence_no, text, n_words, n_tokens and document, which is a row position in `catalog`.
    vectors : ndarray of shape [sentences, width]
        The sentences' vectors. Without `vectors`, the width is 0.
    """
    doc_keys = pd.Index(catalog["doc_key"])
    column_list = ", ".join([*_SENTENCE_COLUMNS, "vector"] if vectors else _SENTENCE_COLUMNS)
    for rows in split_by_budget(catalog["n_sentences"].to_numpy(), _MAX_SENTENCES_PER_BLOCK):
        block_keys = doc_keys[rows].to_numpy()
        with store.open() as session:
            session.register_table("requested_keys", {"doc_key": block_keys})
            block = session.fetch_arrow(
                f"select {column_list} from _sentences "
                f"where doc_key between {block_keys.min()} and {block_keys.max()} and doc_key in (from requested_keys)"
            )
        sentences = block.select(_SENTENCE_COLUMNS).to_pandas()
        sentences["document"] = doc_keys.get_indexer(sentences.pop("doc_key"))
        sentences = sentences.sort_values(["document", "sentence_no"])
        matrix = np.zeros((len(block), 0), np.float32)
        if vectors:
            matrix = convert_to_arrays(block.select(["vector"]))["vector"]
        yield sentences, matrix[sentences.index]


def _build_value_filter(definition: FeatureDefinition) -> tuple[str, list[str]]:
    """Return the SQL condition for a definition's rows of `_features`, and its parameters."""
    if definition.kind == "measure":  # all measures share one source
        return "source = ? and name = ?", [definition.source, definition.name]
    return "source = ?", [definition.source]
