"""A store of every released format opens whole.

0001-study.duckdb.gz was made by release 0.1.0 from the bundled sample: two answers by each of 14 authors, a second
wave by three, a default run, a run of the paper's recipe, an evaluation, and two user tables. 0001-study.json has that
release's scores for some texts. Its `hp export model` wrote a run's weights unchanged.
"""

import json
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from alembic.script import ScriptDirectory

from hyperpersona_dgl import Study, migrations
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH
from tests.support.results import hash_store_views
from tests.support.stores import RELEASED_STORES_DIRECTORY, has_only_complete_documents, unpack_released_store

EXPECTED = json.loads((RELEASED_STORES_DIRECTORY / "0001-study.json").read_text())
# The newest format has a saved store once it is released. Every earlier one must have one.
SAVED_REVISIONS = [
    revision
    for revision in migrations.REVISIONS
    if revision != migrations.REVISIONS[-1] or (RELEASED_STORES_DIRECTORY / f"{revision}.duckdb.gz").exists()
]


@pytest.fixture
def first_release_study():
    return unpack_released_store("0001-study")


def run_query(query):
    with duckdb.connect(DEFAULT_STORE_NAME, read_only=True) as connection:
        return connection.sql(query).fetchall()


def read_tables(names):
    return {name: (run_query(f"describe {name}"), run_query(f"from {name} order by all")) for name in names}


def add_revision(monkeypatch, last_statement):
    """Add a newest revision, which deletes all labels and then runs `last_statement`."""
    directory = shutil.copytree(Path(migrations.__file__).parent, Path("next").resolve())
    (directory / "versions/next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{migrations.REVISIONS[-1]}'\n"
        f"def upgrade():\n    op.execute('delete from _labels')\n    {last_statement}\n"
    )
    monkeypatch.setattr(migrations, "__file__", str(directory / "__init__.py"))
    monkeypatch.setattr(migrations, "REVISIONS", (*migrations.REVISIONS, "next"))


def test_revisions_match_alembic_scripts():
    scripts = ScriptDirectory(str(Path(migrations.__file__).parent)).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == migrations.REVISIONS


@pytest.mark.parametrize("revision", SAVED_REVISIONS)
def test_store_of_each_format_opens_whole(revision):
    study = unpack_released_store(revision)
    texts = pd.read_csv(SAMPLE_PATH)["text"][:12].tolist()
    assert study.sql("select text from documents order by doc_id")["text"].tolist() == texts
    assert has_only_complete_documents(study)
    stored_scores = study.sql("select score from predictions order by doc_id")["score"].tolist()
    assert study.predict(texts)["score"].tolist() == pytest.approx(stored_scores, abs=0.02)
    assert study.ingest(SAMPLE_PATH)["new"].item() == 88


def test_store_of_newer_format_is_rejected_unchanged(hp, ingested):
    with duckdb.connect(ingested.path) as connection:
        connection.execute("update _format set version_num = '9999'")
    original_bytes = ingested.path.read_bytes()
    for arguments in (["info"], ["ingest", SAMPLE_PATH], ["delete", "sample-001", "-y"]):
        assert "newer release" in hp.capture_error(*arguments)
    assert ingested.path.read_bytes() == original_bytes


def test_migration_commits_on_success(hp, trained, monkeypatch):
    add_revision(monkeypatch, "pass")
    rows = hp.read_rows("sql", "select (from _format) as revision, count(*) as label_count from labels")
    assert rows.to_numpy().tolist() == [["next", 0]]


def test_migration_rolls_back_on_failure(hp, trained, monkeypatch):
    original_hashes = hash_store_views(trained.path)
    add_revision(monkeypatch, "raise RuntimeError('simulated failure')")
    assert "simulated failure" in hp.capture_error("info")
    assert hash_store_views(trained.path) == original_hashes


def test_migration_keeps_views_and_user_tables(first_release_study):
    names = [name for (name,) in run_query("show tables") if not name.startswith("_")]
    assert len(names) == 15
    original_tables = read_tables(names)
    first_release_study.info()
    assert run_query("from _format") == [(migrations.REVISIONS[-1],)]
    assert read_tables(names) == original_tables


def test_migration_derives_rows_and_questions(first_release_study):
    first_release_study.info()
    assert run_query("select count(distinct row_id), count(*), count(distinct question) from answers") == [(17, 34, 2)]


@pytest.mark.parametrize("run_id", [1, 2])
def test_predict_gives_released_scores_from_run_and_model_file(first_release_study, run_id):
    model_file = "released.safetensors"
    Path(model_file).write_bytes(run_query(f"select weights from _runs where run_id = {run_id}")[0][0])
    texts = EXPECTED["texts"]
    expected_scores = EXPECTED[f"run {run_id}"]
    for options in ({"run": run_id}, {"model_file": model_file}):
        np.testing.assert_allclose(first_release_study.predict(texts, **options)["score"], expected_scores, atol=1e-4)
    scores_without_store = Study("none.duckdb").predict(texts[:3], model_file=model_file)["score"]
    np.testing.assert_allclose(scores_without_store, expected_scores[:6], atol=1e-4)


def test_migrated_runs_recognize_training_authors(first_release_study):
    stored_scores = first_release_study.predict(stored=True, by_author=True)["score"]
    answers = first_release_study.sql("select author_id, text from documents")
    renamed_answers = answers.assign(author_id="new-" + answers["author_id"])
    renamed_scores = first_release_study.predict(renamed_answers, by_author=True)["score"]
    np.testing.assert_allclose(renamed_scores, stored_scores, atol=1e-3)
    assert first_release_study.predict(answers, run=2)["note"].str.startswith("in-sample").mean() > 0.6


def test_migrated_study_supports_explain_export_and_train(first_release_study):
    assert first_release_study.explain("p03:Q1", "N")["contribution"].abs().sum() > 0
    first_release_study.export("predictions", "scores.csv")
    assert len(pd.read_csv("scores.csv").dropna(subset="grit")) == 14
    assert first_release_study.train(model="linear").attrs["run_id"] == 4
