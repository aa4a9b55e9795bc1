"""What a verdict was pooled from, and what was searched, for the report."""

from drift_tasks.decision.fitted_level import PooledLevel, pooled_level
from drift_tasks.decision.judgement import Judgement
from drift_tasks.decision.timeline import Timeline
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span


class Pooling(Frozen):
    reference: Span | None  # the version's first, or the period whose REFIT was last overridden
    periods: list[Period]  # empty for frames without dates
    left_out: list[Period]  # on record, but they failed the data checks or are no longer in the warehouse
    one_offs: list[Period] = []  # overridden, and left out since their error has gone
    event_load: float = 0.0  # the share of the predictions that events after the reference show to be for events
    claims: float  # in all those periods
    level: PooledLevel | None
    searched: dict[str, int]  # the tests of each shape, at each onset
    onsets: int
    crossed: list[str]  # the features that were also searched two at a time, and tried in a refit


def pooling(timeline: Timeline, judged: Judgement) -> Pooling:
    longest = judged.onsets[0] if judged.onsets else None
    return Pooling(
        reference=longest.against if longest else None,
        periods=[window.span.last for window in timeline.periods if window.span],
        left_out=timeline.left_out,
        one_offs=timeline.one_offs,
        event_load=timeline.event_load,
        claims=sum(window.claims for window in timeline.periods),
        level=pooled_level(timeline, judged.level),
        searched={shape: len(moves.z) for shape, moves in longest.moves.items()} if longest else {},
        onsets=len(judged.onsets),
        crossed=[axis.feature for axis in timeline.grid.axes[: timeline.grid.crossed] if axis.feature],
    )
