"""Collect the documents and labels of a command's sources into one corpus with unique ids."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from operator import attrgetter

import numpy as np
import pandas as pd

from hyperpersona_dgl.corpus.document_ids import find_unused_id, hash_text
from hyperpersona_dgl.corpus.labels.compatibility import find_label_conflict, merge_label_types, normalize_class_name
from hyperpersona_dgl.corpus.labels.join import LabelJoinResult
from hyperpersona_dgl.corpus.labels.multi_label import map_codes_to_traits
from hyperpersona_dgl.corpus.types import (
    NO_LABEL_FILE_LINE,
    Corpus,
    Document,
    LabelValue,
    TraitSchema,
    build_document_frame,
    to_json,
)
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.limits import check_limit
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

type _LabelCell = tuple[LabelValue, int]  # a value and its line number


class CorpusBuilder:
    """Accumulates tables of texts and label files.

    Parameters
    ----------
    drop_duplicates : bool
        Skip a document whose id and text were already added. Otherwise it is added again, under a suffixed id.

    Attributes
    ----------
    documents : dict of str to Document
        The documents added so far, by doc_id.
    has_joined_covariates : bool
        Whether a label file added a column other than labels to any document.
    """

    def __init__(self, *, drop_duplicates: bool) -> None:
        self.documents: dict[str, Document] = {}
        self.has_joined_covariates = False
        self._drop_duplicates = drop_duplicates
        self._labels: dict[str, dict[str, _LabelCell]] = {}  # by trait and doc_id
        self._schemas: dict[str, TraitSchema] = {}
        self._class_names: dict[str, dict[str, str]] = {}  # by trait and normalized name: the first spelling
        self._covariate_records: list[tuple[str, str, int]] = []

    def add_table(
        self,
        table: Table,
        documents_by_row: Sequence[Sequence[Document]],
        labels: Mapping[str, tuple[Sequence[LabelValue], TraitSchema]],
    ) -> None:
        """Add the documents of each row of `table`. `labels` has each trait's value in each row, and its schema."""
        documents = list(chain.from_iterable(documents_by_row))
        row_indices = [row_index for row_index, row in enumerate(documents_by_row) for _ in row]
        _check_zero_bytes(table, documents, row_indices)
        row_indices_by_id = dict(zip(map(attrgetter("doc_id"), documents), row_indices, strict=True))
        if len(row_indices_by_id) == len(documents) and self.documents.keys().isdisjoint(row_indices_by_id):
            self.documents.update(zip(row_indices_by_id, documents, strict=True))
        else:
            row_indices_by_id = self._add_with_id_collisions(table, documents, row_indices)
        for trait, (values, schema) in labels.items():
            cells = zip(map(values.__getitem__, row_indices_by_id.values()), repeat(NO_LABEL_FILE_LINE))
            self._add_labels(table, trait, schema, dict(zip(row_indices_by_id, cells, strict=True)))

    def _add_with_id_collisions(
        self, table: Table, documents: list[Document], row_indices: list[int]
    ) -> dict[str, int]:
        """Add `documents`, with a suffix on each id that is in use, and return the row index of each by its new id."""
        row_indices_by_id = {}
        duplicate_ids = []
        for document, row_index in zip(documents, row_indices, strict=True):
            earlier_document = self.documents.get(document.doc_id)
            if self._drop_duplicates and earlier_document and earlier_document.text == document.text:
                duplicate_ids.append(document.doc_id)
                continue
            doc_id = find_unused_id(document.doc_id, hash_text(document.text), self.documents)
            self.documents[doc_id] = document._replace(doc_id=doc_id)
            row_indices_by_id[doc_id] = row_index
        if duplicate_ids:
            duplicate_count = pluralize_count(len(duplicate_ids), "document")
            table.add_note(f"{duplicate_count} came in an earlier source too ({format_list(duplicate_ids)}).")
        return row_indices_by_id

    def add_label_file(self, table: Table, join: LabelJoinResult, covariate_rows: Iterable[dict[str, str]]) -> None:
        """Add a label file's labels and covariates.

        A covariate is added to a document only if all the rows joined to it agree on the value. It does not replace a
        column of a document from the same command.
        """
        for trait, cells in join.labels.items():
            self._add_labels(table, trait, join.traits[trait], cells)
        meta_by_document: dict[str, dict[str, str]] = {}
        first_line_numbers: dict[str, int] = {}
        for doc_ids, line_number, row_meta in zip(join.doc_ids_by_row, join.line_numbers, covariate_rows, strict=True):
            for doc_id in doc_ids:
                earlier_meta = meta_by_document.get(doc_id, row_meta)
                meta_by_document[doc_id] = {name: cell for name, cell in earlier_meta.items() if row_meta[name] == cell}
                first_line_numbers.setdefault(doc_id, line_number)
        for doc_id, meta in meta_by_document.items():
            if meta:
                self._add_covariates(doc_id, meta, first_line_numbers[doc_id])

    def _add_covariates(self, doc_id: str, meta: dict[str, str], line_number: int) -> None:
        self.has_joined_covariates = True
        if document := self.documents.get(doc_id):
            self.documents[doc_id] = document._replace(meta=to_json(meta | json.loads(document.meta)))
        else:
            self._covariate_records.append((doc_id, to_json(meta), line_number))

    def _add_labels(self, table: Table, trait: str, schema: TraitSchema, cells: Mapping[str, _LabelCell]) -> None:
        """Set one trait's label for each doc_id in `cells`. An empty cell keeps the value from an earlier source."""
        self._schemas[trait] = self._merge_schema(table, trait, schema, cells)
        trait_labels = self._labels.setdefault(trait, {})
        class_names = self._class_names.setdefault(trait, {})
        if not trait_labels and schema.kind != "categorical":
            trait_labels.update(cells)
            return
        for doc_id, (value, line_number) in cells.items():
            if isinstance(value, str):
                trait_labels[doc_id] = (class_names.setdefault(normalize_class_name(value), value), line_number)
            elif value is not None or doc_id not in trait_labels:
                trait_labels[doc_id] = (value, line_number)
        check_limit(len(class_names), "classes", f"Trait {trait}")

    def _merge_schema(
        self, table: Table, trait: str, schema: TraitSchema, cells: Mapping[str, _LabelCell]
    ) -> TraitSchema:
        """Return the trait's schema once `cells` are added. Raise `InputError` if they conflict with earlier labels."""
        if trait not in self._labels:
            return schema
        overwritten_ids = {doc_id for doc_id, (value, _) in cells.items() if value is not None}
        earlier_values = [value for doc_id, (value, _) in self._labels[trait].items() if doc_id not in overwritten_ids]
        if all(value is None for value in earlier_values):
            return schema
        earlier_numbers = _select_numbers(earlier_values)
        new_numbers = _select_numbers(value for value, _ in cells.values())
        if conflict := find_label_conflict(self._schemas[trait], earlier_numbers, schema, new_numbers):
            raise InputError(
                f"{table.name}: trait {trait} would mix {conflict}. Put the sources on one scale (and state it, as in "
                f"{format_option('scale', f'{trait}=1-7')}), give {format_option('categorical', trait)} if all are "
                f"classes, or ingest one under a name of its own, as in {format_option('label', f'{trait}2=COLUMN')}."
            )
        return merge_label_types(self._schemas[trait], schema)

    def expand_label_groups(self, stored_groups: Mapping[str, str]) -> None:
        """Replace each multi-label column with a binary trait for each of its codes, including the stored codes.

        `stored_groups` has the `label_group` of each stored trait that has one. A text that is not coded gets no
        label, and so keeps those that are stored.
        """
        for group in [trait for trait, schema in self._schemas.items() if schema.label_group]:
            schema = self._schemas.pop(group)
            cells = self._labels.pop(group)
            coded_cells = {
                doc_id: (codes, line) for doc_id, (codes, line) in cells.items() if isinstance(codes, frozenset)
            }
            stored_traits = [trait for trait, name in stored_groups.items() if name.lower() == group.lower()]
            if stored_traits:
                schema = schema._replace(label_group=stored_groups[stored_traits[0]])
            all_codes = {code for codes, _ in coded_cells.values() for code in codes}
            codes_by_trait = map_codes_to_traits(str(schema.label_group), all_codes, stored_traits)
            if not codes_by_trait or not coded_cells:
                raise InputError(f"{group} ({format_option('multi_label')}) has no code in any row.")
            for trait, spellings in codes_by_trait.items():
                if trait in self._labels:
                    raise InputError(f"{trait} is both a label and a code of {group}. Give one of them another name.")
                self._schemas[trait] = schema
                self._labels[trait] = {
                    doc_id: (float(not spellings.isdisjoint(codes)), line)
                    for doc_id, (codes, line) in coded_cells.items()
                }

    def build(self, notes: list[str]) -> Corpus:
        """Return everything that was added."""
        covariates = pd.DataFrame(self._covariate_records, columns=["doc_id", "meta", "line"], dtype=object)
        return Corpus(
            documents=build_document_frame(self.documents.values()),
            labels=self._build_label_frame(),
            notes=notes,
            traits=self._schemas,
            covariates=covariates.astype({"line": int}),
        )

    def _build_label_frame(self) -> pd.DataFrame:
        cells = [cell for trait_labels in self._labels.values() for cell in trait_labels.values()]
        doc_ids = list(chain.from_iterable(self._labels.values()))
        traits = [trait for trait, trait_labels in self._labels.items() for _ in trait_labels]
        columns = {
            "doc_id": np.array(doc_ids, dtype=object),
            "trait": np.array(traits, dtype=object),
            "value": np.array([value if isinstance(value, float) else math.nan for value, _ in cells], dtype=float),
            "category": np.array([value if isinstance(value, str) else None for value, _ in cells], dtype=object),
            "line": np.array([line_number for _, line_number in cells], dtype=int),
        }
        return pd.DataFrame(columns)


def _check_zero_bytes(table: Table, documents: list[Document], row_indices: list[int]) -> None:
    """Raise an `InputError` if an id or an author holds a zero byte, at which pandas would truncate it."""
    for field in ("doc_id", "author_id"):
        identifiers = list(map(attrgetter(field), documents))
        if "\0" in "".join(identifiers):
            index = next(index for index, identifier in enumerate(identifiers) if "\0" in identifier)
            location = table.format_location(row_indices[index])
            raise InputError(f"{location}: the id or the author holds a zero byte. Remove it.")


def _select_numbers(values: Iterable[LabelValue]) -> list[float]:
    return [value for value in values if isinstance(value, float)]
