"""The record, for people: list it, verify a run, and sign a verdict off."""

from datetime import UTC, date, datetime
from itertools import groupby
from pathlib import Path
from typing import Literal

from upath import UPath

from drift_tasks.config.loading import validate
from drift_tasks.config.project import Config
from drift_tasks.config.spec import Mode
from drift_tasks.decision.memory import PeriodFigures, SignOff, Verdict
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.record import series
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.record.folder import RunFolder
from drift_tasks.record.history import add_sign_off, entries
from drift_tasks.record.series import Entry
from drift_tasks.record.verification import Verification, verify_folder
from drift_tasks.steps.overview import refresh_overview
from drift_tasks.steps.planning import model_settings
from drift_tasks.storage import location, storage_errors


class HistoryRow(Frozen):
    """A run, or, with no verdict, a window that served only as a reference."""

    model: str
    version: str
    period: Period
    figures: PeriodFigures | None
    verdict: Verdict | None = None
    reference: Span | None = None
    mode: Mode | None = None
    as_at: date | None = None
    factor: float | None = None
    trend_alarm: bool | None = None
    sign_off: SignOff | None = None
    open_action: bool = False
    superseded: bool = False
    run_id: str | None = None
    folder: str | None = None


def history(config: Config, model: str | None = None, *, superseded: bool = False) -> list[HistoryRow]:
    """By model and period. A superseded run is listed on request, or while its action is open."""
    if model is not None:
        model_settings(config, model)
    recorded = entries(HistoryDatabase(history_url(config)), model)
    rows = []
    for _, group in groupby(sorted(recorded, key=lambda entry: entry.model), key=lambda entry: entry.model):
        rows += _rows(list(group), location(config.output))
    return [row for row in rows if superseded or row.open_action or not row.superseded]


def sign_off(
    config: Config,
    model: str,
    period: str,
    *,
    by: str,
    decision: Literal["accept", "override", "reject"] = "accept",
    verdict: Verdict | None = None,
    reason: str = "",
    factor: float | None = None,
    at: datetime | None = None,
    run_id: str | None = None,
) -> HistoryRow:
    """Records a decision on the period's latest run, or on `run_id`. A repeat with the same `at` adds nothing."""
    model_settings(config, model)
    period, at = Period.parse(period), (at or datetime.now(UTC)).astimezone(UTC)
    values = {"decision": decision, "by": by.strip(), "at": at, "reason": reason.strip(), "verdict": verdict}
    signed = validate(SignOff, values | {"factor": factor}, origin="The sign-off")
    database, output = HistoryDatabase(history_url(config)), location(config.output)
    with storage_errors(output):
        with database.lock("sign-off", model, period):
            entry = _run_to_sign(entries(database, model), model, period, run_id)
            _check(signed, entry)
            # The file comes first: a decision that the folder could not take is then not in force either.
            RunFolder(output / entry.folder).add_sign_off(signed)
            add_sign_off(database, entry.run_id, signed)
        refresh_overview(config, database)
    recorded = entries(database, model)
    return _row(_run_to_sign(recorded, model, period, entry.run_id), series.open_now(recorded), output)


def verify(run_folder: str | Path) -> Verification:
    """Needs only the folder, wherever it has been moved."""
    path = location(run_folder)
    with storage_errors(path):
        return verify_folder(RunFolder(path))


def _rows(recorded: list[Entry], output: UPath) -> list[HistoryRow]:
    actions, rows = series.open_now(recorded), []
    for version in dict.fromkeys(entry.version for entry in recorded):
        own = [entry for entry in recorded if entry.version == version]
        served = series.reference_only(own)
        rows += [_row(entry, actions, output, replaced=entry.period in served) for entry in own]
        rows += [
            HistoryRow(model=entry.model, version=version, period=when, figures=entry.reference_figures)
            for when, entry in served.items()
        ]
    return sorted(rows, key=lambda row: row.period)


def _row(entry: Entry, actions: list[Entry], output: UPath, replaced: bool = False) -> HistoryRow:
    return HistoryRow(
        **entry.model_dump(include=set(HistoryRow.model_fields) - {"folder", "factor"}),
        factor=entry.as_earlier().factor,
        folder=str(output / entry.folder),
        open_action=entry in actions,
        superseded=replaced or entry.superseded_by is not None,
    )


def _run_to_sign(recorded: list[Entry], model: str, period: str, run_id: str | None) -> Entry:
    matching = [entry for entry in recorded if entry.period == period and run_id in (None, entry.run_id)]
    if not matching:
        which = f"run {run_id}" if run_id else "run"
        raise InputError(f"The history has no {which} of {model} for {period}. `drift history` lists the runs.")
    still_open = [entry for entry in series.open_now(recorded) if entry in matching[:-1]]
    if still_open:
        raise InputError(
            f"{period} has two runs to sign off: the latest ({matching[-1].run_id}, {matching[-1].verdict}), and one "
            f"whose {still_open[0].in_force} is still open ({still_open[0].run_id}). Give the id of the run you mean."
        )
    return matching[-1]


def _check(signed: SignOff, entry: Entry) -> None:
    if not signed.by:
        raise InputError("A sign-off needs the name of whoever made the decision.")
    if signed.decision != "override":
        if signed.verdict:
            raise InputError("Only an override gives a verdict of its own.")
    elif signed.verdict in (None, "NO_VERDICT", entry.verdict):
        others = ", ".join(verdict for verdict in ("OK", "RECALIBRATE", "REFIT") if verdict != entry.verdict)
        raise InputError(f"An override of {entry.verdict} needs the verdict to act on instead: one of {others}.")
    elif not signed.reason:
        raise InputError("An override needs a reason, for those who read the record later.")
