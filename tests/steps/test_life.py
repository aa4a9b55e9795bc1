"""A model's life through the steps: first periods, new versions and backfills."""

import json
from collections import Counter

import numpy as np
import pytest

from drift_tasks import assess
from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.record.verification import differences
from drift_tasks.reporting.wording import model_history
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.steps import tasks
from drift_tasks.steps.checking import check_model
from drift_tasks.steps.compare import compare
from drift_tasks.steps.planning import plan
from drift_tasks.steps.progress import RunInProgress
from drift_tasks.steps.tasks import backfill
from tests.sources import books, renewing
from tests.sources.renewing import AS_AT, SHAPES, expected, total

VERSIONED = {"version": "model"}


def replaced_on(day, policies=4000):
    """A crude first version, and a second that is exactly right."""
    terms = renewing.terms(policies)
    new = terms.start_date >= day
    crude = terms.tariff**0.2 * terms.tariff.mean() / (terms.tariff**0.2).mean()
    return terms.assign(predicted=terms.tariff.where(new, crude), model=np.where(new, "v2", "v1"))


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    return folder, renewing.write(folder, replaced_on("2025-06-01"))


@pytest.fixture
def configured(book, tmp_path):
    def configured(shape="scored", columns=(), **changes):
        path = book[0] / "drift.yaml"
        models = {"m": renewing.settings(shape, columns, **changes)}
        path.write_text(json.dumps({"output": str(tmp_path), "models": models}))
        return load_config(path)

    return configured


def extract(config, period, **options):
    """The run's inputs and windows, without the time that its statistics and its report would take."""
    progress = RunInProgress(config, plan(config, "m", period, as_at=AS_AT, **options))
    progress.extract()
    return progress.inputs, open_windows(progress.folder.extracts)


def run(config, period):
    return tasks.load_result(tasks.run_all(config, plan(config, "m", period, as_at=AS_AT)).folder)


@pytest.mark.parametrize(
    ("shape", "changes", "first"),
    [("scored", {}, "2024Q1"), ("scored", {"trained_until": "2024-05-10"}, "2024Q3"), ("tables", {}, "2024Q1")],
)
def test_the_first_period_is_the_first_with_data_after_training(configured, shape, changes, first):
    """The tables have terms from 2023, but no claims."""
    config = configured(shape, reference="first_period", **changes)
    assert extract(config, "2025Q1")[0].periods["reference"] == first
    inputs, windows = extract(config, first)
    assert (inputs.periods["reference"], windows.monitor.info.is_own_reference) == (first, True)
    assert "rows are readable" in " ".join(check_model(config, "m", None))


def test_only_a_period_that_is_configured_so_is_its_own_reference(configured):
    config = configured(reference="2024Q1..2024Q4")
    assert plan(config, "m", "2025Q1").reference == "2024Q1..2024Q4"
    assert plan(config, "m", "2024Q3", backfill=True).reference == "2024Q3"
    assert plan(configured(), "m", "2024Q1").reference == "2024Q1"
    assert plan(config, "m", "2024Q3", reference="2024q1..2024Q2").reference_overridden
    for reference in (None, "2024Q3"):
        with pytest.raises(InputError, match="does not come after"):
            plan(config, "m", "2024Q3", reference=reference)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reference", ["2024Q1", "first_period", "same_period_last_year"])
def test_the_version_in_force_is_judged_against_its_own_first_period(book, configured, shape, reference):
    """It starts in 2025Q2, but with too few claims to be a reference."""
    config, given = configured(shape, VERSIONED, reference=reference), book[1]
    for period, serving in (("2025Q2", "2025Q2"), ("2025Q3", "2025Q3"), ("2026Q1", "2025Q3")):
        inputs, windows = extract(config, period)
        assert (inputs.spec.version, inputs.periods["reference"]) == ("v2", serving)
    for window in (windows.reference, windows.monitor):
        rows = given[given.period == window.info.period]
        own = rows[rows.model == "v2"]
        assert (expected(window), window.outcomes().actual.sum()) == (pytest.approx(total(own)), own.claims.sum())
        assert window.feature("age") @ window.exposure() == pytest.approx(total(own, "age"))
        assert window.info.versions == pytest.approx(dict(rows.groupby("model").exposure.sum() / rows.exposure.sum()))
        assert window.info.reconciliation[-1].left_out[0].rows == len(rows) - len(own)


def test_a_configured_version_is_judged_while_it_runs_off(book, configured):
    inputs, windows = extract(configured("tables", VERSIONED, version="V1"), "2025Q4")
    assert inputs.periods["reference"] == "2024Q1"
    own = book[1].query("period == '2025Q4' and model == 'v1'")
    assert expected(windows.monitor) == pytest.approx(total(own, "predicted"))
    with pytest.raises(InputError, match="names version v3 in no row of 2025Q4"):
        extract(configured("scored", VERSIONED, version="v3"), "2025Q4")
    with pytest.raises(InputError, match="names version v2 in no row of 2024Q2"):
        extract(configured("scored", VERSIONED), "2025Q4", reference="2024Q2")


def test_the_factors_and_the_reference_of_the_old_version_go_with_it(book, configured):
    changes = [{"written_from": "2025-03-01", "factor": 1.2}]
    config = configured("scored", VERSIONED, recalibrations=changes, trained_until="2025-03-31")
    inputs, windows = extract(config, "2025Q4")
    assert (inputs.spec.recalibrations, inputs.periods["reference"]) == ([], "2025Q3")
    assert expected(windows.monitor) == pytest.approx(total(book[1].query("period == '2025Q4' and model == 'v2'")))


@pytest.mark.slow
def test_without_a_version_column_the_record_tells_where_a_version_starts(book, configured):
    def filtered(version, **changes):
        (book[0] / "one.sql").write_text(renewing.SQL["query"] + " AND model = :model")
        source = {"url": "sqlite:///book.db", "query": "one.sql", "parameters": {"model": version}}
        return configured(source=source, version=version, **changes)

    with pytest.raises(InputError, match=r"no rows in one\.sql for 2024Q1"):
        extract(filtered("v2"), "2025Q4")
    run(filtered("v1"), "2025Q1")
    assert extract(filtered("v2"), "2025Q4")[0].periods["reference"] == "2025Q3"
    for dated, first in (({}, "2025Q4"), ({"trained_until": "2025-06-30"}, "2025Q3")):
        config = configured(version="v2", reference="first_period", **dated)
        assert extract(config, "2025Q4")[0].periods["reference"] == first


def test_a_much_better_new_version_is_not_told_to_refit(configured):
    config = configured("tables", VERSIONED)
    first, later = run(config, "2025Q3"), run(config, "2026Q1")
    assert [(each.model.version, each.verdict) for each in (first, later)] == [("v2", "OK")] * 2
    assert "2024Q1 holds too little of version v2, so its level is judged" in model_history.lines(first)[1]
    assert model_history.lines(later) == [
        "Only version v2 is judged. 2026Q1 was scored by version v2 (71%) and version v1 (29%); "
        "2025Q3 by version v1 (79%) and version v2 (21%).",
        "2024Q1 holds too little of version v2, so its first period, 2025Q3, is the reference.",
    ]


@pytest.mark.parametrize(
    ("before", "after", "in_force"),
    [
        ({"old": 100}, {"old": 95, "new": 5}, "new"),
        ({"old": 60, "new": 40}, {"old": 35, "new": 65}, "new"),
        ({"v8": 100}, {"v9": 80, "v10": 20}, "v10"),
        ({"1": 60, "2": 40}, {"1": 80, "2": 20}, "1"),  # withdrawn
        ({"1": 100}, {"1": 99.8, "test": 0.2}, "1"),
        ({None: 100}, {None: 70, "2": 30}, "2"),
    ],
)
def test_without_dates_the_shares_tell_the_version_in_force(before, after, in_force):
    def frame(shares):
        return books.scored(1000).assign(model=np.repeat(list(shares), [round(10 * n) for n in shares.values()]))

    result = assess(frame(before), frame(after), **books.COLUMNS, version="model", resamples=0)
    assert result.model.version == in_force
    assert result.facts["monitor"].rows == round(10 * after[in_force])


def test_two_files_of_different_versions_are_not_compared(book, tmp_path):
    paths = [tmp_path / f"{period}.csv" for period in ("2024Q1", "2026Q1")]
    for path in paths:
        book[1][book[1].period == path.stem].to_csv(path, index=False)
    new, old = (compare(*paths, **books.COLUMNS, columns=VERSIONED, **more) for more in ({}, {"version": "v1"}))
    assert (new.model.version, new.verdict, new.windows["monitor"].is_own_reference) == ("v2", "OK", True)
    assert (old.model.version, old.windows["reference"].label) == ("v1", "2024Q1.csv")


def test_a_files_versions_are_names_and_not_numbers(tmp_path):
    rows = books.scored(1000).assign(model=["1.1"] * 700 + ["1.10"] * 300)
    rows.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    result = compare(tmp_path / "rows.csv", tmp_path / "rows.csv", **books.COLUMNS, columns=VERSIONED)
    assert (result.model.version, result.facts["monitor"].rows) == ("1.10", 300)


def test_a_column_of_ids_is_no_version_column():
    rows = books.scored().assign(id=range(400))
    with pytest.raises(InputError, match="more than 20 values"):
        assess(rows, rows, **books.COLUMNS, version="id")


@pytest.mark.parametrize("reference", ["2024Q1", "previous_period"])
@pytest.mark.slow
def test_a_backfill_reads_nothing_twice_and_gives_what_a_run_gives(configured, monkeypatch, reference):
    reads, table = Counter(), Warehouse.table

    def counted(self, query, dates, needs, name):
        reads[name] += 1
        return table(self, query, dates, needs, name)

    monkeypatch.setattr(Warehouse, "table", counted)
    config = configured("tables", reference=reference)
    *earlier, last = backfill(config, "m", "2024Q2", "2024Q4", as_at=AS_AT)
    assert not [each.error for each in earlier if each.error]
    again = {name for name, times in reads.items() if times > 1}
    assert set(reads) >= {"claims.sql", *(f"policies.sql for 2024Q{n}" for n in (1, 2, 3, 4))}
    assert again <= {name for name in reads if name < "policies.sql for 2023" and name.startswith("policies")}  # empty
    assert not list(differences(tasks.load_result(last.finished.folder).to_dict(), run(config, "2024Q4").to_dict()))
