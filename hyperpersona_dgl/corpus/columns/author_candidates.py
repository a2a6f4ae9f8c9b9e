"""Find columns that are not named like people but could name the authors, so that the user must decide."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from hyperpersona_dgl.corpus.columns.author import MIN_AUTHOR_COUNT, SMALL_GROUP_SIZE, count_rows_by_value
from hyperpersona_dgl.corpus.columns.label_groups import has_constant_label
from hyperpersona_dgl.corpus.columns.pii import detect_pii_kind
from hyperpersona_dgl.readers.cell_types import infer_column_type, is_contiguous, sample_cells
from hyperpersona_dgl.readers.column_names import (
    ID_COLUMN_NAMES,
    ID_WORDS,
    is_design_column,
    normalize_name,
    split_column_name,
)
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

_ID_NAME_PATTERN = re.compile(r"\b(g?uu?id|id)$|^([a-z]{1,2}id|who|vpn?)$")
_PERSON_CODE_PATTERN = re.compile(r"\d\d|\d[a-z]\d")  # as in p01 or 4d5e; conditions are numbered like c1
_MAX_NAME_LENGTH = 40  # characters; several words that are longer than this are a text
_MIN_GROUP_COUNT = 3  # two values are a flag, or two conditions
_MIN_ID_DIGITS = 3  # ages and ratings have fewer


def find_author_candidates(
    table: Table, used_columns: Collection[str | None], label_columns: Sequence[str]
) -> list[str]:
    """Return the unused columns whose values repeat as author ids would, likeliest first.

    `label_columns` are evidence whatever a column is named, since
    a person's questionnaire scores are the same in all of their rows.
    """
    unused_columns = [column for column in table.columns if column not in used_columns]
    label_cells = [table.columns[column] for column in label_columns]
    grouping_columns = [column for column in unused_columns if _has_constant_labels(table, column, label_cells)]
    # A person's age or town also has constant labels, but no more values than their id.
    grouping_columns.sort(key=lambda column: len(set(table.columns[column])), reverse=True)
    id_like_columns = [column for column in unused_columns if _is_id_like(table, column)]
    return list(dict.fromkeys(grouping_columns + id_like_columns))


def _has_constant_labels(table: Table, column: str, label_cells: Sequence[Cells]) -> bool:
    """Return whether `column` divides the rows into many groups, within which some label is constant."""
    cells = table.columns[column]
    if not label_cells:
        return False
    row_counts = Counter(filter(None, cells))
    if (
        not _has_many_small_groups(row_counts)
        or not _are_repeats_common(row_counts)
        or len(row_counts) < _MIN_GROUP_COUNT
    ):
        return False
    if not _can_type_hold_ids(infer_column_type(cells), cells, row_counts):
        return False
    return any(has_constant_label(cells, labels) for labels in label_cells)


def _has_many_small_groups(row_counts: Counter[str]) -> bool:
    """Return whether the values are many and have few rows each, as people do. Conditions are few and have many."""
    return len(row_counts) ** 2 >= row_counts.total() or len(row_counts) >= SMALL_GROUP_SIZE


def _are_repeats_common(row_counts: Counter[str]) -> bool:
    """Return whether most rows share their value with another, which a few coincidences would not explain."""
    return sum(size for size in row_counts.values() if size > 1) >= row_counts.total() / 2


def _is_id_like(table: Table, column: str) -> bool:
    """Return whether the name and the values of `column` resemble those of authors' ids."""
    cells = table.columns[column]
    has_id_name = normalize_name(column) in ID_COLUMN_NAMES
    if is_design_column(column) or (len(set(cells)) == len(cells) and not has_id_name):
        return False
    row_counts = count_rows_by_value(table, column)
    if len(row_counts) == row_counts.total() or row_counts.total() < len(cells) / 2:
        return False  # no value repeats, or most cells are empty
    if len(row_counts) == 1:
        return normalize_name(column) == "id"
    column_type = infer_column_type(cells)
    if not _can_type_hold_ids(column_type, cells, row_counts):
        return False
    if has_id_name or _ID_NAME_PATTERN.search(" ".join(split_column_name(column))):
        return True
    return _has_person_like_groups(table, column, column_type, row_counts)


def _can_type_hold_ids(column_type: str, cells: Sequence[str], values: Collection[str]) -> bool:
    """Return whether a column of this type could hold ids or names. `values` are its distinct normalized cells."""
    if column_type == "prose":
        return len(sample_cells(cells)[0]) <= _MAX_NAME_LENGTH
    if column_type == "number":
        return all(map(str.isdigit, values))
    return column_type not in ("date", "yes/no", "json")


def _has_person_like_groups(table: Table, column: str, column_type: str, row_counts: Counter[str]) -> bool:
    """Return whether a column that is not named like an id divides the rows as people would."""
    group_count = len(row_counts)
    if not _are_repeats_common(row_counts):
        return False
    if pii_kind := detect_pii_kind(table, column):  # `find_author_columns` has considered all other identifiers
        return normalize_name(column) == "name" and pii_kind == "name"
    has_many_small_groups = _has_many_small_groups(row_counts)
    name_words = split_column_name(column)
    if name_words and name_words[-1] in ID_WORDS:
        return has_many_small_groups or column_type == "code"
    if group_count < _MIN_GROUP_COUNT:
        return False
    if column_type == "code":
        has_person_codes = group_count >= MIN_AUTHOR_COUNT and all(map(_PERSON_CODE_PATTERN.search, row_counts))
        return has_many_small_groups or has_person_codes
    return has_many_small_groups and _has_person_like_layout(table, column, row_counts)


def _has_person_like_layout(table: Table, column: str, row_counts: Counter[str]) -> bool:
    """Return whether plain numbers or words, which could be ages or towns, are arranged as people's ids usually are."""
    is_first_column = column == next(iter(table.columns))
    is_sorted_first_column = is_first_column and is_contiguous(table.columns[column])
    is_balanced = len(set(row_counts.values())) == 1 and len(row_counts) >= MIN_AUTHOR_COUNT
    if not all(map(str.isdigit, row_counts)):
        return is_sorted_first_column and is_balanced
    is_zero_padded = any(len(value) > 1 and value.startswith("0") for value in row_counts)
    if is_zero_padded or is_sorted_first_column:
        return True
    has_long_numbers = min(map(len, row_counts)) >= _MIN_ID_DIGITS
    return is_balanced and (has_long_numbers or (is_first_column and len(row_counts) >= SMALL_GROUP_SIZE))


def describe_author_candidates(table: Table, columns: Sequence[str]) -> str:
    """Return a message that asks whether the first of `columns` names the authors."""
    column, *other_columns = columns
    row_counts = count_rows_by_value(table, column)
    alternatives = f" So could {format_list(other_columns)}." if other_columns else ""
    return (
        f"{column} has {pluralize_count(len(row_counts), 'different value')} in {row_counts.total():,} rows, and could "
        f"name the authors.{alternatives} If it does, give {format_option('author_column', column)}, so that each "
        f"person's texts stay in one fold. If every row has a different author, give "
        f"{format_option('no_author_column', True)}."
    )
