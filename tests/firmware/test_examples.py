"""The example systems on the simulated board: gestures in, events out."""

import numpy as np
import pytest

from specs.synthetic import hand, motion, swipe, wand
from tests.firmware.boards import board


def with_rests(random, gestures, rest, samples):
    still = np.zeros((samples, 3))
    movement = np.concatenate([still, *(part for one in gestures for part in (one, still))])
    return movement + rest(random, len(movement))


def wand_stream(labels):
    random = np.random.default_rng(100)
    return with_rests(random, [wand.gesture(random, label) for label in labels], wand.rest, 400)


def test_wand_reports_each_gesture_once_its_address_pin_is_low():
    labels = ["circle", "v", "v", "circle"]
    stream = wand_stream(labels)
    seconds = len(stream) / 200
    run = board("wand").run(
        seconds, (0, "needs_pin 9 0"), (seconds - 0.1, "type stats"), motion=stream
    )
    assert run.gestures == labels
    assert all(0.85 <= event["confidence"] <= 1 for event in run.events)
    assert run.notes("bus")[0][1] == "sda=2 scl=3"
    assert run.warnings == []
    assert (run.stats["self_test"], run.stats["events"], run.stats["gaps"]) == ("passed", 4, 0)


def test_a_failed_self_test_silences_events_until_the_next_boot():
    stream = wand_stream(["circle", "v"])
    mended = [(1, "faulty_kernel 0"), (1, "type selftest"), (7, "type stats")]
    run = board("wand").run(8, (0, "faulty_kernel 1"), *mended, motion=stream)
    assert run.gestures == []
    assert run.stats["self_test"] == "failed"
    assert "self-test failed" in run.warnings[0]


def test_recognition_goes_on_after_a_self_test_from_the_console():
    steps = [(1, "type SelfTest"), (1, "type help"), (1, "type nonsense")]
    run = board("wand").run(8, *steps, motion=wand_stream(["circle", "v"]))
    assert run.gestures == ["circle", "v"]
    assert any(line.startswith("selftest ") for line in run.lines)
    assert run.warnings == ["unknown command; try help"]


def test_a_slow_self_test_trips_no_watchdog_at_boot_or_later():
    steps = [(0, "self_test_ms 20000"), (22, "type selftest"), (45, "type stats")]
    stats = board("wand").run(46, *steps).stats
    assert (stats["self_test"], stats["gaps"], stats["sensor_faults"]) == ("passed", 1, 0)


def test_motion_reports_each_gesture():
    random = np.random.default_rng(100)
    labels = ["shake", "circle", "shake"]
    stream = with_rests(random, [motion.gesture(random, x, 500) for x in labels], motion.rest, 600)
    run = board("motion").run(len(stream) / 100, motion=stream)
    assert (run.gestures, run.warnings) == (labels, [])


def test_hand_takes_landmarks_over_serial_and_sleeps_when_they_stop():
    random = np.random.default_rng(100)

    def shown(start, *labels):
        frames = np.concatenate([hand.clip(random, label, frames=20) for label in labels])
        rows = (",".join(f"{value:.4f}" for value in frame) for frame in frames)
        return [(start + index / 15, f"type {row}") for index, row in enumerate(rows)]

    awake = shown(1, "light_2_on", "start", "light_1_on", "light_1_off")
    run = board("hand").run(40, *awake, *shown(35, "light_2_on"))
    assert run.gestures == ["start", "light_1_on", "light_1_off"]
    assert [text for _, text in run.notes("pin")] == ["25 0", "26 0", "25 1", "25 0"]
    assert run.warnings == ["MQTT is off; set the broker and Wi-Fi with idf.py menuconfig"]
    assert run.notes("(?:wifi|client)") == []


def film(*scenes):
    random = np.random.default_rng(100)
    red, green, blue = np.moveaxis(np.concatenate([swipe.clip(random, x) for x in scenes]), -1, 0)
    pixels = (red.astype(int) >> 3) << 11 | (green.astype(int) >> 2) << 5 | blue >> 3
    return (0, f"film 5 {board('swipe').file(pixels.astype('>u2').tobytes())}")


def test_swipe_tells_left_from_right_through_the_camera():
    scenes = film("nobody", "left_swipe", "nobody", "right_swipe", "nobody")
    steps = [(0, "self_test_ms 10"), (0, "camera_hz 24.6"), (0, "push_ms 150")]
    run = board("swipe").run(19, scenes, *steps)
    assert (run.gestures, run.warnings) == (["left_swipe", "right_swipe"], [])
    assert [len(piece) for piece in run.pieces] in ([94], [95])
    assert [text for _, text in run.notes("(?:camera|mirror|flip)")] == [
        "xclk=15 d0=11 d7=16",
        "0",
        "1",
    ]


def test_swipe_says_when_the_frame_rate_cannot_be_met():
    slow_camera = board("swipe").run(3, film("nobody"), (0, "camera_hz 3"))
    assert "cannot be met: the camera is slower" in slow_camera.warnings[0]
    slow_encoder = board("swipe").run(4, film("nobody"), (0, "camera_hz 25"), (0, "push_ms 600"))
    assert "cannot be met: encoding is slower" in slow_encoder.warnings[0]


def test_a_missing_or_failing_camera_is_recovered_from():
    steps = [(1, "camera_hz 25"), (6, "push_ms 4500"), (6.5, "camera_hz 0"), (6.5, "push_ms 0")]
    run = board("swipe").run(12, film("nobody"), *steps, (10, "camera_hz 25"), (11.9, "type stats"))
    assert "did not start" in run.warnings[0]
    assert "stopped giving frames" in run.warnings[1]
    assert (run.stats["sensor_running"], len(run.pieces)) == (1, 2)


def test_a_banner_comes_first_and_before_a_slow_self_test():
    lines = board("hand").run(1, (0, "self_test_ms 15000")).lines
    printed = [line for line in lines if not line.startswith("sim ")]
    assert printed[0] == "hand: starting gesture recognition"
    assert printed[-1].startswith("running the self-test")


@pytest.mark.parametrize(("sensor_id", "flip"), [(0x26, "0"), (0x3660, "1")])
def test_the_flip_follows_the_cameras_sensor(sensor_id, flip):
    run = board("xiao").run(1, film("nobody"), (0, "camera_hz 25"), (0, f"camera_id {sensor_id}"))
    assert [text for _, text in run.notes("flip")] == [flip]
