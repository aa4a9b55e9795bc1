"""The bins in which a model version's outcomes are totalled. Every period uses them, so totals can be pooled."""

from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Integers
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.policies import Policies

# These limit the features that are totalled in pairs, since work and storage grow with the square of the bins.
MOST_CROSSED_FEATURES, _MOST_CROSSED_BINS = 16, 320


class Axis(Frozen):
    """One feature's bins or, with no feature, the bands of the prediction."""

    feature: str | None
    bins: Bins
    ordered: bool  # True if the bins lie on a scale, apart from the last, which is for missing values
    added: list[str] = []  # categories that became common after the bins were cut; they follow the missing bin

    @property
    def labels(self) -> list[str]:
        return self.bins.labels + self.added

    def codes(self, values: FeatureValues) -> Integers:
        codes = self.bins.codes(values)
        if self.added and isinstance(values, Categories):
            codes = codes.astype(np.uint16)
            for code, name in enumerate(self.added, len(self.bins.labels)):
                if name in values.names:
                    codes[values.codes == values.names.index(name)] = code
        return codes

    def without_thin(self, codes: Integers, policies: Policies) -> Integers:
        """Moves the rows of any bin with only a few policies into another bin, so that no total reveals a policy."""
        bins = self.bins.model_copy(update={"labels": self.labels}) if self.added else self.bins
        return bins.without_thin(codes, policies)


class Grid(Frozen):
    """The bins of all axes, numbered consecutively. The first `crossed` axes are also added up two at a time."""

    axes: list[Axis]  # axis 0 holds the bands of the prediction
    crossed: int
    log_rates: list[float]  # the log of the mean prediction in each band, when the bins were cut
    # The recalibration factor when the bins were cut. Later predictions are scaled back to it, to keep their bands.
    factor_in_force: float = 1.0

    @classmethod
    def of(cls, bands: Axis, features: list[Axis], log_rates: list[float], factor_in_force: float = 1.0) -> Self:
        """Chooses which `features` to total in pairs. It takes them in order, and skips any that breaks the limits."""
        crossed = [bands]
        others: list[Axis] = []
        for axis in features:
            bins = sum(len(each.labels) for each in (*crossed, axis))
            fits = len(crossed) <= MOST_CROSSED_FEATURES and bins <= _MOST_CROSSED_BINS
            (crossed if fits else others).append(axis)
        return cls(axes=crossed + others, crossed=len(crossed), log_rates=log_rates, factor_in_force=factor_in_force)

    @cached_property
    def starts(self) -> list[int]:
        """The number of each axis's first bin, and then the count of all bins."""
        return np.cumsum([0, *(len(axis.labels) for axis in self.axes)]).tolist()

    @property
    def crossed_bins(self) -> int:
        return self.starts[self.crossed]

    def bins_of(self, axis: int) -> slice:
        return slice(self.starts[axis], self.starts[axis + 1])

    def grown(self, now: dict[str, Bins], used: Flags) -> Self:
        """The grid, extended by the bins that each feature has `now`. `used` marks the bins that hold totals so far.

        A category that had no bin gets one. A numeric feature takes its new ranges if they are more numerous and split
        no used bin, as happens when the feature is first collected.
        """
        axes = []
        for at, axis in enumerate(self.axes):
            bins = now[axis.feature] if axis.feature else axis.bins
            if _can_replace(bins, axis.bins, used[self.bins_of(at)]):
                axis = axis.model_copy(update={"bins": bins})
            known = {*axis.bins.levels, *axis.added}
            axes.append(axis.model_copy(update={"added": axis.added + [n for n in bins.levels if n not in known]}))
        return type(self)(axes=axes, **self.model_dump(exclude={"axes"}))

    def has_grown_from(self, old: "Grid", used: Flags) -> bool:
        """Whether totals that have `used` some bins of the `old` grid can be moved to this one."""
        if not old.axes:
            return True
        if [axis.feature for axis in old.axes] != [axis.feature for axis in self.axes] or old.crossed != self.crossed:
            return False

        def has_grown(at: int, was: Axis, now: Axis) -> bool:
            is_recut = at > 0 and _can_replace(now.bins, was.bins, used[old.bins_of(at)])
            return (now.bins == was.bins or is_recut) and now.added[: len(was.added)] == was.added

        return all(has_grown(at, *pair) for at, pair in enumerate(zip(old.axes, self.axes, strict=True)))

    def places_in(self, grown: "Grid") -> Integers:
        """Where each bin stands in a grid that has grown from this one."""
        places = []
        for start, old, new in zip(grown.starts, self.axes, grown.axes, strict=False):
            own: Integers = np.arange(len(old.labels))
            if old.bins.cuts != new.bins.cuts:
                own = new.bins.codes(np.array([-np.inf, *old.bins.cuts, np.nan])).astype(int)
            places.append(start + own)
        return np.concatenate(places)


def _can_replace(new: Bins, old: Bins, used: Flags) -> bool:
    """Whether the `new` bins have more ranges, and each `used` range of the `old` ones lies in a new one of its own."""
    if len(new.cuts) <= len(old.cuts):
        return False
    lowest, highest = np.array([-np.inf, *old.cuts]), np.nextafter([*old.cuts, np.inf], -np.inf)
    first, last = (new.codes(ends)[used[:-1]] for ends in (lowest, highest))
    return bool((first == last).all() and len(set(first.tolist())) == len(first))


NO_GRID = Grid(axes=[], crossed=0, log_rates=[])  # the grid of a model version that has had no outcomes yet
