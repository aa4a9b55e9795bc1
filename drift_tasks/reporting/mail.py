"""The subject, bodies and attachments of each mail. Addressing and sending are left to the caller."""

import re
from collections.abc import Mapping
from email.message import EmailMessage
from html import unescape
from pathlib import Path
from typing import Any

from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.reporting.pack import HTML, PDF, WORKBOOK
from drift_tasks.reporting.paper import Paper
from drift_tasks.reporting.tariff_tables import PROPOSED_TARIFF
from drift_tasks.reporting.templating import render
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import page_one, papers

MEDIA_TYPES = {
    ".pdf": ("application", "pdf"),
    ".csv": ("text", "csv"),
    ".html": ("text", "html"),
    ".xlsx": ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
_NOT_TEXT = re.compile(r"<head>.*?</head>|<!-- picture -->.*?<!-- end of picture -->|<!--.*?-->", re.DOTALL)
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(?!\1<)(.*?)</a>')  # a link whose words are not its address
_END_OF_BLOCK = re.compile(r"</(?:p|tr|li|div|h\d)>|<br ?/?>")
_TAG = re.compile(r"<[^>]*>")


def compose_report(
    result: Result,
    pack: Mapping[str, bytes],
    branding: Branding,
    *,
    note: str | None = None,
    subject_prefix: str = "",
    links: Mapping[str, str] | None = None,
    caution: str | None = None,
) -> EmailMessage:
    """`note` is a line of plain text that goes first in both bodies. `caution` and `links` follow the verdict."""
    about = "-".join(filter(None, [fmt.name(result.run.model), result.windows["monitor"].period]))
    stem = re.sub(r"[^\w-]+", "_", about).strip("_-") or "model"
    files = {name: f"{stem}-{name}" for name in (PDF, HTML, WORKBOOK, PROPOSED_TARIFF) if name in pack}
    values: dict[str, Any] = {
        "result": result,
        "team": branding.team,
        "links": links,
        "caution": caution,
        "note": note,
        "files": [*files.values()],
    }
    message = _message(subject_prefix + page_one.subject_line(result), "report", branding.mail_template, values)
    for name, filename in files.items():
        _attach(message, filename, pack[name])
    return message


def compose_paper(paper: Paper, files: Mapping[str, bytes], branding: Branding, overview: str | None) -> EmailMessage:
    """Mails the committee's agenda in brief, with its paper attached. `overview` is the URL of the reports site."""
    values = {"paper": paper, "team": branding.team, "overview": overview}
    message = _message(papers.subject(paper), "paper", None, values)
    for name in sorted(files, reverse=True):
        _attach(message, f"{paper.period}-{name}", files[name])
    return message


def compose_failure(model: str, period: str, cause: str, branding: Branding) -> EmailMessage:
    """The mail about a failed run. It ignores the team's custom template, since that template may be what failed."""
    model, period = fmt.name(model), fmt.name(period)
    values = {"model": model, "period": period, "cause": cause, "team": branding.team}
    return _message(f"[FAILED] {model}, {period}", "failure", None, values)


def _attach(message: EmailMessage, filename: str, content: bytes) -> None:
    kind, subtype = MEDIA_TYPES[Path(filename).suffix]
    params = {"charset": "utf-8"} if kind == "text" else {}
    message.add_attachment(content, maintype=kind, subtype=subtype, filename=filename, params=params)


def _message(subject: str, template: str, override: Path | None, values: dict[str, Any]) -> EmailMessage:
    message = EmailMessage()
    # The mail library would decode "=?...?=" in a name as a MIME encoded word, which could add line breaks.
    message["Subject"] = subject.replace("=?", "= ?")
    html = render(f"mail/{template}.html", override, **values)
    message.set_content(_as_text(html), cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    return message


def _as_text(html: str) -> str:
    """A paragraph for each paragraph or table row of the HTML. Users' text is escaped there, so it holds no tags."""
    paragraphs = []
    for block in _END_OF_BLOCK.split(_LINK.sub(r"\2: \1", _NOT_TEXT.sub("", html))):
        cells = (" ".join(unescape(_TAG.sub("", cell)).split()) for cell in block.split("</td>"))
        paragraphs.append(" | ".join(filter(None, cells)))
    return "\n\n".join(filter(None, paragraphs))
