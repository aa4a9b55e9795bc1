"""One result as HTML, PDF and workbook."""

import logging
from collections.abc import Mapping

from drift_tasks.assessment.challenge import Challenge
from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.reporting import charts, tables
from drift_tasks.reporting.extent import Extent
from drift_tasks.reporting.pdf import NoPdfError, typeset
from drift_tasks.reporting.tables import TEXT, Exhibit
from drift_tasks.reporting.tariff_tables import PROPOSED_TARIFF, as_csv
from drift_tasks.reporting.templating import check_override, masthead, render
from drift_tasks.reporting.wording import challenger
from drift_tasks.reporting.workbook import render_workbook, write_workbook

log = logging.getLogger(__name__)

HTML, PDF, WORKBOOK = "report.html", "report.pdf", "tables.xlsx"


def render_pack(
    result: Result,
    branding: Branding | None = None,
    provenance: Mapping[str, str] | None = None,
    *,
    full: bool = False,
) -> dict[str, bytes]:
    """The pack's files, by name. A full pack adds the PDF; if that cannot be made, it logs a warning and goes on."""
    html = render_html(result, branding, provenance, full=full)
    pack = {HTML: html.encode(), WORKBOOK: render_workbook(result, provenance)}
    if result.proposed_tariff:
        pack[PROPOSED_TARIFF] = as_csv(result.proposed_tariff)
    return pack | _pdf(html) if full or _is_full(result, branding) else pack


def render_challenge_pack(answer: Challenge, *, full: bool = False) -> dict[str, bytes]:
    html, said = render_html(answer), [(text,) for text in challenger.paragraphs(answer)]
    summary = Exhibit("Summary", {challenger.headline(answer): TEXT}, said)
    sheets = [summary, *tables.contest_sheets(answer), tables.challenge_reconciliation(answer)]
    pack = {HTML: html.encode(), WORKBOOK: write_workbook(answer.name, sheets)}
    return pack | _pdf(html) if full else pack


def render_html(
    result: Result | Challenge,
    branding: Branding | None = None,
    provenance: Mapping[str, str] | None = None,
    *,
    full: bool = False,
) -> str:
    """One self-contained page. With `full` or in governance mode, it shows more table rows and charts."""
    branding = branding or Branding()
    if isinstance(result, Challenge):
        return render("challenge.html", contest=result, titles={}, charts=charts, **masthead(branding))
    extent = Extent(result, full or _is_full(result, branding))
    values = {"result": result, "extent": extent, "provenance": provenance or {}, "charts": charts}
    return render("report.html", branding.template, **values, **masthead(branding))


def check_templates(branding: Branding) -> None:
    for name, override in (("report.html", branding.template), ("mail/report.html", branding.mail_template)):
        if override:
            check_override(name, override)


def _pdf(html: str) -> dict[str, bytes]:
    try:
        return {PDF: typeset(html)}
    except NoPdfError as error:
        log.warning("The pack has no PDF. %s", error)
        return {}


def _is_full(result: Result, branding: Branding | None) -> bool:
    return result.run.mode == "governance" or bool(branding and branding.always_full)
