"""The one page of all models."""

from dataclasses import dataclass, field
from datetime import datetime

from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.decision.memory import EarlierVerdict, SignOff
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.reporting.templating import logo_address, render

_URGENCY = ("REFIT", "NO_VERDICT", "RECALIBRATE", None, "OK")
_RECENT_PERIODS = 12
_LEAST_REACH = 0.15  # so that noise on a healthy book looks flat


class FailedRun(Frozen):
    period: Period
    at: datetime  # UTC
    cause: str


@dataclass(frozen=True)
class ModelOverview:
    name: str
    latest: Result | None = None
    link: str | None = None  # relative, and URL-quoted
    sign_off: SignOff | None = None
    open_actions: list[EarlierVerdict] = field(default_factory=list)
    failure: FailedRun | None = None  # of a run since `latest`

    @property
    def recent_ae(self) -> list[tuple[float, float]]:
        """Points for a sparkline: across from 0 to 1, and up from −1 to 1 about an A/E of 1."""
        recent = self.latest.trend.periods[-_RECENT_PERIODS:] if self.latest else []
        errors = {past.period.number: f.actual / f.expected - 1 for past in recent if (f := past.figures)}
        if len(errors) < 3:
            return []
        first, last, reach = min(errors), max(errors), max(_LEAST_REACH, *map(abs, errors.values()))
        return [((index - first) / (last - first), error / reach) for index, error in errors.items()]


def render_overview(models: list[ModelOverview], branding: Branding) -> str:
    """Those that need attention come first."""

    def urgency(model: ModelOverview) -> tuple[bool, bool, int, bool]:
        latest = model.latest
        calm = not (latest and latest.escalate)
        return not model.failure, calm, _URGENCY.index(latest and latest.verdict), not model.open_actions

    return render("overview.html", models=sorted(models, key=urgency), team=branding.team, logo=logo_address(branding))
