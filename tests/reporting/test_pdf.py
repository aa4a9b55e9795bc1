from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread

import pytest
from pypdf import PdfReader

from drift_tasks.config.branding import Branding
from drift_tasks.decision.findings import Finding
from drift_tasks.decision.review import SignOff
from drift_tasks.periods import Period
from drift_tasks.reporting.pack import render_pack
from drift_tasks.reporting.pdf import NoPdfError, typeset
from drift_tasks.sources.window import WindowInfo
from tests.reporting.books import ACCEPTED, LOGO, case, renamed, signed
from tests.support.needs import need


@pytest.fixture(scope="module", autouse=True)
def _pango():
    try:
        typeset("")
    except NoPdfError:
        need(False, "WeasyPrint and Pango")


def pages(pack):
    return PdfReader(BytesIO(pack["report.pdf"])).pages


def fullest():
    """Every label of page one with more lines than it may show, long names, and a chart of twelve bars."""
    result, start = case("crowded"), date(2025, 4, 1)
    gap = {"kind": "rows_missing", "size": 0.2, "first": "2025-08-01", "last": "2025-08-18", "reason": "Strike. " * 99}
    factor = {"factor": 1.06, "start": start, "written_from": start, "reach": "never", "earned": 0}
    facts = {
        "known_gaps": [gap | {"size": share} for share in (0.1, 0.2, 0.3, 0.4)],
        "versions": {"4.2": 0.5, "4.1": 0.3, "4.0": 0.1, "3.9": 0.1},
        "recalibrations": [factor] * 4,
        "notes": [f"Note {number} on the data. " * 8 for number in range(4)],
    }
    monitor = WindowInfo.model_validate(dict(result.windows["monitor"]) | facts)
    watched = [
        Finding(kind="segment", size=0.3, p=0.2, material=True, feature=feature, segment="W" * 40, excess=4e5)
        for feature in result.features
    ]
    pooled = result.pooled.model_copy(update={"left_out": Period.parse("2023Q1").through(Period.parse("2024Q2"))})
    more = {"windows": result.windows | {"monitor": monitor}, "watch": watched + result.watch, "pooled": pooled}
    return result.model_copy(update=more | {"challenger": case("challenged").challenger, "brief": case("spread").brief})


@pytest.mark.parametrize("reason", [None, "Why. " * 200])
def test_the_fullest_page_one_fits_one_sheet_of_a4(tmp_path, reason):
    (tmp_path / "logo.svg").write_text(LOGO)
    override = reason and SignOff(decision="override", verdict="OK", by="Chair " * 20, at=ACCEPTED.at, reason=reason)
    branding = Branding(team="Pricing", logo=tmp_path / "logo.svg")
    first, second, *_ = pages(render_pack(signed(fullest(), override), branding, full=True))
    assert (round(first.mediabox.width), round(first.mediabox.height)) == (595, 842)
    sign_off = "Overridden to OK" if reason else "Sign-off"
    for part in ("REFIT", "Watch list", "Accepted gap", "Challenger", "For the minutes", sign_off, "Page 1 of"):
        assert part in first.extract_text()
    assert second.extract_text().startswith("Brief for the refit")


def test_governance_mode_gives_a_pdf_in_which_names_stay_text():
    name = "<b>Москва</b> =1+1 東京"
    result = renamed(name)
    pack = render_pack(result.model_copy(update={"run": result.run.model_copy(update={"mode": "governance"})}))
    assert name.replace(" ", "") in "".join(pages(pack)[0].extract_text().split())


def test_the_same_page_gives_the_same_bytes():
    assert typeset("<h1>Motor</h1>") == typeset("<h1>Motor</h1>")


def test_nothing_is_fetched(tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "local.css").write_text('body::after { content: "fetched" }')
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        style = f'<link rel="stylesheet" href="{(tmp_path / "local.css").as_uri()}">'
        pdf = typeset(f'{style}<img src="http://127.0.0.1:{server.server_port}/logo.png">Motor')
        server.shutdown()
    assert not asked
    assert pages({"report.pdf": pdf})[0].extract_text() == "Motor"
