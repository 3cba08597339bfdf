"""Normalizes each channel by its own mean and standard deviation in the window."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.signal import Column, Signal
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.scaling import ScalingKeys

_FLOAT32_STEP = 2.0**-23


class Standardize(Stage):
    name = "standardize"
    keys: ScalingKeys
    order = 900
    keeps_rows = True
    label = "normalize"

    @property
    def is_used(self) -> bool:
        return self.keys.normalize == "window"

    @cached_property
    def output(self) -> Signal:
        # No value lies further from the mean than sqrt(size) deviations.
        half = math.sqrt(self.spec.window.size) / 2
        return Signal(tuple(Column(name, 1, half) for name in self.source.names), is_bounded=True)

    def apply(self, values: Array) -> Array:
        """A constant channel gives zeros."""
        shifted = np.subtract(values, values[:, :1], dtype=np.float64)
        std = shifted.std(1, keepdims=True)
        return np.asarray((shifted - shifted.mean(1, keepdims=True)) / np.where(std, std, 1))

    def error(self, values: Array, inherited: Array | float) -> Array | float:
        size = self.spec.window.size
        std = values.std(1, keepdims=True, dtype=np.float64)
        own = 0 if self.source.is_counts else 4 * _FLOAT32_STEP * size
        with np.errstate(divide="ignore", invalid="ignore"):
            carried = np.where(inherited, 2 * (1 + math.sqrt(size)) * inherited / std, 0)
        return np.asarray(own + carried)

    def instructions(self) -> float:
        soft = 130 if self.source.is_counts else 450
        each = 20 if self.spec.chip.target.has_fpu else soft
        return self.source.size * (each * self.spec.window.size + 4 * each)

    def problems(self) -> Iterator[Problem]:
        if self.source.kind != "channel":
            cause = f"`window` is for a window of a sensor's channels, not of {self.source.kind}s"
            yield Problem(cause, "give the `mean` and `std` of training", ("normalize",))
        elif self.spec.window.size < 2:
            cause = "a window of one sample has no standard deviation"
            yield Problem(cause, "set `window.size` as in training", ("normalize",))
