"""Fits a take of any length to the window, by resampling or padding."""

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec

_FLOAT_ERROR = 1e-6


class Fitting(Part):
    """Its C makes the window's rows from those of the take."""

    name = "fit"

    def __init__(self, spec: Spec, row: Signal) -> None:
        super().__init__(spec, spec)
        self.row = row

    @property
    def function(self) -> str:
        return f"fit_{self.spec.window.fit}"

    def apply(self, rows: Array, spans: Array) -> Array:
        """[takes, size, values], for takes that start and end at `spans`."""
        window, (starts, ends) = self.spec.window, spans.T[:, :, None]
        steps = np.arange(window.size)
        if window.fit != "resample":
            padded = rows[np.minimum(starts + steps, ends - 1)]
            padded[(starts + steps >= ends) & (window.fit == "pad_zero")] = 0
            return np.asarray(padded)
        last = window.size - 1
        whole, rest = np.divmod(steps * (ends - starts - 1), last)
        before, after = rows[starts + whole], rows[starts + whole + (rest > 0)]
        total = before * (last - rest[..., None]) + after * rest[..., None]
        is_whole = rows.dtype.kind == "i"
        return np.asarray((total + last // 2) // last if is_whole else total / last, rows.dtype)

    def error(self, rows: Array) -> float:
        """A bound on what the chip's rounding adds."""
        return _FLOAT_ERROR * float(np.abs(rows).max(initial=0)) * (rows.dtype.kind == "f")

    def instructions(self) -> float:
        is_soft = self.row.dtype == "float32" and not self.spec.chip.target.has_fpu
        each = (200 if is_soft else 10) if self.spec.window.fit == "resample" else 2
        return self.spec.window.size * (10 + each * self.row.size)
