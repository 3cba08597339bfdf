"""Reads tables and serial logs: one sample or one flattened window a row."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from tflm_gen.errors import InputError, bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.clock import read_clock
from tflm_gen.recordings.contents import Contents, Declared, Run, spec_key
from tflm_gen.recordings.expected import Expected, sensor_ranges
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.own_format import SIGNATURE, VERSION
from tflm_gen.recordings.spelling import Name, parse_split
from tflm_gen.recordings.take_numbers import changes, stays_in_runs, unclear_change
from tflm_gen.recordings.text.columns import find_columns
from tflm_gen.recordings.text.dialect import Sample, is_number, sample_rows, to_number
from tflm_gen.recordings.text.header import Header, find_header
from tflm_gen.recordings.text.layout import Columns, TableLayout
from tflm_gen.recordings.text.lines import LOG_PREFIX, LineBlock, read_blocks
from tflm_gen.recordings.text.pairing import join_by_time, pair_rows
from tflm_gen.recordings.text.ragged import find_ragged
from tflm_gen.recordings.text.roles import sensor_column
from tflm_gen.recordings.text.rows import RowReader, Rows, Separator
from tflm_gen.recordings.text.streams import SensorCell, Stream, streams_by_cell, streams_by_form

_TABLE_SUFFIXES = (".csv", ".tsv")
_SPARE_CELLS = 20_000


@dataclass(frozen=True)
class Text:
    """A text file that is being read."""

    path: Path
    head: LineBlock
    rest: Iterator[LineBlock]
    source: Name
    """The sensor that it is named after."""


def read_table(text: Text, expected: Expected, notes: Notes) -> Contents | None:
    """Reads a table or a serial log, or gives None if no line is a row of numbers."""
    path = text.path
    _check_text(text, expected)
    ragged = find_ragged(path, text.head, expected)
    ragged = None if ragged and _has_sample_rows(text, expected) else ragged
    if ragged:
        text = replace(
            text, head=ragged.stretched(text.head), rest=map(ragged.stretched, text.rest)
        )
    readers = list(_readers(text, expected))
    if not readers:
        return None
    parts = _read_all(text, readers)
    order = _channel_order(readers, expected)
    rows = parts[0] if len(parts) == 1 else pair_rows(path, parts, order)
    _report_damage(path, rows, notes, "no window spans it")
    if not len(rows.lines):
        return None
    declared = _declared(path, readers, rows, expected)
    table = _Table(path, rows, readers[0].columns, expected, _printed_label(readers[0].stream))
    runs = list(table.runs(notes))
    values = rows.values.reshape(-1, expected.width)
    if ragged:
        is_own = ragged.own_values(rows.lines, table.columns.values)
        values = rows.values[is_own].reshape(-1, expected.width)
        lengths = (is_own.sum(axis=1) // expected.width).tolist()
        takes = zip(runs, accumulate(lengths, initial=0), lengths, strict=False)
        runs = [replace(run, start=start, samples=length) for run, start, length in takes]
    return Contents(values, runs, declared, labels_are_guessed=table.columns.label_is_guessed)


def read_pair(texts: list[Text], expected: Expected, notes: Notes) -> Contents:
    """Reads an accelerometer's table and a gyroscope's as one."""
    readers, parts = [], []
    for text in texts:
        _check_text(text, expected)
        own = list(_readers(text, expected.of_sensor(text.source.sensor)))
        parts += _read_all(text, own)
        if len(own) != 1 or parts[-1].values.shape[1] != own[0].stream.expected.width:
            cure = "write one sample a row, with its time"
            raise bad_file(text.path, "it cannot be joined with the other sensor's file", cure)
        _report_damage(text.path, parts[-1], notes, "the take ends or is interpolated there")
        readers += own
    leading, rows = join_by_time(texts[0].path, parts, _channel_order(readers, expected))
    reader, other = readers[leading], readers[1 - leading]
    if other.columns.having("label") and not reader.columns.having("label"):
        cause = f"its samples are taken at the times in {reader.path.name}, which has no labels"
        raise bad_file(other.path, cause, "put the column of labels in both files")
    declared = _declared(reader.path, readers, rows, expected)
    declared.paths = {text.source.sensor: text.path for text in texts}
    table = _Table(reader.path, rows, reader.columns, expected, _printed_label(reader.stream))
    # Takes are named after the first file, in which the second's line numbers mean nothing.
    runs = [replace(run, place="") if leading else run for run in table.runs(notes)]
    return Contents(rows.values, runs, declared)


def _read_all(text: Text, readers: list[RowReader]) -> list[Rows]:
    blocks = (chain([text.head], text.rest), *(read_blocks(text.path) for _ in readers[1:]))
    return [reader.read(lines) for reader, lines in zip(readers, blocks, strict=False)]


def _channel_order(readers: list[RowReader], expected: Expected) -> list[int]:
    """Where each of the spec's channels is among those of all the readers."""
    held = [channel for reader in readers for channel in reader.stream.expected.channels]
    return [held.index(channel) for channel in expected.channels]


def _check_text(text: Text, expected: Expected) -> None:
    lines = text.head.lines
    start = "".join(lines[:20])
    if start.count("\0") > len(start) / 3:
        raise bad_file(text.path, "it is not UTF-8 text", "save it as CSV in UTF-8")
    if start.startswith("version https://git-lfs"):
        raise bad_file(text.path, "it is a Git LFS pointer", "run `git lfs pull`")
    most = _SPARE_CELLS + 2 * expected.width * expected.size
    longest = max(lines, key=len) if _has_long_line(text.head.text, most) else ""
    if any(longest.count(delimiter) > most for delimiter in ",;\t|"):
        cause = f"a row has more than {most:,} cells"
        cure = "write one sample or one window a line"
        raise bad_file(text.path, cause, cure, lines.index(longest) + 1)


def _has_long_line(text: str, length: int) -> bool:
    """True if a line has more characters than this, and perhaps if one has half as many."""
    step = length // 2
    return any(text.find("\n", at, at + step) < 0 for at in range(0, len(text) - step + 1, step))


def _has_sample_rows(text: Text, expected: Expected) -> bool:
    """Whether a row is one sample, however many other cells it has."""
    with suppress(InputError):
        return any(len(one.columns.values) <= expected.width for one in _readers(text, expected))
    return False


def _readers(text: Text, expected: Expected) -> Iterator[RowReader]:
    """A reader for each sensor whose lines hold some of the channels."""
    for whole in streams_by_form(text.path, text.head, text.source, expected):
        if not (sample := _sample(whole, text.head)):
            return
        header = _header(whole, text.head, sample)
        streams = [whole]
        if (column := sensor_column(sample, header.names, whole.expected)) is not None:
            cell = SensorCell(sample.delimiter, column, "")
            streams = streams_by_cell(text.path, whole, cell, read_blocks(text.path))
        for stream in streams:
            own = _sample(stream, text.head) or sample if stream.cell else sample
            if header.line > own.first and len(own.rows) > 1:
                own = replace(own, rows={i: r for i, r in own.rows.items() if i != own.first})
            layout = TableLayout(text.path, own, header.names, stream.source, stream.expected)
            yield RowReader(text.path, stream, own, header, find_columns(layout))


def _sample(stream: Stream, head: LineBlock) -> Sample | None:
    picked = stream.pick(head)
    rows = zip(map(int, picked.indices), picked.rows, strict=True)
    return sample_rows(rows, min(2, stream.expected.width))


def _header(stream: Stream, head: LineBlock, sample: Sample) -> Header:
    if stream.names:
        return Header(dict(enumerate(stream.names)))

    def without_prefix(line: str) -> str:
        prefix = LOG_PREFIX.match(line)
        if not prefix:
            return line
        return line[prefix.end() :] if prefix["tag"] == stream.form.tag else ""

    above = list(map(without_prefix, head.lines[: sample.first]))
    return find_header(above, sample, stream.expected)


def _printed_label(stream: Stream) -> str:
    """A label that each line starts or ends with, as in `circle: 1, 2, 3`."""
    texts = stream.form.texts or ("",)
    words = (texts[0], texts[-1], texts[-1].partition(" ")[2])
    return next((word for word in words if stream.expected.label_named(word)), "")


def _report_damage(path: Path, rows: Rows, notes: Notes, outcome: str) -> None:
    """Refuses a damaged table, and only notes damage in a serial log, which may lose bytes."""
    count, is_log = len(rows.lines), rows.is_log or path.suffix.lower() not in _TABLE_SUFFIXES
    if len(rows.damaged) > (max(2, count // 10) if is_log and count else 0):
        raise rows.damage(path)
    for line in rows.damaged:
        cause = f"a damaged row is left out, and {outcome}"
        notes.add(f"{path}:{line}", cause, "record again if it matters")


def _declared(path: Path, readers: list[RowReader], rows: Rows, expected: Expected) -> Declared:
    settings = next(reversed(rows.settings.values()))
    if settings.get(SIGNATURE, VERSION) != VERSION:
        cause = f"it is in format {settings[SIGNATURE][:20]}, and this tflm-gen reads {VERSION}"
        raise bad_file(path, cause, "upgrade tflm-gen")
    ranges = {key: _setting(settings, key) for key in sensor_ranges(expected.sensor)}
    names = [name for reader in readers for name in reader.columns.channels]
    return Declared(
        channels=tuple(names[index] for index in _channel_order(readers, expected)),
        sources=(*(reader.stream.source for reader in readers), *rows.titles),
        ranges={key: size for key, size in ranges.items() if size},
        writer="tflm-gen" if SIGNATURE in settings else "",
    )


def _setting(settings: dict[str, str], key: str) -> float | None:
    text = settings.get(key, "").lower().removesuffix("hz").strip()
    return to_number(text) if is_number(text) else None


@dataclass
class _Table:
    """Divides the rows into runs."""

    path: Path
    rows: Rows
    columns: Columns
    expected: Expected
    label: str

    def runs(self, notes: Notes) -> Iterator[Run]:
        rows, size = self.rows, self.expected.size
        steps = rows.values.shape[1] // self.expected.width
        is_labelled = self.columns.having("label") and not self.columns.having("time")
        is_own_format = SIGNATURE in next(reversed(rows.settings.values()))
        is_cut = steps > 1 or (size == 1 and is_labelled and not is_own_format)
        breaks = np.ones(len(rows.lines), bool) if is_cut else self._breaks()
        before_damage, after_damage = self._beside_damage()
        rates: dict[int, float | None] = {}
        is_reversed = False
        if rows.clock and not is_cut:
            if is_reversed := bool(rows.clock.runs_backwards):
                breaks = np.append(True, breaks[:0:-1])
                rows.lines, rows.keys = rows.lines[::-1], rows.keys[::-1]
                rows.values, rows.clock = rows.values[::-1], rows.clock.reversed()
            rates = read_clock(self.path, rows.clock, breaks, self.expected, notes)
            breaks[list(rates)] = True
        is_start = breaks | self._changes("label")
        self._check_unknown(is_start)
        starts = np.flatnonzero(is_start)
        lengths = np.diff(starts, append=len(rows.lines)).tolist()
        in_force = np.searchsorted(list(rows.settings), rows.lines[starts]) - 1
        all_settings = list(rows.settings.values())
        for start, length, index in zip(starts.tolist(), lengths, in_force.tolist(), strict=True):
            settings = all_settings[index]
            label, split = (self._cell(start, key, settings) for key in ("label", "split"))
            yield Run(
                start * steps,
                f":{rows.lines[start]}",
                (unquote(label) if SIGNATURE in settings else label) or self.label,
                parse_split(split),
                continues=not breaks[start],
                rate_hz=rates.get(start) or _setting(settings, "rate_hz"),
                follows_loss=int(rows.lines[start]) in after_damage,
                precedes_loss=int(rows.lines[start + length - 1]) in before_damage,
                is_calibrated=SIGNATURE in settings and settings.get("calibrated") == "true",
                samples=length * steps,
                is_reversed=is_reversed,
                person=self._person(start) or unquote(settings.get("person", "")),
            )

    def _beside_damage(self) -> tuple[set[int], set[int]]:
        """The nearest line before and after each damaged one that is a row, or ends a take."""
        rows = self.rows
        if not rows.damaged:
            return set(), set()
        ends = {*rows.separators.get("blank", ()), *rows.separators.get("text", ())}
        sound = np.sort([0, *rows.lines, *(ends - rows.damaged.keys()), np.iinfo(np.int64).max])
        places = np.searchsorted(sound, list(rows.damaged))
        return set(sound[places - 1].tolist()), set(sound[places].tolist())

    def _changes(self, *roles: str) -> Array:
        """Whether each row differs from the one before it in a column with one of these roles."""
        changed = np.zeros(len(self.rows.lines), bool)
        for column in self.columns.having(*roles):
            changed |= self._column_changes(column)
        return changed

    def _column_changes(self, column: int) -> Array:
        known: dict[str, int] = {}
        numbers = [known.setdefault(cells[column], len(known)) for cells in self.rows.cells]
        return changes(np.array(numbers, np.uint32)[self.rows.keys])

    def _check_unknown(self, is_start: Array) -> None:
        """Refuses a column that may tell apart takes which would be read as one."""
        for column in self.columns.having("unknown"):
            changed, name = self._column_changes(column), self.columns.names[column]
            if stays_in_runs(changed) and (within := changed & ~is_start).any():
                cure = "call it `take` if it does and `skip` if not, in the header"
                # `recordings.columns` cannot overrule a heading that has a meaning.
                cure += "" if name.role else f" or as in {self._with_take(column)}"
                line = int(self.rows.lines[within.argmax()])
                raise bad_file(self.path, unclear_change(name.text), cure, line)

    def _with_take(self, column: int) -> str:
        """The `recordings.columns` that makes this column the take's."""
        names = {c: role for c, role in self.columns.roles.items() if role in ("time", "label")}
        names |= dict.fromkeys((column, *self.columns.having("take", "group")), "take")
        names |= dict(zip(self.columns.values, self.expected.channels, strict=False))
        listed = ", ".join(names.get(c, "skip") for c in range(self.columns.count))
        return spec_key("columns", f"[{listed}]")

    def _person(self, row: int) -> str:
        return next((self.rows.cells[self.rows.keys[row]][c] for c in self._person_columns), "")

    @cached_property
    def _person_columns(self) -> list[int]:
        names = self.columns.names
        return [c for c in self.columns.having("group") if c in names and names[c].is_person]

    def _cell(self, row: int, role: str, settings: dict[str, str]) -> str:
        columns = self.columns.having(role)
        return (
            self.rows.cells[self.rows.keys[row]][columns[0]] if columns else settings.get(role, "")
        )

    def _breaks(self) -> Array:
        """Whether each row starts a take."""
        size = self.expected.size
        blanks, logs = self._lines_between("blank"), self._lines_between("log")
        breaks = self._lines_between("text") > 0
        if not self.columns.having("take"):
            # Double spacing puts a blank line between all rows.
            spacing = blanks.min() if size > 1 and len(blanks) else 0
            breaks |= blanks > spacing
            # Log messages and comments separate takes only in a file where nothing else does.
            breaks = _without_stray(breaks if breaks.any() else logs > 0, size)
        return np.append(True, breaks | self._changes("take", "group", "split")[1:])

    def _lines_between(self, kind: Separator) -> Array:
        """How many lie between each row and the next, up to 255."""
        lines = self.rows.lines
        separators = np.array(self.rows.separators.get(kind, ()), lines.dtype)
        places = np.searchsorted(lines, separators)
        counts = np.searchsorted(places, places, "right") - np.searchsorted(places, places)
        between = np.zeros(len(lines) + 1, np.uint8)
        between[places] = counts.clip(max=255)
        return between[1:-1]


def _without_stray(breaks: Array, size: int) -> Array:
    """Rejoins two takes that a stray line parted, if all the others are one window long."""
    ends = np.append(np.flatnonzero(breaks), len(breaks))
    lengths = np.diff(ends, prepend=-1)
    short = np.flatnonzero(lengths != size).tolist()
    if len(short) == 2 < len(ends) and short[1] == short[0] + 1 and lengths[short].sum() == size:
        breaks[ends[short[0]]] = False
    return breaks
