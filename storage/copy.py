"""Copy a study into a new store with another encoder, omitting everything derived from the old vectors."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
from sqlalchemy.exc import DBAPIError

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.exceptions import StoreError
from hyperpersona_dgl.storage import settings, tables
from hyperpersona_dgl.storage.changes import register_ids
from hyperpersona_dgl.storage.connection import Session, open_session
from hyperpersona_dgl.storage.inherited_records import inherit_records
from hyperpersona_dgl.storage.introspection import describe_tables, quote_identifier
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.table_copy import copy_rows

# Each table that has vectors, with their column and its element type.
_VECTOR_COLUMNS = {"_documents": ("vector", "float"), "_sentences": ("vector", "float"), "_words": ("codes", "tinyint")}
# Labels are copied later, with their documents, so that an interrupted copy is a consistent store too.
_SKIPPED_TABLES = (
    *_VECTOR_COLUMNS,
    *tables.RUN_TABLE_NAMES,
    "_labels",
    "_finished_folds",
    "_features",
    "_feature_sources",
)
_ENCODER_OUTPUT_COLUMNS = "doc_key, n_sentences, n_words, n_tokens, precision, vector"


def start_copy(source: Store, target: Store, encoder: EncoderSpec, levels: tuple[str, ...], copy_id: str) -> None:
    """Create `target` with the contents of `source`, including user tables, except documents and their results.

    `copy_id` becomes the new store's id. A deletion from the new store changes that id, and so prevents resuming.
    """
    with source.open() as session:  # a read-only store of an older format is read from a migrated copy
        source_path = session.execute("select path from duckdb_databases() where database_name = 'store'").scalar()
    source_width = source.read_settings().encoder.width
    # The salt is kept, so that pseudonyms and tombstones stay valid. So are the counters: no run id is reused.
    changed_settings = {
        settings.STORE_ID_KEY: copy_id,
        settings.ENCODER_KEY: encoder.to_dict(),
        settings.LEVELS_KEY: levels,
        settings.INCOMPLETE_COPY_KEY: True,
        settings.COPIES_KEY: [str(source.path), *source.read_settings().copy_paths],
    }
    with (
        target.replace_atomically() as temp_path,
        open_session(temp_path, write=True, source=Path(source_path)) as session,
    ):
        session.execute("copy from database source to store (schema)")
        _change_vector_width(session, source_width, encoder.width)
        for table in describe_tables(session, "source"):
            if table.name not in _SKIPPED_TABLES:
                copy_rows(session, table)
        inherit_records(session)
        settings.write_settings(session, changed_settings)


def register_copy(source: Store, target: Store) -> None:
    """Record in `source` that `target` holds the same people, so that a deletion can name it."""
    copy_paths = source.read_settings().copy_paths
    if str(target.path) not in copy_paths:
        with source.open(write=True) as session:
            settings.write_settings(session, {settings.COPIES_KEY: [*copy_paths, str(target.path)]})


def find_copies_with_texts(store: Store, texts: Collection[str]) -> dict[Path, str]:
    """Describe each copy of `store`, or copy of a copy, that may hold any of `texts`. No copy is changed."""
    descriptions = {}
    visited_paths = {store.path}
    pending_paths = list(map(Path, store.read_settings().copy_paths)) if texts else []
    while pending_paths:
        path = pending_paths.pop(0)
        if path in visited_paths:
            continue
        visited_paths.add(path)
        try:
            with open_session(path) as session:
                values = settings.fetch_setting_values(session)
                requested_texts = register_ids(session, "requested_texts", texts)
                has_texts = session.execute(f"select count(*) from _documents where text in {requested_texts}").scalar()
        except StoreError, DBAPIError:
            descriptions[path] = "cannot be read at that path. If it was moved, run this command on it too"
            continue
        pending_paths += map(Path, values.get(settings.COPIES_KEY, ()))
        if settings.INCOMPLETE_COPY_KEY in values:
            descriptions[path] = "is an unfinished copy. Remove that file"
        elif has_texts:
            descriptions[path] = "still holds the text. Run this command on it too"
    return descriptions


def finish_copy(target: Store) -> None:
    """Mark a copy as complete."""
    with target.open(write=True) as session:
        settings.delete_settings(session, settings.INCOMPLETE_COPY_KEY)


def read_incomplete_copy_id(store: Store) -> str | None:
    """Return the `copy_id` of an interrupted copy, or None for any other file. The file is never migrated."""
    try:
        with open_session(store.path) as session:
            values = settings.fetch_setting_values(session) if session.has_table(tables.settings.name) else {}
    except StoreError:
        return None
    return values[settings.STORE_ID_KEY] if settings.INCOMPLETE_COPY_KEY in values else None


def read_source_columns(store: Store) -> pd.DataFrame:
    """Return every document in storage order, with the columns that do not depend on the encoder."""
    with store.open() as session:
        return session.fetch_dataframe(f"select * exclude ({_ENCODER_OUTPUT_COLUMNS}) from _documents order by doc_key")


def _change_vector_width(session: Session, old_width: int, new_width: int) -> None:
    """Change the vector width in the tables, which are still empty, and in the `words` view, which casts to it."""
    in_store = "database_name = 'store' and schema_name = 'main'"
    indexes = session.fetch_rows(f"from duckdb_indexes() where {in_store} and table_name in {tuple(_VECTOR_COLUMNS)}")
    for index in indexes:
        session.execute(f"drop index {quote_identifier(index['index_name'])}")
    for table_name, (column, element_type) in _VECTOR_COLUMNS.items():
        session.execute(f"alter table {table_name} alter {column} type {element_type}[{new_width}] using null")
    for index in indexes:
        session.execute(index["sql"])
    view_sql = session.execute(f"select sql from duckdb_views() where {in_store} and view_name = 'words'").scalar()
    view_sql = view_sql.replace("CREATE VIEW", "create or replace view", 1)
    session.execute(view_sql.replace(f"[{old_width}]", f"[{new_width}]"))
