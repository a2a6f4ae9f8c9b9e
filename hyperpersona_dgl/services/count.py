"""The `count` command: count a dictionary's categories in the stored documents."""

import logging
import os
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.features.lexicon import Dictionary
from hyperpersona_dgl.features.lexicon_readers import read_dictionary
from hyperpersona_dgl.features.tokenizer import tokenize_texts
from hyperpersona_dgl.options.features import CountOptions
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.features import FeatureDefinition
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count

logger = logging.getLogger(__name__)


def count_categories(store: Store, options: CountOptions) -> pd.DataFrame:
    """Store a dictionary with its scores, and return those of each document or author."""
    source = options.dictionary
    name = Path(source).stem if isinstance(source, str | os.PathLike) else "table"
    if options.forget:
        persistence.remove_definition(store, "dictionary", name)
        return pd.DataFrame(columns=["doc_id", "n_words"])

    dictionary = read_dictionary(source, encoding=options.encoding, aggregate=options.aggregate or "auto")
    with persistence.open_feature_writer(store, "count") as save_features:
        catalog = documents.read_catalog(store, "text")
        if catalog.empty:
            raise InsufficientDataError("The store has no documents.")
        tokens = tokenize_texts(catalog["text"].tolist())
        scores = pd.DataFrame(dictionary.compute_scores(tokens), catalog["doc_id"], dictionary.categories)
        save_features(FeatureDefinition("dictionary", name, dictionary.to_dict()), scores)
    _log_summary(name, dictionary, scores)

    word_counts = pd.Series(dictionary.count_words(tokens), scores.index, name="n_words")
    if options.by_author:
        author_indices, author_ids = pd.factorize(catalog["author_id"])
        index = pd.Index(author_ids, name="author_id")
        scores = pd.DataFrame(dictionary.compute_scores(tokens, author_indices), index, dictionary.categories)
        word_counts = word_counts.groupby(author_indices).sum().set_axis(index)
    return pd.concat([word_counts, scores], axis=1).reset_index()


def _log_summary(name: str, dictionary: Dictionary, scores: pd.DataFrame) -> None:
    is_weighted = dictionary.intercepts is not None
    meaning = "a weighted score: the sum of the weights over all words" if is_weighted else "a percentage of the words"
    if dictionary.aggregate == "mean":
        meaning = "the mean weight of the matched words, and is empty without any"
    categories = "1 category" if len(scores.columns) == 1 else f"{len(scores.columns):,} categories"
    logger.info(f"{name}: {pluralize_count(len(dictionary.terms), 'term')} in {categories}. Each value is {meaning}.")
    unmatched_categories = list(scores.columns[~scores.any()])
    if unmatched_categories and not is_weighted:
        logger.info(f"No document contains a word of {format_list(unmatched_categories)}.")
