"""Checks a run's files against their stored hashes (the seal), and recomputes its result from its data extracts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import METHOD_VERSION
from drift_tasks.decision.timeline import Timeline
from drift_tasks.errors import InputError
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


@dataclass
class Verification:
    folder: str
    altered: list[str]
    missing: list[str]
    added: list[str]
    extracts_expired: bool
    recomputed: bool = False
    differences: list[str] = field(default_factory=list)
    damaged_totals: list[str] = field(default_factory=list)  # a sentence on a file that is altered or missing
    outcome: list[str] = field(default_factory=list)  # in sentences, what recomputing showed or why it was not done

    @property
    def ok(self) -> bool:
        return not (self.altered or self.missing or self.added or self.differences or self.damaged_totals)

    def lines(self) -> list[str]:
        faults = {"Altered": self.altered, "Missing": self.missing, "Added": self.added}
        lines = [f"{fault} since it was sealed: {name}" for fault, names in faults.items() for name in names]
        return (lines + self.damaged_totals or ["Every sealed file is as it was written."]) + self.outcome


def verify_folder(folder: RunFolder) -> Verification:
    seal, expired = folder.read(SEAL, Seal), folder.event_time(EXPIRED) is not None
    hashes, present = dict(seal.files), set(filter(_is_checked, files_under(folder.path)))

    def is_faulty(name: str) -> bool:
        return name not in present or sha256(folder.path / name) != hashes[name]

    if expired or is_faulty(INPUTS):  # the extracts' hashes are in inputs.json
        present = {name for name in present if not name.startswith(f"{EXTRACTS}/")}
    else:
        hashes |= {f"{EXTRACTS}/{name}": digest for name, digest in folder.read(INPUTS, Inputs).extracts.items()}
    faulty = set(filter(is_faulty, hashes))
    altered, missing, added = sorted(faulty & present), sorted(faulty - present), sorted(present - set(hashes))
    found = Verification(str(folder.path), altered, missing, added, expired)

    sources_are_whole = not any(name in (INPUTS, MEMORY) or name.startswith(f"{EXTRACTS}/") for name in faulty)
    if expired:
        found.outcome = ["The extracts have expired, so the result cannot be recomputed."]
    elif sources_are_whole and RESULT in present and isinstance(stored := folder.read_json(RESULT), dict):
        try:
            found.differences, found.outcome = _recompute(folder, stored, seal)
            found.recomputed = True
        except DamagedTotals as damage:
            found.damaged_totals = [f"{damage} Restore it from a backup, and the result can be recomputed."]
    else:
        found.outcome = ["The result was not recomputed, since what it was computed from has changed."]
    return found


def _recompute(folder: RunFolder, stored: dict[str, Any], seal: Seal) -> tuple[list[str], list[str]]:
    """The values that differ when the result is recomputed, and the sentences that say so."""
    older = _older_method(folder, stored.get("method_version", 1), seal.versions["drift-tasks"])
    earlier, inputs = None if older else _earlier_periods(folder), folder.read(INPUTS, Inputs)
    fresh = Assessor(inputs.spec, open_windows(folder.extracts), inputs.info).run(earlier or Timeline()).to_dict()
    found = list(differences(stored if earlier else _only(stored, _UNCHANGED), fresh))

    same = "the result is" if earlier else "the A/E and its totals, the raw and adjusted Gini and the Murphy parts are"
    said = [f"Differs when recomputed: {difference}" for difference in found[:_DIFFERENCES_SHOWN]]
    if len(found) > _DIFFERENCES_SHOWN:
        said.append(f"{len(found) - _DIFFERENCES_SHOWN} more values differ.")
    then, now = seal.versions, software_versions()
    upgrades = [f"{name} {then.get(name)} to {now[name]}" for name in now if then.get(name) != now[name]]
    if not found:
        said.append(f"Recomputed from the stored extracts, {same} the same.")
    elif upgrades:
        said.append(f"The software has changed since the run: {', '.join(upgrades)}.")
    return found, said if earlier else [*said, older or _TOTALS_ABSENT]


def _earlier_periods(folder: RunFolder) -> Timeline | None:
    """The run's timeline. None if it needs totals that are neither beside its folder nor under its `output`."""
    sealed = folder.read(MEMORY, SealedTimeline)
    for store in map(TotalsStore, (folder.path.parent, folder.path.parent.parent.parent)):
        if store.folder.exists() or not sealed.earlier:
            return store.load_timeline(sealed)
    return None


def differences(stored: Any, fresh: Any, key: str = "") -> Iterator[str]:
    """Describes each value that differs. Keys that only the fresh result has are ignored, as a release may add some."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for name, value in stored.items():
            yield from differences(value, fresh.get(name), f"{key}.{name}" if key else name)
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for position, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from differences(*pair, key=f"{key}[{position}]")
    elif stored != fresh and not _is_rounding(stored, fresh):
        yield f"{key} was {stored!r:.80}, now {fresh!r:.80}"


def _is_rounding(stored: Any, fresh: Any) -> bool:
    are_floats = isinstance(stored, float) and isinstance(fresh, float)
    return are_floats and math.isclose(stored, fresh, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)


def _is_checked(name: str) -> bool:
    apart = name == SEAL or name.startswith((f"{EVENTS}/", f"{WORK}/"))
    return not apart and name.rpartition("/")[2] not in _FILE_BROWSERS_OWN


def _older_method(folder: RunFolder, method: int, release: str) -> str | None:
    """A note on what cannot be recomputed if the run used an earlier version of the method, and otherwise None."""
    if method not in range(1, METHOD_VERSION + 1):
        raise InputError(f"{folder.path} has method {method}, from a later release. Upgrade drift-tasks to {release}.")
    if method == METHOD_VERSION:
        return None
    return (
        f"The run used method {method}, and this release has method {METHOD_VERSION}. So the verdict, its findings "
        "and factor, the tests, the PSIs, the bands and the segments were not recomputed. "
        f"drift-tasks {release}, which made the run, would recompute them."
    )


def _only(document: Any, keys: Any) -> Any:
    """The part of a result that nested `keys` name."""
    if not (keys and isinstance(document, dict)):
        return document
    return {key: _only(document.get(key), keys[key] if isinstance(keys, dict) else ()) for key in keys}
