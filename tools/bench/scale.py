"""Whole features at the usual size and at ten times that. Run on an idle machine: python -m tools.bench.scale"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import flowhand as fh


def command(*arguments: object, repeats: int = 1, status: int = 0, **variables: str) -> str:
    """Return the least wall time of a command, and the peak memory of its largest process."""
    times = []
    for _ in range(repeats):
        began = perf_counter()
        line = [sys.executable, "-m", "flowhand", *map(str, arguments)]
        process = subprocess.Popen(
            line, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        if process.returncode != status:
            raise SystemExit(f"{line} ended with status {process.returncode}")
        times.append(perf_counter() - began)
    return f"{min(times):.2f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def chain(length: int, delay: object = 1) -> dict[str, Any]:
    modules = [{"class": "Oscillator", "name": "M0", "frequency": [0.01 * number for number in range(1, 12)]}]
    modules += [{"class": "Scale", "name": f"M{number}"} for number in range(1, length)]
    names = pairwise(module["name"] for module in modules)
    connections = [{"source": f"{a}.OUTPUT", "target": f"{b}.INPUT", "delay": delay} for a, b in names]
    return {"name": "chain", "modules": modules, "connections": connections}


def written(graph: dict[str, Any]) -> str:
    Path("chain.json").write_text(json.dumps(graph))
    return "chain.json"


def per_tick(graph: dict[str, Any], ticks: int, at_once: bool = True, **options: Any) -> str:
    with fh.launch(graph, **options) as run:
        run.step(ticks // 10)
        began = perf_counter()
        for _ in range(1 if at_once else ticks):
            run.step(ticks if at_once else 1)
        return f"{(perf_counter() - began) / ticks * 1e6:,.0f} us"


def table(rows: int) -> str:
    """Write simulated grasps: ten clusters in 11 sensors."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=rows)
    readings = rng.uniform(10, 80, (10, 11))[labels] + rng.normal(0, 3, (rows, 11))
    header = ",".join(["object", *(f"joint_{number}" for number in range(11))])
    formats = "thing%d" + ",%.3f" * 11
    np.savetxt(f"{rows}.csv", np.column_stack([labels, readings]), formats, header=header, comments="")
    return f"table={rows}.csv"


def fit(neurons_a_side: int) -> str:
    from flowhand.modules.soann import SOM

    samples = np.random.default_rng(0).random((1000, 11))
    SOM(seed=0, metric="euclidean").fit(samples)
    began = perf_counter()
    SOM(rows=neurons_a_side, cols=neurons_a_side, metric="euclidean", iterations=20_000, seed=0).fit(samples)
    return f"{perf_counter() - began:.2f} s"


def show(work: str, *figures: str) -> None:
    print(f"| {work} | {'; '.join(figures)} |", flush=True)


def main() -> None:
    print("| Work | Time, and the largest process's memory |\n|---|---|")
    show("`--help`", command("--help", repeats=5))
    show("`status`, with no run alive", command("status", repeats=5, status=2))
    show("`check haptic`", command("check", "haptic", repeats=5))
    show("`run haptic`, compiling", command("run", "haptic", NUMBA_CACHE_DIR=os.path.abspath("numba")))
    for graph in ("haptic", "preshape", "prehension", "grasp"):
        show(f"`run {graph}`", command("run", graph, repeats=2))
    show("`run haptic --record`", command("run", "haptic", "--record"))
    show("`run haptic --isolate`: 11 processes", command("run", "haptic", "--isolate"))
    show("`check` of 1,000 and 10,000 modules", *(command("check", written(chain(n))) for n in (1000, 10_000)))
    show("`run --ticks 100` of the same", *(command("run", written(chain(n)), "--ticks", 100) for n in (1000, 10_000)))
    show("a tick of 10, 100 and 1,000 modules", *(per_tick(chain(n), 200_000 // n) for n in (10, 100, 1000)))
    show("the same 10, by one `step()` each", per_tick(chain(10), 20_000, at_once=False))
    show("a recorded tick of 10 and 100 modules", *(per_tick(chain(n), 50_000 // n, record=True) for n in (10, 100)))
    show("a tick of 3 and 30 worker processes", *(per_tick(chain(n), 1000, isolate=True) for n in (3, 30)))
    show(
        "a tick with 1,000 and 10,000 delays of 11 numbers",
        *(per_tick(chain(2, f"0:{n}"), 2000) for n in (1000, 10_000)),
    )
    show("20,000 SOM steps on 1,024 and 10,000 neurons", fit(32), fit(100))
    rows = (10**4, 10**5, 10**6)
    show(
        "`run haptic_file` on 10^4, 10^5 and 10^6 rows",
        *(command("run", "haptic_file", "--set", table(n)) for n in rows),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FLOWHAND_HOME"] = folder
        os.chdir(folder)
        main()
