"""The example models on unbroken streams, where gestures start anywhere and rests lie between."""

from pathlib import Path

import numpy as np
import pytest

from specs.synthetic import hand, motion, swipe, wand
from tests.support.windows import make_windows
from tflm_gen.api import load_spec
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.stages.decider import decide
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.pipeline.stages.embedding import encoder_function
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import quantize

SPECS = Path(__file__).parents[2] / "specs"


def graph_of(spec, name):
    return repair(read_model(spec.resolve(name))).graph


def events(name, stream):
    spec = load_spec(SPECS / f"{name}.yaml")
    graph = graph_of(spec, spec.model)
    encode = encoder_function(graph_of(spec, spec.encoder)) if spec.encoder else None
    windows = make_windows(spec, stream, encode)
    scores = probabilities(spec, graph, run_model(graph, quantize(graph.input, windows.inputs)))
    return [spec.labels[event.label] for event in decide(spec, scores, windows)]


def with_rests(random, gestures, rest, shortest):
    parts = []
    for gesture in [*gestures, np.zeros((0, 3))]:
        parts += [np.zeros((random.integers(shortest, 2 * shortest), 3)), gesture]
    movement = np.concatenate(parts)
    return movement + rest(random, len(movement))


def test_wand_raises_one_event_for_each_gesture():
    random = np.random.default_rng(100)
    labels = random.choice(["circle", "v"], 100).tolist()
    stream = with_rests(random, [wand.gesture(random, x) for x in labels], wand.rest, 250)
    assert events("wand", stream) == labels


@pytest.mark.parametrize("name", ["motion", "motion_tap", "motion_raw"])
def test_motion_raises_one_event_for_each_gesture(name):
    random = np.random.default_rng(100)
    for _ in range(10):  # The board is held at another angle each time.
        labels = random.choice(load_spec(SPECS / f"{name}.yaml").labels[1:], 10).tolist()
        gestures = [motion.gesture(random, x, random.integers(300, 600)) for x in labels]
        assert events(name, with_rests(random, gestures, motion.rest, 500)) == labels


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
