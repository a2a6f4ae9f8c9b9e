"""Keep the training records of the runs that `reencode` leaves behind, so that their model files stay checkable."""

import hashlib

from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.store import Store


def inherit_records(session: Session) -> None:
    """Store the record of each trained run in the attached database `source`, under the digest of its weights."""
    session.execute(
        "insert into _inherited_records select sha256(weights), record from source._runs where record is not null"
    )


def read_records(store: Store) -> dict[str, bytes]:
    """Return every inherited record, by the SHA-256 of its model's weights."""
    with store.open() as session:
        return dict(session.execute("select weights_sha256, record from _inherited_records").all())


def find_record(store: Store, weights: bytes) -> bytes | None:
    """Return the inherited record of the model that is serialized as `weights`."""
    query = "select record from _inherited_records where weights_sha256 = ?"
    with store.open() as session:
        return session.execute(query, hashlib.sha256(weights).hexdigest()).scalar()
