"""A study stored by commit 261cf79 (store format 0002) opens whole, and means what it meant then.

`tests/data/golden/write_study.py` wrote the store and the expected values.
"""

import gzip
import json
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import Study

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "data/golden"
EXPECTED = json.loads((GOLDEN_DIRECTORY / "study.json").read_text())
TOLERANCE = 1e-4  # fp32 arithmetic differs between processors
VIEW_AND_USER_TABLE_COUNT = 21


@pytest.fixture(scope="module")
def released_path(tmp_path_factory):
    """Return the store as it was released. Only DuckDB reads it, so it is never migrated."""
    path = tmp_path_factory.mktemp("released") / "study.duckdb"
    path.write_bytes(gzip.decompress((GOLDEN_DIRECTORY / "study.duckdb.gz").read_bytes()))
    return path


@pytest.fixture(scope="module")
def migrated_study(tmp_path_factory, released_path):
    """Return the store in the current format, for tests that do not change it."""
    study = Study(shutil.copy(released_path, tmp_path_factory.mktemp("migrated")))
    study.info()
    return study


@pytest.fixture
def study(tmp_path, migrated_study):
    return Study(shutil.copy(migrated_study.path, tmp_path))


def run_query(path, query):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.sql(query).fetchall()


def assert_rows_equal(table, expected_rows):
    rows = json.loads(table[list(expected_rows[0])].to_json(orient="records"))
    assert rows == [pytest.approx(row, abs=TOLERANCE) for row in expected_rows]


def test_migration_keeps_views_and_user_tables(released_path, migrated_study):
    names = [name for (name,) in run_query(released_path, "show tables") if not name.startswith("_")]
    assert len(names) == VIEW_AND_USER_TABLE_COUNT
    for name in names:
        columns = run_query(released_path, f"describe {name}")
        query = f"select {', '.join(column[0] for column in columns)} from {name} order by all"
        expected_rows = run_query(released_path, query)
        assert expected_rows, name
        assert run_query(migrated_study.path, f"describe {name}")[: len(columns)] == columns, name
        assert run_query(migrated_study.path, query) == expected_rows, name


def test_info_reports_outdated_runs(migrated_study):
    summary = dict(migrated_study.summary())
    assert "OUT OF DATE" in summary["run 1"]
    assert "OUT OF DATE" in summary["run 2"]


@pytest.mark.parametrize("case", EXPECTED["predictions"])
def test_predict_gives_released_scores(migrated_study, case):
    """Apart from new texts, these scores depend on the fold that the training record selects."""
    expected = EXPECTED["predictions"][case]
    assert_rows_equal(migrated_study.predict(pd.DataFrame(expected["table"])), expected["rows"])


def test_predict_stored_gives_released_author_scores(study):
    assert_rows_equal(study.predict(stored=True, by_author=True), EXPECTED["author_scores"])


def test_measure_scores_new_text_with_stored_items(migrated_study):
    scores = migrated_study.measure("worry", EXPECTED["measure"]["texts"])["score"]
    assert scores.tolist() == pytest.approx(EXPECTED["measure"]["scores"], abs=TOLERANCE)


def test_ingest_applies_stored_features_to_new_text(study):
    study.ingest(pd.DataFrame(EXPECTED["new_documents"]["table"]), precision="fp32")
    features = study.sql("from features where doc_id like 'new-%' order by doc_id, source, name")
    assert_rows_equal(features, EXPECTED["new_documents"]["features"])


def test_ingest_recomputes_released_feature_values(study):
    query = "from features where doc_id not like 'new-%' order by doc_id, source, name"
    expected_features = study.sql(query)
    with duckdb.connect(study.path) as connection:
        connection.execute("delete from _features")
    study.ingest(pd.DataFrame(EXPECTED["new_documents"]["table"]), precision="fp32")
    pd.testing.assert_frame_equal(study.sql(query), expected_features, atol=TOLERANCE)


def test_ingest_gives_stored_email_its_pseudonym(study):
    study.ingest(pd.DataFrame(EXPECTED["new_documents"]["table"]), precision="fp32")
    authors = study.sql("select doc_id, author_id from documents where doc_id like 'new-%' order by doc_id")
    assert_rows_equal(authors, EXPECTED["new_documents"]["authors"])


@pytest.mark.parametrize("route_name", EXPECTED["routes"])
def test_ingest_leaves_out_withdrawn_data(study, route_name):
    route = EXPECTED["routes"][route_name]
    counts = study.ingest(pd.DataFrame(route["table"]), **route["options"])
    assert_rows_equal(counts, [route["counts"]])
    stored_values = set()
    for text, meta in run_query(study.path, "select text, meta from documents"):
        stored_values.update([text, *json.loads(meta).values()])
    assert stored_values.isdisjoint(route["barred_texts"])


def test_ingest_readmits_withdrawn_data_on_request(study):
    route = EXPECTED["routes"]["same_file"]
    counts = study.ingest(pd.DataFrame(route["table"]), readmit="all", precision="fp32", **route["options"])
    assert_rows_equal(counts, [{"new": route["counts"]["left_out"], "left_out": 0}])


def test_delete_removes_author_from_user_tables(study):
    study.delete(author="p01")
    assert study.sql("from consent where author_id = 'p01'").empty
    assert study.sql("from codes where author_id = 'p01'").empty
    assert len(study.sql("from codes where author_id = 'p02'")) == 4
