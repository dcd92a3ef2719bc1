"""Growing Cell Structures with Deletion of Neurons."""

from typing import Any

import numpy as np

import flowhand as fh
from flowhand.modules.soann.cells import Cells, CellStructure
from flowhand.modules.soann.data import Floats, Indices
from flowhand.modules.soann.estimator import Data
from flowhand.modules.soann.topology import components

ADAPTIVE_ROUNDS = 8
TURNOVER = 0.05
"""The share of the neurons that each adaptive round frees, to grow again where the error is."""


class GCSDN(CellStructure):
    """Growing Cell Structures that also delete neurons where samples are sparse, and so fall into subnetworks."""

    deletion = fh.Param(
        "paper",
        choices=("paper", "adaptive"),
        live=False,
        help="paper deletes the sparsest neuron; adaptive cuts only real valleys, and never stops when learning online",
    )
    rounds = fh.Param(250, min=0, max=10**7, live=False, help="rounds of deleting and regrowing, by the paper's rule")
    significance = fh.Param(3.75, min=0, help="how deep a valley the adaptive rule needs, in standard errors")

    weights: fh.State[Floats] = fh.State(np.empty((0, 0)))
    cells: fh.State[dict[str, Any]] = fh.State({})
    steps = fh.State(0)
    rounds_done = fh.State(0)
    identities_used = fh.State(0)

    @property
    def subnetworks_(self) -> Indices:
        """Each neuron's subnetwork. `fit` numbers them from 0; under `partial_fit` each keeps its number for life."""
        self.require_fitted()
        return Cells(**self.cells).identities

    def initialize(self, data: Data) -> None:
        super().initialize(data)
        self.rounds_done, self.identities_used = 0, 1

    def steps_left(self) -> int:
        missing = self.neurons - len(self.weights)
        if self.deletion == "paper":
            return self.steps_for(missing + self.rounds - self.rounds_done)  # each round takes at least one insertion
        return self.steps_for(missing or int(self.rounds_done < ADAPTIVE_ROUNDS))

    def adapt(self, data: Data, order: Indices) -> None:
        if self.deletion == "paper":
            self.rounds_done += self.adapt_cells(data, order, self.rounds - self.rounds_done)
            return
        while len(order):
            if len(self.weights) >= self.neurons:
                self._cut_valleys(data)
            now, order = np.split(order, [self.steps_for(max(1, self.neurons - len(self.weights)))])
            self.adapt_cells(data, now, deletions=0)

    def _cut_valleys(self, data: Data) -> None:
        from flowhand.modules.soann import surgery, valleys

        pieces = components(len(self.weights), self.edges_)
        basins, hits = valleys.find_basins(self.weights, pieces, data.astype(np.float64), self.significance)
        size = int(self.neurons * (1 - TURNOVER))
        self.weights, cells = surgery.reshape(self.weights, Cells(**self.cells), basins, hits, size)
        self.cells = cells._asdict()
        self.rounds_done += 1

    def _learned(self) -> None:
        self._identify()
        super()._learned()

    def _identify(self) -> None:
        """Let each identity pass to the piece that has most of its neurons. Other pieces get new ones."""
        old = self.subnetworks_
        pieces = components(len(old), self.edges_)
        pairs, sizes = np.unique(pieces << 40 | old, return_counts=True)
        heirs: dict[int, int] = {}
        for pair in pairs[np.argsort(-sizes, kind="stable")].tolist():
            piece, identity = divmod(pair, 1 << 40)
            if piece not in heirs and identity not in heirs.values():
                heirs[piece] = identity
        for piece in range(pieces.max() + 1):
            if piece not in heirs:
                heirs[piece] = self.identities_used
                self.identities_used += 1
        self.cells["identities"] = np.array([heirs[piece] for piece in range(len(heirs))])[pieces]
