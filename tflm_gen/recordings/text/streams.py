"""Picks the lines of the spec's sensors out of a file that may hold several."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_gen.errors import InputError
from tflm_gen.recordings.channels import channel_columns
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.sensors import as_source, choose_sensors, several_sensors
from tflm_gen.recordings.spelling import Name, parse_name
from tflm_gen.recordings.text.dialect import count_numbers, is_number, split_line, split_lines
from tflm_gen.recordings.text.lines import COMMENT, LOG_PREFIX, Block
from tflm_gen.recordings.text.printed import Form, take_apart, value_names

_SURVEYED_ROWS = 300
_SURVEYED_NUMBERS = 5000
_STRAY = 0.1
"""A form of line with less than this share of the commonest one's numbers is a remark."""


@dataclass(frozen=True)
class SensorCell:
    """The cell that marks a table's row as one sensor's."""

    delimiter: str
    column: int
    text: str

    def of(self, line: str) -> str:
        return "".join(split_line(line, self.delimiter)[self.column :][:1])


@dataclass(frozen=True)
class Stream:
    """The lines that hold some or all of the spec's channels."""

    form: Form
    source: Name
    expected: Expected
    """With only those channels."""
    cell: SensorCell | None = None
    others: frozenset[Form | str] = frozenset()
    """The forms and cells that mark the lines of other sensors."""

    @property
    def names(self) -> tuple[Name, ...]:
        return _names(self.form, self.expected)

    def rows(self, block: Block) -> tuple[dict[int, str], dict[int, str]]:
        """The lines that may be rows, as a table would hold them, and their times, by index."""
        lines, stamps = enumerate(block.lines), block.stamps
        if self.form == Form():
            rows = {i: x for i, x in lines if x[:1] not in '#" EWIDV' or not _is_remark(x)}
        else:
            parts = {i: one for i, x in lines if (one := take_apart(x)).form == self.form}
            rows = {i: one.row for i, one in parts.items() if not one.is_alert}
            stamps = {i: one.stamp for i, one in parts.items() if one.stamp} or stamps
        if self.cell:
            rows = {i: row for i, row in rows.items() if self.cell.of(row) == self.cell.text}
        return rows, stamps

    def is_others(self, line: str) -> bool:
        """Whether the line says that it is from another sensor."""
        printed = take_apart(line)
        mark: Form | str = printed.form
        sensor = printed.form.source.sensor if printed.form.texts else ""
        if self.cell and printed.form == self.form:
            mark = self.cell.of(printed.row)
            sensor = parse_name(mark).sensor if mark != self.cell.text else ""
        own = {"", self.source.sensor, self.form.source.sensor, *self.expected.kinds}
        return mark in self.others or sensor not in own


def streams_by_form(path: Path, head: Block, source: Name, expected: Expected) -> list[Stream]:
    """By how the lines are printed. `source` is the sensor that the file is named after."""
    lines, numbers = _survey(head.lines, expected)
    streams = {form: _stream(form, source, expected) for form in numbers}
    known = {form: numbers[form] for form, stream in streams.items() if stream}
    # Values with unknown names are left for the header's check to refuse.
    unknown = [form for form, _ in numbers.most_common(1) if not known]
    sizable = [form for form in known if known[form] >= _STRAY * max(known.values())]
    candidates = [streams.get(form) or Stream(form, source, expected) for form in sizable + unknown]
    chosen = _choose(path, candidates or [Stream(Form(), source, expected)], expected)
    # What is printed beside every sample does not end a take.
    often = 0.9 * min(lines[stream.form] for stream in chosen)
    others = {*sizable, *(form for form in lines if form.texts and lines[form] >= max(often, 3))}
    return [replace(one, others=frozenset(others - {one.form, Form()})) for one in chosen]


def streams_by_cell(
    path: Path, whole: Stream, cell: SensorCell, blocks: Iterable[Block]
) -> list[Stream]:
    """By the names in one column of a table."""
    found: dict[str, None] = {}
    for block in blocks:
        for cells in split_lines(list(whole.rows(block)[0].values()), cell.delimiter):
            rest = cells[: cell.column] + cells[cell.column + 1 :]
            if len(rest) < len(cells) and any(is_number(other.strip()) for other in rest):
                found[cells[cell.column].strip()] = None
        if len(found) > 64:
            break
    found.pop("", None)
    candidates = [
        Stream(whole.form, name, _part(name, whole.expected), replace(cell, text=name.text))
        for name in map(parse_name, found)
    ]
    chosen = _choose(path, candidates, whole.expected)
    return [
        replace(one, others=whole.others | (found.keys() - {one.source.text})) for one in chosen
    ]


def _is_remark(line: str) -> bool:
    return bool(COMMENT.match(line) or LOG_PREFIX.match(line))


def _survey(lines: Iterable[str], expected: Expected) -> tuple[Counter[Form], Counter[Form]]:
    """How many of the first lines have each form, and how many numbers those like rows hold."""
    counts: Counter[Form] = Counter()
    numbers: Counter[Form] = Counter()
    rows = 0
    for printed in (take_apart(line) for line in lines if not COMMENT.match(line)):
        found, words = count_numbers(printed.row)
        counts[printed.form] += 1
        least = (
            1
            if printed.form.texts
            else max(min(3, expected.width), words * 2 / 3 * bool(printed.form.tag))
        )
        if found >= least and not printed.is_alert:
            numbers[printed.form] += found
            rows += 1
        if rows >= _SURVEYED_ROWS or (rows > 8 and numbers.total() > _SURVEYED_NUMBERS):
            break
    return counts, numbers


def _names(form: Form, expected: Expected) -> tuple[Name, ...]:
    """Of the values, unless the line only has a word before them all."""
    is_lone = len(form.texts) == 2 and (expected.width > 1 or form.source.axis)
    return value_names(form) if any(form.texts[1:-1]) or is_lone else ()


def _stream(form: Form, file: Name, expected: Expected) -> Stream | None:
    """None if the lines name their values, and none of them as a channel."""
    source = (
        form.source
        if form.source.sensor or not file.sensor
        else replace(file, text=form.source.text or file.text)
    )
    if not (names := _names(form, expected)):
        is_row = not form.texts or len(form.texts) > min(3, expected.width)
        return (
            Stream(form, source, expected if form == Form() else _part(form.source, expected))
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


def _part(source: Name, expected: Expected) -> Expected:
    """With the channels of the sensor that is named, if it is one of the spec's."""
    held = tuple(
        c for c in expected.channels if source.sensor and parse_name(c).sensor == source.sensor
    )
    return replace(expected, channels=held or expected.channels)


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
