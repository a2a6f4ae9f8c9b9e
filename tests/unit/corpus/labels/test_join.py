"""A label file is joined to documents by id and occasion."""

import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError, InputError
from tests.support.corpora import TEXTS, get_column, get_label_values, has_note, make_rows, read_sources


@pytest.fixture
def user_documents():
    return read_sources(make_rows(3, id="abc", user="uuv")).documents


@pytest.fixture
def wave_documents():
    return read_sources(make_rows(4, participant="aabb", wave=[1, 2])).documents


def test_join_labels_empty_cell_keeps_existing_value():
    corpus = read_sources(make_rows(2, id="ab", cNEU="yn"), labels="id,cNEU\na,\nb,y\n")
    assert get_label_values(corpus) == {"N": [1, 1]}


def test_join_labels_adds_covariates_without_labels(user_documents):
    corpus = read_sources(stored=user_documents, labels="user,gender,email\nu,f,u@example.org\nv,-99,\n", missing=-99)
    assert corpus.covariates[["doc_id", "meta"]].to_numpy().tolist() == [
        ["a", '{"gender": "f"}'],
        ["b", '{"gender": "f"}'],
        ["c", '{"gender": ""}'],
    ]


def test_join_labels_rejects_file_with_only_ids(user_documents):
    with pytest.raises(HyperPersonaError, match="no other column to add"):
        read_sources(stored=user_documents, labels="user\nu\n")


def test_join_labels_matches_wave(wave_documents):
    corpus = read_sources(stored=wave_documents, labels="participant,Wave,cNEU\na,2.0,3\nb,2,4\nc,2,5\n")
    doc_ids = wave_documents["doc_id"]
    assert corpus.labels[["doc_id", "value"]].to_numpy().tolist() == [[doc_ids[1], 3], [doc_ids[3], 4]]
    assert has_note(corpus, "by participant and Wave")


def test_join_labels_rejects_absent_wave(wave_documents):
    with pytest.raises(InputError, match="no text is of wave 3"):
        read_sources(stored=wave_documents, labels="participant,wave,cNEU\na,3,3\n")


def test_read_corpus_gives_answers_the_row_id_for_joining():
    documents = read_sources([["id", "Q1", "Q2"], ["a", *TEXTS[:2]]], text_column=["Q1", "Q2"]).documents
    assert documents[["doc_id", "row_id", "question", "author_given", "id_given"]].to_numpy().tolist() == [
        ["a:Q1", "a", "Q1", False, True],
        ["a:Q2", "a", "Q2", False, True],
    ]


def test_read_corpus_marks_generated_id():
    assert get_column(read_sources(make_rows(1, user=[""])), "id_given") == [False]
