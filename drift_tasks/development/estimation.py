"""Estimates development from the claims themselves."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.development.chain_ladder import Ladder, chain_ladder, estimated_curve, late_growth, speed_change
from drift_tasks.development.days import day_number, first_day, month_of, months_at_close, to_date
from drift_tasks.development.patterns import ALL, MAX_GROUPS, Mix, Patterns, points
from drift_tasks.errors import InputError
from drift_tasks.families import Family
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.binning import MISSING
from drift_tasks.stats.policies import FEWEST_POLICIES, count_distinct

UNKNOWN = -2  # the segment code of a claim whose policy was not read

_LEAST_CLAIMS = 50  # behind a factor, or a segment's mix of claim types
_LEAST_AGES = 4
_MOST_LATE_GROWTH = 0.04
_SPEED_SPANS = (4, 7, 13)  # the latest accident months whose speed is tested
_SPEED_ALPHA = 0.01
_MATERIAL_SPEED = 0.03
_LEAST_GROWTH = 0.005
_LEAST_SHARE_FOR_MIX = 0.2


@dataclass(frozen=True)
class History:
    """Claims reported up to `valued`, none of them before its accident."""

    valued: date
    accident: Integers
    report: Integers
    amount: Floats | None  # where the model predicts amounts
    segment: Categories | None = None
    claim_type: Categories | None = None
    policy: Integers | None = None  # each claim's; without it each has its own

    @property
    def lags(self) -> Integers:
        """Development months close on the as-at date's day of the month, so every diagonal is as long as the last.

        With calendar months, a run in mid-month would take a part of the last diagonal for the whole of it.
        """
        month = month_of(self.report)
        is_month_end = to_date(day_number(self.valued) + 1).day == 1
        late = self.report - first_day(month) >= (31 if is_month_end else self.valued.day)
        return month + late - month_of(self.accident)


def estimate_patterns(history: History, development: Development, family: Family) -> Patterns:
    triangles = _Triangles(history, development.recent_months)
    slowing = triangles.slowing()
    patterns = triangles.patterns(history.amount if family.is_compound else None, slowing)
    ages = len(triangles.pooled.shares)
    is_short = ages < _LEAST_AGES or late_growth(triangles.pooled)[0] > _MOST_LATE_GROWTH
    return replace(
        patterns,
        amounts=triangles.patterns(history.amount, slowing) if family.per_claim else None,
        # The tail's length is unknown, so this is the date by which the history has grown by half.
        enough_history_on=to_date(day_number(history.valued) + 31 * max(ages // 2, 3)) if is_short else None,
        speed_change=None if slowing == 1 else "slower" if slowing > 1 else "faster",
    )


def with_mixes(patterns: Patterns, history: History, amount: Floats | None) -> Patterns:
    """Gives each segment its own blend of the claim types' curves, from its claims grossed up to ultimate."""
    if history.claim_type is None:
        return patterns
    types = groups(history.claim_type, "development.claim_type")
    ages = months_at_close(day_number(patterns.valued)) - month_of(history.accident)
    reported, ripe = np.ones(len(ages)), np.ones(len(ages), bool)
    curves = {name: next(iter(patterns.mix(name))) for name in types}
    for name, members in types.items():
        shares = patterns.curves[curves[name]].at(ages)
        reported[members] = shares[members]
        ripe &= shares >= _LEAST_SHARE_FOR_MIX
    # A month too young to show its slow claims would understate them.
    ultimate = (1.0 if amount is None else amount) * (ripe if ripe.any() else 1) / reported.clip(0.01)

    def mix(claims: Flags) -> Mix:
        weights = dict.fromkeys(curves.values(), 0.0)
        for name, members in types.items():
            weights[curves[name]] += ultimate[members & claims].sum() / ultimate[claims].sum()
        return weights

    segments = groups(history.segment, "development.by") if history.segment else {}
    segments = {
        name: claims for name, claims in segments.items() if np.count_nonzero(ultimate[claims]) >= _LEAST_CLAIMS
    }
    if not ultimate.any():
        return replace(patterns, mixes={ALL: {next(iter(patterns.curves)): 1.0}})
    return replace(patterns, mixes={name: mix(claims) for name, claims in {ALL: ultimate >= 0, **segments}.items()})


def groups(column: Categories, setting: str) -> dict[str, Flags]:
    codes = np.unique(column.codes[column.codes != UNKNOWN])
    if len(codes) > MAX_GROUPS:
        raise InputError(f"{setting} has more than {MAX_GROUPS} values. Name a column that groups them.")
    return {column.levels[code] if code >= 0 else MISSING: column.codes == code for code in codes}


class _Triangles:
    """The history's triangles by accident month, whole or for a group of its claims."""

    def __init__(self, history: History, recent: int) -> None:
        self._history, self._recent = history, recent
        last = int(month_of(day_number(history.valued)))
        # A table that starts at a report date lacks the early reports of the accidents before it.
        first = int(month_of(history.report.min())) if len(history.report) else last
        origin = month_of(history.accident) - first
        self._size, self._usable = last - first + 1, origin >= 0
        self._cells = origin * self._size + history.lags
        self._first_age = float(months_at_close(day_number(history.valued)) - last)
        self._counts = self._triangle(self._usable, None)
        ladder = chain_ladder(self._counts, recent=recent, counts=True)
        # A few stray old claims are no history.
        self.pooled = ladder.truncated(np.flatnonzero(ladder.after >= _LEAST_CLAIMS).max(initial=-1) + 1)

    def patterns(self, amount: Floats | None, slowing: float) -> Patterns:
        history = self._history
        ladders, nameable = {ALL: self._ladder(self._usable, amount)}, {ALL}
        if column := history.claim_type or history.segment:
            setting = "development.claim_type" if history.claim_type else "development.by"
            for name, members in groups(column, setting).items():
                counts = self._ladder(members, None)
                thin = counts.after < _LEAST_CLAIMS
                power = self._relative_growth(counts, thin)
                ladders[name] = self._ladder(members, amount).filled(thin, ladders[ALL], power)
                policies = np.flatnonzero(members) if history.policy is None else history.policy[members]
                if count_distinct(policies) >= FEWEST_POLICIES:
                    nameable.add(name)
        curves = {name: estimated_curve(ladder, self._first_age, slowing) for name, ladder in ladders.items()}
        # The last point only closes the tail.
        shown = {
            name: points(curve.ages[:-1], curve.shares[:-1], np.vstack([curve.errors, curve.doubts])[:, :-1])
            for name, curve in curves.items()
            if name in nameable
        }
        return with_mixes(Patterns("estimated", history.valued, curves, shown), history, amount)

    def slowing(self) -> float:
        """The latest months' log growth over that of earlier months, if reporting has changed speed; otherwise 1."""
        # Early in a month the first age holds a few days' reports, whose noise would drown the rest.
        skipped = int(self._first_age < 0.5)
        triangle = self._counts[: self._size - skipped, skipped:]
        tests = [
            speed_change(triangle, latest=latest, earlier=self._recent)
            for latest in _SPEED_SPANS
            if len(triangle) >= 2 * latest
        ]
        changes = [
            max(now, _LEAST_GROWTH) / max(before, _LEAST_GROWTH)
            for now, before, p in tests
            if p < _SPEED_ALPHA / len(_SPEED_SPANS) and abs(now - before) > _MATERIAL_SPEED
        ]
        return max(changes, key=lambda change: abs(np.log(change)), default=1.0)

    def _relative_growth(self, group: Ladder, thin: Flags) -> float:
        """A group that is slow over the later half of the ages seen is taken to be as slow at those that are not."""
        seen = np.flatnonzero(~thin & (group.before > 0))
        later = seen[len(seen) // 2 :]
        own, pooled = (np.log(ladder.factors[later]).sum() for ladder in (group, self.pooled))
        # One claim's worth is added to both, so that a few late claims cannot make the ratio wild.
        one_claim = 1 / group.before[later].mean() if len(later) else 1
        return float((own + one_claim) / (pooled + one_claim))

    def _ladder(self, members: Flags, amount: Floats | None) -> Ladder:
        triangle = self._triangle(members & self._usable, amount)
        return chain_ladder(triangle, recent=self._recent, counts=amount is None).truncated(len(self.pooled.factors))

    def _triangle(self, members: Flags, amount: Floats | None) -> Floats:
        size = self._size
        increments = np.bincount(self._cells[members], None if amount is None else amount[members], size * size)
        return np.where(np.tri(size)[::-1], increments.reshape(size, size).cumsum(axis=1), np.nan)
