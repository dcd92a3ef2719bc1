"""Grasps by the gloved hand, files to read, and the paper's equations in plain numpy as a reference."""

import csv
import functools
import json
from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw

import flowhand as fh
from flowhand.modules.hand import Solid
from flowhand.modules.preshape import Autoencoder, Joints, project
from flowhand.modules.preshape.glove import Glove
from flowhand.modules.preshape.tables import GraspExamples

GLOVE = Joints.of_profile("glove")
SOLIDS = [Solid("cylinder", d, height=100) for d in (30, 40, 50, 60, 70)] + [Solid("sphere", d) for d in (40, 50, 60)]


def started_glove():
    glove = Glove(seed=0)
    glove.declare()
    glove.prepare()
    return glove


@functools.cache
def glove_grasps(repeats=8):
    """The grasps of the paper's second experiment, as columns."""
    glove = started_glove()
    rows = [
        (project(solid), glove.grasp(solid, kind), glove.physics.touch(), solid.shape, solid.length, kind)
        for solid in SOLIDS
        for kind in ("palm", "pad")
        for _ in range(repeats)
    ]
    names = ("images", "angles", "touch", "shapes", "sizes", "prehensions")
    return SimpleNamespace(**dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)))


@functools.cache
def trained(touch=False):
    grasps = glove_grasps()
    return Autoencoder(bottleneck=4, seed=0).fit(
        grasps.images, grasps.angles, GLOVE, touch=grasps.touch if touch else None
    )


def samples(step=1):
    grasps = glove_grasps()
    return [
        {"object": f"{shape} {size:g}", "shape": shape, "size": float(size), "split": "train", "prehension": kind}
        | {"image": image, "readings": angles, "touch": touch, "held": 1.0}
        for image, angles, touch, shape, size, kind in zip(*vars(grasps).values(), strict=True)
    ][::step]


def run(graph, out, settings=None, **options):
    """Run a graph to its end, and return its results (empty if it writes none)."""
    with fh.launch(graph, out=out, settings=settings or {}, **{"single_process": True} | options) as running:
        running.wait()
    return json.loads((out / "results.json").read_text()) if (out / "results.json").exists() else {}


def plain_energy(network, image, criterion, y, weight):
    """Return equation 2 and its gradient, equation 4, on the whole network."""
    (w1, w2, w3, w4), (b1, b2, b3, b4) = network.weights, network.biases
    pixels, joints = network.pixels, len(network.joints)
    inputs = np.concatenate([image.ravel(), y])
    second = np.tanh(inputs @ w1 + b1)
    third = np.tanh(second @ w2 + b2)
    fourth = np.tanh(third @ w3 + b3)
    error = fourth @ w4 + b4 - inputs
    weighted = error.copy()
    weighted[:pixels] *= network.image_gain**2
    unmet = criterion.matrix @ y[:joints] - criterion.target
    back = (w2 @ ((w3 @ ((w4 @ weighted) * (1 - fourth**2))) * (1 - third**2))) * (1 - second**2)
    gradient = w1[pixels:] @ back - error[pixels:]
    gradient[:joints] += weight * (unmet @ criterion.matrix)
    return 0.5 * (error @ weighted + weight * (unmet @ unmet)), gradient


def plain_relaxation(network, image, criterion, first, last, steps):
    """Follow equation 3 in Euler steps."""
    y = criterion.ideal(network.start).clip(0, 1)
    for weight in np.geomspace(first, last, steps):
        y = (y - 0.01 * plain_energy(network, image, criterion, y, weight)[1]).clip(0, 1)
    return y


def draw_cylinder(folder, name="can", diameter=50, sizes=(240, 240)):
    """Save a 100 mm tall cylinder's views, at two pixels to the mm."""
    folder.mkdir(exist_ok=True)
    for view, half_height, size in (("side", 100, sizes), ("Bottom", diameter, sizes)):
        picture = Image.new("L", size)
        shape = getattr(ImageDraw.Draw(picture), "rectangle" if view == "side" else "ellipse")
        shape((120 - diameter, 120 - half_height, 119 + diameter, 119 + half_height), 255)
        picture.save(folder / f"{name}_{view}.png")


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


JOINTS = ("a_mp", "a_ip", "dead")


DECLARED = {
    "features": "kind, width",
    "joint_groups": "MP: *_mp; IP: *_ip; other: dead",
    "flexion": "smaller",
    "steps": 8000,
}


def counts(kind, width, grip):
    """Converter counts that fall as a joint flexes."""
    return [300 + 5 * width + 40 * (kind == "ball"), 250 + 2 * width if grip == "palm" else 850, 7]


def write_table(path, widths=(30, 40, 50, 60, 70)):
    rng, lines = np.random.default_rng(0), [f"subject,object,kind,width,photo,prehension,held,{','.join(JOINTS)}"]
    for subject, offset in (("ann", -20), ("bo", 0), ("cy", 20)):
        for kind, width, grip in ((k, w, g) for k in ("can", "ball") for w in widths for g in ("palm", "pad")):
            labels = f"{subject},{kind} {width},{kind},{width},{width}.png,{grip}"
            for _ in range(2):
                a, b, dead = counts(kind, width, grip)
                lines.append(
                    f"{labels},yes,{a + offset + rng.normal(0, 2):.1f},{b + offset + rng.normal(0, 2):.1f},{dead}"
                )
            lines.append(f"{labels},no,1023,1023,7")
    path.write_text("\n".join(lines) + "\n")
    return path


def prepared(table, **params):
    source = GraspExamples(table=table, **{key: value for key, value in DECLARED.items() if key != "steps"} | params)
    source.declare()
    source.prepare()
    return source
