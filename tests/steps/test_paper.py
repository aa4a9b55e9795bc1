"""The paper from real runs: the command, its files, its mail, and the year's report."""

import json
from datetime import date
from pathlib import Path

import pytest
from pypdf import PdfReader

from drift_tasks.cli.app import main
from drift_tasks.config.loading import load_config, load_project
from drift_tasks.errors import InputError
from drift_tasks.record.folder import RunFolder
from drift_tasks.steps import audit, mail
from drift_tasks.steps.audit import record_changes
from drift_tasks.steps.paper import mail_paper, make_paper, write_paper
from tests.steps.helpers import run_and_mail, run_period
from tests.steps.test_prices import words
from tests.support.projects import CHIEF, COMMITTEE, MODEL, OWNER, change_book, write_project

pytestmark = pytest.mark.slow


def test_the_command_reads_no_run_and_one_models_mistake_does_not_stop_it(tmp_path, capsys, monkeypatch):
    path = write_project(tmp_path, names=["broken", MODEL])
    for period in ("2024Q2", "2024Q3"):
        run_period(path, period)
    settings = json.loads(path.read_text())
    settings["models"]["broken"]["family"] = "poison"
    path.write_text(json.dumps(settings))
    monkeypatch.setattr(RunFolder, "read", lambda *_: pytest.fail("A run was opened."))

    def paper(period):
        with pytest.raises(SystemExit, match="0"):
            main(["paper", str(path), "--period", period, "--out", str(tmp_path / "a paper"), "--json"])
        return json.loads(capsys.readouterr().out)["models"]

    assert (paper("2024Q2")[MODEL]["status"], paper("2024Q4")["broken"]["status"]) == ("no_action", "not_current")
    found = paper("2024Q3")[MODEL]
    assert (found["verdict"], found["status"]) == ("RECALIBRATE", "needs_decision")
    assert [change["factor"] for change in found["changes"]] == [pytest.approx(1.25, abs=0.07)]
    assert "Needs a decision" in PdfReader(tmp_path / "a paper/paper.pdf").pages[0].extract_text()
    assert f'href="../runs/_site/{MODEL}/index.html"' in (tmp_path / "a paper/paper.html").read_text()


def test_a_mistyped_year_or_a_folder_of_the_site_is_refused(tmp_path):
    path = write_project(tmp_path)
    run_period(path, "2024Q2")
    config = load_project(path)
    for period in ("2014Q2", "2124Q2"):
        with pytest.raises(InputError, match="Check the year"):
            make_paper(config, period)
    with pytest.raises(InputError, match="shows every model"):
        write_paper(config, make_paper(config, "2024Q2"), tmp_path / "runs/_site/papers")


def test_the_committee_gets_one_paper_once_and_escalations_and_failures_at_once(tmp_path, server):
    path = write_project(tmp_path, smtp=server.settings, paper={"mail": True})
    # A rise of 14% is routine, whereas the book's own 25% would be escalated.
    change_book(tmp_path, "update scored set predicted_freq = 1.1 * predicted_freq where period_start = '2024-07-01'")
    config = load_config(path)
    assert run_and_mail(path, "2024Q3") == []
    assert mail_paper(config, make_paper(config, "2024Q3")) == [COMMITTEE]
    audit.sign_off(config, MODEL, "2024Q3", by="Chair")
    assert mail_paper(config, make_paper(config, "2024Q3")) == []
    [message] = (received.message for received in server.received)
    assert message["Subject"] == "[1 to decide] Model Committee paper, 2024Q3"
    assert [part.get_filename() for part in message.iter_attachments()] == ["2024Q3-paper.pdf", "2024Q3-paper.html"]

    assert run_and_mail(path, "2024Q4") == [COMMITTEE, CHIEF]
    assert mail.mail_failure(config, MODEL, "2025Q1", "No rows.") == [OWNER]


def test_the_years_report_has_each_verdict_decision_and_change(tmp_path):
    periods = {"2024Q1": "stable", "2024Q2": "level", "2024Q3": "level", "2024Q4": "level"}
    path = write_project(tmp_path, periods)
    config = load_config(path)
    run_period(path, "2024Q2")
    audit.sign_off(config, MODEL, "2024Q2", by="Chair", decision="override", verdict="OK", reason="One bad quarter")
    audit.sign_off(config, MODEL, "2024Q2", by="Chief Actuary")
    record_changes(config, MODEL, "2024Q2", by="Analyst", live_from=date(2024, 7, 1), at_once=True, factor=1.25)
    change_book(tmp_path, "update scored set predicted_freq = 1.25 * predicted_freq where period_start >= '2024-07'")
    for period in ("2024Q3", "2024Q4"):
        run_period(path, period)
    page = words(Path(write_paper(config, make_paper(config, "2024"))[0]).read_text())
    record = page.partition("Each model’s record for 2024")[2]
    assert "Annual validation report, 2024" in page
    assert (record.count("RECALIBRATE"), record.count("● OK")) == (1, 2)
    for said in ("Overridden to OK by Chair", "One bad quarter", "Accepted by Chief Actuary", "recorded as applied"):
        assert said in record
    assert "× 1.250 from 1 July 2024 has worked" in record


def test_a_paper_that_is_written_and_mailed_is_typeset_once(tmp_path, server, monkeypatch):
    path = write_project(tmp_path, smtp=server.settings, names=["typeset_once"])
    typeset = []
    monkeypatch.setattr("drift_tasks.steps.paper.typeset", lambda html: typeset.append(html) or b"%PDF")
    with pytest.raises(SystemExit, match="0"):
        main(["paper", str(path), "--period", "2024Q2", "--send"])
    assert (len(typeset), len(server.received)) == (1, 1)
