"""The tables and figures that analyses write, and their condensed view in the terminal."""

from pathlib import Path

import docx
import pandas as pd

from tests.support.paths import PROJECT_ROOT, SAMPLE_PATH
from tests.support.svg import read_svg_labels


def read_docx_rows(path):
    return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]


def test_compare_writes_its_effects_to_word(trained):
    comparison = trained.compare("condition", trait="N", output="table.docx")
    header, row = read_docx_rows("table.docx")
    assert row[:3] == ["Neuroticism", f"{comparison['group'][0]} vs. {comparison['reference'][0]}", "100"]
    assert row[header.index("Effect on scores")].replace("−", "-").startswith(f"{comparison['effect'][0]:z.2f}")


def test_compare_plots_a_row_for_each_trait(hp, trained):
    hp("compare", "--by", "condition", "--plot", "plot.svg")
    assert {"Openness", "Neuroticism"} <= set(read_svg_labels("plot.svg"))


def test_compare_table_has_six_columns(hp, trained):
    header = hp("compare", "--by", "condition").stdout.splitlines()[0]
    assert header.split() == ["trait", "contrast", "n", "effect", "p_holm", "observed_effect"]


def test_correlate_writes_every_column_to_csv(ingested):
    correlations = ingested.correlate("N", output="words.csv", all=True)
    assert list(pd.read_csv("words.csv")) == list(correlations)


def test_correlate_writes_a_latex_row_for_each_finding(ingested):
    correlations = ingested.correlate("N", output="words.tex")
    assert Path("words.tex").read_text().count("{[}") == len(correlations) > 0


def test_topics_table_has_no_example_sentence(ingested):
    topics = ingested.topics(4, output="topics.docx")
    assert [row[1] for row in read_docx_rows("topics.docx")[1:]] == topics["words"].tolist()
    assert topics["example"][0] not in str(read_docx_rows("topics.docx"))


def test_train_rejects_existing_output_before_training(hp, ingested):
    Path("table.docx").write_text("mine")
    assert "already exists" in hp.capture_error("train", "-o", "table.docx")
    assert ingested.sql("from runs").empty


def test_train_shows_r2_and_the_mean_for_a_continuous_trait(hp, ingested):
    ingested.ingest(SAMPLE_PATH, label="years=age")
    header = hp("train", "--trait", "years", "--model", "linear", "-o", "table.docx").stdout.splitlines()[0]
    assert header.split() == ["trait", "metric", "n", "linear", "r2", "mean", "baseline"]
    assert read_docx_rows("table.docx")[0][-1] == "mean baseline"


def test_measure_on_a_store_prints_a_summary(hp, ingested):
    _, _, line = hp("measure", "worry", "--items", PROJECT_ROOT / "examples/worry.csv").stdout.splitlines()
    assert line.split()[:2] == ["worry", "100"]
