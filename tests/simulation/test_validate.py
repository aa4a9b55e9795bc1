"""A quick, seeded part of `drift validate`. Each bound allows for the sampling error of so few runs."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

from drift_tasks.cli import main
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import synthetic_book
from drift_tasks.simulation.checks import Aim, Check
from drift_tasks.simulation.team import Team, history_checks
from drift_tasks.simulation.validate import Rate, check_rows, validate
from drift_tasks.stats.gini import gini
from drift_tasks.stats.sample import Sample
from tests.support.frames import motor_book

BOOK = synthetic_book()


def meets_its_aim(row):
    """A row with no answer meets nothing."""
    if row.rate is None:
        return row.mean is not None and (row.at_most is None or row.mean <= row.at_most)
    return row.rate.high >= (row.at_least or 0) and row.rate.low <= (row.at_most or 1)


def measure(name, check, runs):
    return list(check_rows(name, check, [check.run(np.random.default_rng(run)) for run in range(runs)]))


def test_the_synthetic_book_is_the_one_the_docs_describe():
    def gini_under(rate):
        return gini(Sample.of(rate * BOOK.exposure, BOOK.predicted, exposure=BOOK.exposure))

    assert gini_under(BOOK.predicted) == pytest.approx(0.2, abs=0.01)
    assert gini_under(worlds.with_gini_drop(BOOK, 0.03)) == pytest.approx(gini_under(BOOK.predicted) - 0.03, abs=1e-4)
    assert (BOOK.region.codes == BOOK.region.planted).mean() == pytest.approx(0.1, abs=0.01)


def test_intervals_are_wilsons():
    rate = Rate.of(7, 200)
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(7, 200).proportion_ci(method="wilson")))


def test_frequency_verdicts():
    measured = validate("verdicts", BOOK, runs=10)
    assert measured.right.high >= 0.97
    assert measured.false_refits.low <= 0.05
    assert all(row.right.high >= 0.9 for row in measured.scenarios)
    assert all(row.planted_first.high >= 0.9 for row in measured.scenarios if row.planted_first)
    assert measured.textbook_right.share < 0.6


@pytest.mark.parametrize(("family", "claims"), [("gamma", 15_000), ("tweedie", 15_000), ("bernoulli", 3000)])
def test_other_families(family, claims):
    measured = validate("verdicts", synthetic_book(family, "pareto"), claims=claims, runs=4)
    assert measured.false_refits.low <= 0.05
    assert measured.right.high >= 0.9


def test_intervals_and_power():
    checks = validate("intervals", BOOK, claims=1500, runs=60).checks
    assert [row.rate.runs for row in checks] == [60] * 7
    assert [row for row in checks if not meets_its_aim(row)] == []


def test_the_stated_fall_in_amounts_allows_for_unseen_losses():
    [row] = validate("intervals", synthetic_book("gamma"), runs=150, only=["level fall"]).checks
    assert meets_its_aim(row)


def test_trends():
    # Twenty runs tell 90% from 75%, and 5% from 20%.
    assert [row for row in validate("trend", BOOK, runs=20).checks if not meets_its_aim(row)] == []


def test_shapes():
    checks = validate("shapes", BOOK, runs=12).checks
    assert [row for row in checks if not meets_its_aim(row)] == []


@pytest.mark.parametrize(
    "name", ["healthy, 170 claims", "level +12%, 170 claims", "level +15%, obeyed at renewal, 3,500 claims"]
)
def test_lives(name):
    rows = measure(name, history_checks(BOOK, 0)[name], 20)
    assert len(rows) > 1
    assert [row for row in rows if not meets_its_aim(row)] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_reference_gives_the_verdicts_of_a_fixed_one(seed):
    model = BOOK.predicted
    quarters = [model] * 2 + [model * 1.1] * 3 + [worlds.one_region_up(BOOK)] * 3

    def verdicts(rolling):
        team = Team(BOOK, 1500, np.random.default_rng(seed), rolling=rolling)
        return [run.verdict for run in team.results([model], quarters)]

    fixed = verdicts(rolling=False)
    assert fixed == verdicts(rolling=True)
    assert len(set(fixed)) > 1


def test_a_check_cannot_pass_by_giving_no_answer():
    [row] = measure("silent", Check(lambda rng: {}, aims={"covers": Aim(at_least=0.9)}), 20)
    assert (row.rate.count, row.rate.runs, meets_its_aim(row)) == (0, 20, False)
    with pytest.raises(ValueError, match="could not be missed"):
        Aim(0, 1)


def test_figures_do_not_depend_on_the_number_of_processes():
    one, two = (validate("intervals", BOOK, claims=300, runs=4, processes=count) for count in (1, 2))
    assert one == two


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as leaving:
        main(["validate", "--runs", "1", "--processes", "1", *arguments])
    assert leaving.value.code == 0
    return capsys.readouterr().out


def test_the_command_tabulates_every_suite(capsys):
    printed = run(capsys, "--claims", "500")
    for heading in ("Verdicts", "Intervals", "Immature", "Trend", "Life", "Shapes", "Textbook right", "False REFITs"):
        assert heading in printed


def test_the_command_uses_a_models_own_extract_and_thresholds(capsys, tmp_path):
    motor_book(1).assign(day="2024-11-01").to_sql("book", f"sqlite:///{tmp_path}/book.db")
    (tmp_path / "book.sql").write_text("select * from book where day >= :period_start and day < :period_end")
    model = {
        "family": "poisson",
        "reference": "2024Q4",
        "source": {"url": "sqlite:///book.db", "query": "book.sql"},
        "columns": {"actual": "claims", "predicted": "predicted", "exposure": "exposure"},
        "predicted_is": "rate",
        "development": "mature",
        "features": {"age": "numeric", "region": "categorical"},
        "thresholds": {"level_error": 0.4},
    }
    (tmp_path / "drift.yml").write_text(json.dumps({"models": {"motor": model}}))
    measured = json.loads(run(capsys, str(tmp_path / "drift.yml"), "--suite", "verdicts", "--json"))
    assert measured["claims"] == pytest.approx(motor_book(1).claims.sum(), rel=0.05)
    assert not any("RECALIBRATE" in row["verdicts"] for row in measured["scenarios"])
