"""Training on and scoring authors who have many texts."""

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from tests.support.factories import create_study, make_sentences, make_synthetic_corpus
from tests.support.paths import SAMPLE_PATH
from tests.support.results import get_metric


@pytest.fixture
def essay_and_posts():
    """Return the same sentences as one essay by "essayist" and as separate posts by "poster"."""
    sentences = make_sentences(np.random.default_rng(0), 20)
    posts = pd.DataFrame({"author": "poster", "text": sentences})
    return pd.concat([posts, pd.DataFrame({"author": ["essayist"], "text": [" ".join(sentences)]})])


def pivot_scores(predictions):
    return predictions.pivot(index="trait", columns="author_id", values="score")


def test_train_does_not_link_authors_by_common_short_text():
    table = make_synthetic_corpus(30).rename(columns={"id": "author"})
    study = create_study(pd.concat([table, table.assign(text="lol")]))
    assert get_metric(study.train(epochs=1), "auc").n == 30


def test_predict_file_scores_posts_like_one_essay(trained, essay_and_posts):
    scores = pivot_scores(trained.predict(essay_and_posts, by_author=True))
    np.testing.assert_allclose(scores["poster"], scores["essayist"], atol=0.01)


def test_predict_stored_scores_posts_like_one_essay_until_post_is_added(trained, essay_and_posts):
    trained.ingest(essay_and_posts, author_column="author")
    scores = pivot_scores(trained.predict(stored=True, by_author=True))
    np.testing.assert_allclose(scores["poster"], scores["essayist"], atol=0.01)

    trained.ingest(pd.DataFrame({"author": ["poster"], "text": ["I could not sleep at all."]}))
    updated_scores = pivot_scores(trained.predict(stored=True, by_author=True))
    assert updated_scores["poster"].tolist() != scores["poster"].tolist()


def test_predict_treats_posts_of_training_authors_as_in_domain():
    sentences = pd.read_csv(SAMPLE_PATH)["text"].str.split(r"(?<=[.!?]) ").explode().sample(frac=1, random_state=0)
    authors = np.arange(len(sentences)) % 12
    study = create_study(pd.DataFrame({"author": authors, "text": sentences.tolist(), "neuroticism": authors % 2}))
    study.train(epochs=1)
    assert study.predict(stored=True)["score"].notna().mean() > 0.99
    assert study.predict("12.5 13.1 99 1024 7 3.14\n" * 9)["score"].isna().all()


def test_train_does_not_reencode_posts(monkeypatch):
    table = make_synthetic_corpus(60, with_signal=True)
    study = create_study(table.assign(author=table["neuroticism"] * 10 + np.arange(60) % 10))
    study.train(epochs=1)  # derives the prior, which needs the encoder once for all studies
    encode = EncodingPipeline.encode

    def encode_only_excerpts(pipeline, texts, *arguments, **options):
        """Allow the short excerpts of the length calibration. A post has over 30 words."""
        assert max(len(text.split()) for text in texts) <= 30, "The texts were encoded again."
        return encode(pipeline, texts, *arguments, **options)

    monkeypatch.setattr(EncodingPipeline, "encode", encode_only_excerpts)
    assert get_metric(study.train(epochs=1), "auc").value > 0.9
    assert study.predict(stored=True, by_author=True)["score"].notna().all()
