"""Chooses the development patterns for policy and claim tables, and which segments get their own."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import day_number, month_of
from drift_tasks.development.estimation import SlowSegments, estimate_patterns, find_slow_segments, is_nearly_mature
from drift_tasks.development.patterns import UNKNOWN, Patterns, with_mixes
from drift_tasks.development.triangles import Triangles
from drift_tasks.sources.book.claims import ClaimsTable, Covered
from drift_tasks.sources.reserving.given import given_patterns
from drift_tasks.sources.rows import joined, number_policies
from drift_tasks.sources.table import Table
from drift_tasks.stats.arrays import Categories, Integers, take
from drift_tasks.stats.policies import Policies


class BookDevelopment:
    def __init__(
        self,
        spec: ModelSpec,
        settings: Development,
        listed: ClaimsTable,
        windows: list[Covered],
        valued: date,
        since: date,
    ) -> None:
        """The patterns rest on the accidents from `since`, as they were known on the day `valued`."""
        self._spec, self._settings, self._windows = spec, settings, windows
        self._found: SlowSegments | None = None
        claims = replace(listed.claims, last=day_number(valued))
        chosen = listed.is_listed & (claims.report <= claims.last) & (claims.accident >= day_number(since))
        if not claims.history:  # with a history, a nil claim may once have had an amount
            chosen &= claims.outcome > 0
        # Each claim's position among those of the windows, end to end, or -1. Only those claims' policies were read.
        place, in_windows = np.full(len(chosen), -1), np.concatenate([each.listed_at for each in windows])
        place[in_windows] = np.arange(len(in_windows))
        self._place, claims = place[chosen], claims.only(chosen)

        if settings.claim_type:
            claims = replace(claims, claim_type=listed.table.read(settings.claim_type, "categorical", claims.row))
        if settings.by and listed.table.has(settings.by, "categorical"):
            claims = replace(claims, segment=listed.table.read(settings.by, "categorical", claims.row))
        elif settings.by:
            claims = self._in_segments(claims, self._of_policies(settings.by, "categorical"))
        if settings.is_estimated:
            self.patterns = self._estimated(claims)
        else:
            self.patterns = with_mixes(given_patterns(settings, valued, spec), self._capped(claims), "amounts")

    @property
    def notes(self) -> list[str]:
        verb = "develop" if self.patterns.facts.amounts == "followed" else "are reported"
        speeds = self._found and f"Claims {verb} at different speeds by {self._found.feature}, so each has its pattern."
        return ([speeds] if speeds else []) + self.patterns.cautions

    def segments(self, table: Table, rows: Integers) -> Categories | None:
        if found := self._found:
            return found.group(table.read(found.feature, self._spec.features[found.feature].type, rows))
        return table.read(self._settings.by, "categorical", rows) if self._settings.by else None

    def _capped(self, claims: DatedClaims) -> DatedClaims:
        return claims.capped(self._spec.large_losses.cap if self._spec.large_losses else None)

    def _estimated(self, claims: DatedClaims) -> Patterns:
        spec, settings, large_losses = self._spec, self._settings, self._spec.large_losses
        capped = self._capped(claims)
        patterns = estimate_patterns(capped, settings, spec.traits)
        if settings.by is None and (found := self._slow_segments(capped, patterns)):
            segments = found.group(self._of_policies(found.feature, spec.features[found.feature].type))
            self._found, claims = found, self._in_segments(claims, segments)
            patterns = estimate_patterns(self._capped(claims), settings, spec.traits)
        if large_losses and large_losses.predictions == "uncapped" and large_losses.excess_share is None:
            patterns = replace(patterns, uncapped=estimate_patterns(claims.capped(None), settings, spec.traits))
        return patterns

    def _slow_segments(self, claims: DatedClaims, patterns: Patterns) -> SlowSegments | None:
        linked = self._place >= 0
        months, place = month_of(claims.accident[linked]), self._place[linked]
        if is_nearly_mature(patterns, months):
            return None
        features = (
            (name, take(self._of_policies(name, each.type), place)) for name, each in self._spec.features.items()
        )
        policies = Policies(number_policies(claims.policy[linked]))
        return find_slow_segments(months, Triangles(claims).lags()[linked], features, policies)

    def _of_policies(self, column: str, kind: Any) -> Any:
        """A column of the policies, for each claim of the windows."""
        parts = [each.table.read(column, kind, each.cover.row[each.claims.row]) for each in self._windows]
        return joined(parts) if kind == "categorical" else np.concatenate(parts)

    def _in_segments(self, claims: DatedClaims, of_windows: Categories) -> DatedClaims:
        """Gives each claim of the windows its policy's segment, and the others UNKNOWN."""
        segments = of_windows.coded_as(sorted(of_windows.names))
        return replace(claims, segment=Categories(np.append(segments.codes, UNKNOWN)[self._place], segments.names))
