"""Detects claims, policy terms and scored rows loaded more than once. "Like" rows differ at most in their outcome."""

import numpy as np
from scipy.special import gammaln, xlogy

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import to_date
from drift_tasks.sources.loads.gaps import CONVINCING, by_day, is_nearly_empty, material, runs_without, storm_weights
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Flags, Floats, Integers, as_numbers, divide
from drift_tasks.stats.hashing import Hashes, groups, mixed, sampled

_Z = 4.0  # standard errors, which chance passes about once in 30,000 windows
_FEWEST_COPIES = 10  # fewer could be coincidence, and are too few for a normal test
_MOST_LOADS = 4  # more claims than this from one policy on one day are an event, such as hail on a fleet
_NEARLY_ALL = 0.45  # a share of copies near a half means that every claim is doubled, as in no real book
_USUAL_MARGIN = 0.25  # the rate of multi-claim accidents may vary by this share with season and claim maturity
_STANDARD_AMOUNT = 0.002  # an amount shared by over this share of accidents is a standard reserve or a fixed benefit
_NEIGHBOURHOOD = 730  # days either side of a window, whose claims show the usual rate

_ENOUGH_TERMS = 50_000  # a larger window is sampled down to these, by content, so that copies stay together

_ENOUGH_ROWS, _ENOUGH_CLAIMS = 30_000, 4_000  # a larger window is sampled down to these
_HIDDEN_RISK_MULTIPLE = 3.0  # like rows share unmodelled risk, so they may agree this much more often than chance
_MOST_CHANCE = 0.2  # a row is ignored if a like row would share its outcome by chance more often than this
_FEWEST_GROUPS = 30  # of identical rows; the chance that so many all have an even size is about 1 in 2^30
_EXPOSURE_CUTS = np.arange(1, 10) / 10  # deciles: fine enough to track the chance of a claim, with many rows each


def repeated_claims(claims: DatedClaims, first: int, end: int) -> list[LoadFault]:
    """Claims loaded twice under new ids, among the accidents from `first` up to `end`.

    One accident can rightly bring two claims, so the window is compared with the book's usual rate of that.
    """
    window = claims.between(first, end)
    count, event = len(window.policy), mixed(window.policy, window.accident)
    copies, least = _copies(event), max(_FEWEST_COPIES, MATERIAL_SHARE * count)
    if copies.sum() < least:
        return []
    if window.amount is not None:
        exact = _copies(mixed(event, window.amount)) * _is_distinctive_amount(window.amount, event)
        if exact.sum() >= least:
            return [_fault(window, exact, exact.sum(), 0.0)]
    window = _without_storms(window)
    count, copies, chance = len(window.policy), _copies(mixed(window.policy, window.accident)), _by_chance(window)
    if copies.sum() - chance >= _NEARLY_ALL * count:
        return [_fault(window, copies, copies.sum() - chance, 0.0)]

    # The usual rate is best taken from before the window, as later accidents' second claims may be unreported.
    others = claims.between(first - _NEIGHBOURHOOD, first)
    if len(others.policy) < count:
        others = claims.between(end, end + _NEIGHBOURHOOD)
    if not len(others.policy):
        return []
    others = _without_storms(others)
    their_copies = _copies(mixed(others.policy, others.accident)).sum()
    usual = max(their_copies - _by_chance(others), 0) / len(others.policy)
    surplus = copies.sum() - chance - usual * count
    pooled = (copies.sum() + their_copies) / (count + len(others.policy))
    noise = count * np.sqrt(pooled * (1 / count + 1 / len(others.policy)))
    if surplus > max(least, _Z * noise, _USUAL_MARGIN * (usual * count + chance)):
        return [_fault(window, copies, surplus, usual)]
    return []


def _fault(window: DatedClaims, copies: Floats, surplus: float, usual: float) -> LoadFault:
    first, last = (to_date(day) for day in np.quantile(window.report[copies > 0], [0.02, 0.98], method="nearest"))
    size = round(surplus / len(copies), 3)
    return LoadFault(kind="claims_repeated", size=size, usual=round(usual, 3), first=first, last=last)


def _without_storms(claims: DatedClaims) -> DatedClaims:
    """Leaves out storm days, on which many policies rightly claim twice."""
    first = int(claims.accident.min())
    once_each = np.unique(mixed(claims.policy, claims.accident), return_index=True)[1]
    accidents = by_day(claims.accident[once_each], first, int(claims.accident.max()) - first + 1)
    return claims.only(storm_weights(accidents, (accidents > 0).astype(float))[claims.accident - first] == 1)


def _copies(hashes: np.ndarray) -> Floats:
    """How much of each claim is a copy: a half for either of a pair, two thirds for each of three."""
    group, sizes = groups(hashes)
    return np.where(sizes <= _MOST_LOADS, 1 - 1 / sizes, 0)[group]


def _by_chance(claims: DatedClaims) -> float:
    """The copies expected by chance: pairs on one day, times the chance that a pair from two days shares a policy."""
    policy, accident = claims.policy, claims.accident

    def pairs(*columns: Integers) -> float:
        sizes = groups(mixed(*columns))[1].astype(float)
        return float(sizes @ (sizes - 1) / 2)

    same_day, all_pairs = pairs(accident), len(policy) * (len(policy) - 1) / 2
    if same_day == all_pairs:
        return float(len(policy))  # with one date for all, every copy could be chance
    return same_day * (pairs(policy) - pairs(policy, accident)) / (all_pairs - same_day)


def _is_distinctive_amount(amount: np.ndarray, event: np.ndarray) -> Flags:
    """Amounts so rare that two claims of one accident would not share them by chance."""
    group, sizes = groups(mixed(amount))
    once_an_event = np.unique(mixed(event, amount), return_index=True)[1]
    events = np.bincount(group[once_an_event], minlength=len(sizes))
    return events[group] <= max(_STANDARD_AMOUNT * len(once_an_event), 1)


def repeated_terms(start: Integers, end: Integers, expected: Floats) -> list[LoadFault]:
    """Terms loaded twice under new ids, which doubles their exposure but not their claims.

    They show as start days on which identical terms all come in even numbers. In a real book, most groups are odd.
    """
    alike = mixed(start, end, expected)
    chosen = sampled(alike, _ENOUGH_TERMS / len(alike))
    group, sizes = groups(alike[chosen])
    day = np.zeros(len(sizes), np.int64)
    day[group] = start[chosen]
    weight, is_odd = np.bincount(group, expected[chosen], len(sizes)), sizes % 2 == 1
    if not weight.any():
        return []
    shares = {run: weight[run.holds(day) & ~is_odd].sum() / 2 / weight.sum() for run in runs_without(day, is_odd)}
    return material("terms_repeated", shares)


def repeated_rows(window: Window, day: Integers | None, spec: ModelSpec) -> list[LoadFault]:
    """Scored rows that a join has multiplied.

    Identical risks are normal, and so are several rows of one policy. But their outcomes are independent, while copies
    have the same outcome. So the tests ask whether rows that look alike agree more often than chance allows.
    """
    rows, is_binary = window.outcomes(), spec.traits.is_binary
    # Rows are sampled by their content, so copies stay together and the order of the rows plays no part.
    sampled_by = mixed(rows.exposure * rows.predicted if rows.policy is None else rows.policy)
    fraction = max(_ENOUGH_ROWS / len(sampled_by), _ENOUGH_CLAIMS / max(int(np.count_nonzero(rows.actual > 0)), 1))
    chosen = np.flatnonzero(sampled(sampled_by, fraction))
    chosen = chosen[~np.isnan(rows.actual[chosen])]
    ordered = np.sort(sampled_by[chosen])
    actual, exposure, predicted = (column[chosen] for column in (rows.actual, rows.exposure, rows.predicted))
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEWEST_COPIES or not actual.any():
        return []

    known = [column[chosen] for column in (rows.policy, day) if column is not None]
    alike = mixed(
        exposure, predicted, *known, *(as_numbers(window.feature(name))[chosen] for name in sorted(spec.features))
    )
    mean = exposure * predicted * (actual.sum() / (exposure @ predicted))
    nil = _chance_of_nil(actual, exposure, mean)
    own = _chance_of_same(actual, mean, nil, alike, has_amounts=spec.traits.has_amounts, is_binary=is_binary)
    share = _in_multiples(alike, actual) or _never_differ(alike, actual, nil) or _too_many_matches(alike, actual, own)
    if not share and rows.policy is not None and not is_binary:
        # A policy's claims may have been joined to each of its rows. A lapse rightly ends all of them.
        share = _never_differ(mixed(rows.policy[chosen]), actual, nil)
        if not share and day is not None:  # without dates, a policy's like rows may be its months
            share = _copies_without_claims(alike, actual, mean)
    return [LoadFault(kind="rows_repeated", size=round(share, 3))] if share > MATERIAL_SHARE else []


def _chance_of_nil(actual: Floats, exposure: Floats, mean: Floats) -> Floats:
    """For each row, the chance that a like risk has no outcome, from the share among rows of like exposure.

    A death, a lapse or a total loss ends the cover. Short rows then nearly all have an outcome, and full ones none.
    """
    cuts = np.quantile(exposure, _EXPOSURE_CUTS, method="nearest")
    # An exposure that many rows share, as a full term is, stands apart from those on either side of it.
    tied = cuts[1:][cuts[1:] == cuts[:-1]]
    band = groups(mixed(np.searchsorted(cuts, exposure), np.isin(exposure, tied).astype(int)))[0]
    rows = np.bincount(band)
    nil_share, usual_mean = np.bincount(band, actual == 0) / rows, np.bincount(band, mean) / rows
    return nil_share[band] ** divide(mean, usual_mean[band])


def _chance_of_same(
    actual: Floats, mean: Floats, nil: Floats, alike: Hashes, *, has_amounts: bool, is_binary: bool
) -> Floats:
    """For each row with an outcome, the chance that a like risk has the same."""
    if has_amounts:
        amount, _ = groups(mixed(actual))
        distinct = np.unique(mixed(alike, actual), return_index=True)[1]
        return np.bincount(amount[distinct])[amount] / len(distinct)
    if is_binary and actual.max() <= 1:
        return 1 - nil
    poisson = np.exp(xlogy(actual, mean) - mean - gammaln(actual + 1))
    return (1 - nil) * divide(poisson, -np.expm1(-mean))


def _in_multiples(alike: Hashes, actual: Floats) -> float:
    """The share of rows that are copies, if the sizes of all groups of identical rows have a common factor."""
    sizes = groups(mixed(alike, actual))[1]
    return 1 - 1 / int(np.gcd.reduce(sizes)) if len(sizes) >= _FEWEST_GROUPS else 0.0


def _never_differ(alike: Hashes, actual: Floats, nil: Floats) -> float:
    """The share of copies, if like rows hardly ever differ in having a claim, although by chance they often would."""
    group, sizes = groups(alike)
    claimed = np.bincount(group, actual > 0)
    with np.errstate(divide="ignore"):
        none, every = (np.exp(np.bincount(group, np.log(chance))) for chance in (nil, 1 - nil))
    differ, due = np.count_nonzero((claimed > 0) & (claimed < sizes)), (1 - none - every)[sizes > 1].sum()
    if not is_nearly_empty(float(differ), due):
        return 0.0
    copy = 1 - 1 / sizes[group]
    return float(max(copy.mean(), copy @ actual / actual.sum()))


def _copies_without_claims(alike: Hashes, actual: Floats, mean: Floats) -> float:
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
    informative = (actual > 0) & (chance < _MOST_CHANCE)
    copy = np.where(informative, 1 - 1 / matches[match], 0)
    found, expected = copy.sum(), chance[informative].sum() / 2
    if found < max(_FEWEST_COPIES, _HIDDEN_RISK_MULTIPLE * expected, expected + _Z * np.sqrt(expected)):
        return 0.0
    return float(copy @ actual / actual.sum() * (1 - expected / found))
