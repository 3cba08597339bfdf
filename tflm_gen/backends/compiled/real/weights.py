"""One layout for convolutions, depthwise convolutions and dense layers."""

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.windows import Sweep, sweeps

ROLES = {"CONV_2D": "convolution", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "dense"}
LINEAR = tuple(ROLES)


def grouped_weights(op: Operator) -> Array:
    """As [group, filter, kernel row, kernel column, channel]."""
    weights = op.constant(1)
    if op.kind == "FULLY_CONNECTED":
        return weights[None, :, None, None, :]
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    return weights.reshape(op.input().shape[3] // weights.shape[3], -1, *weights.shape[1:])


def bias_rows(op: Operator) -> Array:
    """A row of biases. If the layer clamps, then a row of lower limits and one of upper."""
    bias = op.constant(2) if op.optional_input(2) else np.zeros(op.output.shape[-1], np.float32)
    return np.vstack([np.nan_to_num(bias.ravel()), *op.options.get("limits", ())])


def windows(op: Operator) -> tuple[Shape, Sweep, Sweep]:
    """The input as [images, rows, columns, channels], and the kernel's way down and across it."""
    if op.kind != "FULLY_CONNECTED":
        return op.input().shape, *sweeps(op)
    depth = op.input(1).shape[1]
    columns = op.input().size // depth
    return (1, 1, columns, depth), Sweep(1, 1, 1, 1, False), Sweep(columns, 1, 1, 1, False)


def under_windows(needed: Array, sweep: Sweep, axis: int) -> Array:
    """The places along an axis of the input that the `needed` positions of a window read."""
    needed = np.moveaxis(needed, axis, 0)
    padded = np.zeros((sweep.extent + sum(sweep.margins), *needed.shape[1:]), bool)
    for tap in range(sweep.taps):
        padded[sweep.tap(tap)] |= needed
    return np.moveaxis(padded[sweep.margins[0] :][: sweep.extent], 0, axis)
