import os
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.commands import start


@pytest.fixture(autouse=True, scope="session")
def _environment(tmp_path_factory):
    """Commands that tests start can import the tests' modules, and never see the user's own keys or runs."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    os.environ["FLOWHAND_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def _private_home(tmp_path_factory, monkeypatch):
    """Each test has its own keys and list of live runs, and a run's default folder is never in the checkout."""
    monkeypatch.setenv("FLOWHAND_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def spawn():
    """Start `flowhand` commands that are ended with the test."""
    started = []

    def launch(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    yield launch
    for process in started:
        process.terminate()
    for process in started:
        try:
            process.wait(5)
        finally:
            process.kill()


@pytest.fixture
def host(spawn, tmp_path_factory, monkeypatch):
    """A host on loopback with keys of its own, paired with the test's."""
    from flowhand.net import keys

    home, folder, classes = (tmp_path_factory.mktemp(name) for name in ("host-home", "host-folder", "host-classes"))
    launcher_key = keys.own()[0].hex()
    with monkeypatch.context() as there:
        there.setenv("FLOWHAND_HOME", str(home))
        keys.trust("laptop", launcher_key)
        host_key = keys.own()[0].hex()
        process = spawn("host", "--listen", "127.0.0.1:0", "--folder", folder, "--classes", classes)
    keys.trust("bench", host_key)
    address = re.search(r"listening on (\S+),", process.stdout.readline())[1]
    lines = []
    threading.Thread(target=lambda: lines.extend(process.stdout), daemon=True).start()
    return SimpleNamespace(address=address, process=process, home=home, folder=folder, classes=classes, lines=lines)
