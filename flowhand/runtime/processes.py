"""Starting and ending child processes, all with one BLAS thread."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_lock = threading.Lock()
_limits = contextlib.ExitStack()
_open_runs = 0


def spawn(
    module: str, setup: dict[str, Any], descriptors: Iterable[int | None], *, lowly: bool = False
) -> "subprocess.Popen[bytes]":
    """Run a module of this package with the same import path. Ctrl-C does not reach it.

    Linux shares the cores out between sessions first, and only then by niceness. So a `lowly` child stays in this one.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", module, json.dumps({**setup, "parent": os.getpid()})],
        stdin=subprocess.DEVNULL,
        env={**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        pass_fds=[descriptor for descriptor in descriptors if descriptor is not None],
        start_new_session=not lowly,
        process_group=0 if lowly else None,
    )


def reap(process: "subprocess.Popen[bytes]", deadline: float) -> None:
    try:
        process.wait(max(deadline - monotonic(), 0))
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold this process to one BLAS thread, like its workers: two threads give other bits than one.

    The variables cover libraries that a module loads later.
    """
    from threadpoolctl import threadpool_limits

    global _open_runs
    with _lock:
        if not _open_runs:
            _limits.callback(_restore, {name: os.environ.get(name) for name in ONE_THREAD})
            os.environ.update(ONE_THREAD)
            _limits.enter_context(threadpool_limits(1))
            _limits.callback(sys.setswitchinterval, sys.getswitchinterval())
        _open_runs += 1
    try:
        yield
    finally:
        with _lock:
            _open_runs -= 1
            if not _open_runs:
                _limits.close()


def _restore(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
