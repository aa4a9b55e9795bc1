"""The agenda and a price's list, from summaries whose figures are given."""

import html
import re
from datetime import UTC, date, datetime
from math import exp, log

import numpy as np
import pytest

from drift_tasks.config.branding import Branding
from drift_tasks.config.prices import Price
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.advice import advise
from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.periods import Period
from drift_tasks.reporting.mail import compose_paper
from drift_tasks.reporting.paper import assemble, render_paper
from drift_tasks.reporting.summaries import FailedRun, FittedLevel, ModelSummary, RunFacts, RunSummary
from drift_tasks.stats.level import Level

NOW = datetime(2025, 11, 20, tzinfo=UTC)  # when 2025Q3 is the latest period to be due
CAR = Price(perils={"damage": {"frequency": "claims", "severity": "size"}}, total="cost")


def signed(**more):
    return SignOff(**{"decision": "accept", "by": "Chair", "at": NOW} | more)


def run(period="2025Q3", verdict="OK", ae=1.0, *, se=0.01, sign_off=None, knew=(), changes=None, **facts):
    """A run whose level is known to `se`. With RECALIBRATE it asks for its A/E."""
    period = Period.parse(period)
    if changes is None:
        changes = [Change(factor=ae, low=ae * exp(-2 * se), high=ae * exp(2 * se))] * (verdict == "RECALIBRATE")
    review = Review(
        period=period,
        version="1",
        verdict=verdict,
        changes=changes,
        sign_off=sign_off,
        allows_for=[each.start for each in knew],
    )
    level = Level(actual=1000 * ae, expected=1000, exposure=1, ratio=ae, se=se, low=ae - 2 * se, high=ae + 2 * se)
    fitted = None if verdict == "NO_VERDICT" else FittedLevel(gap=log(ae), variance=se**2, written_from=period.end)
    known = {"level": level, "is_sound": True, "raw_ae": ae, "expected_in_full": 1000, "fitted": fitted} | facts
    return review, {"allows_for": list(knew), "escalate": known.pop("escalate", False), "facts": RunFacts(**known)}


def model(name, *runs, recorded=(), **more):
    summaries, advice = [], None
    for review, rest in runs:
        advice = advice.then(review) if advice else advise(review)
        today = advice.with_recorded([each.start for each in recorded])
        summaries.append(RunSummary(run_id="r", period=review.period, as_at=review.period.end, advice=today, **rest))
    return ModelSummary(name=name, runs=summaries, recorded=list(recorded), **more)


def paper(*models, prices=None, period=None, **more):
    return assemble(models, prices or {}, made_at=NOW, period=period and Period.parse(period), **more)


def words(made):
    page = render_paper(made, Branding())
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


def from_day(day, factor):
    return Recalibration(written_from=date.fromisoformat(day), factor=factor)


PAST, FUTURE = date(2025, 11, 19), date(2025, 11, 20)
FAILURE = FailedRun(period="2025Q3", at=NOW, cause="No rows.")
WEST = Change(factor=1.3, where={"region": ["west"]})
STATUSES = {
    "healthy": (model("m", run()), ["no_action"]),
    "not answered": (model("m", run(verdict="RECALIBRATE", ae=1.1)), ["needs_decision"]),
    "rejected": (model("m", run(verdict="REFIT", sign_off=signed(decision="reject"))), ["needs_decision"]),
    "due today": (model("m", run(verdict="REFIT", sign_off=signed(due=FUTURE))), ["decided"]),
    "a refit approved two quarters ago": (
        model("m", run("2025Q1", "REFIT", sign_off=signed()), run("2025Q2", "REFIT"), run("2025Q3", "OK")),
        ["decided"],
    ),
    "a later sign-off keeps the due date": (
        model("m", run("2025Q2", "REFIT", sign_off=signed(due=PAST)), run("2025Q3", "REFIT", sign_off=signed())),
        ["overdue"],
    ),
    "the same factor again": (
        model("m", run("2025Q2", "RECALIBRATE", 1.1, sign_off=signed()), run("2025Q3", "RECALIBRATE", 1.11)),
        ["decided"],
    ),
    "a factor that has grown since it was due": (
        model("m", run("2025Q2", "RECALIBRATE", 1.1, sign_off=signed(due=PAST)), run("2025Q3", "RECALIBRATE", 1.2)),
        ["needs_decision", "overdue"],
    ),
    "loadings that were asked for after the refit was signed": (
        model("m", run("2025Q2", "REFIT", sign_off=signed()), run("2025Q3", "REFIT", changes=[WEST])),
        ["needs_decision", "decided"],
    ),
    "loadings that have grown since": (
        model(
            "m",
            run("2025Q2", "REFIT", sign_off=signed(), changes=[WEST.model_copy(update={"factor": 1.1})]),
            run("2025Q3", "REFIT", changes=[WEST]),
        ),
        ["needs_decision", "decided"],
    ),
    "the loadings that were signed": (
        model("m", run("2025Q2", "REFIT", sign_off=signed(), changes=[WEST]), run("2025Q3", "REFIT", changes=[WEST])),
        ["decided"],
    ),
    "applied": (model("m", run(verdict="RECALIBRATE", ae=1.1), recorded=[from_day("2025-12-01", 1.1)]), ["no_action"]),
    "overridden": (model("m", run(verdict="REFIT", sign_off=signed(decision="override", verdict="OK"))), ["no_action"]),
    "stopped": (model("m", run("2025Q2")), ["not_current"]),
    "not due yet": (model("m", run("2025Q2"), schedule={"lag_days": 90}), ["no_action"]),
    "stopped with a refit open": (model("m", run("2025Q2", "REFIT")), ["needs_decision", "not_current"]),
    "failed": (model("m", run("2025Q2"), failure=FAILURE), ["not_current"]),
    "never run": (model("m"), ["not_current"]),
    "no verdict": (model("m", run(verdict="NO_VERDICT")), ["not_current"]),
    "escalated": (model("m", run(verdict="NO_VERDICT", ae=3.07, escalate=True)), ["needs_decision"]),
    "escalation answered": (model("m", run(verdict="NO_VERDICT", escalate=True, sign_off=signed())), ["not_current"]),
    "challenger": (model("m", run(winning_challenger="Better.", challenger_size=0.1)), ["needs_decision"]),
    "challenger answered": (
        model("m", run("2025Q2", sign_off=signed(), winning_challenger="Better."), run(winning_challenger="Better.")),
        ["no_action"],
    ),
}


@pytest.mark.parametrize(("summary", "expected"), STATUSES.values(), ids=STATUSES)
def test_statuses(summary, expected):
    made = paper(summary)
    assert made.to_dict()["models"]["m"]["status"] == expected[0]
    assert ([item.status for item in made.agenda] or ["no_action"]) == expected
    assert "Not signed off" not in words(made)
    assert compose_paper(made, {}, Branding(), None)["Subject"].endswith("All models")


def test_a_paper_for_an_earlier_period_expects_no_later_run():
    assert paper(model("m", run("2025Q1")), period="2025Q1").statuses == {"m": "no_action"}
    assert paper(model("m", run("2024Q3")), period="2024").statuses == {"m": "not_current"}


def test_the_agenda_is_ranked_by_money_within_each_currency():
    def off(name, money, currency="£"):
        return model(name, run(verdict="RECALIBRATE", ae=1.1, book=money and 10 * money, currency=currency))

    made = paper(
        off("unvalued", None),
        off("small", 1e5),
        off("kronor", 9e9, "SEK"),
        off("large", 3e6),
        model("disaster", run(verdict="NO_VERDICT", ae=3, escalate=True, book=1e6, currency="£")),
        model("unvalued disaster", run(verdict="NO_VERDICT", ae=3, escalate=True)),
        model("late", run(verdict="REFIT", sign_off=signed(due=PAST), refit_money=5e6, currency="£")),
    )
    names = [item.lines[0].model.name for item in made.agenda]
    assert names == ["unvalued disaster", "large", "disaster", "small", "kronor", "unvalued", "late"]
    dearest = {currency: [item.money for item in items] for currency, items in made.dearest.items()}
    assert dearest == {"£": pytest.approx([5e6, 3e6, 2e6]), "SEK": pytest.approx([9e9])}


@pytest.mark.parametrize(("book_move", "level"), [(0.0, 0), (0.02, 0), (-0.03, 3e5), (-0.2, 1e6)])
def test_a_factor_that_offsets_the_loadings_is_not_at_stake(book_move, level):
    changes = [Change(factor=1.5, where={"channel": ["phone"]}), Change(factor=0.9)]
    refit = run(verdict="REFIT", changes=changes, book=1e7, refit_money=4e5, book_move=book_move, currency="£")
    assert paper(model("m", refit)).agenda[0].money == pytest.approx(4e5 + level)


@pytest.mark.parametrize(("later", "is_told"), [(1.1, False), (1.11, True)])
def test_a_decision_that_still_holds_says_which_factor_it_was_for(later, is_told):
    runs = run("2025Q2", "RECALIBRATE", 1.1, sign_off=signed()), run("2025Q3", "RECALIBRATE", later)
    assert ("That was for × 1.100." in words(paper(model("m", *runs)))) == is_told


def test_a_refit_keeps_its_reason_beside_a_later_recalibration():
    runs = run("2025Q2", "REFIT", headline="London is off."), run("2025Q3", "RECALIBRATE", 1.1, headline="All is up.")
    assert re.search(r"Refit the model\. London is off\..* by 1\.100\. All is up\.", words(paper(model("m", *runs))))


def test_an_open_refit_is_valued_by_the_latest_run_even_if_that_does_not_call_for_it():
    called = run("2025Q1", "REFIT", refit_money=2e6, refit_size=0.2, headline="A refit would remove 20%.")
    made = paper(model("m", called, run("2025Q2", refit_money=3e5, refit_size=0.03), run("2025Q3", "NO_VERDICT")))
    assert made.to_dict()["models"]["m"]["at_stake"] == 3e5
    assert re.search(r"In 2025Q1: A refit would remove 20%.* run of 2025Q2, .* error of 3.0%", words(made))


def test_every_model_whose_health_is_unknown_is_named_before_the_agenda():
    unknown = [
        model("stopped", run("2025Q2")),
        model("stale", run("2025Q2", "REFIT")),
        model("failed", run("2025Q2"), failure=FAILURE),
        model("new"),
        model("thin", run(verdict="NO_VERDICT")),
        model("disaster", run(verdict="NO_VERDICT", ae=3, escalate=True)),
        model("stale disaster", run("2025Q2", "NO_VERDICT", ae=3, escalate=True)),
    ]
    others = [model(f"other {at}", run(verdict="RECALIBRATE" if at % 2 else "OK", ae=1.1)) for at in range(23)]
    top, _, agenda = words(paper(*others, *unknown)).partition("Model or price")
    assert "Health unknown for 7 models" in top
    assert sorted(re.findall(r"[:,] ([a-z ]+) \(", top)) == sorted(each.name for each in unknown)
    assert re.search(r"\. stale Not current item \d+ Refit the model", agenda)


@pytest.mark.parametrize(("given", "is_told"), [(2020, False), (3000, True)])
def test_a_price_s_cost_of_a_claim_takes_the_place_of_a_mean_claim_cost_and_says_so(given, is_told):
    """Each of 4,000 claims a year costs 2,000. A refit would move a tenth of that."""
    money = {"mean_claim_cost": given, "book": 4000 * given, "refit_money": 400 * given, "currency": "£"}
    size = model("size", run(expected_in_full=1000 * 2000, currency="£"))
    made = paper(model("claims", run(verdict="REFIT", **money)), size, prices={"car": Price(perils=CAR.perils)})
    assert made.agenda[0].money == pytest.approx(800_000)
    assert ("a claim at £3,000, its mean_claim_cost, but this price expects £2,000" in words(made)) == is_told
    assert ("mean_claim_cost" in words(made)) == is_told


def test_the_parts_of_a_price_have_one_book_although_severity_sees_only_reported_claims():
    """Half of the 1,000 claims of a quarter are reported, and each costs 2,000."""
    claims = model("claims", run("2025Q1", raw_ae=0.5))
    size = model("size", run("2025Q1", expected_in_full=500 * 2000, book=4 * 500 * 2000))
    made = paper(claims, size, prices={"car": Price(perils=CAR.perils)})
    assert [item.book for item in made.not_current] == pytest.approx([8e6, 8e6])


def price_of(*models, price=CAR):
    return paper(*models, prices={"car": price}).to_dict()["prices"]["car"]


def listed(found):
    return {change["model"]: pytest.approx(change["factor"], abs=0.002) for change in found["changes"]}


def test_two_parts_that_are_each_a_little_low_make_a_price_that_is_short():
    found = price_of(model("claims", run(ae=1.043)), model("size", run(ae=1.043)), model("cost"))
    assert (found["verdict"], found["status"]) == ("RECALIBRATE", "needs_decision")
    assert listed(found) == {"claims": 1.043, "size": 1.043}
    margin = exp(1.96 * 2**0.5 * 0.01)
    expected = {"factor": 1.043**2, "low": 1.043**2 / margin, "high": 1.043**2 * margin}
    assert found["needed"] == pytest.approx(expected, rel=1e-4)


def test_a_list_that_is_recorded_in_part_stays_open():
    claims = model("claims", run(ae=1.043), recorded=[from_day("2025-12-01", 1.043)])
    assert listed(price_of(claims, model("size", run(ae=1.043)), model("cost"))) == {"size": 1.043}


def test_thin_perils_add_up_and_one_without_a_run_does_not_blank_the_price():
    names = [f"peril {number}" for number in range(9)]
    thin = [model(name, run(verdict="NO_VERDICT", ae=1.2, se=0.12)) for name in names]
    price = Price(perils={name: {"burning_cost": name} for name in (*names, "new")})
    found = price_of(*thin, model("new"), price=price)
    assert listed(found) == dict.fromkeys(names, 1.2)
    assert found["needed"]["low"] == pytest.approx(1.2 / exp(1.96 * 0.12 / 3), rel=1e-4)
    assert price_of(thin[0], price=Price(perils={"one": {"burning_cost": names[0]}}))["verdict"] == "NO_VERDICT"


def test_perils_count_by_their_cost_once_all_claims_are_reported():
    """Damage expects 1,000 claims of 2,000 and has 1,100 of 2,400, half of them reported. Theft is 20% cheap."""
    price = Price(perils=CAR.perils | {"theft": {"burning_cost": "theft"}})
    claims, size = run(ae=1.1, raw_ae=0.55), run(ae=1.2, expected_in_full=550 * 2000)
    theft = model("theft", run(ae=0.8, expected_in_full=500_000))
    judged = paper(model("claims", claims), model("size", size), theft, prices={"car": price}).prices["car"]
    assert (judged.cost, judged.found.needed.factor) == pytest.approx((4 * 2.5e6, (1100 * 2400 + 400_000) / 2.5e6))


def test_costs_in_different_currencies_are_not_added():
    price = Price(perils={name: {"burning_cost": name} for name in "ab"})
    models = model("a", run(verdict="RECALIBRATE", ae=1.2, currency="£")), model("b", run(currency="€"))
    assert listed(price_of(*models, price=price)) == {"a": 1.2}
    assert "cannot be added" in words(paper(*models, prices={"car": price}))


def test_a_factor_that_was_recorded_twice_is_taken_off_again():
    done = [from_day("2025-08-01", 1.1)]
    claims, cost = (model(name, run(knew=done), recorded=done) for name in ("claims", "cost"))
    assert listed(price_of(claims, model("size", run()), cost)) == {"cost": 1 / 1.1}


def test_an_error_that_a_person_let_stand_is_not_asked_for_through_the_price():
    accepted = run(verdict="RECALIBRATE", ae=1.1, sign_off=signed(decision="override", verdict="OK"))
    found = price_of(model("claims", accepted), model("size", run()), model("cost", run(verdict="RECALIBRATE", ae=1.1)))
    assert found["changes"] == []


def test_a_viewer_of_the_total_alone_is_told_nothing_of_its_parts():
    models = [model(name, run(verdict="RECALIBRATE", ae=1.234)) for name in ("claims", "cost")]
    made = paper(*models, model("size", run()), prices={"car": CAR}, shown=["cost"])
    assert (list(made.models), made.prices) == (["cost"], {})
    assert not re.search("claims|size|1.234", words(made))


@pytest.mark.parametrize("seed", range(60))
def test_a_team_that_follows_the_list_never_corrects_one_error_twice(seed):
    """One or both parts step up or down. The models run in any order or miss a run, and each list is applied at once.

    The total's predictions hold any share of the parts' changes. The oracle is the true cost over all that is recorded.
    """
    random = np.random.default_rng(seed)
    se, errors = 0.004, random.choice([-1, 1]) * random.choice([0, 0.04, 0.1, 0.2], 2)
    truth = dict(zip(("claims", "size"), errors, strict=True)) | {"cost": errors.sum()}
    runs, recorded = ({name: [] for name in truth} for _ in range(2))

    def carried(*names):
        return sum(log(change.factor) for name in names for change in recorded[name])

    for number, period in enumerate(Period.parse("2024Q1").through(Period.parse("2025Q3"))):
        for name in random.permutation(list(truth)):
            if number < 5 and random.random() < 0.4:
                continue
            held = random.random() * carried("claims", "size") if name == "cost" else 0
            gap = truth[name] - carried(name) - held + random.normal(0, se)
            verdict = "RECALIBRATE" if abs(np.expm1(gap)) >= 0.05 else "OK"
            runs[name].append(run(period, verdict, exp(gap), se=se, knew=list(recorded[name])))
            models = [model(each, *runs[each], recorded=recorded[each]) for each in truth]
            for change in price_of(*models)["changes"]:
                recorded[change["model"]].append(Recalibration(written_from=period.end, factor=change["factor"]))
            assert min(errors.sum(), 0) - 0.02 < carried(*truth) < max(errors.sum(), 0) + 0.02
    assert abs(errors.sum() - carried(*truth)) < 0.06
