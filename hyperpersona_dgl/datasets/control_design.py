"""Turn covariates into the columns of a regression, in the same way for `compare`, `correlate` and `evaluate`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.covariates import has_within_group_variation, is_numeric
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

# A number has "few values", and may be a code, up to a limit in this range: a rating scale, and the days of a month.
_FEW_VALUES_RANGE = (10, 31)
_OBSERVATIONS_PER_VALUE = 5  # sets that limit; with fewer, the terms would use up a fifth of the sample
_MIN_OBSERVATIONS_FOR_SPLINE = 30  # ten for each of its three columns
_KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # the usual positions of four knots
_CENTRAL_QUANTILES = (0.05, 0.95)  # a group's range, without its outliers
# Normal groups fall below this share of either within the other's range at 2.3 standard deviations apart.
_MIN_OVERLAP_SHARE = 0.25
# Waves and conditions have half or more of their variance within authors. Age across two waves has almost none.
MIN_WITHIN_AUTHOR_SHARE = 0.25


class Contrast(NamedTuple):
    """Two groups that are compared: a `description` for messages, and the observation ids of each."""

    description: str
    group_ids: pd.Index
    reference_ids: pd.Index


@dataclass(frozen=True)
class Control:
    """One covariate's columns in a regression. Every table is indexed by observation id, with NaN where missing.

    Attributes
    ----------
    name : str
    method : str
        How it is fitted, or why it is not, in words for the output.
    columns : DataFrame
    values : Series or None
        A numeric covariate's mean in each observation.
    is_curve : bool
        Whether `columns` are a line or a spline of `values`, which can extrapolate, and not indicators.
    is_length : bool
        Whether it is an amount of text, which the user did not name.
    """

    name: str
    method: str
    columns: pd.DataFrame
    values: pd.Series | None = None
    is_curve: bool = False
    is_length: bool = False

    def omit_columns(self, reason: str) -> Self:
        """Return this control with no columns, and with `reason` in its description."""
        return replace(self, method=f"not fitted: {reason}", columns=self.columns.iloc[:, :0], values=None)


def build_controls(covariates: pd.DataFrame, units: Array, authors: Array) -> list[Control]:
    """Build a control from each column of `covariates`, which has a row for each document.

    Groups, and numbers with few values, get an indicator for each value. A unit whose documents have several values
    gets its share of each. Any other number gets a natural cubic spline of the unit's mean, or a line in a small
    sample. `units` and `authors` [documents] give each row's observation id and author.
    """
    return [_build_control(values, units, authors) for _, values in covariates.items()]


def build_length_controls(word_counts: pd.Series, units: Array) -> list[Control]:
    """Build controls for each unit's number of words and, if that varies, of documents, on a logarithmic scale."""
    amounts = word_counts.groupby(units).agg(["sum", "size"]).clip(lower=1).astype(float)
    controls = []
    for name, (_, amount) in zip(("number of words", "number of texts"), amounts.items(), strict=True):
        if amount.nunique() > 1:
            curve = _build_curve(name, np.log(amount))
            controls.append(replace(curve, method=f"{curve.method} of the logarithm", values=amount, is_length=True))
    return controls


def omit_author_attributes(controls: Iterable[Control], authors: pd.Series) -> list[Control]:
    """Omit the controls that hardly vary within `authors`, for a regression with an intercept for each author.

    That intercept absorbs age and gender, and a birthday would be confounded with the change of wave.
    """
    result = []
    for control in controls:
        table = control.columns if control.values is None or control.is_length else control.values.to_frame()
        shares = compute_within_author_shares(table.loc[authors.index], authors)
        is_varying = (shares > 0).any() if control.is_length else (shares >= MIN_WITHIN_AUTHOR_SHARE).any()
        result.append(control if is_varying else control.omit_columns("constant within people"))
    return result


def enforce_overlap(controls: Iterable[Control], contrasts: Sequence[Contrast]) -> list[Control]:
    """Omit each control for length on which two compared groups hardly overlap, since it would be extrapolated.

    Raises
    ------
    InsufficientDataError
        If that is so for a control that the user named. Omitting it would leave the comparison confounded.
    """
    result = []
    for control in controls:
        separation = _describe_separation(control, contrasts)
        if separation is None:
            result.append(control)
        elif control.is_length:
            logger.warning(f"{separation}, so it is not controlled for. A difference may be due to length.")
            result.append(control.omit_columns("the groups hardly overlap"))
        else:
            raise InsufficientDataError(
                f"{separation}, so their difference cannot be told apart from it. Leave it out of "
                f"{format_option('control')}, or compare groups that overlap."
            )
    return result


def stack_controls(controls: Iterable[Control], ids: pd.Index) -> Array:
    """Return the design matrix [ids, columns], which has no intercept and may be collinear."""
    return np.hstack([np.empty((len(ids), 0)), *(control.columns.loc[ids].to_numpy(float) for control in controls)])


def describe_controls(controls: Iterable[Control]) -> str:
    """Name each control and how it is fitted, as in "age (spline), site (5 groups)"."""
    return ", ".join(f"{control.name} ({control.method})" for control in controls)


def compute_within_author_shares(table: pd.DataFrame, authors: pd.Series) -> pd.Series:
    """Return the share of each column's variance that is within authors."""
    return (table - table.groupby(authors).transform("mean")).var() / table.var()


def _build_control(values: pd.Series, units: Array, authors: Array) -> Control:
    name = str(values.name)
    means = values.groupby(units).mean() if is_numeric(values) else None
    if means is not None and not _has_few_values(values, units, authors):
        return _build_curve(name, means)
    shares = pd.get_dummies(values, dtype=float).mask(values.isna()).groupby(units).mean()
    method = f"{shares.shape[1]} groups" if means is None else f"a term for each of {shares.shape[1]} values"
    return Control(name, method, shares, means)


def _has_few_values(values: pd.Series, units: Array, authors: Array) -> bool:
    """Return whether a term for each value leaves enough observations, or authors if it is their attribute."""
    observations = units if has_within_group_variation(values, authors) else authors
    observation_count = len(pd.unique(observations[values.notna().to_numpy()]))
    limit = np.clip(observation_count // _OBSERVATIONS_PER_VALUE, *_FEW_VALUES_RANGE)
    return bool(values.nunique() <= min(limit, observation_count // 2))


def _build_curve(name: str, values: pd.Series) -> Control:
    """Return a natural cubic spline of `values`, which is linear beyond its outer knots, or else a line."""
    scaled = (values - values.mean()) / (values.std() or 1.0)
    knots = np.unique(scaled.quantile(_KNOT_QUANTILES, interpolation="nearest"))
    if values.count() < _MIN_OBSERVATIONS_FOR_SPLINE or len(knots) < 3:
        return Control(name, "line", scaled.to_frame(), values, is_curve=True)
    cubes = np.maximum(scaled.to_numpy()[:, None] - knots, 0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    columns = np.column_stack([scaled, differences[:, :-1] - differences[:, -1:]])
    return Control(name, "spline", pd.DataFrame(columns, values.index), values, is_curve=True)


def _describe_separation(control: Control, contrasts: Sequence[Contrast]) -> str | None:
    """Describe the first contrast whose groups hardly overlap on a line or spline, if there is one."""
    if control.values is None or not control.is_curve:
        return None
    for contrast in contrasts:
        group = control.values[contrast.group_ids]
        reference = control.values[contrast.reference_ids]
        # A group that lies within the other's range overlaps with it, however narrow it is.
        shares = [
            first.between(*second.quantile(_CENTRAL_QUANTILES)).mean()
            for first, second in ((group, reference), (reference, group))
        ]
        if max(shares) < _MIN_OVERLAP_SHARE:
            return (
                f"{contrast.description} hardly overlap in {control.name} "
                f"(medians {group.median():g} and {reference.median():g})"
            )
    return None
