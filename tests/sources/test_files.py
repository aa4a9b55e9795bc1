import numpy as np
import openpyxl
import pandas as pd
import pytest

from drift_tasks.config.files import FileOptions
from drift_tasks.errors import InputError
from drift_tasks.sources.files import read_table
from tests.sources.books import scored, window
from tests.support.errors import settings_named

WANTED = ["claims", "exposure", "amount", "postcode"]
CLEAN = "claims,exposure,amount,postcode\n0,0.25,0,00042\n1,1,1234.5,7\n2,0.5,,00042\n"
EXPECTED = pd.DataFrame(
    {
        "claims": [0.0, 1, 2],
        "exposure": [0.25, 1, 0.5],
        "amount": [0, 1234.5, np.nan],
        "postcode": ["00042", "7", "00042"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234,5", "1.234,50 €"),
    "thousands commas": CLEAN.replace("1234.5", '"£1,234.50"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case and spaces": CLEAN.upper().replace(",", ", "),
    "title rows": "Motor claims, Q3; draft\n;;;\n\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "repeated header": CLEAN.replace("\n1,", "\n" + ",".join(WANTED) + "\n1,"),
    "missing as NA": CLEAN.replace(",,", ",NA,"),
    "percentages": CLEAN.replace("0.25", "25%"),
    "a row of totals": "".join(f"{a},{b}\n" for a, b in zip("nabc", CLEAN.split(), strict=True))
    + "Total,3,1.75,1234.5,\n",
}


def saved(folder, text, name="book.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def assert_reads_as_expected(path):
    pd.testing.assert_frame_equal(read_table(path, WANTED).reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_csv_reads_as_the_clean_one(tmp_path, form):
    assert_reads_as_expected(saved(tmp_path, SAVED[form]))


def test_excel_and_parquet_read_as_the_clean_csv(tmp_path):
    header = [None, *map(str.upper, WANTED)]
    rows = [
        ["Motor"],
        [],
        header,
        [None, 0, "0,25", 0, "00042"],
        [],
        [None, 1, 1, 1234.5, 7],
        [None, 2, 0.5, None, "00042"],
    ]
    path = workbook(tmp_path, Notes=[["Read me"]], Data=rows)
    assert_reads_as_expected(path)
    EXPECTED.rename(columns=str.title).to_parquet(tmp_path / "book.parquet")
    assert_reads_as_expected(tmp_path / "book.parquet")


@pytest.mark.parametrize("bad", [[0, 1, "tbc"], [0, 1, -0.5], [-1, 1, 0.5], [None, 1, 0.5]])
@pytest.mark.parametrize("form", ["csv", "uneven csv", "xlsx"])
def test_a_bad_value_is_named_with_its_row_as_a_spreadsheet_numbers_it(tmp_path, bad, form):
    names = ["claims", "exposure", "predicted"]
    rows = [[], ["Motor"], names, [0, 0, 0.5], [], [1, 1, 0.5], names, bad, [0, 1, 0.5]]
    text = "\r\n".join(",".join("" if cell is None else str(cell) for cell in row) for row in rows)
    path = workbook(tmp_path, Data=rows) if form == "xlsx" else saved(tmp_path, text + "," * (form == "uneven csv"))
    with pytest.raises(InputError, match=r"in row 8\b"):
        window(read_table(path, names))


def test_the_index_of_any_other_frame_is_not_quoted():
    frame = scored().assign(predicted=0).rename(index="POLICY-{}".format)
    with pytest.raises(InputError, match="400 rows") as refusal:
        window(frame)
    assert "POLICY" not in refusal.value.with_values()


def test_two_sheets_that_fit_need_the_sheet_option(tmp_path):
    path = workbook(tmp_path, Q1=[["a"], [1]], Q2=[["a"], [2]])
    with pytest.raises(InputError, match=r"Q1, Q2.*with sheet"):
        read_table(path, ["a"])
    assert read_table(path, ["a"], FileOptions(sheet="Q2")).a.tolist() == [2]


@pytest.mark.parametrize(
    ("text", "message", "option", "value"),
    [
        ("a;b\n1,234;1\n", "column 'a'.*with decimal", {"decimal": ","}, 1.234),
        ("a;b\n1.234;1\n", "column 'a'.*with decimal", {"decimal": ","}, 1234),
        ("a,b\n01/02/2025,1\n", "with date_order", {"date_order": "dmy"}, "2025-02-01"),
        ("a,b\nOrléans,1\n", "with encoding", {"encoding": "cp1252"}, "Orléans"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, text, message, option, value):
    path = saved(tmp_path, text, encoding="cp1252")
    with pytest.raises(InputError, match=message) as refusal:
        read_table(path, ["a", "b"])
    assert settings_named(refusal.value) == list(option)
    assert read_table(path, ["a", "b"], FileOptions(**option)).a.tolist() == [value]


@pytest.mark.parametrize("written", ["30/09/2025", "9/30/25", "30.09.2025 00:00", "30-Sep-25", "September 30, 2025"])
def test_dates_that_can_be_read_in_one_way_are(tmp_path, written):
    assert read_table(saved(tmp_path, f"a;b\n{written};1\n"), ["a"]).a.tolist() == ["2025-09-30"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("book.csv", "", "is empty"),
        ("book.csv", "a,b\n0,5,1\n", "Line 2 .* 3 cells"),
        ("book.csv", "a;b\n0,5;0.5\n", "both decimal points"),
        ("book.csv", "a,c\n1,2\n", "no column 'b'"),
        ("book.xlsx", "a,b\n", "not a readable workbook"),
        ("book.parquet", "a,b\n", "not a whole Parquet file"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, text, name), ["a", "b"])
