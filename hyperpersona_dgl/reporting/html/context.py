"""Gather the data that the report's templates display."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hyperpersona_dgl.analysis.feature_correlation import read_observed_labels
from hyperpersona_dgl.analysis.validation.prevalence import remove_selected_labels
from hyperpersona_dgl.analysis.validation.result import Validation, build_table
from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.outcomes import Outcome
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.datasets.cases import AggregationLevel
from hyperpersona_dgl.datasets.unit_rule import infer_unit
from hyperpersona_dgl.evaluation.summary import compute_confusion_matrix
from hyperpersona_dgl.features.persistence import compute_measure_scores
from hyperpersona_dgl.inference.model_selector import ModelSelector, SelectedModel
from hyperpersona_dgl.inference.prediction_table import pivot_out_of_sample
from hyperpersona_dgl.inference.stored_predictions import collect_outcomes, collect_stored_predictions
from hyperpersona_dgl.model.kinds import DEFAULT_KIND
from hyperpersona_dgl.options.output import ReportOptions
from hyperpersona_dgl.reporting.apa_tables import ApaTable
from hyperpersona_dgl.reporting.html.documents import (
    DocumentTable,
    HighlightedText,
    build_document_table,
    build_highlighted_texts,
)
from hyperpersona_dgl.reporting.html.findings import describe_findings
from hyperpersona_dgl.reporting.html.language import LanguageContext, build_language_context
from hyperpersona_dgl.reporting.metric_display import format_trait_title, has_unbalanced_trait, select_displayed_metrics
from hyperpersona_dgl.reporting.plots.figure import Chart
from hyperpersona_dgl.reporting.plots.metrics import (
    make_calibration_plot,
    make_confusion_plot,
    make_histogram,
    make_loss_plot,
)
from hyperpersona_dgl.reporting.plots.validation import make_validation_charts
from hyperpersona_dgl.reporting.validation_tables import build_validation_tables
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.samples import read_samples
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.summary import describe_outdated_runs
from hyperpersona_dgl.utils.sequences import ensure_list, split_option_values

_MAX_HEADLINE_TRAITS = 3  # with more traits, their mean is the headline
# Runs of earlier releases store no description, or one that omits the prior and leads with the network.
_FIRST_DEFAULT_DESCRIPTION = "ridge regression on pooled vectors, blended with a two-layer graph transformer"
_RELEASED_DEFAULT_DESCRIPTION = (
    "ridge regression on pooled vectors, with a prior from model-written statements, blended with a small share of a "
    "two-layer graph transformer"
)
_MAX_LENGTH_QUANTILE = 0.995  # longer documents are clipped, so that they do not compress the histogram


@dataclass(frozen=True)
class CorpusSummary:
    """The size of the corpus."""

    document_count: int
    author_count: int
    sentence_count: int
    word_count: int
    median_word_count: int
    length_chart: Chart


@dataclass(frozen=True)
class LabelSummary:
    """The number of units that have a label, and a description of its values."""

    trait: str
    count: int
    unit: str
    distribution: str


@dataclass(frozen=True)
class RunSummary:
    """A run's metrics, arranged for display.

    Attributes
    ----------
    run : Run
        The stored run.
    estimates : dict
        The rows of the `metrics` view, by trait, model and metric.
    traits_by_metrics : dict
        The traits that have each tuple of metrics. Each entry is one table.
    traits : list of str
        The traits, without "mean".
    headline_traits : list of str
        The traits that the first table shows and the methods paragraph quotes.
    outdated_reason : str, optional
        Why the run no longer matches the store.
    has_thresholds : bool
        Whether the run has an unbalanced label, whose decisions use fitted thresholds.
    """

    run: runs.Run
    estimates: dict[str, dict[str, dict[str, Any]]]
    traits_by_metrics: dict[tuple[str, ...], list[str]]
    traits: list[str]
    headline_traits: list[str]
    outdated_reason: str | None
    has_thresholds: bool

    @property
    def model_description(self) -> str:
        """Return a noun phrase for the run's model."""
        description = self.run.config.get("description", "")
        is_default_model = self.run.model == DEFAULT_KIND and self.run.config.get("recipe") != "paper"
        histories = self.run.config.get("members", [])
        if is_default_model and histories and "pretrained" in histories[0]:
            return _describe_default_model(histories)
        if is_default_model and "model-written" not in description:
            return _RELEASED_DEFAULT_DESCRIPTION if "outcomes" in self.run.config else _FIRST_DEFAULT_DESCRIPTION
        return description or f"the {self.run.model} model"


@dataclass(frozen=True)
class ModelCharts:
    """The charts of each section about the models."""

    scores: list[Chart] = field(default_factory=list)
    calibration: list[Chart] = field(default_factory=list)
    confusion: list[Chart] = field(default_factory=list)
    learning: list[Chart] = field(default_factory=list)


@dataclass(frozen=True)
class Evidence:
    """The results of `validate`: the charts of each kind, the tables, and the parts behind each `reliability`."""

    charts: dict[str, list[Chart]] = field(default_factory=dict)
    tables: list[ApaTable] = field(default_factory=list)
    metrics: frozenset[str] = frozenset()
    reliability_parts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ReportContext:
    """The variables of the templates. With `no_text`, there is no document table and no highlighted text."""

    findings: list[str]
    evidence: Evidence
    corpus: CorpusSummary
    labels: list[LabelSummary]
    encoder: EncoderSpec
    run_summaries: list[RunSummary]
    current_summaries: list[RunSummary]
    uses_shipped_model: bool
    charts: ModelCharts
    language: LanguageContext
    no_text: bool
    document_table: DocumentTable | None
    highlighted_texts: list[HighlightedText]


def build_report_context(
    store: Store,
    selector: ModelSelector,
    catalog: pd.DataFrame,
    options: ReportOptions,
    validate_run: Callable[[int | None], Validation | None],
) -> ReportContext:
    """Compute everything that the report shows.

    `catalog` has all documents, with their text. `validate_run` takes a run's id, or None for the current models, and
    returns None if there is nothing to validate.
    """
    labels = read_observed_labels(store, catalog)
    language = build_language_context(store, split_option_values(options.control), no_text=not options.text)
    models, displayed_runs = _select_models_and_runs(store, selector, options.run, list(labels.columns))
    labeled_outcomes = [outcome for outcome in documents.read_outcomes(store) if outcome.name in labels]
    outdated_reasons = describe_outdated_runs(store)
    run_summaries = [_summarize_run(store, run, outdated_reasons.get(run.run_id)) for run in displayed_runs]
    doc_labels = labels.set_axis(catalog["doc_id"])
    test_labels = remove_selected_labels(doc_labels, documents.read_outcomes(store), read_samples(store))
    charts = _build_model_charts(store, models, displayed_runs, catalog, test_labels.set_axis(catalog.index))

    current_runs = [selected.run for selected in models if selected.run]
    is_evaluation = bool(current_runs) and current_runs[0].kind == "evaluate"
    validation = validate_run(current_runs[0].run_id if is_evaluation else options.run)
    validation_table = validation.table if validation else build_table([], [])
    up_to_date_runs = [run for run in displayed_runs if run.run_id not in outdated_reasons]

    document_table = None
    highlighted_texts = []
    if options.text or options.doc:
        scores = _read_scores(store, models, "doc")
        highlighted_texts = build_highlighted_texts(store, models, ensure_list(options.doc), catalog, scores)
    if options.text:
        document_table = build_document_table(catalog, scores, compute_measure_scores(store, catalog))
    return ReportContext(
        findings=describe_findings(validation_table, _read_gains(store, up_to_date_runs), language),
        evidence=_collect_evidence(validation) if validation else Evidence(),
        corpus=_summarize_corpus(catalog),
        labels=[_summarize_label(catalog, labels[outcome.name], outcome) for outcome in labeled_outcomes],
        encoder=store.read_settings().encoder,
        run_summaries=run_summaries,
        current_summaries=[summary for summary in run_summaries if summary.run in current_runs],
        uses_shipped_model=any(not selected.run for selected in models),
        charts=charts,
        language=language,
        no_text=not options.text,
        document_table=document_table,
        highlighted_texts=highlighted_texts,
    )


def _describe_default_model(histories: list[dict[str, Any]]) -> str:
    """Name the parts that the members of a trained default model used."""
    description = "ridge regression on pooled vectors and their agreement with model-written statements of constructs"
    topic_encoders = [history["topic_encoder"] for history in histories if history.get("topic_encoder")]
    if topic_encoders:
        description += f", on sentence embeddings from {topic_encoders[0]['name']}"
    if histories[0]["pretrained"]:
        return f"{description}, and on the state of a frozen graph transformer that was pretrained on open corpora"
    return f"{description}, blended with a graph transformer that was trained on these texts"


def _collect_evidence(validation: Validation) -> Evidence:
    return Evidence(
        charts={str(kind): charts for kind, charts in make_validation_charts(validation).items()},
        tables=build_validation_tables(validation.table),
        metrics=frozenset(validation.table["metric"]),
        reliability_parts=list(dict.fromkeys(validation.reliability_parts.values())),
    )


def _read_gains(store: Store, displayed_runs: list[runs.Run]) -> pd.DataFrame:
    """Return what the model adds to the controls, from the run that has controls, or no rows if none has."""
    for run in displayed_runs:
        if run.config.get("controls"):
            metrics = runs.read_run_table(store, "metrics", run.run_id)
            is_gain = metrics["model"].eq(f"{run.model}+controls") & metrics["metric"].str.endswith("_minus_controls")
            return metrics[is_gain].assign(controls=", ".join(run.config["controls"]))
    return pd.DataFrame(columns=["trait", "metric", "controls"])


def _select_models_and_runs(
    store: Store, selector: ModelSelector, run_id: int | None, labeled_traits: list[str]
) -> tuple[list[SelectedModel], list[runs.Run]]:
    """Return the models whose scores are shown, and the runs whose metrics are: theirs and the latest evaluation."""
    latest_evaluation = None
    if run_id is None:
        stored_runs = runs.read_runs(store)
        if not stored_runs and labeled_traits and BIG_FIVE_NAMES.keys().isdisjoint(labeled_traits):
            return [], []  # the shipped model predicts only the Big Five, which this study is not about
        latest_evaluation = next((run for run in reversed(stored_runs) if run.kind == "evaluate"), None)
        if latest_evaluation and not runs.read_current_run_ids(store):
            run_id = latest_evaluation.run_id
    models = selector.select_models(run=run_id)
    displayed_runs = [selected.run for selected in models if selected.run]
    if latest_evaluation and latest_evaluation not in displayed_runs:
        displayed_runs.append(latest_evaluation)
    return models, displayed_runs


def _read_scores(store: Store, models: list[SelectedModel], level: AggregationLevel) -> pd.DataFrame:
    """Return the out-of-sample scores, with a column for each trait, indexed by the ids of `level`."""
    if not models:
        return pd.DataFrame()
    outcomes = collect_outcomes(models)
    return pivot_out_of_sample(collect_stored_predictions(store, models, level), outcomes)[outcomes.names]


def _summarize_corpus(catalog: pd.DataFrame) -> CorpusSummary:
    word_counts = catalog["n_words"]
    clipped_lengths = word_counts.clip(upper=word_counts.quantile(_MAX_LENGTH_QUANTILE)).to_numpy(float)
    return CorpusSummary(
        document_count=len(catalog),
        author_count=catalog["author_id"].nunique(),
        sentence_count=int(catalog["n_sentences"].sum()),
        word_count=int(word_counts.sum()),
        median_word_count=int(word_counts.median()),
        length_chart=make_histogram("Length of documents", clipped_lengths, "Words", "Documents"),
    )


def _summarize_label(catalog: pd.DataFrame, labels: pd.Series, outcome: Outcome) -> LabelSummary:
    unit = infer_unit(catalog, labels)
    values = labels.groupby(catalog[f"{unit}_id"]).first().dropna()
    if outcome.kind == "categorical":
        distribution = ", ".join(f"{count:,} {name}" for name, count in values.value_counts().items())
    elif outcome.kind == "binary":
        distribution = f"{values.sum():,.0f} high, {len(values) - values.sum():,.0f} low"
    else:
        mean, std, minimum, maximum = values.agg(["mean", "std", "min", "max"]).fillna(0)
        distribution = f"mean {mean:.2f}, SD {std:.2f}, from {minimum:g} to {maximum:g}"
    return LabelSummary(outcome.name, len(values), unit, distribution)


def _summarize_run(store: Store, run: runs.Run, outdated_reason: str | None) -> RunSummary:
    metrics = select_displayed_metrics(runs.read_run_table(store, "metrics", run.run_id))
    estimates: dict[str, dict[str, dict[str, Any]]] = {}
    for row in metrics.itertuples():
        estimates.setdefault(row.trait, {}).setdefault(row.model, {})[row.metric] = row
    traits_by_metrics: dict[tuple[str, ...], list[str]] = {}
    for trait, estimates_by_model in estimates.items():
        metric_names = dict.fromkeys(metric for by_metric in estimates_by_model.values() for metric in by_metric)
        traits_by_metrics.setdefault(tuple(metric_names), []).append(trait)
    traits = [trait for trait in estimates if trait != "mean"]
    has_one_kind = len({outcome.kind for outcome in run.outcomes}) == 1
    leads_with_mean = len(traits) > _MAX_HEADLINE_TRAITS and has_one_kind and "mean" in estimates
    headline_traits = ["mean"] if leads_with_mean else traits
    # The runs of earlier releases have neither kappa nor fitted thresholds.
    has_thresholds = has_unbalanced_trait(metrics) and metrics["metric"].eq("kappa").any()
    return RunSummary(run, estimates, traits_by_metrics, traits, headline_traits, outdated_reason, bool(has_thresholds))


def _build_model_charts(
    store: Store,
    models: list[SelectedModel],
    displayed_runs: list[runs.Run],
    catalog: pd.DataFrame,
    labels: pd.DataFrame,
) -> ModelCharts:
    """Chart each trait's scores at its unit of analysis, their agreement with the labels, and the runs' losses."""
    charts = ModelCharts(learning=_build_loss_charts(displayed_runs))
    outcomes = collect_outcomes(models)
    is_trained = any(selected.run for selected in models)
    label_kinds = {outcome.name: outcome.kind for outcome in documents.read_outcomes(store)}
    scores_by_unit = {unit: _read_scores(store, models, unit) for unit in {outcome.unit for outcome in outcomes}}
    for outcome in outcomes:
        title = format_trait_title(outcome.name)
        scores = scores_by_unit[outcome.unit][outcome.name]
        is_binary = outcome.kind == "binary"
        is_categorical = outcome.kind == "categorical"
        if not is_categorical:
            value_range = (0, 1) if is_binary else None
            y_label = f"{outcome.unit.capitalize()}s"
            charts.scores.append(make_histogram(title, scores.to_numpy(float), "Score", y_label, value_range))
        if not is_trained or label_kinds.get(outcome.name) != outcome.kind:
            continue

        labels_by_unit = labels[outcome.name].groupby(catalog[f"{outcome.unit}_id"])
        unit_labels = labels_by_unit.first() if is_categorical else labels_by_unit.mean()
        y_true, y_score = pd.concat([unit_labels, scores], axis=1).dropna().to_numpy().T
        if len(y_true) == 0:
            continue
        if is_categorical:
            matrix = compute_confusion_matrix(y_true, y_score, outcome.classes)
            charts.confusion.append(make_confusion_plot(title, matrix))
        else:
            charts.calibration.append(make_calibration_plot(title, y_true, y_score, is_binary=is_binary))
    return charts


def _build_loss_charts(displayed_runs: list[runs.Run]) -> list[Chart]:
    """Chart the members' mean losses, for each run that trained networks."""
    charts = []
    for run in displayed_runs:
        histories = [history for history in run.config.get("members", ()) if history.get("training_loss")]
        if histories:
            training_loss = pd.DataFrame([history["training_loss"] for history in histories]).mean()
            validation_loss = pd.DataFrame([history["validation_loss"] for history in histories]).mean()
            charts.append(make_loss_plot(f"Run {run.run_id}", training_loss.to_numpy(), validation_loss.to_numpy()))
    return charts
