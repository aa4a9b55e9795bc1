"""A team's own bands, and how levels are shown."""

import numpy as np
import pandas as pd
import pytest

from drift_tasks import InputError
from tests.support.frames import judge, motor_book

REFERENCE, MONITOR = motor_book(1, 4000), motor_book(2, 4000)


def test_psi_and_the_segments_use_the_teams_bands():
    north = ["A", "b", "C"]
    features = {
        "age": {"type": "numeric", "bands": [21, 25, 70]},
        "region": {"type": "categorical", "bands": {"North": north, "South": list("DEFGHI")}},
    }
    result = judge(REFERENCE, MONITOR, features=features)

    def banded(book):
        names = ["up to 20", "21 to 24", "25 to 69", "70 and over"]
        region = np.select([book.region <= "C", book.region <= "I"], ["North", "South"], book.region)
        return book.assign(age=pd.cut(book.age, [0, 20, 24, 69, 99], labels=names), region=region)

    for name in features:
        before, after = (banded(book).groupby(name)[["exposure", "claims"]].sum() for book in (REFERENCE, MONITOR))
        r, m = (totals.exposure / totals.exposure.sum() for totals in (before, after))
        assert result.features[name].psi == pytest.approx(((m - r) * np.log(m / r)).sum())
        assert {cell.label: cell.actual for cell in result.segments[name]} == after.claims.to_dict()


@pytest.mark.parametrize(
    ("kind", "bands", "cause"),
    [
        ("numeric", [30, 25], "must rise"),
        ("numeric", [], "numbers at which they start"),
        ("numeric", {"young": [18]}, "numbers at which they start"),
        ("numeric", list(range(101)), "at most 100"),
        ("categorical", [25, 30], "each group's categories"),
        ("categorical", {"north": "A"}, "each group's categories"),
        ("categorical", {"nordic": ["SE", False]}, "Put quotes"),
        ("categorical", {"north": ["A"], "south": ["a"]}, "in two bands"),
    ],
)
def test_bands_that_make_no_sense_are_refused(kind, bands, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        judge(REFERENCE, MONITOR, features={"age": {"type": kind, "bands": bands}})
    assert "features.age" in str(refusal.value)


@pytest.mark.parametrize("now", [{True: True, False: False}, {True: "TRUE", False: "False"}, {True: 1, False: 0}])
def test_true_and_false_are_shown_as_such_however_the_monitor_writes_them(now):
    reference, monitor = (book.assign(garaged=book.age > 40) for book in (REFERENCE, MONITOR))
    result = judge(reference, monitor.assign(garaged=monitor.garaged.map(now)), features=["garaged"])
    assert [cell.label for cell in result.segments["garaged"]] == ["false", "true"]
    assert (result.features["garaged"].band, result.features["garaged"].new.count) == ("stable", 0)
