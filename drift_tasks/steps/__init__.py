"""One function per task: load, compute, save. The DAG and the command line call the same ones."""
