from pathlib import Path

import pytest

import flowhand as fh
from flowhand.modules.hand import Item
from flowhand.modules.preshape import Planner
from flowhand.testing import check_module
from tests.modules.preshape.helpers import (
    DECLARED,
    prepared,
    samples,
    trained,
    write_table,
)

CAN = Item("can", "cylinder", 50).event()


def cases(folder: Path):
    network, grasps = trained().network_.arrays(), samples(16)
    planner = Planner(trained())
    planner.VIEW = {"image": grasps[0]["image"], "field": 120.0, "object": "can", "split": "train"}
    planner.tick()
    plan, table = dict(planner.PLAN), write_table(folder / "t.csv")
    (source := prepared(table)).tick()
    experiment = {"PLAN": plan, "SAMPLE": grasps[0], "NETWORK": network}
    (objects := folder / "objects.csv").write_text("object,split\ncan,train\ncup,train\n")
    return {
        "Autoencoder": ({"profile": "glove", "steps": 20}, {"SAMPLE": grasps, "TRAIN": [None] * 7 + [1]}),
        "Planner": ({}, {"NETWORK": [network], "VIEW": [sample["image"] for sample in grasps]}),
        "Camera": ({}, {"OBJECT": CAN}),
        "ObjectList": ({"objects": "lucs"}, {}),
        "Glove": ({}, {"REQUEST": [CAN | {"prehension": "pad"}, None, None, None, None, None, None, CAN]}),
        "Experimenter": ({"objects": objects, "repeats": 2}, experiment),
        "Trials": ({"objects": objects, "repeats": 2}, experiment),
        "PlanLog": ({}, {"PLAN": plan}),
        "GraspExamples": ({"table": table} | {key: DECLARED[key] for key in DECLARED if key != "steps"}, {}),
        "FeatureTable": (
            {"table": table},
            {"NETWORK": [dict(source.SAMPLE) | {"note_coding": source.SAMPLE["coding"]}]},
        ),
        **dict.fromkeys(("PreshapeReport", "GraspReport", "PlanScore"), ({}, {"SAMPLE": grasps, "PLAN": plan})),
    }


@pytest.mark.parametrize(
    "name",
    "Autoencoder Planner Camera ObjectList Glove Experimenter Trials PlanLog GraspExamples FeatureTable "  # noqa: SIM905
    "PreshapeReport GraspReport PlanScore".split(),
)
def test_each_module_keeps_the_contract(name, tmp_path):
    check_module(fh.find_class(name), *cases(tmp_path)[name])
