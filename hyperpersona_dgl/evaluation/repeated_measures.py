"""Separate the correlation of scores and labels within authors from that between authors, where rows repeat."""

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.stats.bootstrap import ResampleBlock
from hyperpersona_dgl.stats.psychometrics import (
    MIN_AUTHORS,
    Interval,
    compute_between_correlation,
    compute_within_correlation,
    resample_statistics,
)
from hyperpersona_dgl.utils.arrays import Array


def estimate_within_between(
    labels: Array, scores: Array, authors: Array, seed: int, *, is_cross_validated: bool
) -> dict[str, tuple[Interval, int]]:
    """Return `r_within` with its number of rows, and `r_between` with its number of authors.

    All arrays have the shape [rows]. The result is empty unless the labels of `MIN_AUTHORS` authors vary.
    """
    mask = ~np.isnan(labels + scores)
    labels, scores, authors = labels[mask], scores[mask], authors[mask]
    by_author = pd.Series(labels).groupby(authors)
    varying_author_count = int((by_author.nunique() > 1).sum())
    if varying_author_count < MIN_AUTHORS:
        return {}

    def compute_within(block: ResampleBlock) -> dict[str, Array]:
        return {"r_within": compute_within_correlation(block, labels, scores)}

    def compute_between(block: ResampleBlock) -> dict[str, Array]:
        return {"r_between": compute_between_correlation(block, labels, scores)}

    values = resample_statistics(
        compute_within, authors, seed, is_cross_validated=is_cross_validated, author_count=varying_author_count
    )
    values |= resample_statistics(compute_between, authors, seed, is_cross_validated=is_cross_validated)
    counts = {"r_within": int((by_author.transform("size") > 1).sum()), "r_between": by_author.ngroups}
    return {metric: (Interval.from_resamples(values[metric]), counts[metric]) for metric in values}


def append_within_between(
    metrics: pd.DataFrame, units: Units, scores: Array, seed: int, *, is_cross_validated: bool
) -> pd.DataFrame:
    """Add `r_within` and `r_between` to a table of `summarize_metrics`, for each trait whose unit is the row.

    `scores` [units, columns] are the held-out scores of the table's first model.
    """
    authors = units.cases.get_first_values("author_id")
    rows = []
    for outcome in units.outcomes:
        if outcome.unit != "row" or outcome.kind == "categorical":
            continue
        column = units.outcomes.get_column_slice(outcome.name).start
        estimates = estimate_within_between(
            units.labels[:, column], scores[:, column], authors, seed, is_cross_validated=is_cross_validated
        )
        model = metrics["model"].iloc[0]
        rows += [(model, outcome.name, metric, *interval, count) for metric, (interval, count) in estimates.items()]
    if not rows:
        return metrics
    table = pd.concat([metrics, pd.DataFrame(rows, columns=metrics.columns)], ignore_index=True)
    block_indices = table.groupby(["model", "trait"], sort=False).ngroup().to_numpy()
    return table.iloc[np.argsort(block_indices, kind="stable")].reset_index(drop=True)
