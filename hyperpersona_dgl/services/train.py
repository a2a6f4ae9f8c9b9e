"""Train a model, and store it with its training record, its metrics and a score for every document."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.cases import AGGREGATION_LEVELS, Cases
from hyperpersona_dgl.datasets.training_data import TrainingData, load_training_data
from hyperpersona_dgl.evaluation.cross_fitting import (
    Split,
    TrainingSplits,
    assemble_model,
    cross_fit,
    make_training_splits,
    prepare_kinds,
)
from hyperpersona_dgl.evaluation.repeated_measures import append_within_between
from hyperpersona_dgl.evaluation.summary import summarize_metrics
from hyperpersona_dgl.inference.stored_predictions import score_levels
from hyperpersona_dgl.inference.training_record import TrainingRecord
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, Predictions
from hyperpersona_dgl.model.domain_check import start_loading_language_identifier
from hyperpersona_dgl.model.interface import Member
from hyperpersona_dgl.model.kinds import BASELINE_KIND, get_model_class
from hyperpersona_dgl.model.serialization.card import build_model_card
from hyperpersona_dgl.model.serialization.safetensors_io import serialize_model
from hyperpersona_dgl.options.training import TrainOptions
from hyperpersona_dgl.storage import runs
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)


class _StoreScores(NamedTuple):
    """The prediction `tables` of each aggregation level, and the labeled units' `unit_predictions`."""

    tables: dict[str, pd.DataFrame]
    unit_predictions: Predictions


def train_model(store: Store, options: TrainOptions) -> pd.DataFrame:
    """Train and store one run, and return its held-out metrics with `attrs["run_id"]`."""
    start_loading_language_identifier()
    kind = get_model_class(options.model.lower(), options.recipe)
    model_name = kind.reported_as or kind.name
    store.read_settings()  # fails for a path that is not a store, before a lock file is created beside it
    with store.acquire_write_lock("train"):
        data = load_training_data(store, options, kind)
        training_splits = make_training_splits(kind, data.units, options.seed)
        folds, splits = training_splits
        prepare_kinds([kind], data.problem, len(splits))
        fold_results = cross_fit(
            kind, data.problem, data.units.labels, splits, options.seed, is_selected=data.is_selected
        )
        model = assemble_model(data.problem, data.units, fold_results, data.excluded_questions)

        record = TrainingRecord.from_run(data.catalog, data.units, folds, splits)
        scores = _score_store(store, model, data, record, splits, options)
        metrics = _summarize_held_out(kind, data, training_splits, scores.unit_predictions, options.seed)

        config = data.config | {"folds": int(folds.max() + 1), "members": [result.history for result in fold_results]}
        results = runs.RunResults(data.build_folds_table(folds[None]), metrics, {model_name: scores.tables})
        card = build_model_card(model, metrics, data.units.documents["author_id"].nunique())
        run_id = runs.save_run(
            store, "train", model_name, config, results, weights=serialize_model(model, card), record=record.to_bytes()
        )
        current_run_ids = runs.read_current_run_ids(store)

    is_current = all(current_run_ids[trait] == run_id for trait in data.units.outcomes.names)
    _log_run(run_id, is_cross_fitted=kind.cross_fitted, is_current=is_current)
    metrics.attrs["run_id"] = run_id
    return metrics


def _score_store(
    store: Store,
    model: CrossFittedModel,
    data: TrainingData,
    record: TrainingRecord,
    splits: Sequence[Split],
    options: TrainOptions,
) -> _StoreScores:
    """Score every stored document, row and author, and every labeled unit, in one pass over the store."""
    unit_doc_ids = data.units.documents["doc_id"]
    leakage = record.check_leakage(data.catalog, (split.fold for split in splits))
    catalog = leakage.annotate(data.catalog, unit_doc_ids)
    level_cases = {level: Cases.from_groups(catalog, f"{level}_id") for level in AGGREGATION_LEVELS}
    unit_cases = Cases(catalog.set_index("doc_id").loc[unit_doc_ids].reset_index(), data.units.cases.sizes)
    tables, predictions = score_levels(store, model, level_cases, unit_cases, device=options.device)
    return _StoreScores(tables, predictions[-1])


def _summarize_held_out(
    kind: type[Member], data: TrainingData, training_splits: TrainingSplits, predictions: Predictions, seed: int
) -> pd.DataFrame:
    """Measure the model and the majority baseline on the units that the splits held out."""
    units = data.units
    model_scores = np.full(units.labels.shape, np.nan)
    baseline_scores = np.full(units.labels.shape, np.nan)
    for result in cross_fit(get_model_class(BASELINE_KIND), data.problem, units.labels, training_splits.splits, seed):
        test_indices = result.split.test
        model_scores[test_indices] = predictions.scores[test_indices]
        baseline_scores[test_indices] = result.predict_test_units(data.problem)

    model_name = kind.reported_as or kind.name
    scores = {model_name: model_scores[None]}
    thresholds = {model_name: predictions.thresholds[None]}
    scores.setdefault(BASELINE_KIND, baseline_scores[None])  # the trained model may itself be the baseline
    folds = training_splits.folds[None] if kind.cross_fitted else None
    metrics = summarize_metrics(
        scores, data.test_labels, units.groups, units.outcomes, seed=seed, folds=folds, thresholds=thresholds
    )
    tested_scores = np.where(np.isnan(data.test_labels), np.nan, model_scores)
    return append_within_between(metrics, units, tested_scores, seed, is_cross_validated=kind.cross_fitted)


def _log_run(run_id: int, *, is_cross_fitted: bool, is_current: bool) -> None:
    """Log what the run's metrics describe, and how to use a run that is not the default."""
    if is_cross_fitted:
        tested_sample = "every labeled author, each scored by a model that never saw them"
    else:
        tested_sample = "a test part of 20%"
    logger.info(f"Stored run {run_id}. Its metrics are of {tested_sample}.")
    if not is_current:
        logger.info(
            f"It is an experiment, so it does not replace the default run. Use it with {format_option('run', run_id)}."
        )
