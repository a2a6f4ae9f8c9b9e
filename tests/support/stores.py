"""Unpack released stores, and inspect a store's files."""

import gzip
from pathlib import Path

from hyperpersona_dgl import Study
from tests.support.paths import TEST_DATA_DIRECTORY

RELEASED_STORES_DIRECTORY = TEST_DATA_DIRECTORY / "stores"


def unpack_released_store(name):
    """Make a released store the default one. It is not migrated until the returned study opens it."""
    study = Study()
    study.path.write_bytes(gzip.decompress((RELEASED_STORES_DIRECTORY / f"{name}.duckdb.gz").read_bytes()))
    return study


def read_all_file_bytes():
    """Return the concatenated bytes of every file under the working directory."""
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


def has_only_complete_documents(study):
    """Return whether every document has all of its sentences and words, and a label."""
    return study.sql(
        "select doc_id from documents d where n_words <> (select count(*) from words w where w.doc_id = d.doc_id) "
        "or n_sentences <> (select count(*) from sentences s where s.doc_id = d.doc_id) "
        "or doc_id not in (select doc_id from labels)"
    ).empty
