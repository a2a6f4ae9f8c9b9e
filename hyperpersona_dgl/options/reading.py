"""The options that say how input files are read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from hyperpersona_dgl.options.common import Names, Source
from hyperpersona_dgl.options.declaration import Option, OptionGroup
from hyperpersona_dgl.utils.sequences import ensure_list


class Normalized[Accepted, Stored]:
    """A descriptor-typed dataclass field that accepts several spellings of a value and stores one. It defaults to None.

    The constructor's parameter has the type `Accepted`, and the attribute the type `Stored`.
    """

    def __init__(self, normalize: Callable[[Accepted], Stored]) -> None:
        self._normalize = normalize

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Stored:
        # `dataclass` reads the field's default from the class.
        return None if instance is None else vars(instance)[self._name]  # type: ignore[return-value]

    def __set__(self, instance: object, value: Accepted) -> None:
        vars(instance)[self._name] = self._normalize(value)


def _to_string(value: object) -> str:
    """Return `value` as it would be typed on the command line. R passes the integer 3 as 3.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _to_optional_string(value: object) -> str | None:
    return None if value is None else _to_string(value)


def _to_strings(value: Any) -> tuple[str, ...]:
    """Return None, one value, a sequence or a mapping as a tuple of strings. A mapping gives NAME=VALUE pairs."""
    if isinstance(value, Mapping):
        return tuple(f"{name}={_to_string(item)}" for name, items in value.items() for item in ensure_list(items))
    return tuple(map(_to_string, ensure_list(value)))


_String = Normalized[str | None, str | None]
_Strings = Normalized[Names, tuple[str, ...]]
_Pairs = Normalized[str | Sequence[str] | Mapping[str, str] | None, tuple[str, ...]]
_Lists = Normalized[str | Sequence[str] | Mapping[str, str | Sequence[str]] | None, tuple[str, ...]]
_Numbers = Normalized[str | Sequence[str] | Mapping[str, float] | None, tuple[str, ...]]


class TextOptions(OptionGroup, kw_only=True):
    """Where a file's texts and authors are. A repeatable option is stored as a tuple of strings."""

    text_column: Annotated[
        _Strings, Option("The text column, by name, prefix, number or a pattern such as open_*. Repeatable.", "NAME")
    ] = Normalized(_to_strings)
    id_column: Annotated[_String, Option("The column of row ids.", "NAME")] = Normalized(_to_optional_string)
    author_column: Annotated[_String, Option("The column of author ids.", "NAME")] = Normalized(_to_optional_string)
    no_author_column: Annotated[bool, Option("Treat every row as written by a different author.")] = False
    speaker: Annotated[
        _Strings, Option('The speaker to keep from transcripts; or all, none or "not NAME". Repeatable.', "NAME")
    ] = Normalized(_to_strings)
    missing: Annotated[
        _Strings, Option("A code for a missing value, such as -99, or COLUMN=CODE. Repeatable.", "CODE")
    ] = Normalized(_to_strings)
    encoding: Annotated[str | None, Option("The file's character encoding, such as cp1251.", "NAME")] = None
    sheet: Annotated[_String, Option("The sheet of a workbook, or the data frame of an .rda file.", "NAME")] = (
        Normalized(_to_optional_string)
    )
    no_header: Annotated[bool, Option("Read the first row as data, and name the columns 1, 2 and so on.")] = False
    query: Annotated[
        str | None, Option("A DuckDB SELECT over the table `source`, whose result is read in its place.", "SQL")
    ] = None


class LabelOptions(OptionGroup, kw_only=True):
    """Where a file's labels and covariates are. A repeatable option is stored as a tuple of strings."""

    label: Annotated[_Pairs, Option("The column that holds a trait or another outcome. Repeatable.", "NAME=COLUMN")] = (
        Normalized(_to_strings)
    )
    labels: Annotated[
        Source | None, Option("A file of labels or covariates, joined by document id or author id.", "FILE")
    ] = None
    categorical: Annotated[_Strings, Option("A label whose numbers are class codes. Repeatable.", "NAME")] = Normalized(
        _to_strings
    )
    scale: Annotated[
        _Pairs, Option("The scale of all labels, such as 1-7, or of one, such as phq=0-27. Repeatable.", "LOW-HIGH")
    ] = Normalized(_to_strings)
    multi_label: Annotated[
        _Pairs, Option("A column that lists codes, such as Social;Work. Each is a yes/no label. Repeatable.", "COLUMN")
    ] = Normalized(_to_strings)
    empty_codes: Annotated[
        Literal["none", "uncoded"] | None,
        Option("What an empty cell of a multi-label column means: no code applies, or the text is not coded yet."),
    ] = None
    composite: Annotated[
        _Lists, Option("A label that is the sum of items. A leading - reverses an item. Repeatable.", "NAME=A,B,-C")
    ] = Normalized(_to_strings)
    item_scale: Annotated[
        _Pairs, Option("The range of all composites' items, such as 1-5, or of one's: phq=0-3. Repeatable.", "LOW-HIGH")
    ] = Normalized(_to_strings)
    recode: Annotated[
        _Numbers, Option("The number of a worded answer in labels and items. Repeatable.", "ANSWER=NUMBER")
    ] = Normalized(_to_strings)
    keep_column: Annotated[_Strings, Option("Store this column although it identifies people. Repeatable.", "NAME")] = (
        Normalized(_to_strings)
    )


class ReadOptions(TextOptions, LabelOptions, kw_only=True):
    """All options that say how a file is read."""
