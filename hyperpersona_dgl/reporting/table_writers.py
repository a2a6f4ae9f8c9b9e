"""Write a table, one chunk at a time, as CSV, xlsx or Parquet. No text becomes a formula in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import OutputError
from hyperpersona_dgl.utils.logs import escape_control_characters
from hyperpersona_dgl.utils.serialization import to_csv_cell, to_json_value

TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet")
# Excel's limits.
MAX_XLSX_ROWS = 1_048_575  # below the header
_MAX_XLSX_COLUMNS = 16_384
_MAX_XLSX_CELL_CHARACTERS = 32_767
_NONCHARACTER_ESCAPES = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}
# A workbook encodes the character U+1200 as _x1200_, so that literal text needs its underscore escaped.
_XLSX_ESCAPE_PREFIX = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def write_table(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """Write one or more chunks with the same columns as one table, in the format of the path's suffix."""
    remaining_chunks = iter(chunks)
    first_chunk = next(remaining_chunks)
    write_format = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}[path.suffix.lower()]
    write_format(first_chunk, chain([first_chunk], remaining_chunks), path)


def escape_xml_characters(text: str) -> str:
    """Replace each character that XML cannot represent with its escape sequence."""
    return escape_control_characters(text, keep="\t\n\r").translate(_NONCHARACTER_ESCAPES)


def _expand_vector_column(chunk: pd.DataFrame) -> pd.DataFrame:
    """Replace a `vector` column of arrays with the columns v0, v1 and so on."""
    if "vector" not in chunk or chunk.empty or not isinstance(chunk["vector"].iloc[0], np.ndarray):
        return chunk
    components = pd.DataFrame(np.stack(chunk["vector"]), chunk.index).add_prefix("v")
    return chunk.drop(columns="vector").join(components)


def _write_csv(first_chunk: pd.DataFrame, chunks: Iterable[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the byte order mark to read UTF-8
        csv.writer(file).writerow(map(to_csv_cell, _expand_vector_column(first_chunk[:1]).columns))
        for chunk in map(_expand_vector_column, chunks):
            escaped_columns = {name: chunk[name].map(to_csv_cell) for name in chunk.columns[chunk.dtypes == "object"]}
            chunk.assign(**escaped_columns).to_csv(file, header=False, index=False, lineterminator="\r\n")


def _write_xlsx(first_chunk: pd.DataFrame, chunks: Iterable[pd.DataFrame], path: Path) -> None:
    from lxml.etree import SerialisationError
    from openpyxl import Workbook
    from openpyxl.writer.excel import ExcelWriter

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("hp")
    try:
        _append_xlsx_rows(sheet, first_chunk, chunks)
        sheet.close()
    except SerialisationError as error:  # lxml's equivalent of OSError
        raise OutputError(f"The workbook could not be written ({error}). Check the free disk space.") from error
    finally:
        # An open sheet would be flushed when it is garbage-collected, and print a traceback if that fails.
        with suppress(Exception):
            sheet.close()
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        ExcelWriter(workbook, archive).write_data()


def _append_xlsx_rows(sheet: Any, first_chunk: pd.DataFrame, chunks: Iterable[pd.DataFrame]) -> None:
    from openpyxl.cell import WriteOnlyCell

    column_names = _expand_vector_column(first_chunk[:1]).columns
    if len(column_names) > _MAX_XLSX_COLUMNS:
        raise OutputError(
            f"An xlsx sheet holds {_MAX_XLSX_COLUMNS:,} columns; this table has {len(column_names):,}. "
            "Use .csv or .parquet."
        )

    def make_cell(value: Any) -> Any:
        value = to_json_value(None if value is pd.NA else value)
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet)
        cell._value = _escape_xlsx_text(value)  # the public setter would truncate the escaped text
        cell.data_type = "s"  # never a formula
        return cell

    sheet.append([make_cell(name) for name in column_names])
    row_count = 0
    for chunk in map(_expand_vector_column, chunks):
        row_count += len(chunk)
        if row_count > MAX_XLSX_ROWS:
            raise OutputError(f"An xlsx sheet holds {MAX_XLSX_ROWS:,} rows; this table has more. Use .parquet.")
        for row in chunk.itertuples(index=False, name=None):
            sheet.append([make_cell(value) for value in row])


def _escape_xlsx_text(text: str) -> str:
    text = escape_xml_characters(text)
    if len(text) > _MAX_XLSX_CELL_CHARACTERS:
        raise OutputError(
            f"An xlsx cell holds {_MAX_XLSX_CELL_CHARACTERS:,} characters; one has {len(text):,}. Use .csv."
        )
    return _XLSX_ESCAPE_PREFIX.sub("_x005F_", text)


def _write_parquet(first_chunk: pd.DataFrame, chunks: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.Schema.from_pandas(first_chunk, preserve_index=False)
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for chunk in chunks:
            writer.write_table(pa.Table.from_pandas(chunk, schema, preserve_index=False))
