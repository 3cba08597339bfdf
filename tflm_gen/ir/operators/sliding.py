"""Convolutions, pools and resizing: operators that slide a window over [batch, y, x, channel]."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tflm_gen.ir.definition import Definition, Trait, require
from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.movement import MOVER_TRAITS
from tflm_gen.ir.window import Window

LAYER_SIGNATURE = "input weights:U bias:any? -> T"
LAYER_TRAITS = Trait.LINEAR | Trait.MATMUL | Trait.HYBRID
_PATCH_ELEMENTS = 1 << 15


def check_bias(op: Operator, channels: int) -> None:
    require(op.bias is None or op.bias.size == channels, "the bias does not fit the weights")


def _output_shape(op: Operator) -> list[Shape]:
    window = Window.of(op)
    if op.has(Trait.LINEAR):
        check_bias(op, window.filters)
    return [(window.images, window.rows.positions, window.columns.positions, window.filters)]


def _convolved_shape(op: Operator) -> list[Shape]:
    filters, _, _, depth = op.weights.shape
    groups, rest = divmod(op.input().shape[3], depth)
    require(not rest and filters % groups == 0, "the weights do not fit the input's channels")
    return _output_shape(op)


def _depthwise_shape(op: Operator) -> list[Shape]:
    one, _, _, channels = op.weights.shape
    require(one == 1 and channels % op.input().shape[3] == 0, "the weights do not fit the input")
    return _output_shape(op)


def _transposed_shape(op: Operator) -> list[Shape]:
    require(op.input("output_shape").shape == (4,), "the output must have four axes")
    shape = tuple(op.constant("output_shape").tolist())
    (down, across), (filters, _, _, depth) = Window.of(op), op.weights.shape
    source = (shape[0], down.positions, across.positions, depth)
    require(op.source.shape == source and shape[3] == filters, "the shapes do not fit")
    check_bias(op, filters)
    return [shape]


def _windows(op: Operator, x: Array, filler: float = 0) -> Array:
    """Every window of the padded input, as [batch, y, x, kernel row, kernel column, channel]."""
    down, across = window = Window.of(op)
    if window.is_padded:
        x = np.pad(x, ((0, 0), down.margins, across.margins, (0, 0)), constant_values=filler)
    spans = np.moveaxis(sliding_window_view(x, (down.span(), across.span()), (1, 2)), 3, -1)
    return spans[:, down.tap(0), across.tap(0), :: down.dilation, :: across.dilation]


def _taps(op: Operator, x: Array, filler: float = 0) -> Iterator[tuple[int, int, Array]]:
    windows = _windows(op, x, filler)
    for row, column in np.ndindex(windows.shape[3:5]):
        yield row, column, windows[..., row, column, :]


def _convolve(op: Operator, x: Array, weights: Array, bias: Any = 0) -> Any:
    """Convolves by im2col, a few images at a time."""
    windows, depth = _windows(op, x), weights.shape[3]
    grouped = weights.reshape(x.shape[3] // depth, -1, weights[0].size).mT
    total = np.empty((*windows.shape[:3], len(weights)), np.result_type(x, weights))
    step = max(_PATCH_ELEMENTS // windows[0].size, 1)
    for first, (group, matrix) in product(range(0, len(x), step), enumerate(grouped)):
        patches = windows[first : first + step, ..., group * depth : (group + 1) * depth]
        sums = total[first : first + step].reshape(-1, len(grouped), matrix.shape[1])
        np.matmul(patches.reshape(-1, len(matrix)), matrix, out=sums[:, group])
    return total + np.ravel(bias)


def _convolve_depthwise(op: Operator, x: Array, weights: Array, bias: Any = 0) -> Any:
    taps = _taps(op, x.repeat(weights.shape[3] // x.shape[3], axis=3))
    return sum(seen * weights[0, row, column] for row, column, seen in taps) + np.ravel(bias)


def _convolve_transposed(op: Operator, _: Array, weights: Array, x: Array, bias: Any = 0) -> Any:
    down, across = Window.of(op)
    total = np.pad(np.zeros(op.output.shape), ((0, 0), down.margins, across.margins, (0, 0)))
    for row, column in np.ndindex(down.taps, across.taps):
        total[:, down.tap(row), across.tap(column)] += x @ weights[:, row, column].T
    top, left = down.margins[0], across.margins[0]
    return total[:, top : top + down.extent, left : left + across.extent] + np.ravel(bias)


def _max_pool(op: Operator, x: Array) -> Any:
    result = np.full((len(x), *op.output.shape[1:]), -np.inf)
    for _, _, seen in _taps(op, x, -np.inf):
        np.maximum(result, seen, out=result)
    return result


def _average_pool(op: Operator, x: Array) -> Any:
    total, count = (sum(seen for *_, seen in _taps(op, part)) for part in (x, np.ones_like(x)))
    return total / count


def _resized_shape(op: Operator) -> list[Shape]:
    (batch, _, _, channels), (height, width) = op.input().shape, op.constant("size")
    return [(batch, int(height), int(width), channels)]


def _source_positions(op: Operator, axis: int) -> Array:
    """Where each output's centre lies in the input. The kernels work it out in float32."""
    old, new = op.input().shape[axis], op.output.shape[axis]
    corners = int(op.options.get("align_corners", False) and new > 1)
    offset = np.float32(op.options.get("half_pixel_centers", False) / 2)
    step = np.float32((old - corners) / (new - corners))
    return (np.arange(new, dtype=np.float32) + offset) * step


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


def _pool(compute: Callable[..., Any], traits: Trait = Trait.NONE) -> Definition:
    return Definition("input -> T", _output_shape, compute, Trait.POOL | traits)


_CONVOLUTION = LAYER_TRAITS | Trait.CONVOLUTION
_RESIZE = "input size:const -> T"

OPERATORS = {
    "CONV_2D": Definition(LAYER_SIGNATURE, _convolved_shape, _convolve, _CONVOLUTION),
    "DEPTHWISE_CONV_2D": Definition(
        LAYER_SIGNATURE, _depthwise_shape, _convolve_depthwise, _CONVOLUTION
    ),
    "TRANSPOSE_CONV": Definition(
        "output_shape:const weights:U input bias:any? -> T",
        _transposed_shape,
        _convolve_transposed,
        Trait.MATMUL | Trait.HYBRID,
    ),
    "MAX_POOL_2D": _pool(_max_pool, Trait.HOMOGENEOUS | Trait.SELECTS_MAX),
    "AVERAGE_POOL_2D": _pool(_average_pool, Trait.HOMOGENEOUS | Trait.AVERAGES),
    "L2_POOL_2D": _pool(lambda op, x: np.sqrt(_average_pool(op, x * x))),
    "RESIZE_BILINEAR": Definition(_RESIZE, _resized_shape, _resize_bilinear),
    "RESIZE_NEAREST_NEIGHBOR": Definition(_RESIZE, _resized_shape, _resize_nearest, MOVER_TRAITS),
}
