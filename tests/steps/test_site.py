"""The site, as its readers and its server meet it."""

import re
import shutil
from datetime import date
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from openpyxl import load_workbook
from pypdf import PdfReader

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.steps import audit, site, tasks
from drift_tasks.steps.publishing import rebuild_site
from drift_tasks.steps.tasks import backfill
from tests.steps.helpers import contents, history_rows, run_period
from tests.support.projects import MODEL, write_config, write_project

pytestmark = pytest.mark.slow

ODD = "Flotte <b>é</b> 100%/#?"
NAMES = [MODEL, ODD, "never_run"]
PERIODS = {"2024Q1": "stable", "2024Q2": "stable", "2024Q3": "stable", "2024Q4": "stable", "2025Q1": "level"}
REASON = " ".join(f"Point {number}: the <b>fleet</b> scheme & its terms changed." for number in range(1, 13))
DESKTOP, PHONE = 1280, 360


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    path = write_project(folder, PERIODS, names=NAMES)
    assert [each.finished.verdict for each in backfill(load_config(path), MODEL, "2024Q2", "2024Q4")] == ["OK"] * 3
    run_period(path, "2024Q4", mode="governance")
    run_period(path, "2024Q3", reference="2024Q2")
    assert run_period(path, "2025Q1", ODD).verdict == "RECALIBRATE"
    return folder


@pytest.fixture
def config(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return load_config(tmp_path / "drift.yaml")


def override(config, period, verdict="REFIT", **options):
    values = {"by": "Chief Actuary", "decision": "override", "verdict": verdict, "reason": REASON}
    return audit.sign_off(config, MODEL, period, **values | options)


def copy_of(config, period):
    [row] = [row for row in history_rows(config, MODEL) if row.period == period]
    return Path(site.site_folder(config), MODEL, period, row.run_id)


def links_shown(page, width):
    page.set_viewport_size({"width": width, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
    return page.evaluate("[...document.links].filter(a => a.checkVisibility()).map(a => a.href)")


def crawl(page, config):
    """Each page that links lead to from the overview, with its text, and the other files that they lead to."""
    start = Path(config.output, "index.html")
    pages, files, waiting = {}, set(), [start]
    while waiting:
        path = waiting.pop()
        assert path.is_file(), path
        if path.suffix != ".html":
            files.add(path)
        elif path not in pages:
            page.goto(path.as_uri())
            targets = links_shown(page, DESKTOP)
            assert links_shown(page, PHONE) == targets
            pages[path] = " ".join(page.inner_text("body").split())
            found = [Path(unquote(urlparse(target).path)) for target in targets if not urlparse(target).fragment]
            assert path.name != "report.html" or path.parents[2] / "index.html" in found
            assert all(target.is_relative_to(site.site_folder(config)) for target in found), path
            waiting += found
    return pages, files


def test_links_alone_lead_to_every_runs_files_and_to_the_decision_in_force(browser, config):
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    output = Path(config.output)
    sealed = {path: path.read_bytes() for path in output.glob("[!_]*/*/*/*.*")}
    packs = {output / "_site" / path.relative_to(output) for path in sealed if path.suffix != ".json"}
    assert sorted(path.suffix for path in packs) == [*[".html"] * 6, ".pdf", *[".xlsx"] * 6]
    earlier, latest = (copy_of(config, period) / "report.html" for period in ("2024Q2", "2024Q4"))
    overviews = [output / "index.html", output / "_site/index.html", output / "_site/motor/index.html"]

    pages, files = crawl(page, config)
    assert {*pages, *files} >= packs
    assert not any("REFIT is still open" in text or "Overridden" in text for text in pages.values())

    override(config, "2024Q2")
    pages, files = crawl(page, config)
    assert {*pages, *files} >= packs
    for path in (*overviews, earlier):
        assert all(words in pages[path] for words in ("Overridden to REFIT by Chief Actuary", REASON)), path
    assert all("Refit the model" in pages[path] for path in overviews)
    assert "Leave the model as it is" not in pages[earlier] + pages[latest]

    audit.sign_off(config, MODEL, "2024Q2", by="Chief Actuary")
    override(config, "2024Q4", "RECALIBRATE", factor=1.07)
    pages, files = crawl(page, config)
    assert {*pages, *files} >= packs
    for path in (*overviews, latest):
        assert all(words in pages[path] for words in ("Multiply every prediction by 1.070", REASON)), path
        assert re.search(r"The pipeline’s verdict(\.| was) OK|2024Q4 gave OK\. Overridden", pages[path])
    assert "Overridden" not in pages[earlier]
    assert "Signature" not in pages[earlier] + pages[latest]

    page.goto(latest.as_uri())
    page.get_by_role("link", name=MODEL, exact=True).click()
    page.get_by_role("link", name="All models").click()
    assert page.locator("#not_current tbody tr").count() == len(NAMES)
    assert not trouble
    assert {path: path.read_bytes() for path in sealed} == sealed
    page.close()


def test_the_pdf_and_the_workbook_give_the_decision_too(config):
    override(config, "2024Q4")
    folder = copy_of(config, "2024Q4")
    first_page = " ".join(PdfReader(folder / "report.pdf").pages[0].extract_text().split())
    summary = dict(load_workbook(BytesIO((folder / "tables.xlsx").read_bytes()))["Summary"].values)
    assert (summary["Verdict"], summary["Finding"][:36]) == ("REFIT", "Overridden to REFIT by Chief Actuary")
    assert (summary["Reason"], summary["The pipeline’s verdict"][:3]) == (f"“{REASON}”", "OK.")
    assert all(words in first_page for words in ("Overridden to REFIT by Chief Actuary", "Point 12"))


def test_an_override_to_recalibrate_takes_the_runs_own_factor(config):
    row = override(config, "2024Q4", "RECALIBRATE")
    assert row.sign_off.factor == row.factor == tasks.load_result(row.folder).recalibration.to_apply


def test_only_what_changed_is_written_again(config, tmp_path):
    def written():
        return {path: path.stat().st_ino for path in Path(site.site_folder(config)).rglob("*.*")}

    before = written()
    done = run_period(tmp_path / "drift.yaml", "2025Q1", as_at=date(2025, 5, 1))
    changed = {path for path, inode in written().items() if before.get(path) != inode}
    pages = {Path(site.site_folder(config), name) for name in ("index.html", "motor/index.html")}
    no_longer_the_latest = set(copy_of(config, "2024Q4").iterdir())
    assert changed - no_longer_the_latest == pages | {Path(done.report), Path(done.report).with_name("tables.xlsx")}


def test_a_lost_site_is_made_again_by_any_models_run(config, tmp_path):
    before = set(contents(site.site_folder(config)))
    shutil.rmtree(site.site_folder(config))
    run_period(tmp_path / "drift.yaml", "2024Q2", ODD)
    assert set(contents(site.site_folder(config))) > before


def test_an_altered_report_is_not_published(config):
    copy = copy_of(config, "2024Q2")
    Path(config.output, *copy.parts[-3:], "report.html").write_text("All is well")
    rebuild_site(config)
    assert not list(copy.iterdir())
    assert "missing or altered" in site.model_file(config, MODEL).read_text()


def test_a_recorded_recalibration_closes_its_action_without_another_run(config, tmp_path):
    assert "Multiply every prediction" in site.overview_page(config, NAMES)
    applied = {"recalibrations": [{"written_from": "2025-05-01", "factor": 1.25}]}
    config = load_config(write_config(tmp_path, names=NAMES, model=applied))
    assert "Multiply every prediction" not in Path(rebuild_site(config)).read_text()
    [report] = site.model_file(config, ODD).parent.glob("*/*/report.html")
    assert "has been recorded as applied." in report.read_text()


def test_a_server_is_given_every_page_with_its_model_and_nothing_else(config, tmp_path):
    config = load_config(tmp_path / "drift.yaml", "never_run")
    served = {name: site.locate(config, name) for name in contents(site.site_folder(config))}
    assert served.pop("index.html") is None
    assert {found[1] for found in served.values()} == set(NAMES)
    assert all(found[0] == site.site_folder(config) / name for name, found in served.items())
    assert all((found[1] == MODEL) == name.startswith("motor/") for name, found in served.items())

    run = "/".join(copy_of(load_config(tmp_path / "drift.yaml"), "2024Q2").parts[-3:])
    Path(site.site_folder(config), run, "result.json").write_text("{}")
    others = ["", "motor", "../history.db", "motor/../index.html", "motor/../../index.html", "/motor/index.html"]
    others += [f"{run}/{name}" for name in ("result.json", "report.pdf", "extracts/windows.json", "report.html\n")]
    others += [f"motor/../../{run}/report.html", "motor/2024Q2/../report.html", "motor/2024Q2/\0/report.html"]
    assert [path for path in others if site.locate(config, path)] == []


def test_the_overview_of_some_models_says_nothing_of_the_others(config):
    page = site.overview_page(config, [MODEL])
    assert 'href="motor/index.html"' in page
    assert not any(word in page for word in ("Flotte", "never_run", "Multiply"))
    assert re.search(r"Made on \d+ \w+ \d{4} at \d\d:\d\d UTC", page)


@pytest.mark.parametrize("address", ["intranet/drift", "javascript:x", "https://a:b@example.com", "https://a.b/?x=1"])
def test_the_sites_address_must_be_a_plain_one(tmp_path, address):
    with pytest.raises(InputError, match="site_url: write a plain address"):
        load_config(write_config(tmp_path, site_url=address))
