"""Deleting removes all of a participant's data and nothing else, and later ingests do not restore it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import HyperPersonaError, Study
from tests.support.column_samples import EMAILS
from tests.support.corpora import make_rows, write_file
from tests.support.surveys import (
    SHORT_ANSWERS,
    ingest_tables,
    make_survey,
    parametrize_text_length,
    read_stored_answers,
    replace_cells,
)

pytestmark = pytest.mark.usefixtures("empty_store")

SECRETS = [f"My secret number {index}" for index in range(12)]
KILLED_EXPORT_SCRIPT = """
import os, signal
from pathlib import Path
import openpyxl
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage.store import Store

with open_output_path(Store("hyperpersona.duckdb"), Path("elsewhere/out.xlsx"), [".xlsx"], False):
    Path(openpyxl.worksheet._writer.create_temporary_file()).write_text("their words")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def execute_sql(statements):
    with duckdb.connect(Study().path) as connection:
        connection.execute(statements)


def fetch_sorted_rows(query):
    with Study().rows(query) as (_, rows):
        return sorted(rows, key=str)


def read_all_file_bytes():
    """Return the concatenated contents of every file under the working directory."""
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.fixture
def study():
    """Return a store of the authors 1, 2 and 3, with two documents each: a and b, c and d, e and f."""
    ingest_tables(make_survey(6, participant=[1, 1, 2, 2, 3, 3], id=list("abcdef")))
    return Study()


def test_delete_removes_author_from_user_tables_in_any_spelling(hp, study):
    execute_sql(
        """create table codes ("DOC_ID" varchar); insert into codes values ('a'), ('c'), (null);
        create schema mine; create table mine."my ""notes" (doc_id varchar, "Author_Id" double);
        insert into mine."my ""notes" values (null, 1), ('b', null), (null, 2), (null, null)"""
    )
    assert "Removed 1 row from your table codes." in hp("delete", "--author", "1.0", "-y").stderr
    assert fetch_sorted_rows("from codes") == [("c",), (None,)]
    assert fetch_sorted_rows('from mine."my ""notes"') == [(None, 2), (None, None)]


def test_delete_removes_author_row_only_with_last_document(study):
    execute_sql("create table consent as select distinct author_id, true as agreed from documents")
    study.delete("a")
    assert len(fetch_sorted_rows("from consent")) == 3
    study.delete("b")
    assert fetch_sorted_rows("select author_id from consent") == [("2",), ("3",)]


def test_delete_handles_generated_columns_and_foreign_keys(study):
    execute_sql(
        """create table people (author_id varchar primary key, age int, months int as (age * 12),
            recruited_by varchar references people (author_id));
        insert into people values ('1', 20, null); insert into people values ('2', 30, '1');
        insert into people values ('3', 40, '2');
        create table forms (form int primary key, who varchar references people (author_id));
        insert into forms values (10, '1'), (20, '2'), (30, null);
        create table answers_of (form int not null references forms (form), item varchar);
        insert into answers_of values (10, 'a secret'), (20, 'kept');
        create view adults as select author_id from people where months > 300"""
    )
    study.delete(author=1)
    assert fetch_sorted_rows("from people") == [("2", 30, 360, None), ("3", 40, 480, "2")]
    assert fetch_sorted_rows("from forms") == [(20, "2"), (30, None)]
    assert fetch_sorted_rows("from answers_of") == [(20, "kept")]
    assert len(fetch_sorted_rows("from adults")) == 2
    assert b"a secret" not in read_all_file_bytes()
    with pytest.raises(duckdb.ConstraintException):
        execute_sql("insert into forms values (40, 'nobody')")


@parametrize_text_length
def test_ingest_excludes_withdrawn_author_until_readmitted(hp, short):
    table = replace_cells(make_survey(short=short), 3, participant="Quentin-17")
    ingest_tables(table)
    Study().delete(author="quentin-17")
    assert b"uentin-17" not in read_all_file_bytes()

    replace_cells(table, 3, participant="QUENTIN-17", text="Other words.").to_csv("master.csv", index=False)
    assert "--readmit QUENTIN-17" in hp("ingest", "master.csv").stderr
    assert len(read_stored_answers()) == 11
    assert ingest_tables(table.rename(columns={"participant": "id"})) == {"already_stored": 11, "left_out": 1}
    assert ingest_tables(table.drop(columns="participant")) == {"already_stored": 11, "left_out": 1}

    assert "no row given has that id" in hp.capture_error("ingest", "master.csv", "--readmit", "nobody")
    assert ingest_tables(table, readmit="Quentin-17") == {"new": 1, "already_stored": 11}
    assert ingest_tables(table) == {"already_stored": 12}


@parametrize_text_length
def test_ingest_excludes_deleted_row_of_table_without_ids(short):
    table = make_survey(short=short).drop(columns="participant")
    ingest_tables(table[:10])
    (deleted_id,) = (doc_id for doc_id, meta in read_stored_answers()["meta"].items() if meta["age"] == "22")
    Study().delete(deleted_id)
    assert ingest_tables(table[:10]) == {"already_stored": 9, "left_out": 1}

    extended_table = pd.concat([table[:10].sort_values("text"), replace_cells(table[10:], 11, text=SHORT_ANSWERS[0])])
    assert ingest_tables(extended_table) == {"new": 2, "already_stored": 9, "left_out": 1}
    assert "22" not in [meta["age"] for meta in read_stored_answers()["meta"]]
    assert ingest_tables(extended_table, readmit="all")["new"] == 1


def test_ingest_excludes_deleted_answer_but_not_its_author():
    table = make_survey(Q4=SECRETS)
    ingest_tables(table, text_column="text")
    ingest_tables(table, text_column="Q4")
    Study().delete("p02:Q4")
    assert ingest_tables(table, text_column=["text", "Q4"]) == {"already_stored": 23, "left_out": 1}
    ingest_tables(table, text_column="text")
    assert SECRETS[2].encode() not in read_all_file_bytes()
    assert ingest_tables(replace_cells(table, 2, Q4="Nothing to tell"), text_column="Q4")["new"] == 1


@pytest.mark.parametrize("in_one_file", [False, True])
def test_ingest_accepts_deleted_short_answer_in_later_wave(in_one_file):
    first_wave = make_survey(seed=1, wave=1, Q4="fine")
    second_wave = make_survey(seed=2, wave=2, Q4="fine")
    options = {"text_column": ["text", "Q4"], "keep_both": not in_one_file}
    ingest_tables(first_wave, **options)
    Study().delete("p02:Q4")
    later_table = pd.concat([second_wave, first_wave]) if in_one_file else second_wave
    assert ingest_tables(later_table, **options)["new"] == 24
    assert ingest_tables(first_wave, **options) == {"already_stored": 23, "left_out": 1}


def test_ingest_excludes_deleted_answer_from_row_that_gains_id():
    table = make_survey(Q4="fine")
    ingest_tables(table.drop(columns="participant"), text_column=["text", "Q4"])
    Study().delete(read_stored_answers().query("question == 'Q4'").index[0])
    assert ingest_tables(table, text_column=["text", "Q4"])["left_out"] == 1
    assert len(read_stored_answers()) == 23


def test_delete_removes_text_from_meta_of_another_wave():
    table = make_survey(later=SECRETS)
    ingest_tables(table, text_column="text")
    ingest_tables(table, text_column="later", keep_both=True)
    Study().delete(read_stored_answers().query(f"text == '{SECRETS[2]}'").index.item())
    assert SECRETS[2].encode() not in read_all_file_bytes()
    assert read_stored_answers()["meta"]["p02"] == {"age": "22"}


def test_delete_accepts_author_whose_documents_are_already_deleted(hp):
    table = make_survey(40, id=[f"d{index}" for index in range(40)])
    ingest_tables(table)
    Study().train(model="tfidf")
    assert hp.read_rows("delete", "d1", "d2", "-y")["trained_on_them"].item() == "1"
    assert "OUT OF DATE" in dict(Study().summary())["run 1"]
    ingest_tables(replace_cells(table[1:2], 1, id="later", text="A text that no run has seen."))
    for author_id in ("p01", "p02"):
        stderr = hp("delete", "--author", author_id, "-y").stderr
        assert "Runs trained on the deleted text: 1" in stderr
        assert "words are stored in run 1" in stderr
    assert 'no author "p99"' in hp.capture_error("delete", "--author", "p99", "-y")


def test_delete_finds_pseudonymized_author_by_email(hp):
    path = write_file(make_rows(email=EMAILS))
    hp("ingest", path)
    assert hp.read_rows("ingest", path)["new"].tolist() == [0]
    documents = hp.read_rows("sql", "select author_id, meta from documents")
    assert documents["author_id"].nunique() == 2
    assert "@" not in documents.to_csv()
    hp("delete", "--author", "ANN@example.org", "--yes")
    assert len(hp.read_rows("sql", "select doc_id from documents")) == 2


@pytest.mark.parametrize("next_command", ["delete", "export"])
def test_next_command_removes_temporary_files_of_killed_export(study, next_command):
    Path("elsewhere").mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED_EXPORT_SCRIPT], check=False).returncode == -signal.SIGKILL
    assert b"their words" in read_all_file_bytes()
    live_process_temp_path = Path(f".another.{os.getppid()}.draft.csv")
    live_process_temp_path.touch()
    if next_command == "delete":
        study.delete("a")
    else:
        study.export("vectors", "vectors.parquet")
    assert list(Path().rglob(".*")) == [live_process_temp_path]


def test_delete_preserves_user_files_named_like_the_store(study):
    suffixes = ("new", "new.wal", "new.tmp/a", "tmp/a", "index/.a", "index/a")
    paths = [Path(f"hyperpersona.duckdb.{suffix}") for suffix in suffixes]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    study.similar(doc="a")
    study.delete("a")
    ingest_tables(make_survey(2, seed=1))
    assert [path.read_text() for path in paths] == ["mine"] * len(paths)
    assert not list(Path().rglob("*.npz"))


def test_ingest_names_user_table_whose_foreign_key_blocks_new_ids():
    table = make_survey().drop(columns="participant")
    ingest_tables(table)
    execute_sql(
        "create table coded (doc_id varchar primary key); insert into coded select doc_id from documents;"
        "create table codes (doc_id varchar references coded (doc_id)); insert into codes from coded"
    )
    with pytest.raises(HyperPersonaError, match="your table coded"):
        ingest_tables(table.assign(id=range(12)))
    assert len(fetch_sorted_rows("from coded join documents using (doc_id)")) == 12
