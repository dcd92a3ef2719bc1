"""Kohonen's rule on a rectangular grid, for the SOM and the Growing Grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowhand.modules.soann.kernels.lanes import (
    WIDTH,
    Tiles,
    any_less,
    fill,
    if_less,
    kernel,
    load,
    root,
    square,
    step,
    store,
)
from flowhand.modules.soann.kernels.search import find_winner, move

CUTOFF = 6.125
"""The neighbourhood ends at 3.5 sigma, where d^2 / (2 sigma^2) reaches this and the Gaussian has fallen to 0.002."""


@step
def gaussian(t: Any) -> Any:
    """exp(-t) for t below the cutoff, as the 16th power of a series for exp(-t / 16), and 0 beyond it."""
    u = if_less(t, CUTOFF, t, 0) * (1 / 16)
    value = 1 - u * (1 - u * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u * (1 / 120)))))
    for _ in range(4):
        value *= value
    return if_less(t, CUTOFF, value, 0)


@step
def normalize(tiles: Tiles, block: int) -> None:
    """w /= |w|"""
    squares = fill(0)
    for column in range(tiles.shape[1]):
        squares += square(load(tiles, block, column))
    factor = if_less(1e-30, squares, 1 / root(squares), 1)
    for column in range(tiles.shape[1]):
        store(tiles, block, column, load(tiles, block, column) * factor)


@kernel
def train(
    tiles: Tiles,
    places: Tiles,
    data: NDArray[np.float32],
    order: NDArray[np.int64],
    rates: NDArray[np.float64],
    sigmas: NDArray[np.float64],
    city_block: bool,
    unit_length: bool,
    wins: NDArray[np.int64],
) -> None:
    """For each input, w_c += rate exp(-d(c, s)^2 / (2 sigma^2)) (x - w_c), with d the distance between `places`."""
    last = len(wins) - 1
    columns = int(places[last // WIDTH, 0, last % WIDTH]) + 1
    for time in range(len(order)):
        row = order[time]
        winner, _ = find_winner(tiles, len(wins), data, row)
        wins[winner] += 1
        sharpness = 0.5 / (sigmas[time] * sigmas[time])
        centre = places[winner // WIDTH, 0, winner % WIDTH], places[winner // WIDTH, 1, winner % WIDTH]
        # Only the rows of the grid that the neighbourhood reaches are visited.
        reach, own = int(np.sqrt(CUTOFF / sharpness)) + 1, int(centre[1])
        first, end = max(own - reach, 0) * columns, min((own + reach + 1) * columns, len(wins))
        for block in range(first // WIDTH, (end + WIDTH - 1) // WIDTH):
            across, down = load(places, block, 0) - centre[0], load(places, block, 1) - centre[1]
            squares = square(across) + square(down)
            if city_block:
                product = 2 * across * down
                squares += if_less(product, 0, 0 - product, product)
            if any_less(squares * sharpness, CUTOFF):
                move(tiles, block, gaussian(squares * sharpness) * rates[time], data, row)
                if unit_length:
                    normalize(tiles, block)
