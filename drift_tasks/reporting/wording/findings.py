"""One sentence for each thing that the rule can find."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import grounds, shapes, terms


def describe(finding: Finding, result: Result) -> str:
    """States what was measured, so it serves both a reason for the verdict and a line of the watch list."""
    size, since = finding.size or 0.0, finding.since
    notes = [f"pooled from {since}"] * (finding.periods > 1) + ([] if finding.p is None else [fmt.p_is(finding.p)])
    p = f" ({', '.join(notes)})" if notes else ""
    baseline, ae, gini = terms.against(result, finding.against), terms.tested_ae(result), terms.tested_gini(result)
    match finding.kind:
        case Kind.GINI_DROP:
            return f"Allowing for the mix of business, the {gini} is {fmt.fixed(-size)} lower than in {baseline}{p}."
        case Kind.BANDS_MOVED:
            moved = f"the {terms.band(result)}s’ A/Es have moved by about {fmt.percent(size)} since {baseline}"
            return f"Apart from any change of level, {moved}{p}."
        case Kind.SEGMENT:
            history = "is new" if finding.is_new else "has moved that way"
            return f"{_segment_error(finding, result)}, and {history} since {baseline}{p}."
        case Kind.POCKET:
            error, gap = terms.against_expected(1 + size), terms.tested(result).gap(finding.excess or 0)
            off = f"Business that has {shapes.subject(finding)} is {error} after rebalancing ({gap})"
            return f"{off}, and has moved that way since {baseline}{p}."
        case Kind.SLOPE:
            moved = f"Since {baseline}, {shapes.direction(finding)} have come to run above expected"
            return f"{moved}: a typical mispricing of {fmt.percent(abs(size))}{p}."
        case Kind.INTERACTION | Kind.SPREAD:
            moved = f"Since {baseline}, {shapes.subject(finding)} has come to give"
            return f"{moved} a typical mispricing of {fmt.percent(abs(size))}{p}."
        case Kind.REFIT_PAYS:
            interval = f"95% interval {fmt.percent(finding.low or 0)} to {fmt.percent(finding.high or 0)}"
            gain = f"a typical mispricing of {fmt.percent(size)} ({interval})"
            return f"A plain refit of the monitored factors would remove {gain}."
        case Kind.NOT_APPLIED:
            factor = f"The factor of {fmt.fixed(1 + size)} is on record"
            return f"{factor}, but has not reached the predictions. Check that it was deployed."
        case Kind.LOCAL_MISFIT:
            return f"Rebalancing would still leave a typical mispricing of {fmt.percent(size)}{p}."
        case Kind.GROSS_MISFIT:
            limit = f"{fmt.setting(result.thresholds.gross_error)} or more is gross, however old"
            return f"Rebalancing would still leave a typical mispricing of {fmt.percent(size)}{p}; {limit}."
        case Kind.LEVEL:
            return f"The {terms.tested(result).rate} is {terms.against_expected(1 + size)}{p}."
        case Kind.SEASON:
            return (
                f"The {terms.tested(result).rate} is {terms.against_expected(1 + size)}. That looks seasonal: "
                "earlier years were off the same way at this time of year."
            )
        case Kind.GINI_TREND:
            slide = f"has slid by {fmt.fixed(-size)} over recent periods, from about {since}"
            return f"The mix-adjusted {gini} {slide}{p}: a local creep, which one factor cannot mend."
        case Kind.SHAPE_TREND:
            creep = f"have crept apart by about {fmt.percent(abs(size))} over recent periods, from about {since}"
            return f"The {terms.band(result)}s’ A/Es {creep}{p}: a local creep, which one factor cannot mend."
        case Kind.LEVEL_TREND:
            creep = f"{'up' if size > 0 else 'down'} by {fmt.percent(abs(size))} over recent periods"
            return f"The {ae} has crept {creep}, from about {since}{p}: a global creep, shared by all risks."
        case Kind.OPEN_REFIT:
            return f"The REFIT of {since} has had no new version or override, and a rolling reference cannot clear it."
        case Kind.FEATURE_SHIFT:
            return _feature_shift(finding, result)
        case Kind.REPORTING_SPEED:
            speed, bias = ("faster", "high") if size > 0 else ("more slowly", "low")
            return f"Claims are being reported {speed} than before, so the adjusted A/E may be too {bias}."
        case Kind.FEW_CLAIMS:
            return f"A few claims carry this result. {grounds.largest_losses(result)}"
        case Kind.REPEATED_RECALIBRATION:
            return (
                f"Each recalibration since {since} has {'raised' if size > 0 else 'lowered'} the predictions, by "
                f"{fmt.percent(abs(size))} in all. The model may be missing a trend."
            )


def headline(finding: Finding, result: Result) -> str:
    """What stands beside the verdict that this finding gave."""
    size, rate = finding.size or 0.0, terms.tested(result).rate
    match finding.kind:
        case Kind.LEVEL:
            return f"The {rate} is {terms.against_expected(1 + size)}."
        case Kind.LEVEL_TREND:
            return f"The {rate} has been creeping {'above' if size > 0 else 'below'} expected."
        case Kind.SEGMENT:
            where = terms.segment(finding.feature, finding.segment) + (", a new segment," if finding.is_new else "")
            # The size is that of the tested outcome, and the relativity that of the predicted one.
            return f"The relativity for {where} is too {'low' if (size > 0) != result.complement else 'high'}."
        case Kind.POCKET:
            where = shapes.subject(finding)
            return f"The relativity for {where} is too {'low' if (size > 0) != result.complement else 'high'}."
        case Kind.SLOPE | Kind.INTERACTION:
            return f"{fmt.capital(shapes.subject(finding))} no longer fits."
        case Kind.SPREAD:
            return "Many of the model’s relativities have each drifted a little."
        case Kind.REFIT_PAYS:
            return f"A refit would remove a typical mispricing of {fmt.percent(size)}."
        case Kind.OPEN_REFIT:
            return f"The refit called for in {finding.since} is still outstanding."
        case Kind.GINI_DROP:
            return "The model ranks risks less well than it did."
        case Kind.GINI_TREND:
            return "The model’s ranking of risks has been slowly decaying."
        case Kind.BANDS_MOVED:
            return "The model’s relativities no longer fit."
        case Kind.SHAPE_TREND:
            return "The model’s relativities have been slowly drifting."
        case Kind.GROSS_MISFIT:
            return "The model’s relativities are grossly wrong."
        case _:
            return describe(finding, result)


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
