"""Read delimited text, such as CSV and TSV."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.dialect import DialectCandidate, allow_long_fields
from hyperpersona_dgl.readers.header import HeaderHint
from hyperpersona_dgl.readers.limits import check_shape, get_max_row_count
from hyperpersona_dgl.readers.quoting import check_unclosed_quote, mark_unquoted_na, parse_rows
from hyperpersona_dgl.readers.table import Cells, Table, build_table_from_rows
from hyperpersona_dgl.readers.text_file import TextFile, format_encoding_hint
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value

# A closing line in capitals, or a database client's count of rows.
_FOOTER = re.compile(r"[A-Z]+( [A-Z]+){1,3}|\(\d+ rows?( affected)?\)")


def read_delimited(file: TextFile, candidate: DialectCandidate, header_hint: HeaderHint) -> Table:
    """Read `file` with the dialect that `detect_dialect` returned.

    Raises
    ------
    InputError
        If the file is empty or binary, or if a misplaced delimiter, line break or quote would corrupt its rows.
    """
    name = str(file.path)
    delimiter = candidate.dialect["delimiter"]
    _check_row_count(file, candidate)
    rows, line_numbers, quoted_na_lines = parse_rows(file, candidate.dialect)
    if not rows:
        raise InputError(f"{name} is empty.")

    header_index = header_hint.find_index(rows)
    first_index = header_index or 0
    header = rows[first_index]
    if any("\0" in cell for cell in header):
        raise InputError(f"{name} has zero bytes in its header, so it is not plain text. {format_encoding_hint()}")
    footer_line_number = None
    if _has_footer(rows[first_index:]):
        rows.pop()
        footer_line_number = line_numbers.pop()
    if header_index is not None and delimiter in "\t " and _has_unnamed_index(header, rows[header_index + 1 :]):
        rows[header_index] = ("", *header)
    short_lines = _validate_row_widths(name, rows[first_index:], line_numbers[first_index:], delimiter)
    check_unclosed_quote(name, rows[first_index:], line_numbers[first_index:], delimiter)

    table = build_table_from_rows(name, rows, line_numbers, header_index, "line")
    mark_unquoted_na(table, file, line_numbers[first_index], quoted_na_lines, delimiter)
    table.decimal_comma = delimiter == ";"
    if footer_line_number:
        table.add_note(f"skipped the footer in line {footer_line_number}.")
    if short_lines:
        row_count = pluralize_count(len(short_lines), "row")
        table.add_note(f"fewer cells than the header in {row_count} (line {format_list(short_lines)}).")
    return table


def _check_row_count(file: TextFile, candidate: DialectCandidate) -> None:
    """Raise a `LimitError` if the file has too many rows or cells, without holding any rows in memory."""
    max_row_count = get_max_row_count(candidate.width)
    if file.count_lines() <= max_row_count:
        return
    # Quoted cells can contain line breaks, so only parsing gives the number of rows.
    with allow_long_fields(), suppress(csv.Error):
        rows = islice(csv.reader(file, **candidate.dialect), max_row_count + 2)  # with the header and one too many
        check_shape(sum(1 for _ in rows) - 1, candidate.width, str(file.path))


def _has_footer(rows: Sequence[Cells]) -> bool:
    """Return whether the last row is a lone marker below a complete row. ``rows[0]`` is the header."""
    if len(rows) < 3 or len(rows[-1]) > 1 or not 1 < len(rows[1]) == len(rows[-2]):
        return False
    return _FOOTER.fullmatch(rows[-1][0].strip()) is not None


def _has_unnamed_index(header: Cells, body: Sequence[Cells]) -> bool:
    """Return whether each row starts with a row number that has no header cell, as R's write.table writes it."""
    return any(row[-1] for row in body) and all(len(row) == len(header) + 1 and row[0].isdigit() for row in body)


def _validate_row_widths(name: str, rows: Sequence[Cells], line_numbers: Sequence[int], delimiter: str) -> list[int]:
    """Reject rows that an unquoted delimiter or line break has split, and return the lines of other short rows.

    ``rows[0]`` is the header.
    """
    width = len(rows[0])
    if set(map(len, rows)) == {width}:
        return []
    short_lines = []
    for (row, next_row), line_number in zip(pairwise([*rows, ()]), line_numbers, strict=True):
        if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
            continue
        is_split_by_line_break = len(row) == 1 or len(row) + len(next_row) == width + 1
        # Consecutive spaces are one delimiter, so an empty cell would have shifted the rest of its row.
        if len(row) > width or is_split_by_line_break or delimiter == " ":
            raise InputError(
                f"{name}, line {line_number}: {pluralize_count(len(row), 'cell')} where the header has {width}, "
                f"starting {quote_value(row[0])}. Put quotes around a text that holds a separator or a line break, "
                "and remove lines that are not data."
            )
        short_lines.append(line_number)
    return short_lines
