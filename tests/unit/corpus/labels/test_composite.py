"""Worded answers become numbers, and items become a prorated sum with its Cronbach's alpha."""

import numpy as np
import pytest

from hyperpersona_dgl.exceptions import InputError, OptionError
from tests.support.corpora import get_label_values, get_metadata, has_note, make_rows, read_sources

ITEMS = {"q_1": [1, 2, 4, 5], "q_2": [2, 2, 5, 4], "q_3": [5, 3, 2, 2]}


@pytest.mark.parametrize("composite", ["calm=q_1,q_2,-q_3", "calm=q_*,-q_3", {"calm": ["Q1", "q_2", "-q_3"]}])
def test_score_composite_reverses_item(composite):
    corpus = read_sources(make_rows(4, **ITEMS), composite=composite, item_scale="1-5")
    assert get_label_values(corpus) == {"calm": [4, 7, 13, 13]}
    assert corpus.traits["calm"].scale == (3, 15)
    assert corpus.traits["calm"].composite_items == ("q_1", "q_2", "-q_3")
    assert get_metadata(corpus)[0] == {}


def test_score_composite_computes_alpha():
    corpus = read_sources(make_rows(4, **ITEMS), composite="calm=q_*,-q_3", item_scale="1-5")
    covariance = np.cov([ITEMS["q_1"], ITEMS["q_2"], np.negative(ITEMS["q_3"])])
    expected = 3 / 2 * (1 - covariance.trace() / covariance.sum())
    assert corpus.traits["calm"].alpha == pytest.approx(expected)
    assert has_note(corpus, f"Cronbach's alpha = {expected:.2f}")


def test_score_composite_notes_unreversed_item():
    assert has_note(read_sources(make_rows(4, **ITEMS), composite="calm=q_*"), "negatively with the rest of calm: q_3")


def test_score_composite_prorates_at_80_percent():
    rows = make_rows(3, q1=[1, 2, 2], q2=[1, 2, 2], q3=[1, 3, 2], q4=[1, 3, ""], q5=[1, -99, ""])
    assert get_label_values(read_sources(rows, composite="sum=q*", missing=-99)) == {"sum": [5, 12.5]}


def test_score_composite_reflects_stability():
    corpus = read_sources(make_rows(4, **ITEMS), composite="stability=q_*,-q_3", item_scale="1-5")
    assert get_label_values(corpus) == {"N": [14, 11, 5, 5]}


@pytest.mark.parametrize(
    ("items", "options", "error", "message"),
    [
        (ITEMS, {"composite": "calm=q_1,-q_3"}, OptionError, "item_scale="),
        (ITEMS, {"composite": "calm=q_1,q_9"}, OptionError, "q_9"),
        (ITEMS, {"composite": "q_1,q_2"}, OptionError, "not NAME=ITEMS"),
        (ITEMS, {"label": "calm=q_*"}, OptionError, "for their sum"),
        (ITEMS, {"composite": "calm=q_*", "item_scale": "0-4"}, InputError, 'outside item_scale="0-4"'),
        ({"q_1": [1, 2, 999], "q_2": [1]}, {"composite": "calm=q_*"}, InputError, "missing=999"),
        ({"q_1": ["Often"], "q_2": [1]}, {"composite": "calm=q_*"}, InputError, 'recode="Often=1"'),
        ({"q_1": ["Mild", "None"]}, {"composite": "calm=q_*", "recode": "Mild=1"}, InputError, 'recode="None=1"'),
    ],
)
def test_score_composite_rejects_invalid_input(items, options, error, message):
    with pytest.raises(error, match=message):
        read_sources(make_rows(4, **items), **options)


def test_find_label_columns_expands_pattern():
    assert get_label_values(read_sources(make_rows(4, **ITEMS), label="q_*")) == ITEMS


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["None", "a  BIT", "Very"], {"recode": {"none": 1, "A bit": 2, "very": 5}}),
        (["Not at all (1)", "(2)", "Very much (5)"], {}),
        (["1 - Not at all", "2", "5 = Very much"], {}),
        (["1. Never", "(2) Rarely", "5 (Always)"], {}),
        ([5, "4.0", 1], {"recode": ["5=1", "4=2", "1=5"]}),
    ],
)
def test_parse_label_column_numbers_answers(cells, options):
    assert get_label_values(read_sources(make_rows(3, mood=cells), label="mood", **options)) == {"mood": [1, 2, 5]}


@pytest.mark.parametrize("cells", [["Agree", "Disagree", "Unsure"], ["1 - 2 times", "3 - 4 times", "never"]])
def test_parse_label_column_suggests_recode_for_classes(cells):
    corpus = read_sources(make_rows(3, mood=cells), label="mood")
    assert corpus.traits["mood"].kind == "categorical"
    assert has_note(corpus, "recode=")


def test_parse_label_column_rejects_partly_recoded_answers():
    with pytest.raises(InputError, match=r'mood is "Often".*recode='):
        read_sources(make_rows(2, mood=["Never", "Often"]), label="mood", recode="Never=0")
