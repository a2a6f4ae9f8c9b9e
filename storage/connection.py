"""Connect to a store's file for one transaction.

Between processes, a DuckDB writer excludes readers and a reader excludes the writer, so connections are short.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb_engine import ConnectionWrapper
from sqlalchemy import Connection, Engine, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from hyperpersona_dgl.exceptions import StoreError
from hyperpersona_dgl.storage.locking import UNKNOWN_HOLDER, get_lock_timeout, make_timeout_error, retry_while_locked
from hyperpersona_dgl.storage.private_files import create_private_wal, create_spill_directory, get_spill_directory
from hyperpersona_dgl.utils.messages import format_option

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_DUCKDB_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "1GB",  # otherwise DuckDB caches every block that a long scan has read
}
# The older storage version opens in more clients. With small row groups, an append rewrites little.
_WRITE_OPTIONS = "storage_version 'v1.3.0', row_group_size 16384"
_READ_OPTIONS = "read_only"
_LOCKED_PATTERN = re.compile(r"Could not set lock|being used by another process|already open in")
_HOLDER_PATTERN = re.compile(r"(?:held|open) in\s+(.*?\(PID \d+\))")
_PERMISSION_PATTERN = re.compile(r"Permission denied|Access is denied|Operation not permitted|Read-only file system")
_DISK_FULL_PATTERN = re.compile(r"space|quota|too large|Could not write", re.IGNORECASE)
_THREAD_LOCK = threading.RLock()  # file locks do not distinguish the threads of a process


class Session:
    """One transaction on a store. SQLAlchemy runs the statements, and tables with vectors are passed as Arrow.

    Attributes
    ----------
    connection : sqlalchemy.Connection
        The connection, for SQLAlchemy Core statements.
    duckdb : duckdb.DuckDBPyConnection
        The driver's connection beneath it.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.duckdb: Any = connection.connection.driver_connection

    def execute(self, statement: str, *parameters: Any) -> Any:
        """Run a statement and buffer its result, since DuckDB blocks a connection that has unread rows."""
        result = self.connection.exec_driver_sql(statement, parameters)
        return result.freeze()() if result.returns_rows else result

    def fetch_rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        """Return a query's result as one dictionary per row."""
        return [dict(row) for row in self.execute(query, *parameters).mappings()]

    def fetch_arrow(self, query: str, *parameters: Any) -> pa.Table:
        """Return a query's result as an Arrow table."""
        return self.duckdb.sql(query, params=parameters or None).to_arrow_table()

    def fetch_dataframe(self, query: str, *parameters: Any) -> pd.DataFrame:
        """Return a query's result as a DataFrame."""
        return self.fetch_arrow(query, *parameters).to_pandas()

    def register_table(self, name: str, table: Any) -> None:
        """Make a DataFrame, or a mapping of columns, available to queries as `name`."""
        import pyarrow as pa

        self.duckdb.register(name, pa.table(table))

    def insert_rows(self, table_name: str, rows: Any) -> None:
        """Insert a DataFrame, or a mapping of columns, matching the columns by name."""
        self.register_table("incoming", rows)
        self.execute(f"insert into {table_name} by name select * from incoming")

    def has_table(self, table_name: str) -> bool:
        """Return whether an attached database has a table of this name."""
        return bool(self.fetch_rows("select 1 from duckdb_tables() where table_name = ?", table_name))


@contextmanager
def open_session(
    path: Path, *, write: bool = False, isolated: bool = False, source: Path | None = None
) -> Iterator[Session]:
    """Open a DuckDB file for one transaction, waiting while another process holds it.

    Parameters
    ----------
    path : Path
        The file, which is attached as the default database `store`.
    write : bool
        Whether to open it for writing. A missing file is then created.
    isolated : bool
        Whether to use a new DuckDB instance, whose configuration the caller may change.
    source : Path, optional
        A second file, which is attached read-only as `source`. It requires `write`.

    Raises
    ------
    StoreError
        If the file cannot be read or written, or the lock timeout is reached.
    """
    is_shared = not (write or isolated)
    with _hold_thread_lock(path), create_spill_directory(path), _translate_errors(path, write=write):
        engine = _get_shared_engine(path, os.getpid()) if is_shared else _create_engine(path)
        is_reusable = False
        try:
            with engine.connect() as connection:
                session = Session(connection)
                _attach_file(session, path, "store", _WRITE_OPTIONS if write else _READ_OPTIONS)
                if source:
                    _attach_file(session, source, "source", _READ_OPTIONS)
                session.duckdb.execute("use store; set enable_progress_bar = false")
                with create_private_wal(path) if write else nullcontext(), connection.begin():
                    yield session
                if is_shared:
                    session.duckdb.execute("use memory; detach store")
                    is_reusable = True
        finally:
            if not is_reusable:
                engine.dispose()


def make_read_only_error(path: Path) -> StoreError:
    """Return the error for an attempt to change a read-only store."""
    return StoreError(
        f"{path} or its directory is read-only, and this command changes the store. Allow writing, or work on a copy."
    )


def make_invalid_store_error(path: Path) -> StoreError:
    """Return the error for a path that exists and is not a store."""
    return StoreError(
        f"{path} is not a HyperPersona store, and was left as it is. Give a store's path with {format_option('store')}."
    )


@contextmanager
def _hold_thread_lock(path: Path) -> Iterator[None]:
    timeout = get_lock_timeout()
    if not _THREAD_LOCK.acquire(timeout=min(timeout, threading.TIMEOUT_MAX)):
        raise make_timeout_error(path, "another thread", timeout)
    try:
        yield
    finally:
        _THREAD_LOCK.release()


def _create_engine(path: Path) -> Engine:
    """Create an empty in-memory DuckDB instance, to which the file at `path` will be attached."""
    config = _DUCKDB_CONFIG | {"temp_directory": str(get_spill_directory(path))}
    return create_engine(
        "duckdb://", poolclass=StaticPool, creator=lambda: ConnectionWrapper(duckdb.connect(config=config))
    )


@lru_cache(maxsize=1)
def _get_shared_engine(path: Path, process_id: int) -> Engine:
    """Return the instance that a process's reads share. Starting one takes five times as long as attaching a file."""
    return _create_engine(path)


def _attach_file(session: Session, path: Path, database_name: str, options: str) -> None:
    escaped_path = str(path).replace("'", "''")
    statement = f"attach '{escaped_path}' as {database_name} (type duckdb, {options})"

    def execute_attach() -> None:
        try:
            session.duckdb.execute(statement)
        except duckdb.Error as error:
            if "file handle conflict" in str(error):
                raise StoreError(f"{path} is open in this Python process. Close that connection.") from error
            if "not a valid DuckDB database" in str(error):
                raise make_invalid_store_error(path) from error
            raise

    retry_while_locked(execute_attach, path, _find_lock_holder)


def _find_lock_holder(error: Exception) -> str | None:
    """Return the process that a DuckDB error names as holding the file, or None if it is not a lock error."""
    if not isinstance(error, duckdb.Error) or not _LOCKED_PATTERN.search(str(error)):
        return None
    match = _HOLDER_PATTERN.search(str(error))
    return match[1] if match else UNKNOWN_HOLDER


@contextmanager
def _translate_errors(path: Path, *, write: bool) -> Iterator[None]:
    """Raise DuckDB's I/O failures as `StoreError`, and an interrupted query as `KeyboardInterrupt`."""
    try:
        yield
    except (DBAPIError, duckdb.Error) as error:
        cause = getattr(error, "orig", error)
        if "interrupted" in str(cause).lower():
            raise KeyboardInterrupt from None
        if not isinstance(cause, duckdb.OperationalError | duckdb.FatalException):
            raise
        raise _make_io_error(path, str(cause).splitlines()[0], write=write) from error


def _make_io_error(path: Path, cause: str, *, write: bool) -> StoreError:
    if _PERMISSION_PATTERN.search(cause):
        return make_read_only_error(path) if write else StoreError(f"You have no permission to read {path}.")
    action = "written" if write else "read"
    message = f"{path} could not be {action} ({cause}). It was left unchanged."
    if _DISK_FULL_PATTERN.search(cause):
        message += " If the disk is full, free some space and run the same command again."
    return StoreError(message)
