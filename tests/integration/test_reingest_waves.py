"""Ingesting a study's later waves, and resuming an interrupted ingest."""

import shutil
from dataclasses import replace

import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.services import ingest as ingest_service
from tests.support.surveys import (
    assert_ingest_rejected,
    ingest_tables,
    make_survey,
    parametrize_text_length,
    read_stored_answers,
    replace_cells,
)

pytestmark = pytest.mark.usefixtures("empty_store")

TWO_QUESTIONS = {"text_column": ["text", "Q4"]}


def test_ingest_waves_in_adjacent_columns_require_keep_both():
    table = make_survey(later=make_survey(seed=1)["text"], n_later=[1, 2, 3] + [5] * 9)
    second_wave_options = {"text_column": "later", "label": {"N": "n_later"}}
    ingest_tables(table, text_column="text")
    assert "keep_both=True" in assert_ingest_rejected(table, **second_wave_options)
    assert ingest_tables(table, keep_both=True, **second_wave_options) == {"new": 12}
    answers = read_stored_answers()
    assert answers["row_id"].nunique() == 24
    assert answers.loc[table["participant"], "value"].tolist() == table["neuroticism"].tolist()


@parametrize_text_length
@pytest.mark.parametrize("in_one_command", [False, True])
def test_ingest_second_wave_adds_one_row_for_all_its_answers(short, in_one_command):
    first_wave = make_survey(seed=0, short=short, Q4="none")
    second_wave = make_survey(seed=3, short=short, Q4="none")
    if short:
        second_wave.loc[0, "text"] = first_wave["text"][0]
    ingest_tables(first_wave[:1] if in_one_command else first_wave, **TWO_QUESTIONS)
    sources = [first_wave, second_wave] if in_one_command else [second_wave]
    assert "keep_both=True" in assert_ingest_rejected(*sources, **TWO_QUESTIONS)

    ingest_tables(*sources, keep_both=True, **TWO_QUESTIONS)
    rows = read_stored_answers().groupby("row_id").agg({"author_id": "first", "text": len, "value": "mean"})
    assert rows["text"].tolist() == [2] * 24
    assert rows["author_id"].nunique() == 12
    assert rows["value"].tolist()[::2] == first_wave["neuroticism"].tolist()
    assert rows["value"].tolist()[1::2] == second_wave["neuroticism"].tolist()
    assert ingest_tables(first_wave, **TWO_QUESTIONS) == {"already_stored": 24}
    assert ingest_tables(second_wave, **TWO_QUESTIONS) == {"already_stored": 24}


def test_ingest_replacing_in_second_wave_leaves_first_wave():
    first_wave = make_survey()
    second_wave = make_survey(seed=1)
    ingest_tables(first_wave)
    ingest_tables(second_wave[:-1], keep_both=True)
    second_wave = replace_cells(second_wave, 2, text="Edited.")
    assert "several waves" in assert_ingest_rejected(second_wave[2:3], replace=True)
    assert ingest_tables(second_wave, replace=True) == {"new": 2, "mended": 1, "already_stored": 10}
    assert sorted(read_stored_answers()["text"]) == sorted([*first_wave["text"], *second_wave["text"]])


@pytest.mark.parametrize("id_column", ["participant", "id"])
def test_ingest_label_file_does_not_overwrite_another_wave(id_column):
    first_wave = make_survey(seed=1, wave=1).rename(columns={"participant": id_column})
    second_wave = make_survey(seed=2, wave=2).rename(columns={"participant": id_column})
    second_texts = second_wave.drop(columns="neuroticism")
    second_labels = second_wave[[id_column, "neuroticism"]]
    ingest_tables(first_wave)
    ingest_tables(second_texts, keep_both=True)
    assert "several waves" in assert_ingest_rejected(labels=second_labels)

    ingest_tables(labels=second_wave[[id_column, "wave", "neuroticism"]][:6])
    ingest_tables(second_texts[6:], labels=second_labels[6:])
    labels = read_stored_answers()["value"].tolist()
    assert labels[::2] == first_wave["neuroticism"].tolist()
    assert labels[1::2] == second_wave["neuroticism"].tolist()

    ingest_tables(labels=first_wave[[id_column, "age"]].rename(columns={"age": "iq"}), label="iq")
    assert read_stored_answers("iq")["value"].count() == 24


@pytest.mark.parametrize("option", ["keep_both", "replace"])
@pytest.mark.parametrize("stored_count", [1, 4])
def test_ingest_after_interruption_gives_same_store(monkeypatch, option, stored_count):
    options = TWO_QUESTIONS | {option: True}
    second_wave = make_survey(4, short=True, seed=1, Q4="none")
    ingest_tables(make_survey(4, short=True, Q4="none"), **options)
    uninterrupted_study = Study(shutil.copy(Study().path, "uninterrupted.duckdb"))
    uninterrupted_study.ingest(second_wave, **options)
    encode_and_store = ingest_service._encode_and_store

    def store_first_documents(store, plan, *arguments):
        encode_and_store(store, replace(plan, new_documents=plan.new_documents[:stored_count]), *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ingest_service, "_encode_and_store", store_first_documents)
        Study().ingest(second_wave, **options)
    ingest_tables(second_wave, **options)

    query = (
        "select doc_id, row_id, text, value from answers join documents using (doc_id) natural join labels order by 1"
    )
    assert Study().sql(query).equals(uninterrupted_study.sql(query))
