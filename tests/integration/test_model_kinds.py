"""The behavior that every kind of model shares, and the default model's network and prior."""

import json
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import HyperPersonaError, Study
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.model import kinds
from hyperpersona_dgl.model.interface import Member
from tests.support.factories import create_study, make_synthetic_corpus
from tests.support.models import NEW_TEXTS, get_default_model
from tests.support.paths import PROJECT_ROOT, SAMPLE_PATH
from tests.support.results import get_metric

DICTIONARY = pd.DataFrame(
    {"term": ["terrif*", "panic", "table", "bread"], "category": ["fear", "fear", "thing", "food"]}
)
EPOCHS = {"paper": 4, "hyperpersona": 1, "gcn": 60, "ensemble": 2, "fine-tuned": 2}


class TrainedKind(NamedTuple):
    model_class: type[Member]
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    model_path: Path

    def get_metric(self, metric, trait):
        return get_metric(self.metrics, metric, self.model_class.reported_as or self.model_class.name, trait)


@pytest.fixture(scope="module")
def signal_store_path(tmp_path_factory):
    """N, `amount` and `mood` depend on the signal sentence, and `luck` is noise."""
    rng = np.random.default_rng(5)
    table = make_synthetic_corpus(120, sentence_count=3, with_signal=True)
    table.loc[0, "text"] += " Zyzzyva."
    has_signal = table["neuroticism"]
    table["mood"] = np.where(has_signal, "fearful", rng.choice(["calm", "bored"], 120))
    table["amount"] = 20 + 10 * has_signal + rng.normal(size=120)
    table["luck"] = rng.normal(size=120)
    labels = {name: name for name in ("amount", "luck", "mood")}
    return create_study(table, tmp_path_factory.mktemp("signal") / "store.duckdb", label=labels).path


@pytest.fixture
def signal_study(signal_store_path):
    return Study(shutil.copy(signal_store_path, "hyperpersona.duckdb"))


@pytest.fixture(scope="module", params=list(kinds._BUILT_IN))
def trained_kind(request, signal_store_path, tmp_path_factory):
    name = request.param
    directory = tmp_path_factory.mktemp(name)
    study = Study(shutil.copy(signal_store_path, directory))
    metrics = study.train(model=name, epochs=EPOCHS.get(name), dictionary=DICTIONARY)
    predictions = study.predict(NEW_TEXTS).set_index(["trait", "doc_id"])
    model_path = study.export("model", directory / "model.safetensors")
    return TrainedKind(kinds.get_model_class(name), metrics, predictions, model_path)


def test_train_learns_signal(trained_kind):
    auc = trained_kind.get_metric("auc", "N").value
    if trained_kind.model_class.name == "majority":
        assert auc == pytest.approx(0.5, abs=0.1)
    else:
        assert auc > 0.9
        assert trained_kind.get_metric("r", "amount").value > 0.7


def test_train_finds_no_signal_in_noise(trained_kind):
    correlation = trained_kind.get_metric("r", "luck")
    assert correlation.value < 3 / np.sqrt(correlation.n)
    assert correlation.high >= 0  # pooling the folds biases r downward, which the interval allows for


def test_predict_separates_text_with_signal(trained_kind):
    for trait in ("N", "amount"):
        with_signal, without_signal = trained_kind.predictions["score"][trait]
        if trained_kind.model_class.name == "majority":
            assert with_signal == without_signal
        else:
            assert with_signal > without_signal
    if trained_kind.model_class.cross_fitted and trained_kind.model_class.name != "majority":
        label_with_signal, label_without_signal = trained_kind.predictions["label"]["mood"]
        assert label_with_signal == "fearful"
        assert label_without_signal != "fearful"


def test_export_model_omits_rare_words_and_ids(trained_kind):
    model_bytes = trained_kind.model_path.read_bytes()
    header_end = 8 + int.from_bytes(model_bytes[:8], "little")
    assert b"zyzzyva" not in model_bytes.lower()
    assert b"d0-" not in model_bytes[:header_end]


def test_export_model_contains_words_only_if_declared(trained_kind):
    assert (b"bicycle" in trained_kind.model_path.read_bytes()) == trained_kind.model_class.holds_words


def test_predict_with_model_file_matches_store(trained_kind):
    predictions = Study("absent.duckdb").predict(NEW_TEXTS, model_file=trained_kind.model_path)
    np.testing.assert_allclose(predictions["score"], trained_kind.predictions["score"], atol=1e-6)


@pytest.fixture(scope="module")
def default_model_study(signal_store_path, tmp_path_factory):
    study = Study(shutil.copy(signal_store_path, tmp_path_factory.mktemp("default")))
    study.train("N", epochs=6)
    return study


def test_train_reduces_validation_loss_of_default_network(default_model_study):
    histories = json.loads(default_model_study.sql("select config->'members' from runs").iloc[0, 0])
    assert len(histories) == 5
    assert all(history["validation_loss"][-1] < history["validation_loss"][0] for history in histories)


def test_predict_uses_default_network(default_model_study):
    study = Study(default_model_study.path)  # has its own cache of the model, which this test modifies
    scores = study.predict(NEW_TEXTS)["score"]
    for fold_member in get_default_model(study).members:
        fold_member.member.blend = replace(fold_member.member.blend, output_scale=np.zeros(1))
    linear_scores = study.predict(NEW_TEXTS)["score"]
    assert scores[0] - scores[1] > linear_scores[0] - linear_scores[1] + 1e-4


def test_train_uses_prior_in_small_study():
    """Three traits have the same labels, which are unrelated to N, and differ only in their priors."""
    sample = pd.read_csv(SAMPLE_PATH)
    noise = np.arange(12) // 2 % 2
    statements = ["I am scared and anxious.", "I panic and worry.", "I am calm and relaxed.", "I feel safe and happy."]
    table = pd.DataFrame({"text": sample["text"][:12], "neuroticism": noise, "fear": noise, "plain": noise})
    study = Study()
    study.ingest(table, label={"fear": "fear", "plain": "plain"})
    study.train(epochs=1, items={"fear": pd.DataFrame({"text": statements, "key": list("++--")})})
    scores_by_trait = study.predict(sample["text"][12:].tolist()).groupby("trait")["score"]
    correlations = scores_by_trait.apply(lambda scores: np.corrcoef(scores, sample["N"][12:] == "y")[0, 1])
    assert min(correlations["N"], correlations["fear"]) > max(correlations["plain"], 0) + 0.2


def test_train_rejects_items_without_trait_name(signal_study):
    with pytest.raises(HyperPersonaError, match=r"--items|items="):
        signal_study.train(items="statements.csv")


def test_train_accepts_huge_labels_from_older_store(signal_study):
    with duckdb.connect(str(signal_study.path)) as connection:
        connection.sql("update _labels set value = value * 1e39 where trait = 'amount'")
    assert get_metric(signal_study.train("amount", epochs=1), "r", trait="amount").value > 0.8


@pytest.fixture
def plugin_output(signal_study, monkeypatch, capsys):
    """Run the example plug-in on `signal_study`, and return what it prints."""
    monkeypatch.setattr(kinds, "_REGISTERED", {})
    monkeypatch.setattr(sys, "argv", ["new_kind.py", "hyperpersona.duckdb"])
    runpy.run_path(str(PROJECT_ROOT / "examples/new_kind.py"), run_name="__main__")
    return capsys.readouterr().out


def test_train_fits_registered_kind(signal_study, plugin_output):
    assert "centroid" in plugin_output
    assert get_metric(signal_study.sql("from metrics where run_id = 1"), "auc", "centroid", "N").value > 0.9


def test_predict_loads_plugin_model_file_only_while_registered(signal_study, plugin_output):
    model_path = signal_study.export("model", "model.safetensors")
    assert signal_study.predict(NEW_TEXTS, trait="N", model_file=model_path)["label"].tolist() == ["high", "low"]
    kinds._REGISTERED.clear()
    with pytest.raises(HyperPersonaError, match='Unknown model "centroid"'):
        signal_study.predict(NEW_TEXTS, model_file=model_path)


def test_explain_rejects_long_text_before_encoding(trained, monkeypatch):
    monkeypatch.setattr(EncodingPipeline, "encode", None)
    with pytest.raises(HyperPersonaError, match="1,000,000 words, and an explanation takes at most 600,000"):
        trained.explain(text="I am " * 500_000)
