"""Each step of the rule, on books whose outcomes are their exact means, so that no case rests on a lucky draw."""

import numpy as np
import pandas as pd
import pytest

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.memory import EarlierVerdict, Memory, PastPeriod
from drift_tasks.periods import Period
from drift_tasks.sources.frames import frame_windows
from drift_tasks.sources.window import Windows
from tests.support.frames import COLUMNS, power_of

START = Period.parse("2020Q4")


def exact(claims=20_000, power=1.0, level=1.0, region=1.0):
    grid = pd.MultiIndex.from_product([np.geomspace(0.05, 0.2, 100), list("ABCDEFGHIJ"), range(10)])
    book = grid.to_frame(index=False, name=["predicted", "region", "copy"])
    book["exposure"] = claims / book.predicted.sum()
    rate = power_of(power)(book) * np.where(book.region == "C", region, 1) / (0.9 + region / 10)
    return book.assign(claims=book.exposure * rate * level)


def decide(reference, monitor, memory=None, *, quarter=1, anchor=None, rolling=False, **settings):
    settings = {"features": {"region": "categorical"}, **settings}
    spec = ModelSpec(family="poisson", columns=COLUMNS, predicted_is="rate", resamples=0, **settings)
    periods = START.shifted(quarter - 1 if rolling else 0), START.shifted(quarter)
    windows = frame_windows(reference, monitor, spec, periods=periods)
    if anchor is not None:
        first = frame_windows(anchor, monitor, spec, periods=(START, periods[1])).reference
        windows = Windows(windows.reference, windows.monitor, first)
    return Assessor(spec, windows, RunInfo(rolling_reference=rolling)).run(memory)


def series(books, accepted=None, **settings):
    results = []
    for quarter, book in enumerate(books[1:], start=1):
        past = [PastPeriod(period=str(START), figures=run.reference_figures) for run in results[:1]]
        past += [PastPeriod(period=run.figures.period, verdict=run.verdict, figures=run.figures) for run in results]
        reference = books[quarter - 1 if settings.get("rolling") else 0]
        results.append(decide(reference, book, Memory(past=past, accepted=accepted), quarter=quarter, **settings))
    return results


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "step"),
    [
        ({}, {}, "OK", None),
        ({}, {"power": 0.7}, "REFIT", "1"),
        ({}, {"power": 1.3}, "REFIT", "2a"),
        ({}, {"region": 1.3}, "REFIT", "2b"),
        ({}, {"region": 0.7}, "REFIT", "2b"),
        ({"power": 0.1}, {"power": 0.1}, "REFIT", "2c"),
        ({}, {"level": 1.06}, "RECALIBRATE", "3"),
        ({"level": 0.9}, {"level": 0.9}, "RECALIBRATE", "3"),
        ({}, {"power": 0.7, "level": 1.2}, "REFIT", "1"),
        ({"region": 1.4}, {"region": 1.15}, "OK", None),
        ({"power": 0.6}, {"power": 0.85}, "OK", None),
    ],
)
def test_the_step_that_fires(before, after, verdict, step):
    result = decide(exact(**before), exact(**after))
    assert (result.verdict, result.step, result.escalate) == (verdict, step, verdict == "REFIT")
    assert [question.step for question in result.questions] == ["0", "1", "2a", "2b", "2c", "3"]


@pytest.mark.parametrize(
    ("claims", "change", "kind", "significant"),
    [
        (20_000, {"level": 1.03}, "level", True),
        (400, {"level": 1.08}, "level", False),
        (2_000_000, {"power": 0.97}, "gini_drop", True),
        (1500, {"power": 0.85}, "gini_drop", False),
        (500_000, {"region": 1.07}, "segment", True),
    ],
)
def test_evidence_that_is_only_significant_or_only_material_is_watched(claims, change, kind, significant):
    result = decide(exact(claims), exact(claims, **change))
    watched = next(finding for finding in result.watch if finding.kind == kind)
    assert (result.verdict, watched.significant, watched.material) == ("OK", significant, not significant)


def test_misfit_that_the_reference_had_too_is_a_standing_weakness():
    old = exact(power=0.7, region=1.3)
    result = decide(old, old)
    assert (result.verdict, result.textbook_verdict, kinds(result.standing)) == (
        "OK",
        "REFIT",
        ["local_misfit", "segment"],
    )


@pytest.mark.parametrize(
    ("before", "after", "cause", "window", "escalate"),
    [
        ({}, {"claims": 99}, "thin", "monitor", False),
        ({"claims": 99}, {}, "thin", "reference", False),
        ({}, {"level": 0.45}, "implausible", "monitor", False),
        ({}, {"level": 2.2}, "implausible", "monitor", True),
        ({"level": 4}, {"level": 4}, "implausible", "monitor", False),
        ({"level": 0.3}, {}, "implausible", "reference", False),
    ],
)
def test_unfit_data_get_no_verdict(before, after, cause, window, escalate):
    result = decide(exact(**before), exact(**after))
    assert (result.verdict, result.blockers[0].cause, result.blockers[0].window) == ("NO_VERDICT", cause, window)
    assert (result.escalate, result.recalibration, result.power) == (escalate, None, None)
    assert result.features["region"].band == "stable"


def test_thresholds_are_configurable():
    assert decide(exact(), exact(level=1.03), thresholds={"level_error": 0.02}).verdict == "RECALIBRATE"
    assert decide(exact(), exact(region=1.3), thresholds={"segment_error": 0.5}).verdict == "OK"


def test_kinds_of_drift_and_triggers_leave_the_verdict_alone():
    moved = exact().query("region > 'E'")
    important = {"region": {"type": "categorical", "important": True}}
    result = decide(exact(), moved, features=important, trained_until="2016-12-31")
    assert (result.verdict, dict(result.drift_kinds)) == ("OK", {"covariate": True, "label": False, "concept": False})
    assert dict(result.triggers) == {
        "age_months": 50,
        "too_old": True,
        "shifted_important_features": ["region"],
        "degraded": False,
    }
    assert dict(decide(exact(), exact(level=1.1)).drift_kinds) == {"covariate": False, "label": True, "concept": True}


def test_a_rolling_reference_does_not_clear_a_broken_model():
    broken = exact(region=1.3)
    assert decide(broken, broken, quarter=3, rolling=True).verdict == "OK"
    anchored = decide(broken, broken, quarter=3, rolling=True, anchor=exact())
    assert (anchored.verdict, anchored.reasons[0].against, anchored.brief[0].cell.label) == ("REFIT", "anchor", "C")
    memory = Memory(open_actions=[EarlierVerdict(period="2021Q1", version="1", verdict="REFIT")])
    assert decide(exact(), exact(), memory, quarter=3, rolling=True).step == "open_refit"
    assert decide(exact(), exact(), memory, quarter=3, rolling=True, version="2").verdict == "OK"


def test_a_slide_too_slow_for_two_windows_is_caught_by_the_trend():
    results = series([exact(3500, power=1 - 0.03 * quarter) for quarter in range(10)], rolling=True)
    assert [result.trend.alarm for result in results[:4]] == [None, None, False, False]
    assert results[-1].trend.alarm
    assert "gini_trend" in kinds(results[-1].reasons)


def test_a_level_creep_is_global_and_dated():
    last = series([exact(level=1 + 0.02 * max(quarter - 5, 0)) for quarter in range(11)])[-1]
    alarms = [(creep.scope, creep.finding.since) for creep in last.trend.creeps if creep.finding.escalates]
    assert (last.verdict, alarms) == ("RECALIBRATE", [("global", str(START.shifted(6)))])


def test_a_level_that_creeps_back_to_balance_is_no_alarm():
    assert series([exact(level=1.16 - 0.02 * quarter) for quarter in range(9)])[-1].trend.alarm is False


def test_an_overridden_refit_starts_the_local_trend_afresh():
    books = [exact(power=1 - 0.04 * min(quarter, 5)) for quarter in range(10)]
    assert series(books)[-1].trend.alarm
    assert series(books, accepted=str(START.shifted(5)))[-1].trend.alarm is False


def test_a_season_is_watched_from_its_second_year_but_a_worse_one_is_not():
    seasons = [exact(level=level) for level in (1, 1.08, 1, 0.92)]
    results = series(seasons * 2)
    assert [result.verdict for result in results] == ["RECALIBRATE", "OK", "RECALIBRATE", *["OK"] * 4]
    assert (results[4].watch[0].kind, results[4].watch[0].since) == ("season", "2021Q1")
    assert series([*seasons, exact(), exact(level=1.16)])[-1].verdict == "RECALIBRATE"


def test_a_steady_offset_is_not_a_season():
    assert series([exact(level=1.08)] * 7)[-1].verdict == "RECALIBRATE"
    assert kinds(series([exact(level=level) for level in (1.045, 1.04, 1.04, 1.04, 1.055)])[-1].reasons) == ["level"]


def test_configured_seasonal_factors_go_on_the_expected_side():
    result = decide(exact(), exact(level=1.08), seasonal_factors=[1.08, 1, 0.92, 1])
    assert (result.verdict, result.ae.ratio) == ("OK", pytest.approx(1, abs=0.002))


def test_repeated_recalibrations_in_one_direction_are_called_out():
    applied = [{"period": f"2020Q{quarter}", "factor": factor} for quarter, factor in ((1, 0.9), (2, 1.1), (3, 1.1))]
    called_out = decide(exact(), exact(), recalibrations=applied).watch[0]
    assert (called_out.kind, called_out.since, called_out.size) == (
        "repeated_recalibration",
        "2020Q2",
        pytest.approx(0.21),
    )
    assert not decide(exact(), exact(), recalibrations=applied[:2]).watch
