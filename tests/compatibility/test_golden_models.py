"""Every built-in kind of model that commit 261cf79 stored opens with the same scores, and keeps its stored keys.

`tests/data/golden/write_models.py` wrote the store and the expected values.
"""

import hashlib
import json
import lzma
import runpy
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import Study

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "data/golden"
EXPECTED = json.loads((GOLDEN_DIRECTORY / "models.json").read_text())
WRITER = runpy.run_path(str(GOLDEN_DIRECTORY / "write_models.py"))
SCORE_TOLERANCE = 1e-4  # float32 sums differ by about 1e-6 between processors

each_kind = pytest.mark.parametrize("kind", list(EXPECTED["kinds"]))


@pytest.fixture(scope="module")
def golden_path(tmp_path_factory):
    """Return the store as it was written. No `Study` opens it, so it is never migrated."""
    path = tmp_path_factory.mktemp("golden") / "store.duckdb"
    path.write_bytes(lzma.decompress((GOLDEN_DIRECTORY / "models.duckdb.xz").read_bytes()))
    return path


@pytest.fixture(scope="module")
def model_paths(golden_path):
    """Each kind's model file, byte for byte as `hp export model` wrote it."""
    paths = {}
    for kind, expected in EXPECTED["kinds"].items():
        model_bytes = WRITER["read_weights"](golden_path, expected["run_id"])
        assert hashlib.sha256(model_bytes).hexdigest() == expected["model_sha256"]
        paths[kind] = golden_path.with_name(f"{kind}.safetensors")
        paths[kind].write_bytes(model_bytes)
    return paths


@pytest.fixture(scope="module")
def golden_study(golden_path):
    return Study(shutil.copy(golden_path, golden_path.with_name("scoring.duckdb")))


@pytest.fixture(scope="module")
def retraining_study(golden_path):
    return Study(shutil.copy(golden_path, golden_path.with_name("retraining.duckdb")))


def assert_predictions_equal(predictions, expected_rows):
    rows = WRITER["tabulate_predictions"](predictions)
    assert rows == [pytest.approx(row, abs=SCORE_TOLERANCE) for row in expected_rows]


def list_key_paths(value, prefix=""):
    """Return the path of every key in a JSON value. All items of a list share one path."""
    paths = set()
    if isinstance(value, dict):
        for key, item in value.items():
            paths.add(f"{prefix}/{key}")
            paths |= list_key_paths(item, f"{prefix}/{key}")
    elif isinstance(value, list):
        for item in value:
            paths |= list_key_paths(item, prefix)
    return paths


def read_stored_keys(model_path):
    """Return the key paths of a model file's JSON header, and the data type of each of its arrays by name."""
    model_bytes = model_path.read_bytes()
    header_size = int.from_bytes(model_bytes[:8], "little")
    arrays = json.loads(model_bytes[8 : 8 + header_size])
    header = json.loads(arrays.pop("__metadata__")["hyperpersona"])
    data_types = {
        name.replace("shared.", f"{index}."): array["dtype"]
        for name, array in arrays.items()
        for index in range(len(header["members"]))
    }
    return list_key_paths(header), data_types


def test_views_are_equal_after_opening(golden_path):
    study = Study(shutil.copy(golden_path, "store.duckdb"))
    study.info()
    with duckdb.connect(str(study.path), read_only=True) as connection:
        for name, expected in EXPECTED["views"].items():
            column_types = {row[0]: row[1] for row in connection.sql(f"describe {name}").fetchall()}
            assert column_types.items() >= expected["columns"].items(), name
            assert WRITER["hash_view"](connection, name, expected["columns"]) == expected["sha256"], name


@each_kind
def test_predict_with_run_gives_golden_scores(golden_study, kind):
    expected = EXPECTED["kinds"][kind]
    predictions = golden_study.predict(EXPECTED["texts"], run=expected["run_id"])
    assert_predictions_equal(predictions, expected["run_predictions"])


@each_kind
def test_predict_by_author_with_run_gives_golden_scores(golden_study, kind):
    expected = EXPECTED["kinds"][kind]
    answers = pd.DataFrame(EXPECTED["answers"])
    predictions = golden_study.predict(
        answers, run=expected["run_id"], text_column=["opening", "closing"], by_author=True
    )
    assert_predictions_equal(predictions, expected["answer_predictions"])


@each_kind
def test_predict_with_model_file_gives_golden_scores(model_paths, kind):
    predictions = Study("absent.duckdb").predict(EXPECTED["texts"], model_file=model_paths[kind])
    assert_predictions_equal(predictions, EXPECTED["kinds"][kind]["file_predictions"])


@pytest.mark.parametrize("kind", [kind for kind in EXPECTED["kinds"] if kind != "hyperpersona"])
def test_export_model_writes_golden_keys(retraining_study, model_paths, kind):
    """Format 3 adds keys. It changes only those of the default kind, whose format 2 files have their own reader."""
    run_id = retraining_study.train(**WRITER["TRAINING_OPTIONS"][kind]).attrs["run_id"]
    model_path = retraining_study.export("model", "retrained.safetensors", run=run_id)
    key_paths, data_types = read_stored_keys(model_path)
    golden_key_paths, golden_data_types = read_stored_keys(model_paths[kind])
    assert key_paths >= golden_key_paths
    assert data_types == golden_data_types | {"thresholds.all": "F64"}
