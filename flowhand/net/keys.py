"""This user's CurveZMQ key, and the public keys of the machines that they trust."""

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

import zmq
from zmq.utils import z85

from flowhand.errors import InputError, suggest

VERSION = 1


def home() -> Path:
    """Return the private folder for keys and for the list of live runs."""
    folder = Path(os.environ.get("FLOWHAND_HOME") or Path.home() / ".flowhand")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write in {folder}; set FLOWHAND_HOME to a private folder of yours")
    return folder


def own() -> tuple[bytes, bytes]:
    """Return this machine's public and secret key, made on first use."""
    path = home() / "key.json"
    if not path.exists():
        _write(path, z85.decode(zmq.curve_keypair()[1]), replace=False)
    secret = _read(path)
    return z85.decode(zmq.curve_public(z85.encode(secret))), secret


def trusted() -> dict[str, bytes]:
    return {path.stem: _read(path) for path in sorted((home() / "trusted").glob("*.json"))}


def trust(name: str, key: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"a machine's name holds letters, digits, dots and dashes, got {name!r}")
    if not re.fullmatch(r"[0-9a-fA-F]{64}", key.strip()):
        raise InputError("a key is the 64 hexadecimal digits that `flowhand keys show` prints on the other machine")
    if bytes.fromhex(key) == own()[0]:
        raise InputError("that is this machine's own key; run this command on the other machine")
    if trusted().get(name, bytes.fromhex(key)) != bytes.fromhex(key):
        raise InputError(f"another key is trusted as {name}; choose another name, or `flowhand keys forget {name}`")
    (home() / "trusted").mkdir(mode=0o700, exist_ok=True)
    _write(home() / "trusted" / f"{name}.json", bytes.fromhex(key), replace=True)


def forget(name: str) -> None:
    if name not in trusted():
        raise InputError(f"no key is trusted as {name}{suggest(name, trusted())}")
    (home() / "trusted" / f"{name}.json").unlink()


def _write(path: Path, key: bytes, *, replace: bool) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:  # readable by its owner alone
        json.dump({"version": VERSION, "key": key.hex()}, file)
        file.flush()
        if replace:
            path.unlink(missing_ok=True)
        try:
            os.link(file.name, path)
        except FileExistsError:
            return  # another process was first, and its key stands


def _read(path: Path) -> bytes:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION or len(key := bytes.fromhex(stored["key"])) != 32:
            raise ValueError
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a key that this flowhand can read; delete it and pair again") from None
    return key
