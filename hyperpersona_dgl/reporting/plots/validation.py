"""Chart the results of `validate`, each panel as wide as one column of a journal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator, NullLocator

from hyperpersona_dgl.analysis.validation.result import Validation
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.evaluation.estimates import CROSS_TRAIT_PREFIX
from hyperpersona_dgl.evaluation.summary import compute_confusion_matrix
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.validation import PlotKind
from hyperpersona_dgl.reporting.plots.figure import (
    BLUE,
    MUTED_COLOR,
    ORANGE,
    PAGE_WIDTH,
    TEXT_COLOR,
    Chart,
    format_label,
    save_charts,
)
from hyperpersona_dgl.reporting.plots.metrics import make_confusion_plot
from hyperpersona_dgl.stats.psychometrics import subtract_group_means
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

_PANEL_SIZE = (PAGE_WIDTH / 2, 2.7)  # inches
_ROW_HEIGHT = 0.17  # inches for each line of a forest plot
_MAX_PANELS = 8  # two columns of four fill a page
_DODGE_SHARE = 0.02  # of the axis, between the bars of two traits at one size
_MAX_NAME_LENGTH = 18
_MAX_POINTS = 3_000  # more are one blot, and make a vector file slow to open
_MAX_JITTERED_VALUES = 15  # a label with so few values, such as a rating, would hide its points behind each other
# Each series differs in marker and line as well as in color, so that it survives printing in gray.
_SERIES_STYLES: list[dict[str, Any]] = [
    {"color": BLUE, "marker": "o", "linestyle": "-"},
    {"color": ORANGE, "marker": "s", "linestyle": "--"},
    {"color": TEXT_COLOR, "marker": "^", "linestyle": ":"},
    {"color": MUTED_COLOR, "marker": "D", "linestyle": "-."},
    {"color": BLUE, "marker": "v", "linestyle": ":"},
    {"color": ORANGE, "marker": "P", "linestyle": "-"},
]
_METRIC_NAMES = {"r": "Correlation with the label", "auc": "AUC", "bias": "Mean score minus mean label"}
_CURVE_AXIS_LABELS = {"authors": "Training authors", "words": "Words read (last point: whole text)"}
_INTERVALS_CAPTION = "Bars are 95% intervals."
_LINES_CAPTION = "In a scatter plot, the solid line is the least-squares fit, and the dashed line is equality."
_REQUIREMENTS = {
    "scatter": "a label",
    "matrix": "two or more numeric labels",
    "groups": "a column of groups",
    "within": "a label that varies within authors",
    "curve": "a learning curve",
}


def save_validation_figure(validation: Validation, kind: PlotKind | None, path: Path) -> None:
    """Save the panels of one `kind`, or else those of every kind that fit on a page.

    Raises
    ------
    OptionError
        If the validation has no results of that kind.
    """
    charts_by_kind = make_validation_charts(validation)
    if kind is not None:
        charts = charts_by_kind.get(kind, [])
    else:
        charts = [chart for kind_charts in charts_by_kind.values() for chart in kind_charts]
        if len(charts) > _MAX_PANELS:  # the summaries come first, since the other kinds have a panel for each trait
            summaries = [charts_by_kind.get(name, []) for name in ("groups", "curve", "matrix")]
            charts = [chart for kind_charts in summaries for chart in kind_charts][:_MAX_PANELS] or charts
    if not charts:
        option = format_option("plot") if kind is None else format_option("plot_kind", kind)
        raise OptionError(f"{option} needs {_REQUIREMENTS[kind or 'scatter']}, which these results lack.")
    if len(charts) > _MAX_PANELS // 2 and kind in {"scatter", "within"}:
        charts = [replace(chart, size=(PAGE_WIDTH / 3 - 0.01, 2.1)) for chart in charts]
    save_charts(charts, path)


def make_validation_charts(validation: Validation) -> dict[PlotKind, list[Chart]]:
    """Return the charts of each kind that the validation has results for."""
    table = validation.table
    overall = table[table["group"].isna()]
    samples = [sample.labeled for sample in validation.samples if len(sample.labeled)]
    repeated_traits = set(overall["trait"][overall["metric"] == "r_within"])
    charts: dict[PlotKind, list[Chart]] = {
        "scatter": [_make_agreement_chart(sample, overall) for sample in samples],
        "within": [_make_within_chart(sample, overall) for sample in samples if sample.name in repeated_traits],
        "groups": _make_group_charts(validation.grouped_samples, table),
        "curve": _make_curve_charts(validation.samples, table),
        "matrix": _make_matrix_charts(validation.samples, overall),
    }
    return {kind: kind_charts for kind, kind_charts in charts.items() if kind_charts}


def _make_agreement_chart(sample: ValidationSample, overall: pd.DataFrame) -> Chart:
    """Chart labels against scores: a scatter plot, each class's scores, or a confusion matrix."""
    label = sample.target.label
    assert label is not None
    if label.classes:
        has_prediction = ~np.isnan(sample.predicted[:, 0])
        actual, predicted = (
            np.array(label.classes)[values[has_prediction].argmax(axis=1)].tolist()
            for values in (sample.labels, sample.predicted)
        )
        return make_confusion_plot(sample.name, compute_confusion_matrix(actual, predicted, label.classes))
    scores = sample.scores[:, 0]
    labels = sample.labels[:, 0]

    def draw_chart(axes: Axes) -> None:
        if label.kind == "binary":
            _draw_class_scores(axes, scores, labels)
        else:
            _draw_scatter(axes, scores, labels)
            suffix = " (jittered)" if len(np.unique(labels)) <= _MAX_JITTERED_VALUES else ""
            axes.set_ylabel(f"Observed {format_label(label.name, _MAX_NAME_LENGTH)}{suffix}")
            if not sample.target.is_measure:
                axes.axline((scores.mean(),) * 2, slope=1, color=MUTED_COLOR, lw=0.7, ls="--", zorder=0)
        axes.set_xlabel("Measure's score" if sample.target.is_measure else "Predicted (held out)")
        _annotate_metric(axes, overall, sample.name, _get_main_metric(sample))

    has_equality_line = label.kind == "continuous" and not sample.target.is_measure
    return Chart(sample.name, draw_chart, _PANEL_SIZE, _LINES_CAPTION if has_equality_line else "")


def _make_within_chart(sample: ValidationSample, overall: pd.DataFrame) -> Chart:
    """Chart each row's deviations from its author's means."""
    sample = sample.take(sample.units["author_id"].duplicated(keep=False).to_numpy())
    scores, labels = subtract_group_means(np.hstack([sample.scores, sample.labels]), sample.authors).T

    def draw_chart(axes: Axes) -> None:
        _draw_scatter(axes, scores, labels)
        axes.set(xlabel="Score minus own mean", ylabel="Label minus own mean")
        _annotate_metric(axes, overall, sample.name, "r_within")

    return Chart(f"{sample.name}, within people", draw_chart, _PANEL_SIZE)


def _draw_scatter(axes: Axes, x: Array, y: Array) -> None:
    """Draw points and their least-squares line."""
    rng = np.random.default_rng(0)
    y_values = np.unique(y)
    jitter = 0.2 * np.diff(y_values).min() if 1 < len(y_values) <= _MAX_JITTERED_VALUES else 0
    shown = rng.permutation(len(x))[:_MAX_POINTS]
    opacity = float(np.clip(9 / np.sqrt(len(shown)), 0.15, 0.7))
    axes.scatter(x[shown], y[shown] + jitter * rng.uniform(-1, 1, len(shown)), 9, BLUE, alpha=opacity, linewidths=0)
    if np.ptp(x):
        x_limits = np.array([x.min(), x.max()])
        axes.plot(x_limits, np.polynomial.Polynomial.fit(x, y, 1)(x_limits), color=TEXT_COLOR, lw=1.1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _draw_class_scores(axes: Axes, scores: Array, labels: Array) -> None:
    """Draw the distribution of scores in each class of a yes/no label, as shares of that class."""
    edges = np.histogram_bin_edges(scores, int(np.clip(np.sqrt(len(scores)), 6, 20)))
    for value, name, style in zip((0, 1), ("low", "high"), _SERIES_STYLES, strict=False):
        shares = 100 * np.histogram(scores[labels == value], edges)[0] / max((labels == value).sum(), 1)
        fill_color = to_rgba(style["color"], 0.15)
        axes.stairs(shares, edges, fill=True, fc=fill_color, ec=style["color"], ls=style["linestyle"], lw=1, label=name)
    axes.set_ylabel("% of the class")
    axes.margins(y=0.25)
    axes.legend(loc="upper right", fontsize=7, handlelength=1.2)


def _annotate_metric(axes: Axes, overall: pd.DataFrame, trait: str, metric: str) -> None:
    """Write a metric with its interval in the corner above the data."""
    low, high = axes.get_ylim()
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])  # none beyond the label's scale
    axes.set_ylim(low, high + 0.08 * (high - low))
    for _, row in overall[(overall["trait"] == trait) & (overall["metric"] == metric)].iterrows():
        value, low_text, high_text = map(_format_coefficient, row[["value", "low", "high"]])
        text = f"{'AUC' if metric == 'auc' else 'r'} = {value} [{low_text}, {high_text}], n = {row['n']:,}"
        axes.text(0.03, 1, text, transform=axes.transAxes, va="top", fontsize=7)


def _make_matrix_charts(samples: Sequence[ValidationSample], overall: pd.DataFrame) -> list[Chart]:
    """Chart the correlation of each score (rows) with each label (columns), and outline each score's own label."""
    own_labels = {sample.name: sample.target.label.name for sample in samples if sample.target.label}
    rows = overall[(overall["metric"] == "r") | overall["metric"].str.startswith(CROSS_TRAIT_PREFIX)]
    label_names = (
        rows["metric"].str.removeprefix(CROSS_TRAIT_PREFIX).mask(rows["metric"] == "r", rows["trait"].map(own_labels))
    )
    if label_names.nunique() < 2:
        return []
    matrix = rows.assign(label=label_names).pivot(index="trait", columns="label", values="value")
    column_order = pd.concat([label_names[rows["metric"] == "r"], label_names]).unique()
    matrix = matrix.loc[rows["trait"].unique(), column_order]
    row_count, column_count = matrix.shape
    row_names, column_names = ([format_label(name, _MAX_NAME_LENGTH) for name in axis] for axis in matrix.axes)
    size = (PAGE_WIDTH if column_count > 7 else _PANEL_SIZE[0], 1.2 + 0.28 * row_count)
    is_crowded = column_count * 0.075 * max(map(len, column_names)) > size[0] - 1.2

    def draw_chart(axes: Axes) -> None:
        for (row, column), value in np.ndenumerate(matrix.to_numpy()):
            if np.isnan(value):
                continue
            is_own = own_labels.get(matrix.index[row]) == matrix.columns[column]
            color = to_rgba(BLUE if value > 0 else ORANGE, 0.65 * abs(value))
            axes.bar(column, 0.94, 0.96, row - 0.47, fc=color, ec=TEXT_COLOR if is_own else "none", lw=0.8)
            font = {"fontsize": min(8, 130 / column_count), "fontweight": "bold" if is_own else "normal"}
            axes.text(column, row, _format_coefficient(value), ha="center", va="center", fontdict=font)
        rotation: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axes.set_xticks(range(column_count), column_names, **rotation)
        axes.set_yticks(range(row_count), row_names)
        axes.set(xlabel="Label", ylabel="Score", xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    return [Chart("Correlations of scores with labels", draw_chart, size)]


def _make_group_charts(samples: Sequence[ValidationSample], table: pd.DataFrame) -> list[Chart]:
    """Chart each group's accuracy and bias, with their intervals."""
    groups = {group for sample in samples for group in sample.units["group"].unique()}
    rows = table[table["group"].isin(groups)]
    main_metrics = rows["trait"].map({sample.name: _get_main_metric(sample) for sample in samples})
    charts = []
    for metric, subject in [("r", "Accuracy"), ("auc", "Accuracy"), ("bias", "Bias")]:
        metric_rows = rows[(rows["metric"] == metric) & ((main_metrics == metric) | (metric == "bias"))]
        if len(metric_rows):
            charts.append(_make_forest_chart(f"{subject} by {table.attrs['by']}", metric_rows, metric))
    return charts


def _make_forest_chart(title: str, rows: pd.DataFrame, metric: str) -> Chart:
    """Chart one line for each trait and group, under a heading for each trait if there are several."""
    has_headings = rows["trait"].nunique() > 1
    positions = np.arange(len(rows)) + has_headings * 1.3 * (1 + pd.factorize(rows["trait"])[0])
    styles = dict(zip(rows["group"].unique(), cycle(_SERIES_STYLES), strict=False))

    def draw_chart(axes: Axes) -> None:
        for position, (_, row) in zip(positions, rows.iterrows(), strict=True):
            style = styles[row["group"]]
            axes.plot([row["low"], row["high"]], [position] * 2, color=style["color"], lw=1.1)
            axes.plot(row["value"], position, color=style["color"], marker=style["marker"], ms=4)
        names = [f"{format_label(group, _MAX_NAME_LENGTH)} (n = {n:,})" for group, n in rows[["group", "n"]].to_numpy()]
        axes.set_yticks(positions, names)
        is_first = ~rows["trait"].duplicated().to_numpy() & has_headings
        headings = [format_label(trait, _MAX_NAME_LENGTH) for trait in rows["trait"][is_first]]
        axes.set_yticks(positions[is_first] - 1, headings, minor=True, fontweight="bold")
        axes.axvline(0.5 if metric == "auc" else 0, color=MUTED_COLOR, lw=0.7, ls="--", zorder=0)
        axes.set(xlabel=_METRIC_NAMES[metric], ylim=(positions[-1] + 0.7, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", which="both", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x", lw=0.5)

    size = (_PANEL_SIZE[0], 1.0 + _ROW_HEIGHT * (positions[-1] + 1))
    return Chart(title, draw_chart, size, _INTERVALS_CAPTION)


def _make_curve_charts(samples: Sequence[ValidationSample], table: pd.DataFrame) -> list[Chart]:
    """Chart each trait's main metric against the number of training authors, and against the number of words."""
    main_metrics = table["trait"].map({sample.name: _get_main_metric(sample) for sample in samples})
    sizes = table["group"].astype(str).str.extract(r"^(?P<resource>authors|words)=(?P<size>\d+)$")
    points = table.join(sizes)[table["metric"] == main_metrics].dropna(subset="size").astype({"size": int})
    return [
        _make_curve_chart(rows, str(resource), str(metric))
        for (resource, metric), rows in points.groupby(["resource", "metric"])
    ]


def _make_curve_chart(points: pd.DataFrame, resource: str, metric: str) -> Chart:
    trait_count = points["trait"].nunique()
    size_ratio = points["size"].max() / points["size"].min()

    def draw_chart(axes: Axes) -> None:
        for index, (trait, rows) in enumerate(points.groupby("trait", sort=False)):
            style = _SERIES_STYLES[index % len(_SERIES_STYLES)]
            positions = rows["size"] * size_ratio ** (_DODGE_SHARE * (index - (trait_count - 1) / 2))
            axes.vlines(positions, rows["low"], rows["high"], color=style["color"], lw=0.7)
            name = format_label(str(trait), _MAX_NAME_LENGTH)
            axes.plot(positions, rows["value"], ms=3.5, lw=1.1, label=name, **style)
        sizes = points["size"][points["trait"] == points["trait"].iloc[0]]
        axes.set(xscale="log", xlabel=_CURVE_AXIS_LABELS[resource], ylabel=_METRIC_NAMES[metric])
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_ylim(min(points["low"].min(), 0.5 if metric == "auc" else 0), 1)
        axes.grid(axis="y", lw=0.5)
        axes.legend(loc="lower right", fontsize=7, ncols=1 + (trait_count > 3))

    return Chart(f"Accuracy by number of {resource}", draw_chart, _PANEL_SIZE, _INTERVALS_CAPTION)


def _get_main_metric(sample: ValidationSample) -> str:
    return "r" if sample.kind == "continuous" else "auc"


def _format_coefficient(value: float) -> str:
    """Format a correlation as journals do: two decimals, no leading zero, and a true minus sign."""
    return f"{value:z.2f}".replace("0.", ".").replace("-", "\N{MINUS SIGN}")
