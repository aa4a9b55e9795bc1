"""Times one peer on two Parquet windows. `benchmarks.statistics` runs it in the peers' own environment."""

import json
import resource
import sys
import time

import pandas as pd


def gini_drift_test(reference: pd.DataFrame, monitor: pd.DataFrame, resamples: str):
    from insurance_monitoring import GiniDriftTest

    columns = [reference.claims, reference.predicted, monitor.claims, monitor.predicted]
    columns += [reference.exposure, monitor.exposure]
    arrays = [column.to_numpy(float) for column in columns]
    return lambda: GiniDriftTest(*arrays, n_bootstrap=int(resamples), random_state=0).test()


def evidently_psi(reference: pd.DataFrame, monitor: pd.DataFrame, *features: str):
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    numeric = list(reference[list(features)].select_dtypes("number"))
    definition = DataDefinition(
        numerical_columns=numeric, categorical_columns=[f for f in features if f not in numeric]
    )

    def run() -> None:
        before, after = (Dataset.from_pandas(frame[list(features)], definition) for frame in (reference, monitor))
        Report([ValueDrift(column=name, method="psi") for name in features]).run(after, before)

    return run


if __name__ == "__main__":
    peer, folder, *arguments = sys.argv[1:]
    frames = [pd.read_parquet(f"{folder}/{window}.parquet") for window in ("reference", "monitor")]
    work = {"gini_drift_test": gini_drift_test, "evidently_psi": evidently_psi}[peer](*frames, *arguments)
    started = time.perf_counter()
    work()
    print(json.dumps([time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
