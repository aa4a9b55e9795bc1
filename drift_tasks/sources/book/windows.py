"""Builds checked windows from policy and claim tables. A "piece" is the part of a policy term inside one period."""

from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from drift_tasks.development.adjustment import adjustment, needs_months, with_amounts
from drift_tasks.development.days import DayRanges, to_date, year_fraction
from drift_tasks.development.facts import Maturity
from drift_tasks.periods import Span
from drift_tasks.sources.book.claims import Covered, attach, read_claims, valued_claims
from drift_tasks.sources.book.development import BookDevelopment
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.terms import earn, written_dates
from drift_tasks.sources.extras import read_scores, table_window
from drift_tasks.sources.loads.tables import TableChecks
from drift_tasks.sources.rows import number_policies, part_of
from drift_tasks.sources.table import Table
from drift_tasks.sources.window import Accidents, Outcomes, Window, WindowInfo
from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.totals import folds_of_policies

_USUAL_LOAD_DELAY_DAYS = 3


class PoliciesAndClaims:
    """Earns and reconciles every window at once, and then builds one at a time, to keep memory low."""

    def __init__(
        self,
        needs: TableNeeds,
        policies: dict[str, Table],
        claims: Table,
        periods: dict[str, Span],
        as_at: date,
        amounts: Table | None = None,
    ) -> None:
        self._needs, spec = needs, needs.spec
        self._claims = read_claims(claims, needs, as_at)
        self._as_at, self._notes = as_at, []
        self._checks = TableChecks(needs, self._claims, as_at)
        valued = self._checks.loaded_to if needs.development else as_at
        if (as_at - valued).days > _USUAL_LOAD_DELAY_DAYS:
            self._notes.append(f"Reports stop on {valued}, before the as-at date, so claims are developed from then.")
        if amounts:
            reported_to = valued
            self._claims = valued_claims(self._claims, amounts, reported_to, spec)
            valued = to_date(self._claims.claims.last)
            if (reported_to - valued).days > _USUAL_LOAD_DELAY_DAYS:
                self._notes.append(f"Amounts were last booked on {valued}, so claims are valued as at that day.")
        self._known_to = valued if (as_at - valued).days > _USUAL_LOAD_DELAY_DAYS else None
        earned = {role: earn(policies[role], period, needs) for role, period in periods.items()}
        self._covered = {role: attach(self._claims, policies[role], earned[role], needs) for role in periods}
        self._development = None
        if needs.development:
            windows = list(self._covered.values())
            since = needs.history_start(periods, as_at)
            self._development = BookDevelopment(spec, needs.development, self._claims, windows, valued, since)
            self._notes += self._development.notes

    def window(self, role: str) -> Window:
        spec, covered = self._needs.spec, self._covered[role]
        table, earned, period = covered.table, covered.earned, covered.cover.period
        # The load is checked before the rows are built, since both at once would need a tenth more memory.
        other = next((each for each in self._covered.values() if each.cover.period != period), None)
        faults = self._checks.faults(covered, other, self._claims.claims)
        outcomes, rows, spans, notes = self._rows(covered)
        factors, maturity = self._adjustment(outcomes.predicted, outcomes.exposure, role, spans, table, rows)
        outcomes = replace(outcomes, **factors)
        info = WindowInfo(
            label=str(period),
            period=period,
            reconciliation=[earned.reconciliation, covered.reconciliation],
            maturity=with_amounts(maturity, spec, period.end, self._as_at),
            known_to=self._known_to,
            notes=[*self._notes, *notes],
        )
        info = info.with_faults(faults, spec.known_gaps)
        window = table_window(spec, table, rows, info, outcomes, "start_date")
        if spec.traits.per_claim:
            return replace(window, day=lambda: spans.start)
        return replace(window, accidents=lambda: self._accidents(covered))

    def earlier(self, policies: Table, period: Span) -> Window:
        """The window of an earlier period, developed with the patterns already chosen for the run."""
        self._covered["earlier"] = attach(self._claims, policies, earn(policies, period, self._needs), self._needs)
        return self.window("earlier")

    def _adjustment(
        self, predicted: Floats, exposure: Floats, role: str, spans: DayRanges, table: Table, rows: Integers
    ) -> tuple[dict[str, np.ndarray], Maturity]:
        spec, development = self._needs.spec, self._development
        if development is None:
            return adjustment(predicted, exposure, spec, role, spans if needs_months(spec) else None, None, None)
        return adjustment(
            predicted, exposure, spec, role, spans, development.patterns, development.segments(table, rows)
        )

    def _accidents(self, covered: Covered) -> Accidents:
        def weight(pieces: Integers, spans: DayRanges) -> Floats:
            """Weights days by development, season and indexation: a recent window's last days expect fewer claims."""
            days, rows = (spans.end - spans.start).astype(float), covered.cover.row[pieces]
            factors, _ = self._adjustment(np.ones(len(days)), days, "earlier", spans, covered.table, rows)
            return np.prod([days, *factors.values()], axis=0)

        return Accidents(covered.cover.spans, covered.claims, weight)

    def _rows(self, covered: Covered) -> tuple[Outcomes, Integers, DayRanges, list[str]]:
        """A row for each piece of cover, or for severity each claim, with its policy row, its days, and any notes."""
        spec, table, cover, claims = self._needs.spec, covered.table, covered.cover, covered.claims
        is_severity, claim_row = spec.traits.per_claim, claims.row
        notes = [covered.earned.misread_end] if covered.earned.misread_end else []
        if is_severity and len(claim_row):
            claims = claims.only(np.lexsort((claims.outcome, claims.accident, claims.row)))
            rows, policy, exposure = cover.row[claims.row], cover.policy[claims.row], claims.weight
            spans, claim_row = DayRanges(claims.accident, claims.accident + 1), np.arange(len(rows))
            numbers = number_policies(policy)
        else:
            rows, policy, exposure, spans = cover.row, cover.policy, cover.exposure, cover.spans
            numbers = None if len(cover.keys) == len(rows) else policy
        by_row = partial(totals_by_bin, codes=claim_row, bins=len(rows))
        actual = by_row(claims.outcome)
        if is_severity and not len(claim_row):
            # Severity has no rows without claims. The policy terms stand in, with no outcomes, so there is no verdict.
            actual[:] = np.nan
            notes.append(
                f"There is no claim with an amount in {cover.period}, so its features are those of its policies."
            )
        written = exposure if is_severity else year_fraction(*written_dates(table, self._needs.end_date, rows))
        outcomes, scoring_notes = read_scores(spec, table, rows, actual, exposure, written)
        outcomes = replace(
            outcomes,
            policy=numbers,
            claim_count=None if claims.amount is None or is_severity else by_row(claims.weight),
            above_cap=None if claims.above_cap is None else by_row(claims.above_cap),
            fold=folds_of_policies(cover.keys)[policy],
            part=part_of(spans.start, cover.period),
        )
        return outcomes, rows, spans, notes + scoring_notes
