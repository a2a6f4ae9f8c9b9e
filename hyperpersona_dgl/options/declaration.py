"""Declare an option as an annotated dataclass field, and read the declarations back."""

import inspect
import numbers
from collections.abc import Sequence
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any, ClassVar, Literal, Self, Union, dataclass_transform, get_args, get_origin

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.utils.messages import format_option


@dataclass(frozen=True)
class Option:
    """The `Annotated` metadata that makes a dataclass field an option: `min_words` becomes `--min-words METAVAR`.

    The field's type decides the rest: `bool` is a flag, `Literal` a choice, and `Sequence` a repeatable option.

    Attributes
    ----------
    help : str
        The description in `--help` and in the method's docstring.
    metavar : str or None
        The value's placeholder in `--help`.
    minimum : int or None
        The smallest valid value.
    flags : tuple of str
        The command-line flags, if they do not follow from the field's name.
    is_python_only : bool
        Whether the command line omits the option.
    """

    help: str
    metavar: str | None = None
    minimum: int | None = None
    flags: tuple[str, ...] = ()
    is_python_only: bool = False


@dataclass(frozen=True)
class Argument(Option):
    """An option that is positional on the command line. A `metavar` that ends in "..." accepts several values.

    Attributes
    ----------
    is_variadic : bool
        Whether the Python method takes it as `*args`.
    cli_default : str or None
        The command line's default for an argument that Python requires.
    """

    is_variadic: bool = False
    cli_default: str | None = None


# `frozen_default` is not declared: mypy would then ignore `__get__` on inherited descriptor-typed fields.
@dataclass_transform()
class OptionGroup:
    """Base class of every group of options. Each subclass is a frozen dataclass, and may pass `kw_only=True`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        dataclass(cls, frozen=True, eq=False, kw_only=kw_only)

    @classmethod
    def from_options(cls, options: OptionGroup) -> Self:
        """Build this group from the fields of `options` that have the same names. Other fields keep their defaults."""
        shared_names = {field.name for field in fields(cls)} & {field.name for field in fields(options)}
        return cls(**{name: getattr(options, name) for name in shared_names})

    def list_changed_fields(self) -> list[str]:
        """Return the names of the fields that differ from their defaults, all of which must exist."""
        defaults = type(self)()
        changed_names = []
        for field in fields(self):
            value = getattr(self, field.name)
            default = getattr(defaults, field.name)
            # A DataFrame has no truth value, so it must not reach `!=`.
            if type(value) is not type(default) or value != default:
                changed_names.append(field.name)
        return changed_names


@dataclass(frozen=True)
class Parameter:
    """One declared option, as the `Study` method and the command line see it.

    Attributes
    ----------
    signature : inspect.Parameter
        Its name, kind, default and accepted type.
    option : Option
        Its declaration.
    types : tuple
        The members of the accepted type, if that is a union; otherwise that type alone.
    """

    signature: inspect.Parameter
    option: Option
    types: tuple[Any, ...]

    @property
    def name(self) -> str:
        """The parameter's name in Python."""
        return self.signature.name

    @property
    def choices(self) -> list[str]:
        """The valid values of a `Literal` option; empty for any other."""
        literals = [member for member in self.types if get_origin(member) is Literal]
        return [choice for literal in literals for choice in get_args(literal)]

    @property
    def is_repeatable(self) -> bool:
        """Whether the option accepts a sequence of values."""
        return any(get_origin(member) is Sequence for member in self.types)

    def validate(self, value: Any) -> Any:
        """Return `value`, with whole floats converted to `int` for an integer option, since R passes only floats.

        Raises
        ------
        OptionError
            If `value` is not one of the choices, is below the minimum, or is fractional for an integer option.
        """
        if value is None:
            return None
        if isinstance(value, list | tuple) and int in self.types:
            return [self.validate(item) for item in value]
        if isinstance(value, float) and int in self.types and float not in self.types:
            if not value.is_integer():
                raise self._make_error(value, "a whole number")
            value = int(value)
        if self.choices and value not in self.choices:
            raise self._make_error(value, f"one of {', '.join(self.choices)}")
        minimum = self.option.minimum
        if minimum is not None and not (isinstance(value, numbers.Real) and float(value) >= minimum):
            raise self._make_error(value, f"{minimum} or more")
        return value

    def _make_error(self, value: object, requirement: str) -> OptionError:
        return OptionError(f"{format_option(self.name, value)} is invalid: the value must be {requirement}.")


def get_parameters(options_class: type[OptionGroup]) -> tuple[Parameter, ...]:
    """Return the options of a dataclass: the positional ones, then its other fields, then those of each base class."""
    field_by_name = {field.name: field for field in fields(options_class)}
    names = [field.name for field in field_by_name.values() if not field.kw_only]
    for base_class in options_class.__mro__:
        names += [name for name in inspect.get_annotations(base_class) if name in field_by_name]
    return tuple(_build_parameter(field_by_name[name]) for name in dict.fromkeys(names))


def _build_parameter(field: Field[Any]) -> Parameter:
    accepted_type, option = get_args(field.type)
    if hasattr(get_origin(accepted_type), "__set__"):
        # A descriptor-typed field converts its value. Its first type argument is what callers may pass.
        accepted_type = get_args(accepted_type)[0]
    types = get_args(accepted_type) if get_origin(accepted_type) is Union else (accepted_type,)

    default = inspect.Parameter.empty if field.default is MISSING else field.default
    kind: inspect._ParameterKind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    if isinstance(option, Argument) and option.is_variadic:
        kind = inspect.Parameter.VAR_POSITIONAL
        default = inspect.Parameter.empty
        accepted_type = get_args(accepted_type)[0]
    elif field.kw_only:
        kind = inspect.Parameter.KEYWORD_ONLY
    return Parameter(inspect.Parameter(field.name, kind, default=default, annotation=accepted_type), option, types)
