"""Convert the worded answers of a questionnaire to numbers."""

import re
from collections.abc import Iterable, Mapping

from hyperpersona_dgl.corpus.labels.compatibility import normalize_class_name
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.column_names import parse_number
from hyperpersona_dgl.utils.messages import format_option

_INTEGER = r"(?P<number>[-+−]?\d{1,3})"
# An answer that carries its own number. A letter starts the wording, so that the range "1 - 2 times" does not match.
_NUMBERED_ANSWERS = (
    re.compile(rf"(?:[^\W\d_][^()]{{0,200}})?[(\[]{_INTEGER}[)\]]"),  # Agree (6)
    re.compile(rf"{_INTEGER}(?:\s{{0,3}}[=:.)(]|\s{{1,3}}[-–—]|[-–—]\s|\n)\s{{0,3}}[^\W\d_].*", re.DOTALL),  # 1 - Never
    re.compile(rf"[(\[]{_INTEGER}[)\]]\s{{0,3}}[^\W\d_].*"),  # (1) Never
    re.compile(rf"[^\W\d_][^=]{{0,200}}= ?{_INTEGER}"),  # Never = 1
)


def parse_recode_options(items: Iterable[str]) -> dict[str, str]:
    """Return the number, as text, that the `recode` option gives each normalized answer."""
    numbers: dict[str, str] = {}
    for item in items:
        answer, _, number = (part.strip() for part in item.rpartition("="))
        if not answer or parse_number(number) is None:
            raise OptionError(f"{format_option('recode', item)} is not ANSWER=NUMBER, as in Never=0.")
        if parse_number(numbers.setdefault(_normalize_answer(answer), number)) != parse_number(number):
            raise OptionError(f"{format_option('recode')} gives {answer} two numbers. Give one.")
    return numbers


def _normalize_answer(answer: str) -> str:
    """Return an answer without letter case and whitespace, or a number in one spelling."""
    number = parse_number(answer.strip())
    return normalize_class_name(answer).replace("’", "'") if number is None else repr(number)


def recode_cells(cells: Iterable[str], value_labels: Mapping[str, str], numbers: Mapping[str, str]) -> dict[str, str]:
    """Return the number of each cell that `numbers`, from `parse_recode_options`, names by its text or value label."""
    if not numbers:
        return {}
    recoded_cells = {}
    for cell in cells:
        number = numbers.get(_normalize_answer(value_labels.get(cell, cell))) or numbers.get(_normalize_answer(cell))
        if number:
            recoded_cells[cell] = number
    return recoded_cells


def extract_answer_numbers(texts: Iterable[str]) -> dict[str, str]:
    """Return the number that each answer carries, or nothing if two wordings share one, as class names could.

    Examples
    --------
    >>> extract_answer_numbers(["agree (6)", "1 - not at all", "3", "1 - 2 times"])
    {'agree (6)': '6', '1 - not at all': '1'}
    """
    numbers = {}
    for text in texts:
        match = next(filter(None, (pattern.fullmatch(text) for pattern in _NUMBERED_ANSWERS)), None)
        if match:
            numbers[text] = match["number"]
    wordings = {(normalize_class_name(text), number) for text, number in numbers.items() if any(map(str.isalpha, text))}
    return numbers if len({number for _, number in wordings}) == len(wordings) else {}
