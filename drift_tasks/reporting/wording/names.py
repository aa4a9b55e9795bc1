"""Features and segments by name: short enough for a page, and never so short that two read the same."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from drift_tasks.assessment.result import Result
from drift_tasks.reporting.wording import formats as fmt

_LENGTH = 40
_POOLS = ("(rare", "(other")  # how the label of a pool of levels starts, in this format and the first


@dataclass(frozen=True)
class Names:
    levels: dict[str, list[str]]  # of each feature

    @classmethod
    def among(cls, segments: Iterable[tuple[str, str]]) -> Self:
        levels: dict[str, list[str]] = {}
        for feature, level in segments:
            levels.setdefault(feature, []).append(level)
        return cls(levels)

    def feature(self, name: str | None) -> str:
        return fmt.name(name or "", _LENGTH, among=self.levels)

    def level(self, feature: str | None, label: str | None) -> str:
        return fmt.name(label or "", _LENGTH, among=self.levels.get(feature or "", ()))

    def segment(self, feature: str | None, label: str | None, *, in_prose: bool = False) -> str:
        """region “North”, or in prose, the region segment “North”."""
        name, level = self.feature(feature), self.level(feature, label)
        quoted = f"{f'the {name} segment' if in_prose else name} “{level}”"
        return quoted + (", a pool of levels too rare to show alone" if is_pool(label) and in_prose else "")


def of(result: Result) -> Names:
    return Names({name: drift.bins.labels for name, drift in result.features.items()})


def is_pool(label: str | None) -> bool:
    return (label or "").startswith(_POOLS)


def pools(labels: Iterable[str | None]) -> str | None:
    """For wherever these labels are shown."""
    pool = next(filter(is_pool, labels), None)
    if not pool:
        return None
    return f"A label such as “{fmt.name(pool, _LENGTH)}” stands for levels too rare to show alone, pooled by name."
