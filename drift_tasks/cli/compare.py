"""`drift compare` and `drift challenge`, which judge files of scored rows."""

from pathlib import Path
from typing import Annotated

import typer

from drift_tasks.cli.options import listed
from drift_tasks.cli.shared_options import CLAIMS, COLUMNS, SharedOptions, naming_options, option, with_shared_options
from drift_tasks.cli.terminal import Status, leave, paragraph, print_json, say, status_of, styled
from drift_tasks.errors import InputError


@with_shared_options
def compare(
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help="The earlier rows: CSV, Excel or Parquet.")],
    monitor: Annotated[Path, typer.Argument(metavar="MONITOR", help="The later rows, scored by the same model.")],
    shared: SharedOptions,
    reported: Annotated[str | None, option(CLAIMS, "R,M", "The share reported in each file: 1,0.8.")] = None,
    periods: Annotated[str | None, option(CLAIMS, "R,M", "The files' periods: 2024Q4,2025Q3.")] = None,
    challenger: Annotated[str | None, option(COLUMNS, "COLUMN", "A second model's prediction.")] = None,
    version_column: Annotated[
        str | None, option(COLUMNS, "COLUMN", "The model version that scored the row.", "--version-column", "--version")
    ] = None,
    written_date: Annotated[str | None, option(COLUMNS, "COLUMN", "The day on which the row's term started.")] = None,
) -> None:
    """Judge a model on two files of scored rows. Claims are taken as mature unless you say otherwise."""
    from drift_tasks.cli.summary import show_result
    from drift_tasks.steps.compare import compare as compare_files

    shares = dict(zip(("reference", "monitor"), _pair(reported, "--reported"), strict=True)) if reported else None
    model = shared.model(shares, periods=periods and _pair(periods, "--periods"), challenger=challenger)
    model["columns"] = {"version": version_column, "written_date": written_date}
    with naming_options():
        result = compare_files(reference, monitor, out=shared.out, options=shared.reading(), **model)
    if shared.json:
        print_json(result.to_dict())
    else:
        show_result(result)
    shared.say_where_the_report_is()
    leave([status_of(result.verdict)])


def _pair(text: str, option: str) -> tuple[str, str]:
    values = listed([text])
    if len(values) != 2:
        raise InputError(f"{option} takes two values with a comma between: the reference's, then the monitor's.")
    return values[0], values[1]


@with_shared_options
def challenge(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows scored by both models: CSV, Excel or Parquet.")],
    shared: SharedOptions,
    challenger: Annotated[
        str | None, option(COLUMNS, "COLUMN", "The new model's prediction; --predicted is the champion's.")
    ] = None,
    reported: Annotated[str | None, option(CLAIMS, "SHARE", "The share of the claims that is reported.")] = None,
    period: Annotated[
        str | None, option(CLAIMS, "PERIOD", "The file's period: 2025Q3.", "--period", "--periods")
    ] = None,
) -> None:
    """Say whether a new model is better than the one in use, on rows that neither was fitted on."""
    from drift_tasks.reporting.wording import challenger as words
    from drift_tasks.steps.compare import challenge as challenge_file

    shares = dict.fromkeys(("reference", "monitor"), reported) if reported else None
    model = shared.model(shares, period=period, challenger=challenger)
    with naming_options():
        answer = challenge_file(file, out=shared.out, options=shared.reading(), **model)
    if shared.json:
        print_json(answer.to_dict())
    else:
        say(styled(words.headline(answer), "bold"))
        for text in words.paragraphs(answer):
            say()
            paragraph(text)
        say()
    shared.say_where_the_report_is()
    leave([Status.NO_VERDICT] if answer.undecided in ("too_few", "implausible") else [])
