"""Read the entries of a dictionary that is a table with named columns."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.lexicon_builder import Entries, Entry
from hyperpersona_dgl.features.tokenizer import normalize_text
from hyperpersona_dgl.readers.column_names import MISSING_VALUES, normalize_name
from hyperpersona_dgl.utils.formatting import format_list, quote_value

logger = logging.getLogger(__name__)

# Normalized column names, in order of preference.
_TERM_COLUMNS = (
    *("dicterm", "term", "word", "token", "phrase", "feature", "entry", "terms", "words"),
    *("lemma", "keyword", "ngram", "wort", "mot", "palabra", "parola", "englishword", "englishen"),
)
_CATEGORY_COLUMNS = (
    *("category", "kategorie", "emotion", "sentiment", "polarity", "affect", "affectcategory", "affectdimension"),
    *("dimension", "foundation", "class", "label"),
)
_WEIGHT_COLUMNS = ("weight", "score", "value", "association", "associationflag", "intensity", "emotionintensityscore")
_ID_COLUMNS = ("id", "no", "wordid", "seqnum")
_FLAGS = {"x": 1.0, "true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MAX_ABSOLUTE_WEIGHT = 1e100  # sums and squares of smaller weights stay finite
_YEARS = range(1990, 2100)


def find_term_column(columns: Collection[str]) -> str | None:
    """Return the column of terms. In a translation of NRC's lexicons, that is the one beside "English Word"."""
    column = _find_column(columns, _TERM_COLUMNS)
    translations = [name for name in columns if name != column and name.lower().endswith(" word")]
    if column and normalize_name(column) == "englishword" and len(translations) == 1:
        return translations[0]
    return column


def parse_weight(cell: str) -> float:
    """Return a cell's weight, or NaN if it is neither a finite number nor a mark of membership."""
    try:
        weight = float(cell.replace(",", ".").replace("．", ".").replace("－", "-").replace("−", "-"))
    except ValueError:
        return _FLAGS.get(cell.lower(), math.nan)
    return weight if abs(weight) < _MAX_ABSOLUTE_WEIGHT else math.nan


def has_weights(cells: Iterable[str]) -> bool:
    """Return whether at least half of the cells that are not missing are weights. The others are then errors."""
    cell_counts = Counter(cell for cell in cells if cell.lower() not in MISSING_VALUES)
    weight_count = sum(count for cell, count in cell_counts.items() if not math.isnan(parse_weight(cell)))
    return weight_count >= cell_counts.total() / 2


def parse_table(table: pd.DataFrame, source_name: str, default_category: str, *, is_dicx: bool = False) -> Entries:
    """Parse a long table (a row for each term and category) or a wide one (a column for each category).

    `default_category` names the category of a table that has only terms, or terms and weights. A warning names every
    column that is not read.
    """
    term_column = find_term_column(table.columns)
    if term_column is None:
        raise InputError(
            f"{source_name}: its columns are {format_list(table.columns)}. A dictionary needs a column named term, and "
            "either category and weight, or a column for each category. A file in LIWC's older layout must end in .dic."
        )
    if table[term_column].str.contains(r"\w--\w").mean() > 0.5:
        raise InputError(f"{source_name} lists word senses, which texts do not mark. Give its word-level file.")
    reader = _TableReader(table, source_name, term_column)
    other_columns = [column for column in table.columns if column != term_column]
    if is_dicx:
        return reader.read_wide({column: column for column in other_columns})._replace(kind="members")

    numeric_columns = [
        column for column in other_columns if normalize_name(column) not in _ID_COLUMNS and has_weights(table[column])
    ]
    category_column = _find_category_column(table, term_column, numeric_columns)
    if category_column is not None:
        numeric_columns = [column for column in numeric_columns if column != category_column and any(table[column])]
        return reader.read_long(category_column, _select_weight_column(numeric_columns, source_name))
    if year_columns := [column for column in numeric_columns if _has_years(table[column])]:
        return reader.read_years(year_columns)
    if len(numeric_columns) == 1 and _find_column(numeric_columns, _WEIGHT_COLUMNS):
        return reader.read_wide({numeric_columns[0]: default_category})
    if numeric_columns:
        return reader.read_wide({column: column for column in numeric_columns})
    return reader.read_list(default_category)


def _find_column(columns: Iterable[str], candidates: Iterable[str]) -> str | None:
    """Return the column whose normalized name is the earliest of `candidates`."""
    column_by_key = {normalize_name(column): column for column in reversed(list(columns))}
    return next((column_by_key[key] for key in candidates if key in column_by_key), None)


def _find_category_column(table: pd.DataFrame, term_column: str, numeric_columns: list[str]) -> str | None:
    """Return the column that makes the table long, or None if it is wide."""
    if column := _find_column(table.columns, ["category"]):  # its values may be numbers, as for topics
        return column
    word_columns = [
        column
        for column in table.columns
        if column != term_column and column not in numeric_columns and not has_weights(table[column])
    ]
    if len(numeric_columns) > 1 and table[term_column].is_unique:
        return None
    if column := _find_column(word_columns, _CATEGORY_COLUMNS):
        return column
    # Under another name, a column holds categories if it is all that there is, or if it is why terms repeat.
    has_repeats = table[term_column].duplicated().mean() >= 0.25
    return word_columns[0] if len(word_columns) == 1 and (not numeric_columns or has_repeats) else None


def _select_weight_column(numeric_columns: list[str], source_name: str) -> str | None:
    """Return the column of weights in a long table, or None if it has no numbers."""
    column = _find_column(numeric_columns, _WEIGHT_COLUMNS)
    if column is None and len(numeric_columns) > 1:
        raise InputError(
            f"{source_name}: each of {format_list(numeric_columns)} could hold the weights. Name one of them weight, "
            "or delete the column of categories to make a category of each."
        )
    return column or next(iter(numeric_columns), None)


def _has_years(cells: pd.Series) -> bool:
    """Return whether a column has 0, or the year in which a term joined it, as in Loughran and McDonald's file."""
    magnitudes = {abs(parse_weight(cell)) for cell in set(cells)}
    return 0 in magnitudes and len(magnitudes) > 1 and all(year in _YEARS for year in magnitudes - {0})


class _TableReader:
    """Converts the cells of a table to entries. Its index has the line or row numbers."""

    def __init__(self, table: pd.DataFrame, source_name: str, term_column: str) -> None:
        self.table = table
        self.source_name = source_name
        self.term_column = term_column
        self.terms = table[term_column].tolist()
        self.locations = [f"{source_name}, {table.index.name} {number}" for number in table.index]

    def read_list(self, category: str) -> Entries:
        """Put every term in one category."""
        self._warn_of_unread_columns([])
        rows = zip(self.locations, self.terms, strict=True)
        return Entries([Entry(location, term, category) for location, term in rows if term])

    def read_long(self, category_column: str, weight_column: str | None) -> Entries:
        """Return an entry for each nonempty row. A category takes the letter case of its first occurrence."""
        self._warn_of_unread_columns([category_column, weight_column])
        categories = self.table[category_column]
        categories = categories.groupby(categories.map(normalize_text)).transform("first")
        cells = self.table[weight_column].tolist() if weight_column else ["x"] * len(self.terms)
        entries = [
            self._make_entry(row_index, category, cell)
            for row_index, (category, cell) in enumerate(zip(categories, cells, strict=True))
            if (self.terms[row_index] or category) and (not cell or cell.lower() not in MISSING_VALUES)
        ]
        return self._classify_entries(entries, [], [weight_column] if weight_column else [])

    def read_wide(self, categories_by_column: dict[str, str]) -> Entries:
        """Return an entry for each cell of these columns that is not missing."""
        self._warn_of_unread_columns(categories_by_column)
        categories = list(categories_by_column.values())
        cells = self.table[list(categories_by_column)].to_numpy()
        entries = [
            self._make_entry(row_index, categories[column_index], cells[row_index, column_index])
            for row_index, column_index in zip(*(cells != "").nonzero(), strict=True)
            if cells[row_index, column_index].lower() not in MISSING_VALUES
        ]
        return self._classify_entries(entries, categories, list(categories_by_column))

    def read_years(self, columns: list[str]) -> Entries:
        """Return the members of each of `columns`. A negative year is that of a term's removal."""
        entries = self.read_wide({column: column for column in columns}).entries
        return Entries([entry._replace(weight=1.0) for entry in entries if entry.weight > 0], columns)

    def _make_entry(self, row_index: int, category: str, cell: str) -> Entry:
        entry = Entry(self.locations[row_index], self.terms[row_index], category, parse_weight(cell))
        if math.isnan(entry.weight):
            raise InputError(
                f"{entry.location}: {quote_value(entry.term)} has {quote_value(cell)} for {category}. "
                "Give a number, or X."
            )
        return entry

    def _classify_entries(self, entries: list[Entry], categories: list[str], weight_columns: list[str]) -> Entries:
        """Return `entries` with the kind that the cells and names of `weight_columns` imply."""
        cells = {cell.lower() for column in weight_columns for cell in set(self.table[column])}
        if cells - MISSING_VALUES <= {"x"}:
            return Entries(entries, categories, "members")
        return Entries(entries, categories, "weights" if _find_column(weight_columns, ["weight"]) else "flags")

    def _warn_of_unread_columns(self, read_columns: Collection[str | None]) -> None:
        unread_columns = [name for name in self.table.columns if name != self.term_column and name not in read_columns]
        if unread_columns:
            logger.warning(
                f"{self.source_name}: the terms are in {self.term_column}; left out {format_list(unread_columns, 200)}."
            )
