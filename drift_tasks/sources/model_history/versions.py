"""With a version column, a window is cut down to the rows that one version of the model scored."""

import re
from typing import cast

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError, Private, Setting
from drift_tasks.sources.extras import version_column
from drift_tasks.sources.rows import of_rows
from drift_tasks.sources.table import NoRows
from drift_tasks.sources.tallies import Ledger
from drift_tasks.sources.values import label
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Categories, Flags, Floats
from drift_tasks.stats.binning import MISSING, Bins
from drift_tasks.stats.policies import Policies, counted_claims

_STRAY_SHARE = 0.005  # a version with less of the window is a test or a slip, not the one in force
_LATEST_DAYS = 30  # the terms written in this many final days show which version is in force
_RUNNING_OFF = 0.9  # a version is running off if its share falls below this multiple of its share in the reference
_MOST_VERSIONS = 20  # in one window; more are ids or dates, which a report must not list


def needs_choosing(spec: ModelSpec) -> bool:
    return version_column(spec) is not None and "version" not in spec.model_fields_set


def scored_by(versions: Categories, version: str) -> Flags:
    """Version names match as categories do: in any letter case, and 2 as 2.0."""
    same = [category.casefold() == label(version).casefold() for category in versions.names]
    return np.array([*same, False]).take(versions.codes)


def version_in_force(spec: ModelSpec, monitor: Window, reference: Window | None) -> str:
    """The version that scored most of the terms written last.

    Without written dates, it prefers a version that is not running off, then one new since the reference, then the last
    by name.
    """
    versions, exposure, written = _versions(monitor), monitor.exposure(), monitor.written()
    now = {name: share for name, share in _shares(versions, exposure).items() if name != MISSING}
    if not now:
        raise InputError(f"Column {version_column(spec)!r} is empty throughout {monitor.info.label}. Fill it in.")
    candidates = [name for name in now if now[name] >= min(_STRAY_SHARE, max(now.values()))]
    if written is not None:
        latest = written > np.quantile(written, 1 - _STRAY_SHARE) - _LATEST_DAYS
        rows = _shares(versions, latest.astype(float))
        return max(candidates, key=lambda name: (rows.get(name, 0), _by_name(name)))
    reference_shares = _shares(_versions(reference), reference.exposure()) if reference else {}

    def newness(name: str) -> tuple[bool, bool, list[str]]:
        before = reference_shares.get(name, 0)
        return now[name] >= _RUNNING_OFF * before, before == 0, _by_name(name)

    return max(candidates, key=newness)


def of_version(spec: ModelSpec, window: Window) -> Window:
    """The rows that `spec.version` scored. Those of other versions are counted, and left out."""
    if not version_column(spec):
        return window
    versions, everyone = _versions(window), window.outcomes()
    own, by_version = scored_by(versions, spec.version), _shares(versions, everyone.exposure)
    if not own.any():
        raise NoRows(
            f"Column {version_column(spec)!r} names version {spec.version} in no row of {window.info.label}",
            Private(f", only {', '.join(by_version)}"),
            ". Set ",
            Setting("version"),
            " to one that it holds, or leave that out to judge the one in force.",
        )
    policies = Policies.of(everyone.actual, everyone.exposure, everyone.policy, has_ids=spec.has_policy_ids)
    shown = _shares(_without_thin(versions, policies), everyone.exposure)
    window = window.with_info(version=spec.version, versions=shown)
    if own.all():
        return window

    window = of_rows(window, np.flatnonzero(own))
    ledger = Ledger("Model versions", "Rows in use", everyone.exposure, everyone.actual, everyone.policy)
    ledger.leave_out("No version is given", versions.codes < 0)
    ledger.leave_out("Scored by another version", ~own)
    # A new version's cover falls late in the period, so fewer of its claims are reported yet.
    maturity = window.info.maturity
    reported = maturity.reported_share * _reported_share(window.outcomes()) / _reported_share(everyone)
    if maturity.reported_share <= 1:  # the share exceeds 1 only where reserves will be released
        reported = min(reported, 1)
    maturity = maturity.model_copy(update={"reported_share": round(reported, 9)})
    return window.with_info(maturity=maturity, reconciliation=[*window.info.reconciliation, ledger.close()])


def is_too_thin(spec: ModelSpec, window: Window) -> bool:
    """Whether the window has too few claims to serve as a reference."""
    rows = window.outcomes()
    known = rows.only(~np.isnan(rows.actual))
    claims = counted_claims(spec.traits, known.actual, known.exposure, known.policy, known.claim_count)
    return claims < spec.thresholds.min_claims


def too_few_of_version(spec: ModelSpec, window: Window) -> bool:
    """Whether other versions scored so much of the window that it cannot be this version's reference."""
    if not version_column(spec):
        return False
    own = scored_by(_versions(window), spec.version)
    return not own.all() and (not own.any() or is_too_thin(spec, of_version(spec, window)))


def _versions(window: Window) -> Categories:
    return cast(Categories, window.version())


def _shares(versions: Categories, weights: Floats) -> dict[str, float]:
    """Each version's share of the weights, the largest first."""
    totals = np.bincount(versions.codes + 1, weights, len(versions.names) + 1) / weights.sum()
    named = {name: round(float(total), 9) for name, total in zip([MISSING, *versions.names], totals, strict=True)}
    present = sorted(filter(named.get, named), key=lambda name: -named[name])
    if len(present) > _MOST_VERSIONS:
        raise InputError(
            Setting("columns.version"),
            f" names a column of more than {_MOST_VERSIONS} values. Name the one that holds the model's version.",
        )
    return {name: named[name] for name in present}


def _without_thin(versions: Categories, policies: Policies) -> Categories:
    """A version that scored only a few policies is counted with the largest."""
    bins = Bins(labels=[*versions.names, MISSING], levels=versions.names)
    codes = bins.without_thin(bins.codes(versions), policies).astype(np.int32)
    return Categories(np.where(codes == len(versions.names), -1, codes), versions.names)


def _by_name(name: str) -> list[str]:
    """A sort key by which v10 comes after v9."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name.casefold())]


def _reported_share(rows: Outcomes) -> float:
    if rows.reported_share is None:
        return 1.0
    return float(np.average(rows.reported_share, weights=rows.predicted * rows.exposure))
