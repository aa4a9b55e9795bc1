"""Storms and declared events: which days are found, and what is left when they are left out."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from drift_tasks import assess, render_html
from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.timeline import Timeline
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.reporting.wording import page_one
from drift_tasks.sources.frames import book_windows

POLICIES, RATE, AS_AT = 6000, 1.5, date(2025, 10, 31)
SPANS = Span.parse("2024Q1..2024Q4"), Period.parse("2025Q3")
DAYS = pd.date_range("2023-01-01", AS_AT)
TERMS = pd.DataFrame(
    {
        "policy_id": np.arange(POLICIES),
        "region": np.array(list("ABCDEF"))[np.arange(POLICIES) % 6],
        "start_date": pd.Timestamp("2022-01-01"),
        "end_date": pd.Timestamp("2026-01-01"),
        "predicted": RATE * np.random.default_rng(0).uniform(0.6, 1.4, POLICIES),
    }
)
FLOODS = {"from": "2025-08-01", "to": "2025-08-31", "where": {"region": ["F"]}, "reason": "Floods"}


def accidents(storms=(), level=1.0, seed=1):
    """About 25 claims a day. `level` may differ by day. A storm is a day, its claims and its regions."""
    rng = np.random.default_rng(seed)
    days = np.repeat(DAYS, rng.poisson(np.broadcast_to(level, len(DAYS)) * TERMS.predicted.sum() / 365))
    policy = rng.choice(POLICIES, len(days), p=TERMS.predicted / TERMS.predicted.sum())
    parts = [pd.DataFrame({"policy_id": policy, "accident_date": days})]
    for day, count, regions in storms:
        hit = TERMS[TERMS.region.isin(list(regions))].sample(count, weights="predicted", replace=True, random_state=rng)
        parts.append(hit[["policy_id"]].assign(accident_date=pd.Timestamp(day)))
    claims = pd.concat(parts, ignore_index=True)
    return claims.assign(
        claim_id=claims.index, report_date=claims.accident_date, amount=rng.gamma(2, 500, len(claims)).round(2)
    )


def opened(claims, terms=TERMS, **settings):
    given = {"family": "poisson", "features": {"region": "categorical"}, "development": "mature", "resamples": 0}
    spec = ModelSpec.model_validate(given | settings)
    return spec, book_windows(terms, claims, spec, periods=SPANS, as_at=AS_AT, end_date="exclusive")


def judged(claims, terms=TERMS, **settings):
    return Assessor(*opened(claims, terms, **settings), RunInfo(as_at=AS_AT)).run()


def found(claims):
    events = opened(claims)[1].monitor.info.events
    return [(str(each.first), str(each.last), each.where) for each in events.left_out] if events else []


def in_quarter(claims):
    return claims[claims.accident_date.between("2025-07-01", "2025-09-30")]


def test_a_storm_is_named_and_the_model_is_judged_without_it():
    claims = accidents([("2025-08-18", 600, "F")])
    result = judged(claims, mean_claim_cost=2000, currency="£")
    (event,) = result.windows["monitor"].events.left_out
    a_day, quarter = TERMS.predicted.sum() / 365, in_quarter(claims)
    on_the_day = (quarter.accident_date == "2025-08-18").sum()
    assert (result.verdict, event.first, event.last) == ("OK", date(2025, 8, 18), date(2025, 8, 18))
    assert (event.where, event.actual, event.expected) == ({"region": ["F"]}, on_the_day, pytest.approx(a_day))
    with_it, without = len(quarter) / (92 * a_day), (len(quarter) - on_the_day) / (91 * a_day)
    assert result.ae.ratio == pytest.approx(without)
    (line,) = page_one.notes(result)["Events"]
    assert "18 August 2025, when claims surged in region F" in line
    assert f"{on_the_day - a_day:.0f} more claims than expected, or about £1.2" in line
    assert f"{with_it:.3f} with it, and {without:.3f} without" in line
    for table in result.windows["monitor"].reconciliation:
        assert table.used.rows + sum(each.rows for each in table.left_out) == table.received.rows


@pytest.mark.parametrize(
    ("storms", "expected"),
    [
        ([("2025-07-09", 100, "ABCDEF")], [("2025-07-09", "2025-07-09", None)]),
        ([("2025-09-30", 300, "AB")], [("2025-09-30", "2025-09-30", {"region": ["A", "B"]})]),
        ([("2025-07-01", 200, "C")], [("2025-07-01", "2025-07-01", {"region": ["C"]})]),
        ([("2025-08-01", 300, "ABCDEF")], [("2025-08-01", "2025-08-01", None)]),
        (
            [("2025-08-15", 300, "ABCDEF"), ("2025-09-15", 300, "ABCDEF")],
            [("2025-08-15", "2025-08-15", None), ("2025-09-15", "2025-09-15", None)],
        ),
        ([("2025-08-20", 35, "C")], [("2025-08-20", "2025-08-20", {"region": ["C"]})]),
        (
            [("2025-08-05", 400, "ABCDEF"), ("2025-08-06", 150, "ABCDEF"), ("2025-08-07", 80, "ABCDEF")],
            [("2025-08-05", "2025-08-07", None)],
        ),
    ],
)
def test_storms_of_other_shapes_are_found(storms, expected):
    assert found(accidents(storms)) == expected


def on_the_first(claims, months, share):
    is_unknown = np.random.default_rng(0).random(len(claims)) < share
    first = claims.accident_date.dt.to_period(months).dt.start_time
    return claims.assign(accident_date=claims.accident_date.mask(is_unknown, first))


ORDINARY = {
    "busy Mondays": lambda: accidents(level=np.where(DAYS.day_of_week == 0, 3, 0.7)),
    "a steep season": lambda: accidents(level=1 + 0.8 * np.sin(2 * np.pi * DAYS.day_of_year / 365)),
    "a lasting rise": lambda: accidents(level=np.where(DAYS >= "2025-09-15", 3, 1)),
    "a bad month": lambda: accidents(level=np.where(DAYS.month == 8, 3, 1)),
    "unknown days on the first of the month": lambda: on_the_first(accidents(), "M", 0.2),
    "unknown days on the first of the quarter": lambda: on_the_first(accidents(), "Q", 0.1),
    "dates that name a month": lambda: on_the_first(accidents(), "M", 1),
    "dates that name a week": lambda: on_the_first(accidents(), "W", 1),
    "hail on one fleet": lambda: accidents([("2025-08-18", 200, "F")]).pipe(
        lambda c: c.assign(policy_id=c.policy_id.mask(c.index >= len(c) - 200, 5))
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_unevenness_is_no_event(name):
    assert found(ORDINARY[name]()) == []


def test_a_storm_hides_no_drift_on_the_other_days():
    result = judged(accidents([("2025-08-18", 600, "F")], level=np.where(DAYS >= "2025", 1.2, 1)))
    assert (result.verdict, result.ae.ratio) == ("RECALIBRATE", pytest.approx(1.2, abs=0.06))


@pytest.mark.parametrize("family", ["poisson", "tweedie", "gamma"])
def test_overlapping_declared_events_take_their_own_claims_and_exposure_once(family):
    claims, terms = accidents(), TERMS if family == "poisson" else TERMS.assign(predicted=1000 * TERMS.predicted)
    outage = {"from": "2025-08-25", "to": "2025-09-03", "reason": "Outage"}
    window = opened(claims, terms, family=family, events=[FLOODS, outage])[1].monitor
    quarter = in_quarter(claims).merge(TERMS[["policy_id", "region"]])
    day = quarter.accident_date
    left = quarter[~(day.between("2025-08-25", "2025-09-03") | ((day.dt.month == 8) & (quarter.region == "F")))]
    rows = window.outcomes()
    assert rows.actual.sum() == pytest.approx(len(left) if family == "poisson" else left.amount.sum())
    exposure = len(left) if family == "gamma" else (82 * POLICIES - 24 * POLICIES / 6) / 365
    assert rows.exposure.sum() == pytest.approx(exposure)
    assert len(window.feature("region").codes) == len(rows.actual)


def test_what_is_left_of_a_young_window_is_developed_by_its_own_days():
    september = {"from": "2025-09-01", "to": "2025-09-30", "reason": "Lockdown"}
    rows = opened(accidents(), events=[september], development=[0.2, 0.5, 0.8, 0.9, 1])[1].monitor.outcomes()
    expected = (rows.exposure * rows.predicted) @ rows.reported_share
    assert expected == pytest.approx(TERMS.predicted.sum() * 31 / 365 * (0.9 + 0.8))


WINTER = [("2024-01-10", 900, "EF"), ("2024-02-21", 1200, "EF"), ("2024-11-05", 900, "EF")]
LOADED = TERMS.assign(predicted=TERMS.predicted * np.where(TERMS.region >= "E", 2, 1))  # for 3,000 claims a year


@pytest.mark.parametrize("storms", [WINTER, [*WINTER, ("2025-08-18", 800, "EF")], WINTER[:2]])
def test_a_model_that_includes_its_storms_is_not_told_to_cut_prices(storms):
    result = judged(accidents(storms), LOADED)
    assert (result.verdict, result.ae.ratio) == ("OK", pytest.approx(1, abs=0.06))
    assert result.windows["monitor"].events.load == pytest.approx(0.25, abs=0.02)
    assert "the model includes such events" in page_one.notes(result)["Events"][-1]


def test_a_model_that_excludes_storms_is_not_told_to_raise_prices():
    result = judged(accidents(WINTER))
    assert (result.verdict, result.windows["monitor"].events) == ("OK", None)


def test_a_real_fall_shows_through_the_load_for_storms():
    result = judged(accidents(WINTER, level=np.where(DAYS >= "2025", 0.8, 1)), LOADED)
    assert (result.verdict, result.ae.ratio) == ("RECALIBRATE", pytest.approx(0.8, abs=0.05))


def test_a_small_storm_does_not_account_for_a_large_shortfall():
    result = judged(accidents([("2024-02-21", 150, "ABCDEF")], level=0.75))
    assert (result.verdict, result.ae.ratio) == ("RECALIBRATE", pytest.approx(0.75 / 0.95, abs=0.05))


def test_after_a_calm_reference_a_storm_that_was_priced_for_brings_no_cut():
    result = judged(accidents([("2025-08-18", 1200, "ABCDEF")], level=0.75))
    assert (result.verdict, result.recalibration.factor) == ("OK", pytest.approx(1, abs=0.06))
    assert "is taken to be for events" in page_one.notes(result)["Events"][-1]


def quarterly(claims):
    spec, timeline, results = opened(claims)[0], Timeline(), []
    for period in Span.parse("2025Q1..2025Q3").periods:
        windows = book_windows(TERMS, claims, spec, periods=(SPANS[0], period), as_at=AS_AT, end_date="exclusive")
        assessor = Assessor(spec, windows, RunInfo(as_at=AS_AT))
        timeline = assessor.extend_timeline(timeline)
        results.append(assessor.run(timeline))
    return results


def test_a_storm_after_a_calm_reference_shows_the_load_in_the_calm_periods_that_follow():
    results = quarterly(accidents([("2025-02-18", 2000, "ABCDEF")], level=0.75))
    assert [result.verdict for result in results] == ["OK"] * 3
    assert results[-1].pooled.event_load == pytest.approx(0.25, abs=0.02)


def calm_in_one_region(storm):
    """Region F has only 40% of its claims on ordinary days."""
    claims, rng = accidents(), np.random.default_rng(2)
    is_lost = (claims.policy_id % 6 == 5) & (rng.random(len(claims)) < 0.6)
    storms = accidents([("2025-02-18", storm, "F")], level=0)
    return pd.concat([claims[~is_lost], storms.assign(claim_id=storms.claim_id + len(claims))], ignore_index=True)


def test_a_region_that_is_priced_for_its_storms_gets_no_refit_and_no_discount_after_a_calm_reference():
    results = quarterly(calm_in_one_region(storm=900))
    assert [(result.verdict, result.changes) for result in results] == [("OK", [])] * 3


def test_a_small_storm_does_not_account_for_a_region_that_is_overpriced():
    result = quarterly(calm_in_one_region(storm=60))[-1]
    assert result.verdict == "REFIT"
    assert [(change.where, change.factor < 0.5) for change in result.changes] == [({"region": ["F"]}, True)]


@pytest.mark.parametrize(
    ("storm", "level", "factor"),
    [
        (2000, np.where(DAYS >= "2025-04", 0.6, 0.75), 0.8),
        (2000, np.where(DAYS >= "2025-04", 0.8, 1), 0.8),
        (150, 0.75, 0.77),
    ],
)
def test_a_later_storm_hides_no_real_fall_and_no_shortfall_far_beyond_its_cost(storm, level, factor):
    result = quarterly(accidents([("2025-02-18", storm, "ABCDEF")], level=level))[-1]
    assert (result.verdict, result.recalibration.factor) == ("RECALIBRATE", pytest.approx(factor, abs=0.04))


def test_a_period_that_is_all_event_gets_no_verdict():
    lockdown = {"from": "2025-06-15", "to": "2025-10-15", "reason": "<b>Lockdown</b>"}
    result = judged(accidents(level=np.where(DAYS >= "2025-06-15", 0.6, 1)), events=[lockdown])
    assert (result.verdict, [each.cause for each in result.blockers]) == ("NO_VERDICT", ["event"])
    assert "&lt;b&gt;Lockdown" in render_html(result)


def test_the_cost_of_a_few_claimants_is_not_given_away():
    claims = accidents()
    claims = claims[claims.accident_date != "2025-08-18"]
    fire = claims[:1].assign(claim_id=-1, accident_date=pd.Timestamp("2025-08-18"), amount=23456.78)
    events = [{"from": "2025-08-18", "to": "2025-08-18", "reason": "Fire"}]
    claims = pd.concat([claims, fire.assign(report_date=fire.accident_date)])
    result = judged(claims, TERMS.assign(predicted=1000.0), family="gamma", events=events)
    assert result.windows["monitor"].events is None
    assert "23456" not in json.dumps(result.to_dict())
    assert "fewer than 5 claimants" in result.windows["monitor"].notes[0]


def test_only_the_version_in_force_is_counted_in_an_event():
    terms = TERMS.assign(model=np.where(TERMS.policy_id % 12 < 6, "1", "2"))
    claims = accidents([("2025-08-18", 600, "F")])
    window = opened(claims, terms, columns={"version": "model"}, version="2")[1].monitor
    own = in_quarter(claims).query("policy_id % 12 >= 6")
    assert window.info.events.left_out[0].actual == (own.accident_date == "2025-08-18").sum()
    assert window.outcomes().actual.sum() == (own.accident_date != "2025-08-18").sum()


def scored(period, flooded, seed):
    """A row for each policy and day of a sample. Region F claims 30 times as often on the `flooded` days."""
    rng = np.random.default_rng(seed)
    rows = TERMS.sample(30_000, replace=True, random_state=rng).assign(policy_id=np.arange(30_000), exposure=0.1)
    rows["day"] = rng.choice(pd.date_range(period.start, period.end, inclusive="left"), len(rows))
    multiple = np.where(rows.day.isin(pd.to_datetime(flooded)) & (rows.region == "F"), 30, 1)
    return rows.assign(claims=rng.poisson(multiple * rows.predicted * rows.exposure))


def assessed(change=lambda rows: rows, **settings):
    reference, monitor = scored(Period.parse("2024Q3"), [], 1), scored(SPANS[1], ["2025-08-18", "2025-08-19"], 2)
    columns = {"actual": "claims", "predicted": "predicted", "exposure": "exposure", "features": ["region"]}
    return monitor, assess(change(reference), change(monitor), **columns, resamples=0, **settings)


def by_month(rows):
    return rows.assign(day=rows.day.dt.to_period("M").dt.start_time)


def test_a_storm_is_found_in_scored_rows():
    monitor, result = assessed(date="day")
    assert result.verdict == "OK"
    assert result.ae.actual == monitor.claims[~monitor.day.between("2025-08-18", "2025-08-19")].sum()


def test_a_storm_is_found_where_only_the_rows_with_a_claim_have_their_day():
    monitor, result = assessed(
        lambda rows: rows.assign(day=rows.day.where(rows.claims > 0, by_month(rows).day)), date="day"
    )
    assert result.ae.actual == monitor.claims[~monitor.day.between("2025-08-18", "2025-08-19")].sum()
    assert result.ae.ratio == pytest.approx(1, abs=0.04)


def test_a_declared_event_takes_the_whole_of_a_date_that_names_a_month_or_of_an_undated_period():
    events = [FLOODS | {"from": "2025-08-18", "to": "2025-08-19"}]
    monitor, result = assessed(by_month, date="day", events=events)
    assert result.ae.actual == monitor.claims[(monitor.region != "F") | (monitor.day.dt.month != 8)].sum()
    monitor, result = assessed(periods=("2024Q3", "2025Q3"), events=events)
    assert (result.verdict, result.ae.actual) == ("OK", monitor.claims[monitor.region != "F"].sum())


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (FLOODS, "needs dates"),
        (FLOODS | {"to": "2025-07-31"}, "from must not be after to"),
        (FLOODS | {"where": {"county": ["Kent"]}}, "'county'"),
    ],
)
def test_unusable_events_are_refused(event, message):
    with pytest.raises(InputError, match=message):
        assessed(events=[event])


def test_a_bad_month_is_no_storm_where_most_rows_are_dated_by_its_first_day():
    def dated_by_cover(rows):
        rows = rows.assign(
            claims=np.random.default_rng(0).poisson(rows.predicted * np.where(rows.day.dt.month == 8, 0.4, 0.1))
        )
        return rows.assign(day=rows.day.where(rows.policy_id % 10 < 6, by_month(rows).day))

    assert assessed(dated_by_cover, date="day")[1].windows["monitor"].events is None
