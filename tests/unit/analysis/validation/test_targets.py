import pytest

from hyperpersona_dgl.analysis.validation.targets import pair_measures, parse_reliabilities
from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.exceptions import OptionError

OUTCOMES = Outcomes(
    (Outcome("phq", "continuous"), Outcome("stress", "binary"), Outcome("topic", "categorical", ("home", "work")))
)


@pytest.mark.parametrize(
    ("measures", "selection", "expected"),
    [
        (["depression", "anxiety"], "stress,phq", [("depression", "stress"), ("anxiety", "phq")]),
        (["depression", "anxiety"], "PHQ", [("depression", "phq"), ("anxiety", "phq")]),
        (["depression"], "all", [("depression", "phq"), ("depression", "stress")]),
        (["depression", "Stress"], None, [("depression", None), ("Stress", "stress")]),
    ],
)
def test_pair_measures_follows_selection(measures, selection, expected):
    pairs = pair_measures(measures, selection, OUTCOMES)
    assert [(measure, label and label.name) for measure, label in pairs] == expected


def test_pair_measures_rejects_categorical_label():
    with pytest.raises(OptionError, match="topic has classes"):
        pair_measures(["depression"], "topic", OUTCOMES)


def test_parse_reliabilities_accepts_mapping():
    assert parse_reliabilities({"phq": 0.89}, ["phq"]) == {"phq": 0.89}


@pytest.mark.parametrize("value", ["phq=0", "phq=89", "phq=high", "0.89", "phq="])
def test_parse_reliabilities_rejects_invalid_value(value):
    with pytest.raises(OptionError, match="above 0 and at most 1"):
        parse_reliabilities(value, ["phq"])
