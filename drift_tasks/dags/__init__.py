"""The DAG file that `drift init` writes."""
