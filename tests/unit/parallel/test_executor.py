import threading

import pytest
import torch

from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.parallel.executor import open_worker_pool
from hyperpersona_dgl.utils.messages import format_option, use_flag_style


@pytest.fixture(autouse=True)
def two_torch_threads():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(thread_count)


def test_map_keeps_order():
    with open_worker_pool(ExecutionConfig()) as pool:
        assert list(pool.map(pow, range(20), 2)) == [base**2 for base in range(20)]


def test_map_runs_threads_in_caller_context():
    with use_flag_style(), open_worker_pool(ExecutionConfig()) as pool:
        results = list(pool.map(lambda name: (format_option(name), threading.get_ident()), ["device", "layers"]))
    flags, thread_ids = zip(*results, strict=True)
    assert flags == ("--device", "--layers")
    assert threading.get_ident() not in thread_ids


def test_open_worker_pool_restores_torch_threads():
    with open_worker_pool(ExecutionConfig()) as pool:
        assert set(pool.map(lambda _: torch.get_num_threads(), range(4))) == {1}
    assert torch.get_num_threads() == 2
