"""Reject a table whose header reads like a row of data."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.cell_types import STRUCTURED_CELL_TYPES, classify_cell, infer_column_type
from hyperpersona_dgl.readers.column_names import normalize_name
from hyperpersona_dgl.readers.header import HEAD_COLUMN_COUNT, HEAD_ROW_COUNT, is_recognized_column_name
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import quote_value
from hyperpersona_dgl.utils.messages import format_option

# "sentence" is a sentence above sentences, which is either a question or the first text.
type _Evidence = Literal["name", "value", "sentence", "none"]

_DUPLICATE_SUFFIX = re.compile(r" \(\d+\)$")
_PLACEHOLDER_NAME = re.compile(r"column \d+")  # of a column whose header cell is empty
_QUESTION_END = re.compile(r"[?？:]\W*$")
_MIN_SENTENCE_WORDS = 4  # a column name is seldom this long, unless it is a question
_NAME_WEIGHT = 2  # items and years are names that look like values, so one clear name outweighs one such cell


def check_header(table: Table, option_names: Iterable[str]) -> None:
    """Raise an `InputError` if the names of the columns of `table` have the types of the cells below them.

    `option_names` are the columns in the caller's options. One that is given by name, not by number, confirms the
    header.
    """
    if any(not name.isdigit() and _is_name_prefix(table, name) for name in option_names):
        return
    columns = islice(table.columns.items(), HEAD_COLUMN_COUNT)
    heads = {column: cells[:HEAD_ROW_COUNT] for column, cells in columns}
    if any(is_recognized_column_name(column) and column not in cells for column, cells in heads.items()):
        return
    counts = Counter(_classify_header_cell(column, cells) for column, cells in heads.items())
    if counts["value"] + counts["sentence"] < max(_NAME_WEIGHT * counts["name"], 1):
        return
    if counts["name"] and not counts["value"]:
        return
    remedy = f"give {format_option('no_header', True)}" if table.has_header_row else "load it again without a header"
    raise InputError(
        f"{table.name} seems to have no header: it starts with {quote_value(', '.join(table.columns))}. If that row is "
        f"data, {remedy}. If it is the header, give {format_option('text_column')} the start of a column's name."
    )


def _is_name_prefix(table: Table, name: str) -> bool:
    prefix = normalize_name(name)
    return bool(prefix) and any(normalize_name(column).startswith(prefix) for column in table.columns)


def _classify_header_cell(column: str, cells: Cells) -> _Evidence:
    """Return what a column's name resembles, given the first `cells` below it."""
    title = _DUPLICATE_SUFFIX.sub("", column)
    title_type = classify_cell(title)
    if not title_type or _PLACEHOLDER_NAME.fullmatch(title):
        return "none"
    column_type = infer_column_type(cells)
    if title in cells or (title_type in STRUCTURED_CELL_TYPES and title_type == column_type):
        return "value"
    if column_type in STRUCTURED_CELL_TYPES:
        return "name"
    is_sentence = title_type == "prose" and (len(title.split()) >= _MIN_SENTENCE_WORDS or not title[-1].isalnum())
    is_sentence |= title_type == "prose" and " " not in title  # in a script without spaces
    if not is_sentence:
        return "name" if column_type == "prose" else "none"
    if column_type == "word":
        return "name"
    return "none" if _QUESTION_END.search(title) else "sentence"
