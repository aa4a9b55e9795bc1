from datetime import date
from typing import get_args

import pytest

from drift_tasks.decision.load_faults import GROUP_OF, FaultKind, LoadFault
from drift_tasks.reporting.wording import blockers
from tests.reporting.books import case


@pytest.mark.parametrize("kind", get_args(FaultKind))
def test_each_fault_says_where_it_lies_how_large_it_is_and_what_to_do(kind):
    fault = LoadFault(kind=kind, size=0.23, first=date(2025, 8, 4), last=date(2025, 8, 17))
    text = blockers.describe_fault(fault, "2025Q3", case("ok"))
    hole = case("hole").blockers[0].model_copy(update={"fault": fault})
    assert "23%" in text and "2025Q3" in text
    is_dated = GROUP_OF[kind] != "scores" and kind not in ("rows_repeated", "exposure_missing", "risks_missing")
    assert ("from 4 August 2025 to 17 August 2025" in text) == is_dated
    assert blockers.action(case("hole").model_copy(update={"blockers": [hole]})).endswith("in the model’s settings.")
