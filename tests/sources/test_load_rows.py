"""Holes, repeats and changed scores in scored rows, and the real events that must not pass for them."""

import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from drift_tasks import InputError, assess, render_html
from drift_tasks.config.spec import ModelSpec
from drift_tasks.periods import Period
from drift_tasks.reporting.wording import blockers, page_one
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.frames import frame_windows
from drift_tasks.sources.stored import open_windows
from tests.sources.books import COLUMNS, scored_model

PERIODS = Period.parse("2024Q3"), Period.parse("2025Q3")
FEATURES = {"age": "numeric", "region": "numeric", "channel": "categorical"}


def rows(period, count=20_000, unmonitored=0.0):
    rng = np.random.default_rng(period.number)
    frame = pd.DataFrame(
        {
            "policy_id": np.arange(count),
            "day": rng.choice(pd.date_range(period.start, period.end, inclusive="left"), count),
            "age": rng.integers(18, 80, count),
            "region": rng.integers(1, 7, count),
            "channel": rng.choice(["web", "broker", "phone"], count, p=[0.6, 0.3, 0.1]),
            "exposure": rng.uniform(0.1, 1, count).round(2),
        }
    )
    frame["tariff"] = 0.25 * np.exp(-0.02 * (frame.age - 45) + 0.05 * frame.region)
    frame["predicted"] = frame.tariff * rng.lognormal(-(unmonitored**2) / 2, unmonitored, count)
    return frame.assign(claims=rng.poisson(frame.exposure * frame.predicted))


def same(frame):
    return frame


def faults(monitor=same, both=same, *, columns=("policy_id", "date"), unmonitored=0.0, **settings):
    named = COLUMNS | {key: {"date": "day"}.get(key, key) for key in columns}
    spec = ModelSpec.model_validate({"family": "poisson", "columns": named, "features": FEATURES, **settings})
    before, after = (both(rows(period, unmonitored=unmonitored)) for period in PERIODS)
    windows = frame_windows(before, monitor(after), spec, periods=PERIODS)
    return windows.reference.info.faults + windows.monitor.info.faults


def dated_by(unit):
    return lambda f: f.assign(day=f.day.dt.to_period(unit).dt.start_time)


def unjoined(chosen):
    return lambda f: f.assign(claims=f.claims.mask(chosen(f), 0))


def redrawn(frame):
    return frame.assign(claims=np.random.default_rng(1).poisson(frame.exposure * frame.predicted))


def monthly_rows(frame):
    return redrawn(frame.loc[frame.index.repeat(3)].assign(exposure=1 / 12))


def coarse(frame):
    return redrawn(frame.assign(exposure=1.0, age=frame.age // 20 * 20, predicted=0.1 + frame.age // 20 / 50))


def lapses(frame):
    chance = frame.predicted / (1 + frame.predicted)
    return frame.assign(exposure=1, predicted=chance, claims=np.random.default_rng(1).binomial(1, chance))


def retention(frame):
    return lapses(frame).assign(predicted=lambda f: 1 - f.predicted, claims=lambda f: 1 - f.claims)


def costs(frame):
    sizes = np.random.default_rng(1).gamma(2, 500, len(frame)).round()
    return frame.assign(claims=frame.claims * sizes, predicted=1000 * frame.predicted)


def severities(frame):
    return costs(frame[frame.claims == 1]).assign(exposure=1, predicted=1000)


@pytest.mark.parametrize(
    "both",
    [
        same,
        dated_by("M"),
        dated_by("Q"),
        dated_by("W-MON"),
        lambda f: f[f.day.dt.day_of_week < 5],
        lambda f: f.assign(day=f.day.mask(f.index % 10 > 0, f.day.min())),
        lambda f: f.assign(day=f.day.mask(f.index < 20, pd.NaT)),
        monthly_rows,
        coarse,
    ],
)
@pytest.mark.parametrize("columns", [(), ("policy_id", "date")])
def test_the_ways_in_which_whole_rows_come(both, columns):
    assert faults(both=lambda f: both(f).pipe(lambda g: g[~(g.day < f.day.min())]), columns=columns) == []


@pytest.mark.parametrize("written", ["%Y-%m", "%Y%m"])
def test_a_month_will_do_for_a_date(written):
    (fault,) = faults(lambda f: f[f.day.str[-2:] != "08"], lambda f: f.assign(day=f.day.dt.strftime(written)))
    assert (fault.first, fault.last) == (date(2025, 8, 1), date(2025, 8, 31))


@pytest.mark.parametrize("both", [same, dated_by("M")])
def test_the_last_months_claims_are_not_joined(both):
    (fault,) = faults(unjoined(lambda f: f.day >= "2025-09-01"), both)
    assert (fault.kind, fault.first, fault.last) == ("outcomes_missing", date(2025, 9, 1), date(2025, 9, 30))
    assert fault.size == pytest.approx(30 / 92, abs=0.02)


def test_a_join_that_fails_in_both_windows_is_no_season():
    assert len(faults(both=unjoined(lambda f: f.day.dt.month == 9))) == 2


@pytest.mark.parametrize(
    ("both", "last", "share"),
    [(same, "08-15", 46 / 92), (dated_by("M"), "08-31", 30 / 92), (dated_by("M"), "07-31", 61 / 92)],
)
def test_part_of_the_period_is_loaded(both, last, share):
    (fault,) = faults(lambda f: f[f.day <= f"2025-{last}"], both)
    assert (fault.kind, fault.last, fault.size) == ("rows_missing", date(2025, 9, 30), pytest.approx(share, abs=0.02))


def test_only_the_earliest_window_may_start_late():
    (fault,) = faults(both=lambda f: f[f.day.dt.month > 7])
    assert (fault.kind, fault.first) == ("rows_missing", date(2025, 7, 1))


@pytest.mark.parametrize(
    ("family", "both", "nothing"),
    [("poisson", same, 0), ("tweedie", costs, 0), ("bernoulli", lapses, 0), ("bernoulli", retention, 1)],
)
@pytest.mark.parametrize(("feature", "value"), [("channel", "phone"), ("region", 3)])
def test_a_lost_feed_needs_no_dates(family, both, nothing, feature, value):
    def lost(frame):
        return frame.assign(claims=frame.claims.mask(frame[feature] == value, nothing))

    assert faults(both=both, family=family) == []
    (fault,) = faults(lost, both, family=family, columns=())
    assert (fault.kind, fault.feature, fault.segment) == ("outcomes_missing", feature, str(value))


def test_unlabelled_rows_are_no_hole():
    assert faults(lambda f: f.assign(claims=f.claims.mask(f.day >= "2025-09-01")), missing_actual="unlabelled") == []


JOINS = {
    "every row twice": lambda f: f.loc[f.index.repeat(2)],
    "a row for each claim": lambda f: f.loc[f.index.repeat(np.maximum(f.claims, 1))],
    "a tenth of the rows with claims": lambda f: pd.concat([f, f[f.claims > 0][::10]]),
    "one channel twice": lambda f: pd.concat([f, f[f.channel == "phone"]]),
    "rows without claims": lambda f: pd.concat([f, f[f.claims == 0][::8]]),
}


@pytest.mark.parametrize(
    ("join", "columns"), [(join, ("policy_id",)) for join in JOINS] + [(join, ()) for join in list(JOINS)[:4]]
)
def test_a_join_that_multiplies_rows(join, columns):
    assert [fault.kind for fault in faults(JOINS[join], columns=columns, unmonitored=0.1)] == ["rows_repeated"]


@pytest.mark.parametrize("times", [2, 3])
def test_identical_risks_in_pairs_or_threes(times):
    (fault,) = faults(lambda f: f.loc[f.index.repeat(times)], coarse, columns=())
    assert (fault.kind, fault.size) == ("rows_repeated", pytest.approx(1 - 1 / times, abs=0.001))


def test_a_policys_claims_joined_to_each_of_its_months():
    def joined(frame):
        return frame.assign(
            claims=frame.groupby("policy_id").claims.transform("sum"),
            exposure=np.resize([0.08, 0.085, 0.09], len(frame)),
        )

    assert [fault.kind for fault in faults(joined, monthly_rows)] == ["rows_repeated"]


@pytest.mark.parametrize(("family", "both"), [("gamma", severities), ("tweedie", costs), ("bernoulli", lapses)])
def test_repeats_in_the_other_families(family, both):
    assert faults(both=both, family=family) == []
    repeated = faults(lambda f: pd.concat([f, f[::8]]), both, family=family)
    assert [fault.kind for fault in repeated] == ["rows_repeated"]


def scored_by(change):
    return lambda f: f.assign(predicted=change(f))


@pytest.mark.parametrize(
    ("change", "kind", "size"),
    [
        (lambda f: f.tariff, "spread_changed", 0.02 * 9 / np.sqrt(12)),  # what is left within bands of nine years
        (lambda f: f.predicted * np.exp(0.02 * (f.age - 45)), "relativities_changed", 0.02 * 62 / np.sqrt(12)),
        (lambda f: f.predicted.mask(f.index % 3 == 0, 0.3), "flat_predictions", 1 / 3),
    ],
)
def test_scores_that_changed_while_the_book_did_not(change, kind, size):
    (fault,) = faults(scored_by(change), unmonitored=0.4)
    assert (fault.kind, fault.size) == (kind, pytest.approx(size, abs=0.04))
    assert [fault] == faults(lambda f: scored_by(change)(f).sample(frac=1, random_state=0), unmonitored=0.4)


@pytest.mark.parametrize("unmonitored", [0, 0.4])
@pytest.mark.parametrize(
    "change",
    [
        scored_by(lambda f: 1.3 * f.predicted),
        scored_by(lambda f: f.predicted * np.where(f.index % 2, 1.5, 1)),
        scored_by(lambda f: f.predicted * np.where(f.channel == "web", 0.7, 1)),
        scored_by(lambda f: f.predicted.round(2)),
        lambda f: f[f.age < 30],
        lambda f: f[(f.channel == "phone") | (f.index % 10 == 0)],
        lambda f: f[f.predicted < f.predicted.quantile(0.6)],
    ],
    ids=["recalibrated", "earning through", "sooner by web", "rounded", "young", "by phone", "worst risks declined"],
)
def test_a_change_of_mix_or_of_level_is_no_change_of_scores(change, unmonitored):
    assert faults(change, unmonitored=unmonitored) == []


def test_a_declared_gap_gets_its_verdict_and_its_reason_is_on_the_record():
    reference, monitor = rows(PERIODS[0]), unjoined(lambda f: f.day >= "2025-09-10")(rows(PERIODS[1]))
    settings = COLUMNS | {"date": "day", "periods": PERIODS, "resamples": 0}
    stopped = assess(reference, monitor, **settings)
    assert (stopped.verdict, stopped.blockers[0].cause, stopped.recalibration) == ("NO_VERDICT", "hole", None)
    result = assess(reference, monitor, **settings, known_gaps=[{"period": "2025Q3", "reason": "Roads were closed."}])
    assert result.verdict == "RECALIBRATE"
    assert result.to_dict()["windows"]["monitor"]["known_gaps"][0]["reason"] == "Roads were closed."
    assert "from 10 September 2025" in (note := blockers.declared_real(result)[0]) and "“Roads were closed.”" in note


def extracted(folder, frames, day_format):
    table = pd.concat(frames).assign(day=lambda f: f.day.dt.strftime(day_format))
    with closing(sqlite3.connect(folder / "book.db")) as database:
        table.to_sql("scored", database)
    sql = "select * from scored where day >= :period_start and day < :period_end"
    model = scored_model(folder, "sqlite:///book.db", sql, columns=COLUMNS | {"date": "day"}, features=FEATURES)
    spans = {"reference": Period.parse("2023Q4"), "monitor": Period.parse("2024Q4")}
    extract_windows(model, spans, date(2025, 3, 1), UPath(folder / "extracts"))
    return open_windows(UPath(folder / "extracts"))


def test_compact_dates_compared_as_text_are_refused(tmp_path):
    frames = [rows(period, 300) for period in Period.parse("2023Q1").through(Period.parse("2024Q4"))]
    with pytest.raises(
        InputError, match=r"outside 2023Q4 in 900 rows of 1,200.*January 2023 to September 2023.*as text"
    ):
        extracted(tmp_path, frames, "%Y%m%d")


def test_faults_are_stored_with_the_extract(tmp_path):
    before, after = (rows(Period.parse(name), 4000, unmonitored=0.5) for name in ("2023Q4", "2024Q4"))
    windows = extracted(tmp_path, [before[before.day < "2023-11-15"], after.assign(predicted=after.tariff)], "%Y-%m-%d")
    kinds = [[fault.kind for fault in window.info.faults] for window in (windows.reference, windows.monitor)]
    assert kinds == [["rows_missing"], ["spread_changed"]]


def keeping(share, month):
    def thinned(frame):
        kept = np.random.default_rng(2).binomial((frame.claims > 0).astype(int), share)
        return frame.assign(claims=frame.claims.mask(frame.day.dt.month == month, frame.claims * kept))

    return thinned


@pytest.mark.parametrize(("both", "family"), [(same, "poisson"), (dated_by("M"), "poisson"), (costs, "tweedie")])
@pytest.mark.parametrize(("share", "month", "days"), [(0.3, 9, 30), (0.5, 9, 30), (0.3, 8, 31)])
def test_a_month_with_most_of_its_claims_not_loaded_is_named(both, family, share, month, days):
    (fault,) = faults(keeping(share, month), both, family=family)
    assert (fault.kind, fault.first, fault.last) == ("outcomes_thinned", date(2025, month, 1), date(2025, month, days))
    assert fault.size == pytest.approx((1 - share) * days / 92, abs=0.03)


def test_a_milder_fall_a_season_and_a_bad_spell_are_no_thin_months():
    assert faults(keeping(0.75, 9)) == []
    assert faults(both=keeping(0.3, 9)) == []
    assert (
        faults(
            lambda f: redrawn(f.assign(predicted=f.predicted * np.where(f.day.dt.month < 9, 2, 1))).assign(
                predicted=f.predicted
            )
        )
        == []
    )


def test_page_one_names_a_thin_month_or_says_that_none_could_be_seen():
    frames = rows(PERIODS[0], 8000), keeping(0.3, 9)(rows(PERIODS[1], 8000))
    dated, undated = (assess(*frames, **COLUMNS, date=column, resamples=0) for column in ("day", None))
    assert dated.verdict == "NO_VERDICT"
    assert "September" in render_html(dated)
    assert "could not be checked" not in render_html(dated)
    assert "could not be checked for holes" in page_one.notes(undated)["Data"][0]


@pytest.mark.parametrize(("both", "family"), [(same, "poisson"), (costs, "tweedie")])
def test_more_than_a_few_claims_on_rows_with_no_exposure_stop_the_run(both, family):
    def unexposed(every):
        return lambda f: f.assign(exposure=f.exposure.mask(f.index % every == 0, 0))

    assert faults(unexposed(100), both, family=family) == []
    (fault,) = faults(unexposed(10), both, family=family)
    assert (fault.kind, fault.size) == ("exposure_missing", pytest.approx(0.1, abs=0.02))


def one_month(change=same, before=same, *, day=same, family="poisson", columns=("date",)):
    months = Period.parse("2024-09"), Period.parse("2025-09")
    named = COLUMNS | dict.fromkeys(columns, "day")
    spec = ModelSpec.model_validate({"family": family, "columns": named, "features": FEATURES})
    shaped = costs if family == "tweedie" else same
    frames = (shaped(day(edit(rows(month, 4000)))) for edit, month in zip((before, change), months, strict=True))
    windows = frame_windows(*frames, spec, periods=months)
    return windows.reference.info.faults + windows.monitor.info.faults


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
@pytest.mark.parametrize(
    ("shape", "kind"),
    [({}, "outcomes_missing"), ({"day": dated_by("M")}, "outcomes_thinned"), ({"columns": ()}, "outcomes_thinned")],
)
def test_a_monthly_window_that_lacks_its_second_half_is_stopped(shape, kind, family):
    assert one_month(family=family, **shape) == []
    (fault,) = one_month(unjoined(lambda f: f.day.dt.day > 15), family=family, **shape)
    assert (fault.kind, fault.last, fault.size) == (kind, date(2025, 9, 30), pytest.approx(0.5, abs=0.06))


def test_a_low_month_is_whole_if_the_reference_or_the_model_expects_that():
    assert one_month(keeping(0.75, 9)) == []
    assert one_month(keeping(0.5, 9), keeping(0.5, 9)) == []
    assert one_month(before=scored_by(lambda f: f.predicted / 2)) == []  # since then the model was recalibrated
