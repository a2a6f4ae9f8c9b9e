"""The shipped measures, with the real default encoder, on texts, on a store with another encoder, and in analyses."""

import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.exceptions import OptionError, StoreError
from hyperpersona_dgl.inference import measures
from hyperpersona_dgl.inference.measures import NOTE_IN_SAMPLE, NOTE_OTHER_LANGUAGE
from tests.support.factories import TINY_ENCODER
from tests.support.paths import DEFAULT_STORE_NAME

HAPPY = "I feel wonderful today. Everything went well, and I am so happy."
SAD = "I feel miserable today. Everything went wrong, and I cannot stop crying."
GERMAN = "Ich bin heute sehr traurig, weil mein Hund gestorben ist und ich ihn schrecklich vermisse."
SUBJECTS = ["my job", "the exam", "our holiday", "my sister", "the new flat", "this week"]


def get_scores(table):
    return table.pivot(index=table.columns[0], columns="measure", values="score")


@pytest.fixture(scope="module")
def measured_store_path(tmp_path_factory):
    rows = [
        {"text": f"I am {feeling} about {subject}.", "mood": mood + index / 10}
        for feeling, mood in [("delighted and cheerful", 6), ("devastated and hopeless", 1)]
        for index, subject in enumerate(SUBJECTS)
    ]
    table = pd.DataFrame([*rows, {"text": GERMAN, "mood": 9}])
    table = table.assign(doc_id=[f"d{index:02}" for index in table.index], condition=["a"] * 6 + ["b"] * 7)
    study = Study(tmp_path_factory.mktemp("measured") / "store.duckdb")
    study.ingest(table, encoder=TINY_ENCODER, levels="doc,sent", label="mood=mood", no_author_column=True)
    study.measure("valence,joy")
    return study.path


@pytest.fixture
def measured(measured_store_path):
    return Study(shutil.copy(measured_store_path, DEFAULT_STORE_NAME))


def test_measure_texts_without_store():
    table = Study().measure("Valence, depression", [HAPPY, SAD, GERMAN, "..."])
    assert table.columns.tolist() == ["doc_id", "measure", "score", "n_words", "note"]
    scores = get_scores(table)
    assert scores["valence"].iloc[0] > 1 > -1 > scores["valence"].iloc[1]
    assert scores["depression"].iloc[1] > 1 > -1 > scores["depression"].iloc[0]
    assert scores.iloc[2:].isna().all(axis=None)
    assert table["note"].tolist()[4:] == [NOTE_OTHER_LANGUAGE] * 2 + ["no words"] * 2
    assert not Study().path.exists()


def test_measure_pretraining_text_is_marked_and_not_stored(measured, monkeypatch):
    monkeypatch.setattr(measures, "find_pretraining_texts", lambda texts: np.arange(len(texts)) == 0)
    row = measured.measure("valence").iloc[0]
    assert row["note"] == NOTE_IN_SAMPLE
    assert row["score"] > 0
    assert measured.sql("select value from features where doc_id = 'd00' and name = 'valence'")["value"].isna().all()
    assert np.isnan(pd.read_csv(measured.export("measures", "scores.csv"))["valence"][0])


def test_measure_store_equals_text_and_follows_ingest(measured):
    measured.ingest(pd.DataFrame({"doc_id": ["new"], "text": [SAD]}), no_author_column=True)
    stored = measured.sql("select value from features where doc_id = 'new' and name = 'valence'")["value"].item()
    assert stored == pytest.approx(measured.measure("valence", SAD)["score"].item(), abs=1e-3)


def test_measure_changed_weights_rescore_all_documents(measured):
    with duckdb.connect(measured.path) as connection:
        connection.execute("""update _feature_sources set definition = '{"shipped_version": "0", "language": "en"}'""")
        connection.execute("update _features set value = 99")
    measured.ingest(pd.DataFrame({"doc_id": ["new"], "text": [SAD]}), no_author_column=True)
    assert measured.sql("select max(value) as highest from features")["highest"].item() < 10


def test_reencode_keeps_shipped_scores(measured):
    measured.reencode(output="copy.duckdb", context="sentence")
    query = "select doc_id, name, value from features order by all"
    pd.testing.assert_frame_equal(Study("copy.duckdb").sql(query), measured.sql(query), atol=1e-3)


def test_measure_missing_stored_scores_raise(measured):
    with duckdb.connect(measured.path) as connection:
        connection.execute("delete from _features where doc_id = 'd03'")
    with pytest.raises(StoreError, match="1 documents have no joy score"):
        measured.correlate(trait="mood", features="measures")


def test_measure_own_name_comes_first(measured):
    items = pd.DataFrame({"text": ["I am glad.", "I am cheerful."], "key": ["+", "+"]})
    own_scores = measured.measure("joy", items=items)["score"]
    assert measured.explain(text=HAPPY, measure="joy").attrs["score"]["joy"] == pytest.approx(
        measured.measure("joy", HAPPY)["score"].item()
    )
    all_scores = measured.measure("all")
    assert all_scores["measure"].nunique() >= 20
    np.testing.assert_allclose(all_scores.query("measure == 'joy'")["score"], own_scores)
    measured.measure("all", forget=True)
    assert measured.sql("from features").empty


def test_analyses_use_shipped_measures(measured):
    correlations = measured.correlate(trait="mood", features="measures", all=True).set_index("feature")
    assert correlations.loc["valence", "effect"] > 0.9
    assert correlations.loc["valence", "n"] == 12  # the German text has no score
    assert measured.compare(by="condition", trait="valence")["difference"].iloc[0] < -1
    assert "delighted" in measured.correlate(features="measures", sentences="joy")["text"].iloc[0]
    assert "pretrained graph transformer" in measured.report("report.html").read_text(encoding="utf-8")
    exported = pd.read_csv(measured.export("measures", "scores.csv", by_author=True))
    assert exported.columns.tolist()[:7] == [
        "author_id",
        "n_documents",
        "n_words",
        "note",
        "joy",
        "valence",
        "mood_observed",
    ]


def test_explain_measure_sums_to_score(measured):
    table = measured.explain(text="The bus came at noon. I am terrified.", measure="fear")
    words = table[table["level"] == "word"]
    assert words["contribution"].sum() == pytest.approx(
        table.attrs["score"]["fear"] - table.attrs["baseline"]["fear"], abs=1e-3
    )
    assert words.set_index("text")["contribution"].idxmax() == "terrified"
    assert measured.explain("d00", measure="joy").attrs["score"]["joy"] > 0
    assert measured.explain(measure="valence")["text"].iloc[0] in {"delighted", "cheerful"}


@pytest.mark.parametrize(
    ("name", "language", "message"),
    [
        ("valense", None, 'Did you mean "valence"'),
        ("depression", "de", 'not validated in the language "de", only in en'),
        ("all", "fi", "No shipped measure"),
        (None, None, "Give the name"),
    ],
)
def test_measure_unavailable_name_raises(name, language, message):
    with pytest.raises(OptionError, match=message):
        Study().measure(name, HAPPY, language=language)
