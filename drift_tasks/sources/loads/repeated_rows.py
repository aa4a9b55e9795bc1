"""Scored rows that a join has multiplied.

Identical risks are normal, and so are several rows of one policy. But each of those has its own luck, while copies
have the same outcome. So the tests ask whether rows that look alike agree more often than chance allows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.sources.loads.gaps import CONVINCING, is_nearly_empty
from drift_tasks.sources.loads.row_groups import groups, plain
from drift_tasks.stats.arrays import FeatureValues, Floats, Integers
from drift_tasks.stats.hashing import Hashes, mixed

_ENOUGH_ROWS, _ENOUGH_CLAIMS = 30_000, 4_000  # a larger window is sampled down to these
_FRAILTY = 3.0  # like rows share risks that the model cannot see, so they agree up to this much more often than chance
_TELLING_CHANCE = 0.2  # a row whose match is likelier than this is no evidence
_Z = 4.0  # standard errors, which chance passes about once in 30,000 windows
_FEWEST_COPIES = 10  # fewer could be coincidence, and are too few for a normal test
_FEWEST_GROUPS = 30  # whose sizes all share a factor by chance once in 2^30


@dataclass(frozen=True)
class ScoredRows:
    actual: Floats  # NaN where it is unknown
    exposure: Floats
    predicted: Floats
    policy: Integers | None = None
    day: Integers | None = None


def repeated_rows(
    rows: ScoredRows,
    feature: Callable[[str], FeatureValues],
    features: Iterable[str],
    *,
    has_amounts: bool,
    is_binary: bool,
) -> list[LoadFault]:
    # Rows are sampled by their content, so copies stay together and the order of the rows plays no part.
    sampled_by = mixed(rows.exposure * rows.predicted if rows.policy is None else rows.policy)
    fraction = max(_ENOUGH_ROWS / len(sampled_by), _ENOUGH_CLAIMS / max(int(np.count_nonzero(rows.actual > 0)), 1))
    chosen = np.flatnonzero(sampled_by <= np.uint64(min(int(fraction * 2**64), 2**64 - 1)))
    chosen = chosen[~np.isnan(rows.actual[chosen])]
    ordered = np.sort(sampled_by[chosen])
    actual, exposure, predicted = (column[chosen] for column in (rows.actual, rows.exposure, rows.predicted))
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEWEST_COPIES or not actual.any():
        return []

    known = [column[chosen] for column in (rows.policy, rows.day) if column is not None]
    alike = mixed(exposure, predicted, *known, *(plain(feature(name))[chosen] for name in sorted(features)))
    mean = exposure * predicted * (actual.sum() / (exposure @ predicted))
    own, nil = _chances(actual, mean, alike, has_amounts=has_amounts, is_binary=is_binary)
    share = _in_multiples(alike, actual) or _never_differ(alike, actual, nil) or _too_many_matches(alike, actual, own)
    if not share and rows.policy is not None and not is_binary:
        # A policy's claims may have been joined to each of its rows. A lapse rightly ends all of them.
        share = _never_differ(mixed(rows.policy[chosen]), actual, nil)
        if not share and rows.day is not None:  # without dates, a policy's like rows may be its months
            share = _idle_copies(alike, actual, mean)
    return [LoadFault(kind="rows_repeated", size=round(share, 3))] if share > MATERIAL_SHARE else []


def _chances(
    actual: Floats, mean: Floats, alike: Hashes, *, has_amounts: bool, is_binary: bool
) -> tuple[Floats, Floats]:
    """For each row, the chance that a like risk has the same outcome, and the chance that it has none."""
    if has_amounts:
        claimed = np.mean(actual > 0)
        amount, _ = groups(mixed(actual))
        distinct = np.unique(mixed(alike, actual), return_index=True)[1]
        return np.bincount(amount[distinct])[amount] / len(distinct), (1 - claimed) ** (mean / mean.mean())
    if is_binary and actual.max() <= 1:
        mean = mean.clip(max=1)
        return np.where(actual > 0, mean, 1 - mean), 1 - mean
    return np.exp(xlogy(actual, mean) - mean - gammaln(actual + 1)), np.exp(-mean)


def _in_multiples(alike: Hashes, actual: Floats) -> float:
    """The share of copies, if every row comes in pairs, or in threes or more."""
    sizes = groups(mixed(alike, actual))[1]
    return 1 - 1 / int(np.gcd.reduce(sizes)) if len(sizes) >= _FEWEST_GROUPS else 0.0


def _never_differ(alike: Hashes, actual: Floats, nil: Floats) -> float:
    """The share of copies, if like rows hardly ever differ in having a claim, where chance would often part them."""
    group, sizes = groups(alike)
    claimed = np.bincount(group, actual > 0)
    with np.errstate(divide="ignore"):
        none, every = (np.exp(np.bincount(group, np.log(chance))) for chance in (nil, 1 - nil))
    differ, due = np.count_nonzero((claimed > 0) & (claimed < sizes)), (1 - none - every)[sizes > 1].sum()
    if not is_nearly_empty(float(differ), due):
        return 0.0
    copy = 1 - 1 / sizes[group]
    return float(max(copy.mean(), copy @ actual / actual.sum()))


def _idle_copies(alike: Hashes, actual: Floats, mean: Floats) -> float:
    """The share of copies, if a policy's like rows never both have a claim, and together have only one row's worth."""
    group, sizes = groups(alike)
    is_single, has_claim = sizes[group] == 1, actual > 0
    if not has_claim[is_single].any():
        return 0.0
    nil = np.exp(-mean * has_claim[is_single].sum() / mean[is_single].sum())
    as_loaded, copy = (1 - nil)[~is_single], 1 - 1 / sizes[group]
    as_copies = as_loaded / sizes[group][~is_single]
    # The Poisson log-likelihood ratio of the rows with a claim, if the others are copies against if they are not.
    ratio = has_claim[~is_single] @ np.log(as_copies / as_loaded) + np.sum(as_loaded - as_copies)
    both = np.count_nonzero(np.bincount(group, has_claim) > 1)
    return float(copy @ mean / mean.sum()) if ratio >= CONVINCING and not both else 0.0


def _too_many_matches(alike: Hashes, actual: Floats, own: Floats) -> float:
    """The share of copies among the outcomes, if rows with a claim have a double far more often than by chance."""
    group, sizes = groups(alike)
    match, matches = groups(mixed(alike, actual))
    chance = own * (sizes[group] - 1)
    telling = (actual > 0) & (chance < _TELLING_CHANCE)
    copy = np.where(telling, 1 - 1 / matches[match], 0)
    found, expected = copy.sum(), chance[telling].sum() / 2
    if found < max(_FEWEST_COPIES, _FRAILTY * expected, expected + _Z * np.sqrt(expected)):
        return 0.0
    return float(copy @ actual / actual.sum() * (1 - expected / found))
