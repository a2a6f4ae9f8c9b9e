"""The `topics` command: cluster the stored sentences, and store each document's topic shares."""

import logging

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features import persistence, topics
from hyperpersona_dgl.features.extractor import FeatureExtractor
from hyperpersona_dgl.options.features import TopicsOptions
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.features import iter_sentence_blocks
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.formatting import pluralize_count
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_MIN_STABILITY = 0.5  # Hennig (2007) regards a cluster with a lower Jaccard index as dissolved


def find_topics(store: Store, options: TopicsOptions) -> pd.DataFrame:
    """Fit and store topics, and return a row for each."""
    with persistence.open_feature_writer(store, "topics") as save_features:
        catalog = documents.read_catalog(store)
        fit = _fit_stored_sentences(store, catalog, options)
        extractor = FeatureExtractor(store, catalog, topic_fit=fit)
        shares = persistence.compute_topic_shares(extractor.sentence_topics, catalog, extractor.topic_count)
        save_features(persistence.serialize_topics(fit, options.seed), shares)
    logger.info(
        f"{extractor.topic_count} topics in {len(extractor.sentence_topics):,} sentences. Refitted on half of the "
        f"authors, they have a mean overlap of {fit.stability.mean():.2f}, where 1 means the same sentences. "
        f"{(fit.stability < _MIN_STABILITY).sum()} are below {_MIN_STABILITY}, and so are unstable."
    )
    return extractor.summarize_topics()


def _fit_stored_sentences(store: Store, catalog: pd.DataFrame, options: TopicsOptions) -> topics.TopicFit:
    """Fit topics to a sample of the catalog's sentences."""
    if not catalog["n_words"].any():
        raise InsufficientDataError("The store has no sentences to find topics in.")
    tables = [table for table, _ in iter_sentence_blocks(store, catalog, vectors=False)]
    sentences = pd.concat(tables, ignore_index=True)
    sentences["author"] = pd.factorize(catalog["author_id"])[0][sentences["document"]]
    candidates = sentences[sentences["n_words"] > 0].drop_duplicates(["author", "text"])
    sample = candidates.iloc[topics.sample_sentences(candidates["author"].to_numpy(), options.seed)]

    max_topic_count = topics.compute_max_topic_count(sample["text"])
    topic_count = options.k or topics.choose_topic_count(len(sample), max_topic_count)
    if topic_count > max_topic_count:
        remedy = f"Give {format_option('k', max_topic_count)} or less." if max_topic_count >= 2 else "Ingest more text."
        raise InsufficientDataError(
            f"{topic_count} topics are too many for {pluralize_count(len(candidates), 'sentence')}. {remedy}"
        )

    vectors, positions = _read_sampled_sentences(store, catalog, sentences.index.isin(sample.index))
    fit = topics.fit_topics(vectors, positions, sample["author"].to_numpy(), topic_count, options.seed)
    dropped_count = topic_count - len(fit.stability)
    if dropped_count:
        logger.info(
            f"{dropped_count} of the {topic_count} topics had fewer than {topics.MIN_AUTHORS_PER_TOPIC} authors, "
            "and were merged into the others."
        )
    return fit


def _read_sampled_sentences(store: Store, catalog: pd.DataFrame, is_sampled: Array) -> tuple[Array, Array]:
    """Return the vectors and window positions of the sentences that the mask `is_sampled` selects."""
    vector_blocks = []
    position_blocks = []
    offset = 0
    for block in persistence.iter_positioned_sentences(store, catalog):
        block_mask = is_sampled[offset : offset + len(block.table)]
        vector_blocks.append(block.vectors[block_mask])
        position_blocks.append(block.positions[block_mask])
        offset += len(block.table)
    return np.vstack(vector_blocks), np.vstack(position_blocks)
