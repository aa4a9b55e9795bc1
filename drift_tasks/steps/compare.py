"""Assesses a model from files of scored rows, with no configuration and no history."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from drift_tasks.assessment.challenge import Challenge
from drift_tasks.assessment.challenge import challenge as challenge_frame
from drift_tasks.assessment.notebook import assess
from drift_tasks.assessment.result import Result
from drift_tasks.config.files import FileOptions
from drift_tasks.config.spec import TARIFF_COLUMNS, Columns, Mode
from drift_tasks.reporting.pack import render_challenge_pack, render_pack
from drift_tasks.sources.files import read_pair, read_table
from drift_tasks.sources.table import folded
from drift_tasks.sources.tariff.reading import read_tariffs
from drift_tasks.steps.export import check_out, write_out


def compare(
    reference: Path,
    monitor: Path,
    *,
    features: Sequence[str] | Mapping[str, str | None] = (),
    out: Path | None = None,
    options: FileOptions | None = None,
    **settings: Any,
) -> Result:
    """Runs `assess` on two files with its `settings`, inferring missing feature types. The report goes to `out`."""
    settings |= (tariffs := read_tariffs(settings))
    if out is not None:
        check_out(Path(out), [Path(reference), Path(monitor), *(each.file for each in tariffs.values())])
    declared = dict(features) if isinstance(features, Mapping) else dict.fromkeys(features)
    version = settings.get("columns", {}).get("version")
    as_written = [version] if version else []
    frames = read_pair(reference, monitor, _columns(declared, settings), options or FileOptions(), as_written)
    labels = (Path(reference).name, Path(monitor).name)
    labels = labels if labels[0] != labels[1] else (f"{labels[0]} (reference)", f"{labels[1]} (monitor)")
    result = assess(frames[0], frames[1], features=declared, labels=labels, **settings)
    if out is not None:
        write_out(Path(out), result, render_pack(result))
    return result


def challenge(
    file: Path,
    *,
    features: Mapping[str, Any] | None = None,
    out: Path | None = None,
    options: FileOptions | None = None,
    mode: Mode = "routine",
    **settings: Any,
) -> Challenge:
    """Reads one file and runs `challenge` on it. The arguments are as in `compare`."""
    settings |= (tariffs := read_tariffs(settings))
    if out is not None:
        check_out(out, [file, *(each.file for each in tariffs.values())])
    declared = dict(features or {})
    frame = read_table(file, _columns(declared, settings), options or FileOptions())
    answer = challenge_frame(frame, features=declared, label=file.name, **settings)
    if out is not None:
        write_out(out, answer, render_challenge_pack(answer, full=mode == "governance"))
    return answer


def _columns(features: Iterable[str], settings: Mapping[str, Any]) -> list[str]:
    development = settings.get("development")
    segment = development.get("by") if isinstance(development, Mapping) else getattr(development, "by", None)
    named = {key: settings.get(key) for key in Columns.model_fields if key != "version"} | settings.get("columns", {})
    names = [name for name in (*named.values(), segment, *features) if name]
    factors = [name for key in TARIFF_COLUMNS if settings.get(key) for name in settings[key].table.factors]
    return names + [name for name in factors if folded(name) not in map(folded, names)]
