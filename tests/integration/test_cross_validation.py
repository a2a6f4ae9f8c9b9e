"""`hp evaluate` and `hp train` find signal, leak nothing between folds, and handle unusual labels."""

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import HyperPersonaError
from hyperpersona_dgl.evaluation.cross_validation import score_fold
from hyperpersona_dgl.evaluation.summary import compute_calibration_error
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.graph import loader
from hyperpersona_dgl.services import evaluate
from hyperpersona_dgl.storage import documents
from tests.support.factories import create_study, make_sentences, make_synthetic_corpus
from tests.support.paths import SAMPLE_PATH
from tests.support.results import get_metric

FAST_OPTIONS = {"folds": 3, "repeats": 1, "epochs": 2}
MODELS = "hyperpersona,majority,tfidf,linear,bagged-svm"


def make_duplicated_corpus(duplication):
    """Return 100 texts with random labels, each repeated three times unless `duplication` is "none"."""
    table = make_synthetic_corpus(100, seed=1)
    if duplication == "none":
        return table
    rng = np.random.default_rng(1)
    table = pd.concat([table.assign(author=table["id"], wave=wave) for wave in range(3)]).drop(columns="id")
    table["text"] = table["text"].str.upper().where(table["wave"] == 1, table["text"])
    if duplication == "identical":
        return table.drop(columns="author")
    table["text"] += [" " + sentence for sentence in make_sentences(rng, len(table))]
    if duplication == "by one author with other labels":
        table["openness"] = table["wave"] + rng.random(len(table))
    return table


def make_extreme_labels():
    """Return ten texts with a label of very large values and a nearly constant one."""
    table = make_synthetic_corpus(10).drop(columns="neuroticism")
    return table.assign(huge=np.arange(1, 11) * 1e13, flat=[3, 3, 3, 3, 5] * 2)


@pytest.fixture(scope="module")
def signal_evaluation(tmp_path_factory):
    """Return a study with a planted signal, and the metrics of its only run, an evaluation."""
    study = create_study(make_synthetic_corpus(120, with_signal=True), tmp_path_factory.mktemp("signal") / "s.duckdb")
    return study, study.evaluate(model=MODELS, **FAST_OPTIONS)


@pytest.fixture(scope="module")
def continuous_evaluation(tmp_path_factory):
    """Return a table whose continuous O follows N and is missing for a third, its study, and an evaluation."""
    table = make_synthetic_corpus(90, with_signal=True)
    noise = np.random.default_rng(0).normal(size=90)
    table["openness"] = (30 + 10 * table["neuroticism"] + noise).mask(np.arange(90) < 30)
    study = create_study(table, tmp_path_factory.mktemp("continuous") / "store.duckdb")
    return table, study, study.evaluate(model=MODELS, folds=3, epochs=1)


@pytest.mark.parametrize("model", ["hyperpersona", "tfidf", "linear", "bagged-svm"])
def test_evaluate_finds_planted_signal(signal_evaluation, model):
    _, metrics = signal_evaluation
    assert get_metric(metrics, "accuracy", model).value > 0.9
    assert get_metric(metrics, "p_holm", model, "N").value < 0.001


def test_evaluate_majority_baseline_is_at_chance(signal_evaluation):
    _, metrics = signal_evaluation
    assert get_metric(metrics, "accuracy", "majority").value == 0.5


def test_evaluate_stores_predictions_without_making_them_current(signal_evaluation):
    study, _ = signal_evaluation
    assert study.sql("select count(*) from all_predictions").iloc[0, 0] == 120
    assert study.sql("from predictions").empty


def test_train_paper_recipe_learns_planted_signal():
    study = create_study(make_synthetic_corpus(200, sentence_count=4, with_signal=True))
    assert get_metric(study.train(recipe="paper", epochs=8), "auc").value > 0.9


@pytest.mark.parametrize("duplication", ["none", "by one author", "by one author with other labels", "identical"])
def test_random_labels_score_at_chance_despite_duplicates(duplication):
    study = create_study(make_duplicated_corpus(duplication))
    for metrics in (study.evaluate(**FAST_OPTIONS), study.train(epochs=2)):
        accuracies = metrics.query("metric == 'accuracy' and trait == 'N'")
        assert accuracies["value"].between(0.35, 0.63).all()
        assert (accuracies["n"] == (300 if duplication == "identical" else 100)).all()
    stored = study.sql("select value, score from predictions join labels using (doc_id, trait) where trait = 'N'")
    assert compute_calibration_error(stored["value"].to_numpy(), stored["score"].to_numpy()) < 0.12


def test_evaluate_finds_nothing_in_twenty_authors_with_random_labels():
    rng = np.random.default_rng(0)
    table = make_synthetic_corpus(20).drop(columns="neuroticism")
    table = table.assign(**{trait: np.where(rng.permutation(20) < 4, "y", "n") for trait in "OCEAN"})
    metrics = create_study(table).evaluate(model="linear,tfidf,majority", repeats=1)
    assert metrics.query("metric == 'p_holm'")["value"].min() > 0.05
    assert (metrics.query("metric == 'auc'")["low"] <= 0.5).all()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_evaluate_scores_fold_independently_of_its_labels(ingested, recipe):
    table = pd.read_csv(SAMPLE_PATH)
    folds = pd.DataFrame({"doc_id": table["id"], "fold": np.arange(100) % 3})

    def evaluate_scores():
        run_id = ingested.evaluate("O,N", folds_file=folds, model=MODELS, recipe=recipe, epochs=2).attrs["run_id"]
        return ingested.sql(
            "select * exclude run_id from _predictions join folds using (run_id, doc_id) "
            f"where run_id = {run_id} order by all"
        )

    before = evaluate_scores()
    table.loc[folds["fold"] == 0, ["O", "N"]] = "y"
    ingested.ingest(table)
    is_unchanged = before["score"] == evaluate_scores()["score"]
    assert is_unchanged[before["fold"] == 0].all()
    assert is_unchanged[before["fold"] != 0].mean() < 0.05


def test_evaluate_scores_text_independently_of_others_in_its_fold(ingested):
    folds = pd.DataFrame({"doc_id": pd.read_csv(SAMPLE_PATH)["id"], "fold": np.arange(100) % 2})
    ingested.evaluate("N", folds_file=folds, model=MODELS, epochs=2)
    ingested.ingest(pd.DataFrame({"id": ["sample-099"], "text": ["1 2 3 4. " * 200]}), replace=True)
    ingested.evaluate("N", folds_file=folds, model=MODELS, epochs=2)
    scores = ingested.sql(
        "select min(score) as low, max(score) as high from _predictions join folds using (run_id, doc_id) "
        "where fold = 0 and doc_id <> 'sample-099' group by doc_id, model"
    )
    np.testing.assert_allclose(scores["low"], scores["high"], atol=1e-4)


def test_evaluate_rejects_folds_that_split_an_author():
    table = make_synthetic_corpus(40).assign(author=np.arange(40) // 2, neuroticism=np.arange(40) // 2 % 2)
    folds = pd.DataFrame({"doc_id": table["id"], "fold": np.arange(40) % 2})
    with pytest.raises(InputError, match="share an author or a text"):
        create_study(table).evaluate(folds_file=folds)


def test_evaluate_resumes_from_fold_checkpoints(ingested, monkeypatch):
    expected = ingested.evaluate("N", **FAST_OPTIONS)
    scored_folds = []

    def interrupt_third_call(task, context):
        scored_folds.append(task.split.fold)
        if len(scored_folds) == 3:
            raise KeyboardInterrupt
        return score_fold(task, context)

    monkeypatch.setattr(evaluate, "score_fold", interrupt_third_call)
    with pytest.raises(KeyboardInterrupt):
        ingested.evaluate("N", **FAST_OPTIONS)
    assert len(ingested.sql("from runs")) == 1
    pd.testing.assert_frame_equal(ingested.evaluate("N", **FAST_OPTIONS), expected)
    assert scored_folds == [0, 1, 2, 2]


def test_train_excludes_and_counts_authors_below_min_words(hp, ingested):
    short_count = ingested.sql("select count(*) from documents where n_words < 68").iloc[0, 0]
    result = hp("train", "--trait", "N", "--min-words", 68, "--epochs", 1)
    assert f"Left out {short_count} labeled authors" in result.stderr
    assert ingested.sql("select max(n) from metrics").iloc[0, 0] == 100 - short_count


@pytest.mark.parametrize("source", [["--stored"], ["--file", SAMPLE_PATH]], ids=["stored", "file"])
def test_predict_withholds_authors_below_min_words(hp, trained, source):
    short_count = trained.sql("select count(*) from documents where n_words < 68").iloc[0, 0]
    rows = hp.read_rows("predict", *source, "--trait", "N", "--by-author", "--min-words", 68)
    assert rows["score"].isna().sum() == short_count


def test_evaluate_counts_labeled_units_of_each_trait(continuous_evaluation):
    *_, metrics = continuous_evaluation
    assert get_metric(metrics, "r", trait="O").n == 60
    assert get_metric(metrics, "accuracy", trait="N").n == 90


def test_evaluate_predicts_continuous_label(continuous_evaluation):
    table, _, metrics = continuous_evaluation
    assert get_metric(metrics, "r", trait="O").value > 0.9
    assert get_metric(metrics, "rmse", trait="O").value < table["openness"].std() / 2
    assert get_metric(metrics, "r_with_N", trait="O").value > 0.9


def test_evaluate_repeats_three_times_on_small_sample(continuous_evaluation):
    _, study, _ = continuous_evaluation
    assert study.sql("select max(repeat) from folds").iloc[0, 0] == 2


def test_evaluate_subtracts_best_baseline(continuous_evaluation):
    *_, metrics = continuous_evaluation
    (gain,) = metrics[metrics["metric"].str.startswith("r_minus_") & (metrics["trait"] == "O")].itertuples()
    best_baseline_r = metrics.query("metric == 'r' and trait == 'O' and model != 'hyperpersona'")["value"].max()
    assert gain.value == pytest.approx(get_metric(metrics, "r", trait="O").value - best_baseline_r)


def test_train_scores_continuous_trait_on_its_scale(continuous_evaluation):
    _, study, _ = continuous_evaluation
    study.train(epochs=1)
    predictions = study.predict(stored=True, trait="O")
    assert predictions["score"].between(25, 45).all()
    assert predictions["label"].isna().all()


def test_ingest_rejects_label_past_limit():
    table = make_extreme_labels()
    with pytest.raises(HyperPersonaError, match="past the limit"):
        create_study(table.assign(huge=table["huge"] * 1e27), label="huge=huge")


def test_train_handles_huge_and_nearly_constant_labels():
    metrics = create_study(make_extreme_labels(), label=["huge=huge", "flat=flat"]).train(model="linear", seed=1)
    assert np.isfinite(metrics[["value", "low", "high"]]).all(axis=None)
    assert metrics.query("metric == 'r2'")["low"].min() > -20
    assert (metrics.query("model == 'majority' and metric == 'r'")["value"] == 0).all()


def test_train_streams_corpus_larger_than_cache(monkeypatch):
    study = create_study(make_synthetic_corpus(80, with_signal=True))
    monkeypatch.setattr(loader, "_CACHE_BYTES", 0)
    monkeypatch.setattr(loader, "_BLOCK_BYTES", 100_000)
    monkeypatch.setattr(loader, "_CHUNK_BYTES", 300_000)
    read_encoded = documents.read_encoded
    read_sizes = []

    def record_read(store, doc_keys, **options):
        read_sizes.append(len(doc_keys))
        return read_encoded(store, doc_keys, **options)

    monkeypatch.setattr(documents, "read_encoded", record_read)
    assert get_metric(study.train(epochs=2), "accuracy").value > 0.9
    block_sizes = [size for size in read_sizes if size < 20]
    assert sum(block_sizes) >= 3 * 80  # one pass for the features and one for each epoch, a small block at a time
    assert get_metric(study.train(recipe="paper", epochs=1), "accuracy").n == 16
