"""The steps of scripts/pretrain.py, on random vectors."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from hyperpersona_dgl.encoded import Documents, Encoded, Sentences, Words, quantize_int8
from hyperpersona_dgl.features.items import normalize_rows
from hyperpersona_dgl.model.pretrained.cards import MeasureDefinition


@pytest.fixture
def import_step(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return lambda name: importlib.import_module(f"pretraining.{name}")


def make_one_word_texts(vectors):
    ones = np.ones(len(vectors), np.int64)
    spans = np.zeros((len(vectors), 2), np.int64)
    weights = ones.astype(np.float32)
    return Encoded(
        Documents(vectors, ones, ones, ones),
        Sentences(vectors, spans, ones, ones, weights),
        Words(*quantize_int8(vectors), spans, weights),
    )


def test_read_corpora_keeps_test_texts_and_authors_out_of_training(import_step):
    corpora = import_step("corpora")
    for corpus in corpora.CORPORA:
        table = pd.DataFrame({"text": [f"{corpus.name} {row}" for row in range(200)], "author": np.arange(200) // 4})
        if corpus.name == "goemotions":
            table = table.assign(split=["test"] + ["train"] * 199)
        else:
            table.loc[len(table)] = ["GoEmotions, 0!", 0]
        table.to_csv(f"{corpus.name}.csv.gz", index=False)
    tables = corpora.read_corpora(Path())
    assert set(tables["mfrc"]["part"]) == {"train", "dev", "test"}
    assert (tables["mfrc"].groupby("author")["part"].nunique() == 1).all()
    assert "GoEmotions, 0!" not in tables["mfrc"].query("part != 'test'")["text"].tolist()


@pytest.mark.slow
def test_train_network_learns_and_resumes(import_step):
    training = import_step("training")
    vectors = np.random.default_rng(0).normal(size=(512, 8)).astype(np.float32)
    labels = np.column_stack([vectors[:, 0], np.where(np.arange(512) < 256, vectors[:, 1], np.nan)])
    data = training.TrainingSet(make_one_word_texts(vectors), labels, np.split(np.arange(512), 2), [256, 256])
    network = training.train_network(data, 4, 1, Path("checkpoint.pt"))
    assert np.corrcoef(network.compute_outputs(data.encoded)[:, 1], vectors[:, 1])[0, 1] > 0.8
    resumed_network = training.train_network(data, 4, 1, Path("checkpoint.pt"))
    assert torch.equal(resumed_network.output.weight, network.output.weight)


def test_compute_blend_gives_standard_scores(import_step):
    calibration = import_step("calibration")
    rng = np.random.default_rng(0)
    sample = calibration.ReferenceSample(rng.normal(3, [10, 1], (2000, 2)), rng.normal(size=(2000, 4)))
    definition = MeasureDefinition("", {"a": -1}, "", "", statements={"calm": 1})
    weights, offset = calibration.compute_blend(definition, ["a", "b"], {"calm": np.eye(4)[0]}, sample)
    unit_vectors = normalize_rows(sample.vectors)
    scores = np.hstack([sample.outputs, unit_vectors]) @ weights + offset
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=1e-9)
    assert np.corrcoef(scores, sample.outputs[:, 0])[0, 1] == pytest.approx(
        -np.corrcoef(scores, unit_vectors[:, 0])[0, 1]
    )
