"""The Click group of `hp`, and the commands that take their options from a `Study` method."""

import errno
import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from hyperpersona_dgl.exceptions import HyperPersonaError
from hyperpersona_dgl.utils.logs import escape_control_characters
from hyperpersona_dgl.utils.messages import use_flag_style

if TYPE_CHECKING:
    from hyperpersona_dgl.options.declaration import Parameter

_STORE_OPTION = click.Option(
    ["--store"], metavar="PATH", help="The store file. The default is $HP_STORE, or ./hyperpersona.duckdb."
)
_FORMAT_OPTION = click.Option(
    ["--format", "output_format"],
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help="The output format.",
)


class StudyCommand(click.Command):
    """A command with the options of a `Study` method. They load on first use, so that `hp --help` starts quickly.

    Parameters
    ----------
    function : callable
        The command's name, help text and body. It is called with the `Study`, and with a dict of keyword arguments
        that omits options without a value. If it has an `output_format` parameter, the command has `--format`.
    method_name : str
        The `Study` method whose options the command has.
    extra_parameters : sequence of click.Parameter
        Parameters that only the command line has. `function` receives their values by keyword.
    """

    def __init__(
        self, function: Callable[..., None], method_name: str, extra_parameters: Sequence[click.Parameter]
    ) -> None:
        super().__init__(function.__name__, callback=self._run_function, help=function.__doc__)
        del self.params  # the base class's empty list would hide the cached property
        self._function = function
        self._method_name = method_name
        self._extra_parameters = extra_parameters

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        """The command's Click arguments and options."""
        from hyperpersona_dgl.cli.options import build_click_parameter

        parameters = [*map(build_click_parameter, self._declared_parameters), *self._extra_parameters, _STORE_OPTION]
        if "output_format" in inspect.signature(self._function, annotation_format=Format.FORWARDREF).parameters:
            parameters.append(_FORMAT_OPTION)
        return parameters

    @cached_property
    def _declared_parameters(self) -> list[Parameter]:
        from hyperpersona_dgl.study import Study

        parameters = getattr(Study, self._method_name).declared_parameters
        return [parameter for parameter in parameters if not parameter.option.is_python_only]

    def _run_function(self, store: str | None, **values: Any) -> None:
        from hyperpersona_dgl.study import Study

        arguments = {parameter.name: values.pop(parameter.name) for parameter in self._declared_parameters}
        arguments = {name: value for name, value in arguments.items() if value not in (None, ())}
        self._function(Study(store), arguments, **values)


class CommandGroup(click.Group):
    """A group that lists its commands in definition order and prints expected errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in definition order."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, with messages that name options by their flags."""
        try:
            with use_flag_style():
                return super().invoke(ctx)
        except (HyperPersonaError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # Click exits quietly when the reader of a pipe has closed it
            raise click.ClickException(escape_control_characters(str(error), keep="\n")) from error

    def add_study_command(
        self, method_name: str, *extra_parameters: click.Parameter
    ) -> Callable[[Callable[..., None]], StudyCommand]:
        """Return a decorator that adds a function to the group as a `StudyCommand`."""

        def add_function(function: Callable[..., None]) -> StudyCommand:
            command = StudyCommand(function, method_name, extra_parameters)
            self.add_command(command)
            return command

        return add_function
