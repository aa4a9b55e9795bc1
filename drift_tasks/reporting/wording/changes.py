"""A list of changes, as an instruction."""

from collections.abc import Sequence

from drift_tasks.decision.changes import Change
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording.names import Names

_LOADINGS_IN_SHORT = 1  # more would not fit a subject line


def instruction(changes: Sequence[Change], named: Names) -> str:
    """A clause, such as: multiply every prediction by 1.120."""
    whole_book = [_whole_book(change, named) for change in changes if not change.where]
    loadings = [f"{_part(change, named)} by {fmt.fixed(change.factor)}" for change in changes if change.where]
    if not loadings:
        return " and ".join(whole_book)
    subject = f"the predicted odds of {named.odds_of}" if named.odds_of else "the predictions"
    rest = f"on top of that {' and '.join(whole_book)}" if whole_book else "leave the rest"
    # A part's own name may hold commas and "and".
    listed = "; for ".join(loadings) + ("; and" if len(loadings) > 1 else ", and")
    return f"multiply {subject} for {listed} {rest}"


def in_short(changes: Sequence[Change], named: Names) -> str:
    """For a subject line or a table."""
    said, loadings = [], sum(bool(change.where) for change in changes)
    if loadings > _LOADINGS_IN_SHORT:
        said, changes = [f"{loadings} loadings"], [change for change in changes if not change.where]
    for change in changes:
        trend = f", {fmt.percent(change.trend, signed=True)} a year" if change.trend else ""
        said.append(f"{f'{_part(change, named)} ' if change.where else ''}× {fmt.fixed(change.factor)}{trend}")
    return ("odds " if named.odds_of and said else "") + "; ".join(said)


def _whole_book(change: Change, named: Names) -> str:
    subject = f"the predicted odds of {named.odds_of}" if named.odds_of else "every prediction"
    trend = f", and then trend it by {fmt.percent(change.trend, signed=True)} a year" if change.trend else ""
    return f"multiply {subject} by {fmt.fixed(change.factor)}{trend}"


def _part(change: Change, named: Names) -> str:
    return fmt.name(named.part(change.where), 160)
