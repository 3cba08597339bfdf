"""Columns and arrays that number the takes, or that may."""

import re
from typing import Literal

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.labels import named_label
from tflm_gen.recordings.spelling import Name

_USUAL = re.compile(
    r"(?:take|trial|recording|segment|repetition|window|clip|rep|repeat|run|instance|example"
    r"|episode|attempt|capture|series)s?(?:ids?|no|nr|num|number|index|idx)?"
)
_SHORTEST_RUN = 4


def spare_role(name: Name, values: Array, expected: Expected) -> Literal["group", "unknown", ""]:
    """The role of a value for each sample that nothing else explains.

    Where a take is classified as a whole, two must never pass for one. So a change of "group" ends
    a take, and a change of "unknown" within one is refused.
    """
    is_measured = name.sensor or name.axis or name.unit
    if not expected.has_whole_takes or name.role == "skip" or is_measured:
        return ""
    is_whole = values.dtype.kind != "f" or (values == values.round()).all()
    if not is_whole or not stays_in_runs(changes(values)):
        return ""
    is_usual = _USUAL.fullmatch(name.plain) and not named_label(name.text, expected.labels)
    return "group" if is_usual else "unknown"


def changes(values: Array) -> Array:
    """Whether each value differs from the one before it. The first does."""
    return np.append(True, values[1:] != values[:-1])


def stays_in_runs(changed: Array) -> bool:
    return bool(np.count_nonzero(changed) * _SHORTEST_RUN <= len(changed))


def unclear_change(name: str) -> str:
    return f"{name!r} changes within a take, so it may number the takes"
