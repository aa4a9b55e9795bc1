"""What a reader is asked to do, given this run and the actions that earlier ones left open."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import EarlierVerdict
from drift_tasks.reporting.wording import blockers, reasons, remedy, watch
from drift_tasks.reporting.wording import formats as fmt


def action(result: Result) -> str:
    refit, recalibration = result.open_action("REFIT"), result.open_action("RECALIBRATE")
    refit_due = f"The refit first called for in {refit.period} is still due." if refit else None
    if result.blockers:
        still_open = f"{fmt.capital(_factor_of(recalibration))} is still to be applied." if recalibration else None
        return fmt.sentences(blockers.action(result.blockers), refit_due, still_open)
    replaces = f"This factor replaces {_factor_of(recalibration)}: do not apply both." if recalibration else None
    if result.verdict == "REFIT":
        ask = "Approve a refit: a change of level alone would not mend the model."
        if refit:
            ask = f"Refit the model, as first called for in {refit.period}, or override that."
        return fmt.sentences(ask, _interim(result), replaces)
    if result.verdict == "RECALIBRATE":
        cautions = may_be_a_season(result), remedy.beyond_the_cap(result)
        return fmt.sentences(remedy.correction(result), replaces, *cautions, refit_due)
    return _after_an_ok(result, refit, recalibration)


def governance(result: Result) -> str:
    if result.blockers:
        route = "Escalated like a REFIT" if result.escalate else "The model owner mends the data or waits for it"
        return f"{route}. This is not a clean bill of health."
    if result.verdict == "REFIT":
        return "The Model Committee decides."
    if result.open_action("REFIT"):
        factor = "The factor goes through existing change governance." if result.verdict == "RECALIBRATE" else None
        return fmt.sentences(factor, "The refit stays open until a new version, or the Model Committee, closes it.")
    if result.verdict == "RECALIBRATE":
        return "Existing change governance; no committee referral."
    return "No referral from this run."


def may_be_a_season(result: Result) -> str | None:
    """For a level that has been off for under a year, where nothing has yet shown the seasons."""
    found, span = reasons.lead(result), result.windows["monitor"].period
    if result.verdict != "RECALIBRATE" or not (found and span) or result.model.seasonal_factors:
        return None
    first = found.since or span.first
    if max(span.months, found.periods * first.months) >= 12:
        return None
    reference = result.windows["reference"].period
    seen = {past.period for past in result.trend.periods if past.figures} | set(reference.periods if reference else ())
    seasons = {each.number % first.per_year for each in seen if each.months == first.months and each < first}
    if len(seasons) == first.per_year:
        return None
    return "This may be a season, since a whole year has not been seen: rule that out first."


def review_is_due(result: Result) -> bool:
    return bool(result.triggers.too_old or result.triggers.shifted_important_features)


def _after_an_ok(result: Result, refit: EarlierVerdict | None, recalibration: EarlierVerdict | None) -> str:
    """An OK withdraws the pipeline's own call for a factor. It closes neither a person's, nor a refit."""
    monitor, due, withdrawn = result.windows["monitor"], [], None
    if refit:
        due.append(f"Refit the model, as first called for in {refit.period}. This period adds no new reason.")
    if recalibration and recalibration.verdict == "OK":
        due.append(f"Apply {_factor_of(recalibration)}, which was decided by an override.")
    elif recalibration:
        withdrawn = f"This withdraws {_factor_of(recalibration)}: the evidence no longer supports it."
    if monitor.unapplied:
        due.append("Find out why the recorded factor is not in the predictions.")
    if remedy.is_pending(result):
        due.append("Let the recorded factor take effect, and add no other.")
    return fmt.sentences(
        *(due or ["Leave the model as it is."]),
        withdrawn,
        "The model owner should review the watch list." if watch.lines(result) else None,
        "A retraining trigger calls for a review." if review_is_due(result) else None,
    )


def _interim(result: Result) -> str | None:
    """A refit takes months, and the level need not wait for it."""
    if not result.recalibration:
        return None
    if reasons.level_is_off(result):
        return f"Until the refit is live, multiply {remedy.multiplied(result)} by {remedy.factor(result)}."
    return f"The overall level needs no action, so the interim factor of {remedy.factor(result)} is optional."


def _factor_of(call: EarlierVerdict) -> str:
    factor = (call.sign_off and call.sign_off.factor) or call.factor
    return f"the recalibration{f' (× {fmt.fixed(factor)})' if factor else ''} first called for in {call.period}"
