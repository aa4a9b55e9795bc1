"""Which period, as-at date and audience each kind of run gets."""

from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest

from drift_tasks.airflow.request import can_look_back, read_request
from drift_tasks.config.loading import load_config
from drift_tasks.config.salvage import Contacts, Outline
from drift_tasks.config.schedule import Schedule
from tests.support.projects import MODEL, OWNER, QUERY, write_config

DUE = datetime(2025, 11, 1, 6, tzinfo=UTC)


def request(run_type, *, at=DUE, dated=True, late_days=0, cleared=0, owner=OWNER, look_back=True, **conf):
    outline = Outline(model=MODEL, schedule=Schedule(), contacts=Contacts(owner_email=owner), problem=None)
    run = SimpleNamespace(
        run_type=run_type,
        logical_date=at if dated else None,
        run_after=at,
        start_date=at + timedelta(days=late_days),
        clear_number=cleared,
        conf=conf,
    )
    return read_request(outline, run, {"mode": "routine", "send": True}, look_back=look_back)


@pytest.mark.parametrize("run_type", ["scheduled", "backfill"])
def test_the_schedule_alone_dates_its_runs_however_late_they_start(run_type):
    asked = request(run_type, late_days=400, period="2020Q1", as_at="2020-06-01")
    assert (asked.period, asked.as_at) == ("2025Q3", date(2025, 10, 31))


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("day", "period"), [(DUE - timedelta(days=1), "2025Q2"), (DUE, "2025Q3")])
def test_a_manual_run_takes_the_latest_period_that_is_due(day, period, dated):
    asked = request("manual", at=day, dated=dated)
    assert (asked.period, asked.as_at) == (period, day.date())


@pytest.mark.parametrize(
    ("run_type", "circumstances", "audience"),
    [
        ("scheduled", {"late_days": 7}, "committee"),
        ("scheduled", {"late_days": 8}, "owner"),
        ("scheduled", {"late_days": 8, "cleared": 1}, "committee"),
        ("scheduled", {"late_days": 8, "owner": None}, "committee"),
        ("manual", {"late_days": 8}, "committee"),
        ("manual", {"send": False}, "nobody"),
        ("backfill", {"send": True}, "nobody"),
    ],
)
def test_who_is_mailed(run_type, circumstances, audience):
    assert request(run_type, **circumstances).audience == audience


@pytest.mark.parametrize(
    ("development", "query", "as_at"),
    [
        ("mature", QUERY, date(2025, 10, 31)),
        ([0.6, 0.9, 1], f"{QUERY} and reported <= :as_at", date(2025, 10, 31)),
        ([0.6, 0.9, 1], f"{QUERY} -- to do: use :as_at", date.today()),
    ],
)
def test_claims_that_a_query_cannot_cut_off_are_developed_as_at_today(tmp_path, development, query, as_at):
    (tmp_path / "extract.sql").write_text(query)
    model = load_config(write_config(tmp_path, model={"development": development})).models[MODEL]
    assert request("backfill", look_back=can_look_back(model)).as_at == as_at
