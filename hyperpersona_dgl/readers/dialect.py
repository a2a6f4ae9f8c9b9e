"""Detect the delimiter of a text file."""

import csv
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

from hyperpersona_dgl.readers.column_names import MISSING_VALUES, is_label_value
from hyperpersona_dgl.readers.header import HEAD_ROW_COUNT, HeaderHint, count_recognized_names
from hyperpersona_dgl.readers.limits import LIMITS, MAX_TEXT_LENGTH
from hyperpersona_dgl.readers.table import Cells
from hyperpersona_dgl.readers.text_file import TextFile

type Dialect = dict[str, Any]  # keyword arguments of `csv.reader`

_DELIMITERS = ",\t;|"  # in order of preference; a space is tried only if none of these fits
_MAX_SCANNED_ROWS = 20 * HEAD_ROW_COUNT  # including empty rows, so that a file of blank lines is not read whole
_MIN_TABULAR_FRACTION = 0.9  # of complete rows, for a .txt file to be a table; prose can have regular commas too
_FIELD_LIMIT_LOCK = threading.RLock()


class DialectCandidate(NamedTuple):
    """A dialect, and how well the first rows of a file form a table under it."""

    dialect: Dialect
    header_index: int
    width: int  # the number of cells in the header
    recognized_name_count: int  # in the header
    complete_fraction: float  # of the rows below the header, those that have its width

    @property
    def is_tabular(self) -> bool:
        """Whether there are several columns, and most rows have all of them."""
        return self.width > 1 and self.complete_fraction > 0.5

    @property
    def is_clearly_tabular(self) -> bool:
        """Whether the evidence is strong enough to read a plain-text file as a table."""
        return self.is_tabular and self.recognized_name_count > 0 and self.complete_fraction > _MIN_TABULAR_FRACTION


@contextmanager
def allow_long_fields() -> Iterator[None]:
    """Let `csv.reader` accept fields of `MAX_TEXT_LENGTH` characters within this context.

    The csv module has only a process-wide limit, so it is restored afterward. The lock stops one thread from
    restoring it while another is still reading.
    """
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(MAX_TEXT_LENGTH)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


def detect_dialect(file: TextFile, header_hint: HeaderHint) -> DialectCandidate:
    """Return the dialect under which the first rows of `file` look most like a header and its data."""
    candidates = []
    for delimiter in _DELIMITERS:
        dialect = {"delimiter": delimiter, "skipinitialspace": False}
        candidates.append(_evaluate_dialect(dialect, _read_head(file, dialect), header_hint))
    if not any(candidate.is_tabular for candidate in candidates):
        dialect = {"delimiter": " ", "skipinitialspace": True}
        rows = _read_head(file, dialect)
        candidate = _evaluate_dialect(dialect, rows, header_hint)
        # Any prose splits at spaces, so this delimiter needs more evidence.
        if _is_spaced_table(rows[candidate.header_index :]):
            candidates.append(candidate)
    return max(candidates, key=_rank_candidate)


def _read_head(file: TextFile, dialect: Dialect) -> list[Cells]:
    """Return the first `HEAD_ROW_COUNT` nonempty rows, or as many as parse."""
    rows: list[Cells] = []
    with allow_long_fields(), suppress(csv.Error):  # under the wrong delimiter, a quote may never close
        for row in islice(csv.reader(file, **dialect), _MAX_SCANNED_ROWS):
            if "".join(row).strip():
                rows.append(row[: LIMITS["columns"] + 1])
            if len(rows) == HEAD_ROW_COUNT:
                break
    return rows


def _evaluate_dialect(dialect: Dialect, rows: list[Cells], header_hint: HeaderHint) -> DialectCandidate:
    """Measure how well `rows`, which were parsed with `dialect`, form a table."""
    if not rows:
        return DialectCandidate(dialect, header_index=0, width=0, recognized_name_count=0, complete_fraction=1.0)
    header_index = header_hint.find_index(rows) or 0
    header, *body = rows[header_index:]
    complete_widths = {len(header)}
    if dialect["delimiter"] in "\t ":
        complete_widths.add(len(header) + 1)  # R's write.table omits the row index from the header
    if omits_trailing_cells(header, body):
        complete_widths.add(len(body[0]))
    complete_fraction = sum(len(row) in complete_widths for row in body) / len(body) if body else 1.0
    if len(header) > 1 and all(cell.startswith(" ") for cell in header[1:]):
        dialect = dialect | {"skipinitialspace": True}
    name_count = 0 if header_hint.is_absent else count_recognized_names(header, header_hint.expected_names)
    return DialectCandidate(dialect, header_index, len(header), name_count, complete_fraction)


def omits_trailing_cells(header: Cells, body: Sequence[Cells]) -> bool:
    """Return whether all rows lack the same few last columns, as in an export that leaves them to be filled in."""
    widths = set(map(len, body[:-1]))  # the last row may be a footer
    return len(widths) == 1 and len(body) > 2 and (len(header) + 1) / 2 < min(widths) < len(header)


def _is_spaced_table(rows: Sequence[Cells]) -> bool:
    """Return whether `rows`, which start with the header, are all complete, and one column holds labels."""
    body = rows[1:]
    return all(len(row) - len(rows[0]) in (0, 1) for row in body) and _has_label_column(body)


def _has_label_column(rows: Sequence[Cells]) -> bool:
    """Return whether some nonempty column holds only numbers, yes/no values and missing values."""
    return any(
        any(cells) and all(is_label_value(cell) or cell.lower() in MISSING_VALUES for cell in cells)
        for cells in zip(*rows, strict=False)
    )


def _rank_candidate(candidate: DialectCandidate) -> tuple[float, ...]:
    """Return a sort key that is higher for a better dialect."""
    return (
        candidate.recognized_name_count > 1,
        candidate.is_tabular,
        candidate.recognized_name_count,
        -candidate.header_index,
        candidate.complete_fraction,
        candidate.width,
    )
