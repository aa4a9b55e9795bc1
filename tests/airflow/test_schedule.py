"""The schedule's dates, against the cron library that Airflow uses."""

from datetime import date, datetime, timedelta

import pytest
from croniter import croniter
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.config.schedule import Schedule
from drift_tasks.periods import MONTHS_IN, Period

schedules = st.builds(Schedule, frequency=st.sampled_from(list(MONTHS_IN)), lag_days=st.integers(0, 1095))
days = st.dates(date(2000, 1, 1), date(2060, 1, 1))


@pytest.mark.parametrize(
    ("frequency", "lag_days", "period", "due", "cron"),
    [
        ("quarterly", 30, "2025Q3", "2025-11-01", "0 6 1 2,5,8,11 *"),
        ("quarterly", 0, "2025Q4", "2026-01-01", "0 6 1 1,4,7,10 *"),
        ("quarterly", 100, "2025Q4", "2026-04-11", "0 6 11 1,4,7,10 *"),
        ("monthly", 10, "2024-02", "2024-03-11", "0 6 11 * *"),
        ("monthly", 30, "2025-01", "2025-03-03", "0 6 3 * *"),
        ("yearly", 45, "2025", "2026-02-15", "0 6 15 2 *"),
    ],
)
def test_worked_examples(frequency, lag_days, period, due, cron):
    schedule = Schedule(frequency=frequency, lag_days=lag_days)
    assert (str(schedule.due(Period.parse(period))), schedule.cron) == (due, cron)


@given(schedules, days)
def test_cron_fires_once_for_each_period_on_its_due_day(schedule, start):
    firings = croniter(schedule.cron, datetime(start.year, start.month, start.day, 23))
    for step in range(1, 14):
        day, period = firings.get_next(datetime).date(), schedule.latest_due(start).shifted(step)
        assert (schedule.latest_due(day), schedule.due(period)) == (period, day)
        assert schedule.latest_due(day - timedelta(days=1)) == period.shifted(-1)


@given(schedules, days)
def test_claims_get_the_whole_lag_and_under_a_week_more(schedule, day):
    period = schedule.latest_due(day)
    last_day = period.end - timedelta(days=1)
    assert schedule.lag_days <= (schedule.as_at(period) - last_day).days < schedule.lag_days + 7
    assert schedule.as_at(period) < day
