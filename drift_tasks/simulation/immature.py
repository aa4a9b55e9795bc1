"""Simulates policy and claim tables 30 days after a quarter, to test the real earning and development code."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.verdict import Verdict
from drift_tasks.development.days import day_number
from drift_tasks.families import family_named
from drift_tasks.periods import DAYS_A_YEAR, Period
from drift_tasks.simulation.amounts import Handling, movements
from drift_tasks.simulation.books import Book, synthetic_book
from drift_tasks.simulation.checks import Check, scenario
from drift_tasks.simulation.uneven import as_dates
from drift_tasks.sources.frames import book_windows
from drift_tasks.stats.arrays import Categories, Floats, Integers

PERIODS = Period.parse("2024Q3"), Period.parse("2025Q3")
AS_AT = date(2025, 10, 30)

_POLICIES = 12_000  # few policies with a high frequency run quickly, and power depends only on the claims
_FIRST_ACCIDENT = date(2021, 1, 1)
_TERM_DAYS = 365
_SLOW_REGION = "R03"
_MEAN_COST = 2500
_COST_ELASTICITY = 0.4  # a policy's mean cost goes as its frequency to this power, so that severity varies
_COST_SIGMA = 1.0  # a coefficient of variation of 1.3, as of motor damage
_NIL_SHARE = 0.1
_book = cache(synthetic_book)

Delays = Callable[[Generator, Integers], Floats]  # days to report, for each accident day


@dataclass(frozen=True)
class Reporting:
    delays: Delays
    share: float  # about how much of the quarter is reported by the as-at date; it only sizes the book


def _lognormal(median: float, sigma: float, longest: float, rng: Generator, accidents: Integers) -> Floats:
    delays = rng.lognormal(np.log(median), sigma, len(accidents))
    while (late := delays > longest).any():
        delays[late] = rng.lognormal(np.log(median), sigma, late.sum())
    return delays


# Injury claims: about 44% are reported by the end of the next month, and 81% by the end of the sixth.
SLOW = Reporting(partial(_lognormal, 57, 1.45, 4 * 365), share=0.56)
FAST = Reporting(partial(_lognormal, 7, 1.6, 2 * 365), share=0.92)

RESERVES = Handling(opens_at=0.8, days_to_settle=120)
PAYMENTS = Handling(days_to_settle=60, size_effect=0.3)  # damage claims, of which the dearer are paid later


def simulate_tables(
    rng: Generator,
    reporting: Reporting,
    *,
    level: float = 1.0,
    reported_claims: float = 3000,
    slow_region: Reporting | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Annual policies that all renew, and every claim since 2021. From the monitor quarter on, claims are × `level`."""
    risks = _risks()
    rate = risks["predicted"].to_numpy()
    rate = rate * 4 * reported_claims / (reporting.share * level * rate.sum())
    anniversary = day_number(PERIODS[0].start) - rng.integers(0, _TERM_DAYS, _POLICIES)
    starts = np.concatenate([anniversary + _TERM_DAYS * term for term in range(3)])
    policies = pd.concat([risks.assign(predicted=rate)] * 3, ignore_index=True)
    policies = policies.assign(start_date=as_dates(starts), end_date=as_dates(starts + _TERM_DAYS))

    first, change, end = day_number(_FIRST_ACCIDENT), day_number(PERIODS[1].start), day_number(AS_AT) + 1
    policy, accident = [], []
    for start, stop, factor in ((first, change, 1.0), (change, end, level)):
        policy.append(np.repeat(np.arange(_POLICIES), rng.poisson(factor * rate * (stop - start) / DAYS_A_YEAR)))
        accident.append(rng.integers(start, stop, len(policy[-1])))
    claimant, days = np.concatenate(policy), np.concatenate(accident)
    delays = reporting.delays(rng, days)
    if slow_region:
        slow = (risks["region"] == _SLOW_REGION).to_numpy()[claimant]
        delays[slow] = slow_region.delays(rng, days[slow])
    claims = {
        "policy_id": claimant,
        "accident_date": as_dates(days),
        "report_date": as_dates(days + delays.astype(int)),
    }
    return policies, pd.DataFrame({"claim_id": np.arange(len(days)), **claims})


def assess_tables(
    policies: pd.DataFrame,
    claims: pd.DataFrame,
    as_at: date = AS_AT,
    amounts: pd.DataFrame | None = None,
    **settings: Any,
) -> Result:
    spec = ModelSpec.model_validate(
        {"family": "poisson", "features": _book().spec.features, "resamples": 0, **settings}
    )
    windows = book_windows(policies, claims, spec, periods=PERIODS, as_at=as_at, end_date="exclusive", amounts=amounts)
    return Assessor(spec, windows, RunInfo(as_at=as_at, synthetic=True)).run()


def simulate_amounts(
    rng: Generator, family: str, handling: Handling = RESERVES, *, inflation: float = 1.0, claims: float = 3000
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Policies, claims with their final `amount`, and movements both `paid` and `incurred`.

    The predictions are the true mean cost of a claim that is not nil, or the true burning cost, before `inflation`.
    """
    policies, claimed = simulate_tables(rng, FAST, reported_claims=claims)
    frequency = policies["predicted"].to_numpy()
    severity = _MEAN_COST * (frequency / frequency.mean()) ** _COST_ELASTICITY
    policies["predicted"] = severity if family_named(family).per_claim else frequency * (1 - _NIL_SHARE) * severity
    cost = severity[claimed["policy_id"]] * rng.lognormal(-(_COST_SIGMA**2) / 2, _COST_SIGMA, len(claimed))
    cost[claimed["accident_date"] >= pd.Timestamp(PERIODS[1].start)] *= inflation
    cost[rng.random(len(cost)) < _NIL_SHARE] = 0
    return policies, claimed.assign(amount=cost.round(2)), movements(rng, claimed, cost, handling)


def _run_amounts(family: str, column: str, handling: Handling, inflation: float, rng: Generator) -> Result:
    policies, claims, moved = simulate_amounts(rng, family, handling, inflation=inflation)
    booked = moved[moved[column] != 0].rename(columns={column: "movement"})
    return assess_tables(policies, claims, amounts=booked, family=family)


def _run(rng: Generator, reporting: Reporting, level: float = 1.0, slow_region: Reporting | None = None) -> Result:
    return assess_tables(*simulate_tables(rng, reporting, level=level, slow_region=slow_region))


def _risks() -> pd.DataFrame:
    features = {
        name: pd.Categorical.from_codes(values.codes, pd.Index(values.names))
        if isinstance(values, Categories)
        else values
        for name, values in _book().features.items()
    }
    return pd.DataFrame({"predicted": _book().predicted, **features})[:_POLICIES].assign(policy_id=np.arange(_POLICIES))


IMMATURE: dict[str, tuple[Verdict, Callable[[Generator], Result]]] = {
    "slow reporting, healthy": ("OK", partial(_run, reporting=SLOW)),
    "fast reporting, healthy": ("OK", partial(_run, reporting=FAST)),
    "one slow region, healthy": ("OK", partial(_run, reporting=FAST, slow_region=SLOW)),
    "slow reporting, level +15%": ("RECALIBRATE", partial(_run, reporting=SLOW, level=1.15)),
    "fast reporting, level +15%": ("RECALIBRATE", partial(_run, reporting=FAST, level=1.15)),
}
_COSTS: list[tuple[str, Verdict, float]] = [("healthy", "OK", 1.0), ("inflation +15%", "RECALIBRATE", 1.15)]
AMOUNTS: dict[str, tuple[Verdict, Callable[[Generator], Result]]] = {
    f"{model}, {books}, {change}": (truth, partial(_run_amounts, family, column, handling, inflation))
    for model, family in (("severity", "gamma"), ("burning cost", "tweedie"))
    for books, column, handling in (("reserves open at 80%", "incurred", RESERVES), ("paid", "paid", PAYMENTS))
    for change, truth, inflation in _COSTS
}


def immature_scenarios(book: Book, claims: float) -> dict[str, Check]:
    """These have tables of their own, whatever the `book` and `claims`."""
    return {name: scenario(truth, run) for name, (truth, run) in (IMMATURE | AMOUNTS).items()}
