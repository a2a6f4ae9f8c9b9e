"""A survey with several questions and waves, a categorical trait, covariates, and a new sample."""

import inspect
import shutil

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import HyperPersonaError, Study
from hyperpersona_dgl.storage.store import Store
from tests.support.factories import SIGNAL_SENTENCE, create_study, make_sentences
from tests.support.paths import DEFAULT_STORE_NAME
from tests.support.results import get_metric

READ_OPTIONS = {"text_column": ["Q1", "Q2"], "label": {"fear": "fear", "age": "age", "mood": "mood"}}
READ_FLAGS = ["--text-column", "Q1", "--text-column", "Q2", "--label", "fear=fear", "--label", "mood=mood"]
FAST_OPTIONS = {"model": "linear", "folds": 4, "repeats": 1}


def make_survey(author_count=40, seed=0):
    """Return two waves. Q1 reveals `fear` and `mood`, which change between them. Q2 reveals nothing."""
    rng = np.random.default_rng(seed)
    fear_levels = rng.integers(0, 3, 2 * author_count)
    return pd.DataFrame(
        {
            "participant": np.repeat([f"s{seed}-{index}" for index in range(author_count)], 2),
            "wave": [1, 2] * author_count,
            "Q1": [" ".join(make_sentences(rng, 3 - level) + [SIGNAL_SENTENCE] * level) for level in fear_levels],
            "Q2": [" ".join(make_sentences(rng, 2)) for _ in fear_levels],
            "fear": fear_levels + 1,
            "mood": np.array(["calm", "uneasy", "afraid"])[fear_levels],
            "age": np.repeat(rng.integers(20, 70, author_count), 2),
            "site": np.repeat(rng.choice(["north", "south"], author_count), 2),
        }
    )


def train_copy(store_path, directory, trait, **options):
    """Train a copy of a store, and return its path and the metrics."""
    study = Study(shutil.copy(store_path, directory))
    return study.path, study.train(trait, **options)


@pytest.fixture(scope="module")
def survey_store_path(tmp_path_factory):
    return create_study(make_survey(), tmp_path_factory.mktemp("survey") / "store.duckdb", **READ_OPTIONS).path


@pytest.fixture
def study(survey_store_path):
    return Study(shutil.copy(survey_store_path, DEFAULT_STORE_NAME))


@pytest.fixture(scope="module")
def mood_run(tmp_path_factory, survey_store_path):
    return train_copy(survey_store_path, tmp_path_factory.mktemp("mood"), "mood", epochs=1)


@pytest.fixture
def mood_study(mood_run):
    """Return the default store, with the default model trained on the categorical trait."""
    path, _ = mood_run
    return Study(shutil.copy(path, DEFAULT_STORE_NAME))


@pytest.fixture(scope="module")
def linear_run(tmp_path_factory, survey_store_path):
    return train_copy(survey_store_path, tmp_path_factory.mktemp("linear"), ["fear", "mood"], model="linear")


@pytest.fixture
def linear_study(linear_run):
    """Return the default store, with a linear model of `fear` and `mood`."""
    path, _ = linear_run
    return Study(shutil.copy(path, DEFAULT_STORE_NAME))


def test_train_uses_row_and_author_units_in_one_run(hp, study):
    result = hp("train", "--model", "linear")
    assert "For age, the unit is the author" in result.stderr
    assert "For fear, mood, the unit is the row" in result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["trait", "-----", "age", "fear", "mood"]
    metrics = study.sql("from metrics")
    assert get_metric(metrics, "r", "linear", "fear").n == 80
    assert get_metric(metrics, "r", "linear", "age").n == 40
    fold_counts = study.sql("select count(distinct fold) from folds join documents using (doc_id) group by author_id")
    assert fold_counts.max().item() == 1


@pytest.mark.parametrize("command", ["train", "evaluate"])
@pytest.mark.parametrize(
    ("trait", "id_column", "unit", "row_count"), [("fear", "row_id", "row", 80), ("age", "author_id", "author", 40)]
)
def test_export_predictions_reproduces_metrics(study, command, trait, id_column, unit, row_count):
    metrics = study.train(model="linear") if command == "train" else study.evaluate(**FAST_OPTIONS)
    expected_r = get_metric(metrics, "r", "linear", trait).value
    trait_table = pd.read_csv(study.export("predictions", "trait.csv", trait=trait, run=1))
    full_table = pd.read_csv(study.export("predictions", "all.csv", run=1))
    for table in (trait_table, full_table):
        assert table[trait].corr(table[f"{trait}_observed"]) == pytest.approx(expected_r)
    assert (trait_table.columns[0], set(trait_table["unit"]), len(trait_table)) == (id_column, {unit}, row_count)
    assert len(pd.read_csv(study.export("predictions", "documents.csv", by_document=True, run=1))) == 160


def test_export_predictions_needs_no_write_lock(study):
    study.train("fear", model="linear")
    study.ingest(make_survey(3, seed=1), **READ_OPTIONS)
    signature = Store(study.path).get_file_signature()
    with Store(study.path).acquire_write_lock("train"):
        assert pd.read_csv(study.export("predictions", "scores.csv"))["fear"].count() == 86
    assert Store(study.path).get_file_signature() == signature
    assert len(study.sql("from row_predictions")) == 80
    study.predict(stored=True)
    assert len(study.sql("from row_predictions")) == 86


def test_evaluate_uses_only_selected_question(study):
    informative = get_metric(study.evaluate("fear", question="q1", **FAST_OPTIONS), "r", "linear", "fear")
    uninformative = get_metric(study.evaluate("fear", question="Q2", **FAST_OPTIONS), "r", "linear", "fear")
    assert informative.value > 0.9
    assert informative.n == 80
    assert abs(uninformative.value) < 0.35


def test_train_rejects_unknown_question(hp, study):
    assert "Q1, Q2" in hp.capture_error("train", "--question", "Q9")


def test_predict_uses_only_questions_of_training(study):
    metrics = study.train("fear", question="Q1", model="linear")
    stored = study.predict(stored=True)
    assert stored["note"][stored["doc_id"].str.endswith("Q2")].str.contains("other questions").all()
    survey = make_survey()
    scores = study.predict(survey, text_column=["Q1", "Q2"], by_row=True)["score"]
    assert np.corrcoef(scores, survey["fear"])[0, 1] == pytest.approx(get_metric(metrics, "r", "linear", "fear").value)


def test_train_default_model_weights_informative_question():
    # Both answers may hold the signal sentence, so their pooled vector cannot say which did.
    study = create_study(make_survey().assign(Q2=make_survey(seed=7)["Q1"]), **READ_OPTIONS)
    assert get_metric(study.train("fear", epochs=1), "r", "hyperpersona", "fear").value > 0.9
    assert get_metric(study.train("fear", model="linear"), "r", "linear", "fear").value < 0.8


def test_evaluate_categorical_trait(study):
    metrics = study.evaluate("mood", folds=3, repeats=1, epochs=1)
    for metric in ("accuracy", "macro_f1", "auc"):
        assert get_metric(metrics, metric, trait="mood").value > 0.7


def test_export_predictions_has_class_probabilities(mood_study, mood_run):
    _, metrics = mood_run
    table = pd.read_csv(mood_study.export("predictions", "scores.csv"))
    probabilities = table[["mood_afraid", "mood_calm", "mood_uneasy"]]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    is_decisive = probabilities.max(axis=1) > 0.7  # below that, the thresholds may choose a rarer class
    assert is_decisive.any()
    assert (probabilities.idxmax(axis=1) == "mood_" + table["mood"])[is_decisive].all()
    accuracy = (table["mood"] == table["mood_observed"]).mean()
    assert accuracy == pytest.approx(get_metric(metrics, "accuracy", trait="mood").value)


def test_predict_and_explain_agree_on_class(hp, mood_study):
    text = " ".join([*[SIGNAL_SENTENCE] * 3, "We moved a table on Monday. You sold the keys at noon."])
    (row,) = hp.read_rows("predict", text).itertuples()
    assert row.label == "afraid"
    assert 0.5 < row.score < 1
    assert f"score {row.score:.3f} for afraid" in hp("explain", "--text", text).stderr


def test_explain_corpus_covers_every_class(mood_study):
    assert set(mood_study.explain()["trait"]) == {"mood: afraid", "mood: calm", "mood: uneasy"}


def test_evaluate_accepts_columns_and_traits_as_controls(study):
    metrics = study.evaluate("fear", control="age,SITE", **FAST_OPTIONS)
    assert list(metrics["model"].unique()) == ["linear", "controls", "linear+controls"]
    assert get_metric(metrics, "r2_minus_controls", "linear+controls", "fear").low > 0.4


def test_evaluate_rejects_evaluated_trait_as_control(hp, study):
    assert "both a control and a trait" in hp.capture_error("evaluate", "--control", "age")


def test_evaluate_treats_train_and_test_folds_as_one_split(study):
    ids = study.sql("select doc_id, author_id from documents")
    is_test = ids["author_id"].isin([f"s0-{index}" for index in range(10)])
    folds = ids[["doc_id"]].assign(fold=np.where(is_test, "Test", "train"))
    metrics = study.evaluate("fear", model="linear", folds_file=folds)
    assert get_metric(metrics, "r", "linear", "fear").n == 20
    assert set(study.sql("select doc_id from all_predictions")["doc_id"]) == set(ids["doc_id"][is_test])
    repeated_metrics = study.evaluate("fear", model="linear", folds_file=study.export("folds", "folds.csv"))
    pd.testing.assert_frame_equal(repeated_metrics, metrics)


def test_evaluate_test_excludes_training_authors_and_stores_nothing(hp, linear_study):
    new_authors = make_survey(15, seed=1)
    # The synthetic vocabulary is so small that some new texts would be near-duplicates of training texts.
    new_authors[["Q1", "Q2"]] = new_authors[["Q1", "Q2"]].map(lambda text: " ".join(reversed(text.split())))
    same_texts = make_survey()[:6].assign(participant=list("aabbcc"))
    same_ids = make_survey(2, seed=2).assign(participant=["S0-9", "S0-9", "s0-8", "s0-8"])
    pd.concat([new_authors, same_texts, same_ids]).to_csv("new.csv", index=False)
    signature = Store(linear_study.path).get_file_signature()

    assert "Left out 5 of 20 authors" in hp("evaluate", "--test", "new.csv", *READ_FLAGS).stderr
    metrics = hp.read_rows("evaluate", "--test", "new.csv", *READ_FLAGS)
    predictions = linear_study.predict(new_authors, text_column=["Q1", "Q2"], by_row=True).set_index("trait")
    correlation = get_metric(metrics, "r", "linear", "fear")
    assert correlation.value == pytest.approx(np.corrcoef(predictions["score"]["fear"], new_authors["fear"])[0, 1])
    assert correlation.n == 30
    expected_accuracy = (predictions["label"]["mood"].to_numpy() == new_authors["mood"]).mean()
    assert get_metric(metrics, "accuracy", "linear", "mood").value == pytest.approx(expected_accuracy)
    assert Store(linear_study.path).get_file_signature() == signature


def test_evaluate_test_rejects_training_sample(linear_study):
    with pytest.raises(HyperPersonaError, match="too few"):
        linear_study.evaluate(test=make_survey(), **READ_OPTIONS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--test", "new.csv", "--folds", 3], "leave out --folds"), (["--run", 1], "go with --test")],
)
def test_evaluate_rejects_options_of_other_mode(hp, linear_study, arguments, message):
    make_survey(15, seed=1).to_csv("new.csv", index=False)
    assert message in hp.capture_error("evaluate", *arguments)


def test_study_docstrings_have_example_and_every_parameter():
    for name, method in inspect.getmembers(Study, inspect.isfunction):
        if name.startswith("_"):
            continue
        assert ">>>" in method.__doc__
        for parameter in list(inspect.signature(method).parameters.values())[1:]:
            assert parameter.kind is not parameter.VAR_KEYWORD
            assert f"\n{parameter.name} : " in method.__doc__


def test_study_accepts_whole_floats_as_integers(study):
    doc_id = study.sql("select doc_id from documents").iloc[0, 0]
    assert len(study.similar(doc=doc_id, k=3.0)) == 3
    assert study.evaluate("fear", model="linear", folds=4.0, repeats=1.0, seed=2.0).attrs["run_id"] == 1


def test_study_rejects_fractional_integer_option(study):
    with pytest.raises(HyperPersonaError, match="whole number"):
        study.evaluate(folds=2.5)
