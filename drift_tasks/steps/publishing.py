"""Brings one model's part of the site up to date: its page, and a current copy of each run's pack."""

import hashlib
import logging
from urllib.parse import quote

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.record import precedence, series
from drift_tasks.record.actions import Action
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import PACK, REPORT, RESULT, relative_folder, to_json
from drift_tasks.record.history import Record
from drift_tasks.record.rows import history_rows
from drift_tasks.reporting.model_page import render_model_page, with_navigation
from drift_tasks.reporting.overview import Latest, ModelSummary, described
from drift_tasks.reporting.prices import Experience
from drift_tasks.reporting.wording import decision
from drift_tasks.reporting.wording import site as words
from drift_tasks.steps import site
from drift_tasks.steps.current import current_pack, since_sealed
from drift_tasks.storage import write_whole

log = logging.getLogger(__name__)


def publish(config: Config, record: Record, model: str, *, afresh: bool = False) -> None:
    """Copies only the packs that have changed, unless `afresh`. The caller holds the site's lock."""
    # Counted first, so that a run which is entered meanwhile shows as a change.
    changes, entries, settings = record.changes()[model], record.entries(model), config.models.get(model)
    page = site.model_file(config, model)
    before = site.read_published(config, model) if page.exists() and not afresh else None
    actions = series.all_actions(entries, settings)
    copies = {
        entry.run_id: _copy(
            config, record, entry, entries, actions, before.copies.get(entry.run_id) if before else None
        )
        for entry in entries
    }
    files = {
        entry.run_id: {name: quote(f"{_folder(entry)}/{name}") for name in copies[entry.run_id].files}
        for entry in entries
    }
    summary = _summary(config, record, model, entries, actions, files)
    html = render_model_page(
        site.with_failure(config, summary),
        config.report,
        rows=history_rows(entries, settings, record.output),
        entries=entries,
        actions=actions,
        files=files,
        prices=config.prices,
    )
    write_whole(page, html.encode())
    published = site.Published(changes=changes, summary=summary, copies=copies)
    write_whole(site.published_file(config, model), to_json(published))


def _folder(entry: Entry) -> str:
    return relative_folder(entry.model, entry.period, entry.run_id)


def _copy(
    config: Config, record: Record, entry: Entry, entries: list[Entry], actions: list[Action], before: site.Copy | None
) -> site.Copy:
    since, notes = since_sealed(entry, entries), _notes(config, entry, actions)
    stamp = hashlib.sha256(repr((since.model_dump_json(), notes)).encode()).hexdigest()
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
        _, pack = current_pack(folder, since, config.report)
        pack[REPORT] = with_navigation(pack, entry.model, notes)
    target = site.site_folder(config) / _folder(entry)
    for name in PACK:
        if name in pack:
            write_whole(target / name, pack[name])
        else:  # an earlier copy would give a decision that no longer holds
            (target / name).unlink(missing_ok=True)
    return site.Copy(stamp=stamp, files=[name for name in PACK if name in pack])


def _notes(config: Config, entry: Entry, actions: list[Action]) -> list[str]:
    """What has become of the run and its action. They stand above the report, so they need no redrawing."""
    notes = [decision.not_counted("superseded") if entry.superseded_by and not entry.set_aside else None]
    for action in actions:
        if entry.run_id in (call.run_id for call in action.calls):
            if action.closed:
                why = words.closure(action.closed, action.closed_by.as_earlier() if action.closed_by else None)
                notes.append(f"Its {entry.in_force} is no longer open. {why}")
            elif entry.in_force == "RECALIBRATE" and entry.run_id != action.calls[-1].run_id:
                notes.append("A later period has updated its factor: the model’s page has the one to apply.")
    notes.append(words.price_caution(config.prices, entry.model))
    return [note for note in notes if note]


def _summary(
    config: Config,
    record: Record,
    model: str,
    entries: list[Entry],
    actions: list[Action],
    files: dict[str, dict[str, str]],
) -> ModelSummary:
    summary = ModelSummary(name=model, page=site.model_path(model))
    if not entries:
        return summary
    shown = series.current(entries) or entries[-1]  # a model may have had only trials
    aside = precedence.set_aside(shown, entries)
    own = [*series.counting(entries, shown.period, shown.version), shown]
    reruns = [entry for entry in entries if entry.superseded_by == shown.run_id and entry.set_aside]
    latest = Latest(
        decided=shown.as_earlier(),
        escalate=shown.escalate,
        link=files[shown.run_id].get(REPORT),
        set_aside=aside and aside.reason,
        note=next((words.rerun(entry.verdict, entry.set_aside) for entry in reruns[-1:] if entry.set_aside), None),
    )
    settings = config.models.get(model)
    recalibrations = settings.recalibrations if settings else shown.recalibrations
    summary = summary.model_copy(
        update={
            "latest": latest,
            "open_actions": [action.as_earlier() for action in actions if not action.closed],
            "recalibrated": max((each.start for each in recalibrations), default=None),
            "experience": {
                entry.period: Experience(actual=entry.level.actual, ae=entry.level.ratio, raw_ae=entry.raw_ae)
                for entry in own
                if entry.level and entry.raw_ae and entry.verdict != "NO_VERDICT" and not aside
            },
        }
    )
    try:
        return described(summary, record.folder(shown).read(RESULT, Result))
    except InputError as error:
        log.warning("The site lacks the latest result of %s. %s", model, error)
        return summary
