"""The record, for people: list it, verify a run, and sign a verdict off."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from drift_tasks.config.loading import validate
from drift_tasks.config.project import Config
from drift_tasks.decision.review import SignOff
from drift_tasks.decision.verdict import Verdict
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import RunFolder
from drift_tasks.record.history import Record
from drift_tasks.record.rows import HistoryRow, history_rows
from drift_tasks.record.verification import Verification, verify_folder
from drift_tasks.steps.overview import refresh_site
from drift_tasks.steps.planning import model_settings
from drift_tasks.steps.summaries import advice_in_force
from drift_tasks.storage import location, storage_errors

_PLAUSIBLE_FACTORS = (0.25, 4)  # beyond these, a percentage or a change has been typed for the factor


def history(config: Config, model: str | None = None, *, superseded: bool = False) -> list[HistoryRow]:
    """The history's rows, by model and period. A superseded run is listed only on request."""
    if model is not None:
        model_settings(config, model)
    record, rows = Record(config), []
    for name in [model] if model else sorted({*config.all_models, *record.models()}):
        rows += history_rows(record.entries(name), config.models.get(name), record.output)
    return [row for row in rows if superseded or not row.superseded]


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
    due: date | None = None,
    at: datetime | None = None,
    run_id: str | None = None,
) -> HistoryRow:
    """Records a decision on the period's run that counts, or on `run_id`. A repeat with the same `at` adds nothing.

    An override to RECALIBRATE with no `factor` takes the run's changes, or else the factor that balances its book.
    """
    signed = _sign_off(decision=decision, by=by, at=at, reason=reason, verdict=verdict, factor=factor, due=due)
    with deciding(config, model, period, run_id) as (entry, entries, folder):
        folder.add_sign_off(_checked(config, signed, entry, entries))
    return next(row for row in history(config, model, superseded=True) if row.run_id == entry.run_id)


def check_sign_off(config: Config, model: str, period: str, run_id: str, **decision: Any) -> None:
    """Refuses what `sign_off` would, and records nothing."""
    entries = Record(config).entries(model)
    _checked(config, _sign_off(**decision), _run_to_sign(entries, model, Period.parse(period), run_id), entries)


@contextmanager
def deciding(
    config: Config, model: str, period: str, run_id: str | None
) -> Iterator[tuple[Entry, list[Entry], RunFolder]]:
    """Yields the run, all its model's runs, and the folder in which to add an event. Then it refreshes the site."""
    model_settings(config, model)
    record = Record(config)
    with storage_errors(record.output):
        with record.database.lock("sign-off", model):
            entries = record.entries(model)
            entry = _run_to_sign(entries, model, Period.parse(period), run_id)
            folder = record.folder(entry)
            if not folder.is_sealed:
                raise InputError(f"A decision is kept in its run's folder, and {folder.path} has gone. Restore it.")
            yield entry, entries, folder
            record.entries(model)  # enters the event in the history
        refresh_site(config, record, [model])


def verify(run_folder: str | Path) -> Verification:
    """Verifies a sealed run. If its folder has been moved, a pooled verdict needs `_totals` beside it."""
    path = location(run_folder)
    with storage_errors(path):
        return verify_folder(RunFolder(path))


def typed_factor(given: object) -> float | None:
    """Reads a factor from a form, where an empty field may come as empty text, and a decimal with a comma."""
    text = "" if given is None else str(given).strip()
    try:
        return float(text.replace(",", ".")) if text else None
    except ValueError:
        raise InputError("The factor is not a number. Write 1.05 for a rise of 5%.") from None


def check_factor(factor: float) -> None:
    least, most = _PLAUSIBLE_FACTORS
    if not least <= factor <= most:
        raise InputError(f"A factor of {factor:g} is not between {least} and {most}. Write 1.05 for a rise of 5%.")


def in_words(text: str) -> str:
    """Text with no letter or digit, such as a dash or an invisible space, is blank."""
    return text.strip() if any(character.isalnum() for character in text) else ""


def _sign_off(*, by: str, reason: str, at: datetime | None, **others: Any) -> SignOff:
    values = {"by": in_words(by), "reason": in_words(reason), "at": (at or datetime.now(UTC)).astimezone(UTC)}
    if others.get("factor") is not None:
        check_factor(others["factor"])
    return validate(SignOff, values | others, origin="The sign-off")


def _run_to_sign(recorded: list[Entry], model: str, period: Period, run_id: str | None) -> Entry:
    matching = [entry for entry in recorded if entry.period == period and run_id in (None, entry.run_id)]
    if not matching:
        which = f"run {run_id}" if run_id else "run"
        raise InputError(f"The history has no {which} of {model} for {period}. `drift history` lists the runs.")
    latest = matching[-1]
    counts = next((entry for entry in reversed(matching) if entry.counts), latest)
    if latest.verdict != counts.verdict and not latest.reference_overridden:
        raise InputError(
            f"{period} has two runs to sign off: the latest ({latest.run_id}, {latest.verdict}), and the one that "
            f"counts ({counts.run_id}, {counts.verdict}). Give the id of the run you mean."
        )
    return counts


def _checked(config: Config, signed: SignOff, entry: Entry, entries: list[Entry]) -> SignOff:
    advice = advice_in_force(config, Record(config), entry.model, entries)[entry.run_id]
    # An OK may be overridden to OK, to close an earlier refit or to decline a change that its price asks for.
    closes_action = signed.verdict == "OK" and (advice.price or any(action.is_refit for action in advice.before))
    if not signed.by:
        raise InputError("A sign-off needs the name of whoever made the decision.")
    if signed.factor is not None and signed.verdict != "RECALIBRATE":
        raise InputError("Only an override to RECALIBRATE gives a factor.")
    if signed.due and signed.due < entry.period.end:
        raise InputError(f"An action for {entry.period} cannot have been due on {signed.due}. Check the year.")
    if signed.decision != "override":
        if signed.verdict:
            raise InputError("Only an override gives a verdict of its own.")
    elif signed.verdict == entry.verdict == "RECALIBRATE" and signed.factor is None:
        raise InputError("The verdict is RECALIBRATE already. Accept it, or give the factor to apply instead.")
    elif signed.verdict in (None, "NO_VERDICT", entry.verdict) and signed.factor is None and not closes_action:
        others = ", ".join(verdict for verdict in ("OK", "RECALIBRATE", "REFIT") if verdict != entry.verdict)
        raise InputError(f"An override of {entry.verdict} needs the verdict to act on instead: one of {others}.")
    elif not signed.reason:
        raise InputError("An override needs a reason, for those who read the record later.")
    return _with_factor(signed, entry)


def _with_factor(signed: SignOff, entry: Entry) -> SignOff:
    is_more_than_a_factor = any(change.where or change.trend for change in entry.sealed_review.changes)
    if signed.verdict != "RECALIBRATE" or (signed.factor is None and is_more_than_a_factor):
        return signed
    factor = entry.factor if signed.factor is None else signed.factor
    if factor is None:
        raise InputError("This run has no factor of its own, so an override to RECALIBRATE must give one.")
    return signed.model_copy(update={"factor": factor})
