"""Validated settings. Nothing here imports the numerical stack or touches a database."""
