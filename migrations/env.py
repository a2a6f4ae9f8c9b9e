"""Alembic's entry point: run the revisions on the connection that `upgrade` passes in."""

from alembic import context
from alembic.ddl.impl import DefaultImpl


class DuckDBImpl(DefaultImpl):
    """Registers the DuckDB dialect with Alembic, whose schema changes are transactional."""

    __dialect__ = "duckdb"
    transactional_ddl = True


context.configure(connection=context.config.attributes["connection"], version_table="_format")
context.run_migrations()
