"""Tables without a header, and headers that resemble data."""

from pathlib import Path

import pandas as pd
import pytest

from hyperpersona_dgl.exceptions import InputError, OptionError
from tests.support.corpora import TEXTS, get_column, get_label_values, read_sources, write_file

HEADERLESS_TABLES = {
    "numbers and codes": [[text, index % 3, f"k{index}z"] for index, text in enumerate(TEXTS)],
    "classes": [[text, ("joy", "fear")[index % 2]] for index, text in enumerate(TEXTS)],
    "only texts": [[text] for text in TEXTS],
    "short first text": [["Fine", 2, "2021-03-01"], *([text, 4, "2021-03-02"] for text in TEXTS)],
}


@pytest.mark.parametrize("text_column", [None, "1"])
@pytest.mark.parametrize("name", HEADERLESS_TABLES)
def test_check_header_rejects_row_of_data(name, text_column):
    with pytest.raises(InputError, match="no_header=True"):
        read_sources(HEADERLESS_TABLES[name], text_column=text_column)


@pytest.mark.parametrize("name", HEADERLESS_TABLES)
def test_no_header_keeps_every_row(name):
    rows = HEADERLESS_TABLES[name]
    assert get_column(read_sources(rows, no_header=True), "text") == [row[0] for row in rows]


def test_no_header_numbers_the_columns_of_a_workbook():
    pd.DataFrame(enumerate(TEXTS)).to_excel("study.xlsx", header=False, index=False)
    corpus = read_sources(Path("study.xlsx"), no_header=True, label="mood=1")
    assert get_label_values(corpus) == {"mood": [0, 1, 2, 3, 4, 5]}


def test_no_header_reads_each_line_of_a_text_file():
    assert get_column(read_sources(write_file("\n".join(TEXTS), "lines.txt"), no_header=True), "text") == TEXTS


def test_no_header_is_rejected_for_json():
    with pytest.raises(OptionError, match="names its own columns"):
        read_sources(write_file([{"text": TEXTS[0]}], "study.jsonl"), no_header=True)


@pytest.mark.parametrize(
    ("header", "other_cells"),
    [
        (["Please describe your week in a few words.", "Rest matters to me in the evening"], ["Agree", "Disagree"]),
        (["What happened to you today?", "Town"], ["Ulm", "Graz"]),
        (["0", "1"], [4, 5]),
        (["Diary", "2021"], [4, 5]),
    ],
)
def test_check_header_accepts_questions_and_numbers_as_names(header, other_cells):
    rows = [header, *([text, other_cells[index % 2]] for index, text in enumerate(TEXTS))]
    assert get_column(read_sources(rows), "text") == TEXTS


def test_check_header_accepts_sentence_that_an_option_names():
    rows = [["Please describe your week."], *([text] for text in TEXTS)]
    assert get_column(read_sources(rows, text_column="please describe"), "text") == TEXTS
