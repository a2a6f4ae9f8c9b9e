"""The options of the commands that score, explain and search texts."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

from hyperpersona_dgl.options.common import (
    ByAuthor,
    ByRow,
    FilePath,
    MeasureLanguage,
    MinWords,
    ModelFile,
    Names,
    RunId,
    Source,
    Traits,
    VectorLevel,
)
from hyperpersona_dgl.options.declaration import Argument, Option, OptionGroup
from hyperpersona_dgl.options.execution import Device, ExecutionConfig
from hyperpersona_dgl.options.reading import TextOptions


class PredictOptions(TextOptions, ExecutionConfig):
    """The options of `predict` and `predict_parts`."""

    text: Annotated[
        Source | None, Argument("What to score: a text, a list of texts, a DataFrame or a Path.", "[TEXT]...")
    ] = None
    _: KW_ONLY
    file: Annotated[
        FilePath | Sequence[FilePath] | None,
        Option("Score this file or directory, and store nothing. Repeatable.", "PATH"),
    ] = None
    stored: Annotated[bool, Option("Score the stored documents.")] = False
    trait: Traits = None
    run: RunId = None
    model_file: ModelFile = None
    by_author: ByAuthor = False
    by_row: ByRow = False
    min_words: MinWords = 1


class ExplainOptions(OptionGroup):
    """The options of `explain`."""

    doc_id: Annotated[str | None, Argument("The id of a stored document. The default is the whole corpus.")] = None
    trait: Traits = None
    _: KW_ONLY
    measure: Annotated[Names, Option("Explain these shipped or own measures instead of a model.", "NAMES")] = None
    language: MeasureLanguage = None
    text: Annotated[str | None, Option("Explain this text instead of a stored document.", "TEXT")] = None
    run: RunId = None
    model_file: ModelFile = None
    k: Annotated[
        int, Option("For the whole corpus: the number of rows in each direction.", "N", minimum=1, flags=("-k",))
    ] = 10
    device: Device = "auto"


class SimilarOptions(OptionGroup):
    """The options of `similar`."""

    text: Annotated[str | None, Argument("The query text.")] = None
    _: KW_ONLY
    doc: Annotated[
        str | None, Option("Use this stored document as the query, and exclude it from the results.", "ID")
    ] = None
    level: VectorLevel = "doc"
    k: Annotated[int, Option("The number of results.", "N", minimum=1, flags=("-k",))] = 10
    device: Device = "auto"
