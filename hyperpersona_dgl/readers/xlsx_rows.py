"""Read the rows of an xlsx sheet with openpyxl's cell parser.

Its public iterator pads a row up to its last styled cell, which may be in column 16,384, and does not distinguish a
formula without a saved value from an empty cell.
"""

from collections.abc import Iterator
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from hyperpersona_dgl.readers.cell_types import UnsavedFormula
from hyperpersona_dgl.readers.dataframe import format_padded_value
from hyperpersona_dgl.readers.table import Cells


class _SheetParser(WorkSheetParser):
    """A parser whose value for a formula without a saved value is an `UnsavedFormula`."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        is_saved_empty_string = element.get("t") == "str"
        if cell["value"] is None and not is_saved_empty_string and element.find(FORMULA_TAG) is not None:
            cell["value"] = UnsavedFormula(f"={element.findtext(FORMULA_TAG)}")
        return cell


def iter_xlsx_rows(book: Any, title: str) -> Iterator[tuple[int, Cells]]:
    """Yield the number and the cells of each row that has a value, from a workbook in read-only mode."""
    worksheet = book[title]
    with worksheet._get_source() as source:
        parser = _SheetParser(
            source,
            worksheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for row_number, cells in parser.parse():
            texts = {cell["column"]: _format_cell(worksheet, cell) for cell in cells if cell["value"] is not None}
            if any(map(str.strip, texts.values())):
                yield row_number, [texts.get(column_number, "") for column_number in range(1, max(texts) + 1)]


def _format_cell(worksheet: Any, cell: dict[str, Any]) -> str:
    """Return the text of a cell from `_SheetParser`."""
    value = cell["value"]
    if isinstance(value, UnsavedFormula):
        return value
    if not isinstance(value, str):
        return format_padded_value(value, ReadOnlyCell(worksheet, **cell).number_format)
    text = unescape(value)
    # An emoji may be escaped as a surrogate pair, such as _xD83D__xDE00_. A round trip through UTF-16 joins it.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
