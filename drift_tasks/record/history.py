"""The history database. It indexes the run folders, which are the source of truth, and catches up on every read.

A finished run's folder is sealed with its files' hashes. Its events are later sign-offs, mails and rate changes.
A run counts if later periods build on it (precedence.py). Archiving its folder does not remove it from the history.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, insert, select, update

from drift_tasks.assessment.result import Result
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
from drift_tasks.record.totals import TotalsStore
from drift_tasks.storage import location, sha256, storage_errors

log = logging.getLogger(__name__)

Stored = dict[str, list[str]]  # each sealed folder, with the names of its events


class Record:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.output = location(config.output)
        self.database = HistoryDatabase(history_url(config))
        self.totals = TotalsStore(self.output)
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
            if listed != stored:  # the history changes only when a folder or an event is added
                entries = self._caught_up(names, stored)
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

    def _caught_up(self, names: list[str], stored: Stored) -> list[Entry]:
        with self.database.transaction() as connection:
            if not (_lacking_runs(connection, names, stored) or _lacking_events(connection, names, stored)):
                return _read(connection, names)
        with self.database.lock("index", names[0]), self.database.transaction(write=True) as connection:
            for name in _lacking_runs(connection, names, stored):
                self._enter_run(connection, names, name)
            for run, name in _lacking_events(connection, names, stored):
                _enter_event(connection, run, RunFolder(self.output / run.folder), name)
            entries = _read(connection, names)
            _note_which_count(connection, names, entries)
        return entries

    def _enter_run(self, connection: Connection, names: list[str], name: str) -> None:
        folder = RunFolder(self.output / name)
        try:
            inputs, result = folder.read_sealed(INPUTS, Inputs), folder.read_sealed(RESULT, Result)
            entry = Entry.of(inputs, result, name, earlier_formats.stored_totals(folder, result))
        except InputError as error:
            if connection.scalar(select(runs.c.run_id).filter_by(folder=name)):
                log.warning("The history keeps what it knew of a run. %s", error)
                return
            raise InputError(
                f"The history lacks a run of {names[0]} that may hold an open action, and cannot read it. {error} "
                f"To go on without it, move its folder out of {self.output}."
            ) from None
        # A folder that holds another model's run, or a run that is known under another folder, is only a copy.
        known_as = connection.scalar(select(runs.c.folder).filter_by(run_id=entry.run_id))
        if known_as == name:
            connection.execute(update(runs).filter_by(run_id=entry.run_id).values(entry=entry.model_dump(mode="json")))
        elif known_as is None and entry.model in names:
            for table, rows in _rows(entry, result, sha256(folder.path / SEAL)).items():
                if rows:
                    connection.execute(insert(table), [row | {"run_id": entry.run_id} for row in rows])


def _rows_of(connection: Connection, table: Table, names: list[str]) -> Sequence[Row[Any]]:
    """The rows of a table that belong to the model's runs."""
    own = select(runs.c.run_id).where(runs.c.model.in_(names))
    return connection.execute(select(table).where(table.c.run_id.in_(own)).order_by(*table.primary_key)).all()


def _read(connection: Connection, names: list[str]) -> list[Entry]:
    signed, live = defaultdict(list), defaultdict(list)
    for row in _rows_of(connection, sign_offs, names):
        given = {"decision": row.decision, "verdict": row.verdict, "factor": row.factor, "reason": row.reason}
        signed[row.run_id].append(SignOff(by=row.signed_by, at=row.signed_at, due=row.due, **given))
    for row in sorted(_rows_of(connection, live_changes, names), key=lambda row: row.recorded_at):
        made = WentLive(by=row.recorded_by, at=row.recorded_at, reason=row.reason, changes=row.changes)
        live[row.run_id].append(made)
    entries = [
        Entry.model_validate(earlier_formats.stored_entry(connection, run) | {"went_live": live[run.run_id]})
        for run in _rows_of(connection, runs, names)
    ]
    return settle(entries, signed)


def _lacking_runs(connection: Connection, names: list[str], stored: Stored) -> list[str]:
    """The folders to enter: new ones, and those that an earlier release entered with fewer details."""
    fields = set(Entry.model_fields)
    whole = {run.folder for run in _rows_of(connection, runs, names) if fields.issubset(run.entry or ())}
    return [folder for folder in stored if folder not in whole]


def _lacking_events(connection: Connection, names: list[str], stored: Stored) -> list[tuple[Row[Any], str]]:
    entered = {(row.run_id, row.name) for row in _rows_of(connection, events, names)}
    return [
        (run, name)
        for run in sorted(_rows_of(connection, runs, names), key=lambda run: run.extracted_at)
        for name in stored.get(run.folder, [])
        if name.startswith((SIGN_OFF, CHANGES, MAIL)) and (run.run_id, name) not in entered
    ]


def _enter_event(connection: Connection, run: Row[Any], folder: RunFolder, name: str) -> None:
    file, of_run = f"{EVENTS}/{name}", {"run_id": run.run_id}
    if name.startswith(MAIL):
        mailed = folder.read(file, MailEvent)
        row = {"model": run.model, "period": run.period, "state": "sent", "changed_at": mailed.at}
        delivery.note_in_ledger(connection, mailed.mail_key, mailed.to, row | of_run)
    elif name.startswith(CHANGES):
        live = folder.read(file, WentLive)
        row = live.model_dump(mode="json", include={"reason", "changes"}, exclude_none=True)
        connection.execute(insert(live_changes), row | of_run | {"recorded_by": live.by, "recorded_at": live.at})
    else:
        signed = folder.read(file, SignOff)
        row = signed.model_dump(exclude={"by", "at"}) | {"signed_by": signed.by, "signed_at": signed.at}
        # The first release wrote a sign-off to the table itself, so it may be there already.
        connection.execute(delete(sign_offs).filter_by(run_id=run.run_id, signed_at=signed.at))
        connection.execute(insert(sign_offs), row | of_run)
    connection.execute(insert(events), of_run | {"name": name})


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
