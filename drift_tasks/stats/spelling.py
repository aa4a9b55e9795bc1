"""When two names are one category. Settings use it too, so it imports no numerical library."""

TRUTH_DIGITS = {"true": "1", "false": "0"}  # some databases have no booleans but 1 and 0


def spelling(category: str) -> str:
    """What two ways of writing one category have in common.

    >>> spelling("North") == spelling("NORTH"), spelling("true") == spelling("1")
    (True, True)
    """
    folded = category.casefold()
    return TRUTH_DIGITS.get(folded, folded)
