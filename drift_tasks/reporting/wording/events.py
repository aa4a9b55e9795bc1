"""Describes the events, such as storms, left out of the tests: their days, cost, and the A/E with and without."""

from datetime import date

from drift_tasks.assessment.result import Result
from drift_tasks.decision.events import Event
from drift_tasks.decision.evidence import Role
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms


def apart(result: Result) -> str:
    """The words " without events", to follow the period's name when events were left out of its figures."""
    events = result.windows["monitor"].events
    return " without events" if events and events.left_out and not events.fills_period else ""


def filling(result: Result, role: Role) -> str:
    """Names the events that were left out of a window, for the case in which they cover nearly all of it."""
    events = result.windows[role].events
    return fmt.listed([_named(event, result) for event in events.left_out] if events else [])


def lines(result: Result) -> list[str]:
    said: list[str] = []
    for role in reversed(terms.roles(result)):
        events, ae = result.windows[role].events, result.facts[role].ae
        if not (events and events.left_out) or events.fills_period:
            continue
        named = [_named(event, result) for event in events.left_out]
        if len(named) > 1:
            named = [f"{name}: {_cost(event.cost, result)}" for name, event in zip(named, events.left_out, strict=True)]
        window = terms.window(result, role)
        text = f"{fmt.capital(window)} is judged without " if role == "monitor" else f"So is {window}, without "
        text = text if said or role == "monitor" else f"{fmt.capital(window)} is taken without "
        them = "them" if len(named) > 1 else "it"
        cost = _cost(sum(event.cost for event in events.left_out), result)
        said.append(f"{text}{'; '.join(named)}. That came to {cost}.")
        if ae:
            with_them = fmt.fixed(ae.ratio * events.ae_multiple)
            said[-1] += f" The A/E is {with_them} with {them}, and {fmt.fixed(ae.ratio)} without."
    if (events := result.windows["monitor"].events) and events.load:
        change = f"{'cut' if events.load > 0 else 'raised'} by {fmt.percent(abs(events.load))}"
        said.append(
            f"The ordinary days of {terms.window(result, 'reference')} show that the model includes such events, "
            f"so what it expects is {change} to match."
        )
    if load := result.pooled and result.pooled.event_load:
        said.append(
            f"The events since {terms.window(result, 'reference')} account for its low A/E, so {fmt.percent(load)} of "
            "the predictions is taken to be for events, and the level is judged against the rest."
        )
    if one_offs := result.pooled and result.pooled.one_offs:
        said.append(
            f"{fmt.listed(one_offs, 4)} {'are' if len(one_offs) > 1 else 'is'} left out as a one-off: "
            "the verdict was overridden, and the error has since gone."
        )
    return said


def _named(event: Event, result: Result) -> str:
    part = fmt.name(terms.names(result).part(event.where), 80) if event.where else None
    if event.reason is None:
        return f"{_days(event.first, event.last)}, when claims surged" + (f" in {part}" if part else "")
    return _days(event.first, event.last) + (f" in {part}" if part else "") + f" (“{fmt.name(event.reason, 120)}”)"


def _days(first: date, last: date) -> str:
    if first == last:
        return fmt.day(first)
    return f"{first.day if first.replace(day=1) == last.replace(day=1) else fmt.day(first)} to {fmt.day(last)}"


def _cost(cost: float, result: Result) -> str:
    text, model = f"{terms.given(result).gap(cost)} than expected", result.model
    if model.mean_claim_cost:
        text += f", or about {fmt.money(abs(cost) * model.mean_claim_cost, model.currency)}"
    return text
