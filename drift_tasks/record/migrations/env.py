"""Alembic runs this on the connection it is handed, inside the caller's transaction."""

from alembic import context

from drift_tasks.record.tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
