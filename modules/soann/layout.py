"""Fritzke's disc model, which draws a network of any shape in the plane. It has no effect on learning."""

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from flowhand.modules.soann.data import Floats, Indices
from flowhand.modules.soann.topology import are_joined, best_of_each, components, split_by

SWEEPS = 40
PIVOTS = 24
GAP = 3
SPOTS = 1500


def disc_layout(weights: Floats, edges: Indices) -> Floats:
    """Return the centres of discs of diameter 1. Subnetworks lie apart, roughly as their weights do."""
    count = len(weights)
    graph = csr_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(count, count))
    piece_of = components(count, edges)
    pieces, hops = split_by(piece_of), _hops_to_pivots(graph, piece_of)
    guide = _principal_plane(weights)
    places = np.empty((count, 2))
    for piece in pieces:
        places[piece] = _turn_towards(_unfold(hops[piece, : len(piece)]), guide[piece])
    # Each piece settles by itself, far from the others, and only then are they brought together.
    for number, piece in enumerate(pieces):
        places[piece, 0] += number * 4 * count
    places = relax(places, edges)
    for piece in pieces:
        places[piece] -= (places[piece].min(axis=0) + places[piece].max(axis=0)) / 2
    if len(pieces) == 1:
        return places
    return _pack(places, pieces, np.array([guide[piece].mean(axis=0) for piece in pieces]))


def follow(places: Floats, old_edges: Indices, count: int, edges: Indices) -> Floats | None:
    """Carry a layout over to a network that has changed a little, or return None if it has changed much.

    As in Fritzke's model, a new disc starts between its neighbours, and a few sweeps make room for it. Deletion gives
    some neurons other numbers, so any that has none of its old edges is taken for new.
    """
    placed = np.zeros(count, bool)
    placed[edges[are_joined(old_edges, edges[:, 0], edges[:, 1])]] = True
    if placed.mean() < 0.75:
        return None
    places = np.resize(places, (count, 2))
    a, b = np.concatenate([edges, edges[:, ::-1]]).T
    while (reached := placed[a] & ~placed[b]).any():
        sources, targets = a[reached], b[reached]
        places[targets] = 0
        np.add.at(places, targets, places[sources] / np.bincount(targets)[targets, None])
        placed[targets] = True
    if not placed.all() or np.hypot(*(places[a] - places[b]).T).max(initial=0) > 8:
        return None
    return relax(places, edges, sweeps=5)


def relax(places: Floats, edges: Indices, sweeps: int = SWEEPS) -> Floats:
    """Move each disc by 0.2 x its repulsion + its attraction, again and again, in steps that shrink.

    Discs whose centres are e apart repel with 1 up to e = 1, 1/2 up to 2 and 1/5 up to 3, and attract with (e - 1) / 2
    from e = 1 on if they are joined.
    """
    points = places[:, 0] + 1j * places[:, 1]
    points += 0.05 * np.exp(2.4j * np.arange(len(points)))  # discs in one spot would have no direction to part in
    for sweep in range(sweeps):
        if sweep % 5 == 0:
            near = KDTree(np.column_stack([points.real, points.imag])).query_pairs(3.5, output_type="ndarray")
            a, b = np.concatenate([edges, near]).T.copy()
        apart = points[a] - points[b]
        length = np.maximum(np.abs(apart), 1e-9)
        push = 0.2 * np.array([1, 0.5, 0.2, 0])[np.minimum(length, 3).astype(np.intp)]
        push[: len(edges)] = -np.maximum(length[: len(edges)] - 1, 0) / 2
        force = np.zeros_like(points)
        np.add.at(force, a, apart * (push / length))
        np.add.at(force, b, apart * (-push / length))
        points += force / np.maximum(1, np.abs(force)) * 0.5 * (1 - sweep / sweeps)
    return np.column_stack([points.real, points.imag])


def _hops_to_pivots(graph: csr_array, piece_of: Indices) -> Floats:
    """Return each neuron's number of edges to a few far-flung neurons of its piece, each the farthest from the last."""
    hops, least = [], np.full(len(piece_of), np.inf)
    for _ in range(PIVOTS):
        hops.append(csgraph.dijkstra(graph, False, best_of_each(piece_of, least), min_only=True))
        least = np.minimum(least, hops[-1])
    return np.transpose(hops)


def _unfold(hops: Floats) -> Floats:
    """Start from the places that best keep those numbers of edges, which leaves few folds."""
    count, squares = len(hops), hops**2
    places = _principal_plane(squares - squares.mean(axis=1, keepdims=True))
    return np.asarray(places * np.sqrt(count / 3 / max(places.var(axis=0).sum(), 1e-12)))


def _principal_plane(rows: Floats) -> Floats:
    centred = np.pad(rows - rows.mean(axis=0), ((0, 0), (0, 1)))
    if centred.shape[1] > max(len(centred), 2 * PIVOTS):  # thousands of sensors would make a huge covariance matrix
        axes = np.linalg.svd(centred, full_matrices=False)[2][:2].T
    else:
        axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.asarray(centred @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])))


def _turn_towards(places: Floats, guide: Floats) -> Floats:
    """Turn or mirror a piece to lie as its weights do, so that it does not spin from one picture to the next."""
    left, _, right = np.linalg.svd(places.T @ (guide - guide.mean(axis=0)))
    return np.asarray(places @ left @ right)


def _pack(places: Floats, pieces: list[Indices], wishes: Floats) -> Floats:
    """Move each piece, the largest first, to the free spot nearest to its wish, on a board of unit squares."""
    size = np.sqrt(len(places) + 4 * len(pieces))
    wishes = (wishes - wishes.mean(axis=0)) * (0.6 * size / max(np.sqrt(wishes.var(axis=0).sum()), 1e-12))
    extent = int(np.abs(places).max()) + GAP + 1
    reach, turns = 3 * size + extent, np.arange(SPOTS)
    spiral = reach * np.sqrt(turns / SPOTS) * np.exp(2.4j * turns)
    spots = np.column_stack([spiral.real, spiral.imag]).astype(np.intp)
    middle = int(reach) + extent
    width = 2 * middle + 1
    taken = np.zeros(width * width, bool)
    halo = np.array(
        [x * width + y for x in range(-GAP, GAP + 1) for y in range(-GAP, GAP + 1) if x * x + y * y < GAP**2]
    )
    for index in sorted(range(len(pieces)), key=lambda index: -len(pieces[index])):
        squares = (np.rint(places[pieces[index]]).astype(np.intp) + middle) @ (width, 1)
        clashes = taken[(spots @ (width, 1))[:, None] + squares].sum(axis=1)
        spot = spots[(np.hypot(*(spots - wishes[index]).T) + 1e6 * clashes).argmin()]
        taken[squares[:, None] + halo + spot @ (width, 1)] = True
        places[pieces[index]] += spot
    return places
