"""Compare sources with the store, encode the new texts, and commit them one batch at a time."""

import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.levels import NODE_LEVELS, resolve_levels
from hyperpersona_dgl.corpus.columns.pseudonyms import AuthorIdResolver
from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.exceptions import HyperPersonaError, InputError, OptionError
from hyperpersona_dgl.features.persistence import backfill_features
from hyperpersona_dgl.inference.stored_measures import backfill_shipped_measures
from hyperpersona_dgl.options.store import EncoderOptions, IngestOptions
from hyperpersona_dgl.parallel.executor import WorkerPool
from hyperpersona_dgl.reporting.ingest_preview import format_preview
from hyperpersona_dgl.services.removal import begin_replacement
from hyperpersona_dgl.storage import changes, documents, settings
from hyperpersona_dgl.storage.erase import Erasure, apply_erasure
from hyperpersona_dgl.storage.labels import find_predicted_traits
from hyperpersona_dgl.storage.store import Store, generate_salt
from hyperpersona_dgl.storage.summary import describe_outdated_runs
from hyperpersona_dgl.sync.plan import IngestPlan, StoreSnapshot, plan_ingest
from hyperpersona_dgl.sync.responses import TEXT_PREFIX_LENGTH
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list

if TYPE_CHECKING:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

logger = logging.getLogger(__name__)

# A dry run times a sample of the texts. These limits keep that short, and a GPU needs more text to reach full speed.
_MAX_SAMPLE_TEXTS = 200
_MAX_SAMPLE_TEXT_LENGTH = 2_000
_MAX_SAMPLE_CHARACTERS_ON_CPU = 8_000
_MAX_SAMPLE_CHARACTERS_ON_GPU = 200_000


@dataclass(frozen=True)
class _PreparedIngest:
    """A validated plan, with the settings that the store has or will be created with."""

    plan: IngestPlan
    encoder_spec: EncoderSpec
    levels: tuple[str, ...]
    salt: str
    id_columns: dict[str, str]
    notes: list[str]
    column_roles: dict[str, dict[str, str]]


def ingest_sources(store: Store, options: IngestOptions) -> pd.DataFrame:
    """Bring `store` up to date with the sources in `options`, creating it if necessary.

    Returns
    -------
    DataFrame
        One row of counts. A dry run that finds new texts adds the column `expected_time`.
    """
    if store.exists():
        store.read_settings()  # raises for a file that is not a store, before a lock file is created beside it
    with nullcontext() if options.dry_run else store.acquire_write_lock("ingest"):
        try:
            prepared = _prepare_ingest(store, options)
        except HyperPersonaError as error:
            raise type(error)(f"{error} Nothing was stored.") from error
        for note in prepared.notes:
            logger.info(note)
        plan = prepared.plan
        if options.dry_run:
            logger.info(format_preview(prepared.column_roles, plan))
        pipeline = None if plan.new_documents.empty else _create_pipeline(prepared, options)
        counts = pd.DataFrame([plan.counts])
        if not options.dry_run:
            _execute_plan(store, prepared, pipeline, options)
        elif pipeline:
            counts["expected_time"] = str(_estimate_encoding_time(pipeline, plan.new_documents["text"]))
        return counts


def _prepare_ingest(store: Store, options: IngestOptions) -> _PreparedIngest:
    """Read the sources and plan the changes, without writing anything."""
    snapshot = _read_snapshot(store)
    resolver = AuthorIdResolver(snapshot.salt, snapshot.documents["author_id"].unique(), snapshot.case_sensitive_keys)
    corpus = read_corpus(
        options.sources,
        options,
        stored_documents=snapshot.documents,
        stored_traits=snapshot.traits,
        author_resolver=resolver,
    )
    policy = ConflictPolicy(
        keep_both=options.keep_both,
        replace=options.replace,
        has_named_questions=bool(options.text_column),
        readmit=tuple(map(str, ensure_list(options.readmit))),
    )
    plan = plan_ingest(corpus, snapshot, policy, resolver.id_forms.raw_ids)
    if predicted_traits := find_predicted_traits(store, plan.labels):
        raise InputError(
            f"The new labels of {', '.join(predicted_traits)} equal a model's stored predictions, which must not "
            "replace what was observed. To store them, give each column another name in the file."
        )
    levels = _resolve_stored_levels(store, options)
    encoder_spec = _resolve_encoder(store, options)
    notes = corpus.notes + plan.notes
    return _PreparedIngest(plan, encoder_spec, levels, snapshot.salt, resolver.id_columns, notes, corpus.column_roles)


def _read_snapshot(store: Store) -> StoreSnapshot:
    if not store.exists():
        return StoreSnapshot(generate_salt())
    return StoreSnapshot(
        salt=store.read_settings().salt,
        documents=documents.read_sync_catalog(store, TEXT_PREFIX_LENGTH),
        labels=documents.read_labels(store),
        traits=documents.read_traits(store),
        tombstones=documents.read_tombstones(store),
        read_texts=partial(documents.read_texts_by_id, store),
    )


def _resolve_stored_levels(store: Store, options: EncoderOptions) -> tuple[str, ...]:
    """Return the node levels whose vectors are stored. A store's first ingest fixes them."""
    requested_levels = resolve_levels(options.levels) if options.levels else None
    if requested_levels not in (None, NODE_LEVELS, NODE_LEVELS[:2]):
        raise OptionError(
            f"A store keeps {format_option('levels', 'doc,sent,word')}, or doc,sent to do without word vectors."
        )
    if not store.exists():
        return requested_levels or NODE_LEVELS
    stored_levels = store.read_settings().levels
    if requested_levels not in (None, stored_levels):
        raise OptionError(
            f"This store keeps {format_option('levels', ','.join(stored_levels))}. Omit that option, or ingest into "
            "another store."
        )
    return stored_levels


def _resolve_encoder(store: Store, options: EncoderOptions) -> EncoderSpec:
    """Return the encoder to use. A store's first ingest fixes it."""
    stored_spec = store.read_settings().encoder if store.exists() else None
    return resolve_encoder_spec(
        stored_spec,
        encoder=str(options.encoder) if options.encoder else None,
        layers=options.layers,
        context=options.context,
        language=options.language,
    )


def _create_pipeline(prepared: _PreparedIngest, options: IngestOptions) -> EncodingPipeline:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline  # slow to import, and not needed without new texts

    return EncodingPipeline(prepared.encoder_spec, options.precision, options.device, words="word" in prepared.levels)


def _execute_plan(
    store: Store, prepared: _PreparedIngest, pipeline: EncodingPipeline | None, options: IngestOptions
) -> None:
    """Write the planned changes, and warn about the runs that they make out of date."""
    plan = prepared.plan
    earlier_reasons = describe_outdated_runs(store) if store.exists() else {}
    added_doc_ids = set(plan.new_documents["doc_id"]) - plan.replaced_doc_ids
    is_label_of_added_document = plan.labels["doc_id"].isin(added_doc_ids)
    # The pool is opened first, so that an unreachable cluster leaves the store unchanged.
    with pipeline.open_pool(options) if pipeline else nullcontext() as pool:
        if not store.exists():
            store.create(prepared.encoder_spec.to_dict(), prepared.levels, prepared.salt)
        _update_settings(store, prepared, options)
        _update_stored_documents(store, plan, plan.labels[~is_label_of_added_document])
        if plan.replaced_doc_ids:
            replacements = plan.new_documents[plan.new_documents["doc_id"].isin(plan.replaced_doc_ids)]
            begin_replacement(store, dict(zip(replacements["doc_id"], replacements["text"], strict=True)))
        if pipeline and pool:
            _encode_and_store(store, plan, plan.labels[is_label_of_added_document], pipeline, pool)
    if store.read_settings().is_rewrite_pending:
        apply_erasure(store, Erasure())  # the replaced data is still in the file's free blocks
    backfill_features(store)
    backfill_shipped_measures(store, options)
    for run_id, reason in describe_outdated_runs(store).items():
        if reason != earlier_reasons.get(run_id):
            logger.warning("Run %s is out of date: %s. Train or evaluate again.", run_id, reason)


def _update_settings(store: Store, prepared: _PreparedIngest, options: IngestOptions) -> None:
    """Record new id columns and, before anything is replaced, that the file must be rewritten afterwards."""
    values: dict[str, object] = {}
    stored_columns = store.read_settings().id_columns
    if prepared.id_columns.items() - stored_columns.items():
        values[settings.ID_COLUMNS_KEY] = stored_columns | prepared.id_columns
    if options.replace and any(prepared.plan.counts[name] for name in ("mended", "relabelled", "moved", "updated")):
        values[settings.PENDING_REWRITE_KEY] = True
    if values:
        with store.open(write=True) as session:
            settings.write_settings(session, values)


def _update_stored_documents(store: Store, plan: IngestPlan, labels: pd.DataFrame) -> None:
    """Make all the changes that need no encoding, in one transaction."""
    planned_changes = (plan.updated_documents, labels, plan.traits, plan.removed_tombstones, plan.added_tombstones)
    if not any(map(len, planned_changes)):
        return
    with store.open(write=True) as session:
        changes.update_documents(session, plan.updated_documents)
        changes.set_labels(session, labels)
        changes.set_traits(session, plan.traits)
        changes.update_tombstones(session, plan.removed_tombstones, plan.added_tombstones)


def _encode_and_store(
    store: Store, plan: IngestPlan, labels: pd.DataFrame, pipeline: EncodingPipeline, pool: WorkerPool
) -> None:
    """Commit each batch of new documents with its labels, so that an interruption leaves only complete documents."""
    document_indices = pd.Index(plan.new_documents["doc_id"]).get_indexer(labels["doc_id"])
    label_order = np.argsort(document_indices, kind="stable")
    labels = labels.iloc[label_order]
    document_indices = document_indices[label_order]
    texts = plan.new_documents["text"].tolist()
    for batch_slice, encoded, precisions in pipeline.encode_batches(texts, pool, "Encoding"):
        batch = plan.new_documents.iloc[batch_slice].assign(precision=precisions)
        label_start, label_stop = np.searchsorted(document_indices, [batch_slice.start, batch_slice.stop])
        replaced_doc_ids = sorted(plan.replaced_doc_ids.intersection(batch["doc_id"]))
        with store.open(write=True) as session:
            if replaced_doc_ids:
                changes.remove_replaced_documents(session, replaced_doc_ids)
            documents.append_documents(session, batch, encoded)
            changes.set_labels(session, labels.iloc[label_start:label_stop])


def _estimate_encoding_time(pipeline: EncodingPipeline, texts: pd.Series) -> timedelta:
    """Time the encoding of a sample of `texts`, and extrapolate by the number of characters."""
    max_characters = _MAX_SAMPLE_CHARACTERS_ON_GPU if pipeline.uses_gpu else _MAX_SAMPLE_CHARACTERS_ON_CPU
    sampled_texts = texts.sample(min(len(texts), _MAX_SAMPLE_TEXTS), random_state=0).str[:_MAX_SAMPLE_TEXT_LENGTH]
    sample = sampled_texts[sampled_texts.str.len().cumsum() <= max_characters].tolist()
    pipeline.encode(sample[:1])  # loads the model, which is not part of the rate
    start_time = time.perf_counter()
    pipeline.encode(sample)
    seconds_per_character = (time.perf_counter() - start_time) / sum(map(len, sample))
    return timedelta(seconds=round(seconds_per_character * texts.str.len().sum()))
