"""Assign the units of a validation sample to the groups of the `by` column."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.sample import Target, ValidationSample, build_sample
from hyperpersona_dgl.datasets.cases import AGGREGATION_LEVELS
from hyperpersona_dgl.datasets.covariates import has_within_group_variation
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

MIN_AUTHORS_PER_GROUP = 10  # the interval of a correlation in fewer authors spans most of its range
_MAX_CODE_COUNT = 10  # a column with more distinct numbers is a quantity, such as age, and not a set of codes
_BAND_COUNT = 3


def name_groups(values: pd.Series) -> pd.Series:
    """Return each document's group from a column of `parse_covariates`, as an ordered categorical.

    Names, and a few distinct numbers, are groups as they are. Other numbers and dates are cut at their tertiles.
    """
    if values.dtype.kind not in "fM":
        values = values.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        return values.astype(pd.CategoricalDtype(sorted(values.dropna().unique(), key=str.lower), ordered=True))
    band_indices = values.rank(method="dense")
    if values.nunique() > _MAX_CODE_COUNT:
        band_indices = np.ceil(_BAND_COUNT * values.rank(method="min") / values.count())
    limits = values.groupby(band_indices).agg(["min", "max"]).map(_format_limit)
    names = limits["min"].where(limits["min"] == limits["max"], limits["min"] + " to " + limits["max"])
    return band_indices.map(names).astype(pd.CategoricalDtype(names.unique(), ordered=True)).rename(values.name)


def build_grouped_sample(
    target: Target, label_table: pd.DataFrame, document_groups: pd.Series, reference: str | None
) -> tuple[ValidationSample, list[str]]:
    """Return the labeled units with their `group`, and the groups with the reference first.

    The units are the target's own, unless `document_groups`, which is indexed by doc_id, varies within them. The
    default reference is the group with the most authors.

    Raises
    ------
    InsufficientDataError
        If fewer than two groups have `MIN_AUTHORS_PER_GROUP` labeled authors.
    OptionError
        If `reference` is not one of those groups.
    """
    catalog = target.scorer.catalog
    groups = document_groups.reindex(catalog["doc_id"]).astype(object)
    levels = AGGREGATION_LEVELS[: AGGREGATION_LEVELS.index(target.level) + 1]
    level = next(
        level for level in reversed(levels) if not has_within_group_variation(groups, catalog[f"{level}_id"].to_numpy())
    )
    sample = build_sample(target, label_table, level).labeled
    units = sample.units.assign(group=groups.groupby(catalog[f"{level}_id"].to_numpy()).first())
    author_counts = units.groupby("group")["author_id"].nunique()
    author_counts = author_counts.reindex(document_groups.cat.categories).dropna().astype(int)
    large_groups = author_counts.index[author_counts >= MIN_AUTHORS_PER_GROUP].tolist()
    if len(large_groups) < 2:
        raise InsufficientDataError(
            f'"{document_groups.name}" has {len(large_groups)} groups with at least {MIN_AUTHORS_PER_GROUP} labeled '
            f"authors for {target.name}; two are required. Merge some groups, or use another column."
        )

    is_included = units["group"].isin(large_groups).to_numpy()
    if not is_included.all():
        logger.warning(
            f"For {target.name}, the groups leave out {(~is_included).sum()} of {len(units)} {level}s, which have no "
            f"value for {document_groups.name} or are in a group of fewer than {MIN_AUTHORS_PER_GROUP} authors."
        )
    reference_key = str(author_counts.idxmax() if reference is None else reference).lower()
    if reference_key not in map(str.lower, large_groups):
        raise OptionError(f"{format_option('reference', reference)} is none of the groups: {', '.join(large_groups)}.")
    large_groups.sort(key=lambda group: group.lower() != reference_key)
    return replace(sample, units=units).take(is_included), large_groups


def _format_limit(value: float | pd.Timestamp) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else f"{value:g}"
