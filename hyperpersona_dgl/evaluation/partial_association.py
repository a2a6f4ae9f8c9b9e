"""Test whether a text model's held-out scores go with the labels, given the controls, by the shared regression."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.evaluation.estimates import CONTROLS_MODEL, CONTROLS_SUFFIX
from hyperpersona_dgl.stats.bootstrap import CROSS_VALIDATION_VARIANCE_FACTOR
from hyperpersona_dgl.stats.partial_correlation import compute_partial_correlations
from hyperpersona_dgl.stats.robust_ols import Regression
from hyperpersona_dgl.stats.significance import adjust_holm
from hyperpersona_dgl.utils.arrays import Array

MIN_RESIDUAL_VARIANCE = 1e-3  # as a share of a label's variance; if the controls leave less, they determine it
_MAX_CORRELATION = 1 - 1e-12  # keeps Fisher's z finite


class PartialAssociation(NamedTuple):
    """A partial correlation's `value`, its 95% interval from `low` to `high`, and its one-sided `p_value`."""

    value: float
    low: float
    high: float
    p_value: float


class _Association(NamedTuple):
    """A partial correlation as `fisher_z` with its 95% `margin`, and its signed `z_score` against 0."""

    fisher_z: float
    margin: float
    z_score: float


def summarize_partial_associations(
    scores: Mapping[str, Array],
    labels: Array,
    design: Array,
    groups: Array,
    outcomes: Outcomes,
    *,
    is_cross_validated: bool,
) -> pd.DataFrame:
    """Return the metrics `partial_r` and `partial_p_holm` of the first model combined with the controls.

    Both are averaged over repeats, and over the classes of a category. The test is one-sided. A trait with too few
    authors for its controls gets no rows.

    Parameters
    ----------
    scores : mapping of str to array [repeats, units, columns]
        Each model's scores, including those of `controls`, with NaN where a unit was not tested.
    labels : array [units, columns]
    design : array [units, columns]
        The `matrix` of a `ControlDesign`.
    groups : array [units]
        The clusters of the standard errors.
    outcomes : Outcomes
    is_cross_validated : bool
        Whether the tested labels affected each other's scores, which doubles the variance.

    Returns
    -------
    DataFrame
        The columns of `summarize_metrics`, in any order.
    """
    model, text_scores = next(iter(scores.items()))
    is_tested = ~np.isnan(labels + text_scores + scores[CONTROLS_MODEL])  # [repeats, units, columns]
    associations = {}
    unit_counts = {"mean": is_tested.any(axis=(0, 2)).sum()}
    for trait in outcomes.names:
        columns = outcomes.get_column_slice(trait)
        trait_scores = np.array([text_scores[..., columns], scores[CONTROLS_MODEL][..., columns]])
        association = estimate_partial_association(
            trait_scores, labels[:, columns], design, groups, is_cross_validated=is_cross_validated
        )
        if association is not None:
            associations[trait] = association
            unit_counts[trait] = is_tested[..., columns].any(axis=(0, 2)).sum()

    table = pd.DataFrame(associations.values(), list(associations), PartialAssociation._fields, float)
    tests = pd.DataFrame({"metric": "partial_p_holm", "value": adjust_holm(table.pop("p_value"))}, table.index)
    if associations:
        table.loc["mean"] = table.mean()  # the mean of the bounds holds however strongly the traits correlate
    rows = pd.concat([table.assign(metric="partial_r"), tests]).reset_index(names="trait")
    return rows.assign(model=model + CONTROLS_SUFFIX, n=rows["trait"].map(unit_counts))


def estimate_partial_association(
    scores: Array, labels: Array, design: Array, groups: Array, *, is_cross_validated: bool
) -> PartialAssociation | None:
    """Correlate one trait's `labels` [units, columns] with the text's scores, or return None for too few authors.

    `scores` [2, repeats, units, columns] holds those of the text and those of the controls.
    """
    parts = [
        part
        for column, column_labels in enumerate(labels.T)
        for part in _iter_associations(scores[0, ..., column], scores[1, ..., column], column_labels, design, groups)
    ]
    if not parts:
        return None
    fisher_z, margin, z_score = np.mean(parts, axis=0)
    inflation = np.sqrt(CROSS_VALIDATION_VARIANCE_FACTOR if is_cross_validated else 1)
    value, low, high = np.tanh([fisher_z, fisher_z - inflation * margin, fisher_z + inflation * margin])
    return PartialAssociation(value, low, high, ndtr(-z_score / inflation))


def insert_metrics(metrics: pd.DataFrame, new_rows: pd.DataFrame) -> pd.DataFrame:
    """Insert each of `new_rows` after the rows of its model and trait in `metrics`."""
    table = pd.concat([metrics, new_rows], ignore_index=True) if len(new_rows) else metrics
    order = table.groupby(["model", "trait"], sort=False).ngroup().argsort(kind="stable")
    return table.iloc[order].reset_index(drop=True)


def _iter_associations(
    text_scores: Array, control_scores: Array, labels: Array, design: Array, groups: Array
) -> Iterator[_Association]:
    """Yield the association of `labels` [units] with each repeat of `text_scores` [repeats, units] that is testable.

    The controls' own scores are a further control, since they hold the steps and interactions that `design` lacks.
    """
    for repeat_scores, repeat_control_scores in zip(text_scores, control_scores, strict=True):
        mask = ~np.isnan(labels + repeat_scores + repeat_control_scores)
        if not mask.any():
            continue
        controls = np.column_stack([design[mask], repeat_control_scores[mask]])
        if _is_determined(labels[mask], controls) or _is_determined(repeat_scores[mask], controls):
            yield _Association(0.0, 0.0, 0.0)
            continue
        regression = Regression.from_design(repeat_scores[mask, None], controls, groups[mask], within_authors=False)
        if regression is None:
            continue
        response = sparse.csr_array(labels[mask, None] - np.median(labels[mask]))
        effect, low, high, p_value = compute_partial_correlations(response, regression).iloc[0]
        z_low, fisher_z, z_high = np.arctanh(np.clip([low, effect, high], -_MAX_CORRELATION, _MAX_CORRELATION))
        z_score = -ndtri(max(p_value / 2, np.finfo(float).tiny)) * np.sign(effect)
        yield _Association(fisher_z, (z_high - z_low) / 2, z_score)


def _is_determined(values: Array, controls: Array) -> bool:
    """Return whether `controls` explain nearly all the variance of `values`, and not merely by their number."""
    centered_controls = controls - controls.mean(axis=0)
    centered = values - values.mean()
    coefficients, _, rank, _ = np.linalg.lstsq(centered_controls, centered)
    residuals = centered - centered_controls @ coefficients
    return bool(len(values) > 2 * rank and residuals @ residuals <= MIN_RESIDUAL_VARIANCE * (centered @ centered))
