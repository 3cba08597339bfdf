"""What the columns beside the channels hold: the label, the time, the take or the sensor."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tflm_gen.recordings.channels import Names, given_names
from tflm_gen.recordings.clock import is_date, time_of_day
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.sensors import is_asked_for
from tflm_gen.recordings.spelling import NO_NAME, Name, parse_name, parse_unit, sensors_in
from tflm_gen.recordings.take_numbers import spare_role
from tflm_gen.recordings.text.dialect import Sample, to_number
from tflm_gen.recordings.text.layout import Columns, TableLayout

_LOOSE_TIME = re.compile(r"time|stamp|epoch|elapsed|clock")
_MOST_SENSORS = 8
_TIME_UNITS = ("s", "ms", "us", "ns")


def sensor_column(sample: Sample, names: Names, expected: Expected) -> int | None:
    """The column that says which of several sensors each row is from."""
    count = max(sample.width, len(names))
    names = given_names(names, count, expected) or names
    for column in range(count):
        cells, name = sample.column(column), names.get(column, NO_NAME)
        role = name.role if name.plain else ""
        is_open = role == "source" or not (role or column in sample.numeric)
        if cells and (role == "sensor" or (is_open and _names_sensors(cells, role, expected))):
            return column
    return None


def _names_sensors(cells: list[str], role: str, expected: Expected) -> bool:
    """Whether a column's cells name sensors, by their spelling or by taking turns."""
    found = set(cells)
    if len(found) > _MOST_SENSORS or role_by_content(cells, expected):
        return False
    if any(is_asked_for(parse_name(cell), expected) for cell in found):
        return True
    changes = sum(before != cell for before, cell in pairwise(cells))
    is_spelt = (any if role else all)(map(sensors_in, found))
    is_likely = role or all(parse_name(cell).sensor for cell in found)
    return is_spelt or changes > max(3, len(cells) * (0.05 if is_likely else 0.9))


def with_roles(layout: TableLayout, columns: Columns, names: Names) -> Columns:
    """Adds the roles of the columns that hold no channel."""
    sample = layout.sample
    # A heading such as `msec` is its own unit.
    names = {column: name.measured_in(parse_unit(name.plain)) for column, name in names.items()}
    roles = columns.roles | {column: _role(layout, column, name) for column, name in names.items()}
    headed = [column for column in names if names[column].role == "label"]
    labels = [column for column in headed if names[column].plain == "label"] or headed
    labels = [column for column in labels if column not in sample.numeric] or labels
    labels = labels or [column for column, role in roles.items() if role == "label"]
    if len(labels) > 1:
        first, second = (
            repr(names[c].text) if c in names else f"column {c + 1}" for c in labels[:2]
        )
        cause = f"both {first} and {second} could hold the label"
        raise layout.refusal(cause, "call the right one `label`")
    # One clock is enough: a time before a counter, and one with a unit before one without.
    clocks = {c: names.get(c, NO_NAME) for c in roles if roles[c] in ("time", "counter")}
    bare = {c for c in clocks if c in sample.numeric and not clocks[c].unit}
    clock = min(clocks, key=lambda c: (roles[c] != "time", c in bare), default=None)
    for column in (c for c in roles if roles[c] == "unreadable time" and clock is None):
        cause = f"{sample.column(column)[0][:40]!r} under {names[column].text!r} is no time"
        raise layout.refusal(cause, "write it as a number or as in ISO 8601")
    spare = {*clocks, *(c for c in roles if roles[c] == "label")} - {clock, *labels}
    roles = {column: role for column, role in roles.items() if column not in spare}
    roles |= {c: _spare_role(layout, c, names[c]) for c in names if not roles.get(c)}
    return replace(
        columns,
        names=names,
        channels=columns.channels[: layout.expected.width],
        roles=roles,
        clock=None if clock is None else clocks[clock],
    )


def _spare_role(layout: TableLayout, column: int, name: Name) -> str:
    cells = layout.sample.column(column)
    if len(cells) < len(layout.sample.rows):
        return ""
    values = [*map(to_number, cells)] if column in layout.sample.numeric else cells
    return spare_role(name, np.array(values), layout.expected)


def _role(layout: TableLayout, column: int, name: Name) -> str:
    """A column's role by its heading, if its cells agree. Empty for a column to ignore."""
    cells = layout.sample.column(column)
    role = name.role if name.plain or column == 0 else ""
    if role in ("label", "split", "take"):
        return role
    if role == "skip" or not cells:
        return ""
    is_numeric = column in layout.sample.numeric
    found = "" if is_numeric else role_by_content(cells, layout.expected)
    if role == "source" and is_numeric and len(set(cells)) > _MOST_SENSORS:
        return ""  # A measurement, such as a position.
    if role in ("group", "sensor", "source"):
        return found if found == "time" or (found and role == "source") else "group"
    if found:
        return found
    if role == "time" and not is_numeric:
        return "unreadable time"
    if role == "counter" and len(cells) > 1:
        is_counting = is_numeric and abs(np.median(np.diff([*map(to_number, cells)]))) == 1
        return "take" if cells[0] == cells[1] else role if is_counting else ""
    if column > 0 and not name.plain:
        raise layout.refusal(f"column {column + 1} has no heading", "give it one")
    is_timed = name.unit in _TIME_UNITS or _LOOSE_TIME.search(name.plain)
    is_time = is_numeric and is_timed and runs_one_way(cells)
    return "time" if role == "time" or is_time else ""


def role_by_content(cells: list[str], expected: Expected) -> str:
    """The role of a column of words, from its cells."""
    if any(expected.label_named(cell) for cell in set(cells)):
        return "label"
    if not np.isnan(time_of_day(cells[0])):
        return "time"
    return "group" if is_date(cells[0]) else ""


def runs_one_way(cells: list[str]) -> bool:
    """Whether the values only rise or only fall, as a clock's do."""
    numbers = np.array([to_number(cell) for cell in cells])
    signs = np.sign(np.diff(numbers))
    moves = np.count_nonzero(signs)
    is_steady = moves >= max(2, len(signs) / 2) and abs(signs.sum()) > 0.8 * moves
    return bool(is_steady and numbers.min() >= 0)
