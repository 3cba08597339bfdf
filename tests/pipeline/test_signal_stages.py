"""What `filter`, `remove_gravity` and `spectral` have in common: refusals and golden tests."""

import re

import pytest

from tests.support.pipeline import (
    ACCEL,
    HAND,
    NO_FPU,
    classifier,
    make_spec,
    portable_files,
    run_golden,
    write_spec,
)
from tests.support.signals import IMU, KALMAN, SPECTRAL
from tflm_gen.errors import InputError
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.project.checking import load_checked
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import File

LOW = {"type": "low", "order": 2, "cutoff_hz": [5]}
BODY = {"frame": "body", "gain": 0.02}
FILTERED = SPECTRAL | {"filter_type": "low", "filter_cutoff": 12, "filter_order": 4}
FLOATS = {"type": "custom", "rate_hz": 100, "channels": ["p", "q"]}
FAULTS = [
    ({"filter": LOW, "sensor": FLOATS}, "every channel needs a range"),
    ({"filter": LOW | {"cutoff_hz": [50]}}, "must lie from 0.02 to 48 Hz"),
    ({"filter": LOW | {"cutoff_hz": [1, 5]}}, "a low-pass has one cut-off"),
    ({"filter": LOW | {"type": "band"}}, "a band has two cut-offs"),
    ({"filter": LOW | {"type": "band", "cutoff_hz": [5, 1]}}, "with the lower edge first"),
    ({"filter": LOW | {"channels": ["acel_x"]}}, "unknown channel 'acel_x'"),
    (
        {"filter": LOW | {"channels": ["accel_x"]}, "magnitude": {"m": ["accel_x", "accel_y"]}},
        "filter all of them or none",
    ),
    ({"remove_gravity": BODY, "sensor": ACCEL}, "add gyro_x, gyro_y, gyro_z to `sensor.channels`"),
    ({"remove_gravity": {"frame": "body"}}, "either `gain` or `kalman`"),
    ({"remove_gravity": BODY | {"kalman": KALMAN}}, "either `gain` or `kalman`"),
    (
        {"remove_gravity": {"frame": "body", "kalman": KALMAN | {"process_noise": 1e-9}}},
        "takes too long",
    ),
    ({"remove_gravity": BODY | {"keep": ["z"]}}, "unknown channel 'z'"),
    ({"remove_gravity": BODY, "sensor": IMU | {"rate_hz": 1}}, "more than once between two"),
    (
        {"remove_gravity": BODY, "sensor": IMU | {"accel": IMU["accel"] | {"gravity": False}}},
        "removed already",
    ),
    ({"spectral": SPECTRAL | {"implementation_version": 1}}, "version 1 has other features"),
    ({"spectral": SPECTRAL | {"analysis_type": "Wavelet"}}, "wavelets are not supported"),
    ({"spectral": SPECTRAL | {"input_decimation_ratio": 3}}, "decimation is not supported"),
    ({"spectral": SPECTRAL | {"extra_low_freq": True}}, "low frequency resolution"),
    ({"spectral": SPECTRAL | {"fft_length": 24}}, "a power of 2"),
    ({"spectral": SPECTRAL | {"filter_type": "low"}}, "add `filter_cutoff` and `filter_order`"),
    ({"spectral": FILTERED | {"filter_order": 3}}, "an even order"),
    ({"spectral": FILTERED | {"filter_cutoff": 3}}, "leaves no bin: they are 6.25 Hz apart"),
    ({"spectral": FILTERED | {"filter_cutoff": 60}}, "must lie from 0.02 to 48 Hz"),
    ({"spectral": SPECTRAL, "features": ["mean"]}, "either these or `features`"),
    ({"spectral": SPECTRAL, "sensor": HAND, "landmarks": {}}, "for a sensor's channels"),
    ({"spectral": SPECTRAL, "window": None}, "window: this key is missing"),
    ({"spectral": SPECTRAL}, "78 features, 13 for each of 6 channels, but the model takes 40 x 6"),
]


@pytest.mark.parametrize(("keys", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_refused_with_its_cause(tmp_path, keys, message):
    keys = {"sensor": IMU, "window": {"size": 40}} | keys
    with pytest.raises(InputError, match=re.escape(message)):
        load_checked(write_spec(tmp_path, classifier([40, 6]), **keys))


def plan_for(folder, dtype, **keys):
    keys = {"sensor": IMU, "window": {"size": 40, "hop": 10}} | keys
    graph = classifier([Pipeline(make_spec(**keys)).input_size], dtype)
    return make_plan(write_spec(folder, graph, **keys))


TOGETHER = {
    "remove_gravity": {"frame": "world", "kalman": KALMAN, "keep": ["accel_y", "accel_z"]},
    "filter": {"type": "band", "order": 3, "cutoff_hz": [0.5, 20]},
    "magnitude": {"length": ["accel_y", "accel_z"]},
}
# The spec's keys, the model's type, a file, a text in it, and a wrong one.
PROJECTS = {
    "gravity": ({"remove_gravity": BODY}, "int8", "gravity.c", "pitch + turn.y", "pitch - turn.y"),
    "gain": (TOGETHER | {"board": NO_FPU}, "float32", "gravity.c", "    gain_index = 0;", ""),
    "filter": (
        TOGETHER | {"features": ["min", "zero_crossings", "correlation"]},
        "float32",
        "filter.c",
        "DEMO_FILTER_STARTS_STEADY",
        "false",
    ),
    "frames": (
        TOGETHER | {"spectral": SPECTRAL, "board": NO_FPU},
        "int8",
        "welch.h",
        "start < DEMO_WINDOW_SIZE",
        "start + DEMO_FFT_LENGTH <= DEMO_WINDOW_SIZE",
    ),
    "kurtosis": (
        {"spectral": FILTERED, "sensor": FLOATS},
        "float32",
        "block.h",
        "- 3.0f",
        "- 3.01f",
    ),
}


@pytest.mark.parametrize(("keys", "dtype", "name", "old", "new"), PROJECTS.values(), ids=PROJECTS)
def test_golden_tests_pass_and_fail_on_wrong_c(tmp_path, keys, dtype, name, old, new):
    plan = plan_for(tmp_path, dtype, **keys)
    files = portable_files(plan)
    done = run_golden(plan, files, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    path = f"components/demo_pipeline/demo_{name}"
    assert old in files[path].text
    wrong = {path: File(files[path].text.replace(old, new), files[path].role)}
    assert "FAIL" in run_golden(plan, files | wrong, tmp_path, ["-O0"]).stdout
