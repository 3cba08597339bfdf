"""Sketches on the simulated board: the library's example, and what users do around it."""

import re
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

from tests.arduino.libraries import arduino_spec, example, library
from tests.collection.test_collect import plugged_in
from tests.firmware.boards import EXAMPLES
from tests.firmware.test_examples import wand_stream
from tests.support.firmware import compile_files, include_flags
from tests.support.sketches import build_library
from tflm_gen.api import load_recordings
from tflm_gen.commands.main import program

LABELS = ["circle", "v", "v", "circle"]
STREAM = wand_stream(LABELS)
SECONDS = len(STREAM) / 200

# The first character that is typed chooses what this sketch does.
SKETCH = r"""
#include <wand_arduino.h>

static int mode;

void setup()
{
    Serial.begin(115200);
    delay(5);
    mode = Serial.read();
    wand_options_t options;
    options.reads_console = mode != 'r';
    options.console = mode == 'q' ? nullptr : &Serial;
    options.self_test = mode != 'q';
    if (mode == 'w') {
        Wire1.begin(7, 8);
        options.wire = &Wire1;
    }
    Serial.printf("sim 0 early %d\n", (int)(bool)wand_poll());
    while (!wand_begin(options)) {
        Serial.printf("sim %lu begin failed\n", millis());
        delay(1000);
    }
    Serial.printf("sim %lu begin done\n", millis());
}

void loop()
{
    static unsigned long last_us = micros(), longest_us;

    while (wand_gesture_t gesture = wand_poll()) {
        Serial.printf("sim %lu polled %s\n", (unsigned long)gesture.time_ms, gesture.name);
    }
    if (mode == 'd') {
        delay(7000);
    } else if (mode == 'D') {
        delay(70000);
    } else if (mode == 'b') {
        delayMicroseconds(7000000);
    } else if (mode == 'r') {
        delay(50);
        for (int byte; (byte = Serial.read()) >= 0;) {
            Serial.printf("sim 0 read %d\n", byte);
        }
    } else if (mode == 'w') {
        Wire1.beginTransmission(60);
        Wire1.write(2);
        Wire1.endTransmission(false);
        Wire1.requestFrom(60, 1);
        delay(25); /* the sensor is read meanwhile */
        Serial.printf("sim 0 other %d\n", Wire1.read());
    } else if (micros() - last_us > longest_us) {
        longest_us = micros() - last_us;
        Serial.printf("sim 0 pause %lu\n", longest_us);
    }
    last_us = micros();
}
"""


@cache
def sketch():
    return library("wand").board(SKETCH)


def run_sketch(mode, seconds, *steps, motion=STREAM):
    return sketch().run(seconds, (0, f"type {mode}"), *steps, motion=motion)


def said(run, subject):
    return [text for _, text in run.notes(subject)]


def test_the_example_tests_itself_and_prints_each_gesture():
    steps = [(0, "needs_pin 9 0"), (SECONDS - 0.1, "type stats")]
    run = example("wand").run(SECONDS, *steps, motion=STREAM)
    assert [line.split(",")[0] for line in run.lines if line.endswith("% sure")] == LABELS
    assert run.gestures == LABELS
    assert said(run, "bus") == ["sda=2 scl=3"]
    assert (run.stats["self_test"], run.stats["gaps"], run.warnings) == ("passed", 0, [])


def test_a_failed_self_test_fails_begin_and_gives_no_gesture():
    run = example("wand").run(6, (0, "faulty_kernel 1"), motion=STREAM)
    assert "self-test failed" in run.warnings[0]
    assert any(line.startswith("Recognition is not running") for line in run.lines)
    assert run.gestures == []


def test_begin_fails_until_the_sensor_is_there_and_a_later_fault_passes():
    steps = [(0, "unplug"), (1.5, "plug"), (5, "unplug"), (5.5, "plug"), (19, "type stats")]
    run = run_sketch("-", 20, *steps)
    assert said(run, "early") == ["0"]
    assert said(run, "begin")[0] == "failed"
    assert said(run, "begin")[-1] == "done"
    assert "was not found" in run.warnings[0]
    assert "did not answer" in run.warnings[1]
    assert (run.stats["sensor_running"], run.stats["gaps"]) == (1, 1)
    assert len([time for time, _ in run.notes("polled") if time > 7000]) >= 3


@pytest.mark.parametrize("mode", ["d", "b"])
def test_a_loop_that_sleeps_or_computes_for_seconds_loses_nothing(mode):
    run = run_sketch(mode, 23, (0, "inference_ms 20"), (22, "type stats"))
    assert run.notes("polled")[:4] == [(e["time_ms"], e["gesture"]) for e in run.events[:4]]
    assert run.gestures[:4] == LABELS
    assert run.stats["lost_samples"] == 0


def test_the_newest_sixteen_gestures_are_kept():
    run = run_sketch("D", 71)
    times = [time for time, _ in run.notes("polled")]
    reported = [event["time_ms"] for event in run.events if event["time_ms"] <= times[-1]]
    assert len(reported) > 16
    assert times == reported[-16:]


def test_a_long_inference_and_a_fast_loop_do_not_hold_each_other_up():
    run = run_sketch("-", SECONDS, (0, "inference_ms 120"), (SECONDS - 0.5, "type stats"))
    assert said(run, "polled") == LABELS
    assert run.stats["longest_inference_us"] < 140_000
    assert run.stats["lost_samples"] == 0
    assert int(said(run, "pause")[-1]) < 5000


def test_a_sketch_can_keep_the_consoles_input():
    run = run_sketch("r", 6, (3, "type stats"))
    assert bytes(map(int, said(run, "read"))) == b"\nstats\n"
    assert not any("self_test" in line for line in run.lines)
    assert run.gestures == ["circle", "v"][: len(run.gestures)] != []


def test_without_a_console_nothing_is_printed():
    run = run_sketch("q", SECONDS, (1, "nack 1"))
    assert said(run, "polled") == LABELS
    assert all(line.startswith("sim ") for line in run.lines)


def test_a_sketch_shares_its_own_bus_and_keeps_its_bytes():
    other = (0, f"stranger 60 {sketch().file(bytes([10, 11, 12, 13]))}")
    run = run_sketch("w", SECONDS, other, (SECONDS - 0.1, "type stats"))
    assert said(run, "bus") == ["sda=7 scl=8"]
    assert set(said(run, "other")) == {"12"}
    assert said(run, "polled") == LABELS
    assert (run.stats["gaps"], run.stats["sensor_faults"]) == (0, 0)


CONTROLLING = r"""
#include <wand_arduino.h>

static wand_options_t options;
static int samples;

void setup()
{
    Serial.begin(115200);
    options.reads_console = false;
    options.context = &samples;
    options.on_sample = [](const wand_sample_t *, uint32_t, void *count) { ++*(int *)count; };
    wand_begin(options);
}

void loop()
{
    const int order = Serial.read();
    wand_thresholds_t thresholds = wand_thresholds();

    thresholds.min_confidence[WAND_LABEL_CIRCLE] = order == 't' ? 1.0f : 2.0f;
    if (order > '\n') {
        const bool done = order == 'b'   ? wand_begin(options)
                          : order == 'e' ? wand_end()
                          : order == 'p' ? wand_pause()
                          : order == 'r' ? wand_resume()
                                         : wand_set_thresholds(thresholds);
        Serial.printf("sim 0 did %c %d %d\n", order, done, wand_stats().state);
        Serial.printf("sim 0 samples %d %d\n", samples, (int)wand_stats().samples);
    }
    while (wand_gesture_t gesture = wand_poll()) {
        Serial.printf("sim %lu polled %s\n", millis(), gesture.name);
    }
    delay(1);
}
"""


def test_a_sketch_pauses_ends_and_begins_again_and_sets_thresholds():
    stream = wand_stream(["v"])
    lap = len(stream) / 200
    typed = zip((1, 2, 3, 3.1, 3.2, 4, 4.9, 4.95), "preepbtx", strict=True)
    steps = [(laps * lap, f"type {order}") for laps, order in typed]
    run = library("wand").board(CONTROLLING).run(5 * lap, *steps, motion=stream)
    assert [time // (1000 * lap) for time, _ in run.notes("polled")] == [0, 2, 4]
    assert said(run, "did") == [
        *("p 1 5", "r 1 9", "e 1 0", "e 0 0", "p 0 0", "b 1 9", "t 1 9", "x 0 9")
    ]
    tapped, counted = map(int, said(run, "samples")[0].split())
    assert tapped == counted > 0


def test_a_build_flag_leaves_the_self_test_out_of_the_link(tmp_path):
    own = library("wand")
    flags = ["-DCONFIG_WAND_SELF_TEST=0", *include_flags(own.folder)]
    changed = compile_files([own.folder / "src/wand_recognition.c"], tmp_path, *flags)
    kept = [path for path in own.objects if not re.search("golden|recognition", path.name)]
    run = replace(own, objects=[*kept, *changed]).board().run(SECONDS, motion=STREAM)
    assert run.gestures == LABELS


def test_collect_records_from_the_example(tmp_path):
    spec, port = arduino_spec("wand"), tmp_path / "port"
    with plugged_in(port, example("wand").live(motion=STREAM)):
        options = ["--port", port, "--label", "v", "--count", 2, "-o", tmp_path / "data"]
        result = CliRunner().invoke(program, ["collect", str(spec), *map(str, options)])
    assert result.exit_code == 0, result.output
    takes = load_recordings(library("wand").spec, tmp_path / "data")
    assert [np.shape(take.values) for take in takes] == [(200, 3)] * 2


RELAY = ("  mqtt: {topic: home/gesture, max_age_ms: 500}\n", ""), ("esp32s3", "esp32c5")


def test_rows_on_serial_drive_pins():
    rows = example("relay", *RELAY).file(b"0,9,0\n" + b"9,0,0\n" * 200 + b"0,0,9\n")
    run = example("relay", *RELAY).run(2, (1, f"send {rows}"))
    assert run.gestures == ['say "%s" é', "off"]
    assert 'say "%s" é, 100% sure' in run.lines
    assert said(run, "pin")[:5] == ["4 0", "5 0", "6 1", "4 1", "4 0"]


def test_the_example_pushes_at_the_specs_rate():
    stats = example("pushed").run(3.1, (3, "type stats")).stats
    assert abs(stats["samples"] - 150) <= 3
    assert stats["gaps"] == 0


def test_two_libraries_serve_one_sketch():
    both = r"""
    #include <wand_arduino.h>
    #include <relay_arduino.h>
    void setup()
    {
        wand_options_t options;
        options.reads_console = false;
        Serial.begin(115200);
        wand_begin(options);
        relay_begin();
    }
    void loop()
    {
        if (wand_gesture_t one = wand_poll()) Serial.printf("sim 0 wand %s\n", one.name);
        if (relay_gesture_t one = relay_poll()) Serial.printf("sim 0 relay %s\n", one.name);
    }
    """
    board = library("wand").board(both, beside=[library("relay", *RELAY)])
    run = board.run(SECONDS, (2, "type 0,0,9"), motion=STREAM)
    assert (said(run, "wand"), said(run, "relay")) == (LABELS, ["off"])


def test_a_model_alone_tests_itself_and_runs(tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        f"name: wire\nmodel: {EXAMPLES}/motion.tflite\ntarget: esp32\nframework: arduino\n"
    )
    board = build_library(spec, tmp_path / "library").board()
    script = board.file(b"1500 end\n")
    lines = subprocess.check_output([board.program, script], text=True).splitlines()
    assert "self-test passed" in lines
    assert sum(line.startswith("first output: ") for line in lines) == 2
