import ctypes
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.pipeline import (
    NO_FPU,
    CPipeline,
    classifier,
    input_columns,
    make_spec,
    window_inputs,
    write_spec,
)
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stages.feature_table import (
    FEATURES,
    band_bins,
    compute_features,
    feature_errors,
)

# With this range a count is 1, so that values can be worked out by hand.
WHOLE = {"type": "custom", "rate_hz": 4, "channels": ["x"], "range": 32768}
EVERYTHING = {
    "features": list(FEATURES),
    "bands_hz": [[0, 10], [10, 50]],
    "magnitude": {"length": ["accel_x", "accel_y", "accel_z"]},
}


@pytest.mark.parametrize(
    ("feature", "expected"),
    {
        "mean": 2,
        "std": math.sqrt(9.5),
        "rms": math.sqrt(13.5),
        "min": -1,
        "max": 7,
        "mean_abs_diff": 6,
        "variance": 9.5,
        "peak_to_peak": 8,
        "zero_crossings": 2,
        "mean_crossings": 3,
        "skewness": 22.5 / 9.5**1.5,
        "kurtosis": 180.5 / 9.5**2 - 3,
        "peak_frequency": 2,
    }.items(),
)
def test_definition(feature, expected):
    spec = make_spec(sensor=WHOLE, window={"size": 4}, features=[feature])
    assert window_inputs(spec, np.array([[[2], [-1], [7], [0]]])) == pytest.approx(expected)


def test_a_tone_has_its_power_in_its_band_and_bands_add_up_to_the_variance():
    features, bands = ["band_power", "peak_frequency", "variance"], [[0, 0.5], [0.5, 1], [1, 2]]
    spec = make_spec(sensor=WHOLE, window={"size": 40}, features=features, bands_hz=bands)
    tone = 9000 + 1000 * np.sin(math.tau * 0.5 * np.arange(40) / 4) + 100 * (-1) ** np.arange(40)
    *powers, peak, variance = window_inputs(spec, tone[None, :, None])[0]
    assert powers == pytest.approx([0, 1000**2 / 2, 100**2], rel=1e-3, abs=1)
    assert (peak, variance) == (0.5, pytest.approx(sum(powers)))


def test_a_band_edge_that_is_typed_on_a_bin_is_on_it():
    sensor = WHOLE | {"rate_hz": 10}
    spec = make_spec(sensor=sensor, window={"size": 100}, bands_hz=[[0.7, 1.1]])
    assert band_bins(spec) == [range(7, 11)]


def test_channels_come_in_turn_then_magnitudes_then_pairs():
    spec = make_spec(
        sensor=WHOLE | {"channels": ["x", "y"]},
        window={"size": 2},
        magnitude={"length": ["x", "y"]},
        features=["correlation", "max", "min"],
    )
    found = window_inputs(spec, np.array([[[3, -4], [5, -12]]]))[0]
    assert list(zip((column.name for column in input_columns(spec)), found, strict=True)) == [
        *[("x max", 5), ("x min", 3), ("y max", -4), ("y min", -12)],
        *[("length max", 13), ("length min", 5), ("x y correlation", -1)],
    ]


@pytest.fixture(
    scope="module",
    params=[
        {"window": {"size": 48, "hop": 16}, "board": NO_FPU},
        {"window": {"size": 45, "hop": 7}},
        {"window": {"size": 50, "hop": 10}, "magnitude": {}, "board": NO_FPU}
        | {"features": ["band_power", "std", "rms", "mean_abs_diff"], "bands_hz": [[4, 9]]},
        {"window": {"size": 45, "hop": 9}, "magnitude": {}}
        | {"features": ["band_power"], "bands_hz": [[2, 5], [47, 50]]},
        {"window": {"size": 50, "hop": 10}, "features": ["band_power"], "bands_hz": [[6, 7]]},
        {"window": {"size": 45, "hop": 9}, "magnitude": {}, "board": NO_FPU}
        | {"features": ["band_power"], "bands_hz": [[4, 5]]},
    ],
    ids=["blocks", "fpu", "few bins", "few bins far apart", "one bin", "one bin of an odd size"],
)
def pipeline(request, tmp_path_factory):
    keys = EVERYTHING | request.param
    graph = classifier([len(input_columns(make_spec(**keys)))], "int8")
    return CPipeline(write_spec(tmp_path_factory.mktemp("features"), graph, **keys))


def assert_matches_float64(pipeline, counts, every=1):
    spec, size = pipeline.spec, pipeline.spec.window.size
    full_scales = np.array([column.full_scale for column in input_columns(spec)])
    found = np.ctypeslib.as_array(
        (ctypes.c_float * len(full_scales)).in_dll(pipeline.c, "demo_features")
    )
    checked, reference = 0, Pipeline(spec)
    values = counts * reference.sample.units
    for number, end in enumerate(pipeline.windows(counts)):
        if number % every == 0:
            pipeline.model_input()
            window = reference.rows(values[None, end - size : end])[1].swapaxes(1, 2)
            expected, doubts = compute_features(spec, window)[0], feature_errors(spec, window)[0]
            errors = np.abs(found - expected)
            assert (errors <= doubts + 1e-6 * np.abs(expected)).all()
            assert (errors <= 1e-5 * full_scales)[np.isfinite(doubts)].all()
            checked += 1
    assert checked


@given(counts=arrays(np.int16, (100, 3)), every=st.integers(1, 3))
def test_c_matches_float64_even_when_windows_are_skipped(pipeline, counts, every):
    assert_matches_float64(pipeline, counts, every)


@pytest.mark.parametrize("offset", [0, 32765, -32766])
def test_one_count_of_noise_survives_a_large_offset(pipeline, offset):
    noise = np.random.default_rng(0).integers(-1, 2, (100, 3))
    assert_matches_float64(pipeline, (offset + noise).astype(np.int16))


def test_one_spike_does_not_swallow_the_rest_with_an_fpu(tmp_path):
    keys = {"window": {"size": 1000}, "features": ["skewness", "kurtosis"]}
    counts = np.tile(np.int16([[0, 400, 500], [0, -400, -500]]), (500, 1))
    counts[0] = 32767
    assert_matches_float64(CPipeline(write_spec(tmp_path, classifier([6], "int8"), **keys)), counts)


def test_the_largest_window_at_full_scale_overflows_nothing(tmp_path):
    keys = EVERYTHING | {"window": {"size": 16384}, "board": NO_FPU}
    keys["sensor"] = WHOLE | {"channels": ["x", "y"], "rate_hz": 100}
    keys["magnitude"] = {}
    keys["features"] = [name for name in FEATURES if name not in ("band_power", "peak_frequency")]
    del keys["bands_hz"]
    graph = classifier([len(input_columns(make_spec(**keys)))], "int8")
    counts = np.full((16384, 2), -32768, np.int16)
    counts[::2, 0] = counts[0, 1] = 32767
    assert_matches_float64(CPipeline(write_spec(tmp_path, graph, **keys)), counts)
