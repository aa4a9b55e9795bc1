"""One period's review: its figures, the pipeline's verdict and changes, and what a person decided."""

from datetime import date, datetime
from typing import Literal

from drift_tasks.decision.changes import Change
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.estimate import Estimate

MOST_PERIODS_SHOWN = 36  # A run's series shows at most this many earlier periods. The model's page has them all.
# Doubts that a person must resolve before applying the changes.
Condition = Literal["may_be_seasonal", "may_not_last", "evidence_changed", "misfit_gone"]
# What the model's owner should see to, although no price changes.
FollowUp = Literal["factor_not_applied", "factor_pending", "watch_list", "retraining_trigger"]


class PeriodFigures(Frozen):
    """One period's figures. Only `psi` depends on a reference, so the others' errors are independent across periods."""

    period: Period
    actual: float
    expected: float
    ae: float
    gini: float
    expected_gini: float
    gmcb: float | None = None
    lmcb: float | None = None
    psi: float | None = None  # the highest of any feature, against that run's reference
    log_ae: Estimate | None = None  # for a 0/1 outcome, the log A/E of the rarer value
    gini_ratio: Estimate | None = None  # gini / expected_gini


class SignOff(Frozen):
    decision: Literal["accept", "override", "reject"]  # "reject" is an approval refused in Airflow; it closes no action
    by: str
    at: datetime
    reason: str = ""
    verdict: Verdict | None = None  # the verdict that an override sets; the pipeline's own stays on record
    factor: float | None = None  # to apply, with an override to RECALIBRATE
    due: date | None = None  # the last day on which to do what the decision calls for


class Review(Frozen):
    period: Period | None = None  # None for frames without dates
    version: str = ""
    verdict: Verdict | None = None  # the pipeline's. None for a period that served only as a reference
    factor: float | None = None  # for the whole book, with a RECALIBRATE
    figures: PeriodFigures | None = None  # None where the period failed the data checks
    sign_off: SignOff | None = None
    # a sign-off on an earlier run of the period, void since the evidence changed materially
    lapsed: SignOff | None = None
    changes: list[Change] = []
    signed_for: list[Change] | None = (
        None  # the changes signed on an earlier run of the period, if that sign-off carries over
    )
    conditions: list[Condition] = []
    follow_ups: list[FollowUp] = []
    allows_for: list[date] = []  # the start dates of the recorded rate changes that `changes` come on top of
    unapplied: list[date] = []  # the starts of recorded changes that never reached the predictions
    unsupported: list[Verdict] = []  # earlier verdicts that the data, since corrected, no longer support
    loadings_worked: list[date] = []  # the start dates of segment factors that fixed their A/E; empty if any failed
    weaker_checks: bool = False  # this run's settings detect less than those of the run that asked for open changes

    @property
    def in_force(self) -> Verdict:
        """The verdict to act on: an override's, or else the pipeline's."""
        return (self.sign_off and self.sign_off.verdict) or self.verdict or "NO_VERDICT"

    @property
    def is_signed(self) -> bool:
        """Whether a person has accepted or overridden it. A rejection does not count."""
        return self.sign_off is not None and self.sign_off.decision != "reject"

    @property
    def is_overridden(self) -> bool:
        return self.sign_off is not None and self.sign_off.verdict is not None

    @property
    def to_apply(self) -> list[Change]:
        """A person's own factor takes the place of the pipeline's changes."""
        if self.sign_off and self.sign_off.factor:
            return [Change(factor=self.sign_off.factor)]
        return self.changes if self.in_force in ("RECALIBRATE", "REFIT") else []

    @property
    def approved(self) -> list[Change]:
        """The changes that were to be applied when it was signed."""
        return self.to_apply if self.signed_for is None else self.signed_for

    @property
    def accepts_the_error(self) -> bool:
        """A person has overridden the pipeline's call with a milder one."""
        return self.in_force != self.verdict and (
            self.verdict == "REFIT" or (self.verdict, self.in_force) == ("RECALIBRATE", "OK")
        )

    @property
    def closes_refit(self) -> bool:
        """Whether a person cancelled the refit, by overriding a REFIT to a milder verdict or by overriding OK to OK."""
        return (
            self.is_overridden
            and self.in_force != "REFIT"
            and (self.verdict == "REFIT" or self.verdict == self.in_force == "OK")
        )
