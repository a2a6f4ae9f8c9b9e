"""Join a separate label file to documents, by document or author and, where both have one, by occasion."""

import json
import re
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.labels.columns import read_labels
from hyperpersona_dgl.corpus.labels.join_key import DocumentIndex, JoinKey, select_join_key
from hyperpersona_dgl.corpus.labels.parsing import LabelColumn
from hyperpersona_dgl.corpus.missing_values import clear_missing_values
from hyperpersona_dgl.corpus.types import LabelValue, TraitSchema
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import infer_column_type
from hyperpersona_dgl.readers.column_names import normalize_name
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value

_OCCASION_NAME = re.compile(
    r"(redcap)?(wave|time|timepoint|visit|session|occasion|event|week|day|phase)(id|no|number|name)?"
)


class LabelJoinResult(NamedTuple):
    """The labels that a label file gives to documents.

    Attributes
    ----------
    labels : dict
        By trait and then by doc_id, the value and the number of its line.
    traits : dict of str to TraitSchema
        The kind and scale of each trait.
    doc_ids_by_row : list of list of str
        The documents of each row that remains in the table.
    line_numbers : list of int
        Where each of those rows is in the file.
    used_columns : set of str
        The id column and the label columns. The others are covariates.
    """

    labels: dict[str, dict[str, tuple[LabelValue, int]]]
    traits: dict[str, TraitSchema]
    doc_ids_by_row: list[list[str]]
    line_numbers: list[int]
    used_columns: set[str | None]


class _MatchedRows(NamedTuple):
    """The rows of a label file that match a document. Each list has one item per row."""

    ids: list[str]
    doc_ids: list[list[str]]
    line_numbers: list[int]


class _Occasions(NamedTuple):
    """A column, such as the wave, that both the label file and the documents have."""

    column: str  # its name in the label file
    values_by_doc_id: dict[str, str]  # normalized; empty for a document that lacks it


def join_labels(
    table: Table, columns: dict[str, LabelColumn], documents: pd.DataFrame, options: ReadOptions, salt: str
) -> LabelJoinResult:
    """Assign the labels in `table` to `documents`.

    Parameters
    ----------
    table : Table
        The label file. Rows that match no document are dropped from it, with a note.
    columns : dict of str to LabelColumn
        The column of each trait.
    documents : DataFrame
        Has the columns doc_id and author_id, and optionally row_id and meta.
    options : ReadOptions
        Supplies the id column, the author column and the missing-value codes.
    salt : str
        The store's salt, with which an email address or a name is matched to its pseudonym.

    Raises
    ------
    InputError
        If no row matches, if the ids are ambiguous, or if two rows give one document different values.
    """
    label_columns = {column for label_column in columns.values() for column in label_column.source_columns}
    key = select_join_key(table, label_columns, documents, options, salt)
    rows = _match_rows(table, key, label_columns, documents)
    clear_missing_values(table, label_columns, options.missing)
    labels = {}
    traits = {}
    for trait, parsed_labels in read_labels(table, columns).items():
        labels[trait] = _assign_values(table, key, rows, columns[trait].column, parsed_labels.values)
        traits[trait] = parsed_labels.schema
    return LabelJoinResult(labels, traits, rows.doc_ids, rows.line_numbers, {*label_columns, key.column})


def _match_rows(table: Table, key: JoinKey, label_columns: set[str], documents: pd.DataFrame) -> _MatchedRows:
    """Find the documents of each row, and drop the rows that have none from `table`."""
    doc_ids_by_row = [key.document_index.get(join_id, []) for join_id in key.ids]
    key_description = key.column
    occasions = _find_occasions(table, {*label_columns, key.column}, key.ids, documents)
    if occasions:
        doc_ids_by_row = _filter_by_occasion(table, key, occasions)
        key_description += f" and {occasions.column}"

    keep_mask = list(map(bool, doc_ids_by_row))
    _add_match_notes(table, key, key_description, keep_mask)
    table.filter_rows(keep_mask)
    line_numbers = [
        position if isinstance(position, int) else row_index for row_index, position in enumerate(table.positions)
    ]
    return _MatchedRows(list(compress(key.ids, keep_mask)), list(compress(doc_ids_by_row, keep_mask)), line_numbers)


def _add_match_notes(table: Table, key: JoinKey, key_description: str, match_mask: list[bool]) -> None:
    """Note how many ids matched, and which rows and ids did not."""
    matched_ids = set(compress(key.ids, match_mask))
    table.add_note(f"joined to {pluralize_count(len(matched_ids), key.id_kind)} by {key_description}.")
    unmatched_ids = [
        join_id or "(empty)" for join_id, is_match in zip(key.ids, match_mask, strict=True) if not is_match
    ]
    if unmatched_ids:
        row_count = pluralize_count(len(unmatched_ids), "row")
        table.add_note(f"no {key.id_kind} matches {row_count} ({format_list(unmatched_ids)}).")
    unlabeled_ids = sorted(key.document_index.keys() - matched_ids)
    if unlabeled_ids:
        table.add_note(f"no row for {pluralize_count(len(unlabeled_ids), key.id_kind)} ({format_list(unlabeled_ids)}).")


def _assign_values(
    table: Table, key: JoinKey, rows: _MatchedRows, column: str, values: list[LabelValue]
) -> dict[str, tuple[LabelValue, int]]:
    """Return each document's value of one label column, with its line number. A value overrides an empty cell."""
    labels: dict[str, tuple[LabelValue, int]] = {}
    for row_index, value in enumerate(values):
        for doc_id in rows.doc_ids[row_index]:
            previous_value, previous_line_number = labels.get(doc_id, (None, 0))
            if previous_value is None:
                labels[doc_id] = (value, rows.line_numbers[row_index])
            elif value is not None and value != previous_value:
                raise InputError(
                    f"{table.format_location(row_index)}: {key.column} {quote_value(rows.ids[row_index])} has another "
                    f"{column} in {table.position_unit} {previous_line_number}. Keep one row for each {key.id_kind}, "
                    "or give both files a column, such as wave, that tells the rows apart."
                )
    return labels


def _find_occasions(table: Table, used_columns: set[str], ids: list[str], documents: pd.DataFrame) -> _Occasions | None:
    """Return the first possible occasion column of `table` that the documents' metadata has too, or None."""
    if "meta" not in documents:
        return None
    candidates = _list_occasion_columns(table, used_columns, ids)
    if not candidates:
        return None
    metadata_by_doc_id = dict(zip(documents["doc_id"], map(json.loads, documents["meta"]), strict=True))
    fields = {field for metadata in metadata_by_doc_id.values() for field in metadata}
    fields_by_normalized_name = {normalize_name(field): field for field in fields}
    for column in candidates:
        field = fields_by_normalized_name.get(normalize_name(column))
        if field is not None:
            values = {
                doc_id: normalize_id(str(metadata.get(field) or "")) for doc_id, metadata in metadata_by_doc_id.items()
            }
            return _Occasions(column, values)
    return None


def _list_occasion_columns(table: Table, used_columns: set[str], ids: list[str]) -> list[str]:
    """Return the columns that are named like a wave, followed by others that distinguish the rows of a repeated id."""
    has_repeated_ids = len(set(ids)) < len(ids)
    named_columns = []
    other_columns = []
    for column, cells in table.columns.items():
        if column in used_columns:
            continue
        distinguishes_rows = has_repeated_ids and len(set(zip(ids, cells, strict=True))) == len(ids)
        if _OCCASION_NAME.fullmatch(normalize_name(column)):
            if distinguishes_rows or infer_column_type(cells) != "date":
                named_columns.append(column)
        elif distinguishes_rows:
            other_columns.append(column)
    return named_columns + other_columns


def _filter_by_occasion(table: Table, key: JoinKey, occasions: _Occasions) -> list[list[str]]:
    """Return the documents of each row that are from its occasion. A row with no occasion matches all of its id's."""
    indexes_by_id: dict[str, DocumentIndex] = {}
    doc_ids_by_row = []
    for join_id, occasion in zip(key.ids, map(normalize_id, table.get_labeled_cells(occasions.column)), strict=True):
        doc_ids = key.document_index.get(join_id, [])
        if join_id not in indexes_by_id:
            indexes_by_id[join_id] = defaultdict(list)
            for doc_id in doc_ids:
                indexes_by_id[join_id][occasions.values_by_doc_id[doc_id]].append(doc_id)
        if occasion:
            # Documents with no occasion match only if none has this one.
            doc_ids = indexes_by_id[join_id].get(occasion) or indexes_by_id[join_id].get("", [])
        doc_ids_by_row.append(doc_ids)
    if not any(doc_ids_by_row):
        file_values = dict.fromkeys(table.get_stripped_cells(occasions.column))
        document_values = sorted(set(occasions.values_by_doc_id.values()))
        raise InputError(
            f"{table.name}: no text is of {occasions.column} {format_list(file_values, 3)}; the texts have "
            f"{format_list(document_values, 3)}. Ingest those texts first, or, if the scores are meant for "
            "these, rename that column."
        )
    return doc_ids_by_row
