"""Score cases from the store's vectors where the model can use them, and otherwise from their texts.

The documents of every case must have the columns of `LeakageCheck.annotate`, which select the members that score it.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.inference.leakage import LeakageColumn
from hyperpersona_dgl.model.cross_fitted import NOTE_OTHER_QUESTION, UNSEEN_FOLD, CrossFittedModel, Predictions
from hyperpersona_dgl.options.execution import DeviceName, ExecutionConfig
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids
from hyperpersona_dgl.utils.progress import track_progress

if TYPE_CHECKING:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

logger = logging.getLogger(__name__)

type ScoringTask = tuple[CrossFittedModel, Cases]


def get_case_folds(cases: Cases) -> Array:
    """Return each case's fold, which is that of its longest document that has one, with shape [cases]."""
    folds = cases.documents[LeakageColumn.FOLD].to_numpy()
    text_lengths = cases.documents["text"].str.len().to_numpy()
    order = np.lexsort([text_lengths, folds != UNSEEN_FOLD, get_segment_ids(cases.sizes)])
    last_positions = np.cumsum(cases.sizes) - 1
    return folds[order[last_positions]]


def is_store_compatible(store: Store, model: CrossFittedModel) -> bool:
    """Return whether the store has the vectors that the model takes."""
    settings = store.read_settings()
    return settings.encoder == model.signature.spec and (settings.has_words or not model.needs_words)


def score_stored_cases(store: Store, model: CrossFittedModel, cases: Cases, device: DeviceName) -> Predictions:
    """Score cases of stored documents. Cases with the same documents, such as an author and their only text, once."""
    predictions = Predictions.create_empty(len(cases), model.signature.outcomes.width)
    if not len(cases):
        return predictions
    representatives = _find_representatives(cases)
    unique_indices = np.unique(representatives)
    if is_store_compatible(store, model):
        # A model that was trained on long texts reads a case's documents as one text.
        needs_encoding = model.training_statistics.has_long_texts & (cases.sizes[unique_indices] > 1)
    else:
        logger.info("The store lacks the vectors that this model needs, so its texts are encoded anew.")
        needs_encoding = np.ones(len(unique_indices), bool)

    text_indices = unique_indices[needs_encoding]
    if len(text_indices):
        tasks = [(model, cases.take(text_indices))]
        for chunk, (chunk_predictions,) in score_texts(tasks, ExecutionConfig(device=device)):
            predictions.set_rows(text_indices[chunk], chunk_predictions)

    vector_indices = unique_indices[~needs_encoding]
    with track_progress("Scoring", len(vector_indices)) as advance:
        for block in cases.take(vector_indices).iter_blocks(model.signature.spec.width, words=model.needs_words):
            block_indices = vector_indices[block]
            predictions.set_rows(block_indices, _score_stored_vectors(store, model, cases.take(block_indices)))
            advance(len(block))
    return predictions.take(representatives)


def score_texts(tasks: Sequence[ScoringTask], execution: ExecutionConfig) -> Iterator[tuple[slice, list[Predictions]]]:
    """Encode and score cases in chunks. The workers do both steps, so vectors are neither accumulated nor sent.

    Parameters
    ----------
    tasks : sequence of (CrossFittedModel, Cases)
        The models, which share one encoder. Their cases differ only in the result of the leakage check.
    execution : ExecutionConfig
        The device, precision and workers.

    Yields
    ------
    chunk : slice
        The cases in this chunk.
    predictions : list of Predictions
        Each model's predictions for them.
    """
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

    models = tuple(model for model, _ in tasks)
    cases_by_model = [cases for _, cases in tasks]
    signature = models[0].signature
    precision = signature.precision if execution.precision == "auto" else execution.precision
    needs_words = any(model.needs_words for model in models)
    pipeline = EncodingPipeline(signature.spec, precision, execution.device, needs_words)
    character_counts = np.array([len(text) + 1 for text in cases_by_model[0].join_texts()], np.int64)
    with pipeline.open_pool(execution) as pool, track_progress("Scoring", int(character_counts.sum())) as advance:
        chunks = pipeline.split_chunks(character_counts, pool.get_worker_count())
        inputs = ([cases.take(np.arange(chunk.start, chunk.stop)) for cases in cases_by_model] for chunk in chunks)
        for chunk, predictions in zip(chunks, pool.map(_encode_and_score, inputs, models, pipeline), strict=True):
            advance(int(character_counts[chunk].sum()))
            yield chunk, predictions


def _find_representatives(cases: Cases) -> Array:
    """Return, for each case, the index of the first case that has the same documents."""
    doc_keys_by_case = np.split(cases.documents["doc_key"].to_numpy(), np.cumsum(cases.sizes)[:-1])
    group_indices, _ = pd.factorize(np.array([doc_keys.tobytes() for doc_keys in doc_keys_by_case], object))
    _, first_indices = np.unique(group_indices, return_index=True)
    return first_indices[group_indices]


def _score_stored_vectors(store: Store, model: CrossFittedModel, cases: Cases) -> Predictions:
    cases, is_other_question = cases.drop_questions(model.training_statistics.excluded_questions)
    needs_graphs = model.kind.needs == "graphs"
    vectors = cases.read_encoded(store, words=model.needs_words) if needs_graphs else cases.read_vectors(store)
    predictions = model.score(cases.make_batch(vectors), get_case_folds(cases))
    predictions.notes[is_other_question] = NOTE_OTHER_QUESTION
    return predictions


def _encode_and_score(
    cases_by_model: Sequence[Cases], models: Sequence[CrossFittedModel], pipeline: EncodingPipeline
) -> list[Predictions]:
    """Score one chunk with each model. A text that several models read is encoded once."""
    filtered_cases = []
    model_inputs = []
    for model, all_cases in zip(models, cases_by_model, strict=True):
        cases, is_other_question = all_cases.drop_questions(model.training_statistics.excluded_questions)
        filtered_cases.append((cases, is_other_question))
        should_join = model.training_statistics.has_long_texts and cases.sizes.max() > 1
        model_inputs.append(cases.join_documents() if should_join else cases)
    unique_texts = pd.Index(pd.concat([inputs.documents["text"] for inputs in model_inputs]).unique())
    encoded = pipeline.encode(unique_texts.tolist())

    results = []
    for model, inputs, (cases, is_other_question) in zip(models, model_inputs, filtered_cases, strict=True):
        vectors = encoded.take(unique_texts.get_indexer(inputs.documents["text"]))
        predictions = model.score(inputs.make_batch(vectors), get_case_folds(cases))
        predictions.notes[is_other_question] = NOTE_OTHER_QUESTION
        results.append(predictions)
    return results
