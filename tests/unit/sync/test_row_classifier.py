"""The action for an incoming row, under each conflict policy."""

import pandas as pd
import pytest

from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.sync.edit_matcher import match_edited_rows
from hyperpersona_dgl.sync.responses import iter_incoming_tables
from hyperpersona_dgl.sync.row_classifier import RowAction, classify_rows
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy
from hyperpersona_dgl.sync.row_index import RowIndex
from hyperpersona_dgl.sync.row_matcher import match_unchanged_rows

TEXT = "We painted the hall on Monday and then argued about the color until it was dark."
EDITED_TEXT = TEXT.replace("dark", "late")
EXISTING_ROW = {"id": "p1", "Q1": TEXT, "neuroticism": 1}


def build_rows(record):
    text_column = "Q1" if "Q1" in record else "Q2"
    corpus = read_corpus([pd.DataFrame([record])], ReadOptions(text_column=text_column))
    (rows,) = iter_incoming_tables(corpus.documents, corpus.labels)
    return rows


@pytest.mark.parametrize(
    ("record", "policy_options", "expected"),
    [
        (EXISTING_ROW, {}, RowAction.UPDATE_ROW),
        (EXISTING_ROW, {"keep_both": True}, RowAction.UPDATE_ROW),
        ({"id": "p2", "Q1": "Something else."}, {}, RowAction.ADD_ROW),
        ({"id": "p1", "Q1": EDITED_TEXT}, {}, RowAction.REJECT_REUSED_ID),
        ({"id": "p1", "Q1": EDITED_TEXT}, {"keep_both": True}, RowAction.ADD_WAVE),
        ({"id": "p1", "Q1": EDITED_TEXT}, {"replace": True}, RowAction.UPDATE_ROW),
        ({"Q1": EDITED_TEXT}, {}, RowAction.REJECT_EDITED_TEXT),
        ({"id": "p1", "Q2": "Fine.", "neuroticism": 1}, {}, RowAction.UPDATE_ROW),
        ({"id": "p1", "Q2": "Fine.", "neuroticism": 5}, {}, RowAction.REJECT_OTHER_OCCASION),
        ({"id": "p1", "Q2": "Fine.", "neuroticism": 5}, {"keep_both": True}, RowAction.ADD_WAVE),
    ],
)
def test_classify_rows_returns_action(record, policy_options, expected):
    index = RowIndex(build_rows(EXISTING_ROW), read_texts=lambda doc_ids: {})
    rows = build_rows(record)
    index.refresh([rows[0].answers[0].question])
    matches = match_unchanged_rows(rows, {}, index, ConflictPolicy(has_named_questions=True, **policy_options))
    edited_rows = matches.select_unmatched(rows)
    match_edited_rows(matches, edited_rows)
    assert [row.action for row in classify_rows(rows, matches, edited_rows)] == [expected]
