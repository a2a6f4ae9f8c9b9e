"""The result of `validate`: its rows, its table, and the samples that its figures show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.stats.significance import adjust_holm

MEAN_TRAIT = "mean"  # the `trait` of a row that averages over traits
DIFFERENCE_SUFFIX = "_difference"  # follows the name of a metric that is compared between two groups


class MetricRow(NamedTuple):
    """One row of the table. The fields are its public column names, and `group` is None for the whole sample."""

    trait: str
    metric: str
    group: str | None
    value: float
    low: float
    high: float
    n: int
    p: float = np.nan


@dataclass(frozen=True)
class Validation:
    """A table of metrics, and the scores that it was computed from.

    Attributes
    ----------
    table : DataFrame
        The fields of `MetricRow`, and `p_holm`.
    samples : list of ValidationSample
        One for each trait of the table, except the mean.
    grouped_samples : list of ValidationSample
        The samples that were split by the `by` option, whose `units` have the column `group`.
    reliability_parts : dict of str to str
        For each trait with a `reliability`, a phrase for the parts that were correlated, such as "3 questions".
    """

    table: pd.DataFrame
    samples: list[ValidationSample]
    grouped_samples: list[ValidationSample]
    reliability_parts: dict[str, str]


def build_table(rows: Sequence[MetricRow], traits: Sequence[str]) -> pd.DataFrame:
    """Return the rows that have a value, ordered by `traits`, with Holm's correction over each trait's tests."""
    trait_order = [*traits, MEAN_TRAIT]
    rows = sorted((row for row in rows if not np.isnan(row.value)), key=lambda row: trait_order.index(row.trait))
    table = pd.DataFrame(rows, columns=list(MetricRow._fields)).astype({"group": object, "n": int, "p": float})
    return table.assign(p_holm=table.groupby("trait")["p"].transform(lambda p: adjust_holm(p.to_numpy())))
