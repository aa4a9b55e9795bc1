"""The answer of `challenge` as a page and a workbook."""

from drift_tasks.assessment.challenge import Challenge
from drift_tasks.config.branding import Branding
from drift_tasks.reporting import challenger_tables, charts
from drift_tasks.reporting.tables import AMOUNT, COUNT, TEXT, Exhibit
from drift_tasks.reporting.templating import logo_address, render
from drift_tasks.reporting.wording import challenger as words
from drift_tasks.reporting.workbook import write_workbook


def challenge_page(answer: Challenge, branding: Branding | None = None) -> str:
    branding = branding or Branding()
    return render(
        "challenge.html",
        contest=answer,
        titles={},
        team=branding.team,
        logo=logo_address(branding),
        reconciliation=_reconciliation(answer),
        charts=charts,
    )


def challenge_workbook(answer: Challenge) -> bytes:
    summary = Exhibit("Summary", {words.headline(answer): TEXT}, [(text,) for text in words.paragraphs(answer)])
    return write_workbook(answer.name, [summary, *challenger_tables.sheets(answer), _reconciliation(answer)])


def _reconciliation(answer: Challenge) -> Exhibit:
    columns = {"Line": TEXT, "Rows": COUNT, answer.traits.exposure: AMOUNT, "Actual": COUNT}
    table = answer.window.reconciliation[0]
    lines = [("", table.received), *(("Left out: ", line) for line in table.left_out), ("", table.used)]
    rows = [(prefix + line.label, line.rows, line.exposure, line.actual) for prefix, line in lines]
    return Exhibit("Reconciliation", columns, rows)
