"""Finds events such as storms: days on which a book, or one segment, had far more claimants than the days around."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import betainc, xlogy

from drift_tasks.development.days import first_day, month_of
from drift_tasks.sources.loads.gaps import WEEK, Gap, by_day, is_storm
from drift_tasks.sources.loads.load import Load
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers, divide
from drift_tasks.stats.where import Where

_LONGEST = 2 * WEEK  # days. A longer rise may be a lasting change, so it is left out only if the user declares it.
_FEWEST_DAYS = 2 * WEEK  # with fewer days, the usual count of a weekday is not known
_SPELL_DAYS = 3  # weather lasts about this long, so the daily noise of a longer run of days partly averages out
_FEWEST_BESIDE = 3  # a rise that lasts over a week needs this many days of data on each side
_BOOK_MULTIPLE = 1.5  # an event has at least this multiple of the usual count; an ordinary wet day stays below it
_SEGMENT_MULTIPLE = 3.0  # the same for a segment, whose own weather is less averaged out
_CHANCE = 1e-3  # the chance of a false event in a window: half for the whole book, and half shared among the segments
_FEWEST_CLAIMS = 10  # an event has at least this many claims above the usual count, however small the segment
_NEARBY_DAYS = 2 * WEEK  # a day's usual count is scaled to this many days on each side, so it follows the seasons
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
    is_event = _high_days(whole, shape, first, _BOOK_MULTIPLE, _CHANCE / 2)[0]

    by_feature: dict[str, tuple[list[str], Floats]] = {}
    for name in sorted(names):
        values = feature(name)
        if 1 < len(values.names) <= _MOST_CATEGORIES:
            by_feature[name] = values.names, counted(values.codes[load.claims.row] + 1, len(values.names) + 1)[1:]
    chance = _CHANCE / 2 / max(sum(len(counts) for _, counts in by_feature.values()), 1)
    is_left = is_open & ~is_event
    for name, (_, counts) in by_feature.items():
        # The screen uses the whole book's expected claims by day. A segment's own are computed only if it is flagged.
        for code in np.flatnonzero(_high_days(counts, shape * is_left, first, _SEGMENT_MULTIPLE, chance).any(axis=1)):
            own_shape = load.only(feature(name).codes == code).shape * is_left
            is_event |= _high_days(counts[code, None], own_shape, first, _SEGMENT_MULTIPLE, chance)[0]

    ordinary = np.where(is_event, 0, shape)
    found = [(run, _part_struck(by_feature, whole[0], run.days, shape, ordinary)) for run in _runs(is_event)]
    # A book-wide spike on only a quarter's first day is dropped, since unknown dates are often defaulted to that day.
    quarters = first_day(month_of(first + np.arange(load.days)) // 3 * 3) - first
    return [(run, where) for run, where in found if where or run.length > 1 or run.start != quarters[run.start]]


def _high_days(counts: Floats, shape: Floats, first: int, multiple: float, chance: float) -> Flags:
    """For each row of `counts`, the days of the short runs that are too high for its usual count and its noise."""
    is_high, is_open = np.zeros(counts.shape, bool), shape > 0
    large = np.flatnonzero(counts.sum(axis=1) >= _FEWEST_CLAIMS)
    if not len(large) or np.count_nonzero(is_open) < _FEWEST_DAYS:
        return is_high
    for _, row, start, end in sorted(_high_runs(counts[large] * is_open, shape, first, multiple, chance), reverse=True):
        if not is_high[large[row], start:end].any():
            is_high[large[row], start:end] = True
    for segment in np.flatnonzero(is_high.any(axis=1)):
        for run in _runs(is_high[segment]):
            # A rise of over a week at the window's edge may well go on beyond it.
            is_inside = min(is_open[: run.start][-WEEK:].sum(), is_open[run.end :][:WEEK].sum()) >= _FEWEST_BESIDE
            is_high[segment, run.days] = run.length <= (_LONGEST if is_inside else WEEK)
    return is_high


def _high_runs(
    counts: Floats, shape: Floats, first: int, multiple: float, chance: float
) -> Iterator[tuple[float, int, int, int]]:
    """The strength, row, start and end of every run of days that is too high. They overlap."""
    weekly, is_ordinary, of_weekday = _weekly_fit(counts, shape)
    calendar = weekly * _recurring(divide(counts, weekly), shape > 0, first)
    noise = _daily_noise(np.where(is_ordinary, counts, np.nan)[:, shape > 0], weekly[:, shape > 0])
    all_days = _totaller(counts, calendar, of_weekday)
    ordinary = _totaller(counts * is_ordinary, weekly * is_ordinary)
    for length in range(1, _LONGEST + 1):
        start = np.arange(len(shape) + 1 - length)
        end = start + length
        seen, due, behind_weekdays = all_days(start, end)
        seen_around, due_around = 1 + ordinary(start - _NEARBY_DAYS, start) + ordinary(end, end + _NEARBY_DAYS)
        usual = due * seen_around / due_around
        # A run must also be high at the A/E of the week before and of the week after, unlike a lasting change's edge.
        before, after = divide(*ordinary(start - WEEK, start)), divide(*ordinary(end, end + WEEK))
        due = np.max([usual, due * before, due * after], axis=0)
        row, start = np.nonzero((seen >= multiple * due) & (seen - due >= _FEWEST_CLAIMS) & (due > 0))
        seen, usual, due = seen[row, start], usual[row, start], due[row, start]
        # The count is negative binomial: Poisson about a mean that varies with daily noise and estimation error.
        estimation = 1 / seen_around[row, start] + 1 / behind_weekdays[row, start]
        size = 1 / (noise[row] ** 2 * min(_SPELL_DAYS / length, 1) + estimation)
        is_clear = betainc(seen, size, due / (due + size)) < chance / (len(shape) * _LONGEST)
        strength = xlogy(seen, seen / usual) - seen + usual  # the log-likelihood ratio, which picks the run's ends
        yield from zip(strength[is_clear], row[is_clear], start[is_clear], start[is_clear] + length, strict=True)


def _totaller(*tables: Floats) -> Callable[[Integers, Integers], Floats]:
    """A function that adds up each row of each table from the days `start` up to `end`, within the window."""
    running = np.pad(np.cumsum(tables, axis=2), ((0, 0), (0, 0), (1, 0)))
    return lambda start, end: running.take(end, axis=2, mode="clip") - running.take(start, axis=2, mode="clip")


def _weekly_fit(counts: Floats, shape: Floats) -> tuple[Floats, Flags, Floats]:
    """Each day's expected claims × its weekday's A/E, fitted without the days that may be storms.

    Also returns which days were used in the fit, and the number of claims that each day's A/E rests on.
    """
    weekday, ratio = np.arange(len(shape)) % WEEK, divide(counts, shape)
    # Storms do not move a median. It is 0 where most days have no claim, so half the mean stands in for it there.
    usual = shape * counts.sum(axis=1, keepdims=True) / shape.sum() / 2
    for day in np.unique(weekday[shape > 0]):
        days = (weekday == day) & (shape > 0)
        median = np.quantile(ratio[:, days], 0.5, axis=1, keepdims=True, method="lower")
        usual[:, days] = np.maximum(usual[:, days], median * shape[days])
    # A running median follows a season, or any rise that lasts too long to be an event.
    season = np.array([median_filter(row, 2 * _LONGEST + 1) for row in divide(counts, usual)])
    is_ordinary = ~is_storm(counts, usual * season.clip(1))

    same_weekday = (weekday[:, None] == np.arange(WEEK)).astype(float)
    seen, due = (each * is_ordinary @ same_weekday for each in (counts, shape))
    # One claim's worth of the overall rate keeps a weekday that had none from expecting none.
    rate = (seen.sum(axis=1, keepdims=True) + 1) / due.sum(axis=1, keepdims=True)
    return shape * ((seen + 1) / (due + 1 / rate))[:, weekday], is_ordinary, seen[:, weekday] + 1


def _recurring(ratio: Floats, is_open: Flags, first: int) -> Floats:
    """The factor for days whose A/E is high in the other months too, as when unknown dates are put on the first."""
    days = first + np.arange(len(is_open))
    month = month_of(days)
    date = np.where(month_of(days + 1) > month, 0, days - first_day(month) + 1)  # 0 for the month's last day
    factor = np.ones(ratio.shape)
    for day in np.flatnonzero(is_open):
        others = ratio[:, (date == date[day]) & (days != days[day]) & is_open]
        if date[day] in (0, 1, 15):
            usual = np.quantile(others, 0.5, axis=1, method="lower") if others.size else ratio[:, day]
            factor[:, day] = _DEFAULT_DATE_MARGIN * usual
        elif others.shape[1] > 1:
            factor[:, day] = others.min(axis=1)
    return factor.clip(1)


def _daily_noise(counts: Floats, usual: Floats) -> Floats:
    """The relative standard deviation of a day's rate beyond Poisson noise.

    It comes from the median change over a spell of weather, which a season hardly moves. Storm days are NaN.
    """
    z = 2 * (np.sqrt(counts + 3 / 8) - np.sqrt(usual + 3 / 8))  # Anscombe's residual, of variance 1 for Poisson counts
    variance = (_MAD_TO_SD * np.nanmedian(np.abs(z - np.roll(z, _SPELL_DAYS, axis=1)), axis=1)) ** 2 / 2
    return np.sqrt((variance - 1).clip(0) / usual.mean(axis=1))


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
