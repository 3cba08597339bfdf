import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.graphs import as_model
from tests.support.pipeline import (
    ACCEL,
    CAMERA,
    HAND,
    NO_FPU,
    classifier,
    frame_encoder,
    make_spec,
    write_spec,
)
from tflm_gen.errors import InputError
from tflm_gen.frontend.labels import with_labels
from tflm_gen.pipeline.checks import model_problems, spec_problems
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.project.checking import load_checked

WINDOW = {"size": 10, "hop": 5}
OWN = {"type": "custom", "rate_hz": 10, "channels": ["p", "q"]}
TRIGGERED = {"size": 10, "trigger": {"threshold": 3}}
FAULTS = [
    ({"normalize": {"mean": [0, 0, 1], "std": [1, 1, 1e-7]}}, "accel_z has a std of 1e-07 beside"),
    ({"bands_hz": [[1, 30]], "window": WINDOW | {"channels_first": True}}, "no feature uses these"),
    ({"labels": ["a", "b", "a"]}, "labels[2]: the label 'a' is listed twice"),
    ({"labels": None}, "labels: a spec with a sensor needs labels"),
    ({"sensor": None}, "window: `window` does nothing without a sensor"),
    (
        {"sensor": ACCEL | {"type": "bmi270"}, "window": None, "board": NO_FPU},
        "window: this key is missing",
    ),
    ({"features": ["mean", "sdt"]}, "features[1]: unknown feature 'sdt'; did you mean 'std'?"),
    ({"features": ["mean"], "sensor": OWN}, "every channel needs a range; add `sensor.range`"),
    ({"features": ["band_power"]}, "`band_power` has no bands"),
    ({"features": ["band_power"], "bands_hz": [[1, 9]]}, "they are 10 Hz apart, up to 50 Hz"),
    ({"bands_hz": [[10, 30]]}, "bands_hz: no feature uses these"),
    ({"magnitude": {"m": ["accel_x", "acel_y"]}}, "magnitude.m[1]: unknown channel 'acel_y'"),
    ({"normalize": {"mean": [0, 0], "std": "1"}}, "normalize.mean: found 2 values for 3 channels"),
    ({"window": TRIGGERED | {"hop": 2}}, "window.hop: a trigger takes one window for each"),
    ({"window": {"size": 10, "trigger": {"threshold": 100}}}, "12 at most, so this is never"),
    ({"window": {"size": 4, "trigger": {"threshold": 3, "before": 4}}}, "cannot open with 4"),
    ({"decision": {"background": ["C"]}}, "background[0]: unknown label 'C'; did you mean 'c'?"),
    ({"decision": {"repeat_ms": {"up": 1}}}, "decision.repeat_ms.up: unknown label 'up'"),
    ({"decision": {"wake": {"label": "a"}, "background": ["a"]}}, "'a' is a background label"),
    ({"decision": {"background": ["a", "b", "c"]}}, "every label is background"),
    ({"decision": {"vote": {"need": 3, "of": 2}}}, "3 of 2 windows can never agree"),
    ({"encoder": "e.tflite"}, "encoder: an encoder takes camera frames"),
    ({"landmarks": {}}, "sensor.channels: with `landmarks`"),
    ({"sensor": HAND}, "sensor.channels: the sensor has no channels"),
    ({"sensor": OWN | {"channels": ["p", "p"]}}, "channels[1]: the channel 'p' is listed twice"),
    ({"sensor": HAND | {"type": "camera"}}, "sensor.camera: this key is missing"),
    ({"sensor": CAMERA | {"channels": ["p"]}}, "a camera's sample is a frame"),
    ({"sensor": CAMERA | {"camera": {"pixel_range": [1, 1]}}}, "black and white are the same"),
    ({"sensor": CAMERA, "landmarks": {}}, "the camera gives no landmarks"),
    ({"features": ["mean"], "sensor": OWN | {"channels": ["accel_sum"]}}, "needs a range"),
]
MISMATCHES = [
    ({}, [20, 3], "10 samples x 3 channels = 30 values, but the model takes 20 x 3"),
    ({}, [20, 3], "set `window.size: 20`"),
    ({}, [10, 6], "list the 6 channels of training"),
    ({}, [3, 10], "the other way round; set `window.channels_first: true`"),
    ({"window": WINDOW | {"channels_first": True}}, [10, 3], "`window.channels_first: false`"),
    ({}, [5, 6], "use the window and channels of training"),
    ({"features": ["min", "max"]}, [18], "these make 6 features of 3 channels, but the model"),
    ({"features": ["min", "max"]}, [10, 3], "remove `features`"),
    ({"features": ["min", "max"]}, [2, 3], "features come channel after channel"),
    ({"labels": ["a", "b"]}, [30], "there are 2 labels, but the model has 3 outputs"),
    ({"sensor": HAND, "landmarks": {}, "window": None}, [46], "`landmarks.directions: true`"),
    ({"sensor": CAMERA, "window": None}, [3, 96, 96], "the camera gives it 96 x 96 x 3"),
    ({"decision": {"min_confidence": 1}}, [30], "int8 output goes no higher than 0.9961"),
]


def spec_with(keys):
    return make_spec(**{"window": WINDOW} | keys)


@pytest.mark.parametrize(("keys", "message"), FAULTS)
def test_a_fault_in_the_spec_gives_one_problem(keys, message):
    (problem,) = spec_problems(spec_with(keys))
    assert message in str(problem)


@pytest.mark.parametrize(("keys", "shape", "message"), MISMATCHES)
def test_a_model_that_does_not_fit_gives_one_problem(keys, shape, message):
    (problem,) = model_problems(spec_with(keys), classifier(shape, "int8"), None)
    assert message in str(problem)


@pytest.mark.parametrize("shape", [[30], [10, 3], [10, 3, 1], [1, 10, 3], [2, 5, 3]])
def test_a_window_fits_however_its_values_are_grouped(shape):
    assert not list(model_problems(spec_with({}), classifier(shape), None))


def test_one_output_needs_two_labels():
    graph = classifier([30], classes=1, end="LOGISTIC")
    assert not list(model_problems(spec_with({"labels": ["no", "yes"]}), graph, None))
    (problem,) = model_problems(spec_with({"labels": ["yes"]}), graph, None)
    assert "the label for 0, then the label for 1" in problem.cure


def test_the_head_must_take_the_encoder_s_embeddings():
    spec = spec_with({"sensor": CAMERA, "encoder": "e.tflite"})
    (problem,) = model_problems(spec, classifier([10, 16]), frame_encoder(size=8))
    assert "10 samples x 8 embedding values" in problem.cause


def test_labels_that_the_model_stores_must_be_the_spec_s(tmp_path):
    graph = classifier([10, 3])
    path = write_spec(tmp_path, graph, window=WINDOW)
    (tmp_path / "model.tflite").write_bytes(with_labels(as_model(graph).content, ["a", "c", "b"]))
    with pytest.raises(InputError, match=r"labels: the model stores its labels as \['a', 'c'"):
        load_checked(path)


@given(
    st.lists(st.sampled_from([keys for keys, *_ in FAULTS + MISMATCHES]), min_size=2, max_size=5)
)
def test_faults_together_crash_no_check(faults):
    spec = spec_with({key: value for keys in faults for key, value in keys.items()})
    problems = [*spec_problems(spec), *model_problems(spec, classifier([7], classes=9), None)]
    assert problems
    assert all(problem.key for problem in problems)


def test_the_reference_never_skips_a_stage_that_does_not_suit_the_spec():
    spec = spec_with({"features": ["band_power"], "bands_hz": [[1, 2]]})
    with pytest.raises(InputError, match="no frequency bin"):
        Pipeline(spec).cut_windows(np.zeros((1, 10, 3)))
