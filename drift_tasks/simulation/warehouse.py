"""A synthetic insurer's warehouse: two years of business, scored by seven models, with known drift planted."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from drift_tasks.development.days import day_number
from drift_tasks.periods import DAYS_A_YEAR, Period
from drift_tasks.simulation.amounts import Handling, movements
from drift_tasks.stats.arrays import Floats, Integers

QUARTERS = 8
REPAIR_INFLATION = 1.16  # the rise in car repair costs, complete by the start of the last quarter
OPENING_RESERVE = 0.8  # the mean first reserve, as a share of the final cost
COURIER_EXCESS = 1.8  # couriers' true over predicted frequency in the last two quarters
LAPSE_CREEP = np.linspace(1, 1.07, QUARTERS)  # actual over expected, quarter by quarter
GLASS_INFLATION = 0.1  # a year, from the first day
STORM_REGION, STORM_CLAIMS, STORM_DAY = "Scotland", 250, 48  # the day is counted from the start of the last quarter
HISTORY_MODEL = "breakdown_frequency"  # its level drifts, a factor fixes that, and a new version replaces it
HISTORY_STARTS, _RISES_IN, REPRICED_IN, _REPLACED_IN = 1, 2, 4, 6  # its quarters, counted from the warehouse's first
RISE = 1.2  # the rise in breakdown call-outs, and also the factor that the team applies for it

_YEAR = 365  # days of a term
_HOMES, _WINDSCREENS_A_QUARTER, _BREAKDOWN_POLICIES = 8_000, 1_500, 16_000
_CARS_A_YEAR, _VANS, _NEW_VANS_A_QUARTER, _RENEWALS_A_QUARTER = 80_000, 30_000, 4_000, 9_000

# Each category's share of the book, and its relativity.
_REGIONS = {
    "London": (0.12, 1.35),
    "South East": (0.20, 1.05),
    "South West": (0.12, 0.85),
    "Midlands": (0.20, 1.0),
    "North": (0.22, 1.1),
    "Wales": (0.05, 0.9),
    "Scotland": (0.09, 0.8),
}
_VEHICLES = {"City": (0.3, 0.75), "Family": (0.35, 0.95), "SUV": (0.22, 1.2), "Prestige": (0.13, 1.7)}
_GLASS_DAMAGE = {"Chip": (0.4, 0.3), "Crack": (0.45, 1.2), "Shattered": (0.15, 1.6)}
_VAN_USES = {"Private": (0.2, 0.8), "Trades": (0.5, 1.0), "Haulage": (0.18, 1.15), "Courier": (0.12, 1.3)}


def quarters_to(last: Period) -> list[Period]:
    return last.shifted(1 - QUARTERS).through(last)


def tables(last: Period) -> dict[str, pd.DataFrame]:
    """`last` is the latest quarter. Claims reported after it are there too, so any later as-at date can be tried."""
    quarters, random = quarters_to(last), np.random.default_rng(0)
    cars, vans, renewals, windscreens, homes = random.spawn(5)
    scored = {"renewals": _renewals(renewals, quarters), "breakdown_exposure": _breakdowns(random, quarters)}
    scored["windscreen_claims"] = _windscreens(windscreens, quarters)
    return _cars(cars, quarters) | _vans(vans, quarters) | _homes(homes, quarters) | scored


def sqlite_file(frames: Mapping[str, pd.DataFrame]) -> bytes:
    """SQLite has no date type, so dates are written as YYYY-MM-DD, which sorts in date order."""
    with closing(sqlite3.connect(":memory:")) as database:
        for name, frame in frames.items():
            days = {str(column): frame[column].dt.strftime("%Y-%m-%d") for column in frame.select_dtypes("datetime")}
            frame.assign(**days).to_sql(name, database, index=False)
        return database.serialize()


def _cars(random: Generator, quarters: list[Period]) -> dict[str, pd.DataFrame]:
    """Frequency stays as priced, although the book grows younger. Repairs grow dearer than priced."""
    opens, closes = _day(quarters[0]), _day(quarters[-1].shifted(1))
    count = _CARS_A_YEAR * (QUARTERS // 4 + 1)
    start = np.sort(random.integers(opens - 364, closes, count))
    end = (_dates(start) + pd.DateOffset(years=1)).to_numpy("datetime64[D]").astype(int)
    cancelled = random.random(count) < 0.08
    cover_end = np.where(cancelled, start + random.integers(14, 350, count), end)

    age = _ages(random, count, young=np.where(start >= _day(quarters[-4]), 0.38, 0.06))
    region, region_effect = _levels(random, _REGIONS, count)
    vehicle, vehicle_effect = _levels(random, _VEHICLES, count)
    claim_free = np.minimum(random.binomial(age - 17, 0.5), random.integers(0, 16, count)).clip(max=9)
    mileage = (random.lognormal(np.log(7_000), 0.45, count) / 500).round().clip(1) * 500
    frequency = 0.16 * _age_effect(age) * region_effect * 0.94**claim_free * (mileage / 7_000) ** 0.3
    severity = 2_400 * vehicle_effect * np.sqrt(region_effect * _age_effect(age))
    ids = _ids("C", count)
    policies = {
        "policy_id": ids,
        "start_date": _dates(start),
        "end_date": _dates(end),
        "cancel_date": _dates(cover_end).where(cancelled),
        "driver_age": age,
        "region": region,
        "vehicle_class": vehicle,
        "claim_free_years": claim_free,
        "annual_mileage": np.where(random.random(count) < 0.03, np.nan, mileage),
        "predicted_frequency": frequency.round(5),
        "predicted_severity": severity.round(2),
    }

    row, accident = _accidents(random, frequency, start, cover_end, quarters[0].through(quarters[-1].shifted(4)))
    inflation = np.interp(accident, [_day(quarters[-3]), _day(quarters[-1])], [1, REPAIR_INFLATION])
    claims = _claims(random, ids[row], accident)
    cost = (severity[row] * inflation * random.lognormal(-(0.8**2) / 2, 0.8, len(row))).round(2)
    claims.loc[random.random(len(row)) < 0.002, "policy_id"] = "UNKNOWN"  # as in any real warehouse
    # Reserves open too low, so young claims look cheap.
    moved = movements(random, claims, cost, Handling(opens_at=OPENING_RESERVE, days_to_settle=90))
    moved["reserve_change"] = (moved.pop("incurred") - moved["paid"]).round(2)
    return {"car_policies": pd.DataFrame(policies), "car_claims": claims, "car_claim_movements": moved}


def _vans(random: Generator, quarters: list[Period]) -> dict[str, pd.DataFrame]:
    """A row for each van and quarter of the last year. Couriers come to claim far more than priced."""
    quarter = np.repeat(np.arange(QUARTERS - 4, QUARTERS), _VANS)
    count, seat = len(quarter), np.tile(np.arange(_VANS), 4)
    van = seat + (quarter - quarter[0]) * _NEW_VANS_A_QUARTER  # as many leave as join
    fleet = int(van.max()) + 1
    opens = np.array([_day(period) for period in quarters])[quarter]
    closes = np.array([_day(period.shifted(1)) for period in quarters])[quarter]
    start = opens + np.where(seat >= _VANS - _NEW_VANS_A_QUARTER, random.integers(0, 85, count), 0)

    age, vehicle_age = _ages(random, fleet, young=0.03)[van], random.poisson(6, fleet)[van]
    region, region_effect = (values[van] for values in _levels(random, _REGIONS, fleet))
    use, use_effect = (values[van] for values in _levels(random, _VAN_USES, fleet))
    frequency = 0.27 * _age_effect(age) * region_effect * use_effect * 0.98**vehicle_age
    ids = _ids("V", fleet)[van]
    exposure = {
        "policy_id": ids,
        "quarter_start": _dates(opens),
        "quarter_end": _dates(closes),
        "earned_years": ((closes - start) / DAYS_A_YEAR).round(5),
        "driver_age": age,
        "region": region,
        "vehicle_use": use,
        "vehicle_age": vehicle_age,
        "predicted_frequency": frequency.round(5),
    }
    excess = np.where((use == "Courier") & (quarter >= QUARTERS - 2), COURIER_EXCESS, 1)
    row, accident = _accidents(random, frequency * excess, start, closes, quarters[-4:])
    return {"van_exposure": pd.DataFrame(exposure), "van_claims": _claims(random, ids[row], accident)}


def _renewals(random: Generator, quarters: list[Period]) -> pd.DataFrame:
    """Lapses creep up, though no one quarter is clear enough on its own to call for action."""
    quarter = np.repeat(np.arange(QUARTERS), _RENEWALS_A_QUARTER)
    count = len(quarter)
    age, years_held = _ages(random, count, young=0.06), random.geometric(0.3, count).clip(max=15)
    price_change = random.normal(0.05, 0.1, count).round(3)
    pays_monthly = random.random(count) < 0.4
    score = 6 * (price_change - 0.05) - 0.15 * (years_held - 3) - 0.012 * (age - 47) + 0.4 * (pays_monthly - 0.4)
    predicted = expit(score - 1.4).round(5)
    # A policy lapses when the running total of probabilities passes a whole number, so totals match their expectation.
    running = np.floor(random.random() + np.cumsum(np.minimum(predicted * LAPSE_CREEP[quarter], 1)))
    opens = np.array([_day(period) for period in quarters])[quarter]
    renewals = {
        "policy_id": _ids("R", count),
        "renewal_date": _dates(opens + random.integers(0, 90, count)),
        "driver_age": age,
        "region": _levels(random, _REGIONS, count)[0],
        "years_held": years_held,
        "price_change": price_change,
        "payment": np.where(pays_monthly, "Monthly", "Annual"),
        "predicted_lapse": predicted,
        "lapsed": np.diff(running, prepend=0).astype(int),
    }
    return pd.DataFrame(renewals)


def _windscreens(random: Generator, quarters: list[Period]) -> pd.DataFrame:
    """Glass grows steadily dearer, which the model does not assume."""
    count, opens = QUARTERS * _WINDSCREENS_A_QUARTER, _day(quarters[0])
    day = np.sort(random.integers(opens, _day(quarters[-1].shifted(1)), count))
    vehicle, vehicle_effect = _levels(random, _VEHICLES, count)
    damage, damage_effect = _levels(random, _GLASS_DAMAGE, count)
    predicted = 420 * vehicle_effect * damage_effect
    cost = predicted * (1 + GLASS_INFLATION) ** ((day - opens) / DAYS_A_YEAR) * random.gamma(8, 1 / 8, count)
    claims = {"accident_date": _dates(day), "vehicle_class": vehicle, "damage": damage}
    return pd.DataFrame(claims | {"predicted_cost": predicted.round(2), "cost": cost.round(2)})


def _homes(random: Generator, quarters: list[Period]) -> dict[str, pd.DataFrame]:
    """The model is right on ordinary days. One storm strikes one region in the last quarter."""
    home, start = _annual_terms(random, _HOMES, quarters[0])
    region, region_effect = (values[home] for values in _levels(random, _REGIONS, _HOMES))
    building_age = random.gamma(3, 20, _HOMES).astype(int)[home]
    frequency, ids = 0.22 * region_effect * 1.006**building_age, _ids("H", _HOMES)[home]
    policies = {
        "policy_id": ids,
        "start_date": _dates(start),
        "end_date": _dates(start + _YEAR),
        "region": region,
        "building_age": building_age,
        "predicted_frequency": frequency.round(5),
    }
    row, accident = _accidents(random, frequency, start, start + _YEAR, quarters)
    storm = _day(quarters[-1]) + STORM_DAY
    struck = np.flatnonzero((region == STORM_REGION) & (start <= storm) & (storm < start + _YEAR))
    row = np.append(row, random.choice(struck, STORM_CLAIMS, replace=False))
    accident = np.append(accident, np.full(STORM_CLAIMS, storm))
    return {"home_policies": pd.DataFrame(policies), "home_claims": _claims(random, ids[row], accident)}


def _breakdowns(random: Generator, quarters: list[Period]) -> pd.DataFrame:
    """A row for each annual term and quarter, with the prediction that was made when the term was written."""
    policy, start = _annual_terms(random, _BREAKDOWN_POLICIES, quarters[HISTORY_STARTS])
    vehicle_age = random.poisson(7, _BREAKDOWN_POLICIES)[policy]
    home_start = (random.random(_BREAKDOWN_POLICIES) < 0.4)[policy]
    # The first version has no rating factor for how the car is driven, so the second ranks far better.
    known = 0.25 * 1.08**vehicle_age * np.where(home_start, 1.4, 1)
    driving = random.gamma(4, 1 / 4, _BREAKDOWN_POLICIES)[policy]
    is_new = start >= _day(quarters[_REPLACED_IN])
    factor = np.where(start >= _day(quarters[REPRICED_IN]), RISE, 1)
    terms = pd.DataFrame(
        {
            "policy_id": _ids("B", _BREAKDOWN_POLICIES)[policy],
            "term_start": _dates(start),
            "model_version": np.where(is_new, "2", "1"),
            "vehicle_age": vehicle_age,
            "cover": np.where(home_start, "Home start", "Roadside"),
            "predicted_frequency": (known * np.where(is_new, driving * RISE, factor)).round(5),
        }
    )

    parts = []
    for quarter in quarters[HISTORY_STARTS:]:
        days = np.minimum(start + _YEAR, day_number(quarter.end)) - np.maximum(start, _day(quarter))
        years = days.clip(0) / _YEAR
        expected = known * driving * years * (RISE if quarter >= quarters[_RISES_IN] else 1)
        # Who calls is random, but each model version's total equals its true mean, so that noise cannot mimic drift.
        call_outs = np.zeros(len(start), int)
        for own in (expected * is_new, expected * ~is_new):
            if own.any():
                call_outs += random.multinomial(round(own.sum()), own / own.sum())
        rows = terms.assign(quarter_start=pd.Timestamp(quarter.start), earned_years=years.round(5), call_outs=call_outs)
        parts.append(rows[days > 0])
    return pd.concat(parts, ignore_index=True)


def _annual_terms(random: Generator, count: int, first: Period) -> tuple[Integers, Integers]:
    """Each term's policy and first day. Every policy is on cover when `first` starts, and renews twice."""
    policy, renewal = np.tile(np.arange(count), 3), np.repeat(np.arange(-1, 2), count)
    return policy, _day(first) + random.integers(0, _YEAR, count)[policy] + _YEAR * renewal


def _accidents(
    random: Generator, rate: Floats, start: Integers, end: Integers, quarters: list[Period]
) -> tuple[Integers, Integers]:
    """The row and the day of each accident.

    Who claims is random, but each quarter has its expected total, so that noise cannot hide or mimic planted drift.
    """
    rows, days = [], []
    for quarter in quarters:
        first, stop = np.maximum(start, _day(quarter)), np.minimum(end, _day(quarter.shifted(1)))
        expected = rate * (stop - first).clip(0) / DAYS_A_YEAR
        row = random.choice(len(rate), round(expected.sum()), p=expected / expected.sum())
        rows.append(row)
        days.append(random.integers(first[row], stop[row]))
    return np.concatenate(rows), np.concatenate(days)


def _claims(random: Generator, policy_ids: np.ndarray, accident: Integers) -> pd.DataFrame:
    """Most are reported within days. A third, such as those that a third party brings, take months."""
    count = len(accident)
    delay = random.exponential(np.where(random.random(count) < 0.35, 70, 5)).astype(int) % 365
    dates = {"accident_date": _dates(accident), "report_date": _dates(accident + delay)}
    return pd.DataFrame({"claim_id": _ids("K", count), "policy_id": policy_ids, **dates})


def _ages(random: Generator, count: int, young: Floats | float) -> Integers:
    is_young = random.random(count) < young
    return np.where(is_young, random.integers(18, 27, count), 25 + (60 * random.beta(1.8, 2.8, count)).astype(int))


def _age_effect(age: Integers) -> Floats:
    return 0.85 + 1.2 * np.exp((18 - age) / 9) + 0.012 * (age - 68).clip(0)


def _levels(random: Generator, levels: dict[str, tuple[float, float]], count: int) -> tuple[np.ndarray, Floats]:
    shares, relativities = np.array(list(levels.values())).T
    drawn = random.choice(len(levels), count, p=shares)
    return np.array(list(levels), object)[drawn], relativities[drawn]


def _ids(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{number:07}" for number in range(1, count + 1)], object)


def _day(period: Period) -> int:
    return day_number(period.start)


def _dates(days: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(days.astype("datetime64[D]"))
