"""Stop, pause and resume, and how the tasks share the chip with an application."""

import pytest

from tests.firmware.boards import board
from tests.firmware.guests import INVALID_STATE, guest, orders, said, stats_of, tasks_of
from tests.firmware.test_examples import wand_stream
from tests.firmware.test_serial import OFF, REST, shown
from tests.firmware.test_sinks import gesture, published
from tests.support.firmware import with_source

HELD = {
    "invensense": {"1 console driver", "1 I2C bus", "2 I2C device"},
    "bosch": {"2 console driver", "1 I2C bus", "2 I2C device"},
    "xiao": {"2 console driver", "1 camera"},
    "pushed": {"2 console driver"},
    "relay": {"2 console driver", "1 network interface", "1 Wi-Fi driver", "1 event handler"}
    | {"1 MQTT client"},
}


def surroundings(name):
    if name == "xiao":
        return [(0, f"film 5 {board(name).file(bytes(96 * 96 * 2))}"), (0, "camera_hz 25")]
    return [(0, "network up")]


def held(run, second):
    return {text for time, text in run.notes("holds") if time == 1000 * second}


@pytest.mark.parametrize("name", HELD)
def test_a_thousand_starts_and_stops_leave_nothing_behind(name):
    steps = orders((0.5, "cycle 1000"), (900, "stop"), (902, "start"), (905, "stats"))
    rows = [(904, "type 0,0,1" if name == "relay" else "order push 1 4")]
    audits = [(second, "audit") for second in (901, 906)]
    run = guest(name).run(907, *surroundings(name), *steps, *rows, *audits)
    assert (said(run, "cycled"), said(run, "stop"), run.warnings) == (["0"], ["0"], [])
    assert (held(run, 901), tasks_of(run, 901)) == (set(), {})
    assert held(run, 906) == HELD[name]
    (stats,) = stats_of(run)
    assert (stats["state"], stats["gaps"]) == ("recognizing", 0)
    assert 0 < stats["samples"] <= 3 * board(name).spec.sensor.rate_hz + 1
    assert sum(line.startswith("running the self-test") for line in run.lines) == 1


def test_gestures_are_recognized_before_and_after_a_pause_and_a_stop_but_not_during():
    stream = wand_stream(["circle"])
    lap = len(stream) / 200
    steps = orders((lap, "pause"), (2 * lap, "resume"), (3 * lap, "stop"), (4 * lap, "start"))
    asked = orders(*((lap * (n + 0.95), "stats") for n in range(5)))
    run = guest("wand").run(5 * lap, *steps, *asked, motion=stream)
    assert [time // (1000 * lap) for time, _ in run.notes("callback")] == [0, 2, 4]
    assert [(s["state"], s["events"], s["lost_samples"]) for s in stats_of(run)] == [
        *(("recognizing", 1, 0), ("paused", 1, 0), ("recognizing", 2, 0)),
        *(("stopped", 2, 0), ("recognizing", 1, 0)),
    ]
    assert run.warnings == []


def test_the_sensor_is_left_alone_during_a_pause_and_set_up_afresh_after_it():
    steps = [*orders((2, "pause"), (4, "resume")), (2.2, "reset"), (3, "type stats")]
    run = guest("invensense").run(5, *steps)
    assert {time // 1000 for time, _ in run.notes("sensor")} == {0, 4}
    assert (run.stats["sensor_running"], run.warnings) == (0, [])


def test_a_camera_is_freed_at_a_pause_once_its_frames_are_back():
    steps = [(0, "push_ms 500"), *orders((0.7, "pause"), (4, "resume"))]
    audits = [(second, "audit") for second in (3, 5)]
    run = guest("xiao").run(6, *surroundings("xiao"), *steps, (3, "push_ms 0"), *audits)
    assert ["1 camera" in held(run, second) for second in (3, 5)] == [False, True]
    assert len(run.pieces) == 2


def test_rows_and_pushes_during_a_pause_are_refused_and_no_window_spans_it():
    rows = [*shown(1, 0.1, OFF), *shown(1.2, 0.2, OFF), *shown(1.6, 0.1, OFF), (2, "type stats")]
    run = guest("takes").run(3, *rows, *orders((1.1, "pause"), (1.5, "resume")))
    assert (run.stats["samples"], run.stats["windows"], run.stats["lost_samples"]) == (2, 0, 0)

    steps = ["push 1 4", "pause", "push 1 4", "resume", "push 1 4", "stop", "push 1 4"]
    run = guest("pushed").run(2, *orders(*((1, step) for step in steps)))
    assert said(run, "pushed") == ["1", "0", "1", "0"]


def test_a_pause_counts_toward_the_cooldown_once():
    scene = [*shown(1, 0.2, OFF), *shown(1.2, 0.3, REST), *shown(3.1, 2, "0,1,0")]
    run = guest("rules").run(6, *scene, *orders((1.55, "pause"), (3.05, "resume")))
    assert [event["time_ms"] for event in run.events] == pytest.approx([1000, 4000], abs=120)


def test_an_inference_that_a_pause_overtakes_gives_no_event():
    steps = [(0.5, "inference_ms 500"), *gesture(1, "off"), *orders((1.2, "pause"))]
    run = guest("relay").run(3, *steps)
    assert (run.notes("pause"), run.events) == ([(pytest.approx(1200, abs=5), "0")], [])


def test_a_callback_may_pause_but_not_stop():
    steps = orders((0.5, "in_callback stop"), (1.5, "in_callback pause"), (3, "stats"))
    run = guest("relay").run(4, (0, "network up"), *steps, *gesture(1, "off"), *gesture(2, "off"))
    assert (said(run, "stop"), said(run, "pause")) == ([INVALID_STATE], ["0"])
    assert run.warnings[0].startswith("a callback cannot stop its own task")
    assert stats_of(run)[0]["state"] == "paused"


def test_each_call_out_of_turn_is_an_error():
    steps = ["start", "pause", "pause", "resume", "resume", "stop", "stop", "pause", "resume"]
    run = guest("pushed").run(2, *orders(*((1, step) for step in steps)))
    assert [text for _, text in run.notes("(?:start|stop|pause|resume)")] == [
        *(INVALID_STATE, "0", "0", "0", "0", "0"),
        *[INVALID_STATE] * 3,
    ]


@pytest.mark.parametrize("work", ["inference_ms 8000", "self_test_ms 8000"])
def test_a_stop_waits_for_long_work_with_a_full_queue_and_trips_no_watchdog(work):
    steps = [(1, work), *[(1.6, "type selftest")] * 12, *orders((4, "stop")), (11, "audit")]
    run = guest("invensense").run(12, *steps)
    assert run.notes("stop") == [(pytest.approx(9500, abs=500), "0")]
    assert held(run, 11) == set()


def test_a_stop_sends_the_last_event_ends_a_pulse_and_leaves_the_pins_idle():
    run = guest("relay").run(3, (0, "network up"), *gesture(1, "off"), *orders((1.02, "stop")))
    assert [label for label, _ in published(run)] == ["off"]
    assert said(run, "pin")[3:] == ["5 1", "6 0", "5 0", "6 1"]


def test_a_stop_does_not_wait_long_for_a_dead_network():
    events = [step for index in range(6) for step in gesture(2 + index / 10, "off")]
    steps = [(0, "network up"), (1, "network stalled"), *events, *orders((2.55, "stop"))]
    run = guest("relay").run(6, *steps, (4, "network up"), (5, "audit"))
    assert run.notes("stop")[0][0] < 3600
    assert (published(run), held(run, 5)) == ([], set())


SHARING = """
#include "freertos/task.h"
#include "invensense_user.h"
#include "simulator.h"

static i2c_master_bus_handle_t bus;
static i2c_master_dev_handle_t device;

/* Another device keeps the bus busy at two ticks in three. */
static void use_bus(void *unused)
{
    for (uint8_t bytes[64];; vTaskDelay(2)) {
        i2c_master_transmit_receive(device, (uint8_t[]){0}, 1, bytes, sizeof bytes, 100);
    }
}

void invensense_on_gesture(int label, float confidence) {}
void invensense_user_run(void) {}

void invensense_user_setup(invensense_firmware_options_t *options)
{
    i2c_new_master_bus(&(i2c_master_bus_config_t){0}, &bus);
    i2c_master_bus_add_device(bus, &(i2c_device_config_t){0, 60, 400000}, &device);
    note("start %#x", invensense_firmware_start(options));
    vTaskDelay(1500);
    start_task(use_bus, "other", 12);
    options->i2c_bus = bus;
    for (int i = 0; i < 10; i++) {
        note("start %#x", invensense_firmware_start(options));
        vTaskDelay(200 + i);
        note("stop %#x", invensense_firmware_stop());
    }
    vTaskDelay(portMAX_DELAY);
}
"""


def test_a_failed_start_keeps_nothing_and_a_stop_leaves_a_busy_bus_to_its_owner(tmp_path):
    base, source = board("invensense"), tmp_path / "invensense_user.c"
    source.write_text(SHARING)
    steps = [(0, f"stranger 60 {base.file(bytes(4))}"), (1, "audit"), (8, "audit")]
    run = with_source(base, source, base.folder).run(9, *steps)
    assert (said(run, "start"), said(run, "stop")) == ([INVALID_STATE, *"0" * 10], ["0"] * 10)
    assert held(run, 1) == held(run, 8) == {"1 I2C bus", "1 I2C device"}


def test_a_take_that_a_pause_cuts_is_dropped_and_the_next_is_whole():
    rows = ["", "0,0,0", "0,0,2", "0,0,2", "0,0,2", "0,0,0", "0,0,0", "0,0,2", "0,0,0", "0,0,0"]
    steps = [(1 + index / 10, f"type {row}") for index, row in enumerate([*rows, "stats"])]
    run = guest("sent").run(3, *steps, *orders((1.25, "pause"), (1.35, "resume")))
    assert (run.stats["windows"], run.stats["dropped_takes"]) == (1, 1)


def test_a_callback_is_never_held_up_or_lowered_however_long_inference_takes():
    steps = [(0.5, "inference_ms 1001"), *orders((0.5, "in_callback compute 2500"))]
    run = guest("relay").run(6, *steps, *gesture(1, "off"))
    assert said(run, "computed") == ["2500 1"]


def test_the_watchdog_is_fed_when_nothing_else_wakes_the_sampling_task():
    steps = [(0, "self_test_ms 6000"), (0, "inference_ms 8000")]
    run = guest("pushed", CONSOLE="n").run(20, *steps, *orders((7, "push 1 4"), (19, "stats")))
    assert stats_of(run)[0]["longest_inference_us"] == pytest.approx(8e6, rel=0.01)


def test_work_on_each_sample_that_fills_the_core_trips_no_watchdog():
    run = board("invensense").run(12, (0, "push_ms 10"), (11, "type stats"))
    assert run.stats["samples"] > 900


def test_the_watchdog_is_fed_when_the_application_keeps_the_core_busy_too():
    guest("invensense").run(40, (0, "inference_ms 11000"), *orders((1, "display")))


def test_no_task_wakes_for_nothing():
    audits = [(second, "audit") for second in (2, 60)]
    run = guest("relay").run(61, (0, "network up"), *gesture(1, "off"), *audits)
    for task in ("recognition", "publishing"):
        assert tasks_of(run, 60)[task]["wakes"] == tasks_of(run, 2)[task]["wakes"] < 10

    run = guest("pushed", CONSOLE="n").run(61, *orders((1, "push 5 4")), *audits)
    assert tasks_of(run, 60) == tasks_of(run, 2)


def test_priorities_cores_and_stacks_are_settings():
    settings = {"SAMPLING_PRIORITY": 20, "RECOGNITION_PRIORITY": 3, "PUBLISHING_PRIORITY": 7}
    settings |= {"SAMPLING_STACK": 3000, "RECOGNITION_STACK": 5000, "PUBLISHING_STACK": 3500}
    one = guest("relay", CALLBACK_STACK=100, PUBLISHING_CORE=0, **settings)
    found = [tasks_of(each.run(2, (1, "audit")), 1) for each in (guest("relay"), one)]
    assert [[tuple(task.values())[:3] for _, task in sorted(t.items())] for t in found] == [
        [(6, -1, 4096), (1, 0, 6144), (10, 0, 4096)],
        [(7, 0, 3500), (3, 0, 5100), (20, 0, 3000)],
    ]


GOLDEN = ("golden", "golden_pipeline", "golden_inputs", "golden_expected")


def test_without_console_and_self_test_none_of_their_code_is_linked_or_heard():
    bare = guest("wand", ("console", "collect", *GOLDEN), CONSOLE="n", SELF_TEST="n")
    stream = wand_stream(["v", "circle"])
    run = bare.run(len(stream) / 200, (1, "type stats"), (1, "audit"), motion=stream)
    assert said(run, "callback") == ["v", "circle"]
    assert [line for line in run.lines if not line.startswith("sim ")] == []
    assert "console driver" not in str(held(run, 1))


def test_the_console_stays_without_json_lines_collection_or_the_test_at_boot():
    settings = {"EVENT_LINES": "n", "COLLECTION": "n", "SELF_TEST_AT_BOOT": "n"}
    commands = [(2, "type stats"), (3, "type collect"), (4, "type selftest"), (5, "type stats")]
    one = guest("relay", ("collect",), **settings)
    run = one.run(6, (0, "network up"), *gesture(1, "off"), *commands)
    assert (run.events, [label for label, _ in published(run)]) == ([], ["off"])
    assert [line[14:20] for line in run.lines if "self_test" in line] == ["not ru", "passed"]
    assert run.warnings == ["line skipped: expected 3 numbers, or a command such as help"]
