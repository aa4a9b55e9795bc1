"""The text around the verdict on page one and in the mail: the run's identity, key figures and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten

from drift_tasks.assessment.result import Result
from drift_tasks.decision.changes import Change
from drift_tasks.decision.findings import Kind
from drift_tasks.reporting.wording import (
    actions,
    asks,
    assumptions,
    blockers,
    challenger,
    diagnosis,
    events,
    findings,
    gain,
    history,
    level,
    minutes,
    model_history,
    terms,
    watch,
)
from drift_tasks.reporting.wording import formats as fmt

# These limits keep page one to a single sheet. The later pages give every line in full.
_MOST_LINES = 3  # under one label
_LETTERS_A_LINE = 130  # the characters in one printed line of a note
_MOST_LETTERS, _LEAST_LETTERS = 2_100, 1_000  # characters: at most for verdict and notes together; at least for notes


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str


def identity(result: Result) -> dict[str, str]:
    reference = terms.label(result, "reference") + (" (rolling)" if result.run.rolling_reference else "")
    reference = reference if terms.has_reference(result) else "No earlier period"
    as_at = "Outcomes as at" if result.model.traits.is_binary else "Claims as at"
    return {
        "Model": fmt.name(result.run.model),
        "Version": fmt.name(result.model.version, 30),
        "Owner": fmt.name(result.model.owner) if result.model.owner else "Not named",
        "Period": terms.reviewed(result),
        "Reference": reference,
        as_at: fmt.day(result.run.as_at) if result.run.as_at else "Not given",
    }


def key_figures(result: Result) -> list[KeyFigure]:
    """The figures at the top of page one. Each label names its periods, so that no two labels are the same.

    Data that failed the checks get no figures, unless the run escalates.
    """
    own, pooled, ae = result.monitor.level, result.pooled and result.pooled.level, terms.tested_ae(result)
    if not own or (result.blockers and not result.escalate):
        return []
    period, outcome = result.windows["monitor"].period, terms.tested(result)
    interval = _interval(own.low, own.high) if own.low and own.high else "No interval"
    label = ae if result.complement else "Actual / expected (A/E)"
    label += f", {period}" if period else ""
    label += events.apart(result)
    figures = [KeyFigure(label, fmt.fixed(own.ratio), "Unchecked" if result.blockers else interval)]
    if pooled and pooled.charged_ratio:
        charged = "the forecasts made" if result.model.traits.is_binary else "the prices charged"
        figures.append(KeyFigure(f"{ae} on {charged}", fmt.fixed(pooled.charged_ratio), "Before on-levelling"))
    elif pooled and (pooled.periods > 1 or level.is_pending(result)):
        label = f"Pooled {ae} from {pooled.since}" if pooled.periods > 1 else ae
        label += ", after the recorded factor" if level.is_pending(result) else ""
        figures.append(KeyFigure(label, fmt.fixed(pooled.ratio), _interval(pooled.low, pooled.high)))
    else:
        gap = outcome.figure(own.actual - own.expected, signed=True)
        figures.append(KeyFigure(f"{fmt.capital(outcome.noun)}: actual − expected", gap, terms.when(result)))
    if result.advice.stands and (change := level.whole_book(result)):
        # Only four figures fit, so a trend displaces the second figure, which the text also gives.
        figures = [*figures[: 1 if change.trend else 2], *_asked(change, result)]
    if result.gini and not result.blockers:
        before = f"{fmt.fixed(result.gini.reference)} in {terms.window(result, 'reference')}"
        before += _on_this_mix(result)
        note = before if terms.has_reference(result) else "Nothing to compare it with"
        figures.append(KeyFigure(f"Ranking ({terms.given_gini(result)})", fmt.fixed(result.gini.monitor), note))
    return figures


def _asked(change: Change, result: Result) -> list[KeyFigure]:
    label = "Interim factor" if result.verdict == "REFIT" else "Factor to apply"
    label = "Factor, if it lasts" if "may_not_last" in result.conditions else label
    odds = " (odds)" if result.model.traits.is_binary else ""
    note = _interval(change.low, change.high) if change.low and change.high else "No interval"
    figures = [KeyFigure(label + odds, f"× {fmt.fixed(change.factor)}", note)]
    if change.trend and change.trend_low is not None and change.trend_high is not None:
        note = f"95% interval {fmt.percent_span(change.trend_low, change.trend_high)}"
        figures.append(KeyFigure(f"Trend a year{odds}", fmt.percent(change.trend, signed=True), note))
    return figures


def sections(result: Result) -> dict[str, list[tuple[str, str]]]:
    """All that follows the verdict's box, as text: by heading, each line with its label, which may be empty.

    The mail, the terminal, Airflow's question and the workbook each lay this out in their own way.
    """
    options = [(each.name, each.in_words(result)) for each in gain.options(result)]
    told = {heading: [("", text)] for heading, text in diagnosis.paragraphs(result).items()} | {
        "What each action would buy": options and [*options, ("", gain.note(result))],
        "Key figures": [(each.label, f"{each.value} ({each.note})") for each in key_figures(result)],
        "Also to note": [(label, " ".join(lines)) for label, lines in all_notes(result).items()],
        "For the minutes": [("", minutes.two_sentences(result))],
    }
    return {heading: lines for heading, lines in told.items() if lines}


def all_notes(result: Result) -> dict[str, list[str]]:
    """What else a committee should know before it signs, by label. A label with nothing to say is left out."""
    is_asked = result.advice.stands and result.factor_to_apply
    labelled: dict[str, Sequence[str | None]] = {
        "The factor": [level.rests_on(result) if is_asked else None],
        "Rate indication": [gain.indication(result) if result.advice.stands else None],
        "Earlier decision": actions.earlier_decisions(result.advice),
        "Long tail": [history.too_young(result)],
        "Events": [] if result.blockers else events.lines(result),
        "Earlier periods": history.periods_read(result),
        "This version": model_history.lines(result),
        "Recorded changes": model_history.effects(result),
        "Accepted gap": blockers.declared_real(result),
        "Watch list": watch.lines(result, with_p=False),
        "Known misfit": [_known_misfit(result)],
        "Challenger": [challenger.in_brief(result.challenger)] if result.challenger else [],
        "Review due": [assumptions.triggers(result, only_fired=True)],
        "Evidence": [fmt.sentences(history.pooled(result), assumptions.in_brief(result))],
        "Data": assumptions.source_notes(result),
        "Rare categories": [terms.pools(_segments_named(result))],
    }
    return {label: said for label, lines in labelled.items() if (said := [line for line in lines if line])}


def notes(result: Result) -> dict[str, list[str]]:
    """The notes, cut so that page one fits a sheet."""
    said = all_notes(result)
    room = max(_MOST_LETTERS - sum(map(len, asks.banner(result).lines.values())), _LEAST_LETTERS)
    for most in range(_MOST_LINES, 0, -1):
        shown = {label: _first_few(lines, most) for label, lines in said.items()}
        if sum(len(line) for lines in shown.values() for line in lines) <= room:
            return shown
    width = max(room // len(shown) // _LETTERS_A_LINE, 1) * _LETTERS_A_LINE  # round down to whole printed lines
    return {label: [shorten(line, width, placeholder=" …")] for label, [line] in shown.items()}


def cut_notes(result: Result) -> dict[str, str]:
    """The whole of each note that page one has cut. The watch list has its own section."""
    shown = notes(result)
    cut = {label: " ".join(lines) for label, lines in all_notes(result).items() if lines != shown[label]}
    return {label: text for label, text in cut.items() if label != "Watch list"}


def subject_line(result: Result) -> str:
    about = ", ".join(filter(None, [fmt.name(result.run.model), result.period]))
    notes = ["governance pack"] if result.run.mode == "governance" else []
    notes += ["synthetic data"] if result.run.synthetic else []
    return f"[{asks.label(result)}] {about}" + (f" ({', '.join(notes)})" if notes else "")


def _on_this_mix(result: Result) -> str:
    """Quotes the reference Gini restated on today's mix if the page reports a fall, since that is the fall's base."""
    adjusted = result.gini and result.gini.adjusted
    told = [*filter(None, [findings.lead(result)]), *result.watch_list.findings]
    if not adjusted or result.complement or not any(each.kind == Kind.GINI_DROP for each in told):
        return ""
    return f", or {fmt.fixed(adjusted.benchmark)} on today’s mix"


def _interval(low: float, high: float) -> str:
    return f"95% interval {fmt.span(low, high)}"


def _first_few(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"{lines[most - 1]} The report lists {len(lines) - most} more."]


def _segments_named(result: Result) -> list[str | None]:
    found = [*filter(None, [findings.lead(result)]), *result.watch_list.findings, *result.standing]
    large = [cell.label for _, cell in watch.large_errors(result)]
    return [*large, *(label for each in found for label in (each.segment, each.other_segment))]


def _known_misfit(result: Result) -> str | None:
    """Lists the misfit that the reference had too. None if the verdict is a REFIT for that very misfit (step 2c)."""
    told = {each.subject for each in result.watch_list.findings}
    named = [
        f"{terms.names(result).segment(found.feature, found.segment)} ({fmt.percent(found.size or 0, signed=True)})"
        if found.kind == Kind.SEGMENT
        else f"the {terms.band(result)}s (typically {fmt.percent(found.size or 0)})"
        for found in result.standing
        if found.subject not in told
    ]
    if not named or result.step == "2c":
        return None
    old = f", as in {terms.window(result, 'reference')}" if terms.has_reference(result) else ""
    return f"Off in {terms.window(result, 'monitor')}{old}: {fmt.listed(named, 3)}."
