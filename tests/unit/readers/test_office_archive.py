"""Word and Excel files whose text a parsing library would lose, or that would exhaust the memory."""

import zipfile
from pathlib import Path

import docx
import openpyxl
import pytest

from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.readers.limits import LIMITS
from hyperpersona_dgl.readers.xlsx_rows import iter_xlsx_rows
from tests.support.corpora import TEXTS, get_column, make_rows, read_sources


def write_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("study.xlsx")
    return Path("study.xlsx")


def write_document():
    document = docx.Document()
    document.add_paragraph(TEXTS[0])
    document.add_table(rows=1, cols=1).cell(0, 0).text = TEXTS[1]
    document.save("essay.docx")
    return Path("essay.docx")


def replace_markup(path, replacements):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            edited_content = content
            for old, new in replacements.items():
                edited_content = edited_content.replace(old.encode(), new.encode())
            archive.writestr(name, edited_content)
    return path


def convert_to_strict(path):
    names = ["spreadsheetml/{}main", "wordprocessingml/{}main", "officeDocument/{}relationships"]
    transitional, strict = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    return replace_markup(path, {transitional + name.format("2006/"): strict + name.format("") for name in names})


def test_open_office_archive_reads_strict_workbook():
    assert get_column(read_sources(convert_to_strict(write_workbook(make_rows()))), "text") == TEXTS


def test_open_office_archive_reads_strict_document():
    assert get_column(read_sources(convert_to_strict(write_document())), "text") == ["\n".join(TEXTS[:2])]


@pytest.mark.parametrize("tag", ["tbl", "tr", "tc"])
def test_read_docx_reads_table_in_content_control(tag):
    wrappers = {f"<w:{tag}>": f"<w:sdt><w:sdtContent><w:{tag}>", f"</w:{tag}>": f"</w:{tag}></w:sdtContent></w:sdt>"}
    assert get_column(read_sources(replace_markup(write_document(), wrappers)), "text") == ["\n".join(TEXTS[:2])]


def test_check_markup_size_counts_tags_before_parsing(monkeypatch):
    monkeypatch.setitem(LIMITS, "XML tags and attributes", 100_000)
    path = replace_markup(write_document(), {"<w:body>": "<w:body>" + "<w:p>" * 100_000})  # not well-formed
    with pytest.raises(LimitError, match="100,000 XML tags"):
        read_sources(path)


def test_read_xlsx_rejects_formula_without_saved_value():
    with pytest.raises(InputError, match='row 3: the formula "=A2&A2" has no saved value'):
        read_sources(write_workbook([["text"], [TEXTS[0]], ["=A2&A2"]]))


def test_read_xlsx_accepts_formula_whose_saved_value_is_empty():
    path = replace_markup(write_workbook([["text"], [TEXTS[0]], ['=""']]), {'<c r="A3">': '<c r="A3" t="str">'})
    assert get_column(read_sources(path), "text") == TEXTS[:1]


def test_iter_xlsx_rows_ignores_styled_cells_in_the_last_column():
    book = openpyxl.load_workbook(write_workbook([["text"], [TEXTS[0]]]))
    for row_number in (2, 3):
        book.active[f"XFD{row_number}"].number_format = "0.0"
    book.save("study.xlsx")
    book = openpyxl.load_workbook("study.xlsx", read_only=True)
    assert list(iter_xlsx_rows(book, "Sheet")) == [(1, ["text"]), (2, [TEXTS[0]])]
    book.close()
