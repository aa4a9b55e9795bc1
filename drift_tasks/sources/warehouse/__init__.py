"""Reads query results from a database: read-only, from one snapshot, a batch at a time."""
