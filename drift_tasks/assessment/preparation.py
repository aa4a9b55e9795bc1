"""Makes the actual and expected outcomes of a window (a period's rows) comparable, once for all the statistics."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_tasks.assessment.privacy import total_above_cap
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.evidence import AboveCap
from drift_tasks.development.facts import Maturity
from drift_tasks.errors import InputError, Private, Setting
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.distribution import is_the_commoner
from drift_tasks.stats.large_losses import AboveCapCurve, excess_share, unseen_tail
from drift_tasks.stats.policies import counted_claims
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE, MANY_POLICIES, Sample

# A policy whose claim count is off its prediction both tenfold and by over 30 is a data error, even for a fleet.
_WILD_RATIO, _WILD_CLAIMS = 10, 30


@dataclass(frozen=True)
class Conventions:
    """Choices made from the reference window and used for both. With `complement`, a 0/1 outcome's 0s are tested."""

    complement: bool = False
    excess_share: float | None = None
    above_cap_se: float = 0.0
    unseen_share: float = 0.0  # the cost of losses too rare to be in the reference, as a share of its uncapped total
    above_cap_curve: AboveCapCurve | None = None  # gives the share above the cap for each predicted claim size


@dataclass(frozen=True)
class Prepared:
    """A window's rows, ready to test. The samples are None if no row has an outcome or few policies have amounts."""

    rows: int
    given: Sample | None = None
    tested: Sample | None = None  # `given` or, with `Conventions.complement`, `given` with its 0s and 1s swapped
    # The position in the window of each of the tested sample's rows.
    positions: Integers = field(default_factory=lambda: np.empty(0, int))
    claims: float = 0.0
    raw_ae: float | None = None
    above_cap: AboveCap | None = None
    unseen_share: float = 0.0  # see `Conventions`

    @property
    def measurable(self) -> Sample | None:
        return self.tested if self.tested and self.tested.is_measurable else None


def choose_conventions(spec: ModelSpec, reference: Window, complement: bool | None = None) -> Conventions:
    """Chooses the conventions from the reference.

    A model version keeps its first `complement`. Otherwise a rate near 50% could pool some periods' 0s with others' 1s.
    """
    cap = spec.large_losses
    if complement is not None:
        return Conventions(complement=complement)
    if spec.traits.is_binary:
        rows = reference.outcomes()
        return Conventions(complement=is_the_commoner(rows.predicted, rows.exposure))
    if not cap or cap.predictions == "capped":
        return Conventions()
    if cap.excess_share is not None:
        return Conventions(excess_share=cap.excess_share)
    rows = reference.outcomes()
    if rows.above_cap is None:
        return Conventions(excess_share=0.0)
    above_cap = rows.above_cap * _above_cap_to_come(rows.actual, rows.above_cap, reference.info.maturity)
    actual = rows.actual - rows.above_cap + above_cap
    share, se = excess_share(actual, above_cap)
    curve, known, unseen = None, rows.actual > 0, 0.0
    if share:
        losses = Sample.of(actual[known], np.ones(np.count_nonzero(known)), family="gamma")
        unseen = unseen_tail(losses) / losses.total
    if share and spec.traits.per_claim:
        claims, predicted = (values[known] for values in expected_side(spec, rows, Conventions()))
        curve = AboveCapCurve(actual[known], claims, predicted, cap.cap)
    return Conventions(excess_share=share, above_cap_se=se, unseen_share=unseen, above_cap_curve=curve)


def _above_cap_to_come(actual: Floats, above_cap: Floats, maturity: Maturity) -> float:
    """The factor that makes amounts above the large-loss cap as developed as those below it, which develop sooner."""
    whole, over = np.nansum(actual), np.nansum(above_cap)
    if maturity.uncapped_share is None or not over:
        return 1.0
    whole_as_far_on = whole * maturity.reported_share / maturity.uncapped_share
    return max(float((whole_as_far_on - (whole - over)) / over), 0.0)


def prepare(spec: ModelSpec, window: Window, conventions: Conventions) -> Prepared:
    rows, labelled = window.outcomes(), None
    count, unknown = len(rows.actual), np.isnan(rows.actual)
    if unknown.all():
        return Prepared(count)
    if unknown.any():
        labelled = np.flatnonzero(~unknown)
        rows = rows.only(labelled)
    exposure, predicted = expected_side(spec, rows, conventions)
    sample = Sample.of(rows.capped_actual, predicted, exposure=exposure, family=spec.traits, policy=rows.policy)
    counts = None if rows.claim_count is None or spec.has_policy_ids else rows.claim_count.take(sample.order)
    sample = replace(sample, has_ids=spec.has_policy_ids, claim_count=counts)
    claims = counted_claims(sample.family, sample.actual, sample.exposure, sample.policy, rows.claim_count)
    behind_amounts = sample.claim_rows if sample.total else np.arange(len(sample.actual))
    if spec.traits.has_amounts and not sample.policies.enough(behind_amounts):
        return Prepared(count, claims=claims)
    if claims >= spec.thresholds.min_claims:
        _check_testable(sample, window.info.label)
    tested = sample.complement() if conventions.complement else sample
    in_full = sample.expected if rows.reported_share is None else exposure * predicted / rows.reported_share
    return Prepared(
        rows=count,
        given=sample,
        tested=tested,
        positions=tested.order if labelled is None else labelled[tested.order],
        claims=claims,
        raw_ae=sample.total / in_full.sum(),
        above_cap=None if rows.above_cap is None else total_above_cap(rows.above_cap, rows.actual, rows.policy),
        unseen_share=conventions.unseen_share,
    )


def expected_side(spec: ModelSpec, rows: Outcomes, conventions: Conventions) -> tuple[Floats, Floats]:
    """The exposure and the predicted rates, allowing for development, seasons, events, indexation and the cap.

    For rates per year, development, seasons and events scale the exposure, so the predictions keep their ranking.
    """
    exposure, predicted = rows.exposure, rows.predicted
    for factor in (rows.reported_share, rows.season, rows.ordinary_share):
        if factor is not None and spec.traits.per_year:
            exposure = exposure * factor
        elif factor is not None:
            predicted = predicted * factor
    if rows.index is not None:
        predicted = predicted * rows.index
    if conventions.above_cap_curve:
        # The curve takes ultimate claim sizes, so the predictions are converted back to ultimate to look it up.
        final = predicted if rows.reported_share is None else predicted / rows.reported_share
        predicted = predicted * (1 - conventions.above_cap_curve.share(final))
    elif conventions.excess_share:
        predicted = predicted * (1 - conventions.excess_share)
    return exposure, np.minimum(predicted, 1 - 1e-12) if spec.traits.is_binary else predicted


def _check_testable(sample: Sample, window: str) -> None:
    """Refuses a sample whose variances would mean nothing, and so would pass any model."""
    actual = sample.by_policy(sample.actual)
    claimants = np.count_nonzero(actual)
    if claimants < min(FEWEST_FOR_A_VARIANCE, len(sample.claim_rows)):
        raise InputError(
            f"In {window}, ",
            Setting("columns.policy_id"),
            f" puts all the claims on under {FEWEST_FOR_A_VARIANCE} policies. "
            "Check that it is not a placeholder, or a long number that a spreadsheet has rounded.",
        )
    if sample.family.has_amounts:
        if claimants < FEWEST_FOR_A_VARIANCE:
            raise InputError(
                f"In {window}, the amounts stand in only {claimants} rows, too few to show how much they vary. "
                "Give a row for each policy or claim, not totals by group."
            )
    elif len(actual) >= MANY_POLICIES:
        expected = sample.by_policy(sample.expected)
        worst = np.abs(actual - expected).argmax()
        low, high = sorted((actual[worst], expected[worst]))
        # A residual above √(2 × total claims) would by itself triple the estimated dispersion.
        if high > _WILD_RATIO * low and high - low > max(np.sqrt(2 * sample.total), _WILD_CLAIMS):
            raise InputError(
                f"In {window}, one policy's outcome is so far from its prediction",
                Private(f" ({actual[worst]:,.0f} where {expected[worst]:,.3g} is expected)"),
                " that it would drown the evidence of all the others. Fix it if it is a placeholder, or leave it out.",
            )
