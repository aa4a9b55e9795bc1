import re
from datetime import date
from typing import get_args

import pytest

from drift_tasks.decision.blockers import Blocker
from drift_tasks.decision.findings import STEPS, Finding, Kind, Question
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.reporting.pack import render_html
from drift_tasks.reporting.wording import (
    asks,
    assumptions,
    captions,
    diagnosis,
    findings,
    gain,
    history,
    level,
    minutes,
    page_one,
    watch,
)
from drift_tasks.reporting.wording import formats as fmt
from tests.reporting.books import ACCEPTED, CASES, book, case, drifted, judge, left_open, series

OVERRIDE = SignOff(decision="override", verdict="RECALIBRATE", factor=1.06, by="Chair", at=ACCEPTED.at, reason="Why")

# The case, its step, and what its headline, its action, and its account and evidence must say.
BRANCHES = [
    ("ok", None, "No material drift", "^Leave the model as it is.$", "within what chance explains"),
    ("small", None, "too few to rule out", "Leave the model", "weak evidence of health"),
    ("season", None, "No material drift", "review the watch list", "8.0% more. That looks seasonal"),
    ("younger", None, "No material drift", "retraining trigger calls for a review", "allowing for the mix"),
    ("ok_but_open", None, "No new drift", "^Refit the model. Called for since 2025Q1", "0.99"),
    ("withdrawn", None, "No material drift", r"^Leave .* 2025Q1 .*1.070.* was not recorded .* withdraws it", "0.99"),
    ("level", "3", r"claim frequency is \S+% above", "^Multiply every prediction by 1.", "p < 0.001"),
    ("level_again", "3", "above", r"of 2025Q1 \(× 1.080\) is replaced by that of 2025Q3", "In 2025Q3"),
    ("pooled_level", "3", "above expected over 4 quarters", r"by 1.0\d\d.$", "Over the 4 quarters from 2023Q4"),
    ("creeping", "3", r"trend .* is about \S+ a year above", "Multiply.* trend it", "most likely a trend"),
    ("inflation", "3", r"claims inflation of about 1\d% a year beyond", "trend it by", r"\(95% interval \+"),
    ("sudden", "3", "35% below", "may not last. If the Model Committee", "In 2024Q3"),
    ("severity", "3", "average claim cost is", "capped losses only", r"about £\S+m a year of shortfall"),
    ("lapse", "3", "rate of lapses", "odds of lapses by 1.2", r"\d lapses in 2025Q3 against"),
    ("renewal", "3", r"non-renewals is \S+ above", "odds of renewals by 0.[78]", r"\d non-renewals in 2025Q3 against"),
    ("flatter", "1", "ranks risks less well", "^Refit the model", "too steep.* lower than that of 2024Q3"),
    ("decaying", "1", "ranks risks less well", "^Refit the model", r"^Over the \d quarters from 202"),
    (
        "steeper",
        "2a",
        "too little of the difference",
        "for driver_age 66 or more by 0",
        "under-predicted the claim frequency of high",
    ),
    ("slope", "2a", "under-predicts .* at low values of driver_age", "^Refit the model", "fell at high ones"),
    ("segment", "2b", "under-predicts .* region “London”", "^Refit the model", "region “London” ran .* above expected"),
    ("refit_and_level", "2b", "“London”", r"region London by 1.5.*every prediction by 1.0", "whole book"),
    ("refit_again", "2b", "“London”", "^Refit the model, as first called for in 2025Q1", "worse than in 2024Q3"),
    ("pooled_segment", "2b", "“London”", "^Refit the model", "^Over the 3 quarters from 2023Q4"),
    ("burning_cost", "2b", "“London”", "^Refit the model", r"\(EUR \S+ more\).* about EUR \S+ a year"),
    ("new_segment", "2b", "“London”, a new segment", "^Refit the model", "is new since 2024Q3"),
    ("pocket", "2b", r"driver_age (up to|under) 3\d with area Urban", "^Refit the model", r"\d% of the expected"),
    ("spread", "2b", "each drifted a little", "^Refit the model", "small errors in many factors"),
    ("old_misfit", "2c", "A refit would remove", "^Refit the model", r"“London” needs \d+% more.*already there"),
    ("gross", "2c", "grossly wrong", "^Refit the model", "25% or more is gross"),
    ("thin", "0", "too few outcomes", "^Use longer periods[^.]*.$", r"2024Q3 \(the reference\) had \d+ claims"),
    ("no_claims", "0", "data look wrong", "^Check that the outcomes are complete", "had 0 claims"),
    (
        "disaster",
        "0",
        "real disaster",
        r"Pricing\) is to check .* tell the Model Committee",
        "plausible range of 0.5 to 2",
    ),
    ("lockdown", "0", "declared event", "^Wait for the next period", r"30 September 2025 \(“Lockdown”\)"),
    ("floods", None, "No material drift", "Leave the model", "in 2025Q3 without events"),
    ("unlabelled", "0", "no outcomes", "Load the outcomes", "no known outcome for 2025Q3"),
    ("defaulted", "0", "collapsed to one value", "scoring ran", "75% of the book .* against (0|<0.1)% in 2024Q3"),
    ("hole", "0", "data is missing", "Load what is missing.* known_gaps", "no claims in the region segment “London”"),
    ("repeats", "0", "more than once", "Check the joins", "about 50% are copies"),
    ("scores", "0", "scores have changed", "one model for both windows", "scored differently in 2025Q3 than in 2024Q3"),
    ("immature", "0", "Too little of the claims is known", "on or after .* December 2025", "20% .* need 40%"),
    ("short_history", "0", "history is too short", "on or after 31 March 2026", "late claims"),
    ("uncertain", "0", "too uncertain", "Wait for the claims", "error of 20%; the tests need 10% or less"),
    ("young_amounts", "0", "amounts may still be changing", "one of three things", "2025Q3 are under 24 months old"),
    ("backwards", "0", "does not come after", "Choose a period", "2024Q3 does not come after its reference, 2025Q3"),
]


@pytest.mark.parametrize(("name", "step", "headline", "action", "evidence"), BRANCHES, ids=[b[0] for b in BRANCHES])
def test_each_branch_of_the_rule_has_its_own_words(name, step, headline, action, evidence):
    result = case(name)
    assert result.step == step
    assert re.search(headline, diagnosis.headline(result))
    assert re.search(action, asks.action(result))
    gains = [each.in_words(result) for each in gain.options(result)]
    account = [*diagnosis.paragraphs(result).values(), *gains, *minutes.evidence(result), minutes.two_sentences(result)]
    assert re.search(evidence, " ".join(account))


def test_the_branches_cover_every_step_and_every_blocker():
    assert {step for _, step, *_ in BRANCHES} == {None, *STEPS}
    causes = {blocker.cause for name, *_ in BRANCHES for blocker in case(name).blockers}
    assert causes == set(get_args(Blocker.model_fields["cause"].annotation))


def test_page_one_quotes_the_figures_of_its_run():
    result, frame = case("level"), book(2, truth=lambda frame: 1.12)
    actual, expected = frame.actual.sum(), (frame.predicted * frame.exposure).sum()
    text = " ".join(line for lines in page_one.sections(result).values() for _, line in lines).replace("−", "-")
    assert f"{actual:,} claims in 2025Q3 against {expected:,.0f} expected" in text
    assert f"the A/E was {actual / expected:.3f}" in text
    assert f"(z = {result.gini.z:.2f}, p = {result.gini.p:.2f})" in text
    quoted = [float(figure) for figure in re.findall(r"([\d.]+) (?:in the level|locally)", text)]
    assert quoted == pytest.approx([result.murphy.gmcb, result.murphy.lmcb], rel=0.005)
    assert f"by {actual / expected:.3f}." in asks.action(result)


def test_the_quoted_odds_factor_balances_the_book():
    frame = book(2, 30_000, "bernoulli", lambda frame: 0.8, base=7)
    odds = frame.predicted / (1 - frame.predicted) * round(level.whole_book(case("renewal")).factor, 3)
    assert (odds / (1 + odds)).sum() == pytest.approx(frame.actual.sum(), rel=2e-4)


@pytest.mark.parametrize(
    ("name", "call", "words"),
    [
        ("segment", {"verdict": "RECALIBRATE"}, "The recalibration of 2025Q1 (× 1.080) is replaced by the REFIT"),
        ("level", {"verdict": "REFIT"}, "Refit the model. Called for since 2025Q1."),
        ("thin", {"verdict": "RECALIBRATE"}, "Multiply every prediction by 1.080. Called for since 2025Q1."),
        ("ok", {"verdict": "OK", "sign_off": OVERRIDE}, "by 1.060. Called for since 2025Q1. Overridden"),
    ],
)
def test_an_open_action_is_settled_in_the_action(name, call, words):
    action = asks.action(case(name).advised(left_open(factor=1.08, **call).advice))
    assert words in action
    assert "Leave the model" not in action


def test_a_short_recalibrate_may_be_a_season_until_a_year_is_seen_or_configured():
    def shifted(**settings):
        result = drifted(lambda frame: 1.2, 20_000, resamples=0, **settings)
        assert result.verdict == "RECALIBRATE"
        return asks.action(result)

    assert re.match("First check whether this is seasonal.* If not, multiply", shifted(periods=("2025Q1", "2025Q3")))
    assert "season" not in shifted(periods=("2025Q1", "2025Q3"), seasonal_factors=[1, 1, 1, 1])
    assert "season" not in shifted(periods=("2024Q3", "2025Q3"))
    both_off = judge(*(book(seed, 20_000, truth=lambda frame: 1.2) for seed in (1, 2)), resamples=0)
    assert "seasonal" in asks.action(both_off)
    assert both_off.advice.recalibration.conditions == ["may_be_seasonal"]
    assert "season" not in shifted(periods=("2023", "2024"))
    assert "season" not in asks.action(case("pooled_level"))
    after_a_year = series(lambda step: lambda frame: 1.3 if step > 4 else 1, 5, 20_000, features={})
    assert (after_a_year.verdict, after_a_year.reasons[0].periods) == ("RECALIBRATE", 1)
    assert "season" not in asks.action(after_a_year)


def fired(result, step, finding, **changes):
    questions = [Question(step=step, answer=True, findings=[finding])]
    return result.model_copy(update={"verdict": "REFIT", "step": step, "questions": questions} | changes)


def test_a_segment_is_told_in_the_outcome_that_was_tested():
    finding = Finding(kind="segment", size=0.3, p=0.0, feature="region", segment="Wales", excess=90)
    result = fired(case("renewal"), "2b", finding)
    assert diagnosis.headline(result) == "The model under-predicts the rate of non-renewals of region “Wales”."
    assert "30% above expected (90 more non-renewals)" in " ".join(minutes.evidence(result))


FINDINGS = {
    "gini_drop": (-0.031, "0.031 lower than that of 2024Q3 would be on today’s mix of business (p = 0.020)"),
    "bands_moved": (0.08, "about 8.0% from where they were in 2024Q3"),
    "segment": (-0.2, "region “Wales” ran 20% below expected (40 fewer claims), after correcting the overall level"),
    "slope": (0.1, "rose against the model at the highest and lowest values of region, and fell at middling ones"),
    "pocket": (0.4, "region Wales with area Urban ran 40% above expected"),
    "interaction": (-0.1, "the effect of region depended on area in a way that the model misses"),
    "spread": (0.1, "many factors added up to a drift of about 10%"),
    "refit_pays": (0.14, "would have removed a typical mispricing of 14%"),
    "not_applied": (0.07, "factor of 1.070 is on record, but has not reached the predictions"),
    "local_misfit": (0.07, "price bands were about 7.0% off"),
    "gross_misfit": (0.3, "price bands were about 30% off"),
    "level": (-0.06, "claim frequency ran 6.0% below expected"),
    "season": (0.08, "8.0% above expected. That looks seasonal"),
    "gini_trend": (-0.05, "has slid by 0.050 over recent periods, from about 2024Q1"),
    "shape_trend": (-0.09, "crept apart by about 9.0%"),
    "level_trend": (-0.07, "crept down by 7.0%"),
    "open_refit": (None, "The REFIT of 2024Q1"),
    "feature_shift": (0.4, "The mix of region has shifted substantially (PSI 0.40)"),
    "reporting_speed": (1, "faster than before, so the adjusted A/E may be too high"),
    "few_claims": (0.2, "A few claims carry this result"),
    "repeated_recalibration": (-0.11, "since 2024Q1 has lowered the predictions, by 11%"),
}


@pytest.mark.parametrize("kind", list(Kind))
def test_each_kind_of_finding_has_a_sentence(kind):
    size, words = FINDINGS[kind]
    place = {"feature": "region", "segment": "Wales", "other_feature": "area", "other_segment": "Urban"}
    finding = Finding(kind=kind, size=size, p=0.02, excess=-40, since="2024Q1", **place)
    assert words in findings.describe(finding, case("ok"))


@pytest.mark.parametrize(
    ("step", "kind", "words"), [("1", "gini_trend", "has slid"), ("2a", "shape_trend", "crept apart")]
)
def test_a_trend_alone_is_named_as_the_reason(step, kind, words):
    result = fired(case("ok"), step, Finding(kind=kind, size=-0.06, p=0.001, since="2024Q1"))
    assert words in diagnosis.headline(result)
    assert "from about 2024Q1" in " ".join(minutes.evidence(result))


def test_the_watch_list_says_why_a_finding_did_not_escalate():
    unclear = Finding(kind="level", size=0.08, p=0.1, material=True)
    slight = Finding(kind="level", size=0.03, p=0.001, significant=True)
    near = Finding(kind="gini_drop", size=-0.03, p=0.03, material=True)
    lines = watch.lines(case("ok").model_copy(update={"watch": [unclear, slight, near]}).advised(None))
    assert [line.rpartition("). ")[2] for line in lines] == [
        "The evidence is not yet firm enough to act on.",
        "It is too small to act on.",
        "The evidence is not yet firm enough to act on.",
    ]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("huge_claim", r"A few claims carry this result. The 5 largest losses are 2\d%"),
        ("lost_feed", "Missing values of area have gone from 0% to 50%"),
        ("slower", "more slowly than before, so the adjusted A/E may be too low"),
        ("crowded", "raised the predictions, by 13% in all"),
        ("crowded", "spread of the predictions has shifted"),
    ],
)
def test_cautions_reach_the_watch_list(name, words):
    assert re.search(words, " ".join(watch.lines(case(name))))


@pytest.mark.parametrize(
    ("name", "verdict", "step", "words"),
    [
        ("ok", "OK", None, "also says OK"),
        ("unlabelled", None, None, "has no answer"),
        ("thin", "REFIT", "lmcb", "never asks whether the data are fit"),
        ("ok", "REFIT", "lmcb", "even a correct model shows some"),
        ("level", "REFIT", "gini", "allows for the mix of business"),
        ("season", "RECALIBRATE", "gmcb", "allows for chance, the seasons"),
        ("segment", "RECALIBRATE", "gmcb", "not the rating factors"),
        ("creeping", "OK", None, "or the history"),
    ],
)
def test_one_sentence_says_why_the_textbook_differs(name, verdict, step, words):
    sentence = minutes.textbook(case(name).model_copy(update={"textbook_verdict": verdict, "textbook_step": step}))
    assert words in sentence
    assert ". " not in sentence


@pytest.mark.parametrize("name", CASES)
def test_the_path_ends_at_the_verdict(name):
    nodes = minutes.path(case(name))
    places = [node.place for node in nodes]
    taken = places.index("taken")
    assert places == ["passed"] * taken + ["taken"] + ["beyond"] * (len(nodes) - taken - 1)
    assert nodes[taken].leads_to == case(name).verdict
    assert {node.answer for node in nodes[:taken]} <= {"No", "Not tested"}


def test_an_ok_on_a_small_book_is_no_proof_of_health():
    small, large = case("small"), case("ok")
    assert (small.to_dict()["is_weak_evidence"], large.to_dict()["is_weak_evidence"]) == (True, False)
    assert "weak evidence" in assumptions.power(small)
    assert "weak evidence" not in assumptions.power(large)
    assert f"running {large.power.level_rise:.1%} above or " in assumptions.power(large)
    lopsided = case("huge_claim")
    assert f"{lopsided.power.level_rise:.0%} above or {lopsided.power.level_fall:.0%} below" in assumptions.power(
        lopsided
    )
    assert f"a fall of {large.power.gini_drop:.3f} in the Gini" in assumptions.power(large)


def test_no_verdict_never_reads_as_health():
    for name in ("thin", "immature", "disaster"):
        assert "not a clean bill of health" in asks.governance(case(name))
        assert "Label: not judged. Concept: not judged" in assumptions.drift_kinds(case(name))
    assert asks.governance(case("disaster")).startswith("Escalated")


def test_the_last_date_to_look_again_is_the_one_given():
    waits = [
        Blocker(cause="short_history", window="monitor", look_again=date(2026, 6, 1)),
        Blocker(cause="immature", window="monitor", value=0.399, limit=0.4, look_again=date(2026, 1, 5)),
        Blocker(cause="thin", window="monitor", value=60, limit=100),
    ]
    result = case("immature").model_copy(update={"blockers": waits})
    assert asks.action(result) == "Wait for the claims to develop, and run again on or after 1 June 2026."
    assert "39% of claims" in " ".join(minutes.evidence(result))


@pytest.mark.parametrize(
    ("name", "label", "words"),
    [
        ("ok", "Maturity", "declared mature"),
        ("developed", "Maturity", r"77% developed. The A/E is 0.7\d\d raw, and 0.9\d\d adjusted"),
        ("slower", "Maturity", "estimated from the claims.*standard error 1.2%"),
        ("severity", "Basis", r"capped at £15,000, which leaves £.* untested. Expected amounts are cut by"),
        ("crowded", "Basis", "133,333 of 150,000 rows in 2025Q3.*PSI uses every row.*indexed at 1%.*seasonal"),
        ("segment", "Search", r"made \d+ tests\. The p of a finding allows for the other tests of its kind\.$"),
        ("younger", "Kinds of drift", r"^Covariate: seen"),
        ("level", "Kinds of drift", r"Covariate: not seen. Label: seen .* Concept: seen"),
        ("level", "Retraining", "21 months against a limit of 36\\. .*degradation: seen"),
        ("crowded", "Retraining", "limit of 36.*a substantial shift in driver_age"),
        ("decaying", "Last verdict", "2025Q2 gave REFIT. Accepted by Head of Pricing on 4 August 2025"),
    ],
)
def test_the_context_behind_page_one(name, label, words):
    assert re.search(words, assumptions.context(case(name))[label])


def test_page_one_gives_only_the_retraining_triggers_that_have_fired():
    assert page_one.notes(case("younger"))["Review due"] == ["Important features: a substantial shift in driver_age."]
    assert "Review due" not in page_one.notes(case("level"))


def test_a_note_on_the_data_is_given_once():
    result = case("ok")
    notes = {"reference": ["Both."], "monitor": ["Both.", "One."]}
    windows = {role: window.model_copy(update={"notes": notes[role]}) for role, window in result.windows.items()}
    assert page_one.notes(result.model_copy(update={"windows": windows}))["Data"] == ["Both.", "2025Q3: One."]


def test_the_cause_is_told_apart_from_its_knock_on():
    marks, (feature, worst) = watch.marks(case("segment")), watch.worst_segments(case("segment"))[0]
    assert (worst.label, marks[feature, worst.label], marks["area", "Urban"]) == ("London", "Likely cause", "Knock-on")
    assert watch.marks(case("ok")) == {}


def test_the_other_of_two_segments_is_not_a_second_finding():
    urban, rural = (Finding(kind="segment", size=0.2, feature="area", segment=name) for name in ("Urban", "Rural"))
    result = fired(case("ok"), "2b", urban, questions=[Question(step="2b", answer=True, findings=[urban, rural])])
    assert "Rural" not in " ".join(minutes.evidence(result))


def test_a_standing_weakness_is_not_passed_off_as_a_knock_on():
    readings = {label: mark for (_, label), mark in watch.marks(case("crowded")).items()}
    assert readings.get("Wales", "Standing") == "Standing"
    assert "Wales" in page_one.notes(case("crowded"))["Known misfit"][0]


def test_a_marked_segment_is_never_called_chance():
    page = render_html(case("segment"))
    assert "An error with no mark may be chance." in page
    assert re.search(r'London <span class="mark">Likely cause.*Urban <span class="mark">Knock-on', page, re.DOTALL)


def test_figures_say_what_they_are_measured_on():
    assert "balances capped losses only" in asks.action(case("severity"))
    assert "capped" not in asks.action(case("level"))
    assert level.rate_change(case("crowded")).startswith(
        "The capped burning cost, allowing for development and season,"
    )
    frame = book(2, 30_000, "bernoulli", lambda frame: 1.25)
    assert level.rate_change(case("lapse")).startswith(f"The rate of lapses is {frame.actual.mean():.1%},")
    assert "probability bands" in minutes.path(case("lapse"))[2].question


def test_a_period_before_the_reference_is_not_shown_as_a_fault():
    result = case("ok")
    early, late = (Review(period=p, verdict="NO_VERDICT", figures=result.figures) for p in ("2024Q1", "2025Q1"))
    assert history.unjudged(early, result) == "Before reference"
    assert history.unjudged(late, result) is None
    assert history.unjudged(early.model_copy(update={"figures": None}), result) is None


def test_the_lorenz_caption_agrees_with_the_rows():
    frame = book(2).sort_values("predicted")
    top = frame[frame.exposure.cumsum() > 0.8 * frame.exposure.sum()]
    assert f"had {top.actual.sum() / frame.actual.sum():.0%} of the claims" in captions.lorenz(case("ok"))


def test_trends_and_sign_offs():
    assert history.trend(case("ok")).startswith("There is not yet enough history")
    assert history.trend(case("season")).startswith("No trend alarm")
    assert history.trend(case("creeping")).startswith("Trend alarm: global creep from about 202")
    assert history.trend(case("decaying")).startswith("Trend alarm: local creep from about 202")
    assert "pools 4 quarters, 2023Q4 to 2024Q3" in history.pooled(case("pooled_level"))
    override = SignOff(decision="override", verdict="OK", by="Chair", at=ACCEPTED.at, reason="A hard\nwinter.")
    assert history.signed(override) == "Overridden to OK by Chair on 4 August 2025. Reason: “A hard winter.”"
    assert history.signed(ACCEPTED.model_copy(update={"decision": "reject"})).startswith("Rejected by")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (fmt.fixed(-0.0001), "0.000"),
        (fmt.fixed(-1234.5, 1), "−1,234.5"),
        (fmt.count(0.4), "0.4"),
        (fmt.significant(0.00099996), "0.00100"),
        (fmt.significant(0.0000000563), "5.6×10⁻⁸"),
        (fmt.percent(0.9994), "99.9%"),
        (fmt.percent(0.0001), "<0.1%"),
        (fmt.money(999_700, "£"), "£1.00m"),
        (fmt.money(-250_400, "CHF", signed=True), "−CHF 250k"),
        (fmt.money(12.5, ""), "12.50"),
        (fmt.p_is(1e-9), "p < 0.001"),
        (fmt.listed(["a", "b", "c", "d"], 2), "a, b and 2 more"),
        (fmt.name("a\r\nb\u202ec"), "a b c"),
    ],
)
def test_figures_have_sensible_precision(shown, expected):
    assert shown == expected
