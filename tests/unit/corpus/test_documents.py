"""The ids of a table's documents, and its rows without text."""

import pytest

from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.options.reading import ReadOptions
from tests.support.corpora import get_column, has_note, read_sources

CSV_WITH_EMPTY_TEXTS = "id,text,cNEU\na,words,y\nb, ,n\nc,,maybe\n"


def test_extract_documents_uses_unique_authors_as_ids():
    corpus = read_sources("participant,text\np1,a\np2,b\n")
    assert get_column(corpus, "doc_id") == get_column(corpus, "author_id") == ["p1", "p2"]


def test_extract_documents_generates_ids_for_repeated_authors():
    corpus = read_sources("Participant ID,text\np1,a\np1,a\n,b\n")
    doc_ids = get_column(corpus, "doc_id")
    assert len(set(doc_ids)) == 3
    assert get_column(corpus, "author_id") == ["p1", "p1", doc_ids[2]]


def test_extract_documents_keeps_stand_in_author_distinct_from_named_author():
    assert get_column(read_sources("id,participant,text\n1,2,a\n2,,b\n"), "author_id") == ["2", "of 2"]


@pytest.mark.parametrize("content", ["id,text\n1,a\n1,b\n", ",text\n0,a\n1,b\n"], ids=["repeated id", "row index"])
def test_extract_documents_generates_same_ids_despite_unusable_id_column(content):
    expected = get_column(read_sources("text\na\nb\n"), "doc_id")
    assert get_column(read_sources(content, no_author_column=True), "doc_id") == expected


def test_extract_documents_generates_distinct_ids_for_different_tables():
    first_ids = get_column(read_sources("text\na\nb\n"), "doc_id")
    second_ids = get_column(read_sources("text\na\nc\n"), "doc_id")
    assert set(first_ids).isdisjoint(second_ids)


def test_extract_documents_skips_rows_without_text():
    assert has_note(read_sources(CSV_WITH_EMPTY_TEXTS), "skipped 2 rows with no text (line 3, 4)")


def test_extract_documents_for_scoring_keeps_rows_without_text():
    corpus = read_sources(CSV_WITH_EMPTY_TEXTS, scoring=True)
    assert get_column(corpus, "text") == ["words", "", ""]
    assert corpus.labels.empty


def test_extract_documents_for_scoring_keeps_empty_list_items():
    corpus = read_corpus([["", "a", None]], ReadOptions(), for_scoring=True)
    assert get_column(corpus, "text") == ["", "a", ""]
