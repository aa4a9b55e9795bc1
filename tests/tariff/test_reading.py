"""Rating tables as libraries and people save them, against predictions that were worked out elsewhere."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.sources.table import FrameTable
from drift_tasks.sources.tariff.lookup import band_of, band_text
from drift_tasks.sources.tariff.reading import with_tariffs
from drift_tasks.sources.tariff.scoring import prediction_needs, score
from tests.support.needs import ROOT

FITTED = ROOT / "tests" / "fixtures" / "tariffs"
RISKS = pd.DataFrame({"age": [18, 24, 25, 59, 60, 90], "region": list("ABABAB")})
RATES = [0.16, 0.24, 0.08, 0.12, 0.04, 0.06]
LONG = """factor,level,relativity
base,,0.1
age,"[18, 25)",2
age,"[25, 60)",1
age,"[60, inf)",0.5
region,A,0.8
region,B,1.2
"""


def model(path, frame=None, **more):
    return with_tariffs(ModelSpec.model_validate({"family": "poisson", "tariff": path, **more}), frame)


def scores(path, risks=RISKS, **more):
    spec = model(path, risks, **more)
    return score(spec.tariff, spec, FrameTable(risks, prediction_needs("", spec.tariff), "the data"), None)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if isinstance(content, str):
            (path := tmp_path / "tariff.csv").write_text(content, encoding="utf-8")
            return path
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in content.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "tariff.xlsx")
        return path

    return save


@pytest.mark.parametrize("name", ["easy_glm_fitted", "easy_glm_two_way", "easy_glm_lapse", "superglm_two_way"])
def test_a_librarys_workbook_gives_its_own_predictions(name):
    risks = pd.read_csv(FITTED / "predictions.csv")
    assert risks.age_or_missing.hasnans and "Unseen" in set(risks.town)
    rate = scores(FITTED / f"{name}.xlsx", risks, family="bernoulli" if "lapse" in name else "poisson").rate
    assert rate == pytest.approx(risks[name], rel=1e-8)


def test_a_banded_spline_is_as_near_its_predictions_as_its_workbook_says():
    risks, path = pd.read_csv(FITTED / "predictions.csv"), FITTED / "superglm_spline.xlsx"
    stated = (
        pd.read_excel(path, "Discretization Impact", engine="openpyxl")
        .query("exported")
        .max_abs_prediction_change_pct.item()
    )
    assert risks.age.max() == 79  # which its last band, [78, 79), holds
    assert np.abs(scores(path, risks).rate / risks.superglm_spline - 1).max() <= stated / 100 + 1e-6


@pytest.mark.parametrize("name", ["easy_glm_slopes", "superglm_slopes"])
def test_a_slope_is_not_taken_for_a_band(name):
    with pytest.raises(InputError, match="slope or a curve"):
        model(FITTED / f"{name}.xlsx")


def with_bands(*bands):
    text = LONG
    for old, new in zip(("[18, 25)", "[25, 60)", "[60, inf)"), bands, strict=True):
        text = text.replace(old, new)
    return text


AGES, REGIONS = [["18-24", 2], ["25-59", 1], ["60+", 0.5]], [["A", 0.8], ["B", 1.2]]
LAYOUTS = {
    "long": LONG,
    "whole numbers": with_bands("18-24", "25 – 59", "60+"),
    "words": with_bands("Under 25", "25 to 59", "60 and over"),
    "signs": with_bands("<=24", "(24,59]", "> 59"),
    "continental": 'Tarif 2025\n\nFactor;Level;Relativity\nBase;;0,1\nage;"[18; 25[";2\nage;"[25; 60[";1\n'
    "age;≥ 60;0,5\n\nregion;a;0,8\nregion;b;1,2\n",
    "merged cells and a note": "factor,level,relativity,note\nbase rate,,10%\nAge,<25,2,young\n,25-59,1\n,60+,0.5\n"
    "Region,A,0.8\n,B,1.2\nSource: pricing\n",
    "from and to": "variable,level,from,to,relativity\nbase,,,,0.1\nage,,18,24,2\nage,,25,59,1\nage,,60,,0.5\n"
    "region,A,,,0.8\nregion,B,,,1.2\n",
    "two-way, with other bands in each region": "factor,level,relativity,factor_2,level_2\nbase,,0.08,,\n"
    "age,<25,2,region,A\nage,25-59,1,region,A\nage,60+,0.5,region,A\n"
    "region,B,3,age,<25\nregion,B,1.5,age,25-69\nregion,B,0.75,age,70+\n",
    "a sheet for each factor": {
        "Notes": [["Version", 3], ["Year", 2025], ["Base rate", 0.1]],
        "age": [["Driver's age, 2025"], [], ["Band", "Exposure", "Relativity"], *([a, 99, b] for a, b in AGES)],
        "Regions": [[None, "region", "Factor"], *([None, *row] for row in REGIONS), [None, "Total"]],
    },
    "columns in another order": {
        "Summary": [["Base", 0.1]],
        "age": [["exposure", "relativity", "to", "from"], [9, 2, 25, 18], [9, 1, 60, 25], [9, 0.5, None, 60]],
        "region": [["relativity", "level"], *(row[::-1] for row in REGIONS)],
    },
    "blocks side by side": {
        "Sheet1": [
            ["Base", 0.1],
            [],
            ["age", None, None, "region"],
            ["Level", "Relativity", None, "Level", "Relativity"],
            *([*a, None, *b] for a, b in zip(AGES, [*REGIONS, []], strict=True)),
        ]
    },
    "blocks one under another": {
        "Rates": [["Base"], [0.1], [], ["age", "relativity"], *AGES, [], ["region", "relativity"], *REGIONS]
    },
    "a grid": {
        "base": [["base", 0.1]],
        "age x region": [[None, "A", "B"], *([band, 0.8 * value, 1.2 * value] for band, value in AGES)],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rates(saved, layout):
    assert scores(saved(LAYOUTS[layout])).rate == pytest.approx(RATES)


def test_other_formats_give_the_same_rates_and_digest(saved, tmp_path):
    table = pd.read_csv(saved(LONG))[::-1]
    table.to_parquet(tmp_path / "t.parquet", index=False)
    table.to_excel(tmp_path / "t.xlsx", index=False)
    (folder := tmp_path / "tables").mkdir()
    for factor, rows in table.groupby("factor"):
        rows.fillna("base")[["level", "relativity"]].to_csv(folder / f"{factor}.csv", index=False)
    paths = [saved(LONG), tmp_path / "t.parquet", tmp_path / "t.xlsx", folder]
    assert all(scores(path).rate == pytest.approx(RATES) for path in paths)
    (digest,) = {model(path).tariff.sha256 for path in paths}
    assert model(saved(LONG.replace("1.2", "1.2001"))).tariff.sha256 != digest


def test_a_table_of_odds_gives_probabilities(saved):
    assert scores(saved(LONG), family="bernoulli").rate == pytest.approx([odds / (1 + odds) for odds in RATES])


def test_the_factors_and_bands_are_features_beside_the_models_own(saved):
    features = model(
        saved(LONG), features={"Age": {"type": "numeric", "important": True}, "fuel": "categorical"}
    ).features
    assert {name: (each.type, each.bands, each.important) for name, each in features.items()} == {
        "Age": ("numeric", [25, 60], True),
        "region": ("categorical", None, False),
        "fuel": ("categorical", None, False),
    }
    assert model(saved(LONG), features={"age": {"type": "numeric", "bands": [40]}}).features["age"].bands == [40]


def test_data_may_hold_the_names_of_the_bands_and_codes_without_their_zeros(saved):
    risks = pd.DataFrame({"age": np.repeat(["18-24", "25-59", "60+"], 2), "region": [1, 2] * 3})
    table = with_bands("18-24", "25-59", "60+").replace(",A,", ",01,").replace(",B,", ",02,")
    assert scores(saved(table), risks).rate == pytest.approx(RATES)


def test_a_default_row_is_counted_and_a_row_for_missing_values_goes_before_it(saved):
    risks = pd.DataFrame({"age": [30, 30, np.nan, 17], "region": ["Z", None, "A", "Y"]})
    found = scores(saved(LONG + "region,Other / Unknown,3\nregion,(missing),5\nage,Unknown,7\nage,default,9\n"), risks)
    assert found.rate == pytest.approx([0.3, 0.5, 0.56, 2.7])
    assert found.notes == [
        "tariff.csv gives its default relativity of age to 1 row.",
        "tariff.csv gives its default relativity of region to 2 rows.",
    ]


def test_other_is_a_default_only_if_the_data_have_no_such_category(saved):
    path = saved(LONG + "region,Other,3\n")
    found = scores(path, pd.DataFrame({"age": 30, "region": ["A", "Z"]}))
    assert found.rate == pytest.approx([0.08, 0.3]) and len(found.notes) == 1
    with pytest.raises(InputError, match="lacks 1 value of region"):
        scores(path, pd.DataFrame({"age": 30, "region": ["Other", "Z"]}))


def test_values_that_the_table_lacks_are_counted_and_only_common_ones_reach_a_log(saved):
    risks = pd.DataFrame({"age": [17] * 6 + [np.nan] + [30] * 13, "region": ["G"] * 12 + ["Rare"] + ["A"] * 7})
    with pytest.raises(InputError) as refusal:
        scores(saved(LONG), risks)
    assert "2 values of age, in 7 rows; '17' in 6. It lacks 2 values of region, in 13 rows; 'G' in 12." in str(
        refusal.value
    )
    assert "'Rare' in 1" in refusal.value.with_values() and "'(missing)' in 1" in refusal.value.with_values()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (with_bands("[18, 24)", "[25, 60)", "60+"), r"age have a gap: between '\[18, 24\)' and '\[25, 60\)'"),
        (with_bands("18-23", "25-58", "60+") + "age,default,1\n", "age have 2 gaps"),
        (with_bands("18-25", "25-60", "61+"), "age has an overlap of '18-25' and '25-60'"),
        (LONG + "region,a,0.8\nregion,A,0.9\n", "region has the level 'A' repeated, 3 times"),
        (with_bands("18-24", "25-5g", "60+"), "'25-5g' is no band of age"),
        (LONG.replace("base,,0.1\n", ""), "has no base"),
        (LONG + "base,,0.2\n", "2 bases, in row 2 of tariff.csv and row 8"),
        (LONG.replace("1.2", ""), "region 'B' is not a number above 0, in row 7"),
        (LONG.replace("1.2", "-0.2"), "region 'B' is not a number above 0"),
        (LONG.replace("1.2", "#REF!"), "region 'B' is not a number above 0"),
        (LONG + "region,,1\n", "no level in row 8"),
        (LAYOUTS["a grid"] | {"fuel": [["fuel", "relativity"]]}, "no relativities under the headings in row 1"),
        ("a,b\nx,y\n", "holds no rating table"),
        (LAYOUTS["a sheet for each factor"] | {"fuel": [["fuel", "rel."], ["d", 1], ["p", 2]]}, "row 2 of 'fuel'"),
    ],
)
def test_a_table_that_could_misprice_is_refused(saved, table, words):
    with pytest.raises(InputError, match=words):
        model(saved(table))


def test_a_grid_that_was_edited_apart_from_its_twin_is_refused(tmp_path):
    book = openpyxl.load_workbook(FITTED / "easy_glm_two_way.xlsx")
    book["town×fuel (matrix)"]["B3"] = 2
    book.save(tmp_path / "edited.xlsx")
    with pytest.raises(InputError, match="repeated"):
        model(tmp_path / "edited.xlsx")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sets(st.integers(-9999, 9999), min_size=2, max_size=60), st.booleans(), st.sampled_from([1, 100]))
def test_bands_hold_the_values_that_pandas_puts_in_them(edges, right, scale):
    edges = np.array(sorted(edges)) / scale
    values = np.concatenate([edges[1:] if right else edges[:-1], (edges[1:] + edges[:-1]) / 2])
    bands = pd.cut(values, edges, right=right, precision=9)
    rows = [((str(band),), at + 1) for at, band in enumerate(bands.categories)]
    content = {"base": 1, "tables": [{"factors": ["x"], "rows": rows}]}
    assert scores({"file": "t", "content": content}, pd.DataFrame({"x": values})).rate.tolist() == list(bands.codes + 1)
    for band in map(band_of, map(str, bands.categories)):
        again = band_of(band_text(band.start, band.end))
        assert (again.start, again.end) == (band.start, band.end)


VALUES = pd.DataFrame({"value": [1.5, 1.7, 9999.5, 10_000, 30_000]})


@pytest.mark.parametrize(
    "bands",
    [
        "factor;from;to;relativity\nbase;;;1.000,5\nvalue;0;1,600;1\nvalue;1,600;10.000;2\nvalue;10.000;;3\n",
        "factor;level;relativity\nbase;;1000,5\nvalue;< 1,600;1\nvalue;1,600 - <10.000;2\nvalue;10.000 €+;3\n",
        'factor,level,relativity\nbase,,"1,000.5"\nvalue,< 1.600,1\nvalue,"1.600 - <10,000",2\nvalue,"10,000+",3\n',
    ],
)
def test_bands_follow_the_files_decimal_mark(saved, bands):
    assert scores(saved(bands), VALUES).rate / 1000.5 == pytest.approx([1, 2, 2, 3, 3])


@pytest.mark.parametrize(("base", "relativity", "rate"), [("2.000", "1,25", 2500), ("2.000", "1.25", 2.5)])
def test_a_round_base_follows_the_files_decimal_mark(saved, base, relativity, rate):
    path = saved(f"factor;level;relativity\nbase;;{base}\nregion;A;{relativity}\nregion;B;1\n")
    assert scores(path, family="gamma").rate[0] == pytest.approx(rate)


def test_a_workbook_must_say_what_the_points_in_its_bands_mean(saved):
    rows = [["factor", "level", "relativity"], ["base", None, 1], ["value", "0-9.999", 1], ["value", "10.000+", 2]]
    path = saved({"Rates": rows})
    with pytest.raises(InputError, match=r"'0-9\.999' in row 3.*tariff\.decimal"):
        model(path)
    assert scores({"file": path, "decimal": ","}, VALUES).rate.tolist() == [1, 1, 1, 2, 2]
    assert scores({"file": path, "decimal": "."}, VALUES).rate.tolist() == [1, 1, 2, 2, 2]
