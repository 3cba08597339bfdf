"""Reads a text file in blocks of lines, without what a terminal or a spreadsheet adds to them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tflm_gen.errors import bad_file

MAX_LINE = 1 << 20
"""In characters. The file is read in blocks of this size."""

LOG_PREFIX = re.compile(r"(?P<level>[EWIDV]) \((?P<time>[\d:. -]+)\) (?P<tag>[^:]+): ?")
"""What ESP-IDF puts before a log message."""
# A spreadsheet's errors, such as #DIV/0! and #N/A, are damaged numbers.
COMMENT = re.compile(r'\s*"?#(?![A-Z/0]+[!?]|(?:N/?[AVD]|#+)"?[,;\t])')

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The clock of minicom, of the Arduino IDE or PlatformIO, and of idf.py monitor or a script.
_TERMINAL_CLOCK = re.compile(
    r"\[((?=.*?\] *[^ ]|[^]]*:)[\d:. T-]+)\] ?|(\d\d:\d\d:\d\d[.\d]*) -?>(?: |$)"
    r"|((?:[\d-]{10}[ T])?\d\d:\d\d:\d\d[.,\d]*) (?=[A-Za-z][^,;\t]*[:=]|[-+.\d]+, ?[-+.\d])"
)
# Rows that were pasted into a spreadsheet's first column are saved as one quoted cell each.
_ONE_CELL = re.compile(r'^"((?:[^",\n]*+,){2}[^"\n]*+)"$', re.MULTILINE)
# Python's csv module ends its lines with CR CR LF on Windows, and many sketches with LF CR.
_LINE_ENDS = ("\r\r\n", "\r\n", "\n\r", "\r")


@dataclass(frozen=True)
class LineBlock:
    start: int
    """The number of its first line."""
    lines: list[str]
    stamps: dict[int, str]
    """When a terminal received each line, by the line's index."""
    text: str
    """The lines together."""


def read_blocks(path: Path, advance: Callable[[int], None] = lambda _: None) -> Iterator[LineBlock]:
    """Yields blocks of lines. `advance` is told how many more characters are done."""
    start, rest = 1, ""
    # A serial port's noise is not UTF-8, and must not stop the rest from being read.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        while text := rest + file.read(MAX_LINE):
            # A block ends before its last line, so that no line or line end is cut in two.
            body = text.rstrip("\r\n") if len(text) >= MAX_LINE else ""
            end = max(body.rfind("\n"), body.rfind("\r")) + 1 if body else len(text)
            if not end:
                cause = f"a line is longer than {MAX_LINE:,} characters"
                raise bad_file(path, cause, "write one sample or window a line", start)
            block, rest = _block(start, text[:end]), text[end:]
            yield block
            start += len(block.lines)
            advance(end)


def lines_through(text: str, marks: str) -> int:
    """How many lines there are up to the last that has one of these characters."""
    last = max(map(text.rfind, marks))
    return text.count("\n", 0, last) + 1 if last >= 0 else 0


def _block(start: int, text: str) -> LineBlock:
    text = text.replace("\u2212", "-").replace("\xa0", " ").replace("\ufeff", "")
    for ending in _LINE_ENDS if "\r" in text else ():
        text = text.replace(ending, "\n")
    text = _ONE_CELL.sub(r"\1", text) if '"' in text else text
    text = _COLOUR.sub("", text) if "\x1b" in text else text
    text = text.removesuffix("\n")
    lines, stamps = text.split("\n"), {}
    for index, clock in enumerate(map(_TERMINAL_CLOCK.match, lines[: lines_through(text, ":[")])):
        if clock:
            stamps[index] = clock[clock.lastindex or 0]
            lines[index] = lines[index][clock.end() :]
    return LineBlock(start, lines, stamps, "\n".join(lines) if stamps else text)
