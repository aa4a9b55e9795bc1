"""Small synthetic books with a known fault, and the real results that the assessment gives for them."""

from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache

import numpy as np
import pandas as pd

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.advice import advise
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import Period
from drift_tasks.sources.frames import frame_windows
from drift_tasks.sources.window import WindowInfo

REGIONS = ["East", "London", "Midlands", "North", "Scotland", "South", "South West", "Wales"]
FEATURES = {"driver_age": {"type": "numeric", "important": True}, "region": "categorical", "area": "categorical"}
_SETTINGS = {
    "family": "poisson",
    "columns": {"actual": "actual", "predicted": "predicted", "exposure": "exposure"},
    "predicted_is": "rate",
    "features": FEATURES,
    "development": "mature",
    "resamples": 20,
    "version": "4.2",
    "owner": "Motor Pricing",
    "currency": "£",
}
AWKWARD = [
    "<script>1</script><marquee>&amp;\"'{{ 7*7 }}",
    "=SUM(1,2)",
    "two\r\nBcc: lines@example.com",
    "=?utf-8?q?a=0D=0ABcc:_b@example.com?=",
    "../東京 Москва القاهرة $x^2$",
    "W" * 300,
]
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60"><circle cx="30" cy="30" r="28"/></svg>'
ACCEPTED = SignOff(decision="accept", by="Head of Pricing", at=datetime(2025, 8, 4, tzinfo=UTC))


def book(seed, rows=60_000, family="poisson", truth=lambda frame: 1.0, base=None, youngest=18):
    rng = np.random.default_rng(seed)
    region = rng.choice(REGIONS, rows)
    frame = pd.DataFrame(
        {
            "driver_age": np.minimum(youngest + rng.gamma(3, 9, rows).astype(int), 90),
            "region": region,
            "area": np.where(rng.random(rows) < np.where(region == "London", 0.95, 0.1), "Urban", "Rural"),
            "exposure": rng.uniform(0.5, 1, rows) if family in ("poisson", "tweedie") else 1.0,
        }
    )
    risk = np.exp(-(frame.driver_age - 45) / 70 + rng.normal(-0.05, 0.3, rows))
    base = base or {"poisson": 0.1, "gamma": 2400, "tweedie": 240, "bernoulli": 0.15}[family]
    frame["risk"], frame["predicted"] = risk, base * risk
    mean = base * risk * truth(frame) * frame.exposure
    if family == "bernoulli":
        frame["predicted"], frame["actual"] = (
            frame.predicted / (1 + frame.predicted),
            rng.binomial(1, mean / (1 + mean)),
        )
    elif family == "poisson":
        frame["actual"] = rng.poisson(mean)
    else:
        frame["actual"] = rng.gamma(1, mean) if family == "gamma" else rng.gamma(rng.poisson(mean / 2400), 2400)
    return frame


def assessor(reference, monitor, *, periods=("2024Q3", "2025Q3"), run=None, edit=lambda windows: windows, **settings):
    spec = ModelSpec.model_validate(_SETTINGS | settings)
    info = RunInfo(**{"model": "motor", "as_at": date(2025, 10, 31), "synthetic": True} | (run or {}))
    dated = periods and tuple(map(Period.parse, periods))
    return Assessor(spec, edit(frame_windows(reference, monitor, spec, periods=dated, as_at=info.as_at)), info)


def judge(reference, monitor, *, memory=None, **settings):
    return assessor(reference, monitor, **settings).run(memory)


def drifted(truth=lambda frame: 1.0, rows=60_000, family="poisson", base=None, **settings):
    return judge(book(1, rows, family, base=base), book(2, rows, family, truth, base), family=family, **settings)


def in_london(factor):
    return lambda frame: np.where(frame.region == "London", factor, 1.0)


def life(reference, monitors, **settings):
    """Each quarter's result, from 2023Q4 on. A run carries the totals of those before it, and leaves no call open."""
    past, totals, last, results = [], Timeline(), None, []
    for step, monitor in enumerate(monitors, 1):
        period = Period.parse("2023Q3").shifted(step)
        run = assessor(reference, monitor, periods=("2023Q3", period), resamples=0, **settings)
        totals = run.extend_timeline(totals)
        results.append(run.run(totals.model_copy(update={"reviews": past, "last": last})))
        past = [*past, Review(period=period, verdict=results[-1].verdict, figures=results[-1].figures)]
        last = Review(period=period, version="4.2", verdict=results[-1].verdict, sign_off=ACCEPTED)
    return results


def series(truth_at, quarters=8, rows=60_000, **settings):
    monitors = (book(1 + step, rows, truth=truth_at(step)) for step in range(1, quarters + 1))
    return life(book(1, rows), monitors, **settings)[-1]


def _inflation():
    """Severity rises by 12% a year, and a factor of 1.06 for the whole book did not keep up."""

    def quarter(step):
        frame = book(1 + step, 4000, "gamma", lambda frame: 1.12 ** (step / 4))
        return frame.assign(predicted=frame.predicted * (1.06 if step >= 4 else 1))

    recorded = [{"period": "2024Q3", "factor": 1.06}]
    return life(quarter(0), map(quarter, range(1, 8)), family="gamma", recalibrations=recorded)[-1]


def _crowded():
    """As much on page one as a run can put there."""
    earlier = [
        Review(period="2025Q1", version="4.2", verdict="REFIT"),
        Review(period="2025Q2", version="4.2", verdict="RECALIBRATE", factor=1.1, changes=[{"factor": 1.1}]),
    ]
    names = {name: f"{name} as declared at the latest renewal of the policy" for name in FEATURES}

    def old_misfit(frame):
        return np.where(frame.region == "Wales", 1.6, 1.0)

    def truth(frame):
        return old_misfit(frame) * in_london(2.2)(frame) * frame.risk**-0.25

    reference, monitor = book(1, 150_000, "tweedie", old_misfit), book(2, 150_000, "tweedie", truth, youngest=35)
    monitor.loc[::9, "actual"] = np.nan
    return judge(
        reference.rename(columns=names),
        monitor.rename(columns=names),
        family="tweedie",
        features={names[name]: kind for name, kind in FEATURES.items()},
        missing_actual="unlabelled",
        title="Private car comprehensive own damage and third party burning cost, broker channel",
        development=[0.3, 0.6, 0.8, 0.9, 0.95, 1.0],
        large_losses={"cap": 12_000, "predictions": "uncapped"},
        indexation={"annual_rate": 0.01, "base_date": "2025-01-01"},
        seasonal_factors=[1.0, 1.0, 1.01, 1.0],
        trained_until="2020-12-31",
        recalibrations=[{"period": "2024Q1", "factor": 1.06}, {"period": "2024Q2", "factor": 1.07}],
        memory=after(*earlier),
    )


def _with_huge_claim():
    monitor = book(2, 1_500, "gamma")
    monitor.loc[0, "actual"] = 900_000
    return judge(book(1, 1_500, "gamma"), monitor, family="gamma")


def _with_maturity(**facts):
    def edit(windows):
        info = windows.monitor.info
        info = info.model_copy(update={"maturity": info.maturity.model_copy(update=facts)})
        return replace(windows, monitor=replace(windows.monitor, info=info))

    return drifted(edit=edit)


def with_monitor(**facts):
    """An edit of the windows, for what only a scheduled run's sources know."""

    def edit(windows):
        info = WindowInfo.model_validate(dict(windows.monitor.info) | facts)
        return replace(windows, monitor=replace(windows.monitor, info=info))

    return edit


def _own_reference():
    def edit(windows):
        info = windows.monitor.info.model_copy(update={"is_own_reference": True})
        return replace(windows, **dict.fromkeys(("reference", "monitor"), replace(windows.monitor, info=info)))

    return drifted(lambda frame: 1.12, edit=edit, memory=Timeline())


def _scattered(seed, drift):
    """Eight more factors, each of whose levels has moved by about `drift`."""
    frames, rng = [], np.random.default_rng(seed)
    moves = rng.normal(0, drift, (8, 4))
    for number, size in ((1, 0), (2, 1)):
        levels = rng.integers(0, 4, (100_000, 8))
        effect = np.exp(size * (moves - moves.mean(axis=1, keepdims=True))[np.arange(8), levels].sum(axis=1))
        extra = pd.DataFrame(np.array(list("ABCD"))[levels]).add_prefix("factor_")
        frames.append(book(number, 100_000, truth=lambda frame, effect=effect: effect).join(extra))
    return judge(*frames, features=dict.fromkeys(extra.columns, "categorical"), resamples=0)


def _with_challenger():
    frames = [book(seed, truth=in_london(1.25)) for seed in (1, 2)]
    frames = [frame.assign(new=frame.predicted * in_london(1.25)(frame)) for frame in frames]
    return judge(*frames, columns=_SETTINGS["columns"] | {"challenger": "new"})


def _new_segment():
    reference = book(1)
    return judge(reference[reference.region != "London"], book(2, truth=in_london(1.6)))


def _lost_feed():
    monitor = book(2)
    return judge(book(1), monitor.assign(area=monitor.area.where(monitor.index % 2 == 0)))


def _steady(factors):
    """A level without noise of its own: each quarter's predictions are scaled to give exactly this A/E."""
    reference = book(1, 100_000)
    balanced = reference.predicted * reference.actual.sum() / (reference.predicted * reference.exposure).sum()
    return life(reference, (reference.assign(predicted=balanced / factor) for factor in factors), features={})[-1]


@cache
def wide(features):
    """Each feature has more levels than a page can show."""
    frames, rng = [book(seed, 4_000) for seed in (1, 2)], np.random.default_rng(0)
    names = [f"factor_{number}" for number in range(features)]
    frames = [f.join(pd.DataFrame(rng.integers(0, 25, (len(f), features)), columns=names)) for f in frames]
    return judge(*frames, features=dict.fromkeys(names, "categorical"), resamples=0)


@cache
def renamed(text):
    """A REFIT in which the model, a feature, the faulty segment and every other name of the user's is `text`."""
    frames = (book(1, 20_000), book(2, 20_000, truth=in_london(2)))
    frames = [frame.replace({"region": {"London": text}}).rename(columns={"region": text}) for frame in frames]
    names = dict.fromkeys(("title", "owner", "version", "outcome"), text)
    return judge(*frames, features={text: "categorical"}, run={"model": text}, **names)


def after(first, *reviews):
    """The timeline that these reviews leave."""
    advice = advise(first)
    for review in reviews:
        advice = advice.then(review)
    return Timeline(last=advice.review, advice=advice, has_open_call=bool(advice.refit))


def left_open(verdict, factor=None, **more):
    changes = [{"factor": factor}] if factor else []
    return after(Review(period="2025Q1", version="4.2", verdict=verdict, factor=factor, changes=changes, **more))


def signed(result, sign_off):
    return result.model_copy(update={"advice": result.advice.signed(sign_off)})


def _young_in_town(frame):
    return np.where((frame.driver_age < 33) & (frame.area == "Urban"), 2.0, 1.0)


_CASES = {
    "gross": lambda: judge(*(book(seed, truth=lambda frame: frame.risk**-0.9) for seed in (1, 2)), features={}),
    "old_misfit": lambda: judge(*(book(seed, truth=in_london(1.8)) for seed in (1, 2)), mean_claim_cost=2400),
    "new_segment": _new_segment,
    "pocket": lambda: drifted(_young_in_town),
    "slope": lambda: drifted(lambda frame: np.exp((frame.driver_age - 45) / -90)),
    "spread": lambda: _scattered(3, 0.04),
    "refit_and_level": lambda: drifted(lambda frame: 1.1 * in_london(1.6)(frame), memory=Timeline()),
    "refit_again": lambda: drifted(in_london(1.6), memory=left_open("REFIT")),
    "ok_but_open": lambda: drifted(memory=left_open("REFIT")),
    "withdrawn": lambda: drifted(memory=left_open("RECALIBRATE", factor=1.07)),
    "level_again": lambda: drifted(lambda frame: 1.12, memory=left_open("RECALIBRATE", factor=1.08)),
    "first_period": _own_reference,
    "challenged": _with_challenger,
    "pooled_level": lambda: series(lambda step: lambda frame: 1.1, quarters=4, rows=8_000),
    "pooled_segment": lambda: series(lambda step: in_london(1.5), quarters=3, rows=20_000),
    "creeping": lambda: _steady([1.0, 1.01, 1.025, 1.04, 1.055, 1.065, 1.075, 1.085]),
    "season": lambda: _steady([1.08, 1.0, 0.92, 1.0, 1.08]),
    "lost_feed": _lost_feed,
    "defaulted": lambda: judge(book(1), book(2).assign(predicted=lambda f: f.predicted.where(f.index % 4 == 0, 0.1))),
    "hole": lambda: judge(book(1), book(2).assign(actual=lambda f: f.actual.where(f.region != "London", 0))),
    "repeats": lambda: judge(book(1), book(2).pipe(lambda f: f.loc[f.index.repeat(2)])),
    "scores": lambda: judge(book(1), book(2).assign(predicted=lambda f: f.predicted.to_numpy()[::-1])),
    "backwards": lambda: drifted(periods=("2025Q3", "2024Q3")),
    "short_history": lambda: _with_maturity(short_history=True, look_again=date(2026, 3, 31)),
    "uncertain": lambda: _with_maturity(basis="estimated", relative_se=0.2),
    "young_amounts": lambda: drifted(rows=6_000, family="gamma", development=None),
    "slower": lambda: _with_maturity(basis="estimated", speed_change="slower", relative_se=0.012),
    "ok": drifted,
    "small": lambda: drifted(rows=3_000),
    "level": lambda: drifted(lambda frame: 1.12, trained_until="2023-12-31"),
    "segment": lambda: drifted(in_london(1.6)),
    "flatter": lambda: drifted(lambda frame: frame.risk**-0.5),
    "steeper": lambda: drifted(lambda frame: frame.risk**0.5),
    "standing": lambda: judge(*(book(seed, truth=in_london(1.25)) for seed in (1, 2))),
    "younger": lambda: judge(book(1, youngest=30), book(2)),
    "thin": lambda: drifted(rows=500),
    "lockdown": lambda: drifted(rows=9_000, events=[{"from": "2025-07-01", "to": "2025-12-31", "reason": "Lockdown"}]),
    "floods": lambda: drifted(
        in_london(3),
        events=[{"from": "2025-08-01", "to": "2025-08-31", "where": {"region": "London"}, "reason": "Floods"}],
    ),
    "disaster": lambda: drifted(lambda frame: 2.6),
    "no_claims": lambda: drifted(lambda frame: 0.0),
    "unlabelled": lambda: judge(book(1), book(2).assign(actual=np.nan), missing_actual="unlabelled"),
    "immature": lambda: drifted(lambda frame: 0.2, development=[0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0]),
    "developed": lambda: drifted(lambda frame: 0.77, development=[0.3, 0.6, 0.8, 0.9, 0.95, 1.0]),
    "severity": lambda: drifted(
        lambda frame: 1.15, 6_000, "gamma", large_losses={"cap": 15_000, "predictions": "uncapped"}
    ),
    "huge_claim": _with_huge_claim,
    "burning_cost": lambda: drifted(in_london(1.9), family="tweedie", currency="EUR"),
    "lapse": lambda: drifted(lambda frame: 1.25, 30_000, "bernoulli", outcome="lapses"),
    "renewal": lambda: drifted(lambda frame: 0.8, 30_000, "bernoulli", base=7, outcome="renewals"),
    "bare": lambda: judge(book(1).assign(predicted=0.1), book(2).assign(predicted=0.1), features={}, periods=None),
    "decaying": lambda: series(lambda step: lambda frame: frame.risk ** (-0.07 * step), rows=30_000),
    "inflation": _inflation,
    "sudden": lambda: series(lambda step: lambda frame: 0.65 if step == 4 else 1, quarters=4, rows=30_000),
    "crowded": _crowded,
}
CASES = list(_CASES)


@cache
def case(name):
    return _CASES[name]()
