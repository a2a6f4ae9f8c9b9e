"""The table of strings that every reader returns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.column_names import normalize_name
from hyperpersona_dgl.readers.limits import LONE_SURROGATE, MAX_TEXT_LENGTH, check_shape, validate_text
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value

type Cells = Sequence[str]  # one row or one column

BYTE_ORDER_MARK = "\ufeff"  # remains inside a text where files were concatenated or pasted together
# The normalized names that pandas, R and spreadsheets give to a row index.
_INDEX_NAME = re.compile(r"column1|unnamed\d+|x|1|index|level0|row(number|no|names?)?|indexlevel0")
_MAX_TYPED_NAME_LENGTH = 40  # characters; messages offer a column's number in place of a longer name


@dataclass
class Table:
    """Named columns of string cells, with the notes that reading them produced.

    Attributes
    ----------
    name : str
        The source, as messages name it.
    columns : dict of str to sequence of str
        The cells of each column.
    positions : sequence of int or str
        Where each row is in the source: a number, or a file's relative path.
    position_unit : {"row", "line", "item", "file"}
        What the `positions` count or name.
    notes : list of str
        Messages for the user about what was read and skipped.
    has_header_row : bool
        Whether the column names come from a row of cells, which could be data, and not from the file's schema.
    decimal_comma : bool
        Whether the format implies that a comma is the decimal mark.
    value_labels : dict of str to dict
        For each coded column, the label of each code.
    question_texts : dict of str to str
        Each column's question, from an extra header row or a variable label.
    columns_by_number : dict of str to str
        The column at each position in the source, counted from "1".
    column_aliases : dict of str to str
        The column that each normalized name, question or resolved prefix refers to.
    column_roles : dict of str to list of str
        What each column is used for, as the preview describes it.
    """

    name: str
    columns: dict[str, Cells]
    positions: Sequence[int | str]
    position_unit: str = "row"
    notes: list[str] = field(default_factory=list)
    has_header_row: bool = False
    decimal_comma: bool = False
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    question_texts: dict[str, str] = field(default_factory=dict)
    columns_by_number: dict[str, str] = field(default_factory=dict)
    column_aliases: dict[str, str] = field(default_factory=dict)
    column_roles: dict[str, list[str]] = field(default_factory=dict)

    def format_location(self, row_index: int) -> str:
        """Return a row's location for a message, such as ``survey.csv, line 3``."""
        return f"{self.name}, {self.position_unit} {self.positions[row_index]}"

    def add_note(self, message: str) -> None:
        """Append `message` to the notes, prefixed with the table's name."""
        self.notes.append(f"{self.name}: {message}")

    def add_role(self, columns: Iterable[str | None], role: str) -> None:
        """Record that each of `columns`, other than None, is used as `role`."""
        for column in filter(None, columns):
            self.column_roles.setdefault(column, []).append(role)

    def add_column(self, column: str, column_number: int, cells: Cells) -> None:
        """Validate `cells`, and add them as the column that is at `column_number` in the source."""
        self.columns_by_number[str(column_number)] = column
        self.column_aliases.setdefault(normalize_name(column), column)
        self.columns[column] = _clean_cells(self, column, cells)

    def set_question_texts(self, questions: Iterable[tuple[str, str | None]]) -> None:
        """Store (column, question) pairs. A question that only one column has becomes an alias of that column."""
        self.question_texts = {column: " ".join(text.split()) for column, text in questions if text and text.strip()}
        alias_counts = Counter(map(normalize_name, self.question_texts.values()))
        for column, text in self.question_texts.items():
            alias = normalize_name(text)
            if alias_counts[alias] == 1:
                self.column_aliases.setdefault(alias, column)

    def get_column_names(self, column: str) -> list[str]:
        """Return a column's name, followed by its question if it has one."""
        return [column, self.question_texts[column]] if column in self.question_texts else [column]

    def find_column(self, name: str) -> str | None:
        """Return the column with this exact name, or else with this name or question after normalization."""
        if name in self.columns:
            return name
        alias = normalize_name(name)
        return self.column_aliases.get(alias) if alias else None

    def find_columns(self, normalized_names: Sequence[str]) -> list[str]:
        """Return the distinct columns that have one of `normalized_names` as an alias, in the order of the names."""
        columns = (self.column_aliases[name] for name in normalized_names if name in self.column_aliases)
        return list(dict.fromkeys(columns))

    def resolve_column(self, name: str) -> str | None:
        """Return the column that `name` identifies by name, question, number or prefix, or None.

        A number or prefix is stored as an alias, so that `find_column` accepts it afterward.

        Raises
        ------
        OptionError
            If `name` is a prefix of several columns.
        """
        column = self.find_column(name)
        if column:
            return column
        alias = normalize_name(name)
        if alias and not alias.isdigit():
            matches = self._find_columns_by_prefix(alias)
        else:
            matches = [self.columns_by_number[name]] if name in self.columns_by_number else []
        if not matches:
            return None
        if len(matches) > 1:
            raise OptionError(
                f"{self.name}: {len(matches)} columns start with {quote_value(name)}: {self.format_columns(matches)}. "
                "Give more of the name, or the column's number."
            )
        self.column_aliases[alias] = matches[0]
        return matches[0]

    def _find_columns_by_prefix(self, prefix: str) -> list[str]:
        """Return the columns whose normalized name or question starts with `prefix`. Q1 is not a prefix of Q10."""
        boundary = r"(?!\d)" if prefix[-1].isdigit() else ""
        pattern = re.compile(re.escape(prefix) + boundary)
        return [
            column
            for column in self.columns
            if any(pattern.match(normalize_name(name)) for name in self.get_column_names(column))
        ]

    def require_column(self, name: str, option: str) -> str:
        """Resolve `name` to a column, or raise an `OptionError` that cites `option`, a result of `format_option`."""
        column = self.resolve_column(name)
        if not column:
            raise OptionError(
                f"{self.name} has no column {quote_value(name)} ({option}). "
                f"Its columns: {self.format_columns(self.columns)}."
            )
        return column

    def format_columns(self, columns: Iterable[str]) -> str:
        """Return a list of columns for a message. A column with a question or a long name is shown with its number."""
        numbers = {column: number for number, column in self.columns_by_number.items()}
        descriptions = []
        for column in columns:
            question = self.question_texts.get(column, column)
            if normalize_name(question) != normalize_name(column):
                descriptions.append(f"{column[:60]} {quote_value(question)} (column {numbers[column]})")
            elif len(column) > _MAX_TYPED_NAME_LENGTH:
                descriptions.append(f"{quote_value(column)} (column {numbers[column]})")
            else:
                descriptions.append(column)
        return format_list(descriptions, max_items=30, max_length=None)

    def get_stripped_cells(self, column: str) -> list[str]:
        """Return a column's cells without leading and trailing whitespace."""
        return list(map(str.strip, self.columns[column]))

    def get_labeled_cells(self, column: str) -> Cells:
        """Return a column's cells, with each code replaced by its value label."""
        labels = self.value_labels.get(column)
        if not labels:
            return self.columns[column]
        return [labels.get(cell, cell) for cell in self.columns[column]]

    def filter_rows(self, keep_mask: Sequence[bool], reason: str = "") -> None:
        """Drop the rows where `keep_mask` is false. If there is a `reason`, add a note that lists them."""
        if all(keep_mask):
            return
        dropped_positions = [position for position, keep in zip(self.positions, keep_mask, strict=True) if not keep]
        if reason:
            self.add_note(
                f"skipped {pluralize_count(len(dropped_positions), 'row')} {reason} "
                f"({self.position_unit} {format_list(dropped_positions)})."
            )
        self.positions = list(compress(self.positions, keep_mask))
        self.columns = {column: list(compress(cells, keep_mask)) for column, cells in self.columns.items()}


def build_table_from_rows(
    name: str, rows: Sequence[Cells], positions: Sequence[int], header_index: int | None, position_unit: str
) -> Table:
    """Build a table from the rows below ``rows[header_index]``. Pad short rows, and drop repeats of the header.

    If `header_index` is None, every row is data, and the columns are named by number.
    """
    rows = rows[header_index:]
    width = max(map(len, rows))
    check_shape(len(rows) - 1, width, name)
    rows = [row if len(row) == width else _pad_row(row, width) for row in rows]
    if header_index is None:
        return _build_numbered_table(name, _transpose_rows(rows, width), positions, position_unit)
    header, *body = rows
    columns = _transpose_rows(body, width)
    table = build_table_from_columns(name, header, columns, positions[header_index + 1 :], position_unit)
    table.has_header_row = True
    if width > 1 and header in body:
        table.filter_rows([row != header for row in body], "repeating the header")
    if header_index:
        table.add_note(
            f"the header is {position_unit} {positions[header_index]}; "
            f"skipped {pluralize_count(header_index, position_unit)} above it."
        )
    return table


def _pad_row(row: Cells, width: int) -> Cells:
    return (*row, *[""] * (width - len(row)))


def _transpose_rows(rows: Sequence[Cells], width: int) -> list[Cells]:
    return [list(map(itemgetter(column_index), rows)) for column_index in range(width)]


def _build_numbered_table(name: str, columns: Sequence[Cells], positions: Sequence[int], position_unit: str) -> Table:
    """Build a table whose nonempty columns are named "1", "2" and so on."""
    table = Table(name, {}, positions, position_unit)
    for column_number, cells in enumerate(columns, start=1):
        if any(map(str.strip, cells)):
            table.add_column(str(column_number), column_number, cells)
    return table


def build_table_from_columns(
    name: str, header: Cells, columns: Sequence[Cells], positions: Sequence[int | str], position_unit: str = "row"
) -> Table:
    """Build a table with unique column names. Omit a row index, and columns that have neither a name nor values."""
    table = Table(name, {}, positions, position_unit)
    duplicate_counts: Counter[str] = Counter()
    for column_number, (title, cells) in enumerate(zip(header, columns, strict=True), start=1):
        validate_text(title, f"{name}, the header")
        if not title.strip() and not any(map(str.strip, cells)):
            continue
        base_name = " ".join(title.replace(BYTE_ORDER_MARK, "").split()) or f"column {column_number}"
        if column_number == 1 and _is_row_index(base_name, cells):
            table.add_note(f"left out the row index in {base_name}.")
            continue
        column = base_name
        while column in table.columns:
            duplicate_counts[base_name] += 1
            column = f"{base_name} ({duplicate_counts[base_name] + 1})"
        table.add_column(column, column_number, cells)
    return table


def _clean_cells(table: Table, column: str, cells: Cells) -> Cells:
    """Validate each cell as a text, and return the cells without byte order marks."""
    if all(map(str.isascii, cells)) and max(map(len, cells), default=0) <= MAX_TEXT_LENGTH:
        return cells
    has_mark = False
    for row_index, cell in enumerate(cells):
        # This repeats the checks of `validate_text`, to avoid formatting a location for every cell.
        if len(cell) > MAX_TEXT_LENGTH or (not cell.isascii() and LONE_SURROGATE.search(cell)):
            validate_text(cell, f"{table.format_location(row_index)}, {column}")
        has_mark = has_mark or BYTE_ORDER_MARK in cell
    if not has_mark:
        return cells
    # `replace` returns a plain str, so calling it on every cell would discard subclasses such as `Captions`.
    return [cell.replace(BYTE_ORDER_MARK, "") if BYTE_ORDER_MARK in cell else cell for cell in cells]


def _is_row_index(name: str, cells: Cells) -> bool:
    """Return whether a column is named like a row index and holds only integers without leading zeros."""
    if not _INDEX_NAME.fullmatch(normalize_name(name)):
        return False
    return all(cell.isdigit() and (cell == "0" or cell[0] != "0") for cell in cells if cell)
