"""Users' text stays text in a terminal, a spreadsheet, a drawing and the report."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.paths import DEFAULT_STORE_NAME, SAMPLE_PATH
from tests.support.svg import read_svg_labels

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=1+1"
QUOTES = "\"quoted\" 'too'"
RICH_MARKUP = "[bold]loud[/bold]"
ANSI_ESCAPES = "\x1b[31mred\x1b]0;x\x07"
MATH_TEXT = "$\\frac$"
PAYLOADS = [SCRIPT, FORMULA, QUOTES, RICH_MARKUP, ANSI_ESCAPES, MATH_TEXT]


@pytest.fixture(scope="module")
def payload_store_path(trained_store_path, tmp_path_factory):
    """Return a trained store with each payload as a document's id, text prefix and metadata."""
    study = Study(shutil.copy(trained_store_path, tmp_path_factory.mktemp("payloads")))
    sample_texts = pd.read_csv(SAMPLE_PATH)["text"]
    texts = [f"{payload} {sample_texts[index]}" for index, payload in enumerate(PAYLOADS)]
    study.ingest(pd.DataFrame({"id": PAYLOADS, "text": texts, "=x": PAYLOADS}))
    return study.path


@pytest.fixture
def study(payload_store_path):
    return Study(shutil.copy(payload_store_path, DEFAULT_STORE_NAME))


def test_terminal_output_escapes_controls_and_markup(hp, study):
    sql_result = hp("sql", "select doc_id, text from documents offset 100")
    predict_result = hp("predict", "--stored")
    markup_result = hp("explain", RICH_MARKUP, "--trait", "N")
    ansi_result = hp("explain", ANSI_ESCAPES, "--trait", "N")
    error_result = hp.run("explain", "\x1b[2J")
    for result in (sql_result, predict_result, markup_result, ansi_result, error_result):
        assert "\x1b" not in result.output
        assert "\x07" not in result.output
    for result in (sql_result, predict_result, markup_result):
        assert RICH_MARKUP in result.stdout
    assert "\\x1b[31mred" in ansi_result.stdout
    assert ansi_result.stdout.startswith("\nN: orange")


def test_export_xlsx_stores_formulas_as_strings(hp, study):
    hp("export", "-o", "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value in (FORMULA, "=x")} == {"s"}


def test_csv_output_escapes_formulas(hp, study):
    hp("export", "-o", "out.csv")
    for content in (Path("out.csv").read_text("utf-8-sig"), hp("predict", "--stored", "--format", "csv").stdout):
        assert f"'{FORMULA}" in content
        assert "\n=" not in content
        assert ",=" not in content


@pytest.mark.parametrize("kind", ["hypergraph", "hierarchy"])
@pytest.mark.parametrize("doc_id", [SCRIPT, ANSI_ESCAPES, MATH_TEXT], ids=["script", "ansi", "math"])
def test_draw_escapes_labels(hp, study, kind, doc_id):
    hp("draw", doc_id, "-o", "a.svg", "--kind", kind)
    assert not ElementTree.parse("a.svg").findall(".//{*}script")
    escaped_id = doc_id.replace("\x1b", "\\x1b").replace("\x07", "\\x07")
    assert any(label.startswith(escaped_id) for label in read_svg_labels("a.svg"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_report_works_offline_in_browser(hp, study):
    from playwright.sync_api import sync_playwright

    study.topics(4)
    study.measure(SCRIPT, items=pd.DataFrame({"text": [SCRIPT, FORMULA], "key": ["+", "-"]}))
    hp("report", "--text", "--doc", SCRIPT, "--doc", ANSI_ESCAPES)
    url = Path("report.html").resolve().as_uri()
    query = "select round(score, 3) as score from predictions where trait = 'N' and score is not null order by 1"
    sorted_scores = study.sql(query)["score"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 380, "height": 700})
        unexpected_events = []
        requested_urls = []
        page.on("console", lambda message: unexpected_events.append(message.text))
        page.on("pageerror", lambda error: unexpected_events.append(error.message))
        page.on("dialog", lambda dialog: unexpected_events.append(dialog.message))
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(url)

        assert "contains participants' text" in page.inner_text(".notice")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.inner_text(".text").startswith(SCRIPT)
        for expected_score in (sorted_scores.iloc[0], sorted_scores.iloc[-1]):
            page.click("#documents th:nth-child(7) button")
            assert float(page.inner_text("#documents tbody tr:first-child td:nth-child(7)")) == expected_score
        page.fill("#search", "<SCRIPT>")
        assert page.locator("#documents tbody td:first-child").all_inner_texts() == [SCRIPT]
        assert unexpected_events == []
        assert requested_urls == [url]
