"""Works out from a model's recorded runs which actions are open, and what a later run must know of earlier ones.

`entries` are one model's runs in the order they were made, as `Record.entries` gives them. A run's "advice" is its
verdict with any sign-off, and the refit or rate changes that are still open after it. A run "counts" unless it was
replaced by a rerun or set aside (see precedence.py).
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import reduce
from itertools import takewhile

from upath import UPath

from drift_tasks.config.project import ModelConfig
from drift_tasks.config.spec import Mode, Recalibration
from drift_tasks.decision.advice import Action, Advice, Reason, SetAside, advise
from drift_tasks.decision.review import MOST_PERIODS_SHOWN, PeriodFigures, Review, SignOff
from drift_tasks.decision.timeline import Timeline
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import MONTHS_IN, Period, Span
from drift_tasks.record.entry import Checks, Entry, is_same
from drift_tasks.record.precedence import weakness


class HistoryRow(Frozen):
    """A run as people read it, or a period that served only as a reference."""

    model: str
    version: str
    period: Period
    figures: PeriodFigures | None
    verdict: Verdict | None = None  # the pipeline's verdict, before any override; None for a reference
    in_force: Verdict | None = None
    reference: Span | None = None
    mode: Mode | None = None
    as_at: date | None = None
    factor: float | None = None
    trend_alarm: bool | None = None
    sign_off: SignOff | None = None
    open_action: bool = False  # this run was the first to call for an action that is still open
    action: Action | None = None  # that action as it now stands
    superseded: bool = False
    set_aside: Reason | None = None
    lapsed: SignOff | None = None
    run_id: str | None = None
    folder: str | None = None


def counting(entries: list[Entry], period: Period, version: str) -> list[Entry]:
    """The run that counts for each of the version's periods before `period`, oldest first, including any NO_VERDICT.

    An unsigned run of an unusual length is left out, unless `period` has that length too.
    """
    own = (entry for entry in entries if entry.counts and entry.version == version and entry.period.end <= period.start)
    alike = (entry for entry in own if entry.period.months == period.months or not entry.is_trial_length)
    return sorted(alike, key=lambda entry: (entry.period.end, entry.extracted_at))


def by_judged_period(own: list[Entry], before: Period) -> dict[Period, Entry]:
    """The last of these runs to judge each period `before` that one, oldest first.

    A long-tailed model's run judges an earlier period than its own, and several runs may judge the same one.
    """
    latest = {entry.judged: entry for entry in own if entry.judged.end <= before.start}
    return {period: latest[period] for period in sorted(latest, key=lambda period: period.end)}


def last_before(entries: list[Entry], period: Period) -> Entry | None:
    """The latest run before the period, of any version, that did more than chart its figures."""
    return current([entry for entry in entries if entry.period.end <= period.start and not entry.only_charted])


def decided_before(
    entries: list[Entry], period: Period, version: str, checks: Checks, changed: Sequence[Span] = ()
) -> Timeline:
    """A timeline of the verdicts and advice before `period`. `changed` lists periods whose data have changed."""
    own = counting(entries, period, version)
    reviews = {entry.judged: entry.in_brief.model_copy(update={"period": entry.judged}) for entry in own}
    for served, entry in reference_only(own).items():
        if served.months == period.months:
            reviews[served] = Review(period=served, version=version, figures=entry.reference_figures)
    last = last_before(entries, period)
    advice = _advice_in_turn(own)[-1] if own else None
    # Every run stores these reviews, so only those that its charts show are kept, and the overrides that the rule
    # needs.
    in_order, recent = [reviews[each] for each in sorted(reviews)], sorted(reviews)[-MOST_PERIODS_SHOWN:]
    return Timeline(
        reviews=[review for review in in_order if review.is_overridden or review.period in recent],
        last=last and last.in_brief,
        advice=advice,
        refit_in_doubt=_is_in_doubt(advice, checks, own, entries, changed),
        weaker_checks=_is_weaker(checks, advice, own),
    )


def advice_today(entries: list[Entry], recorded: Mapping[str, list[Recalibration]]) -> dict[str, Advice]:
    """Each run's advice as it stands today, by run id. `recorded` may hold a change that no run has seen yet."""
    counted, now = for_the_model(entries), current(entries)
    found: dict[str, Advice] = {}
    for version in dict.fromkeys(entry.version for entry in counted):
        own = [entry for entry in counted if entry.version == version]
        in_turn, successor = _advice_in_turn(own), _successor(own[-1], counted, now)
        latest = in_turn[-1].with_recorded([change.start for change in recorded.get(version, [])])
        closed = [action for advice in (*in_turn, latest) for action in advice.closed]
        if successor:
            closed += [action.close("new_version", successor.in_brief) for action in latest.actions]
        found |= {entry.run_id: advice.after(closed) for entry, advice in zip(own, in_turn, strict=True)}
    return found | {entry.run_id: _not_counted(entry, entries, found) for entry in entries if entry.run_id not in found}


def override_in_doubt(entries: list[Entry], period: Period, version: str, corrected: Sequence[Span]) -> Entry | None:
    """The latest override before that period whose data have been corrected since its period was last run.

    `corrected` are the periods that the run in progress has found to be corrected.
    """
    own = counting(entries, period, version)
    advice = _advice_in_turn(own)[-1] if own else None
    in_effect = [*advice.decisions, *advice.actions, advice.review] if advice else []
    sign_offs = [each.sign_off for each in in_effect if each.is_overridden]
    runs = [entry for entry in entries if entry.version == version and not entry.reference_overridden]
    for entry in reversed(own):
        # Skips a run too undeveloped to judge its own period: a rerun would judge claims the committee never saw.
        if entry.sign_off in sign_offs and not entry.matured:
            reruns = (each for each in runs if each.period == entry.period and each.set_aside != "not_sent")
            last_run = max(each.extracted_at for each in reruns)
            since = [span for each in runs if each.extracted_at > last_run for span in each.corrected]
            if any(span.start < entry.period.end for span in (*since, *corrected)):
                return entry
    return None


def recorded_changes(
    entries: list[Entry], version: str, configured: list[Recalibration] | None = None
) -> list[Recalibration]:
    """A version's rate changes, `configured` or recorded. By default, its newest run's configuration is used."""
    own = [entry for entry in entries if entry.version == version]
    newest = max((entry for entry in own if entry.counts), key=lambda entry: entry.extracted_at, default=None)
    known = newest.recalibrations if newest else []
    if configured is None:
        # That run's list includes recorded changes. They are dropped, since one may have been corrected or withdrawn.
        ever_recorded = [change for entry in own for live in entry.went_live for change in live.changes]
        configured = [change for change in known if change not in ever_recorded]
    elif newest:
        # The configuration may still list an earlier version's changes. The run left them out, so they are not new.
        began = min(entry.reference.start for entry in own if entry.counts)
        earlier_runs = takewhile(lambda entry: entry.version != version, entries)
        old = [change for entry in earlier_runs for change in entry.recalibrations]
        configured = [each for each in configured if each in known or (each.start >= began and each not in old)]
    return reduce(_merged, (entry.live_changes for entry in own), configured)


def with_recorded(settings: ModelConfig, entries: list[Entry]) -> ModelConfig:
    """The settings for a new run, as if the recorded changes were written in them."""
    # With a version column, all versions' changes are included. The run drops any from before the version in force.
    names_versions = bool(settings.columns and settings.columns.version)
    own = (entry.live_changes for entry in entries if names_versions or entry.version == settings.version)
    return settings.model_copy(update={"recalibrations": reduce(_merged, own, settings.recalibrations)})


def all_actions(entries: list[Entry], advice: dict[str, Advice]) -> list[Action]:
    """Every action that has been called for, each in its state after the last period that called for it."""
    found = {}
    for entry in for_the_model(entries):
        own = advice[entry.run_id]
        for action in filter(own.is_own, (*own.closed, *own.actions)):
            found[action.is_refit, action.interim, action.version, action.period] = action
    return list(found.values())


def for_the_model(entries: list[Entry]) -> list[Entry]:
    """Lists the runs that were neither superseded nor set aside, in order of period.

    An unsigned run of another length, such as one month of a quarterly model, is only a trial and is left out.
    """
    counted = (entry for entry in entries if entry.counts and not entry.is_trial_length)
    return sorted(counted, key=lambda entry: (entry.period.end, entry.extracted_at))


def current(entries: list[Entry]) -> Entry | None:
    """The run that counts for the latest period. Its version is taken to be the model's current version."""
    return next(reversed(for_the_model(entries)), None)


def reference_only(entries: list[Entry]) -> dict[Period, Entry]:
    """One version's periods that served as a reference and were never judged, each with the first run to measure it.

    The first run is used because a later one may have on-levelled the period, making a healthy one look overpriced.
    """
    counted = sorted((entry for entry in entries if entry.counts), key=lambda entry: entry.period, reverse=True)
    judged = {entry.period for entry in counted if not entry.only_charted}
    return {
        entry.reference: entry
        for entry in counted
        if isinstance(entry.reference, Period)
        and entry.reference not in judged
        and entry.verdict != "NO_VERDICT"
        and entry.reference_figures
        and not entry.reference_overridden
    }


def is_other_length(entries: list[Entry], period: Period, settings: ModelConfig) -> bool:
    """Whether the period's length differs from the schedule's or, if no frequency is set, from all earlier runs'."""
    if period.months == MONTHS_IN[settings.schedule.frequency]:
        return False
    if any(entry.period == period and not entry.other_length for entry in entries):
        return False  # a rerun from before the frequency was changed
    lengths = {entry.period.months for entry in for_the_model(entries)}
    return "frequency" in settings.schedule.model_fields_set or bool(lengths and period.months not in lengths)


def history_rows(entries: list[Entry], advice: dict[str, Advice], output: UPath) -> list[HistoryRow]:
    """The rows in order of period. A period's last row is the one that counts."""
    now = current(entries)
    first_called = {(each.version, each.period): each for each in reversed(advice[now.run_id].actions if now else [])}
    rows = []
    for version in dict.fromkeys(entry.version for entry in entries):
        own = [entry for entry in entries if entry.version == version]
        served = reference_only(own)
        for entry in own:
            aside, action = _set_aside(entry, own), first_called.get((version, entry.period)) if entry.counts else None
            shared = ("model", "version", "period", "figures", "verdict", "in_force", "reference", "mode", "as_at")
            rows.append(
                HistoryRow(
                    **{name: getattr(entry, name) for name in (*shared, "trend_alarm", "sign_off", "lapsed", "run_id")},
                    factor=entry.in_brief.factor,
                    open_action=action is not None,
                    action=action,
                    superseded=entry.superseded_by is not None or (entry.only_charted and entry.period in served),
                    set_aside=aside and aside.reason,
                    folder=str(output / entry.folder),
                )
            )
        rows += [
            HistoryRow(model=entry.model, version=version, period=period, figures=entry.reference_figures)
            for period, entry in served.items()
        ]
    return sorted(rows, key=lambda row: (row.period, not row.superseded, not row.set_aside))


def _merged(configured: Sequence[Recalibration], recorded: Iterable[Recalibration]) -> list[Recalibration]:
    """The configured changes and then the recorded ones. A change that is in both counts once, as configured."""
    added = [change for change in recorded if not any(is_same(change, other) for other in configured)]
    return [*configured, *added]


def _set_aside(entry: Entry, entries: list[Entry]) -> SetAside | None:
    """Why this run does not count or is only a trial, and which run counts instead. None for an ordinary run."""
    if entry.counts:
        return SetAside(reason="trial_length") if entry.is_trial_length else None
    same_period = (each for each in entries if (each.version, each.period) == (entry.version, entry.period))
    instead = next((each.in_brief for each in same_period if each.counts), None)
    return SetAside(reason=entry.set_aside or "superseded", instead=instead)


def _advice_in_turn(own: list[Entry]) -> list[Advice]:
    """The advice after each of a version's runs, with today's sign-offs."""
    in_turn: list[Advice] = []
    for entry in own:
        before = in_turn[-1] if in_turn else None
        review = entry.review.model_copy(update={"weaker_checks": _is_weaker(entry.checks, before, own)})
        in_turn.append(before.then(review) if before else advise(review))
    return in_turn


def _successor(last: Entry, counted: list[Entry], now: Entry | None) -> Entry | None:
    """The first run of the version that took over after a version's `last` run. None for the current version."""
    if now is None or now.version == last.version:
        return None
    later = (entry for entry in counted if entry.version != last.version and entry.period.end >= last.period.end)
    return min(later, key=lambda entry: entry.period, default=now)


def _is_weaker(checks: Checks, before: Advice | None, own: Sequence[Entry]) -> bool:
    """Whether these checks are weaker than those of the run that last called for the open changes."""
    if not (before and (call := before.recalibration)):
        return False
    return any(weakness(checks, entry.checks) for entry in own if entry.period == call.last_called)


def _is_in_doubt(
    advice: Advice | None, checks: Checks, own: Sequence[Entry], entries: Sequence[Entry], changed: Sequence[Span]
) -> bool:
    """Whether the data behind an open REFIT verdict have changed since the last run that gave that verdict."""
    if not (advice and (refit := advice.refit) and refit.verdict == "REFIT"):
        return False
    call = next(entry for entry in own if entry.period == refit.last_called)
    later_runs = (entry for entry in entries if entry.counts and entry.extracted_at > call.extracted_at)
    since = [span for entry in later_runs for span in entry.changed]
    if any(change.where for change in entries[-1].recalibrations):
        # On-levelling for a recorded loading removes a real misfit from the A/E, just as corrected data would. The
        # two cannot be told apart, so the call for a refit is not withdrawn automatically.
        return False
    return not weakness(checks, call.checks) and any(span.start < call.period.end for span in (*since, *changed))


def _not_counted(entry: Entry, entries: list[Entry], counted: dict[str, Advice]) -> Advice:
    """The advice of a run that does not count.

    If its replacement has the same result, they share their advice, so that an identical rerun rewrites no report.
    """
    same = (other for other in entries if other.run_id in counted and other.period == entry.period)
    twin = next((other for other in same if other.digest == entry.digest and not entry.set_aside), None)
    return counted[twin.run_id] if twin else Advice(review=entry.review, set_aside=_set_aside(entry, entries))
