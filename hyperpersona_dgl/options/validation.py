"""The options of `validate`."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import FilePath, Names, RunId, Seed, Traits
from hyperpersona_dgl.options.declaration import Option
from hyperpersona_dgl.options.execution import Device
from hyperpersona_dgl.options.output import TableOutputOptions

PlotKind = Literal["scatter", "matrix", "groups", "within", "curve"]


class ValidateOptions(TableOutputOptions):
    """The options of `validate`."""

    trait: Traits = None
    _: KW_ONLY
    measure: Annotated[
        Names, Option("Validate these measures instead of a trained model, against the labels in `trait`.", "NAMES")
    ] = None
    run: RunId = None
    by: Annotated[
        str | None, Option("Compare accuracy and bias between the groups in this ingested column.", "COLUMN")
    ] = None
    reference: Annotated[
        str | None, Option("The group that the others are compared with. The default is the largest.", "GROUP")
    ] = None
    reliability: Annotated[
        str | Sequence[str] | Mapping[str, float] | None,
        Option(
            "A label's reliability, to correct r for. The default is a composite's alpha. Repeatable.", "NAME=VALUE"
        ),
    ] = None
    learning_curve: Annotated[
        bool, Option("Also measure accuracy with fewer training authors, and with fewer words.")
    ] = False
    all_texts: Annotated[
        bool, Option("Use every text where parts must be encoded again, instead of a sample of a large corpus.")
    ] = False
    plot: Annotated[FilePath | None, Option("Also plot the results to this .svg, .pdf or .png file.", "FILE")] = None
    plot_kind: Annotated[PlotKind | None, Option("Plot only these panels. The default is all that apply.")] = None
    seed: Seed = 0
    device: Device = "auto"
