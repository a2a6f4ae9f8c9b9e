"""Participants' text stays in private files, and leaves them when it is deleted."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl.storage import connection as storage_connection
from hyperpersona_dgl.storage.store import Store
from tests.support.paths import SAMPLE_PATH
from tests.support.stores import has_only_complete_documents, read_all_file_bytes

MARKER = "Xylophonist"


def is_private(path):
    return not path.stat().st_mode & 0o077


@pytest.fixture
def permissive_umask():
    previous_umask = os.umask(0)
    yield
    os.umask(previous_umask)


def test_delete_author_leaves_no_trace(hp, ingested):
    texts = [f"The {MARKER} left.", "Bye now."]
    ingested.ingest(pd.DataFrame({"id": ["p1-a", "p1-b"], "author": "departed", "text": texts, "neuroticism": "y"}))
    ingested.train("N", epochs=1)
    ingested.similar(MARKER, level="word")
    with duckdb.connect(ingested.path) as connection:
        connection.execute("create table my_notes as select doc_id, text from documents order by doc_id limit 3")
    assert MARKER.encode() in read_all_file_bytes()

    assert hp.run("delete", "--author", "departed", input="n\n").exit_code == 1
    assert "Runs trained on the deleted text: 1" in hp("delete", "--author", "departed", input="y\n").stderr
    file_bytes = read_all_file_bytes()
    assert not any(trace.encode() in file_bytes for trace in (MARKER, "departed", "p1-a"))
    assert MARKER not in ingested.similar(MARKER, level="word")["text"].tolist()
    assert ingested.sql("from my_notes")["doc_id"].tolist() == ["sample-001"]
    assert len(ingested.sql("from predictions")) == len(ingested.sql("from documents")) == 100
    assert has_only_complete_documents(ingested)


def test_delete_run_removes_metrics_and_retires_id(hp, trained):
    hp("delete", "--run", 1, "sample-001", "--yes")
    assert trained.sql("from metrics").empty
    assert len(trained.sql("from documents")) == 99
    assert trained.train("N", model="linear").attrs["run_id"] == 2


def test_store_files_are_private(trained, permissive_umask):
    trained.similar(doc="sample-001")
    trained.delete("sample-002")
    trained.similar(doc="sample-001")
    assert [path for path in Path().rglob("*") if not is_private(path)] == []


def test_write_ahead_log_is_private_without_umask_change(ingested, permissive_umask):
    store = Store(ingested.path)
    with store.open(write=True) as session:
        session.execute("delete from _labels")
        assert os.umask(0) == 0
        session.duckdb.execute("commit; begin")
        assert store.get_sidecar_path("wal").stat().st_size > 0
        assert is_private(store.get_sidecar_path("wal"))
    assert list(Path.cwd().iterdir()) == [store.path]


def test_spill_files_are_in_private_directory(ingested, permissive_umask, monkeypatch):
    monkeypatch.setitem(storage_connection._DUCKDB_CONFIG, "memory_limit", "20MB")
    with Store(ingested.path).open(isolated=True) as session:
        session.duckdb.execute("set threads = 1; create temporary table large as select range from range(5000000)")
        spill_paths = list(Path().rglob("duckdb_temp_*"))
        assert spill_paths
        assert all(is_private(path.parent) for path in spill_paths)
    assert list(Path.cwd().iterdir()) == [ingested.path]


def test_delete_removes_spill_files_of_killed_process(ingested):
    process_id = int(subprocess.check_output([sys.executable, "-c", "import os; print(os.getpid())"]))
    directory = Path(f"{ingested.path}.tmp/hp-spill-{process_id}")
    directory.mkdir(parents=True)
    (directory / "duckdb_temp_storage.tmp").write_text(MARKER)
    ingested.delete("sample-001")
    assert not directory.parent.exists()


def test_sql_cannot_write_or_access_other_resources(hp, trained):
    Path("secret.csv").write_text("a\n1\n")
    original_bytes = trained.path.read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        for query in (
            "delete from _labels",
            "select 1; drop view labels",
            "create table _mine as select 1; select 1",
            f"copy (select 1) to '{trained.path}' (format csv)",
            f"explain analyze copy (select 1) to '{trained.path}' (format csv)",
            f"copy (pivot predictions on trait using first(score)) to '{trained.path}' (format csv)",
            f"with c as (copy (select 1) to '{trained.path}.wal' (format csv)) from c",
            "attach 'new.duckdb'",
            "set enable_external_access = true",
            "from 'secret.csv'",
            f"from read_csv('{address}/a.csv')",
            f"install httpfs from '{address}'",
        ):
            hp.capture_error("sql", query)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert trained.path.read_bytes() == original_bytes
    assert not Path("new.duckdb").exists()


def test_sql_accepts_pivot(hp, trained):
    assert len(hp.read_rows("sql", "pivot predictions on trait using first(score) group by doc_id")) == 100


def test_ingest_runs_no_encoder_code(hp):
    Path("custom").mkdir()
    Path("custom/config.json").write_text('{"model_type": "custom", "auto_map": {"AutoConfig": "remote.Config"}}')
    Path("custom/remote.py").write_text("open('executed', 'w')\n")
    assert "could not be" in hp.capture_error("ingest", SAMPLE_PATH, "--encoder", "custom")
    assert not Path("executed").exists()
