"""Features and segments by name: short enough for a page, and never so short that two read the same."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from drift_tasks.assessment.result import Result
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms
from drift_tasks.stats.where import Where, describe

_LENGTH = 40
_POOLS = ("(rare", "(other")  # how the label of a pool of categories starts, in this format and the first


@dataclass(frozen=True)
class Names:
    """What one model's features, segments and outcome are called."""

    labels: dict[str, list[str]] = field(default_factory=dict)  # of each feature
    titles: dict[str, str] = field(default_factory=dict)
    odds_of: str | None = None  # the outcomes of a 0/1 model, whose factors multiply odds

    def title(self, name: str) -> str:
        """Two features with one title keep their own names."""
        title = self.titles.get(name, name)
        shown = [self.titles.get(each, each) for each in self.labels | self.titles]
        return title if shown.count(title) <= 1 else name

    def feature(self, name: str | None) -> str:
        return fmt.name(self.title(name or ""), _LENGTH, among=(self.titles.get(each, each) for each in self.labels))

    def part(self, where: Where | None) -> str:
        """The part of the book that a change or an event covers, such as: vehicle use Courier."""
        return describe({self.title(name): condition for name, condition in (where or {}).items()})

    def bin(self, feature: str | None, label: str | None) -> str:
        return fmt.name(label or "", _LENGTH, among=self.labels.get(feature or "", ()))

    def segment(self, feature: str | None, label: str | None, *, in_prose: bool = False) -> str:
        """region “North”, or in prose, the region segment “North”."""
        name, shown = self.feature(feature), self.bin(feature, label)
        quoted = f"{f'the {name} segment' if in_prose else name} “{shown}”"
        return quoted + (", a pool of categories too rare to show alone" if is_pool(label) and in_prose else "")


def of(result: Result) -> Names:
    labels = {name: drift.bins.labels for name, drift in result.features.items()}
    odds_of = terms.given(result).noun if result.model.traits.is_binary else None
    return Names(labels, result.model.feature_titles, odds_of)


def is_pool(label: str | None) -> bool:
    return (label or "").startswith(_POOLS)


def pools(labels: Iterable[str | None]) -> str | None:
    """For wherever these labels are shown."""
    pool = next(filter(is_pool, labels), None)
    if not pool:
        return None
    return f"A label such as “{fmt.name(pool, _LENGTH)}” stands for categories too rare to show alone, pooled by name."
