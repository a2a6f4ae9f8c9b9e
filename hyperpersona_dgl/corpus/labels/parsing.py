"""Parse the cells of a label column as binary values, numbers or classes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.corpus.labels.answers import extract_answer_numbers, recode_cells
from hyperpersona_dgl.corpus.labels.compatibility import normalize_class_name
from hyperpersona_dgl.corpus.labels.multi_label import find_code_list
from hyperpersona_dgl.corpus.missing_values import find_suspected_codes
from hyperpersona_dgl.corpus.types import LabelValue, Scale, TraitSchema
from hyperpersona_dgl.exceptions import InputError, LimitError, OptionError
from hyperpersona_dgl.readers.column_names import BINARY_VALUES, MISSING_VALUES, parse_number
from hyperpersona_dgl.readers.limits import LIMITS
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, quote_value
from hyperpersona_dgl.utils.messages import format_option

_AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be thousands or a fraction
_MIN_BINARY_COUNT = 10  # fewer zeros and ones may be the low end of a scale
_MAX_TYPO_FRACTION = 0.05  # of a yes/no column; other words that are this rare are typos, and not classes
_MAX_MAGNITUDE = 1e15  # floats are exact for integers up to about here, and no rating comes near it


class CompositeItem(NamedTuple):
    """One item of a questionnaire's scale."""

    column: str
    is_reversed: bool


class LabelColumn(NamedTuple):
    """A trait's column, and the options that apply to it."""

    column: str
    reverse: bool = False  # the column holds emotional stability, which is stored as N
    categorical: bool = False
    scale: Scale | None = None
    has_explicit_scale: bool = False  # `scale` was given for this trait by name, and not for all traits
    recode: Mapping[str, str] | None = None  # the result of `parse_recode_options`
    is_multi_label: bool = False
    empty_codes: str | None = None
    items: tuple[CompositeItem, ...] = ()  # of a composite, whose `column` is the first
    item_scale: Scale | None = None

    @property
    def source_columns(self) -> list[str]:
        """The columns that the trait is read from."""
        return [item.column for item in self.items] or [self.column]


class ParsedLabels(NamedTuple):
    """The labels of one trait in one table."""

    values: list[LabelValue]  # one per row
    schema: TraitSchema


def parse_label_column(table: Table, trait: str, label_column: LabelColumn) -> ParsedLabels:
    """Parse the labels of `trait`, and add a note to `table` with their kind, range and count.

    Raises
    ------
    InputError
        If a cell is ambiguous, is outside the scale, or does not fit the other cells.
    """
    parser = _LabelParser(table, trait, label_column)
    values_by_cell: Mapping[str, LabelValue]
    parser.check_code_lists()
    if parser.is_categorical():
        values_by_cell = parser.parse_classes()
        schema = TraitSchema("categorical")
    else:
        numbers = parser.parse_numbers()
        schema = parser.infer_schema(numbers)
        if label_column.reverse:
            numbers, schema = _reverse_numbers(numbers, schema)
        values_by_cell = numbers
    values: list[LabelValue] = list(map(values_by_cell.get, table.columns[label_column.column]))
    summary = _summarize_labels(schema, values)
    if parser.recoded_cells:
        summary += (
            f" Recoded {format_list([f'{cell} as {number}' for cell, number in parser.recoded_cells.items()], 12)}."
        )
    if schema.kind == "categorical" and not label_column.categorical and not parser.value_labels:
        summary += f" If these answers are ordered, {format_option('recode', 'ANSWER=NUMBER')} for each gives a score."
    table.add_note(f"label {trait} from {label_column.column}: {summary}")
    return ParsedLabels(values, schema)


def parse_item_column(table: Table, trait: str, label_column: LabelColumn) -> list[float | None]:
    """Return each row's answer to `label_column.column`, an item of the composite `trait`.

    Raises
    ------
    InputError
        If an answer has no number, or is outside `label_column.item_scale`.
    """
    parser = _LabelParser(table, trait, label_column._replace(scale=label_column.item_scale, categorical=False))
    return list(map(parser.parse_item_numbers().get, table.columns[label_column.column]))


def _reverse_numbers(numbers: dict[str, float], schema: TraitSchema) -> tuple[dict[str, float], TraitSchema]:
    """Reflect `numbers` within their scale, or negate them if it is unknown, and record which in the schema."""
    scale = (0.0, 1.0) if schema.kind == "binary" or not numbers else schema.scale
    offset = sum(scale) if scale else 0
    # Rounding removes the error of the subtraction, so that 8 - 3.2 equals a stored 4.8.
    reversed_numbers = {cell: round(offset - value, 12) for cell, value in numbers.items()}
    return reversed_numbers, schema._replace(reversal="reflected" if scale else "negated")


def _summarize_labels(schema: TraitSchema, values: list[LabelValue]) -> str:
    """Describe the kind, range and count of `values` for a note."""
    counts = Counter(values)
    del counts[None]
    if not counts:
        return "no values."
    total = f"n = {counts.total():,}"
    if schema.kind == "categorical":
        classes = [f"{name} ({count:,})" for name, count in counts.most_common()]
        return f"categorical, {format_list(classes, 12)}, {total}."
    if schema.kind == "binary":
        summary = f"binary, {counts[1.0]:,} high and {counts[0.0]:,} low, {total}."
    else:
        numbers = [value for value in counts if isinstance(value, float)]
        summary = f"continuous, {min(numbers):g} to {max(numbers):g}, {total}."
    if schema.reversal != "not":
        summary += f" It is emotional stability, stored as N reversed ({_describe_reversal(schema)})."
    if counts.keys() == {1, 2}:
        summary += (
            " If 1 and 2 stand for no and yes, write them as 0 and 1; for other classes give "
            f"{format_option('categorical')}."
        )
    return summary


def _describe_reversal(schema: TraitSchema) -> str:
    if schema.reversal == "negated":
        return f"negated; {format_option('scale', '1-7')} would reflect it"
    return f"{sum(schema.scale or (0, 1)):g} minus the value"


class _LabelParser:
    """A parser of one label column. It handles each distinct cell once, however many rows have it.

    Attributes
    ----------
    cell_counts : Counter
        The number of rows with each distinct cell.
    texts : dict of str to str
        The stripped, lowercase text of each distinct cell that is not missing. If every code has a yes/no value
        label, as in an SPSS file, that label is the text. An answer that has a number is replaced by it.
    recoded_cells : dict of str to str
        The number of each cell that the `recode` option names.
    """

    def __init__(self, table: Table, trait: str, label_column: LabelColumn) -> None:
        self.table = table
        self.trait = trait
        self.label_column = label_column
        self.column = label_column.column
        self.cell_counts = Counter(table.columns[self.column])
        self.value_labels = table.value_labels.get(self.column, {})
        texts = {cell: cell.strip().lower() for cell in self.cell_counts}
        self.texts = {cell: text for cell, text in texts.items() if text not in MISSING_VALUES}
        if all(self.value_labels.get(cell, "").lower() in BINARY_VALUES for cell in self.texts):
            self.texts = {cell: self.value_labels[cell].lower() for cell in self.texts}
        self.recoded_cells: dict[str, str] = {}
        if not label_column.categorical:
            self._number_answers()

    def _number_answers(self) -> None:
        """Replace the texts of recoded answers with their numbers, and the others too if all of them carry one."""
        self.recoded_cells = recode_cells(self.cell_counts, self.value_labels, self.label_column.recode or {})
        self.texts |= self.recoded_cells
        worded_texts = {text for text in self.texts.values() if parse_number(text) is None}
        numbers = extract_answer_numbers(worded_texts)
        if numbers.keys() == worded_texts or self.label_column.items:
            self.texts = {cell: numbers.get(text, text) for cell, text in self.texts.items()}
        # Beside worded answers, "none" is an answer too, as in none, mild and severe, and not a missing value.
        if any(parse_number(cell.strip()) is None for cell in self.recoded_cells):
            self.texts = {cell: "none" for cell in self.cell_counts if cell.strip().lower() == "none"} | self.texts

    def check_code_lists(self) -> None:
        """Raise an `InputError` if cells could list several codes, unless an option says what they are."""
        label_column = self.label_column
        if label_column.categorical or self.recoded_cells or self.trait in BIG_FIVE_NAMES:
            return
        cell_counts = {cell: self.cell_counts[cell] for cell in self.texts}
        cell = find_code_list(cell_counts, allow_decimal_commas=label_column.scale is not None)
        if cell is None:
            return
        alternative = f"{format_option('categorical', self.trait)} if each cell is one class"
        if parse_number(cell.strip()) is not None:
            alternative = f"its scale, as in {format_option('scale', f'{self.trait}=1-7')}, if the commas are decimal"
        raise self._make_error(
            cell,
            f", which could be a list of codes. Give {format_option('multi_label', self.column)} to make a yes/no "
            f"label of each code, or {alternative}.",
        )

    def parse_item_numbers(self) -> dict[str, float]:
        """Return the value of each answer to a composite's item, after checking it against the item scale."""
        texts = set(self.texts.values())
        for cell, text in self.texts.items():
            if parse_number(text) is None and not texts <= BINARY_VALUES.keys():
                raise self._make_error(
                    cell,
                    f", but the items of {self.trait} need numbers. Give each answer one, as in "
                    f"{format_option('recode', f'{cell.strip()[:60]}=1')}, or name it with {format_option('missing')}.",
                )
        scale = self.label_column.scale
        numbers = self.parse_numbers()
        for cell, value in numbers.items():
            self._check_value(cell, value, binary_word=None)
            if scale and not scale[0] <= value <= scale[1]:
                raise self._make_error(
                    cell,
                    f", outside {format_option('item_scale', f'{scale[0]:g}-{scale[1]:g}')}. Correct the value or the "
                    f"scale, or name the value with {format_option('missing')}.",
                )
        return numbers

    def is_categorical(self) -> bool:
        """Return whether the cells are class names. Raise an `InputError` for a word among numbers or yes/no values."""
        if self.label_column.categorical:
            return True
        word_cells = [
            cell for cell, text in self.texts.items() if text not in BINARY_VALUES and parse_number(text) is None
        ]
        if not word_cells:
            return False
        self._check_units(word_cells[0])
        if self._has_invalid_words(word_cells):
            raise self._make_error(
                word_cells[0],
                ". Labels are y/n, yes/no, true/false, high/low, 0/1, numbers or the names of classes. Leave the "
                f"cell empty if it is unknown, name such a value with {format_option('missing')}, give an answer a "
                f"number with {format_option('recode', 'ANSWER=NUMBER')}, or give "
                f"{format_option('categorical', self.trait)} if each value is a class.",
            )
        return True

    def parse_classes(self) -> dict[str, str]:
        """Return the class of each cell, in the most frequent spelling of that class."""
        if self.label_column.reverse or self.label_column.has_explicit_scale:
            raise OptionError(
                f"{self.table.name}: {self.column} holds classes, which have no scale and cannot be reversed. Give it "
                f"a name of its own, as in {format_option('label', f'group={self.column}')}, and no "
                f"{format_option('scale')}; or give each answer a number with "
                f"{format_option('recode', 'ANSWER=NUMBER')}."
            )
        canonical_names: dict[str, str] = {}
        classes = {}
        for cell, _ in self.cell_counts.most_common():
            if cell in self.texts or cell.strip().lower() == "none":  # a class, as in none, mild and severe
                name = " ".join(self.value_labels.get(cell, cell).split())
                name = re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)  # the code 1.0 is the code 1
                classes[cell] = canonical_names.setdefault(normalize_class_name(name), name)
        if len(canonical_names) > LIMITS["classes"]:
            raise LimitError(
                f"{self.table.name}: {self.column} has {len(canonical_names):,} different values "
                f"({format_list(canonical_names.values(), 3)}), past the limit of {LIMITS['classes']} classes. Merge "
                "the rare ones, or write the column as numbers if it is a score."
            )
        return classes

    def parse_numbers(self) -> dict[str, float]:
        """Return the value of each cell, with yes as 1 and no as 0."""
        numbers = {cell: BINARY_VALUES.get(text, parse_number(text)) or 0.0 for cell, text in self.texts.items()}
        self._check_decimal_marks()
        self._check_missing_codes(numbers)
        return numbers

    def infer_schema(self, numbers: dict[str, float]) -> TraitSchema:
        """Return the kind and scale of `numbers`, the result of `parse_numbers`, after checking each against them."""
        binary_word = next((text for text in self.texts.values() if text in BINARY_VALUES), None)
        value_count = sum(self.cell_counts[cell] for cell in numbers)
        is_certainly_binary = bool(binary_word) or value_count >= _MIN_BINARY_COUNT
        is_binary = self._is_binary(set(numbers.values()), bool(binary_word), is_certainly_binary)
        scale = None if is_binary else self.label_column.scale
        for cell, value in numbers.items():
            self._check_value(cell, value, binary_word)
            if scale and not scale[0] <= value <= scale[1]:
                if self.label_column.reverse or self.label_column.has_explicit_scale:
                    raise self._make_error(
                        cell,
                        f", outside {format_option('scale', f'{scale[0]:g}-{scale[1]:g}')}. Correct the value or "
                        f"the scale, or name the value with {format_option('missing')}.",
                    )
                scale = None  # it was given for the file's other traits
        if is_binary and numbers:
            return TraitSchema("binary", is_kind_certain=is_certainly_binary)
        return TraitSchema("continuous", scale, is_kind_certain=bool(numbers))

    def _is_binary(self, values: set[float], has_binary_word: bool, is_certain: bool) -> bool:
        """Return whether the distinct `values` mean yes and no, and are not the low end of a scale."""
        if not values <= {0, 1}:
            return False
        if self.label_column.has_explicit_scale and not has_binary_word:
            return False
        scale = self.label_column.scale
        # A few rows at the minimum of the scale must be reflected within that scale, and not within 0 and 1.
        is_scale_minimum = scale is not None and values == {scale[0]}
        return is_certain or not (self.label_column.reverse and is_scale_minimum)

    def _has_invalid_words(self, word_cells: Collection[str]) -> bool:
        """Return whether `word_cells` are errors in a numeric or yes/no column, and not class names."""
        texts = self.texts.values()
        if any(parse_number(text) is not None for text in texts):
            return True
        binary_words = [text for text in texts if text in BINARY_VALUES]
        # A Big Five column is detected without being requested, so it needs more evidence of classes: low, medium
        # and high qualify, but y and maybe do not.
        if self.trait in BIG_FIVE_NAMES and (len(texts) == 1 or set(binary_words) - {"high", "low"}):
            return True
        has_yes_and_no = len({BINARY_VALUES[word] for word in binary_words}) == 2
        word_count = sum(self.cell_counts[cell] for cell in word_cells)
        return has_yes_and_no and word_count <= _MAX_TYPO_FRACTION * self.cell_counts.total()

    def _check_units(self, example_cell: str) -> None:
        """Raise an `InputError` if all cells are numbers with the same unit, such as "3 pts" or "$20"."""
        templates = {re.sub(r"[-+]?\d+([.,]\d+)?", "0", text, count=1) for text in self.texts.values()}
        if len(self.texts) <= 2 or len(templates) > 1:
            return
        (template,) = templates
        if re.match(r"[$€£]? ?0", template):
            unit = template.replace("0", "", 1).strip()
            raise self._make_error(
                example_cell,
                f', a number with "{unit}" beside it. Write the numbers alone, or give '
                f"{format_option('categorical', self.trait)} if each value is a class.",
            )

    def _check_value(self, cell: str, value: float, binary_word: str | None) -> None:
        """Raise an `InputError` if `value` is too large, or is not 0 or 1 in a column that has a `binary_word`."""
        if binary_word and value not in (0, 1):
            raise self._make_error(
                cell, f', but other rows have "{binary_word}". Use two classes or numbers, not both.'
            )
        if abs(value) > _MAX_MAGNITUDE:
            raise self._make_error(
                cell, f", past the limit of {_MAX_MAGNITUDE:g}. Rescale it, or name it with {format_option('missing')}."
            )

    def _check_decimal_marks(self) -> None:
        """Raise an `InputError` for a number such as 1,234, unless the file or column shows that it is a fraction."""
        ambiguous_cells = [cell for cell, text in self.texts.items() if _AMBIGUOUS_NUMBER.fullmatch(text)]
        other_text = "".join(self.texts[cell] for cell in self.texts.keys() - set(ambiguous_cells))
        has_commas = "," in other_text
        has_points = "." in other_text
        is_comma_decimal = has_commas or (self.table.decimal_comma and not has_points)
        for cell in ambiguous_cells:
            if ("," in cell and not is_comma_decimal) or ("." in cell and has_commas):
                raise self._make_error(
                    cell,
                    ", which may be thousands or a fraction. Write it with no separator for thousands, "
                    "and with the decimal mark of the other rows or a point.",
                )

    def _check_missing_codes(self, numbers: dict[str, float]) -> None:
        """Raise an `InputError` for a conventional missing-value code that is far outside the other values."""
        codes = find_suspected_codes(set(numbers.values()))
        other_values = set(numbers.values()) - set(codes)
        scale = self.label_column.scale
        for cell, code in numbers.items():
            is_in_scale = scale is not None and scale[0] <= code <= scale[1]
            if code in codes and not is_in_scale and cell not in self.recoded_cells:
                missing_value = cell.strip() if parse_number(cell.strip()) is None else int(code)
                scale_option = "item_scale" if self.label_column.items else "scale"
                raise self._make_error(
                    cell,
                    f", far outside the other values ({min(other_values):g} to {max(other_values):g}). If it means "
                    f"no answer, give {format_option('missing', missing_value)}; if it is real, give a "
                    f"{format_option(scale_option)} that includes it.",
                )

    def _make_error(self, cell: str, explanation: str) -> InputError:
        """Return an error that locates the first row with `cell`. `explanation` starts with its own punctuation."""
        location = self.table.format_location(self.table.columns[self.column].index(cell))
        return InputError(f"{location}: {self.column} is {quote_value(cell.strip())}{explanation}")
