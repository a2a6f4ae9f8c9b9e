"""The options of the commands that write files or return graph objects."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import (
    ByAuthor,
    ByRow,
    DocumentId,
    FilePath,
    Force,
    GraphLevels,
    Names,
    OutputPath,
    RunId,
    Traits,
    VectorLevel,
)
from hyperpersona_dgl.options.declaration import Argument, Option, OptionGroup


class TableOutputOptions(OptionGroup, kw_only=True):
    """The options with which an analysis also writes its result to a file."""

    output: Annotated[
        FilePath | None,
        Option(
            "Also write a table: .docx or .tex for a paper, or .csv, .xlsx or .parquet with every column.",
            "FILE",
            flags=("-o", "--output"),
        ),
    ] = None
    force: Force = False


class DrawOptions(OptionGroup):
    """The options of `draw`."""

    doc_id: DocumentId
    output: OutputPath
    _: KW_ONLY
    kind: Annotated[Literal["hypergraph", "hierarchy"], Option("The kind of drawing.")] = "hypergraph"
    sentences: Annotated[
        str | None, Option("The sentences to draw, numbered from 0. The default is the first that fit.", "FIRST-LAST")
    ] = None
    force: Force = False


class ReportOptions(OptionGroup):
    """The options of `report`."""

    output: OutputPath = "report.html"
    _: KW_ONLY
    doc: Annotated[Names, Option("Show this document with its words highlighted. Repeatable.", "ID")] = None
    control: Annotated[Names, Option("Columns or traits to control for in the language correlations.", "LIST")] = None
    by: Annotated[str | None, Option("Compare accuracy and bias between the groups in this column.", "COLUMN")] = None
    learning_curve: Annotated[bool, Option("Add the learning curve, as `validate` computes it.")] = False
    text: Annotated[bool, Option("Include participants' text: each document's id and opening, and examples.")] = False
    no_text: Annotated[bool, Option("Include no participant's text, which is the default. It forbids doc.")] = False
    run: RunId = None
    figures: Annotated[FilePath | None, Option("Also write each chart to this directory.", "DIRECTORY")] = None
    figure_format: Annotated[Literal["svg", "pdf", "png"], Option("The file format of those charts.")] = "svg"
    force: Force = False


class ExportOptions(OptionGroup):
    """The options of `export`."""

    what: Annotated[
        str,
        Argument(
            "predictions, measures, metrics, folds, vectors, hypergraphs or model.", "[WHAT]", cli_default="predictions"
        ),
    ]
    output: OutputPath
    _: KW_ONLY
    by_author: ByAuthor = False
    by_row: ByRow = False
    by_document: Annotated[bool, Option("Return one row per document, scored from that document alone.")] = False
    trait: Traits = None
    measure: Annotated[Names, Option("The measures to export. The default is the stored ones.", "NAMES")] = None
    run: RunId = None
    level: VectorLevel = "doc"
    doc: Annotated[Names, Option("Export only this document's vectors or hypergraph. Repeatable.", "ID")] = None
    force: Force = False


class GraphOptions(OptionGroup):
    """The options of `graph`."""

    doc_id: DocumentId
    levels: GraphLevels = None


class HypergraphOptions(OptionGroup):
    """The options of `hypergraph`."""

    doc_id: DocumentId


class DatasetOptions(OptionGroup):
    """The options of `dataset`."""

    trait: Traits = None
    levels: GraphLevels = None


class ExampleOptions(OptionGroup):
    """The options of `example`."""

    name: Annotated[str, Argument("The name of the example.", "[NAME]")] = "sample"
    output: Annotated[
        FilePath | None, Option("The file to write. The default is NAME.csv.", "FILE", flags=("-o", "--output"))
    ] = None
    _: KW_ONLY
    force: Force = False
