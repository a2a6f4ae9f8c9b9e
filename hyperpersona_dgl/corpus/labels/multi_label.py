"""Read cells that list several codes, and expand them into one yes/no trait for each code."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import dropwhile

from hyperpersona_dgl.corpus.labels.compatibility import normalize_class_name
from hyperpersona_dgl.corpus.types import CodeSet
from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.readers.column_names import MISSING_VALUES
from hyperpersona_dgl.readers.limits import LIMITS
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

_NO_CODE_CELLS = ("none", "[]")  # the text was coded, and no code applies
_SEPARATOR = re.compile(r"[;|\r\n]")  # in a column that has one of these, a comma is part of a code's name
_SEPARATOR_OR_COMMA = re.compile(
    r"[;|\r\n]|,(?![^()]{0,200}\))"
)  # not a comma in parentheses, as in "Work (pay, hours)"
_NAME_FRAGMENT = re.compile(r"(?:or|and|&) ")  # the last part of a name such as "Health, fatigue, or pain"
_INTEGER_LIST = re.compile(r"\d+(?:[ ,;|]+\d+)+")
_LIST_ITEM = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s,][^,]*))""")  # in a JSON or Python list
_INTEGER_PAIR = re.compile(r"(0|[1-9]\d?),([1-9]\d?)")
_COMMON_FRACTIONS = {5, 25, 75}  # of half and quarter points
_MIN_SINGLE_CODE_FRACTION = 0.3  # of rows; a mean of several items is seldom an integer this often


def split_code_cells(cells: Collection[str]) -> dict[str, list[str]]:
    """Return the codes in each of a column's distinct `cells`.

    Examples
    --------
    >>> list(split_code_cells(["Social; Loss, grief", "4,27", '["a", "b"]']).values())
    [['Social', 'Loss, grief'], ['4', '27'], ['a', 'b']]
    """
    separator = _SEPARATOR if any(_SEPARATOR.search(cell.strip()) for cell in cells) else _SEPARATOR_OR_COMMA
    codes_by_cell = {cell: _split_cell(cell.strip(), separator) for cell in cells}
    # A comma between two codes that also occur separately is a separator, whatever the other cells use.
    single_codes = {normalize_class_name(code) for codes in codes_by_cell.values() for code in codes}
    for cell, codes in codes_by_cell.items():
        codes_by_cell[cell] = [part for code in codes for part in _split_known_codes(code, single_codes)]
    return codes_by_cell


def _split_cell(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split a stripped cell into codes, with single spaces and without the suffix of a code such as 1.0."""
    is_bracketed = text.startswith("[") and text.endswith("]")
    content = text[1:-1].strip() if is_bracketed else text
    if _INTEGER_LIST.fullmatch(content):
        return re.findall(r"\d+", content)
    parts = map("".join, _LIST_ITEM.findall(content)) if is_bracketed else separator.split(content)
    return [re.sub(r"^(\d+)\.0+$", r"\1", " ".join(part.split())) for part in parts if part.strip()]


def _split_known_codes(code: str, known_codes: Collection[str]) -> list[str]:
    """Split `code` at its commas if every part, once normalized, is in `known_codes`."""
    parts = [part.strip() for part in code.split(",")]
    return parts if all(normalize_class_name(part) in known_codes for part in parts) else [code]


def find_code_list(cell_counts: Mapping[str, int], *, allow_decimal_commas: bool) -> str | None:
    """Return a cell that could list several codes, or None if the column is clearly of numbers or classes.

    Parameters
    ----------
    cell_counts : mapping of str to int
        The number of rows with each distinct cell that is not missing.
    allow_decimal_commas : bool
        Whether the column is known to hold scores, so that 1,4 is a fraction.
    """
    cells = [cell for cell in cell_counts if re.search(r"[,;|\n\[]", cell.strip())]
    if not cells:
        return None
    word_cells = []
    for cell in cells:
        text = cell.strip()
        if re.fullmatch(r"\[([\d\"'].*)?\]", text) or re.fullmatch(r"\d+( ?[;|] ?\d+|, \d+|,\d\d?,\d+)[\d ,;|]*", text):
            return cell
        if any(map(str.isalpha, text)):
            word_cells.append(cell)
    if word_cells:
        return _find_word_list(word_cells, cell_counts)
    return None if allow_decimal_commas else _find_integer_pair(cells, cell_counts)


def _find_word_list(candidates: Iterable[str], cells: Collection[str]) -> str | None:
    """Return a candidate with several parts that other cells have too. "Yes, often" shares only its first part."""
    codes_by_cell = {cell: set(map(normalize_class_name, codes)) for cell, codes in split_code_cells(cells).items()}
    code_sets = set(map(frozenset, codes_by_cell.values()))
    code_counts = Counter(code for codes in code_sets for code in codes)
    for cell in candidates:
        is_shared = [code_counts[code] > 1 for code in codes_by_cell[cell]]
        if len(is_shared) > 1 and (all(is_shared) or (any(is_shared) and _SEPARATOR.search(cell.strip()))):
            return cell
    return None


def _find_integer_pair(comma_cells: list[str], cell_counts: Mapping[str, int]) -> str | None:
    """Return a cell such as 1,4 if every cell with a comma could be two codes, and others hold one."""
    pairs = []
    for cell in comma_cells:
        match = _INTEGER_PAIR.fullmatch(cell.strip())
        if not match or match[1] == match[2]:
            return None
        pairs.append((int(match[1]), int(match[2])))
    single_counts = {int(cell): count for cell, count in cell_counts.items() if re.fullmatch(r"\d{1,9}", cell.strip())}
    if not single_counts or {second for _, second in pairs} <= _COMMON_FRACTIONS:
        return None
    is_ascending = all(first < second for first, second in pairs)  # as survey tools export them
    has_many_singles = sum(single_counts.values()) >= _MIN_SINGLE_CODE_FRACTION * sum(cell_counts.values())
    has_known_codes = all(second in single_counts for _, second in pairs)
    return comma_cells[0] if is_ascending or (has_many_singles and has_known_codes) else None


def parse_code_column(table: Table, group: str, column: str, empty_codes: str | None) -> list[CodeSet | None]:
    """Return each row's codes, or None for a row that is not coded, and add a note with their counts to `table`.

    Raises
    ------
    InputError
        If an empty cell could mean either that no code applies or that the row is not coded, and `empty_codes` is None.
    """
    cells = table.get_stripped_cells(column)
    code_sets_by_cell = _parse_distinct_cells(Counter(cells), table.value_labels.get(column, {}))
    code_sets = list(map(code_sets_by_cell.get, cells))
    empty_count = code_sets.count(None)
    if empty_codes == "none":
        code_sets = [codes or frozenset() for codes in code_sets]
    elif empty_codes is None:
        _check_empty_cells(table, column, code_sets)

    coded_rows = [codes for codes in code_sets if codes is not None]
    code_counts = Counter(code for codes in coded_rows for code in sorted(codes))
    _check_name_fragments(table, column, code_counts)
    if len(code_counts) > LIMITS["classes"]:
        raise LimitError(
            f"{table.name}: {column} has {len(code_counts):,} different codes ({format_list(code_counts, 3)}), past "
            f"the limit of {LIMITS['classes']}. Merge the rare ones, or divide them between several columns."
        )
    descriptions = [f"{format_code_trait(group, code)} ({count:,})" for code, count in code_counts.most_common()]
    message = (
        f"yes/no labels from {column}: {format_list(descriptions, LIMITS['classes'], None) or 'no codes'}, "
        f"n = {len(coded_rows):,}, of which {coded_rows.count(frozenset()):,} with no code."
    )
    if empty_count:
        meaning = "no code" if empty_codes == "none" else "not coded yet"
        message += f" {pluralize_count(empty_count, 'empty cell')} taken as {meaning}."
    table.add_note(message)
    return code_sets


def _check_name_fragments(table: Table, column: str, codes: Iterable[str]) -> None:
    """Raise `InputError` if splitting at commas has cut a code's name into parts."""
    for code in codes:
        if _NAME_FRAGMENT.match(code):
            raise InputError(
                f'{table.name}: in {column}, "{code}" looks like the end of a name that contains commas, which also '
                "separate codes. Separate the codes with semicolons, or remove the commas from that name."
            )


def _parse_distinct_cells(cell_counts: Counter[str], value_labels: Mapping[str, str]) -> dict[str, CodeSet]:
    """Return the codes of each cell that is not missing, each in its most frequent spelling."""
    cells = [cell for cell, _ in cell_counts.most_common() if cell.lower() not in MISSING_VALUES - {*_NO_CODE_CELLS}]
    spellings: dict[str, str] = {}
    code_sets = {}
    for cell, codes in split_code_cells(cells).items():
        names = [value_labels.get(code, code) for code in codes if code.lower() not in _NO_CODE_CELLS]
        code_sets[cell] = frozenset(spellings.setdefault(normalize_class_name(name), name) for name in names)
    return code_sets


def _check_empty_cells(table: Table, column: str, code_sets: list[CodeSet | None]) -> None:
    """Raise an `InputError` unless the empty cells follow all coded rows, or other rows state that no code applies."""
    row_count = len(list(dropwhile(lambda codes: codes is None, reversed(code_sets))))
    if frozenset() in code_sets or None not in code_sets[:row_count]:
        return
    raise InputError(
        f"{table.format_location(code_sets.index(None))}: {column} is empty, which could mean that no code applies or "
        f"that the text is not coded yet. Give {format_option('empty_codes', 'none')} if every row is coded, or "
        f'{format_option("empty_codes", "uncoded")} if empty rows are not. If there are both, write "none" where no '
        "code applies."
    )


def format_code_trait(group: str, code: str) -> str:
    """Return the trait name of one code. It has no comma, which separates traits in options."""
    return f"{group}_{' '.join(code.replace(',', ' ').split())}"


def map_codes_to_traits(group: str, codes: Iterable[str], stored_traits: Iterable[str]) -> dict[str, set[str]]:
    """Return each trait of `group` with the spellings of its code. A stored trait keeps its name, and may have none."""
    traits_by_key = {normalize_class_name(trait): trait for trait in stored_traits}
    codes_by_trait: dict[str, set[str]] = {trait: set() for trait in traits_by_key.values()}
    for code in sorted(codes):
        trait = format_code_trait(group, code)
        trait = traits_by_key.setdefault(normalize_class_name(trait), trait)
        codes_by_trait.setdefault(trait, set()).add(code)
    return codes_by_trait
