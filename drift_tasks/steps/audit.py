"""What people do with the record: verify a run, sign off a verdict, and record changes that have gone live."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from drift_tasks.config.loading import validate
from drift_tasks.config.project import Config, ModelConfig
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.advice import Advice
from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import SignOff
from drift_tasks.decision.verdict import Verdict
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.record import series
from drift_tasks.record.entry import Entry, WentLive, is_same
from drift_tasks.record.folder import CHANGES, SIGN_OFF, RunFolder
from drift_tasks.record.history import Record
from drift_tasks.record.series import HistoryRow
from drift_tasks.record.verification import Verification, verify_folder
from drift_tasks.steps.model_record import ModelRecord
from drift_tasks.steps.planning import model_settings
from drift_tasks.steps.publishing import refresh_site
from drift_tasks.storage import location, storage_errors

_PLAUSIBLE_FACTORS = (0.25, 4)  # beyond these, a percentage or a change has been typed for the factor
_DECIMALS = 3  # the report rounds a factor or a trend to this many, so that is what a team applies
_FURTHEST_AHEAD = timedelta(days=366)  # beyond this, the year has been mistyped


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
    """Records a decision on `run_id`, or else on the period's run in force. A repeat with the same `at` adds nothing.

    An override to RECALIBRATE with no `factor` takes the run's changes, or else the factor that balances the book.
    """
    signed = _sign_off(decision=decision, by=by, at=at, reason=reason, verdict=verdict, factor=factor, due=due)
    with _deciding(config, model, period, run_id) as (entry, past, folder):
        folder.add_dated_event(SIGN_OFF, signed.at, _checked(signed, entry, past))
    return next(row for row in ModelRecord(past.record, model).rows if row.run_id == entry.run_id)


def check_sign_off(config: Config, model: str, period: str, run_id: str, **decision: Any) -> None:
    """Raises the error that `sign_off` would raise for this decision, but records nothing."""
    past = ModelRecord(Record(config), model)
    _checked(_sign_off(**decision), _run_to_sign(past, period, run_id), past)


@contextmanager
def _deciding(
    config: Config, model: str, period: str, run_id: str | None
) -> Iterator[tuple[Entry, ModelRecord, RunFolder]]:
    """Yields the run, its model's record, and the folder in which to add an event. Then it refreshes the site."""
    model_settings(config, model)
    record = Record(config)
    with storage_errors(record.output):
        with record.database.lock("sign-off", model):
            past = ModelRecord(record, model)
            entry = _run_to_sign(past, period, run_id)
            folder = record.folder(entry)
            if not folder.is_sealed:
                raise InputError(f"A decision is kept in its run's folder, and {folder.path} has gone. Restore it.")
            yield entry, past, folder
            record.entries(model)  # enters the event in the history
        refresh_site(record, [model])


def verify(run_folder: str | Path) -> Verification:
    """Verifies a finished run. A moved folder needs `_totals` beside it if the verdict also used earlier periods."""
    path = location(run_folder).resolve()  # so that its parents can be searched for the totals
    with storage_errors(path):
        return verify_folder(RunFolder(path))


def asked_changes(entry: Entry, advice: Advice) -> list[Change]:
    """The changes that a run asked for, even if since revised, or else those still open from earlier runs."""
    if (advice.price and advice.price.replaces) or any(action.closed == "in_price" for action in advice.closed):
        return advice.recalibration.changes if advice.recalibration else []
    return entry.review.to_apply or (advice.recalibration.changes if advice.recalibration else [])


def record_changes(
    config: Config,
    model: str,
    period: str,
    *,
    by: str,
    live_from: date | None,
    at_once: bool = False,
    factor: float | None = None,
    run_id: str | None = None,
) -> WentLive:
    """Records changes as live for the terms written from `live_from` or, `at_once`, for all business from that day.

    A `factor` for the whole book is recorded in place of the changes that were asked for.
    """
    with _deciding(config, model, period, run_id) as (entry, past, folder):
        start = _start(entry, live_from, at_once)
        # Ignore any go-live already recorded for this run, since the new record replaces it.
        others = [each.model_copy(update={"went_live": []}) if each is entry else each for each in past.entries]
        if factor is not None:
            _check_factor(factor)
            found = [Recalibration(factor=factor, **start)]
        else:
            advice = ModelRecord(past.record, model, others).advice[entry.run_id]
            found = [_as_applied(change, start) for change in asked_changes(entry, advice) or entry.live_changes]
        if not found:
            raise InputError(f"{entry.period} asks for no changes. To record one all the same, give its factor.")
        settings = series.with_recorded(config.models[model], others)
        _refuse_a_second_record(found, entry, settings, is_as_asked=factor is None)
        return _record(folder, by, found)


def withdraw_changes(
    config: Config, model: str, period: str, *, by: str, reason: str, run_id: str | None = None
) -> WentLive:
    """Withdraws a record that was a mistake. Both the record and its withdrawal are kept."""
    with _deciding(config, model, period, run_id) as (entry, _, folder):
        if not entry.live_changes:
            raise InputError(f"No changes are recorded on this run of {entry.period}.")
        if not in_words(reason):
            raise InputError("A withdrawal needs a reason, for those who read the record later.")
        return _record(folder, by, [], reason)


def _record(folder: RunFolder, by: str, changes: list[Recalibration], reason: str = "") -> WentLive:
    if not in_words(by):
        raise InputError("A record needs the name of whoever made it.")
    live = WentLive(by=by.strip(), at=datetime.now(UTC), changes=changes, reason=reason.strip())
    folder.add_dated_event(CHANGES, live.at, live)
    return live


def _start(entry: Entry, day: date | None, at_once: bool) -> dict[str, Any]:
    if day is None:
        raise InputError("Give the day from which the changes are live.")
    if day <= entry.period.start:
        raise InputError(f"Changes that answer {entry.period} cannot have gone live on {day}. Check the year.")
    if day > date.today() + _FURTHEST_AHEAD:
        raise InputError(f"{day} is more than a year away. Check the year.")
    if not at_once:
        return {"written_from": day}
    period = Period.containing(day, entry.period.months)
    if day != period.start:
        raise InputError(f"A change for all business at once starts with a period, such as on {period.start}.")
    return {"period": period}


def _as_applied(change: Change | Recalibration, start: dict[str, Any]) -> Recalibration:
    given = change.model_dump(include={"factor", "trend", "where"}, exclude_none=True)
    rounded = {key: round(given[key], _DECIMALS) for key in ("factor", "trend") if key in given}
    return Recalibration.model_validate(given | rounded | start)


def _refuse_a_second_record(
    changes: list[Recalibration], entry: Entry, settings: ModelConfig, *, is_as_asked: bool
) -> None:
    """Refuses changes that would correct an error twice, as when a rerun asks again for changes already made."""
    since = [each for each in settings.recalibrations if each.start > entry.period.start]
    unseen = [each for each in since if not any(is_same(each, known) for known in entry.recalibrations)]
    others = [each for each in unseen if not any(is_same(each, change) for change in changes)]
    if is_as_asked and others:
        raise InputError(
            f"A change from {others[0].start} is already on record, and this run does not allow for it, so its "
            "changes would correct the same error twice. Run the period again, or give the factor that you applied."
        )
    for change in changes:
        other = next((each for each in settings.recalibrations if is_same(each, change)), change)
        if abs(other.factor - change.factor) > 10**-_DECIMALS:
            raise InputError(
                f"A factor of {other.factor:g} is already on record from {other.start}, in the configuration or on "
                "another run. Correct that one, or give another day."
            )


def typed_factor(given: object) -> float | None:
    """Reads a factor from a form, where an empty field may come as empty text, and a decimal with a comma."""
    text = "" if given is None else str(given).strip()
    try:
        return float(text.replace(",", ".")) if text else None
    except ValueError:
        raise InputError("The factor is not a number. Write 1.05 for a rise of 5%.") from None


def _check_factor(factor: float) -> None:
    least, most = _PLAUSIBLE_FACTORS
    if not least <= factor <= most:
        raise InputError(f"A factor of {factor:g} is not between {least} and {most}. Write 1.05 for a rise of 5%.")


def in_words(text: str) -> str:
    """The stripped text, or "" if it has no letter or digit, such as a lone dash or an invisible space."""
    return text.strip() if any(character.isalnum() for character in text) else ""


def _sign_off(*, by: str, reason: str, at: datetime | None, **others: Any) -> SignOff:
    values = {"by": in_words(by), "reason": in_words(reason), "at": (at or datetime.now(UTC)).astimezone(UTC)}
    if others.get("factor") is not None:
        _check_factor(others["factor"])
    return validate(SignOff, values | others, origin="The sign-off")


def _run_to_sign(past: ModelRecord, typed_period: str, run_id: str | None) -> Entry:
    period = Period.parse(typed_period)
    matching = [entry for entry in past.entries if entry.period == period and run_id in (None, entry.run_id)]
    if not matching:
        which = f"run {run_id}" if run_id else "run"
        raise InputError(f"The history has no {which} of {past.name} for {period}. `drift history` lists the runs.")
    latest = matching[-1]
    counts = next((entry for entry in reversed(matching) if entry.counts), latest)
    if latest.verdict != counts.verdict and not latest.reference_overridden:
        raise InputError(
            f"{period} has two runs to sign off: the latest ({latest.run_id}, {latest.verdict}), and the one that "
            f"counts ({counts.run_id}, {counts.verdict}). Give the id of the run you mean."
        )
    return counts


def _checked(signed: SignOff, entry: Entry, past: ModelRecord) -> SignOff:
    advice = past.advice[entry.run_id]
    # An OK may be overridden to OK, to close an earlier refit or to decline a change asked for the combined price.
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
