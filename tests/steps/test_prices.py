import html
import json
import re
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from drift_tasks.config.loading import load_config, load_project
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.steps import audit, mail, site
from drift_tasks.steps.audit import record_changes
from drift_tasks.steps.paper import make_paper
from drift_tasks.steps.planning import plan
from tests.steps.helpers import history_rows, run_period
from tests.support.projects import change_book, write_config

CAR = {"perils": {"damage": {"frequency": "claims", "severity": "size"}}, "total": "cost"}


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


@pytest.mark.parametrize(
    ("price", "cause"),
    [
        ({"perils": {"damage": {"frequency": "motor"}}}, "needs a frequency and a severity"),
        ({"perils": {"damage": {"burning_cost": "absent"}}}, "'absent', which is not under models"),
        ({"perils": {"damage": {"burning_cost": "motor"}}}, "its family is poisson"),
        ({"perils": {"damage": {"burning_cost": "motor"}}, "total": "motor"}, "counted twice"),
        ({"perils": {name: {"frequency": "motor", "severity": "van"} for name in "ab"}}, "van is named twice"),
    ],
)
def test_a_price_that_does_not_add_up_is_refused(tmp_path, price, cause):
    with pytest.raises(InputError, match=cause):
        load_config(write_config(tmp_path, names=["motor", "van"], prices={"car": price}), "motor")


SHAPES = {
    "claims": ("poisson", "claims as a, rate as p, 1 as e", "1"),
    "size": ("gamma", "cost as a, size as p, claims as e", "claims > 0"),
    "cost": ("tweedie", "cost as a, total as p, 1 as e", "1"),
}
QUARTERS = Period.parse("2024Q1").through(Period.parse("2024Q4"))


def policies(start, frequency=1.0, severity=1.0, seed=0, rows=30_000):
    random = np.random.default_rng([seed, start.toordinal()])
    age = random.integers(18, 80, rows)
    rate, size = 0.3 * np.exp((45 - age) / 35), 2000 * np.exp((45 - age) / 90)
    claims = random.poisson(frequency * rate)
    cost = random.gamma(4 * claims, severity * size / 4)
    return pd.DataFrame({"day": str(start), "age": age, "rate": rate, "size": size, "claims": claims, "cost": cost})


def price_project(folder, frequency, severity, seed=0, **settings):
    """The errors begin after the first quarter, which is the reference. Returns the path and the policies."""
    errors = [(1, 1), *[(frequency, severity)] * 3]
    book = pd.concat(policies(period.start, *error, seed) for period, error in zip(QUARTERS, errors, strict=True))
    with closing(sqlite3.connect(folder / "book.db")) as database:
        book.assign(total=book.rate * book["size"]).to_sql("book", database)
    models = {}
    for name, (family, columns, rows) in SHAPES.items():
        query = f"select age, {columns} from book where {rows} and day >= :period_start and day < :period_end"
        (folder / f"{name}.sql").write_text(query)
        models[name] = {
            "family": family,
            "reference": "2024Q1",
            "source": {"url": "sqlite:///book.db", "query": f"{name}.sql"},
            "columns": {"actual": "a", "predicted": "p", "exposure": "e"},
            "predicted_is": "rate",
            "development": "mature",
            "features": {"age": "numeric"},
            "currency": "£",
            "resamples": 0,
        }
    path = folder / "drift.yaml"
    path.write_text(json.dumps({"models": models, "prices": {"car": CAR}} | settings))
    return path, book


def the_price(path, period):
    return make_paper(load_project(path), period).to_dict()["prices"]["car"]


@pytest.mark.slow
def test_the_totals_mail_report_and_workbook_say_what_the_prices_list_says(tmp_path, server):
    email = {"from": "a@example.com", "to": ["b@example.com"], "smtp": server.settings}
    path, book = price_project(tmp_path, 1.12, 1.15, email=email)
    runs = [run_period(path, "2024Q2", name) for name in SHAPES]
    assert [run.verdict for run in runs] == ["RECALIBRATE"] * 3
    # Airflow publishes these, and a DAG that applied the total's own factor would correct the error twice.
    assert (runs[-1].changes, runs[-1].factor) == ([], None)
    assert runs[0].factor == pytest.approx(1.12, abs=0.04)

    config, monitor = load_config(path, "cost"), book[book.day == "2024-04-01"]
    price, expected = make_paper(config, "2024Q2").prices["car"], (monitor.rate * monitor["size"]).sum()
    # The models' totals cannot see which policies happened to claim, which is worth well under 1% here.
    assert price.cost == pytest.approx(4 * expected, rel=0.01)
    assert price.found.needed.low < 1.12 * 1.15 < price.found.needed.high
    assert list(price.found.changes) == ["claims", "size"]

    run_id = Path(runs[-1].folder).name
    mail.mail(config, plan(config, "cost", "2024Q2").model_copy(update={"id": run_id}))
    message, report = server.received[0].message, Path(runs[-1].report)
    assert message["Subject"] == "[RECALIBRATE in its parts; no factor here] cost, 2024Q2"
    summary = " ".join(
        str(cell) for row in load_workbook(report.with_name("tables.xlsx"))["Summary"].values for cell in row
    )
    sealed = words(Path(runs[-1].folder, "report.html").read_text())
    assert audit.verify(runs[-1].folder).ok
    for text in (
        " ".join(message.get_body(("plain",)).get_content().split()),
        words(report.read_text()),
        summary,
        sealed,
    ):
        assert "Apply no factor to this model" in text
        assert "ultiply every" not in text
    assert "Multiply" not in site.model_file(config, "cost").read_text()
    assert [name for name in SHAPES if history_rows(config, name)[-1].open_action] == ["claims", "size"]
    assert "(price)" in site.overview_page(config, SHAPES)
    assert "(price)" not in site.overview_page(config, ["claims", "cost"])

    with pytest.raises(InputError, match="asks for no changes"):
        record_changes(config, "cost", "2024Q2", by="Analyst", live_from=date(2024, 9, 1))
    for part in ("claims", "size"):
        record_changes(load_config(path, part), part, "2024Q2", by="Analyst", live_from=date(2024, 9, 1))
    assert (the_price(path, "2024Q2")["verdict"], the_price(path, "2024Q2")["changes"]) == ("OK", [])
    assert "needs no further one" in words(report.read_text())


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "first"), list(enumerate(SHAPES)))
def test_a_team_that_follows_the_list_corrects_each_error_once_whichever_model_calls_first(tmp_path, seed, first):
    """One model runs alone in the first quarter of the errors. After every run, the team records the list in its YAML.

    A change reaches its own model's predictions from the next quarter. It reaches the total's too for odd seeds.
    """
    random = np.random.default_rng(seed)
    errors = {"claims": random.uniform(1.1, 1.2), "size": random.uniform(1.08, 1.15) if first == "size" else 1}
    path, _ = price_project(tmp_path, *errors.values(), seed)
    truth, applied = np.prod(list(errors.values())), 1
    for period in QUARTERS[1:]:
        for name in [first] if period == "2024Q2" else random.permutation(list(SHAPES)):
            run_period(path, period, str(name), as_at=period.end + timedelta(days=30))
            settings = json.loads(path.read_text())
            for change in the_price(path, period)["changes"]:
                entry = {"period": period.shifted(1), "factor": change["factor"]}
                settings["models"][change["model"]].setdefault("recalibrations", []).append(entry)
                columns = {
                    {"claims": "rate", "size": "size", "cost": "total"}[change["model"]],
                    *["total"] * (seed % 2),
                }
                for column in columns:
                    change_book(
                        tmp_path,
                        f"update book set {column} = {column} * {change['factor']} where day >= '{period.end}'",
                    )
                applied *= change["factor"]
            path.write_text(json.dumps(settings))
            assert applied < truth * 1.05
    assert applied == pytest.approx(truth, rel=0.05)
    assert the_price(path, "2024Q4")["verdict"] == "OK"
