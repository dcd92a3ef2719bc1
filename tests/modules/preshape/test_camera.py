import math

import numpy as np
import pytest
from PIL import Image, ImageOps

import flowhand as fh
from flowhand.modules.hand import Solid
from flowhand.modules.preshape import Camera, project
from flowhand.modules.preshape.images import read_image
from tests.modules.preshape.helpers import draw_cylinder


def look(name, **params):
    camera = Camera(**params)
    camera.declare()
    camera.OBJECT = {"object": name}
    camera.tick()
    return camera.VIEW["image"]


@pytest.mark.parametrize(
    ("solid", "side", "bottom"),
    [
        (Solid("cylinder", 47, height=100), 4700, math.pi * 23.5**2),
        (Solid("block", 61, 33, 90), 61 * 90, 61 * 33),
        (Solid("sphere", 50), math.pi * 625, math.pi * 625),
        (Solid("cone", 60, height=80), 2400, math.pi * 900),
    ],
)
def test_pixels_hold_the_area_covered(solid, side, bottom):
    assert project(solid).sum(axis=(1, 2)) * 15**2 == pytest.approx([side, bottom], rel=1e-3)


def test_the_top_of_the_object_is_in_row_0():
    rows = project(Solid("cone", 60, height=120))[0].sum(axis=1)
    assert np.all(np.diff(rows) > 0)


def test_image_files_give_what_the_simulated_camera_does(tmp_path):
    draw_cylinder(tmp_path)
    assert look("can", images=tmp_path) == pytest.approx(project(Solid("cylinder", 50, height=100)), abs=0.02)


def test_a_silhouette_reads_the_same_however_it_was_saved(tmp_path):
    draw_cylinder(tmp_path)
    grey = Image.open(tmp_path / "can_side.png")
    cut_out = Image.merge("RGBA", [Image.new("L", grey.size, 40)] * 3 + [grey])
    turned = Image.Exif()
    turned[0x0112] = 6
    for name, picture, options, background in [
        ("colour.jpg", grey.convert("RGB"), {}, "dark"),
        ("palette.gif", grey.convert("P"), {}, "dark"),
        ("bits.bmp", grey.convert("1"), {}, "dark"),
        ("deep.png", Image.fromarray(np.asarray(grey, np.uint16) * 257), {}, "dark"),
        ("float.tif", Image.fromarray(np.asarray(grey, np.float32) / 255), {}, "dark"),
        ("paper.png", ImageOps.invert(grey), {}, "light"),
        ("cut out.png", cut_out, {}, "light"),
        ("phone.jpg", grey.rotate(90), {"exif": turned}, "dark"),
    ]:
        picture.save(tmp_path / name, **options)
        expected = project(Solid("cylinder", 50, height=100))[0]
        assert read_image(tmp_path / name, 8, background)[0] == pytest.approx(expected, abs=0.02), name


@pytest.mark.parametrize(("sizes", "message"), [((240, 200), "240 x 200 pixels; crop it"), ((4, 4), "at least 8 x 8")])
def test_files_of_a_wrong_size_are_refused(tmp_path, sizes, message):
    draw_cylinder(tmp_path, sizes=sizes)
    with pytest.raises(fh.InputError, match=message):
        look("can", images=tmp_path)


def test_missing_and_damaged_files_are_named(tmp_path):
    draw_cylinder(tmp_path)
    with pytest.raises(fh.InputError, match="no images of cans; did you mean can"):
        look("cans", images=tmp_path)
    (tmp_path / "can_side.png").write_bytes((tmp_path / "can_side.png").read_bytes()[:80])
    with pytest.raises(fh.InputError, match=r"cannot read the image .*can_side\.png"):
        look("can", images=tmp_path)
    (tmp_path / "can_side.png").unlink()
    with pytest.raises(fh.InputError, match="no side view of can"):
        look("can", images=tmp_path)


@pytest.mark.parametrize(
    ("ground", "figure", "background"),
    [("black", "#c8c8c8", "dark"), ("#202020", "red", "dark"), ("black", "#010101", "dark"), ("#ddd", "navy", "light")],
)
def test_a_silhouette_may_be_in_any_two_tones(tmp_path, ground, figure, background):
    draw_cylinder(tmp_path)
    expected = look("can", images=tmp_path)
    for path in tmp_path.glob("*.png"):
        ImageOps.colorize(Image.open(path), ground, figure).save(path)
    assert look("can", images=tmp_path, background=background) == pytest.approx(expected, abs=0.001)


def test_the_greys_of_a_coarse_file_are_shares_of_cover(tmp_path):
    expected = project(Solid("sphere", 20))
    for view, cover in zip(("side", "bottom"), expected, strict=True):
        Image.fromarray(np.uint8(255 * cover.clip(0, 1))).save(tmp_path / f"pea_{view}.png")
    assert look("pea", images=tmp_path) == pytest.approx(expected, abs=0.005)


def test_the_wrong_background_is_refused(tmp_path):
    draw_cylinder(tmp_path)
    with pytest.raises(fh.InputError, match="not light in any corner; if its background is dark, set background=dark"):
        look("can", images=tmp_path, background="light")
