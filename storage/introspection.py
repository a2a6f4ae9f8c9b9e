"""Describe every table of a store from DuckDB's catalog, including the tables that users have added."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from hyperpersona_dgl.storage.connection import Session

type CatalogRow = dict[str, Any]

_COLUMNS_QUERY = """
select schema_name, table_name, column_name, data_type, is_nullable, is_generated
from duckdb_columns() semi join duckdb_tables() using (table_oid)
where database_name = ? order by column_index
"""
_FOREIGN_KEYS_QUERY = "from duckdb_constraints() where database_name = ? and constraint_type = 'FOREIGN KEY'"


@dataclass(frozen=True)
class ForeignKey:
    """A reference from `columns` to the `parent_columns` of `parent_table`. All names are quoted for SQL."""

    columns: list[str]
    parent_table: str
    parent_columns: list[str]
    is_nullable: bool


@dataclass(frozen=True)
class TableDescription:
    """The structure of one table.

    Attributes
    ----------
    qualified_name : str
        The schema and table name, quoted for SQL.
    insertable_columns : list of str
        The quoted names of all columns but the generated ones, which DuckDB computes.
    column_types : dict of str to str
        The SQL type of each column, by its name in lower case.
    foreign_keys : list of ForeignKey
        The references to other tables, or to this one.
    """

    qualified_name: str
    insertable_columns: list[str]
    column_types: dict[str, str]
    foreign_keys: list[ForeignKey]

    @property
    def name(self) -> str:
        """The name without quotes, and without the default schema."""
        return self.qualified_name.removeprefix('"main".').replace('"', "")

    @property
    def is_user_table(self) -> bool:
        """Whether the user created the table. The names of the store's private tables start with an underscore."""
        return not self.name.startswith("_")


def quote_identifier(name: str) -> str:
    """Quote the name of a schema, table or column for SQL."""
    return '"' + name.replace('"', '""') + '"'


def describe_tables(session: Session, database_name: str) -> list[TableDescription]:
    """Describe the tables of an attached database, each after those that it references."""
    columns_by_table = defaultdict(list)
    for column in session.fetch_rows(_COLUMNS_QUERY, database_name):
        columns_by_table[_qualify_name(column["schema_name"], column["table_name"])].append(column)
    keys_by_table = _read_foreign_keys(session, database_name, columns_by_table)
    parents_by_table = {name: {key.parent_table for key in keys_by_table[name]} - {name} for name in columns_by_table}

    descriptions = []
    for name in TopologicalSorter(parents_by_table).static_order():
        columns = columns_by_table[name]
        insertable_names = [column["column_name"] for column in columns if not column["is_generated"]]
        column_types = {column["column_name"].lower(): column["data_type"] for column in columns}
        descriptions.append(
            TableDescription(name, list(map(quote_identifier, insertable_names)), column_types, keys_by_table[name])
        )
    return descriptions


def _read_foreign_keys(
    session: Session, database_name: str, columns_by_table: dict[str, list[CatalogRow]]
) -> defaultdict[str, list[ForeignKey]]:
    canonical_names = {name.lower(): name for name in columns_by_table}  # a reference may use another letter case
    keys_by_table = defaultdict(list)
    for constraint in session.fetch_rows(_FOREIGN_KEYS_QUERY, database_name):
        table_name = _qualify_name(constraint["schema_name"], constraint["table_name"])
        parent_name = _qualify_name(constraint["schema_name"], constraint["referenced_table"])
        key_columns = constraint["constraint_column_names"]
        not_null_columns = {
            column["column_name"].lower() for column in columns_by_table[table_name] if not column["is_nullable"]
        }
        key = ForeignKey(
            columns=list(map(quote_identifier, key_columns)),
            parent_table=canonical_names[parent_name.lower()],
            parent_columns=list(map(quote_identifier, constraint["referenced_column_names"])),
            is_nullable=not_null_columns.isdisjoint(map(str.lower, key_columns)),
        )
        keys_by_table[table_name].append(key)
    return keys_by_table


def _qualify_name(schema_name: str, table_name: str) -> str:
    return f"{quote_identifier(schema_name)}.{quote_identifier(table_name)}"
