"""Read one sheet of an Excel workbook."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.readers.cell_types import UnsavedFormula
from hyperpersona_dgl.readers.dataframe import format_cell, format_padded_value
from hyperpersona_dgl.readers.header import HeaderHint, count_recognized_names
from hyperpersona_dgl.readers.limits import check_shape
from hyperpersona_dgl.readers.office_archive import open_office_archive
from hyperpersona_dgl.readers.table import Cells, Table, build_table_from_rows
from hyperpersona_dgl.utils.formatting import format_list, quote_value
from hyperpersona_dgl.utils.messages import format_option


class _Workbook(NamedTuple):
    """An open workbook of either format."""

    path: Path
    sheet_visibility: dict[str, bool]  # by title, in the workbook's order
    iter_rows: Callable[[str], Iterable[tuple[int, Cells]]]  # takes a sheet's title, and numbers the rows


class _Sheet(NamedTuple):
    """The nonempty rows of a sheet."""

    title: str
    rows: list[Cells]
    row_numbers: list[int]
    header_index: int | None


def read_xlsx(path: Path, sheet: str | None, header_hint: HeaderHint) -> Table:
    """Read a sheet of an xlsx workbook. If `sheet` is None, detect the one that holds the data."""
    import openpyxl

    from hyperpersona_dgl.readers.xlsx_rows import iter_xlsx_rows

    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns about styles and charts, which are not read
        closing(openpyxl.load_workbook(open_office_archive(path), read_only=True, data_only=True)) as book,
    ):
        visibility = {worksheet.title: worksheet.sheet_state == "visible" for worksheet in book.worksheets}
        return _read_workbook(_Workbook(path, visibility, partial(iter_xlsx_rows, book)), sheet, header_hint)


def read_xls(path: Path, sheet: str | None, header_hint: HeaderHint) -> Table:
    """Read a sheet of a legacy xls workbook. If `sheet` is None, detect the one that holds the data."""
    import xlrd

    # Without `logfile`, xlrd prints its warnings to standard output.
    with xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True) as book:
        visibility = {worksheet.name: not worksheet.visibility for worksheet in book.sheets()}
        return _read_workbook(_Workbook(path, visibility, partial(_iter_xls_rows, book)), sheet, header_hint)


def _iter_xls_rows(book: Any, title: str) -> Iterator[tuple[int, Cells]]:
    """Iterate over the numbered rows of an xlrd sheet, as strings."""
    import xlrd

    def format_xls_cell(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return format_cell(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            format_key = book.xf_list[cell.xf_index].format_key
            return format_padded_value(cell.value, book.format_map[format_key].format_str)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return format_cell(bool(cell.value))
        return format_cell(cell.value)

    rows = book.sheet_by_name(title).get_rows()
    return enumerate((list(map(format_xls_cell, row)) for row in rows), start=1)


WORKBOOK_READERS = {".xlsx": read_xlsx, ".xlsm": read_xlsx, ".xls": read_xls}


def _read_workbook(workbook: _Workbook, sheet: str | None, header_hint: HeaderHint) -> Table:
    """Read the sheet that `sheet` names, or else the visible sheet that holds the data."""
    path = workbook.path
    visible_titles = [title for title, is_visible in workbook.sheet_visibility.items() if is_visible]
    titles = visible_titles if sheet is None else [resolve_sheet_name(sheet, list(workbook.sheet_visibility), path)]
    data_sheet = _select_sheet(workbook, titles, header_hint)
    if data_sheet is None:
        raise InputError(f"{path} is empty." if sheet is None else f"{path} is empty on sheet {sheet}.")
    name = str(path) if len(visible_titles) == 1 else f"{path}, sheet {data_sheet.title}"
    _check_formulas(data_sheet, name)
    table = build_table_from_rows(name, data_sheet.rows, data_sheet.row_numbers, data_sheet.header_index, "row")
    if sheet is None and len(visible_titles) > 1:
        table.add_note(
            f"read only this sheet; {format_option('sheet')} chooses among {format_list(visible_titles, 30)}."
        )
    return table


def _check_formulas(sheet: _Sheet, source_name: str) -> None:
    """Raise an `InputError` if a formula has no saved value, as when a library wrote the workbook."""
    for row_number, row in zip(sheet.row_numbers, sheet.rows, strict=True):
        if UnsavedFormula in map(type, row):
            formula = next(cell for cell in row if isinstance(cell, UnsavedFormula))
            raise InputError(
                f"{source_name}, row {row_number}: the formula {quote_value(formula)} has no saved value. Open the "
                "workbook in a spreadsheet program and save it. If the cell is a text, store it as one, or use CSV."
            )


def _select_sheet(workbook: _Workbook, titles: list[str], header_hint: HeaderHint) -> _Sheet | None:
    """Return the first sheet with a recognized column name, which skips a cover sheet.

    Failing that, return the first with several rows and columns, or else the first that is not empty.
    """
    sheets = []
    for title in titles:
        rows_by_number = _collect_nonempty_rows(workbook.iter_rows(title), str(workbook.path))
        if not rows_by_number:
            continue
        rows = list(rows_by_number.values())
        sheet = _Sheet(title, rows, list(rows_by_number), header_hint.find_index(rows))
        if sheet.header_index is not None and count_recognized_names(
            rows[sheet.header_index], header_hint.expected_names
        ):
            return sheet
        sheets.append(sheet)
    return max(sheets, key=lambda sheet: len(sheet.rows) > 1 and len(sheet.rows[-1]) > 1, default=None)


def resolve_sheet_name(sheet: str, titles: list[str], path: Path) -> str:
    """Return the title that `sheet` identifies, in any letter case or by its number from 1."""
    aliases = {str(number): title for number, title in enumerate(titles, start=1)}
    aliases |= {title.casefold(): title for title in titles}
    if sheet.casefold() not in aliases:
        raise OptionError(f"{path} has no sheet {quote_value(sheet)}. Its sheets: {format_list(titles, 30)}.")
    return aliases[sheet.casefold()]


def _collect_nonempty_rows(rows: Iterable[tuple[int, Cells]], source_name: str) -> dict[int, Cells]:
    """Return the nonempty rows by row number, checking the limits as each is read."""
    rows_by_number: dict[int, Cells] = {}
    width = 0
    for row_number, row in rows:
        if any(map(str.strip, row)):
            rows_by_number[row_number] = row
            width = max(width, len(row))
            check_shape(len(rows_by_number), width, source_name)
    return rows_by_number
