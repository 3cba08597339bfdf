"""Units, ranges and stuck axes."""

import json
import re

import numpy as np
import pytest

from tests.support.recordings import ACCEL, GYRO, make_spec, motion_spec, rows
from tflm_gen.errors import InputError
from tflm_gen.pipeline.sensors.source import AXES

G = 9.80665
WITHOUT_GRAVITY = np.random.default_rng(3).normal(0, 0.2, (40, 3)).round(4)


def table(values, unit=""):
    return rows([[f"a{axis} ({unit})" if unit else f"a{axis}" for axis in "xyz"], *values])


@pytest.mark.parametrize(
    ("stated", "key", "size", "wanted"),
    [
        ("", None, 1, "g"),
        ("m/s^2", None, G, "m/s2"),
        ("m/s²", None, G, "g"),
        ("mg", None, 1000, "g"),
        ("LSB", None, 2048, "g"),
        ("", "mg", 1000, "g"),
        ("", "mg", 1000, "m/s2"),
        ("", "g", 1, "m/s2"),
        ("", "counts", 2048, "m/s2"),
        ("g", "mg", 1, "g"),
        ("milli", "mg", 1000, "g"),
    ],
)
@pytest.mark.parametrize("motion", [ACCEL, WITHOUT_GRAVITY], ids=["at rest", "without gravity"])
def test_units_are_converted(read, tmp_path, motion, stated, key, size, wanted):
    spec = motion_spec(tmp_path, unit=wanted, **({"accel_unit": key} if key else {}))
    (take,), _ = read(table(motion * size, stated), spec=spec)
    np.testing.assert_allclose(take.values, motion * (G if wanted == "m/s2" else 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("stated", "size", "wanted", "key"),
    [
        ("", 1000, "g", "mg"),
        ("", G, "g", "m/s2"),
        ("", 1, "m/s2", "g"),
        ("", 16384, "g", "counts"),
        ("m/s2", 1, "g", "g"),
        ("m/s2", 1, "m/s2", "g"),
    ],
)
def test_a_unit_that_gravity_contradicts_is_refused(read, tmp_path, stated, size, wanted, key):
    with pytest.raises(InputError, match=re.escape(f"`recordings: {{accel_unit: {key}}}`")):
        read(table(ACCEL * size, stated), spec=motion_spec(tmp_path, unit=wanted))
    assert read(
        table(ACCEL * size, stated), spec=motion_spec(tmp_path, unit=wanted, accel_unit=key)
    )


def test_the_key_does_not_misread_a_file_in_another_unit(read, tmp_path):
    with pytest.raises(InputError, match="the spec says mg, but gravity"):
        read(table(ACCEL), spec=motion_spec(tmp_path, accel_unit="mg"))


@pytest.mark.parametrize(
    ("text", "channels", "message"),
    [
        (table(WITHOUT_GRAVITY * 1000), AXES[:3], "far past the spec's range of 16 g"),
        (rows(GYRO * 1000), AXES[3:], "`recordings: {gyro_unit: "),
        (table(ACCEL, "ft/s2"), AXES[:3], "an unknown unit, 'ft/s2'"),
        (table(ACCEL * G), AXES[2:3], "gravity has another size"),
    ],
)
def test_other_doubtful_units(read, tmp_path, text, channels, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, spec=motion_spec(tmp_path, channels))


@pytest.mark.parametrize(
    ("unit", "size"), [("rad/s", np.pi / 180), ("mdps", 1000), ("counts", 16.384)]
)
def test_angular_rates(read, tmp_path, unit, size):
    stated = read(
        f"gx ({unit}),gy ({unit}),gz ({unit})\n" + rows(GYRO * size),
        spec=motion_spec(tmp_path, AXES[3:]),
    )
    given = read(rows(GYRO * size), spec=motion_spec(tmp_path, AXES[3:], gyro_unit=unit))
    for (take,), _ in (stated, given):
        np.testing.assert_allclose(take.values, GYRO, rtol=1e-6)


def test_a_set_that_never_turns_fast_may_be_in_radians(read, tmp_path):
    slow = rows(np.radians(GYRO))
    assert "gyro_unit: rad/s" in read(slow, spec=motion_spec(tmp_path, AXES[3:]))[1]
    assert not read(slow, spec=motion_spec(tmp_path, AXES[3:], gyro_unit="dps"))[1]


def forwarded(values):
    sensors = [{"name": f"acc{axis}", "units": "m/s2"} for axis in "XYZ"]
    return json.dumps(
        {"payload": {"interval_ms": 10, "sensors": sensors, "values": values.tolist()}}
    )


@pytest.mark.parametrize("size", [1, G])
def test_edge_impulse_calls_any_acceleration_metres(read, tmp_path, size):
    (take,), _ = read(forwarded(ACCEL * size), "circle.json", motion_spec(tmp_path))
    np.testing.assert_allclose(take.values, ACCEL, rtol=1e-6)
    with pytest.raises(InputError, match="as Edge Impulse does of any unit"):
        read(forwarded(WITHOUT_GRAVITY * size), "circle.json", motion_spec(tmp_path))
    spec = motion_spec(tmp_path, accel_unit="g" if size == 1 else "m/s2")
    (take,), _ = read(forwarded(WITHOUT_GRAVITY * size), "circle.json", spec)
    np.testing.assert_allclose(take.values, WITHOUT_GRAVITY, rtol=1e-6)


def test_a_sensor_that_measures_gravity_needs_it_in_the_recording(read, tmp_path):
    header = "linear_acceleration.x,linear_acceleration.y,linear_acceleration.z\n"
    spec = motion_spec(tmp_path, type="mpu6050")
    assert read(header + rows(ACCEL), spec=spec)
    with pytest.raises(InputError, match="gravity was taken out of it"):
        read(header + rows(WITHOUT_GRAVITY), spec=spec)


def test_a_smaller_range_shows_in_its_clipping(read, tmp_path):
    shaken = (ACCEL + np.sin(np.arange(40))[:, None] * [2.2, 0, 0]).clip(-2, 1.9999)
    _, warnings = read(rows(shaken), spec=motion_spec(tmp_path))
    assert "clip at 2 g, but the spec's range is 16" in warnings


@pytest.mark.parametrize(("column", "level"), [(0, -3.87), (1, 0), (2, 15.99), (4, 12.5)])
def test_a_stuck_axis_is_named(read, tmp_path, column, level):
    values = np.hstack([ACCEL + 5 * WITHOUT_GRAVITY * (column < 2) / 3, GYRO])
    spec = motion_spec(tmp_path, AXES, accel_unit="g")
    assert not read(rows(values), spec=spec)[1]
    values[:, column] = level + np.random.default_rng(0).normal(0, 2e-4, 40)
    assert f"csv: {AXES[column]} never moves;" in read(rows(values), spec=spec)[1]


def test_landmarks_in_pixels_are_not_clipped_to_nothing(read, tmp_path):
    sensor = {"type": "serial", "rate_hz": 30}
    spec = make_spec(tmp_path, sensor=sensor, landmarks={"clip": True}, window=None)
    with pytest.raises(InputError, match=r"landmarks\.clip: false"):
        read(rows(np.random.default_rng(0).uniform(100, 400, (3, 42))), spec=spec)
