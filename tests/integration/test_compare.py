"""`hp compare` on stored scores."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hyperpersona_dgl import Study
from hyperpersona_dgl.exceptions import OptionError
from tests.support.factories import SIGNAL_SENTENCE, create_study, make_synthetic_corpus
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH


@pytest.fixture(scope="module")
def planted_store_path(tmp_path_factory, trained_store_path):
    """Return the trained sample, with the columns `mood` and `level`, which follow extraversion."""
    study = Study(shutil.copy(trained_store_path, tmp_path_factory.mktemp("planted")))
    table = pd.read_csv(SAMPLE_PATH)
    is_extravert = table["E"] == "y"
    study.ingest(
        table.assign(mood=np.where(is_extravert, "Lively", "calm"), level=is_extravert * 10 + np.arange(100) % 3)
    )
    return study.path


@pytest.fixture
def planted_study(planted_store_path):
    return Study(shutil.copy(planted_store_path, DEFAULT_STORE_NAME))


@pytest.fixture(scope="module")
def wave_store_path(tmp_path_factory):
    """Return a trained study of forty authors, two questions and two waves. Half write about worry in the second."""
    table = make_synthetic_corpus(80, sentence_count=3).drop(columns=["id", "neuroticism"])
    table["more"] = make_synthetic_corpus(80, seed=1, sentence_count=2)["text"]
    authors = np.arange(80) // 2
    waves = np.arange(80) % 2 + 1
    is_worried = (waves == 2) & (authors % 2 == 0)
    table.loc[is_worried, "text"] += " " + SIGNAL_SENTENCE
    table = table.assign(author=authors, wave=waves, worry=2 + 4 * is_worried + authors % 3, height=150 + authors)
    table["mood"] = np.select([is_worried, authors % 4 == 1], ["afraid", "calm"], default="glad")
    table["arm"] = np.select([waves == 2, authors < 20], ["", "a"], default="b")
    path = tmp_path_factory.mktemp("waves") / "store.duckdb"
    study = create_study(table, path, text_column=["text", "more"], label=["worry=worry", "mood=mood", "height=height"])
    study.train(model="linear")
    return study.path


@pytest.fixture
def wave_study(wave_store_path):
    return Study(shutil.copy(wave_store_path, DEFAULT_STORE_NAME))


def test_compare_finds_planted_group_difference(hp, planted_study):
    row = hp.read_rows("compare", "--by", "MOOD", "--control", "age,condition").set_index("trait").loc["E"]
    assert row[["group", "reference", "measure", "n", "unscored"]].tolist() == ["Lively", "calm", "d", 50, 0]
    assert 0 < row["low"] < row["effect"] < row["high"]
    assert row["p_holm"] < 0.01
    assert row["observed_difference"] == pytest.approx(1)


def test_compare_by_number_counts_short_texts_as_unscored(planted_study):
    (row,) = planted_study.compare("level", trait="E", min_words=65).itertuples()
    assert row.measure == "beta"
    assert row.low > 0
    assert row.unscored > 0
    assert row.n + row.unscored == 100


def test_compare_by_stored_trait(trained):
    assert trained.compare("e", trait="E")[["group", "reference"]].iloc[0].tolist() == ["1", "0"]


def test_compare_equals_welch_test_of_scores_and_labels(trained):
    stored = trained.sql(
        "select score, value, meta->>'condition' as condition from predictions join labels using (doc_id, trait) "
        "join documents using (doc_id) where trait = 'N'"
    )
    morning = stored[stored["condition"] == "morning"]
    evening = stored[stored["condition"] == "evening"]
    (row,) = trained.compare("condition", trait="N", length_control=False).itertuples()
    results = {"score": (row.difference, row.p), "value": (row.observed_difference, row.observed_p)}
    for column, (difference, p_value) in results.items():
        expected_p_value = stats.ttest_ind(morning[column], evening[column], equal_var=False).pvalue
        assert difference == pytest.approx(morning[column].mean() - evening[column].mean())
        assert p_value == pytest.approx(expected_p_value, abs=0.01)
    assert row.effect == pytest.approx(row.difference / stored["value"].std(), rel=0.03)


def test_compare_prints_predicted_and_observed_effects(hp, trained):
    result = hp("compare", "--by", "condition", "--trait", "N")
    assert "tests of predicted scores" in result.stderr
    comparison = trained.compare("condition", trait="N")
    (line,) = result.stdout.splitlines()[2:]
    assert f"{comparison['effect'][0]:+.2f} [" in line
    assert f"{comparison['observed_effect'][0]:+.2f} [" in line


def test_compare_by_column_from_labels_file(hp, trained):
    table = pd.read_csv(SAMPLE_PATH)
    table[["id"]].assign(extraversion=table["E"], arm=table["E"], email="a@example.org").to_csv(
        "scores.csv", index=False
    )
    hp("ingest", SAMPLE_PATH, "--labels", "scores.csv")
    metadata = json.loads(trained.sql("select meta from documents where doc_id = 'sample-001'").iloc[0, 0])
    assert metadata == {"condition": "morning", "age": "54", "arm": "y"}
    assert trained.compare("arm", trait="E")["effect"].item() > 0


def test_compare_does_not_test_model_at_chance():
    table = make_synthetic_corpus(60, sentence_count=2).drop(columns="neuroticism")
    table = table.assign(noise=np.random.default_rng(0).normal(size=60), arm=np.arange(60) % 2)
    table.loc[table["arm"] == 1, "text"] += " " + SIGNAL_SENTENCE
    study = create_study(table, label="noise=noise", levels="doc,sent")
    study.train(model="linear")
    row = study.compare("arm").iloc[0]
    assert row[["low", "high", "p", "p_holm"]].isna().all()
    assert "does not beat chance" in row["note"]
    assert row["observed_p"] > 0


def test_compare_excludes_in_sample_scores(ingested):
    run_id = ingested.train("N", recipe="paper", epochs=1).attrs["run_id"]
    (row,) = ingested.compare("condition", run=run_id).itertuples()
    assert row.n + row.n_reference == 20
    assert row.unscored + row.unscored_reference == 80
    assert row.observed_n == 50


def test_compare_waves_within_authors(wave_study):
    rows = wave_study.compare("wave", length_control=False).set_index("trait")
    assert rows.index.tolist() == ["height", "mood_afraid", "mood_calm", "mood_glad", "worry"]
    assert rows["within_authors"].all()
    assert (rows["unit"] == "row").all()
    assert (rows["n"] == 40).all()
    assert rows["observed_difference"].tolist() == pytest.approx([0, 0.5, 0, -0.5, 2])
    assert rows["low"]["worry"] > 0
    assert rows["low"]["mood_afraid"] > 0
    means = wave_study.sql(
        "select avg(score) from row_predictions join answers using (row_id) join documents using (doc_id) "
        "where trait = 'worry' group by meta->>'wave' order by meta->>'wave'"
    )
    assert rows["difference"]["worry"] == pytest.approx(means.iloc[1, 0] - means.iloc[0, 0])


def test_compare_uses_unit_of_each_trait(wave_study):
    rows = wave_study.compare("arm", trait="height,worry")
    assert rows[["unit", "n", "within_authors"]].to_numpy().tolist() == [["author", 20, False], ["row", 40, False]]


def test_compare_uses_documents_if_column_varies_within_rows(wave_study):
    (row,) = wave_study.compare("question", trait="worry").itertuples()
    assert (row.unit, row.n, row.within_authors, row.observed_difference) == ("doc", 80, True, pytest.approx(0))


def test_compare_accepts_evaluation_only_at_its_own_unit(wave_study):
    run_id = wave_study.evaluate("height", model="linear", folds=2, repeats=1).attrs["run_id"]
    assert wave_study.compare("arm", run=run_id)["n"].item() == 20
    with pytest.raises(OptionError, match="one score of height for each author"):
        wave_study.compare("wave", run=run_id)


def test_compare_includes_measure_named_like_trait(wave_study):
    statements = [SIGNAL_SENTENCE, "I am so scared.", "I feel calm.", "All is well."]
    wave_study.measure("worry", items=pd.DataFrame({"text": statements, "key": list("++--")}))
    assert wave_study.compare("wave")["trait"].tolist()[-2:] == ["worry", "worry_measure"]
    (row,) = wave_study.compare("wave", trait="worry_measure", length_control=False).itertuples()
    assert row.measure == "d_of_scores"
    assert row.low > 0
    assert np.isnan(row.observed_p)
