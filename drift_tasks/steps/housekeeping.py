"""What follows a seal, and the clearing up that each run does for earlier ones."""

import logging

from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import INPUTS, RESULT, RunFolder
from drift_tasks.record.history import Record
from drift_tasks.record.inputs import Inputs
from drift_tasks.record.retention import expire, runs_with_leftovers
from drift_tasks.storage import remove_tree

log = logging.getLogger(__name__)


def finish(config: Config, record: Record, model: str, folder: RunFolder) -> list[Entry]:
    """Returns the model's runs. The work folder goes last, so one that is left shows that this was cut short."""
    entries = record.entries(model)
    expire(folder, config.keep_extracts_days)
    remove_tree(folder.work)
    return entries


def tidy(config: Config, record: Record) -> None:
    """Enters runs that were killed just after sealing, and applies the retention to everything under `output`."""
    for folder in runs_with_leftovers(record.output, config.keep_extracts_days):
        try:
            if folder.work.exists() and (folder.path / RESULT).exists():
                inputs = folder.read(INPUTS, Inputs)
                with record.database.lock("run", inputs.info.model, inputs.periods["monitor"]):
                    finish(config, record, inputs.info.model, folder)
            else:
                expire(folder, config.keep_extracts_days)
        except (DriftError, OSError) as error:  # another run's folder must not stop this run
            log.warning("Could not tidy %s: %s", folder.path, error)
