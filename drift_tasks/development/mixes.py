"""Groups of claims with their own patterns, and each segment's blend of them."""

from dataclasses import replace

import numpy as np

from drift_tasks.development.days import day_number, month_of, months_at_close
from drift_tasks.development.history import ClaimHistory
from drift_tasks.development.patterns import ALL, LEAST_CLAIMS, LEAST_TO_GROSS_UP, MAX_GROUPS, Mix, Patterns
from drift_tasks.errors import InputError
from drift_tasks.stats.arrays import Categories, Flags, Floats
from drift_tasks.stats.binning import MISSING

UNKNOWN = -2  # the segment code of a claim whose policy was not read

_RIPE_SHARE = 0.2  # of every type; a younger month has too few of its slow claims to show the mix


def groups(column: Categories, setting: str) -> dict[str, Flags]:
    codes = np.unique(column.codes[column.codes != UNKNOWN])
    if len(codes) > MAX_GROUPS:
        raise InputError(f"{setting} has more than {MAX_GROUPS} values. Name a column that groups them.")
    return {column.names[code] if code >= 0 else MISSING: column.codes == code for code in codes}


def with_mixes(patterns: Patterns, history: ClaimHistory, weights: Floats | None) -> Patterns:
    """Gives each segment its own blend of the claim types' curves.

    A type's weight is its share of the segment's ultimate outcome: Σ a claim's weight / its curve at its age.
    """
    if history.claim_type is None:
        return patterns
    types = groups(history.claim_type, "development.claim_type")
    ages = months_at_close(day_number(patterns.valued)) - month_of(history.accident)
    developed, ripe = np.ones(len(ages)), np.ones(len(ages), bool)
    curves = {name: next(iter(patterns.mix(name))) for name in types}
    for name, members in types.items():
        shares = patterns.curves[curves[name]].at(ages)
        developed[members] = shares[members]
        ripe &= shares >= _RIPE_SHARE
    ultimate = (1.0 if weights is None else weights) / developed.clip(LEAST_TO_GROSS_UP)
    if ripe.any():
        ultimate = np.where(ripe, ultimate, 0.0)
    if not ultimate.any():
        return replace(patterns, mixes={ALL: {next(iter(patterns.curves)): 1.0}})

    def mix(claims: Flags) -> Mix:
        blend = dict.fromkeys(curves.values(), 0.0)
        for name, members in types.items():
            blend[curves[name]] += ultimate[members & claims].sum() / ultimate[claims].sum()
        return blend

    mixes = {ALL: mix(np.ones(len(ages), bool))}
    for name, claims in (groups(history.segment, "development.by") if history.segment else {}).items():
        if np.count_nonzero(ultimate[claims]) >= LEAST_CLAIMS:
            mixes[name] = mix(claims)
    return replace(patterns, mixes=mixes)
