"""The main workflow, through the command line and `Study`: ingest, train, predict and query."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.cli import InProcessCli, run_cli_process
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH
from tests.support.results import get_metric, hash_store_views

TEXT = "I stayed up all night worrying about the exam, and now I cannot think straight."
SAMPLE = pd.read_csv(SAMPLE_PATH)
VIEW_COLUMNS = {
    "documents": "doc_id author_id text n_sentences n_words vector meta",
    "sentences": "doc_id sentence_no text start_char end_char vector weight",
    "words": "doc_id sentence_no word_no text start_char end_char vector weight",
    "labels": "doc_id trait value",
    "runs": "run_id created_at kind model config",
    "predictions": "run_id doc_id trait score label role",
    "all_predictions": "run_id doc_id trait score label role",
    "author_predictions": "run_id author_id trait score label role n_words",
    "metrics": "run_id model trait metric value low high n",
}
VECTOR_QUERY = "select text, vector from documents limit 1"


def run_on_store_copy(tmp_path_factory, source_path, *arguments):
    """Run a command on a copy of a store, or on a new one, and return the store's path and the command's result."""
    path = tmp_path_factory.mktemp("workflow") / DEFAULT_STORE_NAME
    if source_path is not None:
        shutil.copy(source_path, path)
    return path, InProcessCli()(*arguments, "--store", path, "--format", "json")


def parse_rows(result):
    return pd.DataFrame(json.loads(result.stdout))


@pytest.fixture(scope="module")
def first_ingest(tmp_path_factory):
    return run_on_store_copy(tmp_path_factory, None, "ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER)


@pytest.fixture(scope="module")
def two_trait_metrics(tmp_path_factory, ingested_store_path):
    arguments = ["train", "--trait", "neuroticism", "--trait", "1", "--epochs", 2]
    _, result = run_on_store_copy(tmp_path_factory, ingested_store_path, *arguments)
    return parse_rows(result)


@pytest.fixture(scope="module")
def paper_run(tmp_path_factory, trained_store_path):
    """Return a store whose run 2 uses the paper's recipe, and the result of the command that trained it."""
    arguments = ["train", "--trait", "N", "--recipe", "paper", "--epochs", 2]
    return run_on_store_copy(tmp_path_factory, trained_store_path, *arguments)


@pytest.fixture
def paper_study(paper_run):
    path, _ = paper_run
    return Study(shutil.copy(path, DEFAULT_STORE_NAME))


@pytest.fixture(scope="module")
def wordless_study(tmp_path_factory):
    """Return a trained study without word vectors."""
    path = tmp_path_factory.mktemp("wordless") / DEFAULT_STORE_NAME
    study = create_study(make_synthetic_corpus(40, with_signal=True), path, levels="doc,sent")
    study.train(epochs=1)
    return study


@pytest.fixture
def model_bytes(hp, trained):
    hp("export", "model", "-o", "model.safetensors")
    return Path("model.safetensors").read_bytes()


def test_ingest_reports_counts_and_text_column(first_ingest):
    _, result = first_ingest
    (counts,) = json.loads(result.stdout)
    assert counts.items() >= {"new": 100, "already_stored": 0, "labels": 500}.items()
    assert "text from text" in result.stderr


def test_ingest_is_idempotent(hp, first_ingest):
    path, _ = first_ingest
    shutil.copy(path, DEFAULT_STORE_NAME)
    assert hp.read_rows("ingest", SAMPLE_PATH)["new"].item() == 0
    assert hash_store_views(DEFAULT_STORE_NAME) == hash_store_views(path)


def test_ingest_stores_other_columns_as_meta(hp, first_ingest):
    path, _ = first_ingest
    rows = hp.read_rows("sql", "select meta->>'age' as age from documents", "--store", path)
    assert rows["age"].astype(int).tolist() == SAMPLE["age"].tolist()


def test_ingest_dry_run_stores_nothing(hp):
    counts = hp.read_rows("ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER, "--dry-run")
    assert set(counts.columns) >= {"new", "expected_time"}
    assert list(Path().iterdir()) == []


def test_ingest_replace_updates_text_and_invalidates_its_predictions(hp, trained):
    Path("edited.csv").write_text(f'id,text\nsample-001,"{TEXT}"\n')
    assert "--keep-both" in hp.capture_error("ingest", "edited.csv")
    hp("ingest", "edited.csv", "--replace")
    assert trained.sql("select text from sentences where doc_id = 'sample-001'")["text"].tolist() == [TEXT]
    assert trained.sql("from predictions where doc_id = 'sample-001'").empty
    assert len(trained.predict(stored=True).dropna(subset="score")) == 500


def test_ingest_labels_adds_trainable_trait(hp, trained):
    lines = [f"sample-{number:03},{number / 10}\n" for number in range(1, 41)]
    Path("grit.csv").write_text("id,grit\n" + "".join(lines))
    hp("ingest", "--labels", "grit.csv", "--label", "grit=grit")
    metrics = hp.read_rows("train", "--trait", "GRIT", "--epochs", 1)
    assert get_metric(metrics, "rmse", trait="grit").n == 40


def test_info_describes_ingested_store(hp, first_ingest):
    path, _ = first_ingest
    values = hp.read_rows("info", "--store", path).set_index("item")["value"]
    assert values["documents"] == "100"
    assert values["encoder"] == TINY_ENCODER
    assert values["layers"] == "1-2"
    assert values["label N"] == "n = 100; 50 high, 50 low"


def test_train_reports_metrics_with_majority_baseline(two_trait_metrics):
    metrics = two_trait_metrics
    assert list(metrics.columns) == ["model", "trait", "metric", "value", "low", "high", "n"]
    assert list(metrics["trait"].unique()) == ["O", "N", "mean"]
    assert get_metric(metrics, "accuracy", "majority").value <= 0.5 < get_metric(metrics, "accuracy").value
    assert (metrics["n"] == 100).all()
    assert (metrics["low"] <= metrics["high"]).all()


def test_train_result_depends_only_on_seed(hp, ingested, two_trait_metrics):
    arguments = ["train", "--trait", "o,n", "--epochs", 2]
    pd.testing.assert_frame_equal(two_trait_metrics, hp.read_rows(*arguments))
    assert not two_trait_metrics.equals(hp.read_rows(*arguments, "--seed", 1))


def test_train_metrics_match_stored_predictions(trained):
    accuracy = trained.sql(
        "select avg(((score >= 0.5) = (value = 1))::int) from predictions join labels using (doc_id, trait)"
    ).iloc[0, 0]
    assert get_metric(trained.sql("from metrics"), "accuracy").value == pytest.approx(accuracy)
    assert trained.sql("select distinct role from predictions")["role"].tolist() == ["test"]


def test_train_paper_recipe_holds_out_test_split(paper_run, paper_study):
    _, result = paper_run
    assert get_metric(parse_rows(result), "accuracy").n == 20
    roles = paper_study.sql("select role from all_predictions where run_id = 2")["role"]
    assert roles.value_counts().to_dict() == {"train": 70, "test": 20, "validation": 10}


def test_train_only_default_run_replaces_current_model(hp, paper_study):
    hp("train", "--trait", "N", "--levels", "sentence", "--epochs", 1)
    assert paper_study.sql("select distinct run_id from predictions")["run_id"].tolist() == [1]
    hp("train", "--trait", "E", "--epochs", 1)
    runs = hp.read_rows("predict", TEXT)[["trait", "run_id"]]
    assert runs.to_numpy().tolist() == [["O", 1], ["C", 1], ["E", 4], ["A", 1], ["N", 1]]


def test_predict_uses_requested_run(hp, paper_study):
    assert hp.read_rows("predict", TEXT, "--run", 2)[["trait", "run_id"]].to_numpy().tolist() == [["N", 2]]


def test_export_omits_in_sample_scores_of_paper_run(hp, paper_study):
    hp("export", "predictions", "--run", 2, "-o", "scores.csv")
    assert pd.read_csv("scores.csv")["N"].count() == 20


def test_predict_labels_only_scores_away_from_threshold(hp, trained):
    rows = hp.read_rows("predict", TEXT)
    assert list(rows.columns) == ["doc_id", "trait", "score", "label", "n_words", "run_id", "note"]
    labeled_rows = rows[rows["note"].isna()]
    assert not labeled_rows.empty
    assert labeled_rows["label"].tolist() == ["high" if score >= 0.5 else "low" for score in labeled_rows["score"]]
    assert (rows["label"].isna() == (rows["score"] - 0.5).abs().lt(0.05)).all()


def test_predict_input_routes_agree_and_store_nothing(hp, trained):
    original_hashes = hash_store_views(trained.path)
    expected_scores = hp.read_rows("predict", TEXT)["score"]
    Path("new.csv").write_text(f'id;text\n007;"{TEXT}"\n')
    for rows in (
        hp.read_rows("predict", input=TEXT),
        hp.read_rows("predict", "-", input=TEXT.encode("utf-16")),
        hp.read_rows("predict", "--file", "new.csv"),
        pd.read_csv(io.StringIO(hp("predict", TEXT, "--format", "csv").stdout)),
        trained.predict([TEXT]),
        trained.predict(pd.DataFrame({"text": [TEXT]})),
    ):
        np.testing.assert_allclose(rows["score"], expected_scores, atol=1e-6)
    assert hash_store_views(trained.path) == original_hashes


@pytest.mark.parametrize("is_trained_first", [False, True])
def test_predict_stored_text_matches_new_text(hp, ingested, is_trained_first):
    if is_trained_first:
        ingested.train("N", epochs=1)
    ingested.ingest(pd.DataFrame({"id": ["extra"], "text": [TEXT]}))
    if not is_trained_first:
        ingested.train("N", epochs=1)
    stored_score = hp.read_rows("predict", "--stored").set_index("doc_id")["score"]["extra"]
    new_score = parse_rows(run_cli_process("predict", TEXT, "--format", "json"))["score"].item()
    assert new_score == pytest.approx(stored_score, abs=0.001)
    rows = ingested.sql("select role, score from predictions where doc_id = 'extra'")
    assert rows.to_numpy().tolist() == [["new", stored_score]]


def test_predict_scores_training_text_out_of_sample(trained):
    scores = trained.predict(SAMPLE["text"].tolist())["score"]
    np.testing.assert_allclose(scores, trained.predict(stored=True)["score"], atol=1e-4)


def test_predict_withholds_score_of_empty_or_out_of_domain_text(trained):
    numbers = "12.5 13.1 99 1024 7 3.14\n" * 9
    german = "Heute war ein langer Tag, und ich habe nichts gegessen. " * 3
    rows = trained.predict(["", " ?! ", numbers, german, TEXT], trait="N")
    assert rows["score"].isna().tolist() == [True, True, True, True, False]
    assert rows["note"].notna().tolist() == [True, True, True, True, False]
    assert "no words" in rows["note"][0]
    assert "unlike" in rows["note"][3]


def test_predict_warns_only_about_out_of_domain_corpus(hp, trained):
    make_synthetic_corpus(20).to_csv("synthetic.csv", index=False)
    assert "far from the training" in hp("predict", "--file", "synthetic.csv").stderr
    assert "far from the training" not in hp("predict", "--file", SAMPLE_PATH).stderr


def test_predict_shrinks_short_texts_toward_base_rate(trained):
    full_scores = trained.predict([text + " Well." for text in SAMPLE["text"]])["score"]
    prefix_scores = trained.predict([" ".join(text.split()[:5]) for text in SAMPLE["text"]])["score"]
    assert (prefix_scores - 0.5).abs().mean() < 0.85 * (full_scores - 0.5).abs().mean()


def test_predict_with_model_file_needs_no_store(hp, trained, model_bytes):
    expected_scores = hp.read_rows("predict", TEXT)["score"]
    trained.path.unlink()
    assert hp.read_rows("predict", TEXT, "--model-file", "model.safetensors")["score"].equals(expected_scores)


def test_predict_rejects_model_file_of_newer_format(hp, model_bytes):
    Path("newer.safetensors").write_bytes(model_bytes.replace(b'{\\"format\\": 3', b'{\\"format\\": 9'))
    assert "newer release" in hp.capture_error("predict", TEXT, "--model-file", "newer.safetensors")


def test_predict_rejects_truncated_model_file(hp, model_bytes):
    Path("truncated.safetensors").write_bytes(model_bytes[:-100])
    assert "damaged" in hp.capture_error("predict", TEXT, "--model-file", "truncated.safetensors")


def test_predict_without_store_uses_shipped_model(hp):
    result = hp("predict", TEXT, "--format", "json")
    rows = parse_rows(result)
    assert "shipped model" in result.stderr
    assert list(Path().iterdir()) == []
    assert rows["trait"].tolist() == list("OCEAN")
    assert set(rows["run_id"]) == {"shipped"}
    assert rows["score"].between(0.3, 0.7).all()


def test_shipped_model_is_under_ten_megabytes():
    assert (SAMPLE_PATH.parent / "essays.safetensors").stat().st_size < 10_000_000


def test_predict_with_shipped_model_withholds_other_language():
    rows = Study().predict("Hoy ha sido un día muy largo y estuve estudiando toda la mañana.")
    assert rows["score"].isna().all()


def test_predict_with_shipped_model_reencodes_stored_texts():
    expected_scores = Study().predict(TEXT)["score"]
    study = create_study([TEXT], "small.duckdb")
    np.testing.assert_allclose(study.predict(stored=True)["score"], expected_scores, atol=1e-6)
    assert study.sql("from all_predictions").empty


def test_predict_never_mixes_shipped_and_trained_models(hp, ingested):
    hp("train", "--trait", "N", "--epochs", 1)
    assert hp.read_rows("predict", TEXT)["trait"].tolist() == ["N"]
    assert "no trained model" in hp.capture_error("predict", TEXT, "--trait", "O")


def test_ingest_without_word_level_still_counts_words(wordless_study):
    assert wordless_study.sql("from words").empty
    assert wordless_study.sql("select min(n_words) from documents").iloc[0, 0] > 20


def test_train_without_word_level_learns_signal(wordless_study):
    assert get_metric(wordless_study.sql("from metrics"), "accuracy").value > 0.9


def test_explain_without_word_level_returns_sentences(wordless_study):
    assert set(wordless_study.explain("d0-1")["level"]) == {"sent"}
    assert set(wordless_study.explain()["level"]) == {"sent"}


def test_similar_without_word_level_rejects_word_search(hp, wordless_study):
    assert "no word vectors" in hp.capture_error("similar", "table", "--level", "word", "--store", wordless_study.path)


@pytest.mark.parametrize("view", VIEW_COLUMNS)
def test_sql_view_has_public_columns(trained, view):
    assert list(trained.sql(f"from {view} limit 1").columns) == VIEW_COLUMNS[view].split()


def test_sql_table_format_abbreviates_values(hp, ingested):
    table = hp("sql", VECTOR_QUERY).stdout
    assert "128 values" in table
    assert SAMPLE["text"][0] not in table


def test_sql_csv_and_json_formats_keep_full_values(hp, ingested):
    (json_row,) = hp.read_rows("sql", VECTOR_QUERY).itertuples()
    (csv_row,) = pd.read_csv(io.StringIO(hp("sql", VECTOR_QUERY, "--format", "csv").stdout)).itertuples()
    assert json_row.text == csv_row.text == SAMPLE["text"][0]
    assert len(json_row.vector) == 128
    assert json.loads(csv_row.vector) == json_row.vector


def test_sql_json_format_renames_duplicate_columns_and_nulls_nan(hp, ingested):
    rows = hp.read_rows("sql", "select 1 as a, 2 as a, 'nan'::double as b")
    assert rows.iloc[0].to_dict() == {"a": 1, "a_1": 2, "b": None}


def test_sql_json_format_prints_empty_result(hp, ingested):
    assert hp("sql", "select 1 where false", "--format", "json").stdout == "[]\n"
