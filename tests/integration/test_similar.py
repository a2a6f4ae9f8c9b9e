"""`similar` finds the neighbors of an exact search, through an index that follows the store."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from hyperpersona_dgl.storage import vector_index
from tests.support.factories import TINY_ENCODER
from tests.support.paths import SAMPLE_PATH

SAMPLE_TEXTS = pd.read_csv(SAMPLE_PATH)["text"]
NEW_TEXT = "Zebras graze quietly beside the volcano."
MACOS_SCRIPT = """
import sys, torch
from hyperpersona_dgl import Study
from hyperpersona_dgl.parallel import faiss_process

faiss_process.USES_SUBPROCESS = True
study = Study()
study.similar(sys.argv[1], level="sent").to_pickle("similar.pickle")
study.topics(4).to_pickle("topics.pickle")
study.report("report.html")
assert "faiss" not in sys.modules
worker_modules = study._search._indexes._executor.submit(eval, "list(__import__('sys').modules)").result()
assert "faiss" in worker_modules
assert not {"torch", "sklearn", "dgl"} & set(worker_modules)
"""


def compute_exact_similarities(study, view, doc_id, k=10):
    return study.sql(
        f"select array_cosine_similarity(node.vector, query.vector) as similarity from {view} node, documents query "
        f"where query.doc_id = '{doc_id}' and node.doc_id <> query.doc_id order by similarity desc limit {k}"
    )["similarity"]


def force_compressed_index(monkeypatch):
    monkeypatch.setattr(vector_index, "MAX_EXACT_VECTORS", 1_000)


@pytest.mark.parametrize(("level", "view"), [("document", "documents"), ("sentence", "sentences"), ("word", "words")])
def test_similar_matches_exact_search(hp, ingested, level, view):
    rows = hp.read_rows("similar", "--doc", "sample-010", "--level", level)
    assert list(rows.columns) == ["doc_id", "sentence_no", "word_no", "text", "similarity"]
    np.testing.assert_allclose(rows["similarity"], compute_exact_similarities(ingested, view, "sample-010"), atol=1e-5)


def test_similar_has_high_recall_with_compressed_index(ingested, monkeypatch):
    force_compressed_index(monkeypatch)
    is_in_top_ten = []
    for doc_id in (f"sample-{number:03}" for number in range(1, 21)):
        similarities = ingested.similar(doc=doc_id, level="word")["similarity"]
        exact_similarities = compute_exact_similarities(ingested, "words", doc_id, 50)
        assert all(np.isclose(exact_similarities, similarity, atol=1e-5).any() for similarity in similarities)
        is_in_top_ten += list(similarities >= exact_similarities[9] - 1e-5)
    assert len(is_in_top_ten) == 200
    assert np.mean(is_in_top_ten) >= 0.95


def test_similar_ranks_identical_text_first(ingested):
    rows = ingested.similar(SAMPLE_TEXTS[41], k=500)
    assert len(rows) == 100
    assert rows["doc_id"][0] == "sample-042"
    assert rows["similarity"][0] == pytest.approx(1)


@pytest.mark.parametrize("index_kind", ["exact", "compressed"])
def test_similar_updates_index_without_rebuilding(ingested, monkeypatch, index_kind):
    if index_kind == "compressed":
        force_compressed_index(monkeypatch)
    ingested.similar("zebras", level="word")
    with monkeypatch.context() as patch:
        patch.delattr(vector_index.VectorIndex, "_create_index")
        ingested.ingest(pd.DataFrame({"id": ["new"], "text": [NEW_TEXT]}))
        for study in (ingested, Study()):
            assert study.similar("zebras", level="word")["text"][0] == "Zebras"
    # Replacing a text erases the index, which holds that text's vectors.
    ingested.ingest(pd.DataFrame({"id": ["new"], "text": ["Nothing here."]}), replace=True)
    rows = Study().similar("zebras", level="word")
    assert len(rows) == 10
    assert "Zebras" not in rows["text"].tolist()


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[:500], lambda data: data[:9_000] + b"\xff" * 64 + data[9_064:], lambda data: b""],
    ids=["truncated", "overwritten", "empty"],
)
def test_similar_rebuilds_damaged_index(hp, ingested, corrupt):
    expected_rows = hp.read_rows("similar", "--doc", "sample-001")
    (index_path,) = Path("hyperpersona.duckdb.index").iterdir()
    index_path.write_bytes(corrupt(index_path.read_bytes()))
    assert "damaged" in hp("similar", "--doc", "sample-001").stderr
    assert hp.read_rows("similar", "--doc", "sample-001").equals(expected_rows)


def test_similar_ignores_index_of_other_store(ingested):
    ingested.similar(NEW_TEXT)
    ingested.path.unlink()
    Study().ingest([SAMPLE_TEXTS[0], NEW_TEXT], encoder=TINY_ENCODER)
    assert Study().similar(NEW_TEXT, k=1)["text"].tolist() == [NEW_TEXT]


def test_similar_follows_restored_backup(ingested):
    backup_path = shutil.copy(ingested.path, "backup.duckdb")
    ingested.ingest(pd.DataFrame({"id": ["lost"], "text": ["This text is in no backup."]}))
    ingested.similar(NEW_TEXT)
    shutil.copy(backup_path, ingested.path)
    ingested.ingest(pd.DataFrame({"id": ["new"], "text": [NEW_TEXT]}))
    for study in (Study(), ingested):
        assert study.similar(NEW_TEXT, k=1)["text"].tolist() == [NEW_TEXT]


def test_faiss_runs_in_process_without_torch_on_macos(trained):
    Path("script.py").write_text(MACOS_SCRIPT)
    subprocess.run([sys.executable, "script.py", NEW_TEXT], check=True, timeout=300)
    pd.testing.assert_frame_equal(pd.read_pickle("similar.pickle"), trained.similar(NEW_TEXT, level="sent"))
    pd.testing.assert_frame_equal(pd.read_pickle("topics.pickle"), trained.topics(4))


@pytest.mark.skipif(sys.platform == "darwin", reason="needs a machine without Apple's GPU")
@pytest.mark.parametrize(
    "arguments", [("similar", NEW_TEXT), ("explain", "--text", NEW_TEXT), ("train", "--model", "fine-tuned")]
)
def test_encoding_command_uses_device_option(hp, trained, arguments):
    assert "Apple silicon" in hp.capture_error(*arguments, "--device", "mps")
