"""The colours of the verdicts and the charts. Each goes with a shape or a word, so none carries meaning alone."""

from typing import NamedTuple

from drift_tasks.decision.verdict import Verdict

NOW, BEFORE, RULE = "#17457a", "#77818d", "#d5dae0"


class VerdictStyle(NamedTuple):
    ink: str
    tint: str
    mark: str


VERDICT_STYLES: dict[Verdict, VerdictStyle] = {
    "OK": VerdictStyle("#1b6b3f", "#eaf5ee", "●"),
    "RECALIBRATE": VerdictStyle("#955400", "#fdf3e1", "◆"),
    "REFIT": VerdictStyle("#a8201a", "#fcecea", "■"),
    "NO_VERDICT": VerdictStyle("#4a4668", "#efeef5", "?"),
}
