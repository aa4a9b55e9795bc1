"""Reads a period's rows from a warehouse or from files, and checks them before any statistic sees them."""
