"""The `predict` command: score texts, files or the stored documents."""

import logging
import os
from collections.abc import Iterator

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.cases import AggregationLevel, Cases
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.inference.inputs import make_text_documents, read_scoring_corpus
from hyperpersona_dgl.inference.model_selector import ModelSelector, SelectedModel
from hyperpersona_dgl.inference.prediction_table import (
    build_prediction_tables,
    interleave_tables,
    log_excluded_authors,
    mask_short_authors,
)
from hyperpersona_dgl.inference.scoring import score_texts
from hyperpersona_dgl.inference.stored_predictions import (
    backfill_predictions,
    collect_outcomes,
    collect_stored_predictions,
)
from hyperpersona_dgl.model.cross_fitted import Predictions
from hyperpersona_dgl.model.domain_check import start_loading_language_identifier
from hyperpersona_dgl.options.inference import PredictOptions
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list

logger = logging.getLogger(__name__)

_OUTPUT_COLUMNS = ["trait", "score", "label", "n_words", "run_id", "note"]


def predict_scores(store: Store, selector: ModelSelector, options: PredictOptions) -> Iterator[pd.DataFrame]:
    """Validate the request immediately, and return an iterator that computes the result one chunk at a time."""
    source_count = sum([options.text is not None, bool(ensure_list(options.file)), options.stored])
    if source_count != 1:
        raise OptionError(
            f"Give one of these to score: a text, standard input, {format_option('file', 'FILE')} or "
            f"{format_option('stored', True)}."
        )
    level = _resolve_aggregation_level(options)
    if options.stored:
        return iter([_predict_stored(store, selector, level, options)])

    start_loading_language_identifier()
    documents = _read_documents(store, options)
    if level == "doc" and not documents["row_id"].is_unique:
        logger.info(
            f"Each answer is scored alone. {format_option('by_row', True)} pools a row's answers, as training does."
        )
    models = selector.select_models(options.trait, options.run, options.model_file)
    return _iter_prediction_chunks(models, documents, f"{level}_id", options)


def _resolve_aggregation_level(options: PredictOptions) -> AggregationLevel:
    if options.by_author and options.by_row:
        raise OptionError(f"Give {format_option('by_author', True)} or {format_option('by_row', True)}, not both.")
    if options.by_author:
        return "author"
    return "row" if options.by_row else "doc"


def _predict_stored(
    store: Store, selector: ModelSelector, level: AggregationLevel, options: PredictOptions
) -> pd.DataFrame:
    models = selector.select_models(options.trait, options.run, options.model_file)
    if store.exists() and not store.is_read_only():
        backfill_predictions(store, models, options.device)
    table = collect_stored_predictions(store, models, level, options.min_words, options.device)
    return table[[f"{level}_id", *_OUTPUT_COLUMNS]]


def _read_documents(store: Store, options: PredictOptions) -> pd.DataFrame:
    if options.text is None:
        sources = ensure_list(options.file)
    elif isinstance(options.text, pd.DataFrame | os.PathLike):
        sources = [options.text]
    else:
        return make_text_documents(options.text)
    return read_scoring_corpus(store, sources, ReadOptions.from_options(options)).documents


def _iter_prediction_chunks(
    models: list[SelectedModel], documents: pd.DataFrame, id_column: str, options: PredictOptions
) -> Iterator[pd.DataFrame]:
    """Yield the rows of one chunk of cases at a time, and finally log the notes that concern all of them."""
    cases_by_model = [Cases.from_groups(model.annotate_leakage(documents), id_column) for model in models]
    tasks = [(model.load_model(), cases) for model, cases in zip(models, cases_by_model, strict=True)]
    language = models[0].load_model().signature.spec.language
    short_authors = _find_short_authors(documents, options.min_words, language)
    traits = collect_outcomes(models).names
    first_model_predictions = []
    for chunk, predictions_by_model in score_texts(tasks, options):
        first_model_predictions.append(predictions_by_model[0])
        tables_by_trait = {}
        for model, all_cases, predictions in zip(models, cases_by_model, predictions_by_model, strict=True):
            cases = all_cases.take(np.arange(chunk.start, chunk.stop))
            is_short = np.array([author_id in short_authors for author_id in cases.get_first_values("author_id")])
            tables = build_prediction_tables(id_column, cases, model.load_model(), predictions, model.traits)
            for trait, table in zip(model.traits, tables, strict=True):
                mask_short_authors(table, is_short, options.min_words)
                tables_by_trait[trait] = table.assign(run_id=model.name)
        yield interleave_tables([tables_by_trait[trait] for trait in traits])[[id_column, *_OUTPUT_COLUMNS]]
    log_excluded_authors(len(short_authors), options.min_words)
    Predictions.concatenate(first_model_predictions).warn_if_shifted()


def _find_short_authors(documents: pd.DataFrame, min_words: int, language: str) -> set[str]:
    """Return the authors with fewer than `min_words` words. Words are counted here, since an author may span chunks."""
    if min_words == 1:
        return set()
    from hyperpersona_dgl.encoder.segmentation import count_words

    documents = documents.assign(n_words=[count_words(text, language) for text in documents["text"]])
    return set(documents["author_id"][~has_min_words(documents, min_words)])
