"""Whether the recorded changes have worked, and what became of the loadings."""

from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.effects import Effect, Outcome
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import names, terms
from drift_tasks.reporting.wording.names import Names
from drift_tasks.sources.window import RecordedFactor

OUTCOMES: dict[Outcome, str] = {
    "too_low": "has left prices too low",
    "too_high": "has left prices too high",
    "worked": "has worked",
    "too_early": "cannot be judged yet",
}
_MOST_TOLD = 2  # on page one; the pack's table has them all


def lines(result: Result) -> list[str]:
    """Each loading and the latest whole-book factor, those that failed first."""
    whole_book = [each for each in result.effects if not each.where][-1:]
    told = [*(each for each in result.effects[::-1] if each.where), *(each for each in whole_book if each.since)]
    told.sort(key=lambda each: list(OUTCOMES).index(each.outcome))
    said = [in_words(each, names.of(result)) for each in told[:_MOST_TOLD]]
    rest = [each.outcome for each in told[_MOST_TOLD:]]
    counts = [
        f"{rest.count(outcome)} {_counted(outcome, rest.count(outcome))}" for outcome in OUTCOMES if outcome in rest
    ]
    if said and (scope := _scope(told, result)):
        said[-1] += f" {scope}"
    others = [f"Of the other recorded changes, {fmt.listed(counts, len(counts))}."] if rest else []
    return [*_not_in_force(result.windows["monitor"].recalibrations, names.of(result)), *said, *others]


def method(result: Result) -> str:
    is_assumed = any(change.assumed for change in result.windows["monitor"].recalibrations)
    return fmt.sentences(
        "Before is the A/E of the terms that do not carry a change, from the last period before its start.",
        "The forecast is what that would have been with the change. Since is the A/E of the terms that do carry it.",
        "The rows have no written dates, so all those from its start count as since, on-levelled."
        if is_assumed
        else None,
    )


def in_words(effect: Effect, named: Names) -> str:
    verdict = f"{subject(effect, named)} {OUTCOMES[effect.outcome]}"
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


def _not_in_force(changes: list[RecordedFactor], named: Names) -> list[str]:
    def fault(change: RecordedFactor) -> str:
        if change.reach == "not_yet":
            return "is not in these figures yet, so do not apply a second one for them."
        if change.has_rows:
            return (
                "does not show in the predictions, so they are judged as they stand. Check that it reached production."
            )
        return "matches no row. Check its where."

    return [
        f"{subject(change, named)} {fault(change)}" for change in changes if change.where and not change.is_in_force
    ]


def on_record(change: Recalibration, named: Names) -> str:
    trend = f", with a trend of {fmt.percent(change.trend, signed=True)} a year" if change.trend else ""
    return f"{subject(change, named)} is recorded{trend}."


def subject(change: Effect | RecordedFactor | Recalibration, named: Names) -> str:
    what = f"loading of {fmt.name(named.part(change.where), 160)} by" if change.where else "factor of ×"
    return f"The {what} {fmt.fixed(change.factor)} from {fmt.day(change.start)}"


def _counted(outcome: Outcome, count: int) -> str:
    return OUTCOMES[outcome] if count == 1 else OUTCOMES[outcome].replace("has ", "have ")


def _scope(told: list[Effect], result: Result) -> str | None:
    """Why a change that has worked can stand beside one that has not, or beside a call for another."""
    outcomes = {each.outcome for each in told}
    if "worked" not in outcomes:
        return None
    if outcomes & {"too_low", "too_high"}:
        return "Each change is judged on its own part of the book, so one can work while another is off."
    if result.changes:
        return "That is on all the terms that have carried it so far. The changes now asked for are for new business."
    return None
