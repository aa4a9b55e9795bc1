import json
from pathlib import Path

import pytest

from tests.support.needs import free_port
from tests.support.projects import CHIEF, COMMITTEE, OWNER, change_book, write_config, write_project
from tests.support.smtp import smtp_server


@pytest.fixture
def server():
    with smtp_server() as running:
        yield running


def results(folder):
    return list(folder.rglob("result.json"))


def add_model(config, name, **changes):
    """Ahead of the others, so that they show whether it stopped them."""
    document = json.loads(config.read_text(encoding="utf-8"))
    document["models"] = {name: document["models"]["motor"] | changes} | document["models"]
    config.write_text(json.dumps(document, indent=2))


@pytest.mark.parametrize(
    ("period", "verdict", "status"),
    [("2024Q2", "OK", 0), ("2024Q3", "RECALIBRATE", 0), ("2024Q4", "REFIT", 0), ("2025Q1", "NO_VERDICT", 3)],
)
def test_each_verdict_with_its_status_and_its_report(drift, tmp_path, period, verdict, status):
    ran = drift("run", write_project(tmp_path), "--period", period)
    assert ran.status == status
    assert ran.out.startswith(f"motor  {period} against 2024Q1  {verdict}\n")
    assert Path(ran.out.partition("Report: ")[2].strip()).is_file()
    assert "Gini" in ran.err


def test_json_is_each_result_alone_on_its_line(drift, tmp_path):
    ran = drift("run", write_project(tmp_path, names=("car", "van")), "--period", "2024Q3", "--json")
    assert ran.json == [json.loads(path.read_text(encoding="utf-8")) for path in sorted(results(tmp_path))]
    assert [result["run"]["model"] for result in ran.json] == ["car", "van"]


def test_the_options_reach_the_run(drift, tmp_path):
    config = write_project(tmp_path, names=("car", "van"))
    options = ["--model", "van", "--reference", "2024Q2", "--as-at", "2024-11-15", "--mode", "governance", "--json"]
    [result] = drift("run", config, "--period", "2024q3", *options).json
    assert {"model": "van", "mode": "governance", "as_at": "2024-11-15"}.items() <= result["run"].items()
    assert result["windows"]["reference"]["period"] == "2024Q2"


def test_quiet_shows_no_progress(drift, tmp_path):
    assert drift("--quiet", "run", write_project(tmp_path), "--period", "2024Q2").err == ""


def test_names_are_neither_markup_nor_terminal_codes(drift, tmp_path):
    config = write_project(tmp_path, names=("[/bold] :smile: [red]x",))
    change_book(tmp_path, "update scored set predicted_freq = predicted_freq / 2 where region = 'west'")
    change_book(tmp_path, "update scored set region = '[/]' || char(27) || '[2J' where region = 'west'")
    ran = drift("run", config, "--period", "2024Q2")
    assert ran.status == 0
    assert ran.out.startswith("[/bold] :smile: [red]x  2024Q2")
    assert "[/]" in ran.out
    assert "\x1b" not in ran.out + ran.err
    assert "[/bold] :smile: [red]x" in drift("history", config).out


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("alter table scored drop column region", "no column 'region'"),
        ("delete from scored where period_start = '2024-04-01'", "no rows in extract.sql for 2024Q2"),
        ("update scored set predicted_freq = null where rowid = 9000", "'predicted_freq'"),
        ("update scored set claims = null where claims = 0", "missing_actual"),
        ("alter table scored rename to other", "no such table"),
    ],
)
def test_bad_data_gets_its_cause_and_no_result(drift, tmp_path, fault, message):
    config = write_project(tmp_path)
    change_book(tmp_path, fault)
    ran = drift("run", config, "--period", "2024Q2", "--json")
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert "POLICY-" not in ran.err
    assert not [path for path in (tmp_path / "runs" / "motor").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"featurs": {"region": "categorical"}}, [], "Did you mean features?"),
        ({"source": {"url": "sqlite:///none.db", "query": "extract.sql"}}, [], "none.db"),
        ({"source": {"url": "sqlite:///book.db", "query": "none.sql"}}, [], "none.sql"),
        ({"source": {"url": "nosuchdb://x/y", "query": "extract.sql"}}, [], "nosuchdb"),
        ({"trained_until": "2024-02-01"}, [], "overlaps the training data"),
        ({}, ["--model", "home"], "Its models are: motor"),
        ({}, ["--reference", "last"], "previous_period"),
        ({}, ["--as-at", "2024-05-01"], "has not finished"),
        ({}, ["--send"], "no `email:` section"),
    ],
)
def test_bad_settings_get_their_cause_and_no_result(drift, tmp_path, model, options, message):
    ran = drift("run", write_project(tmp_path, rows=500, model=model), "--period", "2024Q2", *options)
    assert (ran.status, ran.out, results(tmp_path)) == (2, "", [])
    assert message in ran.words


@pytest.mark.parametrize("command", [["run", "--period", "2024Q2"], ["check"]])
def test_a_dead_database_is_a_failure_that_shows_no_password(drift, tmp_path, monkeypatch, command):
    monkeypatch.setenv("PASSWORD", "hunter2@/#")
    source = {"url": f"postgresql://me:${{PASSWORD}}@127.0.0.1:{free_port()}/dwh", "query": "extract.sql"}
    ran = drift(*command, write_project(tmp_path, rows=10, model={"source": source}))
    assert (ran.status, results(tmp_path)) == (1, [])
    assert "Cannot connect to the postgresql database" in ran.err
    assert "hunter2" not in ran.words


def test_an_output_that_is_a_file(drift, tmp_path):
    ran = drift("run", write_project(tmp_path, rows=10, output="extract.sql"), "--period", "2024Q2")
    assert ran.status == 2
    assert "Check that it is a folder" in ran.err


def test_a_broken_model_does_not_stop_the_others_but_sets_the_status(drift, tmp_path):
    config = write_project(tmp_path)
    add_model(config, "misspelt", famly="gamma")
    add_model(config, "bad_column", features={"colour": "categorical"})
    ran = drift("run", config, "--period", "2025Q1", "--json")
    assert (ran.status, [result["verdict"] for result in ran.json]) == (2, ["NO_VERDICT"])
    assert "Error in misspelt" in ran.err
    assert "Error in bad_column" in ran.err


def test_mail_goes_only_with_send_and_only_once(drift, tmp_path, server):
    run = ["run", write_project(tmp_path, smtp=server.settings), "--period", "2024Q4"]
    drift(*run)
    assert server.received == []
    sent = drift(*run, "--send", "--json")
    assert (sent.status, len(sent.json), server.recipients) == (0, 1, [CHIEF, COMMITTEE])
    assert "had this report already" in drift(*run, "--send").out
    assert server.recipients == [CHIEF, COMMITTEE]


@pytest.mark.parametrize(
    ("model", "cause"), [({"features": {"colour": "categorical"}}, "'colour'"), ({"famly": "gamma"}, "famly")]
)
def test_a_failed_run_tells_the_owner_but_only_with_send(drift, tmp_path, server, model, cause):
    run = ["run", write_project(tmp_path, rows=10, model=model, smtp=server.settings), "--period", "2024Q2"]
    assert (drift(*run).status, server.received) == (2, [])
    assert (drift(*run, "--send").status, server.recipients) == (2, [OWNER])
    assert cause in server.received[0].message.get_body("plain").get_content()


def test_a_refused_recipient_is_named_and_the_verdict_stands(drift, tmp_path, server):
    server.refuse[CHIEF] = "550 No such user"
    ran = drift("run", write_project(tmp_path, smtp=server.settings), "--period", "2024Q4", "--send", "--json")
    assert (ran.status, ran.json[0]["verdict"], server.recipients) == (2, "REFIT", [COMMITTEE, OWNER])
    assert CHIEF in ran.err


def test_a_dead_mail_server_fails_loudly_and_the_next_run_sends(drift, tmp_path):
    with smtp_server() as stopped:
        run = ["run", write_project(tmp_path, smtp=stopped.settings), "--period", "2024Q2", "--send"]
    ran = drift(*run)
    assert (ran.status, len(results(tmp_path))) == (1, 1)
    assert "mailing its report failed" in ran.err
    with smtp_server(port=stopped.port) as server:
        assert (drift(*run).status, server.recipients) == (0, [COMMITTEE])


def test_check_logs_in_but_sends_and_records_nothing(drift, tmp_path):
    with smtp_server(security="starttls", login=("drift", "hunter2@/#")) as server:
        ran = drift("check", write_project(tmp_path, rows=50, smtp=server.settings))
        assert (ran.status, set(server.logins), server.received, results(tmp_path)) == (0, {"drift"}, [], [])
        assert "Next: drift run drift.yaml --period 2025Q1" in ran.out  # the book's last

        ran = drift("check", write_config(tmp_path, smtp=server.settings | {"password": "hunter3"}))
    assert ran.status == 2
    assert "Error in the mail" in ran.err
    assert "hunter" not in ran.words


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": {"colour": "categorical"}}, "no column 'colour'"),
        ({"famly": "gamma"}, "Did you mean family?"),
        ({"trained_until": "2024-02-01"}, "overlaps the training data"),
        ({"reference": "2020Q1"}, "no rows for 2020Q1"),
    ],
)
def test_check_names_each_fault_and_goes_on(drift, tmp_path, changes, message):
    config = write_project(tmp_path, rows=50)
    add_model(config, "faulty", **changes)
    ran = drift("check", config)
    assert ran.status == 2
    assert message in ran.err
    assert "ok  extract.sql" in ran.out.partition("motor\n")[2]


def test_check_finds_a_broken_template(drift, tmp_path):
    (tmp_path / "ours.html").write_text("{% block")
    ran = drift("check", write_project(tmp_path, rows=50, report={"template": "ours.html"}))
    assert ran.status == 2
    assert "ours.html" in ran.err
