"""The levels of the document hierarchy, and their accepted aliases."""

from collections.abc import Iterable

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import split_option_values

NODE_LEVELS = ("doc", "sent", "word")

_LEVEL_BY_ALIAS = {level: level for level in NODE_LEVELS} | {"document": "doc", "sentence": "sent"}


def resolve_levels(value: str | Iterable[str]) -> tuple[str, ...]:
    """Return the levels that `value` names, from the top of the hierarchy down.

    Raises
    ------
    OptionError
        If `value` is empty or contains an unknown name.

    Examples
    --------
    >>> resolve_levels("Word,document")
    ('doc', 'word')
    """
    names = split_option_values(value)
    levels = {_LEVEL_BY_ALIAS.get(name.lower()) for name in names}
    if not levels or None in levels:
        raise OptionError(f'Unknown level in "{",".join(names)}". The levels are doc, sent and word.')
    return tuple(level for level in NODE_LEVELS if level in levels)


def resolve_level(value: str) -> str:
    """Return the single level that the `level` option names, or raise `OptionError`."""
    levels = resolve_levels(value)
    if len(levels) > 1:
        raise OptionError(
            f"{format_option('level', value)} names {len(levels)} levels. Pass exactly one of doc, sent and word."
        )
    return levels[0]
