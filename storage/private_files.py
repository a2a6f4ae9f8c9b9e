"""Keep the files that DuckDB creates beside a store private to their owner.

The write-ahead log and the spill files hold participants' text, and DuckDB creates them with the mode that the
process's umask allows. A library must not change the umask, so both are prepared before DuckDB needs them.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SPILL_PREFIX = "hp-spill-"


def get_spill_directory(store_path: Path) -> Path:
    """Return the directory in which this process's queries on the store spill to disk."""
    return Path(f"{store_path}.tmp") / f"{_SPILL_PREFIX}{os.getpid()}"


@contextmanager
def create_spill_directory(store_path: Path) -> Iterator[None]:
    """Create the private spill directory for the duration of a session. Beside a read-only store there is none."""
    directory = get_spill_directory(store_path)
    is_created = False
    with suppress(OSError):  # also raised if an enclosing session has created it
        directory.parent.mkdir(mode=0o700, exist_ok=True)
        directory.mkdir(mode=0o700, parents=True)  # another process may just have removed the parent
        is_created = True
    try:
        yield
    finally:
        if is_created:
            with suppress(OSError):
                directory.rmdir()
                directory.parent.rmdir()


def remove_abandoned_spill_files(store_path: Path) -> None:
    """Remove what the queries of killed processes had spilled. Other files in the directory stay."""
    root = get_spill_directory(store_path).parent
    if not root.is_dir():
        return
    import psutil

    for directory in root.glob(f"{_SPILL_PREFIX}*"):
        process_id = directory.name.removeprefix(_SPILL_PREFIX)
        if process_id.isdecimal() and not psutil.pid_exists(int(process_id)):
            shutil.rmtree(directory, ignore_errors=True)
    for path in root.glob("duckdb_temp_*"):  # other DuckDB clients spill here
        with suppress(OSError):
            path.unlink()
    with suppress(OSError):
        root.rmdir()


@contextmanager
def create_private_wal(store_path: Path) -> Iterator[None]:
    """Create an empty write-ahead log, whose mode DuckDB keeps when it appends to it.

    The store must be attached for writing, so that no other process can remove the log.
    """
    wal_path = Path(f"{store_path}.wal")
    with suppress(OSError):  # DuckDB reports a directory that cannot be written
        wal_path.touch(mode=0o600, exist_ok=False)
    try:
        yield
    finally:
        with suppress(OSError):
            if wal_path.stat().st_size == 0:
                wal_path.unlink()
