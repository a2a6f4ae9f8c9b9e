"""Decode texts that an export wrote as JSON, and reject columns whose cells are not texts."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from hyperpersona_dgl.corpus.columns.query_recipes import (
    describe_query,
    find_item_column,
    suggest_pivot_query,
    suggest_record_query,
)
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import (
    NON_TEXT_CELL_TYPES,
    classify_cell,
    is_prose_record,
    parse_json_cell,
    sample_cells,
)
from hyperpersona_dgl.readers.limits import validate_text
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import pluralize_count, quote_value
from hyperpersona_dgl.utils.messages import format_option

_MIN_QUOTED_CELLS = 5  # fewer cells, all in quotes but without an escape, may be quotations
# A few respondents answer with a number. Beyond both of these, the column holds something other than answers.
_MAX_NON_TEXT_FRACTION = 0.2
_MAX_NON_TEXT_COUNT = 2
_HEAD_CELL_COUNT = 1_000  # several respondents' rows, in a table that has one for each item
_TYPE_DESCRIPTIONS = {"number": "bare numbers", "date": "dates or times", "json": "records"}
_SAMPLE_LINE_COUNT = 20  # lines of each text that are searched for time stamps
_SAMPLE_LENGTH = 5_000  # characters of each text, which bounds the work
_MIN_TIME_STAMPS = 3  # in one text; fewer are times that its author mentions
_MIN_TIME_STAMP_FRACTION = 0.25  # of a text's lines; a subtitle file has one for each cue of two or three lines
# What programs write, and people do not: a time with seconds, in brackets, after a date, or alone on its line.
_TIME_STAMP = re.compile(
    r"\s*(\W?\d\d?:\d\d:\d\d|[\[(]\d\d?:\d\d|\W?\d{1,4}[-./]\d\d?[-./]\d{1,4}[, T]+\d\d?:\d\d|\d\d?:\d\d\s*$)"
)


def decode_json_texts(table: Table, columns: Collection[str]) -> None:
    """Replace JSON strings, and JSON arrays of formatted spans, with the text that they encode."""
    if table.position_unit == "file":
        return
    for column in columns:
        cells = table.columns[column]
        texts = _decode_strings(cells) or _decode_span_arrays(cells)
        if not texts:
            continue
        for text in texts.values():
            validate_text(text, f"{table.name}, {column}")
        table.add_note(f"decoded {pluralize_count(sum(map(texts.__contains__, cells)), 'cell')} of JSON in {column}.")
        table.columns[column] = [texts.get(cell, cell) for cell in cells]


def _decode_strings(cells: Cells) -> dict[str, str]:
    """Return the text of each cell if all of them are JSON strings, and otherwise nothing."""
    texts = {}
    for cell in filter(None, cells):
        text = parse_json_cell(cell) if cell.startswith('"') else None
        if isinstance(text, str):
            texts[cell] = text
        elif classify_cell(cell):
            return {}
    return texts if len(texts) >= _MIN_QUOTED_CELLS or any("\\" in cell for cell in texts) else {}


def _decode_span_arrays(cells: Cells) -> dict[str, str]:
    """Return the text of each cell that is an array of strings and of objects with a `type` and a `text`."""
    texts = {}
    for cell in [cell for cell in cells if cell.endswith("]")]:
        spans = parse_json_cell(cell)
        if isinstance(spans, list) and dict in map(type, spans) and all(map(_is_span, spans)):
            texts[cell] = "".join(span if isinstance(span, str) else span["text"] for span in spans)
    return texts


def _is_span(value: Any) -> bool:
    if isinstance(value, dict):
        return "type" in value and isinstance(value.get("text"), str) and not value.keys() & {"speaker", "role"}
    return isinstance(value, str)


def validate_text_columns(table: Table, columns: Collection[str], options: ReadOptions) -> None:
    """Raise an `InputError` if many cells of one of `columns` are numbers, dates or records."""
    for column in columns:
        cells = _sample_with_head(table.columns[column])
        type_counts = Counter(map(classify_cell, cells))
        non_text_cells = [cell for cell in cells if classify_cell(cell) in NON_TEXT_CELL_TYPES]
        if not non_text_cells:
            continue
        value_count = len(cells) - type_counts[""]
        is_frequent = len(non_text_cells) > max(_MAX_NON_TEXT_COUNT, _MAX_NON_TEXT_FRACTION * value_count)
        # In a table of trials, a few records hold all the sentences, and the other cells are key presses.
        prose_records = list(filter(is_prose_record, non_text_cells))
        if len(prose_records) > type_counts["prose"]:
            raise _make_non_text_error(table, column, prose_records, None, options)
        item_column = find_item_column(table, column)
        if item_column or is_frequent or len(non_text_cells) == value_count:
            raise _make_non_text_error(table, column, non_text_cells, item_column, options)


def _sample_with_head(cells: Cells) -> Cells:
    """Return the first cells, and a sample of the rest. Evenly spaced cells alone could all be of one item."""
    return [*cells[:_HEAD_CELL_COUNT], *sample_cells(cells[_HEAD_CELL_COUNT:])]


def _make_non_text_error(
    table: Table, column: str, non_text_cells: Cells, item_column: str | None, options: ReadOptions
) -> InputError:
    """Return the error for a column that has `non_text_cells`, with a query that would repair it if there is one."""
    cell_type = classify_cell(non_text_cells[0])
    problem = f"{table.name}: {column} holds {_TYPE_DESCRIPTIONS[cell_type]}, such as {quote_value(non_text_cells[0])}."
    if cell_type == "json":
        recipe = describe_query(suggest_record_query(table, column, options), options)
        return InputError(f"{problem} To make a column of each field, give {recipe}.")
    if item_column:
        recipe = describe_query(suggest_pivot_query(table, column, item_column, options), options)
        return InputError(
            f"{problem} Each row is an item, named in {item_column}. For a column of each, give {recipe}."
        )
    return InputError(
        f"{problem} Name the column of texts with {format_option('text_column')}, give a code for no answer with "
        f"{format_option('missing')}, or select the rows of texts with {format_option('query')}. "
        f"Its columns: {table.format_columns(table.columns)}."
    )


def check_time_stamps(table: Table, texts: Cells) -> None:
    """Raise an `InputError` if most of `texts` are logs or transcripts whose time stamps were not recognized."""
    sample = sample_cells(texts)
    examples = list(filter(None, map(_find_time_stamped_line, sample)))
    if len(examples) > len(sample) / 2:
        raise InputError(
            f"{table.name}: its texts have time stamps on many lines, such as {quote_value(examples[0])}, which would "
            f"be read as words. Remove them with {format_option('query')} and regexp_replace, or give "
            f"{format_option('speaker', 'none')} to read the texts as written."
        )


def _find_time_stamped_line(text: str) -> str | None:
    """Return the first line that starts with a time stamp, if many lines of `text` do."""
    lines = [line for line in text[:_SAMPLE_LENGTH].splitlines() if line.strip()][:_SAMPLE_LINE_COUNT]
    stamped_lines = list(filter(_TIME_STAMP.match, lines))
    is_frequent = len(stamped_lines) >= max(_MIN_TIME_STAMPS, _MIN_TIME_STAMP_FRACTION * len(lines))
    return stamped_lines[0] if is_frequent else None
