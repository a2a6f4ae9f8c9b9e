"""Paragraphs and tables of Word documents are read as lines."""

from pathlib import Path

import docx
import pytest

from hyperpersona_dgl.exceptions import LimitError
from hyperpersona_dgl.readers.limits import LIMITS
from tests.support.corpora import TEXTS, get_column, read_sources, write_file
from tests.support.transcripts import CLIENT_TEXT, TURNS


@pytest.fixture
def essay_path():
    document = docx.Document()
    for text in TEXTS[:2]:
        document.add_paragraph(text)
    document.add_table(1, 1).cell(0, 0).text = TEXTS[2]
    document.save("essay.docx")
    return Path("essay.docx")


def test_read_docx_reads_paragraphs_and_tables(essay_path):
    assert get_column(read_sources(essay_path), "text") == ["\n".join(TEXTS[:3])]


def test_read_docx_enforces_markup_limit(essay_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes of text when unpacked", 1000)
    with pytest.raises(LimitError, match="limit of 1,000 bytes"):
        read_sources(essay_path)


def test_read_docx_preserves_speaker_tags():
    paragraphs, grid = docx.Document(), docx.Document()
    rows = grid.add_table(0, 2)
    for speaker, text in TURNS:
        paragraph = paragraphs.add_paragraph()
        paragraph.add_run(f"{speaker}: ").bold = True
        paragraph.add_run(text)
        cells = rows.add_row().cells
        cells[0].text, cells[1].text = speaker, text
    Path("interviews").mkdir()
    paragraphs.save("interviews/a.docx")
    grid.save("interviews/b.docx")
    write_file("lock", "interviews/~$a.docx")
    assert get_column(read_sources(Path("interviews"), speaker="Client"), "text") == [CLIENT_TEXT] * 2
