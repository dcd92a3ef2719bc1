"""How well the networks tell known objects from unknown ones: python -m tools.unknown_rates TABLE

Each object in turn is left out and plays the stranger. Known grasps are held out
as in `flowhand run haptic_file`, whose settings the networks have, and the thresholds see neither them nor strangers.
"""

import argparse
import sys
from collections import defaultdict

import numpy as np

import flowhand as fh
from flowhand.modules.soann import GCS, GCSDN, SOM, GrowingGrid, Network
from flowhand.modules.soann.study import Grasps, read_grasps
from flowhand.modules.soann.study.splitting import split_grasps


def trial(network: Network, known: Grasps, strangers: Grasps) -> tuple[list[bool], dict[str, list[bool]]]:
    """Return whether each held-out known grasp was named rightly, and whether each stranger's was called unknown."""
    split = split_grasps(known, 5, True, np.random.default_rng(0))
    if not len(split.test):
        raise fh.InputError(split.description)
    named: list[bool] = []
    refused = defaultdict(list)
    for seed, (rows, scored) in enumerate(split.rounds()):
        train, test = known[rows], known[split.test[scored]]
        test = test[np.isin(test.labels, train.labels)]
        model = network.clone(seed).fit(train.readings, train.labels, groups=train.groups, sensors=known.sensors)
        named += (model.predict_label(test.readings) == test.labels).tolist()
        found = model.recognize(strangers.readings, sensors=strangers.sensors)
        for label, accepted in zip(strangers.labels.tolist(), found.known, strict=True):
            refused[label].append(not accepted)
    return named, refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--scaling", default="noise")
    options = parser.parse_args()
    grasps = read_grasps(options.table)
    cases = [(grasps[grasps.labels != name], grasps[grasps.labels == name]) for name in np.unique(grasps.labels)]
    columns = {}
    for network in (SOM(metric="euclidean"), GCS(), GCSDN(), GrowingGrid()):
        network.scaling = options.scaling
        results = [trial(network, known, strangers) for known, strangers in cases]
        refused = {name: np.mean(flags) for _, by_name in results for name, flags in by_name.items()}
        columns[type(network).__name__] = {
            "known grasps named rightly": np.mean([flag for named, _ in results for flag in named]),
            "strangers called unknown": np.mean(list(refused.values())),
        } | {f"- {name}": share for name, share in refused.items()}
    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row in columns["SOM"]:
        print(f"| {row} | {' | '.join(f'{column[row]:.3f}' for column in columns.values())} |")


if __name__ == "__main__":
    try:
        main()
    except fh.InputError as error:
        sys.exit(str(error))
