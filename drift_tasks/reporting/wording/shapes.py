"""Where a finding lies, in a tariff's terms."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import names, terms

_SEARCHES = {
    "bands": "test of the {band}s",
    "segment": "segment",
    "slope": "slope",
    "pocket": "pocket",
    "interaction": "interaction",
    "spread": "test for drift that is spread thinly",
}


def subject(finding: Finding, result: Result) -> str:
    """Such as: driver_age under 30 with power over 75."""
    named = names.of(result)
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


def ends(finding: Finding) -> tuple[str, str]:
    """Of a slope or a tilt: the values that have come to run above expected, and those that run below."""
    both = ("high", "low") if finding.form == "line" else ("the highest and lowest", "middling")
    return both if (finding.change or finding.size or 0) > 0 else (both[1], both[0])


def searched(result: Result) -> str | None:
    pooled = result.pooled
    if not pooled or not pooled.searched:
        return None
    counts = []
    for shape, tests in pooled.searched.items():
        noun, _, rest = _SEARCHES.get(shape, shape).format(band=terms.band(result)).partition(" ")
        if tests:
            counts.append(f"{fmt.plural(tests, noun)} {rest}".strip())
    onsets = f", each from {pooled.onsets} possible onsets" if pooled.onsets > 1 else ""
    crossed, features = [names.of(result).feature(name) for name in pooled.crossed], len(result.features)
    pairs = None
    if len(crossed) < features:
        pairs = f"Pairs were searched among {len(crossed)} of the {features:,} features: {fmt.listed(crossed, 16)}."
    elif features > 1:
        pairs = "Every pair of features was searched."
    search = f"The search made these tests: {fmt.listed(counts, len(counts))}{onsets}."
    return fmt.sentences(search, pairs, "The p of a finding allows for the other tests of its kind.")
