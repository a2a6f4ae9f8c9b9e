"""The `measure` command: score the stored documents or new texts on shipped measures, or on the user's statements."""

import logging
import os
from contextlib import nullcontext

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.measure_table import MEASURE_COLUMNS, build_measure_table
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.features.items import read_items
from hyperpersona_dgl.features.persistence import require_definition
from hyperpersona_dgl.inference.inputs import make_text_documents, read_scoring_corpus
from hyperpersona_dgl.inference.measure_selection import (
    ALL_MEASURES,
    SelectedMeasure,
    parse_optional_language,
    read_stored_measures,
    resolve_measures,
)
from hyperpersona_dgl.inference.measures import (
    MeasureScores,
    create_statement_pipeline,
    iter_text_blocks,
    score_new_texts,
    score_stored_documents,
)
from hyperpersona_dgl.inference.stored_measures import save_measures
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.features import MeasureOptions
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.storage import documents, features
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.formatting import quote_value
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list, split_option_values

logger = logging.getLogger(__name__)

_MAX_NAME_LENGTH = 60  # the name becomes a column heading and a chart title


def run_measure(store: Store, options: MeasureOptions) -> pd.DataFrame:
    """Return each measure's score for each document or author, or the cards. Stored documents' scores are saved."""
    if options.list:
        return _list_measures(options)
    input_documents = _read_input_documents(store, options)
    if options.forget:
        _forget_measures(store, options)
        return pd.DataFrame(columns=["doc_id", *MEASURE_COLUMNS])

    if options.items is None:
        measures = resolve_measures(store, options.name, options.language)
    else:
        measures = [_define_measure(store, options, needs_store=input_documents is None)]
    if options.encoder and all(measure.is_shipped for measure in measures):
        logger.info(f"Shipped measures choose their own encoder, so {format_option('encoder')} has no effect.")
    if input_documents is None:
        catalog, scores = _score_and_save(store, measures, options)
    else:
        catalog = input_documents
        scores = score_new_texts(store, measures, catalog["text"].tolist(), options, options.encoder)
    return build_measure_table(measures, scores, catalog["author_id" if options.by_author else "doc_id"])


def _list_measures(options: MeasureOptions) -> pd.DataFrame:
    """Return a card for each shipped measure, or every validation result of the named ones."""
    names = [name.lower() for name in split_option_values(options.name)]
    if not names or ALL_MEASURES in names:
        return cards.build_measure_cards(parse_optional_language(options.language))
    for name in names:
        if name not in cards.read_measure_definitions():
            raise OptionError(f"No shipped measure is called {quote_value(name)}. Omit the name to list them all.")
    return cards.build_result_cards(names)


def _read_input_documents(store: Store, options: MeasureOptions) -> pd.DataFrame | None:
    """Return the doc_id, author_id and text of the texts to score, or None to score the stored documents."""
    text = options.text
    files = ensure_list(options.file)
    if text is not None and files:
        raise OptionError(f"Give a text or {format_option('file')}, but not both.")
    if files or isinstance(text, pd.DataFrame | os.PathLike):
        return read_scoring_corpus(store, files or [text], ReadOptions.from_options(options)).documents
    return None if text is None else make_text_documents(text)


def _forget_measures(store: Store, options: MeasureOptions) -> None:
    names = split_option_values(options.name)
    stored_definitions = features.read_definitions(store, "measure") if store.exists() else []
    definitions_by_key = {definition.name.lower(): definition for definition in stored_definitions}
    if [name.lower() for name in names] == [ALL_MEASURES] and ALL_MEASURES not in definitions_by_key:
        names = list(definitions_by_key) or names
    if not names:
        raise OptionError(f"Give the name of the measure that {format_option('forget', True)} is to remove.")
    # Every name is checked before the first is removed.
    definitions = [definitions_by_key.get(name.lower()) or require_definition(store, "measure", name) for name in names]
    with store.acquire_write_lock("measure"), store.open(write=True) as session:
        for definition in definitions:
            features.delete_definition(session, definition)
    for definition in definitions:
        logger.info(f"Removed the measure {definition.name} from the store.")


def _define_measure(store: Store, options: MeasureOptions, *, needs_store: bool) -> SelectedMeasure:
    """Read and encode the user's statements. The name keeps the letter case of a stored measure that it replaces."""
    name = ",".join(ensure_list(options.name)).strip()
    if not 0 < len(name) <= _MAX_NAME_LENGTH or "," in name:
        raise OptionError(
            f"A measure's name must have 1 to {_MAX_NAME_LENGTH} characters and no comma; got {quote_value(name)}."
        )
    assert options.items is not None
    items = read_items(options.items)
    if needs_store:
        store.read_settings()  # report a missing store before the encoder loads
        stored_names = {measure.name.lower(): measure.name for measure in read_stored_measures(store)}
        name = stored_names.get(name.lower(), name)
    execution = ExecutionConfig(precision=options.precision, device=options.device)  # a few statements need no workers
    blocks = iter_text_blocks(create_statement_pipeline(store, options.encoder, execution), items.texts, execution)
    return SelectedMeasure(name, Measure(items, np.vstack([encoded.docs.vectors for _, encoded in blocks])))


def _score_and_save(
    store: Store, measures: list[SelectedMeasure], options: MeasureOptions
) -> tuple[pd.DataFrame, MeasureScores]:
    """Score the stored documents, and save the measures that are shipped or newly defined."""
    store.read_settings()  # raises if the store is missing
    measures_to_save = [measure for measure in measures if measure.is_shipped or options.items is not None]
    if measures_to_save and store.is_read_only():
        logger.warning(f"{store.path} is read-only, so this result is not saved in it.")
        measures_to_save = []
    with store.acquire_write_lock("measure") if measures_to_save else nullcontext():
        catalog = documents.read_catalog(store)
        scores = score_stored_documents(store, measures, catalog, options)
        if measures_to_save:
            save_measures(store, measures_to_save, scores.out_of_sample_scores.set_axis(catalog["doc_id"]))
    return catalog, scores
