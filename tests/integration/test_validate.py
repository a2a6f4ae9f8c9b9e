"""`validate` on stores: held-out scores, options, figures and errors."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.exceptions import InsufficientDataError, ModelError, OptionError
from tests.support.factories import TINY_ENCODER
from tests.support.paths import DEFAULT_STORE_NAME, PROJECT_ROOT, SAMPLE_PATH

DIARY = pd.read_csv(PROJECT_ROOT / "hyperpersona_dgl/data/example-diary.csv")


@pytest.fixture(scope="module")
def diary_store_path(tmp_path_factory):
    """Return a store with a label for each row (mood) and one for each author (level), and a linear model of both."""
    study = Study(tmp_path_factory.mktemp("diary") / "store.duckdb")
    diary = DIARY.assign(
        level=DIARY.groupby("participant")["mood"].transform("mean"),
        day=np.where(DIARY["date"] > "2026-03-05", "late", "early"),
    )
    study.ingest(diary, label={"mood": "mood", "level": "level"}, encoder=TINY_ENCODER, layers="1-2")
    study.train(model="linear")
    return study.path


@pytest.fixture
def diary(diary_store_path):
    return Study(shutil.copy(diary_store_path, DEFAULT_STORE_NAME))


def get_values(table):
    return table[table["group"].isna()].set_index(["trait", "metric"])["value"]


def test_validate_repeats_metrics_of_train(diary):
    table = diary.validate()
    assert list(table)[:7] == ["trait", "metric", "group", "value", "low", "high", "n"]
    stored = diary.sql("select trait, metric, value from metrics where model = 'linear' and trait = 'mood'")
    stored = stored.set_index(["trait", "metric"])["value"]
    assert {"r", "r2", "rmse", "r_within", "r_between"} <= set(stored["mood"].index)
    assert get_values(table)[stored.index].tolist() == pytest.approx(stored.tolist(), abs=1e-5)
    assert {"icc", "reliability"} <= set(get_values(table)["level"].index)
    assert "r_within" not in get_values(table)["level"]


def test_validate_splits_author_trait_by_column_that_varies_within_authors(diary):
    rows = diary.validate("level", by="day", reference="LATE").query("metric.str.startswith('bias') and group.notna()")
    assert rows[["group", "n"]].to_numpy().tolist() == [["late", 40], ["early", 80], ["early vs late", 120]]


def test_validate_learning_curve_never_trains_on_tested_author(diary, monkeypatch):
    from hyperpersona_dgl.analysis.validation import learning_curve

    cross_fit = learning_curve.cross_fit
    author_counts = set()

    def check_splits(kind, problem, labels, splits, *arguments, **options):
        for split in splits:
            assert set(problem.groups[split.fit_indices]).isdisjoint(problem.groups[split.test])
            author_counts.add(len(set(problem.groups[split.fit_indices])))
        return cross_fit(kind, problem, labels, splits, *arguments, **options)

    monkeypatch.setattr(learning_curve, "cross_fit", check_splits)
    groups = diary.validate("level", learning_curve=True)["group"].dropna()
    assert groups.tolist()[:-1] == ["authors=10", "authors=16", "words=5", "words=10", "words=25"]
    assert author_counts == {10}


def test_validate_measure_against_label_needs_no_run(ingested):
    scores = ingested.measure("low_mood", items=PROJECT_ROOT / "examples/low-mood.csv")["score"]
    labels = pd.read_csv(SAMPLE_PATH)["N"] == "y"
    values = get_values(ingested.validate("N", measure="low_mood", reliability={"N": 0.64}))["low_mood"]
    assert values["r"] == pytest.approx(scores.corr(labels), abs=1e-5)
    assert values["r_disattenuated"] == pytest.approx(values["r"] / 0.8)
    assert {"auc", "reliability", "r_with_O"} <= set(values.index)
    assert {"rmse", "bias", "kappa"}.isdisjoint(values.index)


def test_validate_leaves_out_in_sample_scores(ingested):
    run_id = ingested.train("N", recipe="paper", epochs=1).attrs["run_id"]
    assert set(ingested.validate(run=run_id)["n"]) == {20}


def test_validate_prints_and_plots_each_kind_of_evidence(hp, trained):
    output = hp("validate", "--by", "condition", "--plot", "all.svg").stdout
    for heading in ("Whole sample", "Correlations with other labels", "Groups", "Differences between groups"):
        assert heading in output
    assert max(map(len, output.splitlines())) <= 110
    assert "Accuracy by condition" in Path("all.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "height"}, OptionError, 'no column "height"'),
        ({"by": "day", "reference": "noon"}, OptionError, "none of the groups: early, late"),
        ({"by": "level"}, InsufficientDataError, "0 groups with at least 10"),
        ({"reference": "late"}, OptionError, "no effect without"),
        ({"measure": "low_mood", "run": 1}, OptionError, "not both"),
        ({"trait": "level", "plot": "curve.png", "plot_kind": "curve"}, OptionError, "needs a learning curve"),
    ],
)
def test_validate_rejects_invalid_options(diary, options, error, message):
    with pytest.raises(error, match=message):
        diary.validate(**options)
    assert not Path("curve.png").exists()


def test_validate_rejects_store_without_scores(ingested):
    with pytest.raises(ModelError, match="no trained model and no measure"):
        ingested.validate()
