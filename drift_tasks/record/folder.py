"""One run's folder. Finishing a run "seals" it: its files' hashes go in seal.json, so that later edits are detected.

The folder also holds the extracted data, unfinished work, and "events": files that log sign-offs, mails and the like.
"""

import hashlib
import json
import os
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from upath import UPath

from drift_tasks.assessment.result import FORMAT_VERSION, Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.project import ModelConfig
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.review import SignOff
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.storage import files_under, is_local, path_part, remove_tree, sha256, write_whole

RESULT, REPORT, INPUTS, MEMORY, SEAL = "result.json", "report.html", "inputs.json", "memory.json", "seal.json"
EXTRACTS, EVENTS, WORK = "extracts", "events", "work"
STARTED, EXPIRED = "started", "extracts-expired"
SIGN_OFF, CHANGES, MAIL = "sign-off-", "changes-", "mail-"  # how the names of these events begin
PACK = (REPORT, "report.pdf", "tables.xlsx", "proposed_tariff.csv")

Stored = TypeVar("Stored", bound=Frozen)


class Inputs(Frozen):
    """What a run was given. With the extracts and earlier periods' totals (memory.json), it reproduces the result."""

    run_id: str
    info: RunInfo
    periods: dict[str, Span]  # keyed by "reference", "monitor" and "first" (the model version's first reference)
    changed: list[Span] = []  # the periods whose data differ from an earlier run's
    corrected: list[Span] = []  # the periods in `changed` whose claims were already fully developed
    reference_overridden: bool
    other_length: bool = False  # the period's length differs from the model's usual one
    send_off: bool = False
    # The sealed report shows the changes chosen jointly for a price's models; result.json has this model's own.
    pack_follows_price: bool = False
    extracted_at: datetime
    configuration: dict[str, Any]  # the model's settings, with every default and the seed filled in
    sql: dict[str, str]
    extracts: dict[str, str]  # the SHA-256 of each file

    @property
    def data_hash(self) -> str:
        """One hash of all the extracts: what `sha256sum * | sha256sum` prints in their folder, in the C locale."""
        listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(self.extracts.items()))
        return hashlib.sha256(listing.encode()).hexdigest()

    def provenance(self, versions: dict[str, str]) -> dict[str, str]:
        return {
            "Run": self.run_id,
            "Extracted": f"{self.extracted_at:%Y-%m-%d %H:%M} UTC",
            "Software": ", ".join(f"{name} {version}" for name, version in versions.items()),
            "Data (SHA-256)": self.data_hash,
        }

    @property
    def spec(self) -> ModelSpec:
        values = {key: value for key, value in self.configuration.items() if key in ModelSpec.model_fields}
        return ModelSpec.model_validate(values, context={"folder": Path()})


def stored_configuration(model: ModelConfig) -> dict[str, Any]:
    """The model's settings as stored: without the database's URL, and with paths relative to the configuration."""

    def portable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: portable(item) for key, item in value.items()}
        if isinstance(value, Path):
            folder = model.source.folder
            return Path(os.path.relpath(value, folder)).as_posix() if value.anchor == folder.anchor else value.name
        return value

    return to_jsonable_python(portable(model.model_dump()))


class Seal(Frozen):
    format_version: int
    sealed_at: datetime
    versions: dict[str, str]
    files: dict[str, str]  # the SHA-256 of each


class MailEvent(Frozen):
    at: datetime
    to: list[str]
    mail_key: str
    signed: bool | None = None  # only release 0.2 wrote this, and nothing reads it


@cache
def software_versions() -> dict[str, str]:
    packages = ("drift-tasks", "numpy", "scipy", "pandas", "pyarrow")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def to_json(value: Any) -> bytes:
    plain = value.model_dump(mode="json") if isinstance(value, Frozen) else value
    return (json.dumps(plain, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def relative_folder(model: str, period: Period, run_id: str) -> str:
    return f"{path_part(model)}/{period}/{path_part(run_id)}"


def list_runs(output: UPath, model: str | None = None) -> dict[str, set[str]]:
    """Maps each run folder of the model, or of all models, to its top-level names and the paths of its events."""
    above = (path_part(model),) if model else ()
    root = output.joinpath(*above)
    if is_local(root):  # on a disk it is fastest to skip the extracts; in a bucket, to list everything at once
        runs = "*/*" if model else "[!_]*/*/*"
        disk = Path(root.path)
        paths = [
            path.parts[len(disk.parts) :] for inside in ("*", f"{EVENTS}/*") for path in disk.glob(f"{runs}/{inside}")
        ]
    else:
        paths = [tuple(path.split("/")) for path in files_under(root)]
    found: dict[str, set[str]] = defaultdict(set)
    for path in sorted(paths):
        match (*above, *path):
            # Folders such as _site and _totals hold no runs.
            case [name, period, run, top, *inner] if not name.startswith("_"):
                found[f"{name}/{period}/{run}"] |= {top, "/".join([top, *inner])} if top == EVENTS else {top}
    return found


def sealed_runs(output: UPath, model: str) -> dict[str, list[str]]:
    """The folder of each of the model's sealed runs, under `output`, with the names of its events."""
    return {
        folder: sorted(name.removeprefix(f"{EVENTS}/") for name in names if name.startswith(f"{EVENTS}/"))
        for folder, names in list_runs(output, model).items()
        if _is_sealed(names.__contains__) and not names.isdisjoint((SEAL, EVENTS))  # exported reports have neither
    }


def _is_sealed(has: Callable[[str], bool]) -> bool:
    # A sealed run whose result was deleted must not be computed afresh under its old name, nor be forgotten.
    return has(RESULT) or (has(SEAL) and not has(WORK))


class RunFolder:
    """result.json is written last, so a folder that has one is complete."""

    def __init__(self, path: UPath) -> None:
        self.path = path
        self.extracts = path / EXTRACTS
        self.work = path / WORK

    @property
    def is_sealed(self) -> bool:
        return _is_sealed(lambda name: (self.path / name).exists())

    def start(self) -> None:
        """Clears what an earlier attempt left."""
        self.discard()
        self.add_event(STARTED, {"at": datetime.now(UTC).isoformat()})

    def extract_hashes(self) -> dict[str, str]:
        return {name: sha256(self.extracts / name) for name in files_under(self.extracts)}

    def discard(self) -> None:
        # Removing in this order means that a killed process leaves neither a folder that seems sealed, nor extracts
        # that the clean-up in retention.py would miss.
        (self.path / SEAL).unlink(missing_ok=True)
        for part in (self.work, self.extracts, self.path):
            remove_tree(part)

    @contextmanager
    def abandoned_on_failure(self) -> Iterator[None]:
        """Clears up after a failure as far as the storage allows. retention.py later removes the rest."""
        try:
            yield
        except BaseException:
            with suppress(Exception):
                if not self.is_sealed:
                    self.discard()
            raise

    def save_work(self, name: str, value: Frozen) -> None:
        write_whole(self.work / name, json.dumps(value.model_dump(mode="json"), allow_nan=False).encode())

    def load_work(self, name: str, kind: type[Stored]) -> Stored | None:
        try:
            return kind.model_validate_json((self.work / name).read_bytes())
        except FileNotFoundError:
            return None

    def seal(self, files: dict[str, bytes]) -> None:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        seal = Seal(
            format_version=FORMAT_VERSION, sealed_at=datetime.now(UTC), versions=software_versions(), files=hashes
        )
        files = files | {SEAL: to_json(seal)}
        for name in sorted(files, key=lambda name: name == RESULT):
            write_whole(self.path / name, files[name], scratch=self.work)

    def read_json(self, name: str) -> Any:
        """The file's parsed content, or None if it is not valid JSON."""
        try:
            return json.loads((self.path / name).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} has no {name}, so it is not the folder of a finished run.") from None
        except ValueError:
            return None

    def read(self, name: str, kind: type[Stored]) -> Stored:
        values = self.read_json(name)
        written_as = values.get("format_version") if isinstance(values, dict) else None
        if isinstance(written_as, int) and written_as > FORMAT_VERSION:
            raise InputError(f"{self.path} has format {written_as}, from a later release. Upgrade drift-tasks.")
        try:
            return kind.model_validate(values)
        except ValidationError:
            raise InputError(f"{self.path / name} is damaged. Restore it from a backup.") from None

    def require_unchanged(self, *names: str) -> None:
        """Raises an error if any of these sealed files has changed. With no names, it checks them all."""
        sealed = self.read(SEAL, Seal).files
        for name in names or sealed:
            if not (self.path / name).exists() or sha256(self.path / name) != sealed.get(name):
                raise InputError(f"{self.path / name} has changed since it was sealed. Restore it, or run again.")

    def read_sealed(self, name: str, kind: type[Stored]) -> Stored:
        self.require_unchanged(name)
        return self.read(name, kind)

    def add_event(self, name: str, details: dict[str, Any]) -> None:
        write_whole(self.path / EVENTS / f"{name}.json", to_json(details))

    def add_dated_event(self, kind: str, at: datetime, event: Frozen) -> None:
        """`kind` is SIGN_OFF, CHANGES or MAIL."""
        self.add_event(f"{kind}{at:%Y%m%dT%H%M%S%f}", event.model_dump(mode="json", exclude_none=True))

    def latest_sign_off(self) -> SignOff | None:
        names = [name for name in files_under(self.path / EVENTS) if name.startswith(SIGN_OFF)]
        return self.read(f"{EVENTS}/{names[-1]}", SignOff) if names else None

    def event_time(self, name: str) -> datetime | None:
        try:
            return datetime.fromisoformat(json.loads((self.path / EVENTS / f"{name}.json").read_bytes())["at"])
        except (FileNotFoundError, ValueError, KeyError):
            return None


class SealedRun:
    """All of a finished run's files, checked against their seal. `pack` is the report in each of its formats."""

    def __init__(self, folder: RunFolder) -> None:
        folder.require_unchanged()
        seal = folder.read(SEAL, Seal)
        self.inputs, self.result = folder.read(INPUTS, Inputs), folder.read(RESULT, Result)
        self.provenance = self.inputs.provenance(seal.versions)
        self.pack = {name: (folder.path / name).read_bytes() for name in seal.files if name in PACK}
