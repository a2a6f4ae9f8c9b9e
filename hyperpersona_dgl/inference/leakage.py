"""The result of the leakage check: which members of a model may score each document."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.model.cross_fitted import UNSEEN_FOLD
from hyperpersona_dgl.utils.arrays import Array

# An optional input column. Where it is false, the author_id may be a row number, and does not identify a person.
HAS_AUTHOR_ID_COLUMN = "has_author_id"
OTHER_AUTHOR_ID_COLUMN = "other_author_id"  # optional too: the raw form of a pseudonym, or the reverse


class LeakageColumn(StrEnum):
    """The columns that `LeakageCheck.annotate` adds, so that the result follows documents into `Cases`."""

    FOLD = "fold"
    IS_TRAINING_AUTHOR = "is_training_author"
    IS_IN_SAMPLE = "is_in_sample"
    HAS_AMBIGUOUS_ID = "has_ambiguous_id"
    IS_UNCHECKED = "is_unchecked"
    MAY_BE_UNRECORDED = "may_be_unrecorded"
    IS_IN_RUN = "is_in_run"


@dataclass(frozen=True)
class LeakageCheck:
    """What a model has learned about the author of each document. All arrays have the shape [documents].

    Attributes
    ----------
    folds : ndarray of int
        The test fold of the member that may score the document, or `UNSEEN_FOLD` if all members may.
    is_training_author : ndarray of bool
        Whether any member learned from the author.
    is_in_sample : ndarray of bool
        Whether every member learned from the author, so that no held-out score exists.
    has_ambiguous_id : ndarray of bool
        Whether the only link to the training data is an id that may be a row number, and was therefore ignored.
    may_be_unrecorded : ndarray of bool
        Whether the author is unknown to a record that lacks some training authors, and so may be one of those.
    has_record : bool
        Whether the model has a training record. Without one nothing was checked, and no flag is set.
    """

    folds: Array
    is_training_author: Array
    is_in_sample: Array
    has_ambiguous_id: Array
    may_be_unrecorded: Array
    has_record: bool = True

    @classmethod
    def create_unseen(cls, document_count: int, *, has_record: bool = True) -> LeakageCheck:
        """Return the result for documents that have no link to the training data."""
        return cls(
            folds=np.full(document_count, UNSEEN_FOLD),
            is_training_author=np.zeros(document_count, bool),
            is_in_sample=np.zeros(document_count, bool),
            has_ambiguous_id=np.zeros(document_count, bool),
            may_be_unrecorded=np.zeros(document_count, bool),
            has_record=has_record,
        )

    def annotate(self, documents: pd.DataFrame, run_doc_ids: Iterable[str] = ()) -> pd.DataFrame:
        """Return the checked documents with every `LeakageColumn`. `run_doc_ids` are those in the run's folds."""
        columns = {
            LeakageColumn.FOLD.value: self.folds,
            LeakageColumn.IS_TRAINING_AUTHOR.value: self.is_training_author,
            LeakageColumn.IS_IN_SAMPLE.value: self.is_in_sample,
            LeakageColumn.HAS_AMBIGUOUS_ID.value: self.has_ambiguous_id,
            LeakageColumn.IS_UNCHECKED.value: not self.has_record,
            LeakageColumn.MAY_BE_UNRECORDED.value: self.may_be_unrecorded,
            LeakageColumn.IS_IN_RUN.value: documents["doc_id"].isin(run_doc_ids),
        }
        return documents.assign(**columns)


def add_other_author_ids(documents: pd.DataFrame, id_forms: IdForms) -> pd.DataFrame:
    """Return `documents` with `OTHER_AUTHOR_ID_COLUMN`, which repeats an id that has no other known form."""
    other_ids = {author_id: id_forms.list_forms(author_id)[-1] for author_id in documents["author_id"].unique()}
    return documents.assign(**{OTHER_AUTHOR_ID_COLUMN: documents["author_id"].map(other_ids)})
