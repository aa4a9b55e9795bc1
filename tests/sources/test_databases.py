"""One book in four databases, each with its own types, against the same book in memory."""

from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from upath import UPath

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.project import ModelConfig
from drift_tasks.errors import InputError, TransientError
from drift_tasks.simulation.immature import AS_AT, FAST, PERIODS, simulate_tables
from drift_tasks.sources import extract
from drift_tasks.sources.control import is_unchanged
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.frames import book_windows
from drift_tasks.sources.probe import check_source
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.warehouse.databases import database_named
from tests.sources import books
from tests.sources.books import scored_model
from tests.support.needs import slow

ROLES = dict(zip(("reference", "monitor"), PERIODS, strict=True))
FEATURES = {"driver_age": "numeric", "region": "categorical", "postcode": "categorical", "garaged": "categorical"}
POLICIES = "SELECT * FROM {} p WHERE start_date < :period_end AND end_date > :period_start; -- :not_a_parameter"
CLAIMS = "SELECT * FROM {} c WHERE 'at 12 :30; 5%' <> ''"
SERVED = ["sqlite", "duckdb", *slow("postgres", "psycopg2", "mariadb")]
SCORED = "SELECT * FROM scored WHERE day >= :period_start AND day < :period_end"


@cache
def book():
    policies, claims = simulate_tables(np.random.default_rng(0), FAST, reported_claims=1500)
    policies, claims = policies[policies.policy_id < 2000], claims[claims.policy_id < 2000]
    policies = policies.assign(
        predicted=policies.predicted.round(6),
        start_date=policies.start_date.dt.date,
        end_date=policies.end_date.dt.date,
        region=policies.region.astype(str).replace({"R01": 'Île, "de"\nFrance', "R02": None}),
        postcode=(policies.policy_id % 7).map("{:05}".format),
        garaged=policies.policy_id % 3 == 0,
    )
    return policies[["policy_id", "start_date", "end_date", "predicted", *FEATURES]], claims


def load(url, **tables):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    for name, (frame, types) in tables.items():
        frame.to_sql(name, engine, if_exists="replace", index=False, dtype=types)


def in_sqlite(folder, request):
    """Dates as text, with offsets; numbers as text in the claims."""
    policies, claims = book()
    reported = claims.report_date.dt.tz_localize("Australia/Sydney").map(pd.Timestamp.isoformat)
    claims = claims.assign(report_date=reported, policy_id=claims.policy_id.astype(str))
    load(f"sqlite:///{folder}/book.db", policies=(policies, None), claims=(claims, None))
    return {"url": "sqlite:///book.db"}, "policies", "claims"


def in_postgres(folder, request, driver="psycopg"):
    """Decimals, and times with a zone that fall on the day before in the server's."""
    policies, claims = book()
    url = request.getfixturevalue("postgres").replace("psycopg", driver)
    claims = claims.assign(report_date=claims.report_date.dt.tz_localize("Australia/Sydney"))
    load(url, policies=(policies, {"predicted": sa.Numeric(12, 6), "policy_id": sa.Numeric(20)}), claims=(claims, None))
    return {"url": url, "timezone": "Australia/Sydney"}, "policies", "claims"


def in_mariadb(folder, request):
    """Decimals, upper-case names, and no booleans."""
    policies, claims = (frame.rename(columns=str.upper) for frame in book())
    url = request.getfixturevalue("mariadb")
    load(url, policies=(policies, {"PREDICTED": sa.Numeric(12, 6)}), claims=(claims, None))
    return {"url": url}, "policies", "claims"


def in_duckdb(folder, request):
    """Parquet files beside the configuration, in another order."""
    policies, claims = (frame.sample(frac=1, random_state=0) for frame in book())
    policies.assign(predicted=[Decimal(f"{x:.6f}") for x in policies.predicted]).to_parquet(folder / "policies.parquet")
    claims.assign(report_date=claims.report_date.dt.tz_localize("Asia/Tokyo")).to_parquet(folder / "claims.parquet")
    return {"url": "duckdb:///:memory:", "timezone": "Asia/Tokyo"}, "'policies.parquet'", "'claims.parquet'"


def in_psycopg2(folder, request):
    return in_postgres(folder, request, "psycopg2")


@pytest.mark.parametrize("place", [in_sqlite, in_duckdb, *slow(in_postgres, in_psycopg2, in_mariadb)])
def test_every_database_gives_the_same_result(tmp_path, request, place):
    source, policies, claims = place(tmp_path, request)
    (tmp_path / "policies.sql").write_text(POLICIES.format(policies))
    (tmp_path / "claims.sql").write_text(CLAIMS.format(claims))
    source |= {"policies": "policies.sql", "claims": "claims.sql", "end_date": "exclusive"}
    settings = {"family": "poisson", "reference": "2024Q3", "source": source, "features": FEATURES, "resamples": 20}
    model = ModelConfig.model_validate(settings, context={"folder": tmp_path})

    assert "first 1,000 rows are readable" in check_source(model, PERIODS[1], AS_AT)[2]
    extract_windows(model, ROLES, AS_AT, UPath(tmp_path / "extract"))
    terms, claimed = book()
    if place in (in_sqlite, in_mariadb):  # they hold a boolean as 1 or 0, and its levels are named so
        terms = terms.astype({"garaged": int})
    in_memory = book_windows(terms, claimed, model, periods=PERIODS, as_at=AS_AT, end_date="exclusive")
    stored, expected = (
        Assessor(model, w, RunInfo()).run() for w in (open_windows(UPath(tmp_path / "extract")), in_memory)
    )
    assert stored.to_dict() == expected.to_dict()
    assert stored.verdict != "NO_VERDICT"


@pytest.fixture(params=SERVED)
def url(request, tmp_path):
    """A database that holds a table of scored rows."""
    frame = books.scored().assign(day=[date(2024, 2, 1), date(2025, 2, 1)] * 200)
    if request.param == "duckdb":
        with duckdb.connect(tmp_path / "book.duckdb") as connection:
            connection.from_df(frame).create("scored")
        return f"duckdb:///{tmp_path}/book.duckdb"
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/a #1.db"
    else:
        url = request.getfixturevalue("mariadb" if request.param == "mariadb" else "postgres")
    url = url.replace("psycopg", "psycopg2") if request.param == "psycopg2" else url
    load(url, scored=(frame, None))
    return url


def run(folder, url, sql=SCORED, **source):
    extract_windows(scored_model(folder, url, sql, source), books.ROLES, books.AS_AT, UPath(folder / "extract"))
    return open_windows(UPath(folder / "extract"))


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_no_query_can_write(tmp_path, url):
    attempts = ["DELETE FROM scored WHERE day >= :period_start", f"{SCORED}; DELETE FROM scored"]
    if url.startswith("postgresql"):
        body = "$$ DELETE FROM scored; SELECT 1 $$ LANGUAGE sql"
        execute(url, f"CREATE OR REPLACE FUNCTION wipe() RETURNS int AS {body}")
    if url.startswith("mysql"):
        execute(url, "CREATE OR REPLACE TABLE audit (n int)")
        execute(url, "CREATE OR REPLACE FUNCTION wipe() RETURNS int BEGIN DELETE FROM audit; RETURN 1; END")
    served = url.startswith(("postgresql", "mysql"))
    attempts.append(f"{SCORED} AND wipe() = 1" if served else f"WITH t AS (SELECT 1) {attempts[0]}")
    for sql in attempts:
        with pytest.raises(InputError, match=r"(?i)one SELECT|read.?only.*Fix"):
            run(tmp_path, url, sql)
    assert run(tmp_path, url).monitor.info.reconciliation[0].used.rows == 200


@pytest.mark.parametrize("sql", [SCORED.replace("scored", "nowhere"), SCORED.replace("*", "nonsense"), f"{SCORED} AND"])
def test_bad_sql_is_not_worth_a_retry(tmp_path, url, sql):
    with pytest.raises(InputError, match=r"rejected extract\.sql"):
        run(tmp_path, url, sql)


def test_a_decimal_category_is_named_alike_everywhere(tmp_path, url):
    model = scored_model(
        tmp_path,
        url,
        SCORED.replace("*", "scored.*, CAST(1.5 AS DECIMAL(6, 2)) AS litres"),
        features={"litres": "categorical"},
    )
    extract_windows(model, books.ROLES, books.AS_AT, UPath(tmp_path / "extract"))
    assert open_windows(UPath(tmp_path / "extract")).monitor.feature("litres").names == ["1.5"]


def test_a_slow_query_is_stopped_in_the_database(tmp_path, url):
    endless = "SELECT max(a.claims + b.claims * c.claims * d.claims * e.claims) FROM scored a, scored b, scored c"
    with pytest.raises(TransientError, match="timeout of 1 seconds"):
        run(tmp_path, url, f"{SCORED} AND claims < ({endless}, scored d, scored e)", timeout_seconds=1)


@pytest.mark.parametrize("url", SERVED[:-1], indirect=True)  # DuckDB lets no one write to a file that is being read
def test_both_windows_see_one_state_of_the_data(tmp_path, url, monkeypatch):
    if url.startswith("sqlite"):
        execute(url, "PRAGMA journal_mode = WAL")
    store = extract.stored.store_window

    def store_while_the_table_is_emptied(*arguments):
        execute(url, "DELETE FROM scored")
        return store(*arguments)

    monkeypatch.setattr(extract.stored, "store_window", store_while_the_table_is_emptied)
    assert len(run(tmp_path, url).monitor.exposure()) == 200


def test_a_models_own_parameters_are_bound_everywhere(tmp_path, url):
    text = r"St John's \ 5% :x; --"
    parameters = {"text": text, "again": text, "counts": [0, 1], "since": date(2025, 1, 1), "nothing": None}
    sql = f"{SCORED} AND :text = :again AND length(:text) = {len(text)} AND claims IN :counts AND :nothing IS NULL"
    sql += " AND (day >= :since OR claims = 0) /* it's :not_one */"
    windows = run(tmp_path, url, sql, parameters=parameters)
    assert [set(window.outcomes().actual) for window in (windows.reference, windows.monitor)] == [{0}, {0, 1}]


@pytest.mark.parametrize("in_database", [True, False])
def test_control_totals_show_one_corrected_feature(tmp_path, url, monkeypatch, in_database):
    def model(below):
        sql = f"SELECT s.*, CASE WHEN predicted < {below} THEN 'south' ELSE 'north' END AS area FROM ({SCORED}) s"
        return scored_model(tmp_path, url, sql, features={"area": "categorical"})

    def control(below):
        with QueryCache(model(below), books.AS_AT) as cache:
            if in_database:
                monkeypatch.setattr(cache, "rows", lambda span: pytest.fail("The rows were read."))
            else:
                monkeypatch.setattr(type(database_named(cache.warehouse.backend)), "row_hash", "")
            return cache.control_totals(books.ROLES["monitor"])

    lowest, second = np.sort(books.scored().predicted[1::2])[:2]
    before, after = control(0), control((lowest + second) / 2)
    assert is_unchanged(before, control(0))
    assert (is_unchanged(before, after), after["query"]) == (False, pytest.approx(before["query"]))


@pytest.mark.parametrize("in_database", [True, False])
@pytest.mark.parametrize("column", ["end_date", "cancel_date"])
@pytest.mark.parametrize("url", [each for each in SERVED if each != "duckdb"], indirect=True)
def test_control_totals_show_a_backdated_cancellation_and_no_later_one(tmp_path, url, monkeypatch, column, in_database):
    (tmp_path / "policies.sql").write_text(POLICIES.format("policies"))
    (tmp_path / "claims.sql").write_text(CLAIMS.format("claims"))
    source = {"url": url, "policies": "policies.sql", "claims": "claims.sql", "end_date": "exclusive"}
    settings = {"family": "poisson", "reference": "2024Q3", "source": source, "features": FEATURES}
    model = ModelConfig.model_validate(settings, context={"folder": tmp_path})
    (policies, claims), period = book(), PERIODS[1]
    term = policies.index[(policies.start_date < period.start) & (policies.end_date > period.end + timedelta(20))][0]

    def control(cancelled):
        terms = policies.assign(cancel_date=None) if column == "cancel_date" else policies.copy()
        if cancelled:
            terms.loc[term, column] = cancelled
        load(url, policies=(terms, {column: sa.Date}), claims=(claims, None))
        with QueryCache(model, AS_AT) as cache:
            if in_database:
                monkeypatch.setattr(cache, "rows", lambda span: pytest.fail("The rows were read."))
            else:
                monkeypatch.setattr(type(database_named(cache.warehouse.backend)), "row_hash", "")
            return cache.control_totals(period)

    before = control(None)
    assert is_unchanged(before, control(period.end + timedelta(10)))
    assert not is_unchanged(before, control(period.end - timedelta(10)))
