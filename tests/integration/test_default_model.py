"""The default model with the default encoder: pretrained weights, short texts and topic vectors."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from hyperpersona_dgl import Study
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.inference import external_validation
from hyperpersona_dgl.model.kinds.hyperpersona import head_inputs
from hyperpersona_dgl.model.kinds.hyperpersona.topic import TopicEncoder
from tests.support.factories import make_sentences
from tests.support.models import get_default_model

AUTHOR_COUNT = 40
POSITIVE_WORDS = "happy calm content joyful peaceful grateful hopeful relaxed cheerful secure loved proud"
NEGATIVE_WORDS = "sad anxious lonely miserable tense hopeless angry worried empty tired afraid bitter"
TOPIC_WORDS = {
    "money": "rent salary taxes mortgage loan savings invoice pension debt budget wages bank",
    "health": "surgery fever diabetes clinic vaccine migraine nurse asthma therapy allergy pills cough",
    "travel": "airport passport hotel luggage cruise ferry visa hostel flight tourist railway journey",
}


def make_word_list(rng, wellbeing):
    """Return ten words, of which the fraction `wellbeing` is expected to be positive."""
    vocabularies = np.where(rng.random(10) < wellbeing, POSITIVE_WORDS, NEGATIVE_WORDS)
    return " ".join(rng.choice(vocabulary.split()) for vocabulary in vocabularies)


def read_histories(study):
    return json.loads(study.sql("select config->'members' from runs order by run_id desc limit 1").iloc[0, 0])


@pytest.fixture(scope="module")
def wellbeing_store_path(tmp_path_factory):
    """Train on four answers of ten words by each author. The label N is random."""
    rng = np.random.default_rng(0)
    wellbeing = rng.random(AUTHOR_COUNT)
    answers = {f"answer_{index}": [make_word_list(rng, value) for value in wellbeing] for index in range(4)}
    table = pd.DataFrame({**answers, "wellbeing": wellbeing, "neuroticism": rng.normal(size=AUTHOR_COUNT)})
    study = Study(tmp_path_factory.mktemp("wellbeing") / "store.duckdb")
    study.ingest(table, text_column=list(answers), label={"wellbeing": "wellbeing"})
    study.train()
    return study.path


@pytest.fixture
def wellbeing_study(wellbeing_store_path):
    return Study(shutil.copy(wellbeing_store_path, "hyperpersona.duckdb"))


def test_predict_keeps_range_of_informative_short_texts(wellbeing_study):
    rng = np.random.default_rng(1)
    labels = rng.random(60)
    scores = wellbeing_study.predict([make_word_list(rng, value) for value in labels], trait="wellbeing")["score"]
    r_squared = 1 - ((scores - labels) ** 2).mean() / labels.var()
    assert r_squared > 0.5
    assert r_squared > 0.85 * np.corrcoef(scores, labels)[0, 1] ** 2


def test_predict_ignores_statement_of_trait_with_random_labels(wellbeing_study):
    held_out_scores = wellbeing_study.predict(stored=True, trait="N", by_author=True)["score"]
    statements = ["My dog gets nervous and upset easily", "Nothing ever bothers me, I am always calm."]
    scores = wellbeing_study.predict(statements, trait="N")["score"]
    assert scores.between(held_out_scores.min(), held_out_scores.max()).all()


def test_train_uses_pretrained_network(wellbeing_study):
    for history in read_histories(wellbeing_study):
        assert history["pretrained"]["name"] == "default"
        assert history["graph_share"] > 0.05
        assert history["topic_encoder"] is None


def test_export_model_holds_pretrained_weights_once(wellbeing_study, monkeypatch):
    texts = ["I feel calm and grateful today.", "I am lonely and afraid."]
    expected_scores = wellbeing_study.predict(texts)["score"]
    model_path = wellbeing_study.export("model", "model.safetensors")
    assert {key.split(".")[0] for key in load_file(model_path) if ".pretrained." in key} == {"shared"}

    monkeypatch.setattr(head_inputs, "load_pretrained", None)
    scores = Study("absent.duckdb").predict(texts, model_file=model_path)["score"]
    np.testing.assert_allclose(scores, expected_scores, atol=1e-6)


def test_train_omits_pretrained_weights_for_pretraining_texts(wellbeing_study, monkeypatch, capsys):
    answer = wellbeing_study.sql("select text from documents limit 1 offset 6").iloc[0, 0]
    monkeypatch.setattr(head_inputs, "contains_pretraining_texts", lambda texts: answer in texts)
    wellbeing_study.train("wellbeing", epochs=1)
    assert "trained on the study alone" in capsys.readouterr().err
    assert all(
        history["pretrained"] is None and history["training_loss"] for history in read_histories(wellbeing_study)
    )


def test_evaluate_excludes_pretraining_texts_from_test_file(wellbeing_study, monkeypatch):
    monkeypatch.setattr(external_validation, "find_pretraining_texts", lambda texts: np.arange(len(texts)) < 3)
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"text": make_sentences(rng, 10), "wellbeing": rng.random(10)})
    assert set(wellbeing_study.evaluate(test=table, label={"wellbeing": "wellbeing"})["n"]) == {7}


@pytest.fixture(scope="module")
def coded_store_path(tmp_path_factory):
    """Train on texts whose class `topic` depends on one word."""
    rng = np.random.default_rng(0)
    topics = np.resize(list(TOPIC_WORDS), 60)
    texts = [f"{make_sentences(rng, 1)[0]} Then came the {rng.choice(TOPIC_WORDS[topic].split())}." for topic in topics]
    study = Study(tmp_path_factory.mktemp("coded") / "store.duckdb")
    study.ingest(pd.DataFrame({"text": texts, "topic": topics}), label={"topic": "topic"})
    study.train()
    return study.path


@pytest.fixture
def coded_study(coded_store_path):
    return Study(shutil.copy(coded_store_path, "hyperpersona.duckdb"))


def test_train_uses_topic_vectors_for_topical_codes(coded_study):
    assert all(history["topic_encoder"] for history in read_histories(coded_study))
    texts = ["We talked about the inheritance.", "We talked about the infection.", "We talked about the vacation."]
    assert coded_study.predict(texts)["label"].tolist() == list(TOPIC_WORDS)


def test_explain_attributes_topic_term_to_words(coded_study):
    rows = coded_study.explain(text="We sold the keys on Monday. Then came the mortgage.")
    totals = rows.groupby("level")["contribution"].sum()
    logit_change = rows.attrs["logit"]["topic"] - rows.attrs["baseline"]["topic"]
    np.testing.assert_allclose(totals[["sent", "word"]], logit_change, atol=1e-4)
    assert rows[rows["level"] == "word"].nlargest(1, "contribution")["text"].item() == "mortgage"

    # The baseline is an average text of this length, so it does not depend on the topic.
    other_rows = coded_study.explain(text="We sold the keys on Monday. Then came the salary.")
    assert other_rows.attrs["baseline"]["topic"] == pytest.approx(rows.attrs["baseline"]["topic"], abs=0.02)


def test_train_drops_topic_vectors_without_gain(coded_study, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(TopicEncoder, "_encode_texts", lambda self, texts: rng.random((len(texts), 384), np.float32))
    coded_study.train()
    assert all(member.member.topic_encoder is None for member in get_default_model(coded_study).members)


def test_train_warns_if_topic_encoder_is_unavailable(coded_study, monkeypatch, capsys):
    def raise_encoder_error(self, texts):
        raise EncoderError("There is no connection.")

    monkeypatch.setattr(TopicEncoder, "_encode_texts", raise_encoder_error)
    coded_study.train()
    assert "Training without the topic vectors" in capsys.readouterr().err
    assert not any(history["topic_encoder"] for history in read_histories(coded_study))
