"""Score networks on held-out grasps, beside nearest neighbour."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowhand.modules.soann import GCSDN, Network
from flowhand.modules.soann.data import spaced
from flowhand.modules.soann.scaling import fit_scaling
from flowhand.modules.soann.study.grasps import Grasps, Text
from flowhand.modules.soann.study.measures import Catalog, measure, purity
from flowhand.modules.soann.study.splitting import MAX_SCORED, Split, split_grasps

BASELINE = "nearest neighbour"
MARGIN = 0.02
"""A network trails if it is further than this behind nearest neighbour."""


@dataclass
class Scores:
    grasps: Grasps
    networks: Mapping[str, Network]
    catalog: Catalog
    split: Split
    test: Grasps
    scaling: str
    familiar: NDArray[np.bool_]
    """Whether each test grasp's label was among those trained on."""
    read_as: dict[str, Text] = field(default_factory=dict)
    """What each network, and the baseline, took each test grasp for."""
    measures: dict[str, dict[str, float]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def chance(self) -> float | None:
        """The accuracy of always answering with the commonest label."""
        counts = np.unique(self.test.labels[self.familiar], return_counts=True)[1]
        return float(counts.max() / counts.sum()) if len(counts) else None

    def trailing(self) -> dict[str, str]:
        """Return, for each network that trails nearest neighbour in naming grasps, a sentence that says so."""
        baseline = self.measures.get(BASELINE, {})
        key = next((key for key in ("object_accuracy", "shape_accuracy") if key in baseline), None)
        return {
            name: f"{name} trails nearest neighbour in {key}: {values[key]:.3f} against {baseline[key]:.3f}. "
            "More neurons, more training or another scaling may close the gap."
            for name, values in self.measures.items()
            if key in values and values[key] < baseline[key] - MARGIN - 1e-9
        }

    def results(self) -> dict[str, Any]:
        """Return what goes into results.json."""
        folds = len(np.unique(self.split.folds[self.split.test])) if self.split.method == "cross-validation" else 0
        return {
            "networks": {name: self.measures[name] for name in self.networks},
            "baseline": self.measures.get(BASELINE, {}),
            "trailing": list(self.trailing()),
            "data": {
                "grasps": len(self.grasps),
                "sensors": len(self.grasps.sensors),
                "labels": len(self.catalog.labels),
            },
            "split": {
                "method": self.split.method,
                "folds": folds,
                "units": self.split.units,
                "scored": len(self.test),
                "chance": self.chance,
            },
        }


def score(
    grasps: Grasps, networks: Mapping[str, Network], *, folds: int = 5, holds: bool = True, seed: int = 0
) -> Scores:
    """Score networks that were trained on the grasps' train split. Cross-validation trains copies of them anew."""
    rng = np.random.default_rng(seed)
    split = split_grasps(grasps, folds, holds, rng)
    test, labels = grasps[split.test], grasps.labels
    training = grasps if grasps.is_training.all() else grasps[grasps.is_training]
    familiar = np.zeros(len(test), bool)
    for rows, held_out in split.rounds():
        familiar[held_out] = np.isin(test.labels[held_out], np.unique(labels[rows]))
    scaling = next((network.scaling for network in networks.values()), "none")
    scores = Scores(grasps, networks, Catalog.of(training), split, test, scaling, familiar)

    def read_in_rounds(read: Callable[[NDArray[Any], Text, NDArray[Any]], Text]) -> Text:
        names = np.zeros(len(test), labels.dtype)
        for rows, held_out in split.rounds():
            names[held_out] = read(grasps.readings[rows], labels[rows], test.readings[held_out])
        return names

    fold_seed = int(rng.integers(2**32))
    for name, network in networks.items():
        if split.method == "cross-validation":
            copy = network.clone(seed=fold_seed)
            scores.read_as[name] = read_in_rounds(lambda X, y, held, copy=copy: copy.fit(X, y).read(held)[0])  # type: ignore[misc]
        elif split.method == "given":
            scores.read_as[name] = network.read(test.readings)[0]
    if len(test):
        scores.read_as[BASELINE] = read_in_rounds(lambda X, y, held: nearest_neighbour(X, y, held, scaling))
    new = test.splits == "new"
    scores.measures = {name: {} for name in networks}
    for name, read_as in scores.read_as.items():
        scores.measures[name] = measure(scores.catalog, test, read_as, familiar & ~new, new)
    for name, network in networks.items():
        scores.measures[name] |= _describe_map(network, training, scores.catalog)
    scores.warnings = [*split.warnings, *_unscorable(test.labels[~familiar & ~new]), *scores.trailing().values()]
    return scores


def nearest_neighbour(known: NDArray[Any], labels: Text, X: NDArray[Any], scaling: str) -> Text:
    """Name each row of X after the labelled row of `known` that is nearest in Euclidean distance, after scaling."""
    from scipy.spatial import KDTree

    fitted, labelled = fit_scaling(known, scaling), labels != ""
    tree = KDTree(fitted.apply(known[labelled]), leafsize=32, balanced_tree=False, compact_nodes=False)
    return np.asarray(labels[labelled][tree.query(fitted.apply(X))[1]])


def _describe_map(network: Network, training: Grasps, catalog: Catalog) -> dict[str, float]:
    """Return the measures of the map itself, which are taken on the grasps that it learned from."""
    measures: dict[str, float] = {"neurons": len(network.weights)}
    if not len(training := training[spaced(len(training), 10 * MAX_SCORED)]):
        return measures
    measures["topographic_error"] = network.topographic_error(training.readings)
    measures["quantization_error"] = network.quantization_error(training.readings)
    if (count := len(np.unique(network.subnetworks_))) > 1 or isinstance(network, GCSDN):
        measures["subnetworks"] = count
        if len(labelled := training[training.labels != ""]):
            clusters = network.predict_cluster(labelled.readings)
            measures["subnetwork_purity"] = purity(clusters, catalog.regions(labelled.labels))
    return measures


def _unscorable(labels: Text) -> list[str]:
    if not len(labels):
        return []
    names = list(dict.fromkeys(labels.tolist()))
    return [
        f"{len(labels):,} grasps are left out of object_accuracy, because no other grasp, hold or group of their "
        f"object was there to train on ({', '.join(names[:5])}{', ...' if len(names) > 5 else ''}). "
        "Record each object several times; if near-identical rows are separate grasps, set holds=false."
    ]
