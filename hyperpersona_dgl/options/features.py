"""The options of the commands that compute language features: `count`, `topics` and `measure`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import ByAuthor, FilePath, MeasureLanguage, Names, Seed, Source
from hyperpersona_dgl.options.declaration import Argument, Option, OptionGroup
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.options.output import TableOutputOptions
from hyperpersona_dgl.options.reading import TextOptions

DICTIONARY_FORMATS = "A LIWC, WordStat or YAML dictionary, a list of words, or a table of terms and weights."

Aggregate = Annotated[
    Literal["rate", "mean"] | None,
    Option("Divide the sum of a lexicon's weights by all words (rate), or by the matched words (mean)."),
]


class CountOptions(OptionGroup):
    """The options of `count`."""

    dictionary: Annotated[Source, Option(DICTIONARY_FORMATS, "FILE")]
    _: KW_ONLY
    by_author: ByAuthor = False
    aggregate: Aggregate = None
    encoding: Annotated[str | None, Option("The dictionary's character encoding, such as cp1252.", "NAME")] = None
    forget: Annotated[bool, Option("Remove this dictionary and its counts from the store.")] = False


class TopicsOptions(TableOutputOptions):
    """The options of `topics`."""

    k: Annotated[
        int | None,
        Option("The number of topics. The default is 4 to 30, by corpus size.", "N", minimum=2, flags=("-k",)),
    ] = None
    _: KW_ONLY
    seed: Seed = 0


class MeasureOptions(TextOptions, ExecutionConfig):
    """The options of `measure`."""

    name: Annotated[Names, Argument("One measure's name, several with commas, or all.", "[NAMES]")] = None
    text: Annotated[Source | None, Argument("Texts to score instead of the stored documents.", "[TEXT]...")] = None
    _: KW_ONLY
    items: Annotated[
        Source | None,
        Option("A table of `text` and `key` (+ or -). It defines your own measure of this name.", "FILE"),
    ] = None
    file: Annotated[
        FilePath | Sequence[FilePath] | None,
        Option("Score this file instead of the stored documents. Repeatable.", "FILE"),
    ] = None
    by_author: ByAuthor = False
    language: MeasureLanguage = None
    encoder: Annotated[str | None, Option("For your own measure: the encoder, if there is no store.", "NAME")] = None
    list: Annotated[bool, Option("List the shipped measures, or all evidence on the named ones.")] = False
    forget: Annotated[bool, Option("Remove these measures and their scores from the store.")] = False
