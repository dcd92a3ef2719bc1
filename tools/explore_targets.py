"""Check active exploration against its targets: python -m tools.explore_targets [--seeds N] [--trials N]

One grasp must score under 0.8. Chosen postures must halve its error, with fewer grasps than random postures need for
the same error when they too stop as soon as they are sure enough. It exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from collections import defaultdict

import numpy as np

import flowhand as fh
from flowhand.modules.hand.explore.report import PERCENTS, grasps_needed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=25, help="of each object and strategy, for each seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"trials": arguments.trials}
        rows = fh.sweep("haptic_explore", seeds=arguments.seeds, settings=settings, out=scratch, plot=False)
    values = defaultdict(list)
    for row in rows:
        values[row["measure"].removeprefix("exploration.")].append(row["value"])

    def by_seed(key: str) -> np.ndarray:
        return np.column_stack([values[f"{key}.grasps"], values[f"{key}.error"]])

    print("| Strategy | Grasps | Error (standard error over seeds) |\n|---|---|---|")
    for key, title in (("single", "one plain grasp"), ("chosen", "chosen postures"), ("random", "random postures")):
        (grasps, error), spread = by_seed(key).mean(axis=0), by_seed(key)[:, 1].std(ddof=1)
        print(f"| {title} | {grasps:.2f} | {error:.3f} ({spread / np.sqrt(len(by_seed(key))):.3f}) |")
    single, (grasps, error) = by_seed("single")[:, 1].mean(), by_seed("chosen").mean(axis=0)
    needed = grasps_needed(np.array([by_seed(f"random_by_sureness.{each}").mean(axis=0) for each in PERCENTS]), error)
    print(f"| random postures, stopping for the same error | {needed:.2f} | {error:.3f} |")
    targets = {"a hard set": single > 0.2, "half the error": error <= single / 2, "fewer grasps": grasps < needed}
    missed = [name for name, met in targets.items() if not met] + list(rows.failures)
    print(f"\nMissed: {', '.join(missed)}." if missed else f"\nAll targets are met over {arguments.seeds} seeds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
