from pathlib import Path

import numpy as np
import pytest

from flowhand.modules.files import write_csv

ICUB = Path(__file__).parents[5] / "shared/data/icub/grasps.csv"
needs_icub = pytest.mark.skipif(not ICUB.exists(), reason="the iCub grasps are not beside the repository")


def blobs(objects=4, repeats=10, sensors=3, noise=0.05, seed=0):
    """Separate grasps of objects that are easy to tell apart, sorted by object."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(objects), repeats)
    X = 3 * rng.normal(size=(objects, sensors))[codes] + noise * rng.normal(size=(len(codes), sensors))
    return X, np.array([f"thing {chr(97 + code)}" for code in codes])


def frames(holds=80, each=10, noise=0.1, seed=0):
    """Noisy frames of holds whose four labels are drawn at random, so that nothing can be learned."""
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(holds, 8)), each, axis=0) + noise * rng.normal(size=(holds * each, 8))
    return X, np.repeat(rng.choice(list("abcd"), holds), each)


def write_table(path, X, **columns):
    """Write the named columns and then X, as s0, s1, ..."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    columns |= {f"s{index}": values for index, values in enumerate(np.transpose(X))}
    write_csv(path, columns, zip(*columns.values(), strict=True))
    return Path(path).resolve()
