"""What step 3 (the overall level) stores in a result: the pooled A/E, the level by period, and the factor needed."""

from datetime import date
from math import ceil, exp, log1p

from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.level import Gap, LevelJudgement
from drift_tasks.decision.level_series import LevelSeries, middle
from drift_tasks.decision.timeline import Timeline
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.stats.level import LARGEST_SE, LevelTotals, pooled
from drift_tasks.stats.level_filter import Belief, Mixture, smoothed
from drift_tasks.stats.tails import Z_95

_SAME_PRICES = 0.0005  # charged and on-levelled prices this close give the same A/E to three decimals


class Interval(Frozen):
    """An estimate, with its 95% interval."""

    value: float
    low: float
    high: float


class LevelPoint(Frozen):
    """One period's A/E and level, on the predictions before any recorded rate change. A future period has no A/E."""

    span: Span
    ae: Interval | None
    mean: float  # the posterior mean of the log A/E without seasons, one-offs or noise
    variance: float
    season: float  # the A/E that the season alone would give
    price: float  # what the recorded changes multiply the predictions by: as charged, or as planned


class NewBusiness(Frozen):
    """The factor that a policy written on `written_from` needs over its cover, on top of all recorded changes."""

    written_from: date
    factor: Interval
    variance: float  # the variance of the log of `factor`
    trend: Interval | None  # a yearly rate, where one is credible


class PooledLevel(Frozen):
    """The on-levelled A/E. For a 0/1 outcome it is the A/E of the rarer value.

    It pools the periods that show a need to recalibrate or, with no such need, those since the level last moved.
    """

    since: Period | None
    periods: int
    actual: float
    expected: float
    ratio: float
    low: float  # its 95% interval
    high: float
    factor: float  # the estimated true A/E now; it is `ratio` in a single review (one with no earlier periods)
    factor_low: float
    factor_high: float
    season: float = 1.0  # the ratio that the seasons alone would give
    latest_season: float = 1.0  # the same for the latest period
    charged_ratio: float | None = None  # the latest period's A/E on the prices really charged, if they differ
    path: list[LevelPoint] = []  # empty in a single review, where `new_business` is also None
    new_business: NewBusiness | None = None

    @property
    def needed(self) -> Interval:
        """The factor for new business. A single review projects nothing, so there it is the level now."""
        now = Interval(value=self.factor, low=self.factor_low, high=self.factor_high)
        return self.new_business.factor if self.new_business else now

    def is_mostly_trend(self, finding: Finding) -> bool:
        """Whether the trend gives at least half of the level's error, if it began a year before the error showed."""
        if not (finding.kind == Kind.LEVEL and self.new_business and self.new_business.trend):
            return False
        years = 1 + finding.periods / (finding.since.per_year if finding.since else 1)
        error = log1p(finding.size or 0)
        return years * log1p(self.new_business.trend.value) * error >= error**2 / 2


def pooled_level(timeline: Timeline, judged: LevelJudgement) -> PooledLevel | None:
    levels, series, beliefs, gap = judged.pooled, judged.series, judged.beliefs, judged.gap
    if not sum(each.actual for each in levels):
        return None
    if series:
        count = len(series.spans)
        levels = [series.on_levelled(at, series.recorded) for at in range(count - len(levels), count)]
    ae = factor = _ae(levels)
    path, new_business, since = [], None, levels[0].period
    if series and beliefs and gap:
        factor = _interval(gap.now)
        path, new_business = [*_so_far(series, beliefs, gap), *_to_come(series, gap)], _new_business(series, gap)
        since = series.spans[-len(levels)].first
    expected, latest = sum(each.expected for each in levels), timeline.periods[-1].levels
    charged = sum(each.charged_expected for each in latest)
    is_on_levelled = abs(charged / sum(each.expected for each in latest) - 1) > _SAME_PRICES
    return PooledLevel(
        since=since,
        periods=len(levels),
        actual=sum(each.actual for each in levels),
        expected=expected,
        ratio=ae.value,
        low=ae.low,
        high=ae.high,
        factor=factor.value,
        factor_low=factor.low,
        factor_high=factor.high,
        season=sum(each.expected for each in judged.pooled) / expected,
        latest_season=judged.pooled[-1].expected / levels[-1].expected,
        charged_ratio=sum(each.actual for each in latest) / charged if is_on_levelled else None,
        path=path,
        new_business=new_business,
    )


def _so_far(series: LevelSeries, beliefs: list[Belief], gap: Gap) -> list[LevelPoint]:
    seasons = gap.belief.seasons([each.observation for each in beliefs])
    return [
        LevelPoint(
            span=span,
            ae=_ae([totals.against(totals.base_expected)]) if totals.actual > 0 else None,
            mean=level.mean,
            variance=level.variance,
            season=exp(season),
            price=totals.charged_expected / totals.base_expected,
        )
        for span, totals, level, season in zip(
            series.spans, series.totals, smoothed([*beliefs[:-1], gap.belief]), seasons, strict=True
        )
    ]


def _to_come(series: LevelSeries, gap: Gap) -> list[LevelPoint]:
    """The periods up to the middle of new business's cover."""
    latest, prices, points = series.spans[-1], series.recorded, []
    for step in range(1, ceil(series.years_ahead * latest.last.per_year) + 1):
        period = latest.last.shifted(step)
        years = middle(period) - middle(latest)
        level = gap.belief.level(years) if gap.trend else gap.belief.level().shifted(prices.trend * years)
        price = exp(prices.at(middle(period)))
        points.append(LevelPoint(span=period, ae=None, mean=level.mean, variance=level.variance, season=1, price=price))
    return points


def _new_business(series: LevelSeries, gap: Gap) -> NewBusiness:
    trend = gap.trend and Interval(**{name: value - 1 for name, value in _interval(gap.trend)})
    return NewBusiness(
        written_from=series.written_from, factor=_interval(gap.size), variance=gap.size.variance, trend=trend
    )


def _interval(logs: Mixture) -> Interval:
    """The posterior median and 95% interval. A mean would fall between a lasting step and a blip, and fit neither."""
    value, low, high = (exp(logs.quantile(share)) for share in (0.5, 0.025, 0.975))
    return Interval(value=value, low=low, high=high)


def _ae(levels: list[LevelTotals]) -> Interval:
    reading = pooled(levels)
    value, low, high = (exp(reading.value + z * min(reading.se, LARGEST_SE)) for z in (0, -Z_95, Z_95))
    return Interval(value=value, low=low, high=high)
