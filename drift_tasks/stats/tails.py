"""Normal and chi-squared tails, without the import time of scipy.stats."""

from scipy.special import chdtrc, ndtr, ndtri

Z_95 = float(ndtri(0.975))  # standard errors either side, in a 95% interval


def two_sided(z: float) -> float:
    """2 Φ(−|z|), with Φ the normal distribution function.

    >>> round(two_sided(Z_95), 6)
    0.05
    """
    return float(2 * ndtr(-abs(z)))


def lower_tail(z: float) -> float:
    """Φ(z).

    >>> round(lower_tail(-1), 4)
    0.1587
    """
    return float(ndtr(z))


def critical_z(tail: float) -> float:
    """The z that a normal variable exceeds with the chance `tail`.

    >>> round(critical_z(0.05), 3)
    1.645
    """
    return float(-ndtri(tail))


def chi_squared_tail(statistic: float, degrees: float) -> float:
    """P(χ² > statistic). With no degrees of freedom there is nothing to test, and it is 1.

    >>> round(chi_squared_tail(3.841, 1), 3)
    0.05
    """
    return float(chdtrc(degrees, max(statistic, 0))) if degrees > 0 else 1.0
