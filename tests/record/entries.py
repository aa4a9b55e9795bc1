"""Runs as the history holds them, made without any data."""

from datetime import UTC, date, datetime, timedelta
from itertools import count

from drift_tasks.decision.review import PeriodFigures, Review, SignOff
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.periods import Period
from drift_tasks.record.entry import Checks, Entry
from drift_tasks.record.precedence import settle

NOW = datetime(2025, 6, 1, tzinfo=UTC)
clock = count()


def figures(period):
    return PeriodFigures(period=period, actual=100, expected=100, ae=1, gini=0.2, expected_gini=0.2)


def run(period, verdict="OK", *, reference="2023Q1", override=None, decision=None, tried=False, limits=None, **changes):
    tick, decision = next(clock), "override" if override else decision
    own_factor = 1.1 if override == "RECALIBRATE" else None
    at = NOW + timedelta(seconds=tick)
    values = {
        "run_id": str(tick),
        "model": "motor",
        "version": "1",
        "period": period,
        "reference": reference,
        "reference_overridden": tried,
        "as_at": date(2025, 6, 1),
        "extracted_at": at,
        "verdict": verdict,
        "digest": str(tick),
        "folder": "",
        "figures": figures(period),
        "reference_figures": figures(reference),
        "recalibrations": [],
        "features": ["age", "region"],
        "allowances": {},
        "rows": 1000,
        "thresholds": Thresholds(**limits or {}).model_dump(),
        "sign_offs": [SignOff(decision=decision, by="Chair", at=at, verdict=override, factor=own_factor)]
        if decision
        else [],
    }
    values |= changes
    unapplied, factor = values.pop("unapplied", []), values.setdefault("factor", 1.2)
    loadings = [{"factor": 1.5, "where": {name: ["A"]}} for name in values.pop("loaded", [])]
    review = Review(
        **{key: values[key] for key in ("period", "version", "verdict")},
        factor=factor if verdict == "RECALIBRATE" else None,
        changes=[{"factor": factor}] if verdict == "RECALIBRATE" or values.pop("interim", False) else loadings,
        allows_for=[each.start for each in values["recalibrations"] if each.start not in unapplied],
        unapplied=unapplied,
    )
    checks = Checks(**{key: values.pop(key) for key in Checks.model_fields})
    return Entry(**values, checks=checks, sealed_review=review)


def rolling(period, verdict="OK", **options):
    return run(period, verdict, reference=Period.parse(period).shifted(-1), **options)


def settled(entries):
    return settle(entries, {entry.run_id: entry.sign_offs for entry in entries})
