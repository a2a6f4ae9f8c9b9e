"""Print the result of `validate` as one short table for each kind of evidence."""

from typing import TYPE_CHECKING

import click

from hyperpersona_dgl.cli.output import print_frame

if TYPE_CHECKING:
    import pandas as pd

_MAX_TRAIT_COLUMNS = 3  # more estimates side by side would not fit 100 characters
_MAX_MATRIX_COLUMNS = 12


def print_validation(table: pd.DataFrame, output_format: str) -> None:
    """Print every row as CSV or JSON, or tables of the whole sample, the other labels, the groups and the curves."""
    if output_format != "table" or table.empty:
        print_frame(table, output_format)
        return
    table = table.assign(estimate=[_format_estimate(*values) for values in table[["value", "low", "high"]].to_numpy()])
    is_prevalence = table["metric"] == "prevalence"
    prevalences = table.loc[is_prevalence, ["trait", "group", "estimate", "n"]].dropna(axis=1, how="all")
    table = table[~is_prevalence]
    is_overall = table["group"].isna()
    is_other_label = table["metric"].str.startswith("r_with_")
    is_difference = table["metric"].str.endswith("_difference")
    is_curve = table["group"].astype(str).str.fullmatch(r"(authors|words)=\d+")
    sections = {
        "Whole sample": table.loc[is_overall & ~is_other_label, ["trait", "metric", "estimate", "n"]],
        "Correlations with other labels": _pivot_other_labels(table[is_other_label]),
        "Groups": _pivot_metrics(table[~is_overall & ~is_difference & ~is_curve]),
        "Differences between groups": _format_differences(table[is_difference]),
        "Learning curve": _pivot_metrics(table[is_curve]),
        "Prevalence among all stored texts": prevalences,
    }
    sections = {title: section for title, section in sections.items() if not section.empty}
    for index, (title, section) in enumerate(sections.items()):
        click.secho("\n" * bool(index) + title, bold=True)
        print_frame(section.assign(trait=section["trait"].mask(section["trait"].duplicated())), output_format)


def _format_estimate(value: float, low: float, high: float) -> str:
    return f"{value: z.3f} [{low:z.3f}, {high:z.3f}]"


def _pivot_metrics(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each trait and group, with its accuracy, error and bias side by side."""
    has_auc = rows["trait"].isin(rows["trait"][rows["metric"] == "auc"])
    rows = rows[rows["metric"].isin(["auc", "kappa", "bias"]) | (rows["metric"].isin(["r", "rmse"]) & ~has_auc)]
    lines = rows.pivot_table("estimate", ["trait", "group", "n"], "metric", aggfunc="first", sort=False)
    return lines.reset_index()


def _pivot_other_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each trait, with a column for each label. A wide matrix has no room for intervals."""
    label_count = rows["metric"].nunique()
    if label_count > _MAX_MATRIX_COLUMNS:
        strongest = rows.loc[rows["value"].abs().groupby(rows["trait"], sort=False).idxmax()]
        return strongest[["trait", "metric", "estimate"]].rename(columns={"metric": "strongest"})
    if label_count > _MAX_TRAIT_COLUMNS:
        rows = rows.assign(estimate=rows["value"].map("{: z.2f}".format))
    lines = rows.pivot_table("estimate", "trait", "metric", aggfunc="first", sort=False)
    own_metrics = [f"r_with_{trait}" for trait in lines.index if f"r_with_{trait}" in lines]
    return lines[list(dict.fromkeys([*own_metrics, *lines.columns]))].reset_index()


def _format_differences(rows: pd.DataFrame) -> pd.DataFrame:
    p_values = rows[["p", "p_holm"]].map("{:.2g}".format)
    return rows[["trait", "group", "metric", "estimate"]].join(p_values)
