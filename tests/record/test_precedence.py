from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_tasks.decision.agenda import Circumstances, matters
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.record import series
from drift_tasks.record.precedence import weakness
from tests.record.entries import run, settled

EARLIER, LATER = date(2025, 1, 1), date(2025, 9, 1)
WEAKER = {
    "older_claims": {"as_at": EARLIER},
    "fewer_features": {"features": ["age", "colour"], "as_at": LATER},
    "looser_thresholds": {"limits": {"alpha": 0.001, "gini_drop": 0}, "as_at": LATER},
    "other_allowances": {"allowances": {"features.region.bands": {"all": ["A", "B"]}}, "as_at": LATER},
    "smaller_book": {"rows": 900, "as_at": LATER},
    "other_reference": {"reference": "2023Q4"},
    "trial_reference": {"reference": "2023Q4", "tried": True},
    "no_verdict": {"verdict": "NO_VERDICT", "as_at": LATER},
}


def counting(*entries):
    [found] = [entry for entry in settled(entries) if entry.counts]
    return [entry.run_id for entry in entries].index(found.run_id)


def quarter(verdict="OK", **changes):
    return run("2024Q1", verdict, **changes)


@pytest.mark.parametrize("reason", WEAKER)
@pytest.mark.parametrize(
    "held", [{"verdict": "REFIT"}, {"verdict": "RECALIBRATE"}, {"decision": "accept"}, {"override": "REFIT"}]
)
def test_a_weaker_run_displaces_neither_an_action_nor_a_sign_off(held, reason):
    first, second = settled([quarter(**held), quarter(**WEAKER[reason])])
    assert first.counts
    assert (second.set_aside, second.superseded_by) == (reason, first.run_id)


@pytest.mark.parametrize("reason", WEAKER)
def test_only_older_claims_or_a_trial_give_way_to_a_plain_ok(reason):
    assert counting(quarter(), quarter(**WEAKER[reason])) == (reason not in ("older_claims", "trial_reference"))


@pytest.mark.parametrize(
    "better", [{}, {"as_at": LATER}, {"features": ["age", "region", "colour"]}, {"limits": {"level_error": 0.01}}]
)
def test_better_data_or_a_stricter_look_displace_even_a_signed_refit(better):
    assert counting(quarter("REFIT", decision="accept"), quarter(**better)) == 1


def test_claims_are_as_old_as_their_load_whatever_the_as_at_date():
    restored = quarter(as_at=LATER, known_to=EARLIER)
    assert counting(quarter("REFIT"), restored) == 0
    assert counting(quarter("REFIT", as_at=LATER, known_to=EARLIER), quarter()) == 1


def test_older_claims_do_not_hide_a_fault_in_the_load():
    faulty = {"verdict": "NO_VERDICT", "found_faults": True, "as_at": LATER}
    assert counting(quarter(**faulty), quarter(as_at=EARLIER)) == 0
    assert counting(quarter(**faulty), quarter(as_at=LATER)) == 1
    assert counting(quarter(**faulty, known_to=EARLIER), quarter(as_at=EARLIER)) == 1  # as at the day the load stopped


def test_a_weaker_run_may_still_raise_the_alarm():
    assert counting(quarter("RECALIBRATE"), quarter("REFIT", features=["age"])) == 1


def test_an_action_cannot_be_closed_in_small_steps():
    assert counting(quarter("REFIT"), quarter("REFIT", features=["age"]), quarter(features=["age"])) == 0
    assert counting(quarter(), quarter("NO_VERDICT", as_at=LATER), quarter("RECALIBRATE", as_at=EARLIER)) == 1


def test_an_earlier_date_mends_a_load_that_stopped_but_does_not_hide_a_disaster():
    assert counting(quarter("NO_VERDICT"), quarter(as_at=EARLIER)) == 1
    assert counting(quarter("NO_VERDICT", escalate=True), quarter(as_at=EARLIER)) == 0


@pytest.mark.parametrize("reason", WEAKER)
def test_a_person_can_choose_the_weaker_run_but_not_by_rejecting_it(reason):
    assert counting(quarter("REFIT", decision="accept"), quarter(**WEAKER[reason], decision="accept")) == 1
    assert counting(quarter("REFIT"), quarter(**WEAKER[reason], decision="reject")) == 0


def test_the_later_of_two_sign_offs_chooses():
    refit, weaker = quarter("REFIT"), quarter(features=[], decision="accept")
    assert counting(refit.model_copy(update={"sign_offs": quarter(decision="accept").sign_offs}), weaker) == 0


@pytest.mark.parametrize(
    ("verdict", "override", "rerun", "in_force"),
    [
        ("OK", "REFIT", "OK", "REFIT"),
        ("OK", "REFIT", "RECALIBRATE", "REFIT"),
        ("RECALIBRATE", "REFIT", "OK", "OK"),
        ("REFIT", "OK", "REFIT", "OK"),
        ("RECALIBRATE", "OK", "REFIT", "REFIT"),
        ("NO_VERDICT", "REFIT", "OK", "OK"),
    ],
)
def test_a_persons_decision_outlives_a_rerun_that_tells_them_nothing_new(verdict, override, rerun, in_force):
    *_, last = settled([quarter(verdict, override=override), quarter(rerun), quarter(rerun, as_at=LATER)])
    assert (last.counts, last.in_force) == (True, in_force)


@pytest.mark.parametrize(
    ("first", "reruns", "holds"),
    [
        ({"verdict": "RECALIBRATE", "factor": 1.2}, [{"factor": 1.21}], True),
        ({"verdict": "RECALIBRATE", "factor": 1.2}, [{"factor": 1.3}], False),
        ({"verdict": "RECALIBRATE", "factor": 1.2}, [{"factor": 1.215}, {"factor": 1.23}], False),
        ({"verdict": "REFIT", "causes": ["region"]}, [{"causes": ["age", "region"]}], True),
        ({"verdict": "REFIT", "causes": ["region"]}, [{"causes": ["age"]}], False),
        ({"verdict": "REFIT", "causes": ["region"]}, [{"causes": ["age", "region"], "loaded": ["age"]}], False),
        ({"verdict": "REFIT", "causes": ["region"]}, [{"loaded": ["age", "region"]}], True),
        ({"verdict": "REFIT", "causes": ["region"], "loaded": ["age"]}, [{"causes": ["age", "region"]}], True),
        ({"verdict": "REFIT"}, [{"verdict": "RECALIBRATE"}, {"verdict": "RECALIBRATE"}], False),
    ],
)
def test_a_sign_off_holds_unless_the_evidence_changes_materially_and_is_then_shown_as_lapsed(first, reruns, holds):
    signed = quarter(**first, override="OK")
    *_, last = settled([signed, *(quarter(**first | rerun) for rerun in reruns)])
    assert (last.sign_off, last.lapsed) == ((signed.sign_off, None) if holds else (None, signed.sign_off))


def test_a_rerun_with_send_off_undoes_no_decision():
    signed, rerun = settled([quarter("REFIT", override="OK"), quarter("RECALIBRATE", send_off=True)])
    assert (signed.counts, rerun.set_aside) == (True, "not_sent")


@pytest.mark.parametrize(
    ("name", "stricter", "looser"),
    [("alpha", 0.1, 0.01), ("level_error", 0.01, 0.2), ("min_claims", 500, 5), ("max_ae", 1.5, 9)],
)
def test_which_way_is_looser(name, stricter, looser):
    usual = quarter().checks
    assert weakness(quarter(limits={name: stricter}).checks, usual) is None
    assert weakness(quarter(limits={name: looser}).checks, usual) == "looser_thresholds"


def test_a_threshold_that_one_release_lacks_or_that_decides_nothing_is_no_weakness():
    assert weakness(quarter(limits={"max_age_months": 99}).checks, quarter().checks) is None
    other_release = quarter(thresholds=Thresholds().model_dump(exclude={"alpha"}) | {"gone": 1})
    assert weakness(quarter().checks, other_release.checks) is None


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(["OK", "RECALIBRATE"]), st.sampled_from(list(WEAKER))), max_size=6))
def test_no_string_of_weaker_runs_closes_a_refit(reruns):
    refit = quarter("REFIT")
    weaker = [quarter(**{"verdict": verdict} | WEAKER[reason]) for verdict, reason in reruns]
    assert counting(refit, *weaker) == 0


@pytest.mark.parametrize(("factor", "statuses"), [(1.205, ["decided"] * 2), (1.4, ["needs_decision", "decided"])])
def test_a_refits_sign_off_covers_a_reruns_interim_changes_only_if_they_are_alike(factor, statuses):
    entries = settled(
        [run("2024Q2", "REFIT", interim=True, decision="accept"), run("2024Q2", "REFIT", interim=True, factor=factor)]
    )
    advice = series.advice_today(entries, {})[entries[-1].run_id]
    assert [each.status for each in matters(advice, [advice.review], Circumstances(date(2025, 6, 1)))] == statuses
