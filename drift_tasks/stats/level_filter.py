"""The model of a book's level (its lasting overall log A/E) over time, which docs/level.md explains.

    log A/E of a period = level + season + one-off + the book's own noise + sampling error

The level follows a trend. In any period the level may step, the trend or the seasons may change, or a one-off may
strike. Given the kind of book and which of these happened when, the model is Gaussian, and a Kalman filter solves it.
So one filter runs for each such scenario, and is weighted by its prior chance and by how well it forecast the data.
This is Harrison and Stevens' multi-process model. Every size below is a standard deviation on the log scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from drift_tasks.stats.arrays import Floats, Integers


class BookKind(NamedTuple):
    chance: float  # the prior probability of this kind of book
    seasons: float  # the size of the seasonal effects
    noise: float  # the size of one quarter's own noise, beyond sampling error
    wander: float  # the size of the level's random walk over a year
    one_offs: float  # the expected number of one-offs in a year


USUAL_SEASONS, STRONG_SEASONS = 0.08, 0.3  # typical of private cars; and of motorcycles or burst pipes
# Most prior weight is on stable books, so that a clear shift is recognised at once. A book with seasons
# depends on the weather, and is more often volatile.
BOOK_KINDS = (
    BookKind(0.63, seasons=0.0, noise=0.0, wander=0.0, one_offs=0.003),
    BookKind(0.008, seasons=0.0, noise=0.02, wander=0.03, one_offs=0.15),
    BookKind(0.002, seasons=0.0, noise=0.05, wander=0.06, one_offs=0.3),
    BookKind(0.13, seasons=USUAL_SEASONS, noise=0.0, wander=0.0, one_offs=0.003),
    BookKind(0.18, seasons=USUAL_SEASONS, noise=0.02, wander=0.03, one_offs=0.15),
    BookKind(0.04, seasons=USUAL_SEASONS, noise=0.05, wander=0.06, one_offs=0.3),
    BookKind(0.01, seasons=STRONG_SEASONS, noise=0.02, wander=0.03, one_offs=0.15),
)
BALANCE = 0.015  # how near 1 the A/E of a newly fitted model is
# The years assumed from a model's training data to its first period, in which the level may have moved.
YEARS_BEFORE = 1.5
USUAL_MOVE, LARGE_MOVE = 0.1, 0.3  # a year or two of unpriced inflation; a change of law, or a lockdown
STEPS_A_YEAR, LARGE_STEPS = 0.16, 0.1  # The level steps once in six years, and a tenth of the steps are large.
LARGE_ONE_OFFS = 0.3  # This share of one-offs is large. It is high because small ones mostly count as noise.
# This share of one-offs fades, keeping this much of its size each quarter. The rest end with their period.
FADING_ONE_OFFS, LEFT_AFTER_A_QUARTER = 0.5, 0.4
TREND_CHANGES_A_YEAR, TREND_CHANGE = 0.14, 0.07  # claims inflation departs from its assumption once in seven years
SEASON_CHANGES_A_YEAR = 0.02  # Seasons seldom change, but the pattern of the first year may have been chance.
SMOOTH_SEASONS = 0.6  # This share of the seasons' variance is one wave a year, so a month learns from its neighbours.
SCENARIOS_KEPT = 64  # This many are kept for each kind of book. The rest weigh too little to move a price.

_LEVEL, _TREND, _FADING, _PASSING, _PATTERN, _SEASONS = range(6)  # positions in the state; the seasons fill the rest
_QUARTER = 0.25  # of a year
_LEAST_VARIANCE = 1e-10  # This floor avoids dividing by zero where a scenario is certain, such as of no trend.


@dataclass(frozen=True)
class Observation:
    """The log A/E of some whole months, against predictions without any recorded rate change."""

    first_month: int  # counted from a January
    months: int
    value: float
    variance: float  # the sampling variance of `value`
    pattern_se: float = 0.0  # the standard error from the claims development pattern, which all periods share

    @property
    def time(self) -> float:
        """The middle of the observed months, in years."""
        return (self.first_month + self.months / 2) / 12


@dataclass(frozen=True)
class Mixture:
    """A weighted sum of normal distributions, one for each scenario."""

    weights: Floats
    means: Floats
    variances: Floats

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    @property
    def variance(self) -> float:
        return float(self.weights @ (self.variances + (self.means - self.mean) ** 2))

    def shifted(self, by: float) -> Self:
        return replace(self, means=self.means + by)

    def below(self, value: float) -> float:
        """The chance of being below `value`."""
        return float(self.weights @ ndtr((value - self.means) / np.sqrt(self.variances.clip(_LEAST_VARIANCE))))

    def quantile(self, share: float) -> float:
        """
        >>> round(Mixture(np.ones(1), np.zeros(1), np.ones(1)).quantile(0.975), 2)
        1.96
        """
        reach = 1 + 10 * np.sqrt(self.variances.max(initial=0))
        lowest, highest = self.means.min() - reach, self.means.max() + reach
        return float(brentq(lambda value: self.below(value) - share, lowest, highest, xtol=1e-8))


@dataclass(frozen=True)
class Belief:
    """The filter's posterior after one observation. Each array has a row for each scenario."""

    observation: Observation
    surprise: float  # the observed log A/E less the filter's forecast of it
    weights: Floats
    means: Floats  # the mean of the state: level, trend, one-offs, development error and seasons
    covariances: Floats
    onsets: Integers  # the position of the observation in which the level last stepped or the trend last changed
    # The rest are intermediate values of the filter, which the backward pass in `smoothed` needs.
    parents: Integers  # each scenario's row in the previous belief
    transition: Floats
    design: Floats
    gains: Floats
    errors: Floats
    error_variances: Floats

    def level(self, years_on: float = 0.0) -> Mixture:
        """The lasting level `years_on` after the observation's middle, if the trend holds and nothing new happens."""
        along = np.array([1, years_on])
        means = self.means[:, :2] @ along + _mean_season(self.means)
        return Mixture(self.weights, means, self.covariances[:, :2, :2] @ along @ along)

    @property
    def trend(self) -> Mixture:
        """The trend of the log level, per year."""
        return Mixture(self.weights, self.means[:, _TREND], self.covariances[:, _TREND, _TREND])

    def seasons(self, observations: Sequence[Observation]) -> list[float]:
        """What each observation's season adds to its log A/E, against that of a whole year."""
        effects = self.weights @ (self.means[:, _SEASONS:] - _mean_season(self.means)[:, None])
        return [float(effects @ _design(each, len(effects))[_SEASONS:]) for each in observations]

    @property
    def seasonal_chance(self) -> float:
        """The chance that the book has seasons."""
        return float(self.weights @ (self.covariances[:, _SEASONS, _SEASONS] > 0))

    @property
    def onset(self) -> int:
        """The position of the observation in which the last lasting move most likely began."""
        return int(np.bincount(self.onsets, self.weights).argmax())

    def given_onset(self, position: int) -> Self | None:
        """This belief, given that a lasting move began at that position. None if no scenario has one there."""
        weights = self.weights * (self.onsets == position)
        return replace(self, weights=weights / weights.sum()) if weights.sum() else None


class Event(NamedTuple):
    odds: Floats  # the event's odds against nothing happening, for each kind of book
    covariance: Floats  # what the event adds to the state's covariance
    is_lasting: bool = False


def filtered(observations: Sequence[Observation], per_year: int, *, learn_seasons: bool = True) -> list[Belief]:
    """Runs the filter, giving a belief after each observation (oldest first, gaps allowed). `per_year` counts seasons.

    >>> quarters = [Observation(3 * at, 3, value, 0.01**2) for at, value in enumerate([0, 0, 0, 0, 0.15, 0.15])]
    >>> round(filtered(quarters, 4)[-1].level().quantile(0.5), 2)
    0.15
    """
    chance, seasons, noise, wander, _ = np.array(BOOK_KINDS).T
    pattern = _seasonal_pattern(per_year)
    kinds, onsets, log_weights = np.arange(len(BOOK_KINDS)), np.zeros(len(BOOK_KINDS), int), np.log(chance)
    means, covariances = np.zeros((len(kinds), len(pattern))), seasons[:, None, None] ** 2 * pattern
    covariances[:, _LEVEL, _LEVEL], covariances[:, _PATTERN, _PATTERN] = BALANCE**2, 1

    beliefs: list[Belief] = []
    for position, observed in enumerate(observations):
        years = observed.time - beliefs[-1].observation.time if beliefs else 0.0
        # Within its first year no book can show seasons, so they explain nothing until a whole year has gone before.
        may_be_seasonal = learn_seasons and position >= per_year
        transition, design = _transition(years, len(pattern)), _design(observed, per_year)
        means, covariances = means @ transition.T, transition @ covariances @ transition.T
        covariances[:, _LEVEL, _LEVEL] += wander[kinds] ** 2 * years

        # Each scenario branches into one for each event, and each branch is scored on its forecast.
        events = _events(observed, years, pattern, is_first=not beliefs)
        odds, added, is_lasting = map(np.array, zip(*events, strict=True))
        errors = observed.value - means @ design
        surprise = float(_weights(log_weights, seasons[kinds], may_be_seasonal) @ errors)
        own_variance = observed.variance + noise[kinds] ** 2 * _QUARTER * 12 / observed.months
        variances = (covariances @ design @ design + own_variance)[:, None] + added @ design @ design
        with np.errstate(divide="ignore"):  # an event that cannot happen gets no weight
            log_priors = log_weights[:, None] + np.log(odds / odds.sum(axis=0)).T[kinds]
        scores = log_priors - (np.log(variances) + errors[:, None] ** 2 / variances) / 2

        by_kind = scores.reshape(len(BOOK_KINDS), -1)
        best = np.argsort(-by_kind, axis=1, kind="stable")[:, :SCENARIOS_KEPT]
        parents, event = np.divmod((best + by_kind.shape[1] * np.arange(len(best))[:, None]).ravel(), len(events))
        kinds, log_weights = kinds[parents], scores[parents, event]
        errors, variances = errors[parents], variances[parents, event]
        onsets = np.where(is_lasting[event], position, onsets[parents])

        # The Kalman update.
        covariances = covariances[parents] + added[event]
        shared = covariances @ design
        gains = shared / variances[:, None]
        means = means[parents] + gains * errors[:, None]
        covariances -= gains[:, :, None] * shared[:, None, :]

        weights = _weights(log_weights, seasons[kinds], may_be_seasonal)
        working = parents, transition, design, gains, errors, variances
        beliefs.append(Belief(observed, surprise, weights, means, covariances, onsets, *working))
    return beliefs


def smoothed(beliefs: Sequence[Belief]) -> list[Mixture]:
    """The lasting level at each observation, given all the observations (Bryson and Frazier's backward pass)."""
    weights, (count, size) = beliefs[-1].weights, beliefs[-1].means.shape
    rows: Integers = np.arange(count)
    levels = []
    # Together these carry the evidence of the later observations back to this one.
    pull, precision = np.zeros((count, size, 1)), np.zeros((count, size, size))
    for belief in reversed(beliefs):
        covariances = belief.covariances[rows]
        means = belief.means[rows] + (covariances @ pull)[:, :, 0]
        with_level = covariances[:, [_LEVEL]]
        variances = covariances[:, _LEVEL, _LEVEL] - (with_level @ precision @ with_level.mT)[:, 0, 0]
        levels.append(Mixture(weights, means[:, _LEVEL] + _mean_season(means), variances))

        # Both are in terms of the state before the transition: this observation, and what its update left unexplained.
        design = (belief.transition.T @ belief.design)[:, None]
        unexplained = belief.transition.T - design * belief.gains[rows, None, :]
        error, variance = belief.errors[rows, None, None], belief.error_variances[rows, None, None]
        pull = design * error / variance + unexplained @ pull
        precision = design * design.T / variance + unexplained @ precision @ unexplained.mT
        rows = belief.parents[rows]
    return levels[::-1]


def _weights(log_weights: Floats, seasons: Floats, may_be_seasonal: bool) -> Floats:
    counted = np.where((seasons == 0) | may_be_seasonal, log_weights, -np.inf)
    weights = np.exp(counted - counted.max())
    return weights / weights.sum()


def _transition(years: float, size: int) -> Floats:
    transition = np.eye(size)
    transition[_LEVEL, _TREND] = years
    transition[_FADING, _FADING], transition[_PASSING, _PASSING] = LEFT_AFTER_A_QUARTER ** (years / _QUARTER), 0
    return transition


def _design(observed: Observation, per_year: int) -> Floats:
    """The observation vector: the weight of each element of the state in the period's log A/E."""
    seasons = (observed.first_month + np.arange(observed.months)) % 12 * per_year // 12
    design = np.concatenate([np.zeros(_SEASONS), np.bincount(seasons, minlength=per_year) / observed.months])
    design[[_LEVEL, _FADING, _PASSING]], design[_PATTERN] = 1, observed.pattern_se
    return design


def _events(observed: Observation, years: float, pattern: Floats, *, is_first: bool) -> list[Event]:
    """The events that may have happened in the `years` since the last observation. The first is "no event"."""
    _, seasons, _, _, one_offs = np.array(BOOK_KINDS).T
    unit, alike = np.eye(len(pattern)), np.ones(len(BOOK_KINDS))
    elapsed = YEARS_BEFORE if is_first else years
    diluted = min(_QUARTER * 12 / observed.months, 1)  # a one-off fills about a quarter of a year

    def move(size: float, along: Floats) -> Floats:
        return size**2 * np.outer(along, along)

    events = [Event(alike, 0 * pattern)]
    for size, share in ((USUAL_MOVE, 1 - LARGE_STEPS), (LARGE_MOVE, LARGE_STEPS)):
        events.append(Event(alike * STEPS_A_YEAR * elapsed * share, move(size, unit[_LEVEL]), is_lasting=True))
    new_trend = move(TREND_CHANGE, unit[_TREND] + years * unit[_LEVEL])
    events.append(Event(alike * TREND_CHANGES_A_YEAR * elapsed, new_trend, is_lasting=True))
    for size, share in ((USUAL_MOVE, 1 - LARGE_ONE_OFFS), (LARGE_MOVE, LARGE_ONE_OFFS)):
        for state, of_its_sort in ((_FADING, FADING_ONE_OFFS), (_PASSING, 1 - FADING_ONE_OFFS)):
            odds = one_offs * observed.months / 12 * share * of_its_sort
            events.append(Event(odds, move(size * diluted, unit[state])))
    return [*events, Event((seasons > 0) * SEASON_CHANGES_A_YEAR * years, USUAL_SEASONS**2 * pattern)]


def _seasonal_pattern(per_year: int) -> Floats:
    """The state's covariance from seasons alone, with a size of 1. A year's seasonal effects add up to 0."""
    pattern = np.zeros((_SEASONS + per_year, _SEASONS + per_year))
    if per_year > 1:
        wave = np.cos(2 * np.pi * np.subtract.outer(range(per_year), range(per_year)) / per_year)
        pattern[_SEASONS:, _SEASONS:] = SMOOTH_SEASONS * wave + (1 - SMOOTH_SEASONS) * (np.eye(per_year) - 1 / per_year)
    return pattern


def _mean_season(means: Floats) -> Floats:
    """The log of the mean seasonal factor. It is above 0 though the logs add up to 0, and a price must cover it."""
    return np.log(np.exp(means[:, _SEASONS:]).mean(axis=1))
