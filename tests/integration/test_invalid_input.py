"""Invalid input gets an error that names its cause, and leaves every file unchanged."""

from pathlib import Path

import duckdb
import pytest

from tests.support.cli import run_cli_process
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH
from tests.support.results import get_metric, hash_store_views

INVALID_FILES = {
    "numbers.csv": "id,age\n1,20\n2,30\n",
    "invalid-label.csv": "text,cNEU\nThis is the first text.,y\nThis is the second text.,maybe\n",
    "unknown-ids.csv": "id,neuroticism\nnobody-1,y\nnobody-2,n\n",
    "scale.csv": "text,neuroticism\nThis is the first text.,4.5\nThis is the second text.,2.5\n",
    "coded.csv": "code,text\nAB12,This is the first text.\nAB12,And a second.\nCD34,A third.\nCD34,A fourth.\n",
    "interview.txt": "Therapist: How was it?\nClient: It was a long week.\n",
    "folds.csv": "doc_id,fold\nsample-001,0\n",
}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["ingest", "absent.csv"], "absent.csv"),
        (["ingest", "numbers.csv"], "--text-column"),
        (["ingest", "invalid-label.csv"], 'line 3: cNEU is "maybe"'),
        (["ingest", "coded.csv"], "--no-author-column"),
        (["ingest", "interview.txt"], "several speakers: Therapist, Client"),
        (["ingest", "scale.csv"], "would mix the stored yes/no labels"),
        (["ingest", "--labels", "unknown-ids.csv"], "nobody-1"),
        (["ingest", SAMPLE_PATH, "--encoder", "google-bert/bert-base-cased"], "cannot be mixed"),
        (["ingest", SAMPLE_PATH, "--layers", "2-2"], "cannot be mixed"),
        (["ingest", SAMPLE_PATH, "--context", "isolated"], "cannot be mixed"),
        (["train", "--trait", "X"], 'Unknown trait "X"'),
        (["train", "--levels", "page"], "Unknown level"),
        (["evaluate", "--folds", 101], "more folds than"),
        (["evaluate", "--model", "forest"], "Unknown model"),
        (["evaluate", "--folds-file", "folds.csv"], "no fold for 99"),
        (["predict", "Hello.", "--run", 7], "no run 7"),
        (["predict", "Hello.", "--stored"], "Give one of these"),
        (["predict", "invalid-label.csv"], "--file"),
        (["explain", "nobody"], 'no document "nobody"'),
        (["similar"], "Give a text"),
        (["compare", "--by", "height"], "condition, age"),
        (["delete", "nobody", "--yes"], "Nothing was deleted"),
        (["sql", "selct 1"], "syntax error"),
        (["draw", "sample-001", "-o", "a.svg", "--sentences", "40-50"], "within 0-4"),
        (["export", "metrics", "-o", "a.doc"], "must end in"),
    ],
    ids=lambda value: " ".join(Path(str(part)).name for part in value) if isinstance(value, list) else "",
)
def test_command_rejects_invalid_input_and_leaves_store_unchanged(hp, trained, arguments, expected_message):
    for name, text in INVALID_FILES.items():
        Path(name).write_text(text)
    original_bytes = trained.path.read_bytes()
    assert expected_message in hp.capture_error(*arguments)
    assert trained.path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        (make_synthetic_corpus(20).assign(neuroticism="y"), "one class only"),
        (make_synthetic_corpus(20).assign(neuroticism=3.5), "constant"),
        (make_synthetic_corpus(6), "Too few documents"),
        (make_synthetic_corpus(20).assign(neuroticism=[1] + [0] * 19), 'labeled "high"'),
        (make_synthetic_corpus(20).drop(columns="neuroticism"), "no labels"),
    ],
)
def test_train_and_evaluate_reject_unlearnable_labels(hp, table, expected_message):
    original_hashes = hash_store_views(create_study(table).path)
    assert expected_message in hp.capture_error("train")
    assert expected_message in hp.capture_error("evaluate")
    assert hash_store_views(DEFAULT_STORE_NAME) == original_hashes


@pytest.fixture(scope="module")
def minimal_study(tmp_path_factory):
    return create_study(make_synthetic_corpus(10), tmp_path_factory.mktemp("minimal") / DEFAULT_STORE_NAME)


@pytest.mark.parametrize(
    ("method_name", "options", "test_count"),
    [("train", {}, 10), ("train", {"recipe": "paper"}, 2), ("evaluate", {"folds": 2, "repeats": 1}, 10)],
)
def test_train_and_evaluate_accept_minimum_sample_size(minimal_study, method_name, options, test_count):
    metrics = getattr(minimal_study, method_name)(epochs=1, **options)
    assert metrics.query("metric == 'accuracy'")["value"].between(0, 1).all()
    accuracy = get_metric(metrics, "accuracy")
    assert accuracy.n == test_count

    predictions = minimal_study.sql(
        "select score, label, value from all_predictions join labels using (doc_id, trait) "
        f"where run_id = {metrics.attrs['run_id']} and role = 'test'"
    )
    assert len(predictions) == test_count
    assert predictions["score"].between(0, 1, inclusive="neither").all()
    is_correct = (predictions["label"] == "high") == (predictions["value"] == 1)
    assert accuracy.value == pytest.approx(is_correct.mean())


def test_ingest_reports_failed_encoder_download(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = run_cli_process("ingest", SAMPLE_PATH, "--encoder", "nobody/nothing")
    assert result.returncode == 1
    assert "could not be downloaded" in result.stderr
    assert "Traceback" not in result.stderr
    assert not Path(DEFAULT_STORE_NAME).exists()


def test_ingest_rejects_layers_beyond_encoder_depth(hp):
    assert "past the 2 layers" in hp.capture_error("ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER, "--layers", "9-12")


@pytest.mark.parametrize(
    "command", [["info"], ["sql", "select 1"], ["ingest", SAMPLE_PATH], ["train"], ["predict", "Hi."]]
)
def test_command_leaves_non_store_file_unchanged(hp, command):
    Path("notes.csv").write_text("a,b\n1,2\n" * 2_000)
    Path("empty.duckdb").touch()
    duckdb.connect("other.duckdb").execute("create table user_table as select 1").close()
    for name in ("notes.csv", "empty.duckdb", "other.duckdb"):
        original_bytes = Path(name).read_bytes()
        assert "not a HyperPersona store" in hp.capture_error(*command, "--store", name)
        assert Path(name).read_bytes() == original_bytes


@pytest.mark.parametrize("command", [["info"], ["sql", "select 1"], ["train"], ["predict", "--stored"], ["report"]])
def test_command_other_than_ingest_creates_no_store(hp, command):
    assert "no store" in hp.capture_error(*command)
    assert list(Path().iterdir()) == []
