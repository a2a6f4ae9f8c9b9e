"""Read and complete the predictions for stored documents, rows and authors."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.core.traits import sort_traits
from hyperpersona_dgl.datasets.cases import AGGREGATION_LEVELS, AggregationLevel, Cases
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.prediction_table import (
    IN_SAMPLE_NOTE,
    IN_SAMPLE_ROLES,
    UNCHECKED_ROLE,
    build_prediction_tables,
    interleave_tables,
    log_excluded_authors,
    mask_short_authors,
)
from hyperpersona_dgl.inference.scoring import score_stored_cases
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, Predictions
from hyperpersona_dgl.options.execution import DeviceName
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.store import Store

_NOT_EVALUATED_NOTE = "not part of this evaluation"


def collect_outcomes(models: Sequence[SelectedModel]) -> Outcomes:
    """Return the selected traits of these models, in canonical order."""
    outcomes = {trait: model.outcomes[trait] for model in models for trait in model.traits}
    return Outcomes(tuple(outcomes[trait] for trait in sort_traits(outcomes)))


def collect_stored_predictions(
    store: Store,
    models: Sequence[SelectedModel],
    level: AggregationLevel,
    min_words: int = 1,
    device: DeviceName = "auto",
) -> pd.DataFrame:
    """Return one row per stored id of `level` and selected trait. Missing predictions are computed but not stored.

    The columns are the id, trait, score, label, n_words, run_id, note, role and probabilities. An author with fewer
    than `min_words` words gets no score.
    """
    catalog = documents.read_catalog(store)
    id_column = f"{level}_id"
    word_counts = catalog.groupby(id_column, sort=False)["n_words"].sum()
    columns = [id_column, "trait", "score", "label", "note", "role", "probabilities"]
    parts = [
        part.loc[part["trait"].isin(model.traits), columns]
        for model in models
        for part in _read_or_compute_predictions(store, model, level, word_counts.index.tolist(), device)
        if len(part)
    ]
    table = pd.concat(parts) if parts else pd.DataFrame(columns=columns)

    traits = collect_outcomes(models).names
    complete_index = pd.MultiIndex.from_product([word_counts.index, traits], names=[id_column, "trait"])
    table = table.set_index([id_column, "trait"]).reindex(complete_index).reset_index()
    table = table.astype({"note": object, "score": float})
    table["n_words"] = np.repeat(word_counts.to_numpy(), len(traits))
    table["run_id"] = table["trait"].map({trait: model.name for model in models for trait in model.traits})
    table.loc[table["role"].isna(), "note"] = _NOT_EVALUATED_NOTE
    is_in_sample = table["role"].isin(IN_SAMPLE_ROLES) & (table["role"] != UNCHECKED_ROLE)
    table.loc[is_in_sample & table["score"].notna(), "note"] = IN_SAMPLE_NOTE
    if min_words > 1:
        excluded = catalog[~has_min_words(catalog, min_words)]
        mask_short_authors(table, table[id_column].isin(excluded[id_column]).to_numpy(), min_words)
        log_excluded_authors(excluded["author_id"].nunique(), min_words)
    return table[[id_column, "trait", "score", "label", "n_words", "run_id", "note", "role", "probabilities"]]


def backfill_predictions(store: Store, models: Sequence[SelectedModel], device: DeviceName) -> None:
    """Store the predictions that each trained run lacks, so that the SQL views have them."""
    for model in models:
        run = model.run
        if run and run.kind == "train" and any(_find_unscored_ids(store, run).values()):
            with store.acquire_write_lock("predict"):
                # The store may have changed during the wait for the lock.
                tables_by_level = _score_ids(store, model, _find_unscored_ids(store, run), device)
                runs.add_predictions(store, run, tables_by_level)


def score_levels(
    store: Store,
    model: CrossFittedModel,
    cases_by_level: Mapping[AggregationLevel, Cases],
    *extra_cases: Cases,
    device: DeviceName,
) -> tuple[dict[str, pd.DataFrame], list[Predictions]]:
    """Score the stored cases of several levels in one pass.

    Returns
    -------
    tables_by_level : dict of str to DataFrame
        Each level's rows, as a run stores them.
    predictions : list of Predictions
        The predictions for each level's cases, and then for each of `extra_cases`.
    """
    case_sets = [*cases_by_level.values(), *extra_cases]
    all_predictions = score_stored_cases(store, model, Cases.concatenate(case_sets), device)
    predictions = []
    start = 0
    for cases in case_sets:
        predictions.append(all_predictions.take(slice(start, start + len(cases))))
        start += len(cases)

    traits = model.signature.outcomes.names
    tables_by_level: dict[str, pd.DataFrame] = {}
    for (level, cases), level_predictions in zip(cases_by_level.items(), predictions, strict=False):
        trait_tables = build_prediction_tables(f"{level}_id", cases, model, level_predictions, traits)
        word_counts = cases.sum_column("n_words")
        tables_by_level[level] = interleave_tables([table.assign(n_words=word_counts) for table in trait_tables])
    return tables_by_level, predictions


def _read_or_compute_predictions(
    store: Store, model: SelectedModel, level: AggregationLevel, all_ids: list[str], device: DeviceName
) -> list[pd.DataFrame]:
    """Return tables that together hold a model's predictions at `level`. An evaluation has only its stored ones."""
    parts = []
    unscored_ids = all_ids
    if model.run:
        stored_rows = runs.read_predictions(store, model.run, level)
        unscored_ids = runs.find_unscored_ids(store, model.run.run_id, level) if model.run.kind == "train" else []
        parts.append(stored_rows[~stored_rows[f"{level}_id"].isin(unscored_ids)])
    if unscored_ids:
        parts.append(_score_ids(store, model, {level: unscored_ids}, device)[level])
    return parts


def _find_unscored_ids(store: Store, run: runs.Run) -> dict[AggregationLevel, list[str]]:
    return {level: runs.find_unscored_ids(store, run.run_id, level) for level in AGGREGATION_LEVELS}


def _score_ids(
    store: Store, model: SelectedModel, ids_by_level: Mapping[AggregationLevel, list[str]], device: DeviceName
) -> dict[str, pd.DataFrame]:
    """Score these stored ids, and return the rows of each level that has any."""
    catalog = documents.read_catalog(store, "text")
    masks_by_level = {level: catalog[f"{level}_id"].isin(ids) for level, ids in ids_by_level.items() if ids}
    if not masks_by_level:
        return {}
    # The leakage check needs all documents of the authors concerned.
    author_ids = catalog["author_id"][np.any(list(masks_by_level.values()), axis=0)]
    run_doc_ids = runs.read_run_table(store, "folds", model.run.run_id)["doc_id"] if model.run else ()
    annotated = model.annotate_leakage(catalog[catalog["author_id"].isin(author_ids)], run_doc_ids)
    cases_by_level = {
        level: Cases.from_groups(annotated[mask[annotated.index]], f"{level}_id")
        for level, mask in masks_by_level.items()
    }
    tables_by_level, predictions = score_levels(store, model.load_model(), cases_by_level, device=device)
    predictions[0].warn_if_shifted()
    return tables_by_level
