"""A column is identified by its name, question, prefix or number."""

import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError, OptionError
from tests.support.corpora import TEXTS, get_column, get_label_values, read_sources

ROWS_WITH_QUESTIONS = [
    ["id", "Q10", "Q11", "mood score"],
    ["ID", "What went well today?", "What went badly?", "Mood"],
    [1, TEXTS[0], TEXTS[1], 3],
    [2, TEXTS[1], TEXTS[2], 4],
]


@pytest.mark.parametrize("name", ["q10", "What went well today?", "what went w", "What went we...", 2])
def test_resolve_column_by_name_question_prefix_or_number(name):
    assert get_column(read_sources(ROWS_WITH_QUESTIONS, text_column=name), "text") == TEXTS[:2]


def test_resolve_column_by_number_for_label():
    corpus = read_sources(ROWS_WITH_QUESTIONS, text_column=3.0, label="mood=4")
    assert get_label_values(corpus) == {"mood": [3, 4]}


@pytest.mark.parametrize(("name", "message"), [("What went", "2 columns start with"), ("Q1", 'no column "Q1"')])
def test_require_column_rejects_ambiguous_or_absent_name(name, message):
    with pytest.raises(OptionError, match=message):
        read_sources(ROWS_WITH_QUESTIONS, text_column=name)


def test_resolve_column_by_number_rejects_numeric_text_column():
    with pytest.raises(HyperPersonaError, match="holds bare numbers"):
        read_sources(ROWS_WITH_QUESTIONS, text_column=4)
