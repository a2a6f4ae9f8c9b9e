"""Build the tables of predictions that users see: one row per id and trait, with a label, a role and a note."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcome, Outcomes
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.evaluation.cross_fitting import HOLDOUT_ROLES
from hyperpersona_dgl.inference.leakage import LeakageColumn
from hyperpersona_dgl.inference.scoring import get_case_folds
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, Predictions
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

# Roles and notes are stored with predictions, and users' programs match them, so their wording is fixed.
UNCHECKED_ROLE = "unchecked"
IN_SAMPLE_ROLES = ("train", "validation", UNCHECKED_ROLE)
IN_SAMPLE_NOTE = "in-sample: this run learned from this author"
NO_RECORD_NOTE = "in-sample if the model learned from this author, which its file cannot tell"
UNRECORDED_NOTE = "in-sample if this author was deleted before the store was upgraded; train again to be sure"
AMBIGUOUS_ID_NOTE = "in-sample if this id is a training author's, and not a row number; --author-column says that it is"
LOW_EVIDENCE_NOTE = "too little evidence to call: the text is short, and its score near the base rate"
# In order of increasing precedence.
_LEAKAGE_NOTES = {
    LeakageColumn.IS_UNCHECKED: NO_RECORD_NOTE,
    LeakageColumn.HAS_AMBIGUOUS_ID: AMBIGUOUS_ID_NOTE,
    LeakageColumn.MAY_BE_UNRECORDED: UNRECORDED_NOTE,
    LeakageColumn.IS_IN_SAMPLE: IN_SAMPLE_NOTE,
}
_MIN_DEVIATION_FROM_MEAN = 0.1  # in standard deviations of the label, which is 0.05 for a probability near 0.5


def build_trait_table(id_column: str, ids: Array, outcome: Outcome, scores: Array, thresholds: Array) -> pd.DataFrame:
    """Return one trait's rows, with the columns `id_column`, trait, score, label and probabilities.

    `scores` and `thresholds` have the shape [cases, outcome.width], and `scores` is NaN for a case that has none. The
    score of a categorical trait is the probability of the predicted class.
    """
    is_missing = np.isnan(scores[:, 0])
    is_predicted = outcome.to_decisions(scores, thresholds)
    column_indices = is_predicted.argmax(axis=1)
    labels = np.full(len(ids), None, object)
    probabilities = [None] * len(ids)
    if outcome.kind == "categorical":
        labels = np.array(outcome.classes, object)[column_indices]
        probabilities = [None if missing else row for row, missing in zip(scores.tolist(), is_missing, strict=True)]
    elif outcome.kind == "binary":
        labels = np.where(is_predicted[:, 0], "high", "low").astype(object)
    labels[is_missing] = None
    return pd.DataFrame(
        {
            id_column: ids,
            "trait": outcome.name,
            "score": scores[np.arange(len(ids)), column_indices],
            "label": labels,
            "probabilities": pd.Series(probabilities, dtype=object),
        }
    )


def build_prediction_tables(
    id_column: str, cases: Cases, model: CrossFittedModel, predictions: Predictions, traits: Sequence[str]
) -> list[pd.DataFrame]:
    """Return a table for each of `traits`, as `build_trait_table` does, with the columns role, n_words and note.

    Every route to a score passes through this function, so every in-sample score is marked.
    """
    statistics = model.training_statistics
    outcomes = model.signature.outcomes
    ids = cases.get_first_values(id_column)
    roles = _assign_roles(cases, model)
    leakage_notes = np.full(len(cases), None, object)
    for column, note in _LEAKAGE_NOTES.items():
        leakage_notes[cases.sum_column(column) > 0] = note

    is_unscored = pd.notna(predictions.notes)
    scores = np.where(is_unscored[:, None], np.nan, predictions.scores)
    thresholds = predictions.thresholds
    min_deviations = _MIN_DEVIATION_FROM_MEAN * np.array(statistics.label_stds)
    is_near_mean = np.abs(scores - statistics.label_means) < min_deviations
    # The base rate of a rare code lies well below its fitted threshold, and is then evidence enough for "low".
    is_near_threshold = (thresholds == DEFAULT_THRESHOLD) | (np.abs(scores - thresholds) < min_deviations)
    is_short = predictions.n_words < statistics.short_word_count / 2
    tables = []
    for trait in traits:
        columns = outcomes.get_column_slice(trait)
        table = build_trait_table(id_column, ids, outcomes[trait], scores[:, columns], thresholds[:, columns])
        has_low_evidence = is_short & is_near_mean[:, columns].all(axis=1)
        if outcomes[trait].kind == "binary":
            has_low_evidence &= is_near_threshold[:, columns.start]
        table.loc[has_low_evidence, "label"] = None
        notes = np.where(has_low_evidence & pd.isna(leakage_notes), LOW_EVIDENCE_NOTE, leakage_notes)
        notes = np.where(is_unscored, predictions.notes, notes)
        tables.append(table.assign(role=roles, n_words=predictions.n_words, note=notes))
    return tables


def describe_possible_leakage(documents: pd.DataFrame) -> str | None:
    """Return the note for a result that was computed from all these annotated documents, if any may be in-sample."""
    return next((note for column, note in reversed(_LEAKAGE_NOTES.items()) if documents[column].any()), None)


def interleave_tables(trait_tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Merge per-trait tables over the same ids into one table, in which each id's rows are adjacent."""
    return pd.concat(trait_tables).sort_index(kind="stable").reset_index(drop=True)


def pivot_out_of_sample(table: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Pivot the result of `collect_stored_predictions` to one column per trait, leaving in-sample scores empty.

    A categorical trait's column holds its predicted class, and is followed by a column TRAIT_CLASS with the
    probability of each class.
    """
    id_column = table.columns[0]
    columns = {}
    for trait, trait_rows in table.groupby("trait", sort=False):
        is_out_of_sample = ~trait_rows["role"].isin(IN_SAMPLE_ROLES) & trait_rows["score"].notna()
        rows = trait_rows[is_out_of_sample].set_index(id_column)
        outcome = outcomes[str(trait)]
        columns[trait] = rows["label" if outcome.kind == "categorical" else "score"]
        for class_index, class_name in enumerate(outcome.classes):
            class_probabilities = [probabilities[class_index] for probabilities in rows["probabilities"]]
            columns[f"{trait}_{class_name}"] = pd.Series(class_probabilities, rows.index, float)
    return pd.DataFrame(columns).reindex(pd.Index(table[id_column].unique(), name=id_column))


def mask_short_authors(table: pd.DataFrame, is_short: Array, min_words: int) -> None:
    """Clear, in place, the score and label of the rows whose author has fewer than `min_words` words."""
    if is_short.any():
        table.loc[is_short, ["score", "label", "note"]] = (np.nan, None, f"author has fewer than {min_words} words")


def log_excluded_authors(author_count: int, min_words: int) -> None:
    """Report how many authors `min_words` excluded, if any."""
    if author_count:
        logger.info(f"Left out {author_count} authors with fewer than {min_words} words.")


def _assign_roles(cases: Cases, model: CrossFittedModel) -> Array:
    """Return each case's role: one of `IN_SAMPLE_ROLES`, "test" if it has a document in the run's folds, or "new"."""
    roles = np.where(cases.sum_column(LeakageColumn.IS_IN_RUN) > 0, "test", "new").astype(object)
    is_in_sample = cases.sum_column(LeakageColumn.IS_IN_SAMPLE) > 0
    roles[cases.sum_column(LeakageColumn.MAY_BE_UNRECORDED) > 0] = UNCHECKED_ROLE
    roles[is_in_sample] = "train"
    if not model.kind.cross_fitted:
        roles[is_in_sample & (HOLDOUT_ROLES[get_case_folds(cases)] == "validation")] = "validation"
    return roles
