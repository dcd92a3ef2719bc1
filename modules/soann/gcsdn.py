"""Growing Cell Structures with Deletion of Neurons."""

from typing import Any

import numpy as np

import flowhand as fh
from flowhand.modules.soann.cells import Cells, CellStructure
from flowhand.modules.soann.data import Floats, Indices
from flowhand.modules.soann.estimator import Data
from flowhand.modules.soann.topology import components


class GCSDN(CellStructure):
    """Growing Cell Structures that also delete neurons where samples are sparse, and so fall into subnetworks."""

    rounds = fh.Param(250, min=0, max=10**7, live=False, help="rounds of deleting and regrowing, by the paper's rule")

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
        return self.steps_for(self.neurons - len(self.weights) + self.rounds - self.rounds_done)

    def adapt(self, data: Data, order: Indices) -> None:
        self.rounds_done += self.adapt_cells(data, order, self.rounds - self.rounds_done)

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
