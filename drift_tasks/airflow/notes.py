"""A listener that puts a run's period and verdict, or its failure, in the run's note when the run ends."""

from typing import Any

from airflow.listeners import hookimpl
from sqlalchemy import select
from sqlalchemy.orm import object_session

from drift_tasks.airflow.names import ALERT_TASK, NOTE, is_ours


@hookimpl
def on_dag_run_running(dag_run: Any, msg: str) -> None:
    if _may_write(dag_run) and dag_run.note:  # the run was cleared to run again, so its note is out of date
        dag_run.note = None


@hookimpl
def on_dag_run_success(dag_run: Any, msg: str) -> None:
    _copy_note(dag_run, failed=False)


@hookimpl
def on_dag_run_failed(dag_run: Any, msg: str) -> None:
    _copy_note(dag_run, failed=True)


def _copy_note(dag_run: Any, *, failed: bool) -> None:
    from airflow.models.xcom import XComModel

    session = object_session(dag_run)  # use the scheduler's session, since a listener may not commit its own
    if not session or not _may_write(dag_run):
        return
    notes = select(XComModel).filter_by(dag_id=dag_run.dag_id, run_id=dag_run.run_id, key=NOTE)
    # A failure's note is still stored after the run is cleared and succeeds, so only a failed run takes that note.
    notes = notes.where(XComModel.task_id == ALERT_TASK if failed else XComModel.task_id != ALERT_TASK)
    if latest := session.scalars(notes.order_by(XComModel.timestamp.desc())).first():
        dag_run.note = str(XComModel.deserialize_value(latest))


def _may_write(dag_run: Any) -> bool:
    """Whether the run belongs to a drift-tasks DAG and has no note that a person wrote."""
    return is_ours(dag_run.dag_id) and not (dag_run.dag_run_note and dag_run.dag_run_note.user_id)
