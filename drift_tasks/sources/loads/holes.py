"""Claims that are missing from a window on some days, or from the feed of one channel, region or other segment.

A "hole" is a run of days that has lost claims. A "shape" is the expected claims by day, and its "level" scales it to
the observed count. The `other` window is the reference when the monitor window is checked, and the reverse.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import first_day, month_of
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.sources.loads.gaps import (
    CONVINCING,
    MONTH,
    REAL_FALL,
    SHORTEST_MONTH,
    WEEK,
    Hole,
    as_faults,
    at_year_end,
    by_day,
    evidence,
    find_gaps,
    is_dated_by_month,
    is_dated_by_quarter,
    is_nearly_empty,
    levelled,
    shortfall,
    storm_weights,
    surplus_beside,
    weekday_factors,
)
from drift_tasks.sources.loads.load import SCREEN_ROWS, Load, Other, Segment, numbered_levels, with_delays
from drift_tasks.sources.loads.reports import missing_reports
from drift_tasks.stats.arrays import Flags, Floats, Integers, divide, screening_sample
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.policies import Policies

_FEWEST_TO_TIME = 10  # A segment needs this many claims for its speed of reporting to be judged.
# A likelihood ratio compares a partial load (`left` × the usual count) with a season or real fall (`against` × it).
_THIN = {"left": 0.3, "against": 0.6}  # a month under 43% of usual counts as thin
_THIN_AT_END = {"left": 0.4, "against": 0.85}  # under 60% for the last month, where a late load shows

_LONG_GAP = 1 / 3  # a gap with over this share of the expected claims is left out when the level is fitted
_HOLIDAY_WORKDAYS = 2  # A holiday may close an office for this many working days in a row, as at Easter.
_LEAST_IN_SEASON = 0.02  # under this share of the usual count in both windows is a failed join, not a season


def missing_claims(load: Load, other: Other, features: Sequence[str], *, predicts_counts: bool) -> list[LoadFault]:
    """The holes in the whole book or, if it has none, those of the segment that has lost the most."""
    if not load.count:
        return []
    if load.spans:
        holes = _holes(load, other, lambda hole: _others_were_reported(hole, load.all_reports))
        if faults := as_faults(holes or _lost_weekdays(load, other), load.claims.first, load.count):
            return faults
    rows = screening_sample(len(load.expected), SCREEN_ROWS)
    suspects = parallel_map(lambda name: list(_suspects(load, name, rows)), sorted(features), rows=len(load.expected))
    found = [_segment_faults(load, other, segment, predicts_counts) for each in suspects for segment in each]
    # Features overlap, so one lost feed can show in several.
    return max(found, key=lambda faults: sum(fault.size for fault in faults), default=[])


def _holes(load: Load, other: Other, is_explained: Callable[[Hole], bool]) -> list[Hole]:
    """The holes that neither `is_explained` nor a season in the `other` window accounts for."""
    holes = [hole for hole in find_holes(load.claims, load.shape) if not is_explained(hole)]
    if holes and (compared := other()) and compared.spans:
        return [hole for hole in holes if not _is_seasonal(hole, load.claims.first, compared)]
    return holes


def thin_months(load: Load, other: Other, *, predicts_counts: bool) -> list[LoadFault]:
    """Months with far fewer claims than both the window's other months and the `other`, earlier window.

    A claims table is tested only in its last month, since its report dates tell an earlier loss from a real fall.
    A single month without report dates is tested against the earlier window, and against a model of counts.
    """
    claims, has_reports = load.claims, load.claims.has_reports
    if not load.spans or (has_reports and is_dated_by_quarter(claims.first + claims.accident)):
        return []
    months, observed, due = _monthly_counts(load)
    is_one_month = not has_reports and SHORTEST_MONTH <= load.days <= MONTH
    if len(months) < 2 and not is_one_month:
        return []

    def is_thin(at: int, level: float) -> bool:
        shares = _THIN_AT_END if at == len(months) - 1 and not has_reports else _THIN
        return bool(evidence(observed[at], due[at] * level, **shares) >= CONVINCING)

    holes = []
    for at in range(len(months) - 1 if has_reports else 0, len(months)):
        level = np.median(np.delete(observed / due, at)) if len(months) > 1 else 1 if predicts_counts else np.inf
        if is_thin(at, level) and (compared := other()) and compared.spans:
            if compared.claims.first >= claims.first + load.days:
                return []  # this is the reference, whose claims have long been loaded
            level = min(level, _usual_level(compared, months[at]))
        elif len(months) == 1:
            return []  # without an earlier window, a low count may only be the model's error
        if is_thin(at, level) and level < np.inf:
            start, end = (first_day(months[at] + np.arange(2)) - claims.first).clip(0, load.days).tolist()
            holes.append(Hole(start, end, "outcomes_thinned", due[at] * level - observed[at]))
    return as_faults(holes, claims.first, load.count)


def _usual_level(other: Load, month: int) -> float:
    """The other window's A/E on claim counts: in the same calendar month if it has one, or else overall."""
    months, observed, due = _monthly_counts(other)
    same = months % 12 == month % 12
    chosen = same if same.any() else ~same
    return float(observed[chosen].sum() / due[chosen].sum()) if chosen.any() else np.inf


def _lost_weekdays(load: Load, other: Other) -> list[Hole]:
    """A hole for every Monday, say, if Mondays have almost no accidents here but had them in the `other` window."""

    def by_weekday(each: Load) -> tuple[Floats, Floats]:
        claims, days = each.claims, np.arange(each.days)
        seen = by_day((claims.first + claims.accident) % WEEK, 0, WEEK, claims.weight)
        return seen, by_day((claims.first + days) % WEEK, 0, WEEK, each.shape)

    def expected(shape: Floats) -> Floats:
        return shape * np.median(divide(seen, shape))

    seen, due = by_weekday(load)
    if evidence(seen, expected(due)).max() < CONVINCING or not ((compared := other()) and compared.spans):
        return []
    if any(is_dated_by_month(each.claims.first + each.claims.accident) for each in (load, compared)):
        return []
    usual = expected(due * divide(*by_weekday(compared)))
    lost = np.where(evidence(seen, usual) >= CONVINCING, usual - seen, 0)
    if (seen - usual).max() >= lost.sum() / 2:
        return []  # the claims were only dated on another weekday
    by_date = load.shape * divide(lost, due)[(load.claims.first + np.arange(load.days)) % WEEK]
    return [Hole(day, day + 1, "outcomes_missing", by_date[day]) for day in np.flatnonzero(by_date).tolist()]


def added_risks(load: Load, endorsed: Flags, side_by_side: float) -> list[LoadFault]:
    """Mid-term rows that add a risk, such as a second car, but were read as replacing the policy's earlier row.

    Only the claims can tell an added risk from a replacement. `endorsed` flags those policies' rows, and `side_by_side`
    is their expected claims if no row replaced another. The test compares that level with the rest of the book's.
    """
    seen, due = load.against_rest(endorsed)
    if not due:
        return []
    multiple = side_by_side / load.expected[endorsed].sum()
    size = (min(seen, multiple * due) - due) / load.count
    is_clear = evidence(np.array(seen), np.array(due), left=multiple, against=1) >= CONVINCING
    return [LoadFault(kind="risks_missing", size=round(size, 3))] if is_clear and size > MATERIAL_SHARE else []


def _others_were_reported(hole: Hole, reports: Floats | None) -> bool:
    """Tests whether the hole's days have more reports, for accidents of any period, than the hole seems to have lost.

    If so, the claims feed was loaded on those days, and the hole is put down to chance.
    """
    if hole.kind != "reports_missing" or reports is None:
        return False
    return bool(reports[hole.days].sum() > hole.lost)


def _suspects(load: Load, name: str, rows: Integers) -> Iterator[Segment]:
    """A quick screen for segments with under half their share of the claims, or a hole against the book's shape."""
    categories, of_rows, of_claims = numbered_levels(load.feature(name), rows, load.claims.row)
    if not categories:
        return
    due = np.bincount(of_rows, load.expected[rows], len(categories)) / (load.expected[rows].sum() or 1)
    share = np.bincount(of_claims, load.claims.weight, len(categories)) / load.count
    for code in np.flatnonzero(np.maximum(due, share)[: len(categories)] > MATERIAL_SHARE / 2):
        is_short = share[code] < due[code] / 2
        if is_short or (load.spans and find_holes(load.claims.only(np.flatnonzero(of_claims == code)), load.shape)):
            yield Segment(name, categories[code])


def _segment_faults(load: Load, other: Other, segment: Segment, predicts_counts: bool) -> list[LoadFault]:
    rows = segment.members(load.feature(segment.feature))
    seen, due = load.against_rest(rows)

    def in_other() -> Load | None:
        return each.only(segment.members(each.feature(segment.feature))) if (each := other()) else None

    if is_nearly_empty(seen, due):
        due *= _usual_share(load, compared, segment, predicts_counts) if (compared := other()) else predicts_counts
    faults = []
    if is_nearly_empty(seen, due) and (size := (due - seen) / (load.count + due - seen)) > MATERIAL_SHARE:
        faults = [LoadFault(kind="outcomes_missing", size=round(size, 3))]
    elif load.spans:
        rest = load.claims.only(~rows[load.claims.row])
        holes = _holes(load.only(rows), in_other, lambda hole: _is_shared(hole, seen, rest))
        faults = as_faults(holes, load.claims.first, load.count)
    # A segment of a few policies is too small to have its own feed, and naming it could identify them.
    if faults and not Policies(load.policy).enough(np.flatnonzero(rows)):
        return []
    return [fault.model_copy(update={"feature": segment.feature, "segment": segment.label}) for fault in faults]


def _usual_share(load: Load, other: Load, segment: Segment, predicts_counts: bool) -> float:
    """A segment's likely A/E to date over the book's, going by the `other` window; at most 1.

    A segment may report its claims more slowly and, unless the model predicts their number, may have fewer.
    """
    rows = segment.members(other.feature(segment.feature))
    mine, (seen, due) = rows[other.claims.row], other.against_rest(rows)
    share = 1.0 if predicts_counts else min(seen / due, 1.0) if due else 0.0
    in_time = other.claims.report - other.days <= load.claims.last - load.days
    if other.claims.has_reports and np.count_nonzero(mine) >= _FEWEST_TO_TIME and in_time.any():
        share *= min(in_time[mine].mean() / in_time.mean(), 1.0)
    return share


def _is_shared(hole: Hole, claims: float, rest: DatedClaims) -> bool:
    """Whether the rest of the book was quiet on those days too, in which case the hole is not the segment's own."""
    days = rest.report if hole.kind == "reports_missing" else rest.accident
    return bool(rest.weight[hole.holds(days)].sum() < REAL_FALL * rest.weight.sum() * hole.lost / (claims + hole.lost))


def find_holes(claims: DatedClaims, shape: Floats) -> list[Hole]:
    """The holes in accident days, and then in report days. `shape` is in proportion to each day's expected claims."""
    if not len(claims.accident):
        return []
    if not claims.has_reports:
        return _missing_days(claims, shape)[0]
    if len(shape) > MONTH and is_dated_by_quarter(claims.first + claims.accident):
        return []
    claims, within, known = with_delays(claims, len(shape))
    holes, weight = _missing_days(claims, shape * known)
    shape = shape.copy()
    for hole in holes:
        shape[hole.days] = 0
    return holes + missing_reports(replace(claims, weight=weight), shape, within)


def _monthly_counts(load: Load) -> tuple[Integers, Floats, Floats]:
    """Each month that expects claims, its claims with storms weighted down, and the expected reports to date."""
    claims, shape = load.claims, load.shape
    if claims.has_reports and len(claims.accident):
        claims, _, known = with_delays(claims, len(shape))
        shape = shape * known
    counted = by_day(claims.accident, 0, len(shape), claims.weight)
    months, month = np.unique(month_of(claims.first + np.arange(len(shape))), return_inverse=True)
    observed, due = (by_day(month, 0, len(months), each) for each in (counted * storm_weights(counted, shape), shape))
    return months[due > 0], observed[due > 0], due[due > 0]


def _is_seasonal(hole: Hole, first: int, other: Load) -> bool:
    """Whether the `other` window was quiet on the same days of the year too."""
    shape, observed = other.shape, by_day(other.claims.accident, 0, other.days, other.claims.weight)
    same = (other.claims.first + np.arange(other.days) - first - hole.start) % DAYS_A_YEAR < hole.length
    if hole.kind != "outcomes_missing" or not (shape[same].any() and observed[~same].any() and shape[~same].any()):
        return False
    left = (observed[same].sum() / shape[same].sum()) / (observed[~same].sum() / shape[~same].sum())
    return bool(left < REAL_FALL and max(left, hole.left) > _LEAST_IN_SEASON)


def _missing_days(claims: DatedClaims, shape: Floats) -> tuple[list[Hole], Floats]:
    """The holes in accident days, and each claim's weight once storm days are scaled down to ordinary ones."""
    counted = by_day(claims.accident, 0, len(shape), claims.weight)
    calm = storm_weights(counted, shape)
    observed = counted * calm
    weekdays = weekday_factors(observed, shape)
    keeps_office_hours = weekdays.min() < REAL_FALL
    shape = shape * weekdays
    if keeps_office_hours:
        shape[at_year_end(claims.first, len(shape))] = 0
    # A gap over much of the window drags down the level that it is judged by, so the level is taken from outside it.
    likely = find_gaps(observed, levelled(observed, shape, []), CONVINCING / 2)
    long = [gap for gap in likely if shape[gap.days].sum() > _LONG_GAP * shape.sum()]
    gaps = find_gaps(observed, levelled(observed, shape, long))
    expected = levelled(observed, shape, gaps)
    holes = []
    for gap in gaps:
        lost = shortfall(observed, expected, gap)
        is_holiday = keeps_office_hours and np.count_nonzero(weekdays[gap.days] >= REAL_FALL) <= _HOLIDAY_WORKDAYS
        # Claims of an unknown day are often put on the first of their month or week, just beside the gap.
        is_moved = surplus_beside(counted, expected, gap, 1) >= lost / 2 and gap.length > _HOLIDAY_WORKDAYS
        if lost > 0 and not is_holiday and not is_moved:
            # A date may stand for its whole month, so the hole is extended to the next day that expects claims.
            end = gap.end + int(np.append(shape[gap.end :] > 0, True).argmax())
            holes.append(Hole(gap.start, end, "outcomes_missing", lost, 1 - lost / expected[gap.days].sum()))
    return holes, claims.weight * calm[claims.accident]
