"""Build the observations of a group comparison, and decide whether it is made within authors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.control_design import (
    MIN_WITHIN_AUTHOR_SHARE,
    Contrast,
    Control,
    build_controls,
    build_length_controls,
    compute_within_author_shares,
    enforce_overlap,
    omit_author_attributes,
)
from hyperpersona_dgl.datasets.covariates import get_time_unit, is_numeric
from hyperpersona_dgl.datasets.dates import TimeUnit
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError

MIN_AUTHORS_PER_GROUP = 5  # also of authors whose value changes; with fewer, a standard error is unreliable


@dataclass(frozen=True)
class ComparisonSample:
    """The observations of a comparison. Every table is indexed by their ids.

    Attributes
    ----------
    level : {"doc", "row", "author"}
        What one observation is.
    authors : Series
        Each observation's author.
    predictor : Series
        The column to compare by: floats, or names from `groups`.
    groups : list of str
        The reference group, then the others. It is empty for a numeric predictor.
    excluded_groups : list of str
        The groups that are left out for having too few authors.
    controls : list of Control
        The user's controls, and those for the amount of text, which apply only to predicted scores.
    within_authors : bool
        Whether each author is compared with themselves.
    time_unit : {"day", "hour"} or None
        The unit of a numeric predictor that holds dates or times of day.
    """

    level: str
    authors: pd.Series
    predictor: pd.Series
    groups: list[str]
    excluded_groups: list[str]
    controls: list[Control]
    within_authors: bool
    time_unit: TimeUnit | None

    @property
    def terms(self) -> pd.DataFrame:
        """The numeric predictor, or an indicator column for each group except the reference."""
        return _build_terms(self.predictor, self.groups)


def build_sample(
    documents: pd.DataFrame, covariates: pd.DataFrame, level: str, reference: str | None, *, length_control: bool
) -> ComparisonSample:
    """Aggregate documents into observations, excluding those that lack a value in any covariate.

    Parameters
    ----------
    documents : DataFrame
        Each document's `author_id`, `n_words`, and id at `level`.
    covariates : DataFrame
        For the same documents, the predictor, which is constant within an observation, and then the controls.
    level : {"doc", "row", "author"}
    reference : str or None
        The reference group. By default it is the first in numeric or alphabetical order.
    length_control : bool
        Whether to control for the amount of text.

    Raises
    ------
    InsufficientDataError
        If the predictor is constant, or its groups hardly overlap on one of the user's controls.
    OptionError
        If `reference` is not one of its groups.
    """
    ids = documents[f"{level}_id"].to_numpy()
    predictor = covariates.groupby(ids).first().dropna().iloc[:, 0]
    if predictor.nunique() < 2:
        raise InsufficientDataError(
            f'"{predictor.name}" has fewer than two different values, so there is nothing to compare.'
        )

    authors = documents["author_id"].groupby(ids).first()[predictor.index]
    groups = [] if is_numeric(predictor) else _order_groups(predictor, reference)
    excluded_groups = _find_small_groups(predictor, authors, groups, keep_first=bool(reference))
    groups = [group for group in groups if group not in excluded_groups]
    predictor = predictor[~predictor.isin(excluded_groups)]
    authors = authors[predictor.index]
    time_unit = get_time_unit(covariates, str(predictor.name))
    within_authors = is_within_author_design(_build_terms(predictor, groups), authors, is_time=time_unit is not None)

    is_used = pd.Index(ids).isin(predictor.index)
    controls = build_controls(covariates.iloc[is_used, 1:], ids[is_used], documents["author_id"].to_numpy()[is_used])
    if length_control:
        controls += build_length_controls(documents["n_words"][is_used], ids[is_used])
    if within_authors:
        controls = omit_author_attributes(controls, authors)
    return ComparisonSample(
        level=level,
        authors=authors,
        predictor=predictor,
        groups=groups,
        excluded_groups=excluded_groups,
        controls=enforce_overlap(controls, _list_contrasts(predictor, groups)),
        within_authors=within_authors,
        time_unit=time_unit,
    )


def is_within_author_design(terms: pd.DataFrame, authors: pd.Series, *, is_time: bool) -> bool:
    """Return whether enough of each term's variation is within authors to compare each author with themselves.

    For dates it suffices that most authors have several, since each author's diary may start in another month.
    """
    is_changing = (terms.groupby(authors).nunique() > 1).any(axis=1)
    if is_changing.sum() < MIN_AUTHORS_PER_GROUP:
        return False
    deviations = terms - terms.groupby(authors).transform("mean")
    is_identified = np.linalg.matrix_rank(deviations.to_numpy()) == terms.shape[1]
    has_enough_variation = (compute_within_author_shares(terms, authors) >= MIN_WITHIN_AUTHOR_SHARE).all()
    return bool(is_identified and (has_enough_variation or (is_time and is_changing.mean() > 0.5)))


def sort_groups(groups: Iterable[str]) -> list[str]:
    """Sort group names alphabetically in any letter case, with runs of digits as numbers: wave 2 precedes wave 10."""
    return sorted(groups, key=lambda group: [int(part) if part.isdecimal() else part for part in _split_digits(group)])


def _split_digits(name: str) -> list[str]:
    """Split a lowercased name into alternating runs of other characters and of digits."""
    return re.split(r"(\d{1,18})", name.lower())


def _order_groups(predictor: pd.Series, reference: str | None) -> list[str]:
    """Return the sorted groups, with `reference` moved to the front."""
    groups = sort_groups(predictor.unique())
    if reference is None:
        return groups
    if reference.lower() not in map(str.lower, groups):
        raise OptionError(f'"{predictor.name}" has no group "{reference}". Its groups: {", ".join(groups)}.')
    return sorted(groups, key=lambda group: group.lower() != reference.lower())


def _find_small_groups(predictor: pd.Series, authors: pd.Series, groups: list[str], *, keep_first: bool) -> list[str]:
    """Return the groups to exclude for having too few authors."""
    candidates = groups[1:] if keep_first else groups
    small_groups = [group for group in candidates if authors[predictor == group].nunique() < MIN_AUTHORS_PER_GROUP]
    if len(groups) - len(small_groups) < 2:
        return []  # the comparison then fails with a message that names a small group
    return small_groups


def _list_contrasts(predictor: pd.Series, groups: list[str]) -> list[Contrast]:
    """Return each group against the reference, which is the first."""
    ids = predictor.groupby(predictor).groups if groups else {}
    return [
        Contrast(f'The groups "{group}" and "{groups[0]}" of {predictor.name}', ids[group], ids[groups[0]])
        for group in groups[1:]
    ]


def _build_terms(predictor: pd.Series, groups: list[str]) -> pd.DataFrame:
    if not groups:
        return predictor.to_frame()
    return pd.DataFrame({group: predictor == group for group in groups[1:]}, dtype=float)
