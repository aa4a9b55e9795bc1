"""Writes a result's pack (its report files) into a folder of the user's choice, overwriting only an earlier pack."""

from collections.abc import Sequence
from pathlib import Path

from drift_tasks.assessment.challenge import Challenge
from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.record.folder import PACK, RESULT, SEAL, RunFolder, SealedRun, to_json
from drift_tasks.record.history import Record
from drift_tasks.steps.model_record import ModelRecord, Today, current_pack
from drift_tasks.storage import location, storage_errors, write_whole

_WRITTEN = (*PACK, RESULT)


def full_pack(run_folder: str | Path, out: Path, config: Config | None = None) -> list[Path]:
    """Writes a sealed run's full pack, with its latest sign-off. `config` adds branding and later runs' decisions."""
    check_out(out)
    folder = RunFolder(location(run_folder))
    with storage_errors(folder.path):
        sealed = SealedRun(folder)
        now = Today(advice=sealed.result.advice.signed(folder.latest_sign_off()))
        past = ModelRecord(Record(config), sealed.inputs.info.model) if config else None
        if past and sealed.inputs.run_id in past.advice:
            now = past.today(past.entry(sealed.inputs.run_id))
        _, pack = current_pack(sealed, now, config.report if config else None, redraw_in_full=True)
        return write_out(out, sealed.result, pack)


def check_out(out: Path, inputs: Sequence[Path] = ()) -> None:
    with storage_errors(location(out)):
        refuse_sealed(out)
        taken = [out / name for name in _WRITTEN if (out / name).exists()]
        for path in taken:
            if out / RESULT not in taken or path.resolve() in map(Path.resolve, inputs):
                raise InputError(f"{path} would be overwritten. Choose another folder.")


def refuse_sealed(out: Path) -> None:
    if any((folder / SEAL).exists() for folder in (out, *out.resolve().parents)):
        raise InputError(f"{out} is part of a sealed run, which must not change. Choose another folder.")


def write_out(out: Path, result: Result | Challenge, pack: dict[str, bytes]) -> list[Path]:
    files, folder = pack | {RESULT: to_json(result.to_dict())}, location(out)
    with storage_errors(folder):
        for name in set(_WRITTEN) - set(files):  # otherwise an earlier pack's PDF would pass for part of this pack
            (folder / name).unlink(missing_ok=True)
        for name, content in files.items():
            write_whole(folder / name, content)
    return [out / name for name in files]
