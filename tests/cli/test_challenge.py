import json

import openpyxl
import pytest

from drift_tasks import challenge
from tests.assessment.test_challenge import book

COLUMNS = ["--actual", "actual", "--predicted", "blind", "--challenger", "right", "--exposure", "exposure"]


def test_a_saved_file_gives_the_answer_of_its_frame_and_a_pack(drift, tmp_path):
    frame = book().replace({"region": {"A": "<b>=A"}})
    frame.to_csv("both.csv", sep=";", decimal=",", index=False)
    ran = drift("challenge", "both.csv", *COLUMNS, "--features", "age,region", "--out", "out")
    assert (ran.status, ran.out.splitlines()[0]) == (0, "The challenger is the better model.")
    assert "The challenger is clearly better in region “<b>=A”" in ran.words

    stored, page = json.loads((tmp_path / "out/result.json").read_text()), (tmp_path / "out/report.html").read_text()
    direct = challenge(frame, actual="actual", predicted="blind", challenger="right", exposure="exposure")
    assert stored["deviance"] == pytest.approx(dict(direct.deviance))
    assert "Double lift" in page and "&lt;b&gt;=A" in page and "<b>=A" not in page
    assert {"Paired tests", "Where each wins"} <= set(openpyxl.load_workbook("out/tables.xlsx").sheetnames)


@pytest.mark.parametrize(
    ("rows", "challenger", "status", "undecided"),
    [(3000, "up", 0, "too_close"), (3000, "down", 0, "same_prices"), (100, "up", 3, "too_few")],
)
def test_no_winner_is_an_answer_unless_the_claims_are_too_few(drift, rows, challenger, status, undecided):
    book(rows=rows).to_parquet("both.parquet")
    columns = [*COLUMNS, "--predicted", "down", "--challenger", challenger]
    ran = drift("challenge", "both.parquet", *columns, "--reported", "0.5", "--json", "--out", "out")
    assert (ran.status, ran.json[0]["winner"], ran.json[0]["undecided"]) == (status, None, undecided)
    assert ran.json[0]["window"]["maturity"]["reported_share"] == 0.5


def test_a_mistake_names_the_option(drift):
    book(rows=3000).eval("right = right * exposure").to_csv("both.csv", index=False)
    ran = drift("challenge", "both.csv", *COLUMNS)
    assert ran.status == 2
    assert "'right' of the data (both.csv)" in ran.words and "--predicted-is" in ran.words
