"""Read the rows of documents, sentences and words as NumPy columns, and convert vectors to and from Arrow."""

import numpy as np
import pyarrow as pa

from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.utils.arrays import Array

type Columns = dict[str, Array]

# A sentence's or word's `node_key` is its `doc_key`, shifted left by this many bits, plus its index in the document.
NODE_INDEX_BITS = 24
_MAX_KEY_RANGES = 32  # each range is a separate scan, so beyond this count one full scan is faster


def select_rows(session: Session, column_list: str, table_name: str, doc_keys: Array) -> Columns:
    """Return the rows of the documents with the sorted `doc_keys`, ordered by the first column of `column_list`."""
    # DuckDB skips whole row groups for a range condition, so consecutive keys are read as one range.
    key_ranges = find_key_ranges(doc_keys)
    if 0 < len(key_ranges) <= _MAX_KEY_RANGES:
        conditions = [f"doc_key between {first} and {last}" for first, last in key_ranges]
    else:
        session.register_table("requested_keys", {"doc_key": doc_keys.astype(np.int64)})
        conditions = ["doc_key in (select doc_key from requested_keys)"]
    query = " union all ".join(f"select {column_list} from {table_name} where {condition}" for condition in conditions)
    columns = convert_to_arrays(session.fetch_arrow(query))
    sort_keys = next(iter(columns.values()))
    if (np.diff(sort_keys) < 0).any():
        return take_rows(columns, np.argsort(sort_keys, kind="stable"))
    return columns


def find_key_ranges(sorted_keys: Array) -> Array:
    """Return the first and last key of each range of consecutive keys, with shape [ranges, 2]."""
    if not len(sorted_keys):
        return np.zeros((0, 2), np.int64)
    is_gap = np.diff(sorted_keys) > 1
    return np.column_stack([sorted_keys[np.append(True, is_gap)], sorted_keys[np.append(is_gap, True)]])


def take_rows(columns: Columns, indices: Array) -> Columns:
    """Return the rows of `columns` at `indices`."""
    return {name: column[indices] for name, column in columns.items()}


def convert_to_arrays(table: pa.Table) -> Columns:
    """Convert an Arrow table to writable arrays. A vector column gets the shape [rows, width]."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            chunks = column.chunks or [pa.array([], column.type)]
            values = np.concatenate([chunk.flatten().to_numpy() for chunk in chunks])
            columns[name] = values.reshape(-1, column.type.list_size)
        else:
            values = column.to_numpy()
            columns[name] = values.astype(np.int64 if values.dtype.kind == "i" else values.dtype)
    return columns


def convert_to_vector_column(matrix: Array) -> pa.FixedSizeListArray:
    """Convert a matrix of shape [rows, width] to an Arrow column of vectors."""
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
