"""When and how Airflow runs a model, and makes the committee's paper."""

from datetime import date, timedelta

from pydantic import Field

from drift_tasks.config.fields import Address, Text
from drift_tasks.config.spec import USUAL_LAG_DAYS, Mode
from drift_tasks.frozen import Frozen
from drift_tasks.periods import MONTHS_IN, Frequency, Period

_LATEST_DAY_IN_EVERY_MONTH = 28


class Schedule(Frozen):
    """Runs fall on a fixed day of the month: the earliest that is always at least `lag_days` after the period ends."""

    frequency: Frequency = "quarterly"
    lag_days: int = Field(USUAL_LAG_DAYS, ge=0, le=1095)
    hour: int = Field(6, ge=0, le=23)  # UTC
    mode: Mode = "routine"
    retries: int = Field(4, ge=0, le=20)
    retry_delay_seconds: int = Field(300, ge=1)  # doubles with each retry
    pool: Text | None = None  # the Airflow pool that the extract waits for
    approval: bool = False  # in governance mode, the committee is not mailed until an approver has answered
    # Maps Airflow user names to ids; if empty, anyone who may edit the DAG may approve.
    approvers: dict[Text, Text] = {}
    approver_emails: list[Address] = []  # these addresses are mailed the request for approval, as is the owner
    approval_days: int = Field(14, ge=1)

    @property
    def cron(self) -> str:
        months_later, day = self._offset()
        length = MONTHS_IN[self.frequency]
        months = "*" if length == 1 else ",".join(map(str, range(months_later % length + 1, 13, length)))
        return f"0 {self.hour} {day} {months} *"

    def due(self, period: Period) -> date:
        """The day of the period's scheduled run."""
        months_later, day = self._offset()
        return Period.containing(period.end, 1).shifted(months_later).start.replace(day=day)

    def as_at(self, period: Period) -> date:
        """The day before the run is due. Claims count up to that fixed day, so a rerun counts the same claims."""
        return self.due(period) - timedelta(days=1)

    def latest_due(self, day: date) -> Period:
        period = Period.containing(day, MONTHS_IN[self.frequency])
        while self.due(period) > day:
            period = period.shifted(-1)
        return period

    def _offset(self) -> tuple[int, int]:
        """When a run is due, as whole months after the period's end and a day of the month.

        The offset is the largest that any period needs. Four years cover every pattern of month lengths.
        """
        offsets = []
        for month in range(0, 48, MONTHS_IN[self.frequency]):
            end = Period.parse("2001-01").shifted(month)
            ready = end.start + timedelta(days=self.lag_days)
            offsets.append((Period.containing(ready, 1).number - end.number, ready.day))
        months_later, day = max(offsets)
        return (months_later, day) if day <= _LATEST_DAY_IN_EVERY_MONTH else (months_later + 1, 1)


class PaperSettings(Frozen):
    frequency: Frequency = "quarterly"
    lag_days: int = Field(37, ge=0, le=1095)  # a week after the models' default lag, so their runs have finished
    mail: bool = False  # the committee gets the paper in place of a mail for each model

    @property
    def schedule(self) -> Schedule:
        return Schedule(frequency=self.frequency, lag_days=self.lag_days)
