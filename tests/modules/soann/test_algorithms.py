import numpy as np
import pytest
from scipy.spatial.distance import cdist

from flowhand.modules.soann import GCS, GCSDN, SOM, GrowingGrid
from tests.modules.soann import reference

X = np.random.default_rng(1).uniform(1, 2, (3000, 3))


def as_set(triangles):
    return {frozenset(triangle) for triangle in triangles.tolist()}


@pytest.mark.parametrize("metric", ["dot", "euclidean"])
def test_the_som_learns_what_the_numpy_reference_does(metric):
    som = SOM(rows=7, cols=5, iterations=300, metric=metric, seed=2).fit(X)
    np.testing.assert_allclose(som.weights_, reference.som(X, som, np.random.default_rng(2)), atol=1e-4)


def test_the_growing_grid_learns_what_the_numpy_reference_does():
    grid = GrowingGrid(neurons=30, fine_tuning=100, seed=2).fit(X)
    expected = reference.growing_grid(X, grid, np.random.default_rng(2))
    np.testing.assert_allclose(grid.weights_.reshape(*grid.shape_, 3), expected, atol=1e-4)


@pytest.mark.parametrize("network", [GCS(neurons=70, seed=2), GCSDN(neurons=40, rounds=25, seed=2)])
def test_cell_structures_learn_what_the_numpy_reference_does(network):
    weights, triangles = reference.gcs(X, network.fit(X), np.random.default_rng(2))
    same = cdist(network.weights_, weights).argmin(axis=1)  # deletion numbers the neurons differently
    np.testing.assert_allclose(network.weights_, weights[same], atol=1e-4)
    assert as_set(same[network.triangles_]) == as_set(triangles)


def test_the_defaults_are_the_papers():
    som, gcs, gcsdn, grid = (kind(seed=0).fit(X) for kind in (SOM, GCS, GCSDN, GrowingGrid))
    assert (som.shape_, som.steps, som.metric, som.exponent) == ((15, 15), 2000, "dot", 10)
    np.testing.assert_allclose(np.linalg.norm(som.weights_, axis=1), 1, atol=1e-6)
    assert (len(gcs.weights_), gcs.steps) == (225, 222 * 19)
    assert (len(gcsdn.weights_), gcsdn.rounds_done) == (225, 250)
    assert 225 <= len(grid.weights_) < 225 + max(grid.shape_)
    assert grid.steps_at_size == 1000


def test_a_gcs_stays_one_sheet_of_triangles():
    gcs = GCS(seed=0).fit(X)
    assert len(gcs.weights_) - len(gcs.edges_) + len(gcs.triangles_) == 1  # Euler's formula for a disc
    assert set(gcs.subnetworks_) == {0}


@pytest.mark.parametrize("deletion", ["paper", "adaptive"])
@pytest.mark.parametrize("neurons", [3, 4, 7, 30])
def test_deletion_leaves_every_neuron_in_a_triangle_and_no_edge_in_three(deletion, neurons):
    clumps = X[:300] + 10 * np.random.default_rng(0).integers(2, size=(300, 3))
    network = GCSDN(neurons=neurons, deletion=deletion, seed=0).fit(clumps)
    triangles = np.sort(network.triangles_)
    assert set(triangles.ravel()) == set(range(neurons))
    assert (np.diff(triangles) > 0).all()
    sides = np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    assert np.unique(sides, axis=0, return_counts=True)[1].max() <= 2


def test_the_growing_grid_grows_along_the_data():
    rows, columns = GrowingGrid(seed=0).fit(X[:, :2] * (10, 1)).shape_
    assert max(rows, columns) > 3 * min(rows, columns)


def test_a_som_orders_a_square():
    som = SOM(metric="euclidean", iterations=10_000, seed=0).fit(X[:, :2])
    assert som.topographic_error(X[:, :2]) < 0.02
    assert (
        np.corrcoef(cdist(som.layout(), som.layout()).ravel(), cdist(som.weights_, som.weights_).ravel())[0, 1] > 0.95
    )


@pytest.mark.parametrize("kind", [GCS, GCSDN])
def test_the_disc_layout_keeps_neighbours_close_and_discs_apart(kind):
    network = kind(seed=0).fit(X[:, :2])
    distances = cdist(places := network.layout(), places)
    assert 0.8 < np.median(distances[tuple(network.edges_.T)]) < 2.2
    np.fill_diagonal(distances, np.inf)
    assert np.mean(distances.min(axis=1) < 0.5) < 0.05
    assert distances[network.subnetworks_[:, None] != network.subnetworks_].min(initial=9) > 1


def test_a_neighbourhood_that_covers_few_of_many_rows_loses_none_of_them():
    som = SOM(rows=30, cols=19, iterations=200, sigma=2, metric="euclidean", seed=2).fit(X)
    np.testing.assert_allclose(som.weights_, reference.som(X, som, np.random.default_rng(2)), atol=1e-4)
