"""Format values, lists and counts for messages."""

from collections.abc import Collection
from itertools import islice

_MAX_VALUE_LENGTH = 60  # characters: enough to recognize a cell, without printing a participant's whole text
_ELLIPSIS = "..."


def quote_value(value: str) -> str:
    """Return `value` in double quotes, truncated with an ellipsis if it is long."""
    if len(value) > _MAX_VALUE_LENGTH:
        value = value[: _MAX_VALUE_LENGTH - len(_ELLIPSIS)] + _ELLIPSIS
    return f'"{value}"'


def format_list(items: Collection[object], max_items: int = 5, max_length: int | None = _MAX_VALUE_LENGTH) -> str:
    """Join the first `max_items` items, each truncated to `max_length` characters, and count the rest.

    Examples
    --------
    >>> format_list(["age", "gender", "site"], max_items=2)
    'age, gender and 1 more'
    """
    text = ", ".join(str(item)[:max_length] for item in islice(items, max_items))
    omitted_count = len(items) - max_items
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def pluralize_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which must have a regular plural.

    Examples
    --------
    >>> pluralize_count(1, "row"), pluralize_count(1200, "row")
    ('1 row', '1,200 rows')
    """
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"
