"""What a model's recorded runs amount to: its series, its open actions, and the memory of a later run."""

from collections.abc import Iterable
from datetime import date, datetime

from drift_tasks.config.spec import Mode, Recalibration
from drift_tasks.decision.memory import EarlierVerdict, Memory, PastPeriod, PeriodFigures, SignOff, Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span

_GRAVITY = ("OK", "RECALIBRATE", "REFIT")


class Entry(Frozen):
    """One finished run, as the history holds it."""

    run_id: str
    model: str
    version: str
    period: Period
    reference: Span
    reference_overridden: bool = False
    mode: Mode = "routine"
    as_at: date
    extracted_at: datetime
    verdict: Verdict
    factor: float | None = None
    trend_alarm: bool | None = None
    digest: str
    folder: str
    superseded_by: str | None = None
    figures: PeriodFigures | None = None
    reference_figures: PeriodFigures | None = None
    recalibrations: list[Recalibration]
    sign_off: SignOff | None = None  # the latest, on this run or another with the same result

    @property
    def in_force(self) -> Verdict:
        return self.as_earlier().in_force

    @property
    def refit_overridden(self) -> bool:
        return self.verdict == "REFIT" and self.in_force in ("OK", "RECALIBRATE")

    @property
    def only_charted(self) -> bool:
        """A backfill ran it for its figures, although it does not come after its reference."""
        return self.period.start < self.reference.end

    def as_earlier(self) -> EarlierVerdict:
        return EarlierVerdict(
            period=self.period,
            version=self.version,
            verdict=self.verdict,
            factor=self.factor if "RECALIBRATE" in (self.verdict, self.sign_off and self.sign_off.verdict) else None,
            sign_off=self.sign_off,
        )


def counting(entries: list[Entry], period: Period, version: str) -> list[Entry]:
    """The run that counts for each earlier period of that version and length, NO_VERDICT too, oldest first."""
    own = [entry for entry in _before(entries, period) if entry.version == version]
    counts = {entry.period: entry for entry in (*own, *_deciding(own))}
    return [counts[when] for when in sorted(counts)]


def memory(entries: list[Entry], period: Period, version: str, recalibrations: list[Recalibration]) -> Memory:
    """`entries` are one model's runs in the order they were made, here and below."""
    earlier = _before(entries, period)
    own = [entry for entry in earlier if entry.version == version]
    past = {
        entry.period: PastPeriod(period=entry.period, verdict=entry.verdict, figures=entry.figures) for entry in own
    }
    for served, entry in reference_only(own).items():
        if served.months == period.months:
            past[served] = PastPeriod(period=served, figures=entry.reference_figures)
    last = latest(entry for entry in earlier if not entry.only_charted)
    accepted = _accepted(entries, period, version)
    return Memory(
        accepted=accepted,
        accepted_level=max(
            (e.period for e in _deciding(own) if (e.verdict, e.in_force) == ("RECALIBRATE", "OK")), default=None
        ),
        past=[past[when] for when in sorted(past)],
        last=last and last.as_earlier(),
        open_actions=[entry.as_earlier() for entry in open_actions(own, recalibrations)],
    )


def anchor(entries: list[Entry], period: Period, version: str) -> Period | None:
    """The version's accepted window: where a REFIT was last overridden, or else its first reference."""
    judged = [entry for entry in _before(entries, period) if entry.version == version and entry.verdict != "NO_VERDICT"]
    if accepted := _accepted(entries, period, version):
        return accepted
    first = min((entry for entry in judged if not entry.reference_overridden), key=lambda e: e.period, default=None)
    return first.reference.last if first else None


def latest(entries: Iterable[Entry]) -> Entry | None:
    return max(entries, key=lambda entry: (entry.period.end, entry.extracted_at), default=None)


def reference_only(entries: list[Entry]) -> dict[Period, Entry]:
    """One version's windows that served as a reference and were never judged, each with a run that measured it."""
    judged = {entry.period for entry in entries if not entry.only_charted}
    return {
        entry.reference.last: entry
        for entry in sorted(entries, key=lambda entry: entry.period)
        if entry.verdict != "NO_VERDICT"
        and entry.reference_figures
        and not entry.reference_overridden
        and entry.reference.last not in judged
    }


def open_actions(entries: list[Entry], recalibrations: list[Recalibration]) -> list[Entry]:
    """Of one version and length of period: the oldest open REFIT, and a RECALIBRATE that is still to be applied."""
    deciding = _deciding(entries)
    refit = None
    for entry in deciding:
        if entry.refit_overridden:
            refit = None
        elif entry.in_force == "REFIT":
            refit = refit or entry
    actions = [refit] if refit else []
    if deciding and (last := deciding[-1]).in_force == "RECALIBRATE":
        applied = any(change.period.start > last.period.start for change in recalibrations)
        actions += [] if applied else [last]
    return actions


def open_now(entries: list[Entry]) -> list[Entry]:
    """The open actions of the version that ran the latest period, over every length of period."""
    newest = latest(entries)
    own = [entry for entry in entries if newest and entry.version == newest.version]
    return [
        action
        for months in sorted({entry.period.months for entry in own})
        for action in open_actions([entry for entry in own if entry.period.months == months], own[-1].recalibrations)
    ]


def _accepted(entries: list[Entry], period: Period, version: str) -> Period | None:
    """The latest earlier period whose REFIT was overridden."""
    own = [entry for entry in _before(entries, period) if entry.version == version]
    return max((entry.period for entry in _deciding(own) if entry.refit_overridden), default=None)


def _before(entries: list[Entry], period: Period) -> list[Entry]:
    return [entry for entry in entries if entry.period.months == period.months and entry.period < period]


def _deciding(entries: list[Entry]) -> list[Entry]:
    """The run that counts in each period, oldest period first: the latest with a verdict, unless it gives way."""
    deciding: dict[Period, Entry] = {}
    for entry in entries:
        if entry.in_force != "NO_VERDICT" and not (
            entry.period in deciding and _gives_way(entry, deciding[entry.period])
        ):
            deciding[entry.period] = entry
    return [deciding[when] for when in sorted(deciding)]


def _gives_way(rerun: Entry, held: Entry) -> bool:
    """Trying another reference can raise a call for action, but only a person's override can then lower one."""
    tried_another = rerun.reference_overridden and rerun.reference != held.reference
    no_graver = _GRAVITY.index(rerun.in_force) <= _GRAVITY.index(held.in_force)
    return tried_another and no_graver and not rerun.refit_overridden
