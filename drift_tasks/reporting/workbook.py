"""Writes every table of a run's report, in full, to an Excel workbook. Figures are stored as numbers, not text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO
from math import exp

from xlsxwriter import Workbook

from drift_tasks.assessment.result import Result
from drift_tasks.decision.fitted_level import LevelPoint
from drift_tasks.reporting import tables, tariff_tables, triangles
from drift_tasks.reporting.tables import AMOUNT, COUNT, INTERVAL, P_VALUE, RATIO, SCORE, SETTING, SHARE, TEXT, Exhibit
from drift_tasks.reporting.wording import asks, assumptions, findings, gain, level, minutes, page_one, terms
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.tails import Z_95

_CELL_COLUMNS = {
    "exposure": ("Exposure", AMOUNT),
    "exposure_share": ("Share of exposure", SHARE),
    "actual": ("Actual", AMOUNT),
    "expected": ("Expected", AMOUNT),
    "ae": ("A/E", RATIO),
    "low": ("A/E 95% from", RATIO),
    "high": ("A/E 95% to", RATIO),
    "rebalanced": ("Rebalanced A/E", RATIO),
    "rebalanced_low": ("Rebalanced 95% from", RATIO),
    "rebalanced_high": ("Rebalanced 95% to", RATIO),
    "z": ("z", SCORE),
    "p": ("p", P_VALUE),
    "reference_ae": ("A/E before", RATIO),
    "reference_rebalanced": ("Rebalanced before", RATIO),
    "change": ("Move beyond the book’s", SHARE),
    "change_p": ("p of the move", P_VALUE),
    "excess": ("Excess after rebalancing", AMOUNT),
}
_OF_THE_REFERENCE = (
    *(name for key, (name, _) in _CELL_COLUMNS.items() if key.startswith(("reference", "change"))),
    "Share of actual before",
)
_WIDEST = 100
_UNDATED = datetime(2000, 1, 1)  # in place of the clock, so that one result always gives the same bytes


def render_workbook(result: Result, provenance: Mapping[str, str] | None = None) -> bytes:
    # Except in the summary, features go by column name, not title, as users need it to record changes and join tables.
    untitled = result.model_copy(update={"model": result.model.model_copy(update={"feature_titles": {}})})
    sheets = [_summary(result, provenance or {}), *_sheets(untitled)]
    if not terms.has_reference(result):
        sheets = [sheet.without(*_OF_THE_REFERENCE) for sheet in sheets]
    return write_workbook(terms.title(result), sheets)


def write_workbook(title: str, sheets: Sequence[Exhibit]) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"title": title, "created": _UNDATED})
        for table in sheets:
            if table.rows:
                _write(book, table)
    return content.getvalue()


def _sheets(result: Result) -> list[Exhibit]:
    segments = [((name, cell.label), cell) for name, cells in result.segments.items() for cell in cells]
    bands = [((cell.label,), cell) for cell in (result.autocalibration.bands if result.autocalibration else [])]
    return [
        tables.level(result),
        _key_figures(result),
        *([tables.changes(result)] if result.advice.stands else []),
        _level_by_period(result),
        _findings(result),
        tables.customer_impact(result),
        tables.relativities(result.gain.relativities if result.gain else [], result),
        tables.outlook(result),
        tariff_tables.sheet(result.proposed_tariff),
        tables.effects(result),
        *(tables.contest_sheets(result.challenger) if result.challenger else []),
        tables.psi(result),
        tables.distributions({name: drift.shares for name, drift in tables.drifts(result).items()}),
        tables.gini(result),
        _lorenz(result),
        tables.murphy(result),
        _cells("Bands", ("Prediction",), bands),
        _cells("Segments", ("Feature", "Segment"), segments),
        tables.large_losses(result),
        _patterns(result),
        triangles.every_cell(result),
        tables.periods(result),
        tables.reconciliation(result),
        tables.thresholds(result),
    ]


def _summary(result: Result, provenance: Mapping[str, str]) -> Exhibit:
    box, told = asks.banner(result), page_one.sections(result)
    rows = [
        *([("Data", terms.SYNTHETIC)] if result.run.synthetic else []),
        *(page_one.identity(result) | {"Model": result.run.model}).items(),
        *({"Verdict": terms.VERDICT_NAMES[box.verdict], "Finding": box.headline} | box.lines).items(),
        *([("Sign-off", box.warning)] if box.warning else []),
        *((label or heading, text) for heading, lines in told.items() for label, text in lines),
        *(("Evidence", line) for line in minutes.evidence(result)),
        *([("Outcome tested", terms.complement_note(result))] if result.complement else []),
        *((node.question, node.answer) for node in minutes.path(result) if node.answer),
        ("Textbook tree", minutes.textbook(result)),
        *(("Standing weakness", findings.weakness(found, result)) for found in result.standing),
        *assumptions.context(result).items(),
        *provenance.items(),
    ]
    return Exhibit("Summary", {"Item": TEXT, "This run": TEXT}, rows)


def _findings(result: Result) -> Exhibit:
    """The findings, each measured over its own pooled periods. The Bands and Segments sheets use one period."""
    rows = [
        (f.kind.step, f.kind, findings.subject(f, result), f.since, f.periods, f.size, f.low, f.high, f.excess, f.p)
        for question in result.questions
        for f in question.findings
    ]
    columns = dict.fromkeys(("Step", "Kind", "Where", "From"), TEXT)
    columns |= {"Periods": COUNT, "Size": RATIO, **INTERVAL, "Excess": AMOUNT, "p": P_VALUE}
    return Exhibit("Findings", columns, rows)


def _level_by_period(result: Result) -> Exhibit:
    """A/E, prices and level by period, as multiples of the model before recalibration. The last rows are projected."""

    def fitted(point: LevelPoint) -> list[float]:
        return [exp(point.mean + z * point.variance**0.5) for z in (0, -Z_95, Z_95)]

    pooled = level.of(result)
    rows = [
        (point.span, point.ae and point.ae.value, point.season, point.price, *fitted(point))
        for point in (pooled.path if pooled else [])
    ]
    figures = dict.fromkeys(("A/E without recorded changes", "Season", "Prices in force", "Level"), RATIO)
    return Exhibit("Level by period", {"Period": TEXT, **figures, **INTERVAL}, rows)


def _key_figures(result: Result) -> Exhibit:
    """The figures that the report gives only in its sentences. Each is a value, with its interval if it has one."""
    figures: dict[str, Sequence[float | None]] = {}
    if pooled := level.of(result):
        figures[f"Pooled {terms.tested_ae(result)}"] = pooled.ratio, pooled.low, pooled.high
        figures[f"{terms.tested_ae(result)} on the prices charged"] = [pooled.charged_ratio]
    for name, saving in gain.savings(result).items():
        figures[f"{name}: typical {terms.error(result)} removed"] = saving.size, saving.low, saving.high
        figures[f"{name}: money {gain.period(result)}"] = [saving.money]
    if ratio := result.gain and result.gain.loss_ratio:
        ratios = {"expected": ratio.expected, "at ultimate": ratio.actual, "of new business": ratio.projected}
        figures |= {f"Loss ratio {name}": [value] for name, value in ratios.items()}
        if indicated := ratio.indicated_change:
            figures["Indicated rate change"] = indicated.value, indicated.low, indicated.high
    if change := result.rate_change:
        parts = {"in all": change.total, "mix": change.mix, "level": change.level, "the rest": change.rest}
        figures |= {f"Change in the rate: {name}": [part] for name, part in parts.items()}
    if power := result.power:
        sizes = {"rise in level": power.level_rise, "fall in level": power.level_fall, "fall in Gini": power.gini_drop}
        figures |= {f"Caught four times in five: {name}": [size] for name, size in sizes.items()}
    rows = [(name, *values, None, None)[:4] for name, values in figures.items() if values[0] is not None]
    return Exhibit("Key figures", {"Figure": TEXT, "Value": RATIO, **INTERVAL}, rows)


def _cells(title: str, headings: Sequence[str], cells: Sequence[tuple[Sequence[str], Cell]]) -> Exhibit:
    rows = [(*names, *(getattr(cell, key) for key in _CELL_COLUMNS)) for names, cell in cells]
    return Exhibit(title, dict.fromkeys(headings, TEXT) | dict(_CELL_COLUMNS.values()), rows)


def _lorenz(result: Result) -> Exhibit:
    curves = list(zip(result.gini.reference_lorenz, result.gini.monitor_lorenz, strict=True)) if result.gini else []
    rows = [(at / (len(curves) - 1), *shares) for at, shares in enumerate(curves)]
    return Exhibit("Lorenz", dict.fromkeys(("Share of exposure", "Share of actual before", "Now"), SHARE), rows)


def _patterns(result: Result) -> Exhibit:
    patterns = result.windows["monitor"].maturity.patterns
    rows = [(name, point.age_months, point.share, point.se) for name, points in patterns.items() for point in points]
    return Exhibit("Development", {"Pattern": TEXT, "Age in months": SETTING, "Share": SHARE, "SE": SHARE}, rows)


def _write(book: Workbook, table: Exhibit) -> None:
    sheet = book.add_worksheet(table.title)
    heading = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "top", "bg_color": "#E8EDF3"}
    for column, (name, style) in enumerate(table.columns.items()):
        values, is_text = [row[column] for row in table.rows], style is TEXT
        width = min(max(len(text or "") for text in (name, *values)) + 2, _WIDEST) if is_text else 15
        cell = book.add_format({"num_format": style.excel, "text_wrap": is_text, "valign": "top"})
        sheet.set_column(column, column, width)
        sheet.write_string(0, column, name, book.add_format(heading | {"align": "left" if is_text else "right"}))
        for row, value in enumerate(values, 1):
            if value is not None:
                # Never the plain `write`, which takes text that starts with = for a formula.
                (sheet.write_string if is_text else sheet.write_number)(row, column, value, cell)
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    if table.title in ("PSI", "Distributions", "Segments"):
        sheet.autofilter(0, 0, len(table.rows), len(table.columns) - 1)
