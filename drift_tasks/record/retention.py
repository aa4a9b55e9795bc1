"""Removes extracts that are past their time, and what killed runs left. It never removes a result."""

import logging
from datetime import UTC, datetime, timedelta

from upath import UPath

from drift_tasks.record.folder import EXPIRED, EXTRACTS, RESULT, STARTED, WORK, RunFolder, list_runs
from drift_tasks.storage import remove_tree

log = logging.getLogger(__name__)

# An unfinished run may still be waiting for a worker or a retry, so it is given at least a day.
UNFINISHED_DAYS = (1, 7)


def runs_with_leftovers(output: UPath, keep_days: int | None) -> list[RunFolder]:
    """The run folders that are unfinished, or whose extracts may be due for removal."""
    return [
        RunFolder(output / path)
        for path, names in list_runs(output).items()
        if RESULT not in names or WORK in names or (EXTRACTS in names and keep_days is not None)
    ]


def expire(folder: RunFolder, keep_days: int | None) -> None:
    started = folder.event_time(STARTED)
    if started is None:  # not a folder of ours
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
