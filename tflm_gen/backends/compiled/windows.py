"""A sliding window as the kernels take it, and how far its output may overlap its input."""

import numpy as np

from tflm_gen.backends.compiled.program import Fields, ShapeStruct, in_place_lead
from tflm_gen.ir.window import Axis, Window


def axis_fields(axis: Axis, with_pitches: bool = False) -> Fields:
    """A tg_axis_t."""
    values = vars(axis).items()
    return Fields({name: n for name, n in values if n and (with_pitches or "pitch" not in name)})


def window_struct(window: Window) -> ShapeStruct:
    rows, columns = (axis_fields(axis, with_pitches=True) for axis in window)
    return ShapeStruct("tg_window_t", {"rows": rows, "columns": columns}, "window")


def pixelwise_lead(window: Window) -> int:
    """The in-place lead, in elements, of a kernel that reads each window before it writes."""
    rows, columns = (axis.first_read(np.arange(axis.positions)) for axis in window)
    images = np.arange(window.images) * window.pixels * window.channels
    first_read = sum(np.ix_(images, rows, columns), np.zeros((), int))
    return in_place_lead(first_read, np.arange(1, first_read.size + 1) * window.filters)
