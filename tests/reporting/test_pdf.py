from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread

import pytest
from pypdf import PdfReader

from drift_tasks.config.branding import Branding
from drift_tasks.reporting.pack import render_pack
from drift_tasks.reporting.pdf import NoPdfError, typeset
from tests.reporting.books import LOGO, case, renamed
from tests.support.needs import need


@pytest.fixture(scope="module", autouse=True)
def _pango():
    try:
        typeset("")
    except NoPdfError:
        need(False, "WeasyPrint and Pango")


def pages(pack):
    return PdfReader(BytesIO(pack["report.pdf"])).pages


def test_the_fullest_page_one_fits_one_sheet_of_a4(tmp_path):
    (tmp_path / "logo.svg").write_text(LOGO)
    first, second, *_ = pages(
        render_pack(case("crowded"), Branding(team="Pricing", logo=tmp_path / "logo.svg"), full=True)
    )
    assert (round(first.mediabox.width), round(first.mediabox.height)) == (595, 842)
    for part in ("REFIT", "Watch list", "first called for in 2025Q1", "Signature", "Reason", "Page 1 of"):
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
