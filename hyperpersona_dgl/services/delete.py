"""The `delete` command: remove documents, authors or runs, as when a participant withdraws."""

import logging
from dataclasses import dataclass, replace

import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.document_ids import hash_normalized_text
from hyperpersona_dgl.exceptions import HyperPersonaError, OptionError
from hyperpersona_dgl.options.store import DeleteOptions
from hyperpersona_dgl.services.removal import (
    find_affected_models,
    format_run_ids,
    log_remains,
    select_identifying_texts,
)
from hyperpersona_dgl.storage import documents, features, runs
from hyperpersona_dgl.storage.erase import Erasure, apply_erasure, has_author_rows
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.sync.responses import TEXT_PREFIX_LENGTH, Answer, ResponseRow, build_stored_rows, is_distinctive
from hyperpersona_dgl.sync.tombstones import TombstoneSet, is_anonymous_withdrawal
from hyperpersona_dgl.sync.user_keys import find_removed_user_keys
from hyperpersona_dgl.sync.withdrawn_texts import fingerprint_withdrawn_texts
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list

logger = logging.getLogger(__name__)

# Every stored row of the affected authors, with the answers that are deleted from it, which may be none.
type DeletedAnswers = dict[ResponseRow, list[Answer]]


@dataclass(frozen=True)
class _Selection:
    """The stored data that a request names.

    Attributes
    ----------
    catalog : DataFrame
        All documents, as `read_sync_catalog` returns them.
    author_ids : list of str
        The withdrawing authors, under the ids that the store has for them.
    run_ids : list of int
        The runs to delete.
    is_withdrawn, is_deleted : Series of bool
        Whether each document is by a withdrawing author, and whether it is deleted for any reason.
    """

    catalog: pd.DataFrame
    author_ids: list[str]
    run_ids: list[int]
    is_withdrawn: pd.Series
    is_deleted: pd.Series

    @property
    def deleted_documents(self) -> pd.DataFrame:
        return self.catalog[self.is_deleted]


def delete_from_store(store: Store, options: DeleteOptions) -> pd.DataFrame:
    """Delete permanently, and return the counts and the remaining runs that used the deleted text."""
    if not any(map(ensure_list, (options.doc, options.author, options.run))):
        raise OptionError(
            f"Give a document's id, {format_option('author', 'ID')} or {format_option('run', 'ID')} to delete."
        )
    salt = store.read_settings().salt
    with store.acquire_write_lock("delete"):
        tombstones = TombstoneSet(documents.read_tombstones(store), salt)
        selection = _resolve_selection(store, options, tombstones)
        if options.confirm and not options.confirm(_format_confirmation(selection)):
            raise HyperPersonaError("Nothing was deleted.")

        deleted_documents = selection.deleted_documents
        texts_by_id = documents.read_texts_by_id(store, deleted_documents["doc_id"].tolist())
        deleted_documents = deleted_documents.assign(text=list(map(texts_by_id.get, deleted_documents["doc_id"])))
        affected_models = find_affected_models(store, deleted_documents, selection.author_ids)
        outdated_runs = [run for run in affected_models.runs if run.run_id not in selection.run_ids]
        had_topics = bool(texts_by_id and features.read_definitions(store, "topics"))
        erasure = replace(
            _plan_erasure(store, selection, texts_by_id, tombstones),
            outdated_run_ids=[run.run_id for run in outdated_runs],
            inherited_record_keys=affected_models.inherited_keys,
        )
        for table_name, row_count in apply_erasure(store, erasure).items():
            logger.info(f"Removed {pluralize_count(row_count, 'row')} from your table {table_name}.")
    log_remains(store, outdated_runs, texts_by_id.values(), "deleted", had_topics=had_topics)
    counts = {"documents": len(deleted_documents), "runs": len(selection.run_ids)}
    return pd.DataFrame([{**counts, "trained_on_them": format_run_ids(outdated_runs)}])


def _resolve_selection(store: Store, options: DeleteOptions, tombstones: TombstoneSet) -> _Selection:
    """Find what the options name, and raise `OptionError` for anything that the store does not have."""
    catalog = documents.read_sync_catalog(store, TEXT_PREFIX_LENGTH)
    doc_ids = [str(doc_id) for doc_id in ensure_list(options.doc)]
    unknown_doc_ids = set(doc_ids) - set(catalog["doc_id"])
    if unknown_doc_ids:
        raise OptionError(f'The store has no document "{min(unknown_doc_ids)}". Nothing was deleted.')
    spellings_by_key: dict[str, list[str]] = {}
    for author_id in catalog["author_id"].unique():
        spellings_by_key.setdefault(normalize_id(author_id), []).append(author_id)
    author_ids = [
        _resolve_author_id(store, str(author), spellings_by_key, tombstones) for author in ensure_list(options.author)
    ]
    run_ids = sorted({runs.read_run(store, run_id).run_id for run_id in ensure_list(options.run)})
    withdrawn_forms = [form for author_id in author_ids for form in tombstones.id_forms.list_forms(author_id)]
    is_withdrawn = catalog["author_id"].isin(withdrawn_forms)
    return _Selection(catalog, author_ids, run_ids, is_withdrawn, is_withdrawn | catalog["doc_id"].isin(doc_ids))


def _resolve_author_id(
    store: Store, author: str, spellings_by_key: dict[str, list[str]], tombstones: TombstoneSet
) -> str:
    """Return the id or pseudonym that the store has for `author`, who may withdraw after their texts are deleted."""
    forms = tombstones.id_forms.list_forms(author)
    for author_id in forms:
        spellings = spellings_by_key.get(normalize_id(author_id), [])
        if not tombstones.find_case_sensitive_keys(spellings):
            if spellings:
                return spellings[0]
            continue
        if author_id not in spellings:
            raise OptionError(
                f'The store has no author spelled "{author}", and keeps the spellings of this id apart: '
                f"{format_list(spellings)}. Give the exact id. Nothing was deleted."
            )
        if other_spellings := [spelling for spelling in spellings if spelling != author_id]:
            logger.warning(f'The store has {format_list(other_spellings)} as another author than "{author_id}".')
        return author_id
    no_documents = pd.DataFrame(columns=["doc_id", "author_id", "text"])
    for author_id in forms:
        if has_author_rows(store, author_id):
            return author_id
    if tombstones.has_deletion_by(author) or find_affected_models(store, no_documents, [author]).runs:
        return author
    raise OptionError(f'The store has no author "{author}". Nothing was deleted.')


def _format_confirmation(selection: _Selection) -> str:
    deleted_documents = selection.deleted_documents
    author_ids = list(dict.fromkeys(deleted_documents["author_id"])) or selection.author_ids
    parts = []
    if author_ids:
        document_count = pluralize_count(len(deleted_documents), "document")
        parts.append(f"{document_count} by {pluralize_count(len(author_ids), 'author')} ({format_list(author_ids)})")
    parts += [f"run {run_id}" for run_id in selection.run_ids]
    return f"Delete {' and '.join(parts)} for good?"


def _plan_erasure(
    store: Store, selection: _Selection, texts_by_id: dict[str, str], tombstones: TombstoneSet
) -> Erasure:
    """Work out everything that is deleted with the selected documents, whose full texts are `texts_by_id`."""
    catalog = selection.catalog
    authors = catalog["author_id"]
    deleted_answers: DeletedAnswers = {}
    for row in build_stored_rows(catalog[authors.isin(authors[selection.is_deleted])], pd.DataFrame()):
        deleted_answers[row] = [answer for answer in row.answers if answer.doc_id in texts_by_id]
        for answer in deleted_answers[row]:
            answer.text = texts_by_id[answer.doc_id]  # the catalog has only a prefix
    removed_author_ids = {form for author in selection.author_ids for form in tombstones.id_forms.list_forms(author)}
    removed_author_ids |= set(authors) - set(authors[~selection.is_deleted])
    identifying_texts = select_identifying_texts(catalog, texts_by_id).values()
    new_tombstones = _build_tombstones(selection, deleted_answers, tombstones)
    return Erasure(
        doc_ids=texts_by_id.keys(),
        author_ids=removed_author_ids,
        run_ids=selection.run_ids,
        redacted_metadata=_redact_metadata(deleted_answers),
        tombstones=[*new_tombstones, *_fingerprint_withdrawals(store, selection, deleted_answers)],
        user_keys=find_removed_user_keys(store, catalog, texts_by_id.keys(), removed_author_ids, identifying_texts),
    )


def _build_tombstones(selection: _Selection, deleted_answers: DeletedAnswers, tombstones: TombstoneSet) -> list[int]:
    """Return the digests that keep the deleted authors and texts out of later ingests."""
    remaining_keys = set(map(normalize_id, selection.catalog["author_id"][~selection.is_withdrawn].unique()))
    digests = []
    for author_id in selection.author_ids:
        is_shared = normalize_id(author_id) in remaining_keys or tombstones.find_case_sensitive_keys([author_id])
        digests += tombstones.hash_exact_author(author_id) if is_shared else [tombstones.hash_author(author_id)]
    withdrawn_author_ids = set(selection.catalog["author_id"][selection.is_withdrawn])
    for row, answers in deleted_answers.items():
        if answers:
            digests += tombstones.hash_deleted_answers(
                row, answers, is_withdrawal=row.author_id in withdrawn_author_ids
            )
    return digests


def _fingerprint_withdrawals(store: Store, selection: _Selection, deleted_answers: DeletedAnswers) -> set[int]:
    """Return the digests that keep near-duplicates of withdrawn texts out, and name those that are already stored."""
    withdrawn_doc_ids = set(selection.catalog["doc_id"][selection.is_withdrawn])
    for row, answers in deleted_answers.items():
        if is_anonymous_withdrawal(row, answers):
            withdrawn_doc_ids.update(answer.doc_id for answer in answers)
    if not withdrawn_doc_ids:
        return set()
    catalog = documents.read_catalog(store, "text")
    is_withdrawn = catalog["doc_id"].isin(withdrawn_doc_ids).to_numpy()
    digests, near_duplicate_ids = fingerprint_withdrawn_texts(catalog, is_withdrawn, store.read_settings().salt)
    if remaining_ids := sorted(set(near_duplicate_ids) - set(selection.deleted_documents["doc_id"])):
        logger.warning(
            f"Other documents are near-duplicates of a withdrawn text, and stay: {format_list(remaining_ids)}. "
            "If they are by the same person, delete them too."
        )
    return digests


def _redact_metadata(deleted_answers: DeletedAnswers) -> dict[str, str]:
    """Return the new `meta`, by doc_id, of the remaining documents that hold a deleted text in another column.

    That happens when two columns of one file were ingested one at a time, as two waves.
    """
    # A distinctive text is redacted from any column (None), and a short one only from its own.
    deleted_cells = {
        (row.author_id, None if is_distinctive(answer.text) else answer.question, answer.normalized_text_hash)
        for row, answers in deleted_answers.items()
        for answer in answers
    }

    def is_deleted_cell(author_id: str, column: str, cell: str) -> bool:
        cell_hash = hash_normalized_text(cell)
        return (author_id, None, cell_hash) in deleted_cells or (author_id, column, cell_hash) in deleted_cells

    redacted_metadata = {}
    for row, answers in deleted_answers.items():
        for answer in row.answers:
            if answer in answers:
                continue
            meta = {name: cell for name, cell in answer.meta.items() if not is_deleted_cell(row.author_id, name, cell)}
            if meta != answer.meta:
                answer.set_meta(meta)
                redacted_metadata[answer.doc_id] = answer.meta_json
    return redacted_metadata
