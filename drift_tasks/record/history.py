"""The history database. It indexes the run folders, which are the source of truth, and catches up on every read.

A finished run's folder is sealed with its files' hashes. Its events are later sign-offs, mails and rate changes.
A run counts if later periods build on it (precedence.py). Archiving its folder does not remove it from the history.
"""

import logging
from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from drift_tasks.assessment.result import FORMAT_VERSION, Result
from drift_tasks.config.project import Config
from drift_tasks.decision.review import SignOff
from drift_tasks.errors import InputError
from drift_tasks.record import delivery, earlier_formats
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.record.entry import Entry, WentLive
from drift_tasks.record.folder import (
    CHANGES,
    EVENTS,
    INPUTS,
    MAIL,
    RESULT,
    SEAL,
    SIGN_OFF,
    Inputs,
    MailEvent,
    RunFolder,
    sealed_runs,
)
from drift_tasks.record.precedence import settle
from drift_tasks.record.tables import FIGURES, events, features, figures, live_changes, recalibrations, runs, sign_offs
from drift_tasks.storage import location, sha256, storage_errors

log = logging.getLogger(__name__)

Stored = dict[str, list[str]]  # each sealed folder, with the names of its events


class Record:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.output = location(config.output)
        self.database = HistoryDatabase(history_url(config))
        self._known: dict[tuple[str, ...], tuple[Stored, list[Entry]]] = {}

    def entries(self, model: str) -> list[Entry]:
        """Every run of the model, under any of its names and whether it counts or not, in the order they were made."""
        settings = self.config.models.get(model)
        names = [model, *((settings and settings.formerly) or [])]
        entries = self._entries(names)
        # Former names are also taken from the stored runs, since a task loads only its own model's settings.
        if others := {name for entry in entries for name in entry.formerly} - set(names):
            entries = self._entries([*names, *sorted(others)])
        return [entry.model_copy(update={"model": model}) if entry.model != model else entry for entry in entries]

    def _entries(self, names: list[str]) -> list[Entry]:
        with storage_errors(self.output):
            stored = {folder: found for name in names for folder, found in sealed_runs(self.output, name).items()}
            listed, entries = self._known.get(tuple(names), (None, []))
            if listed == stored:  # the history changes only when a folder or an event is added
                return entries
            with self.database.transaction() as connection:
                # Event names are read before entries, so an event that another process adds in between is not missed.
                entered, entries = _entered_events(connection, names), _read(connection, names)
            if _lacking_runs(entries, stored) or _lacking_events(entries, stored, entered):
                entries = self._catch_up(names, stored)
            self._known[tuple(names)] = stored, entries
            return entries

    def folder(self, entry: Entry) -> RunFolder:
        return RunFolder(self.output / entry.folder)

    def models(self) -> list[str]:
        """The models on record, except those that have since been renamed."""
        known = self.changes()
        return sorted(
            known.keys() - {name for model in known for entry in self.entries(model) for name in entry.formerly}
        )

    def changes(self) -> Counter[str]:
        """For each model, a number that grows with every run, sign-off and record of changes."""
        with self.database.transaction() as connection:
            models = select(runs.c.model)
            queries = (models, models.join(sign_offs), models.join(live_changes))
            return Counter(model for query in queries for model in connection.scalars(query).all())

    def _catch_up(self, names: list[str], stored: Stored) -> list[Entry]:
        with self.database.lock("index", names[0]), self.database.transaction(write=True) as connection:
            known = _read(connection, names)
            run_folders = {entry.run_id: entry.folder for entry in known}
            for name in _lacking_runs(known, stored):
                self._enter_run(connection, names, name, run_folders)
            entries = _read(connection, names)
            if lacking := _lacking_events(entries, stored, _entered_events(connection, names)):
                for entry, name in lacking:
                    self._enter_event(connection, entry, name)
                entries = _read(connection, names)
            _note_which_count(connection, names, entries)
        return entries

    def _enter_run(self, connection: Connection, names: list[str], name: str, run_folders: dict[str, str]) -> None:
        folder = RunFolder(self.output / name)
        try:
            folder.require_unchanged(INPUTS, RESULT)
            inputs, result = folder.read(INPUTS, Inputs), folder.read(RESULT, Result)
            totals = earlier_formats.stored_totals(folder, result)
        except InputError as error:
            if name in run_folders.values():
                log.warning("The history keeps what it knew of a run. %s", error)
                return
            raise InputError(
                f"The history lacks a run of {names[0]} that may hold an open action, and cannot read it. {error} "
                f"To go on without it, move its folder out of {self.output}."
            ) from None
        is_a_copy = inputs.info.model not in names or run_folders.get(inputs.run_id, name) != name
        if is_a_copy:
            return
        entry = Entry.of(inputs, result, name, totals)
        if entry.run_id in run_folders:
            connection.execute(update(runs).filter_by(run_id=entry.run_id).values(entry=entry.model_dump(mode="json")))
            return
        run_folders[entry.run_id] = name
        for table, rows in _rows(entry, result, sha256(folder.path / SEAL)).items():
            if rows:
                connection.execute(insert(table), [row | {"run_id": entry.run_id} for row in rows])

    def _enter_event(self, connection: Connection, entry: Entry, name: str) -> None:
        if name.startswith(MAIL):
            mailed = self.folder(entry).read(f"{EVENTS}/{name}", MailEvent)
            delivery.restore(connection, mailed, entry)
        elif name.startswith(CHANGES):
            live = self.folder(entry).read(f"{EVENTS}/{name}", WentLive)
            given = live.model_dump(mode="json", include={"reason", "changes"}, exclude_none=True)
            given |= {"run_id": entry.run_id, "recorded_by": live.by, "recorded_at": live.at}
            connection.execute(insert(live_changes), given)
        else:
            signed = self.folder(entry).read(f"{EVENTS}/{name}", SignOff)
            row = signed.model_dump(exclude={"by", "at"}) | {"signed_by": signed.by, "signed_at": signed.at}
            connection.execute(delete(sign_offs).filter_by(run_id=entry.run_id, signed_at=signed.at))
            connection.execute(insert(sign_offs), row | {"run_id": entry.run_id})
        connection.execute(insert(events), {"run_id": entry.run_id, "name": name})


def _read(connection: Connection, names: list[str]) -> list[Entry]:
    found = connection.scalars(select(runs.c.entry).where(runs.c.model.in_(names))).all()
    signed = defaultdict(list)
    for row in connection.execute(select(sign_offs).join(runs).where(runs.c.model.in_(names)).order_by(sign_offs.c.id)):
        given = {"decision": row.decision, "verdict": row.verdict, "factor": row.factor, "reason": row.reason}
        signed[row.run_id].append(SignOff(by=row.signed_by, at=row.signed_at, due=row.due, **given))
    live = defaultdict(list)
    query = select(live_changes).join(runs).where(runs.c.model.in_(names)).order_by(live_changes.c.recorded_at)
    for row in connection.execute(query):
        live[row.run_id].append(
            WentLive(by=row.recorded_by, at=row.recorded_at, reason=row.reason, changes=row.changes)
        )
    return settle([Entry.model_validate(entry | {"went_live": live[entry["run_id"]]}) for entry in found], signed)


def _entered_events(connection: Connection, names: list[str]) -> set[tuple[str, str]]:
    rows = connection.execute(select(events).join(runs).where(runs.c.model.in_(names)))
    return {(row.run_id, row.name) for row in rows}


def _lacking_runs(entries: list[Entry], stored: Stored) -> list[str]:
    """The folders to enter: new ones, and those that an earlier release entered with fewer details."""
    whole = {entry.folder for entry in entries if entry.entered_as == FORMAT_VERSION}
    return [folder for folder in stored if folder not in whole]


def _lacking_events(entries: list[Entry], stored: Stored, entered: set[tuple[str, str]]) -> list[tuple[Entry, str]]:
    return [
        (entry, name)
        for entry in entries
        for name in stored.get(entry.folder, [])
        if name.startswith((SIGN_OFF, CHANGES, MAIL)) and (entry.run_id, name) not in entered
    ]


def _note_which_count(connection: Connection, names: list[str], entries: list[Entry]) -> None:
    """Stores which runs count, for people who query the tables. The pipeline itself works it out afresh."""
    query = select(runs.c.run_id, runs.c.superseded_by, runs.c.set_aside).where(runs.c.model.in_(names))
    noted = {tuple(row) for row in connection.execute(query)}
    for entry in entries:
        if (entry.run_id, entry.superseded_by, entry.set_aside) not in noted:
            values = {"superseded_by": entry.superseded_by, "set_aside": entry.set_aside}
            connection.execute(update(runs).filter_by(run_id=entry.run_id).values(values))


def _rows(entry: Entry, result: Result, seal: str) -> dict[Table, list[dict[str, Any]]]:
    """A run's rows for each table. The pipeline reads only the `entry` column; the rest is for people to query."""
    run = entry.model_dump(include=set(runs.c.keys())) | {
        "period_start": entry.period.start,
        "period_months": entry.period.months,
        "textbook_verdict": result.textbook_verdict,
        "seal_sha256": seal,
        "entry": entry.model_dump(mode="json"),
    }
    windows = {"monitor": entry.figures, "reference": entry.reference_figures}
    return {
        runs: [run],
        figures: [
            {"role": role, "detail": window.model_dump(mode="json")} | window.model_dump(include={"period", *FIGURES})
            for role, window in windows.items()
            if window
        ],
        features: [{"feature": name, "psi": drift.psi} for name, drift in result.features.items()],
        recalibrations: [
            {"number": number, "period": str(change.period or change.start), "factor": change.factor}
            for number, change in enumerate(entry.recalibrations, 1)
            if not change.where
        ],
    }
