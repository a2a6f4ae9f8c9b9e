"""Lay out the result of `validate` as APA-style tables, one for each kind of evidence that it has."""

import pandas as pd

from hyperpersona_dgl.analysis.validation.result import DIFFERENCE_SUFFIX
from hyperpersona_dgl.evaluation.estimates import CROSS_TRAIT_PREFIX
from hyperpersona_dgl.reporting.apa_tables import ApaTable
from hyperpersona_dgl.reporting.metric_display import format_metric_title, format_trait_title
from hyperpersona_dgl.reporting.table_layouts import (
    blank_repeated_stubs,
    format_count,
    format_interval,
    format_p_value,
)

_INTERVAL_NOTE = "Scores are held out. Brackets hold 95% intervals, which treat each author as one independent case."
_CURVE_GROUP_PATTERN = r"(?:authors|words)=\d+"
_MAX_INTERVAL_COLUMNS = 6  # more columns of intervals do not fit a page
_DECIMALS = 2  # as journals print correlations


def build_validation_tables(table: pd.DataFrame) -> list[ApaTable]:
    """Return the tables of accuracy and reliability, prevalence, validity, groups and the learning curve."""
    is_prevalence = table["metric"].str.startswith("prevalence")
    is_cross_trait = table["metric"].str.startswith(CROSS_TRAIT_PREFIX)
    is_curve = table["group"].astype(str).str.fullmatch(_CURVE_GROUP_PATTERN)
    is_difference = table["metric"].str.endswith(DIFFERENCE_SUFFIX)
    is_overall = table["group"].isna() & ~is_prevalence & ~is_cross_trait
    is_group = table["group"].notna() & ~is_prevalence & ~is_curve & ~is_difference
    tables = [
        _build_overall_table(table[is_overall]),
        _build_prevalence_table(table[is_prevalence]),
        _build_matrix_table(table[is_cross_trait], table[is_overall & table["metric"].eq("r")]),
        _build_wide_table("Accuracy in each group", table[is_group], "Group"),
        _build_long_table("Differences between groups", table[is_difference], "Group"),
        _build_wide_table("Accuracy with fewer training authors or words", table[is_curve], "Limit"),
    ]
    return [apa_table for apa_table in tables if apa_table.rows]


def _build_overall_table(estimates: pd.DataFrame) -> ApaTable:
    """Give each trait a column or, if they are too many, a group of rows."""
    title = "Accuracy and reliability"
    traits = list(estimates["trait"].unique())
    if len(traits) > _MAX_INTERVAL_COLUMNS:
        return _build_wide_table(title, estimates, None)
    rows = []
    for metric, metric_rows in estimates.groupby("metric", sort=False):
        cells = {row.trait: _format_cell(row.value, row.low, row.high) for row in metric_rows.itertuples()}
        counts = dict.fromkeys(map(format_count, metric_rows["n"].agg(["min", "max"])))
        rows.append([format_metric_title(metric), " to ".join(counts), *(cells.get(trait, "") for trait in traits)])
    return ApaTable(title, ["Metric", "n", *map(format_trait_title, traits)], rows, _INTERVAL_NOTE, 1)


def _build_wide_table(title: str, estimates: pd.DataFrame, group_heading: str | None) -> ApaTable:
    """Give each metric a column or, if they are too many, a row."""
    metrics = list(estimates["metric"].unique())
    if len(metrics) > _MAX_INTERVAL_COLUMNS:
        return _build_long_table(title, estimates, group_heading)
    rows = []
    for (trait, group), group_rows in estimates.groupby(["trait", "group"], sort=False, dropna=False):
        cells = {row.metric: _format_cell(row.value, row.low, row.high) for row in group_rows.itertuples()}
        stubs = [format_trait_title(trait), *([str(group)] if group_heading else [])]
        rows.append([*stubs, format_count(group_rows["n"].iloc[0]), *(cells.get(metric, "") for metric in metrics)])
    stub_headings = ["Outcome", *([group_heading] if group_heading else [])]
    header = [*stub_headings, "n", *map(format_metric_title, metrics)]
    return ApaTable(title, header, blank_repeated_stubs(rows), _INTERVAL_NOTE, len(stub_headings))


def _build_long_table(title: str, estimates: pd.DataFrame, group_heading: str | None) -> ApaTable:
    has_tests = estimates["p_holm"].notna().any()
    rows = []
    for row in estimates.itertuples():
        stubs = [format_trait_title(row.trait), *([str(row.group)] if group_heading else [])]
        cells = [format_metric_title(row.metric), format_count(row.n), _format_cell(row.value, row.low, row.high)]
        rows.append([*stubs, *cells, *([format_p_value(row.p_holm)] if has_tests else [])])
    stub_headings = ["Outcome", *([group_heading] if group_heading else []), "Metric"]
    header = [*stub_headings, "n", "Estimate", *(["p"] if has_tests else [])]
    note = f"{_INTERVAL_NOTE} p is Holm-corrected within each outcome." if has_tests else _INTERVAL_NOTE
    return ApaTable(title, header, blank_repeated_stubs(rows), note, len(stub_headings))


def _build_prevalence_table(estimates: pd.DataFrame) -> ApaTable:
    rows = [
        [
            format_trait_title(row.trait) if pd.isna(row.group) else f"{row.trait}: {row.group}",
            format_count(row.n),
            format_interval(100 * row.value, 100 * row.low, 100 * row.high, decimals=1),
        ]
        for row in estimates[estimates["metric"] == "prevalence"].itertuples()
    ]
    note = "The model's estimate, corrected for its errors on the coded texts. Brackets hold 95% intervals."
    return ApaTable("Prevalence", ["Code", "n", "Share of all texts, %"], rows, note, 1)


def _build_matrix_table(cross_trait: pd.DataFrame, convergent: pd.DataFrame) -> ApaTable:
    """Lay out the correlation of each score with each label, its own included."""
    cross_trait = cross_trait.assign(label=cross_trait["metric"].str.removeprefix(CROSS_TRAIT_PREFIX))
    traits = list(cross_trait["trait"].unique())
    convergent = convergent[convergent["trait"].isin(traits)]
    estimates = pd.concat([convergent.assign(label=convergent["trait"]), cross_trait])
    labels = list(estimates["label"].unique())
    has_intervals = len(labels) <= _MAX_INTERVAL_COLUMNS
    cells = {
        (row.trait, row.label): _format_cell(row.value, row.low if has_intervals else float("nan"), row.high)
        for row in estimates.itertuples()
    }
    rows = [[format_trait_title(trait), *(cells.get((trait, label), "") for label in labels)] for trait in traits]
    note = "Each row correlates one held-out score with every label."
    if has_intervals:
        note += " Brackets hold 95% intervals."
    return ApaTable("Convergent and discriminant validity", ["Score", *map(format_trait_title, labels)], rows, note, 1)


def _format_cell(value: float, low: float, high: float) -> str:
    return format_interval(value, low, high, _DECIMALS)
