"""Keeps a board in collection mode, through restarts and unplugging."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import serial
from serial.tools.list_ports import comports

from tflm_gen.errors import CheckFailed, InputError, Problem
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.console import ConsoleReader, Message, Mode

_POLL_SECONDS = 0.1
_RESEND_SECONDS = 1
_LONGEST_WARNING = 256
_MODES = {"collect": ("idle", "armed"), "stream": ("streaming",), "record": ("recording",)}


@dataclass(frozen=True)
class SerialLink:
    port: str
    baud: int
    patience_seconds: float
    """How long a board may be away, or fail to answer."""
    command: Literal["collect", "stream", "record"]
    """What the board is asked for: a window for each press, one after another, or every sample."""

    @property
    def waits_for_button(self) -> bool:
        return self.command == "collect"


@dataclass(frozen=True)
class BoardWarning:
    text: str


class _Patience:
    """A time-out from the board's last answer, which reopening the port does not reset."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds + _RESEND_SECONDS
        self.renew()

    def renew(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self._deadline


def listen(spec: Spec, connection: SerialLink) -> Generator[Message | BoardWarning, None, None]:
    """What the board sends, until this is closed, which returns the board to inference."""
    reader = ConsoleReader(spec)
    try:
        port = _open(connection)
    except (OSError, ValueError) as error:
        found = ", ".join(port.device for port in comports()) or "none"
        cause = f"the port cannot be opened ({error.args[-1]})"
        cure = f"check the cable, and close any serial monitor (ports found: {found})"
        raise InputError(Problem(cause, cure, file=connection.port)) from None
    patience = _Patience(connection.patience_seconds)
    while True:
        try:
            yield from _converse(port, spec, reader, connection, patience)
        except OSError:
            yield from reader.interrupt("the board was unplugged")
            yield Mode("unplugged")
        finally:
            _close(port)
        port = _reopen(connection, patience)


def _open(connection: SerialLink) -> serial.Serial:
    """Opens the port without resetting the board, which happens while RTS is on and DTR is off.

    So both are on as the port opens, and then go off for good, RTS first, as in ESP-IDF's monitor.
    """
    port = serial.Serial(
        connection.port,
        connection.baud,
        timeout=_POLL_SECONDS,
        write_timeout=2 * _POLL_SECONDS,
        exclusive=True,
    )
    with suppress(OSError):  # A pseudo-terminal has no such lines.
        port.rts = False
        port.dtr = False
    return port


def _reopen(connection: SerialLink, patience: _Patience) -> serial.Serial:
    while not patience.is_over:
        time.sleep(_POLL_SECONDS)
        with suppress(OSError):
            return _open(connection)
    raise CheckFailed(f"{connection.port} did not come back; plug it in, and check its name")


def _close(port: serial.Serial) -> None:
    with port, suppress(OSError):
        _send(port, b"infer\n")
        deadline = time.monotonic() + _RESEND_SECONDS
        while port.out_waiting and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 10)
        # Linux would wait half a minute for a board that takes nothing.
        if port.out_waiting:
            port.reset_output_buffer()


def _send(port: serial.Serial, commands: bytes) -> bool:
    """Writes commands. False if the board did not take them, as when it is still starting."""
    try:
        port.write(commands)
    except serial.SerialTimeoutException:
        return False
    return True


def _converse(
    port: serial.Serial,
    spec: Spec,
    reader: ConsoleReader,
    connection: SerialLink,
    patience: _Patience,
) -> Iterator[Message | BoardWarning]:
    # Repeating the command shows that the board lives, but `collect` would break off a take.
    repeated = b"" if connection.waits_for_button else f"{connection.command}\n".encode()
    repeated += b"lease\n"
    warning = re.compile(rb"W \([^)]*\) %s: ([ -~]*)" % spec.name.encode())
    is_collecting = has_answered = False
    is_heard, next_request, partial_line = True, 0.0, b""
    while True:
        if is_collecting and connection.waits_for_button:
            patience.renew()
        elif patience.is_over:
            raise CheckFailed(_silence(connection, spec, is_heard))
        if time.monotonic() >= next_request:
            # The line end clears whatever the board took for the start of a command, and `collect`
            # ends a window from before we asked, which may be of another gesture.
            is_heard = _send(port, repeated if is_collecting else b"\ncollect\n" + repeated)
            next_request = time.monotonic() + _RESEND_SECONDS
        received = port.read(port.in_waiting or 1)
        for message in reader.feed(received):
            if isinstance(message, Mode):
                is_collecting = message.name in _MODES[connection.command]
                has_answered |= is_collecting
            if is_collecting:
                patience.renew()
            is_on_the_way = message == Mode("idle") and not connection.waits_for_button
            if has_answered and not is_on_the_way:
                yield message
        lines, _, partial_line = (partial_line[-_LONGEST_WARNING:] + received).rpartition(b"\n")
        yield from (BoardWarning(text.decode()) for text in warning.findall(lines))


def _silence(connection: SerialLink, spec: Spec, is_heard: bool) -> str:
    cure = "flash the firmware of this spec, and use the port of its console"
    if is_heard:
        return f"{connection.port} does not answer; {cure}"
    option = spec.platform.input_setting.format(NAME=spec.name.upper())
    return f"{connection.port} does not answer, nor read its input; {cure}, with {option} on"
