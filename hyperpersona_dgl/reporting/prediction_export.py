"""Build the wide table of `export predictions`: scores, measures, observed labels and ingested columns."""

import logging
from collections.abc import Collection

import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.datasets.cases import AggregationLevel
from hyperpersona_dgl.features.persistence import compute_measure_scores
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.prediction_table import IN_SAMPLE_ROLES, pivot_out_of_sample
from hyperpersona_dgl.inference.stored_predictions import collect_outcomes, collect_stored_predictions
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.summary import describe_outdated_runs

logger = logging.getLogger(__name__)

_NOUN_BY_LEVEL = {"doc": "document", "row": "row", "author": "author"}  # from finest to coarsest
# A trait with one of these names is exported as NAME_score.
_FIXED_COLUMNS = ("doc_id", "row_id", "author_id", "n_documents", "n_words", "run_id", "note", "unit")


def build_prediction_export(
    store: Store, models: list[SelectedModel], requested_level: AggregationLevel | None
) -> pd.DataFrame:
    """Return a row for each document, row or author, with no in-sample score.

    Without `requested_level`, the rows are those of the finest level at which a trait was evaluated.
    """
    catalog, metadata = documents.read_catalog_and_metadata(store)
    outcomes = collect_outcomes(models)
    level_by_trait = {
        outcome.name: requested_level or _get_evaluated_level(catalog, outcome.unit, models) for outcome in outcomes
    }
    level = min(level_by_trait.values(), key=list(_NOUN_BY_LEVEL).index)
    table = _build_score_table(store, models, catalog, level, level_by_trait)
    reason = "" if requested_level or level == "doc" else ", as was evaluated"
    logger.info(f"The file has one row for each {_NOUN_BY_LEVEL[level]}{reason}.")

    group_ids = catalog[f"{level}_id"]
    measure_scores = compute_measure_scores(store, catalog).reindex(catalog["doc_id"]).set_axis(catalog.index)
    measure_scores = _add_unique_suffix(measure_scores, "_measure", table.columns)
    table = table.join(measure_scores.groupby(group_ids).mean())

    labels = read_label_table(store).reindex(catalog["doc_id"]).set_axis(catalog.index)
    labels = _add_unique_suffix(labels.filter(outcomes.names), "_observed", table.columns)
    reserved_names = {group_ids.name, *table.columns, *labels.columns}
    metadata = metadata.rename(columns=lambda name: f"meta_{name}" if name in reserved_names else name)
    ingested = pd.concat([labels, metadata.mask(metadata == "")], axis=1).groupby(group_ids, sort=False)
    shared_values = ingested.first().where(ingested.nunique() <= 1)  # empty where a group's documents differ
    return table.join(shared_values).reset_index()


def _get_evaluated_level(
    catalog: pd.DataFrame, unit: AggregationLevel, models: list[SelectedModel]
) -> AggregationLevel:
    """Return the level of a run's metrics, or "doc" if that has the same cases."""
    if not models[0].run or catalog[f"{unit}_id"].is_unique:
        return "doc"
    return unit


def _add_unique_suffix(table: pd.DataFrame, suffix: str, used_names: Collection[str]) -> pd.DataFrame:
    """Append `suffix` to each column's name, repeatedly if the result is among `used_names`."""
    return table.rename(columns=lambda name: _make_unique_name(name + suffix, suffix, used_names))


def _make_unique_name(name: str, suffix: str, used_names: Collection[str]) -> str:
    while name in used_names:
        name += suffix
    return name


def _build_score_table(
    store: Store,
    models: list[SelectedModel],
    catalog: pd.DataFrame,
    level: AggregationLevel,
    level_by_trait: dict[str, AggregationLevel],
) -> pd.DataFrame:
    """Return the sizes, scores, run_id, note and unit of each case, indexed by the ids of `level`."""
    id_column = f"{level}_id"
    by_case = catalog.groupby(id_column, sort=False)
    cases = by_case[["author_id"]].first()
    table = cases.drop(columns=id_column, errors="ignore")
    if level != "doc":
        table["n_documents"] = by_case.size()
    table["n_words"] = by_case["n_words"].sum()

    outcomes = collect_outcomes(models)
    notes = []
    for score_level in dict.fromkeys(level_by_trait.values()):
        predictions = collect_stored_predictions(store, models, score_level)
        predictions = predictions[predictions["trait"].map(level_by_trait) == score_level]
        prediction_ids = predictions[f"{score_level}_id"]
        in_sample_count = prediction_ids[predictions["role"].isin(IN_SAMPLE_ROLES)].nunique()
        if in_sample_count:
            logger.warning(f"The in-sample scores of {in_sample_count} {_NOUN_BY_LEVEL[score_level]}s are left empty.")
        lookup_ids = cases.index
        if score_level != level:
            traits = ", ".join(predictions["trait"].unique())
            logger.info(f"{traits}: each row has its author's score, as that is the unit.")
            lookup_ids = cases["author_id"]
        scores = pivot_out_of_sample(predictions, outcomes).reindex(lookup_ids).set_axis(cases.index)
        scores = scores.join(_list_predicted_codes(predictions, outcomes).reindex(lookup_ids).set_axis(cases.index))
        used_names = {*_FIXED_COLUMNS, *outcomes.names}
        new_names = {name: _make_unique_name(name, "_score", used_names) for name in _FIXED_COLUMNS}
        table = table.join(scores.rename(columns=new_names))
        notes.append(predictions.groupby(f"{score_level}_id")["note"].first().reindex(lookup_ids).set_axis(cases.index))
    table["run_id"] = ", ".join(str(selected.name) for selected in models)
    table["note"] = pd.concat(notes).groupby(level=0).first()
    outdated_note = _describe_outdated_models(store, models)
    if outdated_note:
        table["note"] = [outdated_note if pd.isna(note) else f"{note}; {outdated_note}" for note in table["note"]]
    table["unit"] = _NOUN_BY_LEVEL[level]
    return table


def _list_predicted_codes(predictions: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Return a column for each multi-label group, with each id's predicted codes as a coder would write them.

    A cell is empty if any of its codes is in-sample or has no label.
    """
    labels = predictions.assign(label=predictions["label"].mask(predictions["role"].isin(IN_SAMPLE_ROLES)))
    labels = labels.pivot(index=predictions.columns[0], columns="trait", values="label")
    columns = {}
    for group, group_labels in labels.T.groupby(lambda trait: outcomes[trait].label_group):
        codes = group_labels.index.str.removeprefix(f"{group}_").to_numpy()
        cells = [";".join(codes[is_high]) or "none" for is_high in group_labels.eq("high").to_numpy().T]
        name = _make_unique_name(str(group), "_codes", set(outcomes.names)) if group in outcomes.names else group
        columns[name] = pd.Series(cells, labels.index, object).where(group_labels.notna().all())
    return pd.DataFrame(columns, labels.index)


def _describe_outdated_models(store: Store, models: list[SelectedModel]) -> str:
    reasons = describe_outdated_runs(store)
    run_ids = [selected.run.run_id for selected in models if selected.run]
    return "; ".join(f"run {run_id} is out of date: {reasons[run_id]}" for run_id in run_ids if run_id in reasons)
