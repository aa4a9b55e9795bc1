"""Claims that are missing from a window on some days, or from the feed of one channel, region or other segment.

A "hole" is a run of days that has lost claims. A "shape" is the expected claims by day, and its "level" scales it to
the observed count. The `other` window is the reference when the monitor window is checked, and the reverse.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import month_of
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.sources.loads import gaps
from drift_tasks.sources.loads.daily import DailyTable
from drift_tasks.sources.loads.gaps import CONVINCING, REAL_FALL, WEEK, Hole, as_faults, evidence, is_nearly_empty
from drift_tasks.sources.loads.load import Load, Other, segments
from drift_tasks.sources.loads.reports import missing_reports
from drift_tasks.stats.arrays import Flags, Floats, divide
from drift_tasks.stats.binning import MISSING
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
    if load.table:
        holes = _holes(load.table, other, lambda hole: _others_were_reported(hole, load.all_reports))
        if faults := as_faults(holes or _lost_weekdays(load.table, other), load.claims.first, load.count):
            return faults

    def suspects(name: str) -> list[tuple[str, str | None]]:
        """The segments with under half their share of the claims, or with a hole against the book's shape."""
        return [
            (name, level)
            for level, share, own in segments(load.feature(name), load.expected, load.claims.row)
            if load.claims.weight @ own < share * load.count / 2
            or (load.table and find_holes(DailyTable.of(load.claims.only(own), load.shape)))
        ]

    screened = parallel_map(suspects, sorted(features), rows=len(load.expected))
    found = [_segment_faults(load, other, *segment, predicts_counts) for each in screened for segment in each]
    # Features overlap, so one lost feed can show in several.
    return max(found, key=lambda faults: sum(fault.size for fault in faults), default=[])


def find_holes(table: DailyTable) -> list[Hole]:
    """The holes in accident days, and then in the report days of the other accidents."""
    holes, shape = _missing_days(table), table.shape.copy()
    if not (table.claims.has_reports and table.observed.any()):
        return holes
    for hole in holes:
        shape[hole.days] = 0
    return holes + missing_reports(replace(table, shape=shape, due=table.due * (shape > 0)))


def _missing_days(table: DailyTable) -> list[Hole]:
    observed, weekdays = table.observed, gaps.weekday_factors(table.observed, table.due)
    shape, keeps_office_hours = table.due * weekdays, weekdays.min() < REAL_FALL
    if keeps_office_hours:
        shape[gaps.at_year_end(table.days)] = 0
    # A gap over much of the window drags down the level that it is judged by, so the level is taken from outside it.
    likely = gaps.find_gaps(observed, gaps.levelled(observed, shape, []), CONVINCING / 2)
    long = [gap for gap in likely if shape[gap.days].sum() > _LONG_GAP * shape.sum()]
    found = gaps.find_gaps(observed, gaps.levelled(observed, shape, long))
    expected = gaps.levelled(observed, shape, found)
    holes = []
    for gap in found:
        lost = gaps.shortfall(observed, expected, gap)
        is_holiday = keeps_office_hours and np.count_nonzero(weekdays[gap.days] >= REAL_FALL) <= _HOLIDAY_WORKDAYS
        # Claims of an unknown day are often put on the first of their month or week, just beside the gap.
        is_moved = gaps.is_misdated(table.counted, expected, gap, 1) and gap.length > _HOLIDAY_WORKDAYS
        if lost > 0 and not is_holiday and not is_moved:
            # A date may stand for its whole month, so the hole is extended to the next day that expects claims.
            end = gap.end + int(np.append(shape[gap.end :] > 0, True).argmax())
            holes.append(Hole(gap.start, end, "outcomes_missing", lost, 1 - lost / expected[gap.days].sum()))
    return holes


def _holes(table: DailyTable, other: Other, is_explained: Callable[[Hole], bool]) -> list[Hole]:
    """The holes that neither `is_explained` nor a season in the `other` window accounts for."""
    holes = [hole for hole in find_holes(table) if not is_explained(hole)]
    if holes and (compared := _table_of(other)):
        return [hole for hole in holes if not _is_seasonal(hole, table.claims.first, compared)]
    return holes


def _table_of(other: Other) -> DailyTable | None:
    return load.table if (load := other()) else None


def _is_seasonal(hole: Hole, first: int, other: DailyTable) -> bool:
    """Whether the `other` window was quiet on the same days of the year too."""
    same = (other.days - first - hole.start) % DAYS_A_YEAR < hole.length
    if hole.kind != "outcomes_missing" or not (other.due[same].any() and other.ae(~same)):
        return False
    left = other.ae(same) / other.ae(~same)
    return left < REAL_FALL and max(left, hole.left) > _LEAST_IN_SEASON


def _others_were_reported(hole: Hole, reports: Floats | None) -> bool:
    """Whether the hole's days have more reports, for accidents of any period, than the hole seems to have lost.

    If so, the claims feed was loaded on those days, and the hole is put down to chance.
    """
    return hole.kind == "reports_missing" and reports is not None and bool(reports[hole.days].sum() > hole.lost)


def _lost_weekdays(table: DailyTable, other: Other) -> list[Hole]:
    """A hole for every Monday, say, if Mondays have almost no accidents here but had them in the `other` window."""
    weekday = table.days % WEEK
    seen, due = (gaps.by_day(weekday, 0, WEEK, each) for each in (table.observed, table.due))

    def expected(shape: Floats) -> Floats:
        return shape * np.median(divide(seen, shape))

    if evidence(seen, expected(due)).max() < CONVINCING or not (compared := _table_of(other)):
        return []
    usual = expected(due * [compared.ae(compared.days % WEEK == day) for day in range(WEEK)])
    lost = np.where(evidence(seen, usual) >= CONVINCING, usual - seen, 0)
    if (seen - usual).max() >= lost.sum() / 2:
        return []  # the claims were only dated on another weekday
    by_date = table.due * divide(lost, due)[weekday]
    return [Hole(day, day + 1, "outcomes_missing", by_date[day]) for day in np.flatnonzero(by_date).tolist()]


def thin_months(load: Load, other: Other, *, predicts_counts: bool) -> list[LoadFault]:
    """Months with far fewer claims than both the window's other months and the `other`, earlier window.

    A claims table is tested only in its last month, since its report dates tell an earlier loss from a real fall.
    A single month without report dates is tested against the earlier window, and against a model of counts.
    """
    if not (table := load.table):
        return []
    month, has_reports = month_of(table.days), load.claims.has_reports
    months = np.unique(month[table.due > 0])
    if len(months) < 2 and (has_reports or not gaps.SHORTEST_MONTH <= load.days <= gaps.MONTH):
        return []
    holes = []
    for tested in months[-1:] if has_reports else months:
        days = np.flatnonzero(month == tested)
        seen, due = table.observed[days].sum(), table.due[days].sum()
        shares = _THIN_AT_END if tested == months[-1] and not has_reports else _THIN
        others = [table.ae(month == each) for each in months if each != tested]
        level = np.median(others) if others else 1 if predicts_counts else np.inf
        if evidence(seen, due * level, **shares) < CONVINCING:
            continue
        if compared := _table_of(other):
            if compared.days[0] > table.days[-1]:
                return []  # this is the reference, whose claims have long been loaded
            level = min(level, _usual_level(compared, tested))
        elif not others:
            return []  # without an earlier window, a low count may only be the model's error
        if level < np.inf and evidence(seen, due * level, **shares) >= CONVINCING:
            holes.append(Hole(days[0], days[-1] + 1, "outcomes_thinned", due * level - seen))
    return as_faults(holes, load.claims.first, load.count)


def _usual_level(other: DailyTable, month: int) -> float:
    """The other window's A/E on claim counts: in the same calendar month if it has one, or else overall."""
    same = month_of(other.days) % 12 == month % 12
    return other.ae(same if other.due[same].any() else ~same) if other.due.any() else np.inf


def _segment_faults(load: Load, other: Other, name: str, level: str | None, predicts_counts: bool) -> list[LoadFault]:
    rows = load.rows_of(name, level)
    seen, due = load.against_rest(rows)

    def in_other() -> Load | None:
        return each.only(each.rows_of(name, level)) if (each := other()) else None

    if is_nearly_empty(seen, due):
        each = other()
        due *= _usual_share(load, each, each.rows_of(name, level), predicts_counts) if each else predicts_counts
    faults = []
    if is_nearly_empty(seen, due) and (size := (due - seen) / (load.count + due - seen)) > MATERIAL_SHARE:
        faults = [LoadFault(kind="outcomes_missing", size=round(size, 3))]
    elif table := load.only(rows).table:
        rest = load.claims.only(~rows[load.claims.row])
        holes = _holes(table, in_other, lambda hole: _is_shared(hole, seen, rest))
        faults = as_faults(holes, load.claims.first, load.count)
    # A segment of a few policies is too small to have its own feed, and naming it could identify them.
    if faults and not Policies(load.policy).enough(np.flatnonzero(rows)):
        return []
    return [fault.model_copy(update={"feature": name, "segment": level or MISSING}) for fault in faults]


def _usual_share(load: Load, other: Load, rows: Flags, predicts_counts: bool) -> float:
    """A segment's likely A/E to date over the book's, going by its `rows` in the `other` window; at most 1.

    A segment may report its claims more slowly and, unless the model predicts their number, may have fewer.
    """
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
