from dataclasses import replace

import numpy as np
import pytest

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS
from hyperpersona_dgl.model.pretrained import cards, texts
from hyperpersona_dgl.model.pretrained.library import load_library
from hyperpersona_dgl.model.pretrained.weights import load_pretrained

LONG_TEXT = "This sentence has enough words to belong to one author."
SHORT_TEXTS = [f"I had {count} cups today" for count in range(12)]


@pytest.fixture
def example_digests(tmp_path, monkeypatch):
    texts.write_digests(
        tmp_path / texts.DIGESTS_FILE_NAME, [LONG_TEXT, "Thanks!", "今天天气很好我们一起去公园散步吧", *SHORT_TEXTS]
    )
    monkeypatch.setattr(texts, "PRETRAINED_DIRECTORY", tmp_path)
    monkeypatch.setattr(texts, "_load_digests", texts._load_digests.__wrapped__)


@pytest.mark.usefixtures("example_digests")
def test_find_pretraining_texts_ignores_chance_matches():
    queries = [
        LONG_TEXT.upper() + "!!",
        "thanks",
        SHORT_TEXTS[0],
        LONG_TEXT + " Or two.",
        "今天天气很好，我们一起去公园散步吧",
    ]
    assert texts.find_pretraining_texts(queries).tolist() == [True, False, False, False, True]
    assert not texts.contains_pretraining_texts(["Thanks"] * 50)
    assert not texts.contains_pretraining_texts([])


@pytest.mark.usefixtures("example_digests")
def test_find_pretraining_texts_marks_short_texts_in_bulk():
    assert texts.find_pretraining_texts([*SHORT_TEXTS, "Thanks", "No"]).tolist() == [True] * 13 + [False]


def test_load_pretrained_requires_same_vectors():
    default_spec = NAMED_ENCODERS["default"]
    assert load_pretrained(replace(default_spec, language="de")).name == "default"
    assert load_pretrained(replace(default_spec, layers="9-12")) is None
    assert load_pretrained(NAMED_ENCODERS["paper"]) is None


@pytest.mark.parametrize("encoder_name", cards.read_validation()["encoder"].unique())
def test_shipped_files_are_consistent(encoder_name):
    library = load_library(encoder_name)
    assert library.calibration.names == list(cards.read_measure_definitions())
    assert library.calibration.weights.shape[1] == len(library.pretrained.output_names) + 384
    assert 0.6 < np.mean(library.pretrained.arrays["mask.logits"] >= 0) < 0.9
    assert (texts.PRETRAINED_DIRECTORY / f"{encoder_name}.safetensors").stat().st_size <= 3_000_000


def test_build_measure_cards_lists_only_validated_measures():
    table = cards.build_measure_cards()
    assert table.columns.tolist()[:6] == [
        "measure",
        "description",
        "language",
        "validity",
        "validated_on",
        "trained_on",
    ]
    assert table["measure"].tolist() == cards.list_shipped_measures("en")
    assert (table["validity"] >= np.where(table["metric"] == "auc", 0.7, 0.3)).all()
    assert table.notna().all(axis=None)


def test_build_result_cards_includes_failures():
    results = cards.build_result_cards(["arousal"])
    assert not results[results["validated_on"].str.startswith("EmoBank")]["passes"].item()
