"""After `delete` or `--replace`, the store's files hold nothing of what was removed, and it does not come back."""

from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.services import ingest
from hyperpersona_dgl.storage import features
from hyperpersona_dgl.storage.store import Store
from tests.support.near_duplicates import PROMPT, insert_word, make_random_texts
from tests.support.stores import read_all_file_bytes
from tests.support.surveys import ingest_tables, make_survey, read_stored_answers, replace_cells

pytestmark = pytest.mark.usefixtures("empty_store")

EMAILS = [f"person{index}@example.org" for index in range(12)]
SECRET = "My neighbor Zebulon Quixote keeps eleven ferrets in his garden shed."


def execute_sql(statements):
    with duckdb.connect(Study().path) as connection:
        connection.execute(statements)


def count_rows(table_name):
    return len(Study().sql(f"from {table_name}"))


@pytest.mark.parametrize("is_stored_raw", [True, False])
def test_ingest_excludes_withdrawn_author_under_other_form_of_id(is_stored_raw):
    raw_options = {"keep_column": "participant"}
    first_options, later_options = (raw_options, {}) if is_stored_raw else ({}, raw_options)
    ingest_tables(make_survey(participant=EMAILS), **first_options)
    Study().delete(author=EMAILS[3])
    table = replace_cells(make_survey(participant=EMAILS), 3, text="Other words.")
    assert ingest_tables(table, **later_options) == {"already_stored": 11, "left_out": 1}
    assert ingest_tables(table, readmit=EMAILS[3], **later_options) == {"new": 1, "already_stored": 11}


@pytest.mark.parametrize("has_ids", [True, False])
def test_ingest_excludes_near_duplicate_of_withdrawn_text(has_ids):
    texts = [PROMPT + text for text in make_random_texts(13, 25)]
    table = make_survey(text=texts[:12])
    later_table = make_survey(2, participant=["new1", "new2"], text=[insert_word(texts[3]), texts[12]], age=[50, 51])
    if not has_ids:
        table, later_table = table.drop(columns="participant"), later_table.drop(columns="participant")
    ingest_tables(table)
    doc_id = read_stored_answers().query("text == @texts[3]").index.item()
    Study().delete(**{"author" if has_ids else "doc": doc_id})
    assert ingest_tables(later_table) == {"new": 1, "left_out": 1}
    assert ingest_tables(later_table, readmit="all") == {"new": 1, "already_stored": 1}


def test_delete_names_stored_near_duplicate(hp):
    ingest_tables(make_survey(3, text=[SECRET, insert_word(SECRET), "Nothing much."]))
    assert "and stay: p01." in hp("delete", "--author", "p00", "-y").stderr


def test_delete_keeps_author_whose_id_differs_in_letter_case(hp):
    table = make_survey(4, id=list("abcd"), participant=["aB3x", "other", "p2", "p3"])
    ingest_tables(table)
    execute_sql(
        "update _documents set author_id = 'Ab3X' where doc_id = 'b';"  # as format 0001 could store it
        "create table consent as select author_id from documents"
    )
    table = replace_cells(table, 1, participant="Ab3X")
    assert ingest_tables(table) == {"already_stored": 4}
    assert "Give the exact id" in hp.capture_error("delete", "--author", "ab3x", "-y")
    assert Study().delete(author="aB3x")["documents"].item() == 1
    assert sorted(Study().sql("from consent")["author_id"]) == ["Ab3X", "p2", "p3"]
    assert ingest_tables(table) == {"already_stored": 3, "left_out": 1}
    assert "Give the exact id" in hp.capture_error("delete", "--author", "aB3x", "-y")


def test_delete_removes_class_code_and_topics_of_one_person():
    table = make_survey(job=["nurse", "clerk", "cook"] * 4, themes=["work;home", "home"] * 6)
    table = replace_cells(table, 3, job="falconer", themes="home;falconry")
    options = {"label": {"job": "job"}, "multi_label": "themes"}
    ingest_tables(table, **options)
    execute_sql("insert into _samples values (1, 'p03', 'random'), (1, 'p04', 'random')")
    with Store(Study().path).open(write=True) as session:
        features.save_definition(session, features.FeatureDefinition("topics", "topics", {}))
    Study().delete(author="p03")
    assert b"falcon" not in read_all_file_bytes()
    assert (count_rows("_feature_sources"), count_rows("_samples")) == (0, 1)
    jobs = Study().sql("select category from categories order by doc_id")["category"]
    assert jobs.tolist() == table["job"].drop(3).tolist()
    assert ingest_tables(table.drop(3), **options) == {"already_stored": 11}


def test_delete_removes_user_rows_by_any_key():
    table = replace_cells(make_survey(nr=range(1, 13), participant=EMAILS, Q4="fine"), 3, text=SECRET)
    ingest_tables(table, id_column="nr", text_column=["text", "Q4"])
    execute_sql(
        """create table by_row as select distinct row_id from answers;
        create table by_source_id as select range as nr from range(1, 13);
        create table by_email as select format('PERSON{}@example.org', range) as contact from range(12);
        create table by_other_case as select lower(doc_id) as doc_id from answers where question = 'Q4';
        create table by_text as select text from documents where doc_id like '%text';
        create table codebook as select range as id, range as rating from range(1, 6)"""
    )
    Study().delete(author=EMAILS[3])
    for table_name in ("by_row", "by_source_id", "by_email", "by_other_case", "by_text"):
        assert count_rows(table_name) == 11, table_name
    assert count_rows("codebook") == 5
    assert not any(trace in read_all_file_bytes() for trace in (b"Zebulon", b"PERSON3@"))


def test_replace_leaves_no_trace_of_redacted_text(hp):
    table = replace_cells(make_survey(later=make_random_texts(12, 9)), 3, text=SECRET)
    ingest_tables(table, text_column="text")
    ingest_tables(table, text_column="later", keep_both=True)
    execute_sql("create table notes as select doc_id, text from documents")
    Study().similar(doc="p03")
    Study().train(model="linear")
    assert b"Zebulon" in read_all_file_bytes()

    redacted_text = SECRET.replace("Zebulon Quixote", "[name]")
    replace_cells(table, 3, text=redacted_text).to_csv("redacted.csv", index=False)
    stderr = hp("ingest", "redacted.csv", "--text-column", "text", "--replace").stderr
    assert "Runs trained on the replaced text: 1" in stderr
    assert b"Zebulon" not in read_all_file_bytes()
    assert not Path("hyperpersona.duckdb.index").exists()
    assert Study().sql("select text from notes where doc_id = 'p03'")["text"].item() == redacted_text


def test_ingest_finishes_rewrite_of_interrupted_replace(monkeypatch):
    ingest_tables(replace_cells(make_survey(comment="none"), 3, text=SECRET, comment="Ask Quixote"))
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "apply_erasure", lambda *_: pytest.fail("interrupted"))
        with pytest.raises(pytest.fail.Exception):
            Study().ingest(make_survey(comment="none"), replace=True)
    assert ingest_tables(make_survey(comment="none")) == {"already_stored": 12}
    assert b"Quixote" not in read_all_file_bytes()


def test_delete_names_copies_that_hold_the_person(hp):
    ingest_tables(make_survey(4))
    Study().reencode("copy.duckdb", layers=1)
    Study("copy.duckdb").reencode("second.duckdb", layers=2)
    stderr = hp("delete", "--author", "p01", "-y").stderr
    assert stderr.count("still holds the text") == 2
    assert all(name in stderr for name in ("copy.duckdb", "second.duckdb"))
    Path("second.duckdb").rename("moved.duckdb")
    stderr = hp("delete", "--author", "p01", "-y", "--store", "copy.duckdb").stderr
    assert "still holds the text" not in stderr
    assert "If it was moved" in stderr


def test_predict_recognizes_training_author_under_other_form_of_id():
    ingest_tables(make_survey(participant=EMAILS), keep_column="participant")
    Study().train(model="linear")
    later_table = pd.DataFrame({"participant": EMAILS, "text": SECRET})
    scores = Study().predict(later_table)["score"].round(6)
    folds = Study().sql("select doc_id, fold from folds").set_index("doc_id")["fold"][EMAILS].to_numpy()
    assert scores.groupby(folds).nunique().tolist() == [1] * 5
    assert scores.nunique() == 5
