"""Enters runs and sign-offs in the history, and reads them back. Nothing is ever deleted."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Select, Table, insert, select, update

from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import SignOff
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.digest import result_digest
from drift_tasks.record.folder import INPUTS, RESULT, SEAL, RunFolder, relative_folder
from drift_tasks.record.inputs import Inputs
from drift_tasks.record.series import Entry
from drift_tasks.record.tables import FIGURES, features, figures, recalibrations, runs, sign_offs
from drift_tasks.storage import sha256


def enter(database: HistoryDatabase, folder: RunFolder) -> None:
    """Enters a sealed run, once. The caller holds the lock of its model and period."""
    inputs, result = folder.read(INPUTS, Inputs), folder.read(RESULT, Result)
    run = _run_row(inputs, result) | {"seal_sha256": sha256(folder.path / SEAL)}
    windows = {"monitor": result.figures, "reference": result.reference_figures}
    rows: dict[Table, list[dict[str, Any]]] = {
        runs: [run],
        figures: [
            {"role": role, "detail": window.model_dump(mode="json")} | window.model_dump(include={"period", *FIGURES})
            for role, window in windows.items()
            if window
        ],
        features: [{"feature": name, "psi": drift.psi} for name, drift in result.features.items()],
        recalibrations: [
            {"number": number} | change.model_dump() for number, change in enumerate(inputs.spec.recalibrations, 1)
        ],
    }
    with database.transaction(write=True) as connection:
        if connection.scalar(select(runs.c.run_id).where(runs.c.run_id == inputs.run_id)):
            return
        for table, values in rows.items():
            if values:
                connection.execute(insert(table), [row | {"run_id": inputs.run_id} for row in values])
        _supersede(connection, run)


def add_sign_off(database: HistoryDatabase, run_id: str, sign_off: SignOff) -> None:
    row = sign_off.model_dump(exclude={"by", "at", "factor"}) | {"signed_by": sign_off.by, "signed_at": sign_off.at}
    with database.transaction(write=True) as connection:
        if not connection.scalar(select(sign_offs.c.id).filter_by(run_id=run_id, **row)):
            connection.execute(insert(sign_offs), row | {"run_id": run_id})


def entries(database: HistoryDatabase, model: str | None = None) -> list[Entry]:
    """Every run, superseded or not, in the order they were made."""

    def of_model(query: Select) -> Any:
        return connection.execute(query if model is None else query.where(runs.c.model == model))

    with database.transaction() as connection:
        # Runs are read first: whatever is entered meanwhile is then left out whole.
        found = of_model(select(runs).order_by(runs.c.extracted_at, runs.c.run_id)).mappings().all()
        measured = {(row.run_id, row.role): row.detail for row in of_model(select(figures).join(runs))}
        applied = defaultdict(list)
        for row in of_model(select(recalibrations).join(runs).order_by(recalibrations.c.number)):
            applied[row.run_id].append({"period": row.period, "factor": row.factor})
        signed = {
            (row.model, row.period, row.digest): SignOff(
                decision=row.decision, by=row.signed_by, at=row.signed_at, reason=row.reason, verdict=row.verdict
            )
            for row in of_model(
                select(sign_offs, runs.c.model, runs.c.period, runs.c.digest).join(runs).order_by(sign_offs.c.id)
            )
        }
    return [
        Entry(
            **{name: value for name, value in run.items() if name in Entry.model_fields},
            figures=measured.get((run.run_id, "monitor")),
            reference_figures=measured.get((run.run_id, "reference")),
            recalibrations=applied[run.run_id],
            sign_off=signed.get((run.model, run.period, run.digest)),
        )
        for run in found
    ]


def _run_row(inputs: Inputs, result: Result) -> dict[str, Any]:
    period, reference = inputs.periods["monitor"], inputs.periods["reference"]
    return {
        "model": inputs.info.model,
        "version": result.model.version,
        "period": str(period),
        "period_start": period.start,
        "period_months": period.months,
        "reference": reference,
        "reference_overridden": inputs.reference_overridden,
        "mode": inputs.info.mode,
        "as_at": inputs.info.as_at,
        "extracted_at": inputs.extracted_at,
        "verdict": result.verdict,
        "textbook_verdict": result.textbook_verdict,
        "escalate": result.escalate,
        "factor": result.recalibration and result.recalibration.to_apply,
        "trend_alarm": result.trend.alarm,
        "digest": result_digest(result),
        "folder": relative_folder(inputs.info.model, period, inputs.run_id),
    }


def _supersede(connection: Connection, run: dict[str, Any]) -> None:
    """The run with the freshest data is current, even if a slower one is entered after it."""
    same = {key: run[key] for key in ("model", "version", "period")}
    ids = connection.scalars(select(runs.c.run_id).filter_by(**same).order_by(runs.c.extracted_at, runs.c.run_id)).all()
    for earlier, later in pairwise(ids):
        connection.execute(update(runs).where(runs.c.run_id == earlier).values(superseded_by=later))
