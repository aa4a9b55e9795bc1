"""The committee's paper: an agenda ranked by money, the prices, and a line for each other model.

A price is a configured group of models, such as frequency × severity, that is judged as a whole.
The overview is the same page with no period. The paper for a year adds each model's record of that year.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import takewhile
from math import expm1, log1p
from statistics import median
from typing import Any

from drift_tasks.config.branding import Branding
from drift_tasks.config.prices import Price
from drift_tasks.decision.advice import Action
from drift_tasks.decision.agenda import STATUSES, Circumstances, Matter, Status, matters, status
from drift_tasks.decision.changes import Change
from drift_tasks.decision.price import whole_book
from drift_tasks.periods import MONTHS_IN, Period
from drift_tasks.reporting.prices import JudgedPrice, judge_prices
from drift_tasks.reporting.summaries import PAID_MORE, ModelSummary, RunFacts, RunSummary
from drift_tasks.reporting.templating import masthead, render

HTML, PDF = "paper.html", "paper.pdf"
_DEAREST = 3  # how many of the costliest items are named at the top, in each currency


@dataclass(frozen=True)
class Line:
    """One model's points for the agenda that share a status. `expected` is the latest period that is due a run."""

    model: ModelSummary
    matters: list[Matter]
    expected: Period | None


@dataclass(frozen=True)
class Item:
    """An item of the agenda: one model, or several models of one price whose actions are listed together."""

    status: Status
    lines: list[Line]
    price: JudgedPrice | None
    currency: str
    money: float | None  # at stake in a year
    book: float | None = None  # a year's expected claims cost, which ranks the models with no up-to-date verdict

    @property
    def is_escalated(self) -> bool:
        return any(matter.topic == "escalation" for line in self.lines for matter in line.matters)


@dataclass(frozen=True)
class Paper:
    period: Period | None
    made_at: datetime
    models: dict[str, ModelSummary]
    statuses: dict[str, Status]
    prices: dict[str, JudgedPrice]
    agenda: list[Item]  # ordered by status, then currency, then money at stake

    @property
    def is_annual(self) -> bool:
        return self.period is not None and self.period.months == 12

    @property
    def is_synthetic(self) -> bool:
        return any(model.facts.synthetic for model in self.models.values())

    @property
    def others(self) -> list[ModelSummary]:
        return [model for name, model in self.models.items() if self.statuses[name] == "no_action"]

    @property
    def not_current(self) -> list[Item]:
        """One item for each model with no up-to-date verdict, including any whose run was escalated without one."""
        unknown = (item for item in self.agenda if item.status == "not_current" or item.is_escalated)
        return list({item.lines[0].model.name: item for item in unknown}.values())

    @property
    def dearest(self) -> dict[str, list[Item]]:
        """The items with the most money at stake, by currency. Skips one whose models are all listed already."""
        found: dict[str, list[Item]] = {item.currency: [] for item in self.agenda if item.money}
        named: set[str] = set()
        for item in sorted((item for item in self.agenda if item.money), key=lambda item: -(item.money or 0)):
            names = {line.model.name for line in item.lines}
            if len(found[item.currency]) < _DEAREST and not names <= named:
                found[item.currency].append(item)
                named |= names
        return found

    def items(self, wanted: Status) -> list[Item]:
        return [item for item in self.agenda if item.status == wanted]

    def number(self, item: Item) -> int:
        return next(at for at, each in enumerate(self.agenda, 1) if each is item)

    def price_status(self, price: JudgedPrice) -> Status:
        return min((self.statuses[model] for model in price.members), key=STATUSES.index)

    def runs_of_the_year(self, model: ModelSummary) -> list[RunSummary]:
        runs = (run for run in model.runs if not run.advice.set_aside)
        return [run for run in runs if self.period and run.period.overlaps(self.period)]

    def actions_of_the_year(self, model: ModelSummary) -> list[Action]:
        """The model's actions that were called for or closed in the paper's year, and any that are still open."""

        def is_in_it(action: Action) -> bool:
            periods = (action.period, action.updated, action.closed_by and action.closed_by.period)
            return not action.closed or any(each and self.period and each.overlaps(self.period) for each in periods)

        return list(filter(is_in_it, model.called_for))

    def to_dict(self) -> dict[str, Any]:
        def listed(changes: Iterable[Change], **more: str) -> list[dict[str, Any]]:
            return [change.model_dump(mode="json", by_alias=True) | more for change in changes]

        def of_model(model: ModelSummary) -> dict[str, Any]:
            own = [item for item in self.agenda if not item.price and item.lines[0].model is model]
            return {
                "verdict": model.state or "NO_VERDICT",
                "status": self.statuses[model.name],
                "changes": listed(change for action in model.open_actions for change in action.changes),
                "period": model.latest and model.latest.period,
                "at_stake": max((item.money for item in own if item.money), default=None),
                "currency": model.facts.currency,
            }

        def of_price(price: JudgedPrice) -> dict[str, Any]:
            needed, changes = price.found.needed, price.found.changes
            return {
                "verdict": price.found.verdict,
                "status": self.price_status(price),
                "changes": [each for model, own in changes.items() for each in listed(own, model=model)],
                "needed": needed and needed.model_dump(include={"factor", "low", "high"}),
                "at_stake": max(
                    (item.money for item in self.agenda if item.price is price and item.money), default=None
                ),
                "currency": price.currency,
            }

        return {
            "period": self.period,
            "models": {name: of_model(model) for name, model in self.models.items()},
            "prices": {name: of_price(price) for name, price in self.prices.items()},
        }


def assemble(
    summaries: Iterable[ModelSummary],
    prices: Mapping[str, Price],
    *,
    made_at: datetime,
    period: Period | None = None,
    shown: Collection[str] | None = None,
) -> Paper:
    """Builds the paper from the `shown` models, and from the prices whose models are all shown.

    Every price is judged before any model is hidden, so a shown model's actions are the same for every reader.
    """
    judged, models = judge_prices(prices, summaries)
    models = {name: model for name, model in models.items() if shown is None or name in shown}
    judged = {name: price for name, price in judged.items() if price.members.keys() <= models.keys()}
    statuses: dict[str, Status] = {}
    groups: dict[tuple[Status, bool, str], list[Line]] = {}
    for name, model in models.items():
        now = _circumstances(model, period, made_at.date())
        found = matters(model.advice, model.reviews, now)
        statuses[name] = status(found)
        price = next((price.name for price in judged.values() if name in price.members), None)
        for each in dict.fromkeys(matter.status for matter in found):
            own = [matter for matter in found if matter.status == each]
            joins = price is not None and all(matter.topic == "action" for matter in own)
            groups.setdefault((each, joins, str(price) if joins else name), []).append(Line(model, own, now.expected))
    items = [
        _item(each, lines, judged[name] if joins else None, judged) for (each, joins, name), lines in groups.items()
    ]
    currencies = [currency for currency, _ in Counter(model.facts.currency for model in models.values()).most_common()]

    def rank(item: Item) -> tuple[int, int, int, float]:
        """Orders by status, currency and money. Within a status, an escalation with no sum of money comes first."""
        amount = item.money or item.book
        place = 1 if amount else 0 if item.is_escalated else 2
        return STATUSES.index(item.status), place, currencies.index(item.currency) if amount else 0, -(amount or 0)

    return Paper(period, made_at, models, statuses, judged, sorted(items, key=rank))


def render_paper(paper: Paper, branding: Branding, *, root: str | None = "") -> str:
    """Renders the paper. `root` is the path or URL of the site, for links. With None the page has no links."""
    return render("paper.html", paper=paper, root=root, **masthead(branding))


def _circumstances(model: ModelSummary, period: Period | None, today: date) -> Circumstances:
    if not model.latest:
        return Circumstances(today, has_failed=model.failure is not None)
    months = model.latest.period.months
    frequency = next(name for name, length in MONTHS_IN.items() if length == months)
    # A run is late from the day after it was due.
    expected = model.schedule.model_copy(update={"frequency": frequency}).latest_due(today - timedelta(days=1))
    if period:
        expected = min(expected, Period.containing(period.end, months).shifted(-1))
    judged = [run for run in model.this_version if run.advice.review.verdict != "NO_VERDICT"]
    winning = list(takewhile(lambda run: run.known.winning_challenger, reversed(judged)))
    return Circumstances(
        today,
        expected,
        has_failed=model.failure is not None,
        is_escalated=model.latest.escalate,
        challenger_since=winning[-1].period if winning else None,
    )


def _item(status: Status, lines: list[Line], price: JudgedPrice | None, prices: Mapping[str, JudgedPrice]) -> Item:
    if price and price.currency is not None and price.cost:
        return Item(status, lines, price, price.currency, _at_stake_in_price(price, lines))
    model = lines[0].model
    currency, book = model.facts.currency, model.facts.book
    # A model that is part of a price is valued at that price's cost, so that the paper gives one book one sum.
    for each in reversed(list(prices.values())):
        if model.name in each.members and each.currency is not None and each.cost_of(model.name):
            currency, book = each.currency, each.cost_of(model.name)
    if status == "not_current":
        return Item(status, lines, None, currency, None, book)
    stakes = [_at_stake(model, matter, book) for matter in lines[0].matters]
    # A challenger and a refit would remove the same mispricing, so their sums are not added.
    actions = sum(stake for stake, matter in zip(stakes, lines[0].matters, strict=True) if matter.action)
    return Item(status, lines, price, currency, None if price else max(actions, *stakes) or None)


def _at_stake(model: ModelSummary, matter: Matter, book: float | None) -> float:
    facts, action = model.facts, matter.action
    if matter.topic == "escalation":
        return (book or 0) * abs(facts.level.ratio - 1) if facts.level else 0
    if matter.topic == "challenger":
        size = next(run.known.challenger_size for run in reversed(model.runs) if run.known.challenger_size)
        return (book or 0) * size * PAID_MORE
    if not action:
        return 0
    if action.is_refit:
        latest = model.refit_estimate.known if model.refit_estimate else RunFacts()
        if latest.refit_money and latest.mean_claim_cost and latest.book and book and book != facts.book:
            return latest.refit_money * book / latest.book  # revalued at the price's cost per claim
        return latest.refit_money or (book or 0) * (latest.refit_size or 0) * PAID_MORE
    called = _called_by(model, action)
    level = _change_of_level(action.changes, called)
    if level and facts.odds_of and called.level_money:
        return called.level_money
    return (book or 0) * abs(expm1(level))


def _called_by(model: ModelSummary, action: Action) -> RunFacts:
    return next((run.known for run in model.this_version if run.period == action.last_called), model.facts)


def _change_of_level(changes: list[Change], called: RunFacts) -> float:
    """The log of the whole-book factor, less any part of it that only offsets the segment loadings.

    The money that the loadings move is counted under the refit, so it is left out here.
    """
    level = whole_book(changes)
    if called.book_move is None or not any(change.where for change in changes):
        return level
    return median([0, level, log1p(called.book_move)])


def _at_stake_in_price(price: JudgedPrice, lines: list[Line]) -> float | None:
    """A year's money at stake in a price: each peril's change of level, plus what the refits would move.

    Refitting the price's total model would move the same money as refitting its parts, so only the larger sum counts.
    """
    open_here = [(line.model, each) for line in lines for each in line.matters if each.action]
    levels = {
        model.name: _change_of_level(price.found.changes.get(model.name, []), _called_by(model, each.action))
        for model, each in open_here
        if each.action and not each.action.is_refit
    }
    on_total = levels.get(price.settings.total or "", 0)
    level = sum(
        peril.cost * abs(expm1(on_total + sum(levels.get(name, 0) for name in peril.models)))
        for peril in price.perils.values()
    )
    refits = {
        model.name: _at_stake(model, each, price.cost_of(model.name))
        for model, each in open_here
        if each.action and each.action.is_refit
    }
    of_total = refits.pop(price.settings.total or "", 0)
    return level + max(of_total, sum(refits.values())) or None
