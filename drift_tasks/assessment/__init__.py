"""Checked windows to a result: runs the statistics and applies the rule."""
