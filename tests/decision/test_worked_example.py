"""The figures of the worked example in docs/rule.md."""

import numpy as np
import pytest

from drift_tasks.decision.findings import REFIT_SHARES, Kind
from drift_tasks.decision.onsets import Budget
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import Period
from drift_tasks.stats.credibility import cell_moves


def north(old_misfit):
    was, was_due, actual, due, rest, spread = np.array([[74], [70], [378], [280], [0.9], [old_misfit]], float)
    return cell_moves((was, was_due), (actual, due), rest, spread)


def test_the_north_has_moved():
    assert (north(0.05).change[0], north(0.05).z[0]) == pytest.approx((0.34, 4.43), abs=0.005)
    assert north(1).z[0] == pytest.approx(2.1, abs=0.05)


def test_the_bar():
    budget = Budget.of(Period.parse("2025Q4"), 4, Timeline(), Thresholds())
    assert budget.from_start * REFIT_SHARES[Kind.SEGMENT] / 60 == pytest.approx(0.000015, abs=5e-7)
    assert sum(REFIT_SHARES.values()) == pytest.approx(1)
