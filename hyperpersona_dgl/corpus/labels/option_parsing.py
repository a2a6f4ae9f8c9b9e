"""Parse and validate the options that name labels, composites and scales."""

import re
from collections.abc import Collection

from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES, normalize_trait_name
from hyperpersona_dgl.corpus.labels.parsing import CompositeItem
from hyperpersona_dgl.corpus.types import Scale
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.column_names import normalize_name, parse_number
from hyperpersona_dgl.readers.column_patterns import expand_column_pattern, is_column_pattern
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.readers.trait_columns import (
    get_stored_trait,
    match_trait_name,
)
from hyperpersona_dgl.utils.formatting import format_list, quote_value
from hyperpersona_dgl.utils.messages import format_option

_RESERVED_NAMES = ("all", "mean")  # "all" selects every trait, and "mean" is a row of the metrics
_SCALE_PATTERN = re.compile(r"\s*(-?[\d.]+)\s*(?:-|–|to|:)\s*(-?[\d.]+)\s*")


def parse_label_options(options: ReadOptions) -> dict[str, str]:
    """Return the column name that the options request for each trait.

    An item of `label` is NAME=COLUMN or NAME. A name in `categorical` that `label` lacks requests that column too,
    as does one in `multi_label`.
    """
    columns_by_trait: dict[str, str] = {}
    for item in options.label + tuple(item for item in options.multi_label if "=" in item):
        name, separator, column = (part.strip() for part in item.partition("="))
        if not separator:
            column = name
        if not name or not column or "," in name or name.lower() in _RESERVED_NAMES:
            raise OptionError(
                f"{format_option('label', item)} is not NAME=COLUMN, as in N=neuro_total or wellbeing=SWLS. "
                'NAME cannot contain a comma, and cannot be "all" or "mean".'
            )
        trait = resolve_trait_name(name)
        if columns_by_trait.setdefault(trait, column) != column:
            raise OptionError(
                f"{format_option('label')} gives {trait} two columns, {columns_by_trait[trait]} and {column}. Give one."
            )
    for name in options.categorical + tuple(item for item in options.multi_label if "=" not in item):
        is_requested = any(is_name_of_label(name, trait, column) for trait, column in columns_by_trait.items())
        if not is_requested and resolve_trait_name(name) not in BIG_FIVE_NAMES:
            columns_by_trait[name.strip()] = name.strip()
    return columns_by_trait


def parse_composite_options(options: ReadOptions) -> dict[str, list[CompositeItem]]:
    """Return the items that the `composite` option gives each trait. An item's `column` is a name or a pattern."""
    items_by_trait: dict[str, list[CompositeItem]] = {}
    for definition in options.composite:
        name, _, item_list = (part.strip() for part in definition.partition("="))
        items = [item.strip() for item in item_list.split(",")]
        if not name or "," in name or name.lower() in _RESERVED_NAMES or not all(item.strip("-") for item in items):
            raise OptionError(
                f"{format_option('composite', definition)} is not NAME=ITEMS, as in calm=calm_1,calm_2,-calm_3. "
                'NAME cannot contain a comma, and cannot be "all" or "mean".'
            )
        trait = resolve_trait_name(name)
        if get_stored_trait(trait) in map(get_stored_trait, parse_label_options(options)):
            raise OptionError(f"{name} is both a {format_option('composite')} and another label. Rename one.")
        trait_items = items_by_trait.setdefault(trait, [])
        trait_items += [CompositeItem(item.removeprefix("-").strip(), item.startswith("-")) for item in items]
    return items_by_trait


def list_requested_names(options: ReadOptions) -> dict[str, str]:
    """Return each column name or pattern in the label options, with the option that has it."""
    names = parse_label_options(options).values()
    options_by_name = {name: "multi_label" if name in options.multi_label else "label" for name in names}
    for items in parse_composite_options(options).values():
        options_by_name |= {item.column: "composite" for item in items}
    return options_by_name


def parse_scale_options(options: ReadOptions, option: str = "scale") -> dict[str, Scale]:
    """Return the scale that `option` gives each name. The scale for all traits has the empty name."""
    scales: dict[str, Scale] = {}
    for item in getattr(options, option):
        name, _, range_text = item.rpartition("=")
        scale = _parse_scale(range_text)
        if scale is None:
            raise OptionError(
                f"{format_option(option, item)} is not a range from low to high, such as 1-7 or phq=0-27."
            )
        if scales.setdefault(name.strip(), scale) != scale:
            raise OptionError(
                f"{format_option(option)} gives {name or 'the traits'} two scales. Give one, as in phq=0-27."
            )
    return scales


def _parse_scale(text: str) -> Scale | None:
    """Parse an ascending range such as 1-7, or return None."""
    match = _SCALE_PATTERN.fullmatch(text)
    if not match:
        return None
    low, high = map(parse_number, match.groups())
    if low is None or high is None or low >= high:
        return None
    return low, high


def validate_label_names(options: ReadOptions, labels: Collection[tuple[str, str]]) -> None:
    """Raise an `OptionError` if a name in an option matches no (trait, column) pair in `labels`."""
    if options.item_scale and not options.composite:
        raise OptionError(
            f"{format_option('item_scale')} applies to the items of a {format_option('composite')}. For another "
            f"label, give {format_option('scale')}."
        )
    names_by_option = {
        "scale": parse_scale_options(options),
        "item_scale": parse_scale_options(options, "item_scale"),
        "categorical": options.categorical,
    }
    for option, names in names_by_option.items():
        for name in filter(None, names):
            if not any(is_name_of_label(name, trait, column) for trait, column in labels):
                traits = format_list(dict.fromkeys(trait for trait, _ in labels), 30) or "none"
                raise OptionError(
                    f"{format_option(option)} names {quote_value(name)}, which is not a label. The labels: {traits}."
                )


def is_name_of_label(name: str, trait: str, column: str) -> bool:
    """Return whether `name`, from an option, refers to `trait` or to its `column`."""
    if normalize_name(name) in (normalize_name(trait), normalize_name(column)):
        return True
    if is_column_pattern(name):
        return bool(expand_column_pattern(Table("", {column: []}, []), name))
    return get_stored_trait(resolve_trait_name(name)) == trait


def resolve_trait_name(name: str) -> str:
    """Return the Big Five letter, `STABILITY` or outcome name that a name in an option means."""
    if is_column_pattern(name):
        return name
    match = match_trait_name(name)
    if match.trait and (match.is_certain or normalize_name(name) == "stability"):
        return match.trait
    return normalize_trait_name(name)
