"""Whether each window is whole: no holes, no repeats, and one model behind its scores.

`scored_rows` and `tables` run the checks for the two shapes of data, and `scores` compares two windows. Every check for
a hole sets a `Load`'s daily counts against expected ones, with the test in `gaps`.
"""
