"""Finds a table's header among the lines above its first row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from urllib.parse import unquote

from tflm_gen.recordings.channels import given_names
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.spelling import NO_NAME, Name, parse_name, parse_unit
from tflm_gen.recordings.text.dialect import (
    DELIMITERS,
    Sample,
    is_counted,
    is_number,
    split_line,
    trimmed,
)

_TEXT_LINES_ABOVE = 8
"""How many lines of text may stand between the rows and a header that names no channels."""


@dataclass(frozen=True)
class Header:
    names: dict[int, Name] = field(default_factory=dict)
    """By column. Empty if there is no header."""
    line: int = 0
    cells: tuple[str, ...] = ()


def find_header(lines: Sequence[str], sample: Sample, expected: Expected) -> Header:
    """The line above the rows with the most known names, or else a distinct word for each column.

    A line that names channels counts however far above it is, and whatever its delimiter.
    """
    first = sample.rows[sample.first]
    if _counts_columns(first, sample):
        return Header(dict(enumerate(map(parse_name, first))), sample.first + 1, tuple(first))
    above = {
        index: header_cells(lines[index], sample.delimiter, expected)
        for index in reversed(range(sample.first))
    }
    texts = {index: cells for index, cells in above.items() if _is_text(cells)}
    scores = {
        index: _score(cells, sample, expected)
        for distance, (index, cells) in enumerate(texts.items())
        if distance < _TEXT_LINES_ABOVE or _channel_names(cells, expected) >= min(2, sample.width)
    }
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or not scores[best]:
        return Header()
    names = [parse_name(unquote(cell)) for cell in texts[best]]
    for column, cell in enumerate(texts.get(best + 1, [])[: len(names)]):
        names[column] = names[column].measured_in(parse_unit(cell))
    # A merged cell above the header names the sensor of several columns.
    group = ""
    for column, cell in zip(
        range(len(names)), chain(texts.get(best - 1, []), repeat("")), strict=False
    ):
        group = cell or group
        names[column] = names[column].within(parse_name(group))
    return Header(_aligned(names, sample.width, expected), best + 1, tuple(texts[best]))


def header_cells(line: str, delimiter: str, expected: Expected) -> list[str]:
    """The header's cells, split by the rows' delimiter unless only another shows channel names."""
    splits = (trimmed(split_line(line.lstrip("# "), one)) for one in delimiter + DELIMITERS)
    own = next(splits)
    named = (cells for cells in chain([own], splits) if _channel_names(cells, expected) > 1)
    return next(named, own)


def known_names(cells: Sequence[str], expected: Expected) -> int:
    """How many of the cells name a channel, or a column such as the time."""
    names = [(cell, parse_name(unquote(cell))) for cell in cells]
    roles = sum(bool(name.plain and name.role) for _, name in names)
    return roles + _channel_names([cell for cell, name in names if not name.role], expected)


def _channel_names(cells: Sequence[str], expected: Expected) -> int:
    """How many of the cells name one of the spec's channels, or any sensor's axis."""
    channels = {parse_name(channel).plain for channel in expected.channels}
    return sum(
        bool(name.plain in channels or (name.axis and (name.sensor or not name.qualifiers)))
        for name in map(parse_name, map(unquote, cells))
        if name.plain
    )


def _aligned(names: list[Name], width: int, expected: Expected) -> dict[int, Name]:
    """The names by column. If one is missing, as R leaves out the first, the spec may say where."""
    if len(names) == width - 1:
        for padded in ([NO_NAME, *names], [*names, NO_NAME]):
            if given_names(dict(enumerate(padded)), width, expected):
                return dict(enumerate(padded))
    return dict(enumerate(names))


def _counts_columns(cells: list[str], sample: Sample) -> bool:
    """Whether the cells are 0, 1, 2 and so on, as pandas heads unnamed columns."""
    has_fractions = any("." in cell for column in sample.numeric for cell in sample.column(column))
    numbers = [cells[column] for column in sample.numeric]
    return is_counted(numbers) and (len(numbers) > 3 or has_fractions)


def _is_text(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    return bool(cells) and (not numbers or is_counted(numbers))


def _score(cells: list[str], sample: Sample, expected: Expected) -> int:
    """How much a line looks like a header. Zero for a title, a sentence or a marker."""
    known, count = known_names(cells, expected), sample.width
    distinct = {parse_name(cell).plain for cell in cells if cell}
    is_plausible = len(cells) == count and len(distinct) >= max(2, count - 1)
    is_sentence = len(cells) != count and (known < len(distinct) / 2 or known < min(2, count))
    return 0 if is_sentence else 2 * known + is_plausible
