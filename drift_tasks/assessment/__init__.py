"""Turns the checked reference and monitor windows into a result, by running the statistics and the decision rule."""
