"""The `reencode` command: copy a study into a new store with other vectors. It resumes after an interruption."""

import hashlib
import json
import logging
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.levels import NODE_LEVELS, resolve_levels
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import derive_encoder_spec
from hyperpersona_dgl.exceptions import OptionError, OutputError
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.inference.stored_measures import backfill_shipped_measures
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.store import EncoderOptions, ReencodeOptions
from hyperpersona_dgl.parallel.executor import WorkerPool
from hyperpersona_dgl.storage import changes, copy, documents, features
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)


def reencode_store(source: Store, options: ReencodeOptions) -> pd.DataFrame:
    """Copy `source` to `options.output`, and return the copy's numbers of documents and labels."""
    if not EncoderOptions.from_options(options).list_changed_fields() and options.precision == "auto":
        raise OptionError(f"Say what is to change, as in {format_option('encoder', 'best')}. Nothing was stored.")
    settings = source.read_settings()
    levels = resolve_levels(options.levels or settings.levels)
    if levels not in (NODE_LEVELS, NODE_LEVELS[:2]):
        raise OptionError(f"A store keeps {format_option('levels', 'doc,sent,word')}, or doc,sent to omit words.")
    spec = derive_encoder_spec(
        settings.encoder,
        encoder=str(options.encoder) if options.encoder else None,
        layers=options.layers,
        context=options.context,
        language=options.language,
    )
    pipeline = EncodingPipeline(spec, options.precision, options.device, words="word" in levels)
    output_path = Path(options.output)
    target = Store(output_path, allow_incomplete_copy=True)
    # This is checked first, so that no lock file is created beside an unrelated file.
    if target.exists() and copy.read_incomplete_copy_id(target) is None:
        raise OutputError(f"{output_path} exists, and is never overwritten. Choose another name.")

    # The source stays locked, so that nobody can withdraw from it and still reach the copy.
    source_lock = nullcontext() if source.is_read_only() else source.acquire_write_lock("reencode")
    with source_lock, target.acquire_write_lock("reencode"):
        if source.is_read_only():
            logger.warning(f"{source.path} is read-only, so a later `hp delete` on it cannot name this copy.")
        else:
            copy.register_copy(source, target)
        copy_id = _compute_copy_id(source, spec, levels)
        if target.exists() and copy.read_incomplete_copy_id(target) != copy_id:
            raise OutputError(
                f"{output_path} is an unfinished copy that was begun with other options, or one of the two stores has "
                "changed since. Remove it, or choose another name."
            )
        with pipeline.open_pool(options) as pool:
            if not target.exists():
                copy.start_copy(source, target, spec, levels, copy_id)
            _copy_documents(source, target, pipeline, pool)
            _copy_features(source, target, pipeline, pool)
        copy.finish_copy(target)
    logger.info(
        f"Wrote {output_path}, with the encoder {spec}. It has no runs: train it with "
        f"{format_option('store', str(output_path))}."
    )
    counts = {"documents": len(documents.read_catalog(target)), "labels": len(documents.read_labels(target))}
    return pd.DataFrame([counts])


def _compute_copy_id(source: Store, spec: EncoderSpec, levels: tuple[str, ...]) -> str:
    """Return a hash of the source's state and the options. An interrupted copy resumes only if it is unchanged."""
    inputs = [source.read_settings().store_id, source.get_file_signature(), spec.to_dict(), levels]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]


def _copy_documents(source: Store, target: Store, pipeline: EncodingPipeline, pool: WorkerPool) -> None:
    """Encode the documents that `target` lacks, and commit each batch together with its labels."""
    table = copy.read_source_columns(source)
    is_copied = table["doc_id"].isin(documents.read_catalog(target)["doc_id"])
    table = table[~is_copied].reset_index(drop=True)
    labels = documents.read_labels(source)
    labels.index = pd.Index(pd.Index(table["doc_id"]).get_indexer(labels["doc_id"]))  # the document's row, or -1
    labels = labels.sort_index(kind="stable")
    for batch, encoded, precisions in pipeline.encode_batches(table["text"].tolist(), pool, "Encoding"):
        label_start, label_stop = np.searchsorted(labels.index, [batch.start, batch.stop])
        with target.open(write=True) as session:
            documents.append_documents(session, table.iloc[batch].assign(precision=precisions), encoded)
            changes.set_labels(session, labels.iloc[label_start:label_stop])


def _copy_features(source: Store, target: Store, pipeline: EncodingPipeline, pool: WorkerPool) -> None:
    """Copy dictionaries as they are, and encode each measure's statements again. Topics depend on the old vectors."""
    for source_definition in features.read_definitions(source):
        if source_definition.kind == "topics":
            logger.info("Topics are not copied. Find them again with `hp topics`.")
            continue
        definition = source_definition
        if definition.kind == "measure" and not persistence.is_shipped_measure(definition):
            items = persistence.deserialize_measure(definition).items
            ((encoded, _),) = pool.map(pipeline, [items.texts])
            definition = persistence.serialize_measure(definition.name, Measure(items, encoded.docs.vectors))
        with target.open(write=True) as session:
            features.save_definition(session, definition)
    persistence.backfill_features(target)
    backfill_shipped_measures(target, ExecutionConfig())
