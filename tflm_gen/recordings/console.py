"""Reads the firmware's console: its mode, and windows with sequence numbers and checksums.

    @begin <sequence> <format>
    @ <one sample in hexadecimal>
    @end <sequence> <CRC-32 of the lines above>

`@lost <sequence> [<reason>]` breaks a window off. Log lines may come between any two of these.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.contents import Contents, Declared, Run
from tflm_gen.recordings.notes import Notes

_MAX_LINE = 1 << 16
_MAX_ROWS = 1 << 15
_CURE = "record again if it matters"
_REASONS = {
    b"too long": "it outlasts `window.longest`",
    b"too short": "it is shorter than `window.shortest`",
}

# Noise from a reset or a plug may stand before a line, without a line end of its own.
_MARK = re.compile(rb"@(begin|end|lost) (\d{1,10})(?: (.*))?$")
_MODE = re.compile(rb"@mode (idle|armed|streaming|recording|inference)$")
_BOOT = re.compile(rb"rst:0x[0-9a-f]+ \(")


@dataclass(frozen=True)
class Captured:
    values: Array
    """[samples, channels] in the spec's units."""
    follows_on: bool = False
    """Whether it continues the window before, as in the mode `recording` without a loss."""


@dataclass(frozen=True)
class Dropped:
    reason: str


@dataclass(frozen=True)
class Mode:
    name: str
    """As the firmware calls it, or "booting"."""


Message = Captured | Dropped | Mode


class ConsoleReader:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._pipeline = spec, Pipeline(spec)
        self._partial_line = b""
        self._window: list[bytes] = []
        self._next_sequence: int | None = None
        self._is_recording = self._is_unbroken = False

    def feed(self, received: bytes) -> Iterator[Message]:
        *lines, rest = (self._partial_line + received).split(b"\n")
        self._partial_line = rest[-_MAX_LINE:]
        for line in lines:
            for message in self._read(line.rstrip(b"\r")):
                yield self._joined(message)

    def interrupt(self, reason: str) -> Iterator[Message]:
        """Drops the open window and the sequence number, because the board is gone."""
        yield from self._abandon(reason)
        self._next_sequence, self._is_unbroken = None, False

    def _joined(self, message: Message) -> Message:
        if isinstance(message, Captured):
            follows_on, self._is_unbroken = self._is_unbroken, self._is_recording
            return Captured(message.values, follows_on)
        if isinstance(message, Mode):
            self._is_recording = message.name == "recording"
        self._is_unbroken &= message == Mode("recording")
        return message

    def _read(self, line: bytes) -> Iterator[Message]:
        if line.startswith(b"@ "):
            if 0 < len(self._window) < _MAX_ROWS:
                self._window.append(line)
        elif mark := _MARK.search(line):
            if mark[1] == b"begin":
                yield from self._abandon("its end never came")
                self._window = [mark[0]]
            elif mark[1] == b"lost":
                yield self._drop(_REASONS.get(mark[3], "the board lost samples during it"))
            else:
                yield from self._finish(mark[3])
        elif mode := _MODE.search(line):
            yield Mode(mode[1].decode())
        elif _BOOT.search(line):
            yield from self.interrupt("the board restarted")
            yield Mode("booting")

    def _abandon(self, reason: str) -> Iterator[Message]:
        if self._window:
            yield self._drop(reason)

    def _drop(self, reason: str) -> Dropped:
        self._window = []
        if self._next_sequence is not None:
            self._next_sequence += 1
        return Dropped(reason)

    def _finish(self, checksum: bytes | None) -> Iterator[Message]:
        lines = self._window
        if not lines or checksum != b"%08x" % zlib.crc32(b"\n".join([*lines, b""])):
            yield self._drop("it was damaged on the way")
            return
        # Only now can the first line be trusted.
        _, number, *described = lines[0].decode(errors="replace").split(" ")
        self._check_format(" ".join(described))
        sequence = int(number)
        for _ in range(self._next_sequence or sequence, sequence):
            yield Dropped("it never arrived")
        self._window, self._next_sequence = [], sequence + 1
        values = self._decode(b"".join(line[2:] for line in lines[1:]))
        yield Captured(values) if np.isfinite(values).all() else Dropped("it holds no numbers")

    def _check_format(self, found: str) -> None:
        if found != (wanted := self._pipeline.collection.capture_format):
            cause = f"the board records {found!r}, but the spec says {wanted!r}"
            raise InputError(Problem(cause, "record with the firmware of this spec"))

    def _decode(self, digits: bytes) -> Array:
        stored = np.frombuffer(
            bytes.fromhex(digits.decode()), ">i2" if self._pipeline.sample.is_counts else ">f4"
        )
        samples = stored.reshape(-1, self._pipeline.sample.size)
        return np.asarray(samples * self._pipeline.sample.units, np.float32)


def is_console_log(text: str) -> bool:
    return "@" in text and "@begin " in text


def read_console_log(path: Path, lines: Iterable[str], spec: Spec, notes: Notes) -> Contents | None:
    """The sound windows in what a serial monitor saved of our own firmware."""
    reader = ConsoleReader(spec)
    windows: list[Array] = []
    runs, rows = [], 0
    for number, line in enumerate(lines, start=1):
        for message in reader.feed(f"{line}\n".encode()):
            if isinstance(message, Captured):
                if not message.follows_on:
                    runs.append(Run(rows, f":{number}", is_calibrated=bool(spec.calibration)))
                rows += len(message.values)
                windows.append(message.values)
            elif isinstance(message, Dropped):
                notes.add(f"{path}:{number}", f"a window is left out: {message.reason}", _CURE)
    if list(reader.interrupt("")):
        notes.add(path, "a window is left out: the log ends within it", _CURE)
    return Contents(np.concatenate(windows), runs, Declared(writer="tflm-gen")) if windows else None
