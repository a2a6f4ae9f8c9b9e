"""Apply a label file that is ingested without texts to the stored documents."""

import json
import math
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.sync.reconciler import Reconciler
from hyperpersona_dgl.sync.responses import ResponseRow
from hyperpersona_dgl.utils.formatting import format_list


class _FileCell(NamedTuple):
    """One cell of the label file. The value of an empty label is None."""

    line_number: int
    column: str
    value: float | str | None


def apply_label_file(reconciler: Reconciler, labels: pd.DataFrame, covariates: pd.DataFrame) -> None:
    """Set the labels and `meta` cells of existing documents.

    Parameters
    ----------
    reconciler : Reconciler
        Holds the existing rows, and records the changes.
    labels : DataFrame
        The columns doc_id, trait, value and line.
    covariates : DataFrame
        The columns doc_id, meta and line.

    Raises
    ------
    ConflictError
        If one cell of the file would overwrite several waves that have different values.
    """
    documents = reconciler.index.documents
    labels_by_document: dict[str, dict[str, float]] = defaultdict(dict)
    overwritten_values: dict[_FileCell, dict[ResponseRow, float | str | None]] = defaultdict(dict)
    for doc_id, trait, value, line_number in labels[["doc_id", "trait", "value", "line"]].itertuples(index=False):
        row, answer = documents[doc_id]
        labels_by_document[doc_id][trait] = value
        cell = _FileCell(line_number, trait, None if math.isnan(value) else value)
        overwritten_values[cell][row] = answer.labels.get(trait)
    for doc_id, meta_json, line_number in covariates[["doc_id", "meta", "line"]].itertuples(index=False):
        row, answer = documents[doc_id]
        meta = json.loads(meta_json)
        for column in meta.keys() & answer.meta.keys():
            overwritten_values[_FileCell(line_number, column, meta[column])][row] = answer.meta[column] or None
        answer.set_meta(answer.meta | meta)
        reconciler.modified_rows[row] = None
    for cell, values_by_row in overwritten_values.items():
        _check_overwritten_waves(cell, values_by_row)
    for doc_id, document_labels in labels_by_document.items():
        row, answer = documents[doc_id]
        reconciler.set_labels(row, answer, document_labels)


def _check_overwritten_waves(cell: _FileCell, values_by_row: dict[ResponseRow, float | str | None]) -> None:
    """Raise `ConflictError` if the rows that `cell` is joined to differ, and one of them would lose its value."""
    current_values = set(values_by_row.values())
    lost_values = current_values - {cell.value, None}
    if len(current_values) > 1 and lost_values:
        raise ConflictError(
            f"One row of the score file would overwrite {cell.column} in several waves, which now differ in it: "
            f"{format_list([row.row_id for row in values_by_row])}. To select a wave, ingest the file together with "
            "that wave's texts, as in `hp ingest wave2.csv --labels scores2.csv`, or add the column that distinguishes "
            'the waves, or name each document by the doc_id that `hp sql "from answers"` lists.'
        )
