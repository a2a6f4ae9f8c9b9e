"""Wait for files that another process holds, for at most a configurable timeout."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperpersona_dgl.exceptions import OptionError, StoreError

logger = logging.getLogger(__name__)

LOCK_TIMEOUT_VARIABLE = "HP_LOCK_TIMEOUT"
DEFAULT_LOCK_TIMEOUT_SECONDS = 24 * 3600  # a queued command should outlast any ingest or training ahead of it
_SILENT_WAIT_SECONDS = 3  # a shorter wait is another command's ordinary transaction, and needs no message
_SILENT_WRITER_WAIT_SECONDS = 0.5  # the write lock is held for a whole command, so a longer wait will be long
_FAST_POLL_SECONDS = 0.02
_SLOW_POLL_SECONDS = 0.2
# ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION: Windows cannot replace or delete a file that is open.
_WINDOWS_FILE_IN_USE_CODES = (5, 32)
UNKNOWN_HOLDER = "another program"


def get_lock_timeout() -> float:
    """Return the longest wait for a lock in seconds, which `HP_LOCK_TIMEOUT` sets."""
    value = os.environ.get(LOCK_TIMEOUT_VARIABLE)
    if not value:
        return DEFAULT_LOCK_TIMEOUT_SECONDS
    try:
        timeout = float(value)
    except ValueError:
        timeout = math.nan
    if not timeout >= 0:
        raise OptionError(f'{LOCK_TIMEOUT_VARIABLE} is "{value}", but must be a number of seconds from 0, or inf.')
    return timeout


def make_timeout_error(path: Path, holder: str, timeout: float) -> StoreError:
    """Return the error for a wait on `path` that has reached `timeout` seconds."""
    return StoreError(
        f"Timed out after {timeout:g} s waiting for {path}, which is held by {holder}. Retry when that has finished, "
        f"or set {LOCK_TIMEOUT_VARIABLE} to a larger number of seconds."
    )


def retry_while_locked(
    operation: Callable[[], object], path: Path, find_holder: Callable[[Exception], str | None]
) -> None:
    """Repeat `operation` until no other process holds `path`.

    Parameters
    ----------
    operation : callable
        The operation, which raises an exception while the file is held.
    path : Path
        The file to name in messages.
    find_holder : callable
        Given the exception, returns a description of the process that holds the file, or None for any other failure.

    Raises
    ------
    StoreError
        If the lock timeout is reached.
    """
    timeout = get_lock_timeout()
    start_time = time.monotonic()
    has_logged = False
    while True:
        try:
            operation()
            return
        except Exception as error:
            holder = find_holder(error)
            if holder is None:
                raise
        elapsed_seconds = time.monotonic() - start_time
        if elapsed_seconds >= timeout:
            raise make_timeout_error(path, holder, timeout)
        if not has_logged and elapsed_seconds > _SILENT_WAIT_SECONDS:
            logger.info(f"Waiting for {path}, which is open in {holder}.")
            has_logged = True
        time.sleep(_SLOW_POLL_SECONDS if has_logged else _FAST_POLL_SECONDS)


def retry_file_operation(operation: Callable[[], object], path: Path) -> None:
    """Replace or delete `path`, waiting on Windows while a reader or a virus scanner has it open."""
    retry_while_locked(operation, path, _find_windows_holder)


def _find_windows_holder(error: Exception) -> str | None:
    is_in_use = getattr(error, "winerror", None) in _WINDOWS_FILE_IN_USE_CODES
    return UNKNOWN_HOLDER if is_in_use else None


@contextmanager
def hold_write_lock(lock_path: Path, holder_path: Path, command: str, *, wait: bool) -> Iterator[bool]:
    """Hold a lock between processes, and describe `command` in `holder_path` for those that wait.

    Yield whether the lock was acquired, which is always so with `wait`.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(lock_path, mode=0o600)

    def try_acquire(timeout: float) -> bool:
        try:
            lock.acquire(timeout=timeout)
        except Timeout:
            return False
        return True

    timeout = get_lock_timeout() if wait else 0
    silent_seconds = min(timeout, _SILENT_WRITER_WAIT_SECONDS)
    if not try_acquire(silent_seconds):
        if not wait:
            yield False
            return
        logger.info(f"Waiting for {_read_holder(holder_path)} to finish.")
        if not try_acquire(timeout - silent_seconds):
            raise make_timeout_error(lock_path, _read_holder(holder_path), timeout)
    try:
        holder_path.touch(mode=0o600)
        holder_path.write_text(f"hp {command} (process {os.getpid()})")
        yield True
    finally:
        holder_path.unlink(missing_ok=True)
        lock.release()


def _read_holder(holder_path: Path) -> str:
    try:
        return holder_path.read_text() or "another command"
    except FileNotFoundError:
        return "another command"
