"""A trained model: one member for each fold, and the rule that selects the members that score a case."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD
from hyperpersona_dgl.encoded import Documents, NodeArrays
from hyperpersona_dgl.graph.loader import split_by_cache_size
from hyperpersona_dgl.model.domain_check import warn_if_shifted
from hyperpersona_dgl.model.interface import Batch, Member, Signature
from hyperpersona_dgl.model.thresholds import average_thresholds
from hyperpersona_dgl.utils.arrays import Array

# The reasons for showing a case without a score. They are values of the `note` column.
NOTE_NO_WORDS = "the text has no words"
NOTE_OUT_OF_DOMAIN = "the text is unlike the training texts (another language, numbers or code?)"
NOTE_OTHER_QUESTION = "the model was trained on the answers to other questions"
UNSEEN_FOLD = -1  # the fold of a case that no member was trained on


class DomainCheck(Protocol):
    """Compares new cases with the training cases. Each model file format has its own implementation."""

    @property
    def mean_vector(self) -> Array:
        """The mean training vector [width]."""

    def detect_out_of_domain(self, batch: Batch) -> Array:
        """Return a mask [cases] of the cases that must not be scored."""

    def compute_distances(self, cases: Documents) -> Array:
        """Return each case's distance from `mean_vector`, scaled so that 90% of training cases are below 1."""


@dataclass(frozen=True)
class FoldMember:
    """A member, with the scaling that maps its outputs back to the units of the labels.

    Attributes
    ----------
    fold : int
        The test fold, whose authors the member was not trained on.
    member : Member
        The fitted member.
    label_mean, label_std : Array of shape [columns]
        The member was fitted on `(label - label_mean) / label_std`.
    bounds : Array of shape [2, columns]
        The lower and upper limits of the rescaled outputs.
    thresholds : Array of shape [columns]
        The decision thresholds, which were chosen without the test fold. See `Outcome.to_decisions`.
    """

    fold: int
    member: Member
    label_mean: Array
    label_std: Array
    bounds: Array
    thresholds: Array

    def logits(self, batch: Batch) -> Array:
        """Return the member's rescaled outputs [cases, columns]."""
        return self.rescale_outputs(self.member.logits(batch))

    def rescale_outputs(self, outputs: Array) -> Array:
        """Undo the standardization of `outputs` [cases, columns], and clip them to `bounds`."""
        return np.clip(self.label_mean + self.label_std * outputs, *self.bounds)


@dataclass(frozen=True)
class Predictions(NodeArrays):
    """A model's output for a sequence of cases.

    Attributes
    ----------
    scores : Array of shape [cases, columns]
        Probabilities for binary columns, and values in the labels' units for continuous ones.
    thresholds : Array of shape [cases, columns]
        The decision thresholds of the members that scored each case.
    notes : Array of shape [cases]
        None, or the reason why the case is shown without its scores.
    distances : Array of shape [cases]
        The result of `DomainCheck.compute_distances`.
    n_words : Array of shape [cases]
        The number of words in each case.
    """

    scores: Array
    thresholds: Array
    notes: Array
    distances: Array
    n_words: Array

    @classmethod
    def create_empty(cls, case_count: int, column_count: int) -> Predictions:
        """Create predictions in which every case has NaN scores and `NOTE_NO_WORDS`."""
        return cls(
            scores=np.full((case_count, column_count), np.nan),
            thresholds=np.full((case_count, column_count), DEFAULT_THRESHOLD),
            notes=np.full(case_count, NOTE_NO_WORDS, object),
            distances=np.zeros(case_count),
            n_words=np.zeros(case_count, np.int64),
        )

    def set_rows(self, rows: Array, source: Predictions) -> None:
        """Overwrite the cases at `rows` with those of `source`."""
        for name, array in vars(self).items():
            array[rows] = getattr(source, name)

    def warn_if_shifted(self) -> None:
        """Log a warning if most cases lie far from the training cases."""
        warn_if_shifted(self.distances[self.notes != NOTE_NO_WORDS])


@dataclass(frozen=True)
class TrainingStatistics:
    """The statistics of the training cases that are needed to interpret a score.

    Attributes
    ----------
    label_means, label_stds : list of float
        The mean and standard deviation of each column's labels.
    short_word_count : float
        The 10th percentile of the cases' word counts.
    has_long_texts : bool
        Whether each author wrote one long text. A sentence's vector depends on how much text surrounds it, so such
        a model joins an author's posts and encodes them again. Other models pool the posts' vectors.
    excluded_questions : list of str
        The study's questions that the `question` option excluded from training.
    """

    label_means: list[float]
    label_stds: list[float]
    short_word_count: float
    has_long_texts: bool
    excluded_questions: list[str]


@dataclass(frozen=True)
class CrossFittedModel:
    """An ensemble of members of one kind, each trained without one fold.

    Attributes
    ----------
    signature : Signature
        The model's inputs and outputs.
    members : list of FoldMember
        One member for each fold.
    domain : DomainCheck
        Detects cases that are unlike the training cases.
    training_statistics : TrainingStatistics
        Statistics of the training labels and texts.
    """

    signature: Signature
    members: list[FoldMember]
    domain: DomainCheck
    training_statistics: TrainingStatistics

    @property
    def kind(self) -> type[Member]:
        """The class of the members."""
        return type(self.members[0].member)

    @property
    def needs_words(self) -> bool:
        """Whether scoring reads word vectors."""
        return self.kind.needs == "graphs" and "word" in self.signature.levels

    def select_members(self, fold: int) -> list[FoldMember]:
        """Return the member whose test fold is `fold`, or all members if none has that fold (as for `UNSEEN_FOLD`)."""
        return [member for member in self.members if member.fold == fold] or self.members

    def iter_batches(self, batch: Batch, folds: Array) -> Iterator[tuple[int, Array, Batch]]:
        """Split the cases that have words by `folds` [cases], and split graphs further to fit the CPU cache.

        Yields
        ------
        fold : int
            The fold of every case in the sub-batch.
        rows : Array of int
            The indices of those cases in `batch`.
        sub_batch : Batch
            Those cases.
        """
        for fold in np.unique(folds):
            fold_rows = np.flatnonzero((folds == fold) & (batch.pooled.n_words > 0))
            if len(fold_rows) == 0:
                continue
            if self.kind.needs == "graphs":
                batch_slices = split_by_cache_size(batch.pooled.take(fold_rows), words=self.needs_words)
            else:
                batch_slices = [slice(None)]
            for batch_slice in batch_slices:
                rows = fold_rows[batch_slice]
                yield fold, rows, batch.take(rows)

    def score(self, batch: Batch, folds: Array) -> Predictions:
        """Score each case with the mean logits of the members that its entry in `folds` [cases] selects."""
        outcomes = self.signature.outcomes
        predictions = Predictions.create_empty(len(batch), outcomes.width)
        for fold, rows, sub_batch in self.iter_batches(batch, folds):
            members = self.select_members(fold)
            logits = np.mean([member.logits(sub_batch) for member in members], axis=0)
            is_out_of_domain = self.domain.detect_out_of_domain(sub_batch)
            sub_predictions = Predictions(
                scores=outcomes.to_scores(logits),
                thresholds=np.tile(average_thresholds([member.thresholds for member in members]), (len(rows), 1)),
                notes=np.where(is_out_of_domain, NOTE_OUT_OF_DOMAIN, np.array(None)),
                distances=self.domain.compute_distances(sub_batch.pooled),
                n_words=sub_batch.pooled.n_words,
            )
            predictions.set_rows(rows, sub_predictions)
        return predictions
