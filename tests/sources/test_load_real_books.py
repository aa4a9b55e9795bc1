"""The checks of a load pass the real books, and find what is done to them."""

import numpy as np
import pandas as pd
import pytest

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.claims import DatedClaims
from drift_tasks.periods import Period
from drift_tasks.sources.frames import feature_types, frame_windows
from drift_tasks.sources.loads.daily import DailyTable
from drift_tasks.sources.loads.gaps import as_faults
from drift_tasks.sources.loads.holes import find_holes
from tests.support.needs import real_book
from tests.support.real_models import MODELS

pytestmark = pytest.mark.slow

SPAIN = {
    "actual": "claims",
    "predicted": "predicted_freq",
    "exposure": "exposure",
    "date": "start_date",
    "features": ["driver_age", "licence_years", "vehicle_age", "power", "risk_type", "urban", "fuel", "new_business"],
}


def kinds(reference, monitor, settings, periods=None):
    columns = {key: name for key, name in settings.items() if key not in ("family", "features")}
    features = feature_types(reference, monitor, settings["features"])
    spec = ModelSpec.model_validate(
        {"family": settings.get("family", "poisson"), "columns": columns, "features": features}
    )
    windows = frame_windows(reference, monitor, spec, periods=periods)
    return [fault.kind for fault in windows.reference.info.faults + windows.monitor.info.faults]


def halves(model):
    book, settings = MODELS[model]()
    return book[book.split == "reference"], book[book.split == "monitor"], settings


@pytest.mark.parametrize("model", [name for name in MODELS if name != "france_panel"])
def test_a_real_book_is_whole_until_its_claims_are_repeated(model):
    reference, monitor, settings = halves(model)
    assert kinds(reference, monitor, settings) == []
    copies = monitor[monitor[settings["actual"]] > 0][::10]
    assert kinds(reference, pd.concat([monitor, copies]), settings) == ["rows_repeated"]


@pytest.mark.parametrize("ids", [{}, {"policy_id": "policy_id"}])
def test_every_year_of_the_panel_is_whole(ids):
    book, settings = MODELS["france_panel"]()
    assert [kinds(book[book.year == 2002], year, settings | ids) for _, year in book.groupby("year")] == [[]] * 9


@pytest.mark.parametrize(("reference", "last"), [("2015Q4", "2017Q4"), ("2016", "2017"), ("2016-09", "2017-12")])
def test_spain_is_whole_up_to_2017_although_its_mix_and_size_change(reference, last):
    first = Period.parse(reference)
    for period in first.shifted(1).through(Period.parse(last)):
        assert kinds(written_in(first), written_in(period), SPAIN, (first, period)) == []


def test_spains_unfinished_year_has_a_hole():
    periods = Period.parse("2016"), Period.parse("2018")
    assert kinds(*map(written_in, periods), SPAIN, periods) == ["outcomes_missing"]


def written_in(period):
    book = real_book("spain_motor")
    start = pd.to_datetime(book.start_date)
    return book[(start >= pd.Timestamp(period.start)) & (start < pd.Timestamp(period.end))]


@pytest.mark.parametrize("year", ["1994", "1995", "1996", "1997"])
def test_injury_claims_dated_by_month_have_no_hole_until_one_is_cut(year):
    claims = real_book("australia_injury_claims")
    first = np.datetime64(f"{year}-01-01")
    accident, report = (
        (claims[name].to_numpy("datetime64[D]") - first).astype(int) for name in ("accident_date", "report_date")
    )
    policy, weight = np.arange(len(claims)), np.ones(len(claims))
    events = DatedClaims(
        accident, report, policy, weight, int(first.astype(int)), report.max() + 30, row=policy
    ).between(0, 365)

    def found(events):
        return as_faults(find_holes(DailyTable.of(events, np.ones(365))), events.first, len(events.accident))

    assert found(events) == []
    (fault,) = found(events.only((events.accident < 140) | (events.accident > 160)))
    assert (fault.first.month, fault.last.month) == (6, 6)
