"""The statistics that follow PSI, in order. Each is a method of the Assessor, and becomes a task of the DAG."""

# Autocalibration is first because it begins with the PSI of the predictions, which must not share the memory with the
# sorted windows.
STATISTICS = ("autocalibration", "gini", "murphy")
