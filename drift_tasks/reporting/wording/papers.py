"""The committee paper's sentences on each agenda item, and on each price (a group of models judged as a whole)."""

from math import exp, expm1, sqrt
from typing import TYPE_CHECKING

from drift_tasks.decision.advice import Action
from drift_tasks.decision.agenda import Matter, Status
from drift_tasks.decision.review import Review
from drift_tasks.reporting.wording import actions, history, model_history
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording.terms import Names
from drift_tasks.stats.tails import Z_95

if TYPE_CHECKING:
    from drift_tasks.reporting.paper import Item, Line, Paper
    from drift_tasks.reporting.prices import JudgedPrice
    from drift_tasks.reporting.summaries import ModelSummary

HEADINGS: dict[Status, str] = {
    "needs_decision": "Needs a decision",
    "overdue": "Overdue",
    "not_current": "Not current",
    "decided": "Decided, still to do",
}
COLOURS: dict[Status, str] = {
    "needs_decision": "RECALIBRATE",
    "overdue": "REFIT",
    "not_current": "NO_VERDICT",
    "decided": "OK",
}
MONEY = (
    "At stake is a year’s money: the shortfall or surplus of a wrong level, and for a refit or a challenger what the "
    "undercharged would pay more. Sums in different currencies are ranked apart, and never converted or added."
)


def title(paper: "Paper") -> str:
    if not paper.period:
        return "All models"
    return f"{'Annual validation report' if paper.is_annual else 'Model Committee paper'}, {paper.period}"


def subject(paper: "Paper") -> str:
    words: dict[Status, str] = {"needs_decision": "to decide", "overdue": "overdue", "not_current": "not current"}
    counts = [f"{len(paper.items(status))} {said}" for status, said in words.items() if paper.items(status)]
    return f"[{', '.join(counts) or 'Nothing to decide'}] {title(paper)}{' (synthetic data)' * paper.is_synthetic}"


def scope(paper: "Paper") -> str:
    prices = f" and {fmt.plural(len(paper.prices), 'price')}" if paper.prices else ""
    runs = f" It has the runs up to {paper.period}, and every decision so far." if paper.period else ""
    covered = fmt.plural(len(paper.models) - len(paper.others), "model")
    joined = f" The agenda covers {covered} in {fmt.plural(len(paper.agenda), 'item')}." if paper.agenda else ""
    return f"{fmt.plural(len(paper.models), 'model')}{prices}, as on {fmt.day(paper.made_at)}.{runs}{joined}"


def name(item: "Item") -> str:
    price = item.price
    return f"{actions.price_title(price.name, price.settings)} (price)" if price else item.lines[0].model.heading


def money(item: "Item") -> str:
    if item.status == "not_current":
        return fmt.money(item.book, item.currency) if item.book else fmt.NOTHING
    return fmt.money(item.money, item.currency) if item.money else "Not valued"


def in_short(item: "Item") -> str:
    """Names what an agenda item is about, such as "refit and better challenger"."""

    def kind(matter: Matter) -> str:
        if matter.action:
            return "refit" if matter.action.is_refit or matter.action.interim else "recalibration"
        return {"escalation": "escalated", "challenger": "better challenger"}.get(matter.topic, "lapsed sign-off")

    return fmt.listed(list(dict.fromkeys(kind(matter) for line in item.lines for matter in line.matters)))


def why_not_current(item: "Item") -> str:
    """Says in a few words why a model's health is unknown, for the list at the top of the paper."""
    line = item.lines[0]
    why = {"failed": "its run failed", "late": f"no run for {line.expected}", "never_run": "no run yet"}
    return "no verdict, escalated" if item.is_escalated else why.get(line.matters[0].topic, "no verdict")


def paragraphs(line: "Line") -> list[tuple[str, str]]:
    """For each of one model's agenda points, what the committee is asked to do, and then the background."""
    return [_action(line, each, each.action) if each.action else _matter(line, each) for each in line.matters]


def asked(item: "Item") -> str:
    """All that an item asks for, without the background."""
    said = []
    for line in item.lines:
        said += [f"{line.model.heading}:" if item.price else "", *(words for words, _ in paragraphs(line))]
    return fmt.sentences(*said, (when := due(item)) and f"{when}.")


def owners(item: "Item") -> str:
    return fmt.listed([*dict.fromkeys(fmt.name(owner) for line in item.lines if (owner := line.model.facts.owner))])


def due(item: "Item") -> str | None:
    days = [matter.due for line in item.lines for matter in line.matters if matter.due]
    return f"{'Was due' if item.status == 'overdue' else 'Due'} by {fmt.day(min(days))}" if days else None


def the_rest(paper: "Paper") -> str:
    count = len(paper.others)
    return f"{fmt.plural(count, 'other model' if paper.agenda else 'model')} need{'s' * (count == 1)} no action."


def notes(model: "ModelSummary") -> list[str]:
    """What to know of a model that needs no action."""
    advice, facts = model.advice, model.facts
    assert advice
    review = advice.review
    recent = [change for change in model.recorded if review.period and change.start > review.period.start]
    said = [
        actions.by_its_price(advice),
        *(model_history.on_record(change, model.facts.named) for change in recent),
        history.outcome(review) if review.is_overridden else None,
        *actions.follow_ups(advice, but="watch_list"),
        "Its report has minor points to watch." if "watch_list" in review.follow_ups else None,
        "A challenger is better, and this has been signed off." if facts.winning_challenger else None,
        facts.trend_alarm and f"{facts.trend_alarm}.",
        model.note,
    ]
    return [line for line in said if line]


def gap(price: "JudgedPrice", *models: str | None, with_interval: bool = False) -> str:
    """The percentage by which the cost of new business is estimated to exceed the product of these models."""
    members = [price.members[model] for model in models if model]
    if not members:
        return fmt.NOTHING
    value, margin = sum(each.gap for each in members), Z_95 * sqrt(sum(each.variance for each in members))
    middle, low, high = (fmt.percent(expm1(value + side * margin), signed=True) for side in (0, -1, 1))
    return f"{middle} ({low} to {high})" if with_interval else middle


def on_total(price: "JudgedPrice") -> str | None:
    total = price.members.get(price.settings.total or "")
    if price.found.rests_on_total:
        return "The price’s figure comes from its total’s own run, which differs from the sum of its perils."
    if not (total and total.recorded):
        return None
    return f"The perils’ figures come before the × {fmt.fixed(exp(total.recorded))} that is recorded on the total."


def claim_costs(paper: "Paper", price: "JudgedPrice") -> list[str]:
    return [
        f"The reports of {model.heading} count a claim at {fmt.money(given, model.facts.currency)}, its "
        f"mean_claim_cost, but this price expects {fmt.money(model.price_claim_cost, price.currency or '')}. "
        "The sums here use the price’s figure, so they differ from those reports’. Update mean_claim_cost."
        for model in (paper.models[name] for name in price.members)
        if model.price_claim_cost and (given := model.facts.mean_claim_cost)
    ]


def changes_made(paper: "Paper", model: "ModelSummary") -> list[str]:
    """Says whether each recorded change has worked, according to the last run of the year that measured it."""
    runs = paper.runs_of_the_year(model)
    judged = {(each.start, each.factor): each for run in runs for each in run.known.effects}
    waiting = (change for change in model.recorded if (change.start, change.factor) not in judged)
    in_year = [change for change in waiting if paper.period and change.start >= paper.period.start]
    return [
        *(model_history.in_words(each, model.facts.named) for each in judged.values()),
        *(f"{model_history.on_record(each, model.facts.named)} No run of the year could judge it." for each in in_year),
    ]


def price_level(price: "JudgedPrice") -> str:
    needed = price.found.needed
    if price.currency is None:
        return "Its models have different currencies, so their errors cannot be added."
    if not (needed and needed.low and needed.high):
        return "None of its perils has a run to judge it by yet."
    cost = f", on expected claims of {fmt.money(price.cost, price.currency)} a year" if price.cost else ""
    off = f"{fmt.percent(abs(needed.factor - 1))} {'more' if needed.factor > 1 else 'less'}"
    interval = fmt.percent_span(needed.low - 1, needed.high - 1)
    return f"After all recorded changes, new business will cost {off} than expected (95% interval {interval}){cost}."


def no_result(model: "ModelSummary") -> tuple[str, str]:
    """The paragraph on a model whose last run failed, or that has no run that counts. Its own page gives it too."""
    if failure := model.failure:
        cause = f"{failure.period} could not be judged on {fmt.day(failure.at)}: {fmt.name(failure.cause, 300)}"
        asked = "Run failed, so its health is unknown. Fix the cause and run it again."
        return asked, fmt.sentences(cause, _last_known(model))
    aside = model.advice and model.advice.set_aside
    return "No result, so its health is unknown.", actions.not_counted(aside.reason) if aside else "It has had no run."


def _matter(line: "Line", matter: Matter) -> tuple[str, str]:
    """The paragraph on a point that is not an open action."""
    model, facts, latest = line.model, line.model.facts, line.model.latest
    if matter.topic in ("failed", "never_run") or not latest:
        return no_result(model)
    if matter.topic == "late":
        return f"No run for {line.expected}, so its health is unknown.", _last_known(model)
    if matter.topic == "no_verdict":
        background = fmt.sentences(facts.headline, facts.fix, history.signed(latest.advice.review.sign_off))
        return f"No verdict for {latest.period}, so its health is unknown.", background
    if matter.topic == "escalation":
        ae = f": the {facts.ae_label} of {latest.period} is {fmt.fixed(facts.level.ratio, 2)}" if facts.level else ""
        background = fmt.sentences(facts.headline, facts.fix)
        return f"Escalated{ae}. Decide what to do if a check of the data confirms it.", background
    if matter.topic == "challenger":
        won = next(run.known.winning_challenger for run in reversed(model.runs) if run.known.winning_challenger)
        serves = "Adopting it would be the refit, and would end any interim changes." if latest.advice.refit else None
        return "Decide whether to adopt the challenger.", fmt.sentences(won, serves)
    return "Decide again.", (matter.review and actions.lapse(matter.review)) or ""


def _action(line: "Line", matter: Matter, action: Action) -> tuple[str, str]:
    """The paragraph on an open action. A refit leaves its background to any interim changes that follow it."""
    model, later = line.model, [each.action for each in line.matters[line.matters.index(matter) + 1 :] if each.action]
    assert model.advice
    follow_ups = [] if later else actions.follow_ups(model.advice, but="watch_list")
    order = fmt.sentences(actions.order(action, model.facts.named), *follow_ups)
    if any(each.interim for each in later):
        return order, ""
    is_loaded = action.is_refit and any(each.interim and each.closed == "applied" for each in model.called_for)
    loaded = "Interim changes have been recorded as live." if is_loaded else None
    return order, fmt.sentences(_finding(model, action), loaded, _decision(matter.review, action, model.facts.named))


def _finding(model: "ModelSummary", action: Action) -> str:
    if model.advice and model.advice.price and model.advice.price.replaces and not action.is_refit:
        if model.advice.review.changes:
            return "Its own run asks for another factor, which does not allow for the price’s other changes."
        return "Its error is too small to act on alone, but not as part of the price."
    call = next((each for each in model.open_actions if each.is_refit), action) if action.interim else action
    run = next((run for run in model.this_version if run.period == call.last_called), None)
    found = run.known.headline if run and call.verdict == call.in_force else None
    said, latest = [found, f"Called for since {call.period}."], model.refit_estimate
    if call.is_refit and latest and latest.period != call.last_called and latest.known.refit_size is not None:
        said[0] = found and f"In {call.last_called}: {found}"
        size = fmt.percent(latest.known.refit_size)
        said.append(f"By the run of {latest.period}, a refit would now remove a typical error of {size}.")
    return fmt.sentences(*said)


def _decision(review: Review | None, action: Action, named: Names) -> str | None:
    """Who signed the action off and, if it has changed since, what they signed."""
    if not (review and review.sign_off):
        return None
    signed = history.outcome(review) if review.is_overridden else history.signed(review.sign_off)
    is_same = actions.instruction(review.approved, named) == actions.instruction(action.changes, named)
    if is_same or action.is_refit or not review.is_signed:
        return signed
    approved = actions.in_short(review.approved, named) or "the refit alone"
    return f"{signed} That was for {approved}. The latest review asks for the above."


def _last_known(model: "ModelSummary") -> str:
    return f"Its last run: {history.outcome(model.reviews[-1])}" if model.state else ""
