"""Render a chart as a file for a journal, or as inline SVG for the report, from the same drawing code."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from hyperpersona_dgl.reporting.table_writers import escape_xml_characters
from hyperpersona_dgl.utils.logs import escape_control_characters

logger = logging.getLogger(__name__)

# report.css maps each of these colors to its dark-mode equivalent.
TEXT_COLOR = "#1d2228"
MUTED_COLOR = "#5b6470"
GRID_COLOR = "#e1e5ea"
BLUE = "#2a6fbb"  # color-blind readers can distinguish blue from orange
ORANGE = "#c9620a"

PAGE_WIDTH = 7.0  # inches: two columns of a journal
POINTS_PER_INCH = 72
_DPI = 300  # journals require this of a PNG
_MAX_PIXELS_PER_SIDE = 12_000  # bounds the memory of a very large drawing
_CAPTION_HEIGHT = 0.2  # inches
_TITLE_CHARACTERS_PER_INCH = 11
_UNDATED_METADATA = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}  # the same chart gives the same bytes
_STYLE: Any = {
    "text.parse_math": False,  # a participant's $ is not a formula
    "svg.fonttype": "none",  # text stays text, which an editor can search and change
    "pdf.fonttype": 42,
    "svg.hashsalt": "hp",  # the same chart gives the same bytes
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.facecolor": "none",
    "grid.color": GRID_COLOR,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), TEXT_COLOR),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED_COLOR),
}


@dataclass(frozen=True)
class Chart:
    """A chart that has not been rendered yet.

    Attributes
    ----------
    title : str
        The text above the chart.
    draw : callable
        Draws the chart on the axes that it is passed.
    size : (float, float)
        The width and height in inches.
    caption : str
        A line of text below the chart.
    """

    title: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (2.1, 1.8)
    caption: str = ""


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply the project's style within this context, regardless of the user's Matplotlib settings."""
    # Matplotlib warns once for each missing glyph and has no option to stop it. `save_figure` logs one warning.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def format_label(text: str, max_length: int) -> str:
    """Return a user's text on one line, valid in XML, and truncated to `max_length` characters."""
    text = escape_xml_characters(escape_control_characters(text))
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def save_charts(charts: Sequence[Chart], path: Path) -> None:
    """Save charts as the panels of one figure, in the format of the path's suffix."""
    with use_chart_style():
        save_figure(_build_figure(charts), path)


def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format of the path's suffix, and warn if its font lacks any of its characters."""
    suffix = path.suffix.lower()
    dpi = min(_DPI, _MAX_PIXELS_PER_SIDE / max(figure.get_size_inches()))
    figure.savefig(path, dpi=dpi, facecolor="white", metadata=_UNDATED_METADATA.get(suffix))
    if suffix != ".svg" and _has_missing_glyphs(figure):
        logger.warning("The figure's font lacks some of its characters. An .svg file uses the viewer's fonts instead.")


def _has_missing_glyphs(figure: Figure) -> bool:
    text = "".join(artist.get_text() for artist in figure.findobj(Text)).replace("\n", "")
    supported_code_points = get_font(findfont(FontProperties())).get_charmap()
    return any(ord(character) not in supported_code_points for character in set(text))


def render_inline_svg(chart: Chart) -> str:
    """Return an `svg` element that scales with the page. Matplotlib escapes the text in it."""
    buffer = io.StringIO()
    with use_chart_style():
        _build_figure([chart]).savefig(buffer, format="svg", transparent=True)
    content = buffer.getvalue().partition("</metadata>")[2]
    content = re.sub(r"\n *", " ", content)
    content = re.sub(r'<g id="[^"]*">', "<g>", content)  # the ids would repeat in every chart of the page
    width, height = chart.size
    return f'<svg viewBox="0 0 {POINTS_PER_INCH * width:.0f} {POINTS_PER_INCH * height:.0f}">{content}'


def _build_figure(charts: Sequence[Chart]) -> Figure:
    """Draw charts in a grid as wide as the page allows, above their distinct captions."""
    panel_width = max(chart.size[0] for chart in charts)
    column_count = max(1, min(len(charts), int(PAGE_WIDTH / panel_width)))
    row_heights = [max(chart.size[1] for chart in row) for row in batched(charts, column_count, strict=False)]
    captions = list(dict.fromkeys(chart.caption for chart in charts if chart.caption))
    size = (panel_width * column_count, sum(row_heights) + _CAPTION_HEIGHT * len(captions))
    figure = Figure(size, layout="constrained")
    if captions:
        figure.supxlabel("\n".join(captions), color=MUTED_COLOR, fontsize=7)
    grid = figure.add_gridspec(len(row_heights), column_count, height_ratios=row_heights, hspace=0.07, wspace=0.04)
    for index, chart in enumerate(charts):
        axes = figure.add_subplot(grid[index])
        chart.draw(axes)
        axes.set_title(format_label(chart.title, int(panel_width * _TITLE_CHARACTERS_PER_INCH)))
    return figure
