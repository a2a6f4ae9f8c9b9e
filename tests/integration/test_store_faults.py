"""A store survives kills, full disks and other processes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.exceptions import StoreError
from hyperpersona_dgl.storage.store import Store
from tests.support.cli import run_cli_process, start_cli_process
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.results import hash_store_views
from tests.support.stores import has_only_complete_documents

LONG_DOCUMENT_COUNT = 300
# The `hp` command, which waits for a line of input before each transaction that writes.
STEPPED_CLI = """
import sys
from hyperpersona_dgl.cli import hp
from hyperpersona_dgl.storage.store import Store

open_store = Store.open

def pause_and_open(store, **options):
    if options.get("write"):
        print("paused", flush=True)
        sys.stdin.readline()
    return open_store(store, **options)

Store.open = pause_and_open
hp(sys.argv[1:])
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def count_documents(study):
    return study.sql("select count(*) from documents").iloc[0, 0]


@pytest.fixture(scope="module")
def long_corpus_path(tmp_path_factory):
    """Return a file whose ingest takes several commits."""
    path = tmp_path_factory.mktemp("long") / "long.csv"
    make_synthetic_corpus(LONG_DOCUMENT_COUNT, sentence_count=60).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def uninterrupted_hashes(long_corpus_path):
    return hash_store_views(create_study(long_corpus_path, long_corpus_path.with_name("store.duckdb")).path)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_ingest_resumes_after_signal(hp, long_corpus_path, uninterrupted_hashes, signal_number):
    arguments = ("ingest", long_corpus_path, "--encoder", TINY_ENCODER, "--precision", "int8")
    process = start_cli_process(*arguments)
    study = Study()
    wait_until(lambda: study.path.exists() and count_documents(study))
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate()[1]
    assert has_only_complete_documents(study)
    assert 0 < hp.read_rows(*arguments)["already_stored"].item() < LONG_DOCUMENT_COUNT
    assert hash_store_views(study.path) == uninterrupted_hashes


@pytest.mark.parametrize("command", ["ingest", "delete"])
def test_command_loses_nothing_on_full_disk(hp, ingested, long_corpus_path, command):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    options = {"ingest": [long_corpus_path, "--precision", "int8"], "delete": ["sample-001", "-y"]}
    arguments = [command, *options[command]]
    reference_path = shutil.copy(ingested.path, "reference.duckdb")
    hp(*arguments, "--store", reference_path)

    result = run_cli_process(*arguments, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert has_only_complete_documents(ingested)
    hp(*arguments)
    assert hash_store_views(ingested.path) == hash_store_views(reference_path)


def test_ingest_admits_queries_and_queues_second_writer(ingested, long_corpus_path):
    make_synthetic_corpus(20, seed=5).to_csv("other.csv", index=False)
    command = [sys.executable, "-c", STEPPED_CLI, "ingest", str(long_corpus_path)]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == "paused\n"
        second = start_cli_process("ingest", "other.csv")
        waiting_note = next(line for line in second.stderr if line.startswith("Waiting"))
        observed_counts = set()
        while True:
            observed_counts.add(count_documents(ingested))
            print(file=first.stdin, flush=True)
            if first.stdout.readline() != "paused\n":
                break
        first.communicate()
    second.communicate()
    final_count = count_documents(ingested)

    assert f"Waiting for hp ingest (process {first.pid})" in waiting_note
    assert (first.returncode, second.returncode) == (0, 0)
    assert len({*observed_counts, final_count}) > 2
    assert final_count == 100 + LONG_DOCUMENT_COUNT + 20
    assert has_only_complete_documents(ingested)


def test_sql_waits_for_other_program(ingested):
    with duckdb.connect(ingested.path):
        process = start_cli_process("sql", "select count(*) from documents", "--format", "csv")
        assert "Waiting for" in process.stderr.readline()
    assert process.communicate()[0].split()[-1] == "100"


def test_sql_times_out_on_other_program(ingested):
    with duckdb.connect(ingested.path):
        result = run_cli_process("sql", "select 1", env=os.environ | {"HP_LOCK_TIMEOUT": "0.1"})
    assert result.returncode == 1
    assert "Timed out after 0.1 s" in result.stderr
    assert f"PID {os.getpid()}" in result.stderr


def test_delete_times_out_on_other_writer(ingested, monkeypatch):
    monkeypatch.setenv("HP_LOCK_TIMEOUT", "0.1")
    with Store(ingested.path).acquire_write_lock("train"), pytest.raises(StoreError, match=r"held by hp train"):
        ingested.delete("sample-001")
    assert count_documents(ingested) == 100


def test_delete_names_connection_in_this_process(ingested):
    with duckdb.connect(ingested.path), pytest.raises(StoreError, match="open in this Python process"):
        ingested.delete("sample-001")


def simulate_windows_holder(monkeypatch, on_attempt):
    """Make the first two renames fail as they do on Windows while the target is open, and return the attempts."""
    attempts = []
    replace_path = Path.replace

    def replace_when_released(path, target):
        attempts.append(target)
        if len(attempts) > 2:
            return replace_path(path, target)
        on_attempt()
        error = PermissionError(13, "Access is denied")
        error.winerror = 5
        raise error

    monkeypatch.setattr(Path, "replace", replace_when_released)
    return attempts


def test_delete_waits_for_open_file_on_windows(ingested, monkeypatch):
    attempts = simulate_windows_holder(monkeypatch, lambda: None)
    ingested.delete("sample-001")
    assert attempts == [ingested.path] * 3
    assert count_documents(ingested) == 99


def test_delete_keeps_changes_made_while_it_waits(ingested, monkeypatch):
    def create_user_table():
        with duckdb.connect(ingested.path) as connection:
            connection.execute("create table notes as select 1 as note")

    simulate_windows_holder(monkeypatch, create_user_table)
    with pytest.raises(StoreError, match="Another program changed"):
        ingested.delete("sample-001")
    assert len(ingested.sql("from notes")) == 1
    assert count_documents(ingested) == 100
