"""Parse the user's own columns, such as age or condition, into numbers or groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.corpus.missing_values import find_suspected_codes
from hyperpersona_dgl.datasets.dates import AmbiguousDateError, TimeUnit, format_times, parse_times
from hyperpersona_dgl.exceptions import InputError, LimitError, OptionError
from hyperpersona_dgl.readers.column_names import MISSING_VALUES
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

# In a covariate such as medication or valence, "none" and "-" name a group.
_MISSING_COVARIATE_VALUES = MISSING_VALUES - {"none", "-"}
MAX_GROUP_COUNT = 50  # a column with more distinct values is an id or free text
_MIN_NUMERIC_SHARE = 0.8  # a column with at least this share of numbers is numeric, and its words are errors
_AMBIGUOUS_COMMA_PATTERN = r"-?[1-9]\d{0,2},\d{3}"  # 1,200 may be 1.2 or 1200
_TIME_UNITS_KEY = "time_units"  # in the `attrs` of parsed covariates
_TRAITS_KEY = "traits"  # in the `attrs` of metadata: the columns that are stored labels


def parse_covariates(metadata: pd.DataFrame, names: Sequence[str], *, first_as_groups: bool = False) -> pd.DataFrame:
    """Parse the named columns as floats or as group names, with NaN where a value is missing.

    Dates and times of day become floats too, and `get_time_unit` returns their unit.

    Parameters
    ----------
    metadata : DataFrame
        The user's columns, with one row for each document.
    names : sequence of str
        Column names, in any letter case.
    first_as_groups : bool, default False
        Whether to parse the first named column as groups even if it holds numbers.

    Returns
    -------
    DataFrame
        One row for each document, indexed from 0.

    Raises
    ------
    OptionError
        If a name is unknown or repeated.
    InputError
        If a column is empty or ambiguous, holds a missing-value code, or has more than `MAX_GROUP_COUNT` groups.
    """
    columns_by_key = {str(column).strip().lower(): column for column in metadata.columns}
    covariates: dict[str, pd.Series] = {}
    time_units: dict[str, TimeUnit | None] = {}
    for index, name in enumerate(names):
        column = columns_by_key.get(name.strip().lower())
        if column is None:
            available = ", ".join(metadata.columns) or "none"
            raise OptionError(f'The documents have no column "{name}". Their columns: {available}.')
        if column in covariates:
            raise OptionError(
                f'"{name}" is named twice. Give each column once, in {format_option("by")} or in '
                f"{format_option('control')}."
            )
        cells = _select_nonmissing_cells(metadata[column])
        as_groups = first_as_groups and index == 0
        covariates[column], time_units[column] = _parse_column(cells, as_groups=as_groups)
        if not as_groups and time_units[column] is None and column not in metadata.attrs.get(_TRAITS_KEY, ()):
            _check_missing_codes(cells)
    table = pd.DataFrame(covariates, index=pd.RangeIndex(len(metadata)))
    table.attrs[_TIME_UNITS_KEY] = time_units
    return table


def get_time_unit(covariates: pd.DataFrame, name: str) -> TimeUnit | None:
    """Return the unit of a column from `parse_covariates` that holds dates or times of day as numbers."""
    unit: TimeUnit | None = covariates.attrs.get(_TIME_UNITS_KEY, {}).get(name)
    return unit if is_numeric(covariates[name]) else None


def add_trait_columns(metadata: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Add the stored `labels` to `metadata` as text, replacing any column of the same name. Both share an index."""
    trait_keys = {trait.lower() for trait in labels}
    replaced_columns = [column for column in metadata if column.lower() in trait_keys]
    label_cells = labels.astype(object).map(lambda value: str(value).removesuffix(".0"), na_action="ignore")
    table = metadata.drop(columns=replaced_columns).join(label_cells)
    table.attrs[_TRAITS_KEY] = list(labels)
    return table


def is_numeric(values: pd.Series) -> bool:
    """Return whether a column from `parse_covariates` holds numbers and not group names."""
    return values.dtype.kind == "f"


def has_within_group_variation(values: pd.Series, groups: Array) -> bool:
    """Return whether any group, such as an author's documents, has two different values."""
    return bool((values.groupby(groups).nunique() > 1).any())


def fill_within_authors(covariates: pd.DataFrame, authors: Array) -> pd.DataFrame:
    """Copy each covariate that is constant within authors to all of an author's documents.

    Age and gender are often recorded only in the first wave.
    """
    filled_columns = {}
    for name in covariates:
        if not has_within_group_variation(covariates[name], authors):
            filled_columns[name] = covariates[name].groupby(authors).transform("first")
    return covariates.assign(**filled_columns)


def _select_nonmissing_cells(column: pd.Series) -> pd.Series:
    """Return the stripped cells that hold a value, indexed by their row numbers."""
    cells = column.reset_index(drop=True).dropna().astype(str).str.strip()
    cells = cells[~cells.str.lower().isin(_MISSING_COVARIATE_VALUES)]
    if cells.empty:
        raise InputError(f'The column "{cells.name}" is empty for all of these documents.')
    return cells


def _parse_column(cells: pd.Series, *, as_groups: bool) -> tuple[pd.Series, TimeUnit | None]:
    """Parse cells as floats or as group names, and return those with their unit if they are dates or times."""
    try:
        times = parse_times(cells)
    except AmbiguousDateError:
        if not as_groups and cells.nunique() > 2:
            raise
        times = None  # the names of groups need no order
    if times is not None:
        names = format_times(*times)
        if as_groups or times.values.nunique() == names.nunique() <= 2:
            return _parse_groups(names, _parse_numbers(names)), times.unit
        return times

    numbers = _parse_numbers(cells)
    if as_groups or numbers.nunique() <= 2 or numbers.notna().mean() < _MIN_NUMERIC_SHARE:
        return _parse_groups(cells, numbers), None
    _check_numbers(cells, numbers)
    return numbers.astype(float), None


def _parse_numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce").replace([np.inf, -np.inf], np.nan)


def _check_missing_codes(cells: pd.Series) -> None:
    """Raise `InputError` for a missing-value code among numbers, by the rule for labels."""
    numbers = _parse_numbers(cells)
    if numbers.notna().mean() < _MIN_NUMERIC_SHARE:
        return
    codes = find_suspected_codes(numbers.dropna().unique())
    if codes:
        code = codes[0]
        others = numbers[~numbers.isin(codes)]
        raise InputError(
            f'"{cells.name}" is {code:g} in {(numbers == code).sum():,} documents, far outside the other values '
            f"({others.min():g} to {others.max():g}). If it means no answer, ingest the file again with "
            f"{format_option('missing', f'{cells.name}={code:g}')}. If it is real, ingest the column as a label, with "
            f"a {format_option('scale')} that includes it."
        )


def _parse_groups(cells: pd.Series, numbers: pd.Series) -> pd.Series:
    """Name each group by its first cell. "F" and "f" are one group, and so are "1" and "1.0"."""
    group_keys = numbers.astype(float).astype(str).where(numbers.notna(), cells.str.lower())
    groups = cells.groupby(group_keys).transform("first")
    if groups.nunique() > MAX_GROUP_COUNT:
        raise LimitError(
            f'"{cells.name}" has {groups.nunique()} different values; at most {MAX_GROUP_COUNT} groups are allowed. '
            "Merge some values, or use another column."
        )
    return groups


def _check_numbers(cells: pd.Series, numbers: pd.Series) -> None:
    """Raise `InputError` if a numeric column has ambiguous commas, or a cell that is not a number."""
    comma_cells = cells[cells.str.contains(",")]
    if len(comma_cells) and comma_cells.str.fullmatch(_AMBIGUOUS_COMMA_PATTERN).all():
        raise InputError(
            f'"{cells.name}" holds "{comma_cells.iloc[0]}", where the comma may mark decimals or thousands. '
            "Write its numbers without commas, and ingest the file again."
        )
    invalid_cells = cells[numbers.isna()]
    if len(invalid_cells):
        raise InputError(
            f'"{cells.name}" holds numbers, but also "{invalid_cells.iloc[0]}". Empty that cell and ingest the file '
            f"again. To compare by it as groups, give {format_option('groups', True)}."
        )
