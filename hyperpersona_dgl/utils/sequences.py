"""Normalize an option that takes one value or many."""

from collections.abc import Iterable
from typing import Any


def split_option_values(value: str | int | Iterable[str | int] | None) -> list[str]:
    """Flatten an option that may be absent, repeated or comma-separated into a list of non-empty strings.

    Examples
    --------
    >>> split_option_values(["age, gender", 3])
    ['age', 'gender', '3']
    """
    items = [value] if isinstance(value, str | int) else list(value or ())
    parts = [part.strip() for item in items for part in str(item).split(",")]
    return [part for part in parts if part]


def ensure_list(value: Any) -> list[Any]:
    """Return None, one value or an iterable of values as a list. A string is one value, even if it has commas.

    Examples
    --------
    >>> ensure_list(None), ensure_list("a,b"), ensure_list((1, 2))
    ([], ['a,b'], [1, 2])
    """
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]
