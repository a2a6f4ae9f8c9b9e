"""Run tasks on Dask: a local cluster on loopback, or one at an address that the user gives."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import metadata
from typing import Any

from hyperpersona_dgl.core.version import __version__
from hyperpersona_dgl.exceptions import ClusterError, HyperPersonaError, OptionError
from hyperpersona_dgl.utils.environment import override_environment
from hyperpersona_dgl.utils.messages import format_option, use_flag_style

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 10  # a running scheduler answers well within this; Dask's default is 30
# Dask's scheduler and workers each open an HTTP port regardless of their options. This script closes it at startup.
_CLOSE_HTTP_PORT_SCRIPT = "def dask_setup(node):\n    node.http_server.stop()\n"


class Cluster:
    """A connected Dask client, whose tasks check each worker's version of this package."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._initial_thread_count = sum(client.nthreads().values())

    def submit(self, function: Callable[..., Any], *arguments: Any, **dask_options: Any) -> Any:
        """Schedule `function(*arguments)`, and return its future."""
        uses_flags = format_option("scheduler") == "--scheduler"  # context variables do not reach other processes
        return self._client.submit(_run_task, __version__, uses_flags, function, *arguments, pure=False, **dask_options)

    def get_worker_count(self) -> int:
        """Return the number of worker threads. It does not drop while a lost worker restarts."""
        return max(self._initial_thread_count, sum(self._client.nthreads().values()))

    def broadcast(self, value: Any) -> Any:
        """Send `value` to every worker, and return a future that tasks can take in its place."""
        return self._client.scatter([value], broadcast=True, hash=False)[0]

    def prepare_workers(self, prepare: Callable[[], object]) -> None:
        """Run `prepare` on each worker, and raise the first error."""
        futures = [
            self.submit(_discard_result, prepare, workers=[address], allow_other_workers=True)
            for address in self._client.nthreads()
        ]
        self._client.gather(futures)


@contextmanager
def open_cluster(
    worker_count: int | None, scheduler: str | None, prepare: Callable[[], object] | None
) -> Iterator[Cluster]:
    """Start a local cluster of `worker_count` processes, or connect to `scheduler`, and run `prepare` on each worker.

    Raises
    ------
    OptionError
        If both `worker_count` and `scheduler` are given, or `worker_count` is below 1.
    ClusterError
        If Dask is not installed, the scheduler is unreachable, or a worker fails or has another version.
    """
    if worker_count is not None and (scheduler or worker_count < 1):
        raise OptionError(
            f"Give {format_option('workers', 1)} or more for a local cluster, "
            f"or {format_option('scheduler')}, not both."
        )
    distributed = _import_distributed(needs_certificate=not scheduler)
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_start_local_cluster(worker_count or 1))
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS))
        except (OSError, ValueError, TypeError) as error:
            raise ClusterError(
                f"No Dask scheduler answers at {scheduler} ({error}). Check the address, such as "
                "tcp://127.0.0.1:8786, and that `dask scheduler` is running."
            ) from error
        if not client.nthreads():
            logger.info(f"Waiting for a worker to join {scheduler}.")
            client.wait_for_workers(1)
        for worker, version in client.run(metadata.version, "hyperpersona-dgl", on_error="return").items():
            _check_version(worker, version if isinstance(version, str) else "none", __version__)

        cluster = Cluster(client)
        try:
            if prepare:  # so that a worker that cannot load the encoder fails before anything is stored
                cluster.prepare_workers(prepare)
            yield cluster
        except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError(
                f"The cluster failed ({type(error).__name__}). Completed work is saved; check the workers' "
                "logs and memory, and run the same command again."
            ) from error


def _import_distributed(*, needs_certificate: bool) -> Any:
    """Import the optional `distributed` package, or raise `ClusterError` with the command that installs it."""
    try:
        import distributed

        if needs_certificate:
            import cryptography  # noqa: F401  (Dask generates the local cluster's certificate with it)
    except ImportError as error:
        raise ClusterError(
            f"{format_option('workers')} and {format_option('scheduler')} need Dask. "
            'Install it with: pip install "dask[distributed]" cryptography'
        ) from error
    return distributed


@contextmanager
def _start_local_cluster(worker_count: int) -> Iterator[Any]:
    """Start a cluster on loopback. Every local user can reach that, so clients need this cluster's certificate."""
    import dask
    from distributed import LocalCluster

    thread_count = max(1, dask.system.CPU_COUNT // worker_count)
    worker_environment = {
        "OMP_NUM_THREADS": thread_count,
        "MKL_NUM_THREADS": thread_count,
        "GOMP_SPINCOUNT": 1000,  # otherwise idle threads spin, which halves the speed on a busy machine
        "MALLOC_TRIM_THRESHOLD_": None,  # Dask's default releases memory at once, so every tensor would page-fault
    }
    dask_config: dict[str, Any] = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.nanny.pre-spawn-environ": worker_environment,
    }
    with (
        override_environment(),  # Dask passes variables to workers by setting them in this process
        dask.config.set(dask_config),
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            security=True,
            scheduler_kwargs={"dashboard": False, "preload": [_CLOSE_HTTP_PORT_SCRIPT]},
            preload=[_CLOSE_HTTP_PORT_SCRIPT],
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _check_version(worker: str, worker_version: str, expected_version: str) -> None:
    if worker_version != expected_version:
        raise ClusterError(
            f"The worker {worker} has hyperpersona-dgl version {worker_version}, and this machine has "
            f"{expected_version}. Install the same version on every worker."
        )


def _run_task(client_version: str, uses_flags: bool, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` on a worker. The version is checked again, as the worker may have joined during the job."""
    from distributed import get_worker

    worker = get_worker().address
    _check_version(worker, __version__, client_version)
    try:
        with use_flag_style() if uses_flags else nullcontext():
            return function(*arguments)
    except HyperPersonaError as error:
        raise type(error)(f"On the worker {worker}: {error}") from None


def _discard_result(function: Callable[[], object]) -> None:
    """Call `function` without sending its result, which may be a whole model, to the client."""
    function()
