"""Brings one model's part of the site up to date: its page, and a current copy of each run's pack."""

import hashlib
import logging
from urllib.parse import quote

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.record import series
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import PACK, REPORT, RESULT, relative_folder, to_json
from drift_tasks.record.history import Record
from drift_tasks.record.rows import history_rows
from drift_tasks.reporting.model_page import render_model_page, with_navigation
from drift_tasks.reporting.wording import actions
from drift_tasks.steps import site
from drift_tasks.steps.current import Today, current_pack, today
from drift_tasks.steps.summaries import advice_in_force, in_step_with_its_price, summarise
from drift_tasks.storage import write_whole

log = logging.getLogger(__name__)


def publish(config: Config, record: Record, model: str, *, afresh: bool = False) -> None:
    """Copies only the packs that have changed, unless `afresh`. The caller holds the site's lock."""
    # Counted first, so that a run which is entered meanwhile shows as a change.
    changes, entries, settings = record.changes()[model], record.entries(model), config.settings_of(model)
    page = site.model_file(config, model)
    before = site.read_published(config, model) if page.exists() and not afresh else None
    summary = summarise(config, record, model, entries, afresh=afresh)
    priced = in_step_with_its_price(config, record, summary)
    advice = advice_in_force(config, record, model, entries, priced)
    copies = {
        entry.run_id: _copy(
            config,
            record,
            entry,
            today(entry, entries, advice),
            _notes(config, entry, entries),
            before.copies.get(entry.run_id) if before else None,
        )
        for entry in entries
    }
    files = {
        entry.run_id: {name: quote(f"{_folder(entry)}/{name}") for name in copies[entry.run_id].files}
        for entry in entries
    }
    if priced.latest and REPORT not in files[priced.latest.run_id]:  # it has been altered, and must not be linked to
        runs = [*priced.runs[:-1], priced.latest.model_copy(update={"link": None})]
        summary, priced = (each.model_copy(update={"runs": runs}) for each in (summary, priced))
    html = render_model_page(
        site.with_failure(config, priced),
        config.report,
        rows=history_rows(entries, settings, record.output),
        entries=entries,
        actions=series.all_actions(entries, advice),
        files=files,
        prices=config.prices,
    )
    write_whole(page, html.encode())
    published = site.Published(changes=changes, summary=summary, copies=copies)
    write_whole(site.published_file(config, model), to_json(published))


def _folder(entry: Entry) -> str:
    return relative_folder(entry.model, entry.period, entry.run_id)


def _copy(
    config: Config, record: Record, entry: Entry, now: Today, notes: list[str], before: site.Copy | None
) -> site.Copy:
    stamp = hashlib.sha256(repr((now.model_dump_json(), notes)).encode()).hexdigest()
    if before and before.stamp == stamp:
        return before
    folder = record.folder(entry)
    pack: dict[str, bytes] = {}
    try:
        folder.require_unchanged()
        folder.read(RESULT, Result)
    except InputError as error:
        log.warning("The site lacks the report of %s for %s. %s", entry.model, entry.period, error)
    else:
        _, pack = current_pack(folder, now, config.report)
        pack[REPORT] = with_navigation(pack, entry.model, notes)
    target = site.site_folder(config) / _folder(entry)
    for name in PACK:
        if name in pack:
            write_whole(target / name, pack[name])
        else:  # an earlier copy would give a decision that no longer holds
            (target / name).unlink(missing_ok=True)
    return site.Copy(stamp=stamp, files=[name for name in PACK if name in pack])


def _notes(config: Config, entry: Entry, entries: list[Entry]) -> list[str]:
    """The notes on a run's page. They stand above the report, so changing one does not redraw it."""
    now, note = series.current(entries), None
    if entry.superseded_by and not entry.set_aside:
        note = actions.not_counted("superseded")
    elif entry.counts and now and now.period.end > entry.period.end:
        note = "A later period has been reviewed. The model’s page says what is to be done now."
    return [line for line in (note, actions.price_caution(config.prices, entry.model)) if line]
