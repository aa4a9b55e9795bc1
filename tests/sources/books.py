"""Small books and shorthands shared by these tests."""

from datetime import date

import numpy as np
import pandas as pd

from drift_tasks.config.project import ModelConfig
from drift_tasks.config.spec import ModelSpec
from drift_tasks.periods import Period
from drift_tasks.sources.frames import book_windows, frame_windows

COLUMNS = {"actual": "claims", "predicted": "predicted", "exposure": "exposure"}
PERIODS = Period.parse("2024Q1"), Period.parse("2025Q1")
ROLES = dict(zip(("reference", "monitor"), PERIODS, strict=True))
AS_AT = date(2025, 4, 30)


def scored(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"exposure": rng.uniform(0.05, 1, rows), "predicted": rng.lognormal(-1, 0.3, rows)})
    return frame.assign(claims=rng.poisson(frame.exposure * frame.predicted).astype(float))


def window(frame, *, periods=None, as_at=None, **settings):
    spec = ModelSpec.model_validate({"family": "poisson", "columns": COLUMNS, **settings})
    return frame_windows(frame, frame, spec, periods=periods, as_at=as_at).monitor


def terms(*rows, extra=()):
    return pd.DataFrame(rows, columns=["policy_id", "start_date", "end_date", "predicted", *extra])


def claims(*rows, extra=()):
    return pd.DataFrame(rows, columns=["claim_id", "policy_id", "accident_date", "report_date", *extra])


def book_window(policies, claimed, period="2024Q1", *, as_at=AS_AT, end_date="exclusive", tolerance=1, **settings):
    spec = ModelSpec.model_validate({"family": "poisson", "development": "mature", **settings})
    periods = (Period.parse(period),) * 2
    return book_windows(
        policies, claimed, spec, periods=periods, as_at=as_at, end_date=end_date, tolerance=tolerance
    ).monitor


def lines(tallies, figure="rows"):
    return {line.label: getattr(line, figure) for line in tallies}


def scored_model(folder, url, sql, source=(), **settings):
    (folder / "extract.sql").write_text(sql)
    values = {
        "family": "poisson",
        "reference": "2024Q1",
        "source": {"url": url, "query": "extract.sql", **dict(source)},
        "columns": COLUMNS,
        "predicted_is": "rate",
        "development": "mature",
    }
    return ModelConfig.model_validate(values | settings, context={"folder": folder})
