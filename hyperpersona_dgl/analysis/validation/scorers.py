"""Score stored documents, or parts of them, with a trained run or with measures. No score is in-sample."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from hyperpersona_dgl.datasets.cases import AggregationLevel, Cases
from hyperpersona_dgl.datasets.filters import mask_questions
from hyperpersona_dgl.inference.measures import (
    NOTE_IN_SAMPLE,
    resolve_measures,
    score_new_texts,
    score_stored_documents,
)
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.prediction_table import IN_SAMPLE_ROLES
from hyperpersona_dgl.inference.scoring import score_stored_cases, score_texts
from hyperpersona_dgl.inference.stored_predictions import collect_stored_predictions
from hyperpersona_dgl.model.cross_fitted import UNSEEN_FOLD
from hyperpersona_dgl.model.thresholds import average_thresholds
from hyperpersona_dgl.options.execution import DeviceName, ExecutionConfig
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids

logger = logging.getLogger(__name__)

type Scores = dict[str, Array]  # by the name of a trait or measure, each of shape [cases, columns]


class Scorer(ABC):
    """A source of scores for the documents of `catalog`, which has the store's catalog columns and `text`."""

    def __init__(self, store: Store, catalog: pd.DataFrame, device: DeviceName) -> None:
        self.store = store
        self.catalog = catalog
        self.device = device

    @property
    def can_score_parts(self) -> bool:
        """Whether `score_documents` and `score_excerpts` are available."""
        return True

    @abstractmethod
    def score_documents(self, cases: Cases) -> Scores:
        """Score cases that consist of whole documents of `catalog`."""

    @abstractmethod
    def score_excerpts(self, cases: Cases) -> Scores:
        """Score cases whose documents have an excerpt in the column `text`.

        They are encoded anew, because the stored vector of a sentence or word depends on the text around it.
        """


class RunScorer(Scorer):
    """Scores each case with the members of a stored run that never saw its author."""

    def __init__(self, store: Store, catalog: pd.DataFrame, device: DeviceName, model: SelectedModel) -> None:
        assert model.run is not None
        super().__init__(store, catalog[mask_questions(catalog, model.run.config.get("questions", []))], device)
        self.model = model
        self.run = model.run
        self._predictions_by_level: dict[AggregationLevel, pd.DataFrame] = {}

    @property
    def can_score_parts(self) -> bool:
        """Whether the run keeps its model, which an evaluation does not."""
        return self.run.kind == "train"

    @cached_property
    def author_folds(self) -> pd.Series:
        """The fold of each author of `catalog` in the run's first repeat, or `UNSEEN_FOLD`."""
        folds = runs.read_run_table(self.store, "folds", self.run.run_id).query("repeat == 0").set_index("doc_id")
        document_folds = self.catalog["doc_id"].map(folds["fold"])
        return document_folds.groupby(self.catalog["author_id"]).first().fillna(UNSEEN_FOLD).astype(int)

    def read_predictions(self, trait: str, level: AggregationLevel, ids: Sequence[str]) -> tuple[Array, Array]:
        """Return the held-out scores [ids, columns] of stored `ids`, with NaN for the rest, and each one's `label`."""
        if level not in self._predictions_by_level:
            table = collect_stored_predictions(self.store, [self.model], level, device=self.device)
            self._predictions_by_level[level] = table[~table["role"].isin(IN_SAMPLE_ROLES) & table["score"].notna()]
        table = self._predictions_by_level[level]
        table = table[table["trait"] == trait].set_index(f"{level}_id")
        scores = table[["score"]]
        if classes := self.model.outcomes[trait].classes:
            scores = pd.DataFrame(table["probabilities"].tolist(), table.index, range(len(classes)))
        return scores.reindex(ids).to_numpy(float), table["label"].reindex(ids).to_numpy(object)

    def decide_classes(self, trait: str, scores: Array, labels: Array, folds: Array) -> Array:
        """Convert the result of `read_predictions` to indicators [ids, columns], or to NaN for a continuous trait.

        A short text near the threshold has no stored label. As in the run's own metrics, its threshold decides.
        """
        outcome = self.model.outcomes[trait]
        if outcome.kind == "continuous":
            return np.full(scores.shape, np.nan)
        decisions = labels[:, None] == np.array(outcome.classes or ["high"], object)
        columns = self.model.outcomes.get_column_slice(trait)
        for index in np.flatnonzero(pd.isna(labels) & ~np.isnan(scores[:, 0])):
            members = self.model.load_model().select_members(folds[index])
            thresholds = average_thresholds([member.thresholds for member in members])
            decisions[index] = outcome.to_decisions(scores[[index]], thresholds[columns])[0]
        return decisions.astype(float)

    def score_documents(self, cases: Cases) -> Scores:
        """Score cases of whole documents. If each has one, the stored predictions spare loading the model."""
        if cases.sizes.max() == 1:
            doc_ids = cases.documents["doc_id"].tolist()
            return {trait: self.read_predictions(trait, "doc", doc_ids)[0] for trait in self.model.traits}
        predictions = score_stored_cases(self.store, self.model.load_model(), self._annotate(cases), self.device)
        return self._split_traits(predictions.scores)

    def score_excerpts(self, cases: Cases) -> Scores:
        """Score excerpts with the members that may score their whole documents."""
        chunks = score_texts([(self.model.load_model(), self._annotate(cases))], ExecutionConfig(device=self.device))
        return self._split_traits(np.vstack([predictions.scores for _, (predictions,) in chunks]))

    @cached_property
    def _leakage_columns(self) -> pd.DataFrame:
        annotated = self.model.annotate_leakage(documents.read_catalog(self.store, "text")).set_index("doc_id")
        return annotated[annotated.columns.difference(self.catalog.columns)]

    def _annotate(self, cases: Cases) -> Cases:
        return Cases(cases.documents.join(self._leakage_columns, on="doc_id"), cases.sizes)

    def _split_traits(self, scores: Array) -> Scores:
        return {trait: scores[:, self.model.outcomes.get_column_slice(trait)] for trait in self.model.traits}


class MeasureScorer(Scorer):
    """Scores each case with the mean of its documents' scores on measures, which learn nothing from the study."""

    def __init__(self, store: Store, catalog: pd.DataFrame, device: DeviceName, names: Sequence[str]) -> None:
        self.measures = resolve_measures(store, names)
        scores = score_stored_documents(store, self.measures, catalog, ExecutionConfig(device=device))
        self.document_scores = scores.out_of_sample_scores.set_axis(catalog["doc_id"])
        is_in_sample = (scores.notes == NOTE_IN_SAMPLE).any(axis=1).to_numpy()
        if is_in_sample.any():
            logger.warning(f"Left out {is_in_sample.sum():,} texts that the pretrained network learned from.")
        super().__init__(store, catalog[~is_in_sample], device)

    def score_documents(self, cases: Cases) -> Scores:
        """Average the scores of each case's documents."""
        return _average_documents(self.document_scores.loc[cases.documents["doc_id"]], cases)

    def score_excerpts(self, cases: Cases) -> Scores:
        """Average the scores of each case's excerpts."""
        texts = cases.documents["text"].tolist()
        scores = score_new_texts(self.store, self.measures, texts, ExecutionConfig(device=self.device))
        return _average_documents(scores.out_of_sample_scores, cases)


def _average_documents(document_scores: pd.DataFrame, cases: Cases) -> Scores:
    means = document_scores.groupby(get_segment_ids(cases.sizes)).mean()
    return {name: means[[name]].to_numpy(float) for name in means}
