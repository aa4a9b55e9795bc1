"""The pack as a reader gets it."""

import re
from html import unescape
from io import BytesIO

from openpyxl import load_workbook

from drift_tasks.reporting import charts
from drift_tasks.reporting.templating import render
from drift_tasks.reporting.workbook import render_workbook


def words(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", html, flags=re.DOTALL)).split())


def first_page(result):
    """Without the pages behind it, whose charts are slow to draw."""
    values = {"result": result, "charts": charts}
    return words("".join(render(f"report/{part}.html", **values) for part in ("verdict", "findings")))


def sheets(result):
    return load_workbook(BytesIO(render_workbook(result)))
