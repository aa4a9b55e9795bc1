"""Patterns and triangles in the files that a reserving team keeps."""
