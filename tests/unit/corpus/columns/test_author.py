"""Detection of the author column."""

import pytest

from tests.support.column_samples import EMAILS, FULL_NAMES, ROW_IDS
from tests.support.corpora import get_column, make_rows, read_sources
from tests.support.paths import SHARED_DATA_DIRECTORY


@pytest.mark.parametrize(
    "column",
    ["study_id", "Record ID", "response_id", "account", "client_no", "What is your Prolific ID?", "mturk_worker_id"],
)
def test_find_author_columns_accepts_repeated_ids_named_like_people(column):
    corpus = read_sources(make_rows(**{column: ["a1", "b2", "c3"]}))
    assert get_column(corpus, "author_id") == ["a1", "b2", "c3"] * 2


@pytest.mark.parametrize(
    ("row_count", "columns"),
    [
        pytest.param(2, {"id": ROW_IDS, "email": EMAILS}, id="unique emails"),
        pytest.param(3, {"id": ROW_IDS, "ip": ["192.0.2.1", "192.0.2.2"]}, id="shared computer"),
        pytest.param(6, {"record_id": ROW_IDS, "name": [*FULL_NAMES[:5], FULL_NAMES[0]]}, id="namesakes"),
    ],
)
def test_find_author_columns_prefers_id_to_pii(row_count, columns):
    assert get_column(read_sources(make_rows(row_count, **columns)), "author_id") == ROW_IDS[:row_count]


def test_find_author_columns_prefers_email_that_repeats_across_sources():
    corpus = read_sources(make_rows(2, id=ROW_IDS, email=EMAILS), make_rows(2, id=ROW_IDS[2:], email=EMAILS))
    assert corpus.documents["author_id"].nunique() == 2


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"therapist_email": EMAILS[:2], "Q3": ["lab@example.org"]}, id="other people's emails"),
        pytest.param({"RecipientEmail": ["*******"]}, id="masked email"),
        pytest.param({"phone": ["Acme", "Other make"]}, id="make of phone"),
    ],
)
def test_find_author_columns_ignores_contacts_that_name_no_author(columns):
    assert read_sources(make_rows(**columns)).documents["author_id"].is_unique


@pytest.mark.slow
@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.exists(), reason="needs the public corpora")
@pytest.mark.parametrize(
    ("file_name", "text_columns", "expected_author_count"),
    [
        ("depression.csv", ["Depword", "Deptext"], 500),
        ("empathy.csv", ["essay"], 372),
        ("worry.csv", ["text_long"], 840),
        ("blog-posts.csv", ["message"], 404),
    ],
)
def test_find_author_columns_in_public_corpora(file_name, text_columns, expected_author_count):
    corpus = read_sources(SHARED_DATA_DIRECTORY / file_name, text_column=text_columns)
    assert corpus.documents["author_id"].nunique() == expected_author_count
