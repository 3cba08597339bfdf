"""Takes that a button, the application or empty lines mark, and calibration, on the board."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.support.firmware import build_firmware
from tests.support.graphs import Net
from tests.support.pipeline import write_spec
from tflm_gen.recordings.console import Captured, ConsoleReader, Dropped

FOLDER = tempfile.TemporaryDirectory()
GYRO = {"type": "mpu6050", "rate_hz": 100, "channels": ["gyro_x"], "sda": 4, "scl": 5}
GYRO["gyro"] = {"range_dps": 250, "unit": "dps"}
OWN = {"rate_hz": 100, "channels": ["a"], "range": 256}
FIT = {"size": 3, "fit": "resample", "longest": 150}

MARKING = """
#include <math.h>
#include "demo_user.h"
#include "freertos/task.h"

void demo_user_setup(demo_firmware_options_t *options) { (void)options; }
void demo_on_gesture(int label, float confidence) { (void)label, (void)confidence; }

void demo_user_run(void)
{
    const float takes[][4] = {{9, 0, 0, 0}, {NAN, 0, 0, 9}, {9, 0, 0, NAN}, {0, 0, 0, 9}};
    for (int take = 0; take < 4; take++) {
        vTaskDelay(2000);
        demo_firmware_begin_take();
        for (int i = 0; i < 4; i++) {
            demo_firmware_push(&takes[take][i]);
            vTaskDelay(10);
        }
        demo_firmware_end_take();
    }
}
"""

SPECS = {
    "held": {"sensor": GYRO, "window": FIT | {"button": {"pin": 3}, "shortest": 10}},
    "released": {"sensor": GYRO, "window": {"size": 3, "button": {"pin": 3, "start": "release"}}},
    "quiet": {"sensor": GYRO, "window": FIT | {"trigger": {"threshold": 1}, "quiet": {"ms": 50}}},
    "marked": {"sensor": OWN | {"type": "custom"}, "window": FIT},
    "lines": {"sensor": OWN | {"type": "serial"}, "window": FIT},
    "risen": {
        "sensor": OWN | {"type": "serial"},
        "window": FIT | {"trigger": {"threshold": 1}, "quiet": {"ms": 50}},
    },
    "counted": {
        "sensor": GYRO,
        "window": {"size": 3, "fit": "resample", "length": 100, "button": {"pin": 3}},
        "calibration": {"samples": 100},
    },
    "calibrated": {
        "sensor": GYRO,
        "window": {"size": 3, "trigger": {"threshold": 3}},
        "calibration": {"samples": 100},
    },
}


@cache
def board(name):
    """Its model says where in the window the largest value is: first, middle or last."""
    folder = Path(FOLDER.name, name)
    folder.mkdir()
    net = Net((1, 3), "float32")
    keys = {"board": None, "target": "esp32c3", "labels": ["first", "middle", "last"]}
    spec = write_spec(folder, net.finish(net.softmax(net.input)), **keys | SPECS[name])
    return build_firmware(spec, folder / "project", MARKING if name == "marked" else None)


def press(start, end):
    return [
        (start, "press 3"),
        (start + 0.002, "release 3"),
        (start + 0.004, "press 3"),
        (end, "release 3"),
    ]


def ramps():
    """It rises for four seconds, and then falls."""
    return (200 - np.abs(np.arange(800) - 400.0) / 2)[:, None]


def collected(name, run):
    messages = ConsoleReader(board(name).spec).feed("\n".join([*run.lines, ""]).encode())
    return [
        len(each.values) if isinstance(each, Captured) else each.reason
        for each in messages
        if isinstance(each, Captured | Dropped)
    ]


def test_a_take_lasts_while_the_button_is_held():
    run = board("held").run(7, *press(0, 0.9), *press(2, 3), *press(5, 5.5), motion=ramps())
    assert run.gestures == ["last", "first"]
    assert [round(event["time_ms"], -2) for event in run.events] == [3000, 5500]
    assert not run.warnings


def test_takes_that_cannot_be_classified_are_reported():
    steps = [*press(1, 3), *press(3.5, 3.55), *press(4, 5), (4.5, "reset"), *press(6, 6.5)]
    run = board("held").run(8, *steps, (7, "type stats"), motion=ramps())
    assert [line for line in run.warnings if line.startswith("take")] == [
        "take dropped: it outlasts window.longest",
        "take dropped: it is shorter than window.shortest",
        "take dropped: samples are missing",
    ]
    assert (len(run.events), run.stats["dropped_takes"]) == (1, 3)


def test_collection_saves_whole_takes_and_recognition_sees_no_part_of_one():
    steps = [*press(1, 1.5), *press(2, 4), *press(4.5, 5.7), *press(6, 7), (6.5, "type infer")]
    run = board("held").run(8, (0.5, "type stream"), *steps, motion=ramps())
    assert collected("held", run) == [
        pytest.approx(50, abs=1),
        "it outlasts `window.longest`",
        pytest.approx(120, abs=1),
        "the board lost samples during it",
    ]
    assert not run.events


def test_a_release_starts_a_take_of_one_window():
    run = board("released").run(4, *press(1, 2), motion=np.arange(400.0)[:, None] % 50 * 5)
    assert [(e["gesture"], round(e["time_ms"], -2)) for e in run.events] == [("last", 2000)]


def test_quiet_ends_a_take_for_recognition_and_collection_alike():
    motion = np.zeros((800, 1))
    motion[100:140, 0] = motion[500:540, 0] = np.linspace(50, 10, 40)
    motion[200:400] = 20
    run = board("quiet").run(7, (4.5, "type capture"), motion=motion)
    assert (run.gestures, collected("quiet", run)) == (["first"], [45])
    assert run.warnings == ["take dropped: it outlasts window.longest"]


def test_the_application_may_push_only_during_takes_but_loses_no_sample_unnoticed():
    run = board("marked").run(9)
    assert run.gestures == ["first", "last"]
    assert run.warnings == ["take dropped: samples are missing"] * 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_empty_line_ends_a_take_at_once(end):
    text = end.join(["9", "0", "", "", "0", "0", "9", "0", "0", "", ""])
    run = board("lines").run(2, (1, f"send {board('lines').file(text.encode())}"))
    assert (run.gestures, run.warnings) == (["first", "middle"], [])


def send(name, text):
    return board(name).run(2, (1, f"send {board(name).file(text.encode())}"))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_empty_line_ends_a_triggered_take_before_its_quiet(end):
    text = end.join(["", "", "9", "2", "0", "", "0", "2", "9", "0", "", "stats", ""])
    run = send("risen", text)
    assert (run.gestures, run.warnings, run.stats["dropped_takes"]) == (["first", "middle"], [], 0)
    assert collected("risen", send("risen", f"stream{end}{text}")) == [3, 3]


@pytest.mark.parametrize("rest", ["lost\n9\n0\n0\n0\n0\n0\n", "lost\n\n0\n", "lost\n9\nlost\n\n"])
def test_a_triggered_take_that_lacks_a_sample_is_counted_once(rest):
    run = send("risen", f"0\n9\n9\n{rest}stats\n")
    assert run.warnings.count("take dropped: samples are missing") == 1
    assert (run.gestures, run.stats["dropped_takes"]) == ([], 1)


@pytest.mark.parametrize(
    ("steps", "reason", "windows"),
    [
        (press(0.9, 2.5), "it began during calibration", 0),
        ([*press(3, 3.1), (3.5, "type selftest")], "the self-test interrupted it", 0),
        ([*press(3, 3.1), *press(3.5, 3.6)], "the next began before its end", 1),
        (
            [(2, "type collect"), *press(3, 3.1), (3.5, "type infer")],
            "it began during collection",
            0,
        ),
    ],
)
def test_an_interrupted_take_is_counted_once(steps, reason, windows):
    run = board("counted").run(7, *steps, (6, "type stats"), motion=np.zeros((800, 1)))
    assert run.warnings == [f"take dropped: {reason}"]
    assert (run.stats["dropped_takes"], run.stats["windows"]) == (1, windows)


def test_calibration_waits_for_rest_and_the_trigger_sees_calibrated_samples():
    motion = np.full((600, 1), 12.0)
    motion[:150:20] = 60
    motion[400:403, 0] += [4, 30, 4]
    run = board("calibrated").run(5, (2, "type stats"), motion=motion)
    assert run.warnings == ["not yet calibrated: keep the board still"]
    assert (run.stats["calibrated"], run.gestures) == (0, ["middle"])
    assert "calibrated" in run.lines
