"""Each file is written from a known process, so its right reading is known too."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.patterns import ALL
from drift_tasks.errors import InputError
from drift_tasks.sources.reserving.given import given_patterns, read_patterns
from drift_tasks.sources.reserving.triangles import read_triangles
from tests.sources.test_files import saved, workbook
from tests.support.errors import settings_named

TODAY = date(2025, 10, 31)


def claims_by(age, months):
    """Of 10,000 claims spread evenly over a period, with exponential delays of a mean of half its length, plus one."""
    mean, begun = months / 2 + 1, min(age, months)
    return round(10_000 * (begun - mean * (np.exp((begun - age) / mean) - np.exp(-age / mean))) / months)


def cells(first, months, last, step=None, first_age=None):
    step, rows = step or months, []
    for start in pd.period_range(first, last, freq="M")[::months]:
        for age in range(first_age or step, (pd.Period(last) - start).n + 2, step):
            rows.append((start, start + months - 1, start + age - 1, age, claims_by(age, months)))
    frame = pd.DataFrame(rows, columns=["start", "end", "valued", "age", "value"])
    return frame.assign(increment=frame.groupby("start").value.diff().fillna(frame.value), year=frame.start.dt.year)


def opens(months):
    return months.dt.start_time.dt.date


def closes(months):
    return months.dt.end_time.dt.date


def split(frame):
    return frame.year.map(lambda year: f"{year}/{(year + 1) % 100:02}")


def long(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def wide(origin, when, value, change=lambda table: table, **saving):
    table = pd.DataFrame({"origin": origin, "when": when, "value": value})
    table = table.pivot(index="origin", columns="when", values="value")[list(dict.fromkeys(when))]
    return change(table).to_csv(**saving)


M, Q, Y = cells("2023-10", 1, "2025-09"), cells("2022-10", 3, "2025-09"), cells("2018-01", 12, "2024-12")
FISCAL, HALVES = cells("2018-07", 12, "2025-06"), cells("2021-01", 6, "2025-06")
BY_QUARTER, SEPTEMBERS = cells("2019-01", 12, "2025-09", 3), cells("2018-01", 12, "2025-09", first_age=9)
PART_YEAR = pd.concat([Y, SEPTEMBERS[SEPTEMBERS.valued == "2025-09"]], ignore_index=True)
LATELY = Y[Y.valued >= "2021-12"]
QUARTER = Q.start.dt.asfreq("Q")
SPARSE = M[M.increment > 0]
INCREMENTS, JULY = {"incremental": True}, {"year_starts": 7}

READABLE = {
    "valuation dates": (Q, long(origin=opens(Q.start), valuation=closes(Q.valued), value=Q.value), {}),
    "steps dated by first days": (Q, long(origin=opens(Q.start), development=opens(Q.valued - 2), value=Q.value), {}),
    "valued the next morning": (Q, long(origin=opens(Q.start), as_at=opens(Q.valued + 1), value=Q.value), {}),
    "months named as in Excel": (Q, wide(Q.end.dt.strftime("%b-%y"), Q.valued.dt.strftime("%b-%y"), Q.value), {}),
    "last working days": (Q, long(aq=QUARTER, valued=closes(Q.valued) - pd.Timedelta(days=2), n=Q.value), {}),
    "quarters across": (Q, wide(Q.start.dt.asfreq("Q").dt.strftime("Q%q %Y"), Q.valued.dt.asfreq("Q"), Q.value), {}),
    "dates across": (Q, wide(QUARTER, Q.valued.dt.end_time.dt.strftime("%d/%m/%Y"), Q.value), {}),
    "steps from 0": (Q, wide(QUARTER, Q.age // 3 - 1, Q.value), {}),
    "steps from 1": (Q, wide(QUARTER, Q.age // 3, Q.value), {}),
    "months from 0": (Q, wide(QUARTER, Q.age - 3, Q.value), {}),
    "an empty age 0": (Q, wide(QUARTER, Q.age, Q.value, lambda table: table.assign(**{"0": 0})), {}),
    "newest first": (Q, wide(QUARTER, Q.age, Q.value, lambda table: table[::-1]), {}),
    "padded with zeros": (Q, wide(QUARTER, Q.age, Q.value, na_rep="0"), {}),
    "carried forward": (Q, wide(QUARTER, Q.age, Q.value, lambda table: table.ffill(axis=1)), {}),
    "increments padded with zeros": (Q, wide(QUARTER, Q.age // 3, Q.increment, na_rep="0"), INCREMENTS),
    "months": (M, wide(M.start, M.age - 1, M.value), {}),
    "half-years": (
        HALVES,
        wide(HALVES.year.astype(str) + "H" + (HALVES.end.dt.month // 6).astype(str), HALVES.age, HALVES.value),
        {},
    ),
    "years across": (Y, wide(Y.year, Y.valued.dt.year, Y.value), {}),
    "years across with a word": (
        Y,
        wide("AY " + Y.year.astype(str), "Paid " + Y.valued.dt.year.astype(str), Y.value),
        {},
    ),
    "saved by R": (Y, wide(Y.year, "X" + Y.age.astype(str), Y.value, pd.DataFrame.reset_index, na_rep="NA"), {}),
    "saved by SAS": (Y, wide(Y.year, "_" + Y.age.astype(str), Y.value, na_rep="."), {}),
    "a premium beside each cell": (Y, long(origin=Y.year, age_months=Y.age, claims=Y.value, base=Y.year * 7), {}),
    "a premium beside each row": (Y, wide(Y.year, Y.age, Y.value, lambda table: table.assign(Premium=9e5)), {}),
    "both a year and a lag": (
        Y,
        long(AccidentYear=Y.year, DevelopmentYear=Y.valued.dt.year, DevelopmentLag=Y.age // 12, Paid=Y.value),
        {},
    ),
    "each period named once": (Y, long(origin=Y.year.mask(Y.age > 12), dev=Y.age, value=Y.value), {}),
    "a row of earlier years": (Y, wide(Y.year, Y.age, Y.value) + "2017 & prior,,,,,,,99\n", {}),
    "named columns": (
        Y,
        long(jahr=Y.year, stand=closes(Y.valued), a=Y.value, b=Y.age),
        {"columns": {"origin": "Jahr", "valuation": "stand", "value": "a"}},
    ),
    "the latest diagonals only": (LATELY, wide(Y.year, Y.age, Y.value.where(Y.valued >= "2021-12", 0)), {}),
    "years by quarter": (BY_QUARTER, wide(BY_QUARTER.year, BY_QUARTER.age // 3, BY_QUARTER.value), {}),
    "ages 9, 21, 33": (SEPTEMBERS, wide(SEPTEMBERS.year, SEPTEMBERS.age, SEPTEMBERS.value), {}),
    "valued each September": (
        SEPTEMBERS,
        wide(SEPTEMBERS.year, closes(SEPTEMBERS.valued), SEPTEMBERS.value),
        {"year_starts": 1},
    ),
    "a part-year last diagonal": (
        Y,
        long(origin=PART_YEAR.year, valuation=closes(PART_YEAR.valued), value=PART_YEAR.value),
        {},
    ),
    "the same by age": (Y, wide(PART_YEAR.year, PART_YEAR.age, PART_YEAR.value), {}),
    "the same by first days": (Y, wide(opens(PART_YEAR.start), opens(PART_YEAR.valued + 1), PART_YEAR.value), {}),
    "fiscal years by last day": (FISCAL, wide(closes(FISCAL.end), closes(FISCAL.valued), FISCAL.value), {}),
    "fiscal years by first day": (FISCAL, wide(opens(FISCAL.start), closes(FISCAL.valued), FISCAL.value), {}),
    "split years": (FISCAL, wide(split(FISCAL), FISCAL.age, FISCAL.value), {}),
    "split years across": (
        FISCAL,
        wide(split(FISCAL), split(FISCAL.assign(year=FISCAL.valued.dt.year - 1)), FISCAL.value),
        {},
    ),
    "split years with dates": (FISCAL, wide(split(FISCAL), closes(FISCAL.valued), FISCAL.value), JULY),
    "fiscal years named by their start": (FISCAL, wide(FISCAL.year, closes(FISCAL.valued), FISCAL.value), JULY),
    "fiscal years named by their end": (
        FISCAL,
        wide("FY" + (FISCAL.year - 1999).astype(str), closes(FISCAL.valued), FISCAL.value),
        JULY,
    ),
}


def read(folder, text, as_at=TODAY, **settings):
    return read_triangles(saved(folder, text), Development(**settings), as_at)[ALL]


def shares(folder, text, **settings):
    development = Development(triangle=saved(folder, text), **settings)
    shown = given_patterns(development, TODAY, ModelSpec(family="poisson")).facts.patterns[ALL]
    return {point.age_months: point.share for point in shown}


@pytest.mark.parametrize("form", READABLE)
def test_a_triangle_reads_as_it_was_meant(tmp_path, form):
    truth, text, settings = READABLE[form]
    triangle, table = read(tmp_path, text, **settings), truth.pivot(index="start", columns="age", values="value")
    assert triangle.period_months == (truth.end.iloc[0] - truth.start.iloc[0]).n + 1
    assert triangle.ages_months == list(table.columns)
    np.testing.assert_array_equal(triangle.values, table)
    assert triangle.valued in (None, closes(truth.valued).max())


STALE = Q[(Q.start != "2025-01") | (Q.age < 9)]
GAP = Y[Y.age != 36]
REFUSED = {
    "a first column that is a word": (
        wide(QUARTER, Q.age.map(lambda age: f"+{age // 3 - 1}" if age > 3 else "Current"), Q.value),
        {},
        "not headed like",
    ),
    "a first column with no heading": (wide(QUARTER, Q.age.where(Q.age > 3, ""), Q.value), {}, "not headed like"),
    "a column of ultimates": (
        wide(Y.year, Y.age, Y.value, lambda table: table.assign(Ultimate=12_000)),
        {},
        "not headed like",
    ),
    "no first age": (wide(Y.year, Y.age, Y.value, lambda table: table.drop(columns=12)), {}, "first does not fit"),
    "months taken for steps": (wide(Y.year, "Month " + (Y.age // 12).astype(str), Y.value), {}, "no value for"),
    "the same in increments": (
        wide(Y.year, "Month " + (Y.age // 12).astype(str), Y.increment, na_rep="0"),
        INCREMENTS,
        "no increment for",
    ),
    "ages from the period's end": (wide(Y.year, Y.age - 11, Y.value), {}, "only 8% of an accident period"),
    "ages in days": (wide(Y.year, Y.age // 12 * 365, Y.value), {}, "not whole steps"),
    "a period that stops early": (wide(STALE.start, STALE.age, STALE.value), {}, "no value for 2025Q1 at 9 months"),
    "and its increments": (wide(STALE.start, STALE.age, STALE.increment), INCREMENTS, "no increment for 2025Q1 at 9"),
    "a large increment lost": (wide(GAP.year, GAP.age, GAP.increment), INCREMENTS, "between the ages of 24 and 48"),
    "a square with no unit": (
        wide(Y.year, Y.age // 12, Y.value, lambda table: table.iloc[:3, :5]),
        {},
        "months, quarters or years",
    ),
    "turned on its side": (wide(Y.valued.dt.year, Y.year, Y.value), {}, "before that period starts"),
    "increments not declared": (
        long(origin=SPARSE.start, age_months=SPARSE.age, value=SPARSE.increment),
        {},
        "development.incremental",
    ),
    "totals declared as increments": (wide(Y.year, Y.age, Y.value), INCREMENTS, "development.incremental"),
    "two measures": (
        long(origin=Y.year, age=Y.age, paid=Y.value, incurred=Y.value + 1),
        {},
        "development.columns.value",
    ),
    "unknown names": (long(jahr=Y.year, alter=Y.age, wert=Y.value), {}, "development.columns.origin"),
    "two triangles": (
        long(origin=[*Y.year] * 2, age=[*Y.age] * 2, value=[*Y.value] * 2),
        {},
        "two values for 2018 at 12",
    ),
    "underwriting years": (long(underwriting_year=Y.year, age=Y.age, value=Y.value), {}, "by underwriting period"),
    "years that may be fiscal": (wide(FISCAL.year + 1, closes(FISCAL.valued), FISCAL.value), {}, "year_starts"),
    "fiscal years with no start": (wide(split(FISCAL), closes(FISCAL.valued), FISCAL.value), {}, "year_starts"),
    "first days that fit no step": (
        wide(SEPTEMBERS.year, opens(SEPTEMBERS.valued), SEPTEMBERS.value),
        {},
        "first days",
    ),
    "valued in mid-month": (wide(QUARTER, opens(Q.valued) + pd.Timedelta(days=14), Q.value), {}, "middle of months"),
    "another length declared": (wide(QUARTER, Q.age, Q.value), {"period_months": 12}, "period_months is 12"),
    "an error cell": (wide(Y.year, Y.age, Y.value, na_rep="#N/A"), {}, "spreadsheet's error"),
    "factors underneath": (wide(Y.year, Y.age, Y.value) + "Factor,1.5,1.1,1,1,1,1,\n", {}, "no period in row 9"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_triangle_that_is_unclear_or_inconsistent_is_refused_with_the_cause(tmp_path, form):
    text, settings, cause = REFUSED[form]
    with pytest.raises(InputError, match=cause):
        shares(tmp_path, text, **settings)


def test_increments_with_no_row_where_nothing_came_in(tmp_path):
    kept = SPARSE[SPARSE.age != 12]
    found = shares(tmp_path, long(origin=kept.start, age_months=kept.age, value=kept.increment), **INCREMENTS)
    assert found == pytest.approx({age: claims_by(age, 1) / 10_000 for age in found}, abs=0.001)


def test_sparse_increments_of_a_small_book_equal_their_running_totals(tmp_path):
    for seed in range(5):
        drawn = M.assign(increment=np.random.default_rng(seed).poisson(M.increment / 400))
        totals = drawn.groupby("start").increment.cumsum()
        rows = drawn[drawn.increment > 0]
        triangle = read(tmp_path, long(origin=rows.start, lag=rows.age - 1, n=rows.increment), **INCREMENTS)
        table = drawn.assign(value=totals).pivot(index="start", columns="age", values="value")
        np.testing.assert_array_equal(triangle.values, table[triangle.ages_months])


def test_increments_from_before_the_first_valuation_are_not_taken_as_none(tmp_path):
    triangle = read(tmp_path, wide(LATELY.year, LATELY.age, LATELY.increment), **INCREMENTS)
    assert triangle.periods == ["2021", "2022", "2023", "2024"]
    assert triangle.values[0].tolist() == [claims_by(age, 12) for age in (12, 24, 36, 48)]


def test_nothing_after_the_as_at_date_is_used(tmp_path):
    """The last diagonal is headed 12, 24, but holds only nine months of its year."""
    text = wide(PART_YEAR.year, -(-PART_YEAR.age // 12) * 12, PART_YEAR.value)
    triangle = read(tmp_path, text)
    np.testing.assert_array_equal(triangle.values, Y.pivot(index="start", columns="age", values="value"))
    assert triangle.notes == ["Values from after the as-at date are left out (8 of 36)."]
    with pytest.raises(InputError, match="valued by 2019-06-30"):
        read(tmp_path, text, as_at=date(2019, 6, 30))


@pytest.mark.parametrize(
    ("form", "first_period", "note"),
    [
        ("a part-year last diagonal", "2018", "covers 9 months, not 12"),
        ("a premium beside each row", "2018", "not read: Premium"),
        ("a row of earlier years", "2018", "Row 9 holds several periods"),
        ("carried forward", "2022Q4", "only repeat the last diagonal"),
        ("fiscal years named by their start", "Jul 2018–Jun 2019", ""),
        ("fiscal years named by their end", "Jul 2018–Jun 2019", ""),
        ("split years", "2018/19", ""),
    ],
)
def test_the_reading_is_put_on_record(tmp_path, form, first_period, note):
    _, text, settings = READABLE[form]
    triangle = read(tmp_path, text, **settings)
    assert (triangle.periods[0], len(triangle.notes)) == (first_period, bool(note))
    assert note in " ".join(triangle.notes)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("Incurred\n;0;1;2\nQ1 2024;1.000,0;1.500,0;1.400,0\nQ2 2024;900;1.300,0;0\nQ3 2024;1.100,0;0;0\n", {}),
        ("AQ,D1,D2,D3\n2024-03-31,1000,1500,1400\n2024-06-30,900,1300\n2024-09-30,1100\nTotal,3000,2800,1400", {}),
        ("origin,3,6,9\n2024-01-01,1000,500,(100)\n2024-04-01,900,400,\n2024-07-01,1100,,\n", INCREMENTS),
    ],
)
def test_triangles_as_a_spreadsheet_saves_them(tmp_path, text, settings):
    triangle = read(tmp_path, text, **settings)
    assert (triangle.periods, triangle.ages_months) == (["2024Q1", "2024Q2", "2024Q3"], [3, 6, 9])
    assert triangle.cumulative == [[1000, 1500, 1400], [900, 1300, None], [1100, None, None]]


def test_a_workbook_of_triangles_by_segment(tmp_path):
    rows = [["Cover", "Month", 1, 2], ["fire", date(2024, 1, 1), 5, 10], [None, date(2024, 2, 1), 6]]
    rows += [[None, "Total", 11, 10], ["theft", date(2024, 1, 1), 9, 10], [None, date(2024, 2, 1), 8]]
    triangles = read_triangles(
        workbook(tmp_path, Notes=[["Version", 2], ["Counts of claims"]], Counts=rows), Development(by="cover"), TODAY
    )
    found = {name: triangle.cumulative for name, triangle in triangles.items()}
    assert found == {"fire": [[5, 10], [6, None]], "theft": [[9, 10], [8, None]]}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("age_months,share\n3,0.5\n6,0.8\n9,1\n", {}),
        ("Motor pattern\n\nAge (months);% reported\n0;0,0%\n3;50,0%\n6;80,0%\n9;100,0%\n", {}),
        ("Month,Percent reported\n9,100\n3,50\n6,80\n", {}),
        ("Development quarter,Share\n1,0.5\n2,0.8\n3,1\n", {}),
        ("age,factor_to_ultimate\n3,2\n6,1.25\n9,1\n", {}),
        ("alter,% paid,% reported\n3,10,50\n6,60,80\n9,100,100\n", {"age": "alter", "value": "% reported"}),
    ],
)
def test_pattern_files(tmp_path, text, columns):
    found = read_patterns(Development(pattern=saved(tmp_path, text), columns=columns))[ALL]
    assert (found.ages.tolist(), found.shares.tolist()) == ([3, 6, 9], [0.5, 0.8, 1])


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("age,share\n1,0.5\n2,1\n", "period_months"),
        ("age_months,% paid,% reported\n3,10,50\n6,100,100\n", "columns.value"),
        ("age_months;share\n3;0,500\n6;1.0\n", "file.decimal"),
    ],
)
def test_an_unclear_pattern_names_the_setting_that_settles_it(tmp_path, text, key):
    with pytest.raises(InputError) as refusal:
        read_patterns(Development(pattern=saved(tmp_path, text)))
    assert settings_named(refusal.value) == [f"development.{key}"]
