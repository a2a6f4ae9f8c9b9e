"""Map a function over many items, in order, on this machine's cores or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from hyperpersona_dgl.options.execution import ExecutionConfig

_MAX_PENDING_PER_WORKER = 2  # keeps each worker busy, while bounding the results that wait in memory


@dataclass(frozen=True)
class WorkerPool:
    """Threads or cluster workers.

    Attributes
    ----------
    submit : callable
        Takes a function and its arguments, and returns a future.
    get_worker_count : callable
        Returns how many calls can run at once. A cluster can grow during a job.
    broadcast : callable, optional
        Sends a large value to every worker once, and returns a reference to it. Only a cluster has this.
    """

    submit: Callable[..., Any]
    get_worker_count: Callable[[], int]
    broadcast: Callable[[Any], Any] | None = None

    def map[R](self, function: Callable[..., R], items: Iterable[Any], *shared_arguments: Any) -> Iterator[R]:
        """Yield `function(item, *shared_arguments)` for each item, in order, consuming `items` lazily."""
        worker_count = self.get_worker_count()
        remaining_items = iter(items)
        first_items = list(islice(remaining_items, worker_count))
        all_items = chain(first_items, remaining_items)
        if self.broadcast:
            shared_arguments = tuple(map(self.broadcast, shared_arguments))
        elif worker_count == 1 or len(first_items) < worker_count:
            for item in all_items:  # in the calling thread, where each call uses all cores
                yield function(item, *shared_arguments)
            return

        # `Executor.map` fixes its buffer size at the start, so it would not use workers that join later.
        pending: deque[Any] = deque()
        for item in all_items:
            pending.append(self.submit(function, item, *shared_arguments))
            if len(pending) > _MAX_PENDING_PER_WORKER * self.get_worker_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def open_worker_pool(
    execution: ExecutionConfig, *, max_threads: int | None = None, prepare: Callable[[], object] | None = None
) -> Iterator[WorkerPool]:
    """Open a Dask cluster if `execution` asks for one, and otherwise a pool of at most `max_threads` threads.

    `prepare` runs once in each process before the pool is returned.
    """
    if execution.uses_cluster:
        from hyperpersona_dgl.parallel.dask_backend import open_cluster

        with open_cluster(execution.workers, execution.scheduler, prepare) as cluster:
            yield WorkerPool(cluster.submit, cluster.get_worker_count, cluster.broadcast)
        return
    if prepare:
        prepare()
    with _open_thread_pool(max_threads) as pool:
        yield pool


@contextmanager
def _open_thread_pool(max_threads: int | None) -> Iterator[WorkerPool]:
    """Run torch on one core in each thread, which is faster than parallelizing each operation across cores."""
    import torch

    core_count = torch.get_num_threads()
    thread_count = min(core_count, max_threads or core_count)
    executor = ThreadPoolExecutor(
        thread_count, initializer=torch.set_num_threads, initargs=(core_count // thread_count,)
    )

    def submit_in_context(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return executor.submit(copy_context().run, function, *arguments)  # `format_option` reads the context

    try:
        yield WorkerPool(submit_in_context, lambda: thread_count)
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(core_count)  # the setting in each thread also changed the process's default
