"""Checks a run folder against its seal, and its result against a fresh computation from its extracts."""

import math
from collections.abc import Iterator
from typing import Any

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import Memory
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
    RunFolder,
    Seal,
    software_versions,
)
from drift_tasks.record.inputs import Inputs
from drift_tasks.sources.stored import open_windows
from drift_tasks.storage import files_under, sha256

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-6, 1e-9
_DIFFERENCES_SHOWN = 20
_FILE_BROWSERS_OWN = (".DS_Store", "Thumbs.db", "desktop.ini")


class Verification(Frozen):
    folder: str
    altered: list[str]
    missing: list[str]
    added: list[str]
    extracts_expired: bool
    recomputed: bool
    differences: list[str]
    version_changes: list[str]

    @property
    def ok(self) -> bool:
        return not (self.altered or self.missing or self.added or self.differences)

    def lines(self) -> list[str]:
        faults = {"Altered": self.altered, "Missing": self.missing, "Added": self.added}
        lines = [f"{fault} since it was sealed: {name}" for fault, names in faults.items() for name in names]
        lines = lines or ["Every sealed file is as it was written."]
        if self.extracts_expired:
            return [*lines, "The extracts have expired, so the result cannot be recomputed."]
        if not self.recomputed:
            return [*lines, "The result was not recomputed, since what it was computed from has changed."]
        if not self.differences:
            return [*lines, "Recomputed from the stored extracts, the result is the same."]
        lines += [f"Differs when recomputed: {difference}" for difference in self.differences[:_DIFFERENCES_SHOWN]]
        if len(self.differences) > _DIFFERENCES_SHOWN:
            lines.append(f"{len(self.differences) - _DIFFERENCES_SHOWN} more values differ.")
        if self.version_changes:
            lines.append(f"The software has changed since the run: {', '.join(self.version_changes)}.")
        return lines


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
    return Verification(
        folder=str(folder.path),
        altered=sorted(faulty & present),
        missing=sorted(faulty - present),
        added=sorted(present - expected),
        extracts_expired=expired,
        recomputed=stored is not None,
        differences=[] if stored is None else list(differences(stored, _recompute(folder).to_dict())),
        version_changes=[
            f"{name} {seal.versions.get(name)} to {now}"
            for name, now in software_versions().items()
            if seal.versions.get(name) != now
        ],
    )


def differences(stored: Any, fresh: Any, key: str = "") -> Iterator[str]:
    """Keys that only the fresh result has are no difference, since a later release may add some."""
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


def _recompute(folder: RunFolder) -> Result:
    inputs = folder.read(INPUTS, Inputs)
    return Assessor(inputs.spec, open_windows(folder.extracts), inputs.info).run(folder.read(MEMORY, Memory))
