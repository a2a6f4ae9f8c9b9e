"""Read and update the tables that users have added to a store, whose rows may describe participants."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import duckdb

from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.storage.changes import register_ids
from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.introspection import describe_tables, quote_identifier
from hyperpersona_dgl.storage.store import Store

_MAX_ID_LENGTH = 320  # characters, the limit of an email address


@dataclass(frozen=True)
class UserColumn:
    """A column of a user's table. `table_name` is qualified and quoted for SQL, and `name` is in lower case."""

    table_name: str
    name: str
    is_text: bool


def list_user_columns(store: Store) -> list[list[UserColumn]]:
    """Return the columns of each user table."""
    with store.open() as session:
        user_tables = [table for table in describe_tables(session, "store") if table.is_user_table]
    return [
        [UserColumn(table.qualified_name, name, sql_type == "VARCHAR") for name, sql_type in table.column_types.items()]
        for table in user_tables
    ]


def read_id_values(store: Store, column: UserColumn, limit: int | None = None) -> list[str]:
    """Return the distinct values of `column` as text. With `limit`, return a fixed sample of those that may be ids."""
    name = quote_identifier(column.name)
    query = f"from (select distinct {name}::varchar as cell from {column.table_name}) where cell is not null"
    if limit:
        query += f" and length(cell) between 1 and {_MAX_ID_LENGTH} order by hash(cell) limit {limit}"
    with store.open() as session:
        return list(session.execute(query).scalars())


def find_stored_cells(store: Store, column: UserColumn, texts: Collection[str]) -> list[str]:
    """Return those of `texts` that are a cell of the text column `column`."""
    with store.open() as session:
        requested_texts = register_ids(session, "requested_texts", texts)
        cells = f"select {quote_identifier(column.name)} from {column.table_name}"
        return list(session.execute(f"from {requested_texts} where id in ({cells})").scalars())


def replace_cells(session: Session, new_texts: Mapping[str, str]) -> dict[str, int]:
    """Replace each cell of a user table that is a key of `new_texts`, and return the number in each changed table."""
    if not new_texts:
        return {}
    session.register_table("replacements", {"old_text": list(new_texts), "new_text": list(new_texts.values())})
    cell_counts: dict[str, int] = {}
    for table in describe_tables(session, "store"):
        text_columns = {quote_identifier(name) for name, kind in table.column_types.items() if kind == "VARCHAR"}
        for column in table.insertable_columns if table.is_user_table else ():
            if column.lower() not in text_columns:
                continue
            try:
                (count,) = session.duckdb.execute(
                    f"update {table.qualified_name} target set {column} = replacements.new_text from replacements "
                    f"where target.{column} = replacements.old_text"
                ).fetchall()[0]
            except duckdb.ConstraintException as error:
                raise ConflictError(
                    f"Your table {table.name} holds a replaced text in {column}, and does not allow it to change "
                    f"({str(error).splitlines()[0]}). Delete that row, and run the command again."
                ) from error
            cell_counts[table.name] = cell_counts.get(table.name, 0) + count
    return {name: count for name, count in cell_counts.items() if count}
