"""Read the text of a Word document."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hyperpersona_dgl.readers.office_archive import check_markup_size, open_office_archive

_NAMESPACE = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_PARAGRAPH = f"{_NAMESPACE}p"
_ROW = f"{_NAMESPACE}tr"
_CELL = f"{_NAMESPACE}tc"
# Runs that are not in a text box, and that no tracked change has moved or deleted.
_RUNS_XPATH = ".//w:r[not(ancestor::w:txbxContent or ancestor::w:moveFrom or ancestor::w:del)]"


def read_docx(path: Path) -> str:
    """Return a document's text, with one line per paragraph or table row and with tracked changes accepted."""
    import docx

    check_markup_size(path)
    body = docx.Document(open_office_archive(path)).element.body
    blocks = _iter_outermost(body, (_PARAGRAPH, _ROW))
    lines = [_extract_row_text(block) if block.tag == _ROW else _extract_paragraph_text(block) for block in blocks]
    return "\n".join(lines).strip("\n")


def _iter_outermost(parent: Any, tags: tuple[str, ...]) -> Iterator[Any]:
    """Yield the outermost descendants that have one of `tags`, inside any wrappers, such as content controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        else:
            yield from _iter_outermost(child, tags)


def _extract_paragraph_text(paragraph: Any) -> str:
    return "".join(run.text for run in paragraph.xpath(_RUNS_XPATH))


def _extract_row_text(row: Any) -> str:
    """Return the nonempty cells of a table row, separated by tabs."""
    cells = _iter_outermost(row, (_CELL,))
    cell_texts = ("\n".join(map(_extract_paragraph_text, _iter_outermost(cell, (_PARAGRAPH,)))) for cell in cells)
    return "\t".join(filter(str.strip, cell_texts))
