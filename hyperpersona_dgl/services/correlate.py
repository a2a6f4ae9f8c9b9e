"""The `correlate` command: find the words, phrases, categories, topics or measures that correlate with an outcome."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.analysis.feature_correlation import (
    Observations,
    build_observations,
    compute_correlations,
    exclude_controls,
    read_observed_labels,
    select_covariates,
    select_significant,
)
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES, resolve_traits
from hyperpersona_dgl.datasets.control_design import describe_controls
from hyperpersona_dgl.datasets.covariates import get_time_unit
from hyperpersona_dgl.datasets.filters import mask_questions, resolve_questions
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.features.extractor import NGRAM_KINDS, FeatureExtractor
from hyperpersona_dgl.features.lexicon_readers import read_dictionary
from hyperpersona_dgl.features.persistence import mask_measured_documents, require_definition
from hyperpersona_dgl.inference.measure_selection import SelectedMeasure
from hyperpersona_dgl.inference.stored_measures import score_stored_sentences
from hyperpersona_dgl.options.analysis import CorrelateOptions
from hyperpersona_dgl.reporting.plots import FIGURE_SUFFIXES
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.stats.partial_correlation import FALSE_DISCOVERY_RATE
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list, split_option_values

logger = logging.getLogger(__name__)

_DEFAULT_SENTENCE_COUNT = 30  # about one screen


def correlate_features(store: Store, options: CorrelateOptions) -> pd.DataFrame:
    """Return the correlations of features with the outcomes, or the sentences that contain one feature."""
    if options.sentences is not None:
        return _find_feature_sentences(store, options)
    plot_output: AbstractContextManager[Path | None] = nullcontext()
    if options.plot is not None:
        plot_output = open_output_path(store, Path(options.plot), FIGURE_SUFFIXES, options.force)
    with plot_output as temp_path:
        extractor, metadata = _load_documents(store, options)
        outcomes = _build_outcomes(extractor, metadata, options)
        min_authors = options.min_authors or min(outcome.default_min_authors for outcome in outcomes)
        features = extractor.extract_features(_get_feature_kind(options), min_authors)
        correlations = compute_correlations(features, outcomes, options.min_authors)
        _log_summary(outcomes, correlations, options)
        if temp_path:
            _save_plot(correlations, options, temp_path)
    if not options.all:
        correlations = select_significant(correlations)
    return correlations.reset_index(drop=True)


def _get_feature_kind(options: CorrelateOptions) -> str:
    return options.features if options.dictionary is None else "dictionary"


def _find_feature_sentences(store: Store, options: CorrelateOptions) -> pd.DataFrame:
    """Return the sentences that contain a feature, each with its document's value of the outcome."""
    if options.plot is not None:
        raise OptionError(f"{format_option('sentences')} cannot be combined with {format_option('plot')}. Omit one.")
    feature = str(options.sentences)
    extractor, metadata = _load_documents(store, options)
    sentences = _search_sentences(extractor, _get_feature_kind(options), feature)
    outcome_values = pd.DataFrame(index=metadata.index)
    if options.by or options.trait:
        outcome_values, _ = _select_outcomes_and_controls(extractor, metadata, options)
        has_outcome = outcome_values.notna().any(axis=1).to_numpy()
        sentences = sentences[has_outcome[sentences["document"]]]

    author_count = len(set(extractor.author_indices[sentences["document"]]))
    message = f'{len(sentences):,} sentences by {author_count:,} authors contain "{feature}".'
    if len(sentences) > _DEFAULT_SENTENCE_COUNT and not options.all:
        message += f" These are the first {_DEFAULT_SENTENCE_COUNT}; {format_option('all', True)} returns all."
        sentences = sentences[:_DEFAULT_SENTENCE_COUNT]
    logger.info(message)

    sentences = sentences.reset_index(drop=True)
    ids = extractor.catalog[["doc_id", "author_id"]].iloc[sentences["document"]].reset_index(drop=True)
    outcome_values = outcome_values.iloc[sentences["document"]].reset_index(drop=True)
    table = pd.concat([ids, sentences[["sentence_no", "value", "text"]]], axis=1)
    return table.join(outcome_values, rsuffix="_observed")


def _search_sentences(extractor: FeatureExtractor, kind: str, feature: str) -> pd.DataFrame:
    """Return the sentences as `FeatureExtractor.find_sentences` does, which cannot run a shipped measure's network."""
    if kind == "measures":
        measure = SelectedMeasure.from_definition(require_definition(extractor.store, "measure", feature))
        if measure.is_shipped:
            return extractor.rank_sentences(score_stored_sentences(extractor.store, measure, extractor.catalog))
    return extractor.find_sentences(kind, feature)


def _load_documents(store: Store, options: CorrelateOptions) -> tuple[FeatureExtractor, pd.DataFrame]:
    """Return an extractor for the selected documents, and their ingested columns."""
    if options.dictionary is not None and options.features not in ("words", "dictionary"):
        raise OptionError(
            f"{format_option('dictionary')} cannot be combined with {format_option('features', options.features)}. "
            "Omit one."
        )
    catalog, metadata = documents.read_catalog_and_metadata(store)
    if catalog.empty:
        raise InsufficientDataError("The store has no documents.")
    is_selected = mask_questions(catalog, resolve_questions(catalog, ensure_list(options.question)))
    catalog = catalog[is_selected].reset_index(drop=True)
    metadata = metadata[is_selected].reset_index(drop=True)
    dictionary = None
    if options.dictionary is not None:
        dictionary = read_dictionary(options.dictionary, aggregate=options.aggregate or "auto")
    elif options.aggregate:
        raise OptionError(
            f"{format_option('aggregate')} needs {format_option('dictionary', 'FILE')}. A stored dictionary is "
            "aggregated as it was by `count`."
        )
    return FeatureExtractor(store, catalog, dictionary), metadata


def _select_outcomes_and_controls(
    extractor: FeatureExtractor, metadata: pd.DataFrame, options: CorrelateOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each document's values of the outcomes, and of the controls."""
    if options.by and options.trait:
        raise OptionError(f"Give {format_option('trait')} or {format_option('by')}, but not both.")
    catalog = extractor.catalog
    labels = read_observed_labels(extractor.store, catalog)
    control_names = split_option_values(options.control)
    if options.by:
        names = [options.by, *control_names]
        columns = select_covariates(catalog, metadata, labels, names, first_as_groups=options.groups)
        return columns.iloc[:, :1], columns.iloc[:, 1:]

    controls = select_covariates(catalog, metadata, labels, control_names)
    if labels.columns.empty:
        raise InsufficientDataError(
            f"The store has no labels. Ingest some, or name one of your columns with {format_option('by')}."
        )
    requested_traits = resolve_traits(options.trait, list(labels.columns), "no labels")
    traits = exclude_controls(requested_traits, controls)
    if not traits:
        raise OptionError(f"{requested_traits[0]} cannot be both the outcome and a control.")
    return labels[traits], controls


def _build_outcomes(
    extractor: FeatureExtractor, metadata: pd.DataFrame, options: CorrelateOptions
) -> list[Observations]:
    """Return the observations of each testable outcome. An untestable one is an error only if all are."""
    outcome_values, controls = _select_outcomes_and_controls(extractor, metadata, options)
    if _get_feature_kind(options) == "measures":
        is_measured = mask_measured_documents(extractor.store, extractor.catalog)
        outcome_values = outcome_values[is_measured].reindex(outcome_values.index)
    outcomes = []
    errors = []
    for name, values in outcome_values.items():
        try:
            observations = build_observations(
                extractor.catalog,
                values,
                controls,
                length_control=options.length_control,
                min_words=options.min_words,
                level=options.level or (None if options.by else "pooled"),
                is_time=get_time_unit(outcome_values, str(name)) is not None,
            )
        except InsufficientDataError as error:
            errors.append(error)
        else:
            outcomes.append(observations)
    if not outcomes:
        raise errors[0]
    for skipped_error in errors:
        logger.warning(str(skipped_error))
    return outcomes


def _log_summary(outcomes: list[Observations], correlations: pd.DataFrame, options: CorrelateOptions) -> None:
    """Log the sample and the number of tests of each outcome."""
    kind = _get_feature_kind(options)
    feature_noun = "categories" if kind == "dictionary" else kind
    for outcome in outcomes:
        sample = f"{outcome.author_count:,} authors"
        if len(outcome.targets) > outcome.author_count:
            sample = f"{len(outcome.targets):,} {outcome.unit}s by {sample}, with errors clustered by author"
        if outcome.level == "within":
            sample += ", within people"
        if outcome.controls:
            sample += f", controlling for {describe_controls(outcome.controls)}"
        rows = correlations[correlations["trait"].isin(outcome.targets.columns)]
        logger.info(
            f"{outcome.name}: {sample}. Of {rows['feature'].nunique():,} {feature_noun} with at least "
            f"{options.min_authors or outcome.default_min_authors} authors, "
            f"{select_significant(rows)['feature'].nunique():,} have q < {FALSE_DISCOVERY_RATE}."
        )
    if options.level is None and any(outcome.level == "pooled" for outcome in outcomes):
        logger.info(
            "Pooled rows mix differences between people with changes within them. "
            f"{format_option('level', 'between')} and {format_option('level', 'within')} separate the two."
        )
    if correlations.empty:
        logger.warning(f"No feature has enough authors to be tested. {format_option('min_authors')} sets the minimum.")
    elif not options.all and select_significant(correlations).empty:
        logger.info(f"{format_option('all', True)} also returns the rows with a larger q.")


def _save_plot(correlations: pd.DataFrame, options: CorrelateOptions, path: Path) -> None:
    from hyperpersona_dgl.reporting.plots.correlations import make_forest_plot, make_word_cloud
    from hyperpersona_dgl.reporting.plots.figure import save_charts

    if correlations.empty:
        raise InsufficientDataError("No feature was tested, so there is nothing to plot.")
    default_kind = "cloud" if _get_feature_kind(options) in NGRAM_KINDS else "ranked"
    make_chart = make_word_cloud if (options.plot_kind or default_kind) == "cloud" else make_forest_plot
    by_trait = correlations.groupby("trait", sort=False)
    save_charts([make_chart(BIG_FIVE_NAMES.get(trait, trait), rows) for trait, rows in by_trait], path)
