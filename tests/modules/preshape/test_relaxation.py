import numpy as np
import pytest

from flowhand.modules.preshape import Criterion, Planner, relaxation
from tests.modules.preshape.helpers import GLOVE, glove_grasps, plain_energy, plain_relaxation, trained


@pytest.mark.parametrize("touch", [False, True])
@pytest.mark.parametrize("name", ["palm", "pad"])
def test_the_energy_is_equation_2_and_its_gradient_matches_finite_differences(name, touch):
    network, criterion, rng = trained(touch).network_, Criterion.parse(name, GLOVE), np.random.default_rng(0)
    image, y = rng.random(network.image_shape), rng.random(len(network.start))
    problem = relaxation.terms(network, image.ravel(), criterion)
    value, gradient = relaxation.energy(y, 0.3, *problem)
    assert value == pytest.approx(plain_energy(network, image, criterion, y, 0.3)[0])
    ends = [[relaxation.energy(y + step, 0.3, *problem)[0] for step in h * np.eye(len(y))] for h in (1e-6, -1e-6)]
    assert gradient == pytest.approx(np.subtract(*ends) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("solver", ["paper", "fast"])
@pytest.mark.parametrize("weight", [0.05, 500])  # at 500, a plain Euler step of 0.01 would overshoot
def test_the_energy_only_falls_at_a_fixed_lambda(solver, weight):
    planner = Planner(trained(), solver=solver, iterations=200, first_lambda=weight, last_lambda=weight)
    energies = planner.plan(glove_grasps().images[40], "MP=45, IP=30").trace[:, 2]
    assert np.all(np.diff(energies) <= 1e-12)
    assert energies[-1] < energies[0] - 1e-4


def test_the_papers_solver_follows_equation_3():
    image, criterion = glove_grasps().images[40], Criterion.parse("pad", GLOVE)
    expected = plain_relaxation(trained().network_, image, criterion, 1, 0.03, 500)
    assert Planner(trained(), solver="paper", iterations=500).plan(image, "pad").y == pytest.approx(expected)


@pytest.mark.parametrize(("row", "name"), [(0, "palm"), (70, "pad"), (100, "palm")])
def test_the_fast_solver_ends_where_the_papers_does_at_no_higher_energy(row, name):
    fast, paper = (Planner(trained(), solver=s).plan(glove_grasps().images[row], name) for s in ("fast", "paper"))
    assert fast.energy <= paper.energy
    assert fast.y == pytest.approx(paper.y, abs=0.02)
