"""What a reader is asked to do, given this run and the actions that earlier ones left open."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import EarlierVerdict
from drift_tasks.periods import Span
from drift_tasks.reporting.wording import blockers, reasons, remedy, terms, watch
from drift_tasks.reporting.wording import formats as fmt


def action(result: Result) -> str:
    refit, recalibration = result.open_action("REFIT"), result.open_action("RECALIBRATE")
    refit_due = f"The refit first called for in {refit.period} is still due." if refit else None
    if result.blockers:
        still_open = f"{fmt.capital(_factor_of(recalibration))} is still to be applied." if recalibration else None
        return fmt.sentences(blockers.action(result), refit_due, still_open)
    replaces = f"This factor replaces {_factor_of(recalibration)}: do not apply both." if recalibration else None
    if recalibration and not result.factor_to_apply:
        replaces = f"The refit takes the place of {_factor_of(recalibration)}."
    if result.verdict == "REFIT":
        ask = "Approve a refit: a change of level alone would not mend the model."
        if refit:
            ask = f"Refit the model, as first called for in {refit.period}, or override that."
        return fmt.sentences(ask, _interim(result), replaces)
    if result.verdict == "RECALIBRATE":
        ask = f"multiply {remedy.multiplied(result)} by {remedy.factor(result)}."
        if may_be_a_season(result):
            ask = f"First check whether this is seasonal, as a full year has not been seen. If not, {ask}"
        return fmt.sentences(fmt.capital(ask), replaces, remedy.beyond_the_cap(result), refit_due)
    return _after_an_ok(result, refit, recalibration)


def in_brief(result: Result) -> str:
    """The action, as a clause for the minutes."""
    if result.blockers:
        return blockers.duty(result)
    tasks, earlier = [], result.open_action("RECALIBRATE")
    if result.verdict == "REFIT" or result.open_action("REFIT"):
        tasks.append("refit the model")
    if result.factor_to_apply:
        when = "meanwhile " if tasks else ""
        unless = ", unless the error is seasonal" if may_be_a_season(result) else ""
        tasks.append(f"{when}multiply {remedy.multiplied(result)} by {remedy.factor(result)}{unless}")
    elif result.verdict == "OK":
        if earlier and earlier.verdict == "OK":
            tasks.append(f"apply {_factor_of(earlier)}")
        if result.windows["monitor"].unapplied or remedy.is_pending(result):
            tasks.append("see that the recorded factor takes effect")
    return f"the action is to {fmt.listed(tasks or ['leave the model as it is'])}"


def governance(result: Result) -> str:
    if result.blockers:
        escalated = "Escalated to the Model Committee now, in case the data are right"
        route = escalated if result.escalate else fmt.capital(blockers.duty(result))
        return f"{route}. This is not a clean bill of health."
    if result.verdict == "REFIT":
        return "The Model Committee decides."
    if result.open_action("REFIT"):
        factor = "The factor goes through existing change governance." if result.verdict == "RECALIBRATE" else None
        return fmt.sentences(factor, "The refit stays open until a new version, or the Model Committee, closes it.")
    if result.verdict == "RECALIBRATE":
        return "Existing change governance; no committee referral."
    return "No referral from this run."


def may_be_a_season(result: Result) -> bool:
    """For a level that has been off for under a year, where nothing has yet shown the seasons."""
    found, span = reasons.lead(result), result.windows["monitor"].period
    if result.verdict != "RECALIBRATE" or not (found and span) or result.model.seasonal_factors:
        return False
    first = found.since or span.first
    months = max(span.months, found.periods * first.months)
    if months >= 12 or _was_sound_in_that_season(result, first, months, found.size or 0):
        return False
    reference = result.windows["reference"].period
    seen = {past.period for past in result.trend.periods if past.figures} | set(reference.periods if reference else ())
    seasons = {each.number % first.per_year for each in seen if each.months == first.months and each < first}
    return len(seasons) < first.per_year


def _was_sound_in_that_season(result: Result, first: Span, months: int, error: float) -> bool:
    """Whether the reference is the same months of an earlier year, and had little or none of this error."""
    reference, level = result.windows["reference"].period, result.facts["reference"].level
    if not (terms.has_reference(result) and reference and level):
        return False
    is_same_season = (reference.start.month, reference.months) == (first.start.month, months)
    error_then = level.ratio - 1 if error > 0 else 1 - level.ratio
    return is_same_season and error_then < min(result.thresholds.level_error, abs(error) / 2)


def review_is_due(result: Result) -> bool:
    return bool(result.triggers.too_old or result.triggers.shifted_important_features)


def _after_an_ok(result: Result, refit: EarlierVerdict | None, recalibration: EarlierVerdict | None) -> str:
    """An OK withdraws the pipeline's own call for a factor. It closes neither a person's, nor a refit."""
    monitor, due, withdrawn = result.windows["monitor"], [], None
    if refit:
        due.append(f"Refit the model, as first called for in {refit.period}. This period adds no new reason.")
    if recalibration and recalibration.verdict == "OK":
        due.append(
            f"Apply {_factor_of(recalibration)}, which an override decided, or withdraw it by accepting this OK."
        )
    elif recalibration:
        state = "is not known to have been applied" if monitor.unapplied else "was never recorded as applied"
        withdrawn = f"{fmt.capital(_factor_of(recalibration))} {state}, and on this evidence should not be."
        withdrawn += " This withdraws it, unless this run’s checks were looser."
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
    if result.factor_to_apply:
        return f"Until the refit is live, multiply {remedy.multiplied(result)} by {remedy.factor(result)}."
    return "The overall level needs no action, so add no interim factor." if result.recalibration else None


def _factor_of(call: EarlierVerdict) -> str:
    factor = (call.sign_off and call.sign_off.factor) or call.factor
    return f"the recalibration{f' (× {fmt.fixed(factor)})' if factor else ''} first called for in {call.period}"
