"""Measures how often the data checks wrongly block sound data, and how often they catch a gap, copies or a storm."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import month_of
from drift_tasks.simulation.checks import Check
from drift_tasks.simulation.uneven import FEATURES, UnevenBook, scored_rows, uneven_book
from drift_tasks.sources.frames import book_windows, frame_windows
from drift_tasks.sources.window import Windows

SIZES = (700, 7_000, 70_000)  # the claims in a window, for the checks on sound data
FAULT_SHARE = 0.05  # the share of the window's claims that a planted fault or storm affects
_MOST_OF_A_MONTH = 0.7
_UNKNOWN_DAYS = (0, 0.03, 0.15)  # the possible shares of claims whose accident day is unknown
_MOST_STOPPED, _LEAST_CAUGHT = 0.01, 0.9

Spoil = Callable[[UnevenBook, Generator], pd.DataFrame]  # gives the claims table as it was loaded


def load_checks(claims: float) -> dict[str, Check]:
    """The checks of the loads suite. `claims` is the size of the windows in which a fault or a change is planted."""
    whole = {f"whole, {size:,} claims:": Check(partial(_stopped, size), at_most=_MOST_STOPPED) for size in SIZES}
    return whole | {
        "caught:": Check(partial(_caught, claims), at_least=_LEAST_CAUGHT),
        "thinned reports caught:": Check(partial(_faulted, THINNINGS, claims), at_least=_LEAST_CAUGHT),
        "real change stopped:": Check(partial(_faulted, REAL_CHANGES, claims), at_most=_MOST_STOPPED),
        "change of pace stopped:": Check(partial(_faulted, PACES, claims)),
        **{
            f"no storms, {size:,} claims:": Check(partial(_false_event, size), at_most=_MOST_STOPPED)
            for size in SIZES[:2]
        },
        "storm found:": Check(partial(_storm_found, claims), at_least=_LEAST_CAUGHT),
    }


def from_tables(book: UnevenBook, **settings: object) -> Windows:
    spec = ModelSpec.model_validate({"family": "poisson", "features": FEATURES, **settings})
    return book_windows(book.policies, book.claims, spec, periods=book.periods, as_at=book.as_at, end_date="exclusive")


def from_rows(book: UnevenBook, reference: pd.DataFrame, monitor: pd.DataFrame) -> Windows:
    columns = {"actual": "claims", "predicted": "predicted", "exposure": "exposure", "policy_id": "policy_id"}
    settings = {"columns": columns | {"date": "day"}, "development": {"pattern": _monthly_pattern(book)}}
    spec = ModelSpec.model_validate({"family": "poisson", "features": FEATURES, **settings})
    return frame_windows(reference, monitor, spec, periods=book.periods, as_at=book.as_at)


def _monthly_pattern(book: UnevenBook) -> list[float]:
    """The reporting pattern of the year before the reference. Without one, unreported claims would look like a gap."""
    old = book.claims[book.claims.accident_date < pd.Timestamp(book.periods[0].start)]
    lags = month_of(old.report_date.to_numpy()) - month_of(old.accident_date.to_numpy())
    return (np.bincount(lags, minlength=2).cumsum() / len(lags)).tolist()


def _stopped(claims: float, rng: Generator) -> dict[str, bool]:
    book = uneven_book(rng, claims)
    shapes = {
        "tables": from_tables(book),
        "scored rows": from_rows(book, *(scored_rows(book, p) for p in book.periods)),
    }
    return {
        f"{shape} stopped": bool(windows.reference.info.faults or windows.monitor.info.faults)
        for shape, windows in shapes.items()
    }


def _caught(claims: float, rng: Generator) -> dict[str, bool]:
    book = uneven_book(rng, claims)
    spoilt = {name: from_tables(replace(book, claims=spoil(book, rng))) for name, spoil in SPOILS.items()}
    reference, monitor = (scored_rows(book, period) for period in book.periods)
    copies = monitor[monitor.claims > 0].sample(frac=FAULT_SHARE, random_state=rng)
    spoilt["scored rows repeated"] = from_rows(book, reference, pd.concat([monitor, copies]))
    return {name: bool(windows.monitor.info.faults) for name, windows in spoilt.items()}


def _with_default_dates(book: UnevenBook, rng: Generator) -> UnevenBook:
    """In most books, some claims have no known day, and are put on the first of their month."""
    claims = book.claims.merge(book.policies.groupby("policy_id", as_index=False).start_date.min())
    first = claims.accident_date.dt.to_period("M").dt.start_time
    is_unknown = (rng.random(len(claims)) < rng.choice(_UNKNOWN_DAYS)) & (first >= claims.start_date)
    return replace(book, claims=claims.assign(accident_date=claims.accident_date.mask(is_unknown, first)))


def _false_event(claims: float, rng: Generator) -> dict[str, bool]:
    windows = from_tables(_with_default_dates(uneven_book(rng, claims, storms_a_year=0), rng))
    return {"an event found": bool(windows.reference.info.events or windows.monitor.info.events)}


def _storm_found(claims: float, rng: Generator) -> dict[str, bool]:
    """The storm brings FAULT_SHARE of the window's claims on one day."""
    book = _with_default_dates(uneven_book(rng, claims, storms_a_year=0), rng)
    day = pd.Timestamp(book.periods[1].start) + pd.Timedelta(days=rng.integers(90))
    in_force = book.policies[(book.policies.start_date <= day) & (day < book.policies.end_date)]
    like = book.claims[book.of_window(book.periods[1])].sample(frac=FAULT_SHARE, random_state=rng)
    like = like.assign(
        claim_id=-1 - like.claim_id, accident_date=day, report_date=day + (like.report_date - like.accident_date)
    )

    def is_found(struck: pd.DataFrame) -> bool:
        storm = like.assign(policy_id=rng.choice(struck.policy_id, len(like)), amount=rng.lognormal(7, 1, len(like)))
        events = from_tables(replace(book, claims=pd.concat([book.claims, storm]))).monitor.info.events
        return bool(events and any(each.first <= day.date() <= each.last for each in events.left_out))

    return {"in the whole book": is_found(in_force), "in one region": is_found(in_force[in_force.region == "A"])}


def _faulted(changes: dict[str, Spoil], claims: float, rng: Generator) -> dict[str, bool]:
    book = uneven_book(rng, claims)
    return {
        name: bool(from_tables(replace(book, claims=change(book, rng))).monitor.info.faults)
        for name, change in changes.items()
    }


def _run_of_days(book: UnevenBook, rng: Generator, column: str, channel: str | None = None) -> pd.Series:
    """Flags the claims, of one channel if given, on consecutive days with FAULT_SHARE of the window's claims."""
    claims, in_window = book.claims, book.of_window(book.periods[1])
    chosen = claims.channel == channel if channel else pd.Series(True, claims.index)
    days = np.sort(claims[column][in_window & chosen])
    count = round(FAULT_SHARE * in_window.sum())
    start = rng.choice(np.arange(days[0], days[-1 - count], np.timedelta64(1, "D")))
    first = np.searchsorted(days, start)
    return chosen & claims[column].between(days[first], days[first + count])


def _without(column: str, channel: str | None, book: UnevenBook, rng: Generator) -> pd.DataFrame:
    return book.claims[~_run_of_days(book, rng, column, channel)]


def _without_a_channel(book: UnevenBook, rng: Generator) -> pd.DataFrame:
    return book.claims[(book.claims.channel != "phone") | ~book.of_window(book.periods[1])]


def _stopped_early(book: UnevenBook, rng: Generator) -> pd.DataFrame:
    """The load stops three weeks or more before the as-at date, but for one stray row."""
    claims = book.claims
    last = claims.report_date[book.of_window(book.periods[1])].quantile(1 - FAULT_SHARE, interpolation="lower")
    is_loaded = claims.report_date < min(last, pd.Timestamp(book.as_at) - pd.Timedelta(weeks=3))
    return pd.concat([claims[is_loaded], claims[~is_loaded].sample(1, random_state=rng)])


def _loaded_twice(with_amounts: bool, book: UnevenBook, rng: Generator) -> pd.DataFrame:
    copies = book.claims[_run_of_days(book, rng, "report_date")]
    claims = pd.concat([book.claims, copies.assign(claim_id=-1 - copies.claim_id)])
    return claims if with_amounts else claims.drop(columns="amount")


def _some_weeks(book: UnevenBook, rng: Generator, column: str) -> pd.Series:
    """Flags the claims of 3 to 13 weeks that start in the window's first two months, and may reach the as-at date."""
    start = pd.Timestamp(book.periods[1].start) + pd.Timedelta(days=rng.integers(61))
    return book.claims[column].between(start, start + pd.Timedelta(weeks=rng.integers(3, 14)), inclusive="left")


def _without_every_other_day(book: UnevenBook, rng: Generator) -> pd.DataFrame:
    is_odd = book.claims.report_date.to_numpy("datetime64[D]").astype(int) % 2 == 1
    return book.claims[~(_some_weeks(book, rng, "report_date") & is_odd)]


def _without_most_of_a_month(column: str, months: list[int], book: UnevenBook, rng: Generator) -> pd.DataFrame:
    """Drops 70% of the claims of one month, picked at random from `months`, where 0 is the quarter's first."""
    month = pd.Period(book.periods[1].start, "M") + months[rng.integers(len(months))]
    in_month = book.claims[column].between(month.start_time, month.end_time)
    return book.claims[~(in_month & (rng.random(len(in_month)) < _MOST_OF_A_MONTH))]


def _halved(book: UnevenBook, rng: Generator) -> pd.DataFrame:
    return book.claims[~(_some_weeks(book, rng, "accident_date") & (rng.random(len(book.claims)) < 0.5))]


def _at_another_pace(factor: float, book: UnevenBook, rng: Generator) -> pd.DataFrame:
    """From a day within two months of the window's start, every remaining reporting delay is scaled by `factor`."""
    claims, day = book.claims, pd.Timestamp(book.periods[1].start) + pd.Timedelta(days=rng.integers(-60, 60))
    since = claims.accident_date.mask(claims.accident_date < day, day)
    moved = since + ((claims.report_date - since) * factor).dt.round("D")
    claims = claims.assign(report_date=claims.report_date.mask(claims.report_date > day, moved))
    return claims[claims.report_date <= pd.Timestamp(book.as_at)]


SPOILS: dict[str, Spoil] = {
    "days of reports missing": partial(_without, "report_date", None),
    "days of accidents missing": partial(_without, "accident_date", None),
    "days of one channel's reports missing": partial(_without, "report_date", "broker"),
    "days of one channel's accidents missing": partial(_without, "accident_date", "phone"),
    "a channel missing": _without_a_channel,
    "a load that stopped": _stopped_early,
    "claims loaded twice under new ids": partial(_loaded_twice, True),
    "the same, with no amounts to compare": partial(_loaded_twice, False),
}
THINNINGS: dict[str, Spoil] = {
    "every other day lost, for 3 to 13 weeks": _without_every_other_day,
    "70% of a month lost": partial(_without_most_of_a_month, "report_date", [0, 1, 2]),
    "70% of the last month's accidents lost": partial(_without_most_of_a_month, "accident_date", [2]),
}
# Similar losses of claims, but by accident date, as in a real fall in frequency. The checks should let these pass.
REAL_CHANGES: dict[str, Spoil] = {
    "accidents halve for 3 to 13 weeks": _halved,
    "70% fewer accidents in an earlier month": partial(_without_most_of_a_month, "accident_date", [0, 1]),
}
# These are measured with no target: no data are missing, but the development pattern no longer holds.
PACES: dict[str, Spoil] = {
    "delays 40% shorter": partial(_at_another_pace, 0.6),
    "delays 50% longer": partial(_at_another_pace, 1.5),
}
