"""Copy a table's rows from the attached database `source` to `store`, respecting its foreign keys."""

from collections.abc import Mapping

from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.introspection import ForeignKey, TableDescription


def copy_rows(
    session: Session, table: TableDescription, is_deleted: str = "false", overrides: Mapping[str, str] | None = None
) -> None:
    """Copy the rows that are not deleted. The tables that `table` references must have been copied already.

    A row that references a deleted row is deleted too, as an item is with its questionnaire. But a row that has a
    doc_id or author_id describes someone who stays, so only its reference is cleared, if that is nullable.

    Parameters
    ----------
    session : Session
        A session with `source` attached.
    table : TableDescription
        The table, which exists in both databases.
    is_deleted : str
        An SQL condition for the rows to omit. It must never be null.
    overrides : mapping of str to str, optional
        The SQL expression to store in place of a column, by the column's quoted name in lower case.
    """
    source = f"source.{table.qualified_name}"
    target = f"store.{table.qualified_name}"
    expressions = {column.lower(): column for column in table.insertable_columns} | dict(overrides or {})
    has_id = " or ".join(f"{name} is not null" for name in ("doc_id", "author_id") if name in table.column_types)
    self_references = [key for key in table.foreign_keys if key.parent_table == table.qualified_name]

    conditions = [f"not {is_deleted}"]
    for key in table.foreign_keys:
        is_parent_copied = _build_reference_condition(key, f"store.{key.parent_table}")
        if not (key.is_nullable and has_id):
            conditions.append(is_parent_copied)
            continue
        is_parent_retained = is_parent_copied
        if key in self_references:
            is_parent_retained = _build_reference_condition(key, f"(from {source} where not {is_deleted})")
        for column in map(str.lower, key.columns):
            expressions[column] = f"if({is_parent_retained}, {expressions[column]}, null)"
        conditions.append(f"({is_parent_copied} or (({has_id}) and not {is_parent_retained}))")
    if self_references:
        unique_columns = self_references[0].parent_columns
        is_same_row = _build_match_condition("copy", unique_columns, unique_columns)
        conditions.append(f"not exists (from {target} copy where {is_same_row})")

    statement = (
        f"insert into {target} ({', '.join(table.insertable_columns)}) "
        f"select {', '.join(expressions.values())} from {source} child where {' and '.join(conditions)}"
    )
    inserted_count = session.execute(statement).scalar()
    # DuckDB checks a reference against earlier statements only, so a tree of rows is copied one level at a time.
    while self_references and inserted_count:
        inserted_count = session.execute(statement).scalar()


def _build_reference_condition(key: ForeignKey, parent_rows: str) -> str:
    """Return the SQL condition that the row `child` references nothing, or one of `parent_rows`."""
    is_null = " or ".join(f"child.{column} is null" for column in key.columns)
    is_match = _build_match_condition("parent", key.parent_columns, key.columns)
    return f"({is_null} or exists (from {parent_rows} parent where {is_match}))"


def _build_match_condition(alias: str, columns: list[str], child_columns: list[str]) -> str:
    pairs = zip(columns, child_columns, strict=True)
    return " and ".join(f"{alias}.{column} is not distinct from child.{child_column}" for column, child_column in pairs)
