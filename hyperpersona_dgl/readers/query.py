"""Replace a table with the result of a user's SQL query, which runs in a subprocess without files or a network."""

import json
import re
import subprocess
import sys
from typing import Any

from hyperpersona_dgl.exceptions import HyperPersonaError, InputError, LimitError, OptionError
from hyperpersona_dgl.readers import query_process
from hyperpersona_dgl.readers.cell_types import UnquotedNA
from hyperpersona_dgl.readers.dataframe import read_dataframe
from hyperpersona_dgl.readers.limits import LIMITS, check_shape
from hyperpersona_dgl.readers.query_process import REQUEST_KEY, ExitCode
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.formatting import pluralize_count
from hyperpersona_dgl.utils.messages import format_option

QUERY_TIMEOUT = 60  # seconds; reshaping a table at the row limit takes a fraction of this
MAX_QUERY_MEMORY = 2_000_000_000  # bytes beyond the source; about three copies of the largest one
_STARTUP_TIMEOUT = 60  # seconds for the subprocess to import its libraries and exchange the tables
_MAX_ERROR_LENGTH = 600  # characters of DuckDB's message, which may quote a cell
# Numbers without leading zeros, short enough to survive the conversion. Anything else may be an id.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,17})?")


def apply_query(table: Table, query: str) -> Table:
    """Return the result of `query`, in which `table` is named `source`.

    Raises
    ------
    OptionError
        If the query is invalid, is not a single SELECT, or refers to a file or a URL.
    LimitError
        If it exceeds the limit on time, memory or the size of its result.
    InputError
        If it returns no rows.
    """
    import pyarrow as pa

    name = f"{table.name} (after {format_option('query').removesuffix('=')})"
    arrow_result = pa.ipc.open_stream(_run_subprocess(table, query)).read_all()
    check_shape(arrow_result.num_rows, arrow_result.num_columns, name)
    if not arrow_result.num_rows:
        raise InputError(f"{table.name}: {format_option('query')} returns no rows. Check its conditions.")
    try:
        result = read_dataframe(arrow_result.to_pandas(integer_object_nulls=True, use_threads=False), name)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise OptionError(f"{name} has a value that cannot be read ({error}). Cast it to VARCHAR.") from error

    table.add_note(
        f"{format_option('query')} turned {pluralize_count(len(table.positions), 'row')} into "
        f"{len(result.positions):,}; row numbers below are those of its result."
    )
    result.name = table.name  # an interview's id derives from it
    result.notes = table.notes + result.notes
    result.decimal_comma = table.decimal_comma
    _copy_column_metadata(table, result, query)
    return result


def _run_subprocess(table: Table, query: str) -> bytes:
    """Return the result of `query` as an Arrow stream."""
    command = [sys.executable, "-P", query_process.__file__]
    request = _serialize_request(table, query)
    try:
        process = subprocess.run(
            command, input=request, capture_output=True, timeout=QUERY_TIMEOUT + _STARTUP_TIMEOUT, check=False
        )
    except subprocess.TimeoutExpired:
        raise _make_query_error(table, ExitCode.TIMEOUT, "") from None
    if process.returncode:
        raise _make_query_error(table, process.returncode, process.stderr.decode(errors="replace"))
    return process.stdout


def _serialize_request(table: Table, query: str) -> bytes:
    """Return `table` as an Arrow stream, with the query and its limits in the metadata."""
    import pyarrow as pa

    request = {
        "query": query.encode(errors="replace").decode(),
        "timeout": QUERY_TIMEOUT,
        "max_memory": MAX_QUERY_MEMORY,
        "max_rows": LIMITS["rows"],
        "max_cells": LIMITS["cells"],
        "max_bytes": LIMITS["bytes when unpacked"],
    }
    arrays = {column: _convert_column(cells, table.decimal_comma) for column, cells in table.columns.items()}
    source = pa.table(arrays, metadata={REQUEST_KEY: json.dumps(request)})
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, source.schema) as writer:
        writer.write_table(source)
    return stream.getvalue().to_pybytes()


def _convert_column(cells: Cells, has_decimal_comma: bool) -> Any:
    """Return an Arrow array with nulls for empty cells. It is numeric if that keeps distinct values distinct."""
    import pyarrow as pa

    values = [None if not cell.strip() or isinstance(cell, UnquotedNA) else cell for cell in cells]
    array = pa.array(values, pa.large_string())
    distinct_values = set(filter(None, values))
    if not distinct_values:
        return array
    if all(map(_INTEGER.fullmatch, distinct_values)):
        return array.cast(pa.int64())
    is_decimal = not has_decimal_comma and all(map(_DECIMAL.fullmatch, distinct_values))
    if is_decimal and len(set(map(float, distinct_values))) == len(distinct_values):
        return array.cast(pa.float64())
    return array


def _make_query_error(table: Table, exit_code: int, detail: str) -> HyperPersonaError:
    """Return the error for a subprocess that ended with `exit_code`, after writing `detail` to standard error."""
    subject = f"{table.name}: {format_option('query')}"
    remedy = "Check that each join has a condition, and that each recursion ends."
    match exit_code:
        case ExitCode.NOT_A_QUERY:
            return OptionError(f"{subject} must be one SELECT or PIVOT query, such as SELECT * FROM source.")
        case ExitCode.EXTERNAL_ACCESS:
            return OptionError(f"{subject} can read only the table named source, and no file or URL.")
        case ExitCode.TIMEOUT:
            return LimitError(f"{subject} was stopped at the limit of {QUERY_TIMEOUT} seconds. {remedy}")
        case ExitCode.MEMORY:
            return LimitError(f"{subject} was stopped at the limit of {MAX_QUERY_MEMORY:,} bytes of memory. {remedy}")
        case ExitCode.RESULT_SIZE:
            return LimitError(
                f"{subject} was stopped, as its result is past the limit of {LIMITS['rows']:,} rows, "
                f"{LIMITS['cells']:,} cells or {LIMITS['bytes when unpacked']:,} bytes. {remedy}"
            )
    cause = detail.strip()[:_MAX_ERROR_LENGTH] or f"Its process ended with the code {exit_code}."
    return OptionError(f"{subject} failed. {cause}\nThe columns of source: {table.format_columns(table.columns)}.")


def _copy_column_metadata(source: Table, result: Table, query: str) -> None:
    """Restore what Arrow does not carry: questions, value labels, and the classes of cells such as subtitles."""
    # A column that the query defines with AS may hold other codes than the source's column of that name.
    unchanged_columns = [
        column
        for column in result.columns
        if column in source.columns and not re.search(rf'\bas\s+"?{re.escape(column)}(?!\w)', query, re.IGNORECASE)
    ]
    result.set_question_texts((column, source.question_texts.get(column)) for column in unchanged_columns)
    result.value_labels = {name: source.value_labels[name] for name in unchanged_columns if name in source.value_labels}
    typed_cells = {
        cell: cell
        for cells in source.columns.values()
        for cell in cells
        if type(cell) is not str and not isinstance(cell, UnquotedNA)
    }
    if typed_cells:
        for column, cells in result.columns.items():
            result.columns[column] = [typed_cells.get(cell, cell) for cell in cells]
