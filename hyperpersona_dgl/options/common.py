"""The types and the single options that several commands share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from hyperpersona_dgl.options.declaration import Argument, Option

if TYPE_CHECKING:
    import pandas as pd

# The path of a file or directory, a table, or a list of texts.
type Source = str | os.PathLike | pd.DataFrame | Sequence[str]

FilePath = str | os.PathLike[str]
Names = str | Sequence[str] | None

Traits = Annotated[
    str | int | Sequence[str | int] | None,
    Option("A trait's name or letter, its number from 1 to 5, or all (the default). Repeatable.", "TRAIT"),
]
RunId = Annotated[int | None, Option("Use the model of this run instead of each trait's current model.", "ID")]
ModelFile = Annotated[
    FilePath | None, Option('Use a model file written by `hp export model`, or "shipped" for the built-in one.', "FILE")
]
DocumentId = Annotated[str, Argument("The id of a stored document.")]
GraphLevels = Annotated[
    Names, Option("The graph's node levels, from doc,sent,word. The default is all stored levels.", "LIST")
]
VectorLevel = Annotated[str, Option("The level of the vectors: doc, sent or word.", "LEVEL")]
ByAuthor = Annotated[bool, Option("Return one row per author, pooling all of the author's texts.")]
ByRow = Annotated[bool, Option("Return one row per row of the input file, pooling all of its answers.")]
MinWords = Annotated[int, Option("Exclude authors who wrote fewer words than this.", "N", minimum=1)]
Seed = Annotated[int, Option("The random seed. The same seed gives the same result.", "N", minimum=0)]
OutputPath = Annotated[FilePath, Option("The file to write.", "FILE", flags=("-o", "--output"))]
Force = Annotated[bool, Option("Overwrite the output file if it exists.")]
MeasureLanguage = Annotated[
    str | None,
    Option("For shipped measures: the texts' language, such as de, or xx. The default is the store's, or en.", "CODE"),
]
