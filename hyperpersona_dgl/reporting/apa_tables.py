"""Write APA-style tables for a manuscript, in Word or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperpersona_dgl.reporting.table_writers import escape_xml_characters

APA_SUFFIXES = (".docx", ".tex")
_LATEX_PREAMBLE = "% Needs \\usepackage{booktabs,graphicx}.\n"
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "²": "$^2$", "−": "$-$", "[": "{[}", "]": "{]}", "*": "{*}"}
)
_DOCX_TEXT_WIDTH_INCHES = 6.5  # a Letter page within APA's one-inch margins
_DOCX_CHARACTERS_PER_LINE = 108  # of 10-point Times in that width; a wider table puts intervals on a second line
_DOCX_CELL_PADDING_CHARACTERS = 4  # the cell's margins, and capital letters
_MAX_COLUMN_CHARACTERS = 48  # a longer cell wraps


@dataclass(frozen=True)
class ApaTable:
    """A table of formatted cells. A row with a cell in the first column starts a group of rows.

    The first `text_column_count` columns, such as the trait and the metric, hold words, and the others numbers.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str
    text_column_count: int = 2


def write_apa_tables(tables: Sequence[ApaTable], path: Path) -> None:
    """Write the tables in the format of the path's suffix."""
    if path.suffix.lower() == ".tex":
        path.write_text(_LATEX_PREAMBLE + "\n".join(map(_format_latex_table, tables)), encoding="utf-8")
    else:
        _write_docx(tables, path)


def _escape_latex(text: str) -> str:
    return " ".join(escape_xml_characters(text).split()).translate(_LATEX_ESCAPES)


def _format_latex_row(cells: list[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _format_latex_table(table: ApaTable) -> str:
    body = []
    for index, row in enumerate(table.rows):
        starts_later_trait = index > 0 and row[0]
        prefix = r"\addlinespace " if starts_later_trait else ""
        body.append(prefix + _format_latex_row(row))
    alignments = "l" * table.text_column_count + "r" * (len(table.header) - table.text_column_count)
    lines = [
        r"\begin{table}\centering\footnotesize",
        rf"\caption{{{_escape_latex(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_latex_row(table.header),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\emph{{Note.}} {_escape_latex(table.note)}",
        "\\end{table}\n",
    ]
    return "\n".join(lines)


def _write_docx(tables: Sequence[ApaTable], path: Path) -> None:
    from docx import Document
    from docx.shared import Inches, Pt

    document = Document()
    document.core_properties.author = ""
    document.core_properties.comments = ""
    section = document.sections[0]
    section.left_margin = Inches(1)
    section.right_margin = Inches(1)
    style = document.styles["Normal"]
    style.font.name = "Times New Roman"
    style.font.size = Pt(10)
    style.paragraph_format.space_after = Pt(2)
    for number, table in enumerate(tables, start=1):
        number_paragraph = document.add_paragraph()
        number_paragraph.add_run(f"Table {number}").bold = True
        title_paragraph = document.add_paragraph()
        title_paragraph.add_run(escape_xml_characters(table.title)).italic = True
        for paragraph in (number_paragraph, title_paragraph):
            paragraph.paragraph_format.keep_with_next = True
            paragraph.paragraph_format.space_after = Pt(6)
        _add_docx_table(document, table)
        note = document.add_paragraph()
        note.add_run("Note. ").italic = True
        note.add_run(escape_xml_characters(table.note))
        note.paragraph_format.space_before = Pt(6)
        note.paragraph_format.space_after = Pt(18)
    document.save(str(path))


def _add_docx_table(document: Any, table: ApaTable) -> None:
    """Append a table with borders around its header, which repeats on each page, and below its last row."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Inches, Pt

    rows = [[escape_xml_characters(text) for text in row] for row in [table.header, *table.rows]]
    if sum(_measure_columns(rows)) > _DOCX_CHARACTERS_PER_LINE:
        rows = [_wrap_intervals(row, table.text_column_count) for row in rows]
    character_counts = _measure_columns(rows)
    widths = [Inches(_DOCX_TEXT_WIDTH_INCHES * count / sum(character_counts)) for count in character_counts]

    docx_table = document.add_table(0, len(widths))
    docx_table.autofit = False
    for column, width in zip(docx_table.columns, widths, strict=True):
        column.width = width
    for row_index, texts in enumerate(rows):
        docx_row = docx_table.add_row()
        docx_row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit" if row_index else "w:tblHeader"))
        for column_index, (cell, text) in enumerate(zip(docx_row.cells, texts, strict=True)):
            cell.text = text
            paragraph = cell.paragraphs[0]
            paragraph.paragraph_format.keep_with_next = True  # a table that fits on one page is not split
            if column_index >= table.text_column_count:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            if texts[0]:
                paragraph.paragraph_format.space_before = Pt(4)
            if row_index == 0:
                _add_cell_borders(cell, ("top", "bottom"))
            elif row_index == len(table.rows):
                _add_cell_borders(cell, ("bottom",))


def _measure_columns(rows: list[list[str]]) -> list[int]:
    """Return the width that each column needs, in characters."""
    widths = []
    for column in zip(*rows, strict=True):
        line_length = max(len(line) for text in column for line in text.split("\n"))
        widths.append(min(line_length, _MAX_COLUMN_CHARACTERS) + _DOCX_CELL_PADDING_CHARACTERS)
    return widths


def _wrap_intervals(row: list[str], text_column_count: int) -> list[str]:
    return [*row[:text_column_count], *(text.replace(" [", "\n[") for text in row[text_column_count:])]


def _add_cell_borders(cell: Any, sides: tuple[str, ...]) -> None:
    """Add a thin border to these sides of a cell. python-docx has no API for it."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    borders = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{borders}</w:tcBorders>"))
