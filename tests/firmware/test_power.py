"""Light sleep: how often the chip wakes, how late events come, and what must go on working."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from specs.synthetic import motion, wand
from tests.firmware.boards import FOLDER, board, spec_path
from tests.firmware.guests import guest, orders, said
from tests.firmware.test_collection import press
from tests.firmware.test_examples import wand_stream, with_rests
from tests.firmware.test_lifecycle import held
from tests.firmware.test_rest import meters, typed
from tests.firmware.test_sampling import RATES
from tests.support.firmware import build_firmware

TIMER = "{light_sleep: true}"
RESTING = "{light_sleep: true, interrupt: 4, wake_on_motion: true}"
LABELS = ["circle", "v", "v", "circle"] * 2


@cache
def sleeping(name, power):
    """A test board or an example, with `power` added."""
    folder = Path(FOLDER.name, f"{name}_{len(power)}")
    path = folder.with_suffix(".yaml")
    path.write_text(f"{spec_path(name).read_text()}power: {power}\n")
    return build_firmware(path, folder)


def delays_ms(run, awake):
    assert run.gestures == awake.gestures != []
    return [a["time_ms"] - b["time_ms"] for a, b in zip(run.events, awake.events, strict=True)]


@pytest.mark.parametrize("clock", [0.96, 0.985, 1, 1.04])
@pytest.mark.parametrize("power", [TIMER, RESTING], ids=["timer", "interrupt"])
def test_wand_wakes_once_for_each_window_and_its_events_are_hardly_later(power, clock):
    stream = wand_stream(LABELS)
    seconds = len(stream) / 200
    steps = [(0, f"clock {clock}"), (0, "needs_pin 9 0"), (0, "inference_ms 0.4")]
    run = sleeping("wand", power).run(seconds, *steps, *meters(4, seconds - 1), motion=stream)
    wakes, awake = run.meter()
    assert wakes == pytest.approx(clock * 200 / 30, abs=0.1) and awake < 0.06
    assert max(delays_ms(run, board("wand").run(seconds, *steps, motion=stream))) <= 20
    assert (run.gestures, run.warnings, run.notes("output")) == (LABELS, [], [])


def test_the_timer_follows_windows_that_start_afresh():
    steps = [(4, "cut"), (8, "reset"), *typed(12, "selftest"), *meters(23, 43)]
    run = sleeping("wand", TIMER).run(44, (0, "clock 0.97"), *steps)
    assert run.meter()[0] == pytest.approx(0.97 * 200 / 30, abs=0.1)

    stream = wand_stream(LABELS)
    late = [
        one.run(23, (0.9, "stall_ms 1700"), motion=stream)
        for one in (sleeping("wand", TIMER), board("wand"))
    ]
    assert max(delays_ms(*late)) <= 20


def test_the_button_works_as_it_does_awake_and_the_chip_sleeps_again_after_it():
    steps = [*press(8, 0.2), *press(10, 2.5), *press(14, 0.08), *press(17, 2.5), *meters(20, 30)]
    modes = [line for line in board("wand").run(31, *steps).lines if line.startswith("@mode")]
    assert modes == ["@mode inference", "@mode idle", "@mode armed", "@mode inference"]
    for power, most_wakes in ((TIMER, 8), (RESTING, 4)):
        run = sleeping("wand", power).run(31, *steps)
        assert [line for line in run.lines if line.startswith("@mode")] == modes
        assert run.meter()[0] <= most_wakes and run.meter()[1] < 0.06
    # Collection ends a rest.
    assert "gyro" in [parts for time, parts in run.notes("powered") if 12_000 < time < 12_100]


def test_the_uart_wakes_the_chip_for_as_long_as_someone_types():
    steps = [(20, "type help"), (25, "type stats"), (33, "type stats"), *meters(21, 42, 44, 64)]
    run = sleeping("wand", RESTING).run(65, *steps)
    assert not any(line.startswith("selftest ") for line in run.lines)
    assert sum(line.startswith('{"self_test"') for line in run.lines) == 2
    assert (run.meter(0, 1), run.meter(2, 3)) == ((0, 1), (0, 0))


@pytest.mark.parametrize("port", ["no_usb", "usb"])
def test_the_console_answers_while_the_application_keeps_the_chip_awake(port):
    steps = [(15, "application_stays_awake"), (16, port), (20, "type stats")]
    assert sleeping("wand", RESTING).run(20.1, *steps).stats["gaps"] == 0


def test_a_stop_takes_the_uarts_waking_away_unless_the_uart_is_the_applications():
    steps = [(4, "uart_wakes"), *orders((5, "stop")), (6, "uart_wakes")]
    assert said(guest("dozing").run(7, *steps), "uart_wakes") == ["1", "0"]
    run = guest("dozing").run(7, (0, "application_has_uart"), *steps)
    assert said(run, "uart_wakes") == ["1", "1"]


def test_a_usb_host_keeps_the_chip_awake_through_jitter_until_it_leaves():
    steps = [(0, "usb"), (0, "usb_miss_every 7"), (15, "type stats"), (24, "no_usb")]
    run = sleeping("wand", TIMER).run(
        35, *steps, *meters(1, 24, 25, 34), motion=wand_stream(LABELS)
    )
    assert (run.gestures[:8], run.stats["gaps"]) == (LABELS, 0)
    assert run.meter(0, 1) == (0, 1) and run.meter(2, 3)[0] < 8


def test_the_gesture_that_ends_a_rest_is_recognized_without_the_gyroscopes_start():
    random = np.random.default_rng(100)
    still = np.zeros((1500, 3))
    parts = [part for label in LABELS for part in (still, wand.gesture(random, label))]
    rates = np.concatenate([*parts, still])
    # A wand that turns through 300 dps feels some 0.3 g.
    axes = np.hstack([rates / 1000 + [0, 0, 1], rates + random.normal(1, 0.3, rates.shape)])
    one = sleeping("wand", RESTING)
    run = one.run(len(axes) / 200, one.motion_step(axes, 200))
    assert [parts for _, parts in run.notes("powered")] == ["gyro", "accel"] * 9
    assert (run.gestures, run.warnings) == (LABELS, [])


def test_an_accelerometer_keeps_the_start_of_the_gesture_that_ends_a_rest():
    random = np.random.default_rng(100)
    labels = ["shake", "circle", "shake"]
    gestures = [motion.gesture(random, label, 300) for label in labels]
    stream = with_rests(random, gestures, lambda _, count: np.eye(3)[[2] * count], 3000)
    run = sleeping("motion", RESTING).run(len(stream) / 100, *meters(12, 29), motion=stream)
    assert (run.gestures, run.warnings, run.meter()) == (labels, [], (0, 0))
    for piece, gesture in zip(run.pieces[1:], gestures, strict=True):
        start = np.flatnonzero(np.abs(piece - piece[0]).max(1))[0]
        assert (piece - piece[0])[start : start + 300] / 8192 == pytest.approx(gesture, abs=2e-4)


def bursts(seconds, *spans):
    """Of the accelerometer's x and z and the gyroscope's y, at 100 Hz."""
    axes = np.zeros((100 * seconds, 6))
    for start, end in spans:
        axes[round(100 * start) : round(100 * end), [0, 2, 4]] = 1.5, 1.5, 120
    return axes


@pytest.mark.parametrize("name", ["resampled", "bursts", "quiet"])
def test_a_take_is_decided_as_soon_as_it_ends(name):
    spans = [(4 + 2.37 * n, 4.4 + 2.37 * n + 0.03 * n) for n in range(8)]
    runs = [
        one.run(25, one.motion_step(bursts(25, *spans), 100), *meters(4, 24))
        for one in (sleeping(name, TIMER), board(name))
    ]
    assert len(runs[0].events) == 8 and max(delays_ms(*runs)) <= 20
    assert runs[0].meter()[0] < 12


def test_a_button_marks_the_same_take_as_it_does_awake_and_ends_a_rest():
    steps = [(4.003, "press 3"), (4.8, "release 3"), (30, "press 3"), (31, "release 3")]
    awake = board("pressed").run(32, *steps, *typed(31.5, "stats"))
    run = sleeping("pressed", RESTING.replace("4", "1")).run(32, *steps, *typed(31.5, "stats"))
    assert run.stats["windows"] == awake.stats["windows"] == 2
    assert [parts for _, parts in run.notes("powered")][-3:] == ["gyro", "accel", "gyro"]
    assert max(delays_ms(run, awake)) <= 20


def test_a_pulse_ends_on_time_between_pushes_of_the_applications():
    run = guest("dozing").run(30, *orders((10, "push 1 4")), *meters(11, 29))
    (_, _), (start, _), (end, _) = run.notes("pin")
    assert end - start in (300, 301) and run.meter()[0] < 0.2


def test_a_thousand_starts_and_stops_leave_nothing_behind():
    steps = [*orders((0.5, "cycle 1000"), (900, "stop"), (902, "start")), *meters(900.5, 901.5)]
    run = guest("pressed_resting").run(907, *steps, (901, "audit"), (906, "audit"))
    assert (said(run, "cycled"), run.warnings, held(run, 901)) == (["0"], [], set())
    assert {"1 power lock", "2 interrupt handler", "2 pin that wakes"} < held(run, 906)
    assert run.meter() == (0, 1)


@pytest.mark.parametrize("order", ["pause", "stop"])
@pytest.mark.parametrize("second", [1.5, 9], ids=["measuring", "at rest"])
@pytest.mark.parametrize("name", [*(f"{name}_both" for name in RATES), "pressed_resting"])
def test_a_pause_or_a_stop_powers_the_sensor_down_and_lets_the_chip_sleep(name, second, order):
    steps = orders((second, order), (100, "resume" if order == "pause" else "start"))
    steps += [(0, "application_sleeps"), (15, "audit"), *meters(16, 99, 110, 150)]
    run = guest(name).run(151, *steps)
    assert not {text for text in held(run, 15) if "hold" in text or "wakes" in text}
    assert [parts for time, parts in run.notes("powered") if time < 99_000][-1] == "none"
    # The script's own steps wake the application.
    assert run.meter(0, 1)[0] < 0.03 and run.meter(2, 3)[0] < 0.06
    assert (run.notes("powered")[-1][1], run.warnings) == ("accel", [])
