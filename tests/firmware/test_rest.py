"""Each sensor under light sleep, with its watermark and wake on motion."""

import numpy as np
import pytest

from tests.firmware.boards import board
from tests.firmware.test_sampling import GYRO_SCALES, RATES, SENSORS, hour_of_faults
from tflm_gen.commands.profiling.current import estimated_current
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.project.pace import timing_of

WINDOW = 50
BOARDS = [f"{name}_{parts}" for name in RATES for parts in ("both", "accel")]
EACH = pytest.mark.parametrize("name", BOARDS)
RELATIVES = [
    *(("invensense", f"mpu6050 104 {part}") for part in (0x70, 0xAF, 0x98, 0x12, 0x19)),
    ("st3", "lsm6ds3 106 105"),
]
WITH_RELATIVES = pytest.mark.parametrize(
    ("name", "sensor"),
    [(name, None) for name in BOARDS]
    + [(f"{name}_{parts}", sensor) for name, sensor in RELATIVES for parts in ("both", "accel")],
)


class Trial:
    """A run in which the board lies still but for some stretches of seconds. It checks that each
    piece is an unbroken run of true readings, and notes where each starts and ends."""

    def __init__(self, name, seconds, moves, *steps, sensor=None):
        one, kind = board(name), name.partition("_")[0]
        self.rate_hz = rate_hz = one.spec.sensor.rate_hz
        random = np.random.default_rng(1)
        counts = random.integers(-20, 20, (int(1.05 * seconds * rate_hz), 6)) + np.eye(6)[2] * 4096
        for start, end in moves:
            moving = counts[round(start * rate_hz) : round(end * rate_hz)]
            moving[:] = random.integers(-28000, 28000, moving.shape)
        scales = np.repeat([8, GYRO_SCALES.get(kind, 500)], 3) / 32768
        steps = [one.motion_step(counts * scales, rate_hz), *steps]
        steps += typed(seconds - 0.2, "stats")
        self.run = one.run(seconds, *steps, sensor=sensor or SENSORS[kind])

        columns = [AXES.index(channel) for channel in one.spec.sensor.channels]
        expected = counts[:, columns].astype(np.int16).tobytes()
        self.spans, self.follows_rest = [], []
        for piece in self.run.pieces:
            is_filled = len(piece) > WINDOW and (piece[:WINDOW] == piece[0]).all()
            readings = piece[WINDOW * is_filled :]
            start = find(readings, expected, self.spans[-1][1] if self.spans else 0)
            self.spans.append((start, start + len(readings)))
            self.follows_rest.append(is_filled)
        assert self.run.stats["gaps"] == len(self.losses)

    @property
    def losses(self):
        """The size of each gap that is no rest."""
        pairs = zip(self.spans, self.spans[1:], self.follows_rest[1:], strict=False)
        return [after[0] - before[1] for before, after, is_rest in pairs if not is_rest]

    def start_ms(self, piece, second):
        """How long after a time a piece starts."""
        return 1000 * (self.spans[piece][0] / self.rate_hz - second)

    def powered_at(self, second):
        return [parts for time, parts in self.run.notes("powered") if time < 1000 * second][-1]


def find(readings, expected, first):
    start = expected.find(readings.tobytes(), first * readings[0].nbytes)
    assert start >= 0 and start % readings[0].nbytes == 0, "these readings were never measured"
    return start // readings[0].nbytes


def typed(second, command):
    """After two presses of Enter, one of which may only wake the chip."""
    return [(second - 0.2, "type "), (second - 0.1, "type "), (second, f"type {command}")]


def meters(*seconds):
    return [(second, "meter") for second in seconds]


@WITH_RELATIVES
def test_a_board_at_rest_hardly_wakes_and_a_movement_ends_the_rest(name, sensor):
    moves = [(0, 5), (400, 402), (405, 407)]
    trial = Trial(name, 408, moves, (0, "partial_frames"), *meters(10, 399), sensor=sensor)
    wakes, awake = trial.run.meter()
    assert 60 * wakes < 1 and awake < 1e-4
    assert [trial.powered_at(second) for second in (4, 10, 401)] == [
        name.partition("_")[2] if is_moving else "accel" for is_moving in (True, False, True)
    ]
    assert trial.follows_rest == [False, True, True]
    assert trial.run.stats["lost_samples"] == trial.run.stats["sensor_faults"] == 0
    imu = Pipeline(board(name).spec).source
    for piece, second in ((1, 400), (2, 405)):
        if imu.keeps_start:
            assert -510 < trial.start_ms(piece, second) < -100
        else:
            assert 0 < trial.start_ms(piece, second) < imu.waking_ms + 70


@WITH_RELATIVES
def test_in_motion_the_chip_wakes_as_often_as_profile_says(name, sensor):
    trial = Trial(name, 25, [(0, 25)], *meters(4, 24), sensor=sensor)
    wakes, awake = trial.run.meter()
    assert len(trial.spans) == 1 and not trial.run.notes("output")
    assert [warning for warning in trial.run.warnings if "driven as one" not in warning] == []
    if sensor:
        assert wakes < 2.05 * trial.rate_hz / WINDOW
    else:
        spec = board(name).spec
        estimate = estimated_current(Pipeline(spec), timing_of(spec, 1, WINDOW))
        assert wakes == pytest.approx(estimate.wakes_per_second, abs=0.11)
        assert awake == pytest.approx(estimate.awake_share, rel=0.2)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("name", ["bosch_both", "st3_accel", "qst_both", "tdk_accel"])
def test_a_stuck_interrupt_is_named_and_a_timer_takes_over_until_it_is_mended(name, level):
    steps = [(0, f"int1_stuck {level}"), (20, "int1_stuck -1"), *meters(5, 19, 25, 35)]
    trial = Trial(name, 40, [(0, 3), (36, 40)], *steps)
    assert ["INT1 does not reach GPIO 3" in warning for warning in trial.run.warnings] == [True]
    assert trial.run.meter(0, 1)[0] < 2.1 * trial.rate_hz / WINDOW
    assert trial.run.meter(2, 3)[0] == 0
    assert trial.follows_rest == [False, True] and trial.spans[0][1] > 20 * trial.rate_hz


def test_a_sensor_with_no_watermark_finds_its_wire_broken_at_the_next_check():
    trial = Trial("invensense_both", 120, [(0, 3), (30, 31)], (0, "int1_stuck 0"))
    assert "INT1 does not reach" in trial.run.warnings[0]
    assert trial.start_ms(1, 95) < 1000 and trial.powered_at(119) == "both"


def test_a_sensor_with_no_fifo_is_still_polled():
    trial = Trial("invensense_accel", 6, [], sensor="mpu6050 104 -104")
    assert trial.follows_rest == [False] and trial.spans[0][1] > 590


@EACH
def test_a_sensor_that_resets_at_rest_is_found_at_the_next_check(name):
    trial = Trial(name, 110, [(0, 3), (105, 110)], (20, "reset"))
    assert "has reset itself" in trial.run.warnings[0]
    assert trial.follows_rest == [False, False, True]


@EACH
def test_an_hour_of_faults_corrupts_no_window_and_hides_no_loss(name):
    """The board moves for the first half, woken by the timer and then by the interrupt. After that
    it lies still for three seconds in twenty."""
    moves = [(0, 1800), *((start, start + 17) for start in range(1800, 3600, 20))]
    wire = [(0, "int1_stuck 0"), (900, "int1_stuck -1")]
    trial = Trial(name, 3600, moves, *wire, *hour_of_faults(name.partition("_")[0]))
    losses, stats = trial.losses, trial.run.stats
    assert len(losses) > 300 and sum(trial.follows_rest) > 5
    assert abs(stats["lost_samples"] - sum(losses)) <= 0.04 * sum(losses) + len(losses)
    first_half = sum(end - start for start, end in trial.spans if end < 1800 * trial.rate_hz)
    assert first_half > 0.7 * 1800 * trial.rate_hz
    assert trial.spans[-1][1] > 3350 * trial.rate_hz
