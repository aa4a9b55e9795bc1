"""The demo: a project on the synthetic warehouse, monitored as any other would be."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from string import Template

from drift_tasks.airflow import require_airflow
from drift_tasks.airflow.trial import run_dag
from drift_tasks.assessment.result import Result
from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.config.services import Email
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.simulation import warehouse
from drift_tasks.steps import mail, tasks
from drift_tasks.steps.paper import make_paper, write_paper
from drift_tasks.steps.planning import plan
from drift_tasks.steps.publishing import overview_path
from drift_tasks.storage import location, path_part, storage_errors, write_whole

log = logging.getLogger(__name__)

LAST = Period.parse("2025Q3")
CONFIG, WAREHOUSE, MAIL, AIRFLOW_HOME, LABEL = "drift.yaml", "warehouse.db", "mail", "airflow", "SYNTHETIC.txt"
PAPER = "paper"
_NAMES = (CONFIG, PAPER, WAREHOUSE, MAIL, AIRFLOW_HOME, LABEL, "sql", "runs")
_BACKFILLED = ("renewal_lapse", warehouse.HISTORY_MODEL)
# These settings only address the saved mails. The demo's drift.yaml has no mail server, so no command can send any.
EMAIL = {
    "from": "model-monitoring@example.com",
    "to": ["model-committee@example.com"],
    "escalate_to": ["chief-actuary@example.com"],
    "smtp": {"host": "smtp.example.com"},
}
_LABEL_TEXT = b"Written by `drift demo`. Every policy and claim here is synthetic, and its drift was planted.\n"


@dataclass(frozen=True)
class Monitored:
    result: Result
    report: str
    mail: Path


@dataclass(frozen=True)
class Demo:
    config: Path
    paper: str
    overview: str
    models: list[Monitored]
    history: list[Result]  # the earlier periods of the model that was recalibrated and replaced


def run_demo(folder: Path, *, airflow: bool = False) -> Demo:
    """With `airflow`, each model's latest quarter goes through its real DAG."""
    if airflow:
        require_airflow()
    path = write_project(folder.absolute())
    config = load_config(path)
    models, earlier = [], warehouse.quarters_to(LAST)[warehouse.HISTORY_STARTS : -1]
    history = {}
    for name in config.models:
        history[name] = [_as_then(config, name, period) for period in earlier if name in _BACKFILLED]
        log.info("%s: monitoring %s%s", name, LAST, " through Airflow" if airflow else "")
        models.append(_monitor(path, config, name, airflow))
    paper, *_ = write_paper(config, make_paper(config, str(LAST)), path.parent / PAPER)
    return Demo(path, paper, overview_path(config), models, history.get(warehouse.HISTORY_MODEL, []))


def write_project(folder: Path, last: Period = LAST) -> Path:
    """Writes the warehouse, SQL and configuration, keeping any that exist, and returns the configuration's path."""
    reference, quarters = last.shifted(-3), warehouse.quarters_to(last)
    settings = Template(files("drift_tasks.simulation").joinpath("demo.yaml").read_text("utf-8")).substitute(
        first=quarters[0],
        reference=reference,
        year=f"{reference.shifted(-3)}..{reference}",
        trained_until=reference.shifted(-1).start - timedelta(days=1),
        repriced_from=quarters[warehouse.REPRICED_IN].start,
        rise=warehouse.RISE,
    )
    queries = files("drift_tasks").joinpath("sql").iterdir()
    contents = {f"sql/{query.name}": query.read_bytes() for query in queries if query.name.endswith(".sql")}
    root = location(folder)
    with storage_errors(root):
        _claim(folder)
        for name, content in (contents | {CONFIG: settings.encode()}).items():
            if not (folder / name).exists():
                write_whole(root / name, content)
        if not (folder / WAREHOUSE).exists():
            log.info("Building a synthetic warehouse")
            write_whole(root / WAREHOUSE, warehouse.sqlite_file(warehouse.tables(last)))
    return folder / CONFIG


def _claim(folder: Path) -> None:
    """Marks the folder as the demo's with the `LABEL` file. Refuses an unmarked folder that holds any of `_NAMES`."""
    if (folder / LABEL).is_file() and (folder / LABEL).read_bytes() == _LABEL_TEXT:
        return
    if taken := [name for name in _NAMES if (folder / name).exists() or (folder / name).is_symlink()]:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}, which the demo did not write. Give another folder with --out."
        )
    write_whole(location(folder / LABEL), _LABEL_TEXT)


def _as_then(config: Config, name: str, period: Period) -> Result:
    """Runs a past period as it would have been run on its due day, without the factors that start after that day."""
    log.info("%s: backfilling %s", name, period)
    model = config.models[name]
    as_at = model.schedule.as_at(period)
    recorded = [change for change in model.recalibrations if change.start <= as_at]
    then = config.model_copy(
        update={"models": config.models | {name: model.model_copy(update={"recalibrations": recorded})}}
    )
    return tasks.load_result(tasks.run_all(then, plan(then, name, period, as_at=as_at)).folder)


def _monitor(path: Path, config: Config, model: str, airflow: bool) -> Monitored:
    run = plan(config, model, str(LAST), as_at=config.models[model].schedule.as_at(LAST))
    if airflow:
        outcome = run_dag(path, model, period=run.period, as_at=run.as_at, home=path.parent / AIRFLOW_HOME)
        run = run.model_copy(update={"id": Path(outcome["folder"]).name})
    else:
        outcome = tasks.run_all(config, run).model_dump()
    saved = path.parent / MAIL / f"{path_part(model)}.eml"
    message = mail.draft(config.model_copy(update={"email": config.email or Email.model_validate(EMAIL)}), run)
    with storage_errors(location(saved)):
        write_whole(location(saved), bytes(message))
    return Monitored(tasks.result_to_act_on(config, run), outcome["report"], saved)
