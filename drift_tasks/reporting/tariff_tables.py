"""The proposed rating table, as a workbook sheet and as a CSV file that drift-tasks can read as a tariff."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from drift_tasks.assessment.proposal import ProposedRow
from drift_tasks.reporting.tables import AMOUNT, DEVIANCE, SHARE, TEXT, Exhibit

PROPOSED_TARIFF = "proposed_tariff.csv"

_FORMULA = re.compile(r"^(?=[=+\-@'])(?![+-]?[\d.]+$)")


def sheet(rows: Sequence[ProposedRow]) -> Exhibit:
    figures = dict.fromkeys(("Current", "Indicated", "Proposed"), DEVIANCE)
    return Exhibit(
        "Proposed tariff",
        {"Factor": TEXT, "Level": TEXT, **figures, "Change": SHARE, "Credibility": SHARE, "Exposure": AMOUNT},
        [
            (
                *(" × ".join(row.factors) or "base", " × ".join(row.levels)),
                *(row.current, row.indicated, row.proposed, row.proposed / row.current - 1),
                *(row.credibility, row.exposure),
            )
            for row in rows
        ],
    )


def as_csv(rows: Sequence[ProposedRow]) -> bytes:
    """The table as CSV, one row a level. A leading apostrophe, dropped on reading, stops Excel running a formula."""
    ways = max(1, *(len(row.factors) for row in rows))
    further = [f"{word}_{number}" for number in range(2, ways + 1) for word in ("factor", "level")]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["factor", "level", "relativity", *further, "current", "indicated", "credibility", "exposure"])
    for row in rows:
        pairs = [_FORMULA.sub("'", name) for pair in zip(row.factors, row.levels, strict=True) for name in pair]
        cells: list[Any] = [*(pairs or ["base"]), *[""] * 2 * ways][: 2 * ways]
        credibility = row.credibility and round(row.credibility, 3)
        writer.writerow([*cells[:2], row.proposed, *cells[2:], row.current, row.indicated, credibility, row.exposure])
    # Without the byte order mark that utf-8-sig adds, Excel misreads accented letters.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
