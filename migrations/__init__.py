"""Alembic revisions of the store. Opening a store applies those that it lacks."""

from pathlib import Path
from typing import Any

# Listed here, oldest first, so that opening a current store need not import Alembic.
REVISIONS = ("0001", "0002", "0003")


def upgrade(connection: Any, width: int | None = None) -> None:
    """Migrate a store to the newest revision, inside the caller's transaction. A new store requires `width`."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "width": width})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
