"""Makes the committee's paper, one report on all models for a period, then writes it and mails it once."""

import logging
import os
from datetime import UTC, datetime
from email.message import EmailMessage
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.record.delivery import Letter, send_once
from drift_tasks.record.history import Record
from drift_tasks.reporting.mail import compose_paper
from drift_tasks.reporting.paper import HTML, PDF, Paper, assemble, render_paper
from drift_tasks.reporting.pdf import NoPdfError, typeset
from drift_tasks.steps import site
from drift_tasks.steps.export import refuse_sealed
from drift_tasks.steps.mail import email_settings
from drift_tasks.steps.model_record import readable_summary
from drift_tasks.storage import is_local, location, storage_errors, write_whole

log = logging.getLogger(__name__)

PAPERS = "_papers"  # under `output`, and outside the site, since a paper shows every model


def make_paper(config: Config, period: str, *, now: datetime | None = None) -> Paper:
    """Makes the paper from the runs up to the period's end, and all that has been decided about them since."""
    wanted, record, now = Period.parse(period), Record(config), now or datetime.now(UTC)
    if wanted.start > now.date():
        raise InputError(f"{wanted} has not begun. Check the year.")
    with storage_errors(record.output):
        summaries = [readable_summary(record, model, wanted) for model in config.all_models]
        if record.changes() and not any(summary.runs for summary in summaries):
            raise InputError(f"No model has a run of {wanted} or before. Check the year.")
        summaries = [site.with_failure(config, summary, until=wanted) for summary in summaries]
    return assemble(summaries, config.prices, made_at=now, period=wanted)


def write_paper(config: Config, paper: Paper, out: Path | None = None) -> list[str]:
    """Writes the paper to `out`, or else under `output`/_papers, and returns the files' paths."""
    folder = location(out) if out else location(config.output) / PAPERS / str(paper.period)
    with storage_errors(folder):
        if out:
            refuse_sealed(out)
        root, site_folder = site.address(config), site.site_folder(config)
        if is_local(folder) and is_local(site_folder):
            here, there = Path(folder.path).resolve(), Path(site_folder.path).resolve()
            if here.is_relative_to(there):
                raise InputError(f"{folder} is part of the site, and a paper shows every model. Choose another folder.")
            root = root or quote(Path(os.path.relpath(there, here)).as_posix()) + "/"
        files = _files(config, paper, root)
        (folder / PDF).unlink(missing_ok=True)  # otherwise an earlier PDF would pass for this paper's
        for name, content in files.items():
            write_whole(folder / name, content)
    return [str(folder / name) for name in files]


def mail_paper(config: Config, paper: Paper) -> list[str]:
    """Mails the paper and returns the addresses mailed. Each gets a period's paper once, however often it is made."""
    email, root = email_settings(config), site.address(config)

    def compose() -> EmailMessage:
        return compose_paper(paper, _files(config, paper, root), config.report, root and root + site.INDEX)

    return send_once(Record(config).database, email, Letter(PAPERS, str(paper.period), ("paper",), email.to, compose))


def _files(config: Config, paper: Paper, root: str | None) -> dict[str, bytes]:
    files = {HTML: render_paper(paper, config.report, root=root).encode()}
    try:
        # A PDF may be forwarded, so it links to the site only if the site has an address.
        files[PDF] = _typeset_once(render_paper(paper, config.report, root=site.address(config)))
    except NoPdfError as error:
        log.warning("The paper has no PDF. %s", error)
    return files


@lru_cache(maxsize=1)
def _typeset_once(html: str) -> bytes:
    """Typesetting is the slowest part of a paper, and the file and the mail have the same PDF."""
    return typeset(html)
