"""A peril whose periods are all too young when they fall due is judged on those that have matured."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.periods import Period
from drift_tasks.record.folder import RunFolder, SealedRun
from drift_tasks.record.history import Record
from drift_tasks.record.verification import verify_folder
from drift_tasks.reporting.wording import page_one
from drift_tasks.steps import audit, tasks
from drift_tasks.steps.model_record import ModelRecord, current_pack
from drift_tasks.storage import location
from tests.steps.helpers import run_period
from tests.support.projects import MODEL, book, write_config

PATTERN = [0.1, 0.25, 0.45, 0.6, 0.8, 1]  # by quarter, so a quarter has 40% two quarters after it falls due
QUARTERS = Period.parse("2022Q4").through(Period.parse("2025Q1"))
QUERY = """
select period_start, policy_id, driver_age, region, exposure, predicted_freq, coalesce(n, 0) as claims
from scored
left join (select id, count(*) as n from reports where report_date <= :as_at group by id) using (id)
where period_start >= :period_start and period_start < :period_end
"""


def long_tail(folder, truth=lambda rows: 1.0, **model):
    """`truth` multiplies the claims of every quarter after the reference."""
    rng = np.random.default_rng(0)
    rows = pd.concat((book(period, rows=12_000) for period in QUARTERS), ignore_index=True).rename_axis("id")
    multiple = np.where(rows.period_start >= "2023", truth(rows), 1)
    claimed = rows.loc[rows.index.repeat(rng.poisson(multiple * rows.predicted_freq * rows.exposure))]
    quarter = pd.PeriodIndex(claimed.period_start, freq="Q") + rng.choice(6, len(claimed), p=np.diff([0, *PATTERN]))
    day = quarter.start_time + pd.to_timedelta(rng.integers(0, 90, len(claimed)), "D")
    with closing(sqlite3.connect(folder / "book.db")) as database:
        rows.to_sql("scored", database)
        pd.DataFrame({"id": claimed.index, "report_date": day.strftime("%Y-%m-%d")}).to_sql("reports", database)
    (folder / "extract.sql").write_text(QUERY)
    return configured(folder, **model)


def configured(folder, **model):
    settings = {"reference": "2022Q4", "development": {"pattern": PATTERN, "period_months": 3}, "resamples": 0}
    return write_config(folder, model=settings | model)


def when_due(path, period):
    finished = run_period(path, period, as_at=Period.parse(period).end + timedelta(days=30))
    return tasks.load_result(finished.folder), finished


def test_a_lasting_rise_is_called_on_the_matured_periods_and_the_page_says_which(tmp_path):
    path = long_tail(tmp_path, lambda rows: 1.2)
    assert when_due(path, "2023Q2")[0].verdict == "NO_VERDICT"
    result, finished = when_due(path, "2024Q1")
    assert (result.verdict, result.period, result.advice.review.period) == ("RECALIBRATE", "2024Q1", "2024Q1")
    assert (result.windows["monitor"].period, result.pooled.periods) == ("2023Q3", ["2023Q1", "2023Q2", "2023Q3"])
    assert result.changes[0].factor == pytest.approx(1.2, abs=0.06)
    assert page_one.identity(result)["Period"] == "2024Q1, judged on 2023Q3"
    assert page_one.notes(result)["Long tail"][0].startswith("2023Q4 to 2024Q1 are too young to judge: about 15%")
    assert "2024Q1" in page_one.subject_line(result)
    assert Path(finished.folder).parent.name == "2024Q1"
    checked = verify_folder(RunFolder(location(finished.folder)))
    assert (checked.ok, checked.recomputed) == (True, True)

    # The matured periods were written before the factor, and must not ask for it again.
    path = configured(tmp_path, recalibrations=[{"written_from": "2024-05-15", "factor": result.changes[0].factor}])
    for period in ("2024Q2", "2024Q3"):
        later = when_due(path, period)[0]
        assert (later.verdict, later.advice.actions, later.windows["monitor"].unapplied) == ("OK", [], [])


@pytest.mark.parametrize("reference", ["2022Q4", "previous_period", "first_period"])
def test_a_healthy_long_tail_is_ok_against_any_reference(tmp_path, reference):
    result = when_due(long_tail(tmp_path, reference=reference), "2024Q1")[0]
    expected = "2023Q2" if reference == "previous_period" else "2022Q4"
    assert (result.verdict, result.windows["monitor"].period) == ("OK", "2023Q3")
    assert result.windows["reference"].period == expected


def test_an_override_holds_for_the_period_that_was_judged(tmp_path):
    path = long_tail(tmp_path, lambda rows: np.where(rows.region == "west", 1.6, 0.8))
    assert when_due(path, "2023Q4")[0].verdict == "REFIT"
    audit.sign_off(load_config(path), MODEL, "2023Q4", by="Chair", decision="override", verdict="OK", reason="Known")
    assert when_due(path, "2024Q1")[0].verdict == "OK"


@pytest.mark.slow
def test_a_later_sign_off_is_shown_on_the_period_that_its_run_judged(tmp_path):
    path = long_tail(tmp_path)
    *_, (sealed, finished) = (when_due(path, period) for period in ("2023Q3", "2023Q4", "2024Q1", "2024Q2"))
    config = load_config(path)
    for period in ("2023Q3", "2024Q1"):
        audit.sign_off(config, MODEL, period, by=f"Chair of {period}")
    past = ModelRecord(Record(config), MODEL)
    shown, _ = current_pack(SealedRun(RunFolder(location(finished.folder))), past.today(past.entries[-1]), None)
    assert [each.figures for each in shown.trend.periods] == [each.figures for each in sealed.trend.periods]
    signed = {each.period: each.sign_off.by for each in shown.trend.periods if each.sign_off}
    assert signed == {"2023Q1": "Chair of 2023Q3", "2023Q3": "Chair of 2024Q1"}
    assert (shown.last.period, shown.last.sign_off.by) == ("2024Q1", "Chair of 2024Q1")


def test_a_run_that_is_merely_early_still_waits_for_its_own_period(tmp_path):
    path = long_tail(tmp_path, schedule={"lag_days": 200})
    result = tasks.load_result(run_period(path, "2024Q1", as_at=date(2024, 4, 30)).folder)
    assert (result.verdict, result.run.too_young) == ("NO_VERDICT", None)


def test_policy_and_claim_tables_with_an_estimated_pattern(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2016-01-01", "2024-12-31")
    accident = np.repeat(days, rng.poisson(np.where(days >= "2023", 24, 20)))
    report = accident + pd.to_timedelta(rng.exponential(400, len(accident)).astype(int), "D")
    claims = pd.DataFrame({"policy_id": rng.integers(0, 7305, len(accident))})
    claims = claims.assign(accident_date=accident.strftime("%Y-%m-%d"), report_date=report.strftime("%Y-%m-%d"))
    terms = pd.DataFrame(
        {"policy_id": range(7305), "start_date": "2016-01-01", "end_date": "2026-01-01", "predicted": 1}
    )
    with closing(sqlite3.connect(tmp_path / "book.db")) as database:
        terms.to_sql("policies", database)
        claims.rename_axis("claim_id").to_sql("claims", database)
    for name in ("policies", "claims"):
        (tmp_path / f"{name}.sql").write_text(f"select * from {name}")
    source = {"url": "sqlite:///book.db", "policies": "policies.sql", "claims": "claims.sql", "end_date": "exclusive"}
    path = configured(tmp_path, source=source, columns=None, features={}, development={"history_months": 96})
    result = when_due(path, "2024Q2")[0]
    assert (result.verdict, result.windows["monitor"].period) == ("RECALIBRATE", "2023Q4")
    assert result.pooled.level.ratio == pytest.approx(1.2, abs=0.06)
