"""All that the committee's paper shows of a model. It is stored, so that a paper is made without opening any run."""

from datetime import date, datetime
from math import log, pi, sqrt
from typing import Self

from drift_tasks.assessment.result import Result
from drift_tasks.config.schedule import Schedule
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.advice import Action, Advice
from drift_tasks.decision.effects import Effect
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.reporting.wording import blockers, challenger, diagnosis, history, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.level import Level

# The mean of max(Z, 0) for a standard normal Z. Multiplied by the standard deviation of the pricing errors, it gives
# the extra premium that undercharged customers would pay after a refit, as a share of the book's premium.
PAID_MORE = 1 / sqrt(2 * pi)


class FailedRun(Frozen):
    period: Period
    at: datetime  # UTC
    cause: str


class FittedLevel(Frozen):
    """`gap` is the log of the factor that new business needs, on top of the recorded changes that the run knew of."""

    gap: float
    variance: float
    written_from: date


class RunFacts(Frozen):
    """The figures and sentences that the paper needs from one run, copied once from its stored result."""

    title: str | None = None
    owner: str | None = None
    currency: str = ""
    synthetic: bool = False
    odds_of: str | None = None  # for a 0/1 model, the name of its outcome, such as "lapses"
    feature_titles: dict[str, str] = {}
    ae_label: str = "A/E"
    gini_label: str = "Gini"
    material: float = 0.05  # the model's `level_error` threshold: the smallest level error worth acting on

    headline: str | None = None
    fix: str | None = None  # what to do about a NO_VERDICT
    trend_alarm: str | None = None
    winning_challenger: str | None = None  # a sentence on the challenger, if it beat the model in use
    level: Level | None = None  # the A/E of this period alone, not pooled
    is_sound: bool = False  # its data passed every check, except perhaps for having too few claims
    raw_ae: float | None = None  # against the expected outcome in full, before any allowance for development
    expected_in_full: float | None = None
    fitted: FittedLevel | None = None
    effects: list[Effect] = []  # whether each recorded change has worked

    # The sums of money below are for a year. Each is None where no money value is known.
    book: float | None = None
    mean_claim_cost: float | None = None  # the cost per claim that turns a frequency model's counts into money
    level_money: float | None = None  # the shortfall or surplus; stored because a factor on odds does not imply it
    refit_money: float | None = None  # the extra premium that undercharged customers would pay after a refit
    refit_size: float | None = None  # the typical mispricing that a refit would remove
    challenger_size: float | None = None
    book_move: float | None = None  # the relative change in the whole book's premium, from all the run's changes

    @property
    def named(self) -> terms.Names:
        return terms.Names(titles=self.feature_titles, odds_of=self.odds_of)

    @classmethod
    def of(cls, result: Result) -> Self:
        model, gain, contest = result.model, result.gain, result.challenger
        level, raw_ae, span = result.facts["monitor"].level, result.development.raw_ae, result.windows["monitor"].period
        in_full = level and (level.actual / raw_ae if raw_ae else level.expected)
        unit = 1 if model.traits.has_amounts else model.mean_claim_cost
        book = in_full * unit * 12 / span.months if in_full and unit and span else None
        has_won = contest is not None and contest.winner == "challenger"
        return cls(
            title=model.title,
            owner=model.owner,
            currency=model.currency,
            synthetic=result.run.synthetic,
            odds_of=terms.names(result).odds_of,
            feature_titles=model.feature_titles,
            mean_claim_cost=model.mean_claim_cost,
            ae_label=terms.tested_ae(result),
            gini_label=terms.tested_gini(result),
            material=result.thresholds.level_error,
            headline=diagnosis.headline(result),
            fix=blockers.action(result) if result.blockers else None,
            trend_alarm=history.trend_alarm(result),
            winning_challenger=challenger.in_brief(contest) if contest and has_won else None,
            level=level,
            is_sound=all(each.cause == "thin" for each in result.blockers),
            raw_ae=raw_ae,
            expected_in_full=in_full,
            fitted=_fitted(result),
            effects=result.effects,
            book=book or (gain.money.amount if gain and gain.money else None),
            level_money=gain.recalibrate.money if gain and gain.recalibrate else None,
            refit_money=gain.refit.money if gain and gain.refit else None,
            refit_size=gain.refit.size if gain and gain.refit else None,
            challenger_size=contest.deviance.size if contest and has_won else None,
            book_move=result.impact.changes.overall if result.impact and result.impact.changes else None,
        )


class RunSummary(Frozen):
    """The run that gives a period's official verdict, or "counts", where the period was run more than once."""

    run_id: str
    period: Period
    as_at: date
    advice: Advice  # today's decision and open actions for this model alone; see `ModelSummary.priced`
    escalate: bool = False
    sign_offs: list[SignOff] = []  # oldest first
    allows_for: list[Recalibration] = []  # the recorded changes that the run knew of
    link: str | None = None  # within the site, and fit for a URL
    facts: RunFacts | None = None  # None if the run's folder is missing or altered

    @property
    def known(self) -> RunFacts:
        return self.facts or RunFacts()


class ModelSummary(Frozen):
    name: str
    title: str | None = None  # as it is configured today
    page: str | None = None
    schedule: Schedule = Schedule()
    runs: list[RunSummary] = []  # oldest first, of every version
    called_for: list[Action] = []  # every action so far
    recorded: list[Recalibration] = []  # the current version's changes
    note: str | None = None  # a sentence about a later run that does not count
    failure: FailedRun | None = None  # set if a run has failed since the latest one that finished
    priced: Advice | None = None  # the latest advice, after judging all models of a price (frequency × severity)
    price_claim_cost: float | None = None  # a claim's cost in its price, if `mean_claim_cost` differs materially

    @property
    def latest(self) -> RunSummary | None:
        return self.runs[-1] if self.runs else None

    @property
    def advice(self) -> Advice | None:
        return self.priced or (self.latest.advice if self.latest else None)

    def in_price(self, advice: Advice) -> Self:
        called_for = self.called_for
        if advice.price and advice.price.replaces:
            left_out = [action for action in advice.closed if action.closed == "in_price"]
            others = [action for action in called_for if (action.closed or action.is_refit) and action not in left_out]
            called_for = [*others, *left_out, *filter(None, [advice.recalibration])]
        return self.model_copy(update={"priced": advice, "called_for": called_for})

    @property
    def facts(self) -> RunFacts:
        return self.latest.known if self.latest else RunFacts()

    @property
    def heading(self) -> str:
        return fmt.name(self.title or self.facts.title or self.name, 120)

    @property
    def state(self) -> Verdict | None:
        return self.advice.verdict if self.advice and not self.advice.set_aside else None

    @property
    def open_actions(self) -> list[Action]:
        return self.advice.actions if self.advice else []

    @property
    def this_version(self) -> list[RunSummary]:
        return [run for run in self.runs if run.advice.review.version == self.runs[-1].advice.review.version]

    @property
    def refit_estimate(self) -> RunSummary | None:
        """The latest run to estimate what a refit would gain, whether or not it called for one."""
        estimated = (run for run in self.this_version if run.known.refit_size is not None or run.known.refit_money)
        return max(estimated, key=lambda run: run.period.end, default=None)

    @property
    def reviews(self) -> list[Review]:
        return [run.advice.review for run in self.this_version]


def _fitted(result: Result) -> FittedLevel | None:
    level = result.pooled.level if result.pooled else None
    if not (level and (new := level.new_business)):
        return None
    return FittedLevel(gap=log(new.factor.value), variance=new.variance, written_from=new.written_from)
