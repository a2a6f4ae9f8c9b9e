"""Classify cells and columns by their content. Readers decide from these types, and use column names as hints."""

import ipaddress
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from hyperpersona_dgl.readers.column_names import BINARY_VALUES, MISSING_VALUES, parse_number

# "" is a missing value. A code is one token with a digit, such as p01. A word is one or two words, and prose is more.
type CellType = Literal["", "number", "yes/no", "date", "contact", "code", "json", "word", "prose"]

STRUCTURED_CELL_TYPES = ("number", "yes/no", "date", "contact", "code")  # the types that column names seldom have
NON_TEXT_CELL_TYPES = ("number", "date", "json")  # the types that have no words to score
EMAIL_PATTERN = re.compile(r"[\w.+-]@[\w-]{1,63}(\.[\w-]{1,63}){0,5}\.[^\W\d_]{2,24}\b")

# These two bound the cost of classification, whatever the size of the table.
_SAMPLE_SIZE = 200  # cells per column
_PREFIX_LENGTH = 300  # characters per cell
_MIN_TYPE_FRACTION = 0.8  # of a column's values, for their type to be the column's; the rest may be typing errors
_MIN_PROSE_WORDS = 3  # names and category labels usually have one or two
_MIN_CONTACT_LENGTH = 6  # as in a@b.co
_MAX_EMAIL_WORDS = 5  # an address with a display name; a longer cell is a sentence that mentions one

_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[-. ]+[^\W\d]{3,9}[-., ]+\d\d(\d\d)?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|[a-z]{3,4})? ?([-+]\d\d?(:?\d\d)?)?"
_DATE = re.compile(rf"({_DAY}|[a-z]{{3,9}}\.? \d\d?,? \d{{4}})([t ,]+{_TIME})?|{_TIME}", re.IGNORECASE)
_RANGE = re.compile(r"[<>]\d+|\d{1,3}\+|\d\d?[-–]\d\d?|\(-?\d\d?\)")  # answers such as 18-24 or (3) are not codes
# The start of an object or an array, as JSON or Python writes it. Prose may start with [laughs] or [1].
_RECORD_START = re.compile(r"""\{\s*(["'][^"']*["']\s*:|\})|\[\s*(\{|["'].*["']\s*[,\]]|[-\d.]+,)""")
_PHONE = re.compile(r"(\+|\(\+?\d|0)[\d ()./-]{8,22}\d|(1[ .-]?)?\d{3}[ .-]\d{3}[ .-]\d{4}")
_NUMBER_OR_DATE = re.compile(r"\d+|[+\d]\d*\.\d+|\d\d\D\d\d\D(19|20)\d\d\b.*")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, Japanese and Chinese


class UnquotedNA(str):
    """An `NA` that R wrote for a missing value. R writes the string "NA" in quotes."""


class UnsavedFormula(str):
    """The source of a spreadsheet formula whose value was not saved with the workbook."""


def classify_cell(cell: str) -> CellType:  # noqa: PLR0911 (one return for each type)
    """Return the type of a cell.

    Examples
    --------
    >>> [classify_cell(cell) for cell in ("N/A", "3,5", "2021-03-01", "p01", "18-24", "I slept well.")]
    ['', 'number', 'date', 'code', 'word', 'prose']
    """
    text = cell[:_PREFIX_LENGTH].strip()
    lowercase_text = text.lower()
    if lowercase_text in MISSING_VALUES:
        return ""
    if lowercase_text in BINARY_VALUES:
        return "yes/no"
    if parse_number(text) is not None:
        return "number"
    if _DATE.fullmatch(text):
        return "date"
    if _RECORD_START.match(text):
        return "json"
    if is_contact(text):
        return "contact"
    if count_words(text) >= _MIN_PROSE_WORDS:
        return "prose"
    if " " not in text and any(map(str.isdigit, text)) and not _RANGE.fullmatch(text):
        return "code"
    return "word"


def parse_json_cell(cell: str) -> Any:
    """Return the value that `cell` encodes, or None if it is not JSON."""
    try:
        return json.loads(cell, strict=False)
    except ValueError, RecursionError:
        return None


def is_prose_record(cell: str) -> bool:
    """Return whether `cell` is a JSON object with a field of several words."""
    record = parse_json_cell(cell) if cell.startswith("{") else None
    return isinstance(record, dict) and any(classify_cell(str(value)) == "prose" for value in record.values())


def infer_column_type(cells: Sequence[str]) -> CellType:
    """Return the type that nearly all of a column's values have, or an empty string if they are mixed."""
    type_counts: Counter[CellType] = Counter()
    for cell, count in Counter(sample_cells(cells)).items():
        type_counts[classify_cell(cell)] += count
    del type_counts[""]
    if type_counts["code"] > type_counts["number"]:  # some hexadecimal ids consist only of digits
        type_counts["code"] += type_counts.pop("number", 0)
    min_count = _MIN_TYPE_FRACTION * type_counts.total()
    return next((cell_type for cell_type, count in type_counts.items() if count >= min_count), "")


def sample_cells(cells: Sequence[str]) -> list[str]:
    """Return at most `_SAMPLE_SIZE` nonempty cells, evenly spaced over a column."""
    nonempty_cells = list(filter(None, cells))
    step = len(nonempty_cells) // _SAMPLE_SIZE + 1
    return nonempty_cells[::step]


def is_contiguous(cells: Sequence[str]) -> bool:
    """Return whether the rows of each distinct value are consecutive."""
    run_count = 1 + sum(cell != next_cell for cell, next_cell in pairwise(cells))
    return run_count == len(set(cells))


def count_words(text: str) -> int:
    """Estimate the number of words. In a script without spaces, two characters count as one word."""
    spaced_word_count = sum(word[0].isalpha() for word in text.split())
    if text.isascii():
        return spaced_word_count
    return max(spaced_word_count, len(_UNSPACED_SCRIPT.findall(text)) // 2)


def is_contact(cell: str) -> bool:
    """Return whether a cell is an email address (with or without a name), an IP address or a phone number."""
    if not _MIN_CONTACT_LENGTH <= len(cell) <= _PREFIX_LENGTH:
        return False
    if "@" in cell:
        return len(cell.split()) <= _MAX_EMAIL_WORDS and EMAIL_PATTERN.search(cell) is not None
    return not cell.isalnum() and (_is_ip_address(cell) or _is_phone_number(cell))


def _is_ip_address(cell: str) -> bool:
    if cell.count(".") != 3 and cell.count(":") < 2:  # avoids the cost of an exception for most cells
        return False
    try:
        ipaddress.ip_address(cell)
    except ValueError:
        return False
    return True


def _is_phone_number(cell: str) -> bool:
    """Return whether a cell has 10 to 15 digits with a country code or in groups. Plain digits could be any id."""
    if not _PHONE.fullmatch(cell) or _NUMBER_OR_DATE.fullmatch(cell):
        return False
    return 10 <= sum(map(str.isdigit, cell)) <= 15
