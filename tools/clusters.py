"""Compare GCS-DN's subnetworks with the true clusters of generated data, beside scikit-learn's HDBSCAN.

Run `python -m tools.clusters`. It fails if the adaptive rule misses its target. Seeds below 100 were used for tuning.
"""

import argparse
import sys
from collections.abc import Callable

import numpy as np
from sklearn import datasets
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

from flowhand.modules.soann import GCSDN

TARGET = 0.95
Labelled = tuple[np.ndarray, np.ndarray]


def blobs(count: int, seed: int, clusters: int, features: int) -> Labelled:
    """Unit Gaussians at random places, no two nearer than 6 standard deviations."""
    rng = np.random.default_rng(seed)
    side = 30 if features == 2 else 8
    centres = [rng.uniform(0, side, features)]
    while len(centres) < clusters:
        centre = rng.uniform(0, side, features)
        if np.linalg.norm(centres - centre, axis=1).min() >= 6:
            centres.append(centre)
    return datasets.make_blobs(count, centers=np.array(centres), random_state=seed)


def interlocked_rings(count: int, seed: int) -> Labelled:
    rng = np.random.default_rng(seed)
    angle, ring = rng.uniform(0, 2 * np.pi, count), np.arange(count) % 2
    points = np.column_stack([np.cos(angle) + ring, np.sin(angle) * (1 - ring), np.sin(angle) * ring])
    return points + rng.normal(0, 0.1, points.shape), ring


def unequal_density(count: int, seed: int) -> Labelled:
    """The densest is about 100 times as dense as the sparsest."""
    sizes = [count // 2, count * 3 // 10, count // 5]
    return datasets.make_blobs(sizes, centers=[[0, 0], [6, 0], [3, 11]], cluster_std=[0.3, 1, 2], random_state=seed)


DATA: dict[str, Callable[[int, int], Labelled]] = {
    "5 blobs": lambda count, seed: blobs(count, seed, 5, 2),
    "7 blobs in 11-D": lambda count, seed: blobs(count, seed, 7, 11),
    "rings": lambda count, seed: datasets.make_circles(count, factor=0.5, noise=0.05, random_state=seed),
    "moons": lambda count, seed: datasets.make_moons(count, noise=0.07, random_state=seed),
    "interlocked rings": interlocked_rings,
    "unequal density": unequal_density,
    "one blob": lambda count, seed: blobs(count, seed, 1, 2),
    "one blob in 11-D": lambda count, seed: blobs(count, seed, 1, 11),
}
METHODS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "adaptive": lambda X, seed: GCSDN(deletion="adaptive", seed=seed).fit(X).predict_cluster(X),
    "paper's rule": lambda X, seed: GCSDN(seed=seed).fit(X).predict_cluster(X),
    "HDBSCAN": lambda X, seed: HDBSCAN(min_cluster_size=len(X) // 50, copy=True).fit_predict(X),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(f"Mean adjusted Rand index (and clusters found) over {len(seeds)} seeds, {options.samples} samples each\n")
    print(f"| Data | {' | '.join(METHODS)} | adaptive, worst seed |\n|---|{'---|' * (len(METHODS) + 1)}")
    met = True
    for name, make in DATA.items():
        scores: dict[str, list[tuple[float, int]]] = {method: [] for method in METHODS}
        for seed in seeds:
            X, truth = make(options.samples, seed)
            for method, cluster in METHODS.items():
                found = cluster(X, seed)
                scores[method].append((adjusted_rand_score(truth, found), len(set(found) - {-1})))
        cells = ["{:.3f} ({:.1f})".format(*np.mean(rows, axis=0)) for rows in scores.values()]
        print(f"| {name} | {' | '.join(cells)} | {min(scores['adaptive'])[0]:.3f} |", flush=True)
        met &= np.mean(scores["adaptive"], axis=0)[0] >= TARGET
    sys.exit(0 if met else f"The adaptive rule misses the target of {TARGET}.")


if __name__ == "__main__":
    main()
