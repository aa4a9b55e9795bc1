"""The pack's tables, with their figures still numbers, for both the page and the workbook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_tasks.assessment.result import Result
from drift_tasks.decision.evidence import Role
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.reporting.wording import assumptions, history, names, terms
from drift_tasks.reporting.wording import formats as fmt


class Style(NamedTuple):
    show: Callable[[Any], str]
    excel: str


_LONGEST_TEXT = 120
TEXT = Style(str, "General")
COUNT = Style(fmt.count, "#,##0")
AMOUNT = Style(fmt.count, "#,##0.0")
RATIO = Style(fmt.fixed, "0.000")
SCORE = Style(lambda value: fmt.fixed(value, 2), "0.00")
DEVIANCE = Style(fmt.significant, "#,##0.000000")
SHARE = Style(fmt.percent, "0.0%")
P_VALUE = Style(fmt.p_value, "0.0000")
SETTING = Style(lambda value: f"{value:g}", "General")

_BOTH: tuple[Role, Role] = ("reference", "monitor")


@dataclass(frozen=True)
class Exhibit:
    title: str
    columns: dict[str, Style]
    rows: Sequence[Sequence[Any]]  # None where a figure does not apply

    @property
    def is_text(self) -> list[bool]:
        return [style is TEXT for style in self.columns.values()]

    def shown(self) -> list[list[str]]:
        def show(value: Any, column: int, style: Style) -> str:
            if value is None:
                return fmt.NOTHING
            if style is TEXT:
                return fmt.name(value, _LONGEST_TEXT, among=(row[column] for row in self.rows if row[column]))
            return style.show(value)

        styles = list(enumerate(self.columns.values()))
        return [[show(value, *style) for value, style in zip(row, styles, strict=True)] for row in self.rows]

    def without(self, *keys: str) -> "Exhibit":
        kept = {at: name for at, name in enumerate(self.columns) if name not in keys}
        columns = {name: self.columns[name] for name in kept.values()}
        return Exhibit(self.title, columns, [[row[at] for at in kept] for row in self.rows])


def psi(result: Result) -> Exhibit:
    columns = {"Feature": TEXT, "PSI": RATIO, "Shift": TEXT, "Test": TEXT, "Statistic": DEVIANCE, "p": P_VALUE}
    rows = [
        (
            names.of(result).title(name),
            d.psi,
            d.band,
            "KS" if d.test == "ks" else "χ²",
            d.statistic,
            d.p,
            d.missing_reference,
            d.missing_monitor,
        )
        for name, d in ((terms.PREDICTION, result.prediction), *result.features.items())
    ]
    columns |= {"Missing before": SHARE, "Missing now": SHARE}
    return Exhibit("PSI", columns, rows if terms.has_reference(result) else [])


def gini(result: Result) -> Exhibit:
    rows: list[tuple[Any, ...]] = []
    if test := result.gini:
        change, se = test.monitor - test.reference, test.closed_form_se if test.se is None else test.se
        rows.append(("Raw", test.reference, test.monitor, change, se, test.z, test.p))
        normalised = test.reference_normalised, test.monitor_normalised
        rows.append(("Normalised", *normalised, None, None, None, None))
        name = "Mix-adjusted" + (f", {terms.tested(result).noun}" if result.complement else "")
        if each := test.adjusted:
            rows.append((name, each.benchmark, test.monitor_ranking.gini, each.change, each.se, each.z, each.p))
    columns = {"Gini": TEXT, "Before": RATIO, "Now": RATIO, "Change": RATIO, "SE": RATIO, "z": SCORE, "p": P_VALUE}
    if not terms.has_reference(result):
        return Exhibit("Gini", columns, rows[:2]).without("Before", "Change", "SE", "z", "p")
    return Exhibit("Gini", columns, rows)


def murphy(result: Result) -> Exhibit:
    rows = [
        (terms.label(result, role), m.deviance, m.unc, m.dsc, m.mcb, m.gmcb, m.gmcb_p, m.lmcb, m.lmcb_floor, m.lmcb_p)
        for role, m in zip(_BOTH, (result.reference_murphy, result.murphy), strict=True)
        if m and role in terms.roles(result)
    ]
    columns = {"Window": TEXT} | dict.fromkeys(("Deviance", "UNC", "DSC", "MCB", "GMCB"), DEVIANCE)
    return Exhibit(
        "Murphy", columns | {"GMCB p": P_VALUE, "LMCB": DEVIANCE, "Floor": DEVIANCE, "LMCB p": P_VALUE}, rows
    )


def level(result: Result) -> Exhibit:
    rows = [
        (terms.label(result, role), ae.actual, ae.expected, f.reported_share, f.raw_ae, ae.ratio, ae.low, ae.high)
        for role, f in result.facts.items()
        if (ae := f.ae) and role in terms.roles(result)
    ]
    known = "Reported" if assumptions.only_reports_developed(result) else "Developed"
    ae_name = f"A/E of {terms.given(result).noun}" if result.complement else "A/E"
    columns = {"Window": TEXT, "Actual": COUNT, "Expected": AMOUNT, known: SHARE, f"Raw {ae_name}": RATIO}
    return Exhibit("Level", columns | {f"Adjusted {ae_name}": RATIO, "95% from": RATIO, "95% to": RATIO}, rows)


def large_losses(result: Result) -> Exhibit:
    rows = [
        (
            terms.label(result, role),
            *_figures(facts.excess, "rows", "amount", "share"),
            *_figures(facts.concentration, "share", "ae_without"),
        )
        for role, facts in result.facts.items()
        if (facts.excess or facts.concentration) and role in terms.roles(result)
    ]
    above_cap = terms.given(result).heading("Above the cap")
    columns = {"Window": TEXT, "Rows over the cap": COUNT, above_cap: COUNT, "Share of total": SHARE}
    return Exhibit("Large losses", columns | {"Share in the largest few": SHARE, "A/E without them": RATIO}, rows)


def periods(result: Result) -> Exhibit:
    rows = [
        (
            past.period,
            history.unjudged(past, result) or history.decided(past),
            past.figures and past.figures.actual / past.figures.expected,
            *_figures(past.figures, "gini", "gmcb", "lmcb", "psi"),
        )
        for past in result.trend.periods
    ]
    columns = {"Period": TEXT, "Verdict": TEXT, terms.tested_ae(result): RATIO, terms.tested_gini(result): RATIO}
    return Exhibit("History", columns | {"GMCB": DEVIANCE, "LMCB": DEVIANCE, "Highest PSI": RATIO}, rows)


def trend_tests(result: Result) -> Exhibit:
    rows = [
        (
            fmt.capital(c.finding.kind.replace("_", " ")),
            c.scope,
            c.finding.size,
            c.z,
            c.finding.p,
            c.alpha,
            "yes" if c.finding.escalates else "no",
        )
        for c in result.trend.creeps
    ]
    columns = {"Finding": TEXT, "Scope": TEXT, "Size": RATIO, "z": SCORE, "p": P_VALUE}
    return Exhibit("Trend tests", columns | {"Clear if p is under": DEVIANCE, "Alarm": TEXT}, rows)


def reconciliation(result: Result) -> Exhibit:
    rows = [
        (terms.label(result, role), table.table, prefix + line.label, line.rows, line.exposure, line.actual)
        for role in terms.roles(result)
        for table in result.windows[role].reconciliation
        for prefix, lines in (
            ("", [table.received]),
            ("Left out: ", table.left_out),
            ("", [table.used]),
            ("Of which: ", table.noted),
        )
        for line in lines
    ]
    columns = {"Window": TEXT, "Table": TEXT, "Line": TEXT, "Rows": COUNT}
    outcome = terms.given(result)
    return Exhibit("Reconciliation", columns | {outcome.exposure: AMOUNT, outcome.heading("Actual"): COUNT}, rows)


def thresholds(result: Result) -> Exhibit:
    rows = [
        (field.description, key, getattr(result.thresholds, key), field.default)
        for key, field in Thresholds.model_fields.items()
    ]
    return Exhibit("Thresholds", {"Meaning": TEXT, "Setting": TEXT, "Value": SETTING, "Default": SETTING}, rows)


def _figures(holder: object, *keys: str) -> list[float | None]:
    return [getattr(holder, name) if holder else None for name in keys]
