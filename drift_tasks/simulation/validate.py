"""Measures how often the decision rule is right, by running it on books whose truth is known."""

import logging
import multiprocessing
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import get_args

import numpy as np
from scipy.stats import binomtest

from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.simulation import SUITES
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Answers, Check, interval_checks, verdict_scenarios
from drift_tasks.simulation.drifts import change_checks, shape_checks
from drift_tasks.simulation.gains import gain_checks
from drift_tasks.simulation.immature import immature_scenarios
from drift_tasks.simulation.level_paths import path_checks
from drift_tasks.simulation.loads import load_checks
from drift_tasks.simulation.team import history_checks, trend_checks
from drift_tasks.stats import parallel

log = logging.getLogger(__name__)

_BUILDERS: dict[str, Callable[[Book, float], dict[str, Check]]] = {
    "verdicts": verdict_scenarios,
    "immature": immature_scenarios,
    "intervals": interval_checks,
    "gain": gain_checks,
    "trend": trend_checks,
    "life": history_checks,
    "prices": path_checks,
    "shapes": shape_checks,
    "changes": change_checks,
    "loads": lambda _, claims: load_checks(claims),
}
_checks: dict[str, Check] = {}  # those of the suite that this process is running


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
    suite: str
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


def validate(
    suite: str,
    book: Book,
    *,
    claims: float | None = None,
    runs: int | None = None,
    seed: int = 0,
    processes: int = 1,
    only: Sequence[str] | None = None,
) -> Validation:
    """Runs one suite. `claims` is the expected number in a window; the immature suite ignores it and `book`.

    With `only`, it runs just the scenarios whose names contain one of those texts.
    """
    claims, runs = claims or SUITES[suite].claims, runs or SUITES[suite].runs
    _prepare(suite, book, claims)
    names = [name for name in _checks if not only or any(text in name for text in only)]
    scenarios: list[ScenarioRow] = []
    checks: list[CheckRow] = []
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (suite, book, claims)) if processes > 1 else None
    with pool or nullcontext():
        for done, name in enumerate(names, start=1):
            log.info("Simulating %s (%d of %d)", name, done, len(names))
            run = partial(_run, seed, name)
            answers = list(pool.map(run, range(runs)) if pool else map(run, range(runs)))
            if truth := _checks[name].truth:
                scenarios.append(_scenario_row(name, truth, answers))
            else:
                checks += check_rows(name, _checks[name], answers)
    harmless = [row for row in scenarios if row.truth != "REFIT"]

    def pooled(counts: list[int]) -> Rate | None:
        return Rate.of(sum(counts), runs * len(counts)) if counts else None

    return Validation(
        suite=suite,
        family=book.spec.family,
        claims=None if suite == "immature" else claims or None,
        runs=runs,
        seed=seed,
        scenarios=scenarios,
        checks=checks,
        right=pooled([row.right.count for row in scenarios]),
        textbook_right=pooled([row.textbook_right.count for row in scenarios]),
        false_refits=pooled([row.verdicts.get("REFIT", 0) for row in harmless]),
        textbook_false_refits=pooled([row.textbook_verdicts.get("REFIT", 0) for row in harmless]),
    )


def _tally(runs: list[Answers], question: str) -> tuple[Rate | None, float | None]:
    """The rate of a yes/no question, or else the mean. A missing answer counts as a no, while a None is not counted."""
    answers = [answer for run in runs if (answer := run.get(question, False)) is not None]
    if all(isinstance(answer, bool | np.bool_) for answer in answers):
        return Rate.of(int(sum(answers)), len(answers)) if answers else None, None
    return None, float(np.mean(answers))


def _scenario_row(name: str, truth: Verdict, runs: list[Answers]) -> ScenarioRow:
    ours = Counter(verdict for run in runs for verdict in get_args(Verdict) if verdict in run)
    textbook = Counter(verdict for run in runs for verdict in get_args(Verdict) if f"textbook {verdict}" in run)
    return ScenarioRow(
        scenario=name,
        truth=truth,
        verdicts=ours,
        right=Rate.of(ours[truth], len(runs)),
        textbook_verdicts=textbook,
        textbook_right=Rate.of(textbook[truth], len(runs)),
        planted_first=_tally(runs, "planted first")[0],
        mean_ae=_tally(runs, "A/E")[1],
        mean_raw_ae=_tally(runs, "raw A/E")[1],
    )


def check_rows(name: str, check: Check, runs: list[Answers]) -> Iterator[CheckRow]:
    for question in dict.fromkeys([*check.aims, *(question for run in runs for question in run)]):
        (rate, mean), aim = _tally(runs, question), check.aim(question)
        yield CheckRow(
            check=f"{name.removesuffix(':')}: {question}" if question else name,
            rate=rate,
            mean=mean,
            at_least=aim.at_least if aim else None,
            at_most=aim.at_most if aim else None,
        )


def _prepare(suite: str, book: Book, claims: float) -> None:
    """Each process makes the suite's checks for itself, since their functions cannot be pickled."""
    _checks.clear()
    _checks.update(_BUILDERS[suite](book, claims))


def _start_worker(suite: str, book: Book, claims: float) -> None:
    parallel.THREADS = 1
    _prepare(suite, book, claims)


def _run(seed: int, name: str, number: int) -> Answers:
    """Each run has its own seed, so the figures do not depend on the number of processes."""
    answer = _checks[name].run(np.random.default_rng([seed, zlib.crc32(name.encode()), number]))
    return dict(answer) if isinstance(answer, Mapping) else {"": bool(answer)}
