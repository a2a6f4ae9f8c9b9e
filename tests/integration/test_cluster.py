"""Commands on a Dask cluster."""

import os
import signal
import socket
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from transformers import AutoConfig, AutoTokenizer

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoder import pipeline
from hyperpersona_dgl.parallel import dask_backend
from tests.support.factories import TINY_ENCODER, create_study, make_synthetic_corpus
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH
from tests.support.results import hash_store_views

distributed = pytest.importorskip("distributed")

INGEST_ARGUMENTS = ("ingest", SAMPLE_PATH, "--encoder", TINY_ENCODER)


@pytest.fixture(scope="module")
def client():
    """Yield a client of a cluster that is started as a user would start it."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as cluster_client,
    ):
        assert cluster_client.scheduler.address.startswith("tcp://127.0.0.1:")
        yield cluster_client


class TestLocalCluster:
    """These tests share one cluster, and run before `client` opens other ports in this process."""

    @pytest.fixture(scope="class")
    @classmethod
    def local_client(cls):
        with (
            dask_backend._start_local_cluster(1) as cluster,
            distributed.Client(cluster, set_as_default=False) as cluster_client,
        ):
            yield cluster_client

    def test_local_cluster_opens_no_http_port(self, local_client):
        processes = [psutil.Process(pid) for pid in (os.getpid(), *local_client.run(os.getpid).values())]
        connections = [connection for process in processes for connection in process.net_connections()]
        addresses = [connection.laddr for connection in connections if connection.status == "LISTEN"]
        (worker,) = local_client.scheduler_info()["workers"].values()
        expected = [local_client.cluster.scheduler_address, worker["nanny"], *local_client.nthreads()]
        assert sorted(f"tls://{address.ip}:{address.port}" for address in addresses) == sorted(expected)
        assert all(address.ip == "127.0.0.1" for address in addresses)

    def test_local_cluster_rejects_unknown_certificate(self, local_client):
        cluster = local_client.cluster
        security = distributed.Security.temporary()
        security.tls_ca_file = cluster.security.tls_ca_file  # the client trusts the scheduler, but not the reverse
        with pytest.raises(OSError):
            distributed.Client(cluster.scheduler_address, security=security, timeout=1, set_as_default=False)
        assert local_client.submit(abs, -1).result() == 1

    def test_local_cluster_rejects_plain_tcp(self, local_client):
        address = local_client.cluster.scheduler_address.replace("tls", "tcp")
        with pytest.raises(OSError):
            distributed.Client(address, timeout=1, set_as_default=False)
        assert local_client.submit(abs, -1).result() == 1


def test_ingest_with_workers_matches_single_process(hp, ingested_store_path):
    hp(*INGEST_ARGUMENTS, "--precision", "int8", "--workers", 2)
    assert hash_store_views(DEFAULT_STORE_NAME) == hash_store_views(ingested_store_path)


def test_predict_on_cluster_matches_single_process(trained, client):
    predictions = trained.predict(file=SAMPLE_PATH, scheduler=client.scheduler.address)
    pd.testing.assert_frame_equal(predictions, trained.predict(file=SAMPLE_PATH), atol=1e-5)


def test_evaluate_on_cluster_matches_single_process(trained, client):
    def evaluate_scores(**options):
        run_id = trained.evaluate(trait="N", folds=2, repeats=1, epochs=1, **options).attrs["run_id"]
        return trained.sql(f"select score from _predictions where run_id = {run_id} order by model, doc_id")

    np.testing.assert_allclose(evaluate_scores(), evaluate_scores(scheduler=client.scheduler.address), atol=1e-3)


def test_ingest_survives_killed_worker(client, monkeypatch):
    table = make_synthetic_corpus(100, sentence_count=30)
    worker_pid = next(iter(client.run(os.getpid).values()))
    encode_batches = pipeline.EncodingPipeline.encode_batches
    row_counts_at_kill = []

    def kill_after_first_batch(*arguments):
        batches = encode_batches(*arguments)
        first_batch = next(batches)
        yield first_batch
        os.kill(worker_pid, signal.SIGKILL)
        row_counts_at_kill.append(first_batch.rows.stop)
        yield from batches

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_MAX_BATCH_TOKENS", 1)
        patch.setattr(pipeline.EncodingPipeline, "encode_batches", kill_after_first_batch)
        study = create_study(table, scheduler=client.scheduler.address)
    assert 0 < row_counts_at_kill[0] < len(table) / 4  # most chunks had not been submitted yet
    assert hash_store_views(study.path) == hash_store_views(create_study(table, "expected.duckdb").path)


def test_ingest_rejects_worker_with_other_version(hp, client, monkeypatch):
    monkeypatch.setattr(dask_backend, "__version__", "9.9")
    assert "same version" in hp.capture_error(*INGEST_ARGUMENTS, "--scheduler", client.scheduler.address)
    assert not Study().path.exists()


def test_ingest_reports_worker_without_encoder(hp, client):
    AutoConfig.from_pretrained(TINY_ENCODER).save_pretrained("no_weights")
    AutoTokenizer.from_pretrained(TINY_ENCODER).save_pretrained("no_weights")
    message = hp.capture_error(
        "ingest", SAMPLE_PATH, "--encoder", "no_weights", "--scheduler", client.scheduler.address
    )
    assert "On the worker tcp://127.0.0.1" in message
    assert "could not be" in message
    assert "--encoder" in message
    assert not Study().path.exists()


def test_ingest_reports_unreachable_scheduler(hp, monkeypatch):
    monkeypatch.setattr(dask_backend, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as unserved_socket:
        unserved_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unserved_socket.getsockname()[1]}"
        assert "No Dask scheduler answers" in hp.capture_error(*INGEST_ARGUMENTS, "--scheduler", address)


def test_ingest_reports_missing_dask(hp, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "need Dask" in hp.capture_error(*INGEST_ARGUMENTS, "--workers", 2)
