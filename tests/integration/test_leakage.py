"""With random labels, a score that correlates with them can only come from a model that has seen the text."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hyperpersona_dgl import HyperPersonaError, Study
from tests.support.factories import create_study
from tests.support.near_duplicates import insert_word
from tests.support.paths import SAMPLE_PATH

SAMPLE_TEXTS = pd.read_csv(SAMPLE_PATH)["text"]
TRAINING_TEXTS = SAMPLE_TEXTS[:80].tolist()
UNSEEN_TEXTS = SAMPLE_TEXTS[80:].tolist()
LABELS = np.random.default_rng(3).normal(size=80)
TABLE = pd.DataFrame({"id": np.arange(1, 81), "text": TRAINING_TEXTS, "noise": LABELS})


@pytest.fixture(scope="module")
def random_label_store_path(tmp_path_factory):
    study = create_study(TABLE, tmp_path_factory.mktemp("study") / "store.duckdb", label={"noise": "noise"})
    study.train(model="tfidf")
    return study.path


@pytest.fixture
def study(random_label_store_path):
    return Study(shutil.copy(random_label_store_path, "hyperpersona.duckdb"))


def read_held_out_scores(study):
    return study.sql("select score from predictions order by doc_id::int")["score"].to_numpy()


def assert_no_unmarked_leak(rows, labels=LABELS):
    is_unmarked = ~rows["note"].fillna("").str.startswith("in-sample").to_numpy() & rows["score"].notna().to_numpy()
    assert is_unmarked.sum() < 10 or np.corrcoef(rows["score"][is_unmarked], labels[is_unmarked])[0, 1] < 0.3


def test_predict_without_record_reveals_memorized_labels(study):
    """Without its record the model leaks its labels, which shows that the other tests can fail."""
    study.export("model", "ours.safetensors")
    rows = Study("other.duckdb").predict(TRAINING_TEXTS, model_file="ours.safetensors")
    assert np.corrcoef(rows["score"], LABELS)[0, 1] > 0.6
    assert rows["note"].str.contains("cannot tell").all()


@pytest.mark.parametrize(
    "reformat",
    [lambda text: text + "\n", str.lower, str.upper, lambda text: text.replace(" ", " \r\n ").replace(",", "")],
    ids=["newline", "lower", "upper", "spacing"],
)
def test_predict_gives_reformatted_text_its_held_out_score(study, reformat):
    rows = study.predict([reformat(text) for text in TRAINING_TEXTS])
    np.testing.assert_allclose(rows["score"], read_held_out_scores(study), atol=1e-6)
    assert rows["note"].isna().all()


@settings(
    derandomize=True, max_examples=8, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
@given(
    st.integers(0, 20),
    st.integers(45, 100),
    st.integers(0, 40),
    st.sampled_from(["", " Well.", " " + UNSEEN_TEXTS[0][:200]]),
)
def test_predict_recognizes_truncated_edited_or_extended_text(study, start, end, typo_index, suffix):
    def edit_text(text):
        words = text.split()
        words[typo_index] += "x"
        return " ".join(words[start:end]) + suffix

    assert_no_unmarked_leak(study.predict([edit_text(text) for text in TRAINING_TEXTS]))


def test_predict_marks_texts_joined_across_folds(study):
    order = np.argsort(LABELS).reshape(-1, 2)
    assert_no_unmarked_leak(
        study.predict([f"{TRAINING_TEXTS[first]} {TRAINING_TEXTS[second]}" for first, second in order]),
        LABELS[order].mean(axis=1),
    )


def test_predict_and_explain_use_held_out_member(hp, study):
    assert hp.read_rows("predict", input=TRAINING_TEXTS[4] + "\n")["score"].item() == pytest.approx(
        read_held_out_scores(study)[4]
    )
    study.train(model="linear")
    assert study.explain(text=TRAINING_TEXTS[4].upper()).attrs["score"]["noise"] == pytest.approx(
        read_held_out_scores(study)[4], abs=1e-5
    )
    study.train(recipe="paper", epochs=1)
    training_doc_id = study.sql("select doc_id from all_predictions where role = 'train'")["doc_id"][0]
    assert "in-sample" in hp("explain", training_doc_id, "--run", 3).stderr


def test_exported_model_is_matched_to_its_run_and_holds_no_ids(hp, study):
    assert "holds words" in hp("export", "model", "-o", "ours.safetensors").stderr
    result = hp.read_rows("predict", "--stored", "--model-file", "ours.safetensors")
    np.testing.assert_allclose(result["score"], read_held_out_scores(study))
    assert result["note"].isna().all()
    assert not any(word in Path("ours.safetensors").read_bytes() for word in (b"salt\\", b"digests", b"doc_id"))
    study.delete(run=1)
    assert "cannot know" in hp("predict", "--stored", "--model-file", "ours.safetensors").stderr


def test_predict_prefers_text_match_to_row_number(study):
    rows = study.predict(pd.DataFrame({"id": np.arange(1, 81), "text": TRAINING_TEXTS[::-1]}))
    np.testing.assert_allclose(rows["score"], read_held_out_scores(study)[::-1])
    numbered = study.predict(pd.DataFrame({"id": np.arange(1, 21), "text": UNSEEN_TEXTS}))
    np.testing.assert_allclose(numbered["score"], study.predict(UNSEEN_TEXTS)["score"])
    assert numbered["note"].str.contains("--author-column").all()


def test_predict_selects_member_by_author_and_marks_conflict(study):
    folds = study.sql("select doc_id, fold from folds order by doc_id::int")["fold"].to_numpy()
    rows = study.predict(pd.DataFrame({"participant": np.arange(1, 81), "text": UNSEEN_TEXTS[0]}))
    assert rows["score"].round(9).groupby(folds).nunique().tolist() == [1] * 5
    assert rows["score"].nunique() >= 5
    swapped = study.predict(pd.DataFrame({"participant": np.arange(1, 81), "text": TRAINING_TEXTS[::-1]}))
    assert swapped["note"].notna().tolist() == (folds != folds[::-1]).tolist()


def test_ingest_marks_authors_merged_across_folds_as_in_sample(hp, study):
    study.evaluate(model="linear", folds=5, repeats=1)
    team = np.argsort(np.argsort(LABELS)) // 8
    study.ingest(TABLE[["id", "text"]].assign(author=[f"team-{number}" for number in team]))
    for options in ({}, {"by_author": True}, {"run": 2}):
        assert study.predict(stored=True, **options)["note"].str.startswith("in-sample").all()
    assert set(study.sql("select role from all_predictions")["role"]) == {"train"}
    for option in ("--by-author", "--by-document"):
        hp("export", "predictions", option, "-o", "scores.csv", "--force")
        assert pd.read_csv("scores.csv")["noise"].isna().all()


def test_training_record_outlives_deleted_documents(hp, study):
    expected = read_held_out_scores(study)
    record = study.sql("select record from _runs").iloc[0, 0]
    study.ingest(pd.DataFrame({"id": ["later"], "author": ["7"], "text": [UNSEEN_TEXTS[0]]}))
    study.delete(TABLE["id"].astype(str).tolist())
    result = hp("delete", "--author", "7", "--yes", "--format", "csv")
    assert "words" in result.stderr
    assert result.stdout.splitlines()[1].endswith(",1")
    study.ingest(TABLE.assign(id=TABLE["id"] + 500), readmit="all")
    np.testing.assert_allclose(study.predict(stored=True)["score"], expected)
    assert study.sql("select record from _runs").iloc[0, 0] == record


def test_predict_recognizes_short_answers_under_other_ids():
    rng = np.random.default_rng(0)
    words = sorted(set(" ".join(TRAINING_TEXTS).lower().split()))[200:320]
    answers = {name: [" ".join(rng.choice(words, 3)) for _ in range(80)] for name in ("Q1", "Q2")}
    table = pd.DataFrame({"participant": [f"p{number}" for number in range(80)], **answers, "noise": LABELS})
    study = create_study(table, text_column=["Q1", "Q2"], label={"noise": "noise"})
    study.train(model="tfidf")
    renamed = table.assign(participant="new-" + table["participant"])
    renamed_rows = study.predict(renamed, text_column=["Q1", "Q2"], by_row=True)
    np.testing.assert_allclose(renamed_rows["score"], study.predict(stored=True, by_author=True)["score"])
    single_answer_scores = study.predict(stored=True)["score"][::2]
    np.testing.assert_allclose(study.predict(answers["Q1"])["score"], single_answer_scores)


def test_train_finds_no_signal_in_resubmitted_texts():
    resubmitted = TABLE.assign(id=TABLE["id"] + 80, text=TABLE["text"].map(insert_word))
    study = create_study(pd.concat([TABLE, resubmitted]), label={"noise": "noise"}, levels="doc,sent")
    metrics = study.train(model="tfidf").set_index(["model", "trait", "metric"])
    assert metrics["value"]["tfidf", "noise", "r"] < 0.3
    folds = study.sql("select fold from folds order by doc_id::int")["fold"].tolist()
    assert folds[:80] == folds[80:]


def test_model_file_stays_checkable_in_reencoded_store(study):
    study.export("model", "ours.safetensors")
    study.reencode("copy.duckdb", levels="doc,sent")
    copy = Study("copy.duckdb")
    options = {"test": TABLE, "label": {"noise": "noise"}, "model_file": "ours.safetensors"}
    with pytest.raises(HyperPersonaError, match=r"has 0 labell?ed authors"):
        copy.evaluate(**options)
    copy.delete(author=7)  # the inherited record has this author, and is deleted too
    assert copy.sql("from _inherited_records").empty
    assert copy.evaluate(**options)["note"].str.startswith("in-sample if").all()
