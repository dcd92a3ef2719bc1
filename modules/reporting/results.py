"""results.json: a run's measures as strict JSON, to which several modules may contribute."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import flowhand as fh

FORMAT_VERSION = 1


def write_results(folder: str | Path, results: Mapping[str, Any]) -> Path:
    """Add `results` to the folder's results.json, replacing top-level keys of the same name and keeping the others.

    NaN and infinity become null. Leave timings out, so that equal runs give equal files.
    """
    path = Path(folder) / "results.json"
    try:
        earlier = dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise fh.RunError(f"cannot add to {path}, which is not a results file: {error}") from None
    merged = {"format_version": FORMAT_VERSION} | earlier | plain(results)
    with fh.atomic_write(path) as file:
        file.write(json.dumps(merged, indent=2, allow_nan=False).encode() + b"\n")
    return path


def plain(value: Any) -> Any:
    """Return `value` in JSON's own types."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
