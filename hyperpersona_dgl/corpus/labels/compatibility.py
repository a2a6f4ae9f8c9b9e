"""Check whether two sets of labels can be stored as one trait."""

import statistics
from collections.abc import Collection
from typing import NamedTuple

from hyperpersona_dgl.corpus.types import TraitSchema
from hyperpersona_dgl.utils.formatting import format_list

# Two samples on one scale overlap. A median that is this many times the other sample's maximum implies another
# scale, such as 1-100 or a sum of items beside 1-5.
_MAX_SCALE_RATIO = 2.5
_MIN_VALUES_FOR_RANGE = 3  # one or two values say nothing about their scale


class _LabelSet(NamedTuple):
    """The labels of one trait from one source."""

    schema: TraitSchema
    values: Collection[float]


def normalize_class_name(name: str) -> str:
    """Return a class name without letter case and whitespace, which do not distinguish classes."""
    return "".join(name.casefold().split())


def find_label_conflict(
    schema: TraitSchema, values: Collection[float], other_schema: TraitSchema, other_values: Collection[float]
) -> str | None:
    """Describe why two sets of labels cannot be one trait.

    Parameters
    ----------
    schema, other_schema : TraitSchema
        The kind and scale of each set.
    values, other_values : collection of float
        The numbers as they are stored, without missing values. They are empty for classes.

    Returns
    -------
    str or None
        A phrase such as "yes/no labels with scores from 1 to 5", or None if the sets are compatible.
    """
    first = _LabelSet(schema, values)
    second = _LabelSet(other_schema, other_values)
    if not _has_conflict(first, second):
        return None
    return f"{_describe_labels(first)} with {_describe_labels(second)}"


def merge_label_types(schema: TraitSchema, other_schema: TraitSchema) -> TraitSchema:
    """Return the schema of the union of two compatible sets of labels. A certain kind overrides an uncertain one."""
    if other_schema.is_kind_certain and not schema.is_kind_certain:
        schema, other_schema = other_schema, schema
    composite_schema = schema if schema.composite_items else other_schema
    return schema._replace(
        scale=schema.scale or other_schema.scale,
        composite_items=composite_schema.composite_items,
        alpha=composite_schema.alpha,
        label_group=schema.label_group or other_schema.label_group,
    )


def _has_conflict(first: _LabelSet, second: _LabelSet) -> bool:
    """Return whether two sets of labels differ in kind, direction or scale."""
    label_sets = (first, second)
    kinds = {labels.schema.kind for labels in label_sets}
    are_kinds_certain = all(labels.schema.is_kind_certain for labels in label_sets)
    if len(kinds) > 1 and (are_kinds_certain or "categorical" in kinds):
        # A column with no values has no kind, and so conflicts with nothing.
        return all(labels.schema.is_kind_certain or len(labels.values) for labels in label_sets)
    if "continuous" not in kinds or not all(len(labels.values) for labels in label_sets):
        return False
    if any(labels.schema.kind == "binary" and labels.schema.is_kind_certain for labels in label_sets):
        return False
    if (first.schema.reversal == "negated") != (second.schema.reversal == "negated"):
        return True
    return _has_item_conflict(first.schema, second.schema) or _has_scale_conflict(first, second)


def _has_item_conflict(first: TraitSchema, second: TraitSchema) -> bool:
    """Return whether two composites differ in their number of items, or reverse the same items differently."""
    if not first.composite_items or not second.composite_items:
        return False
    first_items = set(first.composite_items)
    return len(first_items) != len(second.composite_items) or any(
        (item[1:] if item.startswith("-") else f"-{item}") in first_items for item in second.composite_items
    )


def _has_scale_conflict(first: _LabelSet, second: _LabelSet) -> bool:
    """Return whether two nonempty sets of scores are on different scales, either declared or apparent."""
    label_sets = (first, second)
    scales = {labels.schema.scale for labels in label_sets if labels.schema.scale}
    if len(scales) > 1:
        return True
    if scales:
        low, high = scales.pop()
        return not all(low <= min(labels.values) and max(labels.values) <= high for labels in label_sets)
    if any(len(labels.values) < _MIN_VALUES_FOR_RANGE for labels in label_sets):
        return False
    magnitudes = [list(map(abs, labels.values)) for labels in label_sets]
    smaller, larger = sorted(magnitudes, key=max)
    return statistics.median(larger) > _MAX_SCALE_RATIO * max(smaller) > 0


def _describe_labels(labels: _LabelSet) -> str:
    """Describe the kind, range and scale of a set of labels for an error message."""
    schema = labels.schema
    if schema.kind == "binary":
        return "yes/no labels"
    if schema.kind == "categorical":
        return "categories"
    description = "negated stability scores" if schema.reversal == "negated" else "scores"
    if schema.composite_items:
        description = f"sums of {format_list(schema.composite_items, 30)}"
    if len(labels.values):
        description += f" from {min(labels.values):g} to {max(labels.values):g}"
    if schema.scale:
        description += f" on a scale of {schema.scale[0]:g}-{schema.scale[1]:g}"
    return description
