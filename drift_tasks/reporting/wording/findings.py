"""Which of the rule's findings to tell, since one fault usually trips several tests, and a sentence for each."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import ECHOES, Finding, Kind
from drift_tasks.decision.remedy import BriefItem
from drift_tasks.decision.watch import likely_causes
from drift_tasks.reporting.wording import assumptions, level, terms
from drift_tasks.reporting.wording import formats as fmt


def describe(finding: Finding, result: Result, *, with_p: bool = True) -> str:
    """A sentence on what was measured and over which periods. It serves as a verdict's reason or a watch list line."""
    size, since, rate = finding.size or 0.0, finding.since, terms.tested(result).rate
    p = f" ({fmt.p_is(finding.p)})" if with_p and finding.p is not None else ""
    baseline, ae, gini = terms.against(result, finding.against), terms.tested_ae(result), terms.tested_gini(result)
    when, about = terms.when(result, since, finding.periods), f"about {fmt.percent(abs(size))}"
    drift, bands = f"a drift of {about} since {baseline}{p}", f"the {terms.band(result)}s"
    one, other = map(terms.names(result).feature, (finding.feature, finding.other_feature))
    above, below = _ends(finding)
    match finding.kind:
        case Kind.GINI_DROP:
            fall = f"{fmt.fixed(-size)} lower than that of {baseline} would be on today’s mix of business"
            return f"{when}, the {gini}, which measures how well risks are ranked, was {fall}{p}."
        case Kind.BANDS_MOVED if finding.form == "line":
            tilt = f"the model under-predicted the {rate} of {above} risks, and over-predicted that of {below} ones"
            return f"{when}, {tilt}: {drift}."
        case Kind.BANDS_MOVED:
            return f"{when}, {bands} stood {about} from where they were in {baseline}, {terms.REBALANCED}{p}."
        case Kind.SEGMENT | Kind.POCKET:
            history = f"It is new since {baseline}" if finding.is_new else f"That is worse than in {baseline}"
            return f"{when}, {_local_error(finding, result)}. {history}{p}."
        case Kind.SLOPE:
            tilt = f"the {rate} rose against the model at {above} values of {one}, and fell at {below} ones"
            return f"{when}, {tilt}: {drift}."
        case Kind.INTERACTION:
            return f"{when}, the effect of {one} depended on {other} in a way that the model misses: {drift}."
        case Kind.SPREAD:
            return f"{when}, small errors in many factors added up to {drift}."
        case Kind.REFIT_PAYS:
            interval = fmt.percent_span(finding.low or 0, finding.high or 0, signed=False)
            gain = f"a typical {terms.error(result)} of {fmt.percent(size)} (95% interval {interval})"
            return f"{when}, a plain refit of the monitored factors would have removed {gain}."
        case Kind.NOT_APPLIED:
            factor = f"The factor of {fmt.fixed(1 + size)} is on record"
            return f"{factor}, but has not reached the predictions. Check that it was deployed."
        case Kind.LOCAL_MISFIT:
            return f"{when}, {bands} were {about} off, {terms.REBALANCED}{p}."
        case Kind.GROSS_MISFIT:
            limit = f"{fmt.setting(result.thresholds.gross_error)} or more is gross, however old"
            return f"{when}, {bands} were {about} off, {terms.REBALANCED}{p}; {limit}."
        case Kind.LEVEL:
            seasons = level.allowing_for_seasons(finding, result)
            return f"{when}, the {rate} ran {terms.against_expected(1 + size)}{seasons}{p}."
        case Kind.SEASON:
            seasonal = "That looks seasonal: earlier years were off the same way at this time of year."
            return f"{when}, the {rate} ran {terms.against_expected(1 + size)}. {seasonal}"
        case Kind.GINI_TREND:
            return f"The mix-adjusted {gini} has slid by {fmt.fixed(-size)} over recent periods, from about {since}{p}."
        case Kind.SHAPE_TREND:
            return f"The A/Es of {bands} have crept apart by {about}, from about {since}{p}."
        case Kind.LEVEL_TREND:
            way = "up" if size > 0 else "down"
            return f"The {ae} has crept {way} by {fmt.percent(abs(size))}, from about {since}{p}."
        case Kind.OPEN_REFIT:
            return f"The REFIT of {since} has had no new version or override, and a rolling reference cannot clear it."
        case Kind.FEATURE_SHIFT:
            return _feature_shift(finding, result, with_psi=with_p)
        case Kind.REPORTING_SPEED:
            speed, bias = ("faster", "high") if size > 0 else ("more slowly", "low")
            return f"Claims are being reported {speed} than before, so the adjusted A/E may be too {bias}."
        case Kind.FEW_CLAIMS:
            return f"A few claims carry this result. {assumptions.largest_losses(result)}"
        case Kind.REPEATED_RECALIBRATION:
            return (
                f"Each recalibration since {since} has {'raised' if size > 0 else 'lowered'} the predictions, by "
                f"{fmt.percent(abs(size))} in all. The model may be missing a trend."
            )


def headline(finding: Finding, result: Result) -> str:
    """The headline that is shown beside the verdict when this finding decided it."""
    size, rate = finding.size or 0.0, terms.tested(result).rate
    match finding.kind:
        case Kind.LEVEL:
            if trending := level.trend_headline(result):
                return trending
            error, seasons = terms.against_expected(1 + size), level.allowing_for_seasons(finding, result)
            if finding.periods > 1:
                return f"The {rate} has run {error} over {terms.periods(result, finding.periods)}{seasons}."
            return f"The {rate} is {error}{seasons}."
        case Kind.SEGMENT | Kind.POCKET:
            where = subject(finding, result) + (", a new segment" if finding.is_new else "")
            return f"The model {'under' if size > 0 else 'over'}-predicts the {rate} of {where}."
        case Kind.SLOPE:
            feature = terms.names(result).feature(finding.feature)
            return f"The model now under-predicts the {rate} at {_ends(finding)[0]} values of {feature}."
        case Kind.INTERACTION:
            return f"The model misses {subject(finding, result)}."
        case Kind.SPREAD:
            return "Many of the model’s relativities have each drifted a little."
        case Kind.REFIT_PAYS:
            return f"A refit would remove a typical {terms.error(result)} of {fmt.percent(size)}."
        case Kind.GINI_DROP:
            return "The model ranks risks less well than it did."
        case Kind.BANDS_MOVED if finding.form == "line":
            too = "much" if (finding.change or 0) < 0 else "little"
            return f"The model makes too {too} of the difference between high and low risks."
        case Kind.BANDS_MOVED:
            return "The model’s relativities no longer fit."
        case Kind.GROSS_MISFIT:
            return "The model’s relativities are grossly wrong."
        case _:
            return describe(finding, result)


def weakness(finding: Finding, result: Result) -> str:
    """Describes an error that is not new, so it leaves out the comparison with earlier periods."""
    if finding.kind == Kind.SEGMENT:
        return f"{terms.when(result)}, {_local_error(finding, result)}."
    return describe(finding, result)


def _local_error(finding: Finding, result: Result) -> str:
    outcome, where = terms.tested(result), subject(finding, result)
    error = f"{terms.against_expected(1 + (finding.size or 0))} ({outcome.gap(finding.excess or 0)})"
    return f"the {outcome.rate} of {where} ran {error}, {terms.REBALANCED}"


def _feature_shift(finding: Finding, result: Result, *, with_psi: bool) -> str:
    psi = f" (PSI {fmt.fixed(finding.size or 0, 2)})" if with_psi else ""
    if finding.feature is None:
        return f"The spread of the predictions has shifted substantially{psi}."
    drift, feature = result.features[finding.feature], terms.names(result).feature(finding.feature)
    if drift.missingness:
        change = f"{fmt.percent(drift.missing_reference)} to {fmt.percent(drift.missing_monitor)}"
        return f"Missing values of {feature} have gone from {change}{psi}. Check its data feed."
    return f"The mix of {feature} has shifted substantially{psi}."


def subject(finding: Finding, result: Result) -> str:
    """Names what the finding is about, such as: driver_age under 30 with power over 75."""
    named = terms.names(result)
    one, other = named.feature(finding.feature), named.feature(finding.other_feature)
    match finding.kind:
        case Kind.SEGMENT:
            return named.segment(finding.feature, finding.segment)
        case Kind.POCKET:
            first = f"{one} {named.bin(finding.feature, finding.segment)}"
            return f"{first} with {other} {named.bin(finding.other_feature, finding.other_segment)}"
        case Kind.SLOPE:
            return f"the {'slope' if finding.form == 'line' else 'curve'} of {one}"
        case Kind.INTERACTION:
            return f"the interaction of {one} and {other}"
        case Kind.SPREAD:
            return "a little drift in many factors"
        case Kind.BANDS_MOVED if finding.form == "line":
            return f"too {'steep' if (finding.change or 0) < 0 else 'flat'} a spread between high and low risks"
        case Kind.GINI_DROP:
            return "the ranking of risks"
        case Kind.LEVEL | Kind.SEASON:
            return "the overall level"
        case _:
            return "the relativities as a whole"


def _ends(finding: Finding) -> tuple[str, str]:
    """For a slope or a curve, names the values that now run above expected, and then those that run below."""
    both = ("high", "low") if finding.form == "line" else ("the highest and lowest", "middling")
    return both if (finding.change or finding.size or 0) > 0 else (both[1], both[0])


def causes(result: Result) -> list[BriefItem]:
    return likely_causes(result, result.brief)


def lead(result: Result) -> Finding | None:
    """The finding that the headline reports: the first likely cause, or else the first reason for the verdict."""
    found = [item.finding for item in causes(result) if item.finding]
    if found and (result.step != "1" or found[0].feature):
        return found[0]
    return next(iter(told(result.reasons, result)), None)


def told(found: list[Finding], result: Result) -> list[Finding]:
    """The findings to report, likely causes first.

    Faint side effects of a cause (`ECHOES`) are dropped, as is the second segment of a two-segment feature.
    """
    named = [
        item.finding.subject if item.finding else (Kind.SEGMENT, item.feature, item.cell and item.cell.label)
        for item in causes(result)
    ]
    kept: list[Finding] = []
    for each in sorted(found, key=lambda each: each.subject not in named):
        is_echo = bool(named) and each.kind in ECHOES and each.subject not in named
        is_one_of_two = each.kind == Kind.SEGMENT and len(result.segments.get(each.feature or "", ())) == 2
        if not (is_echo or (is_one_of_two and any(other.feature == each.feature for other in kept))):
            kept.append(each)
    return kept or found[:1]


def item_subject(item: BriefItem, result: Result) -> str:
    if item.finding:
        return subject(item.finding, result)
    if not item.cell:
        return f"relativities that are too {'steep' if (item.tilt or 0) < 0 else 'flat'}"
    if item.feature is None:
        return f"predictions {item.cell.label}"
    return terms.names(result).segment(item.feature, item.cell.label)


def role(item: BriefItem) -> str:
    text = "Possible cause" if item.finding and not item.finding.escalates else "Likely cause"
    return f"{text} (new)" if item.cell and item.cell.is_new and item.feature is not None else text


def likely_cause(result: Result) -> str | None:
    named = [item_subject(item, result) for item in causes(result)]
    return f"The likely {'cause is' if len(named) == 1 else 'causes are'} {fmt.listed(named, 2)}." if named else None
