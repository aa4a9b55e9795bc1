from datetime import date

import pytest

from drift_tasks.config.spec import Recalibration
from drift_tasks.record.actions import actions
from tests.record.entries import run

JULY = Recalibration(written_from=date(2024, 7, 1), factor=1.2)
KNOWN = {"recalibrations": [JULY]}
RESTATED = KNOWN | {"restated_for": [JULY.start]}


@pytest.mark.parametrize(
    ("second_quarter", "story"),
    [
        ({"verdict": "OK"}, [("2024Q1", "withdrawn")]),
        ({"verdict": "OK"} | RESTATED, [("2024Q1", "applied")]),
        ({"verdict": "RECALIBRATE"} | KNOWN, [("2024Q1", "applied")]),
        ({"verdict": "RECALIBRATE"} | RESTATED, [("2024Q1", "applied"), ("2024Q2", None)]),
        ({"verdict": "RECALIBRATE", "override": "OK"}, [("2024Q1", "overridden")]),
        ({"verdict": "REFIT"}, [("2024Q2", None), ("2024Q1", "overtaken")]),
    ],
)
def test_what_closes_a_recalibrate_when_a_factor_starts_after_the_next_period(second_quarter, story):
    found = actions([run("2024Q1", "RECALIBRATE"), run("2024Q2", **second_quarter)], [JULY])
    assert [(action.calls[0].period, action.closed) for action in found] == story
