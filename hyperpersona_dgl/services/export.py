"""The `export` command: write the store's contents as files for R, SPSS, a spreadsheet or another user of hp."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from hyperpersona_dgl.core.levels import resolve_level
from hyperpersona_dgl.core.traits import resolve_traits
from hyperpersona_dgl.datasets.cases import AggregationLevel, Cases
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.exceptions import InsufficientDataError, ModelError, OptionError, OutputError
from hyperpersona_dgl.inference.model_selector import SHIPPED_MODEL_PATH, ModelSelector
from hyperpersona_dgl.options.output import ExportOptions
from hyperpersona_dgl.reporting.apa_tables import APA_SUFFIXES, ApaTable, write_apa_tables
from hyperpersona_dgl.reporting.measure_export import build_measure_export
from hyperpersona_dgl.reporting.prediction_export import build_prediction_export
from hyperpersona_dgl.reporting.table_layouts import build_metrics_table
from hyperpersona_dgl.reporting.table_writers import MAX_XLSX_ROWS, TABLE_SUFFIXES, write_table
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.summary import describe_outdated_runs
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list, split_option_values

logger = logging.getLogger(__name__)


class _ExportFormat(NamedTuple):
    """The function that writes one kind of export, and the file suffixes that it accepts."""

    write: Callable[[Path], None]
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Exporter:
    """Write one export from a store."""

    store: Store
    selector: ModelSelector
    options: ExportOptions

    def write(self) -> Path:
        """Write the file that the options describe, and return its path."""
        formats = {
            "predictions": _ExportFormat(self._write_predictions, TABLE_SUFFIXES),
            "measures": _ExportFormat(self._write_measures, TABLE_SUFFIXES),
            "metrics": _ExportFormat(self._write_metrics, (*TABLE_SUFFIXES, *APA_SUFFIXES)),
            "folds": _ExportFormat(self._write_folds, TABLE_SUFFIXES),
            "vectors": _ExportFormat(self._write_vectors, TABLE_SUFFIXES),
            "hypergraphs": _ExportFormat(self._write_hypergraphs, (".json", ".hif")),
            "model": _ExportFormat(self._write_model, (".safetensors",)),
        }
        name = self.options.what.lower()
        if name not in formats:
            raise OptionError(f'Cannot export "{name}". Give {", ".join(formats)}.')
        if sum([self.options.by_author, self.options.by_row, self.options.by_document]) > 1:
            raise OptionError(
                f"Give only one of {format_option('by_author', True)}, {format_option('by_row', True)} and "
                f"{format_option('by_document', True)}."
            )
        self.store.read_settings()  # raises if the store is missing
        path = Path(self.options.output)
        with open_output_path(self.store, path, formats[name].suffixes, self.options.force) as temp_path:
            formats[name].write(temp_path)
        return path

    @property
    def _requested_level(self) -> AggregationLevel | None:
        if self.options.by_author:
            return "author"
        if self.options.by_row:
            return "row"
        return "doc" if self.options.by_document else None

    def _write_predictions(self, path: Path) -> None:
        models = self.selector.select_models(self.options.trait, self.options.run)
        write_table([build_prediction_export(self.store, models, self._requested_level)], path)

    def _write_measures(self, path: Path) -> None:
        names = split_option_values(self.options.measure or self.options.trait)
        write_table([build_measure_export(self.store, names, self._requested_level or "doc")], path)

    def _write_metrics(self, path: Path) -> None:
        tables = [runs.read_run_table(self.store, "metrics", run.run_id) for run in self._read_runs("metrics")]
        metrics = pd.concat(tables, ignore_index=True)
        if self.options.trait:
            available_traits = [trait for trait in metrics["trait"].unique() if trait != "mean"]
            traits = resolve_traits(self.options.trait, available_traits, "no metrics")
            metrics = metrics[metrics["trait"].isin(traits)]
        notes = {run_id: f"out of date: {reason}" for run_id, reason in describe_outdated_runs(self.store).items()}
        if path.suffix in APA_SUFFIXES:
            by_run = metrics.groupby("run_id", sort=False)
            write_apa_tables([_build_run_table(run_id, rows, notes.get(run_id)) for run_id, rows in by_run], path)
        else:
            write_table([metrics.assign(note=metrics["run_id"].map(notes).astype(object))], path)

    def _write_folds(self, path: Path) -> None:
        latest_run = self._read_runs("folds")[-1]
        folds = runs.read_run_table(self.store, "folds", latest_run.run_id)
        write_table([folds[["doc_id", "fold", "repeat", "run_id"]]], path)

    def _read_runs(self, table_name: Literal["folds", "metrics"]) -> list[runs.Run]:
        """Return the requested run, or else all runs. `table_name` is for the error message."""
        if self.options.run is not None:
            return [runs.read_run(self.store, self.options.run)]
        stored_runs = runs.read_runs(self.store)
        if not stored_runs:
            raise ModelError(f"The store has no run, and so no {table_name}. Run `hp train` or `hp evaluate`.")
        return stored_runs

    def _read_catalog(self, *extra_columns: str) -> pd.DataFrame:
        """Return the catalog of the requested documents, or else of all documents."""
        catalog = documents.read_catalog(self.store, *extra_columns)
        requested_ids = ensure_list(self.options.doc)
        if requested_ids:
            doc_ids = [documents.read_document_row(self.store, doc_id)["doc_id"] for doc_id in requested_ids]
            catalog = catalog[catalog["doc_id"].isin(doc_ids)]
        if catalog.empty:
            raise InsufficientDataError("The store has no documents.")
        return catalog

    def _write_vectors(self, path: Path) -> None:
        node_level = resolve_level(self.options.level)
        self.store.require_level(node_level)
        aggregation_level = self._requested_level or "doc"
        id_column = f"{aggregation_level}_id"
        cases = Cases.from_groups(self._read_catalog(), id_column)
        if aggregation_level != "doc":
            if node_level != "doc":
                raise OptionError(
                    f"{format_option(f'by_{aggregation_level}', True)} pools document vectors. "
                    f"Omit it, or omit {format_option('level')}."
                )
            vectors = cases.read_vectors(self.store).pool(cases.sizes).vectors
            write_table([pd.DataFrame({id_column: cases.get_first_values(id_column), "vector": list(vectors)})], path)
            return

        node_counts = cases.sizes
        if node_level != "doc":
            node_counts = cases.sum_column("n_sentences" if node_level == "sent" else "n_words")
        if path.suffix == ".xlsx" and node_counts.sum() > MAX_XLSX_ROWS:
            raise OutputError(f"An xlsx sheet holds {MAX_XLSX_ROWS:,} rows, not {node_counts.sum():,}. Use .parquet.")
        doc_keys = cases.get_first_values("doc_key")
        write_table(documents.iter_vector_tables(self.store, node_level, doc_keys, node_counts), path)

    def _write_hypergraphs(self, path: Path) -> None:
        from hyperpersona_dgl.graph.hypergraph import write_hif

        self.store.require_level("word")
        cases = Cases.from_groups(self._read_catalog("text"), "doc_id")
        write_hif(self._iter_encoded_documents(cases), path)

    def _iter_encoded_documents(self, cases: Cases) -> Iterator[tuple[Encoded, str, str]]:
        """Yield each document's vectors, text and id, reading a block at a time."""
        width = self.store.read_settings().encoder.width
        for rows in cases.iter_blocks(width, words=True):
            block = cases.take(rows)
            encoded_documents = block.read_encoded(self.store, words=True).split()
            yield from zip(encoded_documents, block.join_texts(), block.get_first_values("doc_id"), strict=True)

    def _write_model(self, path: Path) -> None:
        """Write the run's weights byte for byte, so that `predict --model-file` can identify the run."""
        models = self.selector.select_models(self.options.trait, self.options.run)
        if len(models) > 1:
            run_names = ", ".join(str(selected.name) for selected in models)
            raise OptionError(
                f"The traits' current models come from runs {run_names}, and a file holds one. "
                f"Choose it with {format_option('run')}, or run `hp train --trait all`."
            )
        model = models[0].load_model()
        if model.kind.holds_words:
            logger.warning(
                f"The {model.kind.name} model holds words that participants wrote, though none that fewer than three "
                "of them used. Check that your consent allows sharing those."
            )
        if any("dictionary" in fold_member.member.header for fold_member in model.members):
            logger.warning(
                "The model holds a copy of your dictionary. Check that its licence allows sharing it; LIWC's does not."
            )
        run = models[0].run
        path.write_bytes(runs.read_weights(self.store, run.run_id) if run else SHIPPED_MODEL_PATH.read_bytes())


def _build_run_table(run_id: int, metrics: pd.DataFrame, outdated_note: str | None) -> ApaTable:
    table = build_metrics_table(metrics, run_id)
    if outdated_note is None:
        return table
    return replace(table, title=f"OUT OF DATE: {table.title}", note=f"This run is {outdated_note}. {table.note}")
