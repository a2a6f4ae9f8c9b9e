"""Find the header row of a table that may start with title rows."""

import statistics
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from hyperpersona_dgl.readers.cell_types import STRUCTURED_CELL_TYPES, classify_cell, infer_column_type
from hyperpersona_dgl.readers.column_names import is_standard_column_name, normalize_name
from hyperpersona_dgl.readers.table import Cells
from hyperpersona_dgl.readers.trait_columns import match_trait_name

# These bound the work of header detection on a large table.
HEAD_ROW_COUNT = 50  # rows that are searched for the header
HEAD_COLUMN_COUNT = 300  # columns whose cells are classified
_MAX_NAME_COUNT = 500  # cells of a row that are looked up as column names
_MAX_EXPECTED_NAME_LENGTH = 500  # characters; an option may name a column by its whole question
_MAX_TRAIT_NAME_LENGTH = 40  # characters; a longer cell is a question or a text


class HeaderHint(NamedTuple):
    """What the caller's options say about the header."""

    expected_names: Collection[str] = ()  # normalized column names, which count as recognized
    is_absent: bool = False

    def find_index(self, rows: Sequence[Cells]) -> int | None:
        """Return the index of the header among the nonempty `rows`, or None if there is no header."""
        return None if self.is_absent else find_header_index(rows, self.expected_names)


def is_recognized_column_name(name: str) -> bool:
    """Return whether `name` is a usual name for texts, ids, authors or a trait. A lone `n` is not: it may mean no."""
    if is_standard_column_name(name):
        return True
    return 1 < len(name) < _MAX_TRAIT_NAME_LENGTH and match_trait_name(name).trait is not None


def count_recognized_names(row: Cells, expected_names: Collection[str]) -> int:
    """Count the distinct cells that are usual column names or, when normalized, in `expected_names`."""
    return sum(
        is_recognized_column_name(cell)
        or (len(cell) < _MAX_EXPECTED_NAME_LENGTH and normalize_name(cell) in expected_names)
        for cell in set(row[:_MAX_NAME_COUNT])
    )


def find_header_index(rows: Sequence[Cells], expected_names: Collection[str]) -> int:
    """Return the index of the header among `rows`, which is also the number of title rows.

    The header is above the first row whose numbers, dates and codes match the columns below it. Among those
    rows it is the one with the most recognized names, or else the widest.

    Parameters
    ----------
    rows : sequence of sequence of str
        The nonempty rows of a file. There must be at least one.
    expected_names : collection of str
        Normalized column names from the caller's options, which count as recognized.
    """
    head = [row[:HEAD_COLUMN_COUNT] for row in rows[:HEAD_ROW_COUNT]]
    widths = [sum(1 for cell in row if cell.strip()) for row in head]
    min_width = max(statistics.multimode(widths)) / 2  # a title row is at most half as wide as a typical row
    fallback_index = next((index for index, width in enumerate(widths) if width > min_width), 0)
    name_counts = [count_recognized_names(row, expected_names) for row in rows[:HEAD_ROW_COUNT]]

    data_index = _find_first_data_index(head)
    if data_index is None:
        return _select_header_index(head, widths, name_counts, fallback_index)
    if data_index > 1 and _is_subheader(head[data_index - 2], head[data_index - 1], head[data_index]):
        return data_index - 2
    if data_index <= fallback_index or _is_numeric_header(head, name_counts, data_index):
        name_counts = name_counts[: max(data_index, fallback_index) + 1]
    else:
        name_counts = [name_counts[index] if widths[index] > min_width else 0 for index in range(data_index)]
        fallback_index = _find_widest_index(head[:data_index])
    return _select_header_index(head, widths, name_counts, fallback_index)


def _select_header_index(head: Sequence[Cells], widths: list[int], name_counts: list[int], fallback_index: int) -> int:
    """Return the row with the most recognized names, or `fallback_index` if that evidence is too weak.

    The candidates are the first ``len(name_counts)`` rows of `head`. `widths` counts each row's nonempty cells.
    """
    best_index = name_counts.index(max(name_counts))
    # A second header row of questions may have more recognized names than the real header above it.
    min_width = max(widths[best_index], 3)
    for index in range(best_index):
        if widths[index] >= min_width and (name_counts[index] or _has_coded_names(head[index])):
            best_index = index
            break
    if name_counts[best_index] > 1:
        return best_index
    # A single recognized name may be a word in a title or in the data.
    if name_counts[best_index] and (best_index < fallback_index or widths[best_index] > widths[fallback_index]):
        return best_index
    return fallback_index


def _find_first_data_index(head: Sequence[Cells]) -> int | None:
    """Return the first row with numbers, dates and codes in the same columns as the last rows, or None."""
    columns = zip_longest(*head[len(head) // 2 :], fillvalue="")
    column_types = enumerate(map(infer_column_type, columns))
    structured_types = {index: cell_type for index, cell_type in column_types if cell_type in STRUCTURED_CELL_TYPES}
    for row_index, row in enumerate(head):
        cell_types = {index: classify_cell(row[index]) for index in structured_types if index < len(row)}
        matches = [cell_type == structured_types[index] for index, cell_type in cell_types.items() if cell_type]
        if sum(matches) > len(matches) / 2 and sum(map(bool, row)) > 1:
            return row_index
    return None


def _find_widest_index(rows: Sequence[Cells]) -> int:
    """Return the first row with the most nonempty cells. The first column is ignored, as a row index has no name."""
    widths = [sum(1 for cell in row[1:] if cell.strip()) for row in rows]
    return widths.index(max(widths))


def _is_numeric_header(head: Sequence[Cells], name_counts: list[int], row_index: int) -> bool:
    """Return whether a row that looks like data is a header whose names include numbers, such as items or years."""
    has_most_names = name_counts[row_index] > max([1, *name_counts[:row_index]])
    return has_most_names and "prose" not in map(classify_cell, head[row_index])


def _is_subheader(previous_row: Cells, row: Cells, next_row: Cells) -> bool:
    """Return whether `row` names the parts of questions: unlike its neighbors, it leaves the first two cells empty."""
    if "".join(row[:2]):
        return False
    return all(len(neighbor) > 2 and all(map(str.strip, neighbor[:2])) for neighbor in (previous_row, next_row))


def _has_coded_names(row: Cells) -> bool:
    """Return whether most cells are codes such as V1 and Q3."""
    return sum(classify_cell(cell) == "code" for cell in row) > len(row) / 2
