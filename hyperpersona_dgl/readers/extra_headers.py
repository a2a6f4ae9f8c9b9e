"""Detect the extra header rows that survey tools write below the column names, such as a row of questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hyperpersona_dgl.readers.cell_types import STRUCTURED_CELL_TYPES, CellType, classify_cell, infer_column_type
from hyperpersona_dgl.readers.column_names import normalize_name, split_column_name
from hyperpersona_dgl.readers.header import HEAD_COLUMN_COUNT, HEAD_ROW_COUNT
from hyperpersona_dgl.readers.table import Cells, Table

_MAX_EXTRA_HEADERS = 3  # Qualtrics writes two
_QUALTRICS_MARKER = '{"ImportId"'  # starts the cells of the last header row in a Qualtrics export
_MISMATCHES_PER_MATCH = 4  # a header has more than this many mismatched cells for each cell that looks like data


class _Mismatch(NamedTuple):
    """A cell of words in a column of numbers, dates or codes."""

    cell: str
    column: str
    column_type: CellType


@dataclass
class _RowEvidence:
    """How the cells of one row compare with the columns below them.

    Attributes
    ----------
    match_count : int
        Cells that look like data: a number, date or code, or a value that recurs below.
    prose_count : int
        Cells of prose in columns of prose.
    mismatches : list of _Mismatch
        Cells of words in structured columns.
    gap_indices : list of int
        Empty cells in structured columns that are filled in every row below.
    has_key_gap : bool
        Whether one of those columns holds dates or unique values.
    """

    match_count: int = 0
    prose_count: int = 0
    mismatches: list[_Mismatch] = field(default_factory=list)
    gap_indices: list[int] = field(default_factory=list)
    has_key_gap: bool = False


def drop_extra_headers(table: Table, missing: Collection[str]) -> None:
    """Drop the extra header rows of `table`, and store their cells as its question texts.

    `missing` is the option of that name. Its codes are answers, and so no evidence of a header.
    """
    columns = list(table.columns)[:HEAD_COLUMN_COUNT]
    head = list(zip(*(table.columns[column][:HEAD_ROW_COUNT] for column in columns), strict=True))
    missing_codes = {item.rpartition("=")[2].strip().casefold() for item in missing}
    header_count = _count_qualtrics_headers(head) or _count_extra_headers(head, columns, missing_codes)
    if not header_count:
        return
    question_indices = [index for index in range(header_count) if "json" not in map(classify_cell, head[index])]
    table.set_question_texts(
        (column, " ".join(cells[index] for index in question_indices)) for column, cells in table.columns.items()
    )
    # Concatenated exports repeat the header rows further down, so rows are dropped by content and not by position.
    header_rows = set(head[:header_count])
    rows = zip(*(table.columns[column] for column in columns), strict=True)
    table.filter_rows([row not in header_rows for row in rows], "of extra headers")


def _count_qualtrics_headers(head: Sequence[Cells]) -> int:
    """Count the rows up to and including Qualtrics' row of JSON, or return 0 if there is none."""
    for row_number, row in enumerate(head[:_MAX_EXTRA_HEADERS], start=1):
        if any(cell.startswith(_QUALTRICS_MARKER) for cell in row):
            return row_number
    return 0


def _count_extra_headers(head: Sequence[Cells], columns: Cells, missing_codes: Collection[str]) -> int:
    """Count the leading rows of `head` that describe the columns."""
    if len(columns) < 2:
        return 0
    candidates = head[:_MAX_EXTRA_HEADERS]
    repeated_rows = [row for row in candidates if head.count(row) > 1]  # as in concatenated exports
    for row_index, row in enumerate(candidates):
        data_rows = [other_row for other_row in head[row_index + 1 :] if other_row not in repeated_rows]
        # The next rows may be headers too, so skip them, but keep at least half of the rows.
        skip_count = min(_MAX_EXTRA_HEADERS - 1 - row_index, len(data_rows) // 2)
        if not _is_extra_header(row, columns, data_rows[skip_count:], missing_codes):
            return row_index
    return len(candidates)


def _is_extra_header(row: Cells, columns: Cells, data_rows: Sequence[Cells], missing_codes: Collection[str]) -> bool:
    """Return whether `row` describes the columns, as a survey's questions do, and is not a response."""
    repeated_name_count = sum(
        normalize_name(cell) == name for cell, name in zip(row, map(normalize_name, columns), strict=True) if name
    )
    if not data_rows:
        return repeated_name_count > 1
    evidence = _collect_evidence(row, columns, data_rows, missing_codes)
    if _is_subquestion_row(row, evidence):
        return True
    mismatches = evidence.mismatches
    if _MISMATCHES_PER_MATCH * evidence.match_count >= max(len(mismatches), 1):
        return False
    if not mismatches:
        return repeated_name_count > 1
    if repeated_name_count or len({mismatch.cell for mismatch in mismatches}) > 2:
        return True
    return _has_header_wording(row, mismatches)


def _collect_evidence(
    row: Cells, columns: Cells, data_rows: Sequence[Cells], missing_codes: Collection[str]
) -> _RowEvidence:
    """Compare each cell of `row` with its column in `data_rows`."""
    evidence = _RowEvidence()
    for index, data_cells in enumerate(zip(*data_rows, strict=True)):
        cell = row[index]
        cell_type = classify_cell(cell)
        column_type = infer_column_type(data_cells)
        if not cell.strip():
            if column_type in STRUCTURED_CELL_TYPES and all(data_cells):
                evidence.gap_indices.append(index)
                evidence.has_key_gap |= column_type == "date" or len(set(data_cells)) == len(data_cells)
            continue
        if not cell_type or cell.strip().casefold() in missing_codes:
            continue
        # A code may be a name, such as Q1, so it counts as data only in a column of codes.
        is_value = cell_type in STRUCTURED_CELL_TYPES and (cell_type != "code" or column_type == "code")
        if is_value or cell in data_cells:
            evidence.match_count += 1
        elif column_type in STRUCTURED_CELL_TYPES:
            evidence.mismatches.append(_Mismatch(cell, columns[index], column_type))
        elif cell_type == column_type == "prose":
            evidence.prose_count += 1
    return evidence


def _is_subquestion_row(row: Cells, evidence: _RowEvidence) -> bool:
    """Return whether `row` names the parts of questions. Such a row leaves the leading ids and dates empty."""
    gap_indices = evidence.gap_indices
    has_leading_gaps = len(gap_indices) > 1 and gap_indices[0] == 0 and evidence.has_key_gap
    is_mostly_prose = evidence.prose_count > sum(map(bool, row)) / 2
    # The cell of a checked box repeats the name above it, so with many gaps a recurring value proves nothing.
    return has_leading_gaps and not is_mostly_prose and (len(gap_indices) > 3 or not evidence.match_count)


def _has_header_wording(row: Cells, mismatches: Sequence[_Mismatch]) -> bool:
    """Return whether a row with one or two distinct mismatches is a header, and not an answer such as "twenty"."""
    if any(cell.rstrip().endswith(("?", "？", ":")) for cell in row):
        return True
    for mismatch in mismatches:
        if set(split_column_name(mismatch.cell)) & set(split_column_name(mismatch.column)):
            return True
    # Respondents do not type ids or dates, so words in such a column are stronger evidence.
    key_cells = [mismatch.cell for mismatch in mismatches if mismatch.column_type in ("date", "code", "contact")]
    if any(" " in cell for cell in key_cells):
        return True
    is_capitalized = all(cell[0].isupper() for cell in row if cell)
    return len(mismatches) > 1 and (is_capitalized or bool(key_cells))
