"""Render the report's templates. Everything that a user wrote is escaped."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hyperpersona_dgl.core.version import __version__
from hyperpersona_dgl.reporting.html.context import ReportContext
from hyperpersona_dgl.reporting.html.references import get_encoder_citation, list_references
from hyperpersona_dgl.reporting.metric_display import format_metric_title, format_trait_title
from hyperpersona_dgl.reporting.plots.figure import Chart, render_inline_svg
from hyperpersona_dgl.utils.logs import escape_control_characters


class SectionChart(NamedTuple):
    """A chart, and the name of the report section that shows it."""

    section: str
    chart: Chart


class RenderedReport(NamedTuple):
    """The page, and the charts on it in order."""

    html: str
    charts: list[SectionChart]


def render_report(context: ReportContext) -> RenderedReport:
    """Render the page. Each field of `context` is a template variable."""
    charts = []

    def render_chart(chart: Chart, section: str) -> Markup:
        charts.append(SectionChart(section, chart))
        return Markup(render_inline_svg(chart))

    environment = Environment(
        loader=PackageLoader("hyperpersona_dgl.reporting.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_trait": format_trait_title,
        "format_metric": format_metric_title,
        "format_count": "{:,}".format,
        "format_decimal": "{:z.3f}".format,  # z: no minus sign before a rounded zero
        "join_with_and": _join_with_and,
        "get_encoder_citation": get_encoder_citation,
        "list_references": list_references,
        "render_chart": render_chart,
    }
    environment.tests["notna"] = pd.notna
    html = environment.get_template("report.html").render(version=__version__, **vars(context))
    html = escape_control_characters(html.replace("\r\n", "\n"), keep="\n\t")
    return RenderedReport(f"<!doctype html>\n{html}", charts)


def _join_with_and(items: Iterable[object]) -> str:
    """Join items as "a, b and c"."""
    *leading_items, last_item = map(str, items)
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item
