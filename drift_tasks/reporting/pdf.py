"""The pack's HTML as A4 pages."""

import sys
from contextlib import redirect_stdout
from threading import Lock
from types import ModuleType

from drift_tasks.errors import DriftError

_PAGE_ONE_SIZES = (8.8, 8.3, 7.8, 7.2)  # points: the largest at which page one fits is used
_typesetting = Lock()  # Pango's font maps are not safe to share between threads


class NoPdfError(DriftError):
    """This machine lacks WeasyPrint, or the Pango library under it."""


def typeset(html: str) -> bytes:
    with _typesetting:
        weasyprint = _weasyprint()
        # A team's template or logo may name a file or a site, and neither is fetched.
        source = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"}))
        for size in _PAGE_ONE_SIZES:
            fit = weasyprint.CSS(string=f"#page-one {{ font-size: {size}pt !important }}")
            document = source.render(stylesheets=[fit])
            if not any("page-one-end" in page.anchors for page in document.pages[1:]):
                break
        return document.write_pdf()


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
