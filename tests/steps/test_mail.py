from datetime import date
from pathlib import Path

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.steps import audit, mail, tasks
from drift_tasks.steps.planning import plan
from tests.steps.helpers import run_and_mail
from tests.support.needs import free_port
from tests.support.projects import CHIEF, COMMITTEE, MODEL, OWNER, change_book, write_book, write_config, write_project
from tests.support.smtp import smtp_server


def text(message):
    return message.get_body(("plain",)).get_content()


@pytest.fixture
def reported(tmp_path, server):
    config = load_config(write_project(tmp_path, smtp=server.settings))
    run = plan(config, MODEL, "2025Q1")
    return config, run, tasks.run_all(config, run)


@pytest.mark.parametrize(
    ("period", "verdict", "recipients"),
    [("2024Q2", "OK", [COMMITTEE]), ("2024Q3", "RECALIBRATE", [COMMITTEE]), ("2024Q4", "REFIT", [COMMITTEE, CHIEF])],
)
def test_who_gets_the_report(tmp_path, server, period, verdict, recipients):
    path = write_project(tmp_path, smtp=server.settings)
    change_book(tmp_path, "update scored set predicted_freq = predicted_freq * 1.06 where period_start = '2024-07-01'")
    assert run_and_mail(path, period) == recipients
    [received] = server.received
    assert received.recipients == recipients
    assert verdict in received.message["Subject"]
    assert len(list(tmp_path.glob("runs/*/*/*/events/mail-*.json"))) == 1


def test_a_rerun_is_mailed_only_if_its_figures_or_its_mode_differ(tmp_path, server):
    path = write_project(tmp_path, smtp=server.settings)
    assert run_and_mail(path, "2024Q2", as_at=date(2024, 8, 1)) == [COMMITTEE]
    assert run_and_mail(path, "2024Q2", as_at=date(2024, 11, 20)) == []
    assert run_and_mail(path, "2024Q2", mode="governance") == [COMMITTEE, CHIEF]
    write_book(tmp_path, rows=7_999)
    assert run_and_mail(path, "2024Q2") == [COMMITTEE]
    assert len({received.message["Message-ID"] for received in server.received}) == 3


def test_no_verdict_reaches_the_owner_whose_own_notes_do_not_count_as_the_report(reported, server):
    config, run, _ = reported
    assert [mail.mail_owner(config, run, "Awaiting approval") for _ in range(2)] == [[OWNER], []]
    audit.sign_off(config, MODEL, run.period, by="Committee chair")
    draft = mail.draft(config, run)
    assert mail.mail(config, run) == [COMMITTEE, OWNER]
    note, report = (received.message for received in server.received)
    assert "Awaiting approval" in text(note)
    assert "Committee chair" in text(report)
    assert (draft["To"], draft["Message-ID"]) == (report["To"], report["Message-ID"])


def test_a_report_that_was_altered_or_never_made_is_not_mailed(reported, server):
    config, run, done = reported
    Path(done.folder, "report.html").write_text("All is well")
    with pytest.raises(InputError, match="has changed since it was sealed"):
        mail.mail(config, run)
    with pytest.raises(InputError, match="has no report yet"):
        mail.mail(config, plan(config, MODEL, "2024Q2"))
    assert server.received == []


def test_each_cause_of_failure_is_mailed_once(tmp_path, server):
    config = load_config(write_config(tmp_path, smtp=server.settings))
    causes = ["The warehouse is down.", "The warehouse is down.", "A column is missing."]
    assert [mail.mail_failure(config, MODEL, "2024Q2", cause) for cause in causes] == [[OWNER], [], [OWNER]]
    assert "A column is missing." in text(server.received[-1].message)


def test_a_failure_is_mailed_with_no_history_and_no_owner(tmp_path, server):
    history = f"postgresql://monitoring@127.0.0.1:{free_port()}/history"
    config = load_config(write_config(tmp_path, smtp=server.settings, history=history, model={"owner_email": None}))
    assert mail.mail_failure(config, MODEL, "2024Q2", "The history is down.") == server.recipients == [COMMITTEE]


def test_a_check_logs_in_and_sends_nothing(tmp_path):
    with smtp_server(security="starttls", login=("monitoring", "secret")) as server:
        assert "accepts" in mail.check_mail(load_config(write_config(tmp_path, smtp=server.settings)))
    assert (server.logins, server.received) == (["monitoring"], [])
    with pytest.raises(InputError, match="no `email:` section"):
        mail.check_mail(load_config(write_config(tmp_path)))
