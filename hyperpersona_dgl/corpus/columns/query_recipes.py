"""Suggest the query that turns records in cells, or one row for each item, into one row for each respondent."""

import re
from collections import defaultdict
from itertools import islice

from hyperpersona_dgl.corpus.columns.author import find_person_column
from hyperpersona_dgl.corpus.columns.author_candidates import find_author_candidates
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import NON_TEXT_CELL_TYPES, classify_cell, parse_json_cell
from hyperpersona_dgl.readers.header import HEAD_COLUMN_COUNT
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.messages import format_option

_SAMPLE_ROW_COUNT = 2_000  # enough for several respondents of a long questionnaire
_MIN_ITEM_ROWS = 3  # fewer numbers for one value of a column are a coincidence
_MIN_EXPLAINED_FRACTION = 0.8  # of the numbers; the rest may be answers to open questions
_MAX_FIELD_COUNT = 8  # keeps the suggestion short enough to read and extend
_MANUAL_HINT = "the manual's page on files has recipes"
# The suggestion is pasted into a shell, so it may contain only names that no shell or SQL parser interprets.
_SAFE_NAME = re.compile(r"\w[\w .:-]{0,80}")


def find_item_column(table: Table, text_column: str) -> str | None:
    """Return the column whose value decides whether `text_column` holds a number or words, if there is one."""
    cell_types = list(map(classify_cell, table.columns[text_column][:_SAMPLE_ROW_COUNT]))
    non_text_count = sum(cell_type in NON_TEXT_CELL_TYPES for cell_type in cell_types)
    scores = {}
    for column, cells in islice(table.columns.items(), HEAD_COLUMN_COUNT):
        is_non_text_by_item = defaultdict(list)
        for item, cell_type in zip(cells, cell_types, strict=False):
            if cell_type:
                is_non_text_by_item[item].append(cell_type in NON_TEXT_CELL_TYPES)
        groups = [flags for flags in is_non_text_by_item.values() if len(flags) >= _MIN_ITEM_ROWS]
        explained_count = sum(len(flags) for flags in groups if all(flags))
        # Every respondent has every item, whereas one respondent who types only numbers has few of the rows.
        is_explained = explained_count >= max(_MIN_EXPLAINED_FRACTION * non_text_count, len(groups), 1)
        if is_explained and not all(map(all, groups)) and column != text_column:
            has_worded_names = not all(map(str.isdigit, is_non_text_by_item))
            scores[column] = (has_worded_names, len(groups))
    scores.pop(find_person_column(table, [text_column]) or "", None)
    return max(scores, key=scores.__getitem__, default=None)


def suggest_pivot_query(table: Table, text_column: str, item_column: str, options: ReadOptions) -> str | None:
    """Return a query that makes a column of each value of `item_column`, or None if none can be written."""
    group_columns = _find_group_columns(table, options, table.columns[item_column], [text_column, item_column])
    if not group_columns or not all(map(_SAFE_NAME.fullmatch, (text_column, item_column, *group_columns))):
        return None
    aggregate = _join_values(_quote_names([text_column]))
    return f'pivot source on "{item_column}" using {aggregate} group by {_quote_names(group_columns)}'


def suggest_record_query(table: Table, column: str, options: ReadOptions) -> str | None:
    """Return a query that makes a column of each field of the JSON objects in `column`, or None."""
    records = list(map(_parse_record, table.columns[column][:_SAMPLE_ROW_COUNT]))
    examples = {field: str(value) for record in records for field, value in record.items()}
    # Fields of words come first, so that the limit does not drop the text.
    fields = sorted(examples, key=lambda field: classify_cell(examples[field]) != "prose")[:_MAX_FIELD_COUNT]
    if not fields or not all(map(_SAFE_NAME.fullmatch, (column, *fields))):
        return None
    expressions = {field: f"""try("{column}"->>'{field}')""" for field in fields}
    field_lists = [",".join(record) for record in records]
    if len(set(field_lists) - {""}) == 1:
        selection = ", ".join(f'{expression} as "{field}"' for field, expression in expressions.items())
        return f'select * exclude ("{column}"), {selection} from source'
    group_columns = _find_group_columns(table, options, field_lists, [column])
    if not group_columns or not all(map(_SAFE_NAME.fullmatch, group_columns)):
        return None
    selection = ", ".join(f'{_join_values(expression)} as "{field}"' for field, expression in expressions.items())
    return f"select {_quote_names(group_columns)}, {selection} from source group by all"


def _parse_record(cell: str) -> dict[str, object]:
    """Return the JSON object in `cell`, or an empty one."""
    value = parse_json_cell(cell)
    return value if isinstance(value, dict) else {}


def _quote_names(columns: list[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _join_values(expression: str) -> str:
    """Return the aggregate of a respondent's values. Unlike `first` or `max`, it loses no repeated answer."""
    return f"string_agg({expression}, chr(10))"


def _find_group_columns(table: Table, options: ReadOptions, items: Cells, used_columns: list[str]) -> list[str]:
    """Return the respondent's column, and the occasion's if needed, within which no item repeats; or an empty list."""
    person_column = _find_respondent_column(table, options, used_columns)
    if not person_column:
        return []
    items = items[:_SAMPLE_ROW_COUNT]
    other_columns = [column for column in islice(table.columns, HEAD_COLUMN_COUNT) if column not in used_columns]
    for columns in [[person_column], *([person_column, column] for column in other_columns)]:
        rows = [row for row in zip(items, *(table.columns[column] for column in columns), strict=False) if row[0]]
        has_shared_groups = len({row[1:] for row in rows}) <= len(rows) / 2  # unlike a counter or a reaction time
        if len(set(rows)) == len(rows) and has_shared_groups:
            return columns
    return []


def _find_respondent_column(table: Table, options: ReadOptions, used_columns: list[str]) -> str | None:
    if options.author_column:
        return table.resolve_column(options.author_column)
    return find_person_column(table, used_columns) or next(iter(find_author_candidates(table, used_columns, [])), None)


def describe_query(query: str | None, options: ReadOptions) -> str:
    """Return the `query` option with a suggested query, as the caller would type it."""
    if not query or options.query:
        return f"{format_option('query')} ({_MANUAL_HINT})"
    escaped_query = query.replace('"', '\\"')
    return f"{format_option('query', escaped_query)}, and name the columns of its result ({_MANUAL_HINT})"
