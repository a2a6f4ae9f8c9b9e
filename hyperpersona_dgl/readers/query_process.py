"""The subprocess that runs a user's query. It is executed as a script, and imports nothing from the package.

Standard input is the table `source` as an Arrow stream, whose metadata holds the request. Standard output is the result
in the same format. DuckDB cannot interrupt a function call, and its `memory_limit` does not count every allocation, so
only the end of a process enforces the limits.
"""

import json
import os
import sys
import threading
import time
from enum import IntEnum
from typing import Any, NoReturn

REQUEST_KEY = b"request"
_POLL_INTERVAL = 0.02  # seconds; little memory can be allocated between two checks
_BATCH_ROW_COUNT = 2_048  # DuckDB's vector size
_CONFIG: dict[str, Any] = {
    "temp_directory": "",  # a large query would otherwise spill to disk
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "threads": 1,  # fixes the order of the rows, on which generated ids depend
}
_SETUP_STATEMENTS = "set enable_external_access = false; set lock_configuration = true"
_QUERY_KEYWORDS = ("select", "from", "with", "pivot", "unpivot", "(")


class ExitCode(IntEnum):
    """Why the subprocess ended without a result. The values avoid those of the interpreter itself."""

    INVALID_QUERY = 10
    NOT_A_QUERY = 11
    EXTERNAL_ACCESS = 12
    TIMEOUT = 13
    MEMORY = 14
    RESULT_SIZE = 15


def _exit(code: ExitCode, message: str = "") -> NoReturn:
    """End the process at once, without waiting for DuckDB."""
    sys.stderr.buffer.write(message.encode(errors="replace"))
    sys.stderr.flush()
    os._exit(code)


def _enforce_limits(timeout: float, max_memory: int) -> None:
    """End the process after `timeout` seconds, or once it has allocated `max_memory` more bytes."""
    import psutil

    process = psutil.Process()
    deadline = time.monotonic() + timeout
    max_resident_size = process.memory_info().rss + max_memory
    while time.monotonic() < deadline:
        if process.memory_info().rss > max_resident_size:
            _exit(ExitCode.MEMORY)
        time.sleep(_POLL_INTERVAL)
    _exit(ExitCode.TIMEOUT)


def _is_single_query(connection: Any, query: str) -> bool:
    """Return whether `query` is one SELECT. DuckDB expands a PIVOT into several statements, so its keyword decides."""
    import duckdb

    statement_types = [statement.type.name for statement in connection.extract_statements(query)]
    if statement_types == ["MULTI"]:
        return query[duckdb.tokenize(query)[0][0] :].lower().startswith(_QUERY_KEYWORDS)
    return statement_types == ["SELECT"]


def _execute_query(source: Any, request: dict[str, Any]) -> Any:
    """Return the result of the request's query as an Arrow table."""
    import duckdb
    import pyarrow as pa

    connection = duckdb.connect(config=_CONFIG)
    connection.register("source", source)
    connection.execute(_SETUP_STATEMENTS)
    threading.Thread(target=_enforce_limits, args=(request["timeout"], request["max_memory"]), daemon=True).start()
    if not _is_single_query(connection, request["query"]):
        _exit(ExitCode.NOT_A_QUERY)
    # Unlike `execute`, a relation streams its result.
    reader: Any = connection.sql(request["query"]).to_arrow_reader(_BATCH_ROW_COUNT)
    max_row_count = min(request["max_rows"], request["max_cells"] // len(reader.schema))
    batches = []
    row_count = byte_count = 0
    for batch in reader:
        row_count += batch.num_rows
        byte_count += batch.nbytes
        if row_count > max_row_count or byte_count > request["max_bytes"]:
            _exit(ExitCode.RESULT_SIZE)
        batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema)


def main() -> None:
    """Answer the request on standard input."""
    import duckdb
    import pyarrow as pa

    # A query can make DuckDB log to standard output, so the result takes a private copy of that descriptor.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    source = pa.ipc.open_stream(sys.stdin.buffer.read()).read_all()
    try:
        result = _execute_query(source, json.loads(source.schema.metadata[REQUEST_KEY]))
    except duckdb.PermissionException:
        _exit(ExitCode.EXTERNAL_ACCESS)
    except duckdb.OutOfMemoryException, MemoryError:
        _exit(ExitCode.MEMORY)
    except (duckdb.Error, pa.ArrowException, OSError) as error:  # Arrow reports a failure in a later batch
        _exit(ExitCode.INVALID_QUERY, str(error))
    with output, pa.ipc.new_stream(output, result.schema) as writer:
        writer.write_table(result)
    os._exit(0)


if __name__ == "__main__":
    main()
