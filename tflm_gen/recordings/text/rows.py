"""Reads every row of a stream, and accounts for every other line."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from tflm_gen.errors import InputError, bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.clock import Clock, time_of_day
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.labels import named_label
from tflm_gen.recordings.own_format import parse_setting
from tflm_gen.recordings.sensors import is_asked_for
from tflm_gen.recordings.spelling import MOTION, VARIANTS, Name, parse_name, sensors_in
from tflm_gen.recordings.take_numbers import changes
from tflm_gen.recordings.text.cells import CellParser, Cells, floats
from tflm_gen.recordings.text.dialect import (
    Sample,
    count_numbers,
    is_number,
    split_line,
    to_number,
    trimmed,
)
from tflm_gen.recordings.text.header import Header, header_cells, known_names
from tflm_gen.recordings.text.layout import Columns
from tflm_gen.recordings.text.lines import COMMENT, LOG_PREFIX, LineBlock
from tflm_gen.recordings.text.printed import take_apart
from tflm_gen.recordings.text.streams import Picked, Stream

Separator = Literal["blank", "log", "text"]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THREE_DIGITS = re.compile(r"[-+]?\d{3}")
_TITLE_WORDS = VARIANTS | {"data", "values", "readings", "samples", "sensor"}
_STATED_RATE = re.compile(
    r"\W*(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs)(?:\W*hz)?"
    r"\W+(\d+(?:[.,]\d+)?)\s*(?:hz)?\W*",
    re.IGNORECASE,
)


@dataclass
class Rows:
    """The sound rows of a file, and what stands between them."""

    lines: Array
    """The number of each row's line."""
    values: Array
    clock: Clock | None
    keys: Array
    """For each row, an index into `cells`."""
    cells: list[dict[int, str]]
    """What the columns of the label, the split and the takes hold."""
    separators: dict[Separator, Sequence[int]]
    settings: dict[int, dict[str, str]]
    """Those in force from each line on."""
    damaged: dict[int, str]
    """What is wrong with each damaged line."""
    is_log: bool
    titles: list[Name]
    """The sensors that lines of their own name above some of the rows."""

    def damage(self, path: Path) -> InputError:
        return _damage(path, self.damaged)


@dataclass
class RowReader:
    path: Path
    stream: Stream
    sample: Sample
    header: Header
    columns: Columns
    _count: int = 0
    _is_log: bool = False
    _keys: dict[tuple[str, ...], int] = field(default_factory=dict)
    _separators: dict[Separator, "array[int]"] = field(
        default_factory=lambda: defaultdict(lambda: array("q"))
    )
    _settings: dict[int, dict[str, str]] = field(default_factory=lambda: {0: {}})
    _damaged: dict[int, str] = field(default_factory=dict)
    _remarks: set[str] = field(default_factory=set)
    """Lines that are known to be plain text."""
    _titles: dict[int, Name] = field(default_factory=dict)
    """Lines that hold a sensor's name and no more."""

    def read(self, blocks: Iterable[LineBlock]) -> Rows:
        self._check_thousands()
        parts = list(zip(*map(self._read_block, blocks), strict=True))
        keys, times, values, lines = (np.concatenate(parts.pop()) for _ in range(4))
        cells = [dict(zip(self._key_columns, key, strict=True)) for key in self._keys]
        return Rows(
            lines=lines,
            values=values,
            clock=self._clock(times),
            keys=keys,
            cells=cells,
            separators=dict(self._separators),
            settings=self._settings,
            damaged=self._damaged,
            is_log=self._is_log or bool(self.stream.form.tag),
            titles=self._checked_titles(lines),
        )

    def _checked_titles(self, lines: Array) -> list[Name]:
        """The titles that have rows below them. Refuses several sensors', or another sensor's."""
        if not self._titles or self.stream.form.source.sensor or self.stream.cell:
            return []
        places, expected = list(self._titles), self.stream.expected
        used = [places[i - 1] for i in np.unique(np.searchsorted(places, lines)) if i]
        titles = [self._titles[line] for line in used]
        if len({(title.sensor, title.qualifiers & VARIANTS) for title in titles}) > 1:
            shown = ", ".join(dict.fromkeys(title.text for title in titles))
            cause = f"its rows stand under the titles of several sensors ({shown})"
            cure = "give each sensor a file, or start each row with its sensor's name"
            raise bad_file(self.path, cause, cure, used[1])
        is_headed = any(name.axis and name.sensor for name in self.header.names.values())
        for title in titles[:1] if expected.kinds and not is_headed else ():
            if title.sensor not in expected.kinds and not is_asked_for(title, expected):
                cause = f"{title.text!r} names another sensor than the spec's"
                cure = f"if it is the right one, say so with {spec_key('sensor', title.text)}"
                raise bad_file(self.path, cause, cure, used[0])
        return titles

    def _note_title(self, line: int, text: str) -> None:
        """Remembers a line such as `Gyroscope:`, unless that is a label."""
        text, labels = text.strip(' \t,;|"#:=*-'), self.stream.expected.labels
        if len(text) < 60 and sensors_in(text) and not named_label(text, labels):
            name = parse_name(text)
            if name.sensor in MOTION and not name.axis and name.qualifiers <= _TITLE_WORDS:
                self._titles[line] = name

    @property
    def _key_columns(self) -> list[int]:
        return self.columns.having("label", "split", "take", "group", "unknown")

    @property
    def _clock_column(self) -> int | None:
        return next(iter(self.columns.having("time", "counter")), None)

    def _clock(self, times: Array) -> Clock | None:
        column, name = self._clock_column, self.columns.clock
        if column is None or name is None:
            is_stamped = len(times) == self._count and np.isfinite(times).all()
            return Clock(times, "s", "printed") if is_stamped else None
        if self.columns.roles[column] == "counter":
            return Clock(times, kind="counter")
        return Clock(times, name.unit if column in self.sample.numeric else "s")

    def _check_thousands(self) -> None:
        for columns in (self.columns.values, self.columns.having("time")):
            cells = [cell for column in columns for cell in self.sample.column(column)]
            marked = [cell for cell in cells if "." in cell or "," in cell]
            is_grouped = marked and all(map(_GROUPED.fullmatch, marked))
            if is_grouped and len({*filter(_THREE_DIGITS.fullmatch, cells)}) > 1:
                cause = f"{marked[0]!r} could be a fraction or a count of thousands"
                raise bad_file(self.path, cause, "save the numbers without thousands separators")

    @cached_property
    def _parser(self) -> CellParser:
        columns, numeric = self.columns, self.sample.numeric
        last = max(column for column in numeric if columns.roles.get(column) != "label")
        texts = [*self._key_columns, *columns.having("time", "counter")]
        texts += [0] if self._starts_with_spare_number else []
        return CellParser(self.sample.delimiter, columns.count, last + 1, columns.values, texts)

    @property
    def _starts_with_spare_number(self) -> bool:
        is_used = 0 in self.columns.values or self.columns.roles.get(0, "") not in ("", "unknown")
        return self.sample.numeric[0] == 0 and not is_used

    def _read_block(self, block: LineBlock) -> tuple[Array, Array, Array, Array]:
        """The line, values, time and key of each sound row."""
        picked = self.stream.pick(block)
        if block.start <= self.header.line:
            above = np.count_nonzero(picked.indices <= self.header.line - block.start)
            picked = picked.narrowed([False] * int(above))
        if not all(picked.rows):
            picked = picked.narrowed([*map(bool, picked.rows)])
        indices = picked.indices
        cells = self._parser.parse(picked.rows)
        times = self._times(cells, picked)
        is_sound = np.ones(len(indices), bool)
        is_sound[np.flatnonzero(np.isnan(cells.numbers)) // cells.numbers.shape[1]] = False
        if self._clock_column is not None:
            is_sound &= np.isfinite(times)
        if self._starts_with_spare_number:
            # A row of totals has a word there.
            is_sound &= np.array([not cell[:1].isalpha() for cell in cells.texts[0]], bool)
        self._count += int(np.count_nonzero(is_sound))
        is_left = np.ones(len(block.lines), bool)
        is_left[indices[is_sound]] = is_left[list(picked.others)] = False
        for index in np.flatnonzero(is_left).tolist():
            self._account_for(block.start + index, block.lines[index])
        with np.errstate(over="ignore"):
            values = cells.numbers.astype(np.float32, order="C").compress(is_sound, axis=0)
        keys = self._key_numbers(cells)[is_sound]
        return (
            block.start + indices[is_sound],
            values,
            times[is_sound] if times.size else times,
            keys,
        )

    def _times(self, cells: Cells, picked: Picked) -> Array:
        """The rows' times, from the table's column or else the log's stamps. Empty with neither."""
        if (column := self._clock_column) is None:
            indices = picked.indices.tolist() if picked.stamps else ()
            return np.array([_stamp(picked.stamps.get(index, "")) for index in indices])
        if column in self.sample.numeric:
            return floats([text.replace(",", ".") for text in cells.texts[column]])
        return np.array([*map(time_of_day, cells.texts[column])])

    def _key_numbers(self, cells: Cells) -> Array:
        columns, count = [cells.texts[c] for c in self._key_columns], len(cells.numbers)
        if not (columns and count):
            return np.zeros(count, np.uint32)
        starts = np.flatnonzero(np.any([changes(column) for column in columns], axis=0))
        keys = zip(*(map(str.strip, column[starts]) for column in columns), strict=True)
        numbers = [self._keys.setdefault(key, len(self._keys)) for key in keys]
        return np.array(numbers, np.uint32).repeat(np.diff(starts, append=count))

    def _account_for(self, line: int, text: str) -> None:
        """Classifies a line that is no sound row: a separator, another sensor's, or damaged."""
        kind: Separator = "text"
        (form, row, _), own = take_apart(text), self.stream.form
        if not form.texts and form.tag == own.tag:
            self._note_title(line, row)
        self._is_log |= bool(form.tag)
        if not text.strip(' \t,;|"'):
            kind = "blank"
        elif line <= self.sample.first and (rate := _STATED_RATE.fullmatch(text)):
            self._set(line, {"rate_hz": rate[1]})
        elif COMMENT.match(text):
            self._set(line, parse_setting(split_line(text, self.sample.delimiter)[0]))
            kind = "text" if len(self._settings) > 1 else "log"
        elif self.stream.is_others(form):
            return
        elif form.tag and (form.tag, form.is_alert) != (own.tag, own.is_alert):
            kind = "log"
        elif line > self.header.line and text not in self._remarks:
            self._check_text(line, text)
        self._separators[kind].append(line)

    def _check_text(self, line: int, text: str) -> None:
        if not (fault := self._fault(line, text)):
            self._remarks.update([text] if line > self.sample.first else [])
        else:
            self._damaged[line] = fault
            if len(self._damaged) > max(100, self._count):
                raise _damage(self.path, self._damaged)

    def _set(self, line: int, setting: dict[str, str]) -> None:
        if setting:
            self._settings[line] = next(reversed(self._settings.values())) | setting

    def _fault(self, line: int, text: str) -> str:
        """Why a line that looks like a row is none. Empty for a line of text."""
        printed, own = take_apart(text), self.stream.form
        is_among_rows = line > self.sample.first
        headings = header_cells(
            LOG_PREFIX.sub("", text), self.sample.delimiter, self.stream.expected
        )
        if [*map(_spelling, headings)] == [*map(_spelling, self.header.cells)]:
            return ""
        if printed.form.texts and printed.form != own:
            is_part = any(name and name in own.texts for name in printed.form.texts[:-1])
            is_like = is_part or len(printed.form.texts) > max(2, len(self.columns.values))
            return "is not written like the others" if is_like and is_among_rows else ""
        numbers, words = count_numbers(printed.row)
        if not numbers:
            is_header = known_names(headings, self.stream.expected) >= max(2, len(headings) / 2)
            if is_header and is_among_rows:
                cause = "this is a header with other units or the columns in another order"
                raise bad_file(self.path, cause, "start a new file at each such header", line)
        cells = trimmed(split_line(printed.row, self.sample.delimiter))
        values = [cells[column] for column in self.sample.numeric if column < len(cells)]
        has_value = self.sample.delimiter != " " and any(map(is_number, values))
        is_like = numbers > words / 2 and numbers >= min(2, len(self.columns.values))
        is_like |= (
            has_value and len(cells) > 2 and (is_among_rows or len(cells) >= self.sample.width)
        )
        is_like |= bool(cells and is_number(cells[0]) and not cells[0].isdecimal())
        return self._flaw(cells) if is_like else ""

    def _flaw(self, cells: list[str]) -> str:
        columns, decimal = self.columns, self._parser.decimal or "."
        if len(cells) > columns.count or len(cells) <= self.sample.numeric[-1]:
            return f"has {len(cells)} cells where the others have {self.sample.width}"
        cells = cells + [""] * (max(columns.values) + 1 - len(cells))
        for column in columns.values:
            if not is_number(cells[column]) or set(cells[column]) & set(".,") - {decimal}:
                wanted = f"a plain number such as -1234{decimal}5"
                return f"has {cells[column][:20]!r} in column {column + 1}, which needs {wanted}"
        if (clock := self._clock_column) is not None and clock < len(cells):
            return f"has {cells[clock][:40]!r} in column {clock + 1}, which needs a time"
        return "is not written like the others"


def _damage(path: Path, damaged: dict[int, str]) -> InputError:
    line = min(damaged)
    more = f" (and {len(damaged) - 1} more are damaged)" if len(damaged) > 1 else ""
    return bad_file(path, f"this row {damaged[line]}{more}", "correct or remove it", line)


def _spelling(heading: str) -> tuple[str, str]:
    name = parse_name(heading)
    return name.plain, name.unit


def _stamp(text: str) -> float:
    """A log stamp in seconds: ESP-IDF's milliseconds, or a terminal's seconds or time of day."""
    if text.isdecimal():
        return int(text) / 1000
    return to_number(text) if is_number(text.strip()) else time_of_day(text)
