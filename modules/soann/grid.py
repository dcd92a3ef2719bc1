"""What the SOM and the Growing Grid share: neurons in rows and columns, numbered row by row."""

import numpy as np
from numpy.typing import NDArray

from flowhand.modules.soann.data import Floats, Indices
from flowhand.modules.soann.estimator import Data
from flowhand.modules.soann.network import Network


def decay(start: float, end: float, first: int, count: int, duration: int) -> Floats:
    """start (end / start) ^ (t / duration) for `count` steps from t = `first`, constant outside 0..duration."""
    progress = np.arange(first, first + count).clip(0, duration) / max(duration, 1)
    return np.asarray(start * np.exp(np.log(end / start) * progress))


class Grid(Network):
    """A network on a rectangular grid."""

    @property
    def shape_(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        raise NotImplementedError

    @property
    def edges_(self) -> Indices:
        self.require_fitted()
        index = np.arange(len(self.weights)).reshape(self.shape_)
        pairs = np.stack([index[:, :-1], index[:, 1:]], axis=-1), np.stack([index[:-1], index[1:]], axis=-1)
        return np.concatenate([pair.reshape(-1, 2) for pair in pairs])

    def layout(self) -> Floats:
        """Return each neuron's column and row."""
        self.require_fitted()
        return np.indices(self.shape_, np.float64).reshape(2, -1)[::-1].T

    def touching(self, a: Indices, b: Indices) -> NDArray[np.bool_]:
        """Diagonal neighbours count too, as is usual for rectangular maps."""
        columns = self.shape_[1]
        return np.asarray((abs(a // columns - b // columns) <= 1) & (abs(a % columns - b % columns) <= 1))

    def adapt_grid(self, data: Data, order: Indices, rates: Floats, sigmas: Floats, *, city_block: bool) -> Indices:
        """Apply Kohonen's rule with a rate and a width for each step, and return how often each neuron won."""
        from flowhand.modules.soann.kernels import grid, lanes

        tiles, wins = lanes.tile(self.weights), np.zeros(len(self.weights), np.int64)
        grid.train(tiles, lanes.tile(self.layout()), data, order, rates, sigmas, city_block, self.unit_length, wins)
        self.weights = lanes.untile(tiles, len(wins))
        return wins
