"""From the warehouse to checked windows in a folder."""

import logging
from datetime import date

from upath import UPath

from drift_tasks.config.project import ModelConfig
from drift_tasks.errors import TransientError
from drift_tasks.periods import Period
from drift_tasks.sources import stored
from drift_tasks.sources.scored import scored_needs, scored_window
from drift_tasks.sources.warehouse.reader import Warehouse

log = logging.getLogger(__name__)


def extract_windows(model: ModelConfig, periods: dict[str, Period], as_at: date, folder: UPath) -> None:
    """`periods` has the keys reference, monitor and maybe anchor. The folder is whole only once this returns."""
    windows = {}
    try:
        stored.clear(folder)
        with Warehouse(model.source) as warehouse:
            query = warehouse.query(model.source.query)
            for role, period in periods.items():
                dates = {"period_start": period.start, "period_end": period.end, "as_at": as_at}
                with warehouse.table(query, dates, scored_needs(model), f"{query.name} for {period}") as table:
                    window = scored_window(table, model, role=role, label=str(period), period=period, as_at=as_at)
                    windows[role] = stored.store_window(folder, role, window, model.features)
        stored.finish(folder, windows)
    except OSError as error:
        raise TransientError(f"Cannot store the extract: {error.strerror or error}.") from None
