"""Name an option in a message as the caller spells it: a flag on the command line, a keyword in Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SHELL_SPECIAL_CHARACTERS = re.compile(r"[\s&|;<>()*?#']")  # a value with one of these needs quotes
_USES_FLAGS: ContextVar[bool] = ContextVar("uses_flags", default=False)
# The options whose flag is not their parameter name with two leading hyphens.
_SHORT_FLAGS = {"k": "-k", "n": "-n"}


@contextmanager
def use_flag_style() -> Iterator[None]:
    """Make `format_option` return command-line flags within this context."""
    token = _USES_FLAGS.set(True)
    try:
        yield
    finally:
        _USES_FLAGS.reset(token)


def format_option(name: str, value: object = None) -> str:
    """Return an option, with an optional value, as the current caller would type it.

    Call it when the message is built, never at import time.

    Parameters
    ----------
    name : str
        The parameter's name in Python.
    value : object, optional
        The value to show. True and False stand for a flag that is set or negated.

    Examples
    --------
    >>> format_option("text_column"), format_option("speaker", "all"), format_option("replace", True)
    ('text_column=', 'speaker="all"', 'replace=True')
    >>> with use_flag_style():
    ...     format_option("text_column"), format_option("speaker", "all"), format_option("replace", True)
    ('--text-column', '--speaker all', '--replace')
    """
    if _USES_FLAGS.get():
        return _format_flag(name, value)
    return _format_keyword(name, value)


def _format_keyword(name: str, value: object) -> str:
    if value is None:
        return f"{name}="
    if isinstance(value, str):
        return f'{name}="{value}"'
    return f"{name}={value}"


def _format_flag(name: str, value: object) -> str:
    hyphenated_name = name.replace("_", "-")
    flag = _SHORT_FLAGS.get(name, f"--{hyphenated_name}")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{hyphenated_name}"
    if isinstance(value, str) and _SHELL_SPECIAL_CHARACTERS.search(value):
        return f'{flag} "{value}"'
    return f"{flag} {value}"
