"""Step 3 over a model's history, on totals that are their exact means. Each is judged by the prices that result."""

from datetime import date

import numpy as np
import pytest

from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.level import judge_level
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Recorded, Timeline, WindowTotals
from drift_tasks.periods import Period, Span
from drift_tasks.simulation.level_paths import FIRST, LevelTeam, price_errors
from drift_tasks.sources.model_history.factors import Timing, multiple_in_force
from drift_tasks.stats.level import LevelTotals

FLAT, WINTER = np.ones(4), np.array([1.2, 1, 0.8, 1])
MONTHLY_WINTER = 1 + 0.2 * np.cos(np.arange(12) * np.pi / 6)
MOTORCYCLES, BURST_PIPES = np.array([0.5, 1.2, 1.5, 0.8]), np.array([1.6, 0.8, 0.8, 0.8])
HOLIDAYS = np.where(np.arange(12) == 7, 0.7, 1 + 0.3 / 11)
OK = "OK"


def reviews(reference, later, first="2020Q1", claims=20_000, **team):
    return list(LevelTeam(claims, **team).reviews(list(reference), list(later), Period.parse(first)))


def calls(*levels, **options):
    """For each later period OK, or the level that it asks for."""
    return [each.level.factor if each.call else OK for each in reviews(*levels, **options)]


HEALTHY = {
    "a winter peak": (WINTER, [*WINTER, *WINTER], {}),
    "a small book": (WINTER, WINTER, {"claims": 700}),
    "a huge book that is 3% off": (WINTER * 1.03, WINTER * 1.03, {"claims": 1_000_000}),
    "a monthly model": (MONTHLY_WINTER, MONTHLY_WINTER, {"first": "2020-01", "claims": 5000}),
    "a missing quarter": (WINTER, [1.2, None, 0.8, 1, 1.2, 1, 0.8], {}),
    "four periods with two winters": (WINTER, [1.2, 1, None, 1, 1.2], {}),
    "motorcycles": (MOTORCYCLES, [*MOTORCYCLES, *MOTORCYCLES], {"claims": 1000}),
    "burst pipes": (BURST_PIPES, [*BURST_PIPES, *BURST_PIPES], {"claims": 1000}),
    "a month of holidays": (HOLIDAYS, HOLIDAYS, {"first": "2020-01", "claims": 2000}),
    "seasons that vanish": (WINTER, [*FLAT, *FLAT], {}),
    "a storm in the reference": ([1.4, 1, 1, 1], [*FLAT, 1], {}),
    "a trend in the reference that has gone": ([0.91, 0.97, 1.03, 1.09], FLAT, {}),
}


@pytest.mark.parametrize(("reference", "later", "options"), HEALTHY.values(), ids=HEALTHY)
def test_a_sound_level_is_left_alone(reference, later, options):
    assert set(calls(reference, later, **options)) == {OK}


# One year cannot show how calm a book with seasons is, so its first shift waits for a second period.
SHIFTED = {
    "no seasons": (FLAT, FLAT * 1.12, {}, [1.12] * 4),
    "a quarter's reference": ([1], FLAT * 1.12, {}, [1.12] * 4),
    "a rise that lasts through the seasons": (WINTER, [*WINTER * 1.15] * 2, {}, [OK, *[1.15] * 7]),
    "a fall that the high season hides at first": (WINTER, [*WINTER * 0.85] * 2, {}, [OK, *[0.85] * 7]),
    "a fall from the low season on": (WINTER, WINTER * [1, 1, 0.85, 0.85], {}, [OK, OK, OK, 0.85]),
    "a rise after two years of seasons": ([*WINTER, *WINTER], WINTER * 1.15, {}, [1.15] * 4),
    "a rise after a storm in the reference": ([1.4, 1, 1, 1], [1, 1.15, 1.15], {}, [OK, 1.15, 1.15]),
    "a monthly rise": (MONTHLY_WINTER, MONTHLY_WINTER * 1.12, {"first": "2020-01"}, [OK, *[1.12] * 11]),
    "a dear year that ends": (WINTER, [*WINTER * 1.2, *WINTER], {}, [OK, *[1.2] * 3, *[OK] * 4]),
    "a trend in the reference that goes on": ([0.94, 0.98, 1.02, 1.06], [1.1, 1.14, 1.18], {}, [1.1, 1.14, 1.18]),
    "a trend in the reference that levels off": ([0.91, 0.97, 1.03, 1.09], FLAT * 1.09, {}, [OK, *[1.09] * 3]),
    "a yearly model": ([1], [1.02, 0.98, 1.1], {"first": "2020"}, [OK, OK, 1.1]),
}


@pytest.mark.parametrize(("reference", "later", "options", "expected"), SHIFTED.values(), ids=SHIFTED)
def test_the_factor_is_the_shift_without_the_season(reference, later, options, expected):
    made = reviews(reference, later, **options)
    assert [each.level.factor if each.call else OK for each in made] == pytest.approx(expected, abs=0.02)
    assert not any(each.call.is_sudden for each in made if each.call)


@pytest.mark.parametrize(
    ("reference", "later", "at", "factor"),
    [
        (FLAT, [1, 0.65, 1, 1], 1, 0.65),
        (FLAT, [1, 1, 1, 1.5, 1, 1, 1], 3, 1.5),
        ([1], [1.4, *[1] * 7], 0, 1.4),
        (WINTER, [1.2, 1, 1.2, 1, *WINTER], 2, 1.5),
    ],
)
def test_a_very_large_move_of_one_period_goes_to_the_committee_and_leaves_no_trace(reference, later, at, factor):
    made = reviews(reference, later)
    assert [position for position, each in enumerate(made) if each.call] == [at]
    assert made[at].call.is_sudden
    assert made[at].level.new_business.factor.value == pytest.approx(factor, abs=0.02)


def test_a_very_large_move_that_lasts_is_a_plain_order_in_its_second_period():
    assert [each.call.is_sudden for each in reviews(FLAT, [1.5] * 3)] == [True, False, False]


def test_seasons_are_learned_in_the_second_year_of_a_quarters_reference():
    assert calls([1], [*WINTER, *WINTER], first="2020Q4")[4:] == [OK] * 4
    assert calls([1], [*WINTER * 1.15] * 2, first="2020Q4")[4:] == pytest.approx([1.15] * 4, abs=0.015)


def test_only_a_book_with_seasons_is_told_that_an_error_looks_seasonal():
    def kinds(made):
        return {finding.kind for each in made for finding in each.findings}

    assert "season" in kinds(reviews(WINTER, WINTER))
    rng = np.random.default_rng(0)
    for later in ([1.07] * 8, 1.02 ** np.arange(8), [1, 1, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1]):
        assert "season" not in kinds(each for _ in range(4) for each in reviews(FLAT, later, claims=1000, rng=rng))


def test_a_call_stands_until_the_evidence_has_clearly_weakened():
    assert set(calls(FLAT, [1.045] * 5)) == {OK}
    assert OK not in calls(FLAT, [1.06, 1.045, 1.045, 1.045, 1.045])
    assert calls(FLAT, [1.06, 1.06, 1, 1])[-1] == OK


@pytest.mark.parametrize("rate", [0.1, -0.06])
@pytest.mark.parametrize("first", ["2020Q1", "2020-01"])
def test_a_steady_trend_is_named_and_projected_over_the_cover(rate, first):
    per_year = Period.parse(first).per_year
    levels = (1 + rate) ** ((np.arange(3 * per_year) + 0.5) / per_year - 0.5)
    needed = reviews(levels[:per_year], levels[per_year:], first, claims=40_000 / per_year)[-1].level.new_business
    assert needed.written_from == date(2023, 2, 15)
    assert needed.trend.low < needed.trend.value == pytest.approx(rate, abs=0.003)
    # The cover's middle is in August 2023, and the level was 1 in the middle of 2020.
    assert needed.factor.value == pytest.approx((1 + rate) ** 3.125, abs=0.006)


def test_a_team_that_records_the_trend_is_not_asked_again():
    levels, team = 1.1 ** (np.arange(24) / 4 - 0.375), LevelTeam(20_000, obeys=True)
    list(team.reviews(levels[:4].tolist(), levels[4:19].tolist()))
    assert len(team.recalibrations) == 1
    assert np.abs(price_errors(levels, team.recalibrations, 6)).max() < team.limits.level_error


def test_a_recorded_trend_is_withdrawn_once_inflation_ends():
    levels, team = 1.1 ** (np.arange(24).clip(max=9) / 4 - 0.375), LevelTeam(20_000, obeys=True)
    list(team.reviews(levels[:4].tolist(), levels[4:19].tolist()))
    assert np.prod([1 + (each.trend or 0) for each in team.recalibrations]) == pytest.approx(1, abs=0.025)
    assert np.abs(price_errors(levels, team.recalibrations, 16)).max() < 0.04


def test_one_dear_quarter_is_called_in_a_calm_book_but_not_in_a_restless_one():
    assert calls(FLAT, [*FLAT, 1, 1.09])[-1] == pytest.approx(1.09, abs=0.005)
    assert calls(FLAT, [1.04, 0.95, 1.05, 0.96, 0.95, 1.09])[-1] == OK


@pytest.mark.parametrize("reference", [[1], FLAT])
@pytest.mark.parametrize("claims", [700, 7000])
def test_a_rise_across_a_gap_in_the_history_is_no_trend(reference, claims):
    made = reviews(reference, [*[None] * 5, 1.16, 1.16], claims=claims)
    assert made[-1].level.new_business.factor.value == pytest.approx(1.16, abs=0.015)
    assert not any(each.level.new_business.trend for each in made if each.call)


def test_a_step_is_no_trend():
    assert not any(each.level.new_business.trend for each in reviews(FLAT, [1.12] * 8, claims=3000) if each.call)


@pytest.mark.parametrize("claims", [170, 3000])
def test_a_change_that_the_team_foresaw_is_not_undone_while_the_data_catch_up(claims):
    foreseen = [Recalibration(written_from="2021-01-01", factor=1.1, trend=0.08)]
    later = 1.1 * 1.08 ** (np.arange(8) / 4 - 0.375)
    assert set(calls(FLAT, later, claims=claims, recalibrations=foreseen)) == {OK}


@pytest.mark.parametrize(("true_trend", "quarters", "cut"), [(0.08, 2, None), (0.08, 4, None), (0, 8, 1 / 1.08 - 1)])
def test_a_teams_own_trend_is_withdrawn_only_on_evidence(true_trend, quarters, cut):
    """A step brings a call. The claims cannot yet confirm the recorded trend, which is no reason to drop it."""
    recorded = [Recalibration(written_from="2021-01-01", factor=1, trend=0.08)]
    earned = np.array([multiple_in_force(Timing(None, FIRST.shifted(4 + at)), recorded) for at in range(quarters)])
    later = (earned if true_trend else np.ones(quarters)) * np.where(np.arange(quarters) >= quarters - 2, 1.22, 1)
    needed = reviews(FLAT, later, claims=1000 if true_trend else 20_000, recalibrations=recorded)[-1].level.new_business
    assert (needed.trend and needed.trend.value) == (cut and pytest.approx(cut, abs=0.01))


def judged(levels, applied=(), reference_span=None, **totals):
    each = [
        LevelTotals(period=FIRST.shifted(at), actual=5000 * level, expected=5000, variance=5000 * level)
        for at, level in enumerate(levels)
    ]
    each[-1] = each[-1].model_copy(update=totals)
    reference = each[:4]
    if reference_span:
        reference = [LevelTotals(period=None, actual=20_000, expected=20_000, variance=20_000)]
    timeline = Timeline(
        reference=WindowTotals(span=Span.parse("2020Q1..2020Q4"), claims=0, levels=reference),
        periods=[WindowTotals(span=one.period, claims=0, levels=[one]) for one in each[4:]],
        applied=list(applied),
    )
    return judge_level(timeline, Thresholds())


def is_called(judgement):
    return any(test.finding.kind == "level" and test.finding.escalates for test in judgement.tests)


def test_a_change_that_is_still_to_come_is_not_asked_for_again_and_raises_no_call():
    def pending(factor):
        return [Recorded(period=None, start=date(2022, 1, 1), factor=factor, is_pending=True)]

    assert not is_called(judged([1, 1, 1, 1, 1.15, 1.15], pending(1.15)))
    assert not is_called(judged([1, 1, 1, 1, 1, 1], pending(1.15)))
    too_small = judged([1, 1, 1, 1, 1.2, 1.2], pending(1.05))
    assert is_called(too_small)
    assert np.exp(too_small.gap.size.quantile(0.5)) == pytest.approx(1.2 / 1.05, abs=0.005)


def test_one_policy_is_no_shift():
    assert is_called(judged([1, 1, 1, 1, 1.15]))
    assert not is_called(judged([1, 1, 1, 1, 1.15], one_policy_over=750))


def test_a_reference_with_no_dates_within_it_counts_as_one_reading():
    found = judged([1, 1, 1, 1, 1.12], reference_span=True)
    assert (found.series.spans, is_called(found)) == (["2020Q1..2020Q4", "2021Q1"], True)
