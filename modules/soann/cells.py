"""What GCS and GCS-DN share: a mesh of triangles that grows where its error is largest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import flowhand as fh
from flowhand.modules.soann.data import Floats, Indices
from flowhand.modules.soann.estimator import MAX_NEURONS, Data
from flowhand.modules.soann.network import Network
from flowhand.modules.soann.topology import triangle_edges

WINDOW = 5
"""Wins are counted over about this many inputs for each neuron."""


class Cells(NamedTuple):
    """The mesh, and for each neuron its summed squared error, its recent wins and its subnetwork's identity."""

    triangles: Indices
    errors: Floats
    wins: Floats
    identities: Indices


def _extend(values: NDArray[Any], size: int) -> NDArray[Any]:
    return np.concatenate([values, np.zeros(size - len(values), values.dtype)])


class CellStructure(Network):
    """A network made of triangles."""

    neurons = fh.Param(225, min=3, max=MAX_NEURONS, live=False, help="the size to which it grows")
    interval = fh.Param(19, min=1, max=10**6, live=False, help="steps between insertions")
    winner_rate = fh.Param(0.2, min=0, max=1, help="the share of the way that the winner moves towards a sample")
    neighbour_rate = fh.Param(0.006, min=0, max=1, help="the same for the winner's neighbours")
    error_decay = fh.Param(0.005, min=0, max=1, help="the share of its error that each neuron forgets per step")

    cells: fh.State[dict[str, Any]]
    steps: fh.State[int]

    @property
    def triangles_(self) -> Indices:
        self.require_fitted()
        return Cells(**self.cells).triangles.copy()

    @property
    def edges_(self) -> Indices:
        return triangle_edges(self.triangles_)

    def initialize(self, data: Data) -> None:
        self.weights, self.steps = self.draw_weights(data, 3), 0
        self.cells = Cells(np.array([[0, 1, 2]]), np.zeros(3), np.zeros(3), np.zeros(3, np.int64))._asdict()

    def steps_left(self) -> int:
        return self.steps_for(self.neurons - len(self.weights))

    def steps_for(self, insertions: int) -> int:
        return insertions * self.interval - self.steps % self.interval

    def adapt(self, data: Data, order: Indices) -> None:
        self.adapt_cells(data, order, deletions=0)

    def adapt_cells(self, data: Data, order: Indices, deletions: int) -> int:
        """Adapt and insert. Each time the network is full, make one of the `deletions`; return how many were made."""
        from flowhand.modules.soann.kernels import cells, lanes

        old, count = Cells(**self.cells), len(self.weights)
        size = max(self.neurons, count)
        # An insertion splits the one or two triangles at an edge.
        corners = old.triangles.size + 6 * (len(order) // self.interval + 1)
        errors, wins, identities = (_extend(values, size) for values in (old.errors, old.wins, old.identities))
        mesh = cells.Mesh(
            lanes.tile(self.weights, size),
            errors,
            wins,
            identities,
            corners=_extend(old.triangles.ravel(), corners),
            first=np.empty(size, np.int64),
            following=np.empty(corners, np.int64),
            near=np.empty(size + 1, np.int64),
            marks=np.zeros(size, np.int64),
        )
        count, corners, left = cells.train(
            mesh,
            count,
            old.triangles.size,
            data,
            order,
            self.steps % self.interval,
            self.interval,
            (self.winner_rate, self.neighbour_rate),
            ((1 - self.error_decay) ** self.interval, (1 - 1 / (WINDOW * size)) ** self.interval),
            deletions,
            np.empty((size, 2)),
        )
        self.weights, self.steps = lanes.untile(mesh.tiles, count), self.steps + len(order)
        triangles = mesh.corners[:corners].reshape(-1, 3).copy()
        self.cells = Cells(triangles, mesh.errors[:count], mesh.wins[:count], mesh.identities[:count])._asdict()
        return deletions - left
