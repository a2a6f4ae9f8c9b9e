"""Build the report's sections on language: the correlates of each label, and the stored topics and measures."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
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
from hyperpersona_dgl.datasets.control_design import describe_controls
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.features.extractor import NGRAM_KINDS, FeatureExtractor, FeatureMatrix
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.reporting.metric_display import format_trait_title
from hyperpersona_dgl.reporting.plots.correlations import make_forest_plot
from hyperpersona_dgl.reporting.plots.figure import Chart
from hyperpersona_dgl.reporting.plots.metrics import make_histogram
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.features import FeatureDefinition, read_definitions
from hyperpersona_dgl.storage.store import Store

logger = logging.getLogger(__name__)

MIN_SHAREABLE_AUTHORS = 10  # a word of fewer authors, such as a name or a town, may identify them
_MAX_CHARTS_PER_KIND = 20  # bounds the size of the page
_EXAMPLES_PER_OUTCOME = 6
_NAMED_FEATURES_PER_SIGN = 4  # as many as read well in a sentence
_FEATURE_KIND_BY_DEFINITION_KIND = {"dictionary": "dictionary", "topics": "topics", "measure": "measures"}


@dataclass(frozen=True)
class WordExample:
    """A sentence that contains a word that correlates with a trait."""

    trait: str
    word: str
    effect: float
    doc_id: str
    text: str


@dataclass(frozen=True)
class StrongestFeatures:
    """The few significant features with the largest positive and negative correlations."""

    positive: list[str]
    negative: list[str]


@dataclass(frozen=True)
class CorrelationSection:
    """The correlations of one kind of feature with every label. The dicts are keyed by trait title."""

    kind: str
    tested_count: int
    significant_counts: dict[str, int]
    strongest_features: dict[str, StrongestFeatures]
    charts: list[Chart]
    examples: list[WordExample]


@dataclass(frozen=True)
class MeasureSummary:
    """A stored measure and its authors' scores. An own one has statements with signs, and a shipped one a card."""

    name: str
    statements: list[tuple[str, int]]
    reliability: float | None
    chart: Chart
    background_count: int = 0
    card: dict[Any, Any] | None = None


@dataclass(frozen=True)
class LanguageContext:
    """The template variables about language. `topics` has the rows of `FeatureExtractor.summarize_topics`."""

    controls: list[str]
    control_descriptions: list[str]
    outcomes: list[Observations]
    sections: list[CorrelationSection]
    dictionaries: list[str]
    topics: list[dict[str, Any]]
    topic_seed: int | None
    measures: list[MeasureSummary]
    min_shareable_authors: int = MIN_SHAREABLE_AUTHORS


def build_language_context(store: Store, control_names: Sequence[str], *, no_text: bool) -> LanguageContext:
    """Compute the results that `hp correlate` gives with the same controls. `no_text` only hides some of them."""
    catalog, metadata = documents.read_catalog_and_metadata(store)
    extractor = FeatureExtractor(store, catalog, min_topic_word_authors=MIN_SHAREABLE_AUTHORS if no_text else None)
    labels = read_observed_labels(store, catalog)
    controls = select_covariates(catalog, metadata, labels, control_names)
    outcomes = _build_outcomes(catalog, labels, controls)
    is_measured = persistence.mask_measured_documents(store, catalog)
    measured_labels = labels[is_measured].reindex(labels.index)
    measured_outcomes = outcomes if is_measured.all() else _build_outcomes(catalog, measured_labels, controls)

    definitions = read_definitions(store)
    stored_kinds = dict.fromkeys(_FEATURE_KIND_BY_DEFINITION_KIND[definition.kind] for definition in definitions)
    outcomes_by_kind = {
        kind: measured_outcomes if kind == "measures" else outcomes for kind in (*NGRAM_KINDS, *stored_kinds)
    }
    topics = next((definition for definition in definitions if definition.kind == "topics"), None)
    return LanguageContext(
        controls=list(controls.columns),
        control_descriptions=list(dict.fromkeys(describe_controls(outcome.controls) for outcome in outcomes)),
        outcomes=outcomes,
        sections=[
            _build_section(extractor, kind, tested_outcomes, no_text=no_text)
            for kind, tested_outcomes in outcomes_by_kind.items()
            if tested_outcomes
        ],
        dictionaries=[definition.name for definition in definitions if definition.kind == "dictionary"],
        topics=extractor.summarize_topics().to_dict("records") if topics else [],
        topic_seed=topics.settings[persistence.TOPICS_SEED_KEY] if topics else None,
        measures=[
            _summarize_shipped_measure(extractor, definition)
            if persistence.is_shipped_measure(definition)
            else _summarize_measure(extractor, definition)
            for definition in definitions
            if definition.kind == "measure"
        ],
    )


def _build_outcomes(catalog: pd.DataFrame, labels: pd.DataFrame, controls: pd.DataFrame) -> list[Observations]:
    """Return the observations of each label that has enough data, and warn about the others."""
    outcomes = []
    for trait in exclude_controls(list(labels.columns), controls):
        try:
            outcomes.append(build_observations(catalog, labels[trait], controls, length_control=False))
        except InsufficientDataError as error:
            logger.warning(str(error))
    return outcomes


def _build_section(
    extractor: FeatureExtractor, kind: str, outcomes: list[Observations], *, no_text: bool
) -> CorrelationSection:
    features = extractor.extract_features(kind, min(outcome.default_min_authors for outcome in outcomes))
    correlations = compute_correlations(features, outcomes)
    significant = select_significant(correlations)
    significant_counts = {
        format_trait_title(trait): int((significant["trait"] == trait).sum())
        for outcome in outcomes
        for trait in outcome.targets
    }
    if no_text and kind in NGRAM_KINDS:
        significant = significant[significant["n_authors"] >= MIN_SHAREABLE_AUTHORS]

    charts = []
    strongest_features = {}
    examples: list[WordExample] = []
    for trait, rows in list(significant.groupby("trait", sort=False))[:_MAX_CHARTS_PER_KIND]:
        charts.append(make_forest_plot(format_trait_title(trait), rows))
        strongest_features[format_trait_title(trait)] = StrongestFeatures(
            positive=rows["feature"][rows["effect"] > 0].head(_NAMED_FEATURES_PER_SIGN).tolist(),
            negative=rows["feature"][rows["effect"] < 0].head(_NAMED_FEATURES_PER_SIGN).tolist(),
        )
        if kind == "words" and not no_text:
            examples.extend(_iter_word_examples(extractor, features, rows.head(_EXAMPLES_PER_OUTCOME)))
    return CorrelationSection(
        kind, correlations["feature"].nunique(), significant_counts, strongest_features, charts, examples
    )


def _iter_word_examples(
    extractor: FeatureExtractor, words: FeatureMatrix, correlations: pd.DataFrame
) -> Iterator[WordExample]:
    """Yield a sentence for each word, from the document that uses it at the median rate, whatever its label."""
    for row in correlations.itertuples():
        counts = words.amounts[:, [words.names.index(row.feature)]].toarray().ravel()
        document_rows = np.flatnonzero(counts)
        rates = counts[document_rows] / np.maximum(words.sizes[document_rows], 1)
        median_row = document_rows[np.argsort(rates, kind="stable")[len(rates) // 2]]
        document = extractor.catalog.iloc[[median_row]].reset_index(drop=True)
        sentences = FeatureExtractor(extractor.store, document).find_sentences("words", row.feature)
        if not sentences.empty:
            yield WordExample(row.trait, row.feature, row.effect, document["doc_id"].item(), sentences["text"].iloc[0])


def _summarize_measure(extractor: FeatureExtractor, definition: FeatureDefinition) -> MeasureSummary:
    measure = persistence.deserialize_measure(definition)
    similarities = persistence.compute_stored_similarities(extractor.store, measure, extractor.catalog)
    by_document = pd.DataFrame(similarities).dropna()
    by_author = by_document.groupby(extractor.author_indices[by_document.index]).mean().to_numpy()
    return MeasureSummary(
        name=definition.name,
        statements=list(zip(measure.items.texts, measure.items.signs.tolist(), strict=True))[: measure.items.own_count],
        reliability=measure.estimate_reliability(by_author),
        chart=make_histogram(definition.name, measure.compute_scores(by_author), "Score", "Authors"),
        background_count=measure.items.background_count,
    )


def _summarize_shipped_measure(extractor: FeatureExtractor, definition: FeatureDefinition) -> MeasureSummary:
    scores = persistence.compute_values(extractor.store, definition, extractor.catalog)[definition.name]
    by_author = scores.groupby(extractor.author_indices).mean().dropna().to_numpy()
    card = cards.get_card(definition.name, definition.settings[persistence.SHIPPED_LANGUAGE_KEY])
    chart = make_histogram(definition.name, by_author, "Score (SD of the reference sample)", "Authors")
    return MeasureSummary(definition.name, [], None, chart, card=card | {"evidence": cards.format_validity(card)})
