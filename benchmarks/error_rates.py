"""`drift validate` on the real books' rating factors, and random re-splits of their outcomes.

    python -m benchmarks.error_rates factors belgium --claims 7000
    python -m benchmarks.error_rates resplits lapse

It needs the public portfolios that the tests read, and prints a line of JSON.
"""

import argparse
import json
import os
from collections import Counter

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.simulation.own_book import own_book
from drift_tasks.simulation.validate import validate
from drift_tasks.sources.frames import feature_types, frame_windows
from tests.support.real_models import MODELS, resplit_verdicts


def on_real_factors(model: str, suite: str, **options) -> dict:
    book, settings = MODELS[model]()
    book = book[book.split != "train"]
    spec = ModelSpec(
        family=settings.get("family", "poisson"),
        columns={key: settings.get(key) for key in ("actual", "predicted", "exposure")},
        predicted_is="rate",
        features=feature_types(book, book, settings["features"]),
    )
    factors, _ = own_book(spec, frame_windows(book, book, spec).reference)
    return validate(suite, factors, **options).model_dump(mode="json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["factors", "resplits"])
    parser.add_argument("model", choices=[name for name in MODELS if name != "france_panel"])
    parser.add_argument("--suite", default="verdicts")
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--claims", type=int, default=7000)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.study == "factors":
        given = {name: getattr(options, name) for name in ("claims", "runs", "processes", "only")}
        print(json.dumps(on_real_factors(options.model, options.suite, **given)))
    else:
        print(json.dumps(Counter(resplit_verdicts(options.model, np.random.default_rng(0), options.runs))))


if __name__ == "__main__":
    main()
