"""The bins of a feature, and which of them are new. PSI, the segments and the bands of the prediction share them."""

from bisect import bisect_right

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies, is_thin
from drift_tasks.stats.where import spelling

BIN_COUNT = 10  # The conventional limits of PSI assume ten bins.
MISSING = "(missing)"

TariffBands = list[float] | dict[str, list[str]]  # where each band of a number starts, or the categories of each group

_EXACT_BITS = 52  # the number of bits in a float64's fraction

_NEW_SHARE = 0.05  # a bin is new if its earlier share of the book is below this fraction of its present one
_RENAMED_SIZE = 2  # a renamed bin keeps its share of the book to within this factor


class Bins(Frozen):
    """The last bin is for missing values. A bin may be empty in both windows. Any value at all has a bin."""

    labels: list[str]
    cuts: list[float] = []  # numeric: a value's bin is the number of cuts at or below it
    levels: list[str] = []  # categorical: the categories and groups with a bin of their own
    pool_starts: list[str] = []  # categorical: rare categories are pooled in sorted order; each pool's first name
    groups: dict[str, str] = {}  # categorical: maps a category's `spelling` to its configured tariff group

    def codes(self, values: FeatureValues) -> Integers:
        """Each row's bin.

        >>> Bins(labels=["under 25", "25 and over", MISSING], cuts=[25]).codes(np.array([24.9, 25, np.nan]))
        array([0, 1, 2], dtype=uint8)
        """
        missing = len(self.labels) - 1
        if isinstance(values, Categories):
            return np.array([*self.category_codes(values.names), missing], np.min_scalar_type(missing)).take(
                values.codes
            )
        # With so few cuts, comparing against each is several times faster than a binary search.
        codes = np.isnan(values).view(np.uint8) * np.uint8(missing)
        for cut in self.cuts:
            codes += (values >= cut).view(np.uint8)
        return codes

    def category_codes(self, categories: list[str]) -> list[int]:
        exact = {category: code for code, category in enumerate(self.levels)}
        respelt = {spelling(category): code for category, code in exact.items()}

        def code(category: str) -> int:
            spelt = spelling(category)
            if spelt in self.groups:
                return exact[self.groups[spelt]]
            if spelt in respelt:
                return exact.get(category, respelt[spelt])
            return len(self.levels) + max(bisect_right(self.pool_starts, category) - 1, 0)

        return [code(category) for category in categories]

    def hosts(self, codes: Integers, policies: Policies) -> dict[int, int]:
        """Maps each bin with too few policies to publish without exposing one to the bin it is merged into (its host).

        The host is the nearest numeric range or pool of rare categories, or else the largest bin. Dropping the rows
        would hide nothing, since the window's totals less those of the other bins would give them away.
        """
        counts = policies.count(codes, len(self.labels))
        thin = np.flatnonzero(is_thin(counts)).tolist()
        if not thin:
            return {}
        largest, missing = int(np.bincount(codes).argmax()), len(self.labels) - 1
        full = np.flatnonzero(counts >= FEWEST_POLICIES).tolist()
        if full and largest not in full:
            largest = full[0]  # the bin with the most rows holds only a few policies, such as fleets
        ranges_or_pools = [code for code in full if len(self.levels) <= code < missing]

        def host(code: int) -> int:
            if code == missing:
                return largest
            return min(ranges_or_pools, key=lambda other: abs(other - code), default=largest)

        return {code: host(code) for code in thin}

    def without_thin(self, codes: Integers, policies: Policies) -> Integers:
        """Moves the rows of each bin with too few policies to its host, so that the bins' totals may be published.

        >>> bins = Bins(labels=["low", "middle", "high", MISSING], cuts=[1, 2])
        >>> bins.without_thin(np.repeat([0, 1, 2], [6, 5, 1]), Policies())
        array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
        """
        return self.moved(codes, self.hosts(codes, policies))

    def moved(self, codes: Integers, hosts: dict[int, int]) -> Integers:
        if not hosts:
            return codes
        return np.array([hosts.get(code, code) for code in range(len(self.labels))], codes.dtype).take(codes)


def exactly_summable(weights: Floats) -> Floats:
    """Rounds away the last bits, after which any sum of these weights is the same in any order.

    >>> a, b, c = exactly_summable(np.array([0.1, 0.2, 0.3])).tolist()
    >>> (a + b) + c == a + (b + c)
    True
    """
    step = 2.0 ** (np.ceil(np.log2(weights.max() * len(weights))) - _EXACT_BITS)
    return np.rint(weights / step) * step


def has_appeared(then: Floats, now: Floats) -> Flags:
    """Whether each bin is new, given its share of the book in the earlier window (`then`) and the later (`now`).

    >>> has_appeared(np.array([0.79, 0.2, 0.01]), np.array([0.5, 0.25, 0.25])).tolist()
    [False, False, True]
    """
    return then < _NEW_SHARE * now


def new_business(then: Floats, now: Floats) -> Flags:
    """Flags the new categories, or none if so much of the book left other categories that it may be a recoding.

    >>> then = np.array([0.8, 0.2, 0, 0])
    >>> [new_business(then, np.array(now)).tolist() for now in ([0.6, 0.2, 0.1, 0.1], [0.8, 0, 0.1, 0.1])]
    [[False, False, True, True], [False, False, False, False]]
    """
    appeared, vanished = has_appeared(then, now), has_appeared(now, then)
    return appeared & (then[vanished].sum() < now[appeared].sum() / _RENAMED_SIZE)


def could_have_become(new: int, then: Floats, now: Floats) -> Flags:
    """The bins that have vanished, and were about the size that bin `new` is now.

    >>> could_have_become(3, np.array([0.65, 0.3, 0.05, 0]), np.array([0.75, 0, 0, 0.25])).tolist()
    [False, True, False, False]
    """
    has_vanished = has_appeared(now, then)
    return has_vanished & (then > now[new] / _RENAMED_SIZE) & (then < now[new] * _RENAMED_SIZE)
