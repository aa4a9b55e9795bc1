"""The statistics against insurance-monitoring, Evidently and plain NumPy, each in a process of its own (Linux).

    python -m benchmarks.statistics

uv installs the peers from PyPI into an environment of their own. Our timings, and NumPy's, are the best of five,
and the lone argsort is the best of fifty.
"""

import json
import multiprocessing
import os
import resource
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from drift_tasks import assess
from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources.frames import feature_types, frame_windows
from drift_tasks.stats.gini import bootstrap_variance
from drift_tasks.stats.sample import Sample

PEERS = ["insurance-monitoring==1.2.2", "evidently==0.7.23", "pandas<3", "pyarrow"]
PEER_RESAMPLES, NUMPY_RESAMPLES = 50, 5
COLUMNS = {"actual": "claims", "predicted": "predicted", "exposure": "exposure"}
FEATURES = [f"{('real', 'whole', 'text')[number % 3]}_{number}" for number in range(20)]


def write_windows(folder: Path, rows: int) -> None:
    for seed, window in enumerate(("reference", "monitor")):
        rng = np.random.default_rng(seed)
        makers = {
            "real": lambda rng=rng: rng.lognormal(size=rows),
            "whole": lambda rng=rng: rng.integers(18, 90, rows),
            "text": lambda rng=rng: np.array([f"level {n}" for n in range(20)])[rng.integers(0, 20, rows)],
        }
        book = pd.DataFrame({name: makers[name.partition("_")[0]]() for name in FEATURES})
        book["exposure"], book["predicted"] = rng.uniform(0.05, 1, rows), 0.1 * book.real_0**0.36
        book["claims"] = rng.poisson(book.exposure * book.predicted)
        book.to_parquet(folder / f"{window}.parquet")


def small_assess(reference: pd.DataFrame, monitor: pd.DataFrame) -> object:
    return assess(reference, monitor, **COLUMNS, features=FEATURES[:6], resamples=500)


def large_assess(reference: pd.DataFrame, monitor: pd.DataFrame) -> object:
    return assess(reference, monitor, **COLUMNS, features=FEATURES, resamples=0)


def feature_drift(reference: pd.DataFrame, monitor: pd.DataFrame) -> object:
    types = feature_types(reference, monitor, FEATURES)
    spec = ModelSpec(family="poisson", columns=COLUMNS, predicted_is="rate", features=types)
    return Assessor(spec, frame_windows(reference, monitor, spec), RunInfo()).features


def bootstrap(reference: pd.DataFrame, _: pd.DataFrame) -> object:
    return bootstrap_variance(Sample.of(reference.claims, reference.predicted, exposure=reference.exposure), 200, (0,))


def resample_and_sort(reference: pd.DataFrame, _: pd.DataFrame) -> object:
    claims, predicted, exposure = (reference[column].to_numpy(float) for column in COLUMNS.values())
    rng, ginis = np.random.default_rng(0), []
    for _ in range(NUMPY_RESAMPLES):
        rows = rng.integers(0, len(claims), len(claims))
        rows = rows[np.argsort(predicted[rows])]
        actual, weight = np.cumsum(claims[rows]), np.cumsum(exposure[rows])
        ginis.append(1 - 2 * np.trapezoid(actual / actual[-1], weight / weight[-1]))
    return np.var(ginis)


def argsort(reference: pd.DataFrame, _: pd.DataFrame) -> object:
    return np.argsort(reference.exposure.to_numpy())


def timed(work: Callable[[pd.DataFrame, pd.DataFrame], object], folder: Path, repeats: int = 5) -> tuple[float, float]:
    frames = [pd.read_parquet(folder / f"{window}.parquet") for window in ("reference", "monitor")]
    seconds = min(timeit.repeat(lambda: work(*frames), number=1, repeat=repeats))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(work: Callable[..., object], *arguments: object):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peer(name: str, folder: Path, *arguments: str) -> tuple[float, float]:
    command = ["uv", "run", "--quiet", "--isolated", "--no-project", *(f"--with={package}" for package in PEERS)]
    command += ["python", "-P", str(Path(__file__).with_name("peer_timings.py")), name, str(folder), *arguments]
    printed = subprocess.run(command, env=os.environ | {"DO_NOT_TRACK": "1"}, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def show(task: str, ours: tuple[float, float], name: str, theirs: tuple[float, float], scale: float = 1) -> None:
    ratio = theirs[0] * scale / ours[0]
    verdict = f"{ratio:,.1f} times as fast" if ratio > 1 else f"costs {1 / ratio:.0f} of them"
    figures = [f"{ours[0]:.2f} s, {ours[1]:,.0f} MB", name, f"{theirs[0] * scale:.3g} s, {theirs[1]:,.0f} MB", verdict]
    print(f"| {task} | {' | '.join(figures)} |", flush=True)


def main() -> None:
    print("| Task | drift-tasks | Against | Its time and peak | Ratio |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(write_windows, folder, 50_000)
        show(
            "`assess`: 50,000 rows, 6 features, 500 resamples",
            apart(timed, small_assess, folder),
            f"`GiniDriftTest` alone, timed at {PEER_RESAMPLES} resamples and scaled",
            peer("gini_drift_test", folder, str(PEER_RESAMPLES)),
            500 / PEER_RESAMPLES,
        )
        apart(write_windows, folder, 1_000_000)
        show(
            "Bootstrap: a million rows, 200 resamples, with its sort",
            apart(timed, bootstrap, folder),
            f"NumPy resample-and-sort, timed at {NUMPY_RESAMPLES} and scaled",
            apart(timed, resample_and_sort, folder),
            200 / NUMPY_RESAMPLES,
        )
        show(
            "`assess`: a million rows, 20 features, no resamples",
            apart(timed, large_assess, folder),
            "One `np.argsort` of a million floats",
            apart(timed, argsort, folder, 50),
        )
        show(
            "Feature drift: a million rows, 20 features",
            apart(timed, feature_drift, folder),
            "Evidently's `ValueDrift` with PSI",
            peer("evidently_psi", folder, *FEATURES),
        )


if __name__ == "__main__":
    main()
