import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from drift_tasks import InputError, assess
from drift_tasks.config.branding import Branding
from drift_tasks.config.loading import validate
from drift_tasks.reporting.mail import compose_report
from drift_tasks.reporting.pack import check_templates, render_html, render_pack
from drift_tasks.reporting.summaries import FailedRun, ModelSummary
from drift_tasks.reporting.wording import diagnosis, minutes, watch
from tests.reporting import books
from tests.reporting.books import ACCEPTED, AWKWARD, CASES, LOGO, book, case, judge, renamed, wide
from tests.reporting.reading import sheets, words
from tests.reporting.summaries import overview, summary_of
from tests.support.needs import ROOT, real_book, slow


def sections(html):
    return set(re.findall(r'<section id="([\w-]+)"', html))


QUICK = ["ok", "renewal", "pocket", "first_period", "immature"]


@pytest.mark.parametrize("name", [*QUICK, *slow(*(name for name in CASES if name not in QUICK))])
def test_every_kind_of_run_has_a_whole_pack(name):
    result = case(name)
    html = render_html(result, full=True)
    text = words(html)
    for sentence in (diagnosis.headline(result), *minutes.evidence(result), *watch.lines(result)):
        assert sentence in text
    assert not re.search(r"\b(None(?! o[fn])|nan|inf)\b|\.\.|\ba [aeio]", text)
    assert html.count("<figure") == html.count("<figcaption")
    assert "Synthetic data" in text
    assert ("Verdict", result.advice.verdict.replace("_", " ")) in sheets(result)["Summary"].values


def test_a_real_book_with_old_misfit_shows_its_factor_and_its_weaknesses():
    panel = real_book("france_panel")
    columns = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"}
    result = assess(panel[panel.year == 2002], panel[panel.year == 2007], features=["power"], resamples=0, **columns)
    text = words(render_html(result))
    assert "ultiply every prediction by 0.865" in text
    assert "Standing weaknesses" in text
    assert "assumed to be mature" in text
    assert "Synthetic" not in text


def test_routine_mode_is_brief_but_a_refit_carries_its_brief():
    result = case("segment")
    governance = result.model_copy(update={"run": result.run.model_copy(update={"mode": "governance"})})
    brief, full = render_html(result), render_html(governance)
    assert "Brief for the refit" in brief
    assert sections(full) - sections(brief) == {"methods"}
    assert len(words(brief)) < 0.8 * len(words(full))
    assert "methods" in sections(render_html(result, Branding(always_full=True)))
    assert set(render_pack(result)) == {"report.html", "tables.xlsx"}


def test_the_brief_for_old_misfit_leads_with_what_would_gain_most():
    text = words(render_html(case("old_misfit")))
    assert "Against what the model predicts, region “London” needs" in text
    assert re.search("Indicated factor 95% from 95% to region London", text)


def test_tests_on_unfit_data_are_hidden_or_marked():
    assert not sections(render_html(case("immature"))) & {"ranking", "bands", "remedy"}
    assert "for information only, and say nothing" in render_html(case("immature"), full=True)
    assert "factors" in sections(render_html(case("disaster")))


def test_a_factor_is_recommended_only_with_recalibrate_or_as_an_interim_one():
    for name in ("ok", "disaster"):
        assert "ultiply every" not in render_html(case(name), full=True)
        assert "Changes" not in sheets(case(name)).sheetnames
    refit = case("refit_and_level")
    figures = {row[0]: row[1] for row in list(sheets(refit)["Changes"].values)[1:]}
    assert figures == {"region London": refit.changes[0].factor, "the whole book": refit.changes[1].factor}
    assert not any("actor" in str(row) for row in sheets(refit)["Key figures"].values)


def test_the_methods_say_how_they_differ_from_the_paper_that_they_cite():
    assert re.search("adapted from Brauer.*Version 1 of that paper", words(render_html(case("ok"), full=True)))


def test_a_changed_threshold_is_printed_beside_its_default():
    result = judge(book(1, 5_000), book(2, 5_000), thresholds={"level_error": 0.07})
    assert "0.07 (the default is 0.05)" in words(render_html(result))


def test_a_known_sign_off_replaces_the_blanks():
    assert "Signature" in render_html(case("ok"))
    signed = words(render_html(books.signed(case("ok"), ACCEPTED)))
    assert "Accepted by Head of Pricing" in signed
    assert "Signature" not in signed


@pytest.mark.slow
def test_rendering_is_the_same_in_any_thread():
    results = [case("decaying"), case("developed")] * 2
    alone = [render_pack(result) for result in results[:2]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(render_pack, results)) == alone * 2


def test_a_missing_pdf_library_costs_only_the_pdf(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    render_pack(case("ok"))
    assert not caplog.records
    assert set(render_pack(case("ok"), full=True)) == {"report.html", "tables.xlsx"}
    assert "pdf extra" in caplog.text


@pytest.mark.parametrize("features", [20, *slow(200)])
def test_the_size_is_bounded(features):
    result = wide(features)
    html = render_html(result, full=True)
    assert len(html.encode()) < 1_500_000
    assert html.count("<figure") < 35
    assert len(compose_report(result, render_pack(result), Branding()).as_bytes()) < 5_000_000
    assert sheets(result)["PSI"].max_row == features + 2


def test_the_workbook_holds_real_unrounded_numbers():
    heading, *rows = sheets(case("segment"))["Segments"].values
    london = dict(zip(heading, next(row for row in rows if row[:2] == ("region", "London")), strict=True))
    frame = book(2, truth=lambda frame: np.where(frame.region == "London", 1.6, 1)).query("region == 'London'")
    assert london["Actual"] == frame.actual.sum()
    assert london["Expected"] == pytest.approx((frame.predicted * frame.exposure).sum(), rel=1e-9)
    assert {"Findings", "Bands", "Murphy", "Development", "Large losses"} <= set(sheets(case("crowded")).sheetnames)
    assert sheets(case("decaying"))["History"].max_row == 10


@pytest.mark.parametrize("text", AWKWARD)
def test_names_stay_text_in_the_workbook(text):
    workbook = sheets(renamed(text))
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert (text, text) in [tuple(str(v).replace("_x000D_", "\r") for v in r[:2]) for r in workbook["Segments"].values]


def test_a_team_sets_its_name_and_logo_and_fills_a_block(tmp_path):
    (tmp_path / "logo.svg").write_text(LOGO)
    (tmp_path / "ours.html").write_text(
        '{% extends "report.html" %}{% block notes %}<p>Minute for {{ result.run.model }}</p>{% endblock %}'
        "{% block sign_off %}{% endblock %}{% block masthead %}{{ super() }}Confidential{% endblock %}"
    )
    branding = Branding(team="Pricing & Risk", logo=tmp_path / "logo.svg", template=tmp_path / "ours.html")
    html = render_html(renamed("<b>"), branding)
    assert "Minute for &lt;b&gt;" in html
    assert re.search(r'data:image/svg\+xml;base64,[^"]+" alt="Logo"><b>Pricing &amp; Risk.*Confidential', html, re.S)
    assert "Signature" not in html


@pytest.mark.parametrize("template", ["\n{% block %}", "{{ result.nothing }}", '{% extends "other.html" %}'])
def test_a_broken_template_is_named(tmp_path, template):
    (tmp_path / "ours.html").write_text(template)
    with pytest.raises(InputError, match=r"ours\.html.*cannot be used"):
        render_html(case("ok"), Branding(template=tmp_path / "ours.html"))


@pytest.mark.parametrize(
    ("name", "size", "cause"), [("a.png", None, "no file"), ("a.gif", 9, "PNG"), ("a.png", 10**6, "kB")]
)
def test_a_bad_logo_is_refused_with_the_configuration(tmp_path, name, size, cause):
    if size:
        (tmp_path / name).write_bytes(bytes(size))
    with pytest.raises(InputError, match=cause):
        validate(Branding, {"logo": tmp_path / name}, origin="The test")


@pytest.mark.parametrize("template", ["{% block %}", '{% extends "other.html" %}', "{{ 1 | unheard_of }}"])
def test_a_template_can_be_checked_without_a_run(tmp_path, template):
    (tmp_path / "ours.html").write_text(template)
    with pytest.raises(InputError, match="cannot be used"):
        check_templates(Branding(mail_template=tmp_path / "ours.html"))


def test_the_guide_names_real_blocks_and_its_example_works(tmp_path):
    guide = (ROOT / "docs/reports.md").read_text(encoding="utf-8")
    example = re.search(r"```jinja\n(.*?)```", guide, re.DOTALL)[1]
    (tmp_path / "ours.html").write_text(example)
    branding = Branding(template=tmp_path / "ours.html")
    check_templates(branding)
    assert re.search("#00594f.*item 4 for motor.*compliance.*Internal use", render_html(case("thin"), branding), re.S)
    named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| `report\.html`, .*", guide, re.MULTILINE)))
    blocks = re.findall(r"{% block (\w+)", (ROOT / "templates/report.html").read_text(encoding="utf-8"))
    assert set(named) == {*blocks, "style"} - {"body"}


def test_tests_on_a_handful_of_claims_are_left_to_the_workbook():
    html = render_html(case("thin"), full=True)
    assert not sections(html) & {"ranking", "bands", "factors"}
    assert "left to the workbook" in html
    assert "Gini" in sheets(case("thin")).sheetnames


def test_the_overview_gives_a_failure_its_cause_and_does_not_take_the_last_verdict_for_health():
    failure = FailedRun(period="2025Q4", at=ACCEPTED.at, cause="No column <b>claims</b>.")
    page = words(overview([summary_of("dead", case("ok"), failure=failure), ModelSummary(name="new", failure=failure)]))
    assert "Not current (2)" in page
    assert "2025Q4 could not be judged on 4 August 2025: No column <b>claims</b>. Its last run: 2025Q3 gave OK." in page


def test_the_overview_puts_what_needs_attention_first():
    models = [summary_of(f"model_{name}", case(name)) for name in ("ok", "thin", "decaying")]
    html = overview([*models, summary_of("model_level", case("level"), ACCEPTED)])
    assert list(dict.fromkeys(re.findall(r"model_(\w+)", html.partition("<section")[2]))) == [
        "decaying",
        "thin",
        "level",
        "ok",
    ]
    for part in ("health is unknown", "Called for since", "Accepted by", 'href="run/report.html"'):
        assert part in html


def test_a_note_that_page_one_cuts_is_whole_behind_it():
    notes = [f"Note {number} on the data." for number in range(6)]
    page_one, _, behind = render_html(books.drifted(edit=books.with_monitor(notes=notes))).partition("end of page one")
    assert notes[-1] not in page_one
    assert all(note in behind for note in notes)
