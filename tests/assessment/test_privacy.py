"""Nothing that belongs to fewer than five policies is in a result, or can be had from it by subtraction."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from drift_tasks.reporting.pack import render_html
from drift_tasks.stats.disclosure import SafeTables
from drift_tasks.stats.gini import lorenz_curve
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.sample import Sample
from tests.support.frames import judge, motor_book

ROWS = 3000


def book(seed, rows=ROWS):
    return motor_book(seed, rows).assign(policy=np.arange(rows))


def severity(seed, rows=ROWS):
    sizes = np.random.default_rng(seed).gamma(4, 1 / 4, rows)
    claims = book(seed, rows).assign(exposure=1.0, predicted=lambda frame: 8000 * frame.predicted)
    return claims.assign(claims=claims.predicted * sizes)


def published(result):
    return json.dumps(result.to_dict()) + render_html(result)


def with_fleet(frame, rows=40, **values):
    """One policy of many rows."""
    return pd.concat([frame, frame.head(rows).assign(policy=-1, **values)], ignore_index=True)


def test_no_level_of_a_few_policies_is_named():
    reference, monitor = (
        book(seed).assign(plate=lambda b, s=seed: f"ZQ{s}-" + b.policy.astype(str)) for seed in (1, 2)
    )
    reference.loc[:3, "region"], monitor.loc[:4, "region"] = "Sark", "Herm"
    monitor = with_fleet(monitor, region="Brecqhou", plate="ZQ2-fleet")
    result = judge(reference, monitor, features=["region", "plate"], policy_id="policy")
    assert [name for name in ("ZQ1-", "ZQ2-", "Sark", "Brecqhou", "Herm") if name in published(result)] == ["Herm"]
    new, gone = result.features["region"].new, result.features["region"].vanished
    assert (new.count, new.largest, gone.count, gone.share) == (2, ["Herm"], 1, 0)
    assert result.features["plate"].new.share == pytest.approx(1)


@pytest.mark.parametrize("role", ["reference", "monitor"])
@pytest.mark.parametrize("odd", [{"region": "Island"}, {"region": None}, {"age": np.nan}, {"age": 140}])
def test_a_few_policies_totals_are_inside_anothers(role, odd):
    frames = {"reference": book(1), "monitor": book(2)}
    frames[role] = frame = with_fleet(frames[role], **odd)
    features = {"region": "categorical", "age": {"type": "numeric", "bands": [30, 60, 100]}}
    result = judge(*frames.values(), features=features, policy_id="policy")
    (name,) = odd
    shares = [getattr(share, role) for share in result.features[name].shares]
    assert sum(shares) == pytest.approx(1)
    assert len(shares) == len(result.segments[name]) == (10 if name == "region" else 3)
    assert sum(cell.exposure for cell in result.segments[name]) == pytest.approx(frames["monitor"].exposure.sum())
    assert min(shares) > 2 * frame.exposure[frame.policy == -1].sum() / frame.exposure.sum()
    assert len(result.features[name].hosts) == 1


def test_a_level_that_was_one_policy_shows_nothing_of_it_and_is_new_now():
    reference, monitor = book(1), book(2)
    reference.loc[0, "region"], monitor.loc[:299, "region"] = "K", "K"
    result = judge(reference, monitor)
    share, cell = result.features["region"].shares[-1], result.segments["region"][-1]
    assert (share.label, share.reference, cell.reference_ae, cell.is_new) == ("K", 0, None, True)


def test_levels_that_slip_from_six_policies_to_four_are_no_shift():
    before, after = (book(1, 300).assign(region=[*"UVWXYZ" * n, *"A" * (300 - 6 * n)]) for n in (6, 4))
    assert judge(before, after).features["region"].band == "stable"


def test_a_segment_counts_only_its_labelled_policies():
    monitor = book(2)
    monitor.loc[monitor.index[monitor.region == "C"][2:], "claims"] = np.nan
    result = judge(book(1), monitor, missing_actual="unlabelled")
    assert "C" in [share.label for share in result.features["region"].shares]
    assert "C" not in [cell.label for cell in result.segments["region"]]


def test_one_huge_policy_is_no_band_no_tie_and_no_stretch_of_the_curve():
    monitor = book(2)
    monitor.loc[0, ["exposure", "predicted", "claims"]] = 700, 0.987654, 690
    result = judge(book(1), monitor, policy_id="policy")
    assert all(band.exposure != pytest.approx(700) for band in result.autocalibration.bands)
    assert "0.98765" not in published(result)
    assert result.facts["monitor"].largest_tie == 1 / ROWS
    slopes = np.diff(result.gini.monitor_lorenz) * 50 * monitor.claims.sum() / monitor.exposure.sum()
    assert not np.isclose(slopes, 690 / 700).any()


def test_the_curve_of_a_small_window_bends_only_every_five_policies():
    amounts = np.random.default_rng(0).lognormal(7, 1, 25)
    curve = lorenz_curve(Sample.of(amounts, np.arange(1, 26), family="gamma"))
    assert np.count_nonzero(np.abs(np.diff(curve, 2)) > 1e-12) <= 5
    assert (curve[0], curve[-1]) == (0, 1)


@pytest.mark.parametrize("role", ["reference", "monitor"])
@pytest.mark.parametrize(("policies", "shown"), [([0, 0, 0, 0, 1, 1], False), ([0, 1, 2, 3, 4, 4], True)])
def test_the_excess_of_a_few_policies_is_withheld_with_all_that_gives_it_away(role, policies, shown):
    frames = {"reference": severity(1), "monitor": severity(2)}
    frames[role].loc[:5, "claims"], frames[role].loc[:5, "policy"] = 61_000.0, policies
    cap = {"cap": 50_000, "predictions": "uncapped"}
    result = judge(*frames.values(), family="gamma", large_losses=cap, policy_id="policy")
    facts, table = result.facts[role], result.windows[role].reconciliation[0]
    totals = [facts.excess.amount, facts.excess.share, table.received.actual, table.used.actual]
    totals += [result.excess_share] if role == "reference" else []
    assert {total is not None for total in totals} == {shown}
    assert (facts.concentration.count > 5) != shown
    assert ("A total is not shown" in render_html(result)) != shown


def test_the_largest_five_of_six_claimants_would_give_away_the_sixth():
    assert judge(severity(1), severity(2, 6), family="gamma").facts["monitor"].concentration is None


def test_a_window_of_two_claims_shows_no_amount():
    result = judge(severity(1), severity(2, 2).assign(claims=[43_210.0, 1111]), family="gamma")
    assert [(blocker.cause, blocker.value) for blocker in result.blockers] == [("thin", 2)]
    assert not any(total in published(result) for total in ("44321", "44,321"))


def test_a_reconciliation_line_of_one_policy_keeps_only_its_count_of_rows():
    monitor = with_fleet(severity(2), rows=7, exposure=0.0, claims=12_345.0)
    result = judge(severity(1), monitor, family="gamma", policy_id="policy")
    table = result.windows["monitor"].reconciliation[0]
    assert [(line.rows, line.actual) for line in table.left_out] == [(7, None)]
    assert (table.received.actual, table.received.exposure) == (None, ROWS)
    assert table.used.actual == pytest.approx(severity(2).claims.sum())
    assert not any(total in published(result) for total in ("86415", "86,415"))


def test_a_version_that_scored_one_policy_is_not_named_and_its_totals_cannot_be_worked_out():
    monitor = with_fleet(book(2).assign(model="2"), rows=7, model="by hand")
    window = judge(book(1).assign(model="2"), monitor, policy_id="policy", version="model").windows["monitor"]
    assert window.versions == {"2": 1}
    scored, versions = window.reconciliation
    lines = scored.received, scored.used, versions.received, *versions.left_out
    assert [line.exposure for line in lines] == [None] * 4
    assert versions.used.exposure == pytest.approx(book(2).exposure.sum())


def burning_cost(seed, rows=8000):
    frame = book(seed, rows).assign(predicted=lambda frame: 2000 * frame.predicted)
    return frame.assign(claims=np.random.default_rng(seed).gamma(2 * frame.claims, 1000))


def numbers_in(value):
    if isinstance(value, dict | list):
        return [
            number for each in (value.values() if isinstance(value, dict) else value) for number in numbers_in(each)
        ]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("role", ["reference", "monitor"])
@pytest.mark.parametrize(
    "odd", [{"region": "Sark"}, {"age": 120}, {"predicted": 1.0, "exposure": 3.0}, {"exposure": 0.0}]
)
@pytest.mark.parametrize("claimants", [[7], [7, 7, 7, 7, 8, 9]])
def test_the_amounts_of_a_few_claimants_among_many_policies_are_withheld(role, odd, claimants):
    frames = {"reference": burning_cost(1), "monitor": burning_cost(2)}
    frame, rows, amount = frames[role], range(300), 1234.567
    frame.loc[rows, [*odd, "claims"]] = [*odd.values(), 0]
    frame.loc[range(len(claimants)), ["claims", "policy"]] = [(amount / len(claimants), each) for each in claimants]
    features = {"region": "categorical", "age": {"type": "numeric", "bands": [30, 60, 100]}}
    for each in frames.values():
        each["rival"] = each.predicted * np.where(each.age > 100, 3, 1 + each.age / 200)
    result = judge(*frames.values(), features=features, family="tweedie", policy_id="policy", challenger="rival")

    expected, total = (frame.predicted * frame.exposure)[rows].sum(), frame.claims.sum()
    telling = [amount, amount / total, *([amount / expected] if expected else [total])]
    shown = np.array(numbers_in(result.to_dict()))
    assert not np.isclose(shown[:, None], telling, rtol=1e-7, atol=0).any()
    for cells in (*result.segments.values(), result.autocalibration.bands):
        assert sum(cell.actual for cell in cells) == pytest.approx(result.ae.actual)
    assert "1,234.6" not in render_html(result)


def test_a_thin_segment_of_the_reference_cannot_be_had_by_subtraction():
    reference, monitor = burning_cost(1), burning_cost(2)
    reference.loc[reference.index[(reference.region == "C") & (reference.claims > 0)][2:], "claims"] = 0
    hidden = [
        cell.label for cell in judge(reference, monitor, family="tweedie").segments["region"] if not cell.change_p
    ]
    assert "C" in hidden
    assert len(hidden) == 2


def test_a_segment_with_two_claimants_is_still_found_too_dear_without_their_amounts():
    def found(amount):
        monitor = burning_cost(2, 4000)
        monitor.loc[monitor.region == "C", "claims"] = 0
        monitor.loc[monitor.index[monitor.region == "C"][:2], "claims"] = amount
        result = judge(burning_cost(1), monitor, family="tweedie")
        points = [point for item in result.brief for point in item.picture]
        assert "C" not in [each.label for each in (*points, *result.gain.relativities)]
        return next(each.size for each in (*result.reasons, *result.watch) if each.segment == "C")

    assert found(100) == pytest.approx(found(2000), abs=0.005)


def test_each_step_of_a_curve_of_amounts_has_five_claimants():
    amounts = np.where(np.arange(2000) % 80 == 0, np.random.default_rng(0).lognormal(7, 1, 2000), 0)
    curve = lorenz_curve(Sample.of(amounts, np.arange(1, 2001), family="tweedie"))
    assert 0 < np.count_nonzero(np.abs(np.diff(curve, 2)) > 1e-12) < 25 / 5


def test_a_window_of_many_policies_and_two_claimants_shows_no_amount():
    monitor = burning_cost(2).assign(claims=0.0)
    monitor.loc[:1, "claims"] = 43_210, 1111
    result = judge(burning_cost(1), monitor, family="tweedie")
    assert result.verdict == "NO_VERDICT"
    assert not any(total in published(result) for total in ("44321", "44,321"))


def nested(seed):
    """Postcodes lie within regions. A few have one claimant each, and one policy's `zone` is not that of its region."""
    frame = burning_cost(seed)
    frame["postcode"] = frame.region.astype(str) + (frame.policy % 2).astype(str)
    frame["zone"] = np.where(frame.region.isin(list("ABC")), "near", "far")
    for region in "ABCDEF":
        rows = frame.index[frame.region == region][:60]
        frame.loc[rows, ["postcode", "claims"]] = f"{region}9", 0
        frame.loc[rows[0], "claims"] = 1234.567 + ord(region)
    frame.loc[frame.index[(frame.region == "H") & (frame.claims > 0)][0], "zone"] = "near"
    return frame.assign(rival=frame.predicted * (1 + frame.age / 200))


@pytest.mark.parametrize("features", [["region", "postcode"], ["region", "zone"], ["zone", "postcode", "region"]])
def test_no_claimants_amount_is_a_difference_between_tables_of_nested_features(features):
    monitor = nested(2)
    result = judge(nested(1), monitor, features=features, family="tweedie", policy_id="policy", challenger="rival")
    claims = monitor[monitor.claims > 0]
    cells = [(name, cell) for name, table in result.segments.items() for cell in table]
    cells += [(segment.feature, segment) for segment in result.challenger.segments]
    members = []
    for name, cell in cells:
        named = {label for feature, each in cells if feature == name for label in each.label.split(" + ")}
        inside = ~claims[name].isin(named) if "pooled" in cell.label else claims[name].isin(cell.label.split(" + "))
        assert claims.claims[inside].sum() == pytest.approx(cell.actual)
        members.append(inside.to_numpy(float))
    # An amount can be solved for exactly where the projection onto the published totals leaves its claim as it is.
    design = np.transpose(members)
    assert np.diag(design @ np.linalg.pinv(design)).max() < 0.99
    assert len(result.segments["region"]) >= 9


def test_joined_tables_leave_no_thin_difference_among_all_their_subsets():
    rng, joined = np.random.default_rng(0), 0
    for ordered in [False, True] * 60:
        coarse = rng.integers(4, size=60)
        fine = np.where(rng.random(60) < 0.08, rng.integers(6, size=60), (3 * coarse + rng.integers(2, size=60)) // 2)
        tables = SafeTables(np.ones(60), Policies())
        one, other = tables.add(coarse, 4, ordered=False)[coarse], tables.add(fine, 6, ordered=ordered)[fine]
        subsets = (np.arange(2**6)[:, None] >> np.arange(6)) % 2
        differing = (subsets[:, None, one] != subsets[None, :, other]).sum(axis=2)
        assert not ((differing > 0) & (differing < 5)).any()
        joined += len(set(other)) < len(set(fine))
    assert 20 < joined < 120


def test_a_lone_claimant_between_two_large_tables_is_found_and_independent_ones_are_left_whole():
    rng, tables = np.random.default_rng(0), SafeTables(np.ones(20_000), Policies())
    region = rng.integers(4, size=20_000)
    tables.add(region, 4, ordered=False)
    assert tables.add(rng.integers(4, size=20_000), 4, ordered=False, remember=False).tolist() == [0, 1, 2, 3]
    assert tables.add(region, 4, ordered=False, remember=False).tolist() == [0, 1, 2, 3]
    region[np.flatnonzero(region == 3)[1]] = 1
    assert tables.add(region, 4, ordered=False, remember=False).tolist() == [0, 1, 2, 1]


def overlapping_flags(rng, count, strays):
    """Two flags that exclude each other, and a third that is set where either is, and for a few strays too."""
    one, other = rng.integers(2, size=(2, count))
    third = np.where(one, 0, other)
    either = one | other
    either[np.flatnonzero(either == 0)[:strays]] = 1
    return one, third, either


@pytest.mark.parametrize("count", [60, 20_000])
@pytest.mark.parametrize(("strays", "cells"), [(0, 2), (1, 1), (4, 1), (5, 2)])
def test_a_flag_that_is_nearly_the_sum_of_two_others_is_joined(count, strays, cells):
    tables = SafeTables(np.ones(count), Policies())
    groups = [tables.add(flag, 2, ordered=False) for flag in overlapping_flags(np.random.default_rng(1), count, strays)]
    assert [len(set(group)) for group in groups] == [2, 2, cells]


def test_no_four_claimants_can_be_worked_out_from_any_number_of_tables():
    """A combination involves only some claimants exactly if the tables lose rank without them."""
    rng, joined, policy = np.random.default_rng(0), 0, np.array([*range(16), 0, 0, 1])
    without = np.array([~np.isin(policy, four) for four in combinations(range(16), 4)])
    for _ in range(25):
        tables, design = SafeTables(np.ones(len(policy)), Policies(policy)), np.ones((len(policy), 1))
        for _ in range(5):
            flag = (rng.permutation(len(policy)) < 9).astype(int)
            shown = tables.add(flag, 2, ordered=False)[flag]
            design, joined = np.column_stack([design, shown]), joined + (not shown.any())
        assert (np.linalg.matrix_rank(without[:, :, None] * design) == np.linalg.matrix_rank(design)).all()
    assert 10 < joined < 75


def test_overlapping_flags_are_found_among_many_unrelated_tables():
    rng, tables = np.random.default_rng(0), SafeTables(np.ones(2000), Policies())
    for flag in overlapping_flags(rng, 2000, strays=2):
        unrelated = [tables.add(rng.integers(6, size=2000), 6, ordered=False) for _ in range(12)]
        group = tables.add(flag, 2, ordered=False)
    assert group.tolist() == [0, 0]
    assert all(len(set(each)) == 6 for each in unrelated)


def test_the_tables_of_sixty_fleets_that_each_claim_everywhere_are_left_whole():
    rng = np.random.default_rng(0)
    tables = SafeTables(np.ones(6000), Policies(rng.integers(60, size=6000)))
    assert [len(set(tables.add(rng.integers(8, size=6000), 8, ordered=False))) for _ in range(4)] == [8] * 4


def test_tables_with_as_many_cells_as_claims_are_made_coarser():
    rng, tables = np.random.default_rng(0), SafeTables(np.ones(200), Policies())
    shown = [tables.add(codes, 25, ordered=True)[codes] for codes in rng.integers(25, size=(10, 200))]
    design = np.column_stack([np.eye(25)[cells] for cells in shown])
    assert len(set(shown[0])) > 20
    assert np.diag(design @ np.linalg.pinv(design)).max() < 0.99


def test_a_group_of_many_policies_and_one_claim_shows_no_amount():
    def groups(seed):
        rng = np.random.default_rng(seed)
        frame = book(seed, 400).assign(exposure=40.0, predicted=100.0, count=rng.poisson(4, 400))
        frame["claims"] = rng.gamma(2 * frame["count"], 500)
        frame.loc[0, ["region", "count", "claims"]] = "Sark", 1, 1234.567
        return frame

    result = judge(groups(1), groups(2), family="tweedie", claim_count="count")
    assert not np.isclose(numbers_in(result.to_dict()), 1234.567).any()
    assert sum(cell.actual for cell in result.segments["region"]) == pytest.approx(result.ae.actual)


@pytest.mark.parametrize("fleets", [60, 150])
def test_a_healthy_book_of_fleets_is_not_found_too_dear_where_amounts_are_hidden(fleets):
    reference, monitor = (severity(seed).assign(policy=np.arange(ROWS) % fleets) for seed in (1, 2))
    assert judge(reference, monitor, family="gamma", policy_id="policy").verdict == "OK"


def test_a_healthy_segment_of_three_fleets_is_not_found_too_dear():
    reference, monitor = severity(1), severity(2)
    for frame in (reference, monitor):
        frame.loc[frame.region == "C", "policy"] = -1 - frame.policy % 3
    assert judge(reference, monitor, family="gamma", policy_id="policy").verdict == "OK"
