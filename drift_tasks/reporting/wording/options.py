"""What each action would buy, as page one's small table."""

from dataclasses import dataclass, replace

from drift_tasks.assessment.gains import ActionGain, RefitGain
from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Kind
from drift_tasks.decision.memory import Verdict
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import gain, reasons, remedy, terms

_BEYOND_A_PLAIN_REFIT = (Kind.POCKET, Kind.INTERACTION)


@dataclass(frozen=True)
class Option:
    verdict: Verdict  # that would call for it
    name: str
    size: str
    interval: str
    money: str | None
    remark: str


def table(result: Result, *, with_advice: bool = True) -> list[Option]:
    """The remarks are the pipeline's advice, which is withheld where a person has decided otherwise."""
    level, refit = (result.gain.recalibrate, result.gain.refit) if result.gain else (None, None)
    rows = [_option("RECALIBRATE", "Recalibrate", level, _of_the_level(level, result), result)] if level else []
    if refit:
        rows.append(_option("REFIT", "Refit, beyond that", refit, _of_a_refit(refit, result), result))
    return rows if with_advice else [replace(row, remark="") for row in rows]


def as_lines(result: Result, *, with_advice: bool = True) -> dict[str, str]:
    """The table, for a mail."""
    return {
        each.name: fmt.sentences(
            f"Removes a typical mispricing of {each.size} ({each.interval})"
            + (f", worth about {each.money}." if each.money else "."),
            each.remark,
        )
        for each in table(result, with_advice=with_advice)
    }


def note(result: Result) -> str:
    of = f" The recalibration’s is of the predicted {terms.given(result).noun}." if result.complement else ""
    return fmt.sentences(
        f"A typical mispricing is how far off one policy’s prediction typically is; ranges are 95% intervals.{of}",
        gain.refit(result) if result.gain and not result.gain.refit else None,
        gain.money(result),
    )


def _option(verdict: Verdict, name: str, saving: ActionGain, remark: str, result: Result) -> Option:
    money = gain.worth(saving, result) if saving.money else None
    interval = f"{fmt.percent(saving.low)} to {fmt.percent(saving.high)}"
    return Option(verdict, name, fmt.percent(saving.size), interval, money, remark)


def _of_the_level(saving: ActionGain, result: Result) -> str:
    if reasons.level_is_off(result):
        return "One factor for the whole book." if result.verdict != "REFIT" else "Mends the overall level alone."
    if remedy.is_pending(result):
        return "Beyond the factor that is on its way."
    if not saving.low:
        return "Within what chance explains."
    return "Not enough to call for one."


def _of_a_refit(saving: RefitGain, result: Result) -> str:
    limit, lead = result.thresholds.refit_gain, reasons.lead(result)
    if result.verdict != "REFIT":
        if saving.low >= limit:
            return "The committee has accepted this misfit, and is asked again only if it grows."
        if not saving.low:
            return "No clear gain."
        return f"Called for once the low end reaches {fmt.setting(limit)}."
    if lead and lead.kind in _BEYOND_A_PLAIN_REFIT:
        return "This estimate has no interactions, so it understates what mending this one would gain."
    if lead and result.gain and lead.feature in result.gain.not_priced:
        return "It leaves out the feature at fault, which may not be priced on."
    if lead and lead.feature and result.pooled and lead.feature not in result.pooled.crossed:
        return "This estimate covers only some features, and not the one at fault."
    if not saving.low:
        return "From the monitored factors alone. The fault needs more than a plain refit of those."
    return "From the monitored factors alone. A full refit may gain more."
