"""A rating table gives, by every way in, what its predictions would have given had they been stored."""

import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from drift_tasks import InputError, assess, challenge
from drift_tasks.config.loading import load_config
from drift_tasks.record.history import Record
from drift_tasks.simulation.own_book import configured_book
from drift_tasks.steps import audit, tasks
from drift_tasks.steps.model_record import ModelRecord
from tests.steps.helpers import run_period
from tests.support.projects import MODEL
from tests.tariff.books import COLUMNS, TABLE, book, project

FEATURES = {"age": {"type": "numeric", "bands": [30, 60]}, "region": "categorical"}
OPTIONS = ["--actual", "claims", "--exposure", "exposure", "--json"]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "tariff.csv").write_text(TABLE)
    return tmp_path / "tariff.csv"


def expected(frame):
    return pytest.approx((frame.rate * frame.exposure).sum())


def test_assess_takes_a_file_or_a_table_in_place_of_predictions(file):
    windows = book(), book("2024Q2", lambda rows: np.where(rows.age < 30, 1.5, 1))
    stored = assess(*windows, **COLUMNS, predicted="rate", features=FEATURES, resamples=0)
    for tariff in (file, str(file), pd.read_csv(file)):
        rated = assess(*(each.drop(columns="rate") for each in windows), **COLUMNS, tariff=tariff, resamples=0)
        assert (rated.verdict, rated.features) == ("REFIT", stored.features)
        assert (rated.ae.expected, rated.gini.monitor) == (expected(windows[1]), pytest.approx(stored.gini.monitor))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"predicted": "rate"}, "either tariff or columns.predicted"),
        ({"predicted_is": "total"}, "tariff gives a rate"),
        ({"tariff": None}, "Give predicted, a column of predictions; or tariff"),
        ({"tariff": "absent.csv"}, "Cannot read"),
    ],
)
def test_the_model_has_one_source_of_predictions(file, settings, words):
    with pytest.raises(InputError, match=words):
        assess(book(rows=99), book(rows=99), **COLUMNS, **{"tariff": file} | settings)


def test_only_a_row_with_exposure_needs_a_level(file):
    monitor = book("2024Q2")
    monitor.loc[:9, ["region", "exposure", "claims"]] = ["offshore", 0, 0]
    assert assess(book(), monitor, **COLUMNS, tariff=file, resamples=0).ae.expected == expected(monitor)
    monitor.loc[:6, "exposure"] = 1
    with pytest.raises(InputError, match="1 value of region, in 7 rows; 'offshore' in 7"):
        assess(book(), monitor, **COLUMNS, tariff=file)


def test_files_are_scored_and_two_tables_are_compared(drift, file, tmp_path):
    later = book("2024Q2", lambda rows: np.where(rows.region == "west", 2, 1))
    book().drop(columns="rate").to_csv("before.csv", sep=";", decimal=",", index=False)
    later.to_parquet("after.parquet")
    (result,) = drift("compare", "before.csv", "after.parquet", "--tariff", file, *OPTIONS).json
    assert (result["verdict"], result["ae"]["expected"]) == ("REFIT", expected(later))

    (tmp_path / "new.csv").write_text(TABLE.replace("west,0.8", "west,1.6"))
    for champion in (["--tariff", file], ["--predicted", "rate"]):
        (answer,) = drift("challenge", "after.parquet", *champion, "--challenger-tariff", "new.csv", *OPTIONS).json
        assert (answer["winner"], answer["challenger"]["ae"]) == ("challenger", pytest.approx(1, abs=0.04))
    assert (
        "--predicted, a column of predictions; or --tariff"
        in drift("compare", "before.csv", "after.parquet", *OPTIONS).words
    )


def test_a_challengers_table_is_a_rate_beside_stored_totals(file):
    rows = book().eval("total = 0.3 * exposure")
    answer = challenge(rows, **COLUMNS, predicted="total", predicted_is="total", challenger_tariff=file)
    assert (answer.winner, rows.claims.sum() / answer.challenger.ae) == ("challenger", expected(rows))


def test_a_run_seals_its_table_and_verifies_without_the_file(tmp_path):
    monitor = book("2024Q2")
    path = project(tmp_path, book(), monitor, challenger_tariff="new.csv")
    (tmp_path / "new.csv").write_text(TABLE.replace("west,0.8", "west,2"))
    finished = run_period(path, "2024Q2")
    result = tasks.load_result(finished.folder)
    assert (result.verdict, result.ae.expected, result.challenger.winner) == ("OK", expected(monitor), "champion")
    (tmp_path / "tariff.csv").unlink()
    stored = json.loads(next(tmp_path.glob("runs/motor/2024Q2/*/inputs.json")).read_text())["configuration"]["tariff"]
    assert (stored["file"], stored["content"]["base"], len(stored["sha256"])) == ("tariff.csv", 0.3, 64)
    verified = audit.verify(finished.folder)
    assert verified.ok and verified.recomputed


def test_a_factor_with_no_column_is_traced_to_the_table(tmp_path):
    frames = [book(period).rename(columns={"age": "driver_age"}) for period in ("2024Q1", "2024Q2")]
    with pytest.raises(InputError, match=r"no column 'age' in .*, but \S+ has a factor of that name.*driver_age"):
        run_period(project(tmp_path, *frames), "2024Q2")


def test_a_warehouses_column_of_band_names_is_told_how_to_be_declared(tmp_path):
    frames = [book(period) for period in ("2024Q1", "2024Q2")]
    frames = [
        each.assign(
            age=pd.cut(
                each.age, [18, 30, 60, np.inf], right=False, labels=["[18, 30)", "[30, 60)", "[60, inf)"]
            ).astype(str)
        )
        for each in frames
    ]
    with pytest.raises(InputError, match="make it a categorical feature"):
        run_period(project(tmp_path, *frames), "2024Q2")
    finished = run_period(project(tmp_path, features={"age": "categorical"}), "2024Q2")
    assert tasks.load_result(finished.folder).ae.expected == expected(frames[1])


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_policy_and_claim_tables_are_scored(tmp_path, family):
    rng, terms = np.random.default_rng(0), book(rows=6000)
    terms = terms.assign(policy_id=terms.index, start_date="2024-01-01", end_date="2025-01-01")
    terms.loc[:9, "region"] = "offshore"
    claims = terms.loc[terms.index.repeat(rng.poisson(terms.rate)), ["policy_id", "rate"]]
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 366, len(claims)), "D")
    claims = claims.assign(
        claim_id=range(len(claims)), accident_date=days, report_date=days, amount=rng.gamma(2, claims.rate / 2)
    )
    source = {"url": "sqlite:///book.db", "policies": "terms.sql", "claims": "claims.sql", "end_date": "exclusive"}
    endorsements = terms[10:60].assign(start_date="2024-05-01")  # each replaces its term, on the same rating factors
    path = project(tmp_path, pd.concat([terms, endorsements]), source=source, columns=None, family=family)
    with closing(sqlite3.connect(tmp_path / "book.db")) as database:
        claims.to_sql("claims", database, index=False)
    (tmp_path / "terms.sql").write_text("select policy_id, start_date, end_date, age, region from scored")
    (tmp_path / "claims.sql").write_text("select * from claims")
    header, base, *levels = TABLE.splitlines(keepends=True)
    (tmp_path / "tariff.csv").write_text(
        "".join([header, base, *levels[3:], "region,Other / Unknown,2\n", *levels[:3]])
    )
    rate = terms.rate.where(terms.index > 9, 2 * 0.3 * np.select([terms.age < 30, terms.age < 60], [1.6, 1], 0.7))

    result = tasks.load_result(run_period(path, "2024Q2").folder)
    claimed = claims.policy_id[claims.accident_date.dt.quarter == 2]
    assert result.ae.expected == pytest.approx(rate.sum() * 91 / 366 if family == "poisson" else rate[claimed].sum())
    assert (
        family == "gamma"
        or "tariff.csv gives its default relativity of region to 10 rows." in result.windows["monitor"].notes
    )


@pytest.mark.slow
def test_a_changed_table_needs_a_new_version_but_a_new_level_or_layout_does_not(tmp_path):
    path = project(tmp_path, *(book(period, rows=4000) for period in ("2024Q1", "2024Q2", "2024Q3", "2024Q4")))
    (tmp_path / "tariff.csv").write_text(TABLE.replace("0.3", "0.31"))
    run_period(path, "2024Q2")
    (tmp_path / "tariff.csv").write_text(TABLE)
    run_period(path, "2024Q2")  # a slip may be corrected while no other period rests on it

    pd.read_csv(io.StringIO(TABLE + "region,offshore,3\n"))[::-1].to_csv(tmp_path / "tariff.csv", sep=";", index=False)
    assert tasks.load_result(run_period(path, "2024Q3").folder).pooled.periods == ["2024Q2", "2024Q3"]

    (tmp_path / "tariff.csv").write_text(TABLE.replace("west,0.8", "west,0.9") + "region,offshore,3\n")
    with pytest.raises(InputError, match=r"2024Q3.* differs in region\..* new version.* recalibrations"):
        run_period(path, "2024Q4")
    assert tasks.load_result(run_period(project(tmp_path, version=2), "2024Q4").folder).pooled.periods == ["2024Q4"]


@pytest.mark.parametrize("start", [{"written_from": "2024-04-01"}, {"period": "2024Q2"}])
def test_a_recorded_factor_applies_on_top_of_the_table(file, start):
    monitor = book("2024Q2", lambda rows: 1.2)
    dated = {"periods": ("2024Q1", "2024Q2"), "written_date": "written", "recalibrations": [{"factor": 1.2, **start}]}
    result = assess(book(), monitor, **COLUMNS, tariff=file, resamples=0, **dated)
    assert (result.verdict, result.ae.expected / 1.2) == ("OK", expected(monitor))


def test_a_new_table_does_not_take_the_old_versions_changes_a_second_time(tmp_path):
    recorded = {"recalibrations": [{"written_from": "2024-04-01", "factor": 1.3}]}
    frames = [book(period, lambda rows: 1.3, 4000) for period in ("2024Q2", "2024Q3")]
    run_period(project(tmp_path, book(rows=4000), *frames, **recorded), "2024Q2")
    (tmp_path / "tariff.csv").write_text(TABLE.replace("0.3", "0.39"))
    result = tasks.load_result(run_period(project(tmp_path, version=2, **recorded), "2024Q3").folder)
    assert result.ae.expected / 1.3 == expected(frames[1])
    # A price would take a change that the run did not know of as made since, and ask for it to be undone.
    past = ModelRecord(Record(load_config(tmp_path / "drift.yaml")), MODEL)
    assert ([change.factor for change in past.recorded["1"]], past.summary.recorded) == ([1.3], [])


def test_a_book_that_a_table_scores_can_be_simulated(tmp_path):
    [model] = load_config(project(tmp_path, book(rows=4000))).models.values()
    simulated, _ = configured_book(model, None, None)
    assert set(simulated.features) == {"age", "region"}
    assert simulated.predicted.max() == pytest.approx(0.3 * 1.6 * 1.2)


def test_a_proposal_is_written_beside_the_report_but_never_over_the_table_in_use(drift, file, tmp_path):
    book(rows=4000).to_parquet("before.parquet")
    book("2024Q2", rows=4000).to_parquet("after.parquet")
    files = ["compare", "before.parquet", "after.parquet", *OPTIONS, "--out", "out", "--tariff"]
    assert drift(*files, file).status == 0
    assert pd.read_csv("out/proposed_tariff.csv").current.tolist() == pd.read_csv(file).relativity.tolist()
    assert "would be overwritten" in drift(*files, "out/proposed_tariff.csv").words


def test_an_event_may_name_a_factor_of_the_table(tmp_path):
    frames = book(), book("2024Q2", lambda rows: np.where(rows.region == "west", 3, 1))
    flood = {"from": "2024-04-01", "to": "2024-06-30", "reason": "Floods"}
    result = assess(
        *frames,
        **COLUMNS,
        tariff=pd.read_csv(io.StringIO(TABLE)),
        periods=("2024Q1", "2024Q2"),
        events=[flood | {"where": {"region": ["west"]}}],
        resamples=0,
    )
    assert (result.verdict, result.ae.expected) == ("OK", expected(frames[1][frames[1].region != "west"]))
    with pytest.raises(InputError, match="names 'county' in where, which is not among the features"):
        run_period(project(tmp_path, *frames, events=[flood | {"where": {"county": ["west"]}}]), "2024Q2")


@pytest.mark.parametrize("family", ["poisson", "bernoulli"])
def test_a_recorded_trend_is_no_shift_in_the_predictions(file, family):
    frames = [book(period).eval("claims = (claims > 0) * 1").assign(exposure=1) for period in ("2024Q1", "2025Q1")]
    settings = COLUMNS | {"family": family, "tariff": file, "periods": ("2024Q1", "2025Q1"), "resamples": 0}
    trended = assess(*frames, **settings, recalibrations=[{"written_from": "2023-06-01", "factor": 1.1, "trend": 0.08}])
    assert trended.prediction.psi == pytest.approx(assess(*frames, **settings).prediction.psi)
    assert trended.prediction.psi < 0.01
