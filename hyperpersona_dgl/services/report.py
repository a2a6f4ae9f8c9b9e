"""The `report` command: write a study as one HTML page."""

import logging
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from hyperpersona_dgl.analysis.validation.result import Validation
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.inference.model_selector import ModelSelector
from hyperpersona_dgl.options.output import ReportOptions
from hyperpersona_dgl.options.validation import ValidateOptions
from hyperpersona_dgl.reporting.html.context import build_report_context
from hyperpersona_dgl.reporting.html.render import SectionChart, render_report
from hyperpersona_dgl.reporting.plots import FIGURE_SUFFIXES
from hyperpersona_dgl.reporting.plots.figure import save_charts
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.services.validate import run_validation
from hyperpersona_dgl.storage import documents, features, runs
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list

logger = logging.getLogger(__name__)

_MAX_FILE_STEM_LENGTH = 60  # a chart's title can be a long user-defined name


def write_report(store: Store, selector: ModelSelector, options: ReportOptions) -> Path:
    """Write the report, and optionally each of its charts as a file. Return the report's path."""
    doc_ids = ensure_list(options.doc)
    if options.no_text and (doc_ids or options.text):
        text_option = format_option("doc") if doc_ids else format_option("text", True)
        raise OptionError(
            f"{text_option} shows a document's text, so it cannot be combined with {format_option('no_text', True)}."
        )
    catalog = documents.read_catalog(store, "text")
    if catalog.empty:
        raise InsufficientDataError("The store has no documents to report on.")
    for doc_id in doc_ids:
        documents.read_document_row(store, doc_id)  # reject an unknown id before the slow steps

    validate_run = partial(_validate_run, store, selector, options)
    path = Path(options.output)
    with open_output_path(store, path, (".html", ".htm"), options.force) as temp_path:
        report = render_report(build_report_context(store, selector, catalog, options, validate_run))
        temp_path.write_text(report.html, encoding="utf-8")
        if options.figures is not None:
            _save_chart_files(store, report.charts, Path(options.figures), options)
    return path


def _validate_run(
    store: Store, selector: ModelSelector, options: ReportOptions, run_id: int | None
) -> Validation | None:
    """Return what `validate` gives for this run, or None if the store has too little to validate."""
    has_scores = runs.read_runs(store) or features.read_definitions(store, "measure")
    if not (has_scores or options.by or options.learning_curve):
        return None
    validate_options = ValidateOptions(run=run_id, by=options.by, learning_curve=options.learning_curve)
    try:
        validation = run_validation(store, selector, validate_options)
    except InsufficientDataError as error:
        logger.warning(f"The report has no section on validity. {error}")
        return None
    table = validation.table
    is_counted_share = table["metric"].eq("prevalence") & table["low"].eq(table["high"])  # every text has a label
    return replace(validation, table=table[~is_counted_share])


def _save_chart_files(store: Store, charts: list[SectionChart], output_directory: Path, options: ReportOptions) -> None:
    """Write a file for each chart, such as calibration-neuroticism.svg. If one cannot be written, none is."""
    output_directory.expanduser().mkdir(exist_ok=True)
    stem_counts: Counter[str] = Counter()
    with ExitStack() as stack:
        for section, chart in charts:
            stem = re.sub(r"\W+", "-", f"{section} {chart.title}".lower())[:_MAX_FILE_STEM_LENGTH].strip("-")
            stem_counts[stem] += 1
            if stem_counts[stem] > 1:
                stem = f"{stem}-{stem_counts[stem]}"
            path = output_directory / f"{stem}.{options.figure_format}"
            temp_path = stack.enter_context(open_output_path(store, path, FIGURE_SUFFIXES, options.force))
            save_charts([chart], temp_path)
