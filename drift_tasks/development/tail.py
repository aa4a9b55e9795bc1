"""The development to allow for beyond the last age that a history shows."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.stats.arrays import Floats

# With growth of 1 in the last third of the ages, and 1/r in the middle third, what is still to come is about 1.2 r
# if development dies away exponentially, and about 4.3 r if it does so as an inverse square. A history seldom tells
# the two apart, so this lies between them, near their geometric mean.
_DAMPING = 2.5
_MOST_LATE_GROWTH = 0.04  # beyond it, the tail alone could be as large as a material error in the level


@dataclass(frozen=True)
class Tail:
    late_growth: float  # over the last third of the ages seen
    beyond: float  # the ultimate is 1 + this, times the value at the last age seen

    @property
    def is_unseen(self) -> bool:
        """The history ends while its claims are still moving, up or down."""
        return abs(self.late_growth) > _MOST_LATE_GROWTH


def damped_tail(factors: Floats) -> Tail:
    """The damped repeat: the last third's growth comes once more, scaled down as far as growth is dying away.

    With g₂ and g₃ the growth over the middle and last thirds of the ages, beyond = g₃ × min(1, 2.5 × g₃ / g₂).
    If the two differ in sign, nothing shows that growth is dying away, and beyond = g₃. The estimator is this
    project's own, between the exponential and inverse-power tails that reserving fits. It needs no fit, which factors
    on both sides of 1 would defeat, and it is taken to be as uncertain as it is large.

    >>> round(damped_tail(np.array([2, 1.1, 1.01])).beyond, 4)
    0.0025
    >>> round(damped_tail(np.array([2, 0.9, 0.99])).beyond, 4)
    -0.0025
    """
    third = max((len(factors) + 1) // 3, 1)
    last = float(np.prod(factors[-third:])) - 1
    middle = float(np.prod(factors[-2 * third : -third])) - 1
    if np.isinf(last):
        return Tail(last, 0.0)
    same_way = last * middle > 0
    return Tail(last, last * min(1.0, _DAMPING * last / middle) if same_way else last)
