"""SQL and files to checked windows."""
