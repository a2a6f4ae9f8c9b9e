"""Ingesting a table again after its rows, ids, authors, columns or texts have changed."""

from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.surveys import (
    SHORT_ANSWERS,
    assert_ingest_rejected,
    ingest_tables,
    make_survey,
    parametrize_text_length,
    read_stored_answers,
    replace_cells,
)

pytestmark = pytest.mark.usefixtures("empty_store")

TWO_ROWS_PER_PERSON = [f"p{index // 2}" for index in range(12)]


@parametrize_text_length
def test_ingest_with_new_author_column_moves_texts(short):
    table = make_survey(short=short).drop(columns="participant").assign(id=TWO_ROWS_PER_PERSON)
    ingest_tables(table, no_author_column=True)
    assert ingest_tables(table, author_column="id") == {"already_stored": 12, "moved": 12}
    stored_rows = read_stored_answers()[["author_id", "text"]].values.tolist()
    assert sorted(stored_rows) == sorted(table[["id", "text"]].values.tolist())
    assert Study().delete(author="p0")["documents"].item() == 2


@parametrize_text_length
def test_ingest_tracks_table_that_gains_a_repeated_participant_and_then_ids(short):
    table = make_survey(short=short)
    ingest_tables(table)
    second_row = replace_cells(table[:1], 0, text="Something else entirely.")
    table = pd.concat([table, second_row], ignore_index=True)
    assert ingest_tables(table) == {"new": 1, "already_stored": 12}
    with duckdb.connect(Study().path) as connection:
        connection.execute("create table notes as select doc_id, text from documents")

    table["response_id"] = [f"R_{index}" for index in range(13)]
    assert ingest_tables(table, id_column="response_id") == {"already_stored": 13, "updated": 13}
    assert read_stored_answers().loc[table["response_id"], "text"].tolist() == table["text"].tolist()
    assert len(Study().sql("from notes join documents using (doc_id, text) join labels using (doc_id)")) == 13
    assert ingest_tables(table.drop(columns="response_id")) == {"already_stored": 13}


@parametrize_text_length
def test_ingest_tracks_table_without_ids_that_is_sorted_extended_and_given_ids(short):
    table = make_survey(short=short)
    anonymous_table = table.drop(columns="participant")
    ingest_tables(anonymous_table[:9])
    assert ingest_tables(anonymous_table.sort_values("text")) == {"new": 3, "already_stored": 9}
    assert ingest_tables(table) == {"already_stored": 12, "moved": 12, "updated": 12}
    stored_rows = read_stored_answers()[["author_id", "text", "value"]].values.tolist()
    assert stored_rows == table.drop(columns="age").values.tolist()


def test_ingest_stores_short_answer_again_from_another_list():
    ingest_tables(["Fine.", "a"])
    assert ingest_tables(["Fine.", "b"]) == {"new": 2}


def test_ingest_stores_short_answers_again_from_other_participants():
    ingest_tables(make_survey(short=True))
    other_sample = make_survey(short=True, participant=[f"q{index}" for index in range(12)], age=50)
    assert ingest_tables(other_sample) == {"new": 12}


def test_ingest_distinguishes_large_samples_of_one_word_answers():
    first_sample = pd.Series(SHORT_ANSWERS).sample(200, replace=True, random_state=0).tolist()
    second_sample = pd.Series(SHORT_ANSWERS).sample(200, replace=True, random_state=1).tolist()
    ingest_tables(first_sample)
    assert ingest_tables([*sorted(first_sample), "new"]) == {"new": 1, "already_stored": 200}
    assert ingest_tables(second_sample) == {"new": 200}


@pytest.mark.parametrize("id_columns", [["participant"], []], ids=["ids", "no ids"])
@pytest.mark.parametrize("later_questions", [["Q3", "Q4"], ["Q4"]])
def test_ingest_joins_later_question_to_stored_rows(id_columns, later_questions):
    table = make_survey(Q4=SHORT_ANSWERS).rename(columns={"text": "Q3"})
    table = table[[*id_columns, "Q3", "Q4", "age", "neuroticism"]]
    ingest_tables(table, text_column="Q3")
    assert ingest_tables(table.drop(columns="neuroticism"), text_column=later_questions)["new"] == 12
    relabeled_table = replace_cells(table, 0, neuroticism=5)
    assert "new" not in ingest_tables(relabeled_table, text_column="Q3")
    assert "new" not in ingest_tables(relabeled_table, text_column=["Q3", "Q4"])

    answers = read_stored_answers()
    rows = answers.pivot(index="row_id", columns="question", values=["text", "value"])
    assert sorted(rows["text"].values.tolist()) == sorted(table[["Q3", "Q4"]].values.tolist())
    assert rows["value"]["Q3"].equals(rows["value"]["Q4"])
    assert rows["value"].notna().all(axis=None)
    assert all(meta.keys() == {"age", "question"} for meta in answers["meta"])


def test_ingest_joins_question_from_separate_file_by_id():
    ingest_tables(make_survey().rename(columns={"text": "Q3"}), text_column="Q3")
    ingest_tables(make_survey(short=True)[["participant", "text"]].rename(columns={"text": "Q4"}), text_column="Q4")
    assert read_stored_answers().groupby("row_id")["value"].count().tolist() == [2] * 12


@pytest.mark.parametrize("columns", [["text"], ["text", "age", "neuroticism"], ["participant", "text"]])
@pytest.mark.parametrize("edit", ["typo", "rewritten", "short"])
def test_ingest_edited_row_without_id_requires_replace(columns, edit):
    table = make_survey(short=edit == "short", participant=TWO_ROWS_PER_PERSON)[columns]
    ingest_tables(table)
    table = replace_cells(table, 4, text=f"Ah, {table['text'][4]}" if edit == "typo" else "Never mind.")
    assert "replace=True" in assert_ingest_rejected(table)
    assert ingest_tables(table, replace=True) == {"new": 1, "mended": 1, "already_stored": 11}
    assert sorted(read_stored_answers()["text"]) == sorted(table["text"])


@parametrize_text_length
def test_ingest_table_without_ids_edited_throughout_requires_replace(short):
    table = make_survey(short=short).drop(columns="participant")
    ingest_tables(table)
    table.loc[2:, "text"] = table["text"].str.upper() if short else "Well, " + table["text"]
    assert "10 rows may be another version" in assert_ingest_rejected(table)
    assert ingest_tables(table, replace=True) == {"new": 10, "mended": 10, "already_stored": 2}


def test_ingest_ignores_line_endings_and_whitespace():
    table = make_survey().drop(columns="participant")
    ingest_tables(table.assign(text=table["text"].str.replace(". ", ".\n")))
    resaved_table = table.assign(text=table["text"].str.replace(". ", ".\r\n") + " \ufeff")
    assert ingest_tables(resaved_table) == {"already_stored": 12}


@pytest.mark.parametrize("option", ["replace", "keep_both"])
@pytest.mark.parametrize("layout", ["ids", "no ids", "two questions"])
def test_ingest_correction_by_doc_id_keeps_author_and_columns(option, layout):
    table = make_survey(participant=TWO_ROWS_PER_PERSON, wave=1, Q4=SHORT_ANSWERS)
    if layout != "no ids":
        table["id"] = [f"d{index}" for index in range(12)]
    ingest_tables(table, text_column=["text", "Q4"] if layout == "two questions" else "text")
    original = read_stored_answers().iloc[1]
    correction = pd.DataFrame({"doc_id": [original.name], "text": ["A corrected answer."]})
    assert "1 id already in use with another text" in assert_ingest_rejected(correction)

    ingest_tables(correction, **{option: True})
    (corrected,) = read_stored_answers().query("text == 'A corrected answer.'").itertuples()
    assert corrected.author_id == original["author_id"]
    assert corrected.meta["age"] == original["meta"]["age"]
    assert corrected.question == original["question"]
    is_same_occasion = option == "replace"
    assert (corrected.row_id == original["row_id"]) == is_same_occasion
    assert ("wave" in corrected.meta) == is_same_occasion


def test_ingest_matches_rows_stored_without_question_or_origin():
    table = make_survey(participant=["x"] * 3 + list("abcdefghi"))
    ingest_tables(table[:6])
    with duckdb.connect(Study().path) as connection:  # as rows of format 0001 are
        connection.execute("update _documents set question = null, origin = null")
    assert ingest_tables(table[6:]) == {"new": 6}
    assert ingest_tables(table) == {"already_stored": 12}
    assert read_stored_answers()["question"].tolist() == ["text"] * 12


@pytest.mark.parametrize(("first_spelling", "second_spelling"), [("p01", "P01"), ("1", "1.0"), ("1.0", "1")])
def test_ingest_merges_spellings_of_one_author(first_spelling, second_spelling):
    ingest_tables(make_survey(2, participant=[first_spelling, "p02"]))
    assert ingest_tables(make_survey(2, participant=[second_spelling, "p02"])) == {"already_stored": 2}
    ingest_tables(make_survey(3, seed=1, participant=[second_spelling, first_spelling, "P02"], id=["a", "b", "c"]))
    assert read_stored_answers()["author_id"].value_counts().to_dict() == {first_spelling: 3, "p02": 2}


def test_ingest_does_not_merge_authors_with_missing_id():
    make_survey(participant=["NA"] * 5 + list("abcdefg")).to_csv("survey.csv", index=False)
    ingest_tables(Path("survey.csv"))
    assert read_stored_answers()["author_id"].nunique() == 12


def test_ingest_adopts_one_changed_id_but_requires_replace_for_all():
    ingest_tables(make_survey())
    counts = ingest_tables(replace_cells(make_survey(), 3, participant="p3"))
    assert counts == {"already_stored": 12, "moved": 1, "updated": 1}
    new_ids = [f"x{index:02}" for index in range(12)]
    assert "under other ids" in assert_ingest_rejected(make_survey(participant=new_ids))
    ingest_tables(make_survey(participant=new_ids), replace=True)
    answers = read_stored_answers()
    assert answers["author_id"].tolist() == answers.index.tolist() == new_ids


def test_ingest_wide_table_updates_changed_cell_and_keeps_omitted_column():
    item_columns = [f"item{index}" for index in range(5_000)]
    table = pd.DataFrame("1", index=range(3), columns=item_columns).join(make_survey(3))
    ingest_tables(table)
    changed_table = replace_cells(table, 1, item7="2").drop(columns="item8")
    assert ingest_tables(changed_table) == {"already_stored": 3, "updated": 1}
    stored_cells = [(meta["item7"], meta["item8"]) for meta in read_stored_answers()["meta"]]
    assert stored_cells == [("1", "1"), ("2", "1"), ("1", "1")]


def test_ingest_drops_stale_predictions_and_marks_run_out_of_date(hp):
    table = make_survey(40, id=[f"d{index}" for index in range(40)])
    ingest_tables(table)
    study = Study()
    study.train(model="linear")

    ingest_tables(replace_cells(table[:1], 0, id="later", text="One more text by the first author."))
    ingest_tables(replace_cells(table, 1, text="Edited."), replace=True)
    ingest_tables(replace_cells(table, 2, participant="p03")[2:])
    assert set(study.sql("from author_predictions")["author_id"]) == set(table["participant"][4:])
    assert set(study.sql("from predictions")["doc_id"]) <= set(table["id"]) - {"d1", "d2", "d3"}
    assert len(study.predict(stored=True, by_author=True)) == 39

    replace_cells(table, 5, neuroticism=3.5)[5:].to_csv("survey.csv", index=False)
    assert "Run 1 is out of date: labels of N have changed" in hp("ingest", "survey.csv").stderr
    study.train(model="linear")
    summary = dict(study.summary())
    assert "OUT OF DATE" in summary["run 1"]
    assert "OUT OF DATE" not in summary["run 2"]
