"""Removes extracts older than `keep_extracts_days`, and the remains of killed runs. It never removes a result."""

import logging
from datetime import UTC, datetime, timedelta

from drift_tasks.errors import DriftError
from drift_tasks.record.folder import EXPIRED, EXTRACTS, INPUTS, RESULT, STARTED, WORK, Inputs, RunFolder, list_runs
from drift_tasks.record.history import Record
from drift_tasks.storage import remove_tree

log = logging.getLogger(__name__)

# An unfinished run is kept for `keep_extracts_days`, clipped to this range, since it may be waiting for a retry.
UNFINISHED_DAYS = (1, 7)


def finish(record: Record, model: str, folder: RunFolder) -> None:
    """Indexes a run that has just stored its result ("sealed"), and expires its extracts if they are due.

    The work folder is removed last, so that `tidy` can tell when this step was interrupted.
    """
    record.entries(model)
    _expire(folder, record.config.keep_extracts_days)
    remove_tree(folder.work)


def tidy(record: Record) -> None:
    """Indexes runs that were killed just after sealing, and removes expired extracts and unfinished runs."""
    keep_days = record.config.keep_extracts_days
    for path, names in list_runs(record.output).items():
        folder = RunFolder(record.output / path)
        try:
            if RESULT in names and WORK in names:
                inputs = folder.read(INPUTS, Inputs)
                with record.database.lock("run", inputs.info.model, inputs.periods["monitor"]):
                    finish(record, inputs.info.model, folder)
            elif RESULT not in names or (EXTRACTS in names and keep_days is not None):
                _expire(folder, keep_days)
        except (DriftError, OSError) as error:  # another run's folder must not stop this run
            log.warning("Could not tidy %s: %s", folder.path, error)


def _expire(folder: RunFolder, keep_days: int | None) -> None:
    started = folder.event_time(STARTED)
    if started is None:  # no run of this tool started the folder, so it is left alone
        return
    now = datetime.now(UTC)
    if folder.is_sealed:
        if keep_days is not None and now - started >= timedelta(days=keep_days) and folder.extracts.exists():
            log.info("Removing the expired extracts of %s", folder.path)
            folder.add_event(EXPIRED, {"at": now.isoformat(), "keep_extracts_days": keep_days})
            remove_tree(folder.extracts)
    else:
        least, most = UNFINISHED_DAYS
        if now - started >= timedelta(days=most if keep_days is None else min(max(keep_days, least), most)):
            log.info("Removing the unfinished run %s", folder.path)
            folder.discard()
