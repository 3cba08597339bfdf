"""What an application sees of the firmware: callbacks, errors, statistics and thresholds."""

import subprocess

import numpy as np
import pytest

from tests.firmware.boards import board, spec_path
from tests.firmware.guests import INVALID_STATE, guest, hosted, orders, said, stats_of
from tests.firmware.test_serial import OFF, REST, shown
from tests.firmware.test_sinks import gesture
from tests.support.firmware import (
    STAND_INS,
    Board,
    build_firmware,
    compile_files,
    compile_project,
    include_flags,
    write_sdkconfig,
)
from tests.support.graphs import Net
from tests.support.host import WARNINGS, write_files
from tflm_gen.frontend.writer import write_model
from tflm_gen.generate import generate

FAIL, NO_MEM, INVALID_ARG = "0xffffffff", "0x101", "0x102"
NOT_FOUND, NOT_FINISHED = "0x105", "0x10c"

WITHOUT_THE_NEW_OPTIONS = """
#include "wand_firmware.h"

static void on_gesture(int label, float confidence) { (void)label, (void)confidence; }

esp_err_t start(i2c_master_bus_handle_t bus)
{
    const wand_firmware_options_t options = {.on_gesture = on_gesture, .i2c_bus = bus};
    return wand_firmware_start(&options);
}
"""


@pytest.mark.parametrize("language", [("c", "-std=gnu17"), ("c++", "-std=gnu++2b")], ids=str)
def test_a_program_need_name_only_the_options_that_it_uses(language):
    flags = ["-x", *language, *WARNINGS, "-Wextra", *include_flags(board("wand").folder)]
    command = ["cc", "-fsyntax-only", *flags, "-"]
    done = subprocess.run(command, input=WITHOUT_THE_NEW_OPTIONS, capture_output=True, text=True)
    assert done.stderr == ""


def test_both_callbacks_get_each_gesture_and_one_its_context():
    run = guest("relay").run(2, *gesture(1, "off"))
    assert (said(run, "callback"), said(run, "event")) == (["off"], ["off context"])


def test_the_tap_sees_each_sample_and_each_gap():
    steps = ["tap", "push 2 4", "push 1 nan", "push 1 -2"]
    paused = orders((1.5, "pause"), (1.9, "resume"), (1.91, "push 2 1"))
    run = guest("pushed").run(3, *orders(*((1, step) for step in steps)), *paused)
    assert said(run, "tap context") == ["0 16384", "0 16384", "1 -8192", "21 4096", "0 4096"]


def test_the_tap_sees_what_the_pipeline_is_fed_and_goes_on_while_collecting():
    one = guest("invensense")
    motion = one.motion_step(np.random.default_rng(0).uniform(-4, 4, (500, 6)), 100)
    run = one.run(3, motion, *orders((0, "tap")), (2, "type collect"))
    tapped = [int(text.split()[1]) for text in said(run, "tap context")]
    (fed,) = run.pieces
    assert tapped[: len(fed)] == fed[:, -1].tolist()
    assert len(tapped) == pytest.approx(len(fed) + 100, abs=3)


def test_the_statistics_are_those_that_the_console_prints():
    steps = [(0.5, "inference_ms 30"), *gesture(1, "off"), (1.5, "type 1,2"), (2, "type stats")]
    run = guest("relay").run(3, *steps, *orders((2.5, "stats")))
    (stats,) = stats_of(run)
    assert (stats.pop("state"), stats.pop("self_test")) == ("recognizing", 1)
    assert stats == {name: run.stats[name] for name in stats}
    assert stats == dict.fromkeys(stats, 1) | {"longest_inference_us": 30_000}


def test_the_status_says_why_nothing_is_recognized():
    board_steps = [(0, "self_test_ms 500"), (0, "unplug"), (1.5, "plug"), (3.5, "type collect")]
    board_steps += [(4.5, "type infer"), (6.5, "faulty_kernel 1"), (6.8, "type selftest")]
    asked = orders(*((time, "status") for time in (0.1, 1, 3, 4, 5.5, 7, 8, 9.5, 11)))
    calls = orders((5, "pause"), (6, "resume"), (9, "stop"), (10, "start"))
    run = guest("invensense").run(12, *board_steps, *asked, *calls)
    assert said(run, "status") == [
        *(NOT_FINISHED, NOT_FOUND, "0", INVALID_STATE, INVALID_STATE),
        *(NOT_FINISHED, FAIL, INVALID_STATE, FAIL),
    ]


def test_a_submitted_sample_is_refused_with_the_reason():
    steps = ["submit 1 4", "submit 1 inf", "pause", "submit 1 4", "resume"]
    flood = [(2, "inference_ms 1000"), *orders((2, "submit 60 4"))]
    run = guest("pushed").run(2.5, *orders(*((1, step) for step in steps)), *flood)
    assert said(run, "submit")[:3] == ["0", INVALID_ARG, INVALID_STATE]
    assert said(run, "submit")[3:] == ["0"] * 50 + [NO_MEM] * 10


def test_a_labels_confidence_holds_through_a_self_test_and_a_restart():
    unsure = "0,0,0.15"  # The model gives it 0.69.
    scene = [step for second in range(1, 9, 2) for step in shown(second, 0.1, unsure)]
    scene += [(second - 0.2, "type") for second in range(1, 9, 2)]
    calls = orders((2, "set 2 0.6"), (6, "stop"), (6.1, "start"))
    run = guest("relay").run(9, *scene, *calls, (4, "type selftest"), (8, "type stats"))
    assert said(run, "set") == ["0 from 0.8"]
    assert [event["time_ms"] // 1000 for event in run.events] == [3, 5, 7]
    assert run.stats["self_test"] == "passed"


@pytest.mark.parametrize(
    "change", ["2 1.01", "2 -0.1", "2 nan", "trigger 1", "quiet 1", "entropy 0.5"]
)
def test_a_threshold_that_is_out_of_range_or_not_in_the_spec_is_refused(change):
    calls = orders((0.5, f"set {change}"), (0.6, "set 2 0.8"))
    run = guest("rules").run(2, *calls, *shown(1, 0.1, REST), *shown(1.1, 0.1, OFF))
    assert [text.split()[0] for text in said(run, "set")] == [INVALID_ARG, "0"]
    assert (said(run, "set")[1], run.gestures) == ("0 from 0.8", ["off"])


TAKES = """
target: esp32c3
sensor: {type: serial, rate_hz: 10, channels: [a, b, c]%s}
window: {size: 3, fit: pad_zero, longest: 6, trigger: {threshold: 1}, quiet: {ms: 200}}
decision: {min_confidence: 0, max_entropy: 0.5}
"""


@pytest.mark.parametrize("range_", ["", ", range: 8"], ids=["floats", "counts"])
def test_the_trigger_the_quiet_and_the_entropy_can_be_set(tmp_path, range_):
    spec = spec_path("adjusted", (TAKES % range_, 9))
    one = hosted(build_firmware(spec, tmp_path), tmp_path)

    def outcome(change, *rows):
        lines = ["", "0,0,0", *rows, *["0,0,0"] * 3]
        steps = [(1 + index / 10, f"type {line}") for index, line in enumerate(lines)]
        run = one.run(4, *orders((0.5, f"set {change}")), *steps, (3.5, "type stats"))
        return run.stats["windows"], run.stats["dropped_takes"], run.stats["events"]

    assert outcome("trigger 2", "0,0,2") == (0, 0, 0)
    assert outcome("trigger 1.99", "0,0,2") == (1, 0, 1)
    assert outcome("trigger 0.5", "0,0,0.75") == (1, 0, 1)
    assert outcome("quiet 1", "0,0,2", *["0,0,0.75"] * 7) == (1, 0, 1)
    assert outcome("quiet 0.5", "0,0,2", *["0,0,0.75"] * 7) == (0, 1, 0)
    assert outcome("entropy 0.5", "0,1,1") == (1, 0, 0)
    assert outcome("entropy 0.8", "0,1,1") == (1, 0, 1)


def board_with_a_large_arena(folder, engine):
    """Under `tflm` the interpreter is a stand-in that computes nothing, so it is not tested."""
    net = Net((1, 3), "float32")
    wide = net.dense(net.dense(net.input, 28_000), 3)
    (folder / "large.tflite").write_bytes(write_model(net.finish(net.softmax(wide))))
    (folder / "large.yaml").write_text(
        f"name: large\nmodel: large.tflite\nengine: {engine}\ntarget: esp32c6\nlabels: [a, b, c]\n"
        "sensor: {type: custom, rate_hz: 50, channels: [a, b, c]}\n"
    )
    project = generate(folder / "large.yaml", folder)
    assert project.plan.budget.placements == ("heap",)
    write_sdkconfig(write_files(project.files, folder), LARGE_SELF_TEST="n")
    compile_project(folder)
    own = "large_model_layers.c" if engine == "compiled" else "model.cc"
    flags = ["-DESP_PLATFORM", f"-I{STAND_INS.with_name('tflm')}", *include_flags(folder)]
    compile_files([folder / "components/large_model" / own], folder / "others", *flags)
    return hosted(Board(project.plan.spec, folder, folder / "board"), folder)


@pytest.mark.parametrize("engine", ["compiled", "tflm"])
def test_an_arena_on_the_heap_is_freed_at_a_stop_and_tried_again_at_a_start(tmp_path, engine):
    steps = [(1, "stop"), (1, "heap_is_full 1"), (1, "start"), (2, "status"), (2, "push 1 4")]
    steps += [(3, "heap_is_full 0"), (3, "cycle 20"), (20, "status"), (22, "stop")]
    audits = [(second, "audit") for second in (21, 23)]
    run = board_with_a_large_arena(tmp_path, engine).run(24, *orders(*steps), *audits)
    assert said(run, "status") == [NO_MEM, "0"]
    assert [time for time, text in run.notes("holds") if text == "1 arena"] == [21_000]
    assert [time for time, _ in run.notes("holds")][-1] == 21_000
