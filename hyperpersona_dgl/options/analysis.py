"""The options of the commands that test hypotheses: `compare` and `correlate`."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import FilePath, MinWords, Names, RunId, Source, Traits
from hyperpersona_dgl.options.declaration import Option
from hyperpersona_dgl.options.features import DICTIONARY_FORMATS, Aggregate
from hyperpersona_dgl.options.output import TableOutputOptions


class CompareOptions(TableOutputOptions):
    """The options of `compare`."""

    by: Annotated[str, Option("The ingested column to compare by: groups, a number, dates or times.", "COLUMN")]
    control: Annotated[Names, Option("Columns to control for, such as age,gender.", "LIST")] = None
    _: KW_ONLY
    trait: Traits = None
    run: RunId = None
    groups: Annotated[bool, Option("Treat numbers as group codes, and dates as a group for each day.")] = False
    reference: Annotated[str | None, Option("The reference group that the others are compared with.", "GROUP")] = None
    length_control: Annotated[bool, Option("Control for text length.")] = True
    min_words: MinWords = 1
    plot: Annotated[
        FilePath | None,
        Option("Also plot the contrasts, or the trajectory over a date or number, to .svg, .pdf or .png.", "FILE"),
    ] = None


class CorrelateOptions(TableOutputOptions):
    """The options of `correlate`."""

    trait: Traits = None
    _: KW_ONLY
    by: Annotated[str | None, Option("An ingested column to use as the outcome instead of a trait.", "COLUMN")] = None
    control: Annotated[Names, Option("Columns or traits to control for, such as age,gender.", "LIST")] = None
    features: Annotated[
        Literal["words", "phrases", "dictionary", "topics", "measures"], Option("The features to correlate.")
    ] = "words"
    dictionary: Annotated[
        Source | None, Option(f"{DICTIONARY_FORMATS} The default is the dictionaries stored by `count`.", "FILE")
    ] = None
    aggregate: Aggregate = None
    question: Annotated[Names, Option("Use only the answers in this text column. Repeatable.", "NAME")] = None
    level: Annotated[
        Literal["within", "between", "pooled"] | None,
        Option(
            "Where authors have several rows: compare each author's rows with each other, the authors' means, or all "
            "rows. The default is pooled, or within for an ingested column such as a wave."
        ),
    ] = None
    groups: Annotated[bool, Option("Treat a numeric outcome column as group codes.")] = False
    length_control: Annotated[bool, Option("Also control for text length.")] = False
    min_authors: Annotated[
        int | None,
        Option(
            "Test only features used by at least this many authors. The default is 5% of them, from 5 to 50.",
            "N",
            minimum=1,
        ),
    ] = None
    min_words: MinWords = 1
    all: Annotated[bool, Option("Return every row, not only those with q below 0.05.")] = False
    sentences: Annotated[
        str | None, Option("Return the sentences that contain this feature instead of the correlations.", "FEATURE")
    ] = None
    plot: Annotated[FilePath | None, Option("Also plot the results to this .svg, .pdf or .png file.", "FILE")] = None
    plot_kind: Annotated[
        Literal["cloud", "ranked"] | None,
        Option("The kind of plot. The default is cloud for words and phrases, and ranked for other features."),
    ] = None
