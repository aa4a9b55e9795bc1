"""Earlier verdicts, sign-offs, open actions and trends."""

from collections.abc import Sequence
from itertools import pairwise

from drift_tasks.assessment.result import Result
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.periods import Span
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms


def who_signed(sign_off: SignOff) -> str:
    done = {"accept": "Accepted", "override": "Overridden", "reject": "Rejected"}[sign_off.decision]
    instead = f" to {terms.VERDICT_NAMES[sign_off.verdict]}" if sign_off.verdict else ""
    factor = f" × {fmt.fixed(sign_off.factor)}" if sign_off.factor else ""
    due = f", due by {fmt.day(sign_off.due)}" if sign_off.due else ""
    return f"{done}{instead}{factor} by {fmt.name(sign_off.by)} on {fmt.day(sign_off.at)}{due}."


def signed(sign_off: SignOff | None) -> str:
    """Who signed off, what and when, followed by their reason in full. Empty if nobody has."""
    if not sign_off:
        return ""
    return who_signed(sign_off) + (f" Reason: {quoted(sign_off.reason)}" if sign_off.reason.strip() else "")


def quoted(reason: str) -> str:
    return f"“{fmt.name(reason, len(reason) + len('(blank)'))}”"


def outcome(review: Review) -> str:
    """What the pipeline found for a period, and what a person then decided."""
    gave = f"{review.period} gave {terms.VERDICT_NAMES[review.verdict or 'NO_VERDICT']}."
    return fmt.sentences(gave, signed(review.sign_off))


def pooled(result: Result) -> str | None:
    """Which periods the verdict was drawn from, unless that is simply the run's own."""
    found = result.pooled
    if not found or not found.periods or (len(found.periods) == 1 and not found.left_out):
        return None
    span = " to ".join(dict.fromkeys([found.periods[0], found.periods[-1]]))
    used = f"The verdict pools {terms.periods(result, len(found.periods))}, {span}, "
    used += f"with {fmt.count(found.claims)} {terms.counted(result)}."
    left_out = (
        f"Left out, since they failed the data checks or are no longer held: {fmt.listed(found.left_out, 4)}."
        if found.left_out
        else None
    )
    return fmt.sentences(used, left_out)


def too_young(result: Result) -> str | None:
    """Why the page is about an earlier period than the run's own."""
    young, judged = result.run.too_young, result.windows["monitor"].period
    if not (young and judged):
        return None
    waiting = judged.last.shifted(1).through(young.period)
    periods = f"{waiting[0]} to {young.period} are" if len(waiting) > 1 else f"{young.period} is"
    return (
        f"{periods} too young to judge: about {fmt.percent(young.reported_share)} of the "
        f"{terms.given(result).total} of {young.period} can be seen so far. "
        f"So this report is on {judged}, the latest period to have matured."
    )


def periods_read(result: Result) -> list[str]:
    """Notes on earlier periods that the warehouse has corrected or purged, or that never had a run of their own."""
    read, said = result.read, []
    if read.corrected:
        said.append(
            f"The warehouse has changed {_spans(read.corrected)} since the last run, which this one has read again."
        )
    if read.purged:
        said.append(
            f"The warehouse no longer holds {_spans(read.purged)} in full, "
            "so the verdict uses the totals that were sealed at the time."
        )
    if read.never_run and read.is_first_run:
        said.append(
            f"No earlier run is on record, so this one has read {_spans(read.never_run)} too, "
            "and starts with no earlier decision or open action."
        )
    elif read.never_run:
        said.append(f"This run has also read {_spans(read.never_run)}, for which there was no run.")
    return said


def _spans(spans: Sequence[Span]) -> str:
    is_unbroken = all(earlier.end == later.start for earlier, later in pairwise(spans))
    return f"{spans[0].first} to {spans[-1].last}" if is_unbroken and len(spans) > 2 else fmt.listed(spans, 4)


def unjudged(past: Review, result: Result) -> str | None:
    """The label of a period that was not judged because it is the reference or comes before it. Otherwise None."""
    if not past.verdict:
        return "Reference"
    first = result.windows["reference"].period
    is_early = first and past.period and not result.run.rolling_reference and past.period.start < first.start
    return "Before reference" if past.verdict == "NO_VERDICT" and past.figures and is_early else None


def decided(review: Review) -> str:
    own, in_force = terms.VERDICT_NAMES[review.verdict or "NO_VERDICT"], terms.VERDICT_NAMES[review.in_force]
    return f"{in_force}, overridden from {own}" if review.is_overridden else own


def trend(result: Result) -> str:
    if result.blockers:
        return "Trends were not tested in this run."
    if result.trend.alarm is None:
        return "There is not yet enough history to test for a trend."
    return f"{alarm}." if (alarm := trend_alarm(result)) else "No trend alarm: nothing clear and material has built up."


def trend_alarm(result: Result) -> str | None:
    creeps = [creep for creep in result.trend.creeps if creep.finding.escalates]
    told = {creep.scope: f"{creep.scope} creep from about {creep.finding.since}" for creep in reversed(creeps)}
    return f"Trend alarm: {fmt.listed(sorted(told.values()))}" if told else None
