"""Find the columns that hold labels, and apply the label options to them."""

from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES, sort_traits
from hyperpersona_dgl.corpus.labels.answers import parse_recode_options
from hyperpersona_dgl.corpus.labels.composite import score_composite
from hyperpersona_dgl.corpus.labels.multi_label import parse_code_column
from hyperpersona_dgl.corpus.labels.option_parsing import (
    is_name_of_label,
    parse_composite_options,
    parse_label_options,
    parse_scale_options,
    resolve_trait_name,
)
from hyperpersona_dgl.corpus.labels.parsing import CompositeItem, LabelColumn, ParsedLabels, parse_label_column
from hyperpersona_dgl.corpus.labels.predictions import (
    check_requested_columns,
    describe_predictions,
    find_export_columns,
)
from hyperpersona_dgl.corpus.types import TraitSchema
from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.cell_types import infer_column_type
from hyperpersona_dgl.readers.column_patterns import expand_column_pattern, is_column_pattern
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.readers.trait_columns import (
    STABILITY,
    find_trait_column_groups,
    find_trait_columns,
    get_stored_trait,
    is_stability_column,
    match_trait_name,
)
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option


def match_label_columns(table: Table, name: str) -> list[str]:
    """Return the columns that a pattern matches, or the one column that has `name`, or none."""
    if is_column_pattern(name):
        return expand_column_pattern(table, name)
    column = table.find_column(name)
    return [column] if column else []


def find_label_columns(table: Table, options: ReadOptions) -> dict[str, LabelColumn]:
    """Return the label columns of `table` by stored trait name: the requested ones, and those named like the Big Five.

    Raises
    ------
    InputError
        If two columns could hold the same trait.
    OptionError
        If the `label` option would store emotional stability as N without reversing it.
    """
    groups = find_trait_column_groups(table.columns)
    requested_columns = _find_requested_columns(table, options, groups)
    check_requested_columns(table, requested_columns)
    label_columns = {
        get_stored_trait(trait): LabelColumn(column, reverse=trait == STABILITY)
        for trait, column in requested_columns.items()
    }
    label_columns |= _find_composites(table, options)
    requested_traits = set(label_columns)
    reserved_names = filter(None, (*options.text_column, options.id_column, options.author_column))
    used_columns = set(map(table.find_column, reserved_names))
    used_columns.update(column for label_column in label_columns.values() for column in label_column.source_columns)
    if export_columns := find_export_columns(table):
        used_columns.update(export_columns)
        table.add_note(describe_predictions(table))

    for column, trait in _detect_trait_columns(table, groups).items():
        letter = get_stored_trait(trait)
        if column in used_columns or letter in requested_traits:
            continue
        if letter in label_columns:
            name = "stability" if trait == STABILITY else letter
            raise InputError(
                f"{table.name}: both {label_columns[letter].column} and {column} could be {BIG_FIVE_NAMES[letter]}. "
                f"Choose one, as in {format_option('label', f'{name}={column}')}."
            )
        label_columns[letter] = LabelColumn(column, reverse=trait == STABILITY)
    return {trait: _apply_options(trait, label_columns[trait], options) for trait in sort_traits(label_columns)}


def read_labels(table: Table, columns: dict[str, LabelColumn]) -> dict[str, ParsedLabels]:
    """Parse the columns of each trait in `columns`. A multi-label column stays one trait, whose values are sets."""
    labels = {}
    for trait, label_column in columns.items():
        if label_column.items:
            labels[trait] = score_composite(table, trait, label_column)
        elif label_column.is_multi_label:
            code_sets = parse_code_column(table, trait, label_column.column, label_column.empty_codes)
            labels[trait] = ParsedLabels(list(code_sets), TraitSchema("binary", label_group=trait))
        else:
            labels[trait] = parse_label_column(table, trait, label_column)
    return labels


def _find_composites(table: Table, options: ReadOptions) -> dict[str, LabelColumn]:
    """Return the composites whose items `table` has, by stored trait name. An item named twice counts once."""
    composites = {}
    for trait, items in parse_composite_options(options).items():
        columns_by_item = {item: match_label_columns(table, item.column) for item in items}
        if not any(columns_by_item.values()):
            continue
        if absent_names := [item.column for item, columns in columns_by_item.items() if not columns]:
            raise OptionError(f"{table.name} has some items of {trait}, but not {format_list(absent_names)}.")
        is_reversed: dict[str, bool] = {}
        for item, columns in columns_by_item.items():
            is_reversed |= {column: item.is_reversed or is_reversed.get(column, False) for column in columns}
        table_items = tuple(CompositeItem(*pair) for pair in is_reversed.items())
        composite = LabelColumn(table_items[0].column, reverse=trait == STABILITY, items=table_items)
        composites[get_stored_trait(trait)] = composite
    return composites


def _find_requested_columns(table: Table, options: ReadOptions, groups: list[dict[str, str]]) -> dict[str, str]:
    """Return the requested columns that `table` has, by trait. N becomes `STABILITY` if its column is named so."""
    columns_by_trait: dict[str, str] = {}
    for trait, name in parse_label_options(options).items():
        columns = match_label_columns(table, name)
        if is_column_pattern(trait):
            columns_by_trait = _name_matched_columns(columns) | columns_by_trait
        elif len(columns) > 1:
            raise OptionError(
                f"{table.name}: {name} matches {table.format_columns(columns)}. Give {format_option('label', name)} "
                f"for a label from each, or {format_option('composite', f'{trait}={name}')} for their sum."
            )
        elif columns:
            columns_by_trait[trait] = columns[0]
    column = columns_by_trait.get("N")
    if not column:
        return columns_by_trait
    if match_trait_name(column).trait == STABILITY:
        columns_by_trait[STABILITY] = columns_by_trait.pop("N")
    elif is_stability_column(column) or any(group.get(column) == STABILITY for group in groups):
        raise OptionError(
            f"{table.name}: {column} is emotional stability, the reverse of N, and would be stored backwards. "
            f"Give {format_option('label', f'stability={column}')} to reverse it. If it is reversed already, add "
            "_reversed to its name."
        )
    return columns_by_trait


def _name_matched_columns(columns: list[str]) -> dict[str, str]:
    """Return each column by its trait. Columns keep their own names if several would be one Big Five trait."""
    names = [column.replace(",", "") for column in columns]
    traits = list(map(resolve_trait_name, names))
    is_distinct = len(set(map(get_stored_trait, traits))) == len(traits)
    return dict(zip(traits if is_distinct else names, columns, strict=True))


def _detect_trait_columns(table: Table, groups: list[dict[str, str]]) -> dict[str, str]:
    """Return the trait of each column that is named like one. Use one of `groups` only if no other holds scores."""
    traits_by_column = find_trait_columns(table.columns)
    detected_letters = set(map(get_stored_trait, traits_by_column.values()))
    candidate_groups = [
        group
        for group in groups
        if not detected_letters.issuperset(map(get_stored_trait, group.values()))
        and all(infer_column_type(table.columns[column]) in ("number", "yes/no", "") for column in group)
    ]
    if len(candidate_groups) == 1:
        for column, trait in candidate_groups[0].items():
            if get_stored_trait(trait) not in detected_letters:
                traits_by_column[column] = trait
    elif candidate_groups:
        examples = [next(iter(group)) for group in candidate_groups]
        table.add_note(
            f"several sets of columns are named like traits ({format_list(examples)}); "
            f"{format_option('label')} chooses among them."
        )
    return traits_by_column


def _apply_options(trait: str, label_column: LabelColumn, options: ReadOptions) -> LabelColumn:
    """Return `label_column` with the settings that the options give to `trait`."""
    column = trait if label_column.items else label_column.column
    item_scales = parse_scale_options(options, "item_scale")
    item_scale = next(
        (scale for name, scale in item_scales.items() if name and is_name_of_label(name, trait, column)), None
    )
    scales = parse_scale_options(options)
    explicit_scales = [scale for name, scale in scales.items() if name and is_name_of_label(name, trait, column)]
    return label_column._replace(
        categorical=any(is_name_of_label(name, trait, column) for name in options.categorical),
        scale=explicit_scales[0] if explicit_scales else scales.get(""),
        has_explicit_scale=bool(explicit_scales),
        recode=parse_recode_options(options.recode),
        is_multi_label=any(is_name_of_label(item.partition("=")[0], trait, column) for item in options.multi_label),
        empty_codes=options.empty_codes,
        item_scale=item_scale or item_scales.get(""),
    )
