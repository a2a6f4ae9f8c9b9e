"""Find the columns that hold the texts."""

from collections.abc import Collection, Mapping

from hyperpersona_dgl.corpus.columns.pii import detect_pii_kind
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import (
    NON_TEXT_CELL_TYPES,
    classify_cell,
    count_words,
    is_prose_record,
    sample_cells,
)
from hyperpersona_dgl.readers.column_names import (
    ID_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
    is_label_value,
    normalize_name,
    rank_person_column,
)
from hyperpersona_dgl.readers.column_patterns import require_columns
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option

_MIN_MEAN_WORD_COUNT = 3  # of prose; names and response options are shorter
_MAX_COUNTED_LENGTH = 500  # characters of each cell, which is enough to show that it has several words
_MIN_PROMPT_REPEATS = 3  # prompts occur at least this often on average
_MAX_DISTINCT_PROMPTS = 10  # a study seldom has more


def find_text_columns(table: Table, options: ReadOptions, label_columns: Collection[str]) -> list[str]:
    """Return the columns that `text_column` names, or else the one column that holds texts.

    Raises
    ------
    InputError
        If no column or several could hold the texts.
    """
    option = format_option("text_column")
    if options.text_column:
        return list(
            dict.fromkeys(column for name in options.text_column for column in require_columns(table, name, option))
        )
    if table.position_unit == "file":
        return ["text"]
    candidates = _find_text_candidates(table, _sample_unreserved_columns(table, options, label_columns))
    columns_named_text = [column for column in candidates if normalize_name(column) == "text"]
    if len(columns_named_text) == 1:
        if len(candidates) > 1:
            other_candidates = format_list([column for column in candidates if column not in columns_named_text])
            table.add_note(f"{other_candidates} could be the text too; {option} chooses, and can be repeated.")
        return columns_named_text
    if len(candidates) > 1:
        raise InputError(
            f"{table.name}: more than one column could be the text: {table.format_columns(candidates)}. Name it with "
            f"{option} (a prefix of its name, or its number, is enough), or name several to read them all."
        )
    if not candidates:
        raise InputError(
            f"{table.name}: no column holds text. If one does, name it with {option}; the first row is taken as the "
            f"header. Its columns: {table.format_columns(table.columns)}."
        )
    return candidates


def _sample_unreserved_columns(table: Table, options: ReadOptions, label_columns: Collection[str]) -> dict[str, Cells]:
    """Return a sample of each column that is not a label, an id or an author."""
    reserved_columns = {*label_columns, *table.find_columns(ID_COLUMN_NAMES)}
    if options.id_column:
        reserved_columns.add(table.require_column(options.id_column, format_option("id_column")))
    if options.author_column:
        reserved_columns.add(table.require_column(options.author_column, format_option("author_column")))
    return {
        column: sample_cells(cells)
        for column, cells in table.columns.items()
        if column not in reserved_columns and rank_person_column(column) is None
    }


def _find_text_candidates(table: Table, samples: Mapping[str, Cells]) -> list[str]:
    """Return the columns that could hold texts, by name or content. Weaker evidence counts only if none is stronger."""
    named_columns = [
        column
        for column, cells in samples.items()
        if normalize_name(column) in TEXT_COLUMN_NAMES and not _has_only_non_text(cells)
    ]
    prose_columns = [
        column for column, cells in samples.items() if _is_prose(cells) and not detect_pii_kind(table, column)
    ]
    # A column named `response` may hold yes and no, and a constant column of prose may be a prompt.
    strong_candidates = [column for column in named_columns if not all(map(is_label_value, samples[column]))]
    has_several_rows = len(table.positions) > 1
    strong_candidates += [column for column in prose_columns if not has_several_rows or len(set(samples[column])) > 1]
    # Answers inside records need a query, and a column of stimuli must not be read in their place.
    strong_candidates += [
        column for column in table.find_columns(TEXT_COLUMN_NAMES) if any(map(is_prose_record, samples.get(column, ())))
    ]
    return list(dict.fromkeys(strong_candidates)) or prose_columns or named_columns


def _has_only_non_text(cells: Cells) -> bool:
    """Return whether there are non-empty cells, and all of them are numbers, dates or JSON."""
    has_value = False
    for cell_type in map(classify_cell, cells):
        if cell_type in NON_TEXT_CELL_TYPES:
            has_value = True
        elif cell_type != "":
            return False
    return has_value


def _is_prose(cells: Cells) -> bool:
    """Return whether `cells` have several words each, and are not a few repeated prompts."""
    if not any(" " in cell or not cell.isascii() for cell in set(cells)):
        return False
    texts = [cell for cell in cells if classify_cell(cell) not in ("", "json") and not is_label_value(cell)]
    word_count = sum(count_words(text[:_MAX_COUNTED_LENGTH]) for text in texts)
    is_varied = len(set(texts)) > min(len(texts) / _MIN_PROMPT_REPEATS, _MAX_DISTINCT_PROMPTS)
    return is_varied and word_count >= _MIN_MEAN_WORD_COUNT * len(texts)
