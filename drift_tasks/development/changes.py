"""Whether the latest claims develop as earlier ones did. If not, the chain ladder misjudges them.

A change is never corrected for, since a few months cannot show where it will end. It widens the standard error instead.
"""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from drift_tasks.development.chain_ladder import chain_ladder
from drift_tasks.development.curves import Curve
from drift_tasks.development.triangles import Triangle, Triangles
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.tails import two_sided

_LATEST_MONTHS = (4, 7, 13)  # a quarter, a half-year and a year, each with the month that has followed it
_ALPHA = 0.01  # the chance of a false alarm in one triangle, split among the three spans of _LATEST_MONTHS
_MATERIAL = 0.03  # in log growth; a smaller change moves A/E by less than a material error
_LEAST_GROWTH = 0.005  # keeps the ratio of two growths finite where claims are reported at once
_FEWEST_ROWS = 2  # the first factor needs a row that has reached the second age
_SHORT_FIRST_AGE = 0.5  # months; a first age below it holds a few days' reports, whose noise would drown the test
_LARGE_CLAIMS = 0.95  # the quantile at which amounts are capped for the test, so that no one claim makes a change
_WHOLE_OVER_SEEN = 2  # a change is assumed to double by ultimate, since the latest months have shown only early ages


@dataclass(frozen=True)
class Change:
    """The logarithm of some figure, over the latest rows of a triangle and over those before them."""

    age: float  # the latest rows are younger than this, in months
    now: float
    before: float
    p: float

    @property
    def size(self) -> float:
        return self.now - self.before

    @property
    def slowing(self) -> float:
        """The latest rows' log growth over that of the earlier rows. Above 1, claims develop more slowly."""
        return max(self.now, _LEAST_GROWTH) / max(self.before, _LEAST_GROWTH)


@dataclass(frozen=True)
class Changes:
    """The changes in a book's development that are both significant and material."""

    slowing: float  # `Change.slowing` of the reports; 1 without a clear change
    growth: list[Change]  # changes in how the amounts of reported claims develop
    costed: list[Change]  # changes in the share of reported claims that have an amount

    @property
    def speed(self) -> Literal["faster", "slower"] | None:
        if self.slowing == 1:
            return None
        return "slower" if self.slowing > 1 else "faster"

    @property
    def cautions(self) -> list[str]:
        said = []
        if self.growth:
            way = "more" if self.growth[0].size > 0 else "less"
            said.append(
                f"The amounts of the latest claims grow {way} than earlier ones did, as after a change in reserving "
                "or in the speed of payment, so their pattern is less certain."
            )
        if self.costed:
            now, before = np.exp([self.costed[0].now, self.costed[0].before])
            said.append(
                f"Of the latest claims, {now:.0%} have an amount, against {before:.0%} of earlier ones at that age, "
                "so their pattern is less certain. Check that all amounts are loaded."
            )
        return said

    def method_errors(self, curve: Curve) -> list[Floats]:
        """The standard errors that the changes add to a development curve's share of ultimate at each age.

        The first is for the speed of reporting: share ^ (slowing²) − share. The second is for the amounts, at the
        ages of the latest rows: 2 × the largest change × share.
        """
        reported = np.minimum(curve.shares, 1)
        sizes = [abs(change.size) * (curve.ages < change.age) for change in (*self.growth, *self.costed)]
        from_amounts = _WHOLE_OVER_SEEN * np.max(sizes, axis=0, initial=0) * curve.shares
        return [reported ** (self.slowing**_WHOLE_OVER_SEEN) - reported, from_amounts]


def find_changes(triangles: Triangles, earlier: int) -> Changes:
    """Tests the latest rows of the claims' triangles against a number of `earlier` rows, for changes of speed."""
    claims, reports = triangles.claims, triangles.by_accident("reports")
    if reports.ages[0] < _SHORT_FIRST_AGE:
        reports = reports[:-1, 1:]
    speeds = _clear([growth_change(reports, latest, earlier) for latest in _latest_rows(reports)])
    slowing = max((change.slowing for change in speeds), key=lambda ratio: abs(np.log(ratio)), default=1.0)
    if not (claims.history and claims.outcome.any()):
        return Changes(slowing, [], [])

    cap = float(np.quantile(claims.outcome[claims.outcome > 0], _LARGE_CLAIMS))
    amounts = Triangles(claims.capped(cap)).by_report("amounts")
    costed, reported = triangles.by_report("claims with a cost"), triangles.by_report("reports")
    growth = [growth_change(amounts, latest, earlier) for latest in _latest_rows(amounts)]
    shares = [share_change(costed, reported, latest, earlier) for latest in _latest_rows(costed)]
    return Changes(slowing, _clear(growth), _clear(shares))


def _latest_rows(triangle: Triangle) -> list[int]:
    """The numbers of latest rows to test, each of which leaves at least as many earlier ones."""
    spans = {max(ceil(months / triangle.period_months), _FEWEST_ROWS) for months in _LATEST_MONTHS}
    return [rows for rows in sorted(spans) if len(triangle.values) >= 2 * rows]


def _clear(changes: list[Change]) -> list[Change]:
    return [change for change in changes if change.p < _ALPHA / len(_LATEST_MONTHS) and abs(change.size) > _MATERIAL]


def growth_change(triangle: Triangle, latest: int, earlier: int) -> Change:
    """Compares Σ ln f, for development factors f, between the `latest` rows and `earlier` ones, over the same ages.

    z = the difference / √(Σ Var ln f of both), with Mack's variances (see `chain_ladder`); p is two-sided.

    >>> values = np.array([[100, 120], [100, 122], [100, 118], [100, 150], [100, np.nan]])
    >>> change = growth_change(Triangle(values, np.arange(1.0, 6), of_counts=True), latest=2, earlier=3)
    >>> round(change.now, 3), round(change.before, 3), change.p < 0.001
    (0.405, 0.182, True)
    """
    new = chain_ladder(triangle[-latest:, :latest])
    old = chain_ladder(triangle[:-latest, :latest], recent=earlier)
    shared = (new.before > 0) & (old.before > 0) & (new.after > 0) & (old.after > 0)
    now, before = (float(np.log(ladder.factors[shared]).sum()) for ladder in (new, old))
    # A few rows estimate their variance badly, so it is floored at the earlier rows' variance, scaled for volume.
    borrowed = old.variances[shared] * old.before[shared] / new.before[shared]
    variance = np.sum(old.variances[shared] + np.maximum(new.variances[shared], borrowed))
    return Change(triangle.ages[latest], now, before, _p_value(now - before, variance))


def share_change(part: Triangle, whole: Triangle, latest: int, earlier: int) -> Change:
    """Compares `part` / `whole` on the last diagonal of the `latest` rows with earlier rows' at the same ages.

    With q the earlier share at a row's age, n the row's claims and m the claims that q rests on, `part` is expected to
    be Σ n q, with the binomial variance Σ n q (1 − q)(1 + n / m); p is two-sided. This is the disposal-rate
    diagnostic of reserving, applied to the claims that have a cost.

    >>> cells = np.array([[50, 80], [50, 80], [50, 60], [30, np.nan]]), np.full((4, 2), 100)
    >>> change = share_change(*(Triangle(values, np.arange(1.0, 6)) for values in cells), latest=2, earlier=2)
    >>> round(float(np.exp(change.now)), 2), round(float(np.exp(change.before)), 2), change.p < 0.001
    (0.45, 0.65, True)
    """
    diagonal = -1 - np.arange(latest), np.arange(latest)
    old_part, old_whole = (each.values[:-latest, :latest][-earlier:] for each in (part, whole))
    behind = np.nansum(np.where(np.isnan(old_part), 0, old_whole), axis=0)
    seen = behind > 0
    share = np.nansum(old_part, axis=0)[seen] / behind[seen]
    actual, claims = part.values[diagonal][seen].sum(), whole.values[diagonal][seen]
    expected = claims @ share
    if not expected:
        return Change(part.ages[latest], 0.0, 0.0, 1.0)
    # 1 is added to the variance, so that a share of 1 is not taken for a certainty.
    variance = 1 + np.sum(claims * share * (1 - share) * (1 + claims / behind[seen]))
    now, before = (float(np.log(max(count, 1) / claims.sum())) for count in (actual, expected))
    return Change(part.ages[latest], now, before, _p_value(actual - expected, variance))


def _p_value(difference: float, variance: float) -> float:
    return two_sided(difference / np.sqrt(variance)) if variance else 1.0
