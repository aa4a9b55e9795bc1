"""Chooses the development patterns of a book, and the segments that have their own."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import day_number, month_of, months_at_close
from drift_tasks.development.estimation import UNKNOWN, History, estimate_patterns, with_mixes
from drift_tasks.development.given import given_patterns
from drift_tasks.development.patterns import ALL, Patterns
from drift_tasks.development.slow_segments import SlowSegments, find_slow_segments
from drift_tasks.sources.book.claims import Claims
from drift_tasks.sources.stacked import joined
from drift_tasks.sources.table import Table
from drift_tasks.sources.units import number_policies
from drift_tasks.stats.arrays import Categories, FeatureValues, Integers
from drift_tasks.stats.policies import Policies

_NEARLY_MATURE = 0.99


@dataclass(frozen=True)
class Link:
    """Claims of one window, and their rows in its policies table."""

    table: Table
    claim: Integers
    row: Integers


class BookDevelopment:
    def __init__(
        self, spec: ModelSpec, settings: Development, claims: Claims, links: list[Link], valued: date, since: date
    ) -> None:
        self._spec, self._settings, self._claims, self._links = spec, settings, claims, links
        self._in_history = claims.sound & (claims.accident >= day_number(since))
        self._found: SlowSegments | None = None
        self.patterns = self._patterns(self._history(valued))

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._found:
            notes.append(f"Claims are reported at different speeds by {self._found.feature}, so each has its pattern.")
        if self._spec.traits.has_amounts and self._settings.is_estimated:
            notes.append("The estimated pattern allows for claims not yet reported, not for changes in known amounts.")
        return notes

    def segments(self, table: Table, rows: Integers) -> Categories | None:
        if self._found:
            return self._found.group(self._feature(table, self._found.feature, rows))
        return table.read(self._settings.by, "categorical", rows) if self._settings.by else None

    def _history(self, valued: date) -> History:
        claims, spec, chosen = self._claims, self._spec, self._in_history
        amount = None if claims.amount is None else claims.amount[chosen]
        if amount is not None and spec.large_losses:
            amount = np.minimum(amount, spec.large_losses.cap)
        types = self._settings.claim_type
        return History(
            valued,
            claims.accident[chosen],
            np.maximum(claims.report, claims.accident)[chosen],
            amount,
            segment=self._segments_of_claims(),
            claim_type=claims.table.read(types, "categorical", claims.row[chosen]) if types else None,
            policy=claims.policy[chosen],
        )

    def _patterns(self, history: History) -> Patterns:
        spec, settings = self._spec, self._settings
        if not settings.is_estimated:
            return with_mixes(given_patterns(settings, history.valued, spec), history, history.amount)
        patterns = estimate_patterns(history, settings, spec.traits)
        if settings.by is None:
            self._found = self._slow_segments(patterns)
        if self._found:
            return estimate_patterns(replace(history, segment=self._segments_of_claims()), settings, spec.traits)
        return patterns

    def _slow_segments(self, patterns: Patterns) -> SlowSegments | None:
        claims = self._claims
        linked, first = np.unique(np.concatenate([link.claim for link in self._links]), return_index=True)
        accident = claims.accident[linked]
        ages = months_at_close(day_number(patterns.valued)) - np.unique(month_of(accident))
        if (patterns.shares(ALL, ages) > _NEARLY_MATURE).all():
            return None

        def of_claims(name: str) -> FeatureValues:
            parts = [self._feature(link.table, name, link.row) for link in self._links]
            if self._spec.features[name].type == "numeric":
                return np.concatenate(parts)[first]
            together = joined(parts)
            return Categories(together.codes[first], together.levels)

        lags = History(patterns.valued, accident, np.maximum(claims.report[linked], accident), None).lags
        features = ((name, of_claims(name)) for name in self._spec.features)
        return find_slow_segments(month_of(accident), lags, features, Policies(number_policies(claims.policy[linked])))

    def _segments_of_claims(self) -> Categories | None:
        """From the claims' own column if they have it; otherwise only the windows' claims have a segment."""
        claims, by = self._claims, self._settings.by
        if by and claims.table.has(by, "categorical"):
            return claims.table.read(by, "categorical", claims.row[self._in_history])
        parts = [part for link in self._links if (part := self.segments(link.table, link.row))]
        if not parts:
            return None
        together = joined(parts)
        codes = np.full(len(claims.row), UNKNOWN, np.int32)
        codes[np.concatenate([link.claim for link in self._links])] = together.codes
        return Categories(codes[self._in_history], together.levels)

    def _feature(self, table: Table, name: str, rows: Integers) -> Any:
        return table.read(name, self._spec.features[name].type, rows)
