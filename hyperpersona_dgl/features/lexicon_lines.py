"""Read lexicons that have no header, as NRC's, AFINN, VADER and lists of words are published."""

import csv
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile, islice
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.lexicon_tables import find_term_column, has_weights, parse_weight
from hyperpersona_dgl.readers.column_names import MISSING_VALUES
from hyperpersona_dgl.readers.limits import check_shape
from hyperpersona_dgl.utils.formatting import pluralize_count, quote_value

logger = logging.getLogger(__name__)

_MAX_HEADER_LINES = 10  # a title above a header is shorter; a licence is not, and `split_lines` skips that
_MAX_HEADER_LENGTH = 100_000  # characters that are searched for the name of the term column
_CONTENT = re.compile(r"[^\s,;|]")  # a line of only separators and white space is empty
_COMMENT = re.compile(r";+($| |;)|#+($| )|//|={3}|-{3}")
_TERM_AND_NUMBER = re.compile(r"(.{0,200}\S) {1,20}([-+−]?\d{0,9}[.,]?\d{1,20})")
_QUOTED_CELL = re.compile(r'^"([^"]+)"$')
_WIDTH_SAMPLE_SIZE = 5  # lines at the end of the file, which are data whatever its start holds
_MAX_LIST_WORDS = 8  # in one term of a list; a longer line is prose
_VAD_COLUMNS = ["valence", "arousal", "dominance"]


def has_term_header(lines: Iterable[str]) -> bool:
    """Return whether one of the first lines is a header that names the column of terms."""
    for line_index, line in enumerate(islice(filter(str.strip, lines), _MAX_HEADER_LINES)):
        cells = [cell.strip(' "') for cell in re.split(r"[\t,;|]", line[:_MAX_HEADER_LENGTH].strip())]
        # Further down, "word" could be a term like any other, followed by its weight or category.
        has_other_names = len(cells) > 1 and all(math.isnan(parse_weight(cell)) for cell in cells)
        if find_term_column(cells) and (line_index == 0 or (has_other_names and not _COMMENT.match(line))):
            return True
    return False


def split_lines(lines: Iterable[str], source_name: str) -> pd.DataFrame:
    """Split lines into cells, below any comments or licence. The result is indexed by line number.

    Raises
    ------
    InputError
        If a line has another number of cells than the last ones.
    """
    numbered_lines = [(number, line.strip()) for number, line in enumerate(lines, start=1) if _CONTENT.search(line)]
    body = list(dropwhile(lambda item: "\t" not in item[1] and _COMMENT.match(item[1]), numbered_lines))
    if not body:
        raise InputError(f"{source_name} has no terms in any category.")
    if body[0][1] == "%":
        raise InputError(f"{source_name} starts like a file in LIWC's older layout, which must end in .dic.")
    rows = list(zip((number for number, _ in body), _split_cells([line for _, line in body], source_name), strict=True))
    if len(rows) == 1 and not any(has_weights([cell]) for cell in rows[0][1] if cell):
        rows = [(rows[0][0], [cell]) for cell in rows[0][1] if cell]  # a list on one line
    width = Counter(len(cells) for _, cells in reversed(rows[-_WIDTH_SAMPLE_SIZE:])).most_common(1)[0][0]
    check_shape(len(rows), width, source_name)
    if width > 1:  # a licence is prose, and a shorter line of data is an error
        rows = list(dropwhile(lambda row: len(row[1]) == 1 and not re.fullmatch(r"[\w*'-]+", row[1][0]), rows))
    for number, cells in rows:
        if len(cells) != width or (width == 1 and len(cells[0].split()) > _MAX_LIST_WORDS):
            expected = "a term" if width == 1 else f"{width} cells like the other lines"
            raise InputError(f"{source_name}, line {number}: {quote_value(' '.join(cells))} is not {expected}.")
    if skipped_count := sum(number < rows[0][0] for number, _ in numbered_lines):
        logger.info(f"{source_name}: skipped {pluralize_count(skipped_count, 'line')} above the terms.")
    index = pd.Index([number for number, _ in rows], name="line")
    return pd.DataFrame([cells for _, cells in rows], index, dtype=object)


def _split_cells(lines: list[str], source_name: str) -> list[list[str]]:
    """Split each line at the separator that most lines have, or not at all."""
    min_count = len(lines) / 2
    # A licence can be longer than the terms below it. A lone quote is no quoting, but part of an emoticon.
    if "\t" in lines[-1] or sum("\t" in line for line in lines) > min_count:
        return [[_QUOTED_CELL.sub(r"\1", cell.strip()) for cell in line.split("\t")] for line in lines]
    matches = [None if ", " in line or "; " in line else _TERM_AND_NUMBER.fullmatch(line) for line in lines]
    if sum(map(bool, matches)) > min_count:
        return [list(match.groups()) if match else [line] for match, line in zip(matches, lines, strict=True)]
    delimiter = next((mark for mark in ";|," if sum(mark in line for line in lines) > min_count), ",")
    try:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    except csv.Error as error:
        raise InputError(f"{source_name} is not a list or a table of terms: {error}.") from None
    return [[cell.strip() for cell in (cells if cells[-1] else cells[:-1] or cells)] for cells in rows]


def name_columns(table: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Name the columns of a table by its first row if that is a header, and otherwise by their content.

    Raises
    ------
    InputError
        If the content does not show which column holds the terms.
    """
    first_row = table.iloc[0].tolist()
    body = table.iloc[1:] if len(table) > 1 else table
    is_numeric = [has_weights(cells) for _, cells in body.items()]
    has_header = any(
        numeric and cell.lower() not in MISSING_VALUES and math.isnan(parse_weight(cell))
        for numeric, cell in zip(is_numeric, first_row, strict=True)
    )
    word_indices = [index for index, numeric in enumerate(is_numeric) if not numeric]
    if has_header and len(set(first_row)) == len(first_row):
        if word_indices and not find_term_column(first_row):
            term_index = _sort_by_variety(body, word_indices)[0]
            logger.info(f"{source_name}: the terms are in {first_row[term_index] or f'column {term_index + 1}'}.")
            first_row[term_index] = "term"
        return body.set_axis(first_row, axis=1)
    if _has_vader_columns(table):
        logger.warning(f"{source_name}: read as VADER's lexicon; left out its standard deviations and single ratings.")
        return table.iloc[:, :2].set_axis(["term", "weight"], axis=1)
    return table.set_axis(_infer_names(table, word_indices, source_name), axis=1)


def _sort_by_variety(table: pd.DataFrame, column_indices: list[int]) -> list[int]:
    """Sort columns by descending number of distinct values, which puts terms before categories."""
    return sorted(column_indices, key=lambda index: -table.iloc[:, index].nunique())


def _has_vader_columns(table: pd.DataFrame) -> bool:
    """Return whether the columns are a term, a mean rating, its standard deviation and a list of ratings."""
    return table.shape[1] == 4 and bool(table.iloc[:, 3].str.startswith("[").all())


def _infer_names(table: pd.DataFrame, word_indices: list[int], source_name: str) -> list[str]:
    """Return the column names of a table without a header. `word_indices` are the columns without numbers."""
    width = table.shape[1]
    names = [f"column {index + 1}" for index in range(width)]
    numeric_indices = [index for index in range(width) if index not in word_indices]
    word_indices = _sort_by_variety(table, word_indices)
    is_ambiguous = not 1 <= len(word_indices) <= 2
    if len(word_indices) == 2:
        # A category that only the first row has is probably a header, and one that never repeats is a second list.
        categories = table.iloc[:, word_indices[1]].tolist()
        is_ambiguous = not numeric_indices and (categories.count(categories[0]) == 1 or "" in categories)
        is_ambiguous |= not any(map(str.isalpha, "".join(categories)))  # numbers in an unknown notation
    if is_ambiguous:
        raise InputError(
            f"{source_name}: cannot tell what its columns hold ({quote_value(', '.join(table.iloc[0]))}). A dictionary "
            "needs a column named term, and either category and weight, or a column for each category."
        )
    for index, name in zip(word_indices, ("term", "category"), strict=False):
        names[index] = name
    if len(numeric_indices) == 1:
        names[numeric_indices[0]] = "value"
    elif numeric_indices == [1, 2, 3] and re.search(r"(?<![a-z])vad(?![a-z])", Path(source_name).stem.lower()):
        names[1:] = _VAD_COLUMNS
    if width > 1:
        logger.info(f"{source_name} has no header; its columns are read as {', '.join(names)}.")
    return names
