"""Two files to a result, with no configuration and no history."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drift_tasks.assessment.notebook import assess
from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.config.files import FileOptions
from drift_tasks.errors import InputError
from drift_tasks.record.folder import REPORT, RESULT, SEAL, to_json
from drift_tasks.record.storage import location, storage_errors, write_whole
from drift_tasks.reporting.pack import render_pack
from drift_tasks.sources.files import read_table
from drift_tasks.sources.frames import feature_types

_COLUMNS = ("actual", "predicted", "exposure", "policy_id", "claim_count", "date")
_WRITTEN = (REPORT, "report.pdf", "tables.xlsx", RESULT)


def compare(
    reference: Path,
    monitor: Path,
    *,
    features: Sequence[str] | Mapping[str, str | None] = (),
    out: Path | None = None,
    options: FileOptions | None = None,
    **settings: Any,
) -> Result:
    """`settings` are those of `assess`. A feature with no type gets one from the files. `out` gets the pack."""
    if out is not None:
        _check_out(Path(out), [Path(reference), Path(monitor)])
    declared = dict(features) if isinstance(features, Mapping) else dict.fromkeys(features)
    columns = list(dict.fromkeys([*(settings[key] for key in _COLUMNS if settings.get(key)), *declared]))
    frames = [read_table(Path(path), columns, options or FileOptions()) for path in (reference, monitor)]
    inferred = feature_types(frames[0], frames[1], [name for name, kind in declared.items() if kind is None])
    labels = (Path(reference).name, Path(monitor).name)
    labels = labels if labels[0] != labels[1] else (f"{labels[0]} (reference)", f"{labels[1]} (monitor)")
    result = assess(frames[0], frames[1], features=declared | inferred, labels=labels, **settings)
    if out is not None:
        _write(Path(out), result)
    return result


def _check_out(out: Path, inputs: list[Path]) -> None:
    """Only an earlier comparison may be replaced."""
    with storage_errors(location(out)):
        taken = [out / name for name in _WRITTEN if (out / name).exists()]
        if (out / SEAL).exists():
            raise InputError(f"{out} holds a sealed run, which must not change. Choose another folder.")
        for path in taken:
            if out / RESULT not in taken or path.resolve() in map(Path.resolve, inputs):
                raise InputError(f"{path} would be overwritten. Choose another folder.")


def _write(out: Path, result: Result) -> None:
    files = render_pack(result, Branding()) | {RESULT: to_json(result.to_dict())}
    folder = location(out)
    with storage_errors(folder):
        for name in set(_WRITTEN) - set(files):  # or an earlier comparison's PDF would pass for this one's
            (folder / name).unlink(missing_ok=True)
        for name, content in files.items():
            write_whole(folder / name, content)
