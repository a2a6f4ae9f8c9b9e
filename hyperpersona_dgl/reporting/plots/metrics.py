"""Chart a study's scores and models: histograms, calibration, loss curves and confusion matrices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from hyperpersona_dgl.evaluation.summary import compute_calibration_bins, compute_calibration_error
from hyperpersona_dgl.reporting.plots.figure import BLUE, MUTED_COLOR, ORANGE, TEXT_COLOR, Chart, format_label
from hyperpersona_dgl.utils.arrays import Array

_MAX_BINS = 20  # narrower bars are illegible in a small chart
_MAX_CLASS_NAME_LENGTH = 18


def make_histogram(
    title: str, values: Array, x_label: str, y_label: str, value_range: tuple[float, float] | None = None
) -> Chart:
    """Chart the distribution of the values that are not NaN."""
    values = values[~np.isnan(values)]
    bin_count = _MAX_BINS if value_range else np.clip(len(np.unique(values)), 1, _MAX_BINS)
    counts, edges = np.histogram(values, bin_count, value_range)

    def draw_chart(axes: Axes) -> None:
        axes.bar(edges[:-1], counts, 0.9 * np.diff(edges), align="edge", color=BLUE)
        _configure_axes(axes, x_label, y_label)
        axes.yaxis.set_major_locator(_make_tick_locator(integer=True))

    return Chart(title, draw_chart)


def make_calibration_plot(title: str, y_true: Array, y_score: Array, *, is_binary: bool) -> Chart:
    """Chart the mean label against the mean score, in bins of the score. A larger marker is a bin with more cases."""
    if is_binary:
        low, high = 0, 1
        x_label = f"Score (ECE {compute_calibration_error(y_true, y_score):.3f})"
        y_label = "Share labelled high"
    else:
        low = min(y_true.min(), y_score.min())
        high = max(y_true.max(), y_score.max())
        x_label = "Score"
        y_label = "Mean label"
    scale = (high - low) or 1
    bins = compute_calibration_bins((y_true - low) / scale, (y_score - low) / scale)

    def draw_chart(axes: Axes) -> None:
        axes.plot((low, high), (low, high), "--", color=MUTED_COLOR, lw=0.7)
        marker_areas = 6 + 50 * bins["n"] / bins["n"].max()
        axes.scatter(bins["score"] * scale + low, bins["truth"] * scale + low, marker_areas, color=BLUE, linewidths=0)
        _configure_axes(axes, x_label, y_label)

    return Chart(title, draw_chart)


def make_loss_plot(title: str, training_loss: Array, validation_loss: Array) -> Chart:
    """Chart the two losses, each of shape (epochs,)."""

    def draw_chart(axes: Axes) -> None:
        epochs = np.arange(1, len(training_loss) + 1)
        axes.plot(epochs, training_loss, "-", marker=".", ms=3, color=BLUE, label="training")
        axes.plot(epochs, validation_loss, "--", marker=".", ms=3, color=ORANGE, label="validation")
        _configure_axes(axes, "Epoch", "Loss")
        axes.xaxis.set_major_locator(_make_tick_locator(integer=True))
        axes.legend(fontsize=7)

    return Chart(title, draw_chart)


def make_confusion_plot(title: str, confusion_matrix: pd.DataFrame) -> Chart:
    """Chart a matrix of observed (rows) against predicted (columns) classes, shaded by the share of each row."""
    names = [format_label(str(name), _MAX_CLASS_NAME_LENGTH) for name in confusion_matrix.index]
    class_count = len(names)
    counts = confusion_matrix.to_numpy()
    row_shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def draw_chart(axes: Axes) -> None:
        colors = np.zeros((*counts.shape, 4))
        colors[...] = to_rgba(BLUE)
        colors[..., 3] = 0.6 * row_shares
        axes.pcolormesh(np.arange(class_count), np.arange(class_count), colors)
        for row, column in zip(*counts.nonzero(), strict=True):
            axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=TEXT_COLOR, fontsize=7)
        axes.set_xticks(range(class_count), names, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(class_count), names)
        axes.set(xlabel="Predicted", ylabel="Observed", ylim=(class_count - 0.5, -0.5))
        axes.tick_params(length=0)

    label_margin = 0.7 + 0.06 * max(map(len, names))
    width = max(2.3, label_margin + 0.36 * class_count)
    height = max(1.9, label_margin + 0.26 * class_count)
    return Chart(title, draw_chart, (width, height))


def _configure_axes(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_major_locator(_make_tick_locator())
    axes.yaxis.set_major_locator(_make_tick_locator())
    axes.grid(axis="y", lw=0.5)


def _make_tick_locator(*, integer: bool = False) -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1)
