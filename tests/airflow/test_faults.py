"""Real faults under the real scheduler. Each ends in the right result and one mail each, or in a loud failure."""

import os
import shutil
import subprocess
import threading
import zipfile
from datetime import date
from pathlib import Path

import pytest

from deploy.local.stack import WORKERS
from drift_tasks.config.schedule import Schedule
from drift_tasks.steps.audit import verify
from tests.airflow.api import wait_for
from tests.airflow.insurer import (
    EVERYONE,
    GATED_QUERY,
    MAIL_SERVER_WARNINGS,
    PASSWORD,
    PASSWORD_FORMS,
    SECRETARY,
    Project,
    assert_same,
    result_of,
    running_insurer,
)
from tests.support.needs import need
from tests.support.projects import COMMITTEE, OWNER, QUERY

pytestmark = MAIL_SERVER_WARNINGS


@pytest.fixture(scope="module")
def insurer(tmp_path_factory):
    # With no scheduled runs, each fault meets only the run that its test triggers.
    settings = {"AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false", "READER_PASSWORD": PASSWORD}
    with running_insurer(tmp_path_factory.mktemp("stack"), **settings) as insurer:
        yield insurer


def assert_delivered(project, run, failures=0):
    result = result_of(run.ends())
    assert result["verdict"] == "RECALIBRATE"
    assert_same(result, project.command_line()[project.name])
    assert project.mail.recipients == sorted(EVERYONE + [OWNER] * failures)


def tries(run, task_id):
    return run.task(task_id)["try_number"]


@pytest.fixture(scope="module")
def killed(insurer):
    """Both workers die at one moment, which finds four runs at four points. Then they are replaced."""
    projects = {
        "extract": Project(insurer, "in_extract", query=GATED_QUERY),
        "before_sending": Project(insurer, "before_sending"),
        "after_sending": Project(insurer, "after_sending"),
        "gini": Project(insurer, "in_gini", resamples=10_000),
    }
    held, dead = [], threading.Event()
    for name, moment in (("before_sending", "rcpt"), ("after_sending", "accepted")):
        projects[name].mail.hooks[moment] = lambda: held.append(True) or dead.wait(1800)
    try:
        with insurer.closed_gate():
            runs = {name: project.trigger() for name, project in projects.items() if name != "gini"}
            wait_for(lambda: len(held) == 2 and insurer.queries_at_gate(), "three runs to be held")
            runs["gini"] = projects["gini"].trigger()
            logs = insurer.stack.folder / "logs/dag_id=drift_in_gini"
            wait_for(
                lambda: any("2024Q3: Gini" in log.read_text() for log in logs.glob("*/task_id=gini/*")),
                "the bootstrap to begin",
                pause=0.02,
            )
            insurer.stack.kill(*WORKERS)
    finally:
        dead.set()
    for worker in WORKERS:
        insurer.stack.start(worker)
    return {name: (projects[name], runs[name]) for name in projects}


@pytest.mark.parametrize(("point", "task_id"), [("extract", "extract"), ("gini", "gini"), ("before_sending", "mail")])
def test_a_killed_workers_task_is_run_again(killed, point, task_id):
    project, run = killed[point]
    assert_delivered(project, run)
    assert tries(run, task_id) == 2


def test_a_worker_killed_after_the_server_took_the_mail_leaves_resending_to_a_person(killed):
    project, run = killed["after_sending"]
    run.ends("failed")
    assert project.mail.recipients == sorted([*EVERYONE, OWNER])
    assert "may or may not have arrived" in project.mail_to(OWNER)[0]
    assert_same(result_of(run), project.command_line()[project.name])

    run.clear("mail").ends()
    first, second = (mail.message["Message-ID"] for mail in project.mail.received if COMMITTEE in mail.recipients)
    assert first == second


def test_a_worker_killed_with_no_retry_left_still_alerts_the_owner(insurer):
    project = Project(insurer, "last_try", query=GATED_QUERY, schedule={"retries": 0})
    with insurer.closed_gate():
        run = project.trigger()
        insurer.query_at_gate()
        (task,) = (process for process in insurer.stack.family(*WORKERS) if process.pid == run.task("extract")["pid"])
        task.kill()
        run.ends("failed")
    assert project.mail.recipients == [OWNER]
    assert "The task extract failed. It left no message" in project.mail_to(OWNER)[0]
    assert "It left no message" in (insurer.stack.folder / "runs/index.html").read_text()


def test_a_warehouse_that_drops_mid_stream_is_read_again(insurer):
    project = Project(insurer, "dropped", query=GATED_QUERY)
    with insurer.closed_gate():
        run = project.trigger()
        insurer.sql(f"select pg_terminate_backend({insurer.query_at_gate()}, 60000)")
    assert_delivered(project, run)
    assert tries(run, "extract") == 2


def test_a_load_between_the_two_windows_is_not_seen(insurer):
    insurer.sql("create table loading as select * from scored")
    project = Project(insurer, "reloaded", query=GATED_QUERY.replace("scored", "loading"))
    before = project.command_line()[project.name]
    with insurer.closed_gate():
        run = project.trigger()
        insurer.query_at_gate()
        insurer.sql("update loading set claims = 2 * claims")
    assert_same(result_of(run.ends()), before)


def test_the_warehouse_itself_stops_a_slow_query(insurer):
    source = {"connection": "book", "query": "extract.sql", "timeout_seconds": 2}
    project = Project(
        insurer, "slow", query=GATED_QUERY, source=source, schedule={"retries": 1, "retry_delay_seconds": 1}
    )
    with insurer.closed_gate():
        run = project.trigger().ends("failed")
        assert insurer.queries_at_gate() == []
    assert tries(run, "extract") == 2
    assert project.mail.recipients == [OWNER]
    assert "timeout of 2 seconds" in project.mail_to(OWNER)[0]


def test_bad_data_fail_at_once_and_only_the_owner_is_told(insurer):
    project = Project(insurer, "unloaded", query=f"{QUERY} and period_start < '2025-01-01'")
    due = Schedule().latest_due(date.today())
    run = insurer.api.trigger(project.dag_id).ends("failed")  # the period that is due, and has not been loaded
    assert tries(run, "extract") == 1
    assert project.mail.recipients == [OWNER]
    assert all(part in project.mail_to(OWNER)[0] for part in ("unloaded", due, "no rows", insurer.api.url))
    assert not list((insurer.stack.folder / "runs").glob("unloaded/**/result.json"))


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]
    need(shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0, "root, to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_fails_loudly_and_loses_nothing(insurer, small_disk):
    project = Project(insurer, "full_disk", output=small_disk, schedule={"retries": 1, "retry_delay_seconds": 1})
    earlier = Path(project.trigger("2024Q4", send=False).ends().xcom("report")["folder"])
    ballast = small_disk / "ballast"

    def leave_free(size):
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - size))

    # Room for a sealed run, but not for its working files beside it.
    leave_free(sum(path.stat().st_blocks * 512 for path in earlier.rglob("*")))
    run = project.trigger().ends("failed")
    assert (run.task("report")["state"], tries(run, "report")) == ("failed", 2)
    leave_free(0)
    assert run.clear("extract").ends("failed").task("extract")["state"] == "failed"
    assert ["No space left on device" in mail for mail in project.mail_to(OWNER)] == [True, True]
    assert list(small_disk.rglob("result.json")) == [earlier / "result.json"]
    assert verify(earlier).ok

    ballast.unlink()
    run.clear("extract").ends()
    assert project.mail.recipients == sorted([*EVERYONE, OWNER, OWNER])
    assert verify(run.xcom("report")["folder"]).ok


def test_mail_waits_for_a_server_that_is_down_and_then_answers_451(insurer):
    project = Project(insurer, "mail_down", mail_is_up=False, schedule={"retries": 10, "retry_delay_seconds": 2})
    run = project.trigger()
    run.reach("mail", "up_for_retry")
    project.start_mail(replies=["451 Try later"])
    assert_delivered(project, run)
    assert project.mail.replies == []
    assert tries(run, "mail") >= 3


def test_a_refused_recipient_is_named_and_the_others_are_mailed_once(insurer):
    project = Project(insurer, "refused")
    project.mail.refuse[SECRETARY] = "550 No such user"
    run = project.trigger().ends("failed")
    assert project.mail.recipients == [COMMITTEE, OWNER]
    assert SECRETARY in project.mail_to(OWNER)[0]

    project.mail.refuse.clear()
    assert_delivered(project, run.clear("mail"), failures=1)


def test_an_untrusted_certificate_gets_no_password_and_no_mail(insurer):
    project = Project(insurer, "untrusted")
    project.distrust_mail()
    run = project.trigger().ends("failed")
    assert "not trusted" in run.xcom("mail", "failure")
    assert (project.mail.logins, project.mail.received) == ([], [])

    project.trust_mail()
    assert_delivered(project, run.clear("mail"))


def test_two_triggers_at_once_and_cleared_tasks_mail_once(insurer):
    project = Project(insurer, "twice")
    first, second = project.trigger(), project.trigger()
    # Only the one that is first on record says that it read the earlier periods.
    assert result_of(second.ends()) | {"read": None} == result_of(first.ends()) | {"read": None}
    folder = first.xcom("report")["folder"]
    assert first.clear("gini").ends().xcom("report")["folder"] == folder
    assert first.clear("extract").ends().xcom("report")["folder"] != folder
    assert tries(first, "mail") == 3
    assert_same(result_of(first) | {"read": None}, project.command_line()[project.name] | {"read": None})
    assert project.mail.recipients == sorted(EVERYONE)


CARELESS_DAG = """
from airflow.sdk import dag, task
from drift_tasks.airflow.connections import database_access

@dag
def careless():
    @task
    def print_url():
        url = database_access("book").url
        print("The URL is", url.render_as_string(hide_password=False), "with", url.password)
    print_url()

careless()
"""


def test_the_password_is_nowhere(insurer):
    """Searches all that the tests above left too."""
    insurer.add_connection("stranger", "postgres", insurer.stack.postgres.port, login="stranger", schema="warehouse")
    refused = Project(insurer, "wrong_login", source={"connection": "stranger", "query": "extract.sql"})
    by_url = Project(insurer, "by_url", source={"url": insurer.reader_url, "query": "extract.sql"})
    insurer.stack.add_dag_file("careless", CARELESS_DAG)
    runs = [refused.trigger(), by_url.trigger(mode="governance"), insurer.api.trigger("careless")]
    for run, state in zip(runs, ("failed", "success", "success"), strict=True):
        run.ends(state)

    places = {database: insurer.dump(database) for database in ("airflow", "history")}
    for folder, _, names in os.walk(insurer.stack.folder):
        for path in filter(Path.is_file, (Path(folder, name) for name in names)):
            places[path] = path.read_bytes()
            if path.suffix == ".xlsx":
                with zipfile.ZipFile(path) as workbook:
                    places[path] = b"".join(map(workbook.read, workbook.namelist()))
    for number, mail in enumerate(refused.mail.received + by_url.mail.received):
        places[f"mail {number}"] = b"".join(part.get_payload(decode=True) or b"" for part in mail.message.walk())
    assert any(b"reader:***@127.0.0.1" in content for content in places.values())
    assert b"authentication failed" in places["airflow"] and b"authentication failed" in places["mail 0"]
    assert [
        place for place, content in places.items() if any(form.encode() in content for form in PASSWORD_FORMS)
    ] == []
