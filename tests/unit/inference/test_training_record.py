import pandas as pd
import pytest

from hyperpersona_dgl.core.digests import build_record_arrays
from hyperpersona_dgl.inference.leakage import HAS_AUTHOR_ID_COLUMN
from hyperpersona_dgl.inference.training_record import TrainingRecord
from hyperpersona_dgl.model.cross_fitted import UNSEEN_FOLD
from tests.support.near_duplicates import PROMPT, insert_word, make_random_texts

TEXTS = [
    "We painted the old fence green before the rain came back.",
    "My neighbour sold her bicycle and now walks to the station.",
]
NEW_TEXT = "Nothing in this sentence was ever part of the training data."
RECORD = TrainingRecord(build_record_arrays(["1", "2"], TEXTS, [0, 1], "salt"))


def check_leakage(author_ids, texts, member_folds=(0, 1), **columns):
    return RECORD.check_leakage(pd.DataFrame({"author_id": author_ids, "text": texts, **columns}), member_folds)


def test_check_leakage_selects_fold_by_id_or_text():
    leakage = check_leakage(["2.0", "other", "new"], [NEW_TEXT, TEXTS[0].upper(), NEW_TEXT])
    assert leakage.folds.tolist() == [1, 0, UNSEEN_FOLD]
    assert leakage.is_training_author.tolist() == [True, True, False]
    assert not leakage.is_in_sample.any()


def test_check_leakage_marks_author_in_two_folds_as_in_sample():
    assert check_leakage(["new", "new"], TEXTS).is_in_sample.all()


def test_check_leakage_marks_fold_without_member_as_in_sample():
    assert check_leakage(["1", "2"], TEXTS, member_folds=[0]).is_in_sample.tolist() == [False, True]


def test_check_leakage_flags_id_that_may_be_row_number():
    leakage = check_leakage(["1"], [NEW_TEXT], **{HAS_AUTHOR_ID_COLUMN: False})
    assert leakage.folds.tolist() == [UNSEEN_FOLD]
    assert leakage.has_ambiguous_id.all()


@pytest.mark.parametrize("word_count", [5, 12, 200])
def test_check_leakage_recognizes_near_duplicates_but_not_shared_prompt(word_count):
    texts = make_random_texts(60, word_count)
    folds = [index % 2 for index in range(30)]
    record = TrainingRecord.from_documents(list(map(str, range(30))), [PROMPT + text for text in texts[:30]], folds)
    documents = pd.DataFrame({"text": [PROMPT + insert_word(text) for text in texts]})
    leakage = record.check_leakage(documents.assign(author_id=[f"new{index}" for index in range(60)]), (0, 1))
    assert leakage.is_training_author.tolist() == [True] * 30 + [False] * 30
    assert leakage.folds[:30].tolist() == folds
