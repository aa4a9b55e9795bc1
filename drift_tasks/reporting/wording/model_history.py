"""What has been done to the model: its versions, its reference, its recorded changes, and whether they worked."""

from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.effects import Effect, Outcome
from drift_tasks.decision.evidence import Role
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms
from drift_tasks.reporting.wording.terms import Names
from drift_tasks.sources.window import RecordedFactor
from drift_tasks.stats.binning import MISSING

_FULLY_EARNED = 0.995

OUTCOMES: dict[Outcome, str] = {
    "too_low": "has left prices too low",
    "too_high": "has left prices too high",
    "worked": "has worked",
    "too_early": "cannot be judged yet",
}


def lines(result: Result) -> list[str]:
    """Notes on versions, the reference and recorded changes, latest change first. A fully earned change is left out."""
    changes = (_reach(result, change) for change in result.windows["monitor"].recalibrations[::-1])
    return [line for line in (_versions(result), _reference(result), *changes) if line]


def _versions(result: Result) -> str | None:
    if all(len(window.versions) < 2 for window in result.windows.values()):
        return None
    shares = f"{fmt.capital(terms.window(result, 'monitor'))} was scored by {_shares(result, 'monitor')}"
    if not result.windows["monitor"].is_own_reference:
        shares += f"; {terms.window(result, 'reference')} by {_shares(result, 'reference')}"
    return f"Only version {_version(result.model.version)} is judged. {shares}."


def _reference(result: Result) -> str | None:
    window, version = result.windows["reference"], _version(result.model.version)
    too_little = window.stands_in_for and f"{fmt.name(window.stands_in_for)} holds too little of version {version}"
    if window.is_own_reference:
        cause = too_little or f"Version {version} has no earlier reference"
        return f"{fmt.capital(cause)}, so its level is judged, but no change in its ranking or its segments."
    if too_little:
        return f"{fmt.capital(too_little)}, so its first period, {terms.label(result, 'reference')}, is the reference."
    return None


def _reach(result: Result, change: RecordedFactor) -> str | None:
    """Says how far a recorded rate change has earned through. `effects` reports those in force on part of the book."""
    if change.where and change.is_in_force:
        return None
    subject = _change(change, terms.names(result))
    subject += f" with a trend of {fmt.yearly(change.trend)}" if change.trend else ""
    scope = f"{'for terms written from' if change.written_from else 'from'} {fmt.day(change.start)}"
    if change.where and change.reach != "not_yet" and not change.has_rows:
        return f"{subject} is recorded {scope}, but matches no row. Check its where."
    if change.reach == "never":
        return (
            f"{subject} is recorded {scope}, but the predictions show no such step, so they are judged as they stand. "
            "Check that it reached production."
        )
    if change.reach == "not_yet":
        return f"{subject} is recorded {scope}. It is not in these figures, so do not apply a second one for them."
    if change.reach == "at_once":
        rescored = f"{subject} is recorded {scope}, but the whole book includes it already, so nothing is on-levelled."
        return rescored if change.written_from and change.earned else None
    if change.earned >= _FULLY_EARNED:
        return None
    if not change.earned:
        return f"{subject} {scope} came after this period. The figures are on-levelled as if it had been in force."
    share = f"{fmt.percent(change.earned)} of the {terms.given(result).exposure.lower()}"
    if change.assumed:
        evenly = "cases fall evenly" if result.model.traits.is_binary else "annual terms are written evenly"
        share = f"about {share}, if {evenly}"
    return f"{subject} {scope} has earned through to {share}. The rest is on-levelled to include it."


def _shares(result: Result, role: Role) -> str:
    named = [
        f"{'no named version' if name == MISSING else f'version {_version(name)}'} ({fmt.percent(share)})"
        for name, share in result.windows[role].versions.items()
    ]
    return fmt.listed(named)


def _version(name: str) -> str:
    return fmt.name(name, 30)


def effects(result: Result) -> list[str]:
    """Whether each loading and the latest whole-book factor has worked, those that failed first."""
    whole_book = [each for each in result.effects if not each.where][-1:]
    told = [*(each for each in result.effects[::-1] if each.where), *(each for each in whole_book if each.since)]
    told.sort(key=lambda each: list(OUTCOMES).index(each.outcome))
    said = [in_words(each, terms.names(result)) for each in told]
    return said and [fmt.sentences(said[0], _scope(told, result)), *said[1:]]


def effects_method(result: Result) -> str:
    is_assumed = any(change.assumed for change in result.windows["monitor"].recalibrations)
    undated = "The rows have no written dates, so all those from its start count as since, on-levelled."
    return fmt.sentences(
        "Before is the A/E of the terms that do not carry a change, from the last period before its start.",
        "The forecast is what that would have been with the change. Since is the A/E of the terms that do carry it.",
        undated if is_assumed else None,
    )


def in_words(effect: Effect, named: Names) -> str:
    verdict = f"{_change(effect, named)} from {fmt.day(effect.start)} {OUTCOMES[effect.outcome]}"
    if effect.since is None or effect.low is None or effect.high is None:
        return f"{verdict}, since too few claims carry it. The figures are on-levelled to include it."
    since = f"{fmt.fixed(effect.since, 2)} ({fmt.span(effect.low, effect.high, 2)}) on the terms that carry it"
    if effect.outcome in ("too_low", "too_high"):
        verdict += f" {'in that part of the book' if effect.where else 'for the book as a whole'}"
        since += f", or {terms.against_expected(effect.since)}"
    if effect.before is None or effect.forecast is None:
        return f"{verdict}: the A/E is {since}."
    before, forecast = fmt.fixed(effect.before, 2), fmt.fixed(effect.forecast, 2)
    return f"{verdict}: the A/E was {before}, and is {since}, against a forecast of {forecast}."


def on_record(change: Recalibration, named: Names) -> str:
    trend = f", with a trend of {fmt.yearly(change.trend)}" if change.trend else ""
    return f"{_change(change, named)} from {fmt.day(change.start)} is recorded{trend}."


def _change(change: Effect | RecordedFactor | Recalibration, named: Names) -> str:
    if change.factor == 1 and not change.where:
        return "The change"  # of the trend alone
    what = f"loading of {fmt.name(named.part(change.where), 160)} by" if change.where else "factor of ×"
    return f"The {what} {fmt.fixed(change.factor)}"


def _scope(told: list[Effect], result: Result) -> str | None:
    """Explains how one change can have worked while another has not, or while the run asks for a further change."""
    outcomes = {each.outcome for each in told}
    if "worked" not in outcomes:
        return None
    if outcomes & {"too_low", "too_high"}:
        return "Each change is judged on its own part of the book, so one can work while another is off."
    if result.changes:
        return "That is on all the terms that have carried it so far. The changes now asked for are for new business."
    return None
