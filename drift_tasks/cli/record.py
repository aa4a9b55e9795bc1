"""`drift history`, `drift verify`, `drift pack`, `drift site`, `drift sign-off` and `drift record-change`."""

from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from drift_tasks.cli.options import (
    AsJson,
    ConfigFile,
    Models,
    OneModel,
    chosen_models,
    date_option,
    flag,
    one_model,
    period_option,
)
from drift_tasks.cli.terminal import (
    Status,
    complain,
    explain,
    failed,
    leave,
    print_json,
    say,
    short_path,
    status_of,
    styled,
    table,
    verdict_text,
)
from drift_tasks.errors import InputError

if TYPE_CHECKING:
    from drift_tasks.config.project import Config
    from drift_tasks.decision.review import SignOff
    from drift_tasks.record.series import HistoryRow
    from drift_tasks.reporting.wording.terms import Names

_FIGURES = ("A/E", "Gini", "Top PSI")

RunFolder = Annotated[str, typer.Argument(metavar="RUN_FOLDER", help="The folder that holds a run's result.json.")]
OtherRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Another run of the period; see history --all.")
]
Override = StrEnum("Override", {"OK": "OK", "RECALIBRATE": "RECALIBRATE", "REFIT": "REFIT"})


def history(
    config: ConfigFile,
    model: Models = None,
    superseded: Annotated[
        bool, flag("--all", help="List the runs that gave way to others too, and each run's id.")
    ] = False,
    json: AsJson = False,
) -> None:
    """List the recorded runs, with their sign-offs and open actions, and the changes that are recorded as live."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.record.history import Record
    from drift_tasks.record.series import recorded_changes
    from drift_tasks.reporting.wording.model_history import on_record
    from drift_tasks.steps import audit

    statuses = []
    for name in chosen_models(config, model):
        try:
            settings = load_config(config, name)
            rows, entries = audit.history(settings, name, superseded=superseded), Record(settings).entries(name)
        except Exception as error:
            statuses.append(failed(error, name))
            continue
        own = settings.models[name]
        recorded = {
            version: recorded_changes(entries, version, own if version == own.version else None)
            for version in dict.fromkeys(row.version for row in rows)
        }
        if json:
            for row in rows:
                changes = [change.model_dump(mode="json") for change in recorded[row.version]]
                print_json(row.model_dump(mode="json") | {"recorded_changes": changes})
            continue
        _show_history(name, rows, with_ids=superseded)
        for version, listed in recorded.items():
            for change in listed:
                say(f"Version {version}: {on_record(change, _names(settings, name))}")
        say()
    leave(statuses)


def verify(folder: RunFolder) -> None:
    """Check a run's sealed files, and compute its result again from the stored extracts."""
    from drift_tasks.steps import audit

    verification = audit.verify(folder)
    for line in verification.lines():
        say(line)
    leave([Status.SUCCESS if verification.ok else Status.FAILURE])


def pack(
    folder: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Take the team's name and logo from it.")] = None,
) -> None:
    """Write the full pack, with its PDF, for any sealed run."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps.export import full_pack

    written = full_pack(folder, out, load_config(config) if config else None)
    for path in written:
        say(f"Wrote {short_path(path)}")
    leave([Status.SUCCESS if any(path.suffix == ".pdf" for path in written) else Status.FAILURE])


def site(config: ConfigFile) -> None:
    """Write the overview, each model's page and the current reports afresh, from the sealed runs."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps.publishing import rebuild_site

    say(f"Overview: {short_path(rebuild_site(load_config(config)))}")


def sign_off(
    config: ConfigFile,
    period: Annotated[str, period_option(help="The period whose verdict is signed off.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who made the decision.")],
    model: OneModel = None,
    override: Annotated[
        Override | None, typer.Option(case_sensitive=False, help="The verdict to act on instead. Needs --reason.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for those who read the record later.")] = "",
    factor: Annotated[
        float | None,
        typer.Option(metavar="X", help="With --override RECALIBRATE: the factor to apply, if not the run's own."),
    ] = None,
    due: Annotated[date | None, date_option("The last day on which to act on the decision.")] = None,
    run_id: OtherRun = None,
    send: Annotated[bool, typer.Option(help="Mail the decision to those who were mailed about the period.")] = True,
) -> None:
    """Record who accepted or overrode a verdict, and why."""
    from drift_tasks.steps import audit
    from drift_tasks.steps.mail import mail_decision

    settings, model = one_model(config, model)
    row = audit.sign_off(
        settings,
        model,
        period,
        by=by,
        decision="override" if override else "accept",
        verdict=override.value if override else None,
        reason=reason,
        factor=factor,
        due=due,
        run_id=run_id,
    )
    say(f"{row.model}  {row.period}  ", _verdict(row), f"  {'; '.join(_notes(row))}")
    try:
        if send and row.run_id and (mailed := mail_decision(settings, row.model, row.run_id)):
            say(f"Mailed to {', '.join(mailed)}.")
    except Exception as error:
        complain(f"The sign-off is recorded, but mailing it failed. Repeat the command to mail it. {explain(error)}")
        leave([status_of(error)])


def record_change(
    config: ConfigFile,
    period: Annotated[str, period_option(help="The period whose run asked for the changes.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who records them.")],
    live_from: Annotated[date | None, date_option("Terms written from this day carry them.")] = None,
    model: OneModel = None,
    at_once: Annotated[
        bool, flag("--at-once", help="They apply to all business from that day, which starts a period.")
    ] = False,
    factor: Annotated[
        float | None, typer.Option(metavar="X", help="One factor for the whole book, if you applied that instead.")
    ] = None,
    withdraw: Annotated[
        str | None, typer.Option(metavar="REASON", help="Withdraw this run's record: the changes never went live.")
    ] = None,
    run_id: OtherRun = None,
) -> None:
    """Record that the changes which a run asked for have gone live, so that later runs allow for them."""
    from drift_tasks.reporting.wording.actions import went_live
    from drift_tasks.steps.audit import record_changes, withdraw_changes

    settings, model = one_model(config, model)
    run = (settings, model, period)
    if withdraw is None:
        live = record_changes(*run, by=by, live_from=live_from, at_once=at_once, factor=factor, run_id=run_id)
    elif live_from or at_once or factor is not None:
        raise InputError("--withdraw takes no day or factor. To correct a record, record the changes again.")
    else:
        live = withdraw_changes(*run, by=by, reason=withdraw, run_id=run_id)
    say(f"{model}  {period}  {went_live(live, _names(settings, model))}")


def _names(settings: "Config", model: str) -> "Names":
    from drift_tasks.reporting.wording.terms import Names

    return Names(titles={name: each.title for name, each in settings.models[model].features.items() if each.title})


def _show_history(model: str, rows: list["HistoryRow"], with_ids: bool) -> None:
    say(styled(model, "bold"))
    if rows:
        headings = ["Period", "Version", "Against", "Verdict", *_FIGURES, *(["Run"] if with_ids else []), "Notes"]
        table(headings, (_cells(row, with_ids) for row in rows), numbers=_FIGURES)
    else:
        say("No runs yet.")


def _cells(row: "HistoryRow", with_ids: bool) -> list[str | Text]:
    figures = (row.figures.ae, row.figures.gini, row.figures.psi) if row.figures else (None,) * len(_FIGURES)
    return [
        row.period,
        row.version,
        row.reference or "",
        _verdict(row),
        *("" if figure is None else f"{figure:.3f}" for figure in figures),
        *([row.run_id or ""] if with_ids else []),
        "; ".join(_notes(row)),
    ]


def _verdict(row: "HistoryRow") -> Text:
    return verdict_text(row.in_force) if row.in_force else styled("reference", "dim")


def _notes(row: "HistoryRow") -> list[str]:
    from drift_tasks.reporting.wording.actions import WHY_SET_ASIDE

    notes = [_signed(row.sign_off, row.verdict)] if row.sign_off else []
    if row.lapsed:
        notes.append(f"the sign-off by {row.lapsed.by} has lapsed")
    if row.trend_alarm:
        notes.append("trend alarm")
    if row.action:
        factor = row.action.factor if row.action.in_force == "RECALIBRATE" else None
        notes.append(f"open action (× {factor:.3f})" if factor else "open action")
    if row.set_aside and row.set_aside != "superseded":
        notes.append(f"does not count: {WHY_SET_ASIDE[row.set_aside]}")
    elif row.superseded:
        notes.append("superseded")
    return notes


def _signed(signed: "SignOff", verdict: str | None) -> str:
    overridden = f"{verdict} overridden to {signed.verdict}"
    done = {"accept": "accepted", "reject": "rejected", "override": overridden}[signed.decision]
    due = f", due by {signed.due}" if signed.due else ""
    return f"{done} by {signed.by} on {signed.at:%Y-%m-%d}{due}" + (f" ({signed.reason})" if signed.reason else "")
