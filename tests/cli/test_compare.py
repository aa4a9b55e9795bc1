import json

import numpy as np
import pandas as pd
import pytest

from drift_tasks import assess
from tests.support.projects import book

COLUMNS = ["--actual", "claims", "--predicted", "predicted_freq", "--exposure", "exposure"]
REFERENCE, MONITOR = book("2024Q1"), book("2024Q3", "level")


@pytest.fixture
def compare(drift, tmp_path):
    """Saves both frames as CSV, after `change`, and compares them."""

    def run(*options, change=lambda frame: frame, monitor=MONITOR, **saving):
        for name, frame in (("before.csv", REFERENCE), ("after.csv", monitor)):
            change(frame).to_csv(tmp_path / name, index=False, **saving)
        return drift("compare", "before.csv", "after.csv", *COLUMNS, "--resamples", "20", *options)

    return run


def ratio(frame):
    return frame.claims.sum() / (frame.predicted_freq * frame.exposure).sum()


def test_the_result_is_that_of_assess(compare):
    ran = compare("--features", "driver_age, region", "--json")
    names = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"}
    expected = assess(REFERENCE, MONITOR, **names, features=["driver_age", "region"], resamples=20).to_dict()
    [result] = ran.json
    assert (ran.status, result["verdict"]) == (0, "RECALIBRATE")
    assert result["ae"]["ratio"] == pytest.approx(ratio(MONITOR))
    for key in ("gini", "murphy", "features"):
        assert result[key] == expected[key]


def test_it_writes_only_with_out(compare, tmp_path):
    ran = compare()
    assert "after.csv against before.csv  RECALIBRATE" in ran.out
    assert "mature" in ran.out
    assert len(list(tmp_path.iterdir())) == 2

    ran = compare("--out", "pack", "--name", "Fleet", "--json")
    assert ran.json == [json.loads((tmp_path / "pack" / "result.json").read_text(encoding="utf-8"))]
    assert "Fleet" in (tmp_path / "pack" / "report.html").read_text(encoding="utf-8")


def test_excel_and_parquet(drift, tmp_path):
    REFERENCE.to_parquet(tmp_path / "before.parquet")
    MONITOR[:2000].to_excel(tmp_path / "after.xlsx", startrow=2, index=False)
    [result] = drift("compare", "before.parquet", "after.xlsx", *COLUMNS, "--json").json
    assert result["ae"]["ratio"] == pytest.approx(ratio(MONITOR[:2000]))


def test_too_few_claims_is_status_3(compare):
    assert compare(monitor=book("2025Q1", "thin")).status == 3


def test_a_declared_type_wins_and_a_name_may_hold_a_comma(compare):
    def change(frame):
        return frame.assign(**{"postcode": frame.driver_age * 100, "age, years": frame.driver_age})

    [result] = compare("--features", '"age, years",postcode', "--categorical", "postcode", "--json", change=change).json
    assert {name: drift["type"] for name, drift in result["features"].items()} == {
        "age, years": "numeric",
        "postcode": "categorical",
    }


@pytest.mark.parametrize(
    ("how", "option", "value"),
    [
        ({"change": lambda f: f.assign(predicted_freq=f.predicted_freq * f.exposure)}, "--predicted-is", "total"),
        ({"change": lambda f: f.assign(claims=f.claims.where(f.claims > 0))}, "--missing-actual", "zero"),
        ({"change": lambda f: f.assign(region=f.region + " côte"), "encoding": "cp1252"}, "--encoding", "cp1252"),
    ],
)
def test_a_refusal_names_the_option_that_mends_it(compare, how, option, value):
    refused = compare("--json", **how)
    assert (refused.status, refused.out) == (2, "")
    assert option in refused.err
    assert compare(option, value, "--json", **how).json[0]["ae"]["ratio"] == pytest.approx(ratio(MONITOR))


def test_an_ambiguous_date_names_its_option(compare):
    options = ["--date", "day", "--pattern", "0.5,0.8,1", "--as-at", "2024-08-31", "--json"]

    def change(frame):
        return frame.assign(day="01/" + frame.period_start.str[5:7] + "/2024")

    assert "--date-order" in compare(*options, change=change).err
    [result] = compare(*options, "--date-order", "dmy", change=change).json
    assert result["development"]["reported_share"] == pytest.approx(0.8)


def test_a_column_named_like_a_setting_keeps_its_name(compare):
    assert "no column 'predicted_is'" in compare("--features", "predicted_is").err


def test_reported_shares_scale_the_expected_side(compare):
    [result] = compare("--reported", "1,0.8", "--json").json
    assert result["development"]["raw_ae"] == pytest.approx(ratio(MONITOR))
    assert result["ae"]["ratio"] == pytest.approx(ratio(MONITOR) / 0.8)


def test_a_pattern_in_a_file_is_the_same_as_one_typed(compare, tmp_path):
    (tmp_path / "pattern.csv").write_text("age_months,share\n3,0.7\n6,0.9\n9,1\n")
    when = ["--periods", "2024Q1,2024Q3", "--as-at", "2024-09-30", "--json"]
    for pattern in (["pattern.csv"], ["0.7,0.9,1", "--period-months", "3"]):
        [result] = compare("--pattern", *pattern, *when).json
        assert result["development"]["reported_share"] == pytest.approx(0.7, abs=0.005)


def test_a_triangles_columns_can_be_named_and_the_pack_shows_it_as_read(compare, tmp_path):
    reported = dict(zip(range(3, 19, 3), (7001, 9001, 10_000, 10_000, 10_000, 10_000), strict=True))
    rows = [
        f"<b>north</b>,{quarter},{age},{claims},{age}"
        for older, quarter in enumerate(["2024Q3", "2024Q2", "2024Q1", "2023Q4", "2023Q3", "2023Q2"], 1)
        for age, claims in list(reported.items())[:older]
    ]
    (tmp_path / "triangle.csv").write_text("\n".join(["region,quartal,alter,anzahl,<i>zahlung</i>", *rows]))
    (tmp_path / "model.yaml").write_text("development: {by: region}")
    options = ["--triangle", "triangle.csv", "--periods", "2024Q1,2024Q3", "--as-at", "2024-09-30"]
    options += ["--settings", "model.yaml"]

    def change(frame):
        return frame.assign(region="<b>north</b>")

    for option, column in (("--origin-column", "quartal"), ("--age-column", "alter"), ("--value-column", "anzahl")):
        assert option in compare(*options, change=change).err
        options += [option, column]
    [result] = compare(*options, "--json", "--out", "pack", change=change).json
    assert result["development"]["reported_share"] == pytest.approx(0.7, abs=0.005)
    report = (tmp_path / "pack" / "report.html").read_text(encoding="utf-8")
    assert "6 accident quarters, from 2023Q2 to 2024Q3, last valued on 30 September 2024" in report.replace("\xa0", " ")
    assert report.count(">9,001</td>") == 5
    assert "Columns not read: &lt;i&gt;zahlung" in report
    assert "<b>north" not in report
    assert len(pd.read_excel(tmp_path / "pack" / "tables.xlsx", "Triangle", engine="openpyxl")) == len(rows)


def test_burning_cost_with_a_cap(drift, tmp_path):
    for name, frame in (("before.csv", REFERENCE), ("after.csv", MONITOR)):
        cost = np.random.default_rng(0).gamma(frame.claims, 1000)
        frame.assign(cost=cost, premium=frame.predicted_freq * 1000).to_csv(tmp_path / name)
    columns = ["--actual", "cost", "--predicted", "premium", "--exposure", "exposure", "--claim-count", "claims"]
    model = ["--family", "tweedie", "--tweedie-power", "1.3", "--cap", "3000", "--cap-predictions", "uncapped"]
    [result] = drift("compare", "before.csv", "after.csv", *columns, *model, "--policy-id", "policy_id", "--json").json
    assert (result["model"]["tweedie_power"], result["model"]["large_losses"]["cap"]) == (1.3, 3000)
    assert result["verdict"] == "RECALIBRATE"


def test_a_settings_file_gives_other_keys_and_an_option_wins(compare, tmp_path):
    settings = "thresholds: {level_error: 0.4}\nfeatures: {region: {type: categorical, important: true}}\nresamples: 0"
    (tmp_path / "model.yaml").write_text(settings)
    [result] = compare("--settings", "model.yaml", "--json").json
    assert (result["verdict"], result["model"]["important_features"]) == ("OK", ["region"])
    assert result["gini"]["se"] is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cap", "5000"], "--cap-predictions"),
        (["--cap", "5000", "--cap-predictions", "capped"], "the gamma and tweedie families"),
        (["--family", "tweedie", "--tweedie-power", "3"], "--tweedie-power"),
        (["--reported", "0.8"], "--reported takes two values"),
        (["--reported", "1,80"], "--reported"),
        (["--pattern", "0.5,1", "--as-at", "2024-10-31"], "--periods or --date"),
        (["--pattern", "0.5,1", "--periods", "2024Q1,2024Q3"], "--as-at"),
        (["--pattern", "none.csv", "--periods", "2024Q1,2024Q3", "--as-at", "2024-10-31"], "none.csv"),
        (["--incremental"], "--triangle"),
        (["--numeric", "region"], "'region'"),
        (["--numeric", "region", "--categorical", "region"], "Choose one"),
        (["--decimal", ";"], "--decimal"),
        (["--resamples", "-5"], "--resamples"),
        (["--settings", "none.yaml"], "none.yaml"),
        (["--out", "before.csv"], "before.csv"),
    ],
)
def test_a_bad_option_is_named(compare, options, message):
    ran = compare(*options)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.words
