"""Rows of questions or labels below the column names are skipped, and responses are not."""

import pandas as pd
import pytest

from tests.support.corpora import TEXTS, get_column, has_note, read_sources, write_file

EXPORTS = {
    "German Qualtrics": [
        ["StartDate", "Progress", "ResponseId", "Q1"],
        ["Startdatum", "Fortschritt", "Antwort-ID", "Beschreiben Sie Ihren gestrigen Tag."],
        ['{"ImportId":"startDate"}', '{"ImportId":"progress"}', '{"ImportId":"_recordId"}', '{"ImportId":"QID1"}'],
        ["2021-03-01 09:00:00", 100, "R_1", TEXTS[0]],
        ["2021-03-01 09:10:00", 100, "R_2", TEXTS[1]],
    ],
    "Japanese": [["id", "age", "when", "Q1"], ["回答番号", "年齢", "日付", "昨日のことを書いてください"]]
    + [[f"R_{n}", 30 + n, "2021/3/1", text] for n, text in enumerate((TEXTS[0], TEXTS[1]), 1)],
    "one question": [["id", "Q1"], ["Kennung", "Wie war Ihr Tag gestern?"], ["R_1", TEXTS[0]], ["R_2", TEXTS[1]]],
    "variable labels": [
        ["id", "Q1", "age"],
        ["Participant number", "Describe your day", "Age in years"],
        ["R_1", TEXTS[0], 30],
        ["R_2", TEXTS[1], 41],
    ],
    "lower case": [
        ["id", "Q1", "age"],
        ["identifiant", "décrivez votre journée", "âge"],
        ["R_1", TEXTS[0], 30],
        ["R_2", TEXTS[1], 41],
    ],
    "ticked boxes": [
        ["respondent_id", "collector_id", "date_created", "date_modified", "Q1", "Pets", ""],
        ["", "", "", "", "Open-Ended Response", "Cats", "Dogs"],
        ["R_1", 5, "2021-03-01", "2021-03-01", TEXTS[0], "Cats", ""],
        ["R_2", 5, "2021-03-01", "2021-03-02", TEXTS[1], "Cats", "Dogs"],
    ],
    "parts of questions": [
        ["Respondent ID", "Collector ID", "Start Date", "Q1", "How often do you", "", "", "", "", ""],
        ["", "", "", "Open-Ended Response", "walk to work", "cook at home", "read", "swim", "sing", "Other"],
        ["R_1", 5, "03/01/2021 09:00:00 AM", TEXTS[0], 1, 2, 3, 4, 5, 1],
        ["R_2", 5, "03/01/2021 09:10:00 AM", TEXTS[1], 2, 2, 1, 4, 3, 1],
    ],
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("title", [[], [["Spring survey"], []]])
def test_drop_extra_headers_in_file_and_dataframe(export, title):
    rows = EXPORTS[export]
    for source in (title + rows, pd.read_csv(write_file(rows, "plain.csv"))):
        corpus = read_sources(source, text_column="Q1")
        assert get_column(corpus, "doc_id") == ["R_1", "R_2"]
        assert get_column(corpus, "text") == TEXTS[:2]
        assert has_note(corpus, "of extra headers")


def test_drop_extra_headers_in_concatenated_exports():
    rows = EXPORTS["German Qualtrics"]
    assert get_column(read_sources(rows[:4] + rows[:3] + rows[4:]), "text") == [TEXTS[0], TEXTS[1]]


@pytest.mark.parametrize(
    "first_row",
    [
        ["pilot", TEXTS[0], 30, 4],
        ["p0", TEXTS[0], "twenty", "unsure"],
        ["p0", "Why do you ask?", "Prefer not to say", ""],
        ["", TEXTS[0], "", ""],
        ["p0", "Fine", "", ""],
        ["p0", "text", 30, 4],
    ],
)
def test_drop_extra_headers_keeps_unusual_first_response(first_row):
    rows = [["id", "text", "age", "mood"], first_row, *([f"p{n}", text, 30 + n, n] for n, text in enumerate(TEXTS, 1))]
    assert len(read_sources(rows).documents) == 7
