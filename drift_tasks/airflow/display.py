"""Shows labels and notes on a run's pages in Airflow, and builds the links to those pages and to the reports."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink, BaseXCom, conf, get_current_context

from drift_tasks.airflow.names import LONGEST_NOTE, NOTE, PAGE, SITE_PREFIX
from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.steps.planning import Run

LABEL_TEMPLATE = "{{ label | default('') }}"
_LABEL_LENGTH = 250  # the most characters that Airflow's database stores for a task's label
_NOTE_LENGTH = LONGEST_NOTE // 2  # which leaves room for the link
_LINK_TEXT = "Read the report"
# An underscore inside a word means nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$]|(?<![^\W_])_|_(?![^\W_])")

_DEFAULT_AIRFLOW = "http://localhost:8080"  # as in Airflow's own links


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return BaseXCom.get_value(ti_key=ti_key, key=PAGE) or ""


def label(text: str) -> None:
    """Shows `text` beside the task, in the column Map Index."""
    context: Any = get_current_context()
    context["label"] = " ".join(text.split())[:_LABEL_LENGTH]


def announce(text: str, report_url: str | None = None, details: str = "") -> str:
    """Shows `text` beside the task, and returns it as a note that our Airflow plugin puts on the run when it ends.

    The link goes before the `details`, which may be long.
    """
    ti = get_current_context()["ti"]
    label(f"{text} {details}")
    parts = [as_markdown(text[:_NOTE_LENGTH]), report_url and report_link(report_url)]
    note = " ".join(filter(None, [*parts, as_markdown(details[:_NOTE_LENGTH])]))[:LONGEST_NOTE]
    if report_url:
        ti.xcom_push(PAGE, report_url)
    ti.xcom_push(NOTE, note)
    return note


def put_on_run(note: str) -> None:
    """Sets the run's note now, as approval may take days. It needs Airflow 3.4, and never replaces a person's note."""
    context: Any = get_current_context()
    ti = context["ti"]
    if hasattr(ti, "update_dagrun_note") and _LINK_TEXT in (context["dag_run"].note or _LINK_TEXT):
        ti.update_dagrun_note(note)


def report_link(url: str) -> str:
    return f"[{_LINK_TEXT}](<{url}>)"


def as_markdown(text: str) -> str:
    """Puts the text on one line and escapes it, so that no character in a name from the data is read as Markdown."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def airflow_url() -> str:
    """Empty if `[api] base_url` is unset, which leaves links that work only inside Airflow's own pages."""
    return conf.get("api", "base_url", fallback="").rstrip("/")


def run_url(ti: Any) -> str:
    return f"{airflow_url() or _DEFAULT_AIRFLOW}/dags/{ti.dag_id}/runs/{quote(ti.run_id)}"


def config_with_links(path: Path, model: str) -> Config:
    return with_links(load_config(path, model))


def with_links(config: Config) -> Config:
    """Sets a missing `site_url` to where our Airflow plugin serves the reports, so that mails can link to them."""
    if config.site_url or "://" not in airflow_url():
        return config
    return config.model_copy(update={"site_url": airflow_url() + SITE_PREFIX})


def report_url(config: Config, run: Run) -> str:
    from drift_tasks.steps.site import report_path

    site = config.site_url or airflow_url() + SITE_PREFIX
    return f"{site.rstrip('/')}/{report_path(run.model, run.period, run.id)}"
