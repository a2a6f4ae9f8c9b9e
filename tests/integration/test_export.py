"""The `export` command."""

from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.paths import SAMPLE_PATH

READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}


@pytest.fixture(params=READERS)
def suffix(request):
    return request.param


def export_table(hp, suffix, *arguments):
    hp("export", *arguments, "-o", f"out.{suffix}", "--force")
    return READERS[suffix](f"out.{suffix}")


@pytest.mark.parametrize("flags", [[], ["--by-author"]], ids=["default", "by_author"])
def test_export_predictions_matches_sql(hp, trained, suffix, flags):
    table = export_table(hp, suffix, "predictions", *flags)
    expected = trained.sql("select score from predictions where trait = 'N' order by doc_id")["score"]
    np.testing.assert_allclose(table["N"], expected)
    assert table["condition"].tolist() == pd.read_csv(SAMPLE_PATH)["condition"].tolist()
    assert table["N_observed"].sum() == 50


def test_export_metrics_matches_sql(hp, trained, suffix):
    np.testing.assert_allclose(export_table(hp, suffix, "metrics")["value"], trained.sql("from metrics")["value"])


def test_export_folds_covers_every_document(hp, trained, suffix):
    assert export_table(hp, suffix, "folds")["fold"].value_counts().tolist() == [20] * 5


def test_export_vectors_matches_sql(hp, trained, suffix):
    for level, view in (("doc", "documents"), ("sent", "sentences"), ("word", "words")):
        table = export_table(hp, suffix, "vectors", "--level", level, "--doc", "sample-004")
        vectors = np.stack(table["vector"]) if suffix == "parquet" else table.filter(regex=r"v\d+")
        expected = trained.sql(f"select vector from {view} where doc_id = 'sample-004'")["vector"]
        np.testing.assert_allclose(vectors, np.stack(expected), atol=1e-6)


def test_export_metrics_writes_word_table(hp, trained):
    accuracy = trained.sql("from metrics where trait = 'N' and metric = 'accuracy' and model = 'hyperpersona'").iloc[0]
    hp("export", "metrics", "--trait", "N", "-o", "a.docx")
    header, first_row, *_ = ([cell.text for cell in row.cells] for row in docx.Document("a.docx").tables[0].rows)
    assert header == ["Outcome", "Metric", "n", "hyperpersona", "majority"]
    estimate = f"{accuracy.value:.3f} [{accuracy.low:.3f}, {accuracy.high:.3f}]"
    assert first_row[:4] == ["Neuroticism", "accuracy", "100", estimate]


def test_export_requires_force_to_overwrite(hp, trained):
    Path("mine.csv").write_text("precious")
    assert "--force" in hp.capture_error("export", "metrics", "-o", "mine.csv")
    assert Path("mine.csv").read_text() == "precious"


def test_export_never_overwrites_store(hp, trained):
    Path("link.csv").symlink_to(trained.path)
    for path in (trained.path, "link.csv"):
        assert "never overwritten" in hp.capture_error("export", "metrics", "-o", path, "--force")
    assert len(Study().sql("from runs")) == 1


def test_export_metrics_marks_outdated_run(hp, trained, suffix):
    assert export_table(hp, suffix, "metrics")["note"].isna().all()
    trained.ingest(labels=pd.DataFrame({"doc_id": ["sample-001", "sample-002"], "N": ["y", "y"]}), label="N=N")
    assert export_table(hp, suffix, "metrics")["note"].str.startswith("out of date: labels of N").all()


def test_outdated_run_is_marked_in_every_other_export(hp, trained):
    trained.ingest(labels=pd.DataFrame({"doc_id": ["sample-001", "sample-002"], "N": ["y", "y"]}), label="N=N")
    hp("export", "metrics", "-o", "metrics.TEX")
    hp("compare", "--by", "condition", "-o", "comparison.tex")
    assert "OUT OF DATE" in Path("metrics.TEX").read_text()
    assert "Run 1 is out of date" in Path("comparison.tex").read_text()
    assert export_table(hp, "csv", "predictions")["note"].str.contains("run 1 is out of date").all()


def test_export_predictions_keeps_traits_named_like_its_columns(hp, ingested):
    names = ["note", "unit", "run_id", "n_words", "doc_id", "note_score", "note_observed"]
    ingested.ingest(SAMPLE_PATH, label=dict.fromkeys(names, "age"))
    ingested.train(names, model="linear")
    table = export_table(hp, "csv", "predictions")
    expected = ingested.sql("select score from predictions where trait = 'note' order by doc_id")["score"]
    score_columns = ["note_score_score", "unit_score", "run_id_score", "n_words_score", "doc_id_score", "note_score"]
    for column in [*score_columns, "note_observed"]:
        np.testing.assert_allclose(table[column], expected, rtol=1e-5)
    assert table["doc_id"][0] == "sample-001"
    assert table["note_observed_observed"][0] == 54
