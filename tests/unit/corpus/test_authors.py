"""The author id of each row: missing authors, alternative spellings and pseudonyms."""

import pytest

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from tests.support.column_samples import EMAILS, ROW_IDS
from tests.support.corpora import SALT, TEXTS, get_column, get_label_values, make_rows, read_sources


@pytest.mark.parametrize("column", ["author", "id"])
@pytest.mark.parametrize("missing_author", ["NA", "[deleted]", "", "Anonymous", "${e://Field/PID}", "#N/A"])
def test_read_author_ids_does_not_merge_missing_authors(column, missing_author):
    corpus = read_sources(make_rows(4, **{column: ["p1", missing_author, missing_author, "p2"]}))
    assert corpus.documents["author_id"].is_unique
    assert get_column(corpus, "author_given") == [True, False, False, True]


def test_read_author_ids_merges_spellings_in_one_source():
    corpus = read_sources(make_rows(participant=["p01", "P01", " p01", "1", "1.0", "01"]))
    assert get_column(corpus, "author_id") == ["p01", "p01", "p01", "1", "1", "01"]


def test_read_author_ids_merges_spellings_across_sources():
    first_wave = [["id", "text"], ["p01", TEXTS[0]]]
    second_wave = [["id", "text"], ["P01", TEXTS[1]]]
    corpus = read_sources(first_wave, second_wave, labels="id,cNEU\nP01,y\n")
    assert get_column(corpus, "author_id") == get_column(corpus, "row_id") == ["p01", "p01"]
    assert get_column(corpus, "source") == [0, 1]
    assert get_label_values(corpus) == {"N": [1, 1]}


@pytest.mark.parametrize(
    ("columns", "options", "first_author"),
    [
        ({"Q7": EMAILS}, {}, EMAILS[0]),
        ({"email": EMAILS, "ResponseId": ROW_IDS}, {}, EMAILS[0]),
        ({"user": EMAILS}, {}, EMAILS[0]),
        ({"id": EMAILS}, {}, EMAILS[0]),
        ({"contact": EMAILS}, {"author_column": "contact"}, EMAILS[0]),
        ({"phone": ["202-555-0101", "202-555-0102", "(202) 555 0101"]}, {}, "2025550101"),
        ({"last_name": ["Lee", "Moss", "Lee"], "first_name": ["Ann"]}, {}, "Ann Lee"),
        ({"author": ["Ann Lee", "Di Moss", "ann lee"]}, {}, "Ann Lee"),
        ({"ip": ["192.0.2.1", "192.0.2.2", "192.0.2.1"]}, {}, "192.0.2.1"),
    ],
)
def test_read_author_ids_replaces_pii_with_salted_pseudonym(columns, options, first_author):
    corpus = read_sources(make_rows(3, **columns), **options)
    author_ids = get_column(corpus, "author_id")
    assert author_ids[0] == author_ids[2] == make_pseudonym(first_author, SALT) != author_ids[1]
    assert make_pseudonym(first_author, "another salt") != author_ids[0]
    assert first_author.lower() not in corpus.documents.to_csv().lower()


def test_read_author_ids_pseudonym_joins_label_file():
    corpus = read_sources(make_rows(2, email=EMAILS), labels="email,cNEU\nBO@example.org,y\n")
    assert get_label_values(corpus) == {"N": [1]}


def test_read_author_ids_keeps_identifier_that_is_already_stored():
    rows = make_rows(2, email=EMAILS)
    stored_documents = read_sources(rows, keep_column="email").documents
    assert stored_documents["author_id"].tolist() == EMAILS[:2]
    assert get_column(read_sources(rows, stored=stored_documents), "author_id") == EMAILS[:2]
