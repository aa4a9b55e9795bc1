"""The factor that corrects a level, and the brief for a refit."""

from math import log

from drift_tasks.assessment.result import Result
from drift_tasks.decision.changes import Change
from drift_tasks.decision.fitted_level import PooledLevel
from drift_tasks.decision.remedy import BriefItem
from drift_tasks.reporting.wording import assumptions, gain, level, names, reasons, shapes, terms
from drift_tasks.reporting.wording import formats as fmt

_ROLES = {"cause": "Likely cause", "knock_on": "Knock-on", "band": "Band", "other": "Also off"}


def whole_book(result: Result) -> Change | None:
    """What is asked for, where that is one change for every risk."""
    return result.changes[0] if result.changes and result.factor_to_apply else None


def in_detail(change: Change, result: Result) -> str:
    """For whoever applies it."""
    intercept = fmt.fixed(log(change.factor), 4, signed=True)
    scale, yearly = "logit" if result.model.traits.is_binary else "log", fmt.fixed(1 + (change.trend or 0))
    return fmt.sentences(
        f"A factor of {fmt.fixed(change.factor)} is a change of {intercept} in the intercept, on the {scale} scale.",
        f"A term written y years later carries that factor times {yearly} to the power y." if change.trend else None,
    )


def rests_on(result: Result) -> str | None:
    """Why the factor is not simply this period's A/E."""
    found, fix = level.of(result), result.recalibration
    if not (found and fix):
        return None
    said, ratio = [], found.ratio / found.season
    projected = level.projection(result)
    if found.periods > 1 and not projected:
        said.append(f"It rests on the {terms.periods(result, found.periods)} from {found.since}.")
    if projected:
        said.append(projected)
    elif abs(found.factor - ratio) >= level.VISIBLE_GAP:
        ae = f"pooled {terms.tested_ae(result)}" if found.periods > 1 else terms.tested_ae(result)
        if abs(found.factor - 1) < abs(ratio - 1):
            said.append(f"It corrects less than the {ae} shows, since part of a striking reading seldom lasts.")
        else:
            said.append(f"It corrects more than the {ae} shows, since it gives the latest periods more weight.")
    if max(abs(found.season - 1), abs(found.latest_season - 1)) >= level.VISIBLE_GAP:
        said.append(_seasons(result, found))
    if is_pending(result):
        said.append("It comes on top of the recorded factor.")
    if fix.odds_factor:
        why = "It differs from the A/E because it multiplies odds, not probabilities"
        move = f"{'raises' if fix.factor > 1 else 'lowers'} the predicted {terms.given(result).noun}"
        said.append(f"{why}." if projected else f"{why}: it {move} by {fmt.percent(abs(fix.factor - 1))}.")
    if result.verdict == "REFIT":
        said.append("It corrects only the overall level: the segments’ errors are those left after it.")
    return fmt.sentences(*said) or None


def _seasons(result: Result, found: PooledLevel) -> str:
    is_latest = abs(found.latest_season - 1) >= abs(found.season - 1)
    season, when = (found.latest_season, "this period") if is_latest else (found.season, "the pooled periods")
    ae, usual = terms.tested_ae(result), f"{fmt.percent(abs(season - 1))} {'higher' if season > 1 else 'lower'}"
    return f"It allows for the seasons, which make the {ae} of {when} {usual} than that of a whole year."


def is_pending(result: Result) -> bool:
    """Whether a factor is recorded for a day that has not come."""
    return any(change.reach == "not_yet" for change in result.windows["monitor"].recalibrations)


def beyond_the_cap(result: Result) -> str | None:
    """A cap damps inflation, so the factor can be too small for a model of whole losses."""
    cap = result.model.large_losses
    if not cap or cap.predictions == "capped":
        return None
    return "The factor balances capped losses only: review the large-loss loading too."


def subject(item: BriefItem, result: Result) -> str:
    if item.finding:
        return shapes.subject(item.finding, result)
    if not item.cell:
        return f"relativities that are too {'steep' if (item.tilt or 0) < 0 else 'flat'}"
    if item.feature is None:
        return f"predictions {item.cell.label}"
    return names.of(result).segment(item.feature, item.cell.label)


def role(item: BriefItem) -> str:
    text = _ROLES[item.role] + ("" if item.explained_by is None else f" of {item.explained_by + 1}")
    if item.finding and not item.finding.escalates:
        text = "Possible cause"
    return f"{text} (new)" if item.cell and item.cell.is_new and item.feature is not None else text


def likely_cause(result: Result) -> str | None:
    named = [subject(item, result) for item in reasons.causes(result)]
    return f"The likely {'cause is' if len(named) == 1 else 'causes are'} {fmt.listed(named, 2)}." if named else None


def brief(result: Result) -> str:
    if cause := likely_cause(result):
        return cause
    if result.step == "2c":
        named = [names.of(result).segment(each.feature, each.label) for each in gain.clear_changes(result)]
        return fmt.sentences(
            "The call rests on how far off the model is, however long it has been so, and not on a recent move.",
            f"The changes that would gain most are to {fmt.listed(named[:3])}." if named else None,
        )
    if not result.brief:
        return "No band or segment stands out in this period. The fault may lie in a factor that is not monitored."
    return "These are off, but none has moved clearly enough to be named as the likely cause."


def rows(result: Result) -> str:
    """Introduces the brief's table."""
    knock_ons = any(item.role == "knock_on" for item in result.brief)
    return fmt.sentences(
        "A knock-on is off, or has moved, because of its cause, so correct the cause first." if knock_ons else None,
        "Rows overlap, so their excesses do not add up.",
        names.pools(item.cell.label for item in result.brief if item.cell),
    )


def rate_change(result: Result) -> str | None:
    change, outcome = result.rate_change, terms.tested(result)
    if not change:
        return None
    before, after = outcome.per_unit(change.reference), outcome.per_unit(change.monitor)
    adjusted = {"development": assumptions.is_developed(result), "season": result.model.seasonal_factors}
    # Only these two families have their exposure scaled, which carries the adjustment into the rate.
    allowed = [name for name, used in adjusted.items() if used and result.model.traits.per_year]
    rate = ("capped " if result.model.large_losses else "") + outcome.rate
    rate += f", allowing for {fmt.listed(allowed)}," if allowed else ""
    total, mix, shared, rest = (
        fmt.percent(part, signed=True) for part in (change.total, change.mix, change.level, change.rest)
    )
    return (
        f"The {rate} is {after}, against {before} in {terms.window(result, 'reference')} ({total}). "
        f"The model expected {mix} from the mix of business, a change of level shared by all risks gives {shared}, "
        f"and the rest, which includes any segment that has moved, gives {rest}. The three multiply to the total."
    )
