import json
import subprocess
import sys
from pathlib import Path

from tests.commands import flowhand
from tests.graph.helpers import COUNT, ROW, link, module, write


def words(text):
    return [line.split() for line in text.splitlines()]


def test_check_shows_order_placement_latency_and_unused_attributes():
    graph = write(module("Out", extra='process="w"'), COUNT, link("Count.OUTPUT", "Out.INPUT", 3), top='spare="1"')
    shown = flowhand("check", graph, "--set", "tick_duration=0.5")
    assert ["1", "Out", "Scale", "w"] in words(shown) and ["3", "Count", "Add", "launcher"] in words(shown)
    assert ["3", "1.5", "Step", "->", "Count", "->", "Out"] in words(shown)
    assert "g.xml:1: nothing uses the attribute spare" in shown


def test_check_lists_every_mistake_without_a_traceback():
    shown = flowhand("check", write(module("A", "Scael"), module("B")), status=2)
    assert [line[:8] for line in shown.splitlines()] == ["g.xml:2:", "g.xml:3:"]


def test_checking_arithmetic_loads_no_slow_library():
    script = (
        "import sys; from flowhand.cli.graphs import check; check.main(['g.xml'], standalone_mode=False);"
        "print(sorted({'networkx', 'scipy', 'matplotlib', 'numba', 'mujoco', 'rich'} & sys.modules.keys()))"
    )
    write(COUNT)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")


def test_draw_writes_an_svg_and_overwrites_nothing_unasked():
    Path("g.svg").write_text("mine")
    assert "--overwrite" in flowhand("draw", write(ROW), status=2)
    assert Path("g.svg").read_text() == "mine"
    flowhand("draw", "g.xml", "--overwrite")
    assert 'data-module="Row"' in Path("g.svg").read_text()


def test_convert_goes_there_and_back():
    flowhand("convert", write(f"  {ROW}", top='stop="3"'), "g.json")
    assert json.loads(Path("g.json").read_text())["stop"] == 3
    assert flowhand("convert", "g.json").strip() == Path("g.xml").read_text()


def test_list_and_describe_show_what_is_installed():
    listed = words(flowhand("list"))
    assert ["Add", "Add", "two", "inputs."] in listed and "haptic" in [line[0] for line in listed if line]
    described = words(flowhand("describe", "Threshold"))
    assert ["type", "binary,", "linear", "binary"] in [line[:4] for line in described]
    assert ["OUTPUT", "out", "signal", "like", "INPUT"] in described
    assert "did you mean Threshold?" in flowhand("describe", "treshold", status=2)
