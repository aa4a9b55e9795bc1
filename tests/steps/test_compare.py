import json

import pytest

from drift_tasks import InputError, assess
from drift_tasks.steps.compare import compare
from tests.steps.helpers import contents
from tests.support.projects import book

COLUMNS = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure", "resamples": 20}


@pytest.fixture
def files(tmp_path):
    book("2024Q1").to_csv(tmp_path / "before.csv", index=False)
    book("2024Q3", "level").to_parquet(tmp_path / "after.parquet")
    return tmp_path / "before.csv", tmp_path / "after.parquet"


def test_files_give_what_their_frames_give_and_replace_an_earlier_comparison(files, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for name in ("result.json", "report.pdf"):
        (out / name).write_text("earlier")
    result = compare(*files, features={"driver_age": None, "region": "categorical"}, out=out, **COLUMNS)
    expected = assess(book("2024Q1"), book("2024Q3", "level"), features=["driver_age", "region"], **COLUMNS)
    assert result.verdict == "RECALIBRATE"
    assert (result.ae, result.gini, result.features) == (expected.ae, expected.gini, expected.features)
    assert result.windows["monitor"].label == "after.parquet"
    assert json.loads((out / "result.json").read_text()) == result.to_dict()
    assert b"earlier" not in contents(out).values()


@pytest.mark.parametrize(
    ("present", "cause"), [(["seal.json", "result.json"], "sealed run"), (["tables.xlsx"], "would be overwritten")]
)
def test_nothing_else_is_overwritten(files, tmp_path, present, cause):
    for name in present:
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        compare(*files, out=tmp_path, **COLUMNS)
    assert contents(tmp_path) == before


def test_bad_input_writes_nothing(files, tmp_path):
    with pytest.raises(InputError, match="colour"):
        compare(*files, features=["colour"], out=tmp_path / "out", **COLUMNS)
    assert not (tmp_path / "out").exists()
