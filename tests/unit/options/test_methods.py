"""Methods whose parameters come from an options dataclass."""

import inspect
from dataclasses import KW_ONLY, FrozenInstanceError
from typing import Annotated, Literal

import pytest

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.declaration import Argument, Option, OptionGroup
from hyperpersona_dgl.options.methods import expand_options
from hyperpersona_dgl.utils.messages import use_flag_style


class SharedOptions(OptionGroup, kw_only=True):
    mode: Annotated[Literal["fast", "exact"], Option("The mode.")] = "fast"


class ExampleOptions(SharedOptions):
    name: Annotated[str, Argument("The name.")]
    _: KW_ONLY
    row_count: Annotated[int, Option("The number of rows.", minimum=1)] = 10


class Example:
    @expand_options(ExampleOptions)
    def run(self, options: ExampleOptions) -> ExampleOptions:
        """Return the options.

        Returns
        -------
        ExampleOptions
        """
        return options


def test_expand_options_lists_positional_then_own_then_inherited_fields():
    assert list(inspect.signature(Example().run).parameters) == ["name", "row_count", "mode"]


def test_expand_options_documents_types_and_defaults():
    assert "row_count : int, default=10\n    The number of rows.\n" in Example.run.__doc__
    assert "mode : {'fast', 'exact'}, default='fast'\n    The mode.\n\nReturns\n" in Example.run.__doc__


def test_expand_options_passes_frozen_instance_with_defaults():
    options = Example().run("first", mode="exact")
    assert (options.name, options.row_count, options.mode) == ("first", 10, "exact")
    with pytest.raises(FrozenInstanceError):
        options.mode = "fast"


def test_expand_options_converts_whole_float_to_int():
    row_count = Example().run("first", row_count=3.0).row_count
    assert row_count == 3
    assert isinstance(row_count, int)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"row_count": 2.5}, "row_count=2.5 .* a whole number"),
        ({"row_count": 0}, "row_count=0 .* 1 or more"),
        ({"mode": "slow"}, 'mode="slow" .* one of fast, exact'),
        ({"rows": 1}, 'no option "rows".* name, row_count, mode'),
    ],
)
def test_expand_options_rejects_invalid_argument(arguments, expected_message):
    with pytest.raises(OptionError, match=expected_message):
        Example().run("first", **arguments)


def test_expand_options_names_flag_on_command_line():
    with use_flag_style(), pytest.raises(OptionError, match="--row-count 0"):
        Example().run("first", row_count=0)
