"""The `validate` command: gather the psychometric evidence for held-out scores or for measures. It stores nothing."""

import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.accuracy import compare_groups, estimate_accuracy
from hyperpersona_dgl.analysis.validation.construct_validity import correlate_other_labels, estimate_discriminant_gaps
from hyperpersona_dgl.analysis.validation.groups import build_grouped_sample, name_groups
from hyperpersona_dgl.analysis.validation.prevalence import compute_prevalence_rows, remove_selected_labels
from hyperpersona_dgl.analysis.validation.reliability import estimate_reliability, estimate_stability
from hyperpersona_dgl.analysis.validation.result import MetricRow, Validation, build_table
from hyperpersona_dgl.analysis.validation.sample import Target, ValidationSample, build_sample
from hyperpersona_dgl.analysis.validation.scorers import MeasureScorer, RunScorer
from hyperpersona_dgl.analysis.validation.targets import parse_reliabilities, select_measure_targets, select_run_targets
from hyperpersona_dgl.analysis.validation.text_parts import score_independent_parts
from hyperpersona_dgl.datasets.covariates import add_trait_columns, fill_within_authors, parse_covariates
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.exceptions import InsufficientDataError, ModelError, OptionError
from hyperpersona_dgl.inference.model_selector import ModelSelector
from hyperpersona_dgl.options.validation import ValidateOptions
from hyperpersona_dgl.reporting.plots import FIGURE_SUFFIXES
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.stats.psychometrics import MIN_AUTHORS
from hyperpersona_dgl.storage import documents, features, runs
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.samples import read_samples
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import split_option_values

logger = logging.getLogger(__name__)

_OPTION_REQUIREMENTS = {"reference": "by", "plot_kind": "plot"}


def validate_scores(store: Store, selector: ModelSelector, options: ValidateOptions) -> pd.DataFrame:
    """Return the table of `run_validation`, and write its figure if `options.plot` names a file."""
    for name, required_name in _OPTION_REQUIREMENTS.items():
        if getattr(options, name) is not None and getattr(options, required_name) is None:
            raise OptionError(f"{format_option(name)} has no effect without {format_option(required_name)}.")
    plot_context: AbstractContextManager[Path | None] = nullcontext()
    if options.plot is not None:
        plot_context = open_output_path(store, Path(options.plot), FIGURE_SUFFIXES, options.force)
    with plot_context as plot_path:
        validation = run_validation(store, selector, options)
        if plot_path is not None:
            from hyperpersona_dgl.reporting.plots.validation import save_validation_figure

            save_validation_figure(validation, options.plot_kind, plot_path)
    _log_methods(validation)
    return validation.table


def run_validation(store: Store, selector: ModelSelector, options: ValidateOptions) -> Validation:
    """Compute every metric that the store's labels and design allow.

    Raises
    ------
    ModelError
        If the store has neither a run nor a measure, and `options` names none.
    InsufficientDataError
        If too few authors have a held-out score.
    """
    draws = read_samples(store)
    label_table = remove_selected_labels(read_label_table(store), documents.read_outcomes(store), draws)
    targets = _select_targets(store, selector, options, label_table)
    reliabilities = _read_label_reliabilities(store) | parse_reliabilities(options.reliability, list(label_table))
    samples = [_build_checked_sample(target, label_table) for target in targets]
    grouped_samples = _build_grouped_samples(store, targets, label_table, options)
    seed = options.seed

    rows = []
    for sample in samples:
        label = sample.target.label
        rows += estimate_accuracy(sample, seed, reliabilities.get(label.name) if label else None)
    rows += compute_prevalence_rows(samples, label_table, draws)
    # A code is mentioned in one place of a text, and is not a construct that its parts or other codes should reflect.
    construct_samples = [sample for sample in samples if not (sample.target.label and sample.target.label.label_group)]
    reliability_rows, reliability_parts = _estimate_reliabilities(construct_samples, options)
    rows += reliability_rows
    for sample in construct_samples:
        if sample.target.scorer.catalog["row_id"].nunique() > sample.target.scorer.catalog["author_id"].nunique():
            rows += estimate_stability(build_sample(sample.target, label_table, "row"), seed)
        rows += correlate_other_labels(sample, label_table.select_dtypes("number"), seed)
    for level_samples in _group_samples(construct_samples, lambda sample: sample.level):
        rows += estimate_discriminant_gaps(level_samples, seed)
    for sample, groups in grouped_samples:
        rows += compare_groups(sample, groups, seed)
    if options.learning_curve:
        rows += _estimate_learning_curves(samples, options)

    table = build_table(rows, [sample.name for sample in samples])
    table.attrs["by"] = options.by
    return Validation(table, samples, [sample for sample, _ in grouped_samples], reliability_parts)


def _select_targets(
    store: Store, selector: ModelSelector, options: ValidateOptions, label_table: pd.DataFrame
) -> list[Target]:
    """Select the named measures, or else the trained traits, or else the stored measures."""
    measure_names = split_option_values(options.measure)
    if measure_names and options.run is not None:
        raise OptionError(f"Give {format_option('measure')} or {format_option('run')}, not both.")
    catalog = documents.read_catalog(store, "text")
    outcomes = documents.read_outcomes(store)
    if not measure_names and (options.run is not None or runs.read_current_run_ids(store)):
        targets = []
        for model in selector.select_models(options.trait, options.run):
            assert model.run is not None
            is_included = has_min_words(catalog, model.run.config.get("min_words", 1))
            targets += select_run_targets(RunScorer(store, catalog[is_included], options.device, model), outcomes)
        return targets

    measure_names = measure_names or [definition.name for definition in features.read_definitions(store, "measure")]
    if not measure_names:
        raise ModelError(
            f"The store has no trained model and no measure to validate. Run `hp train`, or give "
            f"{format_option('measure', 'valence')}."
        )
    scorer = MeasureScorer(store, catalog, options.device, measure_names)
    return select_measure_targets(scorer, options.trait, outcomes, label_table)


def _read_label_reliabilities(store: Store) -> dict[str, float]:
    """Return each composite's alpha, if it is positive."""
    traits = documents.read_traits(store).to_dict("records")
    return {row["trait"]: row["alpha"] for row in traits if (row["alpha"] or 0) > 0}


def _build_checked_sample(target: Target, label_table: pd.DataFrame) -> ValidationSample:
    sample = build_sample(target, label_table)
    if sample.author_count < MIN_AUTHORS:
        raise InsufficientDataError(
            f"{sample.author_count} authors have a held-out score of {target.name}; {MIN_AUTHORS} or more are required."
        )
    unit_count = target.scorer.catalog[f"{target.level}_id"].nunique()
    if len(sample) < unit_count:
        logger.info(
            f"Left out {unit_count - len(sample):,} of {unit_count:,} {target.level}s, which have no held-out score of "
            f"{target.name}."
        )
    if target.label and sample.labeled.author_count < MIN_AUTHORS:
        logger.warning(
            f"{target.name} is not compared with its label: {sample.labeled.author_count} authors have both, and at "
            f"least {MIN_AUTHORS} are required."
        )
    return sample


def _build_grouped_samples(
    store: Store, targets: Sequence[Target], label_table: pd.DataFrame, options: ValidateOptions
) -> list[tuple[ValidationSample, list[str]]]:
    """Split each labeled target by `options.by`, which may also name a label, or "question"."""
    if options.by is None:
        return []
    labeled_targets = [target for target in targets if target.label]
    if not labeled_targets:
        raise OptionError(
            f"{format_option('by')} compares accuracy, which needs a label. Name one with {format_option('trait')}, or "
            "use `hp compare` to compare the groups' scores."
        )
    catalog, metadata = documents.read_catalog_and_metadata(store)
    if catalog["question"].notna().any() and "question" not in metadata:
        metadata["question"] = catalog["question"]
    columns = add_trait_columns(metadata, label_table.reindex(catalog["doc_id"]).set_axis(catalog.index))
    covariates = fill_within_authors(parse_covariates(columns, [options.by]), catalog["author_id"].to_numpy())
    groups = name_groups(covariates.iloc[:, 0]).set_axis(catalog["doc_id"])
    return [build_grouped_sample(target, label_table, groups, options.reference) for target in labeled_targets]


def _estimate_reliabilities(
    samples: Sequence[ValidationSample], options: ValidateOptions
) -> tuple[list[MetricRow], dict[str, str]]:
    """Return the rows of `reliability`, and a description of each trait's parts."""
    rows = []
    descriptions = {}
    for batch in _batch_by_scorer(samples):
        parts = score_independent_parts(batch, options.seed, all_texts=options.all_texts)
        if parts is None:
            continue
        for sample in batch:
            part_scores = np.stack(list(parts.select_scores(sample).values()), axis=-1)
            rows += estimate_reliability(sample, part_scores, options.seed)
            descriptions[sample.name] = parts.description
    return rows, descriptions


def _estimate_learning_curves(samples: Sequence[ValidationSample], options: ValidateOptions) -> list[MetricRow]:
    from hyperpersona_dgl.analysis.validation.learning_curve import estimate_author_curve, estimate_word_curve

    samples = [sample for sample in samples if sample.labeled.author_count >= MIN_AUTHORS]
    if not samples:
        logger.warning(f"There is no learning curve without a label. Name one with {format_option('trait')}.")
    rows = []
    for batch in _group_samples(samples, lambda sample: sample.target.scorer):
        scorer = batch[0].target.scorer
        if isinstance(scorer, RunScorer) and scorer.can_score_parts:
            rows += estimate_author_curve(scorer, batch, options.seed)
    for batch in _batch_by_scorer(samples):
        rows += estimate_word_curve(batch, options.seed, all_texts=options.all_texts)
    return rows


def _batch_by_scorer(samples: Sequence[ValidationSample]) -> list[list[ValidationSample]]:
    """Group the samples whose parts can be scored in one pass, and omit those whose parts cannot be scored."""
    scorable_samples = [sample for sample in samples if sample.target.scorer.can_score_parts]
    return _group_samples(scorable_samples, lambda sample: (sample.target.scorer, sample.level))


def _group_samples(
    samples: Sequence[ValidationSample], get_key: Callable[[ValidationSample], Hashable]
) -> list[list[ValidationSample]]:
    groups: dict[Hashable, list[ValidationSample]] = {}
    for sample in samples:
        groups.setdefault(get_key(sample), []).append(sample)
    return list(groups.values())


def _log_methods(validation: Validation) -> None:
    """Log what the table does not show: each measure's label, and the parts behind `reliability`."""
    for sample in validation.samples:
        if sample.target.is_measure and sample.target.label and sample.name == sample.target.score_name:
            logger.info(f"The measure {sample.name} is compared with the label {sample.target.label.name}.")
    if not all(sample.target.scorer.can_score_parts for sample in validation.samples):
        logger.warning("An evaluation keeps no model, so it has no reliability or learning curve. Run `hp train`.")
    for description in dict.fromkeys(validation.reliability_parts.values()):
        traits = [trait for trait, parts in validation.reliability_parts.items() if parts == description]
        logger.info(f"For {', '.join(traits)}, reliability is between {description}.")
