"""The filter against a dense Gaussian calculation that enumerates every scenario and has no recursion."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from drift_tasks.stats import level_filter as model
from drift_tasks.stats.level_filter import Observation, filtered, smoothed


def exact(observations, per_year, ahead):
    """Each scenario's weight, and the means and variances of the level at each time, the level ahead and the trend."""
    times, months = np.array([each.time for each in observations]), np.array([each.months for each in observations])
    count, values = len(times), np.array([each.value for each in observations])
    when = np.r_[times, times[-1] + ahead]
    seasons = np.zeros((count, per_year))
    for at, each in enumerate(observations):
        for month in range(each.first_month, each.first_month + each.months):
            seasons[at, month % 12 // (12 // per_year)] += 1 / each.months
    angles = 2 * np.pi * np.arange(per_year) / per_year
    wave = np.outer(np.cos(angles), np.cos(angles)) + np.outer(np.sin(angles), np.sin(angles))
    pattern = model.SMOOTH_SEASONS * wave + (1 - model.SMOOTH_SEASONS) * (np.eye(per_year) - 1 / per_year)
    size = 2 * count + 2 + per_year * count  # observations, levels, the level ahead, the trend, and seasons by time

    def cause(level=0 * when, trend=0, only_observed=0):
        """The covariance that one standard normal cause adds."""
        effect = np.r_[level[:-1] + only_observed, level, trend, np.zeros(per_year * count)]
        return np.outer(effect, effect)

    def new_seasons(first):
        since = np.arange(count) >= first
        effect = np.vstack(
            [seasons * since[:, None], np.zeros((count + 2, per_year)), np.kron(since[:, None], np.eye(per_year))]
        )
        return effect @ pattern @ effect.T

    def events(kind, at):
        gap = times[at] - times[at - 1] if at else 0
        elapsed, later = gap if at else model.YEARS_BEFORE, when >= times[at]
        found = [(1, np.zeros((size, size)))]
        for move, steps, one_offs in (
            (model.USUAL_MOVE, 1 - model.LARGE_STEPS, 1 - model.LARGE_ONE_OFFS),
            (model.LARGE_MOVE, model.LARGE_STEPS, model.LARGE_ONE_OFFS),
        ):
            odds = kind.one_offs * months[at] / 12 * one_offs
            size_of_one_off = move * min(3 / months[at], 1)
            fading = later[:-1] * model.LEFT_AFTER_A_QUARTER ** (4 * (times - times[at]))
            found.append((model.STEPS_A_YEAR * elapsed * steps, cause(move * later)))
            found.append((odds * model.FADING_ONE_OFFS, cause(only_observed=size_of_one_off * fading)))
            found.append(
                (odds * (1 - model.FADING_ONE_OFFS), cause(only_observed=size_of_one_off * (times == times[at])))
            )
        slope = cause(model.TREND_CHANGE * later * (when - times[at] + gap), model.TREND_CHANGE)
        found.append((model.TREND_CHANGES_A_YEAR * elapsed, slope))
        if kind.seasons and at:
            found.append((model.SEASON_CHANGES_A_YEAR * gap, model.USUAL_SEASONS**2 * new_seasons(at)))
        return [(odds / sum(odds for odds, _ in found), covariance) for odds, covariance in found]

    weights, means, variances = [], [], []
    for kind in model.BOOK_KINDS:
        if kind.seasons and count <= per_year:
            continue
        always = cause(model.BALANCE + 0 * when) + kind.seasons**2 * new_seasons(0)
        always += cause(only_observed=np.array([each.pattern_se for each in observations]))
        for at in range(1, count):
            always += cause(kind.wander * np.sqrt(times[at] - times[at - 1]) * (when >= times[at]))
        always[:count, :count] += np.diag([each.variance + kind.noise**2 * 3 / each.months for each in observations])
        for scenario in product(*(events(kind, at) for at in range(count))):
            joint = always + sum(covariance for _, covariance in scenario)
            seen, cross = joint[:count, :count], joint[count:, :count]
            prior = kind.chance * np.prod([chance for chance, _ in scenario])
            weights.append(prior * multivariate_normal.pdf(values, cov=seen))
            mean = cross @ np.linalg.solve(seen, values)
            of_seasons = np.log(np.exp(mean[count + 2 :].reshape(count, per_year)).mean(axis=1))
            means.append(mean[: count + 2] + np.r_[of_seasons, of_seasons[-1], 0])
            variances.append(np.diag(joint[count:, count:] - cross @ np.linalg.solve(seen, cross.T))[: count + 2])
    weights, means = np.array(weights) / sum(weights), np.array(means)
    mean = weights @ means
    return mean, weights @ (np.array(variances) + (means - mean) ** 2)


@pytest.mark.parametrize(
    ("per_year", "spans"),
    [(2, [(0, 6), (6, 6), (18, 6)]), (4, [(0, 12), (15, 3), (18, 3)])],
    ids=["seasons and a gap", "a reference of a whole year"],
)
def test_the_filter_and_the_smoother_match_the_exact_posterior(per_year, spans, monkeypatch):
    monkeypatch.setattr(model, "SCENARIOS_KEPT", 1000)
    figures = zip(spans, (0.06, -0.05, 0.11), (0.02, 0.03, 0.05), (0, 0.01, 0.04), strict=True)
    observations = [Observation(*span, value, se**2, shared) for span, value, se, shared in figures]
    beliefs = filtered(observations, per_year)
    found = [*smoothed(beliefs), beliefs[-1].level(0.75), beliefs[-1].trend]
    means, variances = exact(observations, per_year, 0.75)
    assert [each.mean for each in found] == pytest.approx(means, abs=1e-9)
    assert [each.variance for each in found] == pytest.approx(variances, abs=1e-9)


@pytest.mark.parametrize("per_year", [4, 12])
def test_the_scenarios_that_are_dropped_do_not_move_a_price(per_year, monkeypatch):
    rng, months, time = np.random.default_rng(0), 12 // per_year, np.arange(3 * per_year) / per_year
    values = 0.06 * np.cos(2 * np.pi * time) + 0.08 * (time - 1).clip(0) + rng.normal(0, 0.02, len(time))
    observations = [Observation(months * at, months, value, 0.02**2) for at, value in enumerate(values)]
    usual = filtered(observations, per_year)[-1].level(0.75).quantile(0.5)
    monkeypatch.setattr(model, "SCENARIOS_KEPT", 500)
    assert usual == pytest.approx(filtered(observations, per_year)[-1].level(0.75).quantile(0.5), abs=0.005)


def test_a_young_period_gets_the_weight_that_its_error_earns():
    calm = [Observation(3 * at, 3, 0, 0.01**2) for at in range(6)]
    mature, young = (filtered([*calm, Observation(18, 3, 0.15, se**2)], 4)[-1].level().mean for se in (0.01, 0.15))
    assert young < 0.01 < 0.12 < mature


def test_an_error_of_the_pattern_does_not_average_out():
    young = [Observation(3 * at, 3, 0.08, 0.01**2, pattern_se=0.08) for at in range(8)]
    assert filtered(young, 4)[-1].level().quantile(0.025) < 0
