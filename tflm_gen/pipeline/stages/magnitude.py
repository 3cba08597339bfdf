"""Adds channels that are the lengths of vectors of a sensor's channels."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant, CType, Row
from tflm_gen.pipeline.part import listed, repeated, unknown
from tflm_gen.pipeline.signal import FULL_SCALE_COUNTS, Column, Signal
from tflm_gen.pipeline.stage import Stage


class MagnitudeKeys(Section):
    magnitude: dict[str, tuple[str, ...]] = Field(default_factory=dict, max_length=64)
    """More channels, by name, each the length of a vector of two or three of the sensor's."""


class Magnitude(Stage):
    name = "magnitude"
    keys: MagnitudeKeys
    order = 50
    is_stateless = True
    sources = ("tg_roots.h", "tg_magnitude.c")

    def _indices(self) -> dict[str, list[int]]:
        return {name: [*map(self.source.names.index, x)] for name, x in self.keys.magnitude.items()}

    @cached_property
    def output(self) -> Signal:
        lengths = (
            Column(name, self.source.units[axes[0]], FULL_SCALE_COUNTS * math.sqrt(len(axes)))
            for name, axes in self._indices().items()
        )
        return Signal((*self.source.columns, *lengths), "int32")

    def apply(self, values: Array) -> Array:
        squares = (
            np.square(values[..., axes], dtype=np.float64) for axes in self._indices().values()
        )
        lengths = [np.rint(np.sqrt(each.sum(-1, keepdims=True))) for each in squares]
        return np.concatenate([values, *lengths], -1, dtype=np.int32, casting="unsafe")

    def instructions(self) -> float:
        return 90 * len(self.keys.magnitude)

    def constants(self) -> Iterator[Constant]:
        yield Constant("magnitude_input_t", CType(self.source.dtype))
        yield Constant("MAGNITUDE_CHANNELS", self.source.size, "before those that it adds")
        rows = [Row([*axes, -1][:3], name) for name, axes in self._indices().items()]
        yield Constant("MAGNITUDE_AXES", rows, "-1 for none")

    def problems(self) -> Iterator[Problem]:
        yield from self.counts_problems("magnitude")
        channels = self.source.names
        for name, axes in self.keys.magnitude.items() if self.source.kind == "channel" else ():
            key = ("magnitude", name)
            yield from unknown(listed(key, axes), channels, "channel")
            yield from repeated(axes, key, "channel")
            if len(axes) not in (2, 3) or not channels:
                cure = "list two or three of `sensor.channels`"
                yield Problem(f"a magnitude of {len(axes)} channels", cure, key)
            elif len({each.unit for each in self.source.columns if each.name in axes}) > 1:
                cure = "use axes of one sensor, and filter all of them or none"
                yield Problem("these channels differ in range or unit", cure, key)
