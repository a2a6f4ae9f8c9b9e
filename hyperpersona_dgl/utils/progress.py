"""Report progress: a bar on a terminal, and an occasional log line elsewhere."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

logger = logging.getLogger(__name__)

type AdvanceProgress = Callable[[float], None]

_LOG_INTERVAL_SECONDS = 30  # shows that a job is alive without filling a log file
_ACTIVE_PROGRESS_LOCK = threading.Lock()


@contextmanager
def track_progress(title: str, total: float) -> Iterator[AdvanceProgress]:
    """Yield a function that adds completed work toward `total`. Only the outermost of nested trackers is shown."""
    if not _ACTIVE_PROGRESS_LOCK.acquire(blocking=False):
        yield lambda amount: None
        return
    try:
        if sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
            with _show_progress_bar(title, total) as advance:
                yield advance
        else:
            yield _make_progress_logger(title, total)
    finally:
        _ACTIVE_PROGRESS_LOCK.release()


@contextmanager
def _show_progress_bar(title: str, total: float) -> Iterator[AdvanceProgress]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task_id, amount)


def _make_progress_logger(title: str, total: float) -> AdvanceProgress:
    start_time = time.monotonic()
    last_log_time = start_time
    completed = 0.0

    def advance_progress(amount: float) -> None:
        nonlocal completed, last_log_time
        completed += amount
        now = time.monotonic()
        if now - last_log_time > _LOG_INTERVAL_SECONDS and 0 < completed < total:
            remaining_seconds = (now - start_time) * (total - completed) / completed
            logger.info(f"{title}: {completed / total:.0%}, {timedelta(seconds=round(remaining_seconds))} left")
            last_log_time = now

    return advance_progress
