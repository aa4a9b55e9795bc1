"""Chooses a run's monitor and reference periods, and refuses those that could not give a fair verdict.

Tasks pass a `Run` and a `Finished` to one another. These hold names, dates and paths, never rows.
"""

import hashlib
import secrets
from datetime import UTC, date, datetime, timedelta
from typing import Any

from drift_tasks.config.project import FIRST_PERIOD, ROLLING_REFERENCES, Config, ModelConfig
from drift_tasks.config.spec import Mode
from drift_tasks.decision.verdict import Verdict
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span


class Run(Frozen):
    id: str
    model: str
    period: Period
    reference: Span
    as_at: date
    mode: Mode = "routine"
    send_off: bool = False  # mail was turned off in Airflow's form, so the run must not silently undo a sign-off
    # True if the reference is the model version's first period. Until the extract finds it, `reference` is `period`.
    first_period: bool = False
    rolling_reference: bool = False
    reference_overridden: bool = False  # this run was given another reference than the configured one


class Finished(Frozen):
    verdict: Verdict
    factor: float | None  # set only if the changes are a single factor for the whole book
    changes: list[dict[str, Any]]  # as the model's price asks, if it has one. Plain values, as Airflow carries them
    escalate: bool
    headline: str
    folder: str
    report: str  # the path of the site's copy of the report, which is kept up to date
    set_aside: str | None = None  # a sentence on why this run does not give the period's official verdict
    lapsed: str | None = None  # explains that a sign-off no longer holds, if this rerun changed its evidence
    # Who overrode the verdict and to what, if an override carries over from an earlier run.
    overridden: str | None = None


def plan(
    config: Config,
    model: str,
    period: str,
    *,
    reference: str | None = None,
    as_at: date | None = None,
    mode: Mode = "routine",
    key: str | None = None,
    backfill: bool = False,
) -> Run:
    """Plans a run without touching storage. The same `key` and other arguments give the same run.

    A period that is its own reference gets only the tests that need no reference. A `backfill` treats the periods
    inside a reference span the same way. It may also include earlier periods, which get figures but no verdict.
    """
    settings = model_settings(config, model)
    as_at = as_at or date.today()
    if as_at > date.today() + timedelta(days=1):  # a day's grace for time zones
        raise InputError(f"The as-at date {as_at} is in the future. Give the date up to which claims are known.")
    monitor = Period.parse(period)
    configured = _configured_reference(settings, monitor)
    chosen = reference_span(reference, monitor) if reference else configured
    overridden = chosen != configured
    baseline = monitor if chosen is None or (backfill and monitor in chosen.periods) else chosen
    _require_finished(monitor, as_at)
    stands_alone = baseline == monitor and not (overridden and chosen)
    if monitor.start < baseline.end and not (backfill or stands_alone):
        raise InputError(
            f"{monitor} does not come after its reference, {baseline}. "
            "Monitor a later period, or choose an earlier reference."
        )
    _require_finished(baseline, as_at)
    if _in_sample(settings, baseline):  # if it is not, neither is a monitor period after it
        raise InputError(
            f"The reference {baseline} overlaps the training data (trained_until: {settings.trained_until}), and a "
            "model's optimism on its own data would read as decay. Choose a later reference or first_period, "
            "or set out_of_fold: true if the predictions for that time are out-of-fold."
        )

    if key is None:
        run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    else:
        identity = repr((key, model, str(monitor), str(chosen or FIRST_PERIOD), mode))
        run_id = f"{as_at:%Y%m%d}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    return Run(
        id=run_id,
        model=model,
        period=monitor,
        reference=baseline,
        as_at=as_at,
        mode=mode,
        first_period=chosen is None,
        rolling_reference=reference in ROLLING_REFERENCES
        or (settings.reference in ROLLING_REFERENCES and not overridden),
        reference_overridden=overridden,
    )


def model_settings(config: Config, model: str) -> ModelConfig:
    if model not in config.models:
        raise InputError(f"The configuration has no model {model!r}. Its models are: {', '.join(config.models)}.")
    return config.models[model]


def reference_span(reference: str, monitor: Period) -> Span | None:
    """The reference as a span, or None for the version's first period, which only the data can tell."""
    if reference == FIRST_PERIOD:
        return None
    if reference == "previous_period":
        return monitor.shifted(-1)
    if reference == "same_period_last_year":
        return monitor.shifted(-monitor.per_year)
    return Span.parse(reference)


def _configured_reference(settings: ModelConfig, monitor: Period) -> Span | None:
    """The configured reference, or None for the version's first period.

    With a version column, a reference inside the training data was meant for an earlier version, so it gives None too.
    """
    span = reference_span(settings.reference, monitor)
    names_versions = settings.columns and settings.columns.version
    return None if span and names_versions and _in_sample(settings, span) else span


def _require_finished(period: Span, as_at: date) -> None:
    last_day = period.end - timedelta(days=1)
    # Claims as at a period's last day are complete once that day is over.
    if as_at < last_day or date.today() <= last_day:
        raise InputError(
            f"{period} has not finished as at {as_at}: it runs to the end of {last_day}. "
            "Choose an earlier period, or wait until it is over."
        )


def _in_sample(settings: ModelConfig, span: Span) -> bool:
    return bool(settings.trained_until and span.start <= settings.trained_until and not settings.out_of_fold)
