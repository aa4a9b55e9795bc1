"""The labelled lines behind page one: what the verdict rests on, and what surrounds it."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.changes import Change
from drift_tasks.reporting.wording import assumptions, changes, events, history, names, shapes, terms
from drift_tasks.reporting.wording import formats as fmt


def lines(result: Result) -> dict[str, str]:
    labelled = {
        "Search": shapes.searched(result),
        "Events": events.in_full(result),
        "Maturity": assumptions.maturity(result),
        "Basis": fmt.sentences(*assumptions.adjustments(result)),
        "Sensitivity": assumptions.power(result),
        "Kinds of drift": drift_kinds(result),
        "Retraining": triggers(result),
        "Last verdict": result.last and history.last_verdict(result),
    }
    return {label: text for label, text in labelled.items() if text}


def drift_kinds(result: Result) -> str | None:
    if not terms.has_reference(result):
        return None
    kinds = result.drift_kinds
    shifted, drift = max([(None, result.prediction), *result.features.items()], key=lambda named: named[1].psi)
    what = "the predictions" if shifted is None else names.of(result).feature(shifted)
    meanings = {
        "covariate": (kinds.covariate, f"the mix of {what} moved, with a PSI of {fmt.fixed(drift.psi)}"),
        "label": (kinds.label, f"the overall {terms.tested(result).rate} moved"),
        "concept": (kinds.concept, "the same risk behaves differently"),
    }
    seen = [f"{kind} ({meaning})" for kind, (found, meaning) in meanings.items() if found]
    unseen = [kind for kind, (found, _) in meanings.items() if found is False]
    unknown = [kind for kind, (found, _) in meanings.items() if found is None]
    groups = {"Seen": seen, "Not seen": unseen, "Not judged": unknown}
    two_windows = f"Between {terms.window(result, 'reference')} and {terms.window(result, 'monitor')} alone."
    return fmt.sentences(
        *(f"{group}: {fmt.listed(members)}." for group, members in groups.items() if members),
        two_windows if result.pooled and len(result.pooled.periods) > 1 and not kinds.concept else None,
    )


def triggers(result: Result) -> str:
    """The state of each retraining trigger. `review` says which have fired."""
    found, limits = result.triggers, result.thresholds
    age = "not known"
    if found.age_months is not None:
        age = f"{fmt.plural(found.age_months, 'month')} against a limit of {limits.max_age_months}"
    inputs = "no substantial shift" if terms.has_reference(result) else "not compared"
    if found.shifted_important_features:
        inputs = f"PSI above {limits.psi_substantial:g} on {_shifted(result)}"
    inputs = inputs if result.model.important_features else "none marked"
    degraded = {True: "yes", False: "no", None: "not judged"}[found.degraded]
    return f"Age: {age}. Important features: {inputs}. Measured degradation: {degraded}."


def review(result: Result) -> str:
    """Only the triggers that have fired."""
    found, limit = result.triggers, result.thresholds.max_age_months
    return fmt.sentences(
        f"The model is {found.age_months} months old, against a limit of {limit}." if found.too_old else None,
        f"An important feature has shifted: {_shifted(result)}." if found.shifted_important_features else None,
    )


def provenance(result: Result) -> dict[str, str]:
    model = result.model
    applied = [
        f"{changes.in_short([Change(factor=each.factor, trend=each.trend, where=each.where)], names.of(result))} "
        f"from {each.period or fmt.day(each.start)}"
        for each in model.recalibrations
    ]
    fitted = model.trained_until and fmt.day(model.trained_until)
    labelled = {
        "Model of": terms.model_kind(result),
        "Fitted on data to": fitted and fitted + (", with out-of-fold predictions" if model.out_of_fold else ""),
        "Recalibrations recorded": "; ".join(applied),
        "Random seed": str(model.seed),
    }
    return {label: text for label, text in labelled.items() if text}


def _shifted(result: Result) -> str:
    return fmt.listed([names.of(result).feature(name) for name in result.triggers.shifted_important_features], 2)
