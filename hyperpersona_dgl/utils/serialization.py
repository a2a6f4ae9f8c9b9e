"""Convert values to JSON values and CSV cells. This module imports nothing heavy, since `hp sql` uses it."""

import json
import math
import re
from decimal import Decimal
from typing import Any

# The prefixes that make a spreadsheet evaluate a cell as a formula.
_FORMULA_PATTERN = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER_PATTERN = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?", re.IGNORECASE)


def to_json_value(value: Any) -> Any:
    """Convert `value` recursively to JSON's types. NaN and infinity become None, and an unknown type its `str`.

    Examples
    --------
    >>> to_json_value({1: (0.5, float("nan"))})
    {'1': [0.5, None]}
    """
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        return to_json_value(value.tolist())
    return float(value) if isinstance(value, Decimal) else str(value)


def to_csv_cell(value: Any) -> Any:
    """Convert `value` to a CSV cell. A container becomes JSON, and an apostrophe escapes a spreadsheet formula.

    Examples
    --------
    >>> to_csv_cell("=1+1"), to_csv_cell("-1.5"), to_csv_cell([1, 2])
    ("'=1+1", '-1.5', '[1, 2]')
    """
    value = to_json_value(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA_PATTERN.match(value) and not _NUMBER_PATTERN.fullmatch(value):
        return f"'{value}"
    return value
