"""One layout for convolutions, depthwise convolutions and dense layers."""

import math

import numpy as np

from tflm_gen.ir.graph import Array, Operator

LOWEST_GAIN = -80
ROLES = {"CONV_2D": "convolution", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "dense"}


def grouped_weights(op: Operator) -> Array:
    """The weights as [group, filter, kernel row, kernel column, channel]."""
    weights = op.constant("weights")
    if op.kind == "FULLY_CONNECTED":
        return weights[None, :, None, None, :]
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    return weights.reshape(op.input().shape[3] // weights.shape[3], -1, *weights.shape[1:])


def bias_rows(op: Operator) -> Array:
    """A row of biases. If the layer clamps, then a row of lower limits and one of upper."""
    bias = op.constant("bias") if op.bias else np.zeros(op.output.shape[-1], np.float32)
    return np.vstack([np.nan_to_num(bias.ravel()), *(() if op.clamp is None else op.clamp)])


def patch_gains(op: Operator) -> Array:
    """A power of two for each channel, with which a patch's largest value adds most to a sum."""
    largest = np.nan_to_num(np.abs(grouped_weights(op))).max(axis=(1, 2, 3), keepdims=True)
    if op.weights.stored_as:  # Narrow weights cannot undo gains.
        return np.zeros(largest.shape, int)
    bits = np.where(largest > 0, np.frexp(largest)[1], -1000)
    return np.asarray(np.maximum(bits - bits.max(axis=4, keepdims=True), LOWEST_GAIN))


def patch_headroom(op: Operator) -> int:
    """A patch's sums have 61 bits. This shares what they lack between the two factors' errors."""
    return math.prod(grouped_weights(op).shape[2:]).bit_length() // 4
