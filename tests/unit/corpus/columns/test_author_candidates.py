"""Columns that could name the authors, about which the user must decide."""

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import make_rows, read_sources

CANDIDATE_COLUMNS = {
    "id": [1, 2, 3],
    "sid": ["x", "y"],
    "code": ["AB12", "CD34", "EF56"],
    "token": ["9f8e7d", "1a2b3c", "4d5e6f", "7a8b9c"],
    "Q1": ["AB12", "CD34", "EF56", "GH78"],
    "vpn": [1, 2, 3, 4],
    "nr": [1, 2, 3, 4],
    "kennung": ["001", "002", "003", "004"],
    "diarist": ["ann", "bo", "cy", "di"],
}

parametrize_candidate = pytest.mark.parametrize("column", CANDIDATE_COLUMNS)


def make_candidate_rows(column):
    """Return 12 rows in which each value of `column` has a constant label."""
    values = CANDIDATE_COLUMNS[column]
    return make_rows(12, **{column: values}, openness=[1.5, 2.5, 3.5, 4.5][: len(values)])


@parametrize_candidate
def test_find_author_candidates_stops_reading_and_names_both_options(column):
    with pytest.raises(InputError, match=f'author_column="{column}", .* no_author_column=True'):
        read_sources(make_candidate_rows(column))


@parametrize_candidate
def test_find_author_candidates_does_not_stop_scoring(column):
    assert len(read_sources(make_candidate_rows(column), scoring=True).documents) == 12


@parametrize_candidate
def test_find_author_candidates_is_resolved_by_author_column(column):
    corpus = read_sources(make_candidate_rows(column), author_column=column)
    assert corpus.documents["author_id"].nunique() == len(CANDIDATE_COLUMNS[column])


@parametrize_candidate
def test_find_author_candidates_is_resolved_by_no_author_column(column):
    assert read_sources(make_candidate_rows(column), no_author_column=True).documents["author_id"].is_unique


def test_find_author_candidates_reports_study_id_with_few_large_groups():
    with pytest.raises(InputError, match="study_id has 2 different values in 60 rows"):
        read_sources(make_rows(60, study_id=[1, 2]))


def test_find_author_candidates_reports_a_few_repeated_first_names():
    with pytest.raises(InputError, match="name has 2 different values"):
        read_sources(make_rows(name=["ann", "bo"]))
