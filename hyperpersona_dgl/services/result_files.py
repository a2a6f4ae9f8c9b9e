"""Write the result of an analysis to the table or figure file that its options name."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.analysis import CompareOptions, CorrelateOptions
from hyperpersona_dgl.options.features import TopicsOptions
from hyperpersona_dgl.options.output import TableOutputOptions
from hyperpersona_dgl.options.validation import ValidateOptions
from hyperpersona_dgl.reporting import table_layouts
from hyperpersona_dgl.reporting.apa_tables import APA_SUFFIXES, ApaTable, write_apa_tables
from hyperpersona_dgl.reporting.plots import FIGURE_SUFFIXES
from hyperpersona_dgl.reporting.table_writers import TABLE_SUFFIXES, write_table
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage import runs
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.summary import describe_outdated_runs
from hyperpersona_dgl.utils.messages import format_option


def run_analysis(store: Store, options: TableOutputOptions, analyze: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Call `analyze`, write its result to the requested files, and return it.

    The paths are validated first, so that a long analysis does not end in an error about a file name.
    """
    if isinstance(options, CorrelateOptions) and options.sentences and options.output:
        raise OptionError(
            f"{format_option('sentences')} lists sentences, not a table of results. Omit {format_option('output')}."
        )
    with ExitStack() as stack:
        table_path = None
        plot_path = None
        if options.output is not None:
            suffixes = (*APA_SUFFIXES, *TABLE_SUFFIXES)
            table_path = stack.enter_context(open_output_path(store, Path(options.output), suffixes, options.force))
        if isinstance(options, CompareOptions) and options.plot is not None:
            plot_path = stack.enter_context(open_output_path(store, Path(options.plot), FIGURE_SUFFIXES, options.force))
        result = analyze()
        if table_path:
            _write_result_table(store, options, result, table_path)
        if plot_path:
            from hyperpersona_dgl.reporting.plots.comparison import make_comparison_plots
            from hyperpersona_dgl.reporting.plots.figure import save_charts

            save_charts(make_comparison_plots(result), plot_path)
    return result


def _write_result_table(store: Store, options: TableOutputOptions, result: pd.DataFrame, path: Path) -> None:
    warning = _describe_outdated_sources(store, options, result)
    if path.suffix in APA_SUFFIXES:
        tables = _build_tables(options, result)
        write_apa_tables([replace(table, note=f"{warning} {table.note}".strip()) for table in tables], path)
    else:
        write_table([result.assign(warning=warning) if warning else result], path)


def _build_tables(options: TableOutputOptions, result: pd.DataFrame) -> list[ApaTable]:
    match options:
        case CompareOptions():
            return [table_layouts.build_comparison_table(result)]
        case CorrelateOptions():
            return [table_layouts.build_correlation_table(result)]
        case ValidateOptions():
            from hyperpersona_dgl.reporting.validation_tables import build_validation_tables

            return build_validation_tables(result)
        case TopicsOptions():
            return [table_layouts.build_topics_table(result)]
        case _:
            return [table_layouts.build_metrics_table(result, result.attrs.get("run_id"))]


def _describe_outdated_sources(store: Store, options: TableOutputOptions, result: pd.DataFrame) -> str:
    """Return a sentence for each outdated run whose scores the result uses, or "" if there is none."""
    uses_stored_run = hasattr(options, "run") and not getattr(options, "model_file", None)
    if not uses_stored_run or not store.exists():
        return ""
    run_id = result.attrs.get("run_id", getattr(options, "run", None))
    if run_id is None:
        current_run_ids = runs.read_current_run_ids(store)
        run_ids = {current_run_ids[trait] for trait in current_run_ids if result["trait"].str.startswith(trait).any()}
    else:
        run_ids = {run_id}
    reasons = describe_outdated_runs(store)
    return " ".join(f"Run {run_id} is out of date: {reasons[run_id]}." for run_id in sorted(run_ids & reasons.keys()))
