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
        spec, covered, development = self._needs.spec, self._covered[role], self._development
        table, earned, period = covered.table, covered.earned, covered.cover.period
        notes = [*self._notes, earned.misread_end] if earned.misread_end else list(self._notes)
        rows, spans = covered.cover.row, covered.cover.spans
        if not spec.traits.per_claim:
            outcomes, scoring_notes = self._term_rows(covered)
        elif len(covered.claims.row):
            outcomes, scoring_notes, rows, spans = self._claim_rows(covered)
        else:
            # Severity has no rows without claims. The policy terms stand in, with no outcomes, so there is no verdict.
            exposure = covered.cover.exposure
            outcomes, scoring_notes = read_scores(spec, table, rows, np.full(len(rows), np.nan), exposure, exposure)
            notes.append(f"There is no claim with an amount in {period}, so its features are those of its policies.")
        outcomes = replace(outcomes, part=part_of(spans.start, period))
        dated = spans if development or needs_months(spec) else None
        factors, maturity = self._adjustment(outcomes.predicted, outcomes.exposure, role, dated, table, rows)
        outcomes = replace(outcomes, **factors)
        info = WindowInfo(
            label=str(period),
            period=period,
            reconciliation=[earned.reconciliation, covered.reconciliation],
            maturity=with_amounts(maturity, spec, period.end, self._as_at),
            known_to=self._known_to,
            notes=[*notes, *scoring_notes],
        )
        other = next((each for each in self._covered.values() if each.cover.period != period), None)
        info = info.with_faults(self._checks.faults(covered, other, self._claims.claims), spec.known_gaps)
        window = table_window(spec, table, rows, info, outcomes, "start_date")
        if spec.traits.per_claim:
            return replace(window, day=lambda: spans.start)
        return replace(window, accidents=lambda: self._accidents(covered))

    def earlier(self, policies: Table, period: Span) -> Window:
        """The window of an earlier period, developed with the patterns already chosen for the run."""
        self._covered["earlier"] = attach(self._claims, policies, earn(policies, period, self._needs), self._needs)
        return self.window("earlier")

    def _adjustment(
        self, predicted: Floats, exposure: Floats, role: str, spans: DayRanges | None, table: Table, rows: Integers
    ) -> tuple[dict[str, np.ndarray], Maturity]:
        development = self._development
        patterns, segments = (development.patterns, development.segments(table, rows)) if development else (None, None)
        return adjustment(predicted, exposure, self._needs.spec, role, spans, patterns, segments)

    def _accidents(self, covered: Covered) -> Accidents:
        def weight(pieces: Integers, spans: DayRanges) -> Floats:
            """Weights days by development, season and indexation: a recent window's last days expect fewer claims."""
            days, rows = (spans.end - spans.start).astype(float), covered.cover.row[pieces]
            factors, _ = self._adjustment(np.ones(len(days)), days, "earlier", spans, covered.table, rows)
            return np.prod([days, *factors.values()], axis=0)

        return Accidents(covered.cover.spans, covered.claims, weight)

    def _term_rows(self, covered: Covered) -> tuple[Outcomes, list[str]]:
        table, cover, claims = covered.table, covered.cover, covered.claims
        by_term = partial(totals_by_bin, codes=claims.row, bins=len(cover.row))
        term_years = year_fraction(*written_dates(table, self._needs.end_date, cover.row))
        outcomes, notes = read_scores(
            self._needs.spec, table, cover.row, by_term(claims.outcome), cover.exposure, term_years
        )
        outcomes = replace(
            outcomes,
            policy=None if len(cover.keys) == len(cover.row) else cover.policy,
            claim_count=None if claims.amount is None else by_term(claims.weight),
            above_cap=None if claims.above_cap is None else by_term(claims.above_cap),
            fold=folds_of_policies(cover.keys)[cover.policy],
        )
        return outcomes, notes

    def _claim_rows(self, covered: Covered) -> tuple[Outcomes, list[str], Integers, DayRanges]:
        """A row for each claim, with its row of the policies and its accident day."""
        cover, claims = covered.cover, covered.claims
        claims = claims.only(np.lexsort((claims.outcome, claims.accident, claims.row)))
        rows, policy, ones = cover.row[claims.row], cover.policy[claims.row], claims.weight
        outcomes, notes = read_scores(self._needs.spec, covered.table, rows, claims.outcome, ones, ones)
        fold = folds_of_policies(cover.keys)[policy]
        outcomes = replace(outcomes, policy=number_policies(policy), above_cap=claims.above_cap, fold=fold)
        return outcomes, notes, rows, DayRanges(claims.accident, claims.accident + 1)
