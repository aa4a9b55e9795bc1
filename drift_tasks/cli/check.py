"""`drift check`."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated

from drift_tasks.cli.models import chosen_models
from drift_tasks.cli.options import ConfigFile, Models, period_option
from drift_tasks.cli.status import Status, explain, leave, status_of
from drift_tasks.cli.terminal import command, complain, say, styled
from drift_tasks.periods import Period

if TYPE_CHECKING:
    from drift_tasks.config.project import Config


def check(
    config: ConfigFile,
    model: Models = None,
    period: Annotated[str | None, period_option(help="Try the queries on this period, not on the reference.")] = None,
) -> None:
    """Try the configuration, connections, queries, columns and mail login. Sends nothing."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps.audit import check_record
    from drift_tasks.steps.mail import check_mail

    statuses, settings = [], None
    for name in chosen_models(config, model):
        say(styled(name, "bold"))
        try:
            settings = load_config(config, name)
        except Exception as error:
            statuses.append(_failed(name, error))
        else:
            statuses.append(_attempt(name, partial(_check_model, settings, name, period)))
    if settings is None:
        say("\nMend the configuration, then check again.")
        leave(statuses)

    say(styled("Record and mail", "bold"))
    statuses.append(_attempt("the record", partial(check_record, settings)))
    if settings.report.template or settings.report.mail_template:
        statuses.append(_attempt("the templates", partial(_check_templates, settings)))
    no_mail = "There is no `email:` section, so nothing will be mailed."
    statuses.append(_attempt("the mail", lambda: [check_mail(settings) if settings.email else no_mail]))
    if any(statuses):
        say("\nMend what failed, then check again.")
    else:
        latest = next(iter(settings.models.values())).schedule.latest_due(date.today())
        say("\nAll is in order. Next: ", command("run", config, "--period", period or str(latest)))
    leave(statuses)


def _check_model(settings: "Config", name: str, period: str | None) -> list[str]:
    from drift_tasks.config.project import ROLLING_REFERENCES
    from drift_tasks.sources.extract import check_source
    from drift_tasks.steps.planning import plan, reference_period

    model, today = settings.models[name], date.today()
    latest = model.schedule.latest_due(today)
    reference = reference_period(model.reference, latest)
    if period or model.reference in ROLLING_REFERENCES or reference.end <= latest.start:
        plan(settings, name, period or str(latest))  # refuses, say, a reference that the model was trained on
    return ["The configuration is valid.", *check_source(model, Period.parse(period) if period else reference, today)]


def _check_templates(settings: "Config") -> list[str]:
    from drift_tasks.reporting.pack import check_templates

    check_templates(settings.report)
    return ["The team's templates can be read."]


def _attempt(subject: str, trial: Callable[[], list[str]]) -> Status:
    try:
        confirmed = trial()
    except Exception as error:
        return _failed(subject, error)
    for line in confirmed:
        say(styled("  ok  ", "green"), line)
    return Status.SUCCESS


def _failed(subject: str, error: Exception) -> Status:
    complain(explain(error), subject)
    return status_of(error)
