"""The statistics computed after PSI, in order. Each is a method of the Assessor, and becomes a task of the DAG."""

STATISTICS = ("gini", "murphy", "autocalibration")
