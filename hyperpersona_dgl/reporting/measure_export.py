"""Build the wide table of `export measures`: a column for each measure, the labels and the ingested columns."""

import pandas as pd

from hyperpersona_dgl.analysis.measure_table import warn_about_texts
from hyperpersona_dgl.datasets.cases import AggregationLevel
from hyperpersona_dgl.inference.measure_selection import ALL_MEASURES, read_stored_measures, resolve_measures
from hyperpersona_dgl.inference.measures import score_stored_documents
from hyperpersona_dgl.options.common import Names
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.store import Store


def build_measure_export(store: Store, names: Names, level: AggregationLevel) -> pd.DataFrame:
    """Return a row for each document, row or author, with the mean of its documents' out-of-sample scores.

    Without `names`, the measures are the stored ones, or all shipped ones if none is stored.
    """
    if names:
        measures = resolve_measures(store, names)
    else:
        measures = read_stored_measures(store) or resolve_measures(store, ALL_MEASURES)
    catalog, metadata = documents.read_catalog_and_metadata(store)
    scores = score_stored_documents(store, measures, catalog)
    warn_about_texts(scores)

    group_ids = catalog[f"{level}_id"]
    by_case = catalog.groupby(group_ids, sort=False)
    table = by_case["n_words"].sum().to_frame()
    if level != "doc":
        table.insert(0, "n_documents", by_case.size())
    if level != "author":
        table.insert(0, "author_id", by_case["author_id"].first())
    first_notes = scores.notes.bfill(axis=1).iloc[:, 0].set_axis(catalog.index)
    table["note"] = first_notes.groupby(group_ids).first()
    mean_scores = scores.out_of_sample_scores.set_axis(catalog.index).groupby(group_ids).mean()
    table = _join_columns(table, mean_scores, "_measure")

    labels = read_label_table(store).reindex(catalog["doc_id"]).set_axis(catalog.index).add_suffix("_observed")
    for ingested in (labels, metadata.mask(metadata == "")):
        by_group = ingested.groupby(group_ids, sort=False)
        shared_values = by_group.first().where(by_group.nunique() <= 1)  # empty where a group's documents differ
        table = _join_columns(table, shared_values, "_observed")
    return table.reset_index()


def _join_columns(table: pd.DataFrame, columns: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """Join `columns` to `table`, appending `suffix` to a name until it is unused in any letter case."""
    used_names = {str(name).lower() for name in (table.index.name, *table.columns)}
    unique_names = []
    for column in columns:
        name = str(column)
        while name.lower() in used_names:
            name += suffix
        used_names.add(name.lower())
        unique_names.append(name)
    return table.join(columns.set_axis(unique_names, axis=1))
