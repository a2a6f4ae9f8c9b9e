"""What `delete` and `ingest --replace` share: finding and naming whatever else holds a removed text."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.storage import copy, documents, erase, features, inherited_records, runs, user_tables
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.sync.responses import is_distinctive
from hyperpersona_dgl.utils.formatting import pluralize_count

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AffectedModels:
    """The runs that used removed documents, and the keys of the inherited training records that have them."""

    runs: list[runs.Run]
    inherited_keys: set[str]


def find_affected_models(store: Store, removed: pd.DataFrame, author_ids: Sequence[str] = ()) -> AffectedModels:
    """Find what used these documents (doc_id, author_id, text), or learned from any of the authors."""
    stored_runs = runs.read_runs(store)
    run_ids = erase.find_runs_with_documents(store, removed["doc_id"])
    inherited_keys: set[str] = set()
    has_records = any(run.kind == "train" for run in stored_runs) or inherited_records.read_records(store)
    if (len(removed) or author_ids) and has_records:
        from hyperpersona_dgl.inference.training_record import find_records_of  # slow to import

        trained_ids, inherited_keys = find_records_of(store, removed, author_ids, IdForms(store.read_settings().salt))
        run_ids |= trained_ids
    return AffectedModels([run for run in stored_runs if run.run_id in run_ids], inherited_keys)


def select_identifying_texts(catalog: pd.DataFrame, texts_by_id: Mapping[str, str]) -> dict[str, str]:
    """Return those of the removed `texts_by_id` that are distinctive, and that no other document in `catalog` has."""
    is_removed = catalog["doc_id"].isin(texts_by_id)
    is_unshared = is_removed & ~catalog["text_hash"].isin(catalog["text_hash"][~is_removed])
    return {
        doc_id: texts_by_id[doc_id] for doc_id in catalog["doc_id"][is_unshared] if is_distinctive(texts_by_id[doc_id])
    }


def begin_replacement(store: Store, new_texts_by_id: Mapping[str, str]) -> None:
    """Remove what was derived from the stored texts of these documents, before the texts themselves are replaced."""
    catalog = documents.read_catalog(store)
    old_texts_by_id = documents.read_texts_by_id(store, list(new_texts_by_id))
    replaced = catalog[catalog["doc_id"].isin(old_texts_by_id)]
    affected_models = find_affected_models(store, replaced.assign(text=replaced["doc_id"].map(old_texts_by_id)))
    identifying_texts = select_identifying_texts(catalog, old_texts_by_id)
    has_topics = bool(features.read_definitions(store, "topics"))
    with store.open(write=True) as session:
        new_texts = {old_text: new_texts_by_id[doc_id] for doc_id, old_text in identifying_texts.items()}
        cell_counts = user_tables.replace_cells(session, new_texts)
        erase.delete_derived_data(session, affected_models.inherited_keys)
    for table_name, cell_count in cell_counts.items():
        logger.info(f"Replaced the text in {pluralize_count(cell_count, 'cell')} of your table {table_name}.")
    log_remains(store, affected_models.runs, old_texts_by_id.values(), "replaced", had_topics=has_topics)


def log_remains(
    store: Store, affected_runs: Sequence[runs.Run], texts: Collection[str], participle: str, *, had_topics: bool
) -> None:
    """Name the runs and the other stores that still hold the `texts`, which were "deleted" or "replaced"."""
    if affected_runs:
        message = (
            f"Runs trained on the {participle} text: {format_run_ids(affected_runs)}. "
            "Their weights and metrics still reflect it"
        )
        runs_with_words = [run for run in affected_runs if run.config.get("holds_words")]
        if runs_with_words:
            message += f", and participants' own words are stored in run {format_run_ids(runs_with_words)}"
        run_flags = " ".join(f"--run {run.run_id}" for run in affected_runs)
        logger.warning(f"{message}. Remove them with `hp delete {run_flags}`, and train again.")
    if had_topics:
        logger.warning(f"The topics were found with the {participle} text, and were removed. Run `hp topics` again.")
    for path, description in copy.find_copies_with_texts(store, texts).items():
        logger.warning(f"{path} is linked to this store by `hp reencode`, and {description}.")


def format_run_ids(stored_runs: Sequence[runs.Run]) -> str:
    """Join the runs' ids with commas."""
    return ", ".join(str(run.run_id) for run in stored_runs)
