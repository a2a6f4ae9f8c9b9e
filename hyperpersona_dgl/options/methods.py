"""Give a method that takes one options dataclass the signature and the docstring of that dataclass's fields."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, Protocol, cast, get_args, get_origin, overload

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.declaration import OptionGroup, Parameter, get_parameters

_DOCSTRING_WIDTH = 100
# The numpydoc sections that follow `Parameters`.
_LATER_SECTION = re.compile(r"^(?=(?:Returns|Yields|Raises|Examples)\n---)", re.MULTILINE)


class VariadicMethod[**P, Result](Protocol):
    """The static type of a method that takes `*sources`, which a `ParamSpec` alone cannot express."""

    @overload
    def __call__(self, source: Source, /, *args: P.args, **kwargs: P.kwargs) -> Result: ...

    @overload
    def __call__(self, *sources: Source, **options: Any) -> Result: ...


class _MethodDecorator[**P, Options](Protocol):
    def __call__[Owner, Result](
        self, method: Callable[[Owner, Options], Result], /
    ) -> Callable[Concatenate[Owner, P], Result]: ...


class _VariadicMethodDecorator[**P, Options](Protocol):
    def __call__[Result](self, method: Callable[[Any, Options], Result], /) -> VariadicMethod[P, Result]: ...


def expand_options[**P, Options: OptionGroup](options_class: Callable[P, Options]) -> _MethodDecorator[P, Options]:
    """Return a decorator that turns `method(self, options)` into a method with a parameter for each field.

    The decorated method validates its arguments and passes them on as one `options_class` instance. Its docstring
    gains a `Parameters` section. Type checkers and editors take its parameters from the dataclass's constructor, and
    the command line from its attribute `declared_parameters`.
    """
    return lambda method: _wrap_method(method, cast(type[OptionGroup], options_class))


def expand_variadic_options[**P, Options: OptionGroup](
    options_class: Callable[P, Options],
) -> _VariadicMethodDecorator[P, Options]:
    """Return the decorator of `expand_options`, typed for a dataclass that has a variadic `Argument`."""
    return cast(Any, expand_options(options_class))


def _wrap_method(method: Callable[..., Any], options_class: type[OptionGroup]) -> Any:
    parameters = get_parameters(options_class)
    names = [parameter.name for parameter in parameters]
    # The return annotation names modules that are imported only for type checking, so it must stay a string.
    signature = inspect.signature(method, annotation_format=Format.STRING)
    self_parameter = signature.parameters["self"]
    signature = signature.replace(parameters=[self_parameter, *(parameter.signature for parameter in parameters)])

    @wraps(method)
    def call_method(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in names:
                raise OptionError(f'{method.__name__} has no option "{name}". Its options are: {", ".join(names)}.')
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = {parameter.name: parameter.validate(bound.arguments[parameter.name]) for parameter in parameters}
        return method(bound.arguments["self"], options_class(**values))

    call_method.__doc__ = _insert_parameters_section(inspect.cleandoc(method.__doc__ or ""), parameters)
    call_method.__signature__ = signature  # type: ignore[attr-defined]
    call_method.__annotations__ = {parameter.name: parameter.signature.annotation for parameter in parameters}
    call_method.declared_parameters = parameters  # type: ignore[attr-defined]
    return call_method


def _insert_parameters_section(docstring: str, parameters: Sequence[Parameter]) -> str:
    if not parameters:
        return docstring
    lines = ["Parameters", "----------"]
    for parameter in parameters:
        lines.append(f"{parameter.name} : {_describe_parameter_type(parameter)}")
        lines += textwrap.wrap(parameter.option.help, _DOCSTRING_WIDTH, initial_indent="    ", subsequent_indent="    ")
    section = "\n".join(lines) + "\n\n"
    return _LATER_SECTION.sub(lambda _: section, docstring, count=1)


def _describe_parameter_type(parameter: Parameter) -> str:
    """Return the numpydoc type of a parameter, such as "int, default=10"."""
    if parameter.choices:
        description = "{" + ", ".join(map(repr, parameter.choices)) + "}"
    else:
        description = _describe_types(parameter.types)
    default = parameter.signature.default
    if default is None:
        return f"{description}, optional"
    if default is inspect.Parameter.empty:
        return description
    return f"{description}, default={default!r}"


def _describe_types(types: Sequence[Any]) -> str:
    descriptions = []
    for member in types:
        origin = get_origin(member) or member
        if origin is Source:
            descriptions.append("str, path-like, DataFrame or list of str")
        elif origin is tuple:
            descriptions.append(_describe_types(get_args(member)[:1]))
        elif origin is not type(None):
            aliases = {Sequence: "list", Mapping: "dict", Callable: "callable"}
            descriptions.append(aliases.get(origin, origin.__name__.replace("PathLike", "path-like")))
    return " or ".join(descriptions)
