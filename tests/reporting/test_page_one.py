"""Whatever the result, page one and the mail agree with themselves and with the figures."""

import re
from datetime import date

import numpy as np
import pytest

from drift_tasks import assess
from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.decision.advice import advise
from drift_tasks.decision.effects import Effect
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.decision.timeline import Timeline
from drift_tasks.reporting import picture
from drift_tasks.reporting.mail import compose_report
from drift_tasks.reporting.pack import render_html
from drift_tasks.reporting.wording import asks, assumptions, diagnosis, findings, gain, minutes, page_one, watch
from drift_tasks.reporting.wording import formats as fmt
from tests.decision.test_rule import START, exact, overridden, series
from tests.reporting import generated
from tests.reporting.books import (
    ACCEPTED,
    CASES,
    book,
    case,
    drifted,
    in_london,
    judge,
    left_open,
    life,
    signed,
    with_monitor,
)
from tests.reporting.reading import first_page, sheets, words
from tests.reporting.summaries import overview, summary_of
from tests.support.needs import ROOT, real_book, slow

# No page may say both.
CONTRADICTIONS = [
    (r"Multiply|Until the refit is live, multiply", r"level.*too small to act on|Not called for"),
    (r"Multiply|Until the refit is live, multiply", r"Within what chance explains|level needs no action"),
    (r"Leave the model as it is", r"still due|still to be applied|Multiply|Refit the model|Apply the"),
    (r"Refit the model", r"No referral|no committee referral"),
    (r"No drift that calls for a refit|one factor for the whole book would leave", r"likely cause"),
    (r"NO VERDICT", r"Leave the model|No drift|would buy"),
    (r"whether this is seasonal", r"will fix it"),
    (r"No interim correction", r"Interim factor|ultiply|This factor"),
    (r"Escalated", r"for information only"),
    (r"This withdraws", r"do not apply both|still to be applied"),
    (r"No earlier period", r"worse than in|rings are|as in 20|already there|has shifted"),
]
UGLY = r"\b(None|nan|inf)\b|\de[-−+]\d|0\.00000|\.\.|\ba [aeio]|[-−+]0(\.0+)?%| [,.;]( |$)|\b1 (quarter|period)s|£0\b"


def check(result):
    page = first_page(result)
    for one, other in CONTRADICTIONS:
        assert not (re.search(one, page) and re.search(other, page)), (one, other, page)
    assert not re.search(UGLY, page), (re.search(UGLY, page), page)
    assert not re.search(r"(?<!not )profit|Nothing (else )?to watch|textbook", page)

    # The statistics stand in the two sentences for the minutes, and nowhere before them.
    before, _, minuted = page.partition("For the minutes")
    assert not re.search(r"\b[pz] [=<>]|MCB|PSI|rarer outcome", before)
    assert not (result.model.traits.is_binary and "mispric" in page)
    assert re.search(r"(action|owner.*) is to [a-z]", minuted)
    assert len(re.findall(r"\.(?: [A-Z]|$)", minutes.two_sentences(result))) <= 2
    if not result.blockers:
        assert all(term in minuted for term in ("z =", "p ", "GMCB", "LMCB"))

    # One label has one figure.
    figures = page_one.key_figures(result)
    assert len({figure.label for figure in figures}) == len(figures)
    if figures and not result.blockers:
        assert re.search(r"A/E[\w -]* was (\S+)", minuted)[1] == figures[0].value == f"{result.monitor.level.ratio:.3f}"
    factors = set(re.findall(r"(?: by|interim factor of|to apply ×|Interim factor ×) (\d\.\d{3})\b(?! over)", page))
    assert factors == {f"{change.factor:.3f}" for change in result.changes}

    check_the_lead(result, page)
    check_the_marks(result)
    check_the_sums(result, page)
    if result.drift_kinds.covariate and (kinds := assumptions.drift_kinds(result)):
        assert float(re.search(r"PSI of (\d+\.\d+)", kinds)[1]) >= result.thresholds.psi_moderate
    for earlier in result.open_actions:
        told = f"(since|called for in|recalibration of) ({earlier.period}|{earlier.updated})"
        assert re.search(told, page)


def check_the_lead(result, page):
    lead, drawn = findings.lead(result), picture.for_page_one(result)
    assert bool(lead) == (result.verdict in ("REFIT", "RECALIBRATE"))
    assert drawn or result.blockers
    if not lead:
        return
    if lead.periods > 1 and lead.kind != "refit_pays":
        assert diagnosis.paragraphs(result)["What is wrong"].startswith(f"Over the {lead.periods} quarters from")
    assert lead.subject not in [each.subject for each in result.watch_list.findings]
    if lead.kind in ("segment", "pocket", "level"):
        assert f"{fmt.percent(abs(lead.size))} {'above' if lead.size > 0 else 'below'} expected" in page
        assert [bar.error for bar in drawn.bars if bar.marked] == pytest.approx([lead.size], abs=0.005), page
    assert len({(bar.group, bar.label) for bar in drawn.bars}) == len(drawn.bars)


def pounds(figure, scale):
    return float(figure.replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6, "bn": 1e9}[scale]


def check_the_sums(result, page):
    """As a reader would: each percentage of the footnote's amount gives the sum in its row, but for rounding."""
    amount = r"£([\d,]+(?:\.\d+)?)(k|m|bn|)"
    sums = re.findall(rf"%\) {amount} (?:a year|in the window) (?:of s|moved|forecast|under-|over-)", page)
    shares = re.findall(rf"([\d.]+)% of {amount} of", page.partition("What each action would buy")[2])
    for shown, (percent, *base) in zip(sums, shares, strict=True):
        assert pounds(*shown) == pytest.approx(float(percent) / 100 * pounds(*base), rel=0.06)
    for option in gain.options(result):
        assert not (option.money and re.search("chance explains|No clear gain", option.remark))


def check_the_marks(result):
    """Worked out afresh from the cells: a gross error that is clear among all the segments is never left unmarked."""
    cells = [(name, cell) for name, table in result.segments.items() if len(table) > 2 for cell in table]
    tests, marks = sum(map(len, result.segments.values())), watch.marks(result)
    for name, cell in cells:
        if not result.blockers and abs(cell.rebalanced - 1) >= 0.25 and cell.p * tests < 0.05:
            assert (name, cell.label) in marks


@pytest.mark.parametrize("name", CASES)
def test_each_known_case(name):
    check(case(name))


@pytest.mark.parametrize("seed", [*range(8), *slow(*range(8, 120))])
def test_books_drawn_at_random(seed):
    check(generated.one_look(seed))


@pytest.mark.parametrize("seed", slow(*range(24)))
def test_every_quarter_of_lives_drawn_at_random(seed):
    for result in generated.life(seed):
        check(result)


@pytest.mark.slow
def test_the_draws_reach_every_verdict_family_and_open_action():
    lives = [result for seed in range(24) for result in generated.life(seed)]
    results = [*map(generated.one_look, range(120)), *lives]
    reached = {(result.model.family, result.verdict) for result in results}
    assert reached >= {(family, verdict) for family in generated.FAMILIES for verdict in ("OK", "RECALIBRATE", "REFIT")}
    after = {(earlier.in_force, result.verdict) for result in lives for earlier in result.open_actions}
    assert after >= {("RECALIBRATE", "OK"), ("RECALIBRATE", "RECALIBRATE"), ("REFIT", "REFIT")}


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/fixtures/format_1/output/*/*/*/result.json")))
def test_a_result_of_the_first_format_has_a_page_one_and_names_its_method(stored):
    result = Result.model_validate_json(stored.read_bytes())
    check(result)
    text = words(render_html(result, full=True))
    assert "judged by an earlier method" in text
    assert f"version {result.method_version} of the method" in text


def test_the_account_and_the_chart_agree_with_the_rows():
    frame = book(2, truth=in_london(1.6)).assign(expected=lambda frame: frame.predicted * frame.exposure)
    totals = frame.groupby("region")[["actual", "expected"]].sum()
    errors = totals.actual / totals.expected / (frame.actual.sum() / frame.expected.sum()) - 1
    assert {bar.label: bar.error for bar in picture.for_page_one(case("segment")).bars} == pytest.approx(dict(errors))
    page = first_page(case("segment"))
    assert f"region “London” ran {errors['London']:.0%} above expected" in page
    assert f"is {totals.expected['London'] / totals.expected.sum():.0%} of the expected claims" in page


def test_the_period_s_ae_stands_beside_the_pooled_one_and_the_factor_says_why_it_differs():
    frames = [book(1 + step, 8_000, truth=lambda frame: 1.1) for step in range(1, 5)]
    actual, expected = np.array([(each.actual.sum(), each.predicted @ each.exposure) for each in frames]).T
    result = case("pooled_level")
    shown = {figure.label: figure.value for figure in page_one.key_figures(result)}
    assert shown["Actual / expected (A/E), 2024Q3"] == f"{actual[-1] / expected[-1]:.3f}"
    assert shown["Pooled A/E from 2023Q4"] == f"{actual.sum() / expected.sum():.3f}"
    assert 1 < float(shown["Factor to apply"][2:]) < actual.sum() / expected.sum()
    level = result.pooled.level
    for gap in (0.009, 0.011):
        pooled = result.pooled.model_copy(update={"level": level.model_copy(update={"factor": level.ratio - gap})})
        note = first_page(result.model_copy(update={"pooled": pooled}))
        assert ("corrects less than the pooled" in note) == (gap > 0.01)


def test_an_ok_gives_the_gain_the_old_misfit_and_the_challenger_s_answer():
    result = case("challenged")
    page = first_page(result)
    assert result.verdict == "OK"
    assert f"Refit, beyond that {result.gain.refit.size:.1%}" in page
    assert re.search(r"Known misfit Off in 2025Q3, as in 2024Q3: region “London” \(\+2\d%\)", page)
    assert "The challenger is the better model." in page


def test_a_gain_that_does_not_cover_the_cause_says_so():
    assert "This estimate has no interactions" in first_page(case("pocket"))
    result = case("segment")
    narrow = result.model_copy(update={"pooled": result.pooled.model_copy(update={"crossed": ["area"]})})
    assert "and not the one at fault" in first_page(narrow)


def test_a_young_window_gives_its_outlook():
    young = judge(book(1, youngest=30), book(2, truth=lambda frame: 0.2), development=[0.05, 0.1, 0.2, 0.5, 1.0])
    assert re.search(r"NO VERDICT.*mix of business has raised the predicted claim frequency by 1\d%", first_page(young))


def test_a_first_period_is_never_compared_with_itself():
    result = case("first_period")
    text = words(render_html(result, full=True)).partition("Methods")[0]
    assert not re.search(r"against \S+ in 2025Q3|Shifts in the inputs|○|Kinds of drift|Mix-adjusted", text)
    workbook = sheets(result)
    assert "PSI" not in workbook.sheetnames
    assert not [name for sheet in workbook for name in next(sheet.values) if "before" in name.lower()]


@pytest.mark.parametrize(
    ("reach", "earned", "action", "line"),
    [
        ("at_renewal", 0.4, "Leave the model as it is", "has earned through to 40% of the exposure"),
        ("never", 0, "Find out why the recorded factor is not in", "the predictions show no such step"),
        ("not_yet", 0, "Let the recorded factor take effect", "do not apply a second one"),
    ],
)
def test_a_recorded_factor_is_followed_on_page_one(reach, earned, action, line):
    start = date(2025, 4, 1)
    factor = {"factor": 1.02, "start": start, "written_from": start, "reach": reach, "earned": earned}
    result = drifted(edit=with_monitor(recalibrations=[factor]), resamples=0)
    check(result)
    assert asks.action(result).startswith(action)
    assert line in first_page(result)


def test_an_accepted_gap_and_the_versions_shares_are_on_page_one():
    gap = {"kind": "rows_missing", "size": 0.2, "first": "2025-08-01", "last": "2025-08-18", "reason": "A strike."}
    page = first_page(drifted(edit=with_monitor(known_gaps=[gap], versions={"4.2": 0.7, "4.1": 0.3}), resamples=0))
    assert re.search(r"Accepted gap .* from 1 August 2025 .* “A strike\.”", page)
    assert "scored by version 4.2 (70%) and version 4.1 (30%)" in page


@pytest.mark.parametrize(("name", "verdict"), [("level", "OK"), ("refit_and_level", "OK"), ("ok", "REFIT")])
def test_an_override_hides_the_run_s_own_action_and_factor(name, verdict):
    result = case(name)
    override = SignOff(decision="override", verdict=verdict, by="Chair", at=ACCEPTED.at, reason="A hard winter.")
    result = signed(result, override)
    mail = compose_report(result, {}, Branding())
    texts = [words(mail.get_body((kind,)).get_content()) for kind in ("plain", "html")]
    workbook = str([list(sheet.values) for sheet in sheets(result)])
    for text in (words(render_html(result)), *texts, workbook):
        assert "A hard winter." in text
        assert diagnosis.headline(result) in text
        assert not re.search("ultiply every|Factor to apply|[Ii]nterim|actor on the", text)


def test_long_names_that_differ_in_the_middle_are_told_apart():
    def long(part):
        return f"Comprehensive cover for a private car kept in {part} with the standard excess and no protected bonus"

    features = {name: long(name) for name in ("region", "driver_age")}
    frames = [book(1, 20_000), book(2, 20_000, truth=in_london(2))]
    frames = [frame.assign(region=frame.region.map(long)).rename(columns=features) for frame in frames]
    result = judge(*frames, features=dict(zip(features.values(), ("categorical", "numeric"), strict=True)), resamples=0)
    check(result)
    assert re.search("region.*London", diagnosis.headline(result))
    assert all(len(bar.label) < 50 for bar in picture.for_page_one(result).bars)


@pytest.mark.parametrize("seed", range(20))
def test_no_two_names_are_shortened_alike(seed):
    rng = np.random.default_rng(seed)
    stem = list(rng.choice(list("ab "), 120))
    cuts = rng.integers(1, 119, (12, 2))
    texts = {
        "".join(["x", *stem[:start], rng.choice(["", "Y", "Z"]), *stem[start + end % 3 :], "x"]) for start, end in cuts
    }
    texts = {" ".join(text.split()) for text in texts}
    assert len({fmt.name(text, 40, among=texts) for text in texts}) == len(texts)


def test_a_pool_of_rare_levels_is_explained_and_true_is_not_shown_as_1():
    def with_levels(frame, seed):
        rare = np.random.default_rng(seed).integers(0, 400, len(frame)).astype(str)
        return frame.assign(make=np.where(frame.region == "London", rare, frame.region), town=frame.region == "London")

    frames = [with_levels(book(1), 1), with_levels(book(2, truth=in_london(1.8)), 2)]
    pooled, flagged = (judge(*frames, features={name: "categorical"}, resamples=0) for name in ("make", "town"))
    assert re.search(r"make “\(rare.*stands for categories too rare to show alone", first_page(pooled))
    assert "town “true”" in diagnosis.headline(flagged)


@pytest.mark.slow
def test_a_real_book_s_large_and_worsening_error_is_named():
    panel = real_book("france_panel")
    columns = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"}
    years = (panel[panel.year == year] for year in (2002, 2007))
    result = assess(*years, features=["usage", "vehicle_type", "power"], resamples=0, **columns)
    check(result)
    assert result.cell("vehicle_type", "VehType9").rebalanced < 0.55
    assert ("vehicle_type", "VehType9") in watch.marks(result)
    assert "VehType9" in first_page(result)


def test_an_ok_withdraws_a_factor_but_not_a_refit():
    second = Review(period="2025Q2", version="4.2", verdict="RECALIBRATE", changes=[{"factor": 1.07}])
    result = case("ok").advised(left_open("REFIT").advice.then(second))
    check(result)
    assert re.match(r"Refit the model.*\(× 1\.070\) was not recorded .* withdraws it", asks.action(result))


def test_each_sum_says_what_it_is_and_what_it_rests_on():
    page = first_page(case("old_misfit"))
    assert re.search(r"a year of shortfall .* a year moved between customers", page)
    assert re.search(r"of expected claims a year, .* of actual claims a year, at £2,400 a claim", page)
    assert "A refit’s sum is not profit: the undercharged would pay that much more" in page
    assert "a year of surplus" in first_page(drifted(lambda frame: 0.8, 20_000, mean_claim_cost=2400, resamples=0))


def test_a_fall_in_the_gini_can_be_worked_out_from_the_key_figures():
    result = case("flatter")
    tile = page_one.key_figures(result)[-1]
    benchmark = float(re.search(r"or (\S+) on today’s mix", tile.note)[1])
    fall = float(re.search(r"was (\S+) lower than", first_page(result))[1])
    assert benchmark - float(tile.value) == pytest.approx(fall, abs=0.002)


def test_the_overview_and_page_one_give_a_refit_s_interim_factor_until_one_is_recorded():
    result = case("refit_and_level")
    recorded = result.model_copy(update={"advice": result.advice.with_recorded([date(2025, 11, 1)])})
    for page in (
        first_page,
        lambda each: words(overview([summary_of("motor", each)])),
    ):
        assert "ntil the refit is live, multiply" in page(result)
        assert "multiply" not in page(recorded).lower()
        assert "Refit the model" in page(recorded)


def test_a_features_title_stands_for_its_column_everywhere_but_in_the_sheets_of_figures():
    column = "dim_policy_risk_address_rating_area_code_v2"
    frames = [book(1, 20_000), book(2, 20_000, truth=in_london(2))]
    frames = [
        each.assign(new=each.predicted * in_london(2)(each)).rename(columns={"region": column}) for each in frames
    ]
    result = judge(
        *frames,
        features={column: {"type": "categorical", "title": "rating area"}},
        columns={"actual": "actual", "predicted": "predicted", "exposure": "exposure", "challenger": "new"},
        memory=Timeline(),
    )
    loading = Effect(start=date(2025, 1, 1), factor=1.2, where={column: ["Wales"]}, outcome="too_early")
    result = result.model_copy(update={"effects": [loading]})
    mail = compose_report(result, {}, Branding())
    assert "for rating area London by" in asks.action(result)
    for page in (
        render_html(result, full=True),
        overview([summary_of("motor", result)]),
        mail.get_body().get_content(),
    ):
        assert "rating area London" in page
        assert "dim_policy" not in page
    assert f"{column} London" in [row[0] for row in sheets(result)["Changes"].values]


def test_an_order_on_odds_says_why_it_differs_from_the_rate_and_a_trend_is_given_both_ways():
    frames = [book(step, 20_000, "bernoulli", lambda _, step=step: 1.05**step, base=0.6) for step in range(8)]
    result = life(frames[0], frames[1:], family="bernoulli", outcome="lapses", features={})[-1]
    on_odds = fmt.percent(result.changes[0].trend, signed=True)
    for page in (first_page(result), words(overview([summary_of("lapse", result)]))):
        assert f"trend it by {on_odds} a year. The odds are the rate ÷ (1 − the rate)" in page
        assert f"above what you assume, or {on_odds} a year on the odds of lapses" in page
    assert "The odds" not in first_page(case("level"))


@pytest.mark.parametrize("name", ["ok", "level"])
def test_the_minutes_say_why_a_milder_verdict_still_asks_for_a_refit(name):
    said = minutes.two_sentences(case(name).advised(left_open("REFIT").advice))
    assert ", but the refit called for in 2025Q1 is still open, so the action is to refit" in said


def test_a_change_that_has_worked_is_reconciled_with_one_that_has_not_and_with_a_new_call():
    worked = Effect(start=date(2025, 1, 1), factor=1.1, outcome="worked", since=1.0, low=0.98, high=1.02)
    high = {"where": {"region": ["Wales"]}, "outcome": "too_high", "since": 0.8, "low": 0.7, "high": 0.9}
    page = first_page(case("ok").model_copy(update={"effects": [worked, Effect(**dict(worked) | high)]}))
    assert re.search("too high in that part of the book.* 20% below expected.*on its own part.*has worked", page)
    assert re.search("has worked.*for new business", first_page(case("level").model_copy(update={"effects": [worked]})))


@pytest.mark.parametrize("step", [0.75, 1.45])  # the rise must outrun two years of the recorded trend
def test_a_step_is_not_put_down_to_a_recorded_trend_that_is_withdrawn_with_it(step):
    recorded = [{"period": str(START), "factor": 1.0, "trend": 0.08}]
    books = [exact(2000, level=step if quarter > 6 else 1) for quarter in range(9)]
    books = [each.assign(predicted=each.predicted * 1.08 ** (quarter / 4)) for quarter, each in enumerate(books)]
    result = series(books, recalibrations=recorded)[-1]
    assert result.changes[0].trend == pytest.approx(1 / 1.08 - 1, abs=0.01)
    page = first_page(result)
    assert "has run" in diagnosis.headline(result)
    assert "That is mostly a step" in page
    assert "most likely a trend" not in page


def test_a_factor_after_an_overridden_refit_does_not_deny_the_misfit():
    result = series([exact(), *[exact(region=2, level=1.15)] * 2], accepted=1)[-1]
    assert result.verdict == "RECALIBRATE"
    page = first_page(result.advised(advise(overridden("REFIT", 1))))
    assert "would leave, beyond the misfit that the committee has accepted." in page
    assert "the overall level is still judged" in page
