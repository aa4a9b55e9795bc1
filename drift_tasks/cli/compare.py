"""`drift compare`."""

from pathlib import Path
from typing import Annotated

import typer

from drift_tasks.cli.option_names import naming_options
from drift_tasks.cli.options import listed
from drift_tasks.cli.shared_options import CLAIMS, COLUMNS, SharedOptions, option, with_shared_options
from drift_tasks.cli.status import leave, status_of
from drift_tasks.cli.terminal import print_json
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
