"""Compare the stored texts' scores by one of the user's own columns."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import pandas as pd

from hyperpersona_dgl.analysis.comparison_sample import MIN_AUTHORS_PER_GROUP, ComparisonSample, build_sample
from hyperpersona_dgl.analysis.group_comparison import SCORE_SCALE_SUFFIX, TraitValues, compare_traits
from hyperpersona_dgl.core.outcomes import Outcome
from hyperpersona_dgl.datasets.cases import AGGREGATION_LEVELS, AggregationLevel
from hyperpersona_dgl.datasets.control_design import describe_controls
from hyperpersona_dgl.datasets.covariates import (
    add_trait_columns,
    fill_within_authors,
    get_time_unit,
    has_within_group_variation,
    parse_covariates,
)
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.datasets.unit_rule import infer_unit
from hyperpersona_dgl.evaluation.estimates import CHANCE_VALUES
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.features.persistence import compute_measure_scores
from hyperpersona_dgl.inference.model_selector import ModelSelector, SelectedModel
from hyperpersona_dgl.inference.prediction_table import pivot_out_of_sample
from hyperpersona_dgl.inference.stored_predictions import collect_outcomes, collect_stored_predictions
from hyperpersona_dgl.options.analysis import CompareOptions
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import split_option_values

logger = logging.getLogger(__name__)

_LEVEL_NOUNS = {"doc": "document", "row": "row", "author": "author"}
_SIGNIFICANCE_LEVEL = 0.05  # the conventional level, for the test against chance
_MEASURE_SUFFIX = "_measure"  # distinguishes a measure from a trained trait of the same name


class _ScoreSources(NamedTuple):
    """The `models` to compare, and each document's scores on the measures to compare."""

    models: list[SelectedModel]
    measure_scores: pd.DataFrame


class _ComparedTrait(NamedTuple):
    """A trait's `values`, and the aggregation `level` whose ids index them."""

    level: AggregationLevel
    values: TraitValues


def compare_scores(store: Store, selector: ModelSelector, options: CompareOptions) -> pd.DataFrame:
    """Compare each selected trait and measure by the column `options.by`, and return one row for each contrast."""
    catalog, metadata = documents.read_catalog_and_metadata(store)
    labels = read_label_table(store).reindex(catalog["doc_id"]).set_axis(catalog.index)
    covariate_names = [options.by, *split_option_values(options.control)]
    covariates = parse_covariates(add_trait_columns(metadata, labels), covariate_names, first_as_groups=options.groups)
    covariates = fill_within_authors(covariates, catalog["author_id"].to_numpy())
    max_level = _find_max_level(catalog, covariates.iloc[:, 0])

    sources = _select_score_sources(store, selector, options, catalog)
    traits = [
        *_iter_predicted_traits(store, catalog, labels, sources.models, max_level, options.min_words),
        *_iter_measures(catalog, sources.measure_scores, max_level, options.min_words),
    ]

    @cache
    def get_sample(level: AggregationLevel) -> ComparisonSample:
        sample = build_sample(catalog, covariates, level, options.reference, length_control=options.length_control)
        _log_sample(sample, catalog[f"{level}_id"].nunique(), list(covariates))
        return sample

    table = compare_traits((get_sample(trait.level), trait.values) for trait in traits)
    predictor_name = table.attrs["by"] = str(covariates.columns[0])
    _log_interpretation(table, predictor_name, get_time_unit(covariates, predictor_name))
    return table


def _find_max_level(catalog: pd.DataFrame, predictor: pd.Series) -> AggregationLevel:
    """Return the largest aggregation level within which `predictor` is constant."""
    for level in reversed(AGGREGATION_LEVELS):
        if not has_within_group_variation(predictor, catalog[f"{level}_id"].to_numpy()):
            return level
    return "doc"


def _select_score_sources(
    store: Store, selector: ModelSelector, options: CompareOptions, catalog: pd.DataFrame
) -> _ScoreSources:
    """Select the models and measures that `options.trait` names.

    The default is all of them, except that the shipped model is not compared beside a measure.
    """
    measure_scores = compute_measure_scores(store, catalog).set_axis(catalog.index)
    if options.run is None:
        trained_traits = list(runs.read_current_run_ids(store))
    else:
        trained_traits = runs.read_run(store, options.run).traits
    trained_keys = {trait.lower() for trait in trained_traits}
    renames = {name: name + _MEASURE_SUFFIX for name in measure_scores if name.lower() in trained_keys}
    measure_scores = measure_scores.rename(columns=renames)

    measures_by_alias = {(name + suffix).lower(): name for name in measure_scores for suffix in (_MEASURE_SUFFIX, "")}
    requested = split_option_values(options.trait)
    measures = [measures_by_alias[name.lower()] for name in requested if name.lower() in measures_by_alias]
    traits = [name for name in requested if name.lower() not in measures_by_alias]
    selects_all = not requested or "all" in map(str.lower, requested)
    if selects_all and options.run is None:
        measures = list(measure_scores)
        if trained_traits and not traits:
            traits = ["all"]

    models = selector.select_models(traits, options.run) if traits or not measures else []
    return _ScoreSources(models, measure_scores[list(dict.fromkeys(measures))])


def _iter_predicted_traits(
    store: Store,
    catalog: pd.DataFrame,
    labels: pd.DataFrame,
    models: Sequence[SelectedModel],
    max_level: AggregationLevel,
    min_words: int,
) -> Iterator[_ComparedTrait]:
    """Yield each trait's out-of-sample scores and its labels, at the trait's own unit or at `max_level` if smaller."""
    stored_outcomes = documents.read_outcomes(store)
    outcomes = collect_outcomes(models)
    labels = labels.reindex(columns=outcomes.names)

    @cache
    def get_scores(level: AggregationLevel) -> pd.DataFrame:
        return pivot_out_of_sample(collect_stored_predictions(store, models, level, min_words), outcomes)

    for outcome in outcomes:
        trait_labels = labels[outcome.name]
        stored_outcome = stored_outcomes[outcome.name] if outcome.name in stored_outcomes.names else outcome
        unit: AggregationLevel = infer_unit(catalog, trait_labels) if trait_labels.notna().any() else outcome.unit
        level = min(unit, max_level, key=AGGREGATION_LEVELS.index)
        run = next(model.run for model in models if outcome.name in model.traits)
        _check_run_level(catalog, run, outcome, level)
        beats_chance = run is None or _beats_chance(store, run, outcome.name)
        for name, column_labels in _expand_labels(outcome, stored_outcome, trait_labels).items():
            values = TraitValues(
                name=name,
                scores=get_scores(level)[name],
                labels=column_labels.groupby(catalog[f"{level}_id"]).mean(),
                is_probability=outcome.kind != "continuous",
                has_same_scale=stored_outcome.kind == outcome.kind,
                beats_chance=beats_chance,
            )
            yield _ComparedTrait(level, values)


def _iter_measures(
    catalog: pd.DataFrame, measure_scores: pd.DataFrame, level: AggregationLevel, min_words: int
) -> Iterator[_ComparedTrait]:
    """Yield each measure's mean scores at `level`. A measure has no labels."""
    mean_scores = measure_scores[has_min_words(catalog, min_words)].groupby(catalog[f"{level}_id"]).mean()
    for name, scores in mean_scores.items():
        values = TraitValues(str(name), scores, labels=scores[:0], is_probability=False, has_same_scale=False)
        yield _ComparedTrait(level, values)


def _expand_labels(predicted: Outcome, stored: Outcome, labels: pd.Series) -> dict[str, pd.Series]:
    """Return the documents' labels for each column of a trait's scores, by the column's name."""
    if bool(predicted.classes) != bool(stored.classes):  # classes and numbers cannot substitute for each other
        labels = pd.Series(float("nan"), labels.index)
    if not predicted.classes:
        return {predicted.name: labels}
    # Of two classes, the first is only the complement of the second.
    classes = predicted.classes[1:] if predicted.width == 2 else predicted.classes
    return {f"{predicted.name}_{name}": (labels == name).astype(float).mask(labels.isna()) for name in classes}


def _beats_chance(store: Store, run: runs.Run, trait: str) -> bool:
    """Return whether a run's held-out scores of `trait` beat chance, by its test or by the interval of its r or AUC."""
    metrics = runs.read_run_table(store, "metrics", run.run_id)
    metrics = metrics[(metrics["model"] == run.model) & (metrics["trait"] == trait)]
    is_significant = (metrics["metric"] == "p_holm") & (metrics["value"] < _SIGNIFICANCE_LEVEL)
    return bool((is_significant | (metrics["low"] > metrics["metric"].map(CHANCE_VALUES))).any())


def _check_run_level(catalog: pd.DataFrame, run: runs.Run | None, outcome: Outcome, level: AggregationLevel) -> None:
    """Reject an evaluation at a level below its unit, since it gives all of a unit's texts one score."""
    if run is None or run.kind == "train":
        return
    if has_within_group_variation(catalog[f"{level}_id"], catalog[f"{outcome.unit}_id"].to_numpy()):
        raise OptionError(
            f"Run {run.run_id} is an evaluation, with one score of {outcome.name} for each {outcome.unit}, and this "
            f"comparison needs one for each {_LEVEL_NOUNS[level]}. Run `hp train`, and leave out "
            f"{format_option('run')}."
        )


def _log_sample(sample: ComparisonSample, total_count: int, covariate_names: list[str]) -> None:
    """Log which observations are excluded, and how those of one author are treated."""
    noun = _LEVEL_NOUNS[sample.level]
    excluded_count = total_count - len(sample.predictor)
    if excluded_count:
        reason = f"with no value for {' or '.join(covariate_names)}"
        if sample.excluded_groups:
            group_names = ", ".join(sample.excluded_groups)
            reason += f", or in a group of fewer than {MIN_AUTHORS_PER_GROUP} authors ({group_names}),"
        logger.warning(f"{excluded_count} {noun}s {reason} are left out.")

    predictor_name = covariate_names[0]
    if sample.within_authors:
        logger.info(
            f"{predictor_name} is compared within people: each author's {noun}s with each other, with errors "
            "clustered by author."
        )
    elif not sample.authors.is_unique:
        logger.info(f"Each {noun} is an observation, and errors are clustered by author.")
    if sample.controls:
        logger.info(f"Controls: {describe_controls(sample.controls)}.")


def _log_interpretation(table: pd.DataFrame, predictor_name: str, time_unit: str | None) -> None:
    """Log what the table tests, and the scale of its effects."""
    reference = table["reference"].iloc[0]
    if reference:
        logger.info(f"Each group is compared with {reference}.")
    elif time_unit:
        logger.info(
            f"The difference is the change per {time_unit} of {predictor_name}; {format_option('groups', True)} "
            "treats it as groups."
        )
    else:
        logger.info(f"{predictor_name} is treated as a number; {format_option('groups', True)} treats it as groups.")

    untested_traits = table["trait"][table["note"].notna()].unique()
    if len(untested_traits):
        logger.warning(
            f"The scores of {', '.join(untested_traits)} are not tested, because their model's held-out scores do not "
            "beat chance. Train on more labeled authors."
        )

    caveat = "These are tests of predicted scores, which can differ for reasons other than the trait."
    if table["observed_p"].notna().any():
        caveat += " The observed_ columns test the stored labels."
    logger.info(caveat)

    uses_score_scale = table["measure"].str.endswith(SCORE_SCALE_SUFFIX)
    if not uses_score_scale.all():
        logger.info("d and beta are in standard deviations of the labels, which vary more than scores do.")
    if uses_score_scale.any():
        traits = ", ".join(table["trait"][uses_score_scale].unique())
        logger.warning(
            f"With no labels on their scale, effects for {traits} are in standard deviations of the scores, which may "
            "overstate a difference in the trait."
        )
