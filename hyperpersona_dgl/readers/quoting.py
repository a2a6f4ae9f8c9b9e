"""Parse delimited text under each common quoting convention, and detect rows that a stray quote has merged."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.cell_types import STRUCTURED_CELL_TYPES, UnquotedNA, classify_cell, infer_column_type
from hyperpersona_dgl.readers.dialect import Dialect, allow_long_fields
from hyperpersona_dgl.readers.limits import LIMITS, check_limit, make_limit_error
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.readers.text_file import TextFile
from hyperpersona_dgl.utils.formatting import pluralize_count, quote_value

_BACKSLASH_ESCAPE = re.compile(r'\\([\\"])')
_CELL_PREFIX_LENGTH = 60  # characters; enough to classify a cell, and it bounds the work per row


class ParsedRows(NamedTuple):
    """The nonempty rows of a delimited file."""

    rows: list[Cells]
    line_numbers: list[int]  # where each row starts
    quoted_na_lines: set[int]  # the `line_numbers` of rows that contain "NA" in quotes


class _QuotingError(InputError):
    """The file does not follow the quoting convention that was tried."""


def parse_rows(file: TextFile, dialect: Dialect) -> ParsedRows:
    """Parse `file` with doubled quotes, or else with backslash escapes, or else (for tabs) with no quoting.

    Raises
    ------
    InputError
        If no convention applies. The message describes the failure under the standard one, doubled quotes.
    """
    name = str(file.path)
    # Many programs write tab-separated files with no quoting, so that a quote is part of the text.
    has_one_row_per_line = dialect["delimiter"] == "\t" and _has_constant_tab_count(file)
    errors = []
    for lines in _iter_quoting_variants(file):
        try:
            return _parse_lines(name, lines, dialect, has_one_row_per_line)
        except _QuotingError as error:
            errors.append(error)
    if has_one_row_per_line:
        return _parse_lines(name, file, dialect | {"quoting": csv.QUOTE_NONE}, has_one_row_per_line)
    raise InputError(str(errors[0]))


def _has_constant_tab_count(file: TextFile) -> bool:
    """Return whether all nonempty lines have the same, nonzero number of tabs."""
    tab_counts = {line.count("\t") for line in file if line.strip()}
    return len(tab_counts) == 1 and tab_counts != {0}


def _iter_quoting_variants(file: TextFile) -> Iterator[Iterable[str]]:
    """Yield the file's lines unchanged, and then with backslash-escaped quotes converted to doubled quotes."""
    yield file
    if not any('\\"' in line for line in file):
        return
    # Databases escape both quotes and backslashes, so their files have no other backslash.
    if not any("\\" in _BACKSLASH_ESCAPE.sub("", line) for line in file):
        yield (_BACKSLASH_ESCAPE.sub(_convert_escape, line) for line in file)
    # R's write.table escapes only quotes.
    yield (line.replace('\\"', '""') for line in file)


def _convert_escape(escape: re.Match[str]) -> str:
    return '""' if escape[1] == '"' else "\\"


def _parse_lines(name: str, lines: Iterable[str], dialect: Dialect, has_one_row_per_line: bool) -> ParsedRows:
    """Parse `lines` strictly, or raise a `_QuotingError`."""
    parsed = ParsedRows([], [], set())
    max_width = LIMITS["columns"]
    line_number = 1  # where the current row starts

    def track_quoted_na() -> Iterator[str]:
        # The reader removes quotes, so they must be seen before it gets the line.
        for line in lines:
            if '"NA"' in line:
                parsed.quoted_na_lines.add(line_number)
            yield line

    reader = csv.reader(track_quoted_na(), strict=True, **dialect)
    try:
        with allow_long_fields():
            for row in reader:
                if has_one_row_per_line and reader.line_num > line_number:
                    raise csv.Error("it continues on the next line")
                if len(row) > max_width:
                    check_limit(len(row), "columns", f"{name}, line {line_number}")
                if row and (row[0].strip() or any(map(str.strip, row))):
                    parsed.rows.append(tuple(row))
                    parsed.line_numbers.append(line_number)
                line_number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise make_limit_error("characters in a text", f"{name}, line {line_number}") from None
        raise _QuotingError(
            f"{name}, line {line_number}: a quoted cell is not closed correctly ({error}). Put the text "
            'in quotes and double each quote inside it (""), or check that the file is complete.'
        ) from None
    return parsed


def check_unclosed_quote(name: str, rows: Sequence[Cells], line_numbers: Sequence[int], delimiter: str) -> None:
    """Raise an `InputError` if a text that starts with a literal quote has absorbed the rows below it.

    Such a file parses without error, but most lines of the resulting multiline cell look like rows of the table.
    """
    if delimiter == " ":
        return
    next_line_numbers = [*line_numbers[1:], None]
    for row, line_number, next_line_number in zip(rows, line_numbers, next_line_numbers, strict=True):
        if next_line_number == line_number + 1 or len(row) < 2:
            continue
        text_index = next((index for index, cell in enumerate(row) if "\n" in cell or "\r" in cell), None)
        if text_index is None:
            continue
        lines = _rebuild_lines(row, text_index, delimiter)
        # The first and last lines are evidence only if the quoted text supplied some of their other cells.
        start = 1 if text_index == len(row) - 1 else 0
        stop = len(lines) - 1 if text_index == 0 else len(lines)
        evidence_lines = lines[start:stop]
        row_like_count = sum(_is_similar_row(line.split(delimiter), row, text_index) for line in evidence_lines)
        if row_like_count > len(evidence_lines) / 2:
            first_cell = quote_value(lines[0].partition(delimiter)[0][:30])
            raise InputError(
                f"{name}, line {line_number}: the row {first_cell} opens a quote that seems to include the next "
                f"{pluralize_count(len(lines) - 1, 'row')}. Put that text in quotes and double each quote inside it "
                '(""). If these lines are one text, save the table as xlsx or JSON Lines.'
            )


def _rebuild_lines(row: Cells, text_index: int, delimiter: str) -> list[str]:
    """Return the nonempty lines that `row` would occupy if its multiline cell at `text_index` were not quoted."""
    prefixes = [cell[:_CELL_PREFIX_LENGTH] for cell in row]
    cells = ["" if set(prefix) & {delimiter, "\n", "\r"} else prefix for prefix in prefixes]
    cells[text_index] = row[text_index]
    return [line for line in re.split(r"[\r\n]+", delimiter.join(cells)) if line.strip()]


def _is_similar_row(cells: Cells, row: Cells, text_index: int) -> bool:
    """Return whether `cells` has words at `text_index`, and elsewhere the same cell types as `row`."""
    if len(cells) < len(row) or not re.search(r"[^\W\d]", cells[text_index]):
        return False
    surplus_count = len(cells) - len(row)  # from delimiters inside the text
    cells = [*cells[: text_index + 1], *cells[text_index + 1 + surplus_count :]]
    if any(cell.startswith(" ") for cell in cells):  # prose has a space after a comma, and a table does not
        return False
    has_value = False
    for index, (cell, row_cell) in enumerate(zip(cells, row, strict=True)):
        if index == text_index:
            continue
        cell_type = classify_cell(cell)
        if not cell_type:
            continue
        if classify_cell(row_cell) not in ("", cell_type):
            return False
        has_value = True
    return has_value


def mark_unquoted_na(
    table: Table, file: TextFile, header_line_number: int, quoted_na_lines: set[int], delimiter: str
) -> None:
    """Replace each unquoted NA in `table` with an `UnquotedNA`, if R wrote the file."""
    columns = [column for column, cells in table.columns.items() if "NA" in cells]
    if not columns or not _is_written_by_r(table, file, header_line_number, delimiter):
        return
    marker = UnquotedNA("NA")
    for column in columns:
        cells = table.columns[column]
        # In a row with both a quoted and an unquoted NA, the quoted one is assumed to be in the column of words.
        is_structured = infer_column_type(cells) in STRUCTURED_CELL_TYPES
        table.columns[column] = [
            marker if cell == "NA" and (is_structured or line_number not in quoted_na_lines) else cell
            for cell, line_number in zip(cells, table.positions, strict=True)
        ]


def _is_written_by_r(table: Table, file: TextFile, header_line_number: int, delimiter: str) -> bool:
    """Return whether the file looks like R's output. Base R quotes the header; readr leaves no cell empty."""
    header_line = next(islice(file, header_line_number - 1, None), "")
    if header_line.rstrip().endswith('"'):
        return True
    return delimiter != " " and not any("" in cells for cells in table.columns.values())
