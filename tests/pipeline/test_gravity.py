from math import atan2, cos, hypot, pi, sin, tan

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from tests.support.pipeline import NO_FPU, make_spec, to_counts, window_inputs
from tests.support.signals import IMU, KALMAN, assert_c_gives_the_same_counts, built, streamed
from tflm_gen.pipeline.pipeline import Pipeline

COUNT = 2 / 32768
BODY = {"frame": "body", "gain": 0.02}


def turning(rates, down=(0, 0, 1), motion=0):
    """What an IMU reads at 100 Hz, in g and rad/s, as it turns at these rates."""
    down, readings = np.array(down) / np.linalg.norm(down), []
    for rate in np.asarray(rates, float):
        angle = np.linalg.norm(rate) / 100
        axis = -rate / (np.linalg.norm(rate) or 1)
        along = axis * (axis @ down)
        down = along + (down - along) * cos(angle) + np.cross(axis, down) * sin(angle)
        readings.append(down)
    values = np.hstack([np.array(readings) + motion, rates])
    units = np.repeat([COUNT, np.radians(500) / 32768], 3)
    return to_counts(make_spec(sensor=IMU), values) * units


def waving(down=(0.3, 0.4, 0.8)):
    time = np.arange(300)[:, None] / 100
    return turning(2 * np.sin(time * [5, 7, 3]), down, 0.4 * np.sin(time * [11, 8, 13] + 1))


def in_float64(values, frame, gain=None, kalman=None):
    """As hand-written firmware has it, with no wrapping."""
    variance, rows = kalman and kalman["initial_variance"], []
    for time, (x, y, z, wx, wy, wz) in enumerate(values):
        seen_r, seen_p = atan2(y, z), -atan2(x, hypot(y, z))
        if time == 0:
            r, p = seen_r, seen_p
        r, p = (
            r + (wx + tan(p) * (wy * sin(r) + wz * cos(r))) / 100,
            p + (wy * cos(r) - wz * sin(r)) / 100,
        )
        if kalman:
            variance += kalman["process_noise"]
            gain = variance / (variance + kalman["measurement_noise"])
            variance *= 1 - gain
        r, p = r + gain * (seen_r - r), p + gain * (seen_p - p)
        x, y, z = x + sin(p), y - sin(r) * cos(p), z - cos(r) * cos(p)
        level = y * sin(r) + z * cos(r)
        world = x * cos(p) + sin(p) * level, y * cos(r) - z * sin(r), cos(p) * level - x * sin(p)
        rows.append(world if frame == "world" else (x, y, z))
    return np.array(rows)


@pytest.mark.parametrize("frame", ["body", "world"])
@pytest.mark.parametrize("gain", [{"gain": 0.02}, {"gain": 1}, {"kalman": KALMAN}], ids=str)
def test_it_follows_the_formulas_within_two_counts(frame, gain):
    values = waving()
    found = streamed(values, sensor=IMU, remove_gravity={"frame": frame} | gain)
    assert np.abs(found[:, :3] - in_float64(values, frame, **gain)).max() < 2 * COUNT
    assert found[:, 3:] == pytest.approx(values[:, 3:])


def test_without_wrapping_it_swings_upside_down_as_hand_written_firmware_does():
    values, keys = waving(down=(0.1, 0.1, -1)), {"frame": "world", "kalman": KALMAN}
    expected = in_float64(values, **keys)
    plain, wrapped = (
        streamed(values, sensor=IMU, remove_gravity=keys | {"wrap": wrap})[:, :3]
        for wrap in (False, True)
    )
    assert np.abs(plain - expected).max() < 3 * COUNT
    assert np.abs(expected).max() > 1.5 > 0.8 > np.abs(wrapped).max()


@pytest.mark.parametrize("down", [(1, 0, 0), (-1, 0, 0), (0, 0, -1), (0, 1, 0), (1, 1, -1)])
@pytest.mark.parametrize("frame", ["body", "world"])
def test_at_rest_in_any_pose_little_but_noise_is_left(down, frame):
    noise = np.random.default_rng(0).normal(0, 0.002, (2, 500, 3))
    values = turning(5 * noise[0], down, noise[1])
    found = streamed(values, sensor=IMU, remove_gravity=BODY | {"frame": frame})
    assert np.abs(found[:, :3]).max() < 0.02


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 1, 0), (0, -1, 0.01), (0.03, 1, 0), (0, 1, 0.2)])
def test_whole_turns_through_the_vertical_and_upside_down_leave_little(axis):
    values = turning(np.tile(np.multiply(axis, pi), (600, 1)))
    assert np.abs(streamed(values, sensor=IMU, remove_gravity=BODY)[:, :3]).max() < 0.06


@pytest.mark.parametrize("axes", ["-x y z", "y x z", "-x -y -z", "y -x z", "z x y", "z -x y"])
def test_turned_and_mirrored_axes_leave_as_little(axes):
    matrix = np.array([np.eye(3)["xyz".index(a[-1])] * (-1) ** ("-" in a) for a in axes.split()])
    own = turning(2 * np.sin(np.arange(300)[:, None] / 100 * [5, 7, 3]), (0.3, 0.4, 0.8))
    values = np.hstack([own[:, :3] @ matrix.T, own[:, 3:] @ matrix.T])
    found = streamed(values, sensor=IMU | {"axes": axes.split()}, remove_gravity=BODY)
    assert np.abs(found[:, :3]).max() < 0.06
    assert found[:, 3:] == pytest.approx(values[:, 3:])


def test_kept_channels_come_in_their_order_and_make_pairs():
    values, keys = waving(), BODY | {"keep": ["gyro_x", "accel_z"]}
    found = streamed(values, sensor=IMU, remove_gravity=keys)
    assert (found == streamed(values, sensor=IMU, remove_gravity=BODY)[:, [3, 2]]).all()
    more = {"window": {"size": 300}, "features": ["correlation"]}
    spec = make_spec(sensor=IMU, remove_gravity=keys, **more)
    assert window_inputs(spec, values[None]) == pytest.approx(np.corrcoef(found.T)[0, 1])


@pytest.fixture(
    scope="module",
    params=[
        {"remove_gravity": BODY},
        {"remove_gravity": BODY, "sensor": IMU | {"axes": ["-x", "y", "z"]}},
        {"remove_gravity": {"frame": "world", "kalman": KALMAN, "wrap": False}, "board": NO_FPU},
        {"remove_gravity": {"frame": "world", "gain": 0.0001, "keep": ["accel_y", "gyro_z"]}}
        | {"sensor": IMU | {"channels": IMU["channels"][::-1], "rate_hz": 1.4}},
    ],
    ids=["body", "mirrored", "world", "at the limits"],
)
def pipeline(request, tmp_path_factory):
    keys = {"sensor": IMU, "window": {"size": 20}} | request.param
    return built(tmp_path_factory.mktemp("gravity"), **keys)


@given(counts=arrays(np.int16, (100, 6)))
def test_c_gives_the_same_counts(pipeline, counts):
    assert_c_gives_the_same_counts(pipeline, counts)


def test_c_gives_the_same_counts_through_the_vertical(pipeline):
    values = turning(np.tile([0.01, pi, 0], (400, 1)))
    assert_c_gives_the_same_counts(pipeline, to_counts(make_spec(sensor=IMU), values))


@pytest.mark.parametrize("sensor", ["bmi270", "lsm6ds3"])
def test_a_turn_leaves_no_acceleration_whatever_a_count_is_worth(sensor):
    keys = IMU | {"type": sensor, "sda": 4, "scl": 5, "gyro": {"range_dps": 2000, "unit": "dps"}}
    pipeline = Pipeline(make_spec(sensor=keys, remove_gravity=BODY))
    roll = np.radians(np.minimum(np.arange(100), 50) * 1.8)
    rate = np.degrees(np.diff(roll, prepend=0)) * 100
    values = np.stack([0 * roll, np.sin(roll), np.cos(roll), rate, 0 * roll, 0 * roll], axis=1)
    rows = pipeline.rows(values[None])[1][0] * pipeline.sample_stages[0].output.units
    assert np.abs(rows[:, :3]).max() < 0.002
