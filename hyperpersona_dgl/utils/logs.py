"""The package's logger, which writes notes to standard error unless the application configures it otherwise."""

import logging
import re
import sys

PACKAGE_LOGGER_NAME = "hyperpersona_dgl"
# C0 and C1 controls, bidirectional overrides and lone surrogates: each can corrupt or drive a terminal.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str, keep: str = "") -> str:
    r"""Replace each control character that is not in `keep` with its escape sequence.

    Examples
    --------
    >>> print(escape_control_characters("red\x1b[31m"))
    red\x1b[31m
    """

    def escape_match(match: re.Match[str]) -> str:
        character = match[0]
        return character if character in keep else ascii(character)[1:-1]

    return _CONTROL_CHARACTERS.sub(escape_match, text)


class _StandardErrorHandler(logging.Handler):
    """Write each record to the current `sys.stderr`, which notebooks and progress bars replace."""

    def emit(self, record: logging.LogRecord) -> None:
        message = escape_control_characters(self.format(record), keep="\n")
        print(message, file=sys.stderr, flush=True)


def configure_package_logger() -> None:
    """Show the package's notes by default, since they say how the data were read. No other logger is changed."""
    logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    if not logger.handlers:
        logger.addHandler(_StandardErrorHandler())
        logger.propagate = False  # an application's root handler would print each note a second time
