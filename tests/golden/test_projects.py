"""The golden tests of each kind of project pass, under strict warnings and sanitizers."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.graphs import Net, gesture_cnn, per_tensor
from tests.support.pipeline import (
    ACCEL,
    CAMERA,
    HAND,
    NO_FPU,
    classifier,
    frame_encoder,
    input_columns,
    make_spec,
    portable_files,
    run_golden,
    window_inputs,
    write_spec,
)
from tflm_gen.frontend.reader import read_model
from tflm_gen.pipeline.stages.decision import label_names
from tflm_gen.pipeline.stages.feature_table import FEATURES
from tflm_gen.project.planner import make_plan

AWKWARD = ['say "%s"', "*/ é??/", "count"]
EVERY_FEATURE = {
    "board": NO_FPU,
    "window": {"size": 24, "hop": 8},
    "magnitude": {"m": ACCEL["channels"]},
    "features": list(FEATURES),
    "bands_hz": [[1, 20], [20, 50]],
}
ALONE = {"sensor": None, "labels": None}


def with_edges(input_type, output_type):
    net = Net((1, 12), input_type)
    x = net.softmax(net.dense(net.op("QUANTIZE", net.input, dtype="int8"), 3))
    if output_type == "float32":
        return net.finish(net.op("DEQUANTIZE", x, dtype=output_type))
    return net.finish(net.op("QUANTIZE", x, dtype=output_type, quantization=per_tensor(1 / 256, 0)))


PROJECTS = {
    "raw floats, awkward labels": (
        lambda: gesture_cnn(),
        {"window": {"size": 40, "hop": 7}, "labels": AWKWARD, "board": NO_FPU}
        | {"decision": {"background": AWKWARD[:1], "repeat_ms": {AWKWARD[1]: 500}}},
    ),
    "every feature, logits": (
        lambda: classifier([len(input_columns(make_spec(**EVERY_FEATURE)))], "int8", end=None),
        EVERY_FEATURE | {"decision": {"max_entropy": 0.4, "cooldown_ms": 900}, "engine": "tflm"},
    ),
    "trigger, one sigmoid, no range": (
        lambda: classifier([2, 9], classes=1, end="LOGISTIC"),
        {"window": {"size": 9, "channels_first": True, "trigger": {"threshold": 2, "before": 3}}}
        | {"sensor": HAND | {"channels": ["p", "q"]}, "labels": ["no", "yes"], "engine": "tflm"}
        | {"normalize": {"mean": [1, -1], "std": [2, 3]}},
    ),
    "landmarks, wake": (
        lambda: classifier([46], "int8"),
        {"sensor": HAND, "landmarks": {"directions": True}, "decision": {"wake": {"label": "b"}}},
    ),
    "camera": (
        lambda: classifier([3, 8]),
        {"sensor": CAMERA, "window": {"size": 3}, "encoder": frame_encoder(), "engine": "tflm"},
    ),
    "uint8 edges": (lambda: with_edges("uint8", "uint8"), {"window": {"size": 4, "hop": 6}}),
    "int8 inside floats": (lambda: with_edges("float32", "float32"), {"window": {"size": 4}}),
    "a picture alone": (frame_encoder, ALONE),
}


def assert_passes(path):
    plan = make_plan(path)
    done = run_golden(plan, portable_files(plan), path.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    skipped = [line for line in done.stdout.splitlines() if not line.startswith("ok")]
    assert len(skipped) == len(plan.models) * (plan.spec.engine == "tflm")


@pytest.mark.parametrize(("graph", "keys"), PROJECTS.values(), ids=PROJECTS)
def test_golden_tests_pass(tmp_path, graph, keys):
    assert_passes(write_spec(tmp_path, graph(), **keys))


def test_espressif_s_gesture_model_passes(corpus, tmp_path):
    graph = read_model(corpus / "public" / "espressif_gesture_f32.tflite").graph
    sensor = {"type": "bmi270", "rate_hz": 200, "channels": ["gyro_x", "gyro_y", "gyro_z"]}
    sensor["gyro"] = {"range_dps": 2000, "unit": "dps"}
    keys = {"sensor": sensor, "window": {"size": 200, "hop": 30}, "board": NO_FPU}
    assert_passes(write_spec(tmp_path, graph, **keys))


def test_an_int16_input_passes(corpus, tmp_path):
    graph = read_model(corpus / "made" / "int16_dense.tflite").graph
    sensor = HAND | {"channels": ["x"], "range": 3}
    labels = [str(index) for index in range(graph.output.size)]
    keys = {"sensor": sensor, "window": {"size": graph.input.size}, "labels": labels}
    assert_passes(write_spec(tmp_path, graph, engine="tflm", **keys))


def test_a_model_that_keeps_state_passes(corpus, tmp_path):
    graph = read_model(corpus / "public" / "wakeword_v2_streaming_uint8out.tflite").graph
    assert_passes(write_spec(tmp_path, graph, engine="tflm", **ALONE))


def test_labels_become_distinct_c_names():
    labels = ("Été", "ete", "left swipe", "count", "→", "4", "1")
    assert label_names(labels) == ["ETE", "ETE_1", "LEFT_SWIPE", "COUNT_3", "4", "4_5", "1"]


@settings(max_examples=12)
@given(
    dtype=st.sampled_from(["float32", "int8"]),
    features=st.lists(
        st.sampled_from([x for x in FEATURES if x != "band_power"]), max_size=2, unique=True
    ),
    extras=st.sets(st.sampled_from(["magnitude", "normalize", "trigger", "units of 1"])),
)
@example("float32", ["skewness"], set())
@example("float32", ["mean"], {"units of 1"})
@example("float32", [], {"units of 1", "magnitude"})
def test_any_chain_of_stages_reaches_the_models_input(tmp_path_factory, dtype, features, extras):
    full_scale = 32768 if "units of 1" in extras else 8
    keys = {
        "sensor": HAND | {"channels": ["u", "v", "w"], "range": full_scale},
        "window": {"size": 16} | ({"trigger": {"threshold": 3}} if "trigger" in extras else {}),
        "magnitude": {"m": ["u", "v"]} if "magnitude" in extras else None,
        "normalize": {"mean": [0.5], "std": [2]} if "normalize" in extras else None,
        "features": features,
    }
    shape = window_inputs(make_spec(**keys), np.zeros((1, 16, 3))).shape[1:]
    assert_passes(write_spec(tmp_path_factory.mktemp("chain"), classifier(shape, dtype), **keys))
