"""Books with no data faults but the unevenness of real ones: weekdays, holidays, closures, seasons, growth, storms."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.random import Generator

from drift_tasks.development.days import day_number, first_day, month_of
from drift_tasks.periods import Period
from drift_tasks.stats.arrays import Floats, Integers

FEATURES = {"age": "numeric", "region": "categorical", "channel": "categorical"}

_REGIONS, _CHANNELS = list("ABCDEF"), {"web": 0.6, "broker": 0.28, "phone": 0.12}
_MOST_POLICIES = 20_000  # a larger book has a higher frequency instead, to be quick
_FREQUENCY = 0.3
_YEAR = 365
_HOLIDAYS = ("01-01", "04-18", "04-21", "05-05", "05-26", "08-25", "12-24", "12-25", "12-26", "12-31")
_STORMS_A_YEAR = 4
_DELAYS = ((2, 1.0), (7, 1.2), (20, 1.3), (45, 1.4))  # lognormal: the median in days, and σ


@dataclass(frozen=True)
class UnevenBook:
    """A quarter and the same quarter a year before, seen 20 to 60 days after the later one."""

    policies: pd.DataFrame
    claims: pd.DataFrame  # with the features of their policies
    periods: tuple[Period, Period]
    as_at: date

    def of_window(self, period: Period) -> pd.Series:
        return self.claims.accident_date.between(pd.Timestamp(period.start), pd.Timestamp(period.end), inclusive="left")


def uneven_book(rng: Generator, claims: float, storms_a_year: float = _STORMS_A_YEAR) -> UnevenBook:
    """About `claims` are reported for the later quarter."""
    monitor = Period.parse("2025Q1").shifted(int(rng.integers(4)))
    periods = monitor.shifted(-4), monitor
    as_at = monitor.end + timedelta(days=int(rng.integers(20, 61)))
    days = np.arange(day_number(periods[0].start) - _YEAR, day_number(as_at) + 1)
    risks = _risks(rng, min(round(4 * claims / _FREQUENCY), _MOST_POLICIES), days)
    median, sigma = _DELAYS[rng.integers(len(_DELAYS))]

    # Accidents are drawn as if every policy were on cover every day. Those before a policy joined are dropped below.
    level = _accident_level(rng, days)
    in_monitor = (days >= day_number(monitor.start)) & (days < day_number(monitor.end))
    reported = np.mean(rng.lognormal(np.log(median), sigma, 2000) < days[-1] - rng.choice(days[in_monitor], 2000))
    joined = risks.rate[risks.joins < days[in_monitor].mean()].sum()
    risks["rate"] *= claims / (reported * joined * level[in_monitor].sum() / _YEAR)
    accident = np.repeat(days, rng.poisson(level * risks.rate.sum() / _YEAR))
    policy = rng.choice(len(risks), len(accident), p=risks.rate / risks.rate.sum())
    for _ in range(rng.poisson(storms_a_year * len(days) / _YEAR)):
        hit = np.flatnonzero(risks.region.isin(rng.choice(_REGIONS, rng.integers(1, 7), replace=False)))
        count = round(rng.uniform(2, 12) * risks.rate.sum() / _YEAR)
        accident = np.append(accident, rng.choice(days[:-2]) + rng.integers(0, rng.integers(1, 4), count))
        policy = np.append(policy, rng.choice(hit, count))
    covered = np.flatnonzero(accident >= risks.joins.to_numpy()[policy])
    # Some accidents bring two claims, as for damage and for injury.
    covered = np.append(covered, covered[rng.random(len(covered)) < rng.choice([0, 0.02, 0.08])])
    accident, policy = accident[covered], policy[covered]

    slower = np.where(risks.channel.to_numpy()[policy] == "broker", rng.choice([1, 3]), 1)
    report = _keyed(rng, accident + (slower * rng.lognormal(np.log(median), sigma, len(policy))).astype(int), days)
    table = risks.loc[policy, ["policy_id", *FEATURES]].assign(
        claim_id=np.arange(len(policy)),
        accident_date=as_dates(accident),
        report_date=as_dates(report),
        amount=rng.lognormal(7, 1, len(policy)).round(2),
    )
    return UnevenBook(_terms(risks, days), table[report <= days[-1]].reset_index(drop=True), periods, as_at)


def scored_rows(book: UnevenBook, period: Period) -> pd.DataFrame:
    """A row for each policy and month, with its claims as they stand."""
    months = month_of(day_number(period.start)) + np.arange(period.months)
    risks = book.policies.drop_duplicates("policy_id").drop(columns=["start_date", "end_date"])
    claims = book.claims[book.of_window(period)]
    month = month_of(claims.accident_date.to_numpy().astype("datetime64[D]"))
    parts = []
    for each in months:
        start, end = first_day([each, each + 1])
        counts = np.bincount(claims.policy_id[month == each], minlength=risks.policy_id.max() + 1)
        exposure = (end - risks.joins.clip(start, end)) / _YEAR
        parts.append(risks.assign(day=as_dates(start), exposure=exposure, claims=counts[risks.policy_id]))
    return pd.concat(parts, ignore_index=True).query("exposure > 0")


def as_dates(days: Integers) -> np.ndarray:
    return days.astype("datetime64[D]").astype("datetime64[s]")


def _risks(rng: Generator, count: int, days: Integers) -> pd.DataFrame:
    """Up to two thirds of the policies join during `days`. Web policies are the likeliest to."""
    age, region = rng.integers(18, 80, count), rng.integers(len(_REGIONS), size=count)
    channel = rng.choice(len(_CHANNELS), count, p=list(_CHANNELS.values()))
    is_new = rng.random(count) < rng.uniform(0, 0.8) * np.where(channel == 0, 1, 0.6)
    columns = {
        "policy_id": np.arange(count),
        "age": age,
        "region": pd.Categorical.from_codes(region, pd.Index(_REGIONS)),
        "channel": pd.Categorical.from_codes(channel, pd.Index(list(_CHANNELS))),
        "rate": np.exp(-0.015 * (age - 45) + 0.08 * region + rng.normal(0, 0.25, count)),
        "joins": np.where(is_new, rng.choice(days, count), days[0] - rng.integers(0, _YEAR, count)),
    }
    return pd.DataFrame(columns)


def _terms(risks: pd.DataFrame, days: Integers) -> pd.DataFrame:
    years = len(days) // _YEAR + 2
    terms = pd.concat([risks.rename(columns={"rate": "predicted"})] * years, ignore_index=True)
    start = terms.joins.to_numpy() + _YEAR * np.repeat(np.arange(years), len(risks))
    return terms.assign(start_date=as_dates(start), end_date=as_dates(start + _YEAR))[start <= days[-1]]


def _accident_level(rng: Generator, days: Integers) -> Floats:
    season = 1 + rng.uniform(0, 0.35) * np.sin(2 * np.pi * (days / _YEAR + rng.random()))
    weekend = np.where(np.is_busday(days.astype("datetime64[D]")), 1, rng.uniform(0.6, 1.2))
    holiday = np.where(np.isin(days, _holidays()), 0.6, 1)
    weather = rng.gamma(50, 1 / 50, len(days))
    return season * weekend * holiday * weather


def _holidays() -> Integers:
    named = [f"{year}-{day}" for year in range(2022, 2028) for day in _HOLIDAYS]
    return np.array(named, "datetime64[D]").astype(int)


def _keyed(rng: Generator, report: Integers, days: Integers) -> Integers:
    """Delays reports, except online ones, until the office is open. It shuts at weekends and on holidays.

    In half of the books it also shuts for a week or two each year, which delays online reports too.
    """
    closures = np.arange(rng.choice(days[:_YEAR]), days[-1] - 30, _YEAR) if rng.random() < 0.5 else days[:0]
    length, clearing = rng.choice([7, 14]), rng.choice([1, 5, 14])
    for start in closures:
        held = (report >= start) & (report < start + length)
        report = np.where(held, start + length + rng.integers(0, clearing, len(report)), report)
    holidays = _holidays().astype("datetime64[D]")
    keyed = np.busday_offset(report.astype("datetime64[D]"), 0, "forward", holidays=holidays).astype(int)
    online = rng.random(len(report)) < rng.choice([0, 0.05, 0.3])
    return np.where(online, report, keyed)
