"""The `report` command."""

import html
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.model.kinds import get_model_class
from tests.support.cli import InProcessCli
from tests.support.factories import SIGNAL_SENTENCE, create_study, make_synthetic_corpus
from tests.support.svg import read_svg_labels


class TrainedReport(NamedTuple):
    model: str
    metrics: pd.DataFrame
    page: str
    figure_directory: Path


def extract_methods(page):
    """Return the methods paragraph as one line of plain text."""
    paragraph = re.search(r'id="methods">(.*?)</p>', page, re.DOTALL)[1]
    return " ".join(html.unescape(paragraph).split())


@pytest.fixture(scope="module")
def wave_study(tmp_path_factory):
    """Return two waves, in which `mood` and the class `feeling` vary within authors, and `height` does not."""
    rng = np.random.default_rng(0)
    table = make_synthetic_corpus(90, sentence_count=3, with_signal=True)
    has_signal = table.pop("neuroticism")
    table = table.assign(
        author=np.arange(90) // 2, mood=has_signal * 3 + rng.normal(size=90), age=20 + np.arange(90) // 2
    )
    table["height"] = rng.normal(170, 9, 45).repeat(2)
    table["feeling"] = np.where(has_signal, "fear", rng.choice(["calm", "<b>bored"], 90))
    labels = {name: name for name in ("mood", "height", "feeling")}
    return create_study(table, tmp_path_factory.mktemp("waves") / "store.duckdb", label=labels)


@pytest.fixture(scope="module", params=["linear", "tfidf", "majority"])
def report(request, wave_study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    metrics = wave_study.train(model=request.param)
    path = wave_study.report(directory / "report.html", control="age", figures=directory / "figures", text=True)
    return TrainedReport(request.param, metrics, path.read_text(), directory / "figures")


@pytest.fixture(scope="module")
def untrained_pages(tmp_path_factory):
    """Return the "full" and "no_text" reports of a study with no run, in which nine authors use a rare word."""
    directory = tmp_path_factory.mktemp("untrained")
    table = make_synthetic_corpus(80, sentence_count=3, with_signal=True).rename(columns={"neuroticism": "mood"})
    table["mood"] = table["mood"] + np.linspace(0, 0.1, 80)
    table.loc[:8, "mood"] += 9
    table.loc[:8, "text"] += " Quokka quokka."
    study = create_study(table, directory / "store.duckdb", label="mood=mood", levels="doc,sent")
    study.topics(4)
    hp = InProcessCli()
    hp("report", "--store", study.path, "-o", directory / "full.html", "--text")
    hp("report", "--store", study.path, "-o", directory / "no_text.html")
    return {name: (directory / f"{name}.html").read_text() for name in ("full", "no_text")}


def test_report_methods_describe_model(report):
    methods = extract_methods(report.page)
    assert get_model_class(report.model, "default").description in methods
    assert "graph transformer" not in methods


def test_report_methods_describe_design(report):
    methods = extract_methods(report.page)
    assert "For height, each author was one case" in methods
    assert "feeling and mood, each row" in methods
    assert "in lower case" in methods
    assert "controlling for age" in methods
    assert "clustered by author" in methods


def test_report_methods_quote_correlation(report):
    sentences = re.findall(r"For mood, the .*?\)\S* ", extract_methods(report.page))
    if report.model == "majority":  # its scores are constant
        assert sentences == []
        return
    correlation = report.metrics.query("trait == 'mood' and metric == 'r'")["value"].iloc[0]
    (sentence,) = sentences
    assert f"was {correlation:.3f} (n = 90;" in sentence
    assert sentence.endswith("). ")  # no baseline's r follows


def test_report_confusion_matrix_counts_every_row(report):
    labels = read_svg_labels(report.figure_directory / "confusion-feeling.svg")
    assert sum(int(label) for label in labels if label.isdigit()) == 90


def test_report_escapes_class_names(report):
    assert "<b>bored" not in report.page


def test_report_figures_show_correlated_words(report):
    assert {"panic", "terrified"} & set(read_svg_labels(report.figure_directory / "words-mood.svg"))


def test_report_without_model_shows_correlations(untrained_pages):
    page = untrained_pages["full"].lower()
    assert ">quokka</text>" in page
    assert SIGNAL_SENTENCE.lower() in page
    assert "shipped" not in page


def test_report_no_text_hides_rare_words(untrained_pages):
    page = untrained_pages["no_text"].lower()
    assert "quokka" not in page
    assert SIGNAL_SENTENCE.lower() not in page
    assert "d0-" not in page
    assert "panic" in page


def test_report_methods_describe_language_analyses(untrained_pages):
    methods = extract_methods(untrained_pages["no_text"])
    assert "4 topics without labels" in methods
    assert "Each author was one observation" in methods


def test_report_marks_outdated_evaluation():
    table = make_synthetic_corpus(40, sentence_count=2, with_signal=True).assign(age=np.arange(40))
    study = create_study(table, levels="doc,sent")
    study.evaluate(model="linear,majority", folds=3, repeats=1, control="age")
    study.ingest(table.assign(neuroticism=1 - table["neuroticism"]))
    page = study.report().read_text()
    assert "3-fold cross-validation" in extract_methods(page)
    assert "for the controls alone" in extract_methods(page)
    assert "out of date" in page


def test_report_no_text_shows_only_run_metrics(hp, trained):
    hp("evaluate", "--model", "linear,majority", "--folds", 3)
    hp("report", "--no-text")
    page = Path("report.html").read_text()
    assert "sample-0" not in page
    assert "architecture" not in page
    assert "contains participants" not in page
    mean_metric = trained.sql("from metrics").query("trait == 'mean'")["value"].iloc[0]
    assert f"{mean_metric:.3f}" in page
    assert "cross-fitted over 5" in page
    assert "3-fold cross-validation" in page


def test_report_leads_with_findings(report):
    findings = re.search(r'id="findings">(.*?)</ul>', report.page, re.DOTALL)
    assert findings.start() < report.page.index("<h2>Evidence") < report.page.index('id="appendix"')
    assert ("mood with r = " in findings[1]) == (report.model != "majority")
    assert re.search(r"not shown to beat chance for [^.]*height", findings[1])


def test_report_lists_only_cited_references(report):
    references = " ".join(re.findall(r'class="reference">(.*?)</p>', report.page))
    assert "Heydari" in references
    assert "Rubin" in references
    assert "Pennebaker" not in references


def test_report_by_default_has_no_text_and_one_figure_for_each_outcome(hp, trained):
    hp("evaluate", "--trait", "N", "--model", "linear,majority", "--folds", 3, "--repeats", 1)
    page = trained.report().read_text()
    openings = trained.sql("select left(text, 25) from documents").iloc[:, 0]
    assert [opening for opening in openings if opening in html.unescape(page)] == []
    methods = extract_methods(page)
    assert methods.count("we fitted") == 1
    assert "model-written" in methods
