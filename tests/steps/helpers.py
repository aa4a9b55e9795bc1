"""Runs, and real processes that can be killed at a chosen moment."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Engine, event

from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.config.loading import load_config
from drift_tasks.errors import DriftError
from drift_tasks.record.history import Record
from drift_tasks.steps import mail, tasks
from drift_tasks.steps.model_record import ModelRecord
from drift_tasks.steps.planning import plan
from tests.support.projects import MODEL

# Forked from a server that has imported the product once, so that each starts at once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, "s3fs"])


def run_period(path, period, model=MODEL, **options):
    config = load_config(path, model)
    return tasks.run_all(config, plan(config, model, period, **options))


def history_rows(config, model=None, superseded=False):
    rows = [row for name in ([model] if model else config.all_models) for row in ModelRecord(Record(config), name).rows]
    return [row for row in rows if superseded or not row.superseded]


def run_and_mail(path, period, **options):
    config = load_config(path)
    run = plan(config, MODEL, period, **options)
    tasks.run_all(config, run)
    return mail.mail(config, run)


def each_task(config, run):
    for feature in tasks.extract(config, run):
        tasks.psi(config, run, feature)
    for name in STATISTICS:
        tasks.statistic(config, run, name)
    tasks.verdict(config, run)
    return tasks.report(config, run)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def make_older(folder, days):
    started = datetime.now(UTC) - timedelta(days=days)
    Path(folder, "events", "started.json").write_text(json.dumps({"at": started.isoformat()}))


def start(function, *arguments, **options):
    process = processes.Process(target=_with_environment, args=(dict(os.environ), function, arguments, options))
    process.start()
    return process


def exit_code(process):
    process.join(300)
    process.kill()
    return process.exitcode


def _with_environment(environment, function, arguments, options):
    os.environ.update(environment)
    function(*arguments, **options)


def killed_at(moment, function, *arguments, **options):
    """Dies just before the first rename, removal or SQL statement whose description holds `moment`."""

    def watch(description):
        if moment in description:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_file(name, values):
        if name in ("os.rename", "shutil.rmtree"):
            watch(f"{name} {Path(values[name == 'os.rename']).name}")

    sys.addaudithook(on_file)
    event.listen(Engine, "before_cursor_execute", lambda _, __, sql, values, *rest: watch(f"{sql} {values}"))
    function(*arguments, **options)


def together(barrier, function, *arguments, **options):
    barrier.wait(120)
    function(*arguments, **options)


def with_file_limit(size, outcomes, function, *arguments):
    """The system then refuses to write past `size` in any file, as it would on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        outcomes.send(function(*arguments))
    except DriftError as error:
        outcomes.send(error)
