"""Kill ingest, train and delete at random moments, run each again, and compare with an uninterrupted run.

python benchmarks/kills.py [KILL_COUNT]
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
from measure import HP_EXECUTABLE, TINY_ENCODER, make_synthetic_corpus, measure_command

VIEWS = ("documents", "sentences", "words", "labels", "predictions", "author_predictions")
DEFAULT_KILL_COUNT = 20
DELETED_DOC_ID = "0-7"
IMPORT_TIME_FRACTION = 0.3  # a kill during imports would test nothing


def hash_views(store_path: Path) -> list[object]:
    """Return each view's row count and hash, without run ids: a rerun after a committed run adds an equal one."""
    query = "select count(*), sum(hash(record)) from (select columns(lambda name: name <> 'run_id') from {}) record"
    with duckdb.connect(store_path, read_only=True) as connection:
        return [connection.sql(query.format(view)).fetchall() for view in VIEWS]


def restore_store(store_path: Path, snapshot: bytes | None) -> None:
    """Empty the store's directory, and write `snapshot` as the store if there is one."""
    shutil.rmtree(store_path.parent)
    store_path.parent.mkdir()
    if snapshot:
        store_path.write_bytes(snapshot)


def check_recovery(arguments: list[str], store_path: Path, kill_count: int, rng: np.random.Generator) -> None:
    """Kill a command `kill_count` times, and assert that each rerun gives the store of an uninterrupted run."""
    command = [HP_EXECUTABLE, *arguments, "--store", str(store_path)]
    snapshot = store_path.read_bytes() if store_path.exists() else None
    duration_seconds = measure_command(*command).seconds
    expected_hashes = hash_views(store_path)
    killed_count = 0
    while killed_count < kill_count:
        restore_store(store_path, snapshot)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(rng.uniform(IMPORT_TIME_FRACTION, 1) * duration_seconds)
        process.kill()
        if process.wait() != 0:
            killed_count += 1
        rerun = subprocess.run(command, capture_output=True, text=True, check=False)
        assert rerun.returncode == 0 or f'no document "{DELETED_DOC_ID}"' in rerun.stderr, rerun.stderr
        assert hash_views(store_path) == expected_hashes
    print(f"{arguments[0]}: {killed_count} kills, each ending in the same contents", flush=True)


def main(total_kill_count: int, directory: Path) -> None:
    """Share the kills evenly between the three commands."""
    rng = np.random.default_rng(0)
    corpus_path = directory / "texts.csv"
    make_synthetic_corpus(240, 45, author_count=150).to_csv(corpus_path, index=False)
    store_path = directory / "store/store.duckdb"
    store_path.parent.mkdir()
    commands = [
        ["ingest", str(corpus_path), "--encoder", TINY_ENCODER],
        ["train", "--trait", "N", "--epochs", "1"],
        ["delete", DELETED_DOC_ID, "--yes"],
    ]
    for index, arguments in enumerate(commands):
        check_recovery(arguments, store_path, len(range(index, total_kill_count, len(commands))), rng)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_KILL_COUNT, Path(temp_directory))
