"""The committee paper's sentences on each agenda item, and on each price (a group of models judged as a whole)."""

from math import exp, expm1, sqrt
from typing import TYPE_CHECKING

from drift_tasks.decision.advice import Action
from drift_tasks.decision.agenda import Matter, Status
from drift_tasks.decision.review import Condition, Review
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
_CAUTIONS: dict[Condition, str] = {
    "may_be_seasonal": "Accept it unless you know this to be seasonal: a full year has not been seen."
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
    return (
        f"{actions.price_title(item.price.name, item.price.settings)} (price)"
        if item.price
        else item.lines[0].model.heading
    )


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
    return [_matter(line, matter, at == len(line.matters) - 1) for at, matter in enumerate(line.matters)]


def order(action: Action, named: Names) -> str:
    """The action as an instruction. Caveats in `_CAUTIONS` are left for the background, to keep the agenda short."""
    conditions = [each for each in action.conditions if each not in _CAUTIONS]
    return actions.order(action.model_copy(update={"conditions": conditions}), named)


def asked(item: "Item") -> str:
    """All that an item asks for, without the background."""
    said = [
        fmt.sentences(f"{line.model.heading}:" if item.price else None, *(words for words, _ in paragraphs(line)))
        for line in item.lines
    ]
    cautions = [words for line in item.lines for each in line.matters if each.action for words in _cautions(line, each)]
    return fmt.sentences(*said, *dict.fromkeys(cautions), (when := due(item)) and f"{when}.")


def owners(item: "Item") -> str:
    return fmt.listed([*dict.fromkeys(fmt.name(owner) for line in item.lines if (owner := line.model.facts.owner))])


def due(item: "Item") -> str | None:
    days = [matter.due for line in item.lines for matter in line.matters if matter.due]
    if item.status == "overdue":
        return f"Was due by {fmt.day(min(days))}"
    if item.status == "decided":
        return f"Due by {fmt.day(min(days))}" if days else None
    return None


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
        _signed(review) if review.is_overridden else None,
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
    """A note for each frequency model whose `mean_claim_cost` differs materially from what the price implies."""
    said = []
    for model in (paper.models[name] for name in price.members):
        given, implied = model.facts.mean_claim_cost, price.claim_cost(model)
        if given and implied and abs(given / implied - 1) >= model.facts.material:
            said.append(
                f"The reports of {model.heading} count a claim at {fmt.money(given, model.facts.currency)}, its "
                f"mean_claim_cost, but this price expects {fmt.money(implied, price.currency or '')}. The sums here "
                "use the price’s figure, so they differ from those reports’. Update mean_claim_cost."
            )
    return said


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


def _matter(line: "Line", matter: Matter, is_last: bool) -> tuple[str, str]:
    model, facts, latest = line.model, line.model.facts, line.model.latest
    if matter.action:
        asked = order(matter.action, facts.named)
        # A refit and the interim loadings that serve until then share one background paragraph, after them both.
        shares_it = matter.action.is_refit and not is_last and any(each.action for each in line.matters[1:])
        background = fmt.sentences(_finding(line, matter), *_cautions(line, matter), _decision(line, matter))
        return asked, "" if shares_it else background
    if matter.topic == "failed" and model.failure:
        failure = model.failure
        cause = f"{failure.period} could not be judged on {fmt.day(failure.at)}: {fmt.name(failure.cause, 300)}"
        return "Run failed. Fix the cause and run it again.", fmt.sentences(cause, _last_known(line))
    if matter.topic == "never_run" or not latest:
        aside = latest and latest.advice.set_aside
        why = actions.not_counted(aside.reason) if aside else "It has had no run."
        return "No result, so its health is unknown.", why
    if matter.topic == "late":
        return f"No run for {line.expected}, so its health is unknown.", _last_known(line)
    if matter.topic == "no_verdict":
        signed = latest.advice.review.sign_off
        background = fmt.sentences(facts.headline, facts.fix, history.signed(signed) if signed else None)
        return f"No verdict for {latest.period}, so its health is unknown.", background
    if matter.topic == "escalation":
        ae = f": the {facts.ae_label} of {latest.period} is {fmt.fixed(facts.level.ratio, 2)}" if facts.level else ""
        return f"Escalated{ae}. Decide what to do if a check of the data confirms it.", fmt.sentences(
            facts.headline, facts.fix
        )
    if matter.topic == "challenger":
        won = next(run.known.winning_challenger for run in reversed(model.runs) if run.known.winning_challenger)
        serves = "Adopting it would be the refit, and would end any interim changes." if latest.advice.refit else None
        return "Decide whether to adopt the challenger.", fmt.sentences(won, serves)
    return "Decide again.", (matter.review and actions.lapse(matter.review)) or ""


def _finding(line: "Line", matter: Matter) -> str | None:
    action, model = matter.action, line.model
    assert action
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


def _cautions(line: "Line", matter: Matter) -> list[str]:
    assert matter.action and line.model.advice
    is_open = matter.status == "needs_decision"
    said = [_CAUTIONS[each] for each in matter.action.conditions if each in _CAUTIONS and is_open]
    if matter.action.interim and not is_open and not line.model.advice.review.unapplied:
        said.append("The interim changes are not recorded as live.")
    elif matter.action.is_refit and any(each.interim and each.closed == "applied" for each in line.model.called_for):
        said.append("Interim changes have been recorded as live.")
    return [*said, *actions.follow_ups(line.model.advice, but="watch_list")]


def _decision(line: "Line", matter: Matter) -> str | None:
    review = matter.review
    if not (review and review.sign_off):
        return None
    signed = _signed(review)
    named, action = line.model.facts.named, matter.action
    approved = actions.in_short(review.approved, named) or "the refit alone"
    if matter.status == "needs_decision":
        differs = f" That was for {approved}, but the latest review asks for the above."
        return signed + differs * review.is_signed
    is_later = action and not action.is_refit and (action.last_called != review.period or review.signed_for)
    if action and is_later and approved != actions.in_short(action.changes, named):
        signed += f" That was for {approved}. The latest review asks for the above instead."
    if matter.due and matter.due != review.sign_off.due:
        return f"{signed} It is due by {fmt.day(matter.due)}."
    return signed


def _signed(review: Review) -> str:
    assert review.sign_off
    own = f"The pipeline’s verdict was {actions.verdict_name(review)}." if review.is_overridden else None
    return fmt.sentences(history.signed(review.sign_off), own)


def _last_known(line: "Line") -> str:
    model = line.model
    if not (model.latest and model.state):
        return ""
    review = model.latest.advice.review
    gave = f"Its last run, of {model.latest.period}, gave {actions.verdict_name(review)}."
    is_told = any(action.sign_off == review.sign_off for action in model.open_actions)
    return fmt.sentences(gave, history.signed(review.sign_off) if review.sign_off and not is_told else None)
