"""Counts the policies behind a figure, so that none that belongs to only a few people is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks.families import Family
from drift_tasks.stats.arrays import Flags, Floats, Integers, totals_by_bin, totals_by_policy

FEWEST_POLICIES = 5  # A published label, edge or total needs this many, so that no one policy's can be read.

FEW_CLAIMS = "(few claims each, pooled)"

_LABELS_JOINED = 3  # A group's label lists at most this many bins, since more would not fit in a table.
_SHARE_DIGITS = 3  # Counts are rounded, since a policy's stored fractions may add up to just under 1.
# Policies are first counted in a sample of the rows, which shows that nearly every bin has enough.
_SAMPLE_ROWS, _SAMPLE_ROWS_A_BIN = 4096, 30  # The sample has the larger of these two sizes.
_FEW_BINS = 8  # up to here, comparing the rows with each bin is quicker than looking each row up


@dataclass(frozen=True)
class Policies:
    """Says which policy each row of a window belongs to. By default each row is one policy."""

    policy: Integers | None = None  # numbers the policies from 0
    per_row: Floats | None = None  # the number of policies that each row stands for, where rows are totals by group
    claim_count: Floats | None = None  # the claims of each such row, where the data give them

    @classmethod
    def of(
        cls,
        actual: Floats,
        exposure: Floats,
        policy: Integers | None,
        *,
        has_ids: bool = False,
        claim_count: Floats | None = None,
    ) -> Self:
        """Without ids, rows are totals by group if most have an outcome and the exposure of several policies.

        Each unit of exposure then counts as a policy.
        """
        if has_ids or policy is not None or exposure.max() < FEWEST_POLICIES:
            return cls(policy)
        like_groups = np.count_nonzero((actual > 0) & (exposure >= FEWEST_POLICIES))
        return cls(None, np.maximum(np.floor(exposure), 1), claim_count) if like_groups > len(actual) / 2 else cls()

    def count(self, codes: Integers, bins: int) -> Integers:
        """The distinct policies in each bin, counted no further than `FEWEST_POLICIES`.

        >>> Policies(policy=np.array([0, 0, 0, 1, 2])).count(np.array([0, 0, 1, 1, 1]), bins=3)
        array([1, 3, 0])
        """
        sampled = np.arange(0, len(codes), 1 + len(codes) // max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_BIN * bins))
        counts = self._count(sampled, codes.take(sampled), bins)
        in_doubt = counts < FEWEST_POLICIES
        if len(sampled) == len(codes) or not in_doubt.any():
            return counts
        rows = _rows_in(codes, in_doubt)
        return np.where(in_doubt, self._count(rows, codes.take(rows), bins), counts)

    def among(self, rows: Integers) -> int:
        """The distinct policies among the rows at these positions, counted no further than `FEWEST_POLICIES`."""
        if len(rows) >= self.rows_for_enough:
            return FEWEST_POLICIES
        return int(self._count(rows, np.zeros(len(rows), np.intp), 1)[0])

    def enough(self, rows: Integers) -> bool:
        return self.among(rows) >= FEWEST_POLICIES

    def claimant_shares(self, actual: Floats) -> Floats:
        """Each row's fraction of a claimant. A policy's rows with an outcome add up to 1, so it is counted once.

        >>> Policies(policy=np.array([0, 0, 0, 1])).claimant_shares(np.array([900.0, 0, 50, 70])).tolist()
        [0.5, 0.0, 0.5, 1.0]
        """
        claimed = (actual > 0).astype(float)
        if self.policy is not None:
            return claimed / np.maximum(np.bincount(self.policy, claimed), 1).take(self.policy)
        if self.per_row is None:
            return claimed
        # A group has no more claimants than claims. One with an amount but no count has at least one.
        return claimed * (
            self.per_row if self.claim_count is None else np.fmin(self.per_row, np.fmax(self.claim_count, 1))
        )

    @cached_property
    def rows_for_enough(self) -> int:
        """The number of rows that is sure to hold `FEWEST_POLICIES` policies, whichever rows they are."""
        most_of_one = 1 if self.policy is None else int(np.bincount(self.policy).max(initial=1))
        return (FEWEST_POLICIES - 1) * most_of_one + 1

    def _count(self, rows: Integers, codes: Integers, bins: int) -> Integers:
        if self.policy is not None:
            pairs = np.sort(self.policy.take(rows).astype(np.int64) * bins + codes)
            codes = pairs[np.diff(pairs, prepend=-1) > 0] % bins
        counts = np.bincount(codes, None if self.per_row is None else self.per_row.take(rows), bins)
        return np.minimum(counts, FEWEST_POLICIES).astype(int)


def counted_claims(
    family: Family, actual: Floats, exposure: Floats, policy: Integers | None, claim_count: Floats | None
) -> float:
    """The count that `min_claims` is tested on: claims, or the rarer 0/1 outcome, or else policies with an amount.

    >>> from drift_tasks.families import FAMILIES
    >>> counted_claims(FAMILIES["tweedie"], np.array([900.0, 50, 0]), np.ones(3), np.array([0, 0, 1]), None)
    1.0
    """
    total, total_exposure = float(actual.sum()), float(exposure.sum())
    if family.is_binary:
        return min(total, total_exposure - total)
    if not family.is_compound:
        return total_exposure if family.per_claim else total
    if claim_count is not None:
        return float(np.nansum(claim_count))
    return float(np.count_nonzero(totals_by_policy(actual, policy)))


def count_distinct(ids: Integers) -> int:
    """How many policies these ids name, counted no further than `FEWEST_POLICIES`.

    >>> count_distinct(np.array([7, 7, -3])), count_distinct(np.arange(99))
    (2, 5)
    """
    for found in range(FEWEST_POLICIES):
        if not len(ids):
            return found
        ids = ids[ids != ids[0]]
    return FEWEST_POLICIES


def is_thin(count: Integers | Floats | float) -> Flags:
    """Whether a count is above zero, but too small to show."""
    return np.logical_and(count > 0, np.round(count, _SHARE_DIGITS) < FEWEST_POLICIES)


def shown_with(claimants: Floats, *, ordered: bool) -> Integers:
    """For each bin, the first bin of the group that it is shown in, such that no group has only a few claimants.

    Leaving a thin bin out would hide nothing, since the total less the other bins would give it away. So a thin range
    (see `is_thin`) joins its smaller neighbour. Thin categories join each other, then if need be the smallest other.

    >>> [shown_with(np.array([9.0, 1, 0, 2, 7]), ordered=ordered).tolist() for ordered in (True, False)]
    [[0, 1, 1, 1, 1], [0, 1, 2, 1, 1]]
    """
    group = np.arange(len(claimants))
    if not ordered and (thin := is_thin(claimants)).any():
        group[thin] = thin.argmax()
    while True:
        totals = np.bincount(group, claimants)
        small, others = np.flatnonzero(is_thin(totals)), np.flatnonzero(totals)
        if not len(small) or len(others) < 2:
            return group
        at, others = small[0], others[others != small[0]]
        if ordered:
            others = np.concatenate([others[others < at][-1:], others[others > at][:1]])
        first, last = sorted((at, others[totals[others].argmin()]))
        group[(group >= first) & (group <= last) if ordered else group == last] = first


def shown_edges(edges: Sequence[float], values: Floats, policies: Floats | float) -> list[float]:
    """The edges that are left once bands of only a few policies are joined. `policies` is the number at each value.

    >>> shown_edges([1, 2, 3], np.array([0.5, 1.5, 2.5, 3.5]), np.array([9.0, 1, 6, 7]))
    [1, 3]
    """
    group = shown_with(totals_by_bin(policies, np.searchsorted(edges, values), len(edges) + 1), ordered=True)
    return [edge for edge, parts in zip(edges, np.diff(group), strict=True) if parts]


def group_labels(labels: list[str], group: Integers, *, ordered: bool) -> list[str]:
    """The label of each group of `shown_with`, at the position of its first bin.

    >>> group_labels(["web", "phone", "post"], np.array([0, 1, 1]), ordered=False)[:2]
    ['web', 'phone + post']
    """

    def label(at: int) -> str:
        own = [labels[code] for code in np.flatnonzero(group == at)] or [labels[at]]
        if len(own) <= _LABELS_JOINED:
            return " + ".join(own)
        return f"{own[0]} + … + {own[-1]}" if ordered else FEW_CLAIMS

    return [label(at) for at in range(len(labels))]


def _rows_in(codes: Integers, wanted: Flags) -> Integers:
    bins = np.flatnonzero(wanted).tolist()
    if len(bins) > _FEW_BINS:
        return np.flatnonzero(wanted.take(codes))
    return np.concatenate([np.flatnonzero(codes == code) for code in bins])
