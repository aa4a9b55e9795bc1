"""`drift history`, `drift verify`, `drift pack`, `drift site`, `drift sign-off` and `drift record-change`."""

from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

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
from drift_tasks.cli.terminal import Status, complain, explain, failed, leave, say, short_path, status_of
from drift_tasks.errors import InputError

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
    from drift_tasks.cli.summary import show_history
    from drift_tasks.config.loading import load_config

    statuses = []
    for name in chosen_models(config, model):
        try:
            show_history(load_config(config, name), name, superseded=superseded, json=json)
        except Exception as error:
            statuses.append(failed(error, name))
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
    from drift_tasks.cli.summary import show_sign_off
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
    show_sign_off(row)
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
    from drift_tasks.cli.summary import feature_names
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
    say(f"{model}  {period}  {went_live(live, feature_names(settings.models[model]))}")
