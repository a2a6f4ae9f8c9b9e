"""Condense the results of the analyses for the table format."""

import logging
import math
from typing import TYPE_CHECKING, Any

import click

from hyperpersona_dgl.cli.output import print_frame, print_rows
from hyperpersona_dgl.utils.logs import escape_control_characters

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

_MAIN_METRICS = ("accuracy", "r", "auc")  # a trait is shown by the first of these that it has
# The metrics that stand beside each main metric, where the run has them.
_COMPANION_METRICS = {
    "accuracy": (),
    "r": ("r2", "r_within", "r_between"),
    "auc": ("kappa", "recall", "balanced_accuracy"),
}
_CONTRIBUTIONS_PER_LEVEL = 8  # so that the sentences and the words fit on one screen
_MAX_EXPLANATION_CELL_LENGTH = 100  # characters, which is enough for a typical sentence
# The xterm-256 background of each contribution strength: blue if negative, orange if positive.
_BACKGROUND_COLORS = {-3: 75, -2: 153, -1: 195, 1: 224, 2: 216, 3: 208}
_BLACK = 16


def print_metrics(metrics: pd.DataFrame, output_format: str) -> None:
    """Print all metrics as CSV or JSON, or a table with one line per trait: its main metric for each model."""
    if output_format != "table":
        print_frame(metrics, output_format)
        return
    from hyperpersona_dgl.reporting.metric_display import format_model_title, has_unbalanced_trait

    main_model, *other_models = metrics["model"].unique()
    is_unbalanced = has_unbalanced_trait(metrics)
    lines: list[dict[str, Any]] = []
    for trait, trait_metrics in metrics.groupby("trait", sort=False):
        shown_metrics = {line["metric"] for line in lines}
        if trait != "mean":
            main_metric = _choose_main_metric(trait_metrics, is_unbalanced)
        elif len(lines) > 1 and len(shown_metrics) == 1:  # a mean over different metrics is meaningless
            (main_metric,) = shown_metrics
        else:
            continue
        line = _summarize_trait(trait_metrics, main_model, main_metric)
        if line is not None:
            notes = trait_metrics.filter(["note"]).dropna()  # present if the scores may be in-sample
            lines.append({"trait": trait, **line, **(notes.iloc[0].to_dict() if notes.size else {})})
    companions = [metric for names in _COMPANION_METRICS.values() for metric in names]
    columns = ["trait", "metric", "n", main_model, *companions, "p_holm", *other_models]
    columns += ["gain", "partial_p_holm", "note"]
    columns = [column for column in columns if any(column in line for line in lines)]
    header = [format_model_title(column, metrics["metric"]) for column in columns]
    print_rows(header, [[line.get(column) for column in columns] for line in lines], output_format)
    logger.info("--format csv gives every metric, with its interval.")


def _choose_main_metric(trait_metrics: pd.DataFrame, is_unbalanced: bool) -> str | None:
    """Return the metric that describes one trait best: AUC in a run with unbalanced classes, else its first."""
    names = set(trait_metrics["metric"])
    if "auc" in names and is_unbalanced:
        return "auc"
    return next((metric for metric in _MAIN_METRICS if metric in names), None)


def _summarize_trait(trait_metrics: pd.DataFrame, main_model: str, main_metric: str | None) -> dict[str, Any] | None:
    """Return the cells of one trait's line, or None if the main model lacks `main_metric`."""
    main_model_metrics = trait_metrics[trait_metrics["model"] == main_model].set_index("metric")
    if main_metric is None or main_metric not in main_model_metrics.index:
        return None
    line = {"metric": main_metric, "n": int(main_model_metrics["n"][main_metric])}
    for row in trait_metrics.itertuples():
        is_main_model = row.model == main_model
        if row.metric == main_metric:
            line[row.model] = (
                _format_with_interval(row.value, row.low, row.high) if is_main_model else f"{row.value:.3f}"
            )
        elif row.metric.endswith("_minus_controls"):
            interval = _format_with_interval(row.value, row.low, row.high, sign="+")
            line["gain"] = f"{row.metric.partition('_')[0]} {interval}"
        elif is_main_model and row.metric in _COMPANION_METRICS[main_metric]:
            line[row.metric] = f"{row.value:.3f}"
        elif row.metric == "partial_p_holm" or (is_main_model and row.metric == "p_holm"):
            line[row.metric] = f"{row.value:.2g}"
    return line


def _format_with_interval(value: float, low: float, high: float, sign: str = "", decimals: int = 3) -> str:
    if math.isnan(value):
        return ""
    text = f"{value:{sign}.{decimals}f}"
    return text if math.isnan(low) else f"{text} [{low:.{decimals}f}, {high:.{decimals}f}]"


def print_comparison(comparison: pd.DataFrame, output_format: str) -> None:
    """Print a comparison. The table has each contrast's effect on the scores and, if there are labels, on those."""
    if output_format != "table":
        print_frame(comparison, output_format)
        return
    from hyperpersona_dgl.reporting.table_layouts import format_contrast

    numbers = comparison.filter(regex="effect|low|high|p_holm").astype(float)
    lines = comparison[["trait"]].assign(
        contrast=list(map(format_contrast, comparison["group"], comparison["reference"], strict=True)),
        n=comparison["n"] + comparison["n_reference"].astype(float).fillna(0).astype(int),
        effect=_format_effects(numbers[["effect", "low", "high"]]),
        p_holm=["" if math.isnan(p_value) else f"{p_value:.2g}" for p_value in numbers["p_holm"]],
    )
    if numbers["observed_effect"].notna().any():
        lines["observed_effect"] = _format_effects(numbers[["observed_effect", "observed_low", "observed_high"]])
    print_frame(lines, output_format)
    _log_trait_notes(comparison)
    logger.info("--format csv gives every column.")


def _format_effects(estimates: pd.DataFrame) -> list[str]:
    """Format each row of a value, a lower bound and an upper bound."""
    return [_format_with_interval(value, low, high, sign="+", decimals=2) for value, low, high in estimates.to_numpy()]


def _log_trait_notes(table: pd.DataFrame) -> None:
    """Log each distinct value of the `note` column once, with its traits."""
    if "note" in table:
        for note, traits in table.groupby("note", sort=False)["trait"]:
            logger.warning(f"{', '.join(traits.unique())}: {note}")


def print_correlations(correlations: pd.DataFrame, output_format: str) -> None:
    """Print correlations. The table omits the description of the controls, which a note gives once."""
    if output_format == "table":
        correlations = correlations.drop(columns="controls", errors="ignore")
    print_frame(correlations, output_format)


def print_measure_summary(scores: pd.DataFrame) -> None:
    """Print the distribution of each measure's scores, and how many of them have a note."""
    by_measure = scores.groupby("measure", sort=False)
    summary = by_measure["score"].agg(n="count", mean="mean", sd="std", min="min", median="median", max="max")
    print_frame(summary.reset_index(), "table")
    if "note" in scores:
        id_counts = scores.groupby("note", sort=False)[scores.columns[0]].nunique()
        for note, count in id_counts.items():
            logger.warning(f"{count:,} with the note: {note}")
    logger.info("--format csv gives every score.")


def print_explanation(contributions: pd.DataFrame, output_format: str) -> None:
    """Print contributions. For one text, the table format highlights the text and lists only the largest ones."""
    if output_format != "table" or "text" not in contributions.attrs:
        print_frame(contributions, output_format, _MAX_EXPLANATION_CELL_LENGTH)
        return
    for trait, trait_rows in contributions.groupby("trait", sort=False):
        click.secho(f"\n{escape_control_characters(trait)}: orange raises the score, blue lowers it\n", bold=True)
        click.echo(_colorize_text(contributions.attrs["text"], trait_rows) + "\n")
        by_magnitude = trait_rows.sort_values("contribution", key=abs, ascending=False)
        largest = by_magnitude.groupby("level").head(_CONTRIBUTIONS_PER_LEVEL)
        largest = largest.sort_values(["level", "contribution"], ascending=[True, False])
        columns = ["level", "sentence_no", "word_no", "text", "contribution"]
        print_frame(largest[columns], output_format, _MAX_EXPLANATION_CELL_LENGTH)


def _colorize_text(text: str, contributions: pd.DataFrame) -> str:
    from hyperpersona_dgl.analysis.explanation import split_highlighted_spans

    styled_spans = []
    for span, strength in split_highlighted_spans(text, contributions):
        styled_span = escape_control_characters(span.replace("\r\n", "\n"), keep="\n\t")
        if strength:
            styled_span = click.style(styled_span, fg=_BLACK, bg=_BACKGROUND_COLORS[strength])
        styled_spans.append(styled_span)
    return "".join(styled_spans)
