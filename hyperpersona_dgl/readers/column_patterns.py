"""Expand a pattern such as `open_*` into the columns that it matches."""

from fnmatch import fnmatchcase

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import quote_value

_WILDCARD = "*"
_LITERAL_ESCAPES = str.maketrans({"?": "[?]", "[": "[[]"})  # questions contain these, so they are not wildcards


def is_column_pattern(name: str) -> bool:
    """Return whether `name` contains the wildcard `*`."""
    return _WILDCARD in name


def expand_column_pattern(table: Table, pattern: str) -> list[str]:
    """Return the columns whose whole name matches `pattern` in any letter case, in the table's order.

    Questions are matched only if no name is. A column whose name is exactly `pattern` is the only match.

    Examples
    --------
    >>> table = Table("survey", {"Open_1": [], "age": [], "open_2": []}, [])
    >>> expand_column_pattern(table, "open_*")
    ['Open_1', 'open_2']
    """
    if pattern in table.columns:
        return [pattern]
    glob = pattern.strip().casefold().translate(_LITERAL_ESCAPES)
    columns = [column for column in table.columns if fnmatchcase(column.casefold(), glob)]
    return columns or [column for column, text in table.question_texts.items() if fnmatchcase(text.casefold(), glob)]


def require_columns(table: Table, name: str, option: str) -> list[str]:
    """Return the columns that match `name` if it is a pattern, and otherwise the one column that it identifies.

    Raises
    ------
    OptionError
        If there is none. The message cites `option`, a result of `format_option`.
    """
    if not is_column_pattern(name):
        return [table.require_column(name, option)]
    columns = expand_column_pattern(table, name)
    if not columns:
        raise OptionError(
            f"{table.name} has no column that matches {quote_value(name)} ({option}). "
            f"Its columns: {table.format_columns(table.columns)}."
        )
    return columns
