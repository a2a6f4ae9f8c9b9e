"""The options of the commands that fill, copy, query and delete from a store."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import FilePath, Names, OutputPath, Source
from hyperpersona_dgl.options.declaration import Argument, Option, OptionGroup
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.reading import ReadOptions


class EncoderOptions(OptionGroup, kw_only=True):
    """The options that determine a store's vectors. The first ingest fixes them."""

    encoder: Annotated[
        FilePath | None,
        Option("default, paper, best, multilingual, a Hugging Face model name or a model directory.", "NAME"),
    ] = None
    layers: Annotated[
        str | int | None, Option("The encoder layers to average. Each encoder has a default.", "FIRST-LAST")
    ] = None
    context: Annotated[
        Literal["window", "sentence", "isolated"] | None,
        Option("The input of one encoder pass: a window of sentences (the default), one sentence, or also each word."),
    ] = None
    language: Annotated[str | None, Option("The texts' language, such as de or zh. The default is en.", "CODE")] = None
    levels: Annotated[
        Names, Option("The levels to store: doc,sent,word (the default), or doc,sent to omit word vectors.", "LIST")
    ] = None


class IngestOptions(ReadOptions, EncoderOptions, ExecutionConfig, kw_only=True):
    """The options of `ingest`."""

    sources: Annotated[
        tuple[Source, ...],
        Argument("The files, directories, DataFrames or lists of texts.", "[FILE_OR_DIRECTORY]...", is_variadic=True),
    ] = ()
    keep_both: Annotated[bool, Option("If a stored row has a different text, keep both, as two waves.")] = False
    replace: Annotated[bool, Option("If a stored row has a different text, replace it with the new one.")] = False
    readmit: Annotated[
        Names, Option("Allow this deleted author or document to be stored again; or all. Repeatable.", "ID")
    ] = None
    dry_run: Annotated[
        bool, Option("Show each column's role, the first documents and the counts, and store nothing.")
    ] = False


class ReencodeOptions(EncoderOptions, ExecutionConfig):
    """The options of `reencode`."""

    output: OutputPath


class DeleteOptions(OptionGroup):
    """The options of `delete`."""

    doc: Annotated[Names, Option("Delete this document. Repeatable.", "ID")] = None
    _: KW_ONLY
    author: Annotated[Names, Option("Delete all documents by this author. Repeatable.", "ID")] = None
    run: Annotated[int | Sequence[int] | None, Option("Delete this run and its model. Repeatable.", "ID")] = None
    confirm: Annotated[
        Callable[[str], bool] | None,
        Option("Called with a question first. Nothing is deleted unless it returns True.", is_python_only=True),
    ] = None


class QueryOptions(OptionGroup):
    """The options of `sql` and `rows`."""

    query: Annotated[str, Argument("One SELECT, FROM, PIVOT or DESCRIBE query.")]


class InfoOptions(OptionGroup, kw_only=True):
    """The options of `info` and `summary`."""

    model_file: Annotated[
        FilePath | None, Option('Show the card of this model file, or of "shipped", instead of the store.', "FILE")
    ] = None
