"""Size limits on input. Readers check each limit before they allocate the memory that it guards."""

import re

from hyperpersona_dgl.exceptions import InputError, LimitError

# Each key is the quantity's name in error messages.
LIMITS = {
    "characters in a text": 5_000_000,
    "characters in a line": 40_000_000,
    "bytes": 500_000_000,
    "bytes when unpacked": 700_000_000,  # a workbook is slow to parse, so this must trigger before the cell limit does
    "bytes of text when unpacked": 100_000_000,  # of a Word file, whose markup is held in memory as a tree
    "XML tags and attributes": 4_000_000,  # of a Word file; each takes about 100 bytes in that tree
    "characters in covariates": 1_000_000_000,  # with the columns' names, which are stored again for each row
    "rows": 5_000_000,
    "columns": 20_000,
    "cells": 50_000_000,
    "classes": 50,  # of a label; a column with more distinct values is free text or an id
}
MAX_TEXT_LENGTH = LIMITS["characters in a text"]
MAX_BYTES_PER_CHARACTER = 4  # in UTF-8, UTF-16 and UTF-32
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def make_limit_error(quantity: str, location: str, amount: int = 0) -> LimitError:
    """Return the error for an input at `location` that exceeds ``LIMITS[quantity]``. An `amount` of 0 is unknown."""
    amount_clause = f": it has at least {amount:,}" if amount else ""
    return LimitError(
        f"{location} is past the limit of {LIMITS[quantity]:,} {quantity}{amount_clause}. Split it into smaller parts."
    )


def check_limit(amount: int, quantity: str, location: str) -> None:
    """Raise a `LimitError` that names `location` if `amount` exceeds ``LIMITS[quantity]``."""
    if amount > LIMITS[quantity]:
        raise make_limit_error(quantity, location, amount)


def check_shape(row_count: int, column_count: int, location: str) -> None:
    """Raise a `LimitError` if a table has too many rows, columns or cells."""
    check_limit(row_count, "rows", location)
    check_limit(column_count, "columns", location)
    check_limit(row_count * column_count, "cells", location)


def get_max_row_count(column_count: int) -> int:
    """Return the most rows that a table of `column_count` columns may have."""
    return min(LIMITS["rows"], LIMITS["cells"] // max(column_count, 1))


def validate_text(text: str, location: str) -> None:
    """Raise an `InputError` if `text` is too long, or has a lone surrogate and so cannot be stored as UTF-8."""
    check_limit(len(text), "characters in a text", location)
    surrogate = LONE_SURROGATE.search(text)
    if surrogate:
        raise InputError(
            f"{location}: character {surrogate.start() + 1:,} is U+{ord(surrogate[0]):04X}, which is not valid "
            "text (half an emoji, or a byte of another encoding). Remove it, or save the text as UTF-8."
        )
