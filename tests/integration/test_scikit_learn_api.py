"""`TextModel` and `TextVectors` inside scikit-learn, and their agreement with `Study`."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hyperpersona_dgl import TextModel, TextVectors
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.models import NEW_TEXTS


@pytest.fixture
def table():
    """Provide a corpus with signal, and check that the test leaves no file in the working directory."""
    yield make_synthetic_corpus(60, sentence_count=3, with_signal=True)
    assert list(Path().iterdir()) == []


def test_text_model_cross_validates_binary_labels(table):
    model = TextModel("linear", encoder=TINY_ENCODER)
    assert cross_val_score(model, table["text"], table["neuroticism"], cv=3, scoring="roc_auc").min() > 0.9


def test_text_model_cross_validates_continuous_labels_in_pipeline(table):
    pipeline = make_pipeline(TextModel("linear", encoder=TINY_ENCODER))
    labels = table["neuroticism"] * 10 + np.arange(60) / 60
    assert cross_val_score(pipeline, table["text"].tolist(), labels, cv=3).min() > 0.6


def test_text_model_supports_grid_search_on_classes(table):
    labels = np.where(table["neuroticism"], "fear", np.where(table.index % 2, "calm", "bored"))
    search = GridSearchCV(TextModel(encoder=TINY_ENCODER, epochs=1), {"model": ["majority", "hyperpersona"]}, cv=2)
    search.fit(table[["text"]], labels)
    assert search.best_params_ == {"model": "hyperpersona"}
    assert search.predict(NEW_TEXTS)[0] == "fear"
    np.testing.assert_allclose(search.predict_proba([*NEW_TEXTS, ""]).sum(axis=1), 1)


def test_text_vectors_works_in_pipeline(table):
    pipeline = make_pipeline(TextVectors(TINY_ENCODER), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, table["text"], table["neuroticism"], cv=3).min() > 0.8


@pytest.fixture(scope="module")
def stored_table():
    return make_synthetic_corpus(40, sentence_count=3, with_signal=True)


@pytest.fixture(scope="module")
def study(stored_table, tmp_path_factory):
    return create_study(stored_table, tmp_path_factory.mktemp("estimators") / "store.duckdb", precision="auto")


def test_text_model_matches_study_train(stored_table, study):
    study.train(epochs=2, seed=3)
    model = TextModel(encoder=TINY_ENCODER, trait="N", epochs=2, seed=3)
    model.fit(stored_table["text"], stored_table["neuroticism"])
    texts = [*NEW_TEXTS, *stored_table["text"][:5]]
    np.testing.assert_allclose(model.predict_proba(texts)[:, 1], study.predict(texts)["score"], atol=1e-5)


def test_text_vectors_matches_stored_vectors(stored_table, study):
    stored_vectors = np.stack(study.sql("select vector from documents")["vector"])
    np.testing.assert_allclose(TextVectors(TINY_ENCODER).fit_transform(stored_table["text"]), stored_vectors, atol=1e-6)
