"""Assign units to folds, by stratified sampling or from a user's table, without splitting any leakage group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.utils.arrays import Array

NEVER_TESTED = -1  # the fold of the training part of a single split, as in scikit-learn's PredefinedSplit
_TRAINING_PART_NAMES = ("train", "training", "validation", "valid", "val", "dev", "-1")
_TEST_PART_NAMES = ("test", "testing", "0")
_FOLDS_BY_PART_NAME = dict.fromkeys(_TRAINING_PART_NAMES, NEVER_TESTED) | dict.fromkeys(_TEST_PART_NAMES, 0)
_MAX_FOLD_NUMBER = 2**31 - 1  # the store keeps a fold as a 32-bit integer
_MAX_BIN_COUNT = 10  # deciles balance a continuous label closely enough


def assign_stratified_folds(labels: Array, groups: Array, fold_count: int, seed: int | Sequence[int]) -> Array:
    """Assign each unit to a fold, balancing all traits at once.

    Groups are sorted by their labels' quantile bins, with the most imbalanced trait as the primary key, and assigned
    round-robin. scikit-learn's stratified splitters take one label, and reject the rare combinations of five traits.

    Parameters
    ----------
    labels : array [units, columns]
        NaN where a label is missing.
    groups : array [units]
        The units of one group get the same fold.
    fold_count : int
    seed : int or sequence of int

    Returns
    -------
    array [units]
        Folds from 0 to `fold_count - 1`.
    """
    rng = np.random.default_rng(seed)
    _, first_units, group_indices, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_count = len(first_units)
    # About one group of each fold for each combination of bins.
    bin_count = int(np.clip((group_count / fold_count) ** (1 / labels.shape[1]), 2, _MAX_BIN_COUNT))
    strata = [_assign_quantile_bins(column, bin_count) for column in labels[first_units].T]
    strata.sort(key=_count_smallest_bin, reverse=True)
    order = np.lexsort([rng.random(group_count), *strata, group_sizes > 1])  # the last key is the primary one
    group_folds = np.empty(group_count, np.int64)
    group_folds[order] = rng.permutation(fold_count)[np.arange(group_count) % fold_count]
    return group_folds[group_indices]


def parse_folds_table(table: pd.DataFrame, documents: pd.DataFrame, groups: Array, source_name: str) -> Array:
    """Return each unit's fold [units] from a user's table.

    Folds named train and test define a single split. A validation part joins the training part, within which each
    model makes its own choices.

    Parameters
    ----------
    table : DataFrame
        The text columns `doc_id` and `fold`.
    documents : DataFrame
        Each labeled document's `doc_id` and `unit`.
    groups : array [units]
        The leakage groups.
    source_name : str
        The table's name in error messages.

    Raises
    ------
    InputError
        If a document has no fold or several, a leakage group is split, or there is only one fold.
    """
    table = table[table["fold"] != ""].drop_duplicates(["doc_id", "fold"])
    repeated_ids = table["doc_id"][table["doc_id"].duplicated()]
    if len(repeated_ids):
        raise InputError(f'{source_name} gives "{repeated_ids.iloc[0]}" more than one fold.')

    folds = documents["doc_id"].map(pd.Series(_parse_fold_cells(table["fold"]), table["doc_id"]))
    missing_ids = documents["doc_id"][folds.isna()].drop_duplicates()
    if len(missing_ids):
        raise InputError(
            f"{source_name} has no fold for {len(missing_ids)} of the labeled documents, such as "
            f'"{missing_ids.iloc[0]}".'
        )
    _check_groups_unsplit(folds, documents["doc_id"], groups[documents["unit"]], source_name)
    if folds.nunique() < 2:
        raise InputError(f"{source_name} has only one fold, and cross-validation needs at least two.")
    return folds.groupby(documents["unit"]).first().to_numpy(np.int64)


def _assign_quantile_bins(values: Array, bin_count: int) -> Array:
    """Return each value's bin. With few distinct values each has its own bin, and NaN always has its own."""
    is_missing = np.isnan(values)
    edges = np.unique(values[~is_missing])
    if len(edges) > bin_count:
        edges = np.quantile(values[~is_missing], np.arange(1, bin_count) / bin_count)
    return np.where(is_missing, bin_count + 1, np.searchsorted(edges, values))


def _count_smallest_bin(bins: Array) -> int:
    return int(np.unique(bins, return_counts=True)[1].min())


def _parse_fold_cells(cells: pd.Series) -> Array:
    """Convert the names of a split's parts, whole numbers, or any other names to fold numbers."""
    part_folds = cells.str.lower().map(_FOLDS_BY_PART_NAME)
    if part_folds.notna().all():
        return part_folds.to_numpy()
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if (numbers.between(0, _MAX_FOLD_NUMBER) & (numbers % 1 == 0)).all():
        return numbers.to_numpy()
    return pd.factorize(cells.str.lower(), sort=True)[0]


def _check_groups_unsplit(folds: pd.Series, doc_ids: pd.Series, document_groups: Array, source_name: str) -> None:
    """Raise `InputError` if two documents of one leakage group have different folds."""
    is_split = folds != folds.groupby(document_groups).transform("first")
    if is_split.any():
        first_id = doc_ids.groupby(document_groups).transform("first")[is_split].iloc[0]
        raise InputError(
            f'{source_name} puts "{first_id}" and "{doc_ids[is_split].iloc[0]}" in different folds, but they share '
            "an author or a text, which would leak into the test. Give them one fold."
        )
