"""Makes a window's actual and expected comparable, once, for every statistic."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_tasks.assessment.privacy import excess_above_cap
from drift_tasks.assessment.testable import check_testable
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.evidence import Excess
from drift_tasks.sources.window import Maturity, Outcomes, Window
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.large_losses import ExcessCurve, excess_share
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.sample import Sample


@dataclass(frozen=True)
class Conventions:
    """What the reference settles for all the windows."""

    complement: bool = False
    excess_share: float | None = None
    excess_se: float = 0.0
    excess_curve: ExcessCurve | None = None  # shares the excess out by predicted claim size


@dataclass(frozen=True)
class Prepared:
    """The samples are None for a window with no labelled rows, or with the amounts of only a few policies."""

    rows: int
    given: Sample | None = None
    tested: Sample | None = None  # the same, or its complement
    positions: Integers = field(default_factory=lambda: np.empty(0, int))  # of the tested sample's rows in the window
    claims: float = 0.0
    raw_ae: float | None = None
    excess: Excess | None = None

    @property
    def measurable(self) -> Sample | None:
        return self.tested if self.tested and self.tested.is_measurable else None


def choose_conventions(spec: ModelSpec, reference: Window, complement: bool | None = None) -> Conventions:
    """A life keeps the `complement` that it began with, so that its totals add up when the rate is near a half."""
    cap = spec.large_losses
    if complement is not None:
        return Conventions(complement=complement)
    if spec.traits.is_binary:
        rows = reference.outcomes()
        return Conventions(complement=bool(np.average(rows.predicted, weights=rows.exposure) > 0.5))
    if not cap or cap.predictions == "capped":
        return Conventions()
    if cap.excess_share is not None:
        return Conventions(excess_share=cap.excess_share)
    rows = reference.outcomes()
    if rows.excess is None:
        return Conventions(excess_share=0.0)
    excess = rows.excess * _excess_to_come(rows.actual, rows.excess, reference.info.maturity)
    actual = rows.actual - rows.excess + excess
    share, se = excess_share(actual, excess)
    curve = None
    if share and spec.traits.per_claim:
        known = rows.actual > 0
        claims, predicted = (values[known] for values in expected_side(spec, rows, Conventions()))
        curve = ExcessCurve(actual[known], claims, predicted, cap.cap)
    return Conventions(excess_share=share, excess_se=se, excess_curve=curve)


def _excess_to_come(actual: Floats, excess: Floats, maturity: Maturity) -> float:
    """The factor that brings the excess as far on as the capped amounts are, since large claims develop later."""
    whole, over = np.nansum(actual), np.nansum(excess)
    if maturity.uncapped_share is None or not over:
        return 1.0
    whole_as_far_on = whole * maturity.reported_share / maturity.uncapped_share
    return max(float((whole_as_far_on - (whole - over)) / over), 0.0)


def prepare(spec: ModelSpec, window: Window, conventions: Conventions) -> Prepared:
    rows = window.outcomes()
    labelled = ~np.isnan(rows.actual)
    if not labelled.any():
        return Prepared(len(labelled))
    keep = slice(None) if labelled.all() else np.flatnonzero(labelled)
    actual, excess = rows.actual[keep], None
    unit = None if rows.unit is None else rows.unit[keep]
    if rows.excess is not None:
        over = rows.excess[keep]
        excess = excess_above_cap(over, actual, unit)
        actual = actual - over
    exposure, predicted = (values[keep] for values in expected_side(spec, rows, conventions))
    sample = Sample.of(actual, predicted, exposure=exposure, family=spec.traits, unit=unit)
    sample = replace(sample, has_ids=spec.has_policy_ids)
    claims = _claims(sample, None if rows.claim_count is None else rows.claim_count[keep])
    if spec.traits.has_amounts and not Policies.of_sample(sample).enough(np.arange(len(actual))):
        return Prepared(len(labelled), claims=claims)
    if claims >= spec.thresholds.min_claims:
        check_testable(sample, window.info.label)
    tested = sample.complement() if conventions.complement else sample
    in_full = sample.expected if rows.reported_share is None else exposure * predicted / rows.reported_share[keep]
    return Prepared(
        rows=len(labelled),
        given=sample,
        tested=tested,
        positions=tested.order if isinstance(keep, slice) else keep[tested.order],
        claims=claims,
        raw_ae=sample.total / in_full.sum(),
        excess=excess,
    )


def expected_side(spec: ModelSpec, rows: Outcomes, conventions: Conventions) -> tuple[Floats, Floats]:
    """Development and season thin out claims, so where they can they scale exposure and leave the ranking alone."""
    exposure, predicted = rows.exposure, rows.predicted
    for factor in (rows.reported_share, rows.season):
        if factor is not None and spec.traits.per_year:
            exposure = exposure * factor
        elif factor is not None:
            predicted = predicted * factor
    if rows.index is not None:
        predicted = predicted * rows.index
    if conventions.excess_curve:
        # The pattern is of capped amounts, so the excess is that of the final cost.
        final = predicted if rows.reported_share is None else predicted / rows.reported_share
        predicted = predicted * (1 - conventions.excess_curve.share(final))
    elif conventions.excess_share:
        predicted = predicted * (1 - conventions.excess_share)
    return exposure, np.minimum(predicted, 1 - 1e-12) if spec.traits.is_binary else predicted


def _claims(sample: Sample, counts: Floats | None) -> float:
    if sample.family.is_binary:
        return min(sample.total, sample.total_exposure - sample.total)
    if sample.family.is_compound:
        return float(np.count_nonzero(sample.by_unit(sample.actual)) if counts is None else np.nansum(counts))
    return sample.total_exposure if sample.family.per_claim else sample.total
