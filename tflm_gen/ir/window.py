"""The geometry of a window that slides over an NHWC tensor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.ir.definition import Trait, require
from tflm_gen.ir.graph import Array, Operator

IMAGE_RANK = 4
_LARGEST_STEP = 2**15 - 1
"""TFLite's kernels keep strides, dilations and paddings in 16 bits."""


@dataclass(frozen=True)
class Axis:
    """How the window moves along one axis, in pixels."""

    extent: int = 1
    """The input's length."""
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    """The padding in front of the input."""
    positions: int = 1
    """The output's extent."""
    input_pitch: int = 0
    """Elements from one pixel to the next."""
    output_pitch: int = 0

    def span(self, count: int = 1) -> int:
        """How many pixels `count` neighbouring windows cover."""
        return (count - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def after(self) -> int:
        """The padding behind the input."""
        return max(self.span(self.positions) - self.before - self.extent, 0)

    @property
    def margins(self) -> tuple[int, int]:
        return self.before, self.after

    @property
    def padding(self) -> int:
        return self.before + self.after

    @property
    def padded_extent(self) -> int:
        return self.extent + self.padding

    def tap(self, index: int) -> slice:
        """The slice of the padded axis that one tap of the filter reads, over all positions."""
        start = index * self.dilation
        return slice(start, start + (self.positions - 1) * self.stride + 1, self.stride)

    def first_read(self, positions: Array) -> Array:
        """The offset of the first input element that the window reads at each position."""
        return np.asarray((positions * self.stride - self.before).clip(0) * self.input_pitch)

    def covered(self, wanted: Array, axis: int = 0) -> Array:
        """Which input pixels the `wanted` positions read, along one axis of a mask."""
        wanted = np.moveaxis(wanted, axis, 0)
        padded = np.zeros((self.padded_extent, *wanted.shape[1:]), bool)
        for tap in range(self.taps):
            padded[self.tap(tap)] |= wanted
        return np.moveaxis(padded[self.before :][: self.extent], 0, axis)


@dataclass(frozen=True)
class Window:
    rows: Axis
    columns: Axis
    channels: int
    """The input's channels."""
    filters: int
    """The output's channels."""
    images: int = 1
    is_swapped: bool = False
    """Whether `rows` are the tensor's columns. Kernels work along `columns`."""

    @staticmethod
    def of(op: Operator) -> "Window":
        """The window of a convolution, pool or dense layer.

        A dense layer is one row of pixels with a 1 x 1 window, and a transposed convolution slides
        over its output.
        """
        if op.kind == "FULLY_CONNECTED":
            filters, channels = op.weights.shape
            count = op.source.size // channels
            return Window(Axis(), Axis(count, positions=count), channels, filters).packed()
        is_transposed = op.kind == "TRANSPOSE_CONV"
        shape = op.constant("output_shape").tolist() if is_transposed else op.source.shape
        images, height, width, channels = shape
        if op.has(Trait.POOL):
            filters, taps = channels, (op.options["filter_height"], op.options["filter_width"])
        else:
            filters = op.weights.shape[3 if op.kind == "DEPTHWISE_CONV_2D" else 0]
            taps = op.weights.shape[1], op.weights.shape[2]
        rows, columns = _axis(op, "h", height, taps[0]), _axis(op, "w", width, taps[1])
        return Window(rows, columns, channels, filters, images).packed()

    def __iter__(self) -> Iterator[Axis]:
        return iter((self.rows, self.columns))

    def packed(self) -> "Window":
        """The window for tensors that are stored without gaps."""
        columns = replace(self.columns, input_pitch=self.channels, output_pitch=self.filters)
        pitches = columns.extent * self.channels, columns.positions * self.filters
        rows = replace(self.rows, input_pitch=pitches[0], output_pitch=pitches[1])
        return replace(self, rows=rows, columns=columns)

    def swapped(self) -> "Window":
        return replace(self, rows=self.columns, columns=self.rows, is_swapped=not self.is_swapped)

    @property
    def taps(self) -> int:
        return self.rows.taps * self.columns.taps

    @property
    def pixels(self) -> int:
        """The pixels in one input image."""
        return self.rows.extent * self.columns.extent

    @property
    def is_padded(self) -> bool:
        return any(axis.padding for axis in self)

    @property
    def padded_size(self) -> int:
        """Elements of the whole input, with its padding."""
        return self.images * self.rows.padded_extent * self.columns.padded_extent * self.channels


def _axis(op: Operator, side: str, extent: int, taps: int) -> Axis:
    stride, dilation = op.options[f"stride_{side}"], op.options.get(f"dilation_{side}_factor", 1)
    axis = Axis(extent, taps, stride, dilation)
    steps = (taps, stride, dilation, axis.span())
    require(min(steps) > 0 and max(steps) <= _LARGEST_STEP, "the window or its step is absurd")
    if op.margins:
        margins = op.margins[side]
        positions = (extent + sum(margins) - axis.span()) // stride + 1
        return replace(axis, before=margins[0], positions=positions)
    positions = (extent - (1 if op.options["padding"] == "SAME" else axis.span())) // stride + 1
    return replace(axis, before=max(axis.span(positions) - extent, 0) // 2, positions=positions)
