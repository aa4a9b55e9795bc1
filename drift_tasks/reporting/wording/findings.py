"""One sentence for each thing that the rule can find, and for each thing that can stop it."""

from math import floor

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Blocker, Finding
from drift_tasks.reporting.wording import basis, terms
from drift_tasks.reporting.wording import formats as fmt


def describe(finding: Finding, result: Result) -> str:
    """States what was measured, so it serves both a reason for the verdict and a line of the watch list."""
    size, since = finding.size or 0.0, finding.since
    p = "" if finding.p is None else f" ({fmt.p_is(finding.p)})"
    baseline, ae, gini = terms.window(result, finding.against), terms.tested_ae(result), terms.tested_gini(result)
    match finding.kind:
        case "gini_drop":
            return f"Allowing for the mix of business, the {gini} is {fmt.fixed(-size)} lower than in {baseline}{p}."
        case "bands_moved":
            moved = f"the {terms.band(result)}s’ A/Es have moved by about {fmt.percent(size)} since {baseline}"
            return f"Apart from any change of level, {moved}{p}."
        case "segment":
            history = "is new" if finding.is_new else "has moved that way"
            return f"{_segment_error(finding, result)}, and {history} since {baseline}{p}."
        case "local_misfit":
            return f"Rebalancing would still leave a typical mispricing of {fmt.percent(size)}{p}."
        case "gross_misfit":
            limit = f"{fmt.setting(result.thresholds.gross_error)} or more is gross, however old"
            return f"Rebalancing would still leave a typical mispricing of {fmt.percent(size)}{p}; {limit}."
        case "level":
            return f"The {terms.tested(result).rate} is {terms.against_expected(1 + size)}{p}."
        case "season":
            return (
                f"The {terms.tested(result).rate} is {terms.against_expected(1 + size)}. That looks seasonal: "
                f"{since} was off the same way, and the last twelve months balance."
            )
        case "gini_trend":
            slide = f"has slid by {fmt.fixed(-size)} over recent periods, from about {since}"
            return f"The mix-adjusted {gini} {slide}{p}: a local creep, which one factor cannot mend."
        case "shape_trend":
            creep = f"have crept apart by about {fmt.percent(abs(size))} over recent periods, from about {since}"
            return f"The {terms.band(result)}s’ A/Es {creep}{p}: a local creep, which one factor cannot mend."
        case "level_trend":
            creep = f"{'up' if size > 0 else 'down'} by {fmt.percent(abs(size))} over recent periods"
            return f"The {ae} has crept {creep}, from about {since}{p}: a global creep, shared by all risks."
        case "open_refit":
            return f"The REFIT of {since} has had no new version or override, and a rolling reference cannot clear it."
        case "feature_shift":
            return _feature_shift(finding, result)
        case "reporting_speed":
            speed, bias = ("faster", "high") if size > 0 else ("more slowly", "low")
            return f"Claims are being reported {speed} than before, so the adjusted A/E may be too {bias}."
        case "few_claims":
            return f"A few claims carry this result. {basis.largest_losses(result)}"
        case "repeated_recalibration":
            return (
                f"Each recalibration since {since} has {'raised' if size > 0 else 'lowered'} the predictions, by "
                f"{fmt.percent(abs(size))} in all. The model may be missing a trend."
            )


def watched(finding: Finding, result: Result) -> str:
    """Adds why a tested finding did not escalate."""
    reason = None
    if finding.p is not None and not finding.escalates:
        doubt = "Not strong enough to escalate." if finding.p < result.thresholds.alpha else "Not conclusive."
        reason = doubt if finding.material else "Too small to act on."
    return fmt.sentences(describe(finding, result), reason)


def weakness(finding: Finding, result: Result) -> str:
    reference = terms.window(result, "reference")
    if finding.kind == "segment":
        return f"{_segment_error(finding, result)}, and was off the same way in {reference}."
    return f"{describe(finding, result)} There was local misfit in {reference} too."


def blocked(blocker: Blocker, result: Result) -> str:
    where = terms.window(result, blocker.window)
    where += " (the reference)" if blocker.window == "reference" and result.windows["reference"].period else ""
    value, limit = blocker.value or 0.0, blocker.limit or 0.0
    match blocker.cause:
        case "not_after_reference":
            reference = terms.window(result, "reference")
            return (
                f"The period {where} does not come after its reference, {reference}, so it cannot show drift from it."
            )
        case "unlabelled":
            return f"There is no known outcome for {where}."
        case "immature":
            share = f"{floor(100 * value)}%"  # rounded down, so that it never reads as the limit itself
            return f"Only about {share} of claims for {where} are reported so far; the tests need {fmt.setting(limit)}."
        case "short_history":
            return f"The claims history is too short to show how many late claims are still to come for {where}."
        case "uncertain_pattern":
            error = f"has a relative standard error of {fmt.percent(value)}"
            return f"The share of claims reported for {where} {error}; the tests need {fmt.setting(limit)} or less."
        case "flat_predictions":
            before = f"{fmt.percent(limit)} in {terms.window(result, 'reference')}"
            return f"In {where}, {fmt.percent(value)} of the book has one and the same prediction, against {before}."
        case "thin":
            have = f"{fmt.capital(where)} had {fmt.count(value)} {terms.counted(result)}"
            return f"{have}; the tests need at least {fmt.count(limit)}."
        case "implausible":
            limits = result.thresholds
            return (
                f"The {terms.tested_ae(result)} in {where} is {fmt.fixed(value)}, outside the plausible range of "
                f"{limits.min_ae:g} to {limits.max_ae:g}."
            )


def mend(blocker: Blocker) -> str:
    """What the model owner should do about a blocker."""
    if blocker.possible_disaster:
        return "Check the data today. If they are right, the book is badly mispriced: tell the Model Committee."
    match blocker.cause:
        case "not_after_reference":
            return "Choose a period that comes after the reference."
        case "unlabelled":
            return "Load the outcomes, or wait for them, and run again."
        case "immature" | "short_history" | "uncertain_pattern":
            wait = f"run again on or after {fmt.day(blocker.look_again)}" if blocker.look_again else "run again later"
            return f"Wait for more claims to be reported, and {wait}."
        case "flat_predictions":
            return "Check that the scoring ran, and did not fall back on a default. Then run again."
        case "thin":
            return "Use longer periods, which hold more outcomes, and run again."
        case "implausible":
            return "Check that the outcomes are complete, and the exposure and predictions in the right units."


def _segment_error(finding: Finding, result: Result) -> str:
    error = terms.against_expected(1 + (finding.size or 0))
    gap = terms.tested(result).gap(finding.excess or 0)
    segment = terms.segment(finding.feature, finding.segment, in_prose=True)
    return f"{fmt.capital(segment)} is {error} after rebalancing ({gap})"


def _feature_shift(finding: Finding, result: Result) -> str:
    psi = f"PSI {fmt.fixed(finding.size or 0, 2)}"
    if finding.feature is None:
        return f"The spread of the predictions has shifted substantially ({psi})."
    drift, feature = result.features[finding.feature], fmt.name(finding.feature, 40)
    if drift.missingness:
        change = f"{fmt.percent(drift.missing_reference)} to {fmt.percent(drift.missing_monitor)}"
        return f"Missing values of {feature} have gone from {change} ({psi}). Check its data feed."
    return f"The mix of {feature} has shifted substantially ({psi})."
