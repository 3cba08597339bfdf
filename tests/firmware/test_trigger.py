"""One trigger for recognition, collection and the reference, across gaps and changes of mode."""

import numpy as np
import pytest

from tests.firmware.boards import board
from tests.firmware.guests import guest, orders
from tests.firmware.test_collection import windows
from tests.support.pipeline import to_counts
from tflm_gen.pipeline.pipeline import Pipeline

STEADY = np.full(60, 200.0)
LOBES = np.where(np.arange(48) % 8 < 5, 200.0, 0)
"""A shake, which dips below the threshold on each stroke."""


def motion_with(gesture, *starts):
    """The second channel is the sample's number, in counts."""
    motion = np.stack([np.zeros(1000), np.arange(1000) * 250 / 32768], axis=1)
    for start in starts:
        motion[start : start + len(gesture), 0] = gesture
    return motion


def captured_starts(run):
    return [int(window[0, 1]) for window in windows("bursts", run).values()]


def test_a_gesture_that_outlasts_its_window_is_one_take():
    run = board("bursts").run(6, (1, "type stream"), motion=motion_with(STEADY, 200, 400))
    assert captured_starts(run) == [200, 400]


@pytest.mark.parametrize("fault", ["cut", "reset", "type selftest"])
def test_a_gap_late_in_a_gesture_gives_no_second_event(fault):
    motion = motion_with(np.full(120, 200.0), 200, 500)
    run = board("bursts").run(7, (0, "self_test_ms 1"), (2.55, fault), motion=motion)
    assert [round(event["time_ms"], -2) for event in run.events] == [2500, 5500]


@pytest.mark.parametrize("gesture", [STEADY, LOBES], ids=["steady", "lobes"])
@pytest.mark.parametrize("time", np.arange(2.01, 2.2, 0.02).round(2))
def test_neither_a_gap_nor_a_change_of_mode_makes_a_window_of_a_tail(gesture, time):
    def run(*steps):
        return board("bursts").run(5, *steps, motion=motion_with(gesture, 200, 400))

    for steps in ([(time, "cut")], [(1, "type collect"), (time, "type infer")]):
        assert [round(event["time_ms"], -2) for event in run(*steps).events] == [4500]
    for steps in ([(1, "type stream"), (time, "cut")], [(time, "type capture")]):
        assert captured_starts(run(*steps)) == [400]


def test_a_board_that_starts_in_mid_gesture_waits_for_the_next():
    run = board("bursts").run(4, motion=motion_with(STEADY, 0, 200))
    assert [round(event["time_ms"], -2) for event in run.events] == [2500]


def test_a_threshold_that_stays_passed_is_named_once():
    (warning,) = board("bursts").run(25, motion=np.full((10, 2), 80.0)).warnings
    assert "the trigger stays passed" in warning
    raised = guest("bursts").run(25, *orders((1, "set trigger 200")), motion=np.full((10, 2), 80.0))
    assert raised.warnings == []


def rows(values):
    return "".join(",".join(map(str, row)) + "\n" for row in values)


@pytest.mark.parametrize("seed", range(5))
def test_recognition_and_collection_take_the_windows_of_the_reference(seed):
    random, spec = np.random.default_rng(seed), board("led_in").spec
    values = random.integers(-6, 7, (90, 3)) / 4 * (random.random((90, 1)) < 0.5)
    counts = to_counts(spec, values)

    def run(command):
        script = board("led_in").file(f"{command}\n{rows(values)}stats\n".encode())
        return board("led_in").run(3, (1, f"send {script}"))

    assert run("infer").stats["windows"] == len(Pipeline(spec).window.spans(counts)) > 5
    collecting = spec.window.model_copy(update={"trigger": spec.capture_trigger})
    ends = Pipeline(spec.model_copy(update={"window": collecting})).window.spans(counts)[:, 1]
    found = windows("led_in", run("stream")).values()
    assert [window.tolist() for window in found] == [counts[e - 6 : e].tolist() for e in ends]


@pytest.mark.parametrize(("between", "count"), [("\n", 3), ("lost\n", 0), ("\nlost\n", 0)])
def test_only_after_an_empty_line_may_a_take_start_at_its_trigger(between, count):
    takes = (between + rows([[0, 0, 5]] * 3)) * 3

    def run(command):
        script = board("sent").file(f"{command}\n{takes}".encode())
        return board("sent").run(2, (0, "usb"), (0, "type"), (1, f"send {script}"))

    assert run("infer").gestures == ["off"] * count
    assert len(windows("sent", run("stream"), ">f4")) == count
