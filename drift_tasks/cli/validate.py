"""`drift validate`: the decision rule's error rates, by simulation."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drift_tasks.cli.options import AsAt, AsJson, Family, OneModel, one_model, period_option
from drift_tasks.cli.terminal import print_json, say, styled, table, verdict_text
from drift_tasks.errors import InputError
from drift_tasks.simulation import SUITES

if TYPE_CHECKING:
    from drift_tasks.simulation.validate import CheckRow, Rate, Validation

_FREQUENCY = Family("poisson")
Tail = StrEnum("Tail", ["lognormal", "pareto"])
Suite = StrEnum("Suite", list(SUITES))  # type: ignore[misc]  # mypy wants the names written out
_VERDICTS = ("OK", "RECALIBRATE", "REFIT", "NO_VERDICT")


def validate(
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="Use a model's own extract and thresholds.")
    ] = None,
    model: OneModel = None,
    period: Annotated[str | None, period_option(help="The window to extract. By default the fixed reference.")] = None,
    as_at: AsAt = None,
    suite: Annotated[list[Suite] | None, typer.Option(help="Only this suite. Repeat it for several.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Only scenarios whose names hold this.")
    ] = None,
    family: Annotated[Family, typer.Option(help="The family of the synthetic book.")] = _FREQUENCY,
    tail: Annotated[Tail, typer.Option(help="The claim sizes of the synthetic book.")] = Tail.lognormal,
    claims: Annotated[int | None, typer.Option(min=100, max=1_000_000, help="Expected claims in a window.")] = None,
    runs: Annotated[int | None, typer.Option(min=1, max=100_000, help="Runs of each scenario.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds every run.")] = 0,
    processes: Annotated[int | None, typer.Option(min=1, help="By default one for each core.")] = None,
    json: AsJson = False,
) -> None:
    """Measure the decision rule's error rates on simulated books whose truth is known."""
    from drift_tasks.simulation import books, own_book
    from drift_tasks.simulation import validate as simulation

    if config:
        settings, model = one_model(config, model)
        book, own_claims = own_book.configured_book(settings.models[model], period, as_at)
        claims = claims or round(own_claims)
    elif model or period or as_at:
        raise InputError("--model, --period and --as-at need a configuration: drift validate CONFIG --model NAME.")
    else:
        book = books.synthetic_book(family.value, tail.value)  # type: ignore[arg-type]
    usual = list(SUITES) if book.is_frequency and not config else ["verdicts", "intervals"]
    processes = processes or os.cpu_count() or 1
    for name in map(str, suite or usual):
        measured = simulation.validate(name, book, claims=claims, runs=runs, seed=seed, processes=processes, only=only)
        if json:
            print_json(measured.model_dump(mode="json"))
        else:
            _show(measured)


def _show(measured: "Validation") -> None:
    size = f", {measured.claims:,.0f} claims a window" if measured.claims else ""
    say(styled(f"\n{measured.suite.capitalize()}: {measured.family}{size}, {measured.runs} runs each", "bold"))
    if measured.checks:
        rows = [
            [row.check, _rate(row.rate) if row.mean is None else f"{row.mean:.3f}", _aim(row)]
            for row in measured.checks
        ]
        table(["Check", "Share of runs (95% interval)", "Aim"], rows)
        return
    last = "Mean A/E, raw and adjusted" if measured.suite == "immature" else "Planted segment first"
    table(
        ["Scenario", "Truth", *_VERDICTS, "Right (95% interval)", "Textbook right", last],
        [
            [
                row.scenario,
                verdict_text(row.truth),
                *(str(row.verdicts.get(verdict, 0)) for verdict in _VERDICTS),
                _rate(row.right),
                _rate(row.textbook_right),
                f"{row.mean_raw_ae:.3f}, {row.mean_ae:.3f}"
                if measured.suite == "immature"
                else _rate(row.planted_first),
            ]
            for row in measured.scenarios
        ],
        numbers=_VERDICTS,
    )
    say(f"Right overall: {_rate(measured.right)}. The textbook tree: {_rate(measured.textbook_right)}.")
    say(f"False REFITs: {_rate(measured.false_refits)}. The textbook tree: {_rate(measured.textbook_false_refits)}.")


def _rate(rate: "Rate | None") -> str:
    return f"{rate.share:.1%} ({rate.low:.1%} to {rate.high:.1%})" if rate else ""


def _aim(row: "CheckRow") -> str:
    bounds = {"at least": row.at_least, "at most": None if row.at_most == 1 else row.at_most}
    return ", ".join(
        f"{word} {bound:.0%}" if row.mean is None else f"{word} {bound:g}" for word, bound in bounds.items() if bound
    )
