"""Read a Parquet file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperpersona_dgl.readers.dataframe import check_text_size, read_dataframe
from hyperpersona_dgl.readers.limits import check_limit, check_shape
from hyperpersona_dgl.readers.table import Table

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path) -> Table:
    """Read a Parquet file, after checking its metadata against the limits."""
    import pyarrow.parquet as pq

    name = str(path)
    metadata = pq.read_metadata(path)
    check_shape(metadata.num_rows, metadata.num_columns, name)
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [row_group.column(index) for row_group in row_groups for index in range(row_group.num_columns)]
    check_limit(sum(chunk.num_values for chunk in chunks), "cells", name)
    check_limit(sum(chunk.total_uncompressed_size for chunk in chunks), "bytes when unpacked", name)

    # A small file can repeat one long text a million times, so measure the texts while they are dictionary-encoded.
    column_paths = list({chunk.path_in_schema for chunk in chunks})
    with pq.ParquetFile(path, read_dictionary=column_paths) as file:
        arrow_table = file.read(use_threads=False)
    decoded_size = sum(_count_decoded_bytes(array) for column in arrow_table.columns for array in column.chunks)
    check_limit(decoded_size, "bytes when unpacked", name)
    frame = arrow_table.to_pandas(integer_object_nulls=True, use_threads=False)
    for column, class_names in _read_class_names(arrow_table.schema.metadata).items():
        if column in frame:
            frame[column] = _name_classes(frame[column], class_names)
            check_text_size(frame[[column]], name)
    return read_dataframe(frame, name)


def _read_class_names(metadata: dict[bytes, bytes] | None) -> dict[str, list[str]]:
    """Return the class names of each column that the Hugging Face `datasets` library describes as a `ClassLabel`."""
    try:
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        # A list of classes is described as [feature], or as {"feature": feature}.
        features = {
            column: item[0] if isinstance(item, list) else item.get("feature", item)
            for column, item in features.items()
        }
        return {
            column: list(map(str, feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except LookupError, ValueError, TypeError, AttributeError:  # the metadata is optional, and any program may write it
        return {}


def _name_classes(codes: pd.Series, class_names: list[str]) -> pd.Series:
    """Replace each code, or list of codes, with its name. The code -1 means that a row has no label."""
    names: dict[Any, str | None] = dict(enumerate(class_names)) | {-1: None}

    def name_cell(cell: Any) -> Any:
        if isinstance(cell, np.ndarray):
            return [names.get(code, code) for code in cell.tolist() if code != -1]
        return names.get(cell, cell)

    return codes.astype(object).map(name_cell)


def _count_decoded_bytes(array: Any) -> int:
    """Return the size that the dictionary-encoded strings in an Arrow array would have after decoding."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type) and array.type.value_type in (pa.string(), pa.binary()):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_count_decoded_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _count_decoded_bytes(array.values)
    return 0
