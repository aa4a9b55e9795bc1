"""Measures how often the decision rule is right, by running it on books whose truth is known."""

import logging
import multiprocessing
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
from scipy.stats import binomtest

from drift_tasks.decision.memory import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Check, interval_checks
from drift_tasks.simulation.histories import trend_checks
from drift_tasks.simulation.scenarios import Scenario, verdict_scenarios
from drift_tasks.stats import parallel

log = logging.getLogger(__name__)

Suite = Literal["verdicts", "intervals", "immature", "trend"]
DEFAULT_CLAIMS: dict[Suite, int] = {"verdicts": 7000, "intervals": 7000, "trend": 3500}


class Rate(Frozen):
    """A share of runs, with Wilson's 95% interval."""

    count: int
    runs: int
    share: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, runs: int) -> "Rate":
        low, high = binomtest(count, runs).proportion_ci(method="wilson")
        return cls(count=count, runs=runs, share=count / runs, low=low, high=high)


class ScenarioRow(Frozen):
    scenario: str
    truth: Verdict
    verdicts: dict[str, int]
    right: Rate
    textbook_verdicts: dict[str, int]
    textbook_right: Rate
    planted_first: Rate | None  # of the runs that said REFIT
    mean_ae: float | None
    mean_raw_ae: float | None


class CheckRow(Frozen):
    check: str
    rate: Rate
    at_least: float
    at_most: float


class Validation(Frozen):
    suite: Suite
    family: str
    claims: float | None
    runs: int
    seed: int
    scenarios: list[ScenarioRow]
    checks: list[CheckRow]
    right: Rate | None
    textbook_right: Rate | None
    false_refits: Rate | None  # over the scenarios whose truth is OK or RECALIBRATE
    textbook_false_refits: Rate | None


@dataclass(frozen=True)
class _Outcome:
    verdict: str
    textbook: str
    planted_first: bool
    ae: float | None
    raw_ae: float | None


@dataclass(frozen=True)
class _Study:
    suite: Suite
    book: Book
    claims: float
    seed: int

    @cached_property
    def trials(self) -> Mapping[str, Scenario | Check]:
        if self.suite == "immature":
            from drift_tasks.simulation.immature import IMMATURE

            return {name: Scenario(cast(Verdict, truth), run) for name, (truth, run) in IMMATURE.items()}
        if self.suite == "verdicts":
            return verdict_scenarios(self.book, self.claims)
        return (trend_checks if self.suite == "trend" else interval_checks)(self.book, self.claims)

    def run(self, name: str, number: int) -> _Outcome | dict[str, bool]:
        """Each run has its own seed, so the figures do not depend on the number of processes."""
        trial, rng = self.trials[name], np.random.default_rng([self.seed, zlib.crc32(name.encode()), number])
        if isinstance(trial, Check):
            answer = trial.run(rng)
            return {f"{name} {k}": v for k, v in answer.items()} if isinstance(answer, dict) else {name: answer}
        result = trial.run(rng)
        first = next(((item.feature, item.cell and item.cell.label) for item in result.brief), None)
        ae, textbook = result.ae.ratio if result.ae else None, result.textbook_verdict or "NO_VERDICT"
        return _Outcome(result.verdict, textbook, first == trial.planted, ae, result.development.raw_ae)


def validate(
    suite: Suite, book: Book, *, claims: float | None = None, runs: int = 200, seed: int = 0, processes: int = 1
) -> Validation:
    """`claims` is the expected number in a window. The immature suite has its own policy and claim tables."""
    study = _Study(suite, book, claims or DEFAULT_CLAIMS.get(suite, 0), seed)
    scenarios: list[ScenarioRow] = []
    checks: list[CheckRow] = []
    with _runner(study, processes) as run_all:
        for done, (name, trial) in enumerate(study.trials.items(), start=1):
            log.info("Simulating %s (%d of %d)", name, done, len(study.trials))
            answers = run_all(name, runs)
            if isinstance(trial, Check):
                checks += _check_rows(trial, cast(list[dict[str, bool]], answers))
            else:
                scenarios.append(_scenario_row(name, trial, cast(list[_Outcome], answers)))
    harmless = [row for row in scenarios if row.truth != "REFIT"]

    def pooled(counts: list[int]) -> Rate | None:
        return Rate.of(sum(counts), runs * len(counts)) if counts else None

    return Validation(
        suite=suite,
        family=book.spec.family,
        claims=None if suite == "immature" else study.claims,
        runs=runs,
        seed=seed,
        scenarios=scenarios,
        checks=checks,
        right=pooled([row.right.count for row in scenarios]),
        textbook_right=pooled([row.textbook_right.count for row in scenarios]),
        false_refits=pooled([row.verdicts.get("REFIT", 0) for row in harmless]),
        textbook_false_refits=pooled([row.textbook_verdicts.get("REFIT", 0) for row in harmless]),
    )


def _scenario_row(name: str, scenario: Scenario, outcomes: list[_Outcome]) -> ScenarioRow:
    ours, textbook = Counter(each.verdict for each in outcomes), Counter(each.textbook for each in outcomes)
    firsts = [each.planted_first for each in outcomes if each.verdict == "REFIT" and scenario.planted]
    ratios = [(each.ae, each.raw_ae) for each in outcomes if each.ae is not None]
    mean_ae, mean_raw_ae = np.mean(np.array(ratios), axis=0) if ratios else (None, None)
    return ScenarioRow(
        scenario=name,
        truth=scenario.truth,
        verdicts=dict(ours),
        right=Rate.of(ours[scenario.truth], len(outcomes)),
        textbook_verdicts=dict(textbook),
        textbook_right=Rate.of(textbook[scenario.truth], len(outcomes)),
        planted_first=Rate.of(sum(firsts), len(firsts)) if firsts else None,
        mean_ae=mean_ae,
        mean_raw_ae=mean_raw_ae,
    )


def _check_rows(check: Check, answers: list[dict[str, bool]]) -> Iterator[CheckRow]:
    for name in dict.fromkeys(name for answer in answers for name in answer):
        held = [bool(answer[name]) for answer in answers if name in answer]
        yield CheckRow(check=name, rate=Rate.of(sum(held), len(held)), at_least=check.at_least, at_most=check.at_most)


_worker: dict[str, _Study] = {}


def _start_worker(suite: Suite, book: Book, claims: float, seed: int) -> None:
    parallel.THREADS = 1
    _worker["study"] = _Study(suite, book, claims, seed)


def _run_in_worker(name: str, number: int) -> _Outcome | dict[str, bool]:
    return _worker["study"].run(name, number)


@contextmanager
def _runner(study: _Study, processes: int) -> Iterator[Callable[[str, int], list[_Outcome | dict[str, bool]]]]:
    if processes == 1:
        yield lambda name, runs: [study.run(name, number) for number in range(runs)]
        return
    arguments = study.suite, study.book, study.claims, study.seed
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker, arguments) as pool:
        yield lambda name, runs: list(pool.map(_run_in_worker, [name] * runs, range(runs)))
