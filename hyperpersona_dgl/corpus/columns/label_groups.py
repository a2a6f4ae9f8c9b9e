"""Test whether a label is constant within the values of a column, as a person's score is within their rows."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from hyperpersona_dgl.readers.cell_types import is_contiguous
from hyperpersona_dgl.readers.column_names import MISSING_VALUES, parse_number
from hyperpersona_dgl.readers.table import Cells

_MIN_KAPPA = 0.9  # agreement beyond chance; below 1, so that a few typing errors do not hide a column of writers
_MAX_CHANCE_PROBABILITY = 0.001  # each pair of a column and a label is one test, and a survey has hundreds
_SAMPLE_ROW_COUNT = 20_000  # bounds the work for each pair


def has_constant_label(cells: Cells, labels: Cells) -> bool:
    """Return whether rows with the same cell have the same label, and the cell is not just a recoding of the label."""
    rows = zip(cells[:_SAMPLE_ROW_COUNT], labels, strict=False)
    pairs = [(cell, label) for cell, label in rows if cell and label.strip().lower() not in MISSING_VALUES]
    labels_by_value = dict(pairs)
    repeat_count = len(pairs) - len(labels_by_value)
    if not repeat_count:
        return False
    agreement = 1 - sum(labels_by_value[cell] != label for cell, label in pairs) / repeat_count
    label_counts = Counter(label for _, label in pairs)
    chance = sum(count**2 for count in label_counts.values()) / len(pairs) ** 2
    if chance**repeat_count > _MAX_CHANCE_PROBABILITY or agreement - chance < _MIN_KAPPA * (1 - chance):
        return False
    return not _is_recoding([cell for cell, _ in pairs], labels_by_value)


def _is_recoding(cells: Cells, labels_by_value: Mapping[str, str]) -> bool:
    """Return whether the label is a name, a code or a band of the values, as a diagnosis is of a total score."""
    is_one_to_one = len(set(labels_by_value.values())) == len(labels_by_value)
    has_numeric_labels = all(parse_number(label) is not None for label in labels_by_value.values())
    if not all(map(str.isdigit, labels_by_value)):
        return is_one_to_one and not any((parse_number(label) or 0) % 1 for label in labels_by_value.values())
    ordered_labels = [
        labels_by_value[value] for value in sorted(labels_by_value, key=lambda value: (len(value), value))
    ]
    if is_one_to_one:
        return not has_numeric_labels or _is_monotonic(ordered_labels)
    # Patients are often numbered before controls, but then each has their rows together, or equally many.
    has_person_layout = is_contiguous(cells) or len(set(Counter(cells).values())) == 1
    return is_contiguous(ordered_labels) and not has_person_layout


def _is_monotonic(labels: Cells) -> bool:
    numbers = [parse_number(label) or 0 for label in labels]
    return len({number < next_number for number, next_number in pairwise(numbers)}) == 1
