"""flowhand as users install it: from git, by way of a wheel, into an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd=None):
    environment = CLEAN | {"FLOWHAND_HOME": os.environ["FLOWHAND_HOME"]}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_git_runs_haptic_from_an_empty_folder_and_from_the_checkout(tmp_path):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("not a git checkout")
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, f"git+file://{ROOT}")
    venv.create(tmp_path / "env")
    python, site = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    run(*pip, "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    assert sorted(path.name.split("-")[0] for path in site.iterdir()) == ["flowhand", "flowhand"]
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))  # spares installing MuJoCo and the rest again

    assert run(python, "-c", "import flowhand.modules as m; print(m.__file__)").startswith(str(site))
    run(tmp_path / "env/bin/flowhand", "run", "haptic")
    (results,) = Path("runs").glob("haptic-*/results.json")
    assert {"SOM", "GCS", "GCSDN", "GrowingGrid"} <= json.loads(results.read_text())["networks"].keys()
    assert (results.parent / "report.html").stat().st_size > 100_000

    graph = {"modules": [{"class": "Constant", "name": "A", "data": 7, "process": "worker"}]}
    code = f"""import flowhand as fh
with fh.launch({graph}, out={str(tmp_path / "out")!r}) as run:
    run.step()
    print(fh.__file__, run["A.OUTPUT"])"""
    assert run(python, "-c", code, cwd=ROOT) == f"{ROOT}/flowhand/__init__.py [7.]\n"
