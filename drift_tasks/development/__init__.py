"""Claims that are still developing, and the allowance for them.

Development  How a period's known outcome changes as it ages: claims are reported, reserves revised, payments made.
Pattern      The share of the ultimate outcome that is known at each age. A curve is the pattern of one accident month.
Maturity     How far one window has developed by the as-at date: the pattern, read at that window's ages.

Dated `claims` give `triangles`, which the `chain_ladder` turns into `curves`; `estimation` does so for a whole book.
Its `patterns`, or those of a file, are applied to a window's rows by `adjustment`.
Nothing here reads a table or a file: sources/book and sources/reserving do.
"""
