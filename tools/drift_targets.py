"""Check that the lifelong GCS-DN follows a change of objects: python -m tools.drift_targets [--seeds N]"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import flowhand as fh
from flowhand.modules.soann.drift import MEANINGS

LIMITS = {"grasps_to_follow": 20, "old_subnetworks_left": 0}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    with tempfile.TemporaryDirectory() as scratch:
        rows = fh.sweep("haptic_drift", seeds=seeds, settings={"Report.html": False}, out=Path(scratch) / "sweep")
    missed = []
    print("| Measure | Mean | Least | Most | Seeds that reached it |\n|---|---|---|---|---|")
    for measure in MEANINGS:
        values = [row["value"] for row in rows if row["measure"] == f"drift.{measure}" and row["value"] is not None]
        cells = [f"{summary(values):.3g}" if values else "" for summary in (statistics.fmean, min, max)]
        print(f"| `{measure}` | {' | '.join(cells)} | {len(values)} |")
        if measure in LIMITS and (len(values) < seeds or max(values) > LIMITS[measure]):
            missed.append(measure)
    print(f"\nMissed: {', '.join(missed)}." if missed else f"\nThe targets are met on each of {seeds} seeds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
