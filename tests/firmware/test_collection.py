"""Collection mode, by the button and by the console."""

import re
import zlib

import numpy as np
import pytest

from tests.firmware.boards import board
from tflm_gen.api import RecordingWarning, load_recordings
from tflm_gen.pipeline.pipeline import Pipeline


def windows(name, run, dtype=">i2"):
    """Those that are whole, by sequence number."""
    text = "".join(f"{line}\n" for line in run.lines if line.startswith("@"))
    found = {}
    for body, number, form, rows, crc in re.findall(
        r"(@begin (\d+) (.*)\n((?:@ .*\n)*))@end \2 (.*)", text
    ):
        assert (form, int(crc, 16)) == (
            Pipeline(board(name).spec).collection.capture_format,
            zlib.crc32(body.encode()),
        )
        values = np.frombuffer(bytes.fromhex(rows.replace("@", "")), dtype)
        found[int(number)] = values.reshape(board(name).spec.window.size, -1)
    return found


def modes(run):
    return [line.split()[1] for line in run.lines if line.startswith("@mode")]


def press(start, seconds):
    bounces = [
        (start + edge / 200, f"{'release' if edge % 2 else 'press'} 28") for edge in range(5)
    ]
    return [*bounces, (start + seconds, "release 28")]


def test_a_long_press_toggles_collection_and_a_short_one_arms_one_capture():
    motion = np.full((4000, 3), 30.0)
    motion[[900, 1600, 2200], 0] = 50  # 110 dps in all: before arming, armed, and after the capture
    motion[1601:1800, 1] = np.arange(199) * 2000 / 32768
    presses = [*press(0, 0.9), *press(1, 0.2), *press(1.5, 2.5), *press(6, 0.2), *press(13, 2.5)]
    run = board("wand").run(16, *presses, motion=motion)
    assert modes(run) == ["inference", "idle", "armed", "idle", "inference"]
    (window,) = windows("wand", run).values()
    assert np.array_equal(window, np.rint(motion[1600:1800] * 32768 / 2000))


def test_streaming_gives_windows_that_follow_on_and_marks_one_that_lost_samples():
    ramp = np.arange(4000)[:, None] * np.ones(3) * 4 / 32768
    run = board("motion").run(12, (1, "type stream"), (6, "cut"), motion=ramp)
    found = windows("motion", run)
    assert list(found) == [1, 2, 4, 5]
    assert "@lost 3" in run.lines
    for pair in ([1, 2], [4, 5]):
        assert set(np.diff(np.concatenate([found[n] for n in pair]), axis=0).flat) == {1}
    assert run.gestures == []


@pytest.mark.parametrize("name", ["motion", "odd_rate", "resampled"])
def test_a_saved_log_of_record_joins_windows_but_never_across_a_loss(name, tmp_path):
    one = board(name)
    rate, size = one.spec.sensor.rate_hz, one.spec.window.size
    steps = [
        (1, "type record"),
        *((3 + 1.013 * n * (2 + 2 * size / rate), "cut") for n in range(20)),
    ]
    seconds = steps[-1][0] + 9
    axes = np.arange(2 * rate * seconds)[:, None] * np.ones(6) / rate / seconds * [1, 1, 1, 9, 9, 9]
    run = one.run(seconds, *steps, one.motion_step(axes, rate))
    (log := tmp_path / "background.log").write_text("\n".join(run.lines))
    with pytest.warns(RecordingWarning):
        takes = load_recordings(one.spec, log)
    assert len(takes) >= 20 and max(len(take.values) for take in takes) >= 3 * size
    for take in takes:
        rises = np.diff(take.values[:, 0])
        assert rises.max() < 4 * rises.mean()


def test_a_capture_opens_with_the_samples_that_a_triggered_window_would():
    motion = np.zeros((1190, 2))
    motion[:, 0] = np.linspace(1.1, 1.9, 1190)  # accel_z is no part of the trigger
    motion[600:603, 1] = 1.5
    run = board("odd_rate").run(8, (1, "type capture"), motion=motion)
    (window,) = windows("odd_rate", run).values()
    assert np.flatnonzero(window[:, 1] > 16384)[0] == 5
    assert np.all(np.diff(window[:, 0]) > 0)


def test_floats_are_captured_exactly_and_in_order_with_the_commands():
    script = board("relay").file(b"1,2,3\ncapture\n-0.1,1e-7,3\n4,5,6\ninfer\n")
    (window,) = windows("relay", board("relay").run(2, (1, f"send {script}")), ">f4").values()
    assert np.array_equal(window, np.float32([[-0.1, 1e-7, 3]]))


@pytest.mark.parametrize("ticks", [2, 7])
def test_no_line_is_lost_when_the_usb_monitor_misses_the_host_for_a_tick(ticks):
    steps = [(0, "usb"), (0, f"usb_miss_every {ticks}"), (1, "type stream")]
    run = board("odd_mpu").run(6.5, *steps, sensor="mpu6050 105 104")
    assert list(windows("odd_mpu", run)) == list(range(1, 29))


def test_a_usb_host_that_is_gone_holds_nothing_up():
    steps = [(0, "usb"), (0, "usb_miss_every 1"), (1, "type stream"), (9, "usb_miss_every 0")]
    run = board("odd_mpu").run(10, *steps, (9.5, "type stats"), sensor="mpu6050 105 104")
    assert (run.stats["gaps"], min(windows("odd_mpu", run))) == (0, 43)


def test_a_board_goes_back_to_recognizing_when_its_lease_is_not_renewed():
    steps = [(1, "type collect"), (1, "type lease"), (20, "type lease")]
    assert modes(board("wand").run(49, *steps)) == ["inference", "idle"]
    by_hand = board("wand").run(99, *steps, (51, "type collect"))
    assert modes(by_hand) == ["inference", "idle", "inference", "idle"]
