"""Files that must never be half-written or misread: atomic writes, and versioned archives of arrays."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flowhand.arrays import Array
from flowhand.errors import InputError, RunError

MAX_ARCHIVE_BYTES = 4 * 2**30


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_archive(path: str | Path, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write arrays of numbers or text as an .npz file that says what it holds and in which version."""
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, format=kind, format_version=version, **arrays)


def read_archive(path: str | Path | BinaryIO, kind: str, version: int) -> dict[str, Array]:
    """Read what `write_archive` wrote, in `version` or an earlier one (found under the key `format_version`)."""
    name = getattr(path, "name", "the file") if not isinstance(path, str | Path) else path
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as archive:  # type: ignore[arg-type]
            members = archive.zip.infolist() if archive.zip else []
            if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_ARCHIVE_BYTES // 2**30} GiB")
            arrays = {key: np.asarray(archive[key]) for key in archive.files}
        found, found_version = str(arrays.pop("format")), int(arrays["format_version"])
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        MemoryError,
        RuntimeError,
    ) as error:
        raise InputError(f"{name} is damaged or is not a {kind} file ({error})") from None
    if found != kind:
        raise InputError(f"{name} holds a {found}, not a {kind}")
    if found_version > version:
        raise InputError(f"{name} is in version {found_version} of its format; upgrade flowhand, which reads {version}")
    return arrays
