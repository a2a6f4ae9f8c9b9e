"""The `count`, `topics` and `measure` commands, and their stored values as a study changes."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from sklearn.metrics import adjusted_rand_score

from hyperpersona_dgl import Study
from tests.support.cli import InProcessCli
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.features import SAMPLE_DIC, THEMES, make_themed_corpus
from tests.support.paths import DEFAULT_STORE_NAME

FEAR_ITEMS = (
    "text,key\nI am scared and nervous.,+\nI feel fear and panic.,+\nI am calm and safe.,-\nWe had a quiet lunch.,-\n"
)
THEMED_CORPUS = make_themed_corpus(80)
FEAR_CORPUS = make_synthetic_corpus(60, sentence_count=2, with_signal=True).assign(author=np.arange(60) // 2)
NOBODY_UID = 65534


@pytest.fixture(autouse=True)
def definition_files(working_directory):
    Path("fear.csv").write_text(FEAR_ITEMS)
    Path("mine.dic").write_text("%\n1\tfear\n%\npanic\t1\nxylophonist\t1\n")


@pytest.fixture(scope="module")
def counting_store_path(tmp_path_factory):
    table = pd.DataFrame({"id": list("abc"), "author": list("xxy"), "text": ["I don't cry", "Nor do I go on", "I'm"]})
    return create_study(table, tmp_path_factory.mktemp("counting") / "store.duckdb", levels="doc,sent").path


@pytest.fixture
def counting_study(counting_store_path):
    Path("sample.dic").write_text(SAMPLE_DIC)
    return Study(shutil.copy(counting_store_path, DEFAULT_STORE_NAME))


@pytest.fixture(scope="module")
def themed_study(tmp_path_factory):
    return create_study(THEMED_CORPUS, tmp_path_factory.mktemp("themed") / "store.duckdb", levels="doc,sent")


@pytest.fixture(scope="module")
def topics(themed_study):
    return InProcessCli().read_rows("topics", "--store", themed_study.path, "-k", 4)


@pytest.fixture(scope="module")
def fear_study(tmp_path_factory):
    """Return a study with the measure "fear", whose last document has no words."""
    directory = tmp_path_factory.mktemp("fear")
    wordless_document = pd.DataFrame({"id": ["empty"], "text": ["?!"], "author": ["z"]})
    study = create_study(pd.concat([FEAR_CORPUS, wordless_document]), directory / "store.duckdb", precision="fp32")
    (directory / "fear.csv").write_text(FEAR_ITEMS)
    InProcessCli()("measure", "fear", "--store", study.path, "--items", directory / "fear.csv")
    return study


@pytest.fixture(scope="module")
def fear_scores(fear_study):
    return fear_study.measure("FEAR")["score"][:60]


def read_stored_features(study):
    return study.sql("from features").pivot(index="doc_id", columns=["source", "name"], values="value")


@contextmanager
def make_read_only(path):
    """Remove a file's write permission. It does not bind root, so root's real user id is changed meanwhile."""
    path.chmod(0o444)
    is_root = hasattr(os, "getuid") and os.getuid() == 0
    if is_root:
        os.setreuid(NOBODY_UID, 0)
    try:
        yield
    finally:
        if is_root:
            os.setreuid(0, 0)
        path.chmod(0o644)


def test_count_prints_and_stores_percentages(hp, counting_study):
    rows = hp.read_rows("count", "--dictionary", "sample.dic")
    assert list(rows.columns) == ["doc_id", "n_words", "self", "sad", "hedge"]
    assert rows["n_words"].tolist() == [3, 5, 1]
    assert rows["self"].round().tolist() == [33, 20, 100]
    np.testing.assert_allclose(read_stored_features(counting_study)["dictionary:sample", "self"], rows["self"])


def test_count_by_author_weights_by_length(counting_study):
    first_author = counting_study.count("sample.dic", by_author=True).iloc[0]
    assert first_author.tolist() == pytest.approx(["x", 8, 25, 12.5, 12.5])


def test_count_forget_removes_values(hp, counting_study):
    counting_study.count("sample.dic")
    hp("count", "--dictionary", "sample.dic", "--forget")
    assert counting_study.sql("from features").empty


def test_topics_recovers_planted_themes(topics):
    assert list(topics.columns[:5]) == ["topic", "words", "n_authors", "share", "example"]
    assert topics["share"].sum() == pytest.approx(1)
    assert topics["stability"].min() > 0.8
    for words, example in zip(topics["words"], topics["example"], strict=True):
        (theme,) = (theme for theme in THEMES if set(words.split(", ")[:5]) <= set(theme.split()))
        assert example[:-1].split()[-1] in theme


def test_topics_stores_document_shares(themed_study, topics):
    shares = read_stored_features(themed_study)["topics"]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert adjusted_rand_score(THEMED_CORPUS["theme"], shares.idxmax(axis=1)) > 0.95


def test_correlate_topics_identifies_each_theme(themed_study, topics):
    strongest = themed_study.correlate(by="theme", groups=True, features="topics").groupby("trait").first()
    assert strongest["effect"].min() > 0.9
    assert strongest["feature"].is_unique
    sentences = themed_study.correlate(features="topics", sentences=strongest["feature"]["theme=0"])["text"]
    assert all(text[:-1].split()[-1] in THEMES[0] for text in sentences)


def test_topics_is_deterministic_and_ignores_labels(themed_study, topics):
    study = Study(shutil.copy(themed_study.path, DEFAULT_STORE_NAME))
    study.ingest(THEMED_CORPUS.assign(neuroticism=np.arange(80) // 40))
    pd.testing.assert_frame_equal(study.topics(4), topics)


def test_topics_rejects_too_many_topics(hp, themed_study):
    assert "Give -k" in hp.capture_error("topics", "--store", themed_study.path, "-k", 300)


def test_measure_logs_reliability_and_caution(hp, fear_study):
    notes = hp("measure", "fear", "--store", fear_study.path, "--items", "fear.csv").stderr
    assert "split-half reliability" in notes
    assert "Validate it" in notes


def test_measure_marks_document_without_words(fear_study):
    rows = fear_study.measure("FEAR")
    assert list(rows.columns) == ["doc_id", "measure", "score", "n_words", "note"]
    assert np.isnan(rows["score"][60])
    assert rows["note"][60] == "no words"


def test_measure_tracks_planted_signal(fear_scores):
    assert fear_scores.corr(FEAR_CORPUS["neuroticism"]) > 0.7


def test_measure_file_equals_stored_documents(hp, fear_study, fear_scores):
    FEAR_CORPUS[["id", "text"]].to_csv("new.csv", index=False)
    rows = hp.read_rows("measure", "fear", "--store", fear_study.path, "--file", "new.csv")
    np.testing.assert_allclose(rows["score"], fear_scores, atol=1e-4)


def test_measure_standard_input_equals_stored_document(hp, fear_study, fear_scores):
    rows = hp.read_rows("measure", "fear", "-", "--store", fear_study.path, input=FEAR_CORPUS["text"][3])
    assert rows["score"].item() == pytest.approx(fear_scores[3], abs=1e-4)


def test_measure_works_without_store(fear_scores):
    texts = FEAR_CORPUS["text"].tolist()
    rows = Study("none.duckdb").measure("fear", texts, items="fear.csv", encoder=TINY_ENCODER, precision="fp32")
    np.testing.assert_allclose(rows["score"], fear_scores, atol=1e-4)
    assert not Path("none.duckdb").exists()


def test_measure_stores_scores_for_sql(fear_study, fear_scores):
    stored_scores = fear_study.sql("select value from features where source = 'measure'")["value"][:60]
    np.testing.assert_allclose(stored_scores, fear_scores, atol=1e-4)


def test_measure_by_author_averages_documents(fear_study, fear_scores):
    author_scores = fear_study.measure("fear", by_author=True)["score"][:30]
    np.testing.assert_allclose(author_scores, fear_scores.groupby(FEAR_CORPUS["author"]).mean())


def test_correlate_measures_uses_stored_measure(fear_study):
    assert fear_study.correlate(features="measures")["feature"].tolist() == ["fear"]
    assert "panic" in fear_study.correlate(features="measures", sentences="fear")["text"][0]


def test_measure_reports_miskeyed_statement(ingested):
    fear_texts = ["I am scared.", "I am afraid.", "I feel scared and afraid.", "I am terrified."]
    food_texts = ["We cooked the rice.", "They baked some bread.", "We ate the soup."]
    items = pd.DataFrame({"text": fear_texts + food_texts, "key": list("++++---")})
    correct = ingested.measure("a", items=items).attrs
    miskeyed = ingested.measure("a", items=items.assign(key=list("+++----"))).attrs
    assert correct["misplaced"] == []
    assert miskeyed["misplaced"] == ["I am terrified."]
    assert 0.5 < correct["reliability"] <= 1


def test_stored_features_follow_ingest_and_delete():
    table = make_themed_corpus(40)
    study = create_study(table, precision="fp32", levels="doc,sent")
    study.count("mine.dic")
    study.topics(4)
    study.measure("fear", items="fear.csv")
    before = read_stored_features(study)

    update = pd.DataFrame({"id": ["copy", "d001"], "text": [table["text"][0], "Panic, says the wombatologist."]})
    study.ingest(update[:1], precision="fp32")
    after = read_stored_features(study)
    assert after.shape == (41, 6)
    assert after.notna().all(axis=None)
    np.testing.assert_allclose(after.loc["copy"], before.loc["d000"], atol=1e-5)
    study.ingest(update, replace=True, precision="fp32")
    after = read_stored_features(study)
    assert after.shape == (41, 2)  # the replaced text had shaped the topics
    assert after.loc["d001", ("dictionary:mine", "fear")] == 25

    study.delete("d001")
    assert "d001" not in read_stored_features(study).index
    assert len(study.measure("fear")) == 40
    assert study.correlate(sentences="wombatologist").empty
    assert b"wombatologist" not in study.path.read_bytes()


def test_correlate_and_measure_need_no_write_lock(ingested):
    ingested.topics(4)
    ingested.measure("fear", items="fear.csv")
    original_bytes = ingested.path.read_bytes()
    with FileLock(f"{ingested.path}.lock"):
        for kind in ("words", "topics", "measures"):
            assert len(ingested.correlate("N", features=kind, all=True))
        assert len(ingested.correlate("N", dictionary="mine.dic", all=True, min_authors=1)) <= 1
        assert len(ingested.measure("fear")) == 100
    assert ingested.path.read_bytes() == original_bytes


def test_count_leaves_read_only_store_unchanged(ingested, capsys):
    original_bytes = ingested.path.read_bytes()
    with FileLock(f"{ingested.path}.lock"), make_read_only(ingested.path):
        assert len(ingested.count("mine.dic")) == 100
    assert "is read-only" in capsys.readouterr().err
    assert ingested.path.read_bytes() == original_bytes
