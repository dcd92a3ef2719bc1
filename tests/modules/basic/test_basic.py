import logging
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import flowhand as fh
from flowhand.testing import check_module

X = np.array([[-4.0, 0.0], [1.0, 2.0]])
ONE, TWO = {"INPUT": X}, {"INPUT1": X, "INPUT2": [10, 20]}
CASES = [
    ("Constant", {"data": "1, 2; 3, 4"}, {}, [[1, 2], [3, 4]]),
    ("Oscillator", {"frequency": "0.125, 0.375"}, {}, [1, -1]),
    ("Oscillator", {"frequency": "0.125, 0.375", "type": "square"}, {}, [1, 0]),
    ("Scale", {"factor": 2}, ONE, 2 * X),
    ("Scale", {"factor": 2}, {**ONE, "SCALE": [3]}, 6 * X),
    ("Add", {}, TWO, [[6, 20], [11, 22]]),
    ("Add", {}, {"INPUT1": X}, X),
    ("Subtract", {}, TWO, [[-14, -20], [-9, -18]]),
    ("Multiply", {}, TWO, [[-40, 0], [10, 40]]),
    ("Sum", {}, ONE, [-1]),
    ("Average", {}, ONE, [-0.25]),
    ("Max", {}, ONE, [2]),
    ("Min", {}, ONE, [-4]),
    ("Abs", {}, ONE, [[4, 0], [1, 2]]),
    ("Softmax", {}, ONE, np.exp(X) / np.exp(X).sum()),
    ("Softmax", {}, {"INPUT": [1000, 1000]}, [0.5, 0.5]),
    ("Clip", {}, ONE, [[0, 0], [1, 1]]),
    ("Clip", {"a": 1.5, "b": -1}, ONE, [[-1, 0], [1, 1.5]]),
    ("Threshold", {"threshold": 1}, ONE, [[0, 0], [0, 1]]),
    ("Threshold", {"threshold": 0.5, "type": "linear"}, ONE, [[0, 0], [0.5, 1.5]]),
    ("Threshold", {"bypass": "yes"}, ONE, X),
    ("Normalize", {}, ONE, (X + 4) / 6),
    ("Normalize", {}, {"INPUT": [3, 3]}, [0, 0]),
    ("Normalize", {"type": "euclidean"}, ONE, X / 21**0.5),
    ("Normalize", {"type": "euclidean"}, {"INPUT": [3e200, 4e200]}, [0.6, 0.8]),
    ("Normalize", {"type": "euclidean"}, {"INPUT": [0, 0]}, [0, 0]),
    ("Normalize", {"type": "cityblock"}, ONE, X / 7),
    ("Normalize", {"type": "max"}, ONE, X / 2),
    ("Integrator", {}, ONE, 0.19 * X),
    ("Integrator", {"alpha": 1, "beta": 1, "min": -5, "max": 3}, ONE, [[-5, 0], [2, 3]]),
    ("Noise", {"min": 1, "max": 1}, ONE, X + 1),
    ("Noise", {"type": "gaussian", "mean": 2, "stddev": 0}, ONE, X + 2),
]


def launch(cls, params, inputs):
    modules = [{"class": "Constant", "name": port, "data": data} for port, data in inputs.items()]
    connections = [{"source": f"{port}.OUTPUT", "target": f"M.{port}", "delay": 0} for port in inputs]
    return fh.launch(
        {"modules": [*modules, {"class": cls, "name": "M", **params}], "connections": connections}, control=False
    )


@pytest.mark.parametrize(("cls", "params", "inputs", "expected"), CASES, ids=[case[0] for case in CASES])
def test_output_after_two_ticks(cls, params, inputs, expected):
    with launch(cls, params, inputs) as run:
        run.step(2)
        np.testing.assert_allclose(run["M.OUTPUT"], np.array(expected, float), rtol=1e-14, strict=True)


CONTRACTS = {case[0]: case[1:3] for case in reversed(CASES)}
CONTRACTS |= {"Noise": ({}, ONE), "Print": ({}, ONE), "Hold": ({"shape": 2}, {"INPUT": np.ones(2)})}


@pytest.mark.parametrize("cls", CONTRACTS)
def test_keeps_the_module_contract(cls):
    check_module(fh.find_class(cls), *CONTRACTS[cls])


@pytest.mark.parametrize(
    ("cls", "params", "inputs"), [case[:3] for case in CASES if case[2].get("INPUT", case[2].get("INPUT1")) is X]
)
def test_a_tick_allocates_no_array(cls, params, inputs):
    module = fh.find_class(cls)(**params)
    vars(module).update({port: np.arange(100_000.0) for port in (*inputs, "OUTPUT")})
    module.prepare()
    module.tick()
    tracemalloc.start()
    try:
        module.tick()
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("params", "mean", "deviation"), [({}, 0, 0.2 / 12**0.5), ({"type": "gaussian", "mean": 1, "stddev": 0.3}, 1, 0.3)]
)
def test_noise_has_its_distribution(params, mean, deviation):
    with launch("Noise", params, {"INPUT": np.zeros(20_000)}) as run:
        run.step()
        assert (run["M.OUTPUT"].mean(), run["M.OUTPUT"].std()) == pytest.approx((mean, deviation), abs=deviation / 40)


def test_running_modules_take_new_values_but_no_new_shape():
    with launch("Scale", {}, {"INPUT": [1, 2]}) as run:
        run.step()
        run.set("INPUT.data", "3, 4")
        run.set("M.factor", 2)
        with pytest.raises(fh.InputError, match="shape"):
            run.set("INPUT.data", "1, 2, 3")
        run.step()
        assert run["M.OUTPUT"].tolist() == [6, 8]


@pytest.mark.parametrize("cls", ["Integrator", "Noise"])
def test_limits_in_the_wrong_order_are_refused(cls):
    with pytest.raises(fh.GraphError, match=r"min \(2\) must not be above max \(1\)"):
        launch(cls, {"min": 2, "max": 1}, ONE)


def test_print_logs_its_input(caplog):
    with caplog.at_level(logging.INFO), launch("Print", {}, {"INPUT": [1.5, 2]}) as run:
        run.step()
    assert "M: [1.5, 2. ]" in caplog.text


def hold(**params):
    Path("sender.py").write_text(
        "import flowhand as fh\n"
        "class Sender(fh.Module):\n"
        "    OUTPUT = fh.Output(event=True)\n"
        "    def tick(self):\n"
        "        if self.tick_number == 2:\n"
        "            self.OUTPUT = {'values': [1, 2], 'label': 'cube'}\n"
    )
    modules = [{"class": "sender.py:Sender", "name": "S"}, {"class": "Hold", "name": "M", **params}]
    connection = {"source": "S.OUTPUT", "target": "M.INPUT", "delay": 0}
    return fh.launch({"modules": modules, "connections": [connection]}, control=False)


def test_hold_keeps_the_last_event():
    with hold(shape=2, key="values") as run:
        seen = [(run.step(), run["M.OUTPUT"].tolist(), run["M.COUNT"][0]) for _ in range(3)]
    assert seen == [(1, [0, 0], 0), (2, [1, 2], 1), (3, [1, 2], 1)]


@pytest.mark.parametrize(
    ("key", "message"),
    [("", "set key; choose from values, label"), ("label", "holds cube"), ("values", 'set shape="2"')],
)
def test_hold_says_why_an_event_does_not_fit(key, message):
    with pytest.raises(fh.InputError, match=message), hold(key=key) as run:
        run.step(2)
