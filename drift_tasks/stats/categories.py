"""Gives common categories a bin each, and pools the rare ones. No category of only a few policies is named."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from drift_tasks.stats.arrays import Categories, Floats, totals_by_bin
from drift_tasks.stats.binning import BIN_COUNT, MISSING, Bins
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies
from drift_tasks.stats.where import spelling

_FEW_CATEGORIES = 20  # One chart can show this many categories, so up to here none is pooled for a small share.
_COMMON_SHARE = 0.005  # A category needs this share to get its own bin, which limits a feature to a few hundred.
_COMMON_ROWS = 50  # It also needs this many rows, which keeps PSI's sampling noise under about 0.04.
_POOL_SHARE = 0.05  # A pool of rare categories needs this share, since a smaller one would mostly add noise.
_POOL_ROWS = 2 * _COMMON_ROWS  # It also needs this many rows, which matters in a small window.
_AREA_LETTERS = 2  # A pool's edge may be a name's first two letters, such as a postcode area, which many share.
_ONE_POOL = "(rare levels, pooled)"
# The number at which a band starts, as in (25, 35], 25-34, 65+ or >£10k. A band such as <25 ends at its number.
_BAND = re.compile(
    r"(?i)(?:(?P<below><=?|≤|under|up to)|[\[(≥]|>=?|over)? *[£$€]?(?P<number>-?(?:inf\b|\d+(?:\.\d+)?))"
    r"(?:(?: *(?:-|to) *[£$€]?(?P<end>\d+(?:\.\d+)?))?(?P<unit>k|m|bn)\b)?"
)
_UNITS = {"k": 1e3, "m": 1e6, "bn": 1e9}
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_R_INTERVAL = re.compile(r"[\[(][^, ]+,[^, ]+[\])]")  # as R writes (5,100], whose comma is no thousands separator


@dataclass(frozen=True)
class CategoryTotals:
    """One window's values of a categorical feature."""

    values: Categories
    weights: Floats
    policies: Policies
    shares: dict[str, float]  # each category's share of the window's weight
    nameable: set[str]  # the categories with enough policies to be named

    @classmethod
    def of(cls, values: Categories, weights: Floats, policies: Policies) -> Self:
        codes, bins = np.add(values.codes, 1, dtype=np.int32), len(values.names) + 1  # missing comes first
        totals = totals_by_bin(weights, codes, bins)
        shares = zip(values.names, (totals[1:] / totals.sum()).tolist(), strict=True)
        nameable = {values.names[at] for at in np.flatnonzero(policies.count(codes, bins)[1:] >= FEWEST_POLICIES)}
        return cls(values, weights, policies, {category: share for category, share in shares if share > 0}, nameable)

    def renamed(self, name: Callable[[str], str]) -> Self:
        """Categories that get one name become one category."""
        names = [name(category) for category in self.values.names]
        values = replace(self.values, names=names).coded_as(list(dict.fromkeys(names)))
        return self.of(values, self.weights, self.policies)


def category_bins(
    reference: CategoryTotals, monitor: CategoryTotals, groups: Mapping[str, list[str]] | None = None
) -> Bins:
    """A bin for each of the team's `groups`, one for each other common category, and pools for the rest.

    Rare categories are pooled with their neighbours by name, so a drift between areas of postcodes still shows.

    >>> codes = np.repeat([0, 1, 2, 3], [40, 30, 20, 1])
    >>> values = Categories(codes, ["diesel", "electric", "hybrid", "steam"])
    >>> fuel = CategoryTotals.of(values, np.ones(91), Policies())
    >>> category_bins(fuel, fuel, {"battery": ["electric", "hybrid"]}).labels
    ['battery', 'diesel', '(rare levels, pooled)', '(missing)']
    """
    groups = groups or {}
    group_of = {spelling(category): name for name, members in groups.items() for category in members}
    windows = [reference, monitor]
    if groups:
        windows = [window.renamed(lambda category: group_of.get(spelling(category), category)) for window in windows]
    before, after = (window.shares for window in windows)
    nameable = windows[0].nameable | windows[1].nameable
    categories = sorted((before.keys() | after.keys()) - groups.keys())
    rows = min(len(window.weights) for window in windows)
    least = 0 if len(categories) <= _FEW_CATEGORIES else max(_COMMON_SHARE, _COMMON_ROWS / rows)
    own = {
        category
        for category in nameable - groups.keys()
        if max(before.get(category, 0), after.get(category, 0)) >= least
    }

    rare = [category for category in categories if category not in own]
    mass = np.array([(before.get(category, 0) + after.get(category, 0)) / 2 for category in rare])
    starts = _pool_starts(rare, mass, rows)
    if not nameable.issuperset(starts):
        areas = [window.renamed(lambda category: category[:_AREA_LETTERS]).nameable for window in windows]
        starts = _moved_down(starts, allowed=sorted(nameable.union(*areas)))
    starts, alone = _without_needless_pools(starts, rare, nameable)
    named = [*groups, *in_order(own | alone, reference.values.order or monitor.values.order)]
    return Bins(labels=[*named, *_pool_labels(starts), MISSING], levels=named, pool_starts=starts, groups=group_of)


def in_order(categories: Collection[str], declared: Sequence[str] = ()) -> list[str]:
    """In the `declared` order; or by their numbers, if all are bands; or else by name, with group 2 before group 10.

    >>> in_order({"(100, 200]", "(5, 100]", "(-inf, 5]"}), in_order({"5-9", "<5", "10+"})
    (['(-inf, 5]', '(5, 100]', '(100, 200]'], ['<5', '5-9', '10+'])
    """
    by_name = sorted(sorted(categories), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    if declared:
        place = {spelling(category): at for at, category in enumerate(declared)}
        return sorted(by_name, key=lambda category: place.get(spelling(category), len(declared)))
    starts = {name: start for name in by_name if (start := _band_start(name))}
    return by_name if len(starts) < len(by_name) else sorted(by_name, key=starts.__getitem__)


def _band_start(name: str) -> tuple[float, bool] | None:
    band = _BAND.match(name if _R_INTERVAL.fullmatch(name) else _THOUSANDS.sub("", name))
    if not band:
        return None
    number = float(band["number"])
    # The unit serves both numbers in 5-10k, but only the second in 500-1k.
    unit = _UNITS[band["unit"].lower()] if band["unit"] and number <= float(band["end"] or number) else 1
    return number * unit, not band["below"]


def _pool_starts(rare: list[str], mass: Floats, rows: int) -> list[str]:
    """The first category of each pool but the first, for pools of about equal mass."""
    pools = min(int(mass.sum() / max(_POOL_SHARE, _POOL_ROWS / rows)), BIN_COUNT)
    if pools < 2:
        return []
    pool_of = np.floor((np.cumsum(mass) - mass / 2) / mass.sum() * pools)
    return [rare[at + 1] for at in np.flatnonzero(np.diff(pool_of))]


def _moved_down(starts: list[str], allowed: list[str]) -> list[str]:
    """Moves each pool's start back to the nearest name that may be shown."""
    places = {bisect_right(allowed, start) - 1 for start in starts}
    return [allowed[at] for at in sorted(places) if at >= 0]


def _without_needless_pools(starts: list[str], rare: list[str], nameable: set[str]) -> tuple[list[str], set[str]]:
    """Drops empty pools, and gives a category that is alone in its pool a bin of its own.

    Returns the starts of the remaining pools (the first is ""), and the categories that got their own bins.
    """
    bounds = [0, *(bisect_left(rare, start) for start in starts), len(rare)]
    kept, alone = [], set()
    for start, (first, end) in zip(["", *starts], pairwise(bounds), strict=True):
        if end - first == 1 and rare[first] in nameable:
            alone.add(rare[first])
        elif end > first:
            kept.append(start)
    return ["", *kept[1:]], alone


def _pool_labels(starts: Sequence[str]) -> list[str]:
    if len(starts) == 1:
        return [_ONE_POOL]
    inner = [f"(rare: from {start}, before {end})" for start, end in pairwise(starts[1:])]
    return [f"(rare: before {starts[1]})", *inner, f"(rare: from {starts[-1]} on)"]
