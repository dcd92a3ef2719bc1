"""Check the haptic experiment against its targets: python -m tools.haptic_targets [--seeds N] [--table FILE]

It prints each measure's mean over the seeds as a Markdown table, and exits with 1 if a network misses a target.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import flowhand as fh
from flowhand.modules.soann.study.page import MEASURES

NETWORKS = ("SOM", "GCS", "GCSDN", "GrowingGrid")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--table", type=Path, help="cross-validate this table with haptic_file, in place of the hand")
    parser.add_argument("--jobs", type=int, help="runs at a time")
    arguments = parser.parse_args()
    graph, settings = ("haptic_file", {"table": arguments.table}) if arguments.table else ("haptic", {})
    with tempfile.TemporaryDirectory() as scratch:
        rows = fh.sweep(
            graph,
            seeds=arguments.seeds,
            settings=settings | {"html": False},
            out=Path(scratch) / "sweep",
            jobs=arguments.jobs,
        )
    if rows.failures:
        print(*(f"{run} failed: {error}" for run, error in rows.failures.items()), sep="\n", file=sys.stderr)
        return 1
    values = defaultdict(list)
    for row in rows:
        values[row["measure"]].append(row["value"])

    missed = []
    print(f"| Measure | Target | {' | '.join(NETWORKS)} | Nearest neighbour |\n{'|---' * (len(NETWORKS) + 3)}|")
    for measure, (_, target) in MEASURES.items():
        found = {name: values[f"networks.{name}.{measure}"] for name in NETWORKS} | {"": values[f"baseline.{measure}"]}
        if arguments.table and measure != "object_accuracy":
            continue
        if target:
            held_to_it = ["GCSDN"] if measure == "subnetwork_purity" else NETWORKS
            missed += [
                f"{name} {measure}"
                for name in held_to_it
                if len(found[name]) < arguments.seeds or statistics.fmean(found[name]) < target - 1e-9
            ]
        if any(found.values()):
            cells = [
                f"{statistics.fmean(each):.{3 if max(each) <= 2 else 1}f}" if each else "" for each in found.values()
            ]
            print(f"| `{measure}` | {target or ''} | {' | '.join(cells)} |")
    print(f"\nMissed: {', '.join(missed)}." if missed else f"\nAll targets are met over {arguments.seeds} seeds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
