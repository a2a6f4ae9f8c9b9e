"""Print rows to standard output as a table, CSV or JSON, without holding them all in memory."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import TYPE_CHECKING, Any

import click
from rich.cells import cell_len

from hyperpersona_dgl.utils.logs import escape_control_characters
from hyperpersona_dgl.utils.serialization import to_csv_cell, to_json_value

if TYPE_CHECKING:
    import pandas as pd

type Row = Sequence[Any]

_MAX_CELL_LENGTH = 200  # characters, which is enough for any note
_ROWS_PER_PAGE = 2_000  # column widths are fitted per page, so that memory does not grow with the row count
_ALIGNMENT_SAMPLE_SIZE = 50  # a column is right-aligned if one of a page's first rows has a number in it
_MAX_LIST_LENGTH = 8  # a longer list of numbers is a vector, and is abbreviated
_MIN_FIXED_POINT = 0.001  # smaller magnitudes would lose their digits in four decimals


def print_frame(frame: pd.DataFrame, output_format: str, max_cell_length: int = _MAX_CELL_LENGTH) -> None:
    """Print a DataFrame without its index."""
    print_frames([frame], output_format, max_cell_length)


def print_frames(frames: Iterable[pd.DataFrame], output_format: str, max_cell_length: int = _MAX_CELL_LENGTH) -> None:
    """Print one or more DataFrames with the same columns as one table."""
    remaining_frames = iter(frames)
    first_frame = next(remaining_frames)
    rows = chain.from_iterable(map(_iter_rows, chain([first_frame], remaining_frames)))
    print_rows(list(first_frame.columns), rows, output_format, max_cell_length)


def print_rows(
    columns: Sequence[str], rows: Iterable[Row], output_format: str, max_cell_length: int = _MAX_CELL_LENGTH
) -> None:
    """Print rows as "table", "csv" or "json". Only the table abbreviates vectors and applies `max_cell_length`."""
    if output_format == "json":
        _print_json(columns, rows)
    elif output_format == "csv":
        csv.writer(_CsvStream()).writerows(map(to_csv_cell, row) for row in chain([columns], rows))
    else:
        pages = batched(rows, _ROWS_PER_PAGE, strict=False)
        click.echo(_format_table(columns, next(pages, ()), max_cell_length))
        for page in pages:
            click.echo("\n" + _format_table(columns, page, max_cell_length))


def _iter_rows(frame: pd.DataFrame) -> Iterator[Row]:
    """Return the rows as tuples, with None for every missing value."""
    return frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)


def _print_json(columns: Sequence[str], rows: Iterable[Row]) -> None:
    sys.stdout.write("[")
    separator = ""
    for row in rows:
        record = dict(zip(columns, map(to_json_value, row), strict=True))
        sys.stdout.write(separator + json.dumps(record))
        separator = ",\n"
    sys.stdout.write("]\n")


class _CsvStream:
    """Standard output for `csv.writer`. It ends rows with a line feed, and escapes control characters on a terminal."""

    def __init__(self) -> None:
        self._is_terminal = sys.stdout.isatty()

    def write(self, line: str) -> None:
        line = line.removesuffix("\r\n") + "\n"
        sys.stdout.write(escape_control_characters(line, keep="\n") if self._is_terminal else line)


def _format_table(columns: Sequence[str], rows: Sequence[Row], max_cell_length: int) -> str:
    """Return the header, a rule and the rows as aligned lines."""
    cell_rows = [[_format_cell(to_json_value(value), max_cell_length) for value in row] for row in [columns, *rows]]
    widths = [max(map(cell_len, column_cells)) for column_cells in zip(*cell_rows, strict=True)]
    sample_rows = rows[:_ALIGNMENT_SAMPLE_SIZE]
    is_numeric = [any(isinstance(row[index], int | float) for row in sample_rows) for index in range(len(columns))]
    cell_rows.insert(1, ["-" * width for width in widths])
    lines = ("  ".join(map(_pad_cell, cells, widths, is_numeric, strict=True)).rstrip() for cells in cell_rows)
    return "\n".join(lines)


def _pad_cell(cell: str, width: int, is_right_aligned: bool) -> str:
    # `str.ljust` counts characters, but a wide character takes two terminal columns.
    padding = " " * (width - cell_len(cell))
    return padding + cell if is_right_aligned else cell + padding


def _format_cell(value: Any, max_length: int) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= _MIN_FIXED_POINT else f"{value:.2e}"
    if isinstance(value, list) and len(value) > _MAX_LIST_LENGTH and isinstance(value[0], int | float):
        first_values = ", ".join(f"{number:.3g}" for number in value[:3])
        return f"[{first_values}, ... {len(value)} values]"
    single_line = str(value)[: max_length + 1].replace("\r\n", " ").replace("\n", " ")
    text = escape_control_characters(single_line)
    return text if len(text) <= max_length else text[: max_length - 3] + "..."
