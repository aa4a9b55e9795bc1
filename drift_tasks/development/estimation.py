"""Estimates development patterns and their errors from the claims, and finds segments that need their own pattern."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from drift_tasks.config.development import Development
from drift_tasks.development.chain_ladder import Ladder, chain_ladder, damped_tail, late_growth
from drift_tasks.development.changes import find_changes
from drift_tasks.development.claims import DatedClaims, Measure
from drift_tasks.development.curves import Curve
from drift_tasks.development.days import DAYS_A_MONTH, to_date
from drift_tasks.development.facts import Maturity
from drift_tasks.development.patterns import ALL, LEAST_CLAIMS, Patterns, groups, with_mixes
from drift_tasks.development.triangles import Triangles
from drift_tasks.families import Family
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies, count_distinct
from drift_tasks.stats.ranges import Numbers, edges_above
from drift_tasks.stats.tails import critical_z

_MOST_LATE_GROWTH = 0.04  # with more growth in the last third, the tail alone could be a material error in A/E
_LEAST_AGES = 4  # gives three factors, the fewest that the tail's estimate can split into thirds
_LEAST_WAIT_MONTHS = 3  # the shortest wait that is suggested for a longer history: one quarterly run
_LEAST_RECENT_ROWS = 3  # each factor uses at least this many rows, so that its variance can be estimated
# A thin group's late development is taken as a multiple of the whole book's. This caps the multiple, which would
# explode where the book's late rises and falls cancel to nearly nothing.
_MOST_RELATIVE_GROWTH = 20

_ALPHA = 0.01  # the chance of wrongly finding a slow segment, over all segments of all features
_MATERIAL_RANK = 0.03  # the least gap in mean rank of delay (from 0 to 1) between a segment and the rest
_APART_Z = 2.0  # once a feature is chosen, a segment this far out gets its own pattern; the rest share one
_NUMERIC_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # quantiles; narrow at the ends, where a numeric feature differs most
_MOST_SEGMENTS = 20  # at most this many get a pattern of their own, so that the rest keep enough claims
_NEARLY_MATURE = 0.01  # with no more than this still to develop, no difference of speed can matter

Grouping = Callable[[FeatureValues], Categories]


def estimate_patterns(claims: DatedClaims, development: Development, family: Family) -> Patterns:
    """Frequency develops as the reports do, and burning cost as the amounts do.

    Severity is cost per claim, so its pattern is that of the amounts divided by that of the claims with a cost.
    """
    estimator = _Estimator(claims, development.recent_months)
    counts = estimator.patterns("claims with a cost") if family.per_claim else None
    return replace(estimator.patterns("amounts" if family.has_amounts else "reports"), counts=counts)


class _Estimator:
    def __init__(self, claims: DatedClaims, recent_months: int) -> None:
        self._claims, self._triangles = claims, Triangles(claims)
        self._recent = max(recent_months // self._triangles.period_months, _LEAST_RECENT_ROWS)
        # The triangle ends at the last age with enough claims, so that a few stray old ones do not extend it.
        counts = chain_ladder(self._triangles.by_accident("claims with a cost"), recent=self._recent)
        self._steps = int(np.flatnonzero(counts.after >= LEAST_CLAIMS).max(initial=-1)) + 1
        self._changes = find_changes(self._triangles, self._recent)
        self._look_again = self._enough_history_on()

    def patterns(self, measure: Measure) -> Patterns:
        claims, book = self._claims, self._ladder(measure)
        curves, nameable = {ALL: self._curve(book)}, [ALL]
        if column := claims.claim_type or claims.segment:
            setting = "development.claim_type" if claims.claim_type else "development.by"
            for name, members in groups(column, setting).items():
                curves[name] = self._curve(self._group_ladder(measure, members, book))
                if count_distinct(claims.policy[members]) >= FEWEST_POLICIES:
                    nameable.append(name)
        facts = Maturity(
            basis="estimated",
            amounts="followed" if claims.history else None,
            patterns={name: curves[name].points(book.curve.ages) for name in nameable},
            short_history=self._look_again is not None,
            look_again=self._look_again,
            speed_change=self._changes.speed,
        )
        return with_mixes(Patterns(claims.last, curves, facts, cautions=self._changes.cautions), claims, measure)

    def _enough_history_on(self) -> date | None:
        """When to judge again: the day when the history is 50% longer, or None if it already shows the tail."""
        measures: list[Measure] = ["reports", "amounts"] if self._claims.history else ["reports"]
        last_thirds = [late_growth(self._ladder(each).factors)[1] for each in measures]
        ages = self._steps + 1
        if ages >= _LEAST_AGES and max(map(abs, last_thirds)) <= _MOST_LATE_GROWTH:
            return None
        months = max(ages * self._triangles.period_months // 2, _LEAST_WAIT_MONTHS)
        return to_date(self._claims.last + round(DAYS_A_MONTH * months))

    def _ladder(self, measure: Measure, members: Flags | bool = True) -> Ladder:
        ladder = chain_ladder(self._triangles.by_accident(measure, members), recent=self._recent, steps=self._steps)
        # A factor of 0 comes from a handful of claims that all closed at nil, so it is taken as 1.
        return replace(ladder, factors=np.where(ladder.factors > 0, ladder.factors, 1.0))

    def _group_ladder(self, measure: Measure, members: Flags, book: Ladder) -> Ladder:
        """A claim type's or segment's factors. At ages with too few claims, it takes the book's factor to a power.

        The power is the group's |log growth| over the book's, on the later half of the ages with enough claims. So a
        group that is slower than the book at those ages is assumed to stay that much slower.
        """
        own, counts = self._ladder(measure, members), self._ladder("claims with a cost", members)
        thin = counts.after < LEAST_CLAIMS
        seen = np.flatnonzero(~thin & (counts.before > 0))
        later = seen[len(seen) // 2 :]
        own_growth, book_growth = (abs(np.log(ladder.factors[later]).sum()) for ladder in (own, book))
        # One claim's worth is added to both, so that a few late claims cannot make the ratio wild.
        one_claim = 1 / counts.before[later].mean() if len(later) else 1
        power = min((own_growth + one_claim) / (book_growth + one_claim), _MOST_RELATIVE_GROWTH)
        factors = np.where(thin, book.factors**power, own.factors)
        return replace(own, factors=factors, variances=np.where(thin, book.variances * power**2, own.variances))

    def _curve(self, ladder: Ladder) -> Curve:
        """The tail is taken to be complete at twice the last age that the history shows."""
        tail, curve = damped_tail(ladder.factors), ladder.curve
        complete = 2 * curve.ages[-1]
        curve = curve.completed(complete, tail)
        if curve.period_months > 1:
            curve = curve.monthly()
        tail_error = np.where(curve.ages < complete, tail * curve.shares, 0)
        return replace(curve, method_errors=[*curve.method_errors, tail_error, *self._changes.method_errors(curve)])


@dataclass(frozen=True)
class SlowSegments:
    feature: str
    group: Grouping


def is_nearly_mature(patterns: Patterns, months: Integers) -> bool:
    """Whether all these accident months have developed too far for their segments' speeds to matter."""
    return bool((np.abs(1 - patterns.shares(ALL, patterns.ages(np.unique(months)))) < _NEARLY_MATURE).all())


def find_slow_segments(
    months: Integers, lags: Floats, features: Iterable[tuple[str, FeatureValues]], policies: Policies
) -> SlowSegments | None:
    """Wilcoxon's rank-sum test of each segment's delays against the rest's, within each accident month.

    With one pattern for the whole book, a slow segment of a young window looks overpriced, and so like concept drift.
    With ranks centred on 0, of spread s, and n of N claims in the segment: z = |Σ its ranks| / (s √(n (1 − n / N))).
    The feature with the largest z is chosen, if that passes Bonferroni's bound over all the segments tested.

    >>> cover = Categories(np.arange(200) % 2, ["damage", "injury"])
    >>> find_slow_segments(np.zeros(200, int), 3.0 * cover.codes, [("cover", cover)], Policies()).feature
    'cover'
    """
    if len(lags) < 2 * LEAST_CLAIMS:
        return None
    ranks = _centred_ranks(months, lags)
    spread, candidates, tests = ranks.std(), [], 0
    if not spread:
        return None
    for name, values in features:
        segment = _bands(values, policies) if isinstance(values, np.ndarray) else lambda feature: feature
        segments = segment(values)
        claims, sums = (np.bincount(segments.codes + 1, w, len(segments.names) + 1)[1:] for w in (None, ranks))
        tested = np.flatnonzero((claims >= LEAST_CLAIMS) & (len(lags) - claims >= LEAST_CLAIMS))
        weight = claims[tested] * (1 - claims[tested] / len(lags))
        is_material = np.abs(sums[tested]) / weight >= _MATERIAL_RANK
        z = np.where(is_material, np.abs(sums[tested]) / (spread * np.sqrt(weight)), 0)
        tests += len(tested)
        apart = [segments.names[tested[place]] for place in np.argsort(-z)[:_MOST_SEGMENTS] if z[place] > _APART_Z]
        if apart:
            candidates.append((z.max(), name, segment, apart))
    if not candidates:
        return None
    z, name, segment, apart = max(candidates, key=lambda candidate: candidate[0])
    if z < critical_z(_ALPHA / tests / 2):
        return None
    return SlowSegments(name, lambda feature: _only(segment(feature), sorted(apart), name))


def _centred_ranks(months: Integers, lags: Floats) -> Floats:
    by_month = pd.Series(lags).groupby(months)
    return ((by_month.rank() - 0.5) / by_month.transform("size") - 0.5).to_numpy()


def _bands(values: Floats, policies: Policies) -> Callable[..., Categories]:
    numbers = Numbers.of(values, np.ones(len(values)), policies)
    tops = np.quantile(numbers.ordered, _NUMERIC_CUTS, method="lower").tolist() if len(numbers.ordered) else []
    edges = np.array(edges_above(tops, [numbers]) or [0.0])
    cuts = [f"{edge:.10g}" for edge in edges]
    categories = [f"up to {cuts[0]}", *map("over {} to {}".format, cuts, cuts[1:]), f"over {cuts[-1]}"]
    return lambda feature: Categories(np.where(np.isnan(feature), -1, np.searchsorted(edges, feature)), categories)


def _only(segments: Categories, apart: list[str], feature: str) -> Categories:
    code = {category: place for place, category in enumerate(apart)}
    codes = np.array([*(code.get(category, len(apart)) for category in segments.names), len(apart)], np.int32)
    return Categories(
        codes.take(segments.codes), [*(f"{feature}: {category}" for category in apart), f"{feature}, others"]
    )
