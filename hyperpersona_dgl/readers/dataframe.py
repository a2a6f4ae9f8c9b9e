"""Convert typed values in memory, from a DataFrame or a list, to a table of strings."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.limits import check_limit, check_shape
from hyperpersona_dgl.readers.table import Table, build_table_from_columns


def format_cell(value: Any) -> str:  # noqa: PLR0911 (one return for each type)
    """Format a value as a CSV file would hold it, so that every format gives the same table.

    Examples
    --------
    >>> [format_cell(value) for value in (7.0, float("nan"), None, datetime(2021, 3, 1), [1, 2])]
    ['7', '', '', '2021-03-01', '[1, 2]']
    """
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=lambda item: np.asarray(item).astype(str).tolist())
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def format_padded_value(value: Any, number_format: str | None) -> str:
    """Format a value with the leading zeros that a spreadsheet displays: 7 is 007 under the format ``000``."""
    text = format_cell(value)
    if number_format and set(number_format) == {"0"} and text.isdigit():
        return text.zfill(len(number_format))
    return text


def read_text_list(source: Iterable[str]) -> Table:
    """Convert strings to a table with the one column `text`. A missing value, such as None, is an empty text."""
    texts = list(source)
    for item_number, text in enumerate(texts, start=1):
        if not isinstance(text, str) and format_cell(text):
            raise InputError(
                f"Item {item_number} of the list is of type {type(text).__name__}. Give strings, or a DataFrame."
            )
    return read_dataframe(pd.DataFrame({"text": texts}, dtype=object), "the list")


def read_dataframe(frame: pd.DataFrame, name: str) -> Table:
    """Convert a DataFrame to a table called `name`. A named index, or one of strings, becomes a column."""
    check_shape(len(frame), len(frame.columns), name)
    header = []
    columns = []
    for series in _iter_series(frame):
        for title, values in _flatten_column(format_cell(series.name), _extract_values(series)):
            header.append(title)
            columns.append([format_cell(value) for value in values])
            check_shape(len(frame), len(header), name)
    return build_table_from_columns(name, header, columns, range(1, len(frame) + 1))


def check_text_size(frame: pd.DataFrame, name: str) -> None:
    """Raise a `LimitError` if the strings in `frame` are too long in total.

    Stata, SAS and R can store one long string for many rows, so the size of the file does not bound this.
    """
    text_columns = frame.select_dtypes(exclude="number")
    total_length = sum(len(cell) for _, cells in text_columns.items() for cell in cells if isinstance(cell, str))
    check_limit(total_length, "bytes when unpacked", name)


def _iter_series(frame: pd.DataFrame) -> Iterator[pd.Series | pd.Index]:
    """Yield the index levels that hold data, and then the columns."""
    for level, title in enumerate(frame.index.names):
        if title not in frame.columns and (title is not None or frame.index.inferred_type == "string"):
            yield frame.index.get_level_values(level)
    for _, series in frame.items():
        yield series


def _extract_values(series: pd.Series | pd.Index) -> Any:
    """Return the values as Python objects, except for float32: as a Python float, its 3.2 is 3.200000047."""
    return series.to_numpy() if series.dtype == np.float32 else series.tolist()


def _flatten_column(title: str, values: Sequence[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield (title, values) for each field of a column of dicts, such as `user.id`, or for the column itself."""
    if dict not in set(map(type, values)):
        yield title, values
        return
    scalar_values = [None if isinstance(value, dict) else value for value in values]
    if any(map(format_cell, scalar_values)):
        yield title, scalar_values
    records = [value if isinstance(value, dict) else {} for value in values]
    for field in dict.fromkeys(field for record in records for field in record):
        yield from _flatten_column(f"{title}.{field}", [record.get(field) for record in records])
