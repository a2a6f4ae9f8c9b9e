"""Sheets are selected, and cells are read as the workbook displays them."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

from hyperpersona_dgl.exceptions import OptionError
from tests.support.corpora import get_column, get_label_values, get_metadata, read_sources
from tests.support.reference_table import HEADER, ROWS, assert_matches_reference

XLS_PATH = Path(__file__).parents[2] / "data" / "files" / "diary.xls"


@pytest.fixture
def workbook_path():
    """Return a workbook with a cover sheet, a pilot sheet and the reference table."""
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append(["a pilot_x000D_\nanswer"])
    book.create_sheet("Read me", 0).append(["Collected in spring"])
    sheet = book.create_sheet("Wave 1")
    for row in (HEADER, *ROWS):
        sheet.append(row)
    sheet["A2"] = 7
    sheet["A2"].number_format = "000"
    book.save("study.xlsx")
    return Path("study.xlsx")


def test_read_xlsx_reads_named_sheet(workbook_path):
    assert_matches_reference(read_sources(workbook_path, sheet="wave 1"))


def test_read_xlsx_skips_cover_sheet(workbook_path):
    corpus = read_sources(workbook_path)
    assert get_column(corpus, "text") == ["a pilot\r\nanswer"]
    assert "sheet= chooses among Read me, Sheet, Wave 1" in corpus.notes[0]


def test_read_xlsx_rejects_absent_sheet(workbook_path):
    with pytest.raises(OptionError, match='no sheet "Wave 2"'):
        read_sources(workbook_path, sheet="Wave 2")


def test_read_xlsx_joins_surrogate_pair():
    book = openpyxl.Workbook()
    for text in ("text", "Good day EMOJI"):
        book.active.append([text])
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("escaped.xlsx", "w") as escaped:
        for name in plain.namelist():
            escaped.writestr(name, plain.read(name).replace(b"EMOJI", b"_xD83D__xDE00_"))
    assert get_column(read_sources(Path("escaped.xlsx")), "text") == ["Good day 😀"]


def test_read_xls_formats_ids_dates_and_numbers():
    corpus = read_sources(XLS_PATH)
    assert get_column(corpus, "doc_id") == ["007", "009"]
    assert get_metadata(corpus) == [{"day": "2020-01-03"}, {"day": "2020-01-05"}]
    assert get_label_values(corpus) == {"O": [3.5, 2]}
