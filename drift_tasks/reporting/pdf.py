"""Typesets the HTML report as a PDF of A4 pages."""

import sys
from contextlib import redirect_stdout
from threading import Lock
from types import ModuleType
from typing import Any

from drift_tasks.errors import DriftError

_PAGE_ONE_SIZES = (10, 9.3, 8.6, 8, 7.5, 7)  # points: the largest at which page one fits is used
_PAGE_ONE_END = "<!-- end of page one -->"
_typesetting = Lock()  # Pango's font maps are not safe to share between threads


class NoPdfError(DriftError):
    """This machine lacks WeasyPrint, or the Pango library under it."""


def typeset(html: str) -> bytes:
    with _typesetting:
        weasyprint = _weasyprint()
        # A team's template or logo may name a file or a site, and neither is fetched.
        fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})

        def lay_out(source: str, size: float) -> Any:
            fit = weasyprint.CSS(string=f"#page-one {{ font-size: {size}pt !important }}")
            return weasyprint.HTML(string=source, url_fetcher=fetcher).render(stylesheets=[fit])

        page_one, has_page_one, _ = html.partition(_PAGE_ONE_END)
        fitting = (size for size in _PAGE_ONE_SIZES if not has_page_one or len(lay_out(page_one, size).pages) == 1)
        return lay_out(html, next(fitting, _PAGE_ONE_SIZES[-1])).write_pdf()


def _weasyprint() -> ModuleType:
    try:
        with redirect_stdout(sys.stderr):  # it prints advice when Pango is missing, which would spoil --json
            import weasyprint
    except (ImportError, OSError) as error:
        raise NoPdfError(
            "A PDF needs the pdf extra of drift-tasks and the Pango library (libpango-1.0-0 and libpangoft2-1.0-0 on "
            "Debian). Install them, or print report.html from a browser."
        ) from error
    return weasyprint
