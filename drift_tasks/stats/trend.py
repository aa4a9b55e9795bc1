"""A slope across periods, tested so that looking again every period adds no false alarms beyond a set total."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.tails import chi_squared_tail

_MIN_POINTS = 4
_WINDOW_YEARS, _WINDOW_PERIODS = 3, 8  # the longer of the two: a long healthy past must not dilute a recent slide
_HALF_SPENT_YEARS = 1.5  # the very first looks have little power, so they spend little


@dataclass(frozen=True)
class Slope:
    change: float  # along the fitted line, from the first period in the window to the last
    now: float  # the line's value at the last period, free of season
    z: float
    alpha_share: float  # the part of the whole error budget that this look may spend
    onset: int  # the first period that the best-fitting hinge shows off the old level


def slope_test(periods: Integers, values: Floats, errors: Floats, *, per_year: int, seasonal: bool) -> Slope | None:
    """A weighted line through independent figures at rising period numbers. None with too little history.

    The intercept is free, so a steady offset, or the luck of a shared reference, is no trend. With `seasonal`, each
    season has its own. The looks' alpha shares add up to at most 1 however long the series runs.

    >>> slide = slope_test(np.arange(9), np.arange(9) / 100, np.full(9, 0.01), per_year=4, seasonal=False)
    >>> round(slide.change, 3), round(slide.z, 2)
    (0.08, 7.75)
    """
    first_look = max(_MIN_POINTS - 1, per_year if seasonal else 0)
    look = int(periods[-1] - periods[0]) - first_look
    recent = periods >= periods[-1] - max(_WINDOW_YEARS * per_year, _WINDOW_PERIODS)
    periods, values, weights = periods[recent], values[recent], errors[recent] ** -2.0
    season = np.unique(periods % per_year if seasonal else periods * 0, return_inverse=True)[1]
    degrees = len(periods) - int(season.max()) - 2
    if look < 0 or len(periods) < _MIN_POINTS or degrees < 0:
        return None

    def season_means(series: Floats) -> Floats:
        return np.bincount(season, weights * series) / np.bincount(season, weights)

    def fit(ramp: Floats) -> tuple[float, float]:
        centred = ramp - season_means(ramp)[season]
        information = max((weights * centred**2).sum(), 1e-300)
        slope = (weights * centred * values).sum() / information
        return float(slope), float(slope * np.sqrt(information))

    age = (periods - periods[-1]).astype(float)
    slope, z = fit(age)
    scatter = (weights * (values - season_means(values)[season]) ** 2).sum() - z**2
    if chi_squared_tail(scatter, degrees) < 0.01:
        # Weather and the like move whole periods by more than their own errors allow.
        z /= np.sqrt(scatter / degrees)
    onset = max(periods[1:], key=lambda start: np.sign(slope) * fit(np.maximum(periods - start + 1.0, 0))[1])
    half_spent = max(_HALF_SPENT_YEARS * per_year, _MIN_POINTS)
    return Slope(
        change=float(-slope * age[0]),
        now=float(season_means(values - slope * age).mean()),
        z=float(z),
        alpha_share=1 / (1 + (look / half_spent) ** 2) - 1 / (1 + ((look + 1) / half_spent) ** 2),
        onset=int(onset),
    )
