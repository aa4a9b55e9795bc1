"""A team's own name, logo and templates for its reports and mail."""

from pathlib import Path

from pydantic import field_validator

from drift_tasks.config.fields import FilePath, Text
from drift_tasks.frozen import Frozen

LOGO_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}
_LARGEST_LOGO = 300_000  # bytes: every report holds a copy


class Branding(Frozen):
    team: Text | None = None
    logo: FilePath | None = None
    template: FilePath | None = None  # extends report.html
    mail_template: FilePath | None = None  # extends mail/report.html
    always_full: bool = False  # writes the full report and its PDF in routine mode too, as in governance mode

    @field_validator("logo", "template", "mail_template")
    @classmethod
    def _exists(cls, path: Path | None) -> Path | None:
        if path and not path.is_file():
            raise ValueError(f"there is no file {path}")
        return path

    @field_validator("logo")
    @classmethod
    def _is_a_small_picture(cls, path: Path | None) -> Path | None:
        if path and (path.suffix.lower() not in LOGO_TYPES or path.stat().st_size > _LARGEST_LOGO):
            raise ValueError(f"the logo must be a PNG, JPEG or SVG file of at most {_LARGEST_LOGO // 1000} kB")
        return path
