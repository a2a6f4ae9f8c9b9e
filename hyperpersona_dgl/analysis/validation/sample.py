"""Pair held-out scores with the stored labels that they are validated against."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.scorers import RunScorer, Scorer
from hyperpersona_dgl.core.outcomes import Outcome
from hyperpersona_dgl.datasets.cases import AggregationLevel, Cases
from hyperpersona_dgl.model.cross_fitted import UNSEEN_FOLD
from hyperpersona_dgl.utils.arrays import Array


@dataclass(frozen=True)
class Target:
    """One thing to validate.

    Attributes
    ----------
    name : str
        The value of `trait` in the table.
    scorer : Scorer
    score_name : str
        The trait or measure that `scorer` scores.
    label : Outcome or None
        The label that the scores are compared with, with a run's own classes. A measure may have none.
    level : {"row", "author"}
        The unit that a label describes.
    """

    name: str
    scorer: Scorer
    score_name: str
    label: Outcome | None
    level: AggregationLevel

    @property
    def is_measure(self) -> bool:
        """Whether the scores come from a measure, and so are not on the label's scale."""
        return not isinstance(self.scorer, RunScorer)


@dataclass(frozen=True)
class ValidationSample:
    """The scores and labels of every stored unit that has a held-out score, whether or not it is labeled.

    Attributes
    ----------
    target : Target
    level : {"doc", "row", "author"}
        What one unit is.
    units : DataFrame
        Each unit's `author_id` and `fold`, indexed by its id.
    scores : array [units, columns]
    labels : array [units, columns]
        One-hot for a categorical label, and NaN where there is none.
    predicted : array [units, columns]
        The predicted classes of a trained trait, coded as `labels` is. NaN for a continuous trait or a measure.
    """

    target: Target
    level: AggregationLevel
    units: pd.DataFrame
    scores: Array
    labels: Array
    predicted: Array

    def __len__(self) -> int:
        return len(self.units)

    @property
    def name(self) -> str:
        """The value of `trait` in the table."""
        return self.target.name

    @property
    def kind(self) -> str:
        """The kind of the label. Scores that have no label are continuous."""
        return self.target.label.kind if self.target.label else "continuous"

    @property
    def authors(self) -> Array:
        """Each unit's author [units]."""
        return self.units["author_id"].to_numpy()

    @property
    def folds(self) -> Array:
        """Each unit's fold [units]. The units of one fold were scored by the same members."""
        return self.units["fold"].to_numpy()

    @property
    def author_count(self) -> int:
        """The number of distinct authors."""
        return self.units["author_id"].nunique()

    @property
    def is_cross_validated(self) -> bool:
        """Whether some units' labels have affected other units' scores."""
        return len(np.setdiff1d(self.folds, UNSEEN_FOLD)) > 1

    @cached_property
    def labeled(self) -> ValidationSample:
        """The units that have a label."""
        return self.take(~np.isnan(self.labels[:, 0]))

    def take(self, mask: Array) -> ValidationSample:
        """Return the units where `mask` [units] is true."""
        return replace(
            self,
            units=self.units[mask],
            scores=self.scores[mask],
            labels=self.labels[mask],
            predicted=self.predicted[mask],
        )

    def aggregate_values(self, document_values: pd.Series) -> Array:
        """Return each unit's mean [units] of numbers that are indexed by doc_id. A row of the file counts once."""
        catalog = self.target.scorer.catalog
        rows = catalog.assign(unit=catalog[f"{self.level}_id"], value=catalog["doc_id"].map(document_values))
        rows = rows.drop_duplicates(["unit", "row_id", "value"])
        return rows.groupby("unit")["value"].mean().reindex(self.units.index).to_numpy(float)


def build_sample(target: Target, label_table: pd.DataFrame, level: AggregationLevel | None = None) -> ValidationSample:
    """Score the units of `level`, by default the target's own, and attach their labels from `read_label_table`."""
    level = level or target.level
    scorer = target.scorer
    cases = Cases.from_groups(scorer.catalog, f"{level}_id")
    ids = pd.Index(cases.get_first_values(f"{level}_id"), name=f"{level}_id")
    units = pd.DataFrame({"author_id": cases.get_first_values("author_id"), "fold": UNSEEN_FOLD}, ids.rename("id"))
    if isinstance(scorer, RunScorer):
        scores, predicted_labels = scorer.read_predictions(target.score_name, level, ids.tolist())
        units["fold"] = units["author_id"].map(scorer.author_folds)
        predicted = scorer.decide_classes(target.score_name, scores, predicted_labels, units["fold"].to_numpy())
    else:
        scores = scorer.score_documents(cases)[target.score_name]
        predicted = np.full(scores.shape, np.nan)

    sample = ValidationSample(target, level, units, scores, np.full(scores.shape, np.nan), predicted)
    if target.label is not None:
        sample = replace(sample, labels=_aggregate_labels(sample, target.label, label_table[target.label.name]))
    return sample.take(~np.isnan(scores[:, 0]))


def _aggregate_labels(sample: ValidationSample, outcome: Outcome, document_labels: pd.Series) -> Array:
    """Return the units' labels [units, columns]. As in training, rows that disagree give their mean or unique mode."""
    document_labels = document_labels.dropna()
    if outcome.kind == "continuous":
        return sample.aggregate_values(document_labels)[:, None]
    classes = outcome.classes or (0, 1)
    shares = np.column_stack([sample.aggregate_values((document_labels == name).astype(float)) for name in classes])
    is_mode = shares == shares.max(axis=1, keepdims=True)
    labels = np.where(is_mode.sum(axis=1, keepdims=True) == 1, is_mode, np.nan)
    return labels if outcome.classes else labels[:, 1:]
