"""A verdict depends on the data, the settings and people's decisions, never on which runs happened to be made."""

import json
import random
import re
import shutil
import sqlite3
import stat
from contextlib import closing
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.steps import audit, mail, tasks
from drift_tasks.steps.planning import plan
from drift_tasks.steps.publishing import overview_path, rebuild_site
from drift_tasks.steps.tasks import backfill
from tests.steps.helpers import history_rows
from tests.support.projects import MODEL, QUERY, book, write_config

QUARTERS = Period.parse("2023Q1").through(Period.parse("2025Q1"))
Q1, Q2, Q3, Q4, Q5, *_ = QUARTERS
SMTP = {"host": "127.0.0.1", "port": 1}  # the mails are only drafted


def drawn(period, west=1.0, level=1.0, rows=3000):
    frame = book(period, rows=rows)
    rate = frame.predicted_freq * level * np.where(frame.region == "west", west, 1)
    return frame.assign(claims=np.random.default_rng(Period.parse(period).number).poisson(rate * frame.exposure))


class Project:
    def __init__(self, folder, books, **model):
        self.folder, self.books, self.name = folder, dict(books), MODEL
        self.model, self.query = {"resamples": 0, "reference": Q1} | model, QUERY
        folder.mkdir(exist_ok=True)
        self.save()

    def save(self):
        with closing(sqlite3.connect(self.folder / "book.db")) as database:
            pd.concat(self.books.values()).to_sql("scored", database, index=False, if_exists="replace")
        (self.folder / "extract.sql").write_text(self.query)
        self.config = load_config(write_config(self.folder, names=[self.name], model=self.model, smtp=SMTP))

    def run(self, period):
        self.planned = plan(self.config, self.name, period)
        self.finished = tasks.run_all(self.config, self.planned)
        return tasks.load_result(self.finished.folder)

    def backfill(self, first, last):
        assert not [each.error for each in backfill(self.config, self.name, first, last) if each.error]

    def purge(self, *periods):
        self.books = {period: rows for period, rows in self.books.items() if period not in periods}
        self.save()

    def override(self, period, verdict):
        return audit.sign_off(
            self.config, self.name, period, by="Chair", decision="override", verdict=verdict, reason="Sold"
        )

    def page(self):
        return text_of(Path(self.finished.report).read_text())


def text_of(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", html, flags=re.S)).split())


def outcome(result):
    factor = result.recalibration and round(result.recalibration.factor, 3)
    return result.verdict, result.pooled and result.pooled.periods, result.pooled and result.pooled.claims, factor


@pytest.fixture
def drifting(tmp_path):
    return Project(tmp_path, {period: drawn(period, west=1 if period == Q1 else 2) for period in QUARTERS[:5]})


@pytest.mark.parametrize("reference", [Q1, "first_period", "previous_period"])
def test_a_first_run_reads_the_whole_history_and_says_that_none_is_on_record(tmp_path, reference):
    books = {period: drawn(period, level=1 if period == Q1 else 1.1) for period in QUARTERS[:4]}
    new, old = (Project(tmp_path / name, books, reference=reference) for name in ("new", "old"))
    old.backfill(Q2, Q3)
    result = new.run(Q4)
    assert outcome(result) == outcome(old.run(Q4))
    assert result.pooled.claims == sum(books[period].claims.sum() for period in result.pooled.periods)
    assert result.pooled.periods[-3:] == [Q2, Q3, Q4]
    assert ("No earlier run is on record" in new.page(), "No earlier run" in old.page()) == (True, False)
    assert audit.verify(new.finished.folder).recomputed and audit.verify(new.finished.folder).ok


def test_an_unchanged_period_is_checked_without_reading_its_rows(tmp_path, monkeypatch):
    project, read = Project(tmp_path, {period: drawn(period) for period in QUARTERS[:5]}), []
    project.backfill(Q2, Q4)
    rows = QueryCache.rows
    monkeypatch.setattr(QueryCache, "rows", lambda self, span: read.append(span) or rows(self, span))
    assert (project.run(Q5).pooled.periods, set(read)) == ([Q2, Q3, Q4, Q5], {Q1, Q5})


def test_claims_that_move_between_rows_are_a_correction(tmp_path):
    project = Project(tmp_path, {period: drawn(period) for period in QUARTERS[:4]})
    project.backfill(Q2, Q3)
    project.books[Q2] = project.books[Q2].assign(claims=lambda rows: rows.claims.to_numpy()[::-1])
    project.save()
    assert project.run(Q4).read.corrected == [Q2]
    assert f"has changed {Q2}" in project.page()


@pytest.mark.parametrize("feature", ["region", "driver_age"])
def test_a_corrected_feature_is_seen_although_no_count_or_sum_has_changed(tmp_path, feature):
    right = {period: drawn(period, west=2 if period in (Q2, Q3) else 1) for period in QUARTERS[:4]}
    loaded = right | {Q2: right[Q2].assign(**{feature: right[Q2][feature].to_numpy()[::-1]})}
    project = Project(tmp_path, loaded, thresholds={"min_claims": 1500})  # so that no call for action precedes the fix
    assert project.run(Q2).verdict == "NO_VERDICT"
    project.books = right
    project.save()
    assert project.run(Q3).read.corrected == [Q2]


@pytest.mark.slow
def test_a_new_feature_is_no_correction(tmp_path):
    project = Project(tmp_path, {period: drawn(period) for period in QUARTERS[:3]}, features={"region": "categorical"})
    project.run(Q2)
    del project.model["features"]
    project.save()
    assert project.run(Q3).read.corrected == []


@pytest.mark.slow
@pytest.mark.parametrize("noticed_by", ["the next run", "a rerun of an earlier period"])
def test_a_correction_lapses_an_override_without_anyone_running_its_period_again(tmp_path, noticed_by):
    project = Project(tmp_path, {period: drawn(period, level=1 if period == Q1 else 1.25) for period in QUARTERS[:5]})
    project.run(Q3)
    project.override(Q3, "OK")
    project.books[Q2] = drawn(Q2, west=3)
    project.save()
    if noticed_by != "the next run":
        project.run(Q2)
    result = project.run(Q4)
    assert [review.lapsed.by for review in result.advice.decisions] == ["Chair"]
    assert "Please decide again" in project.page()
    assert outcome(result) == outcome(Project(tmp_path / "fresh", project.books).run(Q4))
    assert audit.verify(project.finished.folder).ok


@pytest.mark.slow
def test_an_override_holds_through_a_small_correction_and_its_period_is_run_again_once(drifting):
    drifting.run(Q3)
    drifting.override(Q3, "OK")
    drifting.books[Q2].loc[0, "claims"] += 1
    drifting.save()
    assert [drifting.run(period).advice.refit for period in (Q4, Q5)] == [None, None]
    rows = [row for row in history_rows(drifting.config, superseded=True) if row.period == Q3]
    assert [(row.in_force, row.lapsed) for row in rows] == [("OK", None)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("reference", [Q1, "first_period", "previous_period"])
def test_a_new_version_without_trained_until_reads_none_of_its_predecessors_periods(tmp_path, reference):
    """The first version is last run for Q2, and scores Q3 too."""
    books = {period: drawn(period, level=1.4 if period <= Q3 else 1) for period in QUARTERS[:5]}
    project = Project(tmp_path, books, reference=reference)
    project.run(Q2)
    project.model["version"] = 2
    project.save()
    first, second = project.run(Q4), project.run(Q5)
    assert (first.verdict, first.pooled.periods) == ("OK", [Q4])
    assert (second.verdict, second.pooled.reference, second.pooled.periods[-1]) == ("OK", Q4, Q5)
    assert Q3 not in second.pooled.periods


@pytest.mark.slow
@pytest.mark.parametrize("is_signed", [False, True])
def test_a_refit_that_rested_on_corrected_data_is_withdrawn_unless_a_person_has_approved_it(drifting, is_signed):
    drifting.backfill(Q2, Q3)
    if is_signed:
        audit.sign_off(drifting.config, MODEL, Q3, by="Chair")
    drifting.books = {period: drawn(period) for period in drifting.books}
    drifting.save()
    result = drifting.run(Q4)
    assert (result.verdict, result.read.corrected, bool(result.advice.refit)) == ("OK", [Q2, Q3], is_signed)
    assert ("no longer call for it" if is_signed else "rested on data that have been corrected") in drifting.page()
    assert audit.verify(drifting.finished.folder).ok


@pytest.mark.slow
@pytest.mark.parametrize(("corrected_level", "verdict"), [(1.25, "OK"), (1.6, "RECALIBRATE")])
def test_an_override_accepts_the_error_that_was_shown_and_not_a_corrected_one(tmp_path, corrected_level, verdict):
    project = Project(tmp_path, {period: drawn(period, level=1 if period == Q1 else 1.25) for period in QUARTERS[:4]})
    assert project.run(Q3).verdict == "RECALIBRATE"
    project.override(Q3, "OK")
    project.books |= {period: drawn(period, level=corrected_level) for period in (Q2, Q3, Q4)}
    project.save()
    assert project.run(Q4).verdict == verdict
    assert ("beyond the error that the committee has accepted" in project.page()) == (verdict == "OK")
    assert "not yet firm enough" not in project.page()


@pytest.mark.slow
def test_a_fault_that_has_ended_leaves_its_refit_open_whatever_a_late_claim_does(drifting):
    drifting.backfill(Q2, Q3)
    drifting.books[Q2].loc[0, "claims"] += 1
    drifting.books[Q4] = drawn(Q4, west=0.9, rows=9000)
    drifting.save()
    assert drifting.run(Q4).advice.refit


@pytest.mark.slow
@pytest.mark.parametrize("reference", [Q1, "first_period", "previous_period"])
@pytest.mark.parametrize("gone", [1, 4])
def test_purged_periods_count_as_sealed_through_edits_that_change_no_figure(tmp_path, reference, gone):
    books = {period: drawn(period, west=1 if period == Q1 else 1.6) for period in QUARTERS[:5]}
    purged, whole = (Project(tmp_path / name, books, reference=reference) for name in ("purged", "whole"))
    purged.backfill(Q2, Q4)
    if gone < 4:
        purged.books[QUARTERS[gone]] = books[QUARTERS[gone]][:1000]
    purged.model["mean_claim_cost"], purged.query = 2000, f"-- Owner: pricing\n{QUERY}"
    purged.purge(*QUARTERS[:gone])
    result = purged.run(Q5)
    assert (outcome(result), result.pooled.reference) == (outcome(whole.run(Q5)), Q1)
    assert result.read.purged == QUARTERS[: min(gone + 1, 4)]
    assert "no longer holds" in purged.page()
    assert audit.verify(purged.finished.folder).ok


@pytest.mark.slow
def test_a_purged_reference_still_finds_the_refit_when_the_periods_after_it_are_read_again(drifting):
    whole = Project(drifting.folder / "whole", drifting.books).run(Q4)
    drifting.run(Q3)
    drifting.purge(Q1)
    result = drifting.run(Q4)
    assert (outcome(result), result.step, result.pooled.reference) == (outcome(whole), whole.step, Q1)
    assert audit.verify(drifting.finished.folder).ok


@pytest.mark.slow
@pytest.mark.parametrize("again", [False, True])
def test_a_query_that_leaves_out_part_of_every_period_is_no_purge(drifting, again):
    drifting.run(Q3)
    drifting.query = f"select * from ({QUERY}) where region <> 'west'"
    drifting.save()
    if again:
        drifting.run(Q2)
    result = drifting.run(Q4)
    kept = sum(drifting.books[period].query("region != 'west'").claims.sum() for period in (Q2, Q3, Q4))
    assert (result.verdict, result.read.purged, result.pooled.claims) == ("OK", [], kept)


@pytest.mark.slow
def test_running_the_reference_again_confirms_that_its_rows_were_removed_on_purpose(drifting):
    drifting.run(Q2)
    drifting.books[Q1] = drifting.books[Q1][:2700]
    drifting.save()
    assert drifting.run(Q3).read.purged == [Q1]
    drifting.run(Q1)
    result = drifting.run(Q3)
    assert (result.read.purged, result.reference.rows) == ([], 2700)


@pytest.mark.slow
def test_running_a_partly_purged_period_again_keeps_its_sealed_totals(drifting):
    claims = sum(drifting.books[period].claims.sum() for period in (Q2, Q3, Q4))
    drifting.run(Q3)
    drifting.books[Q2] = drifting.books[Q2][:1500]
    drifting.purge(Q1)
    drifting.run(Q2)
    result = drifting.run(Q4)
    assert (result.read.purged, result.pooled.claims) == ([Q1, Q2], claims)


@pytest.mark.slow
def test_purged_totals_in_other_units_are_left_out_and_those_of_other_features_keep_their_level(drifting):
    drifting.backfill(Q2, Q4)
    drifting.model["features"] = {"region": "categorical"}
    drifting.purge(Q2)
    assert drifting.run(Q5).pooled.periods == [Q2, Q3, Q4, Q5]
    drifting.model["seasonal_factors"] = [1.1, 1, 0.9, 1]
    drifting.save()
    assert drifting.run(Q5).pooled.left_out == [Q2]


@pytest.mark.slow
def test_totals_are_private_stored_once_and_checked_against_their_seal(drifting, caplog):
    drifting.backfill(Q2, Q3)
    drifting.run(Q4)
    folder, store = Path(drifting.finished.folder), drifting.folder / "runs/_totals"
    assert len(list(store.iterdir())) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in (store, *store.iterdir())} == {0o700, 0o600}
    assert "pair_actual" not in (folder / "memory.json").read_text()

    moved = audit.verify(shutil.copytree(folder, drifting.folder / "a/b/c/moved"))
    assert moved.ok
    assert "copy the folder _totals from there to beside this run's folder" in moved.lines()[-1]
    shutil.copytree(store, drifting.folder / "a/b/c/_totals")
    assert audit.verify(moved.folder).lines()[-1] == "Recomputed from the stored extracts, the result is the same."

    file = store / f"{json.loads((folder / 'memory.json').read_text())['earlier'][Q2]}.json"
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b'"claims":', b'"claims":1', 1))
    assert file.name in "".join(audit.verify(folder).lines()) and not audit.verify(folder).ok
    drifting.run(Q4)
    assert (file.name in caplog.text, file.read_bytes()) == (True, whole)

    file.write_bytes(b"{}")
    drifting.purge(Q2)
    with pytest.raises(InputError, match=f"{file.name}.* Restore it from a backup, or delete it"):
        drifting.run(Q5)
    file.unlink()
    assert drifting.run(Q5).pooled.left_out == [Q2]


@pytest.mark.slow
def test_a_renamed_model_is_refused_until_it_says_whether_it_continues(drifting):
    drifting.backfill(Q2, Q3)
    drifting.name = "private_car"
    drifting.save()
    with pytest.raises(InputError, match="formerly: motor"):
        drifting.run(Q4)
    drifting.model["formerly"] = MODEL
    drifting.purge(Q2)
    result = drifting.run(Q4)
    assert (result.advice.refit.period, result.pooled.periods) == (Q2, [Q2, Q3, Q4])
    assert {row.model for row in history_rows(drifting.config)} == {"private_car"}
    assert drifting.override(Q3, "OK").in_force == "OK"


def spread_over_months(project):
    for rows in project.books.values():
        rows["period_start"] = [
            str(Period.parse(rows.period_start[0][:7]).shifted(row % 3).start) for row in rows.index
        ]
    project.save()


@pytest.mark.slow
@pytest.mark.parametrize("reference", [Q1, "first_period", "previous_period"])
def test_purged_quarters_still_count_once_the_model_is_run_monthly(drifting, reference):
    drifting.model["reference"] = reference
    spread_over_months(drifting)
    drifting.run(Q4)
    claims = sum(drifting.books[period].claims.sum() for period in (Q2, Q3, Q4))
    drifting.model["schedule"] = "monthly"
    drifting.books[Q3] = drifting.books[Q3].query("period_start >= '2023-08'")
    drifting.purge(Q1, Q2)
    for month in ("2024-01", "2024-02"):
        result = drifting.run(month)
        claims += drifting.books[Q5].query(f"period_start == '{month}-01'").claims.sum()
        assert (result.verdict, result.pooled.reference, result.read.purged) == ("REFIT", Q1, [Q1, Q2, Q3])
        assert [each for each in result.pooled.periods if each != Q1][:4] == [Q2, Q3, "2023-10", "2023-11"]
        assert Q1 in result.pooled.periods or result.pooled.claims == claims
    assert audit.verify(drifting.finished.folder).ok


@pytest.mark.slow
def test_purged_months_still_count_once_the_model_is_run_quarterly(drifting):
    drifting.model["schedule"] = "monthly"
    spread_over_months(drifting)
    drifting.run("2023-09")
    claims = sum(drifting.books[period].claims.sum() for period in (Q2, Q3, Q4))
    drifting.model["schedule"] = "quarterly"
    drifting.books[Q2] = drifting.books[Q2].query("period_start >= '2023-05'")
    drifting.purge(Q1)
    result = drifting.run(Q4)
    assert (result.pooled.periods, result.pooled.claims) == (["2023-04", "2023-05", "2023-06", Q3, Q4], claims)


@pytest.mark.slow
def test_the_override_of_a_purged_quarter_holds_once_the_model_is_run_monthly(tmp_path):
    project = Project(tmp_path, {period: drawn(period, level=1 if period == Q1 else 1.25) for period in QUARTERS[:4]})
    spread_over_months(project)
    assert project.run(Q3).verdict == "RECALIBRATE"
    project.override(Q3, "OK")
    project.model["schedule"] = "monthly"
    project.purge(Q1, Q2, Q3)
    assert project.run("2023-12").verdict == "OK"


@pytest.mark.slow
def test_months_take_over_the_open_actions_and_decisions_of_quarters(drifting):
    drifting.backfill(Q2, Q3)
    spread_over_months(drifting)
    drifting.model["schedule"] = "monthly"
    drifting.save()
    assert drifting.run("2023-10").advice.refit.period == Q2
    drifting.override(Q3, "OK")
    result = drifting.run("2023-10")
    assert (result.verdict != "REFIT", result.advice.refit, len(result.pooled.periods)) == (True, None, 7)


def orders(text):
    return "efit the model" in text, re.findall(r"ultiply (?:every prediction|the predictions for).*?\.(?= |$)", text)


def orders_everywhere(project):
    report = Path(project.finished.report)
    letter = mail.draft(project.config, project.planned)
    bodies = [text_of(letter.get_body((kind,)).get_content()) for kind in ("plain", "html")]
    cells = dict(row[:2] for row in load_workbook(report.with_name("tables.xlsx"))["Summary"].values)
    boxes = [
        re.search(r"Action ?\. (.*?) (Governance|This period|Reason) ?\.", text)[1]
        for text in (project.page(), *bodies)
    ]
    return [
        orders(text) for text in (text_of(Path(overview_path(project.config)).read_text()), *boxes, cells["Action"])
    ]


def fresh_outcome(project, warehouse, period, folder):
    """With only the runs that were signed, none of the stored totals, and a warehouse that kept everything."""
    fresh = Project(folder, warehouse, **project.model)
    for row in history_rows(project.config, superseded=True):
        signed = [each for each in history_rows(project.config) if each.period == row.period and each.sign_off]
        if signed and row.folder and row.period < period:
            shutil.copytree(row.folder, folder / Path(row.folder).relative_to(project.folder))
    if not (folder / "runs").exists() and period > Q2:
        fresh.backfill(Q2, period.shifted(-1))
    return outcome(fresh.run(period))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_any_sequence_of_runs_and_decisions_gives_a_fresh_projects_verdict_and_one_action(tmp_path, seed):
    chance = random.Random(seed)
    onset, west, level = chance.choice(QUARTERS[1:4]), chance.choice([1, 1.25, 1.6]), chance.choice([1, 1.12, 1.2])
    warehouse = {each: drawn(each, *((west, level) if each >= onset else ())) for each in QUARTERS}
    reference = chance.choice([Q1, "first_period", "previous_period"])
    project, latest = Project(tmp_path / "project", warehouse, reference=reference, recalibrations=[]), Q2
    result = project.run(latest)
    while latest < QUARTERS[4 if seed == 0 else -2]:
        for step in chance.sample(["skip", "rerun", "correct", "purge", "edit", "override", "record"], 2):
            held = [period for period in project.books if period <= latest]
            if step == "rerun":
                project.run(chance.choice([period for period in held if period > Q1]))
                result = project.run(latest)
            elif step == "purge" and len(held) > 2:
                result = project.run(latest)  # so that any correction has been sealed
                project.purge(held[0])
            elif step == "correct":
                period = chance.choice(held)
                claims = np.random.default_rng(seed).binomial(warehouse[period].claims, 0.9)
                warehouse[period] = project.books[period] = warehouse[period].assign(claims=claims)
            elif step == "edit":
                project.query, project.model["mean_claim_cost"] = f"-- {latest}\n{project.query}", latest.number
            elif step == "override" and result.verdict != "NO_VERDICT":
                project.override(
                    latest, chance.choice([each for each in ("OK", "RECALIBRATE", "REFIT") if each != result.verdict])
                )
            elif step == "record" and latest.shifted(1) not in [
                each["period"] for each in project.model["recalibrations"]
            ]:
                project.model["recalibrations"].append({"period": latest.shifted(1), "factor": 1.1})
                for period in (each for each in QUARTERS if each > latest):
                    rescored = warehouse[period].assign(predicted_freq=warehouse[period].predicted_freq * 1.1)
                    warehouse[period] = project.books[period] = rescored
            project.save()
            rebuild_site(project.config) if step == "record" else None
            if step in ("override", "record", "rerun"):
                first, *others = orders_everywhere(project)
                assert others == [first] * 4, step
            is_skipped = step == "skip"
        latest = min(latest.shifted(1 + is_skipped), QUARTERS[-1])
        result = project.run(latest)
        first, *others = orders_everywhere(project)
        assert others == [first] * 4
    assert outcome(result) == fresh_outcome(project, warehouse, latest, tmp_path / "fresh")
