"""Checks a ready extract: one scored row for each policy and period."""

from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.adjustment import adjustment, needs_months, with_amounts
from drift_tasks.development.days import DayRanges, period_bounds, to_date
from drift_tasks.errors import InputError, Setting
from drift_tasks.periods import Span
from drift_tasks.sources import checks
from drift_tasks.sources.extras import columns_of, extra_needs, read_scores, table_window
from drift_tasks.sources.loads.scored_rows import checked_days
from drift_tasks.sources.reserving.given import given_patterns
from drift_tasks.sources.rows import StackedTable, number_policies, part_of
from drift_tasks.sources.table import Need, NoRows, Rows, Table, feature_needs
from drift_tasks.sources.tallies import Ledger, tally
from drift_tasks.sources.tariff.scoring import prediction_needs
from drift_tasks.sources.values import NO_KEY
from drift_tasks.sources.window import Outcomes, Tally, Window, WindowInfo
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.totals import folds_of_policies


def scored_needs(spec: ModelSpec) -> list[Need]:
    columns = columns_of(spec)
    needs = [Need(columns.actual, "numeric"), *prediction_needs(columns.predicted, spec.tariff)]
    needs += [Need(name, "numeric") for name in (columns.exposure, columns.claim_count) if name]
    needs += feature_needs(spec, columns.policy_id)
    needs += extra_needs(spec)
    if columns.policy_id:
        needs.append(Need(columns.policy_id, "key"))
    if columns.date:
        needs.append(Need(columns.date, "day"))
    if isinstance(spec.development, Development):
        if spec.development.is_estimated or spec.development.claim_type:
            raise InputError(
                "Estimating development, and claim_type, need policy and claim tables. For scored rows, "
                "declare development as mature, or give a pattern, a triangle or the reported shares."
            )
        if spec.development.by:
            needs.append(Need(spec.development.by, "categorical"))
    return needs


def check_has_rows(table: Table) -> None:
    if not table.rows:
        raise NoRows(f"There are no rows in {table.name}. Check the period, and that its data are loaded.")


def scored_window(
    table: Table, spec: ModelSpec, *, role: str, label: str, period: Span | None, as_at: date | None
) -> Window:
    """Reads and checks one window of scored rows. Its `role` is reference, monitor or earlier."""
    check_has_rows(table)
    rows, was_missing = _read_rows(table, spec)
    ledger = Ledger("Scored rows", "Received", rows.exposure, rows.actual, rows.policy)
    rows, kept = _without_idle_rows(rows, was_missing, ledger, spec, table.name)
    outcomes, scoring_notes = _checked_outcomes(rows, spec, table, kept)
    days, part = _dates(table, spec, kept, period)

    development = spec.development_by_age
    spans = _spans(period, days, part) if needs_months(spec) else None
    patterns = given_patterns(development, as_at, spec) if development else None
    segments = table.read(development.by, "categorical", kept) if development and development.by else None
    factors, maturity = adjustment(outcomes.predicted, outcomes.exposure, spec, role, spans, patterns, segments)
    end = period.end if period else None if days is None else to_date(days.max() + 1)
    lost = next((line for line in ledger.left_out if line.actual), None)
    info = WindowInfo(
        label=label,
        period=period,
        reconciliation=[ledger.close(tally("Used", len(rows.actual), rows.exposure, rows.actual, rows.policy))],
        maturity=with_amounts(maturity, spec, end, as_at),
        notes=[*table.notes, *([_lost_note(lost, spec)] if lost else []), *scoring_notes],
    ).with_faults(_lost_faults(lost, rows.actual) if lost else [], spec.known_gaps)
    return replace(table_window(spec, table, kept, info, replace(outcomes, part=part, **factors)), day=lambda: days)


def _read_rows(table: Table, spec: ModelSpec) -> tuple[Outcomes, Flags]:
    """The rows with their raw policy keys and unchecked predictions, and which outcomes were missing."""
    columns = columns_of(spec)

    def read(column: str) -> Floats:
        values = table.read(column, "numeric")
        fix = "Net reversals, refunds and recoveries against the rows they belong to."
        bad = (values < 0) | (values == np.inf)
        checks.refuse(bad, values, column=column, table=table, fault="negative or infinite", fix=fix)
        return values

    actual = read(columns.actual)
    was_missing = np.isnan(actual)
    if spec.missing_actual == "zero":
        actual = np.nan_to_num(actual)
    exposure = np.ones(table.rows)
    if columns.exposure:
        exposure = read(columns.exposure)
        # A severity model's exposure is its claim count, which a LEFT JOIN leaves NULL along with the amount.
        if spec.missing_actual == "zero" and spec.traits.per_claim:
            exposure = np.nan_to_num(exposure)
        fix = "Every row needs its exposure; write 0 where there is none."
        checks.refuse(np.isnan(exposure), exposure, column=columns.exposure, table=table, fault="missing", fix=fix)
    claim_count = None
    if columns.claim_count and spec.traits.is_compound:
        claim_count = read(columns.claim_count)
        fix = "Give the count of claims wherever there is an amount."
        uncounted = np.isnan(claim_count) & (actual > 0)
        checks.refuse(uncounted, claim_count, column=columns.claim_count, table=table, fault="missing", fix=fix)
        claim_count = np.nan_to_num(claim_count)
    above_cap = None
    if spec.large_losses:
        claims = exposure if spec.traits.per_claim else 1 if claim_count is None else np.maximum(claim_count, 1)
        above_cap = np.fmax(actual - spec.large_losses.cap * claims, 0)
    key = table.read(columns.policy_id, "key") if columns.policy_id else None
    if key is not None and (unnamed := np.count_nonzero(key == NO_KEY)):
        raise InputError(f"Column {columns.policy_id!r} of {table.name} is missing in {unnamed:,} rows. Fill it in.")
    # The predictions only break ties in `_hosts`. A rating table is not used yet, as it may lack an idle row's levels.
    predicted = np.ones(table.rows) if spec.tariff else table.read(columns.predicted, "numeric")
    return Outcomes(actual, exposure, predicted, key, claim_count, above_cap), was_missing


def _without_idle_rows(
    rows: Outcomes, was_missing: Flags, ledger: Ledger, spec: ModelSpec, table: str
) -> tuple[Outcomes, Rows]:
    """Leaves out the rows with no exposure, and gives the positions of the rest. Claims stay with their policy."""
    idle = rows.exposure == 0
    if spec.traits.per_claim and columns_of(spec).exposure is None:
        idle = rows.actual == 0  # without a claim count, a row is a claim if it has an amount
    if idle.all():
        raise InputError(f"No row of {table} has {'a claim' if spec.traits.per_claim else 'exposure'}.")
    donors, hosts = _hosts(rows, np.flatnonzero(idle & (rows.actual > 0) & spec.traits.per_year))
    stranded = idle & (rows.actual > 0)
    stranded[donors] = False
    nothing = "No exposure" if spec.traits.per_year else f"No {spec.traits.exposed_to}"
    ledger.leave_out(f"{nothing}, but with an outcome that is lost to the tests", stranded)
    ledger.leave_out(nothing, idle)
    ledger.note("Missing outcome, read as zero" if spec.missing_actual == "zero" else "Unlabelled", was_missing)
    if not idle.any():
        return rows, None
    if len(donors):
        # The rows go, but their claims stay in use.
        ledger.left_out[-1] = ledger.left_out[-1].model_copy(update={"actual": 0.0})
        label = "Took claims from a row of the same policy that has no exposure"
        ledger.noted.append(tally(label, len(np.unique(hosts)), actual=rows.actual[donors]))
    kept = np.flatnonzero(~idle)
    used = rows.only(kept)
    for name in ("actual", "claim_count", "above_cap"):
        if getattr(rows, name) is not None:
            np.add.at(getattr(used, name), np.searchsorted(kept, hosts), getattr(rows, name)[donors])
    return used, kept


def _hosts(rows: Outcomes, donors: Integers) -> tuple[Integers, Integers]:
    """Pairs each donor (a row with claims but no exposure) with the row that takes over its claims.

    That is the policy's row with the most exposure and a known outcome. Donors without such a row are dropped.
    """
    if rows.policy is None or not len(donors):
        return donors[:0], donors[:0]
    hosts = np.flatnonzero((rows.exposure > 0) & ~np.isnan(rows.actual) & np.isin(rows.policy, rows.policy[donors]))
    hosts = hosts[np.lexsort((rows.actual[hosts], rows.predicted[hosts], -rows.exposure[hosts], rows.policy[hosts]))]
    donors = donors[np.isin(rows.policy[donors], rows.policy[hosts])]
    return donors, hosts[np.searchsorted(rows.policy[hosts], rows.policy[donors])]


def _lost_note(lost: Tally, spec: ModelSpec) -> str:
    noun = "in claim amounts" if spec.traits.has_amounts else (spec.outcome or "claims")
    what = f"{lost.actual:,.0f} {noun}"
    if lost.few_policies or (spec.traits.has_amounts and lost.few_claimants):
        what = f"the {noun.removeprefix('in ')} of a few policies"
    return f"Rows with no exposure hold {what}, which the tests leave out."


def _lost_faults(lost: Tally, used: Floats) -> list[LoadFault]:
    """Leaving out more than a few claims with their rows would read as a fall in the level."""
    # No fault is reported if many policies lack exposure but few claimed: its size would reveal those few amounts.
    if lost.actual is None or (lost.few_claimants and not lost.few_policies):
        return []
    # The outcomes of a few policies are private, so their rows are counted instead.
    gone, kept = (lost.rows, np.count_nonzero(used > 0)) if lost.few_policies else (lost.actual, np.nansum(used))
    share = float(gone / (gone + kept))
    return [LoadFault(kind="exposure_missing", size=round(share, 3))] if share > MATERIAL_SHARE else []


def _checked_outcomes(rows: Outcomes, spec: ModelSpec, table: Table, kept: Rows) -> tuple[Outcomes, list[str]]:
    """Refuses outcomes that the family cannot have, and adds the rows' scores, with a rating table's notes on them."""
    columns, actual, exposure = columns_of(spec), rows.actual, rows.exposure
    refuse = partial(checks.refuse, values=actual, column=columns.actual, table=table, rows=kept)
    if spec.missing_actual == "refuse":
        meanings = " to zero if that means no claims, as after a LEFT JOIN; or to unlabelled if they are not known."
        refuse(np.isnan(actual), fault="missing", fix=("Set ", Setting("missing_actual"), meanings))
    scored, notes = read_scores(spec, table, kept, actual, exposure, written=exposure)
    if spec.traits.per_claim:
        fix = "A severity model needs positive amounts: leave nil claims out of the claim count."
        refuse(actual == 0, fault="zero, although there are claims,", fix=fix)
    if spec.traits.is_binary:
        fix = "It counts successes, so it is 0 or 1 unless exposure holds the number of trials."
        refuse(actual > exposure, fault="more than the number of trials", fix=fix)
        checks.check_probabilities(scored.predicted, columns.predicted, table, kept)
    checks.check_actual_is_total(scored, spec.traits, columns.actual, table.name)
    if rows.policy is not None:
        scored = replace(scored, policy=number_policies(rows.policy), fold=folds_of_policies(rows.policy))
    return replace(scored, claim_count=rows.claim_count, above_cap=rows.above_cap), notes


def _dates(table: Table, spec: ModelSpec, kept: Rows, span: Span | None) -> tuple[Integers | None, Integers | None]:
    """Each row's date, and its position in the span's periods, where those are known."""
    days = None
    if column := columns_of(spec).date:
        days = checked_days(table.read(column, "day", kept), span, column, table.name, exact=needs_months(spec))
    if isinstance(table, StackedTable):
        return days, table.part if kept is None else table.part[kept]
    return days, part_of(days, span) if span and days is not None else None


def _spans(period: Span | None, days: Integers | None, part: Integers | None) -> DayRanges:
    """The days on which each row was exposed: its own date or, without one, its whole period."""
    if days is not None:
        return DayRanges(days, days + 1)
    if period is None:
        raise InputError(
            "A development pattern, seasonal factors and indexation need to know when the rows were exposed: give ",
            Setting("periods"),
            " or ",
            Setting("columns.date"),
            ". For development alone, ",
            Setting("development.reported"),
            " will do.",
        )
    bounds = period_bounds(period)
    return DayRanges(bounds[:1], bounds[-1:]) if part is None else DayRanges(bounds[part], bounds[part + 1])
