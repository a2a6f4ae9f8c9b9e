"""Merge incoming labels with the stored ones, so that each trait keeps one name, one kind and one scale."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from hyperpersona_dgl.corpus.labels.compatibility import find_label_conflict, merge_label_types, normalize_class_name
from hyperpersona_dgl.corpus.types import Corpus, TraitSchema
from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.readers.column_names import BINARY_VALUES
from hyperpersona_dgl.utils.messages import format_option

# The columns of the `_traits` table.
TRAIT_COLUMNS = ["trait", "kind", "classes", "low", "high", "reversal", "composite_items", "alpha", "label_group"]
_MIN_LABELS_FOR_BINARY = 10  # fewer zeros and ones could also be the low end of a scale
_BINARY_SCALE = (0.0, 1.0)  # stored with a trait once it is certain to be binary


class EncodedLabels(NamedTuple):
    """A corpus's labels under the store's trait names and class codes.

    Attributes
    ----------
    labels : DataFrame
        The columns doc_id, trait, value and line, as in `Corpus.labels`. The value of a class is its code.
    schemas : dict of str to TraitSchema
        The schema of each trait.
    classes : dict of str to list of str
        For each categorical trait, its stored and new classes in the order of their codes.
    """

    labels: pd.DataFrame
    schemas: dict[str, TraitSchema]
    classes: dict[str, list[str]]


def encode_labels(corpus: Corpus, stored_traits: pd.DataFrame) -> EncodedLabels:
    """Give each trait its stored name, and replace each class by its code.

    A stored class keeps its code permanently. A later source that has only some of the classes may look numeric or
    binary, and is then read as those classes. `stored_traits` has the columns `TRAIT_COLUMNS`.
    """
    trait_names = _map_to_stored_names(corpus.traits, stored_traits["trait"].tolist())
    labels = corpus.labels.assign(trait=corpus.labels["trait"].map(trait_names))
    schemas = {trait_names[trait]: schema for trait, schema in corpus.traits.items()}
    categorical_traits = stored_traits[stored_traits["kind"] == "categorical"]
    stored_classes = dict(zip(categorical_traits["trait"], map(list, categorical_traits["classes"]), strict=True))

    values = labels["value"].copy()
    classes = {}
    for group_key, trait_labels in labels.groupby(labels["trait"].astype(object)):
        trait = str(group_key)
        if schemas[trait].kind == "categorical":
            class_names = trait_labels["category"]
            classes[trait] = _extend_classes(stored_classes.get(trait, []), class_names.dropna().unique())
            codes = {normalize_class_name(name): code for code, name in enumerate(classes[trait])}
            normalized_names = class_names.map(normalize_class_name, na_action="ignore")
            values[trait_labels.index] = normalized_names.map(codes).astype(float)
        elif trait in stored_classes:
            codes_by_value = _map_values_to_codes(stored_classes[trait])
            if trait_labels["value"].dropna().isin(codes_by_value).all():
                values[trait_labels.index] = trait_labels["value"].map(codes_by_value).astype(float)
                schemas[trait] = TraitSchema("categorical")
                classes[trait] = stored_classes[trait]
    return EncodedLabels(labels.drop(columns="category").assign(value=values), schemas, classes)


def _map_to_stored_names(traits: Iterable[str], stored_names: Sequence[str]) -> dict[str, str]:
    """Map each trait to its stored name, if any: every command treats `PHQ` and `phq` as one trait."""
    names_by_lowercase = {name.lower(): name for name in stored_names}
    return {trait: trait if trait in stored_names else names_by_lowercase.get(trait.lower(), trait) for trait in traits}


def _extend_classes(stored_classes: Sequence[str], incoming_classes: Iterable[str]) -> list[str]:
    """Return `stored_classes` followed by the new classes, of which the numeric ones come first."""
    classes = {normalize_class_name(name): name for name in stored_classes}
    for name in sorted(incoming_classes, key=lambda name: (_parse_class_number(name), normalize_class_name(name))):
        classes.setdefault(normalize_class_name(name), name)
    return list(classes.values())


def _map_values_to_codes(classes: Sequence[str]) -> dict[float, int]:
    """Map the number that each class name would be parsed as to the class's code."""
    return {
        BINARY_VALUES.get(normalize_class_name(name), _parse_class_number(name)): code
        for code, name in enumerate(classes)
    }


def _parse_class_number(class_name: str) -> float:
    """Return a numeric class name as a number, and any other as infinity."""
    try:
        return float(class_name)
    except ValueError:
        return math.inf


def resolve_trait_schemas(
    incoming: EncodedLabels, stored_labels: pd.DataFrame, stored_traits: pd.DataFrame
) -> pd.DataFrame:
    """Return the `TRAIT_COLUMNS` of each incoming trait once its labels are stored.

    Only the stored labels that remain are compared, so giving all of a trait's labels again may change its scale.
    Both label tables have the columns doc_id, trait and value, with the ids that the documents have after the ingest.

    Raises
    ------
    ConflictError
        If incoming labels differ in kind or scale from stored labels that remain.
    """
    trait_records = {record["trait"]: record for record in stored_traits.to_dict("records")}
    stored_labels_by_trait = dict(list(stored_labels.groupby("trait")))
    resolved_traits = []
    for group_key, trait_labels in incoming.labels.groupby("trait"):
        trait = str(group_key)
        if trait_labels["value"].isna().all():
            continue
        schema = incoming.schemas[trait]
        if trait in stored_labels_by_trait:
            stored_trait_labels = stored_labels_by_trait[trait]
            stored_schema = _parse_stored_schema(trait_records[trait], label_count=len(stored_trait_labels))
            schema = _merge_schemas(trait, stored_schema, stored_trait_labels, schema, trait_labels)
        scale = _BINARY_SCALE if schema.kind == "binary" and schema.is_kind_certain else schema.scale
        low, high = scale or (None, None)
        provenance = (list(schema.composite_items) or None, schema.alpha, schema.label_group)
        resolved_traits.append(
            (trait, schema.kind, incoming.classes.get(trait), low, high, schema.reversal, *provenance)
        )
    return pd.DataFrame(resolved_traits, columns=TRAIT_COLUMNS, dtype=object)


def _parse_stored_schema(record: Mapping[Any, Any], label_count: int) -> TraitSchema:
    """Return the schema in a row of the `_traits` table."""
    scale = (record["low"], record["high"]) if pd.notna(record["low"]) else None
    if record["kind"] == "binary":
        is_kind_certain = scale is not None or label_count >= _MIN_LABELS_FOR_BINARY
        return TraitSchema("binary", None, record["reversal"], is_kind_certain, label_group=record["label_group"])
    items = tuple(record["composite_items"] or ())
    return TraitSchema(record["kind"], scale, record["reversal"], composite_items=items, alpha=record["alpha"])


def _merge_schemas(
    trait: str,
    stored_schema: TraitSchema,
    stored_labels: pd.DataFrame,
    incoming_schema: TraitSchema,
    incoming_labels: pd.DataFrame,
) -> TraitSchema:
    """Return the schema of a trait that has both stored and incoming labels."""
    is_overwritten = stored_labels["doc_id"].isin(incoming_labels["doc_id"])
    remaining_values = stored_labels["value"][~is_overwritten].tolist()
    stored_values = remaining_values or stored_labels["value"].tolist()
    incoming_values = incoming_labels["value"].dropna().tolist()
    conflict = find_label_conflict(stored_schema, stored_values, incoming_schema, incoming_values)
    if conflict and remaining_values:
        remedy = _describe_remedy(trait, stored_schema, incoming_schema)
        raise ConflictError(f"Trait {trait} would mix the stored {conflict}. {remedy}")
    if conflict or (not remaining_values and stored_schema.reversal != incoming_schema.reversal):
        return incoming_schema
    schema = merge_label_types(stored_schema, incoming_schema)
    # The items are not stored, so alpha cannot be pooled. It is that of the larger part of the labels.
    if not remaining_values or (incoming_schema.alpha is not None and len(incoming_values) >= len(remaining_values)):
        return schema._replace(composite_items=incoming_schema.composite_items, alpha=incoming_schema.alpha)
    return schema


def _describe_remedy(trait: str, stored: TraitSchema, incoming: TraitSchema) -> str:
    """Return advice for incoming labels that conflict with the stored ones."""
    rename = f"give the new labels a name of their own, as in {format_option('label', f'{trait}2=COLUMN')}"
    if stored.kind == "categorical":
        return f"If they are more classes, give {format_option('categorical', trait)}; otherwise {rename}."
    if stored.kind != incoming.kind:
        return f"To change its kind, give all of its labels again; otherwise {rename}."
    if stored.reversal == "reflected" and incoming.reversal == "negated" and stored.scale:
        low, high = stored.scale
        return f"Give {format_option('scale', f'{low:g}-{high:g}')} as before, or {rename}."
    if stored.reversal == "negated" and incoming.reversal == "reflected":
        return f"Omit {format_option('scale')} as before, or ingest all the files in one command with it, or {rename}."
    return (
        f"If they are on one scale, state it with {format_option('scale')}. To change the scale, give all of the "
        f"trait's labels again in one command. Otherwise {rename}."
    )
