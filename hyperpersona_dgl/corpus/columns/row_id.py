"""Find the column that gives each row its id."""

from collections.abc import Collection

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.column_names import DOCUMENT_ID_NAMES, ID_COLUMN_NAMES, normalize_name
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import quote_value
from hyperpersona_dgl.utils.messages import format_option


def find_id_column(table: Table, options: ReadOptions, used_columns: Collection[str]) -> str | None:
    """Return the column that `id_column` names, or else the first valid unused column that is named like an id.

    Raises
    ------
    InputError
        If the column that `id_column` names has an empty or a repeated value.
    """
    if options.id_column:
        column = table.require_column(options.id_column, format_option("id_column"))
        if error := find_id_column_error(table, column):
            raise InputError(
                f"{table.name}: {error}. {format_option('id_column')} needs a distinct value in each row; for a column "
                f"that names a person with several texts, use {format_option('author_column')}."
            )
        return column
    for column in table.find_columns(ID_COLUMN_NAMES):
        if column not in used_columns:
            error = find_id_column_error(table, column)
            if error is None:
                return column
            table.add_note(f"{error}, so it is not the id.")
    return None


def find_id_column_error(table: Table, column: str) -> str | None:
    """Return why `column` cannot be the id, or None if it can. Ids that may name people must differ once normalized."""
    values = table.get_stripped_cells(column)
    keys = values if normalize_name(column) in DOCUMENT_ID_NAMES else list(map(normalize_id, values))
    if all(values) and len(set(keys)) == len(keys):
        return None
    first_positions: dict[str, int | str] = {}
    for position, value, key in zip(table.positions, values, keys, strict=True):
        if not value:
            return f"{column} is empty in {table.position_unit} {position}"
        if key in first_positions:
            return (
                f"{column} is {quote_value(value)} in both {table.position_unit} {first_positions[key]} and {position}"
            )
        first_positions[key] = position
    return None
