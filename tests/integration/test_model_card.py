"""An exported model's card, and the commands that take a model file."""

import pytest

from hyperpersona_dgl import Study
from tests.support.results import get_metric


@pytest.fixture
def metrics(ingested):
    """Train and export a model, and return its metrics."""
    metrics = ingested.train("N", model="linear")
    ingested.export("model", "ours.safetensors")
    return metrics


def test_info_shows_card_without_a_store(metrics):
    card = dict(Study("none.duckdb").summary(model_file="ours.safetensors"))
    assert card["outcome N"] == "binary, for each author"
    assert card["training authors"] == "100"
    assert card["held-out auc of N"].startswith(f"{get_metric(metrics, 'auc', 'linear', 'N').value:.3f} [")
    assert card["encoder"] == "google/bert_uncased_L-2_H-128_A-2"
    assert "Heydari" in card["citation"]


def test_explain_with_model_file_equals_its_run(ingested, metrics):
    expected = ingested.explain(text="I worry a lot.")["contribution"]
    contributions = Study("none.duckdb").explain(text="I worry a lot.", model_file="ours.safetensors")["contribution"]
    assert contributions.tolist() == pytest.approx(expected.tolist())
