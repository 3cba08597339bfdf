"""The drivers against the simulated sensors: what reaches the pipeline, and what is counted."""

import numpy as np
import pytest

from tests.firmware.boards import board

RATES = {"bosch": 200, "invensense": 100, "st3": 208, "sto": 208, "qst": 112.1, "tdk": 100}
SENSORS = {
    "bosch": "bmi270 105 -37",
    "invensense": "mpu6050 104 104",
    "st3": "lsm6ds3 106 106",
    "sto": "lsm6dso 107 108",
    "qst": "qmi8658 107 200",
    "tdk": "icm42670 104 103",
}
EACH = pytest.mark.parametrize("name", RATES)
GYRO_SCALES = {"st3": 0.0175 * 32768, "sto": 0.0175 * 32768, "qst": 512}
"""In degrees a second, where that is not 500."""


def numbered(count):
    """Counts of the six axes, in readings that each show their own number."""
    counts = np.random.default_rng(1).integers(-28000, 28000, (count, 6))
    counts[:, 2], counts[:, 5] = np.divmod(np.arange(count), 20000)
    return counts


def in_spec_order(name, counts):
    """gyro_z, accel_x, gyro_x, accel_z, gyro_y, accel_y; the Bosch has axes [y, -x, z]."""
    if name == "bosch":
        return counts[:, [5, 1, 4, 2, 3, 0]] * [1, 1, 1, 1, -1, -1]
    return counts[:, [5, 0, 3, 2, 4, 1]]


def run_numbered(name, seconds, *steps, sensor=None):
    """Checks that each piece is an unbroken run of true readings. Gives the size of each gap."""
    counts = numbered(int(1.05 * seconds * RATES[name]))
    full_scales = np.repeat([8, GYRO_SCALES.get(name, 500)], 3)
    motion = board(name).motion_step(counts / 32768 * full_scales, RATES[name])
    steps = [motion, *steps, (seconds - 0.2, "type stats")]
    run = board(name).run(seconds, *steps, sensor=sensor or SENSORS[name])
    expected, gaps, end = in_spec_order(name, counts), [], None
    for piece in run.pieces:
        start = int(piece[0, 3]) * 20000 + int(piece[0, 0])
        assert np.array_equal(piece, expected[start : start + len(piece)])
        gaps += [] if end is None else [start - end]
        end = start + len(piece)
    assert end is not None and end > (seconds * 0.95 - 0.1) * RATES[name], "sampling stopped"
    assert run.stats["gaps"] == len(gaps)
    # The firmware times a gap by its own clock, and the sensor's may be 4% off.
    assert abs(run.stats["lost_samples"] - sum(gaps)) <= 0.04 * sum(gaps) + len(gaps)
    return run, gaps


@EACH
def test_every_reading_arrives_in_the_order_and_axes_of_the_spec(name):
    run, gaps = run_numbered(name, 5, (0, "partial_frames"))
    assert (gaps, run.warnings) == ([], [])


@EACH
def test_neither_slow_inference_nor_a_short_stall_loses_a_sample(name):
    steps = [(1, "inference_ms 900"), (1.6, "inference_ms 200"), (5, "stall_ms 300"), (6, "nack 1")]
    run, gaps = run_numbered(name, 10, *steps)
    assert gaps == []
    assert run.stats["longest_inference_us"] >= 900_000


@EACH
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("stall_ms 2000", "was not read in time"),
        ("cut", "broke off a transfer"),
        ("nack 20", "did not answer"),
        ("reset", "has reset itself"),
        ("glitch", "has reset itself"),
    ],
)
def test_a_fault_is_named_counted_and_recovered_from(name, fault, cause):
    run, gaps = run_numbered(name, 15, (2.005, fault))
    assert len(gaps) == 1
    assert cause in run.warnings[0]


@EACH
def test_inference_that_never_ends_in_time_trips_no_watchdog(name):
    run, gaps = run_numbered(name, 30, (1, "inference_ms 8000"), (12, "inference_ms 0"))
    assert gaps
    assert "faster than inference" in run.warnings[0]


@EACH
def test_a_sensor_that_is_missing_at_boot_is_found_later(name):
    run, gaps = run_numbered(name, 20, (0, "unplug"), (15, "plug"))
    assert gaps == []
    assert len(run.warnings) == 2
    assert "was not found; check its power, SDA on GPIO" in run.warnings[0]


@pytest.mark.parametrize(
    "pair", ["bosch invensense", "invensense bosch", "st3 sto", "sto qst", "qst st3", "tdk bosch"]
)
def test_the_wrong_chip_is_named(pair):
    name, other = pair.split()
    run = board(name).run(2, sensor=SENSORS[other])
    assert run.pieces == []
    assert "another chip answers" in run.warnings[0]


@pytest.mark.parametrize("part", [0x70, 0x71, 0x73, 0x74, 0x98, 0xAF, 0x12, 0x19], ids=hex)
def test_a_relative_of_the_mpu6050_works_with_its_own_fifo_and_filter(part):
    steps = [(0, "partial_frames"), (2, "stall_ms 900"), (4, "glitch")]
    run, gaps = run_numbered("invensense", 6, *steps, sensor=f"mpu6050 105 {part}")
    assert len(gaps) == 2
    assert f"{part:#x}" in run.warnings[0]
    assert run.notes("mpu")[-1][1] == "filters=3,3"


@pytest.mark.parametrize("part", [0x12, 0x19, 0x72], ids=hex)
@pytest.mark.parametrize(
    ("name", "counts"), [("motion", [4096, -2048, 8192]), ("odd_mpu", [16384])]
)
def test_a_relative_gives_one_of_its_two_sensors_alone(name, counts, part):
    motion = board(name).motion_step([[0.5, -0.25, 1, 10, 125, 30]], 100)
    (piece,) = board(name).run(2, motion, sensor=f"mpu6050 105 {part}").pieces
    assert len(piece) > 150
    assert np.unique(piece, axis=0).tolist() == [counts]


@pytest.mark.parametrize("part", [0x20, 0x47, 0xAC, 0xEA], ids=hex)
def test_an_unknown_id_is_named_and_never_written_to(part):
    step = stranger("invensense", 0x68, registers(256, {0x75: part}))
    run = board("invensense").run(3, step, (0, "unplug"))
    assert run.pieces == []
    assert f"another chip answers; check sensor.type (its ID reads {part:#x})" in run.warnings[0]


def registers(count, values, time=b""):
    """Of a chip whose pointer wraps after `count`."""
    content = bytearray(time.ljust(count, b"\0"))
    for register, value in values.items():
        content[register % count] = value
    return content


def stranger(name, address, content, time=0):
    return (time, f"stranger {address} {board(name).file(content)}")


NOON = bytes.fromhex("00 30 12 03 28 02 24")
LOOK_ALIKES = {
    "DS3231": lambda register, value: registers(19, {register: value}, NOON),
    "DS1307": lambda register, value: registers(64, {register: value}, NOON),
    "DS3232": lambda register, value: registers(256, {register: value}, NOON),
    "clock that was never set": lambda register, value: registers(64, {register: value}),
    "one register": lambda register, value: registers(1, {register: value}),
}
IDS = [
    ("bosch", 0, 0x24),
    ("invensense", 0x75, 0x68),
    ("invensense", 0x75, 0x12),
    ("tdk", 0x75, 0x67),
]


@pytest.mark.parametrize("kind", LOOK_ALIKES)
@pytest.mark.parametrize(("name", "register", "value"), IDS)
def test_a_clock_that_gives_a_known_id_is_passed_over(name, register, value, kind):
    step = stranger(name, 0x68, LOOK_ALIKES[kind](register, value))
    sensor = SENSORS[name].replace("104 ", "105 ")
    run, gaps = run_numbered(name, 6, step, (0, "unplug"), (2, "plug"), sensor=sensor)
    assert gaps == []
    assert ["another chip answers" in warning for warning in run.warnings] == [True]


@EACH
@pytest.mark.parametrize("fill", [0x01, 0x03, 0x11, 0xFF], ids=hex)
def test_a_chip_that_takes_the_sensors_place_is_neither_written_to_nor_sampled(name, fill):
    address = int(SENSORS[name].split()[1])
    swap = stranger(name, address, bytes([fill]), time=2.005)
    motion = board(name).motion_step([[1, 1, 1, 0, 0, 0]], 100)
    run = board(name).run(5, motion, swap, (4.9, "type stats"), sensor=SENSORS[name])
    assert len(np.unique(np.concatenate(run.pieces), axis=0)) == 1
    assert run.stats["sensor_running"] == 0


@pytest.mark.parametrize(("name", "value"), [("st3", 0x69), ("qst", 0x05)])
def test_a_chip_that_gives_a_known_id_for_every_register_is_passed_over(name, value):
    run = board(name).run(2, stranger(name, 0x6A, bytes([value])), (0, "unplug"))
    assert "another chip answers" in run.warnings[0]


@pytest.mark.parametrize(
    ("name", "sensor"), [("st3", "lsm6ds3 107 105"), ("tdk", "icm42670 105 96")]
)
def test_the_other_part_that_a_driver_knows_works_too(name, sensor):
    run, gaps = run_numbered(name, 12, (2, "stall_ms 4000"), (8, "glitch"), sensor=sensor)
    assert len(gaps) == 2
    assert "was not read in time" in run.warnings[0]


def test_a_qmi8658_that_stays_in_its_read_mode_too_long_has_its_loss_counted():
    steps = [(time, text) for time in range(2, 40) for text in (f"after {time}", "hold_ms 12")]
    run, gaps = run_numbered("qst", 41, *steps)
    assert gaps
    assert "was not read in time" in run.warnings[0]


def test_a_sensor_that_is_swapped_for_a_relative_gets_the_relatives_layout():
    steps = [(2, "unplug"), (2.5, "mpu6050 105 25"), (2.5, "plug")]
    _, gaps = run_numbered("invensense", 6, *steps)
    assert len(gaps) == 1


@pytest.mark.parametrize(("name", "register", "value"), IDS[:2])
def test_two_sensors_alike_are_refused_until_the_spec_says_which(name, register, value):
    twin = stranger(name, 0x68, registers(256, {register: value}))
    run = board(name).run(2, twin, sensor=SENSORS[name].replace("104 ", "105 "))
    assert run.pieces == []
    assert "say which with sensor.address" in run.warnings[0]


def test_a_relative_beside_the_mpu6050_is_left_alone_even_while_that_is_away():
    relative = stranger("invensense", 0x68, registers(256, {0x75: 0x70}))
    steps = [relative, (2, "unplug"), (4, "plug")]
    _, gaps = run_numbered("invensense", 7, *steps, sensor="mpu6050 105 104")
    assert len(gaps) == 1


def test_an_mpu6050_with_no_fifo_is_polled():
    run, gaps = run_numbered("invensense", 6, (3, "stall_ms 50"), sensor="mpu6050 104 -104")
    assert len(gaps) == 1
    assert "reading its registers" in run.warnings[0]


CLOCKS = dict(zip(RATES, [1.02, 0.96, 1.02, 0.98, 1.03, 0.99], strict=True))


def hour_of_faults(name):
    random = np.random.default_rng(5)
    steps = [(0, f"clock {CLOCKS[name]}"), (0, "partial_frames"), (0, "inference_ms 60")]
    for time in np.sort(random.uniform(1, 3580, 900)):
        after = (time, f"after {random.choice([0, 1, 2, 3, random.integers(600)])}")
        steps += [
            [(time, f"stall_ms {random.uniform(1, 2000)}")],
            [after, (time, f"hold_ms {random.uniform(1, 2000)}")],
            [after, (time, f"nack {random.integers(1, 5)}")],
            [(time, "cut")],
            [(time, "glitch")],
            [(time, "reset"), (time + random.uniform(0, 0.5), "reset")],
            [(time, "unplug"), (time + random.uniform(0, 3), "plug")],
            [(time, "inference_ms 2500"), (time + 1, "inference_ms 60")],
        ][random.integers(8)]
    return steps


@EACH
def test_an_hour_of_faults_corrupts_no_window_and_hides_no_loss(name):
    run, gaps = run_numbered(name, 3600, *hour_of_faults(name))
    assert len(gaps) > 500
    assert sum(gaps) < 0.3 * 3600 * RATES[name]
    assert run.stats["windows"] == pytest.approx(sum(len(p) // 50 for p in run.pieces), abs=1)


@pytest.mark.parametrize(
    ("name", "sensor", "axis", "full_scale"),
    [("odd_rate", "bmi270 104 0", 2, 2), ("odd_mpu", "mpu6050 105 104", 4, 250)],
)
def test_a_rate_that_the_sensor_lacks_is_resampled(name, sensor, axis, full_scale):
    axes = np.zeros((2000, 6))
    axes[:, axis] = full_scale * (0.2 + 0.7 * np.sin(2 * np.pi * 3 * np.arange(2000) / 2000))
    steps = [board(name).motion_step(axes, 2000), (0, "needs_pin 6 1" if axis == 2 else "clock 1")]
    (piece,) = board(name).run(20, *steps, sensor=sensor).pieces
    # Only at just the right rate does one sine fit all twenty seconds.
    phase = 2 * np.pi * 3 * np.arange(len(piece)) / board(name).spec.sensor.rate_hz
    basis = np.stack([np.ones_like(phase), np.sin(phase), np.cos(phase)], axis=1)
    fit = np.linalg.lstsq(basis, piece[:, 0] / 32768)[0]
    assert (fit[0], np.hypot(*fit[1:])) == pytest.approx((0.2, 0.7), abs=0.002)
    assert np.abs(basis @ fit - piece[:, 0] / 32768).max() < 0.003


def test_negating_full_scale_does_not_wrap():
    motion = board("bosch").motion_step([[-8, 0, 0, 0, 0, 0]], 200)
    assert set(board("bosch").run(1, motion).pieces[0][:, 5]) == {32767}
