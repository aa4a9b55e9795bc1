"""Measures how often the decision rule is right, by running it on books whose truth is known."""

import logging
import multiprocessing
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
from scipy.stats import binomtest

from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Answer, Check, Scenario, interval_checks, verdict_scenarios
from drift_tasks.simulation.drifts import change_checks, shape_checks
from drift_tasks.simulation.gains import gain_checks
from drift_tasks.simulation.level_paths import path_checks
from drift_tasks.simulation.loads import load_checks
from drift_tasks.simulation.team import history_checks, trend_checks
from drift_tasks.stats import parallel

log = logging.getLogger(__name__)

Suite = Literal["verdicts", "intervals", "immature", "trend", "life", "prices", "shapes", "changes", "gain", "loads"]
DEFAULT_CLAIMS: dict[Suite, int] = {
    "verdicts": 7000,
    "intervals": 7000,
    "trend": 3500,
    "prices": 3000,
    "shapes": 7000,
    "changes": 7000,
    "gain": 7000,
    "loads": 3000,
}
_CHECKS: dict[Suite, Callable[[Book, float], dict[str, Check]]] = {
    "intervals": interval_checks,
    "gain": gain_checks,
    "trend": trend_checks,
    "life": history_checks,
    "prices": path_checks,
    "shapes": shape_checks,
    "changes": change_checks,
    "loads": lambda _, claims: load_checks(claims),
}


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
    planted_first: Rate | None  # the share of REFITs that ranked first the segment that was made to drift
    mean_ae: float | None
    mean_raw_ae: float | None


class CheckRow(Frozen):
    """One question's answers over all runs: a `rate` if yes/no, else a `mean`. Both are None if no run answered."""

    check: str
    rate: Rate | None
    mean: float | None
    at_least: float | None
    at_most: float | None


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
            from drift_tasks.simulation.immature import AMOUNTS, IMMATURE

            return {name: Scenario(cast(Verdict, truth), run) for name, (truth, run) in (IMMATURE | AMOUNTS).items()}
        if self.suite == "verdicts":
            return verdict_scenarios(self.book, self.claims)
        return _CHECKS[self.suite](self.book, self.claims)

    def run(self, name: str, number: int) -> _Outcome | dict[str, Answer]:
        """Each run has its own seed, so the figures do not depend on the number of processes."""
        trial, rng = self.trials[name], np.random.default_rng([self.seed, zlib.crc32(name.encode()), number])
        if isinstance(trial, Check):
            answer = trial.run(rng)
            return dict(answer) if isinstance(answer, Mapping) else {"": bool(answer)}
        result = trial.run(rng)
        first = next(((item.feature, item.cell and item.cell.label) for item in result.brief), None)
        ae, textbook = result.ae.ratio if result.ae else None, result.textbook_verdict or "NO_VERDICT"
        return _Outcome(result.verdict, textbook, first == trial.planted, ae, result.development.raw_ae)


def validate(
    suite: Suite,
    book: Book,
    *,
    claims: float | None = None,
    runs: int = 200,
    seed: int = 0,
    processes: int = 1,
    only: Sequence[str] = (),
) -> Validation:
    """Runs one suite. `claims` is the expected number in a window; the immature suite ignores it and `book`.

    With `only`, it runs just the scenarios whose names contain one of those texts.
    """
    study = _Study(suite, book, claims or DEFAULT_CLAIMS.get(suite, 0), seed)
    trials = {name: trial for name, trial in study.trials.items() if not only or any(text in name for text in only)}
    scenarios: list[ScenarioRow] = []
    checks: list[CheckRow] = []
    with _runner(study, processes) as run_all:
        for done, (name, trial) in enumerate(trials.items(), start=1):
            log.info("Simulating %s (%d of %d)", name, done, len(trials))
            answers = run_all(name, runs)
            if isinstance(trial, Check):
                checks += check_rows(name, trial, cast(list[dict[str, Answer]], answers))
            else:
                scenarios.append(_scenario_row(name, trial, cast(list[_Outcome], answers)))
    harmless = [row for row in scenarios if row.truth != "REFIT"]

    def pooled(counts: list[int]) -> Rate | None:
        return Rate.of(sum(counts), runs * len(counts)) if counts else None

    return Validation(
        suite=suite,
        family=book.spec.family,
        claims=None if suite == "immature" else study.claims or None,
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


def check_rows(name: str, check: Check, runs: list[dict[str, Answer]]) -> Iterator[CheckRow]:
    """A row for each of the check's questions. A missing answer counts as a no, while a None is not counted."""
    for question in dict.fromkeys([*check.aims, *(question for run in runs for question in run)]):
        answers = [answer for run in runs if (answer := run.get(question, False)) is not None]
        is_a_share, aim = all(isinstance(answer, bool | np.bool_) for answer in answers), check.aim(question)
        yield CheckRow(
            check=f"{name.removesuffix(':')}: {question}" if question else name,
            rate=Rate.of(int(sum(answers)), len(answers)) if answers and is_a_share else None,
            mean=None if is_a_share else float(np.mean(answers)),
            at_least=aim.at_least if aim else None,
            at_most=aim.at_most if aim else None,
        )


_worker: dict[str, _Study] = {}


def _start_worker(suite: Suite, book: Book, claims: float, seed: int) -> None:
    parallel.THREADS = 1
    _worker["study"] = _Study(suite, book, claims, seed)


def _run_in_worker(name: str, number: int) -> _Outcome | dict[str, Answer]:
    return _worker["study"].run(name, number)


@contextmanager
def _runner(study: _Study, processes: int) -> Iterator[Callable[[str, int], list[_Outcome | dict[str, Answer]]]]:
    if processes == 1:
        yield lambda name, runs: [study.run(name, number) for number in range(runs)]
        return
    arguments = study.suite, study.book, study.claims, study.seed
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker, arguments) as pool:
        yield lambda name, runs: list(pool.map(_run_in_worker, [name] * runs, range(runs)))
