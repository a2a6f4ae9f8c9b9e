"""Previews, tests and spam are dropped from survey exports only."""

from tests.support.corpora import get_column, make_rows, read_sources

STATUSES = [0, 8, "Spam", 1, 4, "IP Address"]


def test_drop_survey_previews_in_qualtrics_export():
    rows = make_rows(ResponseId=[f"R_{index}" for index in range(6)], Status=STATUSES, Finished=[1])
    assert get_column(read_sources(rows), "doc_id") == ["R_0", "R_4", "R_5"]


def test_drop_survey_previews_keeps_rows_of_other_table():
    assert len(read_sources(make_rows(status=STATUSES)).documents) == 6
