from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from flowhand.modules.preshape import Planner, project
from flowhand.modules.preshape.study import measures
from tests.modules.preshape.helpers import GLOVE, SOLIDS, glove_grasps, samples, trained


@pytest.fixture(scope="module")
def grasps():
    return measures.Labelled.of(samples(), GLOVE)


@pytest.fixture(scope="module")
def z():
    return trained().transform(glove_grasps().images, glove_grasps().angles)


@pytest.fixture(scope="module")
def plans():
    return [
        {"object": f"{s.shape} {s.length}", "criterion": kind, "image": project(s)}
        | {"y": Planner(trained()).plan(project(s), kind).y}
        for s in SOLIDS
        for kind in ("palm", "pad")
    ]


def shuffled(grasps, column):
    rng = np.random.default_rng(0)
    return [replace(grasps, **{column: rng.permutation(getattr(grasps, column))}) for _ in range(30)]


def test_rank_correlation_is_spearmans_with_ties():
    a, b = np.random.default_rng(0).integers(5, size=(2, 30))
    assert measures.rank_correlation(a, b) == pytest.approx(spearmanr(a, b).statistic)
    assert measures.rank_correlation(a, 0 * b) == 0


def test_size_monotonicity_falls_to_chance_with_shuffled_sizes(grasps, z):
    assert measures.size_monotonicity(grasps, z) > 0.95
    # Three to five random points have a mean |rho| of 0.4 to 0.67.
    assert 0.35 < np.mean([measures.size_monotonicity(each, z) for each in shuffled(grasps, "sizes")]) < 0.67


def test_prehension_measures_fall_to_chance_with_shuffled_prehensions(grasps, z, plans):
    asked = [plan["y"] for plan in plans], [plan["criterion"] for plan in plans]
    assert measures.prehension_separation(grasps, z) == measures.prehension_accuracy(*asked, grasps) == 1
    mixed = shuffled(grasps, "prehensions")
    assert np.mean([measures.prehension_separation(each, z) for each in mixed]) < 0.67
    assert np.mean([measures.prehension_accuracy(*asked, each) for each in mixed]) == pytest.approx(0.5, abs=0.1)


def test_plan_error_grows_with_shuffled_objects(grasps, plans):
    error = measures.plan_errors(plans, grasps, grasps, GLOVE)[:, 0].mean()
    mixed = [measures.plan_errors(plans, each, each, GLOVE)[:, 0].mean() for each in shuffled(grasps, "objects")[:5]]
    assert np.mean(mixed) > 2 * error


def test_shape_distances_compare_equal_sizes_only(grasps):
    z = np.column_stack([grasps.sizes, 3 * (grasps.shapes == "sphere")])
    assert measures.shape_distances(grasps, z) == {"cylinder_sphere": pytest.approx(3)}
