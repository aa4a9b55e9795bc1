"""Checks a run's files against their stored hashes (the seal), and recomputes its result from its data extracts."""

import math
from collections.abc import Iterator
from typing import Any

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import METHOD_VERSION
from drift_tasks.decision.timeline import Timeline
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.record.folder import (
    EVENTS,
    EXPIRED,
    EXTRACTS,
    INPUTS,
    MEMORY,
    RESULT,
    SEAL,
    WORK,
    Inputs,
    RunFolder,
    Seal,
    software_versions,
)
from drift_tasks.record.totals import TOTALS, DamagedTotals, SealedTimeline, TotalsStore
from drift_tasks.sources.stored import open_windows
from drift_tasks.storage import files_under, sha256

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-6, 1e-9
_DIFFERENCES_SHOWN = 20
_FILE_BROWSERS_OWN = (".DS_Store", "Thumbs.db", "desktop.ini")

_TOTALS_ABSENT = (
    "The verdict was not recomputed, since it also rests on the totals of earlier periods, which are stored once under "
    f"`output`. To verify it, copy the folder {TOTALS} from there to beside this run's folder."
)
# The figures that every version of the method defines alike, so they can be checked in any older run.
_UNCHANGED: dict[str, Any] = {
    "ae": ("actual", "expected", "exposure", "ratio"),
    "gini": {"reference": (), "monitor": (), "adjusted": ("benchmark", "change")},
    "murphy": ("deviance", "unc", "dsc", "mcb", "gmcb", "lmcb"),
}


class Verification(Frozen):
    folder: str
    altered: list[str]
    missing: list[str]
    added: list[str]
    extracts_expired: bool
    recomputed: bool
    differences: list[str]
    version_changes: list[str]
    damaged_totals: list[str] = []  # one message for each file of totals that is altered or missing
    in_part: str | None = None  # why only the period's own figures were recomputed, in sentences

    @property
    def ok(self) -> bool:
        return not (self.altered or self.missing or self.added or self.differences or self.damaged_totals)

    def lines(self) -> list[str]:
        faults = {"Altered": self.altered, "Missing": self.missing, "Added": self.added}
        lines = [f"{fault} since it was sealed: {name}" for fault, names in faults.items() for name in names]
        lines = lines + self.damaged_totals or ["Every sealed file is as it was written."]
        if self.extracts_expired:
            return [*lines, "The extracts have expired, so the result cannot be recomputed."]
        if not self.recomputed:
            return [*lines, "The result was not recomputed, since what it was computed from has changed."]
        if self.in_part and not self.differences:
            same = "the A/E and its totals, the raw and adjusted Gini and the Murphy parts are the same"
            return [*lines, f"Recomputed from the stored extracts, {same}.", self.in_part]
        if not self.differences:
            return [*lines, "Recomputed from the stored extracts, the result is the same."]
        lines += [f"Differs when recomputed: {difference}" for difference in self.differences[:_DIFFERENCES_SHOWN]]
        if len(self.differences) > _DIFFERENCES_SHOWN:
            lines.append(f"{len(self.differences) - _DIFFERENCES_SHOWN} more values differ.")
        if self.version_changes:
            lines.append(f"The software has changed since the run: {', '.join(self.version_changes)}.")
        return [*lines, self.in_part] if self.in_part else lines


def verify_folder(folder: RunFolder) -> Verification:
    seal = folder.read(SEAL, Seal)
    present = {name for name in files_under(folder.path) if _is_checked(name)}
    expired = folder.event_time(EXPIRED) is not None

    def changed(hashes: dict[str, str]) -> set[str]:
        return {name for name in hashes if name not in present or sha256(folder.path / name) != hashes[name]}

    expected, faulty = set(seal.files), changed(seal.files)
    if INPUTS in faulty or expired:
        present = {name for name in present if not name.startswith(f"{EXTRACTS}/")}
    else:
        extracts = {f"{EXTRACTS}/{name}": digest for name, digest in folder.read(INPUTS, Inputs).extracts.items()}
        expected, faulty = expected | set(extracts), faulty | changed(extracts)

    sources_whole = not any(name in (INPUTS, MEMORY) or name.startswith(f"{EXTRACTS}/") for name in faulty)
    stored = folder.read_json(RESULT) if sources_whole and not expired and RESULT in present else None
    older = _older_method(folder, stored, seal)
    beside, in_output = TotalsStore(folder.path.parent), TotalsStore(folder.path.parent.parent.parent)
    earlier, store, damaged = None, beside if beside.folder.exists() else in_output, []
    if stored is not None and not older:
        sealed = folder.read(MEMORY, SealedTimeline)
        if store.folder.exists() or not sealed.earlier:
            try:
                earlier = store.load_timeline(sealed)
            except DamagedTotals as damage:
                stored, damaged = None, [f"{damage} Restore it from a backup."]
    return Verification(
        folder=str(folder.path),
        altered=sorted(faulty & present),
        missing=sorted(faulty - present),
        added=sorted(present - expected),
        extracts_expired=expired,
        recomputed=stored is not None,
        differences=[] if stored is None else list(_differences_when_recomputed(folder, stored, earlier)),
        damaged_totals=damaged,
        in_part=None if stored is None or earlier else older or _TOTALS_ABSENT,
        version_changes=[
            f"{name} {seal.versions.get(name)} to {now}"
            for name, now in software_versions().items()
            if seal.versions.get(name) != now
        ],
    )


def differences(stored: Any, fresh: Any, key: str = "") -> Iterator[str]:
    """Describes each value that differs. Keys that only the fresh result has are ignored, as a release may add some."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for name, value in stored.items():
            yield from differences(value, fresh.get(name), f"{key}.{name}" if key else name)
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for position, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from differences(*pair, key=f"{key}[{position}]")
    elif not _same(stored, fresh):
        yield f"{key} was {stored!r:.80}, now {fresh!r:.80}"


def _same(stored: Any, fresh: Any) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    return bool(stored == fresh)


def _is_checked(name: str) -> bool:
    apart = name == SEAL or name.startswith((f"{EVENTS}/", f"{WORK}/"))
    return not apart and name.rpartition("/")[2] not in _FILE_BROWSERS_OWN


def _older_method(folder: RunFolder, stored: Any, seal: Seal) -> str | None:
    """A note on what cannot be recomputed if the run used an earlier version of the method, and otherwise None."""
    if not isinstance(stored, dict):
        return None
    method, release = stored.get("method_version", 1), seal.versions["drift-tasks"]
    if method not in range(1, METHOD_VERSION + 1):
        raise InputError(f"{folder.path} has method {method}, from a later release. Upgrade drift-tasks to {release}.")
    if method == METHOD_VERSION:
        return None
    return (
        f"The run used method {method}, and this release has method {METHOD_VERSION}. So the verdict, its findings "
        "and factor, the tests, the PSIs, the bands and the segments were not recomputed. "
        f"drift-tasks {release}, which made the run, would recompute them."
    )


def _differences_when_recomputed(folder: RunFolder, stored: Any, earlier: Timeline | None) -> Iterator[str]:
    """Without the `earlier` timeline, only the period's own figures are compared."""
    inputs = folder.read(INPUTS, Inputs)
    fresh = Assessor(inputs.spec, open_windows(folder.extracts), inputs.info).run(earlier or Timeline()).to_dict()
    return differences(stored if earlier else _only(stored, _UNCHANGED), fresh)


def _only(document: Any, keys: Any) -> Any:
    """The part of a result that nested `keys` name."""
    if not (keys and isinstance(document, dict)):
        return document
    return {key: _only(document.get(key), keys[key] if isinstance(keys, dict) else ()) for key in keys}
