"""Puts the commands together."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from drift_tasks.cli import compare, monitor, record, start, validate
from drift_tasks.cli.options import flag
from drift_tasks.cli.terminal import failed, progress

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at Python's default of 700, the imports alone cause hundreds of collections

app = typer.Typer(
    help="Decides on evidence whether an insurance pricing model is left alone, recalibrated or refitted.",
    epilog="Exit status: 0 with a verdict, 3 with NO_VERDICT, 2 for bad input, 1 for any other failure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Getting started": (start.demo, start.init, start.check),
    "Monitoring": (monitor.run, compare.compare, compare.challenge, monitor.backfill, monitor.paper),
    "The record": (record.history, record.verify, record.pack, record.site, record.sign_off, record.record_change),
    "The rule": (validate.validate,),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"drift-tasks {version('drift-tasks')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    quiet: Annotated[bool, flag("--quiet", "-q", help="Show no progress.")] = False,
    _: Annotated[bool, flag("--version", help="Show the version.", callback=_show_version, is_eager=True)] = False,
) -> None:
    context.with_resource(progress(quiet=quiet))


def _spare_the_processor() -> None:
    """Saves CPU time: collects garbage less often, skips collection on exit, and gives BLAS only one thread."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main(arguments: list[str] | None = None) -> None:
    _spare_the_processor()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot encode every character
    try:
        app(arguments, prog_name="drift")
    except Exception as error:
        sys.exit(failed(error))
