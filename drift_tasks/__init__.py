"""Decides on evidence whether an insurance pricing model is left alone, recalibrated or refitted."""
