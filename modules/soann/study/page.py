"""What report.html says about a haptic study."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from flowhand.modules import reporting as rp
from flowhand.modules.soann.grid import Grid
from flowhand.modules.soann.study import plots
from flowhand.modules.soann.study.measures import is_nearest_match
from flowhand.modules.soann.study.scoring import BASELINE, Scores


class Claim(NamedTuple):
    paper: str
    target: float | None = None


MEASURES = {
    "object_accuracy": Claim(
        "Objects are told apart, \N{LEFT DOUBLE QUOTATION MARK}more or less\N{RIGHT DOUBLE QUOTATION MARK}", 0.95
    ),
    "shape_accuracy": Claim("New objects get the right shape: 6 of 6 (GCS-DN 5 of 6)", 0.95),
    "size_order": Claim("The map is ordered by size", 0.85),
    "nearest_match": Claim("A new object is taken for the most similar known one", 0.85),
    "group_accuracy": Claim("The map has four regions: small and large cylinders and blocks", 0.9),
    "subnetwork_purity": Claim("GCS-DN splits into one or more subnetworks per group", 0.95),
    "subnetworks": Claim(""),
    "topographic_error": Claim(""),
    "quantization_error": Claim(""),
    "neurons": Claim(""),
}
"""Each measure, with the claim of Johnsson and Balkenius (2010) that it tests and its target as a mean of 20 seeds."""

_MAX_TABLE_ROWS = 40
_SCALINGS = {
    "none": "in the sensors' own units",
    "standard": "with each sensor divided by its standard deviation",
    "noise": "with each sensor divided by its noise between like grasps",
}


def drafts(scores: Scores, notes: Sequence[str], scenes: Mapping[str, Mapping[str, Any]]) -> Iterator[list[rp.Block]]:
    """Yield the page with more figures each time, so that Ctrl-C, which cuts a report short, leaves the most it can."""
    key = plots.Key.of(scores)
    source = "simulated grasps" if scenes else "grasps"
    head: list[rp.Block] = [
        rp.Text(f"{len(scores.grasps):,} {source}, each read by {len(scores.grasps.sensors):,} sensors."),
        rp.Text(scores.split.description),
        *map(rp.Note, scores.warnings),
        *_measures(scores),
    ]
    reading: list[rp.Block] = [rp.Heading("How the table was read"), *map(rp.Text, notes)] if notes else []
    tail = reading + _settings(scores)
    cut_short = rp.Note(
        "The run was interrupted before all figures were drawn. The command flowhand stop waits for them."
    )
    for section in (_maps, _new_objects, _confusion, functools.partial(_hand, scenes)):
        yield [*head, cut_short, *tail]
        with rp.figure_style():
            head += section(scores, key)
    yield head + tail


def _measures(scores: Scores) -> list[rp.Block]:
    keys = [key for key in MEASURES if any(key in values for values in scores.measures.values())]
    if not keys:
        return []
    caption = "Errors are measured on the training grasps, the quantization error in each network's own space."
    if BASELINE in scores.measures:
        caption = f"Nearest neighbour uses Euclidean distance {_SCALINGS.get(scores.scaling, '')}. {caption}"
    if scores.chance is not None:
        caption = f"Always naming the commonest label would score {scores.chance:.3f}. {caption}"
    rows: list[list[object]]
    if "nearest_match" not in keys:
        rows = [[key, *(values.get(key) for values in scores.measures.values())] for key in keys]
        return [rp.Heading("Scores"), rp.Table(["Measure", *scores.measures], rows, caption)]
    rows = []
    for key in keys:
        paper, target = MEASURES[key]
        cells = [
            rp.Mark(values[key], values[key] >= target)
            if target and key in values and name != BASELINE
            else values.get(key)
            for name, values in scores.measures.items()
        ]
        rows.append([paper, key, target, *cells])
    caption = (
        "The claims are those of Johnsson and Balkenius (2010), Journal of Robotics, doi 10.1155/2010/860790. "
        f"The targets are ours, and are meant for the mean of 20 seeds; this is one run. {caption}"
    )
    columns = ["The paper's claim", "Measure", "Target", *scores.measures]
    return [rp.Heading("The paper's claims, and this run"), rp.Table(columns, rows, caption)]


def _maps(scores: Scores, key: plots.Key) -> list[rp.Block]:
    if not scores.networks:
        return []
    pictures = {name: plots.draw_map(name, network, scores, key) for name, network in scores.networks.items()}
    grids = [pictures.pop(name) for name, network in scores.networks.items() if isinstance(network, Grid)]
    text = "Darker neurons win more of the grasps."
    if key.letters:
        text = (
            "Centres of activation, as in the paper's Figure 4. A lettered neuron wins training grasps of that object, "
            "and the pale ones take the colour of the nearest lettered one on the map."
        )
        text += " A number marks the winner for a new object, in that object's true colour." * bool(key.numbers)
    blocks: list[rp.Block] = [rp.Heading("The maps"), rp.Text(text)]
    if key.letters:
        blocks.append(plots.draw_key(key))
    return [*blocks, rp.Grid(grids), *pictures.values()]


def _hand(scenes: Mapping[str, Mapping[str, Any]], scores: Scores, key: plots.Key) -> list[rp.Block]:
    return [rp.Heading("The hand, closed on each object"), plots.draw_hands(scenes, key)] if scenes else []


def _new_objects(scores: Scores, key: plots.Key) -> list[rp.Block]:
    rows = np.flatnonzero(scores.test.splits == "new")[:_MAX_TABLE_ROWS]
    if not len(rows):
        return []
    rows = rows[np.argsort([int(key.numbers.get(label, 99)) for label in scores.test.labels[rows]], kind="stable")]
    new = scores.test[rows]
    columns: list[list[object]] = []
    for read_as in scores.read_as.values():
        matches = is_nearest_match(scores.catalog, new, read_as[rows])
        judged = zip(read_as[rows].tolist(), matches.tolist(), np.isfinite(new.sizes), strict=True)
        columns.append([rp.Mark(name, match) if sized else name for name, match, sized in judged])
    table = [
        [key.numbers.get(label, ""), label, *cells] for label, *cells in zip(new.labels.tolist(), *columns, strict=True)
    ]
    caption = "A tick marks one of the two training objects of the same shape that are nearest in size."
    return [
        rp.Heading("What the new objects were taken for"),
        rp.Table(["", "Object", *scores.read_as], table, caption),
    ]


def _confusion(scores: Scores, key: plots.Key) -> list[rp.Block]:
    rows = scores.familiar & (scores.test.splits != "new")
    if not rows.any():
        return []
    truth = scores.test.labels[rows].tolist()
    counts = {name: Counter(zip(truth, read[rows].tolist(), strict=True)) for name, read in scores.read_as.items()}
    heading = rp.Heading("Confusion matrices")
    if len(scores.catalog.labels) <= plots.MAX_LETTERS:
        return [heading, plots.draw_confusion(counts, key)]
    pairs = [pair for pair, _ in sum(counts.values(), Counter()).most_common() if pair[0] != pair[1]]
    table = [[*pair, *(found[pair] for found in counts.values())] for pair in pairs[:_MAX_TABLE_ROWS]]
    caption = "There are too many objects to draw, so these are the commonest confusions. predictions.csv has them all."
    return [heading, rp.Table(["Object", "Read as", *counts], table, caption)]


def _settings(scores: Scores) -> list[rp.Block]:
    rows = [
        [name, ", ".join(f"{key}={value}" for key, value in network.get_params().items() if value is not None)]
        for name, network in scores.networks.items()
    ]
    return [rp.Heading("Settings"), rp.Table(["Network", "Parameters"], rows)] if rows else []
