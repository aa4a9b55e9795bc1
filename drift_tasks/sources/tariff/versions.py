"""Keeps one rating table to a version of the model, so that the evidence on two tables is never pooled."""

from drift_tasks.config.tariff import FactorTable, RatingTable, Tariff
from drift_tasks.errors import InputError, Setting
from drift_tasks.periods import Period
from drift_tasks.sources.tariff.lookup import is_default, is_other


def check_same_tariff(now: Tariff, earlier: Tariff, period: Period, version: str) -> None:
    """Refuses a table that prices differently from the `earlier` one, which scored `period` as the same version."""
    if changed := _differences(earlier.table, now.table):
        raise InputError(
            f"{now.file.name} is not the table that scored {period} as version {version}: it differs in "
            f"{', '.join(changed)}. If it is a new model, give it a new ",
            Setting("version"),
            ". If some prices were adjusted, put the old table back and record the change in ",
            Setting("recalibrations"),
            ". That run's inputs.json holds the old table.",
        )


def _differences(old: RatingTable, new: RatingTable) -> list[str]:
    before, after = ({each.name: each for each in table.tables} for table in (old, new))
    changed = [name for name in before | after if not _prices_alike(before.get(name), after.get(name))]
    return changed if f"{old.base:.12g}" == f"{new.base:.12g}" else ["its base", *changed]


def _prices_alike(old: FactorTable | None, new: FactorTable | None) -> bool:
    """A further level changes no earlier price, since its rows would have been refused, unless a default took them."""
    if old is None or new is None:
        return False
    before, after = ({(levels, f"{value:.12g}") for levels, value in table.rows} for table in (old, new))
    has_default = any(is_default(level) or is_other(level) for levels, _ in old.rows for level in levels)
    return before == after or (before < after and not has_default)
