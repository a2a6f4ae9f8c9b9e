"""Compute the adjusted mean score of each group, date or range of a number, for a plot of a comparison."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hyperpersona_dgl.analysis.comparison_sample import ComparisonSample, sort_groups
from hyperpersona_dgl.datasets.control_design import stack_controls
from hyperpersona_dgl.datasets.dates import convert_to_timestamps, format_times
from hyperpersona_dgl.stats.robust_ols import subtract_group_means
from hyperpersona_dgl.utils.arrays import Array

_MAX_POINT_COUNT = 14  # the days of a two-week diary; more values are binned by quantile
_MIN_OBSERVATIONS_PER_BIN = 5  # with fewer, a mean is mostly noise
_RANK_TOLERANCE = 1e-10  # a relative singular value below this is collinearity


def compute_trajectory(sample: ComparisonSample, scores: pd.Series) -> list[dict[str, Any]]:
    """Return the mean of `scores`, adjusted for the controls and any author intercepts, at each point in order.

    Returns
    -------
    list of dict
        `group` is a point's name, and `position` its timestamp, number or hour, or None for a named group. `mean` has a
        95% interval from `low` to `high`, clustered by author, and `n` counts the observations.
    """
    predictor = sample.predictor[scores.index]
    point_indices = _assign_points(sample, predictor)
    author_indices = pd.factorize(sample.authors[scores.index])[0]
    adjusted_scores = _adjust_scores(sample, scores, point_indices, author_indices)
    # Author intercepts absorb part of the noise.
    intercept_count = author_indices.max() + 1 if sample.within_authors else 0
    variance_factor = len(scores) / (len(scores) - intercept_count)

    points = []
    for point_index in range(point_indices.max() + 1):
        mask = point_indices == point_index
        mean = adjusted_scores[mask].mean()
        margin = _compute_margin(adjusted_scores[mask] - mean, author_indices[mask]) * np.sqrt(variance_factor)
        statistics = {"mean": mean, "low": mean - margin, "high": mean + margin, "n": int(mask.sum())}
        points.append(_locate_point(sample, predictor[mask]) | statistics)
    return points


def _assign_points(sample: ComparisonSample, predictor: pd.Series) -> Array:
    """Return each observation's point, numbered from 0 in plotting order."""
    if sample.groups:
        return pd.Index(sort_groups(sample.groups)).get_indexer(predictor)
    if predictor.nunique() > _MAX_POINT_COUNT:
        bin_count = np.clip(len(predictor) // _MIN_OBSERVATIONS_PER_BIN, 2, _MAX_POINT_COUNT)
        predictor = pd.qcut(predictor, bin_count, labels=False, duplicates="drop")
    return pd.factorize(predictor, sort=True)[0]


def _adjust_scores(sample: ComparisonSample, scores: pd.Series, point_indices: Array, author_indices: Array) -> Array:
    """Subtract from each score what the controls and its author's intercept add to the overall mean."""
    indicators = np.eye(point_indices.max() + 1)[point_indices]
    design = np.hstack([indicators, stack_controls(sample.controls, scores.index)])
    intercept_groups = author_indices * sample.within_authors
    centered_design = subtract_group_means(design, intercept_groups)
    centered_scores = subtract_group_means(scores.to_numpy()[:, None], intercept_groups)[:, 0]
    coefficients = np.linalg.lstsq(centered_design, centered_scores, rcond=_RANK_TOLERANCE)[0]
    point_effects = indicators @ coefficients[: indicators.shape[1]]
    residuals = centered_scores - centered_design @ coefficients
    return scores.mean() + point_effects - point_effects.mean() + residuals


def _compute_margin(deviations: Array, author_indices: Array) -> float:
    """Return the 95% margin of a mean, from the `deviations` around it. It is NaN for one author."""
    author_sums = np.bincount(pd.factorize(author_indices)[0], deviations)
    author_count = len(author_sums)
    if author_count < 2:
        return np.nan
    standard_error = np.linalg.norm(author_sums) / len(deviations) * np.sqrt(author_count / (author_count - 1))
    return float(stdtrit(author_count - 1, 0.975) * standard_error)


def _locate_point(sample: ComparisonSample, values: pd.Series) -> dict[str, Any]:
    """Return the `group` and `position` of the point whose observations have these predictor `values`."""
    if sample.groups:
        return {"group": values.iloc[0], "position": None}
    position = values.min() + (values - values.min()).mean()  # exact if all values are equal
    if sample.time_unit is None:
        return {"group": f"{position:.4g}", "position": position}
    name = format_times(pd.Series([position]), sample.time_unit).item()
    if sample.time_unit == "day":
        position = convert_to_timestamps(pd.Series([position]), "day").item()
    return {"group": name, "position": position}
