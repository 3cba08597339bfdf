"""Finds a spec's channels among the names that a file gives its columns."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tflm_gen.errors import InputError, bad_file
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.sensors import is_asked_for, variant_rank
from tflm_gen.recordings.spelling import VARIANTS, Name, parse_name

Names = Mapping[int, Name]
"""By column."""

_DERIVED = re.compile(
    r"bias|offset|std|var|variance|covariance|mean|avg|min|max|rms|sum|diff|delta|jerk|fft"
    r"|error|accuracy|range|scale"
)
"""Words that make a column something other than a sensor's samples."""


def find_channels(names: Names, expected: Expected) -> list[int] | None:
    """The columns of one sample or one flattened window, in the model's order."""
    if expected.is_landmarks:
        return _interleaved(names, ("x", "y"), expected.width // 2, expected)
    if expected.size > 1 and (
        window := _interleaved(names, expected.channels, expected.size, expected)
    ):
        return window
    found = channel_columns(names, expected)
    columns = [column for candidates in found for column in candidates]
    if not all(found) or len(set(columns)) != len(columns) or len(columns) != expected.width:
        return _flat_take(names, expected)
    # The axes of one sensor must not come from two.
    origins = {
        (parse_name(channel).sensor, names[column].sensor, names[column].qualifiers & VARIANTS)
        for channel, column in zip(expected.channels, columns, strict=True)
        if parse_name(channel).axis and parse_name(channel).plain != names[column].plain
    }
    return columns if len({sensor for sensor, *_ in origins}) == len(origins) else None


def _flat_take(names: Names, expected: Expected) -> list[int] | None:
    """The columns of a flattened take that is not as long as the window."""
    if not expected.fits_takes:
        return None
    stems = Counter(name.unnumbered for name in names.values() if name.number is not None)
    lengths = filter(expected.is_flat_take, sorted(set(stems.values())))
    takes = (_interleaved(names, expected.channels, steps, expected) for steps in lengths)
    return next(filter(None, takes), None)


def channel_columns(names: Names, expected: Expected) -> list[list[int]]:
    """For each channel, the columns that spell it most closely."""
    by_text: dict[str, list[int]] = {}
    by_letters: dict[str, list[int]] = {}
    for column, name in names.items():
        by_text.setdefault(name.text, []).append(column)
        by_letters.setdefault(name.plain, []).append(column)
    on_axes = {column: name for column, name in names.items() if name.axis}
    found = []
    for channel in map(parse_name, expected.channels):
        alike = {c: n for c, n in on_axes.items() if channel.number in (None, n.number)}
        spelt = [c for c in by_letters.get(channel.plain, ()) if _agrees(names[c], channel)]
        found.append(by_text.get(channel.text) or spelt or _on_axis(alike, channel, expected))
    return found


def given_names(names: Names, count: int, expected: Expected) -> Names | None:
    """The columns' names by `recordings.columns`, or None if it does not describe this file.

    It must fit rows of `count` cells, and no heading may contradict it. If the headings settle the
    channels, it must agree with them, and only adds what they leave open.
    """
    given = [parse_name(text) for text in expected.given.columns]
    places = [index for index, name in enumerate(given) if name.text in expected.channels]
    start, end = min(places, default=0), max(places, default=-1) + 1
    length = 1 + (count - len(given)) / (end - start) if places else 1
    if length > 1 and expected.is_flat_take(length):
        steps = range(int(length))
        window = [parse_name(f"{name.text} {step}") for step in steps for name in given[start:end]]
        given[start:end] = window
    if not given or count != len(given):
        return None
    stated = {
        column: name.measured_in(names[column].unit) if column in names else name
        for column, name in enumerate(given)
    }
    if own := find_channels(names, expected):
        known = {c: name for c, name in names.items() if name.plain and name.role}
        known |= {column: names[column] for column in own if names[column].sensor}
        return stated | known if own == find_channels(stated, expected) else None
    for column, name in names.items():
        said = given[column]
        is_axis = name.axis and (name.sensor or name.plain == name.axis)
        is_other = is_axis and (name.axis != said.axis or not _agrees(name, said))
        if said.axis and (is_other or name.role in ("time", "label")):
            return None
    return stated


def channel_order(path: Path, headings: Sequence[Name], expected: Expected) -> dict[int, Name]:
    """The columns of one sample with their names, in a file that holds nothing but channels."""
    own = dict(enumerate(headings))
    if expected.is_model_only and len(own) == expected.width:
        return own
    for names in (own, given_names(own, len(own), expected) or {}):
        if (columns := find_channels(names, expected)) and len(columns) == expected.width:
            return {column: names[column] for column in columns}
    raise missing_channels(path, own, len(own), expected)


def missing_channels(
    path: Path, names: Names, count: int, expected: Expected, line: int = 0
) -> InputError:
    found = channel_columns(names, expected)
    unclear = [c for c, columns in zip(expected.channels, found, strict=True) if len(columns) != 1]
    shown = ", ".join(repr(name.text) for name in list(names.values())[:12])
    shown += ", ..." if len(names) > 12 else ""
    cause = f"no single column holds {', '.join((unclear or expected.channels)[:12])} ({shown})"
    cure = f"name the columns as `sensor.channels` does, or {columns_cure(count, expected)}"
    held = {name.sensor for name in names.values() if name.axis and name.sensor}
    if held and expected.kinds - held:
        cause += f": its axes are of {' and '.join(sorted(held))}"
        cure = "give one table with all the channels, or the folder with both sensors' files"
    return bad_file(path, cause, cure, line)


def columns_cure(count: int, expected: Expected) -> str:
    channels = list(expected.channels) if expected.width <= 9 else [*expected.channels[:3], "..."]
    spare = count - expected.width * (
        expected.size if count >= expected.width * expected.size else 1
    )
    if (
        expected.fits_takes
        and count >= expected.width
        and expected.is_flat_take(count // expected.width)
    ):
        spare = count % expected.width
    example = ["time"][:spare] + channels + ["skip"] * min(spare - 1, 6) if spare > 0 else channels
    return f"say what each holds, as in {spec_key('columns', '[' + ', '.join(example) + ']')}"


def _agrees(name: Name, channel: Name) -> bool:
    return not (name.sensor and channel.sensor) or name.sensor == channel.sensor


def _on_axis(names: Names, channel: Name, expected: Expected) -> list[int]:
    """The columns closest to a channel: `aX`, else `linear_acc_x`, or `x` for a lone sensor."""

    def distance(name: Name) -> tuple[bool, bool, int, bool]:
        is_other, rank = name.sensor != channel.sensor, variant_rank(name, expected)
        is_qualified = name.qualifiers != channel.qualifiers
        return not is_asked_for(name, expected), is_other, rank, is_qualified

    def serves(name: Name) -> bool:
        if name.axis != channel.axis or any(map(_DERIVED.fullmatch, name.qualifiers)):
            return False
        if not name.sensor and not name.qualifiers:
            return len(expected.kinds) < 2
        is_same = not channel.sensor or name.sensor == channel.sensor
        return channel.qualifiers <= name.qualifiers and (is_same or _is_claimed(name, expected))

    distances = {column: distance(name) for column, name in names.items() if serves(name)}
    nearest = min(distances.values(), default=None)
    return [column for column, value in distances.items() if value == nearest]


def _is_claimed(name: Name, expected: Expected) -> bool:
    return not name.sensor and is_asked_for(name, expected)


def _interleaved(
    names: Names, channels: Sequence[str], steps: int, expected: Expected
) -> list[int] | None:
    """Columns such as ax_0 ... ax_199, ay_0 ..., put in order of their numbers."""
    if len(names) < steps * len(channels):
        return None
    series = []
    for channel in map(parse_name, channels):
        spelt = [c for c, name in names.items() if name.unnumbered == channel.plain]
        if expected.is_landmarks and not spelt:
            spelt = [column for column, name in names.items() if name.axis == channel.axis]
        columns = spelt or (_on_axis(names, channel, expected) if channel.axis else [])
        if len(columns) != steps:
            return None
        series.append(sorted(columns, key=lambda column: names[column].number or 0))
    order = [column for step in zip(*series, strict=True) for column in step]
    return order if len(set(order)) == len(order) else None
