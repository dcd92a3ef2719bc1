"""Where the density of the samples really is low: the test behind GCS-DN's adaptive deletion.

Density is judged by a point's radius, the RMS distance to its k nearest samples. In m dimensions the density goes as
radius^-m, and chance alone moves its logarithm by about 1 / sqrt(k). Two regions are apart if every way between them
passes a point whose density is several such standard errors below the peak of the sparser region. So a sparse cluster
is judged by its own standard, and the thin edge of a single cluster, which has no peak of its own, is never cut off.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from flowhand.modules.soann.data import Floats, Indices, spaced
from flowhand.modules.soann.kernels.search import nearest

MAX_SAMPLES = 3000
LINKS = 6
KEEP_APART = 0.75
"""A cut that has been made stays while this share of the evidence remains, so that subnetworks do not flicker."""
VOID = -1


class Density:
    def __init__(self, data: Floats) -> None:
        # A repeated row is no further evidence.
        self.samples = np.unique(data[spaced(len(data), MAX_SAMPLES)], axis=0)
        self.k = min(max(round(0.4 * np.sqrt(len(self.samples))), 3), len(self.samples))
        self._tree = KDTree(self.samples)

    def radius(self, points: Floats) -> Floats:
        return np.asarray(np.sqrt(np.mean(self._distances(points) ** 2, axis=-1)) + 1e-30)

    def standard_error(self) -> float:
        """That of log radius: 1 / (m sqrt(k)), where 1 / m is the log ratio of the k-th distance to the nearer."""
        if self.k < 3:
            return np.inf
        distances = self._distances(self.samples[spaced(len(self.samples), 300)])[:, 1:] + 1e-30
        return float(np.median(np.log(distances[:, -1:] / distances[:, :-1]).mean(axis=1)) / np.sqrt(self.k))

    def _distances(self, points: Floats) -> Floats:
        return np.asarray(self._tree.query(points, list(range(1, self.k + 1)))[0])


def find_basins(weights: Floats, pieces: Indices, data: Floats, significance: float) -> tuple[Indices, Indices]:
    """Return each neuron's cluster, or VOID where no samples are near, and the number of samples that it wins."""
    density = Density(data)
    hits = np.bincount(nearest(weights, density.samples)[0], minlength=len(weights))
    active = np.flatnonzero(hits)
    basins = _flood(weights[active], hits[active], pieces[active], density, significance)
    sample, distance = nearest(density.samples, weights)
    home = basins[nearest(weights[active], density.samples[sample])[0]]
    result = np.where(distance <= density.radius(density.samples[sample]), home, VOID)
    result[active] = basins
    return result, hits


def _flood(points: Floats, hits: Indices, pieces: Indices, density: Density, significance: float) -> Indices:
    """Join regions across their passes, from the densest pass down, unless the pass is significantly sparse."""
    links = _links(points)
    radii = np.log(density.radius(points))
    along = np.array([0.25, 0.5, 0.75])[:, None, None]
    between = np.log(density.radius(along * points[links[:, 0]] + (1 - along) * points[links[:, 1]]))
    passes = np.maximum(between.max(axis=0, initial=-np.inf), radii[links].max(axis=1))
    needed = significance * density.standard_error()
    region = np.arange(len(points))
    mass, total, distinct = hits.tolist(), (hits * radii).tolist(), [False] * len(points)
    for link in np.argsort(passes, kind="stable").tolist():
        a, b = region[links[link]].tolist()
        if a == b or (distinct[a] and distinct[b]):
            continue
        depth = passes[link] - max(total[a] / mass[a], total[b] / mass[b])
        if depth > needed * (1 if pieces[a] == pieces[b] else KEEP_APART):
            distinct[a] = distinct[b] = True
        else:
            a, b = (a, b) if mass[a] >= mass[b] else (b, a)
            region[region == b] = a
            mass[a], total[a], distinct[a] = mass[a] + mass[b], total[a] + total[b], distinct[a] or distinct[b]
    return region


def _links(points: Floats) -> Indices:
    """The ways to try: from each point to its nearest few, and a spanning tree so that none is left out."""
    distances = cdist(points, points)
    count = min(LINKS + 1, len(points))
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    pairs = np.column_stack([np.arange(len(points)).repeat(count), near.ravel()])
    pairs = np.sort(np.concatenate([pairs, _spanning_tree(distances)]), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _spanning_tree(distances: Floats) -> Indices:
    """Prim's algorithm. SciPy's sorts all the distances first, which takes thirty times as long."""
    parents, gaps = np.zeros(len(distances), np.int64), distances[0].copy()
    outside = np.ones(len(distances), bool)
    for _ in distances:
        point = gaps.argmin()
        outside[point], gaps[point] = False, np.inf
        closer = outside & (distances[point] < gaps)
        parents[closer], gaps[closer] = point, distances[point, closer]
    return np.column_stack([np.arange(len(distances)), parents])
