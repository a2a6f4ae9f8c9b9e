"""Save measures in the store, and keep the stored scores of shipped measures current."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.encoded import Documents, Encoded, Sentences
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.inference.measure_selection import SelectedMeasure
from hyperpersona_dgl.inference.measures import iter_stored_blocks, load_language_library, score_stored_documents
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.storage import documents, features
from hyperpersona_dgl.storage.features import FeatureDefinition
from hyperpersona_dgl.storage.store import Store

logger = logging.getLogger(__name__)


def save_measures(store: Store, measures: Sequence[SelectedMeasure], scores: pd.DataFrame) -> None:
    """Replace these measures' definitions and `scores`, which are indexed by doc_id. The caller holds the lock."""
    with store.open(write=True) as session:
        for measure in measures:
            definition = serialize_selected_measure(measure)
            features.save_definition(session, definition)
            features.insert_values(session, definition, scores[[measure.name]])


def serialize_selected_measure(measure: SelectedMeasure) -> FeatureDefinition:
    """Return the stored form of an own or a shipped measure."""
    if measure.statements is not None:
        return persistence.serialize_measure(measure.name, measure.statements)
    settings = {
        persistence.SHIPPED_VERSION_KEY: load_language_library(measure.language).version,
        persistence.SHIPPED_LANGUAGE_KEY: measure.language,
    }
    return FeatureDefinition("measure", measure.name, settings)


def backfill_shipped_measures(store: Store, execution: ExecutionConfig) -> None:
    """Score new and changed documents on the stored shipped measures. The caller must hold the write lock.

    If the package's weights have changed, all documents are scored again, so that a column never mixes versions.
    """
    definitions = [
        definition
        for definition in features.read_definitions(store, "measure")
        if persistence.is_shipped_measure(definition)
        and definition.name in cards.list_shipped_measures(definition.settings[persistence.SHIPPED_LANGUAGE_KEY])
    ]
    key_arrays = [features.find_keys_without_values(store, definition) for definition in definitions]
    if not any(map(len, key_arrays)):
        return
    measures = [SelectedMeasure.from_definition(definition) for definition in definitions]
    catalog = documents.read_catalog(store)
    if any(serialize_selected_measure(SelectedMeasure.from_definition(stored)) != stored for stored in definitions):
        logger.info("The shipped measures have changed since they were stored, so all documents are scored again.")
        scores = score_stored_documents(store, measures, catalog, execution).out_of_sample_scores
        save_measures(store, measures, scores.set_axis(catalog["doc_id"]))
        return

    catalog = catalog[catalog["doc_key"].isin(np.concatenate(key_arrays))]
    scores = score_stored_documents(store, measures, catalog, execution).out_of_sample_scores
    scores = scores.set_axis(catalog["doc_id"])
    with store.open(write=True) as session:
        for definition, doc_keys in zip(definitions, key_arrays, strict=True):
            is_missing = catalog["doc_key"].isin(doc_keys).to_numpy()
            features.insert_values(session, definition, scores.loc[is_missing, [definition.name]])


def score_stored_sentences(store: Store, measure: SelectedMeasure, catalog: pd.DataFrame) -> pd.DataFrame:
    """Score each sentence of the catalog's documents as a text, on a shipped measure.

    The columns are document (a row position in `catalog`), sentence_no, text, n_words and value. Documents without an
    out-of-sample score are left out.
    """
    library = load_language_library(measure.language)
    (column,) = library.get_columns([measure.name])
    texts = documents.read_texts(store, catalog["doc_key"].to_numpy())
    tables = []
    for rows, encoded in iter_stored_blocks(store, catalog, library.get_spec(measure.language), ExecutionConfig()):
        table = pd.DataFrame({"document": np.repeat(np.arange(rows.start, rows.stop), encoded.docs.n_sentences)})
        locations = zip(table["document"], encoded.sents.spans.tolist(), strict=True)
        table["sentence_no"] = table.groupby("document").cumcount()
        table["text"] = [texts[document][start:end] for document, (start, end) in locations]
        table["n_words"] = encoded.sents.n_words
        table["value"] = library.compute_scores(_split_into_sentences(encoded))[:, column]
        tables.append(table)
    sentences = pd.concat(tables, ignore_index=True)
    has_score = persistence.compute_measure_scores(store, catalog)[measure.name].notna().to_numpy()
    return sentences[has_score[sentences["document"]] & (sentences["n_words"] > 0)]


def _split_into_sentences(encoded: Encoded) -> Encoded:
    """Return each sentence as a document."""
    sentences = encoded.sents
    ones = np.ones(len(sentences), np.int64)
    return Encoded(
        Documents(sentences.vectors, ones, sentences.n_words, sentences.n_tokens),
        Sentences(sentences.vectors, sentences.spans, sentences.n_words, sentences.n_tokens, ones.astype(np.float32)),
        encoded.words,
    )
