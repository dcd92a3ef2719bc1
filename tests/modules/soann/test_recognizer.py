import numpy as np
import pytest

import flowhand as fh
from flowhand.modules.soann import GCS, SOM, Recognizer
from tests.modules.soann.helpers import SENSORS, every_kind, graph, grasps, samples

X, LABELS = grasps(20)
FRESH, FRESH_LABELS = grasps(100, seed=1)
STRANGERS = grasps(30, objects=("cone",))[0]


@pytest.fixture
def model(tmp_path):
    GCS(seed=0).fit(X, LABELS, sensors=SENSORS).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def recognize(model, sample):
    recognizer = Recognizer(model=model)
    recognizer.prepare()
    recognizer.SAMPLE = sample
    recognizer.tick()
    return recognizer.RECOGNIZED


@every_kind
def test_known_grasps_are_named_and_strangers_are_unknown(kind):
    network = kind(seed=0).fit(X, LABELS)
    assert np.mean(network.predict_label(FRESH) == FRESH_LABELS) >= 0.95
    assert set(network.predict_label(STRANGERS)) == {"unknown"}


def test_a_stranger_between_two_objects_is_unknown_though_neurons_lie_there():
    som = SOM(metric="euclidean", seed=0).fit(X, LABELS)
    between = som.weights_[np.linalg.norm(som.weights_[:, None] - X, axis=2).min(axis=1).argmax()]
    assert som.predict_label(between) == "unknown"


@pytest.mark.parametrize("grouped", [False, True])
def test_frames_of_one_hold_do_not_make_the_threshold_too_tight(grouped):
    rng = np.random.default_rng(0)
    holds = np.arange(len(X)).repeat(10)
    holds = rng.permutation(holds) if grouped else holds
    network = GCS(seed=0).fit(rng.normal(X[holds], 0.02), LABELS[holds], groups=holds if grouped else None)
    assert np.mean(network.predict_label(FRESH) == FRESH_LABELS) >= 0.95


def test_groups_that_are_whole_objects_still_give_a_threshold():
    assert set(GCS(seed=0).fit(X, LABELS, groups=LABELS).predict_label(STRANGERS)) == {"unknown"}


def test_one_grasp_gone_wrong_does_not_let_strangers_in():
    network = GCS(seed=0).fit(np.vstack([X, (-200, 0, 0, 0)]), [*LABELS, "can"])
    assert set(network.predict_label(STRANGERS)) == {"unknown"}


def test_the_recognizer_names_a_grasp_or_says_unknown(model):
    known, stranger = (recognize(model, sample) for sample in samples(1, seed=1, objects=("box", "cone")))
    assert (known["label"], stranger["label"], stranger["object"]) == ("box", "unknown", "cone")
    assert known["distance"] < known["threshold"] < stranger["distance"]


def test_the_recognizer_keeps_the_module_contract(model):
    fh.testing.check_module(Recognizer, {"model": model}, {"SAMPLE": samples(2)})


def test_a_runs_folder_serves_as_a_model():
    with fh.launch(graph("SOM", collected=False)) as run:
        run.wait()
    assert recognize(run.folder, samples(seed=1)[2])["label"] == "ball"
    assert recognize(run.folder, samples(objects=("cone",))[0])["label"] == "unknown"


def test_another_hand_is_refused(model):
    with pytest.raises(fh.InputError, match=r"trained on the sensors thumb, index, middle, ring, but .* a, b, c, d"):
        recognize(model, samples()[0] | {"sensors": list("abcd")})


def test_a_model_that_cannot_recognize_is_refused_at_the_start(tmp_path):
    GCS().fit(X).save("unlabelled.npz")
    GCS().fit(X[:3], LABELS[:3]).save("once.npz")
    for model, message in {
        "unlabelled.npz": "without labels",
        "once.npz": "at least twice",
        "absent.npz": "cannot read",
        tmp_path: "no trained network",
    }.items():
        with pytest.raises(fh.InputError, match=message):
            Recognizer(model=model).prepare()
