"""Claims that are still developing, and the allowance for them.

Development  How a period's known outcome changes as it ages: claims are reported, reserves revised, payments made.
Pattern      The share of the ultimate outcome that is known at each age. A curve is the pattern of one accident month.
Maturity     How far one window has developed by the as-at date: the pattern, read at that window's ages.

Patterns come from `estimation` or from a file, and `adjustment` applies them to a window's rows.
Nothing here reads a table or a file: sources/book and sources/reserving do.
"""
