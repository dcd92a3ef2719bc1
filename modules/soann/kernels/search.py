"""Finding the neuron whose weights are nearest to a sample, and moving neurons towards it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowhand.modules.soann.kernels.lanes import (
    WIDTH,
    Tiles,
    any_less,
    counting,
    empty_tiles,
    fill,
    if_less,
    kernel,
    least,
    load,
    square,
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
        total += square(load(tiles, block, column) - data[row, column])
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


@step
def move(tiles: Tiles, block: int, strength: Any, data: NDArray[np.float32], row: int) -> None:
    """w += h (x - w)"""
    for column in range(tiles.shape[1]):
        weights = load(tiles, block, column)
        store(tiles, block, column, weights + strength * (data[row, column] - weights))


@step
def screen(tiles: Tiles, data: NDArray[np.float32], first: int, screened: Tiles) -> None:
    """Put |x - w|^2 for four rows into screened[block, row - first]. Four, so that each weight is loaded only once."""
    for block in range(len(tiles)):
        a = b = c = d = fill(0)
        for column in range(tiles.shape[1]):
            weights = load(tiles, block, column)
            a += square(weights - data[first, column])
            b += square(weights - data[first + 1, column])
            c += square(weights - data[first + 2, column])
            d += square(weights - data[first + 3, column])
        store(screened, block, 0, a)
        store(screened, block, 1, b)
        store(screened, block, 2, c)
        store(screened, block, 3, d)


@kernel
def _search(
    tiles: Tiles,
    weights: NDArray[np.float64],
    data: NDArray[np.float64],
    rounded: NDArray[np.float32],
    barred: NDArray[np.int64],
    screened: Tiles,
    winners: NDArray[np.int64],
    squares: NDArray[np.float64],
) -> None:
    """Screen every neuron in float32, then decide in float64 among those that rounding could have put behind."""
    columns = data.shape[1]
    for row in range(len(data)):
        slot = row % 4
        if slot == 0:
            screen(tiles, rounded, row, screened)
        if barred[row] >= 0:
            screened[barred[row] // WIDTH, slot, barred[row] % WIDTH] = np.inf
        best = fill(np.inf)
        for block in range(len(tiles)):
            distances = load(screened, block, slot)
            best = if_less(distances, best, distances, best)
        length = 0.0
        for column in range(columns):
            length += data[row, column] * data[row, column]
        reach = np.sqrt(least(best)) * (1 + (columns + 8) * ROUNDING) + 4 * ROUNDING * np.sqrt(length) + 1e-18
        limit = reach * reach
        overflowed = limit > 1e37
        winners[row], squares[row] = 0, np.inf
        for block in range(len(tiles)):
            if overflowed or any_less(load(screened, block, slot), limit):
                for neuron in range(block * WIDTH, min(block * WIDTH + WIDTH, len(weights))):
                    if (overflowed or screened[block, slot, neuron - block * WIDTH] < limit) and neuron != barred[row]:
                        exact = 0.0
                        for column in range(columns):
                            difference = data[row, column] - weights[neuron, column]
                            exact += difference * difference
                        if exact < squares[row]:
                            winners[row], squares[row] = neuron, exact


def nearest(
    weights: NDArray[np.float64], data: NDArray[np.float64], barred: NDArray[np.int64] | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each row's nearest neuron, other than its `barred` one, and the distance to it."""
    tiles = tile(weights)
    winners, squares = np.empty(len(data), np.int64), np.empty(len(data))
    rounded = np.zeros((len(data) + 3, data.shape[1]), np.float32)
    with np.errstate(over="ignore"):
        rounded[: len(data)] = data
    barred = np.full(len(data), -1) if barred is None else barred
    _search(tiles, weights, data, rounded, barred, empty_tiles(len(tiles), 4), winners, squares)
    return winners, np.sqrt(squares)
