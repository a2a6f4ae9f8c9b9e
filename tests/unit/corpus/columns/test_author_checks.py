"""Checks of the authors that were detected, and of the columns that name them."""

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import get_column, get_metadata, has_note, make_rows, read_sources


@pytest.mark.parametrize("authors", [["lab7"], ["0"] * 12 + [f"p{number}" for number in range(12)]])
def test_describe_dominant_author_stops_reading_until_confirmed(authors):
    rows = make_rows(24, account=authors)
    with pytest.raises(InputError, match=r'of 24 rows have the same account.*author_column="account"'):
        read_sources(rows)
    assert len(read_sources(rows, author_column="account").documents) == 24


def test_describe_dominant_author_accepts_one_file_for_each_author():
    corpus = read_sources(make_rows(12, participant=["p1"]), make_rows(12, participant=["p2"]))
    assert set(get_column(corpus, "author_id")) == {"p1", "p2"}


def test_constant_account_does_not_hide_another_id():
    with pytest.raises(InputError, match='author_column="sid"'):
        read_sources(make_rows(accountCode=["lab7"], sid=[5101, 5102, 5103]))


def test_find_person_column_prefers_column_that_varies():
    corpus = read_sources(make_rows(user=["lab7"], worker_id=["w1", "w2"]))
    assert set(get_column(corpus, "author_id")) == {"w1", "w2"}


def test_read_author_ids_replaces_first_names_beside_full_names():
    corpus = read_sources(make_rows(author=["Ann Lee", "Bo", "Cy Park"]))
    assert all(author_id.startswith("anon-") for author_id in get_column(corpus, "author_id"))


def test_read_author_ids_names_the_ids_that_are_not_digests():
    corpus = read_sources(make_rows(author=["Ann Lee", "p02", "Cy Park"]))
    assert has_note(corpus, "except for p02, stored as written")


def test_select_covariates_omits_names_that_follow_the_author():
    corpus = read_sources(
        make_rows(user_id=["u1", "u2"], by=["Ann Lee", "Bo"], arm=["Low Dose", "High Dose", "No Dose"])
    )
    assert list(get_metadata(corpus)[0]) == ["arm"]
