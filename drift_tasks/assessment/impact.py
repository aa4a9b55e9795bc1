"""How far changes would move each policy's price, and how to limit them to the largest move allowed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, pairwise
from typing import Literal

import numpy as np
from scipy.optimize import LinearConstraint, OptimizeResult, minimize

from drift_tasks.assessment.gains import in_full, indicated_multiples
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.changes import Change
from drift_tasks.decision.rule import Judgement
from drift_tasks.frozen import Frozen
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Flags, Floats, totals_by_bin, totals_by_policy
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.matching import rows_where
from drift_tasks.stats.policies import shown_edges
from drift_tasks.stats.where import Where

UNMOVED = 0.005  # a smaller move is lost in the rounding of a price
_EDGES = (-0.2, -0.1, -0.05, -UNMOVED, UNMOVED, 0.05, 0.1, 0.2)  # the band edges of a usual dislocation table
_SLACK = 1e-9  # a tolerance, so that rounding cannot push a move over a band edge or the cap
# Under a cap, the overlap of two loadings gets its own factor only if the mean squared log error falls by this squared.
_LEAST_GAIN = 0.025
_MOST_LIKELY = 0.999  # the highest probability that the relativities may give a risk

Basis = Literal["premium", "claims_cost", "expected"]


class MoveBand(Frozen):
    """The policies whose price would move by this much. An open end is None."""

    above: float | None
    up_to: float | None
    policies: int
    share: float  # the band's share of the current premium
    premium: float | None


class Dislocation(Frozen):
    rising: int  # the number of policies whose price would rise
    falling: int
    paid_more: float | None
    paid_less: float | None
    overall: float  # the move in the whole book's premium
    bands: list[MoveBand]


class Terms:
    """A window's policy terms, with what each is charged and how changes would move that."""

    def __init__(self, spec: ModelSpec, window: Window) -> None:
        self.spec, self.window, self.rows = spec, window, window.outcomes()
        self.family = Distribution.of(spec.traits)
        self._inside: dict[str, Flags] = {}

    @cached_property
    def basis(self) -> Basis:
        """What stands for premium. A 0/1 model's predictions are not prices, so a premium column is not used for it."""
        premium = self.rows.premium
        if premium is not None and premium.min() >= 0 < premium.sum() and not self.family.is_binary:
            return "premium"
        return "claims_cost" if self.family.has_amounts or self.spec.mean_claim_cost else "expected"

    @cached_property
    def premium(self) -> Floats:
        """Each row's premium, annualised where the window's length is known."""
        period, earned = self.window.info.period, self.rows.premium
        if earned is None or self.basis != "premium":
            earned = in_full(self.rows) * (self.spec.mean_claim_cost or 1)
        return earned * (12 / period.months if period else 1)

    def money(self, value: float) -> float | None:
        return None if self.basis == "expected" else float(value)

    def inside(self, where: Where | None) -> Flags:
        if repr(where) not in self._inside:
            self._inside[repr(where)] = rows_where(where, self.window.feature, len(self.rows.predicted))
        return self._inside[repr(where)]

    def loaded(self, changes: Sequence[Change]) -> Floats:
        """Each row's prediction with the changes' factors applied, before any trend has built up."""
        shift = np.zeros(len(self.rows.predicted))
        for change in changes:
            shift[self.inside(change.where)] += np.log(change.factor)
        return self.family.shifted(self.rows.predicted, shift)

    def mean_factor(self, changes: Sequence[Change]) -> float:
        """The one factor that would move the expected outcome as far as the changes do."""
        total = self.rows.exposure @ self.loaded(changes)
        return float(np.exp(self.family.balancing_shift(total, self.rows.exposure, self.rows.predicted)))

    def by_policy(self, values: Floats) -> Floats:
        return totals_by_policy(values, self.rows.policy)

    def moves(self, rates: Floats) -> Floats:
        """The relative move in each policy's price, from its present predictions to these `rates`."""
        before, after = (self.by_policy(self.rows.exposure * each) for each in (self.rows.predicted, rates))
        return after[before > 0] / before[before > 0] - 1

    def dislocation(self, rates: Floats) -> Dislocation:
        move = self.moves(rates)
        rising, falling = np.count_nonzero(move > UNMOVED), np.count_nonzero(move < -UNMOVED)
        move *= 1 - _SLACK
        edges = shown_edges(_EDGES, move, policies=1)
        band = np.searchsorted(edges, move).astype(np.uint8)
        del move
        earned = self.by_policy(self.premium)[self.by_policy(self.rows.exposure) > 0]
        policies, premium = (totals_by_bin(each, band, len(edges) + 1) for each in (1, earned))
        change = self.by_policy(self.premium * (rates / self.rows.predicted - 1))
        return Dislocation(
            rising=rising,
            falling=falling,
            paid_more=self.money(change.clip(min=0).sum()),
            paid_less=self.money((-change).clip(min=0).sum()),
            overall=change.sum() / premium.sum(),
            bands=[
                MoveBand(above=low, up_to=high, policies=count, share=own / premium.sum(), premium=self.money(own))
                for (low, high), count, own in zip(pairwise([None, *edges, None]), policies, premium, strict=True)
                if count
            ],
        )


class Cap(Frozen):
    """The premium that is given up by capping each policy's price move at `max_move`."""

    limit: float
    policies: int  # the number of policies that would have moved by more than the limit
    share: float  # the share of the book's premium given up; negative if the cap holds back more falls than rises
    money: float | None
    uncapped: list[Change]


class Impact(Frozen):
    """The impact on the latest period's policies. `basis` says what stands for their premium."""

    policies: int
    basis: Basis
    per_year: bool  # if False, sums are for the window, whose length is not known
    changes: Dislocation | None
    # The moves under the full indicated relativities, scaled to the same total as the uncapped changes.
    indicated: Dislocation | None
    cap: Cap | None


def impact(terms: Terms, wanted: list[Change], held: list[Change], judged: Judgement) -> Impact:
    """The impact of the changes that are `held` within `max_move`, and what that limit gives up of those `wanted`."""
    rows, limit, free = terms.rows, terms.spec.max_move, terms.loaded(wanted)
    within = free if held == wanted else terms.loaded(held)
    indicated = cap = None
    if judged.verdict == "REFIT" and judged.trial:
        complement = judged.timeline.complement
        rates = indicated_multiples(terms.spec, judged.timeline.grid, judged.trial, terms.window)
        rates *= 1 - rows.predicted if complement else rows.predicted
        if terms.family.is_binary:
            rates = 1 - np.minimum(rates, _MOST_LIKELY) if complement else np.minimum(rates, _MOST_LIKELY)
        indicated = terms.dislocation(terms.family.balanced(rows.exposure @ free, rows.exposure, rates))
    if limit is not None and held != wanted:
        forgone = float(terms.premium @ ((free - within) / rows.predicted))
        beyond = np.count_nonzero(np.abs(terms.moves(free)) > limit + _SLACK)
        cap = Cap(
            limit=limit,
            policies=beyond,
            share=forgone / terms.premium.sum(),
            money=terms.money(forgone),
            uncapped=wanted,
        )
    return Impact(
        policies=np.count_nonzero(terms.by_policy(rows.exposure)),
        basis=terms.basis,
        per_year=terms.window.info.period is not None,
        changes=terms.dislocation(within) if held else None,
        indicated=indicated,
        cap=cap,
    )


def capped(changes: list[Change], terms: Terms, limit: float | None) -> list[Change]:
    """The nearest factors, by weighted least squares on their logs, whose product for any row is within the limit.

    The factors themselves are capped, so that what a team puts in its tariff is what it records. The few rows that
    carry two loadings would hold both back for all the other rows, so those rows may get a factor of their own.
    """
    if limit is None or not changes:
        return changes
    entries = [*changes, *_overlaps(changes)]
    kind = np.zeros(len(terms.rows.predicted), int)  # rows of one kind are subject to the same set of changes
    for at, change in enumerate(changes):
        kind += terms.inside(change.where) * 2**at
    _, examples, kind = np.unique(kind, return_index=True, return_inverse=True)
    inside = np.column_stack([terms.inside(each.where)[examples] for each in entries]).astype(float)
    weight, wanted = np.bincount(kind, in_full(terms.rows)), inside @ np.log([each.factor for each in entries])
    lowest, highest = np.log([1 - limit, 1 + limit])
    if lowest - _SLACK <= wanted.min() and wanted.max() <= highest + _SLACK:
        return changes

    def nearest(chosen: list[int]) -> OptimizeResult:
        own, shares = inside[:, chosen], weight / weight.sum()
        return minimize(
            lambda logs: shares @ (own @ logs - wanted) ** 2,
            np.zeros(len(chosen)),
            jac=lambda logs: 2 * (shares * (own @ logs - wanted)) @ own,
            constraints=LinearConstraint(own[own.any(axis=1)], lowest, highest),
            method="SLSQP",
            tol=_SLACK**2,
        )

    chosen = list(range(len(changes)))
    best = nearest(chosen)
    for overlap in range(len(changes), len(entries)):
        if (more := nearest([*chosen, overlap])).fun < best.fun - _LEAST_GAIN**2:
            chosen, best = [*chosen, overlap], more
    # A factor that the cap leaves at 1 is dropped from the changes.
    needed = [at for at, log in zip(chosen, best.x, strict=True) if abs(log) > UNMOVED or entries[at].trend] or chosen
    needed.sort(key=lambda at: not entries[at].where)  # the whole book's factor stays last
    # The intervals are dropped, since they describe the uncapped estimates.
    return [
        entries[at].model_copy(update={"factor": float(np.exp(log)), "low": None, "high": None})
        for at, log in zip(needed, nearest(needed).x, strict=True)
    ]


def _overlaps(changes: list[Change]) -> list[Change]:
    """A factor of 1 for the rows that two loadings share, if each is on one feature and the features differ."""
    parts = [change.where for change in changes if change.where and len(change.where) == 1]
    pairs = (one | other for one, other in combinations(parts, 2))
    return [Change(factor=1, where=pair) for pair in pairs if len(pair) == 2]
