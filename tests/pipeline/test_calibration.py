"""Offsets that are measured at start-up."""

import ctypes

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pipeline import ACCEL, CPipeline, classifier, make_spec, write_spec
from tflm_gen.pipeline.pipeline import Pipeline

CHANNELS = ["accel_x", "accel_z", "gyro_x"]
SENSOR = ACCEL | {"channels": CHANNELS, "gyro": {"range_dps": 250, "unit": "rad/s"}}
REST = np.int16([100, 8192 - 50, -300])


def calibration(**keys):
    return Pipeline(make_spec(sensor=SENSOR, calibration={"samples": 4} | keys)).calibration


def test_the_accelerometer_is_calibrated_only_if_the_spec_says_which_way_is_up():
    samples = np.tile(REST, (5, 1))
    assert calibration().apply(samples).tolist() == [[100, 8142, 0]]
    assert calibration(up="z").apply(samples).tolist() == [[0, 8192, 0]]


def test_it_is_refused_while_the_board_moves_or_lies_another_way():
    samples = np.tile(REST, (9, 1))
    samples[2, 0] += 1000
    assert calibration().measure(samples)[0] == 7
    assert calibration(up="x").measure(samples) is None
    assert calibration().measure(samples + np.int16([0, 0, 5000])) is None


def test_the_chip_calibrates_as_the_reference_does(tmp_path):
    keys = {"sensor": SENSOR, "calibration": {"samples": 4, "up": "z"}}
    chip = CPipeline(write_spec(tmp_path, classifier([3]), **keys))
    departures = st.sampled_from([0, 0, 0, 0, 1, -2, 3, 500, 819, 820, 2500, 32767 - 8142])

    @given(st.lists(st.tuples(st.tuples(*[departures] * 3), st.integers(1, 4)), min_size=1))
    def check(runs):
        samples = REST + np.int16([row for row, count in runs for _ in range(count)])
        state, changed = ctypes.create_string_buffer(64), samples.copy()
        found = [x.tolist() for x in changed if chip.c.demo_calibrate(state, x.ctypes) == 0]
        assert found == Pipeline(chip.spec).calibration.apply(samples).tolist()

    check()
