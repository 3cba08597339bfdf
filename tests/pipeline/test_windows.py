import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.pipeline import (
    CAMERA,
    CPipeline,
    classifier,
    make_spec,
    to_counts,
    window_inputs,
    write_spec,
)
from tests.support.windows import make_windows
from tflm_gen.pipeline.checks import spec_problems
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.reference.tensors import quantize

ONE = {"type": "custom", "rate_hz": 10, "channels": ["x"]}
MIXED = {
    "type": "custom",
    "rate_hz": 100,
    "channels": ["gyro_z", "accel_x"],
    "accel": {"range_g": 4, "unit": "m/s2"},
    "gyro": {"range_dps": 500, "unit": "rad/s"},
}
UNITS = np.array([np.radians(500), 4 * 9.80665]) / 32768
NORMALIZE = {"mean": [0.5, -9.8], "std": [3, 15]}


def windows_of(values, **window):
    found = make_windows(make_spec(sensor=ONE, window=window), np.array(values, float)[:, None])
    return found.inputs[..., 0].tolist()


def test_sliding_windows():
    assert windows_of(range(6), size=3, hop=2) == [[0, 1, 2], [2, 3, 4]]
    assert windows_of(range(8), size=2, hop=5) == [[0, 1], [5, 6]]
    assert windows_of(range(6), size=4) == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert windows_of(range(2), size=3) == []


def test_triggered_windows():
    trigger = {"threshold": 5, "before": 1}
    assert windows_of([1, 5, -6, 2, 3], size=3, trigger=trigger) == [[5, -6, 2]]
    one_long_burst = [0, 7, 8, 9, 9, 9, 9, 1, 6, 2]
    assert windows_of(one_long_burst, size=3, trigger=trigger) == [[0, 7, 8], [1, 6, 2]]
    no_history = [9, 0, 0, 0]
    assert windows_of(no_history, size=3, trigger=trigger) == []


def test_a_burst_that_is_under_way_at_the_start_gives_no_window():
    trigger = {"threshold": 5}
    assert windows_of([9, 9, 9, 9, 0, 7, 1, 2], size=3, trigger=trigger) == [[7, 1, 2]]
    assert windows_of([9, 0, 9, 0, 0, 0, 0], size=4, trigger=trigger) == []


def test_a_rest_of_2_to_the_32_samples_does_not_bring_a_cooldown_back(tmp_path):
    keys = {"window": {"size": 2, "trigger": {"threshold": 1}}, "sensor": ONE}
    decision = {"cooldown_ms": 60_000, "min_confidence": 0}
    pipeline = CPipeline(write_spec(tmp_path, classifier([2]), decision=decision, **keys))

    def burst():
        assert [pipeline.c.demo_pipeline_push(np.float32([x]).ctypes) for x in (0, 5, 0)][-1]
        return pipeline.classify().event

    assert [burst(), burst()] == [True, False]
    clock = 1  # its place in the window's struct
    (ctypes.c_uint32 * 2).in_dll(pipeline.c, "demo_window")[clock] += 2**32 - 10
    for _ in range(20):
        pipeline.c.demo_pipeline_push(np.float32([0]).ctypes)
    assert burst()


def test_values_are_rounded_and_clipped_as_the_sensor_would():
    spec = make_spec(sensor=ONE | {"range": 2}, window={"size": 3})
    inputs = window_inputs(spec, np.array([[[16], [-16], [1.4 / 16384]]]))
    assert inputs.ravel().tolist() == [32767 / 16384, -2, 1 / 16384]


def test_a_long_stretch_comes_in_bounded_pieces():
    spec = make_spec(window={"size": 200, "hop": 1}, features=["max"])
    pieces = list(Pipeline(spec).windows(np.zeros((3000, 3))))
    assert len(pieces) > 1
    assert np.concatenate([piece.ends for piece in pieces]).tolist() == list(range(200, 3001))


@pytest.fixture(
    scope="module",
    params=[
        ("float32", {"size": 7, "hop": 3}),
        ("int8", {"size": 4, "hop": 9, "channels_first": True}),
        ("int8", {"size": 6, "trigger": {"threshold": 20, "before": 2}}),
    ],
    ids=["float", "long hop, channels first", "trigger"],
)
def pipeline(request, tmp_path_factory):
    dtype, window = request.param
    graph = classifier([2 * window["size"]], dtype)
    keys = {"sensor": MIXED, "window": window, "normalize": NORMALIZE}
    return CPipeline(write_spec(tmp_path_factory.mktemp("windows"), graph, **keys))


@given(counts=arrays(np.int16, (40, 2), fill=st.nothing()))
def test_c_gives_the_windows_of_the_reference(pipeline, counts):
    tensor, expected = pipeline.graph.input, make_windows(pipeline.spec, counts * UNITS)
    found = {end: pipeline.model_input() for end in pipeline.windows(counts)}
    assert list(found) == expected.ends.tolist()
    for actual, real in zip(found.values(), expected.inputs, strict=True):
        low, high = (quantize(tensor, real.ravel() + side * 2e-6) for side in (-1, 1))
        assert ((low <= actual) & (actual <= high)).all()


def test_no_window_spans_a_restart(pipeline):
    size = pipeline.spec.window.size
    counts = np.array([[0, 0], [0, 0], [32767, 32767], *[[1, 1]] * size], np.int16)
    assert not list(pipeline.windows(counts[: size - 1]))
    pipeline.c.demo_pipeline_restart(1)
    completes = [pipeline.c.demo_pipeline_push(sample.ctypes) for sample in counts[:size]]
    assert completes == [False] * (size - 1) + [True]


def test_c_takes_any_number_as_a_sample(pipeline):
    for values in ([np.nan, np.inf], [-np.inf, 1e30], [0.3, -9.81]):
        sample = np.zeros(2, np.int16)
        pipeline.c.demo_sample_from_units(np.float32(values).ctypes, sample.ctypes)
        assert sample.tolist() == to_counts(pipeline.spec, np.array(values)).tolist()


@pytest.mark.parametrize("window", [{"size": 100}, {"size": 2, "hop": 100}])
def test_a_window_or_hop_of_too_many_values_is_refused(window):
    (problem,) = spec_problems(make_spec(sensor=CAMERA, window=window))
    assert "can each hold 75 of these samples at most" in problem.cause


def test_floats_of_any_size_are_quantized_without_wrapping(tmp_path):
    graph = classifier([1], "int8")
    pipeline = CPipeline(write_spec(tmp_path, graph, sensor=ONE))
    sizes = [0, 1e-45, 1e-20, 0.01, 1, 2.2, 3, 1e4, 1e10, 3e38, np.inf]
    values = np.float32([*sizes, *np.negative(sizes)])
    found = [pipeline.model_input()[0] for _ in pipeline.windows(values[:, None])]
    assert found == quantize(graph.input, values).tolist()
