"""Lay out the result of each analysis as an APA-style table of formatted cells."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import pandas as pd

from hyperpersona_dgl.reporting.apa_tables import ApaTable
from hyperpersona_dgl.reporting.metric_display import (
    format_metric_title,
    format_model_title,
    format_trait_title,
    select_displayed_metrics,
)

_METRICS_NOTE = (
    "Brackets hold 95% intervals, from resampling authors. No one is scored by a model that learned from them."
)
_MAX_ROWS_PER_PAGE = 30
_SECONDARY_METRICS = ("precision", "recall", "f1", "brier", "ece", "mae")  # omitted if a table would exceed a page
_MIN_EXACT_P_VALUE = 0.001  # APA style gives a smaller one as an inequality


def build_metrics_table(metrics: pd.DataFrame, run_id: int | None = None) -> ApaTable:
    """Lay out one run's metrics, with a row for each trait and metric, and a column for each model."""
    models = list(metrics["model"].unique())
    model_titles = [format_model_title(model, metrics["metric"]) for model in models]
    metrics = select_displayed_metrics(metrics)
    if metrics["trait"].nunique() == 2:  # the mean of one trait repeats that trait
        metrics = metrics[metrics["trait"] != "mean"]
    if len(metrics.drop_duplicates(["trait", "metric"])) > _MAX_ROWS_PER_PAGE:
        metrics = metrics[~metrics["metric"].isin(_SECONDARY_METRICS)]
    rows = []
    for trait, trait_metrics in metrics.groupby("trait", sort=False):
        for metric, estimates in trait_metrics.groupby("metric", sort=False):
            cell_by_model = {estimate.model: format_estimate(estimate) for estimate in estimates.itertuples()}
            model_cells = [cell_by_model.get(model, "") for model in models]
            count = format_count(estimates["n"].iloc[0])
            rows.append([format_trait_title(trait), format_metric_title(metric), count, *model_cells])
    title = "Held-out performance" if run_id is None else f"Held-out performance (run {run_id})"
    return ApaTable(title, ["Outcome", "Metric", "n", *model_titles], blank_repeated_stubs(rows), _METRICS_NOTE)


def build_comparison_table(comparison: pd.DataFrame) -> ApaTable:
    """Lay out the result of `compare`, with a row for each contrast."""
    has_labels = comparison["observed_effect"].notna().any()
    rows = []
    for row in comparison.itertuples():
        cells = [
            format_trait_title(row.trait),
            format_contrast(row.group, row.reference),
            format_count(row.n + (0 if pd.isna(row.n_reference) else row.n_reference)),
            format_interval(row.effect, row.low, row.high, decimals=2),
            format_p_value(row.p_holm),
        ]
        if has_labels:
            cells.append(format_interval(row.observed_effect, row.observed_low, row.observed_high, decimals=2))
            cells.append(format_p_value(row.observed_p_holm))
        rows.append(cells)
    header = ["Outcome", "Contrast", "n", "Effect on scores", "p"]
    if has_labels:
        header += ["Effect on labels", "p"]
    sentences = [
        describe_effect_units(comparison["measure"]),
        "Brackets hold 95% intervals, and p is Holm-corrected. Every score is held out.",
        *_describe_column(comparison, "controls", "Controls: {}."),
        *_describe_column(comparison, "note", "A cell is empty where {}."),
    ]
    title = f"Comparison by {comparison.attrs.get('by', 'group')}"
    return ApaTable(title, header, blank_repeated_stubs(rows), " ".join(sentences))


def build_correlation_table(correlations: pd.DataFrame) -> ApaTable:
    """Lay out the result of `correlate`, with a row for each feature."""
    rows = [
        [
            format_trait_title(row.trait),
            str(row.feature),
            format_count(row.n_authors),
            format_interval(row.effect, row.low, row.high, decimals=2),
            format_p_value(row.q),
        ]
        for row in correlations.itertuples()
    ]
    sentences = [
        "Brackets hold 95% intervals, and q is the false discovery rate. Authors counts those who use the feature.",
        *_describe_column(correlations, "level", "Correlations are {} people."),
        *_describe_column(correlations, "controls", "Controls: {}."),
    ]
    header = ["Outcome", "Feature", "Authors", "Partial r", "q"]
    return ApaTable("Correlates in the language", header, blank_repeated_stubs(rows), " ".join(sentences))


def build_topics_table(topics: pd.DataFrame) -> ApaTable:
    """Lay out the result of `topics`, without its example sentences."""
    rows = [
        [str(row.topic), row.words, format_count(row.n_authors), f"{row.share:.1%}", f"{row.stability:.2f}"]
        for row in topics.itertuples()
    ]
    note = "Share is of all words. Stability is the mean Jaccard overlap with the topics of half of the authors."
    return ApaTable("Topics", ["Topic", "Words", "Authors", "Share", "Stability"], rows, note)


def format_estimate(estimate: Any) -> str:
    """Format a row with a `metric`, `value`, `low` and `high` as its value and interval."""
    if estimate.metric.endswith("p_holm"):
        return format_p_value(estimate.value)
    return format_interval(estimate.value, estimate.low, estimate.high)


def format_interval(value: float, low: float, high: float, decimals: int = 3) -> str:
    """Format a value with its interval, omitting whichever is missing."""
    if pd.isna(value):
        return ""
    value_text = format_number(value, decimals)
    if pd.isna(low):
        return value_text
    return f"{value_text} [{format_number(low, decimals)}, {format_number(high, decimals)}]"


def format_number(value: float, decimals: int = 3) -> str:
    """Format a number with a typographic minus sign."""
    return f"{value:z.{decimals}f}".replace("-", "−")


def format_p_value(p_value: float) -> str:
    """Format a p-value to three decimals, or as an inequality if it is smaller."""
    if pd.isna(p_value):
        return ""
    return f"< {_MIN_EXACT_P_VALUE}" if p_value < _MIN_EXACT_P_VALUE else format_number(p_value)


def format_contrast(group: object, reference: object) -> str:
    """Name a contrast of `compare`: two groups, or the slope of a number."""
    return f"slope of {group}" if pd.isna(reference) else f"{group} vs. {reference}"


def describe_effect_units(measures: Iterable[str]) -> str:
    """Say what the effects of `compare` are standardized by, given its `measure` column."""
    is_of_scores = [measure.endswith("_of_scores") for measure in measures]
    if all(is_of_scores):
        return "Effects are in standard deviations of the scores."
    if any(is_of_scores):
        return "Effects are in standard deviations of the labels, or of the scores for an outcome without labels."
    return "Effects are in standard deviations of the labels."


def _describe_column(table: pd.DataFrame, column: str, template: str) -> list[str]:
    """Return one sentence with the column's distinct values, or none if it has no value."""
    values = [value for value in table[column].dropna().unique() if value] if column in table else []
    return [template.format("; or ".join(values))] if values else []


def format_count(count: float) -> str:
    """Format a count with thousands separators, or a missing one as an empty cell."""
    return "" if pd.isna(count) else f"{count:,.0f}"


def blank_repeated_stubs(rows: list[list[str]]) -> list[list[str]]:
    """Keep the first column's cell only in the first of consecutive rows that share it."""
    blanked_rows = []
    for _, group in groupby(rows, key=lambda row: row[0]):
        first_row, *other_rows = group
        blanked_rows += [first_row, *(["", *row[1:]] for row in other_rows)]
    return blanked_rows
