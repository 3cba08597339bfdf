"""Finds the channels of a table: by its header, by the spec, or else by their position."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tflm_gen.errors import bad_file, suggest
from tflm_gen.recordings.channels import find_channels, given_names, missing_channels
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.labels import class_number, named_label
from tflm_gen.recordings.spelling import parse_name
from tflm_gen.recordings.text.layout import Columns, TableLayout
from tflm_gen.recordings.text.roles import role_by_content, runs_one_way, with_roles

_PLACEHOLDER = re.compile(
    r"|[xfvcdp]|feat(?:ure)?|val(?:ue)?|col(?:umn)?|ch(?:annel)?|in(?:put)?|data|field|unnamed"
)
"""A heading that only counts columns, as x0 ... x599 do."""
_PREFIX = re.compile(r"data|imu|raw|log|csv|sample", re.IGNORECASE)
"""A word before each row, by which a program tells rows from other output."""


def find_columns(layout: TableLayout) -> Columns:
    """What each column holds. `recordings.columns` adds to a header, but cannot overrule it."""
    sample, expected = layout.sample, layout.expected
    count = max(sample.width, len(layout.names))
    _check_header(layout)
    given = given_names(layout.names, count, expected)
    for stated in filter(None, (given, layout.names)):
        names = {column: name.within(layout.source) for column, name in stated.items()}
        if values := find_channels(names, expected):
            rest = {column: names[column] for column in sorted(names.keys() - values)}
            columns = Columns(count, tuple(values), tuple(map(names.__getitem__, values)))
            return with_roles(layout, columns, rest)
    return _by_position(layout, count)


def _check_header(layout: TableLayout) -> None:
    """Refuses a header that is wider or narrower than the rows."""
    names, sample = layout.names, layout.sample
    most = max(map(len, sample.rows.values()))
    beyond = [name for column, name in names.items() if column >= most and name.role != "label"]
    if names and (beyond or sample.width > len(names)):
        cause = f"the header has {len(names)} names, but a row has {sample.width} cells"
        raise layout.refusal(cause, "give each column one name")


def _by_position(layout: TableLayout, count: int) -> Columns:
    """Finds unnamed columns: a row is a sample or a window, perhaps with a time and a label."""
    sample, expected, names = layout.sample, layout.expected, layout.names
    unnamed = _unnamed(layout, count)
    if names and not unnamed:
        named = {column: name.within(layout.source) for column, name in names.items()}
        raise missing_channels(layout.path, named, count, expected, sample.first + 1)
    is_whole_sensor = layout.source.sensor in expected.kinds and count == expected.width
    if expected.given.columns and not names and not is_whole_sensor:
        cause = f"a row has {count} cells, which `recordings.columns` does not describe"
        cure = f"list what each holds, with all of {', '.join(expected.channels[:9])}"
        raise bad_file(layout.path, cause, cure, sample.first + 1)
    if expected.kinds and layout.source.sensor not in ("", *expected.kinds):
        cause = f"{layout.source.text!r} names another sensor than the spec's"
        cure = f"if it is the right one, say so with {spec_key('sensor', layout.source.text)}"
        raise bad_file(layout.path, cause, cure, sample.first + 1)
    numbers = [column for column in unnamed if column in sample.numeric]
    roles = {c: _unheaded_role(layout, c) for c in unnamed if c not in numbers and sample.column(c)}
    rest = {column: names[column] for column in sorted(names.keys() - unnamed)}
    # Beside x0, x1 and so on, y is the class.
    rest |= {column: parse_name("label") for column, name in rest.items() if name.plain == "y"}
    has_label = "label" in (*roles.values(), *(name.role for name in rest.values()))
    roles |= _number_roles(layout, numbers, roles, has_label)
    values = tuple(column for column in numbers if column not in roles)
    channels = (replace(layout.source, text=""),) * expected.width
    is_guessed = any(roles.get(column) == "label" for column in numbers)
    return with_roles(layout, Columns(count, values, channels, roles, None, is_guessed), rest)


def _unnamed(layout: TableLayout, count: int) -> list[int]:
    """The columns whose headings, if they have any, say nothing but their order."""
    names, expected = layout.names, layout.expected
    if not names or expected.is_model_only:
        return [c for c in range(count) if c not in names or not names[c].role]
    stems = Counter(name.unnumbered for name in names.values() if name.number is not None)
    stem = max(stems, key=stems.__getitem__, default="?")
    counted = [c for c, n in names.items() if n.number is not None and n.unnumbered == stem]
    other_axes = {name.plain for name in names.values() if name.axis and name.unnumbered != stem}
    return counted if _PLACEHOLDER.fullmatch(stem) and other_axes <= {"y"} else []


def _unheaded_role(layout: TableLayout, column: int) -> str:
    cells, labels = layout.sample.column(column), layout.expected.labels
    if role := role_by_content(cells, layout.expected):
        return role
    is_source = all(cell == layout.source.text or _PREFIX.fullmatch(cell) for cell in cells)
    if is_source or column in layout.names:
        return "group"
    cause = f"column {column + 1} has no heading, and {cells[0][:40]!r} in it is not a label"
    raise layout.refusal(
        cause, f"if it is meant as one, {suggest(cells[0][:63], labels).rstrip('?')}"
    )


def _number_roles(
    layout: TableLayout, numbers: list[int], roles: dict[int, str], has_label: bool
) -> dict[int, str]:
    """The one way to explain the numbers of a row that are not its channels."""
    sample, expected = layout.sample, layout.expected
    widths = (expected.width, expected.width * expected.size)
    if len(numbers) in widths:
        return {}
    # Whole numbers before a label's name tell takes apart, as a subject's number does.
    label = next((column for column, role in roles.items() if role == "label"), 0)
    before = [column for column in numbers if column < label]
    is_id = all(cell.isdecimal() for column in before for cell in sample.column(column))
    is_id = is_id and len(numbers) - len(before) >= expected.width
    ids = {c: "group" for c in before if is_id and not runs_one_way(sample.column(c))}
    rest = [column for column in numbers if column not in ids]
    outer = [] if has_label else sorted({*rest[:1], *rest[-1:]})
    ends = [column for column in outer if _is_class(layout, column)]
    readings = []
    for class_column in (None, *ends):
        others = [column for column in rest if column != class_column]
        reading = ids | ({} if class_column is None else {class_column: "label"})
        if len(others) in widths:
            readings.append(reading)
        elif len(others) == expected.width + 1 and others[0] not in ends[:1]:
            is_clock = runs_one_way(sample.column(others[0]))
            readings += [reading | {others[0]: "time"}] if is_clock else []
    readings = readings or [ids | one for one in _take_readings(layout, rest, ends)]
    if len(readings) == 1:
        return readings[0]
    if readings:
        raise layout.refusal("either the first or the last column could be no channel")
    cause = f"a row has {len(numbers)} numbers, but the spec's samples have {widths[0]}"
    cause += f" and its windows {widths[1]}"
    if expected.fits_takes and expected.is_flat_take(len(numbers) // expected.width):
        cause = f"a row has {len(numbers)} numbers, and not all of them seem to be a take's"
        cause += f" samples of {expected.width} channels"
    if sample.delimiter == "," and len(numbers) == 2 * expected.width:
        cause += " (decimal commas need semicolons between the cells)"
    raise layout.refusal(cause)


def _take_readings(
    layout: TableLayout, numbers: list[int], ends: list[int]
) -> Iterator[dict[int, str]]:
    """The ways to read a row as a take of any length. A class number may be at one of `ends`."""
    sample, expected = layout.sample, layout.expected
    for class_column in (None, *ends) if expected.fits_takes else ():
        values = [column for column in numbers if column != class_column]
        if not expected.is_flat_take(len(values) / expected.width):
            continue
        # Whole numbers beside fractions are more likely to count something than to be a channel.
        first, later = (sample.column(values[i]) for i in (0, expected.width))
        if not all(map(str.isdecimal, first)) or not any("." in cell for cell in later):
            yield {} if class_column is None else {class_column: "label"}


def _is_class(layout: TableLayout, column: int) -> bool:
    """Whether a column holds class numbers. Counting from 1 passes here, and is refused later."""
    labels = layout.expected.labels
    return all(
        named_label(cell, labels) or class_number(cell) in range(len(labels) + 1)
        for cell in set(layout.sample.column(column))
    )
