"""The options of the command that draws texts to code."""

from dataclasses import KW_ONLY
from typing import Annotated

from hyperpersona_dgl.options.common import Force, Names, OutputPath, Seed
from hyperpersona_dgl.options.declaration import Option, OptionGroup


class SampleOptions(OptionGroup):
    """The options of `sample`."""

    n: Annotated[int, Option("The number of texts.", "N", flags=("-n",), minimum=1)]
    output: OutputPath
    _: KW_ONLY
    uncertain: Annotated[bool, Option("Choose the texts that the trained model is least sure of.")] = False
    trait: Annotated[
        Names,
        Option("The label or multi-label column to code, which may be new. The default is those coded so far.", "NAME"),
    ] = None
    question: Annotated[Names, Option("Draw only answers in this text column. Repeatable.", "NAME")] = None
    seed: Seed = 0
    force: Force = False
