"""Checks that a period's data loaded fully: no holes (missing rows or claims), no repeats, and one model's predictions.

`scored_rows` and `tables` check one table of predictions and outcomes, and policy and claim tables, respectively.
`scores` compares two periods' predictions. `daily` fits the table of claims by accident day and reporting delay,
which `holes` reads by accident day, and `reports` and `thinning` by report day.
"""
