"""Running the `flowhand` command as a user does."""

import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "flowhand"]


def flowhand(*arguments, status=0, prefix=(), **options):
    """Run the command to its end, check its exit status, and return all that it printed."""
    options.setdefault("input", "")
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def start(*arguments, prefix=(), **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    command = [*prefix, *COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def eventually(condition, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value
