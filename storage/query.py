"""Run users' SQL, which may read the store and nothing else."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from hyperpersona_dgl.exceptions import StoreError
from hyperpersona_dgl.storage.store import Store

_QUERY_START_PATTERN = re.compile(r"pivot|select|from|with|\(", re.IGNORECASE)
_SANDBOX_STATEMENTS = "reset memory_limit; set enable_external_access = false; set lock_configuration = true"


@contextmanager
def execute_user_query(store: Store, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run one read-only query and yield its cursor. The store stays open until the block ends.

    Raises
    ------
    StoreError
        If the query is invalid, would write, or would access another file or the network.
    """
    with store.open(isolated=True) as session:
        session.duckdb.execute(_SANDBOX_STATEMENTS)
        try:
            if not _is_single_query(session.duckdb, query):
                raise StoreError("hp sql is read-only: give one SELECT, FROM, PIVOT or DESCRIBE query.")
            yield session.duckdb.execute(query)
        except duckdb.PermissionException as error:
            raise StoreError("hp sql can read only the store, not other files or the network.") from error
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise StoreError(f"The query failed. {error}") from error


def get_unique_column_names(cursor: duckdb.DuckDBPyConnection) -> list[str]:
    """Return the result's column names, numbering any that a join repeats, since JSON would drop the duplicate."""
    unique_names: list[str] = []
    for column_name, *_ in cursor.description:
        candidate = column_name
        suffix = 0
        while candidate in unique_names:
            suffix += 1
            candidate = f"{column_name}_{suffix}"
        unique_names.append(candidate)
    return unique_names


def _is_single_query(connection: duckdb.DuckDBPyConnection, query: str) -> bool:
    statement_types = [statement.type.name for statement in connection.extract_statements(query)]
    if statement_types == ["MULTI"]:  # DuckDB expands a PIVOT into several statements, so the first token decides
        first_token_offset = duckdb.tokenize(query)[0][0]
        return _QUERY_START_PATTERN.match(query, first_token_offset) is not None
    return statement_types == ["SELECT"]
