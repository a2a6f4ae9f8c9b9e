"""The options `label` and `scale` select and reverse label columns."""

import pytest

from hyperpersona_dgl.corpus.types import TraitSchema
from hyperpersona_dgl.exceptions import OptionError
from tests.support.corpora import get_label_values, make_rows, read_sources

STABILITY_NAMES = ["my_stability", "EmotStab", "peer_emotional_stabilty"]
SCALED_ROWS = make_rows(2, PHQ9=[0, 1], emotional_stability=[2, 6], age=[20, 60])


@pytest.mark.parametrize("name", STABILITY_NAMES)
def test_find_label_columns_rejects_stability_as_neuroticism(name):
    with pytest.raises(OptionError, match=f'label="stability={name}"'):
        read_sources(make_rows(2, **{name: [2, 7]}), label=f"N={name}")


@pytest.mark.parametrize("name", STABILITY_NAMES)
def test_find_label_columns_reverses_stability(name):
    corpus = read_sources(make_rows(2, **{name: [2, 7]}), label=f"stability={name}", scale="1-7")
    assert get_label_values(corpus) == {"N": [6, 1]}


@pytest.mark.parametrize("name", STABILITY_NAMES)
def test_find_label_columns_accepts_reversed_stability(name):
    corpus = read_sources(make_rows(2, **{f"{name}_reversed": [2, 7]}), label=f"N={name}_reversed")
    assert get_label_values(corpus) == {"N": [2, 7]}


def test_parse_scale_options_applies_default_and_named_scales():
    traits = read_sources(SCALED_ROWS, label=["phq=PHQ9", "age"], scale=["1-7", "phq=0-27"]).traits
    assert traits == {
        "N": TraitSchema("continuous", (1, 7), "reflected"),
        "age": TraitSchema("continuous"),
        "phq": TraitSchema("continuous", (0, 27)),
    }


def test_read_labels_negates_stability_without_scale():
    assert read_sources(SCALED_ROWS).traits["N"].reversal == "negated"


def test_validate_label_names_rejects_unknown_name():
    with pytest.raises(OptionError, match='scale= names "phq"'):
        read_sources(make_rows(mood=[3]), label="mood", scale="phq=0-27")
