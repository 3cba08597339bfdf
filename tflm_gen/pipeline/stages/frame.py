"""Turns a camera's frame into a model's input, through a table for each colour."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from tflm_gen.backends.input_range import InputRange
from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.constants import Constant, CType
from tflm_gen.pipeline.sensors.camera import CameraKeys
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.stage import Stage, shown, sides
from tflm_gen.pipeline.stages.scaling import normalization
from tflm_gen.reference.tensors import quantize

_BITS = np.array([5, 6, 5])


class Frame(Stage):
    name = "frame"
    order = 10
    is_stateless = True

    @property
    def is_used(self) -> bool:
        return bool(self.source.pixels)

    @property
    def reader(self) -> Graph | None:
        """The model that takes the pixels."""
        return self.models.encoder or self.models.model

    @property
    def pixel_range(self) -> tuple[float, float]:
        camera = cast(CameraKeys, self.spec.sensor).camera
        assert camera
        return camera.pixel_range

    @cached_property
    def output(self) -> Signal:
        dtype = self.reader.input.dtype if self.reader else "float32"
        return replace(self.source, dtype=dtype, is_normalized=True)

    def apply(self, values: Array) -> Array:
        """8-bit RGB, cut down to RGB565, in the model's range and normalized."""
        (black, white), (mean, std) = self.pixel_range, normalization(self.spec, self.source)
        brightness = (np.arange(256)[:, None] >> (8 - _BITS)) / (2**_BITS - 1)
        levels = ((black + (white - black) * brightness - mean) / std).astype(np.float32)
        return np.asarray(levels[np.asarray(values, np.uint8), np.arange(3)])

    def input_range(self) -> InputRange:
        """That of one frame, as the model that reads the pixels takes it."""
        levels = self.apply(np.arange(256)[:, None].repeat(3, 1)).astype(np.float64)
        ends = levels.min(axis=0), levels.max(axis=0), np.abs(np.diff(levels, axis=0)).max(axis=0)
        low, high, step = (np.broadcast_to(each, self.source.shape) for each in ends)
        return InputRange(low, high, step)

    def instructions(self) -> float:
        return 8.4 * self.source.size

    def constants(self) -> Iterator[Constant]:
        assert self.reader
        stored = quantize(self.reader.input, self.apply(np.arange(256)[:, None].repeat(3, 1)))
        yield Constant("pixel_t", CType(self.output.dtype), "as the model takes it")
        for name, levels, bits in zip(self.source.names, stored.T, _BITS, strict=True):
            about = "the model's input for each level"
            yield Constant(f"{name.upper()}_LEVELS", levels[:: 256 >> bits], about, "tables")

    def model_problems(self, model: Graph) -> Iterator[Problem]:
        encoder = self.models.encoder
        given = (1 if encoder else self.spec.window.size, *self.source.shape)
        if sides(found := (encoder or model).input.shape) != sides(given):
            cause = f"it takes {shown(found)}, but the camera gives it {shown(given)}"
            key = ("encoder" if encoder else "model",)
            yield Problem(cause, "train it on RGB frames of that shape, colours last", key)


def rgb565(pixels: Array) -> Array:
    """[..., 3] of 8-bit RGB as [..., 2] bytes from the camera, high byte first."""
    red, green, blue = np.moveaxis(pixels >> (8 - _BITS), -1, 0)
    return np.stack([red << 3 | green >> 3, (green & 7) << 5 | blue], -1).astype(np.uint8)
