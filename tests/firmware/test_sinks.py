"""Where events go. The network is a mock, with no socket."""

import json
import shutil

import pytest

from tests.firmware.boards import board
from tests.support.firmware import with_source, write_sdkconfig

AWKWARD = 'say "%s" é'
ROWS = {AWKWARD: "type 0,1,0", "off": "type 0,0,1"}


def gesture(time, label):
    return [(time - 0.05, "type"), (time, ROWS[label])]


def published(run):
    """Each event that reached the broker, and how many milliseconds late."""
    messages = [(time, json.loads(text)) for time, text in run.notes("broker home/gesture")]
    return [(event["gesture"], time - event["time_ms"]) for time, event in messages]


def test_gestures_drive_pins():
    run = board("relay").run(5, *gesture(1, AWKWARD), *gesture(2, "off"), *gesture(3, "off"))
    assert run.gestures == [AWKWARD, "off", "off"]
    assert [(round(time / 100), text) for time, text in run.notes("pin")] == [
        *((0, "4 0"), (0, "5 0"), (0, "6 1")),
        (10, "4 1"),
        *((20, "4 0"), (20, "5 1"), (20, "6 0"), (23, "6 1")),
        *((30, "5 0"), (30, "6 0"), (33, "6 1")),
    ]


def test_the_broker_gets_what_the_console_does():
    run = board("relay").run(3, (0, "network up"), *gesture(1, AWKWARD), *gesture(2, "off"))
    assert [json.loads(text) for _, text in run.notes("broker home/gesture")] == run.events
    assert (len(run.events), run.warnings) == (2, [])
    assert run.notes("client") == [(0, "mqtt://broker.invalid relay-0abcde")]


@pytest.mark.parametrize("trouble", ["down", "stalled", "clogged"])
def test_a_dead_network_neither_blocks_recognition_nor_delivers_late(trouble):
    during = [step for index in range(20) for step in gesture(2.5 + index / 5, "off")]
    steps = [(0, "network up"), (2, f"network {trouble}"), *during, (8, "network up")]
    run = board("relay").run(16, *steps, *gesture(14, AWKWARD), (15, "type stats"))
    times = [event["time_ms"] for event in run.events]
    assert times == pytest.approx([*range(2500, 6500, 200), 14000], abs=25)
    ((label, delay),) = published(run)
    assert label == AWKWARD and delay < 100
    assert run.stats["unpublished"] == 20


def test_an_event_in_flight_when_the_link_drops_is_not_sent_again_later():
    steps = [(0, "network up"), (1, "network stalled"), (2.2, "network down"), (5, "network up")]
    run = board("relay").run(8, *steps, *gesture(2, "off"), *gesture(7, AWKWARD))
    assert [label for label, _ in published(run)] == [AWKWARD]


def test_a_short_stall_only_delays_an_event():
    steps = [(0, "network up"), (1, "network stalled"), (2.3, "network up")]
    ((label, delay),) = published(board("relay").run(4, *steps, *gesture(2, "off")))
    assert label == "off" and 250 < delay < 500


def test_a_pulse_ends_in_time_however_long_recognition_is_busy():
    busy = [(1.05, "self_test_ms 3000"), (1.1, "type selftest")]
    run = board("relay").run(5, *gesture(1, "off"), *busy)
    start, end = [time for time, _ in run.notes("pin 6")][1:]
    assert end - start == pytest.approx(300, abs=10)


def test_the_time_of_an_event_does_not_wrap():
    later = 60 * 86_400
    run = board("relay").run(
        later + 2, (1, f"stall_ms {1000 * later}"), *gesture(later + 1.5, "off")
    )
    assert run.events[0]["time_ms"] == pytest.approx(1000 * (later + 1.5), abs=20)


def test_a_dozing_radio_drops_no_event_and_dozes_again_afterwards():
    steps = [(0, "network up"), (0, "beacon_ms 1000"), *gesture(1.1, "off"), *gesture(1.3, AWKWARD)]
    run = board("relay").run(3, *steps, (2.9, "type stats"))
    assert (len(published(run)), run.stats["unpublished"], run.warnings) == (2, 0, [])
    assert run.notes("power_saving")[-1][1] == "1"


@pytest.mark.parametrize(
    ("uri", "password", "is_exposed"),
    [
        ("mqtt://broker.invalid", "secret", True),
        ("WS://me:secret@broker.invalid:80/mqtt", "", True),
        ("mqtt://me@broker.invalid:1883", "", False),
        ("MQTTS://me:secret@broker.invalid", "secret", False),
    ],
)
def test_a_password_that_goes_out_unencrypted_is_named_at_boot(tmp_path, uri, password, is_exposed):
    settings = {"RELAY_MQTT_URI": f'"{uri}"', "RELAY_MQTT_PASSWORD": f'"{password}"'}
    write_sdkconfig(shutil.copytree(board("relay").folder, tmp_path / "copy"), **settings)
    source = tmp_path / "copy/components/relay_firmware/idf/relay_mqtt.c"
    run = with_source(board("relay"), source, tmp_path / "copy").run(1)
    assert run.warnings == is_exposed * [
        "the MQTT password is sent unencrypted; use an mqtts:// broker"
    ]
