"""Files in a directory or on object storage, written whole or not at all."""

import errno
import hashlib
import os
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec
from upath import UPath

from drift_tasks.errors import InputError, TransientError

_PLAIN = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}")  # Windows reserves those names
# Errors that a retry will not fix.
_LASTING = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.EISDIR, errno.ENAMETOOLONG)
_DRIVERS = {
    **dict.fromkeys(("s3", "s3a"), "this package's s3 extra"),
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "adlfs"),
}
_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec", "gcsfs", "google", "azure")


def path_part(name: str) -> str:
    """A readable file name that no other name shares, even where letter case is ignored."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"\W+", "-", unicodedata.normalize("NFC", name))[:40].strip("-")
    return f"{readable or 'name'}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def location(where: str | Path | UPath) -> UPath:
    if "://" not in str(where):
        return UPath(Path(str(where)).absolute())
    scheme = str(where).partition("://")[0]
    try:
        fsspec.get_filesystem_class(scheme)  # fails now if the driver is missing, rather than at the first write
        # Other workers write here too, so a remembered listing would be stale.
        path = UPath(str(where), use_listings_cache=False)
    except (ImportError, ValueError):
        fix = f"Install {_DRIVERS[scheme]}." if scheme in _DRIVERS else "Give a folder, or s3://, gs:// or az://."
        raise InputError(f"No driver is installed for {scheme}:// storage. {fix}") from None
    return UPath(path.path) if is_local(path) else path


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file", "local")


@contextmanager
def storage_errors(root: UPath | str) -> Iterator[None]:
    """Turns a failure of the storage under `root` into an error that names the cause and the fix."""
    try:
        yield
    except OSError as error:
        cause = f"Cannot use {root}: {error.strerror or error}."
        if error.errno in _LASTING or isinstance(error, PermissionError):
            raise InputError(f"{cause} Check that it is a folder which this user may read and write.") from None
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise TransientError(f"{cause} Free some space, or set keep_extracts_days, and run again.") from None
        raise TransientError(f"{cause} Check that the storage exists and is reachable, and run again.") from None
    except Exception as error:
        # A driver passes on its client's network and credential errors, which are no OSErrors.
        if not type(error).__module__.startswith(_CLIENTS):
            raise
        raise TransientError(
            f"Cannot use {root}: {type(error).__name__}. Check the storage's endpoint and credentials, and run again."
        ) from None


def write_whole(path: UPath, content: bytes | memoryview, scratch: UPath | None = None, mode: int = 0o666) -> None:
    """Writes atomically, so a reader sees the old file or the new one.

    A killed process leaves at most a partial file in `scratch`, which by default is the file's own folder.
    """
    if not is_local(path):
        path.fs.pipe_file(path.path, bytes(content))
        return
    partial = Path((scratch or path.parent).path) / f".{secrets.token_hex(8)}.partial"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path.path)
    finally:
        partial.unlink(missing_ok=True)


def make_private(folder: UPath) -> None:
    """Lets only the owner into a local folder. In a bucket, the bucket's own policy decides."""
    if is_local(folder):
        Path(folder.path).mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(folder.path).chmod(0o700)


def sha256(path: UPath) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def files_under(folder: UPath) -> list[str]:
    """The paths of all files under `folder`, relative to it. The list is empty if the folder does not exist."""
    return sorted(path[len(folder.path.rstrip("/")) + 1 :] for path in folder.fs.find(folder.path))


def remove_tree(folder: UPath) -> None:
    with suppress(FileNotFoundError):
        folder.fs.rm(folder.path, recursive=True)
