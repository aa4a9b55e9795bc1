"""The tables of a run's report. Figures stay unformatted, so that the HTML page and the workbook can share them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_tasks.assessment.challenge import Challenge
from drift_tasks.assessment.gains import Relativity
from drift_tasks.assessment.impact import UNMOVED, MoveBand
from drift_tasks.assessment.result import Result
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.reporting.wording import assumptions, challenger, gain, history, model_history, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.sources.window import WindowInfo
from drift_tasks.stats.contest import Contest, Patch, Segment
from drift_tasks.stats.psi import BinShare, FeatureDrift

_SEGMENTS_SHOWN = 6  # the most segments that are listed as won by each of champion and challenger


class Style(NamedTuple):
    show: Callable[[Any], str]
    excel: str


_LONGEST_TEXT = 120
TEXT = Style(str, "General")
COUNT = Style(fmt.count, "#,##0")
AMOUNT = Style(fmt.count, "#,##0.0")
RATIO = Style(fmt.fixed, "#,##0.000")
SCORE = Style(lambda value: fmt.fixed(value, 2), "0.00")
DEVIANCE = Style(fmt.significant, "#,##0.000000")
SHARE = Style(fmt.percent, "0.0%")
P_VALUE = Style(fmt.p_value, "0.0000")
SETTING = Style(lambda value: f"{value:g}", "General")

INTERVAL = {"95% from": RATIO, "95% to": RATIO}
_TESTS = {"ks": "KS", "chi_squared": "χ²"}
_PATCH = {"Share": SHARE, "Actual": AMOUNT, "Champion’s A/E": RATIO, "Challenger’s A/E": RATIO, "z": SCORE}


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

    def without_blanks(self) -> "Exhibit":
        blank = (name for at, name in enumerate(self.columns) if all(row[at] is None for row in self.rows))
        return self.without(*blank)


def drifts(result: Result) -> dict[str, FeatureDrift]:
    """Each input's shift by its title, the prediction first. Empty where there is no reference to shift from."""
    titled = {terms.names(result).title(name): drift for name, drift in result.features.items()}
    return {"(the prediction)": result.prediction} | titled if terms.has_reference(result) else {}


def psi(result: Result) -> Exhibit:
    rows = [
        (name, d.psi, d.band, _TESTS[d.test], d.statistic, d.p, d.missing_reference, d.missing_monitor)
        for name, d in drifts(result).items()
    ]
    columns = {"Feature": TEXT, "PSI": RATIO, "Shift": TEXT, "Test": TEXT, "Statistic": DEVIANCE, "p": P_VALUE}
    return Exhibit("PSI", columns | {"Missing before": SHARE, "Missing now": SHARE}, rows)


def distributions(shares: Mapping[str, Sequence[BinShare]]) -> Exhibit:
    rows = [(name, each.label, each.reference, each.monitor, each.psi) for name in shares for each in shares[name]]
    return Exhibit("Distributions", {"Feature": TEXT, "Bin": TEXT, "Before": SHARE, "Now": SHARE, "PSI": RATIO}, rows)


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
    splits = {"reference": result.reference_murphy, "monitor": result.murphy}
    rows = [
        (terms.label(result, role), m.deviance, m.unc, m.dsc, m.mcb, m.gmcb, m.gmcb_p, m.lmcb, m.lmcb_floor, m.lmcb_p)
        for role in terms.roles(result)
        if (m := splits[role])
    ]
    columns = {"Window": TEXT} | dict.fromkeys(("Deviance", "UNC", "DSC", "MCB", "GMCB"), DEVIANCE)
    columns |= {"GMCB p": P_VALUE, "LMCB": DEVIANCE, "Floor": DEVIANCE, "LMCB p": P_VALUE}
    return Exhibit("Murphy", columns, rows)


def level(result: Result) -> Exhibit:
    rows = [
        (terms.label(result, role), ae.actual, ae.expected, f.reported_share, f.raw_ae, ae.ratio, ae.low, ae.high)
        for role, f in result.facts.items()
        if (ae := f.ae) and role in terms.roles(result)
    ]
    known = "Reported" if assumptions.only_reports_developed(result) else "Developed"
    ae_name = f"A/E of {terms.given(result).noun}" if result.complement else "A/E"
    columns = {"Window": TEXT, "Actual": COUNT, "Expected": AMOUNT, known: SHARE, f"Raw {ae_name}": RATIO}
    return Exhibit("Level", columns | {f"Adjusted {ae_name}": RATIO, **INTERVAL}, rows)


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


def reconciliation(result: Result) -> Exhibit:
    windows = [(terms.label(result, role), result.windows[role]) for role in terms.roles(result)]
    return _reconciliation(windows, terms.given(result).exposure, terms.given(result).heading("Actual"))


def challenge_reconciliation(answer: Challenge) -> Exhibit:
    return _reconciliation([("", answer.window)], answer.traits.exposure, "Actual").without("Window", "Table")


def _reconciliation(windows: Sequence[tuple[str, WindowInfo]], exposure: str, actual: str) -> Exhibit:
    rows = [
        (name, table.table, prefix + line.label, line.rows, line.exposure, line.actual)
        for name, window in windows
        for table in window.reconciliation
        for prefix, lines in (
            ("", [table.received]),
            ("Left out: ", table.left_out),
            ("", [table.used]),
            ("Of which: ", table.noted),
        )
        for line in lines
    ]
    columns = {"Window": TEXT, "Table": TEXT, "Line": TEXT, "Rows": COUNT, exposure: AMOUNT, actual: COUNT}
    return Exhibit("Reconciliation", columns, rows)


def thresholds(result: Result) -> Exhibit:
    rows = [
        (field.description, key, getattr(result.thresholds, key), field.default)
        for key, field in Thresholds.model_fields.items()
    ]
    return Exhibit("Thresholds", {"Meaning": TEXT, "Setting": TEXT, "Value": SETTING, "Default": SETTING}, rows)


def _figures(holder: object, *keys: str) -> list[float | None]:
    return [getattr(holder, name) if holder else None for name in keys]


def changes(result: Result) -> Exhibit:
    part, factor = terms.names(result).part, "Factor on the odds" if result.model.traits.is_binary else "Factor"
    rows = [(part(each.where), each.factor, each.low, each.high, each.trend or None) for each in result.changes]
    return Exhibit("Changes", {"Where": TEXT, factor: RATIO, **INTERVAL, "Yearly trend": SHARE}, rows).without_blanks()


def customer_impact(result: Result) -> Exhibit:
    found = result.impact
    if not found:
        return Exhibit("Customer impact", {}, [])
    rows = [
        (name, _move(band), band.policies, band.share, band.premium)
        for name, moves in (("The changes", found.changes), ("All indicated relativities", found.indicated))
        for band in (moves.bands if moves else [])
    ]
    basis = gain.basis(found, result)
    money = fmt.capital(basis) + (" a year" if found.per_year else "")
    columns = {"Under": TEXT, "Move": TEXT, fmt.capital(gain.counted(result)): COUNT, f"Share of {basis}": SHARE}
    return Exhibit("Customer impact", columns | {money: COUNT}, rows).without_blanks()


def _move(band: MoveBand) -> str:
    return "No change" if (band.above, band.up_to) == (-UNMOVED, UNMOVED) else fmt.move_band(band.above, band.up_to)


def relativities(listed: Sequence[Relativity], result: Result) -> Exhibit:
    columns = {"Feature": TEXT, "Segment": TEXT, "Share of expected": SHARE}
    title = terms.names(result).title
    rows = [(title(each.feature), each.label, each.share, each.indicated, each.low, each.high) for each in listed]
    return Exhibit("Relativities", columns | {"Indicated factor": RATIO, **INTERVAL}, rows)


def outlook(result: Result) -> Exhibit:
    growing = result.outlook.growing if result.outlook else []
    rows = [(each.feature, each.label, each.indicated, each.reference, each.monitor) for each in growing]
    columns = {"Feature": TEXT, "Segment": TEXT, "Indicated factor": RATIO, "Share before": SHARE, "Share now": SHARE}
    return Exhibit("Growing and underpriced", columns, rows)


def effects(result: Result) -> Exhibit:
    part, outcomes = terms.names(result).part, model_history.OUTCOMES
    rows = [
        (part(e.where), str(e.start), e.factor, e.before, e.forecast, e.since, e.low, e.high, outcomes[e.outcome])
        for e in result.effects
    ]
    figures = dict.fromkeys(("Factor", "A/E before", "Forecast", "A/E since"), RATIO) | INTERVAL
    return Exhibit("Recorded changes", {"Where": TEXT, "From": TEXT, **figures, "The change": TEXT}, rows)


def contest_sheets(contest: Contest) -> list[Exhibit]:
    return [
        contest_sides(contest),
        _paired_tests(contest),
        _double_lift(contest),
        price_moves(contest),
        _segments(contest.segments, {}),
    ]


def contest_sides(contest: Contest) -> Exhibit:
    rows = [
        (role, side.column, side.ae, side.gini, side.deviance, side.rebalanced_deviance)
        for role, side in (("Champion", contest.champion), ("Challenger", contest.challenger))
    ]
    columns = {"Model": TEXT, "Column": TEXT, "A/E": RATIO, "Gini": RATIO, "Deviance": DEVIANCE}
    return Exhibit("Two models", columns | {"Deviance, rebalanced": DEVIANCE}, rows)


def price_moves(contest: Contest) -> Exhibit:
    rows = [(fmt.move_band(band.above, band.up_to), band.share) for band in contest.moves]
    return Exhibit("Price moves", {"Move": TEXT, "Share": SHARE}, rows)


def clear_wins(contest: Contest, titles: dict[str, str]) -> Exhibit:
    won, lost = challenger.wins(contest, "challenger"), challenger.wins(contest, "champion")
    return _segments(won[:_SEGMENTS_SHOWN] + lost[:_SEGMENTS_SHOWN], titles)


def _paired_tests(contest: Contest) -> Exhibit:
    tests = {"Typical error removed": contest.deviance, "Gini gained": contest.gini}
    rows = [(name, each.size, each.low, each.high, each.z, each.p) for name, each in tests.items()]
    columns = {"By the challenger": TEXT, "Size": RATIO, **INTERVAL, "z": SCORE, "p": P_VALUE}
    return Exhibit("Paired tests", columns, rows)


def _double_lift(contest: Contest) -> Exhibit:
    rows = [(str(at), band.challenger / band.champion, *_patch(band)) for at, band in enumerate(contest.double_lift, 1)]
    return Exhibit("Double lift", {"Band": TEXT, "Challenger over champion": RATIO} | _PATCH, rows)


def _segments(segments: Sequence[Segment], titles: dict[str, str]) -> Exhibit:
    rows = [(each.winner, titles.get(each.feature, each.feature), each.label, *_patch(each)) for each in segments]
    return Exhibit("Where each wins", {"Better": TEXT, "Feature": TEXT, "Segment": TEXT} | _PATCH, rows)


def _patch(patch: Patch) -> tuple[float, ...]:
    return patch.exposure_share, patch.actual, patch.actual / patch.champion, patch.actual / patch.challenger, patch.z
