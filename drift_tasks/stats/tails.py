"""Normal and chi-squared tails, without the import time of scipy.stats."""

from scipy.special import chdtrc, ndtr, ndtri

Z_95 = float(ndtri(0.975))


def two_sided(z: float) -> float:
    return float(2 * ndtr(-abs(z)))


def lower_tail(z: float) -> float:
    return float(ndtr(z))


def critical_z(tail: float) -> float:
    return float(-ndtri(tail))


def chi_squared_tail(statistic: float, degrees: float) -> float:
    return float(chdtrc(degrees, max(statistic, 0))) if degrees > 0 else 1.0
