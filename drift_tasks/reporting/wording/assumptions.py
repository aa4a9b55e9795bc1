"""Sentences on what the figures assume, how large a drift the data could detect, and the verdict's context."""

from drift_tasks.assessment.result import Result
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import history, model_history, terms
from drift_tasks.stats.policies import FEWEST_POLICIES

_NEARLY_ALL = 0.995
_SEEN = {True: "seen", False: "not seen", None: "not judged"}
_PATTERNS = {
    "estimated": "a chain-ladder pattern estimated from the claims",
    "pattern": "the pattern supplied",
    "triangle": "a chain-ladder pattern from the triangle supplied",
}
_AMOUNTS = {
    "declared_settled": "Their amounts are declared settled in the configuration.",
    "assumed_settled": "Their amounts are assumed to be settled, with no allowance for later changes.",
    "unknown": "How far the amounts have developed is not known.",
}


def power(result: Result) -> str | None:
    found = result.power
    if not found:
        return None
    rise, fall = fmt.percent(found.level_rise), fmt.percent(found.level_fall)
    text = f"Four times in five, this much data would catch the {terms.tested(result).rate} running "
    text += f"{rise} above or {'' if fall == rise else f'{fall} '}below expected"
    if found.gini_drop is not None:
        text += f", or a fall of {fmt.fixed(found.gini_drop)} in the {terms.tested_gini(result)}"
    caution = "This OK is weak evidence of health." if result.is_weak_evidence else None
    return fmt.sentences(f"{text}. Smaller drift is more likely to be missed.", caution)


def is_developed(result: Result) -> bool:
    return result.windows["monitor"].maturity.basis in _PATTERNS


def only_reports_developed(result: Result) -> bool:
    """Whether a model of amounts has an allowance for late claims, but none for changes in known ones."""
    return result.model.traits.has_amounts and result.windows["monitor"].maturity.amounts not in ("followed", "given")


def maturity(result: Result) -> str:
    found, traits = result.windows["monitor"].maturity, result.model.traits
    subject = "Outcomes" if traits.is_binary else "Claims and their amounts" if traits.has_amounts else "Claims"
    if found.basis == "declared_mature":
        return f"{subject} are declared mature in the configuration, so no allowance is made for development."
    if found.basis == "assumed_mature" and found.amounts == "unknown":
        return f"No development pattern was given. {_AMOUNTS['unknown']}"
    if found.basis == "assumed_mature":
        return f"{subject} are assumed to be mature, since no development pattern was given."
    window, share = terms.window(result, "monitor"), fmt.percent(found.reported_share)
    error = f" (standard error {fmt.percent(found.relative_se)} of that)" if found.relative_se else ""
    if not traits.has_amounts:
        text = f"By {_PATTERNS[found.basis]}, {window} is {share} developed{error}."
    elif found.amounts == "followed":
        text = f"By a chain ladder on the history of the amounts, {window} stands at {share} of its final cost{error}."
    elif found.basis != "estimated" and found.amounts != "declared_settled":
        what = "average cost" if traits.per_claim else "cost"
        text = f"By {_PATTERNS[found.basis]}, read as one of amounts, "
        text += f"{window} stands at {share} of its final {what}{error}."
    else:
        text = f"By {_PATTERNS[found.basis]}, {share} of the claims of {window}, by cost, are reported{error}."
        text += f" {_AMOUNTS[found.amounts or 'assumed_settled']}"
    raw = result.development.raw_ae
    if raw is None or not result.ae:
        return text
    if traits.per_claim and found.amounts == "followed":
        text += f" Its known claims average {fmt.percent(raw / result.ae.ratio)} of the final mean."
    return f"{text} The A/E is {fmt.fixed(raw)} raw, and {fmt.fixed(result.ae.ratio)} adjusted."


def adjustments(result: Result) -> list[str]:
    """Sentences on any sampling, capping, indexation or seasonal factors in the actual and expected figures."""
    model = result.model
    said = [labelled_sample(result), large_losses(result)]
    if model.indexation:
        rate, base = fmt.setting(model.indexation.annual_rate), fmt.day(model.indexation.base_date)
        said.append(f"Expected amounts are indexed at {rate} a year from {base}.")
    if model.seasonal_factors:
        said.append("Expected figures include the configured seasonal factors.")
    return [text for text in said if text]


def labelled_sample(result: Result) -> str | None:
    parts = [
        f"{facts.labelled_rows:,} of {facts.rows:,} rows in {terms.window(result, role)}"
        for role in reversed(terms.roles(result))
        if 0 < (facts := result.facts[role]).labelled_rows < facts.rows
    ]
    if not parts:
        return None
    return f"Only a sample has outcomes: {fmt.listed(parts)}. The tests and totals use that sample; PSI uses every row."


def large_losses(result: Result) -> str | None:
    cap, excess, outcome = result.model.large_losses, result.facts["monitor"].excess, terms.given(result)
    if not cap:
        return None
    text = f"Losses are capped at {outcome.figure(cap.cap)}"
    if excess and (excess.amount is None or excess.share is None):
        text += ". Only a few policies exceeded that, so the amount that is left untested is not shown."
    elif excess and excess.amount and excess.share:
        text += f", which leaves {outcome.figure(excess.amount)} ({fmt.percent(excess.share)} of the total) untested."
    else:
        text += ", and none exceeded that." if excess else "."
    if result.excess_share:
        text += f" Expected amounts are cut by about {fmt.percent(result.excess_share)} to match."
    return text


def largest_losses(result: Result) -> str | None:
    largest = result.facts["monitor"].concentration
    if not largest:
        return None
    return (
        f"The {largest.count} largest losses are {fmt.percent(largest.share)} of the amount tested; "
        f"without them the A/E would be {fmt.fixed(largest.ae_without)}."
    )


def in_brief(result: Result) -> str:
    """For page one: what the figures leave out, or take on trust."""
    found, cap = result.windows["monitor"].maturity, result.model.large_losses
    share = f"About {fmt.percent(found.reported_share)} of the {terms.given(result).total} of"
    developed = f"{share} {terms.window(result, 'monitor')} can be seen so far, which the figures allow for."
    if result.blockers:
        return ""
    return fmt.sentences(
        developed if is_developed(result) and found.reported_share < _NEARLY_ALL else None,
        maturity(result) if found.basis == "assumed_mature" else None,
        f"Losses are capped at {terms.given(result).figure(cap.cap)}." if cap else None,
        "Only a sample has outcomes." if labelled_sample(result) else None,
    )


def source_notes(result: Result) -> list[str]:
    """The notes made while reading the data. A note that applies to only some windows is prefixed with their names."""
    windows: dict[str, list[str]] = {}
    for role, window in result.windows.items():
        for note in window.notes:
            windows.setdefault(note, []).append(terms.label(result, role))
    return [
        note if len(labels) == len(result.windows) else f"{fmt.listed(labels)}: {note}"
        for note, labels in windows.items()
    ]


def left_out(result: Result) -> str:
    """Introduces the table of the reconciliation."""
    tables = [table for window in result.windows.values() for table in window.reconciliation]
    is_whole = not any(line.rows for table in tables for line in table.left_out)
    is_withheld = any(line.withheld for table in tables for line in (table.received, *table.left_out, *table.noted))
    privacy = f"A total is not shown if it would give away those of fewer than {FEWEST_POLICIES} policies or claimants."
    used = "Every row received was used." if is_whole else "Some rows were left out, for the reasons shown."
    return fmt.sentences(used, privacy if is_withheld else None)


def context(result: Result) -> dict[str, str]:
    last = result.last
    version = f", on version {fmt.name(last.version, 30)}" if last and last.version != result.model.version else ""
    labelled = {
        "Search": _searched(result),
        "Maturity": maturity(result),
        "Basis": fmt.sentences(*adjustments(result)),
        "Sensitivity": power(result),
        "Kinds of drift": drift_kinds(result),
        "Retraining": triggers(result),
        f"Last verdict{version}": last and history.outcome(last),
    }
    return {label: text for label, text in labelled.items() if text}


def drift_kinds(result: Result) -> str | None:
    if not terms.has_reference(result):
        return None
    kinds = result.drift_kinds
    shifted, drift = max([(None, result.prediction), *result.features.items()], key=lambda named: named[1].psi)
    what = "the predictions" if shifted is None else terms.names(result).feature(shifted)
    seen = [
        (kinds.covariate, "Covariate", f"the mix of {what} moved, with a PSI of {fmt.fixed(drift.psi)}"),
        (kinds.label, "Label", f"the overall {terms.tested(result).rate} moved"),
        (kinds.concept, "Concept", "the same risk behaves differently"),
    ]
    said = [f"{kind}: {_SEEN[found]}{f' ({meaning})' if found else ''}." for found, kind, meaning in seen]
    two_windows = f"Between {terms.window(result, 'reference')} and {terms.window(result, 'monitor')} alone."
    is_pooled = result.pooled and len(result.pooled.periods) > 1 and not kinds.concept
    return fmt.sentences(*said, two_windows if is_pooled else None)


def triggers(result: Result, *, only_fired: bool = False) -> str:
    """The state of each retraining trigger. `only_fired` leaves out a degradation, which the verdict itself gives."""
    found, limit = result.triggers, result.thresholds.max_age_months
    age = f"{fmt.plural(found.age_months or 0, 'month')} against a limit of {limit}"
    shifted = fmt.listed([terms.names(result).feature(name) for name in found.shifted_important_features], 2)
    inputs = "no substantial shift" if terms.has_reference(result) else "not compared"
    inputs = f"a substantial shift in {shifted}" if shifted else inputs
    states = {
        f"Model’s age: {'not known' if found.age_months is None else age}.": found.too_old,
        f"Important features: {inputs if result.model.important_features else 'none marked'}.": shifted,
        f"Measured degradation: {_SEEN[found.degraded]}.": False,
    }
    return fmt.sentences(*(text for text, has_fired in states.items() if has_fired or not only_fired))


def provenance(result: Result) -> dict[str, str]:
    model = result.model
    applied = [model_history.on_record(change, terms.names(result)) for change in model.recalibrations]
    fitted = model.trained_until and fmt.day(model.trained_until)
    labelled = {
        "Model of": terms.model_kind(result),
        "Fitted on data to": fitted and fitted + (", with out-of-fold predictions" if model.out_of_fold else ""),
        "Recalibrations recorded": " ".join(applied),
        "Random seed": str(model.seed),
    }
    return {label: text for label, text in labelled.items() if text}


def _searched(result: Result) -> str | None:
    pooled = result.pooled
    if not pooled or not pooled.searched:
        return None
    onsets = f", each from {pooled.onsets} possible onsets" if pooled.onsets > 1 else ""
    crossed, features = [terms.names(result).feature(name) for name in pooled.crossed], len(result.features)
    pairs = f"Pairs were searched among {len(crossed)} of the {features:,} features: {fmt.listed(crossed, 16)}."
    return fmt.sentences(
        f"The search made {fmt.plural(sum(pooled.searched.values()), 'test')}{onsets}.",
        "The p of a finding allows for the other tests of its kind.",
        pairs if len(crossed) < features else None,
    )
