"""Keeps the site up to date: the overview, each model's page, and a current copy of each run's pack (reports)."""

import hashlib
import logging
from collections.abc import Collection
from urllib.parse import quote

from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError, InputError
from drift_tasks.periods import Period
from drift_tasks.record import series
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import PACK, REPORT, SealedRun, relative_folder, to_json
from drift_tasks.record.history import Record
from drift_tasks.reporting.model_page import render_model_page, with_navigation
from drift_tasks.reporting.wording import actions
from drift_tasks.steps import site
from drift_tasks.steps.model_record import ModelRecord, current_pack, priced_together
from drift_tasks.storage import location, storage_errors, write_whole

log = logging.getLogger(__name__)


def refresh_site(record: Record, changed: Collection[str], *, afresh: bool = False) -> None:
    """Publishes the `changed` models, and any whose pages lag their recorded runs, and then the overview."""
    config = record.config
    with record.database.lock("site"):  # without the lock, a slow writer could put back an older page
        try:
            for model in changed:
                _publish(record, model, afresh=afresh)
        finally:
            _publish_those_behind(record, changed)
            for folder, root in ((site.site_folder(config), ""), (record.output, f"{site.SITE}/")):
                write_whole(folder / site.INDEX, site.overview_page(config, config.all_models, root=root).encode())


def rebuild_site(config: Config) -> str:
    """Writes every page of the site again, and returns the overview's path."""
    record = Record(config)
    with storage_errors(record.output):
        refresh_site(record, config.all_models, afresh=True)
    return overview_path(config)


def note_failure(config: Config, model: str, period: Period, cause: str) -> None:
    """Shows a run's failure on the site, until a run of that period or a later one finishes."""
    try:
        with storage_errors(config.output):
            site.set_failure(config, model, period, cause)
            refresh_site(Record(config), [model])
    except DriftError as error:  # the run's own failure is the one to report
        log.warning("The site may not show this failure: %s", error)


def overview_path(config: Config) -> str:
    return str(location(config.output) / site.INDEX)


def _publish_those_behind(record: Record, changed: Collection[str]) -> None:
    """Publishes the models whose pages are out of date, and those that feed the same price as one published."""
    config, changes = record.config, record.changes()

    def is_behind(model: str) -> bool:
        published = site.read_published(config, model)
        return not published or published.changes != changes[model] or not site.model_file(config, model).exists()

    behind = [model for model in config.all_models if model not in changed and is_behind(model)]
    for model in priced_together(config, [*changed, *behind]):
        if model not in changed:
            try:
                _publish(record, model)
            except InputError as error:  # another model's fault must not stop this one
                log.warning("The site is behind on %s. %s", model, error)


def _publish(record: Record, model: str, *, afresh: bool = False) -> None:
    """Writes a model's page, and copies the packs that have changed, or all `afresh`. Needs the site's lock."""
    # The history's changes are counted first, so that a run added meanwhile marks the page as out of date.
    changes, past = record.changes()[model], ModelRecord(record, model, facts={} if afresh else None)
    config, entries, summary, priced = record.config, past.entries, past.summary, past.priced
    page = site.model_file(config, model)
    before = site.read_published(config, model) if page.exists() and not afresh else None
    copied = before.copies if before else {}
    copies = {entry.run_id: _copy(past, entry, copied.get(entry.run_id)) for entry in entries}
    files = {
        entry.run_id: {name: quote(f"{_folder(entry)}/{name}") for name in copies[entry.run_id].files}
        for entry in entries
    }
    # The report is altered or missing, so no link is given.
    if priced.latest and REPORT not in files[priced.latest.run_id]:
        runs = [*priced.runs[:-1], priced.latest.model_copy(update={"link": None})]
        summary, priced = (each.model_copy(update={"runs": runs}) for each in (summary, priced))
    html = render_model_page(
        site.with_failure(config, priced),
        config.report,
        rows=past.rows,
        entries=entries,
        recorded=past.recorded,
        files=files,
        prices=config.prices,
    )
    write_whole(page, html.encode())
    published = site.Published(changes=changes, summary=summary, copies=copies)
    write_whole(site.published_file(config, model), to_json(published))


def _folder(entry: Entry) -> str:
    return relative_folder(entry.model, entry.period, entry.run_id)


def _copy(past: ModelRecord, entry: Entry, before: site.Copy | None) -> site.Copy:
    config, now = past.record.config, past.today(entry)
    notes = _notes(past, entry)
    stamp = hashlib.sha256(repr((now.model_dump_json(), notes)).encode()).hexdigest()
    if before and before.stamp == stamp:
        return before
    pack: dict[str, bytes] = {}
    try:
        sealed = SealedRun(past.record.folder(entry))
    except InputError as error:
        log.warning("The site lacks the report of %s for %s. %s", entry.model, entry.period, error)
    else:
        _, pack = current_pack(sealed, now, config.report)
        pack[REPORT] = with_navigation(pack, entry.model, notes)
    target = site.site_folder(config) / _folder(entry)
    for name in PACK:
        if name in pack:
            write_whole(target / name, pack[name])
        else:  # an earlier copy would give a decision that no longer holds
            (target / name).unlink(missing_ok=True)
    return site.Copy(stamp=stamp, files=[name for name in PACK if name in pack])


def _notes(past: ModelRecord, entry: Entry) -> list[str]:
    """The notes on a run's page. They stand above the report, so changing one does not redraw it."""
    now, note = series.current(past.entries), None
    if entry.superseded_by and not entry.set_aside:
        note = actions.not_counted("superseded")
    elif entry.counts and now and now.period.end > entry.period.end:
        note = "A later period has been reviewed. The model’s page says what is to be done now."
    return [line for line in (note, actions.price_caution(past.record.config.prices, past.priced)) if line]
