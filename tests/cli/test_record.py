from ctypes.util import find_library
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.projects import write_project
from tests.support.smtp import smtp_server


@pytest.fixture
def refit(drift, tmp_path):
    """The configuration, after one run that said REFIT."""
    config = write_project(tmp_path)
    drift("run", config, "--period", "2024Q4")
    return config


def run_folder(drift, config):
    return Path(drift("history", config, "--json").json[-1]["folder"])


def test_backfill_runs_in_order_and_mails_nobody(drift, tmp_path):
    with smtp_server() as server:
        config = write_project(tmp_path, smtp=server.settings)
        ran = drift("backfill", config, "--from", "2024Q1", "--to", "2024Q4")
    assert (ran.status, server.received) == (0, [])
    assert [line.split()[1:3] for line in ran.out.splitlines()[:4]] == [
        ["2024Q1", "OK"],
        ["2024Q2", "OK"],
        ["2024Q3", "RECALIBRATE"],
        ["2024Q4", "REFIT"],
    ]
    assert Path(ran.out.partition("Overview: ")[2].strip()).is_file()
    listed = drift("history", config).out.splitlines()
    assert [line.split()[0] for line in listed[3:7]] == ["2024Q1", "2024Q2", "2024Q3", "2024Q4"]
    assert "open action" in listed[6]


def test_backfill_charts_a_period_before_the_reference(drift, tmp_path):
    config = write_project(tmp_path, model={"reference": "2024Q2"})
    ran = drift("backfill", config, "--from", "2024Q1", "--to", "2024Q1")
    assert (ran.status, ran.out.split()[1:3]) == (0, ["2024Q1", "Charted,"])


def test_backfill_goes_on_past_an_empty_period(drift, tmp_path):
    config = write_project(tmp_path, {"2024Q1": "stable", "2024Q3": "stable", "2024Q4": "thin"})
    ran = drift("backfill", config, "--from", "2024Q2", "--to", "2024Q3")
    assert ran.status == 2
    assert "Error in motor 2024Q2" in ran.err
    assert "2024Q3  OK" in ran.out
    assert drift("backfill", config, "--from", "2024Q4", "--to", "2024Q4").status == 3


def test_history_before_any_run(drift, tmp_path):
    ran = drift("history", write_project(tmp_path, rows=10))
    assert (ran.status, ran.out.split("\n")[:2]) == (0, ["motor", "No runs yet."])


def test_a_rerun_is_listed_in_place_of_the_first_unless_all_are_wanted(drift, refit):
    drift("run", refit, "--period", "2024Q4")
    current, everything = (drift("history", refit, "--json", *more).json for more in ([], ["--all"]))
    assert [row["superseded"] for row in current if row["verdict"]] == [False]
    assert [row["superseded"] for row in everything if row["verdict"]] == [True, False]
    assert everything[-1]["run_id"] in drift("history", refit, "--all").out


def test_an_acceptance_leaves_a_refit_open_and_an_override_closes_it(drift, refit):
    sign = ["sign-off", refit, "--period", "2024Q4", "--by", "Chief [b]Actuary"]
    accepted = drift(*sign)
    assert "REFIT accepted by Chief [b]Actuary" in accepted.words
    assert "open action" in accepted.out

    assert "needs a reason" in drift(*sign, "--override", "ok").err
    assert drift(*sign, "--override", "ok", "--reason", "One storm").status == 0
    row = drift("history", refit, "--json").json[-1]
    assert (row["verdict"], row["sign_off"]["verdict"], row["open_action"]) == ("REFIT", "OK", False)


def test_a_sign_off_needs_its_model_and_its_run(drift, tmp_path):
    sign = ["sign-off", write_project(tmp_path, rows=10, names=("car", "van")), "--period", "2024Q2", "--by", "Me"]
    assert "--model: one of car, van" in drift(*sign).err
    ran = drift(*sign, "--model", "van")
    assert ran.status == 2
    assert "no run of van for 2024Q2" in ran.err


def test_verify_passes_a_whole_run_and_names_an_altered_file(drift, refit):
    folder = run_folder(drift, refit)
    ran = drift("verify", folder)
    assert ran.status == 0
    assert "the result is the same" in ran.out

    (folder / "report.html").write_text("All is well")
    ran = drift("verify", folder)
    assert ran.status == 1
    assert "Altered since it was sealed: report.html" in ran.out


def test_pack_gives_a_routine_run_its_pdf_and_leaves_the_seal_whole(drift, refit, tmp_path):
    need(find_library("pangoft2-1.0"), "the Pango library")
    folder = run_folder(drift, refit)
    assert drift("pack", folder, "--out", "board", "--config", refit).status == 0
    assert (tmp_path / "board" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert drift("pack", folder, "--out", folder).status == 2
    assert drift("verify", folder).status == 0


def test_a_sign_off_is_mailed_to_those_who_had_the_report_and_a_trial_says_that_it_is_one(drift, tmp_path):
    override = ("--period", "2024Q2", "--by", "Chair", "--override", "recalibrate", "--reason", "New scheme")
    with smtp_server() as server:
        config = write_project(tmp_path, smtp=server.settings)
        drift("run", config, "--period", "2024Q2", "--send")
        assert "Mailed" not in drift("sign-off", config, *override, "--no-send").out
        signed = drift("sign-off", config, *override, "--factor", "1.08")
    assert all(words in signed.words for words in ("OK overridden to RECALIBRATE", "× 1.080", "Mailed to committee"))
    assert server.received[-1].message["Subject"].startswith("[RECALIBRATE × 1.080, overridden by Chair from OK]")

    unsent = drift("sign-off", config, "--period", "2024Q2", "--by", "Chair")
    assert (unsent.status, "The sign-off is recorded, but mailing it failed" in unsent.words) == (1, True)
    assert "it is a trial" in drift("run", config, "--period", "2024Q3", "--reference", "2024Q2").words
    assert Path(drift("site", config).out.partition("Overview: ")[2].strip()).is_file()


def test_history_lists_the_changes_of_the_settings_and_of_the_record(drift, tmp_path):
    features = {"region": {"type": "categorical", "title": "rating area"}}
    loading = {"written_from": "2026-01-01", "factor": 1.1, "where": {"region": "west"}}
    config = write_project(tmp_path, model={"features": features, "recalibrations": [loading]})
    drift("run", config, "--period", "2024Q3")
    drift("record-change", config, "--period", "2024Q3", "--by", "Me", "--live-from", "2024-11-01", "--factor", "1.2")
    listed = drift("history", config).words
    assert "The loading of rating area west by 1.100 from 1 January 2026 is recorded" in listed
    assert "The factor of × 1.200 from 1 November 2024 is recorded" in listed
    assert [each["factor"] for each in drift("history", config, "--json").json[-1]["recorded_changes"]] == [1.1, 1.2]
