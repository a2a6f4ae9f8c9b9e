"""Revision 0003 normalizes the data that format 0001 left in a store, also in one already upgraded to 0002."""

import json

import duckdb
import pandas as pd
import pytest

from tests.support.paths import SAMPLE_PATH
from tests.support.stores import unpack_released_store

DOCUMENT_TABLES = ("_documents", "_sentences", "_words", "_labels", "_folds", "_predictions")


def open_released_store(name, statements=""):
    """Unpack a released store as the default one, and edit it before it is migrated."""
    study = unpack_released_store(name)
    with duckdb.connect(study.path) as connection:
        connection.execute(statements)
    return study


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_upgrade_separates_authors_named_by_missing_value_marker(revision):
    statements = "update _documents set author_id = if(doc_id <= 'sample-002', 'NA', 'p1')"
    if revision == "0002":
        statements += ", origin = null"
    study = open_released_store(revision, statements)
    authors = study.sql("select distinct author_id from documents order by 1")["author_id"]
    assert authors.tolist() == ["p1", "sample-001", "sample-002"]
    assert study.sql("from author_predictions where author_id in ('NA', 'sample-001', 'sample-002')").empty


def test_upgrade_keeps_marker_that_format_0002_stored_as_author():
    study = open_released_store("0002", "update _documents set author_id = 'NA' where doc_id = 'sample-001'")
    assert len(study.sql("from documents where author_id = 'NA'")) == 1


@pytest.mark.parametrize(("sign", "expected_reversal"), [(-1, "negated"), (1, "not")])
def test_upgrade_backfills_reversal(sign, expected_reversal):
    study = open_released_store("0001", f"update _labels set value = {sign} * (2 + 3 * value)")
    reversals = study.sql("from _traits").set_index("trait")["reversal"].to_dict()
    assert reversals == {"O": "not", "C": "not", "E": "not", "A": "not", "N": expected_reversal}


def test_upgrade_derives_outcomes_of_first_format_runs():
    outcomes = open_released_store("0001-study").sql("select outcomes from _runs")["outcomes"].map(json.loads)
    defaults = {"classes": [], "low": None, "high": None, "unit": "author"}
    expected = [{"name": "N", "kind": "binary", **defaults}, {"name": "grit", "kind": "continuous", **defaults}]
    assert outcomes.tolist() == [expected] * 3


def test_upgrade_marks_scores_of_authors_deleted_in_first_format():
    deletions = [f"delete from {table} where doc_id = 'sample-001';" for table in DOCUMENT_TABLES]
    study = open_released_store("0001", "".join(deletions))
    study.ingest(pd.read_csv(SAMPLE_PATH)[:12])
    notes = study.predict(stored=True).set_index("doc_id")["note"].dropna()
    assert notes.index.unique().tolist() == ["sample-001"]
    assert notes.str.startswith("in-sample if this author was deleted").all()
    assert set(study.sql("select role from predictions where doc_id = 'sample-001'")["role"]) == {"unchecked"}
    assert "OUT OF DATE" in dict(study.summary())["run 1"]
