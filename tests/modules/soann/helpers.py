from functools import partial

import numpy as np
import pytest

import flowhand as fh
from flowhand.modules.soann import GCS, GCSDN, SOM, GrowingGrid

KINDS = {
    "dot SOM": SOM,
    "euclidean SOM": partial(SOM, metric="euclidean"),
    "GCS": GCS,
    "GCSDN": GCSDN,
    "adaptive GCSDN": partial(GCSDN, deletion="adaptive", neurons=60),
    "GrowingGrid": GrowingGrid,
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
CENTRES = {"can": (40, 10, 10, 20), "box": (10, 40, 10, 20), "ball": (10, 10, 40, 20), "cone": (30, 30, 30, 60)}
SENSORS = ["thumb", "index", "middle", "ring"]


def grasps(each=12, seed=0, objects=("can", "box", "ball")):
    """Return readings and labels of objects that take turns, with noise of 1."""
    labels = np.array(objects * each)
    return np.random.default_rng(seed).normal([CENTRES[label] for label in labels]), labels


def samples(each=12, seed=0, objects=("can", "box", "ball"), split="train"):
    return [
        {"readings": row, "sensors": SENSORS, "object": label, "shape": "", "split": split}
        for row, label in zip(*grasps(each, seed, objects), strict=True)
    ]


class Source(fh.Module):
    """A sample on each tick, and then DONE."""

    each = fh.Param(12)
    SAMPLE = fh.Output(event=True)
    DONE = fh.Output(event=True)

    def tick(self):
        if self.tick_number <= 3 * self.each:
            self.SAMPLE = samples(self.each)[self.tick_number - 1]
        elif self.tick_number == 3 * self.each + 1:
            self.DONE = 1
        elif self.tick_number == 3 * self.each + 4:
            self.finish()


def graph(name, collected, **attributes):
    """A Source that feeds a network called Map."""
    wires = [("SAMPLE", "SAMPLE")] + [("DONE", "TRAIN")] * collected
    return {
        "name": "Test",
        "modules": [{"class": f"{__name__}:Source", "name": "Source"}, {"class": name, "name": "Map", **attributes}],
        "connections": [{"source": f"Source.{a}", "target": f"Map.{b}", "delay": 0} for a, b in wires],
    }
