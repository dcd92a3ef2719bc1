import numpy as np
import pytest

from flowhand.modules.hand import Solid
from tests.modules.preshape.helpers import GLOVE, glove_grasps, started_glove


@pytest.mark.parametrize("solid", [Solid("cylinder", 50, height=100), Solid("sphere", 50)])
def test_a_palm_grasp_uses_the_palm_and_a_pad_grasp_only_fingertips(solid):
    glove = started_glove()
    glove.grasp(solid, "palm")
    assert "palm" in glove.physics.forces()
    assert glove.physics.holds()
    glove.grasp(solid, "pad")
    assert {"thumb.3", "index.2"} <= glove.physics.forces().keys()
    assert not any(part == "palm" or part.endswith(".0") for part in glove.physics.forces())
    assert glove.physics.holds()


def test_the_grasp_of_a_large_object_drops_a_small_one():
    glove = started_glove()
    wide = glove.grasp(Solid("cylinder", 70), "palm")
    glove.physics.place(Solid("cylinder", 30))
    glove.physics.settle(wide)
    assert not glove.physics.holds()


@pytest.mark.parametrize("kind", ["palm", "pad"])
def test_readings_fall_as_objects_get_smaller(kind):
    grasps = glove_grasps()
    rows = (grasps.shapes == "cylinder") & (grasps.prehensions == kind)
    means = [GLOVE.to_y(grasps.angles[rows & (grasps.sizes == size)]).mean() for size in (30, 40, 50, 60, 70)]
    assert np.all(np.diff(means) > 0)
