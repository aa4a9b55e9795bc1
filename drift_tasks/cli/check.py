"""`drift check`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from drift_tasks.cli.models import chosen_models
from drift_tasks.cli.options import ConfigFile, Models, period_option
from drift_tasks.cli.status import Status, explain_here, leave, status_of
from drift_tasks.cli.terminal import command, complain, say, styled
from drift_tasks.errors import Caution


def check(
    config: ConfigFile,
    model: Models = None,
    period: Annotated[str | None, period_option(help="Try the queries on this period, not on the reference.")] = None,
) -> None:
    """Try the configuration, connections, queries, columns and mail login. Sends nothing."""
    from drift_tasks.config.loading import load_config
    from drift_tasks.steps.checking import check_model, check_record, check_templates, latest_with_data
    from drift_tasks.steps.mail import check_mail

    statuses, settings, checked = [], None, []
    for name in chosen_models(config, model):
        say(styled(name, "bold"))
        try:
            settings = load_config(config, name)
        except Exception as error:
            statuses.append(_failed(name, error))
        else:
            checked.append(settings.models[name])
            statuses.append(_attempt(name, partial(check_model, settings, name, period)))
    if settings is None:
        say("\nFix the configuration, then check again.")
        leave(statuses)

    say(styled("Record and mail", "bold"))
    statuses.append(_attempt("the record", partial(check_record, settings)))
    statuses.append(_attempt("the templates", partial(check_templates, settings)))
    no_mail = "There is no `email:` section, so nothing will be mailed."
    statuses.append(_attempt("the mail", lambda: [check_mail(settings) if settings.email else no_mail]))
    if any(statuses):
        say("\nFix what failed, then check again.")
    else:
        period = period or min(map(latest_with_data, checked), key=lambda latest: latest.end)
        only = [word for name in model or [] for word in ("--model", name)]
        say("\nAll is in order. Next: ", command("run", config, "--period", period, *only))
    leave(statuses)


def _attempt(subject: str, trial: Callable[[], list[str]]) -> Status:
    try:
        confirmed = trial()
    except Exception as error:
        return _failed(subject, error)
    for line in confirmed:
        say(styled(" note ", "yellow") if isinstance(line, Caution) else styled("  ok  ", "green"), line)
    return Status.SUCCESS


def _failed(subject: str, error: Exception) -> Status:
    complain(explain_here(error), subject)
    return status_of(error)
