"""Fit a kind of model fold by fold. `train`, `evaluate` and `TextModel` all use this loop."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcomes
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.splits import assign_stratified_folds
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, FoldMember, TrainingStatistics
from hyperpersona_dgl.model.domain_check import DomainDetector
from hyperpersona_dgl.model.interface import Batch, Member, Problem, Task
from hyperpersona_dgl.model.thresholds import fit_thresholds
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

CROSS_FITTING_FOLDS = 5  # each member is trained on four fifths of a study
# The paper's 80/20 split, as ten folds: two to test, one to choose the epoch on, and seven to train on.
HOLDOUT_ROLES = np.array(["test"] * 2 + ["validation"] + ["train"] * 7, object)
MIN_TRAINING_AUTHORS = 4  # one to validate on and three to fit
_INNER_FOLDS = 8  # one of them validates, which is the same tenth of the whole as in the paper's split
_MIN_LOGGED_MINUTES = 2  # for a shorter run, the progress bar is enough
_MAX_LOGGED_MINUTES = 95  # a longer estimate is given in hours, and rounds to at least two
_MIN_LONG_TEXT_WORDS = 50  # several sentences, which then affect each other's vectors
_SHORT_TEXT_QUANTILE = 0.1  # the shortest tenth of the training cases count as short
_MAX_FOLD_ATTEMPTS = 20  # three cases of a code share one of five folds in 4% of attempts, and one of two in 25%


@dataclass(frozen=True)
class Split:
    """The unit indices that the member for one `fold` is trained on, validated on and tested on."""

    fold: int
    train: Array
    validation: Array
    test: Array

    @classmethod
    def from_test_fold(cls, units: Units, folds: Array, fold: int, seed: int) -> Split:
        """Test on `fold` of `folds` [units], and reserve an eighth of the other units for validation."""
        fit_indices = np.flatnonzero(folds != fold)
        groups = units.groups[fit_indices]
        inner_fold_count = min(_INNER_FOLDS, len(np.unique(groups)))
        inner_folds = assign_stratified_folds(units.labels[fit_indices], groups, inner_fold_count, [seed, fold])
        return cls(
            fold=fold,
            train=fit_indices[inner_folds > 0],
            validation=fit_indices[inner_folds == 0],
            test=np.flatnonzero(folds == fold),
        )

    @property
    def fit_indices(self) -> Array:
        """The units whose labels the member may use: the validation units, then the training units."""
        return np.append(self.validation, self.train)


class TrainingSplits(NamedTuple):
    """Each unit's fold in `folds` [units], and the `splits` that `train` fits a member on."""

    folds: Array
    splits: list[Split]


@dataclass(frozen=True)
class FoldResult:
    """The result of fitting on one split.

    Attributes
    ----------
    split : Split
    member : FoldMember
    left_out : array [units, columns]
        The score of each of the split's `fit_indices`, computed without that unit's label.
    history : dict
        The training history, which is stored with the run.
    """

    split: Split
    member: FoldMember
    left_out: Array
    history: dict[str, Any]

    def predict_test_units(self, problem: Problem) -> Array:
        """Return the scores [test units, columns] of the split's test units."""
        test_indices = self.split.test
        batches: Iterable[tuple[Array, Batch]]
        if self.member.member.needs == "graphs":
            batches = problem.graphs(test_indices)
        else:
            batches = [(test_indices, problem.cases.take(test_indices))]
        logits = np.empty(self.left_out.shape)
        for indices, batch in batches:
            logits[indices] = self.member.logits(batch)
        return problem.signature.outcomes.to_scores(logits[test_indices])


class _LabelScaling(NamedTuple):
    """One split's label `mean` [columns] and `std` [columns], and the `bounds` [2, columns] of its outputs."""

    mean: Array
    std: Array
    bounds: Array

    @classmethod
    def from_labels(cls, labels: Array, outcomes: Outcomes) -> _LabelScaling:
        """Standardize the continuous columns of `labels` [units, columns], and leave the binary ones unchanged."""
        mean = np.where(outcomes.binary, 0, np.nanmean(labels, axis=0))
        std = np.where(outcomes.binary, 1, np.nanstd(labels, axis=0))
        return cls(mean, std, outcomes.compute_bounds(labels))


def prepare_kinds(kinds: Sequence[type[Member]], problem: Problem, fit_count: int) -> None:
    """Log the expected duration of `fit_count` fits of each kind if it is long, and compute what the fits share."""
    _log_expected_duration({kind.name: fit_count * kind.expected_seconds(problem) / 60 for kind in kinds})
    for kind in kinds:
        kind.prepare(problem)


def cross_fit(
    kind: type[Member],
    problem: Problem,
    labels: Array,
    splits: Sequence[Split],
    seed: int,
    *,
    is_selected: Array | None = None,
) -> list[FoldResult]:
    """Fit one member for each split, from `labels` [units, columns].

    A member receives no label of its test units, not even through the mean that standardizes the others. The
    mask `is_selected` [units, columns] marks the labels that a model selected for coding. They are learned from, but
    they misrepresent how often each label occurs, and so do not affect the thresholds.
    """
    outcomes = problem.signature.outcomes
    tasks = []
    scalings = []
    for split in splits:
        visible_labels = np.full(labels.shape, np.nan)
        visible_labels[split.fit_indices] = labels[split.fit_indices]
        scaling = _LabelScaling.from_labels(visible_labels, outcomes)
        standardized_labels = (visible_labels - scaling.mean) / scaling.std
        tasks.append(Task(standardized_labels, split.train, split.validation, (seed, split.fold)))
        scalings.append(scaling)

    results = []
    default_thresholds = np.full(outcomes.width, DEFAULT_THRESHOLD)
    for split, task, fit, scaling in zip(splits, tasks, kind.fit_together(problem, tasks), scalings, strict=True):
        member = FoldMember(split.fold, fit.member, scaling.mean, scaling.std, scaling.bounds, default_thresholds)
        left_out_scores = outcomes.to_scores(member.rescale_outputs(fit.left_out))
        threshold_labels = task.labels if is_selected is None else np.where(is_selected, np.nan, task.labels)
        member = replace(member, thresholds=fit_thresholds(outcomes, left_out_scores, threshold_labels))
        history = fit.history | {"thresholds": member.thresholds.tolist()}
        results.append(FoldResult(split, member, left_out_scores, history))
    return results


def assign_trainable_folds(units: Units, fold_count: int, seed: Sequence[int]) -> Array:
    """Return stratified folds [units], drawn again while one fold holds all cases of a yes/no label.

    Stratification gives priority to the rarest label, so with many codes it can miss one of the others.
    """
    for attempt in range(_MAX_FOLD_ATTEMPTS):
        attempt_seed = [*seed, attempt] if attempt else seed
        folds = assign_stratified_folds(units.labels, units.groups, fold_count, attempt_seed)
        is_binary = [outcome.kind == "binary" for outcome in units.outcomes]
        if all(len(set(folds[values == value])) > 1 for values in units.values.T[is_binary] for value in (0, 1)):
            break
    return folds


def check_split(units: Units, folds: Array, fold: int) -> None:
    """Raise `InsufficientDataError` unless every trait can be trained on the units outside `fold`."""
    for outcome in units.outcomes:
        labels = units.labels[:, units.outcomes.get_column_slice(outcome.name)]
        is_training = (folds != fold) & ~np.isnan(labels[:, 0])
        author_count = units.count_groups(is_training)
        if author_count < MIN_TRAINING_AUTHORS:
            raise InsufficientDataError(
                f"The training split of fold {fold} has {author_count} labeled authors for trait {outcome.name}; at "
                f"least {MIN_TRAINING_AUTHORS} are required. Add data or change the folds."
            )
        if (np.ptp(labels[is_training], axis=0) == 0).all():
            defect = "has only one class of" if outcome.classes else "has a constant label for"
            raise InsufficientDataError(
                f"The training split of fold {fold} {defect} trait {outcome.name}. Add authors with each value, or "
                "use folds that distribute its labels more evenly."
            )


def make_training_splits(kind: type[Member], units: Units, seed: int) -> TrainingSplits:
    """Return the splits that `train` fits `kind` on: one for each fold, or the paper's single holdout split."""
    if not kind.cross_fitted:
        return _make_holdout_split(units, seed)
    folds = assign_trainable_folds(units, CROSS_FITTING_FOLDS, [seed])
    splits = []
    for fold in range(CROSS_FITTING_FOLDS):
        check_split(units, folds, fold)
        splits.append(Split.from_test_fold(units, folds, fold, seed))
    return TrainingSplits(folds, splits)


def assemble_model(
    problem: Problem, units: Units, results: Sequence[FoldResult], excluded_questions: Sequence[str] = ()
) -> CrossFittedModel:
    """Combine the fitted members with statistics of their training data into one model."""
    word_counts = problem.cases.pooled.n_words
    has_one_text_per_author = units.documents["author_id"].is_unique
    statistics = TrainingStatistics(
        label_means=np.nanmean(units.labels, axis=0).tolist(),
        label_stds=np.nanstd(units.labels, axis=0).tolist(),
        short_word_count=float(np.quantile(word_counts, _SHORT_TEXT_QUANTILE)),
        has_long_texts=bool(has_one_text_per_author and np.median(word_counts) >= _MIN_LONG_TEXT_WORDS),
        excluded_questions=list(excluded_questions),
    )
    members = [result.member for result in results]
    return CrossFittedModel(problem.signature, members, DomainDetector.from_cases(problem.cases), statistics)


def _make_holdout_split(units: Units, seed: int) -> TrainingSplits:
    """Return the paper's single split, as fold 0."""
    folds = assign_stratified_folds(units.labels, units.groups, len(HOLDOUT_ROLES), seed)
    roles = HOLDOUT_ROLES[folds]
    check_split(units, np.where(roles == "test", 0, folds), fold=0)
    split = Split(
        fold=0,
        train=np.flatnonzero(roles == "train"),
        validation=np.flatnonzero(roles == "validation"),
        test=np.flatnonzero(roles == "test"),
    )
    return TrainingSplits(folds, [split])


def _log_expected_duration(minutes_by_kind: dict[str, float]) -> None:
    """Log the rounded total if it is long, with the kind that takes most of it."""
    total_minutes = sum(minutes_by_kind.values())
    if total_minutes < _MIN_LOGGED_MINUTES:
        return
    if total_minutes < _MAX_LOGGED_MINUTES:
        rounded_minutes = float(f"{total_minutes:.1g}")  # one significant digit
        duration = f"{rounded_minutes:.0f} minutes"
    else:
        duration = f"{total_minutes / 60:.0f} hours"
    message = f"Expect about {duration} on two cores of a laptop"
    slowest_kind = max(minutes_by_kind, key=minutes_by_kind.__getitem__)
    if len(minutes_by_kind) > 1 and minutes_by_kind[slowest_kind] > total_minutes / 2:
        message += f", most of it for {slowest_kind}"
    logger.info(f"{message}.")
