"""The textbook tree, taken literally. It is shown beside the verdict and never decides it."""

from typing import Literal

from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.verdict import Verdict

TextbookStep = Literal["gini", "lmcb", "gmcb"]


def textbook(evidence: Evidence, limits: Thresholds) -> tuple[Verdict | None, TextbookStep | None]:
    gini, murphy, ae = evidence.gini, evidence.murphy, evidence.monitor.level
    if not (gini and murphy and ae):
        return None, None
    if gini.p is not None and gini.p < limits.alpha and gini.monitor < gini.reference:
        return "REFIT", "gini"
    if murphy.lmcb > murphy.gmcb:
        return "REFIT", "lmcb"
    if abs(ae.ratio - 1) >= limits.level_error:
        return "RECALIBRATE", "gmcb"
    return "OK", None
