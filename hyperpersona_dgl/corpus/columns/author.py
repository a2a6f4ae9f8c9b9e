"""Find the columns that name each row's author."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.columns.pii import detect_pii_kind, is_third_party_column, match_pii_name
from hyperpersona_dgl.corpus.columns.pseudonyms import is_missing_author
from hyperpersona_dgl.corpus.columns.row_id import find_id_column_error
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import classify_cell, sample_cells
from hyperpersona_dgl.readers.column_names import (
    BINARY_VALUES,
    ID_COLUMN_NAMES,
    RECORD_ID_NAMES,
    ROLE_PATTERN,
    normalize_name,
    rank_person_column,
    split_column_name,
)
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.messages import format_option

SMALL_GROUP_SIZE = 10  # one person often has this many rows, even in a study of only a few people
MIN_AUTHOR_COUNT = 5  # fewer groups, in a column whose name is uninformative, are experimental conditions
_MAX_ROWS_PER_NAME_BY_CHANCE = 1.4  # above this mean, names repeat by design

_SURNAME_PATTERN = re.compile("last|sur|family|nach|apellido|^lname")
_IP_ADDRESS_PATTERN = re.compile(r"(\d+\.){3}\d+|[\da-f]*:[\da-f:]+")


class _PiiCandidate(NamedTuple):
    """One contact column, or the columns of a name, that could identify the authors."""

    columns: list[str]
    is_name: bool = False
    is_ip_address: bool = False


def find_author_columns(
    table: Table, options: ReadOptions, used_columns: Collection[str], other_tables: Sequence[Table]
) -> list[str]:
    """Return the column that names each row's author, or the columns of a first and a last name, or an empty list.

    Parameters
    ----------
    table : Table
        The table to inspect.
    options : ReadOptions
        Its `author_column`, `no_author_column` and `id_column` take precedence over detection.
    used_columns : collection of str
        The columns that hold texts or labels.
    other_tables : sequence of Table
        The command's other tables, in which an email address or a name may occur again.
    """
    if options.author_column:
        return [table.require_column(options.author_column, format_option("author_column"))]
    if options.no_author_column:
        return []
    id_column = table.require_column(options.id_column, format_option("id_column")) if options.id_column else None
    if person_column := find_person_column(table, used_columns):
        return [person_column]

    unavailable_columns = {*used_columns, id_column}
    record_columns = [column for column in table.find_columns(RECORD_ID_NAMES) if column not in unavailable_columns]
    for column in record_columns:
        if _has_person_sized_groups(count_rows_by_value(table, column)):
            return [column]

    valid_id_columns = [
        column
        for column in table.find_columns(ID_COLUMN_NAMES)
        if column not in used_columns and not find_id_column_error(table, column)
    ]
    row_id_column = id_column or next(iter(valid_id_columns), None)
    if pii_columns := _find_pii_author_columns(table, used_columns, other_tables, has_ids=bool(row_id_column)):
        return pii_columns

    # A record id that is not the row's id, or an id that some rows lack, still identifies the author.
    spare_columns = [column for column in record_columns if column != row_id_column]
    unavailable_columns.update(valid_id_columns)
    spare_columns += [column for column in table.find_columns(["id"]) if column not in unavailable_columns]
    return next(([column] for column in spare_columns if _has_unique_values(table, column)), [])


def _has_person_sized_groups(row_counts: Counter[str]) -> bool:
    """Return whether values repeat as people do. A study_id with three values in hundreds of rows numbers studies."""
    group_count = len(row_counts)
    return 1 < group_count < row_counts.total() <= group_count * max(group_count, SMALL_GROUP_SIZE)


def _has_unique_values(table: Table, column: str) -> bool:
    """Return whether `column` has values, and none of them repeats."""
    row_counts = count_rows_by_value(table, column)
    return 0 < len(row_counts) == row_counts.total()


def count_rows_by_value(table: Table, column: str) -> Counter[str]:
    """Return the number of rows with each normalized value of `column`, ignoring missing authors."""
    row_counts: Counter[str] = Counter()
    for cell, count in Counter(table.columns[column]).items():
        if not is_missing_author(cell):
            row_counts[normalize_id(cell)] += count
    return row_counts


def find_person_column(table: Table, used_columns: Collection[str]) -> str | None:
    """Return the column whose name best suggests a person or an account, and whose cells do not contradict that."""
    ranks = {}
    for column in table.columns:
        rank = next(filter(None, map(rank_person_column, table.get_column_names(column))), None)
        if rank and column not in used_columns:
            ranks[column] = rank
    # A constant column may be the researcher's account, so one that varies is preferred.
    for column in sorted(ranks, key=lambda column: (len(set(sample_cells(table.columns[column]))) < 2, ranks[column])):
        if _is_flag_role_or_topic(table, column):
            option = format_option("author_column", column)
            table.add_note(f"{column} is not taken as the author; {option} would take it.")
        elif any(table.columns[column]):
            return column
    return None


def _is_flag_role_or_topic(table: Table, column: str) -> bool:
    """Return whether a column named like `student`, `speaker` or `subject` holds something other than people."""
    values = {cell.strip().lower() for cell in sample_cells(table.columns[column]) if not is_missing_author(cell)}
    if not values:
        return False
    is_named_id = split_column_name(column)[-1:] == ("id",) or normalize_name(column).endswith("id")
    is_zero_or_one = values <= {"0", "1"} and len(table.positions) > SMALL_GROUP_SIZE
    is_flag = not is_named_id and (values <= BINARY_VALUES.keys() or is_zero_or_one)
    is_role = len(values) < SMALL_GROUP_SIZE and any(map(ROLE_PATTERN.fullmatch, values))
    is_topic = normalize_name(column) == "subject" and not any(map(str.isdigit, "".join(values)))
    return is_flag or is_role or is_topic


def _find_pii_author_columns(
    table: Table, used_columns: Collection[str], other_tables: Sequence[Table], *, has_ids: bool
) -> list[str]:
    """Return the contact or name columns that distinguish the authors, for a table with no person column."""
    for candidate in _list_pii_candidates(table, used_columns, has_ids=has_ids):
        person_keys = _read_person_keys([table, *other_tables], candidate.columns)
        if _can_identify_authors(candidate, person_keys, has_ids=has_ids):
            return candidate.columns
    return []


def _list_pii_candidates(table: Table, used_columns: Collection[str], *, has_ids: bool) -> list[_PiiCandidate]:
    """Return the columns that could identify the authors, most reliable first."""
    contact_columns = []
    name_columns = []
    for column in table.columns:
        pii_kind = None if column in used_columns else detect_pii_kind(table, column)
        if not pii_kind or is_third_party_column(table.get_column_names(column)):
            continue
        if pii_kind == "contact" and _has_contact_values(table.columns[column]):
            contact_columns.append(column)
        elif pii_kind == "name" and "initials" not in normalize_name(column):
            name_columns.append(column)
    ip_columns = [column for column in contact_columns if _is_ip_column(table, column)]
    candidates = [_PiiCandidate([column]) for column in contact_columns if column not in ip_columns]
    if name_columns:
        name_columns.sort(key=lambda column: _SURNAME_PATTERN.search(normalize_name(column)) is not None)
        candidates.append(_PiiCandidate(name_columns, is_name=True))
    # People who share a computer share its address, so that comes last, and is never preferred to an id.
    if not has_ids:
        candidates += [_PiiCandidate([column], is_ip_address=True) for column in ip_columns]
    return candidates


def _has_contact_values(cells: Sequence[str]) -> bool:
    """Return whether most cells could be contact details. A column named `phone` may hold the make of one."""
    values = [cell for cell in sample_cells(cells) if not is_missing_author(cell)]
    return sum(classify_cell(value) in ("contact", "code", "number") for value in values) > len(values) / 2


def _is_ip_column(table: Table, column: str) -> bool:
    cells = sample_cells(table.columns[column])
    return "ip" in split_column_name(column) or any(map(_IP_ADDRESS_PATTERN.fullmatch, cells))


def _read_person_keys(tables: Sequence[Table], columns: Sequence[str]) -> list[str]:
    """Return the normalized values of `columns` in each row that names someone, from the tables that have them all."""
    person_keys = []
    for table in tables:
        if all(column in table.columns for column in columns):
            rows = zip(*(table.columns[column] for column in columns), strict=True)
            person_keys += [" ".join(map(normalize_id, row)) for row in rows if not all(map(is_missing_author, row))]
    return person_keys


def _can_identify_authors(candidate: _PiiCandidate, person_keys: Sequence[str], *, has_ids: bool) -> bool:
    """Return whether `person_keys`, the values of `candidate`, vary and repeat as the authors would."""
    person_count = len(set(person_keys))
    if person_count == 0:
        return False
    if person_count == 1 and (candidate.is_ip_address or not match_pii_name(candidate.columns[0])):
        return False  # a constant, such as the laboratory's address
    rows_per_person = len(person_keys) / person_count
    has_single_words = not any(" " in key for key in person_keys)
    if candidate.is_name and has_single_words and person_count < min(rows_per_person, MIN_AUTHOR_COUNT):
        return False  # a few single words may be the names of conditions
    if not has_ids:
        return True
    # Beside an id, a few namesakes or a shared telephone do not merge people. A repeated email address does.
    is_email = any("@" in key for key in person_keys)
    return len(person_keys) > person_count * (1 if is_email else _MAX_ROWS_PER_NAME_BY_CHANCE)
