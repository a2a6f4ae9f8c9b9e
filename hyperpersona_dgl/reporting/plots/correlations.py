"""Chart one outcome's correlations with language, as a forest plot or a word cloud."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.ticker import MaxNLocator

from hyperpersona_dgl.analysis.feature_correlation import select_significant
from hyperpersona_dgl.reporting.plots.figure import (
    BLUE,
    MUTED_COLOR,
    ORANGE,
    PAGE_WIDTH,
    POINTS_PER_INCH,
    Chart,
    format_label,
)
from hyperpersona_dgl.stats.partial_correlation import FALSE_DISCOVERY_RATE

_FOREST_ROWS_PER_SIGN = 10
_CLOUD_WORDS_PER_SIGN = 50
_MAX_LABEL_LENGTH = 48
_MAX_HALF_PAGE_LABEL_LENGTH = 24  # longer labels need a wider plot
_MIN_FONT_SIZE = 7  # points: the smallest that print allows
_MAX_FONT_SIZE = 24  # points: that of a cloud's strongest word
_WORD_MARGIN = 18  # pixels between words
_PIXELS_PER_POINT = 3  # of the grid on which words are packed
_CLOUD_ASPECT_RATIO = 1.5


class _PositionedWord(NamedTuple):
    """A word's font size and the center of its baseline, in points from the center of its cloud."""

    text: str
    font_size: float
    x: float
    y: float


class _CloudLayout(NamedTuple):
    """Words packed into an ellipse, and its width and height in points."""

    words: list[_PositionedWord]
    width: float
    height: float


def make_forest_plot(title: str, correlations: pd.DataFrame) -> Chart:
    """Chart the strongest significant effects of each sign. If they are few, hollow markers show the next rows."""
    significant = select_significant(correlations)
    strongest = significant.groupby(significant["effect"] > 0).head(_FOREST_ROWS_PER_SIGN)
    nonsignificant = correlations.drop(significant.index).head(max(0, _FOREST_ROWS_PER_SIGN - len(strongest)))
    rows = pd.concat([strongest, nonsignificant]).sort_values("effect")
    labels = [format_label(name, _MAX_LABEL_LENGTH) for name in rows["feature"]]

    def draw_chart(axes: Axes) -> None:
        axes.axvline(0, color=MUTED_COLOR, lw=0.6)
        for y, row in enumerate(rows.itertuples()):
            _draw_interval(axes, row, y)
        axes.set_yticks(range(len(rows)), labels)
        axes.set_ylim(-0.7, len(rows) - 0.3)
        axes.set_xlabel("Partial r, with 95% interval")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="y", lw=0.5)

    has_short_labels = max(map(len, labels), default=0) <= _MAX_HALF_PAGE_LABEL_LENGTH
    width = PAGE_WIDTH / 2 if has_short_labels else 5.2
    height = 0.85 + 0.16 * max(len(rows), 2)
    caption = f"Hollow dots have q ≥ {FALSE_DISCOVERY_RATE}, and may be chance." if len(nonsignificant) else ""
    return Chart(title, draw_chart, (width, height), caption)


def _draw_interval(axes: Axes, row: Any, y: int) -> None:
    if row.q < FALSE_DISCOVERY_RATE:
        color = ORANGE if row.effect > 0 else BLUE
        fill_color = color
        line_width = 1.2
    else:
        color = MUTED_COLOR
        fill_color = "white"
        line_width = 0.7
    axes.plot([row.low, row.high], [y, y], color=color, lw=line_width)
    axes.plot(row.effect, y, "o", ms=4.5, mew=0.8, color=color, mfc=fill_color)


def make_word_cloud(title: str, correlations: pd.DataFrame) -> Chart:
    """Chart the significant negative and positive features as two clouds, or as a forest plot if there are none."""
    significant = select_significant(correlations)
    if significant.empty:
        return make_forest_plot(title, correlations)
    significant = significant.groupby(significant["effect"] > 0).head(_CLOUD_WORDS_PER_SIGN)
    labels = [format_label(name, _MAX_LABEL_LENGTH) for name in significant["feature"]]
    effects = significant["effect"].set_axis(labels)
    relative_variances = (effects.abs() / effects.abs().max()) ** 2  # font size follows the variance explained
    font_sizes = (_MAX_FONT_SIZE * relative_variances).clip(lower=_MIN_FONT_SIZE)
    is_negative = (effects < 0).to_numpy()
    is_positive = (effects > 0).to_numpy()
    negative_cloud = _pack_words(font_sizes[is_negative])
    positive_cloud = _pack_words(font_sizes[is_positive])
    width = POINTS_PER_INCH * PAGE_WIDTH - 8
    scale = min(1, 0.49 * width / max(negative_cloud.width, positive_cloud.width))
    height = scale * max(negative_cloud.height, positive_cloud.height) + 26

    def draw_cloud(axes: Axes, cloud: _CloudLayout, heading: str, center_x: float, color: str) -> None:
        axes.text(center_x, 12, heading, ha="center", color=MUTED_COLOR)
        for word in cloud.words:
            x = center_x + scale * word.x
            y = height / 2 + 10 + scale * word.y
            axes.text(x, y, word.text, fontsize=scale * word.font_size, color=color, ha="center", in_layout=False)

    def draw_chart(axes: Axes) -> None:
        axes.set_axis_off()
        axes.set(xlim=(0, width), ylim=(height, 0))
        draw_cloud(axes, negative_cloud, f"Negative: {_format_range(effects[is_negative])}", 0.25 * width, BLUE)
        draw_cloud(axes, positive_cloud, f"Positive: {_format_range(effects[is_positive])}", 0.75 * width, ORANGE)

    caption = f"Larger type is a stronger partial correlation. All have q < {FALSE_DISCOVERY_RATE}."
    return Chart(title, draw_chart, (PAGE_WIDTH, height / POINTS_PER_INCH + 0.32), caption)


def _format_range(effects: pd.Series) -> str:
    """Describe effects that are sorted by descending magnitude, from the weakest to the strongest."""
    if effects.empty:
        return "none"
    limits = dict.fromkeys(f"{effect:.2f}".replace("-", "−") for effect in effects.iloc[[-1, 0]])
    return f"r = {' to '.join(limits)}"


def _pack_words(font_sizes: pd.Series) -> _CloudLayout:
    """Pack words, the index of `font_sizes`, into the smallest ellipse that holds each at its requested size."""
    from PIL import ImageFont

    if font_sizes.empty:
        return _CloudLayout([], 1, 1)
    font_path = Path(findfont(FontProperties()))
    pixel_sizes = (font_sizes * _PIXELS_PER_POINT).round().astype(int).to_dict()
    # A word's left, top, right and bottom, from the start of its baseline.
    boxes = {word: ImageFont.truetype(font_path, size).getbbox(word, anchor="ls") for word, size in pixel_sizes.items()}
    area = sum((right + _WORD_MARGIN) * (bottom - top + _WORD_MARGIN) for _, top, right, bottom in boxes.values())
    max_word_width = max(right for _, _, right, _ in boxes.values())
    diameter = max(np.sqrt(1.7 * area), 1.1 * max_word_width)
    while True:
        width = int(diameter) + 1
        height = int(diameter / _CLOUD_ASPECT_RATIO) + 1
        corners = _try_packing(pixel_sizes, font_path, width, height)
        if corners is not None:
            break
        diameter *= 1.05

    words = []
    for word, (top, left) in corners.items():
        _, box_top, box_right, _ = boxes[word]
        x = float(left + box_right / 2 - width / 2) / _PIXELS_PER_POINT
        y = float(top - box_top - height / 2) / _PIXELS_PER_POINT
        words.append(_PositionedWord(word, pixel_sizes[word] / _PIXELS_PER_POINT, x, y))
    return _CloudLayout(words, width / _PIXELS_PER_POINT, height / _PIXELS_PER_POINT)


def _try_packing(
    pixel_sizes: dict[str, int], font_path: Path, width: int, height: int
) -> dict[str, tuple[int, int]] | None:
    """Return each word's top and left in an ellipse of this size, or None if the packer shrank or dropped a word."""
    from wordcloud import WordCloud

    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    mask = 255 * (x**2 + y**2 > 1)
    packer = WordCloud(
        str(font_path), mask=mask, margin=_WORD_MARGIN, prefer_horizontal=1, relative_scaling=1, random_state=0
    )
    layout = packer.generate_from_frequencies(pixel_sizes, max_font_size=max(pixel_sizes.values())).layout_
    if {word: size for (word, _), size, *_ in layout} != pixel_sizes:
        return None
    return {word: corner for (word, _), _, corner, *_ in layout}
