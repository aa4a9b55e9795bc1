"""`drift run`, `drift backfill` and `drift paper`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drift_tasks.cli.options import AsAt, AsJson, ConfigFile, Mode, Models, RunMode, chosen_models, flag, period_option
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
    verdict_text,
    without_detail,
)
from drift_tasks.errors import InputError
from drift_tasks.periods import Period

if TYPE_CHECKING:
    from drift_tasks.config.project import Config
    from drift_tasks.steps.planning import Run
    from drift_tasks.steps.tasks import Backfilled


def _reference(text: str) -> str:
    """Validates --reference while parsing, so that a typing mistake is not mailed to the owner as a failed run."""
    from drift_tasks.config.project import checked_reference

    try:
        return checked_reference(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def run(
    config: ConfigFile,
    period: Annotated[str, period_option(help="The period to monitor: 2025Q3, 2025-09 or 2025.")],
    model: Models = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="P",
            parser=_reference,
            help="For this run only: a period, a span (2024Q1..2024Q4), first_period, previous_period or "
            "same_period_last_year.",
        ),
    ] = None,
    as_at: AsAt = None,
    mode: RunMode = Mode.routine,
    send: Annotated[bool, flag("--send", help="Mail the report, or tell the owner of a failure.")] = False,
    json: AsJson = False,
) -> None:
    """Monitor a period: extract, test, decide and report."""
    from drift_tasks.cli.summary import show_result
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps import mail, tasks
    from drift_tasks.steps.planning import plan

    statuses = []
    for name in chosen_models(config, model):
        settings = None
        try:
            settings = load_config(config, name)
            if send:
                mail.email_settings(settings)
            planned = plan(settings, name, period, reference=reference, as_at=as_at, mode=mode.value)
            finished = tasks.run_all(settings, planned)
            result = tasks.result_to_act_on(settings, planned)
        except Exception as error:
            statuses.append(failed(error, name))
            if send:
                _tell_owner(config, settings, name, period, explain(error))
            continue
        statuses.append(status_of(result.verdict))
        if json:
            print_json(result.to_dict())
        else:
            show_result(result)
        if notice := finished.set_aside or finished.lapsed or finished.overridden:
            say(styled(f"  {notice}", "bold"), stderr=json)
        say(f"  Report: {short_path(finished.report)}", stderr=json)
        if send:
            statuses.append(_send(config, settings, planned, json))
        say(stderr=json)
    leave(statuses)


def backfill(
    config: ConfigFile,
    first: Annotated[str, period_option("--from", help="The first period.")],
    last: Annotated[str, period_option("--to", help="The last period.")],
    model: Models = None,
    as_at: AsAt = None,
    mode: RunMode = Mode.routine,
) -> None:
    """Run past periods in order, to fill the history. Sends no mail."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps.publishing import overview_path
    from drift_tasks.steps.tasks import backfill as run_periods

    Period.parse(first).through(Period.parse(last))
    statuses, overview = [], None
    for name in chosen_models(config, model):
        try:
            settings = load_config(config, name)
            with without_detail():
                for outcome in run_periods(settings, name, first, last, as_at=as_at, mode=mode.value):
                    statuses.append(_show_period(name, outcome))
                    overview = overview_path(settings) if outcome.finished else overview
        except Exception as error:
            statuses.append(failed(error, name))
    if overview:
        say(f"\nOverview: {short_path(overview)}")
    leave(statuses)


def _show_period(model: str, outcome: "Backfilled") -> Status:
    from drift_tasks.steps.tasks import load_result

    if outcome.finished is None:
        return failed(outcome.error or InputError("It gave no result."), f"{model} {outcome.period}")
    finished = outcome.finished
    if any(blocker.cause == "not_after_reference" for blocker in load_result(finished.folder).blockers):
        say(f"{model}  {outcome.period}  Charted, but not judged: it does not come after the reference.")
        return Status.SUCCESS
    said = finished.set_aside or finished.lapsed or finished.overridden or finished.headline
    say(f"{model}  {outcome.period}  ", verdict_text(finished.verdict), f"  {said}")
    return status_of(finished.verdict)


def _send(path: Path, settings: "Config", planned: "Run", json: bool) -> Status:
    from drift_tasks.steps.mail import mail

    try:
        mailed = mail(settings, planned)
    except Exception as error:
        cause = f"The run finished, but mailing its report failed. {explain(error)}"
        complain(cause, planned.model)
        if settings.models[planned.model].owner_email:  # with no owner, the notice would go to the committee
            _tell_owner(path, settings, planned.model, planned.period, cause)
        return status_of(error)
    unsent = "Everyone has had this report already."
    if settings.paper and settings.paper.mail:
        unsent = "Nobody is mailed now. The committee's paper will have it."
    say(f"  Mailed to {', '.join(mailed)}." if mailed else f"  {unsent}", stderr=json)
    return Status.SUCCESS


def _tell_owner(path: Path, settings: "Config | None", model: str, period: str, cause: str) -> None:
    from drift_tasks.config.salvage import salvage
    from drift_tasks.steps.mail import mail_failure

    try:
        known = settings or next(each.contacts for each in salvage(path.absolute()).outlines if each.model == model)
        if told := mail_failure(known, model, period, cause):
            say(f"Told {', '.join(told)} of this failure.", stderr=True)
    except Exception as error:
        complain(f"Nobody was told of this failure. {explain(error)}", model)


def paper(
    config: ConfigFile,
    period: Annotated[str, period_option(help="A quarter or a month, or a year for the annual validation report.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write it.", show_default="OUTPUT/_papers/P")
    ] = None,
    send: Annotated[bool, flag("--send", help="Mail it to the committee, unless they have had it.")] = False,
    json: Annotated[bool, flag("--json", help="Print each model's and price's verdict, status and changes.")] = False,
) -> None:
    """Write the committee's one paper for all models, as HTML and PDF."""
    from drift_tasks.config.loading import load_project
    from drift_tasks.reporting.wording.papers import subject
    from drift_tasks.steps.paper import mail_paper, make_paper, write_paper

    settings = load_project(config)
    made = make_paper(settings, period)
    written = write_paper(settings, made, out)
    if json:
        print_json(made.to_dict())
    say(subject(made), stderr=json)
    for path in written:
        say(f"Wrote {short_path(path)}", stderr=json)
    if send:
        mailed = mail_paper(settings, made)
        say(f"Mailed to {', '.join(mailed)}." if mailed else "Everyone has had this paper already.", stderr=json)
