"""Chart the result of `compare`: its contrasts, and each trait's trajectory over a date or a number."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hyperpersona_dgl.reporting.metric_display import format_trait_title
from hyperpersona_dgl.reporting.plots.figure import BLUE, MUTED_COLOR, ORANGE, PAGE_WIDTH, Chart, format_label
from hyperpersona_dgl.reporting.table_layouts import describe_effect_units, format_contrast
from hyperpersona_dgl.utils.arrays import Array

_MAX_LABEL_LENGTH = 28  # leaves most of a half-page panel to the data
_MAX_PANEL_COUNT = 12  # more would not fit on a page
_ROW_HEIGHT = 0.26  # inches
_SERIES_OFFSET = 0.16  # in rows: separates the intervals of the scores and the labels


def make_comparison_plots(comparison: pd.DataFrame) -> list[Chart]:
    """Chart each trait's trajectory if the compared column is ordered, and otherwise its contrasts."""
    trajectory = pd.DataFrame(comparison.attrs.get("trajectory", []))
    is_ordered = not trajectory.empty and trajectory["position"].notna().all()
    if is_ordered:
        charts = [
            _make_trajectory_plot(format_trait_title(trait), points, comparison.attrs["by"])
            for trait, points in trajectory.groupby("trait", sort=False)
        ]
        return charts[:_MAX_PANEL_COUNT]
    if not comparison["trait"].duplicated().any():
        titles = map(format_trait_title, comparison["trait"])
        first_row = comparison.iloc[0]
        title = f"{comparison.attrs['by']}: {format_contrast(first_row['group'], first_row['reference'])}"
        return [_make_contrast_plot(title, comparison, titles)]
    charts = []
    for trait, rows in comparison.groupby("trait", sort=False):
        contrast_names = map(format_contrast, rows["group"], rows["reference"], strict=True)
        charts.append(_make_contrast_plot(format_trait_title(trait), rows, contrast_names))
    return charts[:_MAX_PANEL_COUNT]


def _make_contrast_plot(title: str, contrasts: pd.DataFrame, row_names: Iterable[str]) -> Chart:
    labels = [format_label(name, _MAX_LABEL_LENGTH) for name in row_names]
    has_labels = contrasts["observed_effect"].notna().any()
    offset = _SERIES_OFFSET if has_labels else 0
    rows = np.arange(len(contrasts))

    def draw_series(axes: Axes, prefix: str, y: Array, color: str, marker: str) -> None:
        effects, low, high = contrasts[[f"{prefix}effect", f"{prefix}low", f"{prefix}high"]].to_numpy(float).T
        axes.hlines(y, low, high, color=color, lw=1.2)
        axes.plot(effects, y, marker, ms=4.5, color=color)

    def draw_chart(axes: Axes) -> None:
        axes.axvline(0, color=MUTED_COLOR, lw=0.6)
        draw_series(axes, "", rows - offset, BLUE, "o")
        if has_labels:
            draw_series(axes, "observed_", rows + offset, ORANGE, "s")
        axes.set_yticks(rows, labels)
        axes.set(xlabel="Effect in standard deviations, with 95% interval", ylim=(len(rows) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)

    caption = describe_effect_units(contrasts["measure"])
    if has_labels:
        caption = "Blue circles: scores from text. Orange squares: labels."
    return Chart(title, draw_chart, (PAGE_WIDTH / 2, 0.9 + _ROW_HEIGHT * max(len(rows), 2)), caption)


def _make_trajectory_plot(title: str, points: pd.DataFrame, column_name: str) -> Chart:
    positions = points["position"].infer_objects()
    means, low, high = points[["mean", "low", "high"]].to_numpy(float).T

    def draw_chart(axes: Axes) -> None:
        axes.vlines(positions, low, high, color=BLUE, lw=1.2)
        axes.plot(positions, means, "o-", ms=4, lw=0.9, color=BLUE)
        if pd.api.types.is_datetime64_any_dtype(positions):
            locator = AutoDateLocator(minticks=2, maxticks=6)
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        elif (positions % 1 == 0).all():
            axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.set(xlabel=format_label(column_name, _MAX_LABEL_LENGTH), ylabel="Adjusted mean score")
        axes.grid(axis="y", lw=0.5)

    return Chart(title, draw_chart, (PAGE_WIDTH / 2, 2.3), "Bars are 95% intervals.")
