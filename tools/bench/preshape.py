"""Time the planner's solver and the autoencoder's training beside their peers: python -m tools.bench.preshape

The data are those of the graph `prehension`. Times are CPU time on one thread, after compilation.
"""

import math
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from flowhand.modules.preshape import Autoencoder, Criterion, Planner
from tests.modules.preshape.helpers import GLOVE, glove_grasps, plain_energy, plain_relaxation

MAX_EFFORT = 50_000
SEEDS = range(3)
LAYERS = (32, 4, 32)
# The best overall of rates from 0.003 to 0.03 and batches from 32 to 320.
TUNED = {"learning_rate_init": 0.01, "batch_size": 64, "tol": 0, "n_iter_no_change": 10**6}
# Against that, ours has its rate too, and no weight decay, which trades training loss for a smoother z.
OURS_TUNED = {"rate": 0.01, "decay": 0}


def timed(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return statistics.median(times), result


def quickest(fit: Callable[[int], Any], loss: Callable[[Any], float], goal: float, effort: int) -> tuple[float, float]:
    """Raise the effort by a fifth at a time until the loss reaches `goal`. Return the time and loss of that fit."""
    while (reached := loss(fit(effort))) > goal:
        if effort > MAX_EFFORT:
            return math.inf, reached
        effort += max(1, effort // 5)
    return timed(partial(fit, effort))[0], reached


def row(work: str, peer: str, theirs: float, ours: float, target: str, quality: str) -> None:
    times = f"{theirs * 1e3:,.1f} ms | {ours * 1e3:,.2f} ms | {theirs / ours:,.1f}"
    print(f"| {work} | {peer} | {times} | {target} | {quality} |")


def solver(images: Any, angles: Any) -> None:
    autoencoder = Autoencoder(bottleneck=4, seed=0).fit(images, angles, GLOVE)
    network, planner = autoencoder.network_, Planner(autoencoder)
    for name, image in (("palm", images[len(images) // 4]), ("pad", images[-1])):
        criterion, lambdas = Criterion.parse(name, GLOVE), (planner.first_lambda, planner.last_lambda)
        ours, plan = timed(partial(planner.plan, image, name), 51)
        theirs, y = timed(partial(plain_relaxation, network, image, criterion, *lambdas, 100_000), 1)
        energies = [plain_energy(network, image, criterion, end, lambdas[1])[0] for end in (y, plan.y)]
        target = "500, at no higher energy" + (" (MISSED)" if energies[1] > energies[0] else "")
        row(f"a plan, {name}", "100,000 numpy steps", theirs, ours, target, "E {:.8f}, ours {:.8f}".format(*energies))


def training(images: Any, angles: Any) -> None:
    data = np.hstack([images.reshape(len(images), -1), GLOVE.to_y(angles)])
    centred = (data - data.mean(axis=0)).astype(np.float32)

    def theirs(inputs: Any, seed: int, epochs: int = 200, **settings: Any) -> MLPRegressor:
        return MLPRegressor(
            hidden_layer_sizes=LAYERS, activation="tanh", random_state=seed, max_iter=epochs, **settings
        ).fit(inputs, inputs)

    def their_loss(inputs: Any, model: MLPRegressor) -> float:
        return 0.5 * float(np.mean((model.predict(inputs) - inputs) ** 2))

    def ours(seed: int, steps: int, **settings: Any) -> Autoencoder:
        return Autoencoder(hidden=LAYERS[0], bottleneck=LAYERS[1], steps=steps, seed=seed, **settings).fit(
            images, angles, GLOVE
        )

    def our_loss(model: Autoencoder) -> float:
        return model.loss(images, angles)

    found: dict[str, list[tuple[float, ...]]] = {"defaults": [], "tuned": [], "further": []}
    for seed in SEEDS:
        seconds, model = timed(partial(theirs, data, seed))
        goal = their_loss(data, model)
        own_tuned = partial(ours, seed, **OURS_TUNED)
        tuned = partial(theirs, centred, seed, **TUNED)
        found["defaults"].append((seconds, goal, *quickest(partial(ours, seed), our_loss, goal, 10)))
        found["tuned"].append(
            (*quickest(tuned, partial(their_loss, centred), goal, 1), *quickest(own_tuned, our_loss, goal, 10))
        )
        seconds, model = timed(partial(tuned, 200), 3)
        goal = their_loss(centred, model)
        found["further"].append((seconds, goal, *quickest(own_tuned, our_loss, goal, 100)))
    for key, work, peer, target in (
        ("defaults", "training to MLPRegressor's loss", "MLPRegressor, defaults", "4"),
        ("tuned", "the same, at rate 0.01 with no decay", "MLPRegressor, tuned, centred, float32", "1"),
        ("further", "training to the tuned one's loss at 200 epochs", "the same", "1"),
    ):
        seconds, loss, own_seconds, own_loss = np.mean(found[key], axis=0)
        row(work, peer, seconds, own_seconds, target, f"loss {loss:.6f}, ours {own_loss:.6f}")


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    grasps = glove_grasps(repeats=20)
    print("| Work | Peer | Peer's time | flowhand | Ratio | Target | Result |\n|---|---|---|---|---|---|---|")
    Planner(Autoencoder(steps=1).fit(grasps.images, grasps.angles, GLOVE)).plan(grasps.images[0])  # loads every BLAS
    with threadpool_limits(1):
        solver(grasps.images, grasps.angles)
        training(grasps.images, grasps.angles)


if __name__ == "__main__":
    main()
