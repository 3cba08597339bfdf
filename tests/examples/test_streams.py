"""The example models on unbroken streams, where gestures start anywhere and rests lie between."""

from pathlib import Path

import numpy as np
import pytest

from specs.synthetic import hand, swipe
from specs.synthetic.sets import sessions
from tests.support.windows import make_windows
from tflm_gen.api import load_spec
from tflm_gen.pipeline.stages.decider import decide
from tflm_gen.project.checking import load_models
from tflm_gen.verify.recognizer import Recognizer

SPECS = Path(__file__).parents[2] / "specs"


def events(name, stream):
    spec = load_spec(SPECS / f"{name}.yaml")
    recognizer = Recognizer.of(load_models(spec))
    windows = make_windows(spec, stream, recognizer.encoder and recognizer.encode)
    scores = recognizer.probabilities(windows.inputs)
    return [spec.labels[event.label] for event in decide(spec, scores, windows)]


@pytest.mark.parametrize("name", ["wand", "motion", "motion_tap", "motion_raw"])
def test_a_motion_sensor_raises_one_event_for_each_gesture(name):
    spec = load_spec(SPECS / f"{name}.yaml")
    for session in sessions(spec, 10, seed=100, per_label=5):
        labels = [span.label for span in session.spans if spec.is_gesture(span.label)]
        assert events(name, session.values) == labels


def test_hand_obeys_poses_only_once_it_is_woken():
    random = np.random.default_rng(100)
    poses = [*hand.POSES]
    shown = ["fan_off", *(label for pose in poses for label in (pose, "nothing"))]
    stream = np.concatenate([hand.clip(random, label, frames=20) for label in shown])
    assert events("hand", stream) == poses


def test_swipe_raises_one_event_for_each_gesture():
    random = np.random.default_rng(100)
    labels = [*load_spec(SPECS / "swipe.yaml").labels]
    shown = ["nobody", *(scene for label in labels for scene in (label, "nobody"))]
    assert events("swipe", np.concatenate([swipe.clip(random, x) for x in shown])) == labels
