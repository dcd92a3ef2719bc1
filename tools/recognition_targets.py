"""Check recognition on the simulated hand: python -m tools.recognition_targets [--seeds N] [--repeats N]

Each network trains, with haptic_file's settings, on grasps of the ten training objects. It must then name 95% of fresh
grasps rightly, and call 90% unknown of the `unfamiliar` table and of the empty hand. It exits with 1 on a miss.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import flowhand as fh
from flowhand.modules import reporting, soann
from flowhand.modules.files import write_csv
from flowhand.modules.hand import load_objects

NETWORKS = ("SOM", "GCS", "GCSDN", "GrowingGrid")
TARGETS = {
    "known grasps named rightly": 0.95,
    "unfamiliar objects called unknown": 0.9,
    "empty hand called unknown": 0.9,
}


class Score(fh.Module):
    """Train on the train split, and score the fresh grasps and the strangers."""

    SAMPLE = fh.Input(event=True)
    samples = fh.State[list[dict[str, Any]]]([])

    def tick(self) -> None:
        if self.SAMPLE is not None:
            self.samples.append({key: self.SAMPLE[key] for key in ("readings", "object", "shape", "split")})

    def report(self) -> None:
        readings, objects, shapes, splits = (np.array([each[key] for each in self.samples]) for key in self.samples[0])
        parts = splits == "fresh", (splits == "new") & (shapes != "none"), shapes == "none"
        for name in NETWORKS:
            settings = {"scaling": "noise"} | ({"metric": "euclidean"} if name == "SOM" else {})
            network = getattr(soann, name)(seed=int(self.rng.integers(2**31)), **settings)
            network.fit(readings[splits == "train"], objects[splits == "train"])
            right = network.predict_label(readings) == np.where(splits == "new", "unknown", objects)
            scores = {measure: right[part].mean() for measure, part in zip(TARGETS, parts, strict=True)}
            reporting.write_results(self.folder, {name: scores})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=10, help="training grasps of each object, as in haptic_collect")
    arguments = parser.parse_args()
    items = [item.event() for item in load_objects("lucs") if item.split == "train"]
    items += [item.event() | {"split": "new"} for item in load_objects("unfamiliar")]
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(table := Path(scratch, "objects.csv"), items[0], [item.values() for item in items])
        graph = {
            "name": "Recognition",
            "tick_duration": 0.02,
            "hand": "SimulatedHand",
            "groups": [{"name": "Rig", "external": "groups/rig.xml", "objects": str(table), "new_repeats": 5}],
            "modules": [{"class": f"{Path(__file__).resolve()}:Score", "name": "Score"}],
            "connections": [{"source": "Rig.SAMPLE", "target": "Score.SAMPLE", "delay": 0}],
        }
        settings = {"repeats": arguments.repeats}
        rows = fh.sweep(graph, seeds=arguments.seeds, settings=settings, out=Path(scratch, "sweep"), plot=False)
    values = defaultdict(list)
    for row in rows:
        values[row["measure"]].append(row["value"])
    missed = list(rows.failures)
    print(f"| | Target | {' | '.join(NETWORKS)} |\n{'|---' * (len(NETWORKS) + 2)}|")
    for measure, target in TARGETS.items():
        means = {name: statistics.fmean(values[f"{name}.{measure}"]) for name in NETWORKS}
        missed += [f"{name}: {measure}" for name, mean in means.items() if mean < target]
        print(f"| {measure} | {target} | {' | '.join(f'{mean:.3f}' for mean in means.values())} |")
    print(f"\nMissed: {', '.join(missed)}." if missed else f"\nAll targets are met over {arguments.seeds} seeds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
