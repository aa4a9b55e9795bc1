"""Two files to a result, with no configuration and no history."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drift_tasks.assessment.notebook import assess
from drift_tasks.assessment.result import Result
from drift_tasks.config.files import FileOptions
from drift_tasks.config.spec import Columns
from drift_tasks.reporting.pack import render_pack
from drift_tasks.sources.files import read_pair
from drift_tasks.sources.frames import feature_types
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
    """`settings` are those of `assess`. A feature with no type gets one from the files. `out` gets the pack."""
    if out is not None:
        check_out(Path(out), [Path(reference), Path(monitor)])
    declared = dict(features) if isinstance(features, Mapping) else dict.fromkeys(features)
    development = settings.get("development")
    segment = development.get("by") if isinstance(development, Mapping) else getattr(development, "by", None)
    named = {key: settings.get(key) for key in Columns.model_fields if key != "version"} | settings.get("columns", {})
    columns = [name for name in (*named.values(), segment, *declared) if name]
    frames = read_pair(reference, monitor, columns, options or FileOptions())
    inferred = feature_types(frames[0], frames[1], [name for name, kind in declared.items() if kind is None])
    labels = (Path(reference).name, Path(monitor).name)
    labels = labels if labels[0] != labels[1] else (f"{labels[0]} (reference)", f"{labels[1]} (monitor)")
    result = assess(frames[0], frames[1], features=declared | inferred, labels=labels, **settings)
    if out is not None:
        write_out(Path(out), result, render_pack(result))
    return result
