"""The proposed table, read back and held against the truth."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression

from drift_tasks import assess
from drift_tasks.config.tariff import FactorTable, RatingTable
from drift_tasks.reporting.tariff_tables import as_csv
from drift_tasks.sources.tariff.adjusting import Adjustment, cut_for
from drift_tasks.stats.where import Range
from drift_tasks.steps import audit, tasks
from tests.steps.helpers import run_period
from tests.support.needs import real_book
from tests.tariff.books import COLUMNS, TABLE, book, project
from tests.tariff.test_reading import model, scores

CHANNEL = {"channel": "categorical"}


@pytest.fixture
def propose(tmp_path):
    def run(reference, monitor, table=TABLE, **settings):
        (tmp_path / "tariff.csv").write_text(table, encoding="utf-8")
        result = assess(reference, monitor, **COLUMNS | {"tariff": tmp_path / "tariff.csv", "resamples": 0} | settings)
        (tmp_path / "proposed.csv").write_bytes(as_csv(result.proposed_tariff))
        return result, tmp_path / "proposed.csv"

    return run


def mispricing(rate, truth):
    return np.sqrt(np.average(np.square(np.log(rate / truth)), weights=truth))


def test_a_healthy_table_comes_back_as_it_was(propose, tmp_path):
    result, proposed = propose(book(), book("2024Q2"), features=CHANNEL)
    assert result.verdict == "OK"
    assert model(proposed).tariff.sha256 == model(tmp_path / "tariff.csv").tariff.sha256


def test_a_level_that_is_off_moves_only_the_base(propose):
    monitor = book("2024Q2", lambda rows: 1.2)
    result, proposed = propose(book(), monitor)
    assert scores(proposed, monitor).rate == pytest.approx(monitor.rate * result.changes[0].factor, rel=1e-5)


TRUTHS = {
    "a level": lambda rows: np.where(rows.region == "west", 1.6, 1),
    "a band and the level": lambda rows: np.where(rows.age < 30, 1.7, 1.15),
    "a feature that the table lacks": lambda rows: np.where(rows.channel == "phone", 1.7, 1),
    "two factors together": lambda rows: np.where((rows.region == "north") & (rows.age < 30), 2, 1),
}


@pytest.mark.parametrize("fault", TRUTHS)
def test_the_proposal_removes_most_of_the_mispricing(propose, fault):
    monitor = book("2024Q2", TRUTHS[fault], 50_000)
    result, proposed = propose(book(rows=50_000), monitor, features=CHANNEL)
    truth = monitor.rate * TRUTHS[fault](monitor)
    assert result.verdict == "REFIT"
    assert mispricing(scores(proposed, monitor).rate, truth) < mispricing(monitor.rate, truth) / 3
    assert ("channel" in set(pd.read_csv(proposed).factor)) == ("lacks" in fault)


def test_a_factor_that_may_not_be_priced_on_keeps_its_relativities(propose):
    monitor = book("2024Q2", lambda rows: TRUTHS["a level"](rows) * np.where(rows.age < 30, 1.5, 1))
    _, proposed = propose(book(), monitor, features={"region": {"type": "categorical", "priced": False}})
    table = pd.read_csv(proposed).set_index("level")
    assert table.query("factor == 'region'").relativity.tolist() == [1.2, 1, 0.9, 0.8]
    assert table.relativity["[18, 30)"] / table.relativity["[30, 60)"] == pytest.approx(2.4, rel=0.1)


@pytest.mark.parametrize("base", [0.3, 4])
def test_a_table_of_odds_is_corrected_on_the_odds_whichever_outcome_is_rarer(propose, base):
    def trials(period, west):
        rows = book(period, rows=60_000)
        truth = expit(np.log(rows.rate * base / 0.3 * np.where(rows.region == "west", west, 1)))
        return rows.assign(truth=truth, exposure=1, claims=np.random.default_rng(west).binomial(1, truth))

    monitor = trials("2024Q2", 2)
    _, proposed = propose(trials("2024Q1", 1), monitor, TABLE.replace("0.3", str(base)), family="bernoulli")
    assert np.std(logit(scores(proposed, monitor, family="bernoulli").rate) - logit(monitor.truth)) < 0.08


def test_recorded_changes_are_in_the_proposal(propose):
    recorded = [
        {"period": "2024Q2", "factor": 1.1},
        {"period": "2024Q2", "factor": 1.3, "where": {"age": {"from": 25, "below": 40}}},
        {"period": "2024Q2", "factor": 1.5, "where": {"channel": ["phone"], "region": ["west"]}},
    ]

    def truth(rows):
        return (
            1.1
            * np.where(rows.age.between(25, 39), 1.3, 1)
            * np.where((rows.channel == "phone") & (rows.region == "west"), 1.5, 1)
        )

    monitor = book("2024Q2", truth)
    result, proposed = propose(book(), monitor, features=CHANNEL, recalibrations=recorded, periods=("2024Q1", "2024Q2"))
    assert result.verdict == "OK"
    assert scores(proposed, monitor).rate == pytest.approx(monitor.rate * truth(monitor), rel=1e-5)


def test_a_level_stays_text_and_the_exposure_of_a_few_policies_is_withheld(propose):
    frames = [book(period).replace({"region": {"west": "=1+1", "east": "Zürich"}}) for period in ("2024Q1", "2024Q2")]
    frames[1].loc[:1, "region"] = "offshore"
    table = TABLE.replace("west", "=1+1").replace("east", "Zürich") + "region,offshore,1\n"
    _, proposed = propose(*frames, table)
    regions = pd.read_csv(proposed).query("factor == 'region'").set_index("level").exposure
    assert "'=1+1" in regions and np.isnan(regions["offshore"]) and regions.isna().sum() == 2
    assert scores(proposed, frames[0]).rate == pytest.approx(frames[0].rate)


SPARSE = {
    "base": 1,
    "tables": [
        {"factors": ["x"], "rows": [[["10-19"], 2], [["20-29"], 3], [["default"], 5]]},
        {"factors": ["y"], "rows": [[["a"], 7], [["(missing)"], 11], [["Other"], 13]]},
        {"factors": ["y", "x"], "rows": [[["a", "<15"], 17], [["default", "default"], 19]]},
    ],
}
EDGES = st.none() | st.integers(0, 40)
RANGES = st.tuples(EDGES, EDGES).filter(lambda ends: ends != (None, None) and (None in ends or ends[0] < ends[1]))
CONDITIONS = {
    "x": RANGES | st.lists(st.sampled_from(["12", "35", None]), min_size=1, unique=True),
    "y": st.lists(st.sampled_from(["a", "b", None]), min_size=1, unique=True),
    "z": st.lists(st.sampled_from(["p", None]), min_size=1, unique=True),
}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.fixed_dictionaries({}, optional=CONDITIONS).filter(bool), min_size=1, max_size=3))
def test_a_table_with_loadings_folded_in_scores_as_the_table_times_the_loadings(wheres):
    axes = {"x": [*np.arange(-1, 42, 0.5), np.nan], "y": ["a", "b", "c", None], "z": ["p", "q", None]}
    risks = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    source = {"file": "t", "content": SPARSE}
    expected, loadings = scores(source, risks).rate, []
    for factor, where in enumerate(wheres, 2):
        inside = np.ones(len(risks), bool)
        for name, part in where.items():
            if isinstance(part, tuple):
                inside &= risks.x.between(
                    -99 if part[0] is None else part[0], 99 if part[1] is None else part[1], "left"
                )
            else:
                named = [float(each) if name == "x" else each for each in part if each]
                inside &= risks[name].isin(named) | (risks[name].isna() & (None in part))
        expected = expected * np.where(inside, factor, 1)
        typed = {
            name: Range(start=part[0], below=part[1]) if isinstance(part, tuple) else part
            for name, part in where.items()
        }
        loadings.append(Adjustment.loading(factor, typed, ["x"]))
    tables = [
        FactorTable(
            factors=cells.table.factors,
            rows=[
                (levels, value * multiple)
                for (levels, value), multiple in zip(cells.table.rows, cells.multiples(loadings), strict=True)
            ],
        )
        for cells in cut_for(model(source).tariff, loadings, ["x"])
    ]
    assert scores({"file": "t", "content": RatingTable(base=1, tables=tables)}, risks).rate == pytest.approx(expected)


@pytest.mark.slow
def test_a_run_seals_its_proposal_which_then_serves_as_the_next_version(tmp_path):
    frames = [book(period, TRUTHS["a level"]) for period in ("2024Q2", "2024Q3")]
    finished = run_period(project(tmp_path, book(), *frames), "2024Q2")
    folder = Path(finished.folder)
    table = pd.read_csv(folder / "proposed_tariff.csv")
    assert (finished.verdict, list(table.columns[:3])) == ("REFIT", ["factor", "level", "relativity"])
    regions = table.query("factor == 'region'").set_index("level")
    assert regions.exposure.to_dict() == pytest.approx(frames[0].groupby("region").exposure.sum().to_dict())
    assert regions.relativity["south"] == 1
    assert regions.credibility.between(0.9, 1).all()
    [copy] = tmp_path.glob("*/_site/*/2024Q2/*")
    for place in (folder, copy):
        assert 'href="proposed_tariff.csv"' in (place / "report.html").read_text()
        assert pd.read_csv(place / "proposed_tariff.csv").equals(table)
    heading, *rows = openpyxl.load_workbook(folder / "tables.xlsx")["Proposed tariff"].values
    assert [row[heading.index("Proposed")] for row in rows] == table.relativity.tolist()

    path = project(tmp_path, tariff=str(folder / "proposed_tariff.csv"), version=2)
    assert tasks.load_result(run_period(path, "2024Q3").folder).verdict == "OK"
    assert audit.verify(folder).ok
    (folder / "proposed_tariff.csv").write_text(TABLE)
    assert audit.verify(folder).altered == ["proposed_tariff.csv"]


@pytest.mark.slow
def test_on_the_french_panel_the_table_proposed_by_2004_beats_the_original_afterwards(drift, tmp_path):
    panel, factors = real_book("france_panel"), ["usage", "vehicle_type", "power"]
    dummies = pd.get_dummies(panel[factors], prefix_sep="|")
    fit = LinearRegression().fit(dummies, np.log(panel.predicted_freq))  # recovers the table behind the predictions
    lines = [
        ("base", "", np.exp(fit.intercept_)),
        *((*name.split("|"), np.exp(b)) for name, b in zip(dummies, fit.coef_, strict=True)),
    ]
    known = panel[panel.year <= 2004].assign(period_start=lambda rows: rows.year.astype(str) + "-01-01")
    path = project(tmp_path, known, reference="2002", schedule="yearly", columns=COLUMNS | {"policy_id": "policy_id"})
    pd.DataFrame(lines, columns=["factor", "level", "relativity"]).to_csv(tmp_path / "tariff.csv", index=False)
    assert scores(tmp_path / "tariff.csv", panel).rate == pytest.approx(panel.predicted_freq.to_numpy(), rel=1e-2)

    proposed = [Path(run_period(path, year).folder) / "proposed_tariff.csv" for year in ("2003", "2004")][-1]
    panel[panel.year > 2004].to_parquet("later.parquet")
    options = ["--actual", "claims", "--exposure", "exposure", "--policy-id", "policy_id", "--json"]
    (answer,) = drift(
        "challenge", "later.parquet", "--tariff", "tariff.csv", "--challenger-tariff", proposed, *options
    ).json
    assert answer["winner"] == "challenger" and answer["deviance"]["low"] > 0.1
