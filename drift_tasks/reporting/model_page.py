"""A model's whole history on one page, and the way back to it from each report."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from drift_tasks.config.branding import Branding
from drift_tasks.config.prices import Price
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.review import PeriodFigures
from drift_tasks.periods import Period
from drift_tasks.reporting import charts
from drift_tasks.reporting.pack import HTML
from drift_tasks.reporting.summaries import ModelSummary
from drift_tasks.reporting.templating import masthead, render

_TOP_OF_BODY = re.compile(rb"<body[^>]*>|\Z")  # a team's own template may have no <body> tag


def render_model_page(
    model: ModelSummary,
    branding: Branding,
    *,
    rows: Sequence[Any],
    entries: Sequence[Any],
    recorded: Mapping[str, list[Recalibration]],
    files: Mapping[str, Mapping[str, str]],
    prices: Mapping[str, Price],
) -> str:
    """Renders the page from the `rows` and `entries` of the model's record. `files` has each run's links, by run id."""
    periods = [row for row in rows if not (row.superseded or row.set_aside)]
    # A long-tailed model's runs may judge the same matured period. The last of them is charted.
    charted: dict[str, dict[Period, PeriodFigures]] = {}
    for row in periods:
        if row.figures:
            charted.setdefault(row.version, {})[row.figures.period] = row.figures
    versions, facts = [list(figures.values()) for figures in charted.values()], model.facts
    signed = {(each.at, entry.period, each.by): (each, entry) for entry in entries[::-1] for each in entry.sign_offs}
    return render(
        "site/model.html",
        model=model,
        periods=periods,
        entries=entries,
        other_runs=[row for row in rows if row.superseded or row.set_aside],
        counting={(entry.version, entry.period): entry for entry in entries if entry.counts},
        decisions=[signed[key] for key in sorted(signed, reverse=True)],
        recorded=recorded,
        over_time=charts.over_time(versions, facts.ae_label, facts.gini_label) if sum(map(len, versions)) > 1 else [],
        files=files,
        prices=prices,
        root="../",
        made_at=datetime.now(UTC),
        **masthead(branding),
    )


def with_navigation(pack: Mapping[str, bytes], model: str, notes: list[str]) -> bytes:
    """A run's HTML report, with a bar on top that links to the site and to the report's other files (`pack`)."""
    bar = render("site/bar.html", model=model, notes=notes, files=[name for name in pack if name != HTML]).encode()
    return _TOP_OF_BODY.sub(lambda body: body[0] + bar, pack[HTML], count=1)
