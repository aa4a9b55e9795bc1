"""A result and a model's history for the terminal, in the report's own words."""

from rich.text import Text

from drift_tasks.assessment.result import Result
from drift_tasks.cli.terminal import paragraph, print_json, say, styled, table, verdict_text
from drift_tasks.config.project import Config, ModelConfig
from drift_tasks.record.history import Record
from drift_tasks.record.series import HistoryRow
from drift_tasks.reporting.wording import actions, asks, assumptions, diagnosis, model_history, page_one, terms
from drift_tasks.steps.model_record import ModelRecord

_FIGURES = ("A/E", "Gini", "Top PSI")


def show_verdict(result: Result) -> None:
    _show_headline(result)
    for words in (*model_history.lines(result), *model_history.effects(result)):
        paragraph(words)


def show_result(result: Result) -> None:
    _show_headline(result)
    for heading, lines in page_one.sections(result).items():
        say(styled(f"\n  {heading}", "bold"))
        for label, text in lines:
            paragraph(f"{label}: {text}" if label else text, bullet="- " if label else "")
    for words in (assumptions.maturity(result), asks.action(result)):
        say()
        paragraph(words)
    say()


def _show_headline(result: Result) -> None:
    against = f"against {result.windows['reference'].label}" if terms.has_reference(result) else "with no reference"
    windows = f"  {terms.reviewed(result) if result.run.too_young else result.windows['monitor'].label} {against}  "
    say(styled(result.run.model, "bold"), windows, verdict_text(result.verdict))
    paragraph(diagnosis.headline(result))


def show_history(config: Config, model: str, *, superseded: bool, json: bool) -> None:
    past = ModelRecord(Record(config), model)
    rows = [row for row in past.rows if superseded or not row.superseded]
    if json:
        for row in rows:
            changes = [change.model_dump(mode="json") for change in past.recorded[row.version]]
            print_json(row.model_dump(mode="json") | {"recorded_changes": changes})
        return
    say(styled(model, "bold"))
    if rows:
        headings = ["Period", "Version", "Against", "Verdict", *_FIGURES, *(["Run"] if superseded else []), "Notes"]
        table(headings, (_cells(row, with_ids=superseded) for row in rows), numbers=_FIGURES)
    else:
        say("No runs yet.")
    for version, listed in past.recorded.items():
        for change in listed:
            say(f"Version {version}: {model_history.on_record(change, feature_names(config.models[model]))}")
    say()


def show_sign_off(row: HistoryRow) -> None:
    say(f"{row.model}  {row.period}  ", _verdict(row), f"  {_notes(row)}")


def feature_names(model: ModelConfig) -> terms.Names:
    return terms.Names(titles={name: each.title for name, each in model.features.items() if each.title})


def _cells(row: HistoryRow, with_ids: bool) -> list[str | Text]:
    figures = (row.figures.ae, row.figures.gini, row.figures.psi) if row.figures else (None,) * len(_FIGURES)
    shown = ["" if figure is None else f"{figure:.3f}" for figure in figures]
    ids = [row.run_id or ""] if with_ids else []
    return [row.period, row.version, row.reference or "", _verdict(row), *shown, *ids, _notes(row)]


def _verdict(row: HistoryRow) -> Text:
    return verdict_text(row.in_force) if row.in_force else styled("reference", "dim")


def _notes(row: HistoryRow) -> str:
    notes = []
    if signed := row.sign_off:
        overridden = f"{row.verdict} overridden to {signed.verdict}"
        done = {"accept": "accepted", "reject": "rejected", "override": overridden}[signed.decision]
        due, why = f", due by {signed.due}" if signed.due else "", f" ({signed.reason})" if signed.reason else ""
        notes.append(f"{done} by {signed.by} on {signed.at:%Y-%m-%d}{due}{why}")
    if row.lapsed:
        notes.append(f"the sign-off by {row.lapsed.by} has lapsed")
    if row.trend_alarm:
        notes.append("trend alarm")
    if row.action:
        factor = row.action.factor if row.action.in_force == "RECALIBRATE" else None
        notes.append(f"open action (× {factor:.3f})" if factor else "open action")
    if row.set_aside and row.set_aside != "superseded":
        notes.append(f"does not count: {actions.WHY_SET_ASIDE[row.set_aside]}")
    elif row.superseded:
        notes.append("superseded")
    return "; ".join(notes)
