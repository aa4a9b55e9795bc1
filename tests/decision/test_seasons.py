"""A part of the book with a winter of its own, against a year's reference."""

from datetime import date

import numpy as np
import pytest

from drift_tasks.periods import Span
from drift_tasks.simulation.books import synthetic_book
from drift_tasks.simulation.team import Team
from tests.steps.helpers import run_period
from tests.tariff.books import book, project

BOOK = synthetic_book("poisson")
REGION = BOOK.region.codes == BOOK.region.planted
CHEAPEST = BOOK.predicted < np.quantile(BOOK.predicted, 0.4)


def year(part, winter, worse=1.0):
    """The model is right over the whole year, until the part gets `worse`."""
    seasons = np.array([winter, 1, 1, 1]) / np.mean([winter, 1, 1, 1])
    return [BOOK.predicted * np.where(part, season * worse, 1) for season in seasons]


def results(reference, later, claims=6000):
    return list(Team(BOOK, claims, np.random.default_rng(0)).results(reference, later))


@pytest.mark.slow
@pytest.mark.parametrize(("part", "winter"), [(REGION, 1.6), (REGION, 4), (CHEAPEST, 2), (BOOK.young, 0.4)])
def test_a_winter_that_the_reference_had_too_is_no_refit(part, winter):
    usual = year(part, winter)
    assert "REFIT" not in [result.verdict for result in results(usual, usual + usual[:2])]


def test_a_winter_that_the_reference_lacked_is_a_refit():
    [result] = results(year(REGION, 1), year(REGION, 1.6)[:1])
    assert (result.verdict, result.brief[0].feature) == ("REFIT", "region")


def test_a_part_with_a_winter_is_still_caught_at_once_when_it_drifts():
    [result] = results(year(REGION, 1.6), year(REGION, 1.6, worse=1.4)[:1])
    assert (result.verdict, result.brief[0].feature) == ("REFIT", "region")


def test_the_loading_on_a_part_with_a_winter_is_for_its_drift_alone():
    [result] = results(year(REGION, 1.6), year(REGION, 1.6, worse=1.4)[:1], claims=20_000)
    [loading] = [change for change in result.changes if change.where]
    assert (list(loading.where), loading.factor) == (["region"], pytest.approx(1.4, rel=0.1))


def test_a_refit_for_another_fault_puts_no_loading_on_a_part_in_its_usual_winter():
    usual = year(REGION, 1.6)
    [result] = results(usual, [usual[0] * np.where(BOOK.young, 1.6, 1)], claims=20_000)
    loaded = {name for change in result.changes for name in change.where or {}}
    assert (result.verdict, bool(loaded), "region" in loaded) == ("REFIT", True, False)


def test_old_misfit_that_lasts_all_year_pays_for_a_refit_in_winter_too():
    wrong = year(REGION, 1.6, worse=1.9)
    [result] = results(wrong, wrong[:1])
    assert (result.verdict, result.step) == ("REFIT", "2c")


@pytest.mark.slow
def test_the_references_seasons_are_kept_with_its_stored_totals(tmp_path):
    def quarter(period):
        season = 1.6 if period.endswith("Q1") else 0.8
        return book(period, lambda rows: np.where(rows.channel == "phone", season, 1))

    periods = Span.parse("2024Q1..2026Q1").periods
    features = {"age": "numeric", "channel": "categorical"}
    path = project(tmp_path, *map(quarter, periods), features=features, reference="2024Q1..2024Q4")
    runs = [run_period(path, period, as_at=date(2026, 6, 1)) for period in ("2025Q1", "2025Q2", "2026Q1")]
    assert [run.verdict for run in runs] == ["OK"] * 3
