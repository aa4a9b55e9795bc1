"""Each model's outstanding failure. It is a file, since the history may be what failed."""

from datetime import UTC, datetime

from pydantic import ValidationError
from upath import UPath

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.record.folder import to_json
from drift_tasks.storage import path_part, write_whole


class Failure(Frozen):
    period: Period
    at: datetime
    cause: str

    def is_before(self, period: Period) -> bool:
        return self.period.end < period.end


def read(output: UPath, model: str) -> Failure | None:
    try:
        return Failure.model_validate_json(_file(output, model).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def note(output: UPath, model: str, period: Period, cause: str) -> None:
    if not _has_later(output, model, period):
        write_whole(_file(output, model), to_json(Failure(period=period, at=datetime.now(UTC), cause=cause)))


def clear(output: UPath, model: str, finished: Period) -> None:
    if not _has_later(output, model, finished):
        _file(output, model).unlink(missing_ok=True)


def _has_later(output: UPath, model: str, period: Period) -> bool:
    """A rerun of an old period, however it ends, must not hide that a newer one failed."""
    failure = read(output, model)
    return failure is not None and failure.period.end > period.end


def _file(output: UPath, model: str) -> UPath:
    return output / f"{path_part(model)}.failed.json"
