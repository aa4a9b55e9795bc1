"""What the site says of actions, reruns and prices."""

from collections.abc import Mapping
from typing import Any

from drift_tasks.config.prices import Price
from drift_tasks.decision.advice import Reason
from drift_tasks.decision.changes import Change
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import actions, changes, history, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording.names import Names

FILES = {
    "report.html": "Report",
    "report.pdf": "PDF",
    "tables.xlsx": "Workbook",
    "proposed_tariff.csv": "Proposed tariff",
}


def rerun(verdict: Verdict, reason: Reason) -> str:
    return f"A later run gave {terms.VERDICT_NAMES[verdict]}, and does not count: {actions.WHY_SET_ASIDE[reason]}."


def went_live(live: Any, named: Names) -> str:
    """`live` is the record's own entry."""
    who = f"by {fmt.name(live.by)} on {fmt.day(live.at)}"
    if not live.changes:
        return f"Withdrawn {who}. Reason: {history.quoted(live.reason)}"
    first = live.changes[0]
    reach = "terms written from" if first.written_from else "all business from"
    applied = [Change.model_validate(each.model_dump(exclude={"period", "written_from"})) for each in live.changes]
    return f"{changes.in_short(applied, named)}, for {reach} {fmt.day(first.start)}. Recorded {who}."


def price_title(name: str, price: Price) -> str:
    return fmt.name(price.title or name, 120)


def price_caution(prices: Mapping[str, Price], model: str, *, parts_too: bool = False) -> str | None:
    """It names no other model, since its reader may not be allowed to see them."""
    see = "The overview has one list of actions for the whole price."
    for name, price in prices.items():
        if model == price.total:
            built = f"This model is built from the other models of the price “{price_title(name, price)}”"
            return f"{built}, so a correction to them is a correction to it. Do not apply both. {see}"
    for name, price in prices.items():
        if parts_too and model in dict(price.roles):
            return f"This model is part of the price “{price_title(name, price)}”. {see}"
    return None
