"""The `explain` command."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.support.factories import SIGNAL_SENTENCE, create_study, make_synthetic_corpus


@pytest.fixture(scope="module")
def signal_study(tmp_path_factory):
    study = create_study(
        make_synthetic_corpus(100, with_signal=True), tmp_path_factory.mktemp("signal") / "store.duckdb"
    )
    study.train()
    return study


def assert_contributions_sum_to_logits(explanation, predictions):
    assert list(explanation.columns[:5]) == ["level", "sentence_no", "word_no", "text", "contribution"]
    for trait, score in zip(predictions["trait"], predictions["score"], strict=True):
        sums = explanation[explanation["trait"] == trait].pivot_table("contribution", "sentence_no", "level", "sum")
        assert sums["sent"].sum() + explanation.attrs["baseline"][trait] == pytest.approx(logit(score), abs=1e-3)
        np.testing.assert_allclose(sums["word"], sums["sent"], atol=1e-4)


def test_explain_document_ranks_planted_sentence_first(signal_study):
    top_sentences = []
    for doc_id in signal_study.sql("select doc_id from labels where value = 1 order by 1 limit 10")["doc_id"]:
        sentences = signal_study.explain(doc_id).query("level == 'sent'")
        top_sentences.append(sentences["text"][sentences["contribution"].idxmax()])
    assert top_sentences.count(SIGNAL_SENTENCE) >= 9


def test_explain_corpus_ranks_planted_words_first(hp, signal_study):
    result = hp("explain", "--store", signal_study.path, "--format", "csv")
    top_rows = pd.read_csv(io.StringIO(result.stdout)).groupby("level").first()
    assert top_rows["text"]["sent"] == SIGNAL_SENTENCE
    assert top_rows["text"]["word"] in SIGNAL_SENTENCE.lower()
    assert top_rows["n_authors"].tolist() == [50, 50]
    assert "of 128 features" in result.stderr


@pytest.mark.parametrize("options", [{}, {"recipe": "paper"}, {"levels": "word"}, {"levels": "doc,sent"}], ids=str)
def test_explain_contributions_sum_to_logit(ingested, options):
    ingested.train("E,N", epochs=1, **options)
    text = "I could not sleep. The party was loud, and I worried all night!"
    assert_contributions_sum_to_logits(ingested.explain(text=text), ingested.predict(text))
    stored_predictions = ingested.predict(stored=True).query("doc_id == 'sample-002'")
    assert_contributions_sum_to_logits(ingested.explain("sample-002"), stored_predictions)
