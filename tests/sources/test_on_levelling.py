"""After a recalibration, a window says what the model in force would have said."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.special import expit, logit
from upath import UPath

from drift_tasks import assess
from drift_tasks.config.spec import ModelSpec, Recalibration
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.reporting.wording import model_history
from drift_tasks.sources.extract import Extraction
from drift_tasks.sources.frames import frame_windows
from drift_tasks.sources.model_history.factors import Timing, multiple_held, multiple_in_force, times
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.stored import open_windows
from tests.sources import books, renewing
from tests.sources.renewing import AS_AT, FEATURES, SHAPES, expected, extracted, model, repriced, total

APRIL = {"written_from": "2025-04-01", "factor": 1.2}
OCTOBER = {"written_from": "2025-10-01", "factor": 0.85}
WRITTEN = {"written_date": "start_date"}
TERMS = renewing.terms()
ONCE = repriced(TERMS, "2025-04-01", 1.2)


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    return folder, renewing.write(folder, repriced(ONCE, "2025-10-01", 0.85))


def paired(rows, recalibrations, monitor, reference="2024Q4", columns=WRITTEN, **settings):
    spec = ModelSpec.model_validate(
        {"family": "poisson", "columns": books.COLUMNS | columns, "features": FEATURES}
        | {"recalibrations": recalibrations, **settings}
    )
    spans = Span.parse(reference), Period.parse(monitor)
    return frame_windows(*(rows[rows.period.isin(span.periods)] for span in spans), spec, periods=spans)


def reach(window):
    return [change.reach for change in window.info.recalibrations]


def test_arrays_are_on_levelled_for_each_factor_that_a_term_lacks():
    changes = [Recalibration(written_from="1970-02-01", factor=2), Recalibration(written_from="1970-01-11", factor=3)]

    def on_level(predicted, written, changes, odds=False):
        lacking = multiple_in_force(Timing(written), changes) / multiple_held(Timing(written), changes, [])
        return times(predicted, lacking, odds=odds)

    assert on_level(np.ones(4), np.array([9, 10, 30, 31]), changes) == pytest.approx([6, 2, 2, 1])
    assert on_level(np.array([0.5, 0.9]), np.array([10, 10]), changes, odds=True) == pytest.approx([2 / 3, 18 / 19])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_window_holds_the_model_in_force(twice, shape):
    folder, given = twice
    described = model(folder, shape, WRITTEN if shape == "scored" else {}, recalibrations=[OCTOBER, APRIL])
    spans = {"reference": Span.parse("2025Q1..2025Q2"), "monitor": Period.parse("2025Q4")}
    with QueryCache(described, AS_AT) as query_cache:
        extraction = Extraction(described, spans, UPath(folder / "extracts"), query_cache)
        earlier = expected(extraction.windows(spans["reference"], Period.parse("2025Q3")).monitor)
    windows = open_windows(UPath(folder / "extracts"))
    for window in (windows.reference, windows.monitor):
        rows = given[given.period.isin(window.info.period.periods)]
        assert np.sort(window.outcomes().predicted) == pytest.approx(np.sort(rows.tariff) * 1.2 * 0.85)
        assert window.info.factor_in_force == pytest.approx(1.2 * 0.85)
    assert earlier == pytest.approx(total(given[given.period == "2025Q3"]) * 1.2 * 0.85)
    rows = given[given.period == "2025Q4"]
    earned = [rows.exposure[rows.start_date >= day].sum() / rows.exposure.sum() for day in ("2025-04-01", "2025-10-01")]
    assert [change.earned for change in windows.monitor.info.recalibrations] == pytest.approx(earned)


def test_each_claim_of_a_severity_model_is_on_levelled_by_its_term():
    policies = books.terms((1, "2023-06-01", "2024-06-01", 100), (2, "2024-02-01", "2025-02-01", 120))
    claimed = books.claims(*((n, n, "2024-03-01", "2024-03-02", 90) for n in (1, 2)), extra=["amount"])
    changes = [{"written_from": "2024-02-01", "factor": 1.2}]
    window = books.book_window(policies, claimed, family="gamma", recalibrations=changes)
    assert window.outcomes().predicted == pytest.approx([120, 120])
    assert window.info.recalibrations[0].earned == 0.5


@pytest.mark.parametrize(("period", "share"), [("2025Q2", 0.125), ("2025Q3", 0.375), ("2026Q1", 0.875), ("2026Q2", 1)])
def test_without_written_dates_the_parallelogram_gives_the_level(twice, period, share):
    given = twice[1]
    window = paired(given, [APRIL, OCTOBER], period, columns={}).monitor
    first = window.info.recalibrations[0]
    assert (first.earned, first.assumed) == (pytest.approx(share, abs=0.005), True)
    assert expected(window) == pytest.approx(total(given[given.period == period]) * 1.2 * 0.85, rel=0.004)


def test_a_probability_is_on_levelled_in_its_odds():
    random = np.random.default_rng(0)
    tariff, day = (
        random.uniform(0.3, 0.95, 4000),
        pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(4000) % 181, "D"),
    )
    truth = expit(logit(tariff) + np.log(1.5))
    rows = pd.DataFrame({"day": day, "predicted": np.where(day >= "2025-05-01", truth, tariff), "exposure": 1})
    rows = rows.assign(claims=random.random(4000) < truth, period=np.where(day < "2025-04-01", "2025Q1", "2025Q2"))
    options = {"family": "bernoulli", "features": {}}
    changes = [{"written_from": "2025-05-01", "factor": 1.5}]
    dated, undated = (paired(rows, changes, "2025Q2", "2025Q1", given, **options) for given in ({"date": "day"}, {}))
    assert dated.monitor.outcomes().predicted == pytest.approx(truth[rows.period == "2025Q2"])
    assert undated.monitor.info.recalibrations[0].earned == pytest.approx(61 / 91)
    assert expected(undated.monitor) == pytest.approx(expected(dated.monitor), rel=0.01)  # one mean multiple


@pytest.mark.parametrize(
    ("period", "as_at", "on_levelled"),
    [
        ("2025Q1", date(2025, 4, 30), False),  # recorded ahead of its day
        ("2025Q1", date(2025, 6, 1), True),
        ("2025Q1", date(2026, 7, 31), False),  # a backfill speaks as the period's own run would have
        ("2024Q3", date(2025, 6, 1), False),
    ],
)
def test_a_factor_from_after_the_period_counts_if_the_run_would_know_of_it(twice, period, as_at, on_levelled):
    folder, given = twice
    described = model(folder, "tables", recalibrations=[{"written_from": "2025-05-15", "factor": 1.2}])
    window = extracted(folder, described, "2024Q1", period, as_at).monitor
    factor = 1.2 if on_levelled else 1
    assert expected(window) == pytest.approx(total(given[given.period == period]) * factor)
    assert (window.info.factor_in_force, reach(window)) == (factor, ["at_renewal" if on_levelled else "not_yet"])


@pytest.mark.parametrize(("columns", "period"), [(WRITTEN, "2025Q2"), (WRITTEN, "2026Q2"), ({}, "2025Q4")])
def test_a_factor_that_never_arrived_is_noticed_and_not_on_levelled(columns, period):
    rows = renewing.scored(TERMS)
    window = paired(rows, [APRIL], period, columns=columns).monitor
    assert (window.info.unapplied, window.info.factor_in_force) == ([date(2025, 4, 1)], 1)
    assert expected(window) == pytest.approx(total(rows[rows.period == period]))


@pytest.mark.parametrize("arrived", [True, False])
def test_a_small_factor_is_seen_where_the_features_explain_the_tariff(arrived):
    plain = TERMS.assign(predicted=np.exp((45 - TERMS.age) / 60))
    rows = renewing.scored(repriced(plain, "2025-04-01", 1.05 if arrived else 1))
    assert reach(paired(rows, [APRIL | {"factor": 1.05}], "2025Q2").monitor) == ["at_renewal" if arrived else "never"]


@pytest.mark.parametrize("arrived", [0, 1])
def test_of_two_factors_the_one_that_never_arrived_is_named(arrived):
    changes = [APRIL, OCTOBER | {"factor": 1.2}]
    rows = renewing.scored(repriced(TERMS, changes[arrived]["written_from"], 1.2))
    window = paired(rows, changes, "2025Q4").monitor
    assert reach(window) == ["at_renewal" if place == arrived else "never" for place in (0, 1)]
    assert expected(window) == pytest.approx(total(rows[rows.period == "2025Q4"]) * 1.2)


@pytest.mark.parametrize("arrived", [True, False])
def test_a_change_of_mix_neither_hides_nor_fakes_a_factor(arrived):
    rows = renewing.scored(ONCE if arrived else TERMS)
    new = rows.start_date >= "2025-04-01"
    rows = rows[~new | (rows.age > 45 if arrived else rows.age < 50)]
    assert reach(paired(rows, [APRIL], "2025Q3").monitor) == ["at_renewal" if arrived else "never"]


def rescored(factor):
    rows = renewing.scored(TERMS)
    return rows.assign(predicted=rows.tariff * np.where(rows.period >= "2025Q2", factor, 1))


def test_a_whole_book_factor_is_in_force_from_its_period_and_evens_out_a_span():
    changes, rows = [{"period": "2025Q2", "factor": 1.2}], rescored(1.2)
    before = paired(rows, changes, "2025Q3")
    assert (before.reference.info.factor_in_force, before.monitor.info.factor_in_force) == (1, 1.2)
    assert expected(before.monitor) == pytest.approx(total(rows[rows.period == "2025Q3"], "predicted"))
    across = paired(rows, changes, "2025Q3", "2025Q1..2025Q2", {"date": "day"}).reference
    assert expected(across) == pytest.approx(total(rows[rows.period.isin(["2025Q1", "2025Q2"])]) * 1.2)
    assert paired(rescored(1), changes, "2025Q3").monitor.info.unapplied == [date(2025, 4, 1)]


@pytest.mark.parametrize("columns", [WRITTEN, {}])
def test_a_book_that_was_rescored_at_once_is_not_on_levelled_again(columns):
    rows = rescored(1.2)
    window = paired(rows, [APRIL], "2025Q2", columns=columns).monitor
    assert (reach(window), window.info.factor_in_force) == (["at_once"], 1.2)
    assert expected(window) == pytest.approx(total(rows[rows.period == "2025Q2"], "predicted"))


def judged(rows, changes, **options):
    before, after = (rows[rows.period == period] for period in ("2024Q4", "2025Q2"))
    return assess(before, after, **books.COLUMNS, recalibrations=changes, resamples=0, **options)


def test_a_factor_that_was_right_is_not_asked_for_again_and_the_report_can_say_why():
    def level(period):
        return 1.2 if period.start.year == 2025 else 1

    book = renewing.terms(12_000)
    obeyed, ignored = (renewing.scored(each, level) for each in (repriced(book, "2025-04-01", 1.2), book))
    assert judged(obeyed, []).ae.low > 1.1
    result = judged(obeyed, [APRIL], **WRITTEN)
    scored_afresh = judged(obeyed.assign(predicted=obeyed.tariff * 1.2), [])
    assert (result.verdict, result.ae.ratio) == (scored_afresh.verdict, pytest.approx(scored_afresh.ae.ratio))
    assert result.ae.low < 1 < result.ae.high
    assert model_history.lines(result) == [
        "The factor of × 1.200 for terms written from 1 April 2025 has earned through to 13% of the exposure. "
        "The rest is on-levelled to include it."
    ]
    result = judged(ignored, [APRIL], **WRITTEN)
    assert result.ae.low > 1.1
    assert "show no such step" in model_history.lines(result)[0]


def test_on_levelling_needs_written_dates_or_periods():
    rows = renewing.scored(ONCE)
    with pytest.raises(InputError, match="needs to know when the rows were written"):
        judged(rows, [APRIL])
    with pytest.raises(InputError, match=r"'start_date' is missing in \d+ rows"):
        judged(rows.assign(start_date=rows.start_date.mask(rows.policy_id < 5)), [APRIL], **WRITTEN)


@pytest.mark.parametrize("changes", [[{"factor": 1.1}], [APRIL | {"period": "2025Q2"}]])
def test_a_recalibration_has_one_start(changes):
    with pytest.raises(ValidationError, match="either written_from"):
        ModelSpec(family="poisson", recalibrations=changes)


TRENDING = {"written_from": "2025-04-01", "factor": 1.1, "trend": 0.2}


def with_trend(terms):
    years = (pd.to_datetime(terms.start_date) - pd.Timestamp("2025-04-01")).dt.days / 365.25
    return terms.assign(predicted=terms.predicted * np.where(years >= 0, 1.1 * 1.2**years, 1))


@pytest.mark.parametrize(("columns", "within"), [(WRITTEN, 1e-6), ({}, 0.01)], ids=["written dates", "parallelogram"])
@pytest.mark.parametrize(("period", "years"), [("2025Q3", -0.125), ("2026Q2", 0.625)])
def test_a_trend_is_taken_out_and_on_levelled_to_the_term_centred_on_the_period(columns, within, period, years):
    plain, stored = (rows[rows.period == period] for rows in map(renewing.scored, (TERMS, with_trend(TERMS))))
    window = paired(renewing.scored(with_trend(TERMS)), [TRENDING], period, columns=columns).monitor
    rows = window.outcomes()
    assert reach(window) == ["at_renewal"]
    assert rows.base @ rows.exposure == pytest.approx(total(plain), rel=within)
    assert rows.charged @ rows.exposure == pytest.approx(total(stored, "predicted"))
    assert expected(window) == pytest.approx(total(plain) * 1.1 * 1.2**years, rel=within + 0.001)


def test_a_trend_that_never_arrived_is_noticed():
    assert reach(paired(renewing.scored(TERMS), [TRENDING | {"factor": 1}], "2026Q2").monitor) == ["never"]
