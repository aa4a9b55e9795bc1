"""Keeps out of a result the totals of a window that belong to only a few policies."""

from math import isclose

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.evidence import AboveCap
from drift_tasks.sources.window import Reconciliation, Tally, WindowInfo
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.policies import Policies, is_thin
from drift_tasks.stats.sample import Sample

_TOTALS = ("exposure", "actual")


def total_above_cap(over: Floats, uncapped: Floats, policy: Integers | None) -> AboveCap:
    rows = np.flatnonzero(over)
    # However many policies a row stands for, what lies above the cap may be one claim.
    if is_thin(Policies(policy).among(rows)):
        return AboveCap(amount=None, rows=len(rows), share=None)
    return AboveCap(amount=over.sum(), rows=len(rows), share=over.sum() / (uncapped.sum() or 1))


def shown_excess_share(share: float | None, spec: ModelSpec, reference: AboveCap | None) -> float | None:
    """The share above the cap, or None if it comes from the reference and would reveal a few policies' amounts."""
    is_configured = spec.large_losses is not None and spec.large_losses.excess_share is not None
    return share if is_configured or (reference and reference.amount is not None) else None


def largest_tie(sample: Sample) -> float:
    """The share of exposure at the commonest prediction, or 1 / rows if that share would reveal a few policies."""
    exposure = sample.by_tie(sample.exposure)
    tie = int(exposure.argmax())
    rows = np.flatnonzero(sample.predicted == sample.distinct_rates[tie])
    return exposure[tie] / sample.total_exposure if sample.policies.enough(rows) else 1 / len(sample.actual)


def published(info: WindowInfo, above_cap: AboveCap | None, *, has_amounts: bool) -> WindowInfo:
    hides_above_cap = above_cap is not None and above_cap.amount is None
    tables: list[Reconciliation] = []
    hidden: list[tuple[str, float]] = []
    # One table's `used` total may be a later table's `received` total, so hiding the latter must hide the former.
    for table in reversed(info.reconciliation):
        given_away = {total for total, value in hidden if isclose(value, getattr(table.used, total) or 0)}
        # The total used, less the capped total that is tested, would reveal the part above the cap.
        shown = _published(table, given_away | ({"actual"} if hides_above_cap else set()), has_amounts)
        for total in _TOTALS:
            if getattr(shown.received, total) != (value := getattr(table.received, total)):
                hidden.append((total, value))
        tables.insert(0, shown)
    return info.model_copy(update={"reconciliation": tables})


def _published(table: Reconciliation, also_of_used: set[str], has_amounts: bool) -> Reconciliation:
    """Withholds the totals of any line with only a few policies, and those that would reveal them. Row counts stay."""
    received, used = table.received, table.used
    # A column of ones adds up to the count of rows, and so tells nothing more.
    telling = {total for total in _TOTALS if getattr(received, total) != received.rows}

    def private(line: Tally) -> set[str]:
        if line.few_policies:
            return {total for total in telling if getattr(line, total)}
        return {"actual"} if has_amounts and line.few_claimants else set()

    def private_note(line: Tally) -> set[str]:
        return telling if is_thin(used.rows - line.rows) else private(line)

    of_used = private(used) | also_of_used
    # The total received, less the other lines, would reveal any one line.
    of_received = of_used.union(*map(private, table.left_out))
    return table.model_copy(
        update={
            "received": _without(received, of_received),
            "used": _without(used, of_used),
            "left_out": [_without(line, private(line)) for line in table.left_out],
            "noted": [_without(line, private_note(line)) for line in table.noted],
        }
    )


def _without(line: Tally, totals: set[str]) -> Tally:
    present = [total for total in totals if getattr(line, total) is not None]
    return line.model_copy(update={**dict.fromkeys(present), "withheld": True}) if present else line
