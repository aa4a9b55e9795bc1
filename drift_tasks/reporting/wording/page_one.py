"""What page one and the mail set around the verdict."""

from dataclasses import dataclass

from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import SignOff
from drift_tasks.decision.set_aside import SetAside
from drift_tasks.reporting.wording import decision, grounds, history, remedy, summary, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.cells import Cell

_WORST_SEGMENTS = 3


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str


@dataclass(frozen=True)
class Segment:
    name: str
    cell: Cell
    reading: str


def identity(result: Result) -> dict[str, str]:
    reference = terms.label(result, "reference") + (" (rolling)" if result.run.rolling_reference else "")
    as_at = "Outcomes as at" if result.model.traits.is_binary else "Claims as at"
    return {
        "Model": fmt.name(result.run.model),
        "Version": fmt.name(result.model.version, 30),
        "Owner": fmt.name(result.model.owner) if result.model.owner else "Not named",
        "Period": terms.label(result, "monitor"),
        "Reference": reference,
        as_at: fmt.day(result.run.as_at) if result.run.as_at else "Not given",
    }


def key_figures(result: Result) -> list[KeyFigure]:
    figures, ae, outcome = [], result.facts["monitor"].level, terms.tested(result)
    if ae:
        label = terms.tested_ae(result) if result.complement else "Actual / expected (A/E)"
        interval = f"95% interval {fmt.span(ae.low, ae.high)}" if ae.low and ae.high else "No interval"
        figures.append(KeyFigure(label, fmt.fixed(ae.ratio), "For information only" if result.blockers else interval))
        gap, totals = ae.actual - ae.expected, f"{outcome.figure(ae.actual)} against {outcome.figure(ae.expected)}"
        figures.append(
            KeyFigure(f"{fmt.capital(outcome.noun)}: actual − expected", outcome.figure(gap, signed=True), totals)
        )
    if result.gini and not result.blockers:
        before = f"{fmt.fixed(result.gini.reference_ranking.gini)} in {terms.window(result, 'reference')}"
        label = terms.tested_gini(result) if result.complement else "Ranking (Gini)"
        figures.append(KeyFigure(label, fmt.fixed(result.gini.monitor_ranking.gini), before))
    feature, drift = next(iter(result.features.items()), ("the prediction", result.prediction))
    label = "Largest input shift (PSI)" if result.features else "Shift (PSI)"
    return [*figures, KeyFigure(label, fmt.fixed(drift.psi), f"{fmt.capital(drift.band)}: {fmt.name(feature, 24)}")]


def worst_segments(result: Result) -> list[Segment]:
    """Those that the rule named come first; the rest go by the strength of their evidence."""
    if result.blockers and not result.escalate:
        return []
    named: dict[tuple[str | None, str | None], str] = {}
    brief = [item for item in result.brief if item.cell and result.verdict == "REFIT"]
    roles = {(item.feature, item.cell.label): item for item in brief if item.cell}
    fired = [found for question in result.questions for found in question.findings]
    standing = [(found.feature, found.segment) for found in result.standing]
    for reading, keys in (
        ("Likely cause", [key for key, item in roles.items() if item.role == "cause"]),
        ("Knock-on", [key for key, item in roles.items() if item.role == "knock_on" and key not in standing]),
        ("Gone wrong", [(found.feature, found.segment) for found in fired]),
        ("On watch", [(found.feature, found.segment) for found in result.watch]),
        ("Standing", standing),
    ):
        named |= {key: reading for key in keys if key not in named}
    rank = {key: at for at, key in enumerate(named)}
    cells = {(name, cell.label): cell for name, table in result.segments.items() for cell in telling(table)}
    worst = sorted(cells, key=lambda key: (rank.get(key, len(rank)), -abs(cells[key].z)))[:_WORST_SEGMENTS]
    return [
        Segment(
            terms.segment(*key),
            cells[key],
            named.get(key) or ("Clearly off" if is_clearly_off(cells[key], result) else "May be chance"),
        )
        for key in worst
    ]


def lists(result: Result) -> dict[str, list[str]]:
    """The worst segments and the watch list as plain lines, for the mail."""
    worst = [
        f"{each.name}: A/E {fmt.fixed(each.cell.rebalanced, 2)} ({terms.tested(result).gap(each.cell.excess)}). "
        f"{each.reading}."
        for each in worst_segments(result)
    ]
    both = {"Worst segments, after rebalancing": worst, "Watch list": summary.watch_list(result)}
    return {heading: lines for heading, lines in both.items() if lines}


def provenance(result: Result) -> dict[str, str]:
    model = result.model
    applied = [f"× {fmt.fixed(each.factor)} from {each.period or fmt.day(each.start)}" for each in model.recalibrations]
    fitted = model.trained_until and fmt.day(model.trained_until)
    lines = {
        "Model of": terms.model_kind(result),
        "Fitted on data to": fitted and fitted + (", with out-of-fold predictions" if model.out_of_fold else ""),
        "Recalibrations recorded": ", ".join(applied),
        "Random seed": str(model.seed),
    }
    return {label: text for label, text in lines.items() if text}


def telling(cells: list[Cell]) -> list[Cell]:
    """After rebalancing, a lone segment is always right, and the larger of two only mirrors the smaller."""
    return cells if len(cells) > 2 else sorted(cells, key=lambda cell: cell.exposure)[:-1]


def is_clearly_off(cell: Cell, result: Result) -> bool:
    """Allows for the number of segments looked at, of which one in twenty is off by chance."""
    return cell.p * sum(map(len, result.segments.values())) < result.thresholds.alpha


def context(result: Result) -> dict[str, str]:
    """Labelled lines, in the order in which a committee asks."""
    nothing = "Nothing to watch." if result.verdict == "OK" else "Nothing else to watch."
    lines = {
        "Watch list": None if result.watch or result.blockers else nothing,
        "Maturity": grounds.maturity(result),
        "Basis": fmt.sentences(*grounds.adjustments(result)),
        "Data": fmt.sentences(*grounds.data_notes(result)),
        "Sensitivity": grounds.power(result),
        "Known misfit": _known_misfit(result),
        "Kinds of drift": drift_kinds(result),
        "Retraining": triggers(result),
        "Last verdict": history.last_verdict(result),
        "Open actions": fmt.sentences(*map(history.open_action, result.open_actions)),
    }
    return {label: text for label, text in lines.items() if text}


def drift_kinds(result: Result) -> str:
    kinds = result.drift_kinds
    meanings = {
        "covariate": (kinds.covariate, "the inputs moved"),
        "label": (kinds.label, f"the overall {terms.tested(result).rate} moved"),
        "concept": (kinds.concept, "the same risk behaves differently"),
    }
    seen = [f"{kind} ({meaning})" for kind, (found, meaning) in meanings.items() if found]
    unseen = [kind for kind, (found, _) in meanings.items() if found is False]
    if len(unseen) == len(meanings):
        return "Not seen in the inputs (covariate), the overall rate (label) or how a given risk behaves (concept)."
    unknown = [kind for kind, (found, _) in meanings.items() if found is None]
    groups = {"Seen": seen, "Not seen": unseen, "Not judged": unknown}
    return fmt.sentences(*(f"{group}: {fmt.listed(names)}." for group, names in groups.items() if names))


def triggers(result: Result) -> str:
    found, limits = result.triggers, result.thresholds
    if found.age_months is None:
        age = "Age: not known."
    else:
        age = f"Age: {fmt.plural(found.age_months, 'month')} against a limit of {limits.max_age_months}"
        age += ", so a review is due." if found.too_old else "."
    if found.shifted_important_features:
        names = fmt.listed([fmt.name(name, 30) for name in found.shifted_important_features], 2)
        inputs = f"PSI above {limits.psi_substantial:g} on {names}, so a review is due"
    else:
        inputs = "no substantial shift" if result.model.important_features else "none marked"
    degraded = {True: "yes", False: "no", None: "not judged"}[found.degraded]
    return f"{age} Important features: {inputs}. Measured degradation: {degraded}."


def subject_line(result: Result, sign_off: SignOff | None = None, set_aside: SetAside | None = None) -> str:
    verdict = terms.VERDICT_NAMES[result.verdict]
    if result.verdict == "RECALIBRATE" and result.recalibration:
        verdict += f" {'odds ' if result.recalibration.odds_factor else ''}× {remedy.factor(result)}"
    elif result.blockers and result.escalate:
        verdict += ", ESCALATED"
    about = ", ".join(filter(None, [fmt.name(result.run.model), result.windows["monitor"].period]))
    notes = ["governance pack"] * (result.run.mode == "governance") + ["synthetic data"] * result.run.synthetic
    return f"[{decision.label(verdict, sign_off, set_aside)}] {about}" + (f" ({', '.join(notes)})" if notes else "")


def _known_misfit(result: Result) -> str | None:
    named = [
        f"{terms.segment(found.feature, found.segment)} ({fmt.percent(found.size or 0, signed=True)})"
        if found.kind == "segment"
        else f"a typical mispricing of {fmt.percent(found.size or 0)}"
        for found in result.standing
    ]
    if not named:
        return None
    return f"Standing weaknesses, which {terms.window(result, 'reference')} had too: {fmt.listed(named, 2)}."
