"""The settings and counters in a store's `_settings` table, which holds one JSON value per key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import String, delete, insert, select

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.connection import Session

# Stored keys, which must never change.
STORE_ID_KEY = "id"
ENCODER_KEY = "encoder"
LEVELS_KEY = "levels"
SALT_KEY = "salt"
INCOMPLETE_COPY_KEY = "unfinished_copy"
COPIES_KEY = "copies"
ID_COLUMNS_KEY = "id_columns"
PENDING_REWRITE_KEY = "pending_rewrite"
DOCUMENT_COUNTER_KEY = "documents"
RUN_COUNTER_KEY = "runs"


@dataclass(frozen=True)
class StoreSettings:
    """The properties of a store as a whole.

    Attributes
    ----------
    store_id : str
        Identifies the store to its search index. Deleting documents changes it.
    encoder : EncoderSpec
        The encoder of all stored vectors.
    levels : tuple of str
        The node levels that have vectors.
    salt : str
        The secret in the store's pseudonyms and tombstones.
    copy_paths : tuple of str
        The stores that `reencode` made from this one, or this one from.
    id_columns : dict of str to str
        For each source column that has supplied ids, by its name in lower case: "author_id" or "row_id".
    is_rewrite_pending : bool
        Whether the file's free blocks may hold replaced data, because an ingest has not finished.
    """

    store_id: str
    encoder: EncoderSpec
    levels: tuple[str, ...]
    salt: str
    copy_paths: tuple[str, ...] = ()
    id_columns: dict[str, str] = field(default_factory=dict)
    is_rewrite_pending: bool = False

    @property
    def has_words(self) -> bool:
        """Whether the store has word vectors."""
        return "word" in self.levels


def fetch_settings(session: Session) -> StoreSettings:
    """Read the settings of a store in the current format."""
    values = fetch_setting_values(session)
    return StoreSettings(
        store_id=values[STORE_ID_KEY],
        encoder=EncoderSpec.from_dict(values[ENCODER_KEY]),
        levels=tuple(values[LEVELS_KEY]),
        salt=values[SALT_KEY],
        copy_paths=tuple(values.get(COPIES_KEY, ())),
        id_columns=values.get(ID_COLUMNS_KEY, {}),
        is_rewrite_pending=PENDING_REWRITE_KEY in values,
    )


def fetch_setting_values(session: Session) -> dict[str, Any]:
    """Read every stored key and its value, from a store of any format."""
    rows = session.connection.execute(select(tables.settings.c.name, tables.settings.c.value.cast(String)))
    return {key: json.loads(value) for key, value in rows}


def write_settings(session: Session, values: Mapping[str, Any]) -> None:
    """Store these keys, replacing their current values."""
    delete_settings(session, *values)
    rows = [{"name": key, "value": json.dumps(value)} for key, value in values.items()]
    session.connection.execute(insert(tables.settings).values(rows))


def delete_settings(session: Session, *keys: str) -> None:
    """Remove these keys, if they are stored."""
    session.connection.execute(delete(tables.settings).where(tables.settings.c.name.in_(keys)))


def allocate_ids(session: Session, counter_key: str, count: int = 1) -> int:
    """Reserve `count` consecutive ids and return the first. No id is reused, even after a deletion."""
    last_id = int(fetch_setting_values(session)[counter_key])
    write_settings(session, {counter_key: last_id + count})
    return last_id + 1
