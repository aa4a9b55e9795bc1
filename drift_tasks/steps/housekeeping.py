"""What follows a seal, and the clearing up that each run does for earlier ones."""

import logging

from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError
from drift_tasks.record import history
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.folder import INPUTS, RESULT, RunFolder
from drift_tasks.record.inputs import Inputs
from drift_tasks.record.retention import expire, runs_with_leftovers
from drift_tasks.storage import location, remove_tree

log = logging.getLogger(__name__)


def finish(config: Config, database: HistoryDatabase, folder: RunFolder) -> None:
    """The work folder goes last, so a sealed run that still has one may be missing from the history."""
    history.enter(database, folder)
    expire(folder, config.keep_extracts_days)
    remove_tree(folder.work)


def tidy(config: Config, database: HistoryDatabase) -> None:
    """Enters runs that were killed just after sealing, and applies the retention to everything under `output`."""
    for folder in runs_with_leftovers(location(config.output), config.keep_extracts_days):
        try:
            if folder.work.exists() and (folder.path / RESULT).exists():
                inputs = folder.read(INPUTS, Inputs)
                with database.lock("run", inputs.info.model, inputs.periods["monitor"]):
                    finish(config, database, folder)
            else:
                expire(folder, config.keep_extracts_days)
        except (DriftError, OSError) as error:  # another run's folder must not stop this run
            log.warning("Could not tidy %s: %s", folder.path, error)
