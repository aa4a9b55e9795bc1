"""Drift that is more than one segment, in a tariff's terms."""

from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms

_NAME_LENGTH = 40


def subject(finding: Finding) -> str:
    """Such as: driver_age under 30 with power over 75."""
    one, other = (fmt.name(name or "", _NAME_LENGTH) for name in (finding.feature, finding.other_feature))
    match finding.kind:
        case Kind.SEGMENT:
            return terms.segment(finding.feature, finding.segment)
        case Kind.POCKET:
            sides = (fmt.name(side or "", _NAME_LENGTH) for side in (finding.segment, finding.other_segment))
            return " with ".join(f"{name} {side}" for name, side in zip((one, other), sides, strict=True))
        case Kind.SLOPE:
            return f"the {'slope' if finding.form == 'line' else 'curve'} of {one}"
        case Kind.INTERACTION:
            return f"the interaction of {one} and {other}"
        case Kind.SPREAD:
            return "a little drift in many factors"
        case _:
            return "the relativities as a whole"


def direction(finding: Finding) -> str:
    """Of a slope: where outcomes now run above expected."""
    rises = (finding.size or 0) > 0
    where = (
        ("high values" if rises else "low values")
        if finding.form == "line"
        else "both ends"
        if rises
        else "middle values"
    )
    return f"{where} of {fmt.name(finding.feature or '', _NAME_LENGTH)}"
