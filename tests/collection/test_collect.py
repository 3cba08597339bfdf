"""`collect` over a pseudo-terminal, against the generated firmware running on this machine."""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import serial
from click.testing import CliRunner

from tests.support.firmware import build_firmware
from tests.support.recordings import (
    LABELS,
    SENSOR,
    make_spec,
    write_largest_channel_model,
    write_spec,
)
from tflm_gen.api import load_recordings
from tflm_gen.commands.collection.recorder import Recorder
from tflm_gen.commands.main import program
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.recordings.expected import expected_by

tty = pytest.importorskip("tty")

SIZE = 50
KEYS = {
    "engine": "compiled",
    "sensor": SENSOR | {"type": "mpu6050", "sda": 21, "scl": 22},
    "window": {"size": SIZE, "hop": 10},
    "collection": {"trigger": 100},
    "button": 0,
}
GESTURE = np.linspace([0.5, -1, 500], [1.5, 1, 1000], SIZE - 10)
MOTION = np.concatenate([np.zeros((30, 3)), GESTURE, np.zeros((30, 3))])


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    write_largest_channel_model(folder / "model.tflite", size=SIZE)
    return build_firmware(write_spec(folder, **KEYS), folder / "project")


@contextmanager
def plugged_in(port, *commands, garble=lambda line: line):
    """Runs each firmware in turn at `port`, until `garble` gives None for a line."""
    done, lines = threading.Event(), []

    def run(command):
        near, far = os.openpty()
        tty.setraw(far)
        port.symlink_to(os.ttyname(far))
        with subprocess.Popen(command, stdin=near, stdout=subprocess.PIPE, bufsize=0) as firmware:
            while not done.is_set():
                if select.select([firmware.stdout], [], [], 0.05)[0]:
                    lines.append(firmware.stdout.readline())
                    if (line := garble(lines[-1])) is None:
                        break
                    if select.select([], [near], [], 0.05)[1]:
                        os.write(near, line)
            firmware.kill()
        port.unlink()
        os.close(near)
        os.close(far)

    thread = threading.Thread(target=lambda: list(map(run, commands)))
    thread.start()
    try:
        wait_for(port.exists)
        yield lines
    finally:
        done.set()
        thread.join()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_recognizing(lines):
    return [line for line in lines if b"@mode" in line][-1] == b"@mode inference\r\n"


def arguments(spec, folder, *more):
    given = ["collect", spec.origin.path, "--port", folder / "port", "-o", folder / "data"]
    return list(map(str, [*given, "--label", "Circle", *more]))


def collect(spec, folder, *more):
    return CliRunner().invoke(program, arguments(spec, folder, *more), catch_exceptions=False)


def saved_gestures(board, folder):
    """How many takes there are. Each must be the motion, from the start of the gesture on."""
    takes = load_recordings(board.spec, folder / "data")
    for take in takes:
        assert take.label == "circle"
        assert (np.abs(MOTION[30:80] - take.values) / [4, 4, 2000] * 32768).max() <= 1
    return len(takes)


def test_two_sessions_make_two_files(board, tmp_path):
    with plugged_in(tmp_path / "port", board.live(motion=MOTION)) as lines:
        first = collect(board.spec, tmp_path, "--count", 3)
        kept = (tmp_path / "data/circle-001.csv").read_bytes()
        second = collect(board.spec, tmp_path, "--count", 2)
        wait_for(lambda: is_recognizing(lines))
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "circle: 2 of 3 saved, 0 dropped" in first.stdout
    assert (tmp_path / "data/circle-001.csv").read_bytes() == kept
    assert saved_gestures(board, tmp_path) == 5


def test_damage_is_dropped_and_unplugging_is_survived(board, tmp_path):
    begun = []

    def garble(line):
        begun.extend([line] if line.startswith(b"@begin") else [])
        if line.startswith(b"@ ") and len(begun) == 2:
            return line.replace(b"0", b"1", 1)
        if line.startswith(b"@ ") and len(begun) == 4:
            # What is still in a pseudo-terminal is lost when it closes.
            wait_for(lambda: any("\n2," in p.read_text() for p in tmp_path.glob("data/*")))
            return None
        return b"I (7) wifi: noise\r\n" + line

    with plugged_in(tmp_path / "port", *[board.live(motion=MOTION)] * 2, garble=garble):
        result = collect(board.spec, tmp_path, "--count", 4)
    assert result.exit_code == 0
    assert "Dropped a window: it was damaged on the way" in result.stdout
    assert "the board is unplugged" in result.stdout
    assert saved_gestures(board, tmp_path) == 4


def test_background_is_one_take_whatever_the_trigger_until_a_window_is_lost(board, tmp_path):
    def garble(line):
        return b"@end 4 00000000\r\n" if line.startswith(b"@end 4 ") else line

    with plugged_in(tmp_path / "port", board.live(motion=MOTION), garble=garble):
        result = collect(board.spec, tmp_path, "--count", 5, "--label", "background")
    takes = load_recordings(board.spec, tmp_path / "data")
    assert result.exit_code == 0
    assert [(take.label, len(take.values)) for take in takes] == [
        ("background", 3 * SIZE),
        ("background", 2 * SIZE),
    ]
    rates = takes[0].values[:, 2]
    assert rates[len(MOTION) :] == pytest.approx(rates[: -len(MOTION)]) and rates.max() > 999


def test_the_button_takes_one_window(board, tmp_path):
    press = [(0, "press 0"), (0.25, "release 0")]
    presses = [(second + delay, step) for second in range(2, 200, 2) for delay, step in press]
    with plugged_in(tmp_path / "port", board.live(*presses, motion=MOTION)) as lines:
        assert collect(board.spec, tmp_path, "--count", 2, "--button").exit_code == 0
    assert b"@mode armed\r\n" in lines
    assert b"@mode streaming\r\n" not in lines
    assert saved_gestures(board, tmp_path) == 2


def test_ctrl_c_keeps_what_was_recorded(board, tmp_path):
    command = [sys.executable, "-m", "tflm_gen", *arguments(board.spec, tmp_path)]
    with (
        plugged_in(tmp_path / "port", board.live(motion=MOTION)),
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
    ):
        next(line for line in process.stdout if "2 saved" in line)
        # It is taken as Ctrl-C is, and a shell cannot have told us to ignore it.
        process.terminate()
        output = process.stdout.read()
    assert process.returncode == 0
    assert f"Saved {saved_gestures(board, tmp_path)} to" in output


def test_the_firmware_of_another_spec(board, tmp_path):
    other = make_spec(tmp_path, **KEYS | {"sensor": KEYS["sensor"] | {"rate_hz": 50}})
    with plugged_in(tmp_path / "port", board.live(motion=MOTION)):
        result = collect(other, tmp_path)
    assert result.exit_code == 2
    assert "rate_hz=100" in result.stderr
    assert not list(tmp_path.glob("data/*"))


def test_a_board_that_is_absent_or_silent(board, tmp_path):
    result = collect(board.spec, tmp_path)
    assert (result.exit_code, "cannot be opened" in result.stderr) == (2, True)
    with plugged_in(tmp_path / "port", board.live(), garble=lambda line: b"hello\n"):
        result = collect(board.spec, tmp_path, "--wait", 0)
    assert (result.exit_code, "does not answer" in result.stderr) == (1, True)


def test_a_full_disk_leaves_whole_takes(board, tmp_path):
    resource = pytest.importorskip("resource")
    recorder = Recorder(expected_by(board.spec), "circle", tmp_path / "data")
    recorder.add(MOTION[30:80])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (recorder.path.stat().st_size + 100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            recorder.add(MOTION[30:80])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved_gestures(board, tmp_path) == recorder.count == 1


@pytest.mark.parametrize("ending", ["SIGHUP", "SIGQUIT", "SIGKILL", "a closed pipe"])
def test_however_it_is_ended_the_board_goes_back_to_recognizing(board, tmp_path, ending):
    command = [sys.executable, "-m", "tflm_gen", *arguments(board.spec, tmp_path)]
    # Signals that a shell left ignored would stay so.
    numbers = (signal.SIGHUP, signal.SIGQUIT)
    with (
        plugged_in(tmp_path / "port", board.live(motion=MOTION)) as lines,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in numbers],
        ) as process,
    ):
        next(line for line in process.stdout if "2 saved" in line)
        if ending == "a closed pipe":
            process.stdout.close()
        else:
            process.send_signal(getattr(signal, ending))
        process.wait()
        # A pseudo-terminal that no one reads would hold the board up.
        with serial.Serial(str(tmp_path / "port"), timeout=0) as port:
            wait_for(lambda: port.reset_input_buffer() or is_recognizing(lines))
    assert process.returncode == {"SIGKILL": -9, "a closed pipe": 1}.get(ending, 0)
    assert saved_gestures(board, tmp_path) >= 2


class Port:
    """Stands in for pyserial's, and notes each change of its lines."""

    in_waiting = out_waiting = 0

    def __init__(self, read, write):
        vars(self).update(read=read, write=write, log=[])

    def __setattr__(self, line, level):
        self.log.append((line, level))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.log.append("close")


def failing(error):
    def fail(*_):
        raise error

    return fail


def collect_from(port, board, folder, monkeypatch):
    opened = []

    def open_port(*_, **options):
        opened.append(options)
        assert len(opened) < 50, "it never gives up"
        return port

    monkeypatch.setattr(serial, "Serial", open_port)
    return collect(board.spec, folder, "--wait", 0.2)


def test_a_board_that_reads_nothing_is_given_up_on_and_not_reset(board, tmp_path, monkeypatch):
    port = Port(lambda size: b"", failing(serial.SerialTimeoutException()))
    result = collect_from(port, board, tmp_path, monkeypatch)
    assert (result.exit_code, "nor read its input" in result.stderr) == (1, True)
    assert "unplugged" not in result.stdout
    assert port.log == [("rts", False), ("dtr", False), "close"]


def test_a_port_that_opens_and_then_fails_is_given_up_on(board, tmp_path, monkeypatch):
    port = Port(failing(serial.SerialException()), len)
    assert collect_from(port, board, tmp_path, monkeypatch).exit_code == 1


def test_the_boards_warnings_are_shown(board, tmp_path):
    steps = [(step, "cut") for step in range(1, 300)]
    with plugged_in(tmp_path / "port", board.live(*steps, motion=MOTION)):
        result = collect(board.spec, tmp_path, "--count", 10)
    assert result.stdout.count("The board warns: the MPU6050 broke off a transfer") == 1


def test_the_button_must_exist(tmp_path):
    result = collect(make_spec(tmp_path), tmp_path, "--button")
    assert (result.exit_code, "the firmware has no button" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("rate_hz", "size", "command", "advice"),
    [
        (333.3333, 200, "stream", None),
        (500, 200, "stream", 230400),
        (1000, 1200, "capture", None),
        (1000, 2400, "capture", 230400),
    ],
)
def test_what_the_console_cannot_carry_is_refused_with_a_rate_that_works(
    tmp_path, rate_hz, size, command, advice
):
    sensor = KEYS["sensor"] | {"rate_hz": rate_hz, "channels": list(AXES)}
    keys = KEYS | {"sensor": sensor, "window": {"size": size}, "collection": None}
    write_largest_channel_model(tmp_path / "model.tflite", size=size, width=6)
    keys["labels"] = [*LABELS, "d", "e", "f"]
    fast = build_firmware(write_spec(tmp_path, **keys), tmp_path / "project")
    button = ["--button"] * (command == "capture")

    def outcome(baud):
        run = fast.run(60, (0, f"baud {baud}"), (0, "clock 1.04"), (1, f"type {command}"))
        refusal = collect(fast.spec, tmp_path, "--baud", baud, *button).stderr
        return any(line.startswith("@lost") for line in run.lines), refusal

    loses, refusal = outcome(115200)
    assert (loses, "the console has" in refusal) == (bool(advice), bool(advice))
    if advice:
        assert f"--baud {advice}" in refusal
        loses, refusal = outcome(advice)
        assert (loses, "the console has" in refusal) == (False, False)
