"""Convolutions, pools and resizing: operators that slide a window over [batch, y, x, channel]."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.definition import Definition, require

_LARGEST_STEP = 2**15 - 1
"""TFLite's kernels keep strides, dilations and paddings in 16 bits."""


@dataclass(frozen=True)
class Sweep:
    """How a window moves along one axis."""

    extent: int
    taps: int
    stride: int
    dilation: int
    padded: bool

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def positions(self) -> int:
        return (self.extent - (1 if self.padded else self.span)) // self.stride + 1

    @property
    def margins(self) -> tuple[int, int]:
        total = max((self.positions - 1) * self.stride + self.span - self.extent, 0)
        return total // 2, total - total // 2

    def tap(self, index: int) -> slice:
        """What one tap sees of the padded axis."""
        start = index * self.dilation
        return slice(start, start + (self.positions - 1) * self.stride + 1, self.stride)


def sweeps(op: Operator, shape: Shape | None = None) -> tuple[Sweep, Sweep]:
    """Down and across `shape`, which is the input's unless given."""
    options = op.options
    _, height, width, _ = shape or op.input().shape
    if "filter_height" in options:
        rows, columns = options["filter_height"], options["filter_width"]
    else:
        _, rows, columns, _ = op.input(1).shape
    padded = options["padding"] == "SAME"
    down = Sweep(height, rows, options["stride_h"], options.get("dilation_h_factor", 1), padded)
    across = Sweep(width, columns, options["stride_w"], options.get("dilation_w_factor", 1), padded)
    for sweep in (down, across):
        steps = (sweep.taps, sweep.stride, sweep.dilation, sweep.span)
        require(min(steps) > 0 and max(steps) <= _LARGEST_STEP, "the window or its step is absurd")
    return down, across


def check_bias(op: Operator, index: int, channels: int) -> None:
    bias = op.optional_input(index)
    require(bias is None or bias.size == channels, "the bias does not fit the weights")


def _swept_shape(op: Operator, channels: int) -> list[Shape]:
    down, across = sweeps(op)
    check_bias(op, 2, channels)
    return [(op.input().shape[0], down.positions, across.positions, channels)]


def _convolved_shape(op: Operator) -> list[Shape]:
    filters, _, _, depth = op.input(1).shape
    groups, rest = divmod(op.input().shape[3], depth)
    require(not rest and filters % groups == 0, "the weights do not fit the input's channels")
    return _swept_shape(op, filters)


def _depthwise_shape(op: Operator) -> list[Shape]:
    one, _, _, channels = op.input(1).shape
    require(one == 1 and channels % op.input().shape[3] == 0, "the weights do not fit the input")
    return _swept_shape(op, channels)


def _transposed_shape(op: Operator) -> list[Shape]:
    require(op.input(0).shape == (4,), "the output must have four axes")
    shape = tuple(op.constant(0).tolist())
    (down, across), (filters, _, _, depth) = sweeps(op, shape), op.input(1).shape
    source = (shape[0], down.positions, across.positions, depth)
    require(op.input(2).shape == source and shape[3] == filters, "the shapes do not fit")
    check_bias(op, 3, filters)
    return [shape]


def _taps(op: Operator, x: Array, filler: float = 0) -> Iterator[tuple[int, int, Array]]:
    down, across = sweeps(op)
    padded = np.pad(x, ((0, 0), down.margins, across.margins, (0, 0)), constant_values=filler)
    for row, column in np.ndindex(down.taps, across.taps):
        yield row, column, padded[:, down.tap(row), across.tap(column)]


def _convolve(op: Operator, x: Array, weights: Array, bias: Any = 0) -> Any:
    filters, rows, columns, depth = weights.shape
    groups = x.shape[3] // depth
    grouped = weights.reshape(groups, -1, rows, columns, depth).transpose(2, 3, 0, 4, 1)
    total: Any = sum(
        seen.reshape(-1, groups, depth).swapaxes(0, 1) @ grouped[row, column]
        for row, column, seen in _taps(op, x)
    )
    return total.swapaxes(0, 1).reshape(*op.output.shape[:3], filters) + np.ravel(bias)


def _convolve_depthwise(op: Operator, x: Array, weights: Array, bias: Any = 0) -> Any:
    taps = _taps(op, x.repeat(weights.shape[3] // x.shape[3], axis=3))
    return sum(seen * weights[0, row, column] for row, column, seen in taps) + np.ravel(bias)


def _convolve_transposed(op: Operator, _: Array, weights: Array, x: Array, bias: Any = 0) -> Any:
    down, across = sweeps(op, op.output.shape)
    total = np.pad(np.zeros(op.output.shape), ((0, 0), down.margins, across.margins, (0, 0)))
    for row, column in np.ndindex(down.taps, across.taps):
        total[:, down.tap(row), across.tap(column)] += x @ weights[:, row, column].T
    top, left = down.margins[0], across.margins[0]
    return total[:, top : top + down.extent, left : left + across.extent] + np.ravel(bias)


def _max_pool(op: Operator, x: Array) -> Any:
    result = np.full(op.output.shape, -np.inf)
    for _, _, seen in _taps(op, x, -np.inf):
        np.maximum(result, seen, out=result)
    return result


def _average_pool(op: Operator, x: Array) -> Any:
    total, count = (sum(seen for *_, seen in _taps(op, part)) for part in (x, np.ones_like(x)))
    return total / count


def _pooled_shape(op: Operator) -> list[Shape]:
    return _swept_shape(op, op.input().shape[3])


def _resized_shape(op: Operator) -> list[Shape]:
    (batch, _, _, channels), (height, width) = op.input().shape, op.constant(1)
    return [(batch, int(height), int(width), channels)]


def _source_positions(op: Operator, axis: int) -> Array:
    """Where each output's centre lies in the input. The kernels work it out in float32."""
    old, new = op.input().shape[axis], op.output.shape[axis]
    corners = int(op.options.get("align_corners", False) and new > 1)
    offset = np.float32(op.options.get("half_pixel_centers", False) / 2)
    return (np.arange(new, dtype=np.float32) + offset) * np.float32(
        (old - corners) / (new - corners)
    )


def _resize_nearest(op: Operator, x: Array, _: Array) -> Array:
    for axis in (1, 2):
        positions = _source_positions(op, axis) + op.options.get("align_corners", False) / 2
        x = x.take(positions.astype(int), axis, mode="clip")
    return x


def bilinear_neighbours(op: Operator, axis: int) -> tuple[Array, Array, Array]:
    """The two inputs that each output lies between, and the second's share, shaped to broadcast."""
    positions = _source_positions(op, axis) - op.options.get("half_pixel_centers", False) / 2
    below, last = np.floor(positions).astype(int), op.input().shape[axis] - 1
    share = np.expand_dims(positions - below, tuple(range(1, 4 - axis)))
    return below.clip(0, last), (below + 1).clip(0, last), share


def _resize_bilinear(op: Operator, x: Array, _: Array) -> Array:
    for axis in (1, 2):
        below, above, share = bilinear_neighbours(op, axis)
        near, far = x.take(below, axis), x.take(above, axis)
        x = near + (far - near) * share
    return x


DEFINITIONS = {
    "CONV_2D": Definition("xya?>x", _convolved_shape, _convolve),
    "DEPTHWISE_CONV_2D": Definition("xya?>x", _depthwise_shape, _convolve_depthwise),
    "TRANSPOSE_CONV": Definition("cyxa?>x", _transposed_shape, _convolve_transposed),
    "MAX_POOL_2D": Definition("x>x", _pooled_shape, _max_pool),
    "AVERAGE_POOL_2D": Definition("x>x", _pooled_shape, _average_pool),
    "L2_POOL_2D": Definition("x>x", _pooled_shape, lambda op, x: np.sqrt(_average_pool(op, x * x))),
    "RESIZE_BILINEAR": Definition("xc>x", _resized_shape, _resize_bilinear),
    "RESIZE_NEAREST_NEIGHBOR": Definition("xc>x", _resized_shape, _resize_nearest, True),
}
