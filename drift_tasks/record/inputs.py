"""What a run was given: with its extracts and its memory, enough to compute its result again."""

import hashlib
import os
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.project import ModelConfig
from drift_tasks.config.spec import ModelSpec
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span


class Inputs(Frozen):
    run_id: str
    info: RunInfo
    periods: dict[str, Span]  # of the reference and the monitor, and the first of the timeline
    changed: list[Span] = []  # the periods whose data differ from an earlier run's
    corrected: list[Span] = []  # those of them whose claims had settled
    reference_overridden: bool
    other_length: bool = False  # than the periods in which the model is monitored
    send_off: bool = False
    pack_follows_price: bool = False  # the sealed pack says what its price's list then was, unlike result.json
    extracted_at: datetime
    configuration: dict[str, Any]  # the model's, with every default and its seed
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
