"""Finds events such as storms: days on which a book, or one segment, had far more claimants than the days around."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import betainc, xlogy

from drift_tasks.development.days import first_day, month_of
from drift_tasks.sources.loads.gaps import WEEK, Gap, by_day
from drift_tasks.sources.loads.load import Load
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.where import Where

_LONGEST = 2 * WEEK  # days. A longer rise may be a lasting change, so it is left out only if the user declares it.
_SPELL_DAYS = 3  # weather lasts about this long, so the daily noise of a longer run of days partly averages out
_FEWEST_BESIDE = 3  # a rise that lasts over a week needs this many days of data on each side
_BOOK_MULTIPLE = 1.5  # an event has at least this multiple of the usual count; an ordinary wet day stays below it
_SEGMENT_MULTIPLE = 3.0  # the same for a segment, whose own weather is less averaged out
_CHANCE = 1e-3  # the chance of a false event in a window: half for the whole book, and half shared among the segments
_FEWEST_CLAIMS = 10  # an event has at least this many claims above the usual count, however small the segment
_NEARBY_DAYS = 2 * WEEK  # a day's usual count is scaled to this many days on each side, so it follows the seasons
_FITS = 3  # rounds of setting the high days aside and fitting the usual count again
_HIGH_Z = 3.0  # a day this many Poisson deviations above _BOOK_MULTIPLE × usual is left out of that fit
_DEFAULT_DATE_MARGIN = 2.0  # a default date, such as the 1st, may have this multiple of its claims in other months
_MOST_CATEGORIES = 200  # a feature with more is not searched, since each would have too few claims
_STRUCK = 0.8  # a part of the book is named as struck only if it has this share of an event's extra claims
_DAYS_ON_ONE_DATE = 4  # a date with over this many days' worth of rows stands for a longer period
_MAD_TO_SD = 1.4826  # for normal noise


def stands_for_more(by_date: Floats) -> Flags:
    """The dates that hold so many rows that they must stand for a week or a month."""
    return by_date > _DAYS_ON_ONE_DATE * by_date.mean()


def find_events(load: Load, is_open: Flags, names: Iterable[str]) -> list[tuple[Gap, Where | None]]:
    """Each event among the days that `is_open` marks, and the part of the book that it struck, or None for all of it.

    `load.claims` counts claimants, and `load.shape` is the expected claims by day. `names` are categorical features.
    """
    is_open = is_open & ~stands_for_more(load.shape * is_open)
    first, feature = load.claims.first, cast(Callable[[str], Categories], load.feature)

    def counted(codes: Integers | int, segments: int) -> Floats:
        cells = by_day(codes * load.days + load.claims.accident, 0, segments * load.days, load.claims.weight)
        return cells.reshape(segments, -1) * is_open

    shape, whole = load.shape * is_open, counted(0, 1)
    if np.count_nonzero(shape) < 2 * WEEK or not whole.any():
        return []
    is_event = _high_days(whole, shape, first, _BOOK_MULTIPLE, _CHANCE / 2)[0]

    by_feature: dict[str, tuple[list[str], Floats]] = {}
    for name in sorted(names):
        values = feature(name)
        if 1 < len(values.names) <= _MOST_CATEGORIES:
            by_feature[name] = values.names, counted(values.codes[load.claims.row] + 1, len(values.names) + 1)[1:]
    chance = _CHANCE / 2 / max(sum(len(counts) for _, counts in by_feature.values()), 1)
    for name, (_, counts) in by_feature.items():
        # The screen uses the whole book's expected claims by day. A segment's own are computed only if it is flagged.
        for code in np.flatnonzero(_high_days(counts, shape, first, _SEGMENT_MULTIPLE, chance).any(axis=1)):
            own_shape = load.only(feature(name).codes == code).shape * is_open
            is_event |= _high_days(counts[code, None], own_shape, first, _SEGMENT_MULTIPLE, chance)[0]

    ordinary = np.where(is_event, 0, shape)
    found = [(run, _part_struck(by_feature, whole[0], run.days, shape, ordinary)) for run in _runs(is_event)]
    # A book-wide spike on only a quarter's first day is dropped, since unknown dates are often defaulted to that day.
    quarters = first_day(month_of(first + np.arange(load.days)) // 3 * 3) - first
    return [(run, where) for run, where in found if where or run.length > 1 or run.start != quarters[run.start]]


def _high_days(counts: Floats, shape: Floats, first: int, multiple: float, chance: float) -> Flags:
    """For each row of `counts`, the days of the short runs that are too high for its usual count and its noise."""
    is_high = np.zeros(counts.shape, bool)
    is_large = np.flatnonzero(counts.sum(axis=1) >= _FEWEST_CLAIMS)
    if not len(is_large) or not shape.any():
        return is_high
    counts = counts[is_large] * (shape > 0)
    weekly, is_ordinary, of_weekday = _weekly_fit(counts, shape)
    usual = _at_nearby_level(counts, weekly, is_ordinary)
    recurring = _recurring(counts, usual, first)
    noise, calendar = _daily_noise(counts, usual * recurring), weekly * recurring
    by_run = [np.pad(each.cumsum(axis=1), ((0, 0), (1, 0))) for each in (counts, calendar, of_weekday)]
    by_side = [np.pad((each * is_ordinary).cumsum(axis=1), ((0, 0), (1, 0))) for each in (counts, weekly)]

    candidates = []
    for length in range(1, min(_LONGEST, len(shape)) + 1):
        seen, due, behind_weekdays = (each[:, length:] - each[:, :-length] for each in by_run)
        # The level comes from the days on either side of the run, so that a long rise does not raise its own bar.
        start = np.arange(seen.shape[1])
        before, after = (start - _NEARBY_DAYS).clip(0), (start + length + _NEARBY_DAYS).clip(max=len(shape))
        seen_beside, due_beside = (
            1 + each[:, start] - each[:, before] + each[:, after] - each[:, start + length] for each in by_side
        )
        due = due * seen_beside / due_beside
        row, start = np.nonzero((seen >= multiple * due) & (seen - due >= _FEWEST_CLAIMS) & (due > 0))
        seen, due = seen[row, start], due[row, start]
        # The count is negative binomial: Poisson about a mean that varies with daily noise and estimation error.
        estimation = 1 / seen_beside[row, start] + 1 / behind_weekdays[row, start]
        size = 1 / (noise[row] ** 2 * min(_SPELL_DAYS / length, 1) + estimation)
        is_clear = betainc(seen, size, due / (due + size)) < chance / (len(shape) * _LONGEST)
        strength = xlogy(seen, seen / due) - seen + due  # the Poisson log-likelihood ratio, which picks the run's ends
        candidates += [
            (s, r, a, a + length) for s, r, a in zip(*(c[is_clear] for c in (strength, row, start)), strict=True)
        ]

    found = np.zeros(counts.shape, bool)
    for _, row, start, end in sorted(candidates, reverse=True):
        if not found[row, start:end].any():
            found[row, start:end] = True
    for segment in np.flatnonzero(found.any(axis=1)):
        for run in _runs(found[segment]):
            if run.length <= _LONGEST and _stands_out(counts[segment], calendar[segment], run, multiple):
                is_high[is_large[segment], run.days] = True
    return is_high


def _weekly_fit(counts: Floats, shape: Floats) -> tuple[Floats, Flags, Floats]:
    """Each day's expected claims × its weekday's factor, fitted without the days that are far above that.

    Also returns which days were used in the fit, and the number of claims that each day's factor rests on.
    """
    weekday = np.arange(len(shape)) % WEEK
    usual = np.zeros(counts.shape)
    of_all_days = np.median(counts[:, shape > 0] / shape[shape > 0], axis=1)
    for day in range(WEEK):
        # A weekday's usual count starts at its upper quartile, so that an ordinary busy day is not taken for an event.
        # It is at least half the daily mean, because the quartile is 0 where most days have no claim.
        if len(days := np.flatnonzero((weekday == day) & (shape > 0))):
            middle, busy = np.quantile(counts[:, days] / shape[days], [0.5, 0.75], axis=1, method="lower")
            # If events fill over 25% of the days, the upper quartile is itself an event day, so the median is used.
            middle, a_day = np.maximum(middle, of_all_days), shape[days].mean()
            busy = np.where(_is_ordinary(busy * a_day, middle * a_day), busy, middle)
            usual[:, days] = np.maximum(busy, counts.sum(axis=1) / shape.sum() / 2)[:, None] * shape[days]

    is_weekday = (weekday[:, None] == np.arange(WEEK)).astype(float)
    for _ in range(_FITS):
        is_ordinary = _is_ordinary(counts, usual)
        seen, due = counts * is_ordinary, shape * is_ordinary
        # One claim's worth of the overall rate keeps a weekday or a month that had none from expecting none.
        rate = (seen.sum(axis=1, keepdims=True) + 1) / due.sum(axis=1, keepdims=True).clip(shape[shape > 0].min())
        of_weekday = seen @ is_weekday + 1
        weekly = shape * (of_weekday / (due @ is_weekday + 1 / rate))[:, weekday]
        usual = _at_nearby_level(counts, weekly, is_ordinary)
    return weekly, is_ordinary, of_weekday[:, weekday]


def _is_ordinary(counts: Floats, usual: Floats) -> Flags:
    return counts <= _BOOK_MULTIPLE * usual + _HIGH_Z * np.sqrt(usual + 1)


def _at_nearby_level(counts: Floats, weekly: Floats, is_ordinary: Flags) -> Floats:
    """The `weekly` counts, scaled to the level of the ordinary days around each."""
    span = 2 * _NEARBY_DAYS + 1
    seen, due = (
        uniform_filter1d(each * is_ordinary, span, mode="constant").clip(0) * span for each in (counts, weekly)
    )
    return weekly * (seen + 1) / (due + 1)


def _recurring(counts: Floats, usual: Floats, first: int) -> Floats:
    """The factor for days that are high in the other months too, as when unknown dates are put on the first."""
    days = first + np.arange(counts.shape[1])
    month = month_of(days)
    date = np.where(month_of(days + 1) > month, 0, days - first_day(month) + 1)  # 0 for the month's last day
    is_default = np.isin(date, (0, 1, 15))
    ratio = np.divide(counts, usual, out=np.zeros(counts.shape), where=usual > 0)
    factor = np.ones(counts.shape)
    is_open = (usual > 0).any(axis=0)
    for day in np.flatnonzero(is_open):
        others = ratio[:, (date == date[day]) & (days != days[day]) & is_open]
        if is_default[day] and not others.size:
            factor[:, day] = ratio[:, day]
        elif is_default[day]:
            factor[:, day] = _DEFAULT_DATE_MARGIN * np.quantile(others, 0.5, axis=1, method="lower")
        elif others.shape[1] > 1:
            factor[:, day] = others.min(axis=1)
    return factor.clip(1)


def _daily_noise(counts: Floats, usual: Floats) -> Floats:
    """The relative standard deviation of a day's rate beyond Poisson noise, from the median absolute deviation."""
    is_open = (usual > 0).any(axis=0)
    counts, usual = counts[:, is_open], usual[:, is_open]
    z = 2 * (np.sqrt(counts + 3 / 8) - np.sqrt(usual + 3 / 8))  # Anscombe's residual, of variance 1 for Poisson counts
    variance = (_MAD_TO_SD * np.median(np.abs(z), axis=1)) ** 2
    return np.sqrt((variance - 1).clip(0) / usual.mean(axis=1))


def _stands_out(counts: Floats, usual: Floats, run: Gap, multiple: float) -> bool:
    """Whether a run is high against the one and two weeks on each side, which the edge of a lasting change is not."""
    ratio = np.divide(counts, usual, out=np.zeros(len(counts)), where=usual > 0)
    start, end, spans = run.start, run.end, (WEEK, 2 * WEEK)
    sides = [slice(max(start - days, 0), start) for days in spans] + [slice(end, end + days) for days in spans]
    if end - start > WEEK and min(np.count_nonzero(usual[side]) for side in sides) < _FEWEST_BESIDE:
        return False  # so long a rise at the window's edge may well go on beyond it
    beside = max((np.median(ratio[side][usual[side] > 0]) for side in sides if usual[side].any()), default=0)
    return bool(counts[start:end].sum() >= multiple * beside * usual[start:end].sum())


def _part_struck(
    by_feature: dict[str, tuple[list[str], Floats]], whole: Floats, days: slice, shape: Floats, ordinary: Floats
) -> Where | None:
    """The categories of one feature that hold nearly all the extra claims, if they are at most half of the book."""
    share_of_days = shape[days].sum() / ordinary.sum()
    usual_claims = whole[ordinary > 0].sum()
    extra = whole[days].sum() - share_of_days * usual_claims
    parts = []
    for name, (categories, counts) in by_feature.items():
        seen, usual = counts[:, days].sum(axis=1), counts[:, ordinary > 0].sum(axis=1)
        due = share_of_days * usual
        struck = (seen - due >= _FEWEST_CLAIMS) & (seen >= _SEGMENT_MULTIPLE * due)
        if struck.any() and (seen - due)[struck].sum() >= _STRUCK * extra and usual[struck].sum() <= usual_claims / 2:
            parts.append((usual[struck].sum(), name, [categories[code] for code in np.flatnonzero(struck)]))
    if not parts:
        return None
    _, name, levels = min(parts)
    return {name: list(levels)}


def _runs(flags: Flags) -> list[Gap]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(Gap, edges[::2], edges[1::2]))
