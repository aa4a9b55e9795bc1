"""What a task shows on the pages of its run: a label beside it, a note above it, and a button."""

import re
from typing import Any

from airflow.sdk import BaseOperatorLink, BaseXCom, get_current_context

from drift_tasks.airflow.names import NOTE, PAGE

LABEL_TEMPLATE = "{{ label | default('') }}"
_LABEL_LENGTH = 250  # of Airflow's column
_NOTE_LENGTH = 500  # Airflow's column holds 1,000 characters, which leaves room for the link
# An underscore inside a word means nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$]|(?<![^\W_])_|_(?![^\W_])")


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return BaseXCom.get_value(ti_key=ti_key, key=PAGE) or ""


def label(text: str) -> None:
    """Shows `text` beside the task, in the column Map Index."""
    context: Any = get_current_context()
    context["label"] = " ".join(text.split())[:_LABEL_LENGTH]


def announce(text: str, report_url: str | None = None) -> None:
    """Shows `text` beside the task. The plugin also puts the last such text at the top of the run's page."""
    ti = get_current_context()["ti"]
    label(text)
    note = as_markdown(text[:_NOTE_LENGTH])
    if report_url:
        ti.xcom_push(PAGE, report_url)
        note += f" {report_link(report_url)}"
    ti.xcom_push(NOTE, note)


def report_link(url: str) -> str:
    return f"[Read the report](<{url}>)"


def as_markdown(text: str) -> str:
    """One line that reads as it is written, whatever the names in it hold."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
