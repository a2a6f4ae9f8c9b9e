"""Empty the cells that stand for a missing value: programs' placeholders, and the codes in the `missing` option."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from hyperpersona_dgl.readers.cell_types import UnquotedNA
from hyperpersona_dgl.readers.column_names import MISSING_PLACEHOLDERS, parse_number
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option

_MAX_CODE_LENGTH = 200  # characters; a longer cell is a text, and is not compared
_MAX_PLACEHOLDER_LENGTH = 40  # characters, with room for padding; this skips nearly all texts
_MAX_LISTED_COLUMNS = 30  # keeps a note about a wide table to a few lines
# Conventional codes for a missing answer, such as 99, -999, 998 and -1.
_CONVENTIONAL_CODE = re.compile(r"-?([6-9])\1+|-?9+[78]|-[1789]|9|-10{2,}")
_OUTLIER_FACTOR = 3  # a missing-value code is suspected at this many times the largest other magnitude


class MissingCode(NamedTuple):
    """One value of the `missing` option. `column` is empty if the code applies to all columns."""

    column: str
    code: float | str


class _ClearedCells(NamedTuple):
    """How many cells of one column held a code, and how many held each placeholder."""

    code_count: int
    placeholder_counts: Counter[str]


def parse_missing_code(option_value: str) -> MissingCode:
    """Parse `CODE` or `COLUMN=CODE`."""
    column, _, code = option_value.rpartition("=")
    return MissingCode(column.strip(), _normalize_code(code))


def find_suspected_codes(numbers: Collection[float]) -> list[float]:
    """Return the conventional missing-value codes among `numbers` that are far outside the other values."""
    codes = [value for value in numbers if _CONVENTIONAL_CODE.fullmatch(f"{value:g}")]
    other_values = set(numbers) - set(codes)
    return [code for code in codes if other_values and _is_outlier_code(code, other_values)]


def _is_outlier_code(code: float, other_values: set[float]) -> bool:
    """Return whether `code` is too far from `other_values` to be a real value."""
    low = min(other_values)
    high = max(other_values)
    # 9 and -1 are ordinary values too, so they need more evidence.
    if code == 9:
        return other_values == {0, 1}
    if code == -1:
        return low >= 1 and len(other_values) > 2
    return abs(code) > _OUTLIER_FACTOR * max(high, -low) or code < 0 <= low


def _normalize_code(cell: str) -> float | str:
    """Return a number if `cell` is one, so that -99 equals -99.0, and otherwise its case-folded text."""
    number = parse_number(cell.strip())
    return cell.strip().casefold() if number is None else number


def clear_missing_values(table: Table, columns: Iterable[str], missing: Collection[str]) -> None:
    """Empty the cells of `columns` that hold a placeholder or a code in `missing`, and note the counts in `table`."""
    shared_codes = set()
    codes_by_column: dict[str | None, set[float | str]] = {}
    for name, code in map(parse_missing_code, missing):
        if name:
            codes_by_column.setdefault(table.find_column(name), set()).add(code)
        else:
            shared_codes.add(code)

    code_summaries = []
    placeholder_summaries = []
    for column in columns:
        code_count, placeholder_counts = _clear_column(table, column, shared_codes | codes_by_column.get(column, set()))
        if code_count:
            code_summaries.append(f"{code_count:,} in {column}")
        if placeholder_counts:
            examples = format_list(placeholder_counts, 3)
            placeholder_summaries.append(f"{placeholder_counts.total():,} in {column} ({examples})")
    if code_summaries:
        summary = format_list(code_summaries, _MAX_LISTED_COLUMNS, max_length=None)
        table.add_note(f"{format_option('missing')} codes taken as empty: {summary}.")
    if placeholder_summaries:
        summary = format_list(placeholder_summaries, _MAX_LISTED_COLUMNS, max_length=None)
        table.add_note(f"placeholders taken as empty: {summary}.")


def _clear_column(table: Table, column: str, codes: Collection[float | str]) -> _ClearedCells:
    """Empty the cells of one column that hold a placeholder or one of `codes`."""
    cells = table.columns[column]
    max_length = _MAX_CODE_LENGTH if codes else _MAX_PLACEHOLDER_LENGTH
    values = {cell for cell in cells if 0 < len(cell) <= max_length}
    coded_values = _find_coded_values(values, codes, table.value_labels.get(column, {}))
    missing_values = coded_values | {value for value in values if value.strip().lower() in MISSING_PLACEHOLDERS}
    can_na_be_missing = "NA" in values and not _is_two_letter_code_set(set(cells) - {""})
    if not missing_values and not can_na_be_missing:
        return _ClearedCells(0, Counter())
    missing_mask = [cell in missing_values or (can_na_be_missing and isinstance(cell, UnquotedNA)) for cell in cells]
    table.columns[column] = ["" if is_missing else cell for cell, is_missing in zip(cells, missing_mask, strict=True)]
    counts = Counter(cell for cell, is_missing in zip(cells, missing_mask, strict=True) if is_missing)
    code_count = sum(counts.pop(value) for value in coded_values)
    return _ClearedCells(code_count, counts)


def _find_coded_values(values: set[str], codes: Collection[float | str], value_labels: Mapping[str, str]) -> set[str]:
    """Return the `values` that are in `codes`, or whose value label is."""
    if not codes:
        return set()
    return {
        value
        for value in values
        if _normalize_code(value) in codes or _normalize_code(value_labels.get(value, value)) in codes
    }


def _is_two_letter_code_set(values: Collection[str]) -> bool:
    """Return whether `values` are several pairs of capitals, among which NA is Namibia or North America."""
    return len(values) > 1 and all(len(value) == 2 and value.isupper() for value in values)
