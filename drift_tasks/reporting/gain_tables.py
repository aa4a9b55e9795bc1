"""The tables of what each action would buy, and of a young window's outlook."""

from collections.abc import Sequence
from typing import Any

from drift_tasks.assessment.gains import Relativity
from drift_tasks.assessment.impact import UNMOVED, MoveBand
from drift_tasks.assessment.result import Result
from drift_tasks.reporting.tables import COUNT, RATIO, SHARE, TEXT, Exhibit
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import impact, names


def sheets(result: Result) -> list[Exhibit]:
    return [
        customer_impact(result),
        _actions(result),
        relativities(result.gain.relativities if result.gain else [], result),
        _outlook(result),
    ]


def changes(result: Result) -> Exhibit:
    rows = [
        (names.of(result).part(each.where), each.factor, each.low, each.high, each.trend) for each in result.changes
    ]
    factor = "Factor on the odds" if result.model.traits.is_binary else "Factor"
    table = Exhibit(
        "Changes", {"Where": TEXT, factor: RATIO, "95% from": RATIO, "95% to": RATIO, "Yearly trend": SHARE}, rows
    )
    if not any(each.low for each in result.changes):
        table = table.without("95% from", "95% to")
    return table if any(each.trend for each in result.changes) else table.without("Yearly trend")


def customer_impact(result: Result) -> Exhibit:
    found = result.impact
    if not found:
        return Exhibit("Customer impact", {}, [])
    rows = [
        (name, _move(band), band.policies, band.share, band.premium)
        for name, moves in (("The changes", found.changes), ("All indicated relativities", found.indicated))
        for band in (moves.bands if moves else [])
    ]
    basis = impact.basis(found, result)
    money = fmt.capital(basis) + (" a year" if found.per_year else "")
    columns = {
        "Under": TEXT,
        "Move": TEXT,
        fmt.capital(impact.counted(result)): COUNT,
        f"Share of {basis}": SHARE,
        money: COUNT,
    }
    table = Exhibit("Customer impact", columns, rows)
    return table.without(money) if found.basis == "expected" else table


def _move(band: MoveBand) -> str:
    return "No change" if (band.above, band.up_to) == (-UNMOVED, UNMOVED) else fmt.move_band(band.above, band.up_to)


def relativities(listed: Sequence[Relativity], result: Result) -> Exhibit:
    columns = {"Feature": TEXT, "Segment": TEXT, "Share of expected": SHARE}
    title = names.of(result).title
    rows = [(title(each.feature), each.label, each.share, each.indicated, each.low, each.high) for each in listed]
    return Exhibit("Relativities", columns | {"Indicated factor": RATIO, "95% from": RATIO, "95% to": RATIO}, rows)


def _actions(result: Result) -> Exhibit:
    gain = result.gain
    rows: list[tuple[Any, ...]] = []
    if gain:
        actions = {"Removed by a recalibration": gain.recalibrate, "Removed by a refit, beyond that": gain.refit}
        rows = [(name, each.size, each.low, each.high, each.money) for name, each in actions.items() if each]
    if gain and gain.refit and gain.refit.in_reference is not None:
        rows.append(("Of which the reference had", gain.refit.in_reference, None, None, None))
    if gain and gain.loss_ratio:
        rows.append(("Loss ratio that the model expects", gain.loss_ratio.expected, None, None, None))
        rows.append(("Loss ratio at ultimate", gain.loss_ratio.actual, None, None, None))
    if gain and gain.loss_ratio and (change := gain.loss_ratio.indicated_change):
        rows.append(("Loss ratio of new business", gain.loss_ratio.projected, None, None, None))
        rows.append(("Target loss ratio", gain.loss_ratio.target, None, None, None))
        rows.append(("Indicated rate change", change.value, change.low, change.high, None))
    money = "Money a year" if gain and gain.money and gain.money.per_year else "Money in the window"
    return Exhibit("Gain", {"Figure": TEXT, "Size": SHARE, "95% from": SHARE, "95% to": SHARE, money: COUNT}, rows)


def _outlook(result: Result) -> Exhibit:
    growing = result.outlook.growing if result.outlook else []
    rows = [(each.feature, each.label, each.indicated, each.reference, each.monitor) for each in growing]
    columns = {"Feature": TEXT, "Segment": TEXT, "Indicated factor": RATIO, "Share before": SHARE, "Share now": SHARE}
    return Exhibit("Growing and underpriced", columns, rows)
