"""What the tests of the level and of the shapes share: a finding for each stretch, and the choice among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import copysign, hypot, sqrt
from typing import TypeVar

from drift_tasks.decision.findings import Finding
from drift_tasks.stats.pooled_level import Reading

SLIDE_PERIODS = 3  # from which a stretch is reported as a trend
_CLEARLY_ENDED = 2.5  # standard errors: under one in a hundred lasting drifts seems to have ended at a given look


@dataclass(frozen=True)
class Tested:
    finding: Finding
    z: float
    p: float  # of this test alone
    bar: float  # which `p` must be under
    is_slide: bool  # it has built up over several periods, and was not there before

    @property
    def strength(self) -> tuple[bool, bool, float, float]:
        """Between shapes and between onsets, the one furthest past its own bar is the best account of the data."""
        return self.finding.escalates, self.finding.material, -self.p / self.bar, abs(self.z)


Test = TypeVar("Test", bound=Tested)


def strongest(tests: Iterable[Test]) -> list[Test]:
    """One for each subject, the strongest first."""
    best: dict[object, Test] = {}
    for test in sorted(tests, key=lambda test: test.strength, reverse=True):
        best.setdefault(test.finding.subject, test)
    return list(best.values())


def has_ended(whole: Reading, latest: Sequence[Reading], material: float) -> bool:
    """Whether some latest part of a stretch is clearly better than the whole, and no longer materially off.

    A storm, or a fault that has been mended, then stops counting at once, rather than fading out of an average.
    """
    direction = copysign(1, whole.value)
    for part in latest:
        se = sqrt(max(part.se**2 - whole.se**2, 0))  # of the difference between a mean and that of a part of it
        if direction * part.value < material and direction * (whole.value - part.value) > _CLEARLY_ENDED * se > 0:
            return True
    return False


def has_come_back(earlier: Reading, later: Reading, material: float) -> bool:
    """The same for a later reading that is no part of the earlier one."""
    direction = copysign(1, earlier.value)
    is_better = direction * (earlier.value - later.value) > _CLEARLY_ENDED * hypot(earlier.se, later.se)
    return is_better and direction * later.value < material
