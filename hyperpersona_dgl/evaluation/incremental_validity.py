"""Measure what the text adds to covariates: fit the controls alone, and again with the text model's score.

The text would get the credit for whatever the controls' model misses, since it reveals much about age and gender. Two
things prevent that. The controls' model is nonlinear where the training rows support it, and the text enters only
through the part of its score that the controls do not predict.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.datasets.control_design import build_controls, describe_controls, stack_controls
from hyperpersona_dgl.datasets.covariates import fill_within_authors, parse_covariates
from hyperpersona_dgl.evaluation.control_regression import compute_column_scales, regress_on_controls
from hyperpersona_dgl.evaluation.cross_fitting import MIN_TRAINING_AUTHORS
from hyperpersona_dgl.evaluation.partial_association import MIN_RESIDUAL_VARIANCE
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.model.linear.ridge import group_columns_by_labeled_rows
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

_SOFT_CLIP_WIDTH = 0.005  # a probability several times this far from 0 and 1 is unchanged


class ControlScores(NamedTuple):
    """The test units' scores [test units, columns] from the controls, and from the controls with the text."""

    controls_only: Array
    combined: Array


class ControlDesign(NamedTuple):
    """The controls of an evaluation. The whole row of a unit that lacks one is NaN.

    `matrix` [units, columns] is the design that `compare` and `correlate` fit too. `features` [units, features] has
    each number in place of its spline, for `regress_on_controls`, which selects a curve of its own.
    """

    matrix: Array
    features: Array
    description: str


def build_control_design(
    metadata: pd.DataFrame, names: Sequence[str], units: Array, authors: Array | None = None
) -> ControlDesign:
    """Convert the named controls to numbers.

    A unit that lacks a control is excluded and not imputed, because the text would stand in for the missing value and
    appear to add information.

    Parameters
    ----------
    metadata : DataFrame
        The user's columns, with one row for each document. It may include stored traits.
    names : sequence of str
        The controls, in any letter case.
    units : array [documents]
        Each document's unit, numbered from 0.
    authors : array [documents], optional
        If given, a value in one of an author's rows also serves for their other rows.

    Returns
    -------
    ControlDesign
        A warning counts the excluded units' authors.

    Raises
    ------
    InsufficientDataError
        If no unit has all the controls.
    """
    units = np.asarray(units)
    authors = units if authors is None else np.asarray(authors)
    covariates = fill_within_authors(parse_covariates(metadata, names), authors)
    controls = build_controls(covariates, units, authors)
    matrix = stack_controls(controls, pd.RangeIndex(units.max() + 1))
    numbers = [control.values for control in controls if control.values is not None]
    features = np.column_stack([*numbers, *(control.columns for control in controls if not control.is_curve)])
    is_incomplete = np.isnan(matrix).any(axis=1)
    if is_incomplete.all():
        raise InsufficientDataError(f"No author has a value for all of {', '.join(covariates)}. Give fewer controls.")
    if is_incomplete.any():
        author_ids = pd.Series(authors)
        logger.warning(
            f"{author_ids[is_incomplete[units]].nunique()} of {author_ids.nunique()} authors have texts with no "
            f"value for {' or '.join(covariates)}. Those texts are left out of the models with controls."
        )
    matrix[is_incomplete] = features[is_incomplete] = np.nan
    return ControlDesign(matrix, features, describe_controls(controls))


def predict_with_controls(
    design: Array,
    labels: Array,
    outcomes: Outcomes,
    groups: Array,
    *,
    train_indices: Array,
    test_indices: Array,
    train_text_scores: Array,
    test_text_scores: Array,
) -> ControlScores:
    """Score the test units from the controls, without and with the text. Only training units are fitted on.

    Parameters
    ----------
    design : array [units, features]
        The `features` of a `ControlDesign`.
    labels : array [units, columns]
    outcomes : Outcomes
    groups : array [units]
        The units that are left out together.
    train_indices, test_indices : array of int
    train_text_scores : array [training units, columns]
        The text model's score of each training unit, computed without that unit's label, or NaN.
    test_text_scores : array [test units, columns]
        Its scores of the test units. Both arrays hold probabilities, or values on the label's scale.

    Returns
    -------
    ControlScores
        NaN for a test unit that lacks a control. `combined` is also NaN where the text model has no score.

    Raises
    ------
    InsufficientDataError
        If too few training authors have a label and all the controls.
    """
    is_complete: Array = ~np.isnan(design.sum(axis=1))
    train_text_scores = train_text_scores[is_complete[train_indices]]
    train_indices = train_indices[is_complete[train_indices]]
    is_scored = is_complete[test_indices]
    test_design = design[test_indices[is_scored]]
    test_text_scores = test_text_scores[is_scored]

    logits = np.full((len(ControlScores._fields), len(test_design), outcomes.width), np.nan)
    for rows, columns in group_columns_by_labeled_rows(labels[train_indices]):
        labeled_indices = train_indices[rows]
        predictions = _predict_columns(
            design[labeled_indices],
            labels[labeled_indices][:, columns],
            groups[labeled_indices],
            test_design,
            train_text_scores[rows][:, columns],
            test_text_scores[:, columns],
        )
        logits[:, :, columns] = np.where(outcomes.binary[columns], _compute_log_odds(predictions), predictions)

    scores = np.full((len(logits), len(test_indices), outcomes.width), np.nan)
    scores[:, is_scored] = [outcomes.to_scores(model_logits) for model_logits in logits]
    return ControlScores(*scores)


def _predict_columns(
    train_design: Array,
    labels: Array,
    groups: Array,
    test_design: Array,
    train_text_scores: Array,
    test_text_scores: Array,
) -> Array:
    """Return linear predictions [2, test rows, columns] of fully observed `labels`, without and with the text."""
    author_count = len(np.unique(groups))
    if author_count < MIN_TRAINING_AUTHORS:
        raise InsufficientDataError(
            f"A training split has {author_count} labeled authors with a value for every control; at least "
            f"{MIN_TRAINING_AUTHORS} are required. Give fewer controls, or fill in their values."
        )
    mean = labels.mean(axis=0)
    scale = compute_column_scales(labels)
    targets = (labels - mean) / scale
    control_predictions = regress_on_controls(train_design, targets, groups, test_design)
    increments = _predict_text_increments(
        train_design,
        targets - control_predictions.left_out,
        groups,
        test_design,
        (train_text_scores - mean) / scale,
        (test_text_scores - mean) / scale,
    )
    return mean + scale * np.array([control_predictions.test, control_predictions.test + increments])


def _predict_text_increments(
    train_design: Array,
    label_residuals: Array,
    groups: Array,
    test_design: Array,
    train_text_scores: Array,
    test_text_scores: Array,
) -> Array:
    """Return what the text adds [test rows, columns], from the `label_residuals` that the controls leave."""
    increments = 0 * test_text_scores  # NaN where the text model has no score
    for rows, columns in group_columns_by_labeled_rows(train_text_scores):
        if len(np.unique(groups[rows])) < MIN_TRAINING_AUTHORS:
            continue
        text_scores = train_text_scores[rows][:, columns]
        text_mean = text_scores.mean(axis=0)
        explained = regress_on_controls(train_design[rows], text_scores - text_mean, groups[rows], test_design)
        text_residuals = text_scores - text_mean - explained.left_out
        slopes = _fit_slopes(text_residuals, label_residuals[rows][:, columns])
        increments[:, columns] = slopes * (test_text_scores[:, columns] - text_mean - explained.test)
    return increments


def _fit_slopes(text_residuals: Array, label_residuals: Array) -> Array:
    """Return nonnegative slopes [columns], with a standard normal prior since scores are on the label's scale."""
    label_variances = (label_residuals**2).mean(axis=0)
    precisions = (text_residuals**2).sum(axis=0) + label_variances + np.finfo(float).eps
    slopes = np.maximum((text_residuals * label_residuals).sum(axis=0) / precisions, 0)
    slopes[label_variances < MIN_RESIDUAL_VARIANCE] = 0
    return slopes


def _compute_log_odds(probabilities: Array) -> Array:
    """Return the log-odds of a linear model's probabilities, soft-clipped to (0, 1) so that they keep their order."""
    tiny = np.finfo(float).tiny
    positive = np.logaddexp(0, probabilities / _SOFT_CLIP_WIDTH).clip(tiny)
    negative = np.logaddexp(0, (1 - probabilities) / _SOFT_CLIP_WIDTH).clip(tiny)
    return np.log(positive) - np.log(negative)
