"""What a run's outcome, windows, verdicts, features and segments are called."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from drift_tasks.assessment.result import Result
from drift_tasks.decision.evidence import Role
from drift_tasks.decision.verdict import Verdict
from drift_tasks.periods import Period, Span
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.where import Where, describe

VERDICT_NAMES: dict[Verdict, str] = {
    "OK": "OK",
    "RECALIBRATE": "RECALIBRATE",
    "REFIT": "REFIT",
    "NO_VERDICT": "NO VERDICT",
}
SYNTHETIC = "Synthetic data: this describes no real portfolio."
REBALANCED = "after correcting the overall level"
_PERIOD_NOUNS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}

_LENGTH = 40
_POOLS = ("(rare", "(other")  # A label of merged rare categories starts with "(rare", or "(other" in old results.


@dataclass(frozen=True)
class Outcome:
    """How to speak of what a model predicts."""

    noun: str  # plural
    rate: str
    exposure: str
    currency: str | None = None  # None for counts
    is_probability: bool = False

    @property
    def total(self) -> str:
        return self.noun if self.currency is None else "claims cost"

    def figure(self, value: float, *, signed: bool = False) -> str:
        if self.currency is None:
            return fmt.count(value, signed=signed)
        return fmt.money(value, self.currency, signed=signed)

    def per_unit(self, rate: float) -> str:
        if self.currency is not None:
            return self.figure(rate)
        return f"{fmt.significant(100 * rate)}%" if self.is_probability else fmt.significant(rate)

    def heading(self, text: str) -> str:
        """Adds the currency, if there is one, to the heading of a column of totals."""
        return f"{text} ({fmt.name(self.currency, 8)})" if self.currency else text

    def quantity(self, value: float) -> str:
        """A total with its noun, such as "212 claims" or "£1.20m of claims"."""
        return f"{self.figure(value)} {'' if self.currency is None else 'of '}{self.noun}"

    def gap(self, excess: float) -> str:
        """A difference from expected, such as "212 more claims" or "£1.20m less"."""
        if self.currency is None:
            return f"{self.figure(abs(excess))} {'more' if excess > 0 else 'fewer'} {self.noun}"
        return f"{self.figure(abs(excess))} {'more' if excess > 0 else 'less'}"


def given(result: Result) -> Outcome:
    """The outcome as the model predicts it."""
    model, family = result.model, result.model.traits
    noun = fmt.name(model.outcome, 30) if model.outcome and not family.has_amounts else family.outcomes
    rate = family.rate or ("claim frequency" if noun == "claims" else f"rate of {noun}")
    return Outcome(noun, rate, family.exposure, model.currency if family.has_amounts else None, family.is_binary)


def tested(result: Result) -> Outcome:
    """The outcome that was tested. If most cases of a 0/1 model are 1, the tests count the 0s, such as non-renewals."""
    outcome = given(result)
    if not result.complement:
        return outcome
    return replace(outcome, noun=f"non-{outcome.noun}", rate=f"rate of non-{outcome.noun}")


def tested_ae(result: Result) -> str:
    return f"A/E of {tested(result).noun}" if result.complement else "A/E"


def tested_gini(result: Result) -> str:
    return f"Gini of {tested(result).noun}" if result.complement else "Gini"


def given_gini(result: Result) -> str:
    return f"Gini of {given(result).noun}" if result.complement else "Gini"


def band(result: Result) -> str:
    """The name for a band of predictions. In a 0/1 model, "price band" would be misread as a band of premium."""
    return "probability band" if result.model.traits.is_binary else "price band"


def error(result: Result) -> str:
    """The name for a prediction's error. A 0/1 model, such as lapse, sets no price, so "mispricing" would be wrong."""
    return "forecast error" if result.model.traits.is_binary else "mispricing"


def counted(result: Result) -> str:
    """The noun for what the `min_claims` threshold counts in this model, such as claims or lapses."""
    return result.model.traits.counted or tested(result).noun


def model_kind(result: Result) -> str:
    family = result.model.traits
    power = f", power {family.power:g}" if family.is_compound else ""
    return f"{fmt.capital(given(result).rate)} ({family.title}{power})"


def title(result: Result) -> str:
    return fmt.name(result.model.title or result.run.model, 120)


def label(result: Result, role: Role) -> str:
    """A window's name, for a heading."""
    window = result.windows[role]
    return window.period or (f"{role.capitalize()} data" if window.label == role else fmt.name(window.label, 40))


def reviewed(result: Result) -> str:
    """The run's period, for a heading. If its claims are too undeveloped, it adds the period judged instead."""
    young = result.run.too_young
    return f"{young.period}, judged on {label(result, 'monitor')}" if young else label(result, "monitor")


def window(result: Result, role: Role) -> str:
    """A window's name, for the inside of a sentence."""
    return result.windows[role].period or f"the {role} data"


def against(result: Result, span: Span | None) -> str:
    """Names the baseline that a finding is compared with: `span`, or else the reference window."""
    return span.replace("..", "–") if span else window(result, "reference")


def has_reference(result: Result) -> bool:
    """False if the period is its own reference, as a new version's first period may be. Nothing is compared then."""
    return not result.windows["monitor"].is_own_reference


def roles(result: Result) -> tuple[Role, ...]:
    return ("reference", "monitor") if has_reference(result) else ("monitor",)


def periods(result: Result, count: int) -> str:
    """A number of periods with its noun, such as "3 quarters"."""
    span = result.windows["monitor"].period
    return fmt.plural(count, _PERIOD_NOUNS.get(span.last.months if span else 0, "period"))


def when(result: Result, since: Period | None = None, count: int = 1) -> str:
    """Opens a sentence with the periods that it covers, so that pooled figures are not taken for this period's."""
    if count == 1:
        return f"In {window(result, 'monitor')}"
    return f"Over the {periods(result, count)} from {since}" if since else f"Over {periods(result, count)}"


def against_expected(ratio: float) -> str:
    return f"{fmt.percent(abs(ratio - 1))} {'above' if ratio > 1 else 'below'} expected"


def complement_note(result: Result) -> str:
    return (
        f"Most cases are {given(result).noun}, so the tests, bands and segments count {tested(result).noun}: "
        "the rarer outcome, in which a drift shows more clearly."
    )


@dataclass(frozen=True)
class Names:
    """What one model's features, segments and outcome are called."""

    labels: dict[str, list[str]] = field(default_factory=dict)  # the bin labels of each feature
    titles: dict[str, str] = field(default_factory=dict)
    odds_of: str | None = None  # for a 0/1 model, the outcome's name, such as "lapses"; its factors multiply the odds

    def title(self, name: str) -> str:
        """The feature's configured title, or its column name if another feature has the same title."""
        title = self.titles.get(name, name)
        shown = [self.titles.get(each, each) for each in self.labels | self.titles]
        return title if shown.count(title) <= 1 else name

    def feature(self, name: str | None) -> str:
        return fmt.name(self.title(name or ""), _LENGTH, among=(self.titles.get(each, each) for each in self.labels))

    def part(self, where: Where | None) -> str:
        """The part of the book that a rate change or an event (a storm) covers, such as: vehicle use Courier."""
        return describe({self.title(name): condition for name, condition in (where or {}).items()})

    def bin(self, feature: str | None, label: str | None) -> str:
        return fmt.name(label or "", _LENGTH, among=self.labels.get(feature or "", ()))

    def segment(self, feature: str | None, label: str | None, *, in_prose: bool = False) -> str:
        """Names a segment, as in: region “North”. With `in_prose`: the region segment “North”."""
        name, shown = self.feature(feature), self.bin(feature, label)
        quoted = f"{f'the {name} segment' if in_prose else name} “{shown}”"
        return quoted + (", a pool of categories too rare to show alone" if is_pool(label) and in_prose else "")


def names(result: Result) -> Names:
    labels = {name: drift.bins.labels for name, drift in result.features.items()}
    odds_of = given(result).noun if result.model.traits.is_binary else None
    return Names(labels, result.model.feature_titles, odds_of)


def is_pool(label: str | None) -> bool:
    return (label or "").startswith(_POOLS)


def pools(labels: Iterable[str | None]) -> str | None:
    """A sentence that explains pooled rare categories, if any of these labels is such a pool."""
    pool = next(filter(is_pool, labels), None)
    if not pool:
        return None
    return f"A label such as “{fmt.name(pool, _LENGTH)}” stands for categories too rare to show alone, pooled by name."
