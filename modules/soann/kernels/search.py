"""Finding the neuron whose weights are nearest to a sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowhand.modules.soann.kernels.lanes import (
    WIDTH,
    Tiles,
    any_less,
    counting,
    fill,
    if_less,
    kernel,
    least,
    load,
    step,
    store,
    tile,
)

ROUNDING = 2.0**-23


@step
def squared_distances(tiles: Tiles, block: int, data: NDArray[Any], row: int) -> Any:
    """|x - w|^2 for the sixteen neurons of a block."""
    total = fill(0)
    for column in range(tiles.shape[1]):
        difference = load(tiles, block, column) - data[row, column]
        total += difference * difference
    return total


@step
def find_winner(tiles: Tiles, count: int, data: NDArray[Any], row: int) -> tuple[int, float]:
    """s = argmin |x - w_c|, the first if several tie, and its squared distance."""
    best, where, neurons = fill(np.inf), fill(0), counting()
    for block in range((count + WIDTH - 1) // WIDTH):
        distances = squared_distances(tiles, block, data, row)
        where = if_less(distances, best, neurons, where)
        best = if_less(distances, best, distances, best)
        neurons += WIDTH
    distance = least(best)
    return int(least(if_less(distance, best, np.inf, where))), distance


@kernel
def _search(
    tiles: Tiles,
    weights: NDArray[np.float64],
    data: NDArray[np.float64],
    rounded: NDArray[np.float32],
    barred: NDArray[np.int64],
    scratch: Tiles,
    winners: NDArray[np.int64],
    squares: NDArray[np.float64],
) -> None:
    """Screen every neuron in float32, then decide in float64 among those that rounding could have put behind."""
    columns = data.shape[1]
    for row in range(len(data)):
        best, neurons = fill(np.inf), counting()
        for block in range(len(tiles)):
            apart = neurons - barred[row]
            distances = if_less(apart * apart, 0.5, np.inf, squared_distances(tiles, block, rounded, row))
            store(scratch, block, 0, distances)
            best = if_less(distances, best, distances, best)
            neurons += WIDTH
        length = 0.0
        for column in range(columns):
            length += data[row, column] * data[row, column]
        reach = np.sqrt(least(best)) * (1 + (columns + 8) * ROUNDING) + 4 * ROUNDING * np.sqrt(length) + 1e-18
        limit = reach * reach
        overflowed = limit > 1e37
        winner, square = 0, np.inf
        for block in range(len(tiles)):
            if overflowed or any_less(load(scratch, block, 0), limit):
                for neuron in range(block * WIDTH, min(block * WIDTH + WIDTH, len(weights))):
                    if (overflowed or scratch[block, 0, neuron - block * WIDTH] < limit) and neuron != barred[row]:
                        exact = 0.0
                        for column in range(columns):
                            difference = data[row, column] - weights[neuron, column]
                            exact += difference * difference
                        if exact < square:
                            winner, square = neuron, exact
        winners[row], squares[row] = winner, square


def nearest(
    weights: NDArray[np.float64], data: NDArray[np.float64], barred: NDArray[np.int64] | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each row's nearest neuron, other than its `barred` one, and the distance to it."""
    tiles = tile(weights)
    winners, squares = np.empty(len(data), np.int64), np.empty(len(data))
    with np.errstate(over="ignore"):
        rounded = data.astype(np.float32)
    barred = np.full(len(data), -1) if barred is None else barred
    _search(tiles, weights, data, rounded, barred, np.empty((len(tiles), 1, WIDTH), np.float32), winners, squares)
    return winners, np.sqrt(squares)
