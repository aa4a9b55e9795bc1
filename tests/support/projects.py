"""A small synthetic motor book in SQLite, with its query and configuration."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from drift_tasks.periods import Period

MODEL = "motor"
COMMITTEE = "committee@example.com"
CHIEF = "chief-actuary@example.com"
OWNER = "model-owner@example.com"
QUERY = "select * from scored where period_start >= :period_start and period_start < :period_end\n"

# Against 2024Q1 these are OK, RECALIBRATE, REFIT and NO_VERDICT.
PERIODS = {"2024Q1": "stable", "2024Q2": "stable", "2024Q3": "level", "2024Q4": "broken", "2025Q1": "thin"}


def book(period, kind="stable", rows=8_000):
    """`kind` is stable, level (+25%), broken (age no longer matters, and one region is dear) or thin."""
    start = Period.parse(period).start
    random = np.random.default_rng(start.toordinal())
    rows = 60 if kind == "thin" else rows
    age = random.integers(18, 80, rows)
    region = random.choice(["north", "south", "east", "west"], rows)
    exposure = random.uniform(0.5, 1, rows).round(3)
    predicted = (0.3 * np.exp((45 - age) / 35) * np.where(region == "north", 1.2, 1)).round(4)
    true_rate = {"level": predicted * 1.25, "broken": np.where(region == "west", 0.5, 0.28)}.get(kind, predicted)
    return pd.DataFrame(
        {
            "period_start": start.isoformat(),
            "policy_id": [f"POLICY-{number:06}" for number in range(rows)],
            "driver_age": age,
            "region": region,
            "exposure": exposure,
            "predicted_freq": predicted,
            "claims": random.poisson(true_rate * exposure),
        }
    )


def change_book(folder, statement):
    with closing(sqlite3.connect(folder / "book.db")) as database, database:
        database.execute(statement)


def write_book(folder, periods=PERIODS, rows=8_000):
    with closing(sqlite3.connect(folder / "book.db")) as database:
        frame = pd.concat(book(period, kind, rows) for period, kind in periods.items())
        frame.to_sql("scored", database, index=False, if_exists="replace")


def write_config(folder, *, names=(MODEL,), model=None, smtp=None, **settings):
    """`model` changes each model's settings, `smtp` adds the mail section, and the rest are top-level keys."""
    described = {
        "family": "poisson",
        "reference": "2024Q1",
        "source": {"url": "sqlite:///book.db", "query": "extract.sql"},
        "columns": {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"},
        "predicted_is": "rate",
        "development": "mature",
        "features": {"driver_age": "numeric", "region": "categorical"},
        "resamples": 20,
        "owner_email": OWNER,
    }
    config = {"output": "runs", "models": dict.fromkeys(names, described | (model or {}))}
    if smtp:
        config["email"] = {"from": "monitoring@example.com", "to": [COMMITTEE], "escalate_to": [CHIEF], "smtp": smtp}
    path = folder / "drift.yaml"
    path.write_text(json.dumps(config | settings, indent=2, ensure_ascii=False), encoding="utf-8")  # JSON is YAML
    return path


def write_project(folder, periods=PERIODS, *, rows=8_000, **settings):
    """Returns the configuration's path. `settings` are those of `write_config`."""
    folder.mkdir(parents=True, exist_ok=True)
    write_book(folder, periods, rows)
    (folder / "extract.sql").write_text(QUERY)
    return write_config(folder, **settings)
