"""Delete data so that none of it remains in the store's files.

DuckDB keeps deleted text in free blocks, so everything else is copied to a new file, which then replaces the store.
Users' tables are copied too, without their rows about the deleted documents and authors.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.changes import register_ids
from hyperpersona_dgl.storage.connection import Session, open_session
from hyperpersona_dgl.storage.introspection import TableDescription, describe_tables, quote_identifier
from hyperpersona_dgl.storage.settings import PENDING_REWRITE_KEY, STORE_ID_KEY, delete_settings, write_settings
from hyperpersona_dgl.storage.store import Store, generate_store_id
from hyperpersona_dgl.storage.table_copy import copy_rows
from hyperpersona_dgl.storage.user_tables import UserColumn

# A join would reorder the documents, which are read fastest in the order of their keys.
_REDACTED_META = "if(doc_id in (from redacted_documents), getvariable('redacted_metadata')[doc_id]::json, meta)"
# The rows that many texts have shaped together, so that no part of them can be deleted.
_DERIVED_ROW_CONDITIONS = {
    "_finished_folds": "true",
    "_feature_sources": "source = 'topics'",
    "_features": "source = 'topics'",
}
# A code of a multi-label column is unused once its last "yes" is deleted.
_USED_LABELS = """
create temporary table used_labels as
select distinct trait, value from source._labels where doc_id not in (from deleted_documents) and trait not in (
    select trait from source._labels join source._traits using (trait) where label_group is not null and value = 1
    group by trait having bool_and(doc_id in (from deleted_documents))
)
"""
# A label is a position in `classes`, so a class that nobody has any more loses only its name.
_USED_CLASSES = """list_transform(classes, lambda class, position: if(
    list_contains(getvariable('used_codes')[trait], position - 1), class, format('(removed {})', position)
))"""
_USED_CODES = """
set variable used_codes = (select map(list(trait), list(codes)) from (
    select trait, list(value) as codes from used_labels
    where trait in (select trait from source._traits where kind = 'categorical') group by trait
))
"""
_COLUMN_OVERRIDES = {"_documents": {'"meta"': _REDACTED_META}, "_traits": {'"classes"': _USED_CLASSES}}


@dataclass(frozen=True)
class Erasure:
    """What one deletion removes and records.

    Attributes
    ----------
    doc_ids : collection of str
        The documents to delete.
    author_ids : collection of str
        The authors of whom nothing remains.
    run_ids : collection of int
        The runs to delete.
    redacted_metadata : mapping of str to str
        The new `meta`, by doc_id, of remaining documents that held a deleted text among their other columns.
    outdated_run_ids : collection of int
        The remaining runs that used the deleted data.
    tombstones : collection of int
        The digests by which a later ingest recognizes the deleted data.
    user_keys : mapping
        For columns of user tables, the values whose rows are deleted.
    inherited_record_keys : collection of str
        The inherited training records that have the deleted data.
    """

    doc_ids: Collection[str] = ()
    author_ids: Collection[str] = ()
    run_ids: Collection[int] = ()
    redacted_metadata: Mapping[str, str] = field(default_factory=dict)
    outdated_run_ids: Collection[int] = ()
    tombstones: Collection[int] = ()
    user_keys: Mapping[UserColumn, Collection[str]] = field(default_factory=dict)
    inherited_record_keys: Collection[str] = ()


def apply_erasure(store: Store, erasure: Erasure) -> dict[str, int]:
    """Rewrite the store without the deleted data, and return how many rows each user table lost.

    The caller holds the write lock.
    """
    has_removed_texts = bool(erasure.doc_ids) or store.read_settings().is_rewrite_pending
    with store.open(write=True) as session:
        session.execute("checkpoint")  # merges the write-ahead log of a killed command
    if has_removed_texts:
        store.remove_index_files()
    with store.replace_atomically() as temp_path, open_session(temp_path, write=True, source=store.path) as session:
        deleted_row_counts = _copy_remaining_rows(session, erasure)
        _record_erasure(session, erasure)
        if has_removed_texts:
            # A new id invalidates any index that another process holds in memory.
            write_settings(session, {STORE_ID_KEY: generate_store_id()})
        delete_settings(session, PENDING_REWRITE_KEY)
    return deleted_row_counts


def delete_derived_data(session: Session, inherited_record_keys: Collection[str]) -> None:
    """Delete the topics, the fold checkpoints and these inherited records, which a replaced text has shaped."""
    for table_name, condition in _DERIVED_ROW_CONDITIONS.items():
        session.execute(f"delete from {table_name} where {condition}")
    record_keys = register_ids(session, "record_keys", inherited_record_keys)
    session.execute(f"delete from _inherited_records where weights_sha256 in {record_keys}")


def find_runs_with_documents(store: Store, doc_ids: Iterable[str]) -> set[int]:
    """Return the ids of the runs, including evaluations, that have any of these documents in their folds."""
    with store.open() as session:
        requested_ids = register_ids(session, "requested_ids", doc_ids)
        return set(session.execute(f"select distinct run_id from _folds where doc_id in {requested_ids}").scalars())


def has_author_rows(store: Store, author_id: str) -> bool:
    """Return whether any table, including the user's, has a row of this author."""
    with store.open() as session:
        return any(
            normalize_id(value) == normalize_id(author_id)
            for table in describe_tables(session, "store")
            if "author_id" in table.column_types
            for value in session.execute(f"select distinct author_id::varchar from {table.qualified_name}").scalars()
            if value is not None
        )


def _copy_remaining_rows(session: Session, erasure: Erasure) -> dict[str, int]:
    """Copy the schema and the remaining rows, and return the number of omitted rows of each user table."""
    register_ids(session, "deleted_documents", erasure.doc_ids)
    register_ids(session, "deleted_runs", map(str, erasure.run_ids))
    register_ids(session, "redacted_documents", erasure.redacted_metadata)
    session.execute(
        "set variable redacted_metadata = map(?::varchar[], ?::varchar[])",
        list(erasure.redacted_metadata),
        list(erasure.redacted_metadata.values()),
    )
    session.execute(_USED_LABELS)
    session.execute(_USED_CODES)
    session.execute("copy from database source to store (schema)")
    deleted_row_counts = {}
    for table in describe_tables(session, "source"):
        build_conditions = _list_user_conditions if table.is_user_table else _list_private_conditions
        is_deleted = f"coalesce({' or '.join(['false', *build_conditions(session, table, erasure)])}, false)"
        copy_rows(session, table, is_deleted, _COLUMN_OVERRIDES.get(table.name))
        if table.is_user_table:
            deleted_row_counts[table.name] = session.execute(
                f"select (select count(*) from source.{table.qualified_name}) - count(*) "
                f"from store.{table.qualified_name}"
            ).scalar()
    return {name: row_count for name, row_count in deleted_row_counts.items() if row_count}


def _record_erasure(session: Session, erasure: Erasure) -> None:
    """Mark the outdated runs and store the tombstones."""
    outdated_ids = register_ids(session, "outdated_run_ids", map(str, erasure.outdated_run_ids))
    session.execute(
        f"insert into _outdated select run_id, unnest(traits), '{tables.REASON_TEXTS_DELETED}' from _runs "
        f"where run_id::varchar in {outdated_ids} except from _outdated"
    )
    if erasure.tombstones:
        session.insert_rows(tables.tombstones.name, {"digest": pa.array(sorted(erasure.tombstones), pa.int64())})


def _list_private_conditions(session: Session, table: TableDescription, erasure: Erasure) -> list[str]:
    """Return the SQL conditions, any of which deletes a row of one of the store's own tables."""
    conditions = []
    if table.name in _DERIVED_ROW_CONDITIONS and erasure.doc_ids:
        conditions.append(_DERIVED_ROW_CONDITIONS[table.name])
    if table.name in tables.RUN_TABLE_NAMES:
        conditions.append("run_id::varchar in (from deleted_runs)")
    if table.name in tables.POOLED_PREDICTION_ID_COLUMNS:  # a pooled score is deleted with any of its texts
        id_column = tables.POOLED_PREDICTION_ID_COLUMNS[table.name]
        conditions.append(
            f"{id_column} in (select {id_column} from source._documents where doc_id in (from deleted_documents))"
        )
    if table.name in (tables.traits.name, tables.labels.name):
        conditions.append("trait not in (select trait from used_labels)")
    if table.name == "_inherited_records":
        conditions.append(f"weights_sha256 in {register_ids(session, 'record_keys', erasure.inherited_record_keys)}")
    if "doc_id" in table.column_types:
        conditions.append("doc_id in (from deleted_documents)")
    if "author_id" in table.column_types:
        conditions.append(f"author_id in {register_ids(session, 'deleted_authors', erasure.author_ids)}")
    return conditions


def _list_user_conditions(session: Session, table: TableDescription, erasure: Erasure) -> list[str]:
    """Return the SQL conditions, any of which deletes a row of a user's table."""
    return [
        f"{quote_identifier(column.name)}::varchar in {register_ids(session, f'user_keys_{index}', values)}"
        for index, (column, values) in enumerate(erasure.user_keys.items())
        if column.table_name == table.qualified_name
    ]
