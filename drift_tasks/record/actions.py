"""The actions that a version's verdicts called for, and what closed each."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.memory import EarlierVerdict
from drift_tasks.record.entry import Entry
from drift_tasks.record.precedence import weakness

Closure = Literal["overridden", "withdrawn", "applied", "overtaken", "new_version"]


@dataclass(frozen=True)
class Action:
    calls: tuple[Entry, ...]  # the runs that called for it, oldest period first
    closed: Closure | None = None
    closed_by: Entry | None = None  # no run records a recalibration

    def as_earlier(self) -> EarlierVerdict:
        """Dated by the first call, with the factor of the latest."""
        first, last = self.calls[0], self.calls[-1]
        updated = None if first is last else last.period
        return last.as_earlier().model_copy(update={"period": first.period, "updated": updated})


def actions(counting: list[Entry], recalibrations: list[Recalibration]) -> list[Action]:
    """`counting` is one run for each period of one version and length, oldest first. REFITs are returned first."""
    judged = [entry for entry in counting if entry.in_force != "NO_VERDICT"]
    missing = counting[-1].unapplied if counting else []
    applied = [each.start for each in recalibrations if each.start not in missing]
    return [*_refits(judged), *_recalibrates(judged, applied)]


def _refits(judged: list[Entry]) -> list[Action]:
    done: list[Action] = []
    calls: tuple[Entry, ...] = ()
    for entry in judged:
        if entry.in_force == "REFIT":
            calls += (entry,)
        elif calls and entry.refit_overridden:
            done.append(Action(calls, "overridden", entry))
            calls = ()
    return [*done, Action(calls)] if calls else done


def _recalibrates(judged: list[Entry], applied: list[date]) -> list[Action]:
    done: list[Action] = []
    action: Action | None = None
    for entry in judged:
        if action and (closed := _closed(action, entry)):
            done.append(closed)
            action = None
        if entry.in_force == "RECALIBRATE":
            action = Action((*action.calls, entry) if action else (entry,))
    if action is None:
        return done
    return [*done, replace(action, closed="applied") if _is_answered(action, applied) else action]


def _closed(action: Action, later: Entry) -> Action | None:
    """The action as a later period's run closes it, if it does."""
    if _is_answered(action, later.allows_for):
        return replace(action, closed="applied")
    if later.in_force == "REFIT":
        return replace(action, closed="overtaken", closed_by=later)
    if later.in_force == "RECALIBRATE":
        return None
    if later.verdict != "OK":
        return replace(action, closed="overridden", closed_by=later)
    # The pipeline may withdraw only its own call, and only on as strict a look.
    call = action.calls[-1]
    if later.is_signed or not (call.verdict == "OK" or weakness(later, call)):
        return replace(action, closed="withdrawn", closed_by=later)
    return None


def _is_answered(action: Action, starts: list[date]) -> bool:
    """By a recalibration that starts after the first call, and that the latest call did not already allow for."""
    first, last = action.calls[0], action.calls[-1]
    return any(start > first.period.start and start not in last.allows_for for start in starts)
