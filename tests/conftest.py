"""Fixtures for every test. Each test runs in an empty directory, where the default store is ./hyperpersona.duckdb."""

import os
import shutil

import duckdb
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.cli import InProcessCli
from tests.support.factories import TINY_ENCODER
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH

# Some mirrors set a timeout of decades, on which the hub's HTTP client overflows. The package limits it, but some tests
# call transformers directly. The hub reads this variable on import, which no module above has triggered.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HP_STORE", raising=False)


@pytest.fixture
def hp():
    return InProcessCli()


@pytest.fixture(scope="session")
def ingested_store_path(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("ingested") / "store.duckdb")
    study.ingest(SAMPLE_PATH, encoder=TINY_ENCODER, layers="1-2", precision="int8")
    return study.path


@pytest.fixture(scope="session")
def trained_store_path(tmp_path_factory, ingested_store_path):
    path = shutil.copy(ingested_store_path, tmp_path_factory.mktemp("trained"))
    Study(path).train()
    return path


@pytest.fixture(scope="session")
def empty_store_path(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("empty") / "store.duckdb")
    study.ingest(pd.DataFrame({"id": ["first"], "text": ["Gone."]}), encoder=TINY_ENCODER, levels="doc,sent")
    study.delete("first")
    with duckdb.connect(study.path) as connection:
        connection.execute("delete from _withdrawn")
    return study.path


@pytest.fixture
def ingested(ingested_store_path):
    """Return the default store, holding the bundled sample."""
    return Study(shutil.copy(ingested_store_path, DEFAULT_STORE_NAME))


@pytest.fixture
def trained(trained_store_path):
    """Return the default store, holding the bundled sample and one default run for all five traits."""
    return Study(shutil.copy(trained_store_path, DEFAULT_STORE_NAME))


@pytest.fixture
def empty_store(empty_store_path, working_directory):
    """Make the default store an empty one. Copying a store is faster than creating one."""
    shutil.copy(empty_store_path, DEFAULT_STORE_NAME)
