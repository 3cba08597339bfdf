"""What a spec's sensor keys become in the simulated sensor, and in the samples."""

import numpy as np
import pytest

from tests.firmware.boards import board, motion_spec, spec_path
from tests.support.firmware import build_firmware
from tests.support.pipeline import make_spec
from tflm_gen.errors import InputError
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.recordings.console import ConsoleReader

ACCEL = "\n  channels: [accel_y]\n  accel: {range_g: 2, unit: g}"
GYRO = "\n  channels: [gyro_y]\n  gyro: {range_dps: %d, unit: dps}"
STEADY = [[0.25, 0.5, 1, 10, 70, 30]]


@pytest.fixture
def built(tmp_path):
    def build(kind, rate_hz, keys, **settings):
        path = spec_path(kind, (motion_spec(kind, rate_hz, keys), 50))
        return build_firmware(path, tmp_path, **settings)

    return build


@pytest.mark.parametrize(
    ("kind", "rate_hz", "keys", "settings"),
    [
        ("mpu6500", 50, GYRO % 250 + "\n  low_pass_hz: 92", "accel=0 gyro=50 low_pass=98"),
        ("mpu6050", 100, ACCEL, "accel=100 gyro=0 low_pass=42"),
        ("mpu6886", 100, ACCEL, "accel=100 gyro=0 low_pass=42"),
        ("icm20602", 100, GYRO % 250, "accel=0 gyro=100 low_pass=42"),
        ("lsm6ds3", 104, GYRO % 2000, "accel=0 gyro=104 low_pass=0"),
        ("lsm6dso", 400, GYRO % 125, "accel=0 gyro=833 low_pass=0"),
        ("lsm6dso", 104, ACCEL + "\n  low_pass_hz: 2.3", "accel=104 gyro=0 low_pass=2.31"),
        ("qmi8658", 100, GYRO % 2048 + "\n  low_pass_hz: 30", "accel=0 gyro=224.2 low_pass=30"),
        ("qmi8658", 125, ACCEL, "accel=125 gyro=0 low_pass=0"),
        ("icm42670", 119, ACCEL, "accel=400 gyro=0 low_pass=53"),
        ("icm42670", 1600, GYRO % 1000 + "\n  low_pass_hz: off", "accel=0 gyro=1600 low_pass=0"),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_one_part_alone_gives_true_values_at_the_specs_rate(built, kind, rate_hz, keys, settings):
    # With ESP-IDF's default tick, no wait is shorter than 10 ms.
    one = built(kind, rate_hz, keys, FREERTOS_HZ=100)
    short, long = (one.run(seconds, one.motion_step(STEADY, 1)) for seconds in (2, 12))
    assert (long.notes("sensor")[-1][1], long.warnings) == (settings, [])
    (counts,), (unit,) = long.pieces, Pipeline(one.spec).sample.units
    assert np.unique(counts).tolist() == [round((70 if "gyro" in keys else 0.5) / unit)]
    assert len(counts) - len(short.pieces[0]) == pytest.approx(10 * rate_hz, rel=3e-3)


def steps_between_samples(one, sensor):
    """Under a motion of 1,000 rows a second that no mean would leave whole."""
    counts = np.random.default_rng(2).permutation(20_000)[:5000]
    axes = np.zeros((len(counts), 6))
    axes[:, 1] = counts / 16384
    run = one.run(4, one.motion_step(axes, 1000), sensor=sensor)
    rows = {count: row for row, count in enumerate(counts)}
    return run, set(np.diff([rows[count] for count in run.pieces[0][:, 0]]))


def test_a_polled_mpu6050_with_its_filter_off_is_matched_by_single_readings(built):
    one = built("mpu6050", 25, ACCEL + "\n  low_pass_hz: 260")
    for part, filters in ((0x68, "filters=0,0"), (0x70, "filters=1,0"), (0x19, "filters=1,0")):
        run, steps = steps_between_samples(one, f"mpu6050 104 {part}")
        assert (run.notes("mpu")[-1][1], steps) == (filters, {40})


def test_a_polled_lsm6ds3_is_matched_and_a_relative_without_its_filter_says_so(built):
    one = built("lsm6ds3", 25, ACCEL + "\n  low_pass_hz: 200")
    run, steps = steps_between_samples(one, "lsm6ds3 106 105")
    assert (run.notes("sensor")[-1][1], run.warnings) == ("accel=104 gyro=0 low_pass=200", [])
    assert steps == {38, 39, 48}  # Four or five readings.
    run, _ = steps_between_samples(one, "lsm6ds3 106 106")
    assert "lacks the filter of sensor.low_pass_hz" in run.warnings[0]


def sensor_spec(kind, unit="dps", **keys):
    gyro = {"range_dps": 2000, "unit": unit}
    return make_spec(
        sensor={"type": kind, "rate_hz": 100, "channels": ["gyro_x"], "gyro": gyro} | keys
    )


def test_each_of_adafruits_figures_and_the_datasheets_gives_its_filter():
    for figures in ((260, 184, 94, 44, 21, 10, 5), ("off", 188, 98, 42, 20, 10, 5)):
        sources = [Pipeline(sensor_spec("mpu6050", low_pass_hz=hz)).source for hz in figures]
        assert [source.low_pass.code for source in sources] == list(range(7))


@pytest.mark.parametrize(
    ("kind", "unit", "count"),
    [
        ("lsm6ds3", "dps", 0.07),
        ("lsm6dso", "rad/s", np.radians(0.07)),
        ("lsm6dso", "counts", 1),
        ("mpu6886", "dps", 2000 / 32768),
        ("mpu6886", "counts", 1),
    ],
)
def test_a_count_has_the_size_that_the_sensor_gives_it(kind, unit, count):
    assert Pipeline(sensor_spec(kind, unit)).sample.units == pytest.approx([count])


def test_counts_are_not_collected_from_a_sensor_with_another_sensitivity():
    st = board("st3")
    run = st.run(3, (1, "type capture"), st.motion_step(STEADY, 1))
    log = "".join(f"{line}\n" for line in run.lines).encode()
    (window,) = (each for each in ConsoleReader(st.spec).feed(log) if hasattr(each, "values"))
    assert window.values[:, 4] == pytest.approx(np.radians(70))
    other = st.spec.model_dump(include={"sensor", "window"}, exclude_unset=True)
    other["sensor"]["type"] = "bmi270"
    with pytest.raises(InputError, match=r"range_dps=573\.44"):
        list(ConsoleReader(make_spec(**other)).feed(log))


PUSHING = """
#include "freertos/task.h"
#include "turned_user.h"

void turned_user_setup(turned_firmware_options_t *options) { (void)options; }
void turned_on_gesture(int label, float confidence) { (void)label, (void)confidence; }

void turned_user_run(void)
{
    const float values[] = {1, 2, -32768, 4, 5, 6};
    vTaskDelay(100);
    turned_firmware_push(values);
}
"""
TURNED = """
target: esp32c3
sensor:
  type: custom
  rate_hz: 50
  channels: [gyro_y, light, accel_x, accel_y, gyro_x, gyro_z]
  axes: [y, -x, -z]
  accel: {range_g: 2, unit: counts}
  gyro: {range_dps: 250, unit: counts}
  range: 32768
"""


def test_pushed_samples_are_turned_into_the_models_axes(tmp_path):
    one = build_firmware(spec_path("turned", (TURNED, 6)), tmp_path, PUSHING)
    assert one.run(1).pieces[0].tolist() == [[-5, 2, 4, 32767, 1, -6]]
