"""Picks the lines of the spec's sensors out of a file that may hold several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from tflm_gen.errors import InputError
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.channels import channel_columns
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.sensors import as_source, choose_sensors, several_sensors
from tflm_gen.recordings.spelling import Name, parse_name
from tflm_gen.recordings.text.dialect import count_numbers, split_lines
from tflm_gen.recordings.text.lines import COMMENT, LOG_PREFIX, LineBlock, lines_through
from tflm_gen.recordings.text.printed import MARKS, LineForm, take_apart, value_names

_SURVEYED_ROWS = 100
_SURVEYED_NUMBERS = 5000
_STRAY = 0.1
"""A form of line with less than this share of the commonest one's numbers is a remark."""


@dataclass(frozen=True)
class SensorCell:
    """The cell that marks a table's row as one sensor's."""

    delimiter: str
    column: int
    text: str

    def marks(self, rows: Sequence[str]) -> list[str]:
        column = self.column
        return [
            x[column].strip() if column < len(x) else "" for x in split_lines(rows, self.delimiter)
        ]


@dataclass(frozen=True)
class Picked:
    """The lines of a block that may be a stream's rows."""

    indices: Array
    rows: Sequence[str]
    """As a table would hold them."""
    stamps: dict[int, str]
    """When each was logged, by its index."""
    others: Sequence[int] = ()
    """The indices of the lines of other sensors."""

    def narrowed(self, is_own: Sequence[bool], is_others: Sequence[bool] = ()) -> "Picked":
        """Keeps the rows that are its own, and any that `is_own` is too short for."""
        count = len(is_own)
        indices = np.append(self.indices[:count].compress(is_own), self.indices[count:])
        rows = list(self.rows)
        rows[:count] = compress(self.rows, is_own)
        others = [*self.others, *self.indices[np.flatnonzero(is_others)].tolist()]
        return Picked(indices, rows, self.stamps, others)


@dataclass(frozen=True)
class Stream:
    """The lines that hold some or all of the spec's channels."""

    form: LineForm
    source: Name
    expected: Expected
    """With only those channels."""
    cell: SensorCell | None = None
    others: frozenset[LineForm | str] = frozenset()
    """The forms and cells that mark the lines of other sensors."""

    @property
    def names(self) -> tuple[Name, ...]:
        return _names(self.form, self.expected)

    def pick(self, block: LineBlock) -> Picked:
        picked = Picked(np.arange(len(block.lines), dtype=np.uint32), block.lines, block.stamps)
        if self.form != LineForm():
            parts = list(map(take_apart, block.lines))
            others = set(filter(self.is_others, {part.form for part in parts}))
            stamps = {index: part.stamp for index, part in enumerate(parts) if part.stamp}
            picked = Picked(picked.indices, [part.row for part in parts], stamps or block.stamps)
            picked = picked.narrowed(
                [part.form == self.form for part in parts],
                [part.form in others for part in parts],
            )
        elif top := block.lines[: lines_through(block.text, "#(")]:
            # As a rule, remarks stand only at the top of a file.
            picked = picked.narrowed([not _is_remark(line) for line in top])
        if self.cell:
            marks = self.cell.marks(picked.rows)
            theirs = {mark for mark in set(marks) if self.is_others(mark)}
            is_own = [mark == self.cell.text for mark in marks]
            picked = picked.narrowed(is_own, [mark in theirs for mark in marks])
        return picked

    def is_others(self, mark: LineForm | str) -> bool:
        """Whether lines of this form, or rows with this cell, are from another sensor."""
        if isinstance(mark, str):
            sensor = parse_name(mark).sensor if self.cell and mark != self.cell.text else ""
        else:
            sensor = mark.source.sensor if mark.texts else ""
        own = {"", self.source.sensor, self.form.source.sensor, *self.expected.kinds}
        return mark in self.others or sensor not in own


def streams_by_form(path: Path, head: LineBlock, source: Name, expected: Expected) -> list[Stream]:
    """Finds the streams by how lines are printed. `source` is the sensor in the file's name."""
    lines, numbers = _survey(head, expected)
    streams = {form: _stream(form, source, expected) for form in numbers}
    known = {form: numbers[form] for form, stream in streams.items() if stream}
    # Values with unknown names are left for the header's check to refuse.
    unknown = [form for form, _ in numbers.most_common(1) if not known]
    sizable = [form for form in known if known[form] >= _STRAY * max(known.values())]
    candidates = [streams.get(form) or Stream(form, source, expected) for form in sizable + unknown]
    chosen = _choose(path, candidates or [Stream(LineForm(), source, expected)], expected)
    # What is printed beside every sample does not end a take.
    often = 0.9 * min(lines[stream.form] for stream in chosen)
    others = {*sizable, *(form for form in lines if form.texts and lines[form] >= max(often, 3))}
    return [replace(one, others=frozenset(others - {one.form, LineForm()})) for one in chosen]


def streams_by_cell(
    path: Path, whole: Stream, cell: SensorCell, blocks: Iterable[LineBlock]
) -> list[Stream]:
    """Finds the streams by the sensors' names in one column of a table."""
    found: dict[str, None] = {}
    for block in blocks:
        rows = whole.pick(block).rows
        last_rows = dict(zip(cell.marks(rows), rows, strict=True))
        # The header's cell names no sensor, and has no numbers beside it.
        found |= {
            mark: None
            for mark, row in last_rows.items()
            if count_numbers(row)[0] > mark.isdecimal()
        }
        if len(found) > 64:
            break
    found.pop("", None)
    candidates = [
        Stream(
            whole.form, name, whole.expected.of_sensor(name.sensor), replace(cell, text=name.text)
        )
        for name in map(parse_name, found)
    ]
    chosen = _choose(path, candidates, whole.expected)
    return [
        replace(one, others=whole.others | (found.keys() - {one.source.text})) for one in chosen
    ]


def _is_remark(line: str) -> bool:
    return ("#" in line or "(" in line) and bool(COMMENT.match(line) or LOG_PREFIX.match(line))


def _survey(head: LineBlock, expected: Expected) -> tuple[Counter[LineForm], Counter[LineForm]]:
    """How many of the first lines have each form, and how many numbers those like rows hold."""
    counts: Counter[LineForm] = Counter()
    numbers: Counter[LineForm] = Counter()
    rows, marked = 0, lines_through(head.text, MARKS)
    for index, line in enumerate(head.lines):
        if index >= marked and rows and len(counts) == 1 and LineForm() in counts:
            break  # No other form is to come.
        if COMMENT.match(line):
            continue
        printed = take_apart(line)
        found, words = count_numbers(printed.row)
        counts[printed.form] += 1
        least = (
            1
            if printed.form.texts
            else max(min(3, expected.width), words * 2 / 3 * bool(printed.form.tag))
        )
        if found >= least:
            numbers[printed.form] += found
            rows += 1
        if rows >= _SURVEYED_ROWS or (rows > 8 and numbers.total() > _SURVEYED_NUMBERS):
            break
    calm = Counter({form: count for form, count in numbers.items() if not form.is_alert})
    return counts, calm or numbers


def _names(form: LineForm, expected: Expected) -> tuple[Name, ...]:
    """The names of a line's values, unless it only has one word before them all."""
    is_lone = len(form.texts) == 2 and (expected.width > 1 or form.source.axis)
    return value_names(form) if any(form.texts[1:-1]) or is_lone else ()


def _stream(form: LineForm, file: Name, expected: Expected) -> Stream | None:
    """The stream of one form of line, or None if it names values but none of the channels."""
    source = (
        form.source
        if form.source.sensor or not file.sensor
        else replace(file, text=form.source.text or file.text)
    )
    if not (names := _names(form, expected)):
        is_row = not form.texts or len(form.texts) > min(3, expected.width)
        return (
            Stream(
                form,
                source,
                expected if form == LineForm() else expected.of_sensor(form.source.sensor),
            )
            if is_row
            else None
        )
    found = channel_columns(dict(enumerate(names)), expected)
    held = tuple(c for c, columns in zip(expected.channels, found, strict=True) if columns)
    if not held:
        return None
    first = names[next(filter(None, found))[0]]
    source = replace(first, text=form.source.text, unit="") if first.sensor else source
    return Stream(form, source, replace(expected, channels=held))


def _choose(path: Path, candidates: list[Stream], expected: Expected) -> list[Stream]:
    """Streams that hold each channel once."""
    sources = choose_sensors([stream.source for stream in candidates], expected)
    chosen = [stream for stream in candidates if stream.source in sources]
    if len(chosen) == 1:
        return [replace(chosen[0], source=as_source(chosen[0].source, expected), expected=expected)]
    held = Counter(channel for stream in chosen for channel in stream.expected.channels)
    if held != Counter(expected.channels):
        raise InputError(several_sensors(sources, path))
    return chosen
