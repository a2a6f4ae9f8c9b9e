"""Store dictionaries, topics and measures, and apply them to the store's current documents.

Every command recomputes the values from the definitions, which is fast, so no value can be stale. The stored values
exist for SQL. The exception is a shipped measure, which needs the pretrained network: `inference.stored_measures` keeps
its stored values current, and this module reads them.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import OptionError, StoreError
from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.features.items import ConstructItems
from hyperpersona_dgl.features.lexicon import Dictionary
from hyperpersona_dgl.features.tokenizer import tokenize_texts
from hyperpersona_dgl.features.topics import TopicFit, Topics, compute_window_positions
from hyperpersona_dgl.storage import documents, features
from hyperpersona_dgl.storage.features import FeatureDefinition, FeatureKind
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, split_by_budget

logger = logging.getLogger(__name__)

type FeatureWriter = Callable[[FeatureDefinition, pd.DataFrame], None]

# Names and keys of stored definitions. Stores contain them, so their values must never change.
TOPICS_NAME = "topics"
TOPICS_SEED_KEY = "seed"
TOPICS_STABILITY_KEY = "stability"
TOPICS_POSITION_WEIGHTS_KEY = "by_place"
TOPICS_CENTROIDS_KEY = "centres"
MEASURE_TEXTS_KEY = "texts"
MEASURE_SIGNS_KEY = "signs"
MEASURE_VECTORS_KEY = "vectors"
MEASURE_BACKGROUND_KEY = "background_count"
# A shipped measure has only these two keys.
SHIPPED_VERSION_KEY = "shipped_version"
SHIPPED_LANGUAGE_KEY = "language"

_DOCUMENTS_PER_BLOCK = 20_000  # bounds the memory of the vectors that are read at a time
_SPECIAL_TOKEN_COUNT = 2  # one opens each encoder window, and one closes it
_CREATION_COMMANDS = {
    "dictionary": "hp count --dictionary FILE",
    "topics": "hp topics",
    "measure": "hp measure all`, or `hp measure NAME --items FILE",
}


class PositionedSentences(NamedTuple):
    """A block of sentences, their vectors (sentences, width) and their window positions (sentences, 2)."""

    table: pd.DataFrame
    vectors: Array
    positions: Array


def serialize_measure(name: str, measure: Measure) -> FeatureDefinition:
    """Return the stored form of a measure."""
    settings = {
        MEASURE_TEXTS_KEY: measure.items.texts,
        MEASURE_SIGNS_KEY: measure.items.signs.tolist(),
        MEASURE_BACKGROUND_KEY: measure.items.background_count,
    }
    return FeatureDefinition("measure", name, settings, {MEASURE_VECTORS_KEY: measure.vectors})


def deserialize_measure(definition: FeatureDefinition) -> Measure:
    """Rebuild a measure from the result of `serialize_measure`."""
    settings = definition.settings
    signs = np.array(settings[MEASURE_SIGNS_KEY])
    items = ConstructItems(settings[MEASURE_TEXTS_KEY], signs, settings.get(MEASURE_BACKGROUND_KEY, 0))
    return Measure(items, definition.arrays[MEASURE_VECTORS_KEY])


def is_shipped_measure(definition: FeatureDefinition) -> bool:
    """Return whether a definition names a measure of the package's library, and not the user's statements."""
    return SHIPPED_VERSION_KEY in definition.settings


def serialize_topics(fit: TopicFit, seed: int) -> FeatureDefinition:
    """Return the stored form of fitted topics."""
    settings = {TOPICS_SEED_KEY: seed, TOPICS_STABILITY_KEY: fit.stability.tolist()}
    arrays = {TOPICS_POSITION_WEIGHTS_KEY: fit.topics.position_weights, TOPICS_CENTROIDS_KEY: fit.topics.centroids}
    return FeatureDefinition("topics", TOPICS_NAME, settings, arrays)


def deserialize_topics(definition: FeatureDefinition) -> TopicFit:
    """Rebuild fitted topics from the result of `serialize_topics`."""
    topics = Topics(
        position_weights=definition.arrays[TOPICS_POSITION_WEIGHTS_KEY],
        centroids=definition.arrays[TOPICS_CENTROIDS_KEY],
    )
    return TopicFit(topics, np.array(definition.settings[TOPICS_STABILITY_KEY]))


def require_definitions(store: Store, kind: FeatureKind) -> list[FeatureDefinition]:
    """Return the store's definitions of one kind, or raise `OptionError` if it has none."""
    definitions = features.read_definitions(store, kind)
    if not definitions:
        raise OptionError(f"The store has no {kind}. Run `{_CREATION_COMMANDS[kind]}`.")
    return definitions


def require_definition(store: Store, kind: FeatureKind, name: str) -> FeatureDefinition:
    """Return the definition with this name, in any letter case, or raise `OptionError`."""
    definitions = features.read_definitions(store, kind) if store.exists() else []
    for definition in definitions:
        if definition.name.lower() == name.lower():
            return definition
    message = f'The store has no {kind} "{name}".'
    if definitions:
        message += f" It has {', '.join(definition.name for definition in definitions)}."
    raise OptionError(f"{message} Run `{_CREATION_COMMANDS[kind]}`.")


def compute_stored_similarities(store: Store, measure: Measure, catalog: pd.DataFrame) -> Array:
    """Return each document's cosine with each statement (documents, items), or NaN if it has no words."""
    doc_keys = catalog["doc_key"].to_numpy()
    similarities = np.full((len(doc_keys), len(measure.vectors)), np.nan)
    for rows in split_by_budget(np.ones(len(doc_keys)), _DOCUMENTS_PER_BLOCK):
        vectors = documents.read_document_vectors(store, doc_keys[rows]).vectors
        similarities[rows] = measure.compute_similarities(vectors)
    similarities[catalog["n_words"] == 0] = np.nan
    return similarities


def compute_measure_scores(store: Store, catalog: pd.DataFrame | None = None) -> pd.DataFrame:
    """Score the catalog's documents, or else all documents, on every stored measure. The store is only read.

    Returns
    -------
    DataFrame
        Indexed by doc_id, with a column for each measure, and NaN for a document without words. A shipped
        measure is also NaN for a text in another language, and for a pretraining text. The score of an
        author or a row is the unweighted mean of its documents' scores.
    """
    if catalog is None:
        catalog = documents.read_catalog(store)
    tables = [pd.DataFrame(index=pd.Index(catalog["doc_id"]))]
    tables += [compute_values(store, definition, catalog) for definition in features.read_definitions(store, "measure")]
    scores = pd.concat(tables, axis=1)
    unscored_count = (scores.isna().any(axis=1).to_numpy() & (catalog["n_words"] > 0).to_numpy()).sum()
    if unscored_count:
        logger.warning(
            f"{unscored_count:,} of {len(catalog):,} documents have no score on a shipped measure: they are in another "
            "language, or the pretrained network learned from them."
        )
    return scores


def mask_measured_documents(store: Store, catalog: pd.DataFrame) -> Array:
    """Return a mask (documents,) of those that have a score on every stored shipped measure."""
    is_measured = np.ones(len(catalog), bool)
    for definition in filter(is_shipped_measure, features.read_definitions(store, "measure")):
        is_measured &= _read_shipped_values(store, definition, catalog)[definition.name].notna().to_numpy()
    return is_measured


def iter_positioned_sentences(store: Store, catalog: pd.DataFrame) -> Iterator[PositionedSentences]:
    """Yield the sentences of the catalog's documents in blocks."""
    spec = store.read_settings().encoder
    window_size = spec.window - _SPECIAL_TOKEN_COUNT if spec.context == "window" else 0
    for table, vectors in features.iter_sentence_blocks(store, catalog, vectors=True):
        positions = compute_window_positions(table["document"].to_numpy(), table["n_tokens"].to_numpy(), window_size)
        yield PositionedSentences(table, vectors, positions)


def assign_sentence_topics(store: Store, topics: Topics, catalog: pd.DataFrame) -> pd.DataFrame:
    """Return the catalog's sentences that have words, with the `topic` and `margin` of `Topics.assign`."""
    tables = []
    for block in iter_positioned_sentences(store, catalog):
        assignment = topics.assign(block.vectors, block.positions)
        tables.append(block.table.assign(topic=assignment.topic_indices, margin=assignment.margins))
    return pd.concat(tables).query("n_words > 0").reset_index(drop=True)


def count_topic_words(sentences: pd.DataFrame, document_count: int, topic_count: int) -> Array:
    """Count each document's words in the sentences of each topic, of shape (documents, topics)."""
    cell_indices = sentences["document"].to_numpy(np.int64) * topic_count + sentences["topic"].to_numpy(np.int64)
    return np.bincount(cell_indices, sentences["n_words"], document_count * topic_count).reshape(-1, topic_count)


def compute_topic_shares(sentences: pd.DataFrame, catalog: pd.DataFrame, topic_count: int) -> pd.DataFrame:
    """Return each topic's share of each document's words, indexed by doc_id, with topics numbered from 1."""
    word_counts = pd.DataFrame(
        count_topic_words(sentences, len(catalog), topic_count), catalog["doc_id"], range(1, topic_count + 1)
    )
    return word_counts.div(word_counts.sum(axis=1), axis=0)


def compute_values(store: Store, definition: FeatureDefinition, catalog: pd.DataFrame) -> pd.DataFrame:
    """Apply a definition to the catalog's documents. The result is indexed by doc_id, with a column per feature."""
    if definition.kind == "topics":
        topics = deserialize_topics(definition).topics
        return compute_topic_shares(assign_sentence_topics(store, topics, catalog), catalog, len(topics.centroids))
    if is_shipped_measure(definition):
        return _read_shipped_values(store, definition, catalog)
    if definition.kind == "measure":
        measure = deserialize_measure(definition)
        scores = measure.compute_scores(compute_stored_similarities(store, measure, catalog))
        return pd.DataFrame({definition.name: scores}, catalog["doc_id"])
    dictionary = Dictionary.from_dict(definition.settings)
    tokens = tokenize_texts(documents.read_texts(store, catalog["doc_key"].to_numpy()))
    return pd.DataFrame(dictionary.compute_scores(tokens), catalog["doc_id"], dictionary.categories)


def _read_shipped_values(store: Store, definition: FeatureDefinition, catalog: pd.DataFrame) -> pd.DataFrame:
    values = features.read_measure_values(store, definition)
    missing_count = (~catalog["doc_id"].isin(values.index)).sum()
    if missing_count:
        raise StoreError(
            f"{missing_count:,} documents have no {definition.name} score yet, since an ingest was interrupted. "
            f"Run that ingest again, or `hp measure {definition.name}`."
        )
    return values.reindex(catalog["doc_id"]).to_frame(definition.name)


def backfill_features(store: Store) -> None:
    """Add the rows of new and changed documents to the `features` view. The caller must hold the write lock."""
    for definition in features.read_definitions(store):
        if is_shipped_measure(definition):
            continue
        doc_keys = features.find_keys_without_values(store, definition)
        if len(doc_keys) == 0:
            continue
        catalog = documents.read_catalog(store)
        values = compute_values(store, definition, catalog[catalog["doc_key"].isin(doc_keys)])
        with store.open(write=True) as session:
            features.insert_values(session, definition, values)


@contextmanager
def open_feature_writer(store: Store, command: str) -> Iterator[FeatureWriter]:
    """Acquire the write lock for `command`, and yield a function that stores a definition with its values.

    If the store is read-only, that function only logs that nothing is saved.
    """
    store.read_settings()  # raises if the store is missing
    if store.is_read_only():
        yield lambda *_: logger.warning(f"{store.path} is read-only, so this result is not saved in it.")
        return
    with store.acquire_write_lock(command):
        yield partial(_save_features, store)


def _save_features(store: Store, definition: FeatureDefinition, values: pd.DataFrame) -> None:
    with store.open(write=True) as session:
        features.save_definition(session, definition)
        features.insert_values(session, definition, values)


def remove_definition(store: Store, kind: FeatureKind, name: str) -> None:
    """Delete a definition and its values from the store."""
    definition = require_definition(store, kind, name)
    command = "count" if kind == "dictionary" else kind
    with store.acquire_write_lock(command), store.open(write=True) as session:
        features.delete_definition(session, definition)
    logger.info(f"Removed the {kind} {definition.name} from the store.")
