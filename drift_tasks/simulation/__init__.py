"""Synthetic books with known drift, for the demo, `drift validate` and the tests."""
