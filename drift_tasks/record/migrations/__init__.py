"""Alembic migrations of the history. One that has been released never changes."""
