"""Plan and run the folds of a repeated cross-validation, in which several models share the same splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import Split, check_split, cross_fit
from hyperpersona_dgl.evaluation.incremental_validity import predict_with_controls
from hyperpersona_dgl.evaluation.splits import NEVER_TESTED
from hyperpersona_dgl.model.interface import Member, Problem
from hyperpersona_dgl.utils.arrays import Array

_REPEAT_SEED_STRIDE = 1_000_003  # a large prime, so that nearby seeds share no repeat


class FoldTask(NamedTuple):
    """One `split` of one `repeat`, with the `seed` to fit it with."""

    repeat: int
    split: Split
    seed: int


@dataclass(frozen=True)
class FoldContext:
    """What all folds share. A cluster receives it once.

    Attributes
    ----------
    kinds : sequence of Member subclasses
        The models to fit, with the primary one first.
    problem : Problem
    labels : array [units, columns]
    control_design : array [units, features] or None
        The controls, if there are any.
    is_selected : bool array [units, columns] or None
        The labels that a model selected for coding.
    """

    kinds: Sequence[type[Member]]
    problem: Problem
    labels: Array
    control_design: Array | None
    is_selected: Array | None = None


def make_fold_tasks(units: Units, folds: Array, seed: int) -> list[FoldTask]:
    """Check and return a task for each tested fold in `folds` [repeats, units]."""
    tasks = []
    for repeat, repeat_folds in enumerate(folds):
        repeat_seed = seed + _REPEAT_SEED_STRIDE * repeat
        for fold in np.setdiff1d(repeat_folds, NEVER_TESTED).tolist():
            check_split(units, repeat_folds, fold)
            split = Split.from_test_fold(units, repeat_folds, fold, repeat_seed)
            tasks.append(FoldTask(repeat, split, repeat_seed))
    return tasks


def score_fold(task: FoldTask, context: FoldContext) -> Array:
    """Fit every model on one split, and return their scores and thresholds, as [2, models, test units, columns].

    With controls, two more models follow `context.kinds`: the controls alone, and the controls with the primary model.
    These two predict the most probable class.
    """
    problem = context.problem
    split = task.split
    results = [
        cross_fit(kind, problem, context.labels, [split], task.seed, is_selected=context.is_selected)[0]
        for kind in context.kinds
    ]
    scores = [result.predict_test_units(problem) for result in results]
    if context.control_design is not None:
        control_scores = predict_with_controls(
            context.control_design,
            context.labels,
            problem.signature.outcomes,
            problem.groups,
            train_indices=split.fit_indices,
            test_indices=split.test,
            train_text_scores=results[0].left_out[split.fit_indices],
            test_text_scores=scores[0],
        )
        scores += [control_scores.controls_only, control_scores.combined]
    thresholds = np.full(np.shape(scores), DEFAULT_THRESHOLD)
    for index, result in enumerate(results):
        thresholds[index] = result.member.thresholds
    return np.array([scores, thresholds], float)
