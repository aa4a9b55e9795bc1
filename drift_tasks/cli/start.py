"""`drift demo`, `drift init` and `drift check`."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from drift_tasks.cli.options import ConfigFile, Models, chosen_models, flag, period_option
from drift_tasks.cli.terminal import (
    Status,
    command,
    failed,
    leave,
    say,
    short_path,
    styled,
    without_detail,
)
from drift_tasks.errors import Caution, InputError

# Each file that `init` writes, and where the package keeps it.
_STARTER = {
    "drift.yaml": "templates/init/drift.yaml",
    "extract.sql": "sql/extract.sql",
    "policies.sql": "sql/policies.sql",
    "claims.sql": "sql/claims.sql",
    "severity_policies.sql": "sql/severity_policies.sql",
    "amounts.sql": "sql/amounts.sql",
    "dags/drift_monitoring.py": "dags/drift_monitoring.py",
}


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to build it.")] = Path("drift-demo"),
    airflow: Annotated[bool, flag("--airflow", help="Go through the real DAG. Starts no services.")] = False,
) -> None:
    """Build a synthetic warehouse, and monitor seven models on it."""
    from drift_tasks.cli.summary import show_verdict
    from drift_tasks.simulation.demo import run_demo

    with without_detail():
        shown = run_demo(out, airflow=airflow)
    say(styled("\nThe data are synthetic, and their drift was planted.\n", "bold"))
    for model in shown.models:
        show_verdict(model.result)
        say(f"  Report: {short_path(model.report)}")
        say(f"  Mail:   {short_path(model.mail)}\n")
    if shown.history:
        say(styled("The history that led to that: a drift, its factor, the earn-through and a new version.\n", "bold"))
    for result in shown.history:
        show_verdict(result)
        say()
    say(styled("Open first: ", "bold"), short_path(shown.paper))
    say("The site:   ", short_path(shown.overview))
    say("Then try:   ", command("history", shown.config))
    say("For your own models: ", command("init"))


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")] = Path()) -> None:
    """Write a commented configuration, SQL and DAG file to start from."""
    if taken := [name for name in _STARTER if (folder / name).exists() or (folder / name).is_symlink()]:
        raise InputError(
            f"{folder.absolute()} already holds {', '.join(taken)}. Nothing was written: name a new folder."
        )
    try:
        (folder / "dags").mkdir(parents=True, exist_ok=True)
        for name, source in _STARTER.items():
            with (folder / name).open("xb") as file:
                file.write(files("drift_tasks").joinpath(source).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write to {folder.absolute()}: {error.strerror}. Name another folder.") from None
    for name in _STARTER:
        say(f"Wrote {folder / name}")
    say(
        "\nNext:\n"
        "  1. Set the environment variable WAREHOUSE_URL to your database, such as postgresql://user:password@host/dwh.\n"
        "  2. Adapt drift.yaml to your model, and policies.sql and claims.sql (or extract.sql) to your tables.\n"
        "     A model of amounts also needs amounts.sql.\n"
        "  3. ",
        command("check", folder / "drift.yaml"),
    )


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
            statuses.append(failed(error, name))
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
        return failed(error, subject)
    for line in confirmed:
        say(styled(" note ", "yellow") if isinstance(line, Caution) else styled("  ok  ", "green"), line)
    return Status.SUCCESS
