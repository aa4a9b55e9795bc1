"""Chooses the development patterns for policy and claim tables, and which segments get their own."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import day_number, month_of
from drift_tasks.development.estimation import SlowSegments, estimate_patterns, find_slow_segments, is_nearly_mature
from drift_tasks.development.history import ClaimHistory, Valuations
from drift_tasks.development.patterns import UNKNOWN, Patterns, with_mixes
from drift_tasks.sources.book.claims import Claims, Covered
from drift_tasks.sources.reserving.given import given_patterns
from drift_tasks.sources.rows import joined, number_policies
from drift_tasks.sources.table import Table
from drift_tasks.stats.arrays import Categories, FeatureValues, Integers
from drift_tasks.stats.policies import Policies


class BookDevelopment:
    def __init__(
        self, spec: ModelSpec, settings: Development, claims: Claims, windows: list[Covered], valued: date, since: date
    ) -> None:
        self._spec, self._settings, self._claims, self._windows = spec, settings, claims, windows
        known = claims.known_from <= day_number(valued)
        self._in_history = claims.sound & known & (claims.accident >= day_number(since))
        self._found: SlowSegments | None = None
        self.patterns = self._patterns(self._history(valued))

    @property
    def notes(self) -> list[str]:
        verb = "develop" if self.patterns.follows_amounts else "are reported"
        speeds = self._found and f"Claims {verb} at different speeds by {self._found.feature}, so each has its pattern."
        return ([speeds] if speeds else []) + self.patterns.cautions

    def segments(self, table: Table, rows: Integers) -> Categories | None:
        if self._found:
            return self._found.group(self._feature(table, self._found.feature, rows))
        return table.read(self._settings.by, "categorical", rows) if self._settings.by else None

    def _history(self, valued: date) -> ClaimHistory:
        """The claims from which patterns are estimated, as known on the day `valued`, with uncapped amounts."""
        claims, chosen, types = self._claims, self._in_history, self._settings.claim_type
        report = claims.known_from[chosen]
        amounts = None
        if claims.history:
            amounts = claims.history.valuations.of_claims(chosen).capped(None)
        elif claims.amount is not None:
            amounts = Valuations(np.arange(len(report)), report, claims.amount[chosen])
        return ClaimHistory(
            valued,
            claims.accident[chosen],
            report,
            amounts,
            booked=claims.history.booked if claims.history else None,
            segment=self._segments_of_claims(),
            claim_type=claims.table.read(types, "categorical", claims.row[chosen]) if types else None,
            policy=claims.policy[chosen],
        )

    def _patterns(self, whole: ClaimHistory) -> Patterns:
        spec, settings, large_losses = self._spec, self._settings, self._spec.large_losses
        history = whole
        if whole.amounts and large_losses:
            history = replace(whole, amounts=whole.amounts.capped(large_losses.cap))
        if not settings.is_estimated:
            return with_mixes(given_patterns(settings, history.valued, spec), history, history.latest_amounts)
        patterns = estimate_patterns(history, settings, spec.traits)
        if settings.by is None:
            self._found = self._slow_segments(history, patterns)
        if self._found:
            history = replace(history, segment=self._segments_of_claims())
            patterns = estimate_patterns(history, settings, spec.traits)
        if large_losses and large_losses.predictions == "uncapped" and large_losses.excess_share is None:
            uncapped = estimate_patterns(replace(history, amounts=whole.amounts), settings, spec.traits)
            patterns = replace(patterns, uncapped=uncapped)
        return patterns

    def _slow_segments(self, history: ClaimHistory, patterns: Patterns) -> SlowSegments | None:
        linked, first = np.unique(np.concatenate([each.claim for each in self._windows]), return_index=True)
        in_history = self._in_history[linked]
        linked, first = linked[in_history], first[in_history]
        months = month_of(self._claims.accident[linked])
        if is_nearly_mature(patterns, months):
            return None

        def of_claims(name: str) -> FeatureValues:
            parts = [self._feature(each.table, name, each.cover.row[each.piece]) for each in self._windows]
            if self._spec.features[name].type == "numeric":
                return np.concatenate(parts)[first]
            together = joined(parts)
            return Categories(together.codes[first], together.names)

        lags = history.lags("amounts")[(np.cumsum(self._in_history) - 1)[linked]]
        features = ((name, of_claims(name)) for name in self._spec.features)
        return find_slow_segments(months, lags, features, Policies(number_policies(self._claims.policy[linked])))

    def _segments_of_claims(self) -> Categories | None:
        """Each claim's segment, from the claims table or its policy. UNKNOWN if only an unread policy could give it."""
        claims, by = self._claims, self._settings.by
        if by and claims.table.has(by, "categorical"):
            return claims.table.read(by, "categorical", claims.row[self._in_history])
        parts = [part for each in self._windows if (part := self.segments(each.table, each.cover.row[each.piece]))]
        if not parts:
            return None
        together = joined(parts)
        codes = np.full(len(claims.row), UNKNOWN, np.int32)
        codes[np.concatenate([each.claim for each in self._windows])] = together.codes
        return Categories(codes[self._in_history], together.names)

    def _feature(self, table: Table, name: str, rows: Integers) -> Any:
        return table.read(name, self._spec.features[name].type, rows)
