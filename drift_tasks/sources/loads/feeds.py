"""Holes in a window's claims: in the whole book, or else in the feed of one channel, region or other segment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.days import DayRanges, first_day
from drift_tasks.sources.loads.dated_claims import DatedClaims
from drift_tasks.sources.loads.gaps import CONVINCING, REAL_FALL, Gap, evidence, is_nearly_empty
from drift_tasks.sources.loads.holes import Hole, as_faults, find_holes, is_seasonal, monthly_counts
from drift_tasks.sources.loads.rhythm import MONTH, SHORTEST_MONTH, WEEK, by_day, is_dated_by_month, is_dated_by_quarter
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers, screening_sample
from drift_tasks.stats.binning import MISSING
from drift_tasks.stats.cells import divide
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.policies import Policies

_SCREEN_ROWS = 8192  # enough to see a segment of one row in a hundred
_MOST_CODES = 30  # a numeric feature with no more values than this may be a code for a region or a channel
_FEWEST_TO_TIME = 10  # claims, from which a segment's speed of reporting is judged
# A thin month is tested as one share of the usual count against another, which a season or a real fall may leave.
_THIN = {"left": 0.3, "against": 0.6}  # the evidence is positive below 43%
_THIN_AT_END = {"left": 0.4, "against": 0.85}  # below 60%, since a late load nearly always shows in the last month


@dataclass(frozen=True)
class Load:
    """A window's rows, and the events that were loaded for them."""

    expected: Floats  # in proportion to each row's events
    feature: Callable[[str], FeatureValues]
    policy: Integers | None
    spans: DayRanges | None  # each row's days, counted from the window's first; None if rows have no dates
    days: int
    events: DatedClaims
    event_row: Integers
    season: Floats | float = 1.0  # by day, where `expected` does not hold it
    all_reports: Floats | None = None  # by day, of the accidents of every period

    @cached_property
    def shape(self) -> Floats:
        return self.shape_of(slice(None))

    def shape_of(self, rows: Flags | slice) -> Floats:
        """The rows' expected events, spread evenly over their days."""
        if self.spans is None:
            return np.array([self.expected[rows].sum()])
        start, end = self.spans.start[rows], self.spans.end[rows]
        daily = self.expected[rows] / (end - start)
        shape = np.cumsum(by_day(start, 0, self.days, daily) - by_day(end, 0, self.days, daily))
        # The subtraction leaves rounding errors on days with no rows.
        return np.where(shape > 1e-9 * shape.max(), shape, 0) * self.season


Other = Callable[[], Load | None]


@dataclass(frozen=True)
class Segment:
    feature: str
    value: str | float | None  # None where it is missing

    @property
    def label(self) -> str:
        if self.value is None:
            return MISSING
        return self.value if isinstance(self.value, str) else f"{self.value:.10g}"

    def members(self, values: FeatureValues) -> Flags:
        if not isinstance(values, Categories):
            return np.isnan(values) if self.value is None else values == self.value
        if self.value is None:
            return values.codes < 0
        codes = [code for code, category in enumerate(values.names) if category.casefold() == self.label.casefold()]
        return np.isin(values.codes, codes)


def missing_claims(load: Load, other: Other, features: Sequence[str], *, predicts_counts: bool) -> list[LoadFault]:
    """`other` is another window of the book. It gives a segment's usual frequency, unless the model predicts that."""
    events, claims = load.events, load.events.weight.sum()
    if not claims:
        return []
    holes = find_holes(events, load.shape) if load.spans else []
    holes = [hole for hole in holes if not _others_were_reported(hole, load.all_reports)]
    if holes and (compared := other()) and compared.spans:
        holes = [hole for hole in holes if not is_seasonal(hole, events.first, compared.events, compared.shape)]
    if faults := as_faults(holes or (_lost_weekdays(load, other) if load.spans else []), events.first, claims):
        return faults
    rows = screening_sample(len(load.expected), _SCREEN_ROWS)
    suspects = parallel_map(lambda name: list(_suspects(load, name, rows)), sorted(features), rows=len(load.expected))
    found = [_segment_faults(load, other, segment, predicts_counts) for each in suspects for segment in each]
    # Features overlap, so one lost feed can show in several.
    return max(found, key=lambda faults: sum(fault.size for fault in faults), default=[])


def thin_months(load: Load, other: Other, *, predicts_counts: bool) -> list[LoadFault]:
    """Months with far fewer claims than both the window's other months and the `other`, earlier window.

    A claims table is tested only in its last month, since its report dates tell an earlier loss from a real fall.
    Scored rows of a single month are tested against the earlier window and, if it predicts counts, the model.
    """
    events, has_reports = load.events, load.events.has_reports
    if not load.spans or (has_reports and is_dated_by_quarter(events.first + events.accident)):
        return []
    months, observed, due = monthly_counts(events, load.shape)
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
            if compared.events.first >= events.first + load.days:
                return []  # this is the reference, whose claims have long been loaded
            level = min(level, _usual_level(compared, months[at]))
        elif len(months) == 1:
            return []  # without an earlier window, a low count may only be the model's error
        if is_thin(at, level) and level < np.inf:
            start, end = (first_day(months[at] + np.arange(2)) - events.first).clip(0, load.days).tolist()
            holes.append(Hole("outcomes_thinned", Gap(start, end), due[at] * level - observed[at]))
    return as_faults(holes, events.first, events.weight.sum())


def _usual_level(other: Load, month: int) -> float:
    """The other window's claims for each one due: in the same month of the year if it has that, or else in all."""
    months, observed, due = monthly_counts(other.events, other.shape)
    same = months % 12 == month % 12
    chosen = same if same.any() else ~same
    return float(observed[chosen].sum() / due[chosen].sum()) if chosen.any() else np.inf


def _lost_weekdays(load: Load, other: Other) -> list[Hole]:
    """Each day of a weekday that has almost no accidents, although that weekday had them in the `other` window."""

    def by_weekday(each: Load) -> tuple[Floats, Floats]:
        events, days = each.events, np.arange(each.days)
        seen = by_day((events.first + events.accident) % WEEK, 0, WEEK, events.weight)
        return seen, by_day((events.first + days) % WEEK, 0, WEEK, each.shape)

    def expected(shape: Floats) -> Floats:
        return shape * np.median(divide(seen, shape))

    seen, due = by_weekday(load)
    if evidence(seen, expected(due)).max() < CONVINCING or not ((compared := other()) and compared.spans):
        return []
    if any(is_dated_by_month(each.events.first + each.events.accident) for each in (load, compared)):
        return []
    usual = expected(due * divide(*by_weekday(compared)))
    lost = np.where(evidence(seen, usual) >= CONVINCING, usual - seen, 0)
    if (seen - usual).max() >= lost.sum() / 2:
        return []  # the claims were only dated on another weekday
    by_date = load.shape * divide(lost, due)[(load.events.first + np.arange(load.days)) % WEEK]
    return [Hole("outcomes_missing", Gap(day, day + 1), by_date[day]) for day in np.flatnonzero(by_date).tolist()]


def added_risks(load: Load, endorsed: Flags, side_by_side: float) -> list[LoadFault]:
    """Mid-term rows that add a risk, such as a second car, but were read as replacing the policy's earlier row.

    Only the claims tell the two apart. `endorsed` are the rows of those policies, which would expect `side_by_side`
    if no row replaced another. Their claims are tested at that level against the level of the rest of the book.
    """
    seen, due = load.events.weight[endorsed[load.event_row]].sum(), _due(load, endorsed)
    if not due:
        return []
    multiple = side_by_side / load.expected[endorsed].sum()
    size = (min(seen, multiple * due) - due) / load.events.weight.sum()
    is_clear = evidence(np.array(seen), np.array(due), left=multiple, against=1) >= CONVINCING
    return [LoadFault(kind="risks_missing", size=round(size, 3))] if is_clear and size > MATERIAL_SHARE else []


def _others_were_reported(hole: Hole, reports: Floats | None) -> bool:
    """Whether later accidents were reported on those days. Then the load ran, and the gap is chance."""
    if hole.kind != "reports_missing" or reports is None:
        return False
    return bool(reports[hole.gap.days].sum() > hole.lost)


def _suspects(load: Load, name: str, rows: Integers) -> Iterator[Segment]:
    """A quick screen for segments with under half their share of the claims, or a hole against the book's shape."""
    categories, of_rows, of_events = numbered_levels(load.feature(name), rows, load.event_row)
    if not categories:
        return
    due = np.bincount(of_rows, load.expected[rows], len(categories)) / (load.expected[rows].sum() or 1)
    share = np.bincount(of_events, load.events.weight, len(categories)) / load.events.weight.sum()
    for code in np.flatnonzero(np.maximum(due, share)[: len(categories)] > MATERIAL_SHARE / 2):
        is_short = share[code] < due[code] / 2
        if is_short or (load.spans and find_holes(load.events.only(np.flatnonzero(of_events == code)), load.shape)):
            yield Segment(name, categories[code])


def numbered_levels(
    values: FeatureValues, screened: Integers, rows: Integers
) -> tuple[list[str | float | None], Integers, Integers]:
    """A feature's segments, if it has any, and the number of each of the `screened` rows and of the other `rows`."""
    if isinstance(values, Categories):
        return [None, *values.names], values.codes.take(screened) + 1, values.codes.take(rows) + 1
    seen = values.take(screened)
    codes = np.unique(seen[~np.isnan(seen)])
    if len(codes) > _MOST_CODES:
        return [], screened[:0], rows[:0]
    return [None, *codes.tolist()], _numbered(seen, codes), _numbered(values.take(rows), codes)


def _numbered(values: Floats, codes: Floats) -> Integers:
    return np.where(np.isnan(values), 0, np.searchsorted(codes, values).clip(max=len(codes) - 1) + 1)


def _segment_faults(load: Load, other: Other, segment: Segment, predicts_counts: bool) -> list[LoadFault]:
    rows = segment.members(load.feature(segment.feature))
    mine, rest = load.events.only(rows[load.event_row]), load.events.only(~rows[load.event_row])
    claims, seen = load.events.weight.sum(), mine.weight.sum()

    def in_other() -> tuple[Load, Flags] | None:
        compared = other()
        return (compared, segment.members(compared.feature(segment.feature))) if compared else None

    due = _due(load, rows)
    if is_nearly_empty(seen, due):
        if compared := in_other():
            due *= _relative_speed(load, *compared) * (1 if predicts_counts else _frequency(*compared))
        elif not predicts_counts:
            due = 0
    faults = []
    if is_nearly_empty(seen, due) and (size := (due - seen) / (claims + due - seen)) > MATERIAL_SHARE:
        faults = [LoadFault(kind="outcomes_missing", size=round(size, 3))]
    elif load.spans:
        holes = [hole for hole in find_holes(mine, load.shape_of(rows)) if not _is_shared(hole, seen, rest)]
        if holes and (compared := in_other()) and compared[0].spans:
            window, members = compared
            before = window.events.only(members[window.event_row]), window.shape_of(members)
            holes = [hole for hole in holes if not is_seasonal(hole, mine.first, *before)]
        faults = as_faults(holes, mine.first, claims)
    # A segment of a few policies is too small to have its own feed, and naming it could identify them.
    if faults and not Policies(load.policy).enough(np.flatnonzero(rows)):
        return []
    return [fault.model_copy(update={"feature": segment.feature, "segment": segment.label}) for fault in faults]


def _due(load: Load, rows: Flags) -> float:
    """The events that these rows would have at the level of the others."""
    others = load.expected[~rows].sum()
    return load.events.weight[~rows[load.event_row]].sum() * load.expected[rows].sum() / others if others else 0.0


def _frequency(other: Load, rows: Flags) -> float:
    """The segment's claims for each unit expected, over the rest's, in the other window; at most 1."""
    due = _due(other, rows)
    return min(other.events.weight[rows[other.event_row]].sum() / due, 1.0) if due else 0.0


def _relative_speed(load: Load, other: Load, rows: Flags) -> float:
    """The share of the segment's claims that the other window had at this age, over the book's share; at most 1."""
    mine = rows[other.event_row]
    if not other.events.has_reports or np.count_nonzero(mine) < _FEWEST_TO_TIME:
        return 1.0
    in_time = other.events.report - other.days <= load.events.last - load.days
    return min(in_time[mine].mean() / in_time.mean(), 1.0) if in_time.any() else 1.0


def _is_shared(hole: Hole, claims: float, rest: DatedClaims) -> bool:
    """Whether the rest of the book was quiet on those days too. The check of the whole book has then passed them."""
    days = rest.report if hole.kind == "reports_missing" else rest.accident
    inside = (days >= hole.gap.start) & (days < hole.gap.end)
    return bool(rest.weight[inside].sum() < REAL_FALL * rest.weight.sum() * hole.lost / (claims + hole.lost))
